//! Random-walk Metropolis on the unconstrained scale.

use super::metropolis::Candidate;
use super::sweep::Sweep;
use super::{Move, Now, Report, Sample, Scope, Space};
use crate::generative::run::Fixed;
use crate::ir::{Dtype, Node};
use crate::lang::{nodes_of, with_nodes, Key};
use crate::model::{free_shape, Part, SiteId};
use crate::{Bool, ErrorKind, Real, Result, Selection, Traced};

/// The acceptance that mixes best in one dimension and in many (Gelman, Roberts and Gilks 1996).
const BEST_IN_ONE: f64 = 0.44;
const BEST_IN_MANY: f64 = 0.234;
/// Keeps a scale and its square finite.
const MAX_LOG_SCALE: f64 = 300.0;

/// Metropolis with normal steps, taken on the unconstrained scale. Steps of an integer site are rounded.
///
/// ```
/// use genjit::prelude::*;
///
/// let sampler = RandomWalk::new(select!["sigma"]).scale(0.2).then(RandomWalk::new(select!["z"]).sweep());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RandomWalk {
    pub(in crate::infer) selection: Selection,
    pub(in crate::infer) scale: Option<f64>,
    pub(in crate::infer) sweeps: bool,
}

impl RandomWalk {
    /// Moves all of the selection at once, with one scale, which warm-up tunes.
    pub fn new(selection: Selection) -> RandomWalk {
        RandomWalk { selection, scale: None, sweeps: false }
    }

    /// Uses this standard deviation for the steps throughout.
    pub fn scale(self, scale: f64) -> RandomWalk {
        RandomWalk { scale: Some(scale), ..self }
    }

    /// Gives each selected element its own scale, step and decision. They must not decide which sites exist.
    pub fn sweep(self) -> RandomWalk {
        RandomWalk { sweeps: true, ..self }
    }

    pub(super) fn moves(&self, space: &Space) -> Result<Vec<Box<dyn Move>>> {
        let picked = space.select(&self.selection, "`RandomWalk`")?;
        for picked in &picked {
            let site = space.site(picked.id);
            if space.program().has_point_masses(picked.id) {
                let message = "it has point masses, which a random walk never lands on; use `Resimulate`";
                return Err(site.error(ErrorKind::Unsupported, message));
            }
            if free_shape(space.program(), picked.id)?.is_none()
                && (site.ty.dtype == Dtype::Bool || site.event_rank > 0)
            {
                let message = "a random walk moves only real and integer numbers; use `Gibbs` or `Resimulate`";
                return Err(site.error(ErrorKind::Unsupported, message));
            }
        }
        if self.sweeps {
            let sweep = |picked| {
                Ok(Box::new(OneByOne { sweep: Sweep::new(space, picked, "a sweep")?, scale: self.scale }) as _)
            };
            return picked.into_iter().map(sweep).collect();
        }
        let scope = Scope::new(space, picked);
        require_reversible(space, &scope)?;
        Ok(vec![Box::new(Jointly { scope, scale: self.scale })])
    }
}

