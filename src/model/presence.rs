//! Finds which entries of the sites a model reaches, given its data and its observations.
//!
//! Only the conditions and the bounds that guard a site are computed. An `if` on a latent runs both arms, each with half
//! the weight, so an entry that every run reaches collects the whole weight, and one that no run reaches collects none.

use super::constraints::{Constraint, Constraints};
use super::declaration::Kind;
use super::flow::Marks;
use super::graph::{Guard, SiteId, Statement};
use super::lowering::{lower, Checked, Operation, Slot, Treatment};
use super::program::Dependence;
use super::{Program, Visit};
use crate::ir::{interpret, trace, Dtype, Node, Options, Type};
use crate::Result;

/// How many times a weight can be halved.
const MAX_FORKS: usize = 62;
const WHOLE_WEIGHT: i64 = 1 << MAX_FORKS;

#[derive(Clone)]
pub(crate) enum Presence {
    Everywhere,
    /// A flag for each element, not all of them set.
    Only(Vec<bool>),
    /// It depends on this latent, at this element among others.
    Varies {
        latent: SiteId,
        element: Option<usize>,
    },
}

impl Presence {
    /// Whether some run may reach the element.
    pub(crate) fn has(&self, flat: usize) -> bool {
        !matches!(self, Presence::Only(flags) if !flags[flat])
    }
}

/// The presence of each random choice and record, given the observations.
pub(crate) fn presence(program: &Program, constraints: &Constraints) -> Result<Vec<Presence>> {
    let graph = &program.graph;
    let is_whole = |it: &Constraint| it.given.as_ref().is_none_or(|flags| !flags.words().contains(&0));
    let whole: Vec<bool> = (0..graph.sites.len()).map(|id| constraints.get(id).is_some_and(is_whole)).collect();
    let latents = &program.dependence(|id| !whole[id]);
    let mut presence = vec![Presence::Everywhere; graph.sites.len()];
    let mut counted = vec![false; graph.sites.len()];
    for (id, _) in program.sites(&[Kind::Choice, Kind::Record]).filter(|(_, site)| !site.always_present) {
        let uncountable = graph.statements_of(id).find_map(|statement| {
            let mut forks = latent_guards(statement, latents).enumerate();
            forks.find(|&(outer, (guard, _))| guard.of_loop || outer == MAX_FORKS).map(|(_, (_, latent))| latent)
        });
        match uncountable {
            Some(latent) => presence[id] = Presence::Varies { latent, element: None },
            None => counted[id] = true,
        }
    }
    let sites: Vec<SiteId> = (0..counted.len()).filter(|&id| counted[id]).collect();
    if sites.is_empty() {
        return Ok(presence);
    }

    let inputs = sites.iter().flat_map(|&id| graph.statements_of(id)).flat_map(|statement| {
        statement.guards.iter().map(|guard| guard.value).chain(statement.inst.args[..statement.depth].iter().copied())
    });
    let needed = program.flow.upstream(inputs.filter(|&value| !latents.has(value)).map(|value| (value, ())));
    let census = Census { constraints, latents, counted, needed };
    let function = trace::function("presence", &[], Options::default(), |_| {
        let none = |id: SiteId| Node::zeros(&Type::new(Dtype::I64, &graph.sites[id].ty.shape));
        let state = lower(program, &census, sites.iter().map(|&id| (Slot::Reached(id), none(id))));
        sites.iter().map(|&id| state[&Slot::Reached(id)]).collect()
    })?;
    for (&id, weights) in sites.iter().zip(interpret(&function, vec![])?) {
        let element = weights.elements().position(|weight| ![0, WHOLE_WEIGHT].contains(&weight.to_i64()));
        let latent = graph.statements_of(id).find_map(|statement| latent_guards(statement, latents).next());
        if let (Some(_), Some((_, latent))) = (element, latent) {
            presence[id] = Presence::Varies { latent, element };
        } else if weights.words().contains(&0) {
            presence[id] = Presence::Only(weights.words().iter().map(|&weight| weight != 0).collect());
        }
    }
    Ok(presence)
}

fn latent_guards<'s>(statement: &'s Statement, latents: &'s Dependence) -> impl Iterator<Item = (Guard, SiteId)> + 's {
    statement.guards.iter().filter_map(|&guard| Some((guard, latents.get(guard.value)?)))
}

struct Census<'a> {
    constraints: &'a Constraints<'a>,
    latents: &'a Dependence,
    counted: Vec<bool>,
    needed: Marks<()>,
}

impl Census<'_> {
    fn count(&self, visit: &mut Visit) {
        if self.counted[visit.statement.site] {
            let slot = Slot::Reached(visit.statement.site);
            let weight = WHOLE_WEIGHT >> latent_guards(visit.statement, self.latents).count();
            visit.write(slot, visit.read(visit.current(slot)) + weight);
        }
    }
}

impl Operation for Census<'_> {
    fn writes(&self, statement: &Statement, _: Kind) -> Vec<Slot> {
        self.counted[statement.site].then_some(Slot::Reached(statement.site)).into_iter().collect()
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        self.count(visit);
        match self.constraints.get(visit.statement.site) {
            Some(observed) if self.needed.has(visit.statement.inst.results[0]) => {
                visit.read(Node::data(observed.values.clone()))
            }
            _ => Node::POISON,
        }
    }

    fn term(&self, visit: &mut Visit, _: Kind, _: Node) {
        self.count(visit);
    }

    fn treat(&self, _: &Checked) -> Treatment {
        Treatment::Drop
    }

    fn slice(&self) -> Option<&Marks<()>> {
        Some(&self.needed)
    }
}
