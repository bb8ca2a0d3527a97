//! Metropolis–Hastings with a proposal that is itself a model.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::metropolis::Candidate;
use super::{Move, Now, Report, Sample, Scope, Space};
use crate::address::Address;
use crate::generative::layout::Layout;
use crate::generative::run::{run_within, Extent, Fixed, Policy};
use crate::ir::{branch, trace, Binary, Compare, Dtype, Location, Node, Severity, Type};
use crate::lang::Key;
use crate::model::{argument, reached, Kind, Program, SiteId, Slot, State};
use crate::{Bool, Error, ErrorKind, Int, Model, Real, Result};

/// Metropolis–Hastings with a proposal that you write as a `#[gen]` function of the [`Current`] choices.
///
/// The proposal samples new values under the model's own addresses. Other choices keep their values, and those that newly
/// appear are drawn from the model. The reverse move is the same proposal, run from the new choices.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn stretch(current: Current, spread: f64) {
///     sample!("rate", LogNormal::new(current.real("rate").ln(), spread));
/// }
///
/// let sampler = Propose::new(|current| stretch(current, 0.3));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Propose<'a> {
    /// Traces the proposal, and gives its name.
    body: Arc<dyn Fn(Current) -> &'static str + Send + Sync + 'a>,
    location: Location,
}

impl<'a> Propose<'a> {
    /// `proposal` is called once, while the sampler is compiled.
    #[track_caller]
    pub fn new<F: Fn() -> R, R>(proposal: impl Fn(Current) -> Model<F> + Send + Sync + 'a) -> Propose<'a> {
        let body = move |current| {
            let model = proposal(current);
            model.call();
            model.name()
        };
        Propose { body: Arc::new(body), location: std::panic::Location::caller() }
    }

    /// The move, and the name of its function.
    pub(super) fn compile(&self, space: &Space) -> Result<(Box<dyn Move>, &'static str)> {
        let name = std::cell::Cell::new("");
        let program = Program::tracing("proposal", self.location, &|| {
            name.set((self.body)(Current::declare(space)));
            vec![]
        })?;
        program.refuse_untraced(&[Kind::Choice], "`Propose`")?;
        if let Some((_, factor)) = program.sites(&[Kind::Factor]).next() {
            return Err(
                factor.error(ErrorKind::Unsupported, "a proposal is only drawn from, so it cannot hold a `factor!`")
            );
        }
        let own = program.sites(&[Kind::Choice]).skip(2 * space.choices().count());
        let sites: Vec<(SiteId, SiteId)> =
            own.map(|(own, _)| Ok((own, counterpart(space, &program, own)?))).collect::<Result<_>>()?;
        if sites.is_empty() {
            return Err(Error::new(ErrorKind::Address, "the proposal samples nothing").at(self.location));
        }
        let moved = sites.iter().filter_map(|&(_, id)| space.pick(id, space.roles[id].drawn.clone()));
        let scope = Scope::new(space, moved.collect());
        Ok((Box::new(Proposal { layout: Layout::new(program), sites, scope }), name.get()))
    }
}

impl fmt::Debug for Propose<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Propose").finish_non_exhaustive()
    }
}

/// The site of the model that a site of the proposal stands for.
fn counterpart(space: &Space, proposal: &Program, own: SiteId) -> Result<SiteId> {
    let site = &proposal.graph.sites[own];
    let in_model = |cause: &str| format!("the proposal samples this, but in the model: {cause}");
    let id = space.program().lookup(&site.path, &[Kind::Choice]);
    let id = id.map_err(|error| error.reworded(ErrorKind::Address, in_model).at(site.location))?;
    let wanted = space.site(id);
    if site.ty != wanted.ty {
        return Err(
            site.error(ErrorKind::Shape, format!("the proposal gives {}, but the model has {}", site.ty, wanted.ty))
        );
    }
    if !space.roles[id].drawn.contains(&true) {
        return Err(site.error(ErrorKind::Address, "it is observed or never reached, so it cannot be proposed"));
    }
    proposal.require_point_masses_like(own, space.program(), id)?;
    if !site.always_present && proposal.graph.statements_of(own).any(|it| it.depth > wanted.batch_shape().len()) {
        return Err(site.error(ErrorKind::Unsupported, "a loop may propose part of what the model draws at once"));
    }
    Ok(id)
}