/// A step is mapped onto the supports before the choices that appear are drawn, so it must not depend on those.
fn require_reversible(space: &Space, scope: &Scope) -> Result<()> {
    let (program, fresh) = (space.program(), space.program().dependence(|id| scope.changing[id]));
    for statement in scope.moved.iter().flat_map(|picked| program.graph.statements_of(picked.id)) {
        let mut inputs = statement.guards().chain(statement.part(Part::Constrain).captures.iter().copied());
        if scope.changing[statement.site] || inputs.any(|value| fresh.has(value)) {
            let message = "this random walk also moves what decides whether this site exists, or what its support is; \
                           give it a kernel of its own";
            return Err(space.site(statement.site).error(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}

/// A scale, or one for each event, tuned by the Robbins–Monro rule with the gain t^−0.6.
#[derive(Clone, Copy, Traced)]
struct Scale {
    log: Real,
    updates: Real,
}

impl Scale {
    fn first(given: Option<f64>, shape: &[usize]) -> Vec<Node> {
        nodes_of(&Scale { log: Real::full(shape, given.map_or(0.0, f64::ln)), updates: Real::zeros(shape) })
    }

    fn of(tuning: &[Node]) -> Scale {
        with_nodes(&Scale::poisoned(), tuning)
    }

    fn updated(self, learns: Bool, excess: Real) -> Vec<Node> {
        let updates = self.updates + Real::from(learns);
        let log = (self.log + excess * (-0.6 * updates.ln()).exp()).max(-MAX_LOG_SCALE).min(MAX_LOG_SCALE);
        nodes_of(&Scale { log: learns.select(log, self.log), updates })
    }
}

/// For each `(site, flags)`, its values after a step of the flagged elements, and each element's share of the ln ratio of
/// the Jacobians. `scale` is a scalar, or has an entry for each event.
fn step(space: &Space, sample: &Sample, sites: &[(SiteId, Node)], scale: Real, key: Key) -> Vec<(Node, Node)> {
    let before = space.unconstrained(sample, &sites.iter().map(|it| it.0).collect::<Vec<_>>(), key.child(0));
    let stepped = sites.iter().zip(&before).map(|(&(id, flags), free)| {
        let shape = free.coordinates.shape();
        let scale = Real(scale.0.spread(&[], shape.get(scale.0.rank()..).unwrap_or(&[])));
        let step = scale * key.child(1).child(id as i64).normal(&shape);
        let step = if free.coordinates.dtype() == Dtype::F64 { step.0 } else { step.round().0.convert(Dtype::I64) };
        (id, flags, free.coordinates + step)
    });
    let after = space.constrained(sample, &stepped.collect::<Vec<_>>());
    let with_ratio =
        |((&(_, flags), before), (values, ln_jacobian)): ((&(_, Node), &super::passes::Free), (Node, Node))| {
            (values, flags.select(ln_jacobian - before.ln_jacobian, 0.0))
        };
    sites.iter().zip(&before).zip(after).map(with_ratio).collect()
}

struct Jointly {
    scope: Scope,
    scale: Option<f64>,
}

impl Move for Jointly {
    fn scope(&self) -> &Scope {
        &self.scope
    }

    fn first_tuning(&self, _: Key) -> Vec<Node> {
        Scale::first(self.scale, &[])
    }

    fn apply(&self, space: &Space, sample: &mut Sample, tuning: &mut Vec<Node>, now: Now) -> Report {
        let (scale, moved) = (Scale::of(tuning), &self.scope.moved);
        let sites: Vec<_> = moved.iter().map(|it| (it.id, it.node() & space.present(sample, it.id))).collect();
        let stepped = step(space, sample, &sites, scale.log.exp(), now.key.child(0));
        let changes = moved
            .iter()
            .zip(&stepped)
            .map(|(it, &(values, _))| (it.id, Fixed { values, flags: space.present(sample, it.id) }));
        let candidate = Candidate::new(space, &self.scope, sample, changes, true, now.key.child(1));
        let weight = stepped.iter().fold(candidate.weight(sample, |_| None), |sum, (_, ratio)| sum + Real(ratio.sum()));
        let acceptance = candidate.accept(weight, sample, now.key.child(2));

        let has_moved = sites.iter().fold(Bool::from(false), |any, &(_, flags)| any | Bool(flags).any());
        let dimension: usize = moved.iter().map(|it| it.flags.iter().filter(|&&flag| flag).count()).sum();
        if self.scale.is_none() {
            let best = if dimension == 1 { BEST_IN_ONE } else { BEST_IN_MANY };
            *tuning = scale.updated(now.is_warmup & has_moved, acceptance - best);
        }
        Report { moves: has_moved.into(), ..Report::of_one(has_moved.select(acceptance, 0.0)) }
    }
}

struct OneByOne {
    sweep: Sweep,
    scale: Option<f64>,
}

impl Move for OneByOne {
    fn scope(&self) -> &Scope {
        &self.sweep.scope
    }

    fn first_tuning(&self, _: Key) -> Vec<Node> {
        Scale::first(self.scale, &self.sweep.events)
    }

    fn apply(&self, space: &Space, sample: &mut Sample, tuning: &mut Vec<Node>, now: Now) -> Report {
        let (sweep, scale) = (&self.sweep, Scale::of(tuning));
        let acceptance = sweep.metropolis(space, sample, now.key, true, |current, flags, key| {
            let (values, ratio) = step(space, current, &[(sweep.site, flags)], scale.log.exp(), key)[0];
            (values, Real(sweep.sum_by_event(ratio)))
        });
        if self.scale.is_none() {
            *tuning = scale.updated(now.is_warmup & acceptance.tried, acceptance.probability - BEST_IN_ONE);
        }
        acceptance.report()
    }
}
