//! Runs a model once for each draw of a fit. One compiled function serves prediction and the pointwise log-likelihood:
//! each random choice is supplied or drawn, and may be scored.

use super::supply::Supply;
use super::Draws;
use crate::backend::Compiled;
use crate::ir::random::child_key;
use crate::ir::{trace, Binary, Compare, Dtype, Function, Node, Options, Tensor, Type, Unary};
use crate::lang::Key;
use crate::model::{
    joined, lower, Checked, Dependence, Kind, Operation, Part, Program, SiteId, Slot, Statement, Treatment, Visit,
};
use crate::optimize::journal::without;
use crate::optimize::optimize;
use crate::{Error, ErrorKind, Result};

/// How far rounding may have moved a stored draw off its support, relative to its largest entry.
const ROUNDING: f64 = 1e-3;

/// What a run does at a site. By default nothing: no result depends on it.
#[derive(Default)]
pub(super) struct Role {
    pub supply: Option<Supply>,
    /// The elements that are drawn if they are not supplied. The site's values are then a result.
    pub drawn: Option<Vec<bool>>,
    /// The elements whose log densities are a result.
    pub scored: Option<Vec<bool>>,
    /// Whether it is a record that is a result.
    pub is_recorded: bool,
}

impl Role {
    fn slot(&self, id: SiteId) -> Option<Slot> {
        let has_values = self.drawn.is_some() || self.is_recorded;
        has_values.then_some(Slot::Values(id)).or(self.scored.as_ref().map(|_| Slot::Terms(id)))
    }

    pub(super) fn varies(&self) -> bool {
        self.supply.as_ref().is_some_and(Supply::varies)
    }
}

pub(super) struct Replay<'a> {
    pub program: &'a Program,
    /// One for each site.
    pub roles: Vec<Role>,
    /// What to do about an element that has no value.
    pub advice: &'static str,
}

impl Replay<'_> {
    /// A draw's key depends only on the seed, its chain and its number.
    pub(super) fn run(mut self, size: [usize; 2], seed: u64) -> Result<Draws> {
        let shaped = self.results().map(|(id, slot)| {
            let site = &self.program.graph.sites[id];
            (site.path.clone(), if slot == Slot::Terms(id) { site.batch_shape() } else { &site.ty.shape[..] }.to_vec())
        });
        let mut draws = Draws::reserved(size, shaped.collect())?;
        let function = without(self.program.switched_off, || optimize(&self.function()?))?;
        let mut workspace = Compiled::new(&function)?.workspace()?;
        let mut supplies: Vec<&mut Supply> =
            self.roles.iter_mut().filter_map(|role| role.supply.as_mut()).filter(|it| it.varies()).collect();
        // A sampler with the same seed takes the low streams.
        let root = child_key(seed, u64::MAX);
        for (chain, draw) in (0..size[0]).flat_map(|chain| (0..size[1]).map(move |draw| (chain, draw))) {
            supplies.iter_mut().for_each(|supply| supply.load(chain * size[1] + draw));
            let key = [child_key(child_key(root, chain as u64), draw as u64)];
            let values = supplies.iter().map(|supply| bytemuck::cast_slice(&supply.values));
            workspace.run(&[&key[..]].into_iter().chain(values).collect::<Vec<&[u64]>>()).map_err(|error| {
                let kind = error.kind();
                error.reworded(kind, |cause| format!("in draw {draw} of chain {chain}, {cause}"))
            })?;
            draws.push(bytemuck::cast_slice(workspace.result(0)));
        }
        Ok(draws)
    }

    fn results(&self) -> impl Iterator<Item = (SiteId, Slot)> + '_ {
        self.roles.iter().enumerate().filter_map(|(id, role)| Some((id, role.slot(id)?)))
    }

    /// `(key, the supplies that vary…) -> the results, flattened and joined`.
    fn function(&self) -> Result<Function> {
        let (program, sites) = (self.program, &self.program.graph.sites);
        let varying = self.roles.iter().zip(sites).filter(|(role, _)| role.varies());
        let floats = varying.map(|(_, site)| Type::new(Dtype::F64, &site.ty.shape));
        let params: Vec<Type> = [Type::scalar(Dtype::I64)].into_iter().chain(floats).collect();
        trace::function("replay", &params, Options::default(), |args| {
            let mut arrays = args[1..].iter().copied();
            let supplied = self.roles.iter().zip(sites).map(|(role, site)| match role.supply.as_ref()? {
                supply if supply.varies() => arrays.next(),
                supply => Some(Node::data(Tensor::of(&site.ty.shape, supply.values.iter().copied()))),
            });
            let is_idle = |id: SiteId| self.roles[id].supply.is_none() && self.roles[id].drawn.is_none();
            let run = Run {
                replay: self,
                key: Key::new(args[0], 0i64.into()),
                supplied: supplied.collect(),
                idle: program.dependence(|id| sites[id].kind == Kind::Choice && is_idle(id)),
                varying: program.dependence(|id| self.roles[id].varies()),
            };
            let absent = self.results().map(|(id, slot)| (slot, Node::from(f64::NAN).broadcast(&sites[id].ty.shape)));
            let state = lower(program, &run, absent.chain([(Slot::Valid, true.into())]));
            let results = self.results().map(|(id, slot)| {
                let summed = if slot == Slot::Terms(id) { sites[id].event_rank } else { 0 };
                over_last(state[&slot], summed, Binary::Add).flatten()
            });
            vec![joined(results.collect())]
        })
    }
}

