//! Puts the starting values that a user gives for some sites into a position.

use super::conditioned::Conditioned;
use super::coordinates::Role;
use super::{
    lower, Checked, Choices, Constraints, Kind, Operation, Part, Program, SiteId, Slot, Statement, Target, Treatment,
    Visit,
};
use crate::ir::{trace, Compare, Dtype, Function, Node, Options, Tensor, Type, Unary};
use crate::{Error, ErrorKind, Result};

impl Target {
    /// `(position) -> position`, in which the sites in `start` have those values and the others keep their coordinates.
    /// A value that is not inside its support fails a check. Supports may depend on the other sites.
    pub(crate) fn starting_at(&self, start: &Choices) -> Result<Function> {
        let Conditioned { program, coordinates } = &self.conditioned;
        let constraints = Constraints::new(program, start)?;
        let for_site = |(id, role): (SiteId, &Role)| {
            started(program, &constraints, id, |flat| {
                role.latent.is_some() && role.drawn.as_ref().is_none_or(|drawn| drawn[flat])
            })
        };
        let started = coordinates.roles.iter().enumerate().map(for_site).collect::<Result<_>>()?;
        trace::function("starting_at", &[Type::new(Dtype::F64, &[self.dimension])], Options::default(), |args| {
            let free = coordinates.latents().map(|(id, latent)| (Slot::Values(id), latent.unpack(args[0])));
            let state = lower(program, &Starting { roles: &coordinates.roles, started }, free);
            let parts: Vec<Node> = coordinates.latents().map(|(id, it)| it.pack(state[&Slot::Values(id)])).collect();
            vec![Node::concat(&parts, 0)]
        })
    }
}

/// The starting values for a site and flags for those that count, if any are given.
pub(crate) fn started(
    program: &Program,
    start: &Constraints,
    id: SiteId,
    is_drawn: impl Fn(usize) -> bool,
) -> Result<Option<(Tensor, Tensor)>> {
    let (site, Some(constraint)) = (&program.graph.sites[id], start.get(id)) else { return Ok(None) };
    // A whole array has entries for what is observed or never reached too, and those are passed over.
    let flags: Vec<bool> = (0..site.ty.len()).map(|flat| constraint.gives(flat) && is_drawn(flat)).collect();
    let misplaced = (0..flags.len()).find(|&flat| constraint.gives(flat) && !flags[flat]);
    if let Some(flat) = misplaced.filter(|_| constraint.given.is_some() || !flags.contains(&true)) {
        return Err(site.error_at(flat, ErrorKind::Address, "it is observed or never reached"));
    }
    start.check_reached(id, is_drawn)?;
    Ok(Some((constraint.values.clone(), Tensor::of(&site.ty.shape, flags))))
}

impl Visit<'_, '_> {
    /// `value` with the flagged starting values in it. It fails a check unless they are strictly inside the support.
    pub(crate) fn start_at(&mut self, value: Node, values: Node, flags: Node) -> Node {
        let value = self.read(flags).select(self.read(values), value);
        self.check_support(value, Some(self.read_events(flags)));
        if value.dtype() == Dtype::F64 {
            let free = self.unconstrain(value);
            let evidence = if free.shape() == value.shape() { vec![value] } else { vec![] };
            self.require(free.unary(Unary::Abs).compare(Compare::Lt, f64::INFINITY), &evidence, |evidence| {
                let value = evidence.values.first().map_or(String::new(), |value| format!(" {value}"));
                Error::new(ErrorKind::Start, format!("the value{value} is not strictly inside the support"))
            });
        }
        value
    }
}

/// Each latent's slot holds the whole site on the unconstrained scale.
struct Starting<'a> {
    roles: &'a [Role],
    /// For each site, the starting values and which of them count.
    started: Vec<Option<(Tensor, Tensor)>>,
}

impl Operation for Starting<'_> {
    fn writes(&self, statement: &Statement, kind: Kind) -> Vec<Slot> {
        let is_latent = kind == Kind::Choice && self.roles[statement.site].latent.is_some();
        is_latent.then_some(Slot::Values(statement.site)).into_iter().collect()
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        let (id, slot) = (visit.statement.site, Slot::Values(visit.statement.site));
        let observed = self.roles[id].observed.clone().map(|observed| visit.read(Node::data(observed)));
        let Some(latent) = &self.roles[id].latent else { return observed.expect("a choice is observed or latent") };
        let mut value = visit.constrain(visit.read(visit.current(slot))).0;
        if let Some((values, flags)) = self.started[id].clone() {
            value = visit.start_at(value, Node::data(values), Node::data(flags));
            let free = visit.unconstrain(value);
            visit.write(slot, free);
        }
        match latent.given.clone().zip(observed) {
            Some((given, observed)) => visit.read(Node::data(given)).select(observed, value),
            None => value,
        }
    }

    fn term(&self, _: &mut Visit, _: Kind, _: Node) {}

    fn treat(&self, check: &Checked) -> Treatment {
        match check.within {
            Some((_, Part::Support)) => Treatment::Keep,
            _ => Treatment::Drop,
        }
    }
}