/// The choices from which a [proposal](Propose) starts, the observed ones included.
///
/// An address may name a site, or an element or a row of one. Entries that are absent read as 0.
#[derive(Clone)]
pub struct Current {
    layout: Arc<Layout>,
    /// The values of each choice, and flags for those that are present.
    choices: Arc<FxHashMap<SiteId, [Node; 2]>>,
}

impl Current {
    /// Makes the first sites of a proposal, in the order of [`arguments`].
    fn declare(space: &Space) -> Current {
        let choices = space.choices().enumerate().map(|(k, id)| {
            let ty = &space.site(id).ty;
            (id, [argument(2 * k, ty), argument(2 * k + 1, &Type::new(Dtype::Bool, &ty.shape))])
        });
        Current { layout: space.layout.clone(), choices: Arc::new(choices.collect()) }
    }

    /// The value at an address. An integer or a bool is converted.
    #[track_caller]
    pub fn real(&self, address: &str) -> Real {
        Real(self.read(address, 0, Dtype::F64))
    }

    /// The value of a discrete choice.
    #[track_caller]
    pub fn int(&self, address: &str) -> Int {
        Int(self.read(address, 0, Dtype::I64))
    }

    /// The value of a choice that is true or false.
    #[track_caller]
    pub fn bool(&self, address: &str) -> Bool {
        Bool(self.read(address, 0, Dtype::Bool))
    }

    /// Whether each entry at an address is present.
    #[track_caller]
    pub fn has(&self, address: &str) -> Bool {
        Bool(self.read(address, 1, Dtype::Bool))
    }

    #[track_caller]
    fn read(&self, address: &str, part: usize, wanted: Dtype) -> Node {
        let location = std::panic::Location::caller();
        let read = || -> Result<Node> {
            let parsed = Address::parse(address)?;
            let id = self.layout.program.lookup(&parsed.path, &[Kind::Choice])?;
            let (array, ty) = (self.choices[&id][part], &self.layout.program.graph.sites[id].ty);
            parsed.locate(&ty.shape)?;
            if part == 0 && ![ty.dtype, Dtype::F64].contains(&wanted) && ty.dtype != Dtype::Bool {
                let message = format!("it holds {ty}; read a continuous choice by `real`, and an integer by `int`");
                return Err(Error::new(ErrorKind::Shape, message).for_address(address));
            }
            let indices: Vec<Node> = parsed.indices.iter().map(|&index| (index as i64).into()).collect();
            Ok(if indices.is_empty() { array } else { array.gather(&indices) }.convert(wanted))
        };
        trace::pinned(location, || read().unwrap_or_else(trace::fail))
    }
}

impl fmt::Debug for Current {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Current").finish_non_exhaustive()
    }
}

/// The values of the first sites of a proposal.
fn arguments(space: &Space, sample: &Sample) -> Vec<Node> {
    let present = |id: SiteId| match &space.roles[id] {
        role if role.varies || space.site(id).always_present || role.observed.is_some() => space.present(sample, id),
        role => space.pick(id, role.drawn.clone()).map_or_else(|| !space.present(sample, id), |picked| picked.node()),
    };
    space.choices().flat_map(|id| [space.values(sample, id), present(id)]).collect()
}

struct Proposal {
    layout: Layout,
    /// Each of its own choices, with the model's.
    sites: Vec<(SiteId, SiteId)>,
    scope: Scope,
}