fn over_last(x: Node, axes: usize, op: Binary) -> Node {
    x.reduce(op, &(x.rank().saturating_sub(axes)..x.rank()).collect::<Vec<_>>())
}

fn is_number(x: Node) -> Node {
    x.compare(Compare::Eq, x)
}

struct Run<'a> {
    replay: &'a Replay<'a>,
    key: Key,
    supplied: Vec<Option<Node>>,
    /// What depends on a choice that has only a dummy value.
    idle: Dependence,
    /// What depends on the fit.
    varying: Dependence,
}

/// Flags with the site's shape.
fn flags(visit: &Visit, flags: &[bool]) -> Node {
    Node::data(Tensor::of(&visit.site.ty.shape, flags.iter().copied()))
}

/// Puts a draw that was rounded in a file back on a support that has no volume, such as a simplex, by mapping it to the
/// unconstrained scale and back.
fn unrounded(visit: &mut Visit, value: Node) -> Node {
    let (statement, event) = (visit.statement, visit.event_shape());
    let free_shape = statement.distribution.as_ref().and_then(|it| it.free_shape.as_ref());
    if free_shape.is_none_or(|shape| *shape == statement.ty.shape) && !statement.has(Part::Preimage) {
        return value;
    }
    let free = visit.unconstrain(value);
    let mended = visit.constrain(free).0;
    let slack = (over_last(value.unary(Unary::Abs), event.len(), Binary::Max) * ROUNDING).spread(&[], event);
    let is_near = (mended - value).unary(Unary::Abs).compare(Compare::Le, slack);
    over_last(is_near, event.len(), Binary::And).spread(&[], event).select(mended, value)
}

impl Run<'_> {
    /// A draw that only the elements that are not `held` need.
    fn draw(&self, visit: &mut Visit, held: Node) -> Node {
        visit.check_parameters();
        visit.draw(self.key).unwrap_or_else(|| {
            let name = visit.statement.distribution.as_ref().map(|it| it.name.clone()).unwrap_or_default();
            let message = format!("{name} is not normalised and cannot be drawn from; fix this site with `given`");
            visit.require(held, &[], move |_| Error::new(ErrorKind::Unsupported, message.clone()));
            Node::zeros(&visit.statement.ty)
        })
    }

    fn score(&self, visit: &mut Visit, value: Node, scored: &[bool]) {
        let events = visit.read_events(flags(visit, scored));
        visit.check_parameters();
        visit.check_support(value, Some(events));
        let terms = visit.passed().select(visit.log_density(value), f64::NEG_INFINITY);
        visit.require(is_number(terms) | !events, &[], |_| Error::new(ErrorKind::Parameter, "its log density is NaN"));
        visit.write(Slot::Terms(visit.statement.site), visit.shares(events.select(terms, f64::NAN)));
    }
}

impl Operation for Run<'_> {
    fn writes(&self, statement: &Statement, _: Kind) -> Vec<Slot> {
        self.replay.roles[statement.site].slot(statement.site).into_iter().collect()
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        let (id, advice) = (visit.statement.site, self.replay.advice);
        let role = &self.replay.roles[id];
        let (mut value, mut held) = (Node::zeros(&visit.statement.ty), Node::from(false));
        if let Some(supplied) = self.supplied[id].map(|array| visit.read(array)) {
            held = is_number(supplied);
            let may_draw = role.drawn.as_ref().map_or(false.into(), |drawn| visit.read(flags(visit, drawn)));
            let message = format!("the model reaches this entry, but the fit has no value for it; {advice}");
            visit.require(held | may_draw, &[], move |_| Error::new(ErrorKind::Address, message.clone()));
            value = if role.varies() { unrounded(visit, supplied) } else { supplied }.convert(visit.statement.ty.dtype);
        }
        if role.drawn.is_some() {
            value = held.select(value, self.draw(visit, held));
            visit.write(Slot::Values(id), value.convert(Dtype::F64));
        }
        if let Some(scored) = &role.scored {
            self.score(visit, value, scored);
        }
        value
    }

    fn untraced(&self, visit: &mut Visit) -> Node {
        self.draw(visit, false.into())
    }

    fn term(&self, visit: &mut Visit, _: Kind, value: Node) {
        if self.replay.roles[visit.statement.site].is_recorded {
            visit.write(Slot::Values(visit.statement.site), value.convert(Dtype::F64));
        }
    }

    fn treat(&self, check: &Checked) -> Treatment {
        match check.within {
            Some((_, Part::Constrain | Part::Unconstrain)) => Treatment::Drop,
            _ if self.idle.has(check.condition) => Treatment::Drop,
            Some((statement, Part::Support)) if self.varying.moves_support(statement) => Treatment::Flag,
            _ => Treatment::Keep,
        }
    }
}