impl Proposal {
    /// Runs the proposal from a sample: to draw, or to score the way `back` to another.
    fn run(&self, space: &Space, from: &Sample, back: Option<&Sample>, key: Key) -> State {
        let arguments = arguments(space, from);
        let is_own: Vec<bool> = (0..self.layout.program.graph.sites.len()).map(|id| id >= arguments.len()).collect();
        let mut fixed: FxHashMap<_, _> =
            (0..).zip(arguments.into_iter().map(|values| Fixed { values, flags: true.into() })).collect();
        for (&(own, id), old) in self.sites.iter().zip(back.into_iter().cycle()) {
            fixed.insert(own, Fixed { values: space.values(old, id), flags: space.present(old, id) });
        }
        let policy = if back.is_some() { Policy::Proposal } else { Policy::Kept };
        run_within(&self.layout, policy, key.child(0).key, &fixed, Extent { rescored: &is_own, proposed: &is_own })
    }

    /// A proposal's density is that of all its choices, so each must be one that the model then uses.
    fn require_used(&self, space: &Space, run: &State, is_used: impl Fn(SiteId) -> Node) {
        for &(own, id) in &self.sites {
            let (site, latent) = (&self.layout.program.graph.sites[own], space.pick(id, space.roles[id].drawn.clone()));
            let holds =
                !reached(run, own) | (latent.map_or(false.into(), |it| it.node()) & is_used(id)) | !run[&Slot::Valid];
            let (path, location) = (site.path.clone(), site.location);
            holds.check(Severity::Fatal, &[], move |evidence| {
                let message = "the proposal gives it a value, but it is observed, or the model does not then reach it";
                let address = Address { path: path.clone(), indices: evidence.element.clone() };
                Error::new(ErrorKind::Address, message).for_address(address.to_string()).at(location)
            });
        }
    }

    /// ln of the ratio that decides, for a candidate that is possible.
    fn weight(&self, space: &Space, old: &Sample, forward: &State, candidate: &Candidate, key: Key) -> Real {
        let new = candidate.sample(old);
        self.require_used(space, forward, |id| candidate.reached(id));
        let backward = self.run(space, &new, Some(old), key);
        self.require_used(space, &backward, |_| true.into());
        // What one way changes, the other must propose too. A discrete choice can also be proposed as it was. A way back
        // that proposes what the old sample lacks does not lead to it.
        let is_reversible = self.sites.iter().fold(Node::from(true), |all, &(own, id)| {
            let (before, after) = (space.values(old, id), space.values(&new, id));
            let is_same = if before.dtype() == Dtype::F64 { false.into() } else { before.compare(Compare::Eq, after) };
            let in_both = space.present(old, id) & candidate.reached(id);
            let (there, back) = (reached(forward, own), reached(&backward, own));
            let agree = !in_both | is_same | there.compare(Compare::Eq, back);
            all & (agree & (!back | space.present(old, id))).reduce_all(Binary::And)
        });
        let proposed_back = |id| self.sites.iter().find(|site| site.1 == id).map(|site| reached(&backward, site.0));
        let weight = candidate.weight(old, proposed_back) + Real(backward[&Slot::Score] - forward[&Slot::Score]);
        Bool(is_reversible).select(weight, f64::NEG_INFINITY)
    }
}

impl Move for Proposal {
    fn scope(&self) -> &Scope {
        &self.scope
    }

    fn apply(&self, space: &Space, sample: &mut Sample, _: &mut Vec<Node>, now: Now) -> Report {
        let forward = self.run(space, sample, None, now.key.child(0));
        let changes = self.sites.iter().map(|&(own, id)| {
            let is_proposed = reached(&forward, own);
            let values = is_proposed.select(forward[&Slot::Values(own)], space.values(sample, id));
            (id, Fixed { values, flags: is_proposed | space.present(sample, id) })
        });
        let candidate = Candidate::new(space, &self.scope, sample, changes, true, now.key.child(1));
        let weight = branch(candidate.is_possible().0, |is_possible| match is_possible {
            true => vec![self.weight(space, sample, &forward, &candidate, now.key.child(2)).0],
            false => vec![f64::NEG_INFINITY.into()],
        });
        let weight = Real(weight.first().copied().unwrap_or(Node::POISON));
        Report::of_one(candidate.accept(weight, sample, now.key.child(3)))
    }
}
