//! What the moves share: a run of the model at new values, its weight, and the choice between it and the old sample.

use rustc_hash::FxHashMap;

use super::space::{Sample, Scope, Space};
use crate::generative::run::{run_within, Extent, Fixed, Policy};
use crate::ir::{branch, Binary, Node};
use crate::lang::Key;
use crate::model::{reached, SiteId, Slot, State};
use crate::{Bool, Real};

/// A run in which the choices that are not fixed have been drawn from the model.
pub(super) struct Candidate<'a> {
    space: &'a Space,
    scope: &'a Scope,
    fixed: FxHashMap<SiteId, Fixed>,
    pub run: State,
}

impl<'a> Candidate<'a> {
    /// Holds `old`, but for the `changes`. Values among those are checked against their supports if `are_new`.
    pub(super) fn new(
        space: &'a Space,
        scope: &'a Scope,
        old: &Sample,
        changes: impl IntoIterator<Item = (SiteId, Fixed)>,
        are_new: bool,
        key: Key,
    ) -> Candidate<'a> {
        let mut fixed = space.held(old);
        fixed.extend(changes);
        let proposed: Vec<bool> = scope.is_moved.iter().map(|&is_moved| is_moved && are_new).collect();
        let extent = Extent { rescored: &scope.rescored, proposed: &proposed };
        let run = run_within(&space.layout, Policy::Proposal, key.child(0).key, &fixed, extent);
        Candidate { space, scope, fixed, run }
    }

    pub(super) fn is_possible(&self) -> Bool {
        Bool(self.run[&Slot::Valid])
    }

    /// Flags for the elements of a site that it reaches.
    pub(super) fn reached(&self, id: SiteId) -> Node {
        reached(&self.run, id)
    }

    /// The ln ratio of its density to that of `old`, less the choices that the model itself draws on the way there or
    /// back, whose densities cancel against those of the move. `proposed_back` flags the vanished choices that the
    /// reverse move gives in some other way.
    pub(super) fn weight(&self, old: &Sample, proposed_back: impl Fn(SiteId) -> Option<Node>) -> Real {
        let rescored = (0..self.scope.rescored.len()).filter(|&id| self.scope.rescored[id]);
        let weight = rescored.fold(Node::from(0.0), |sum, id| {
            let is_fixed = self.fixed.get(&id).map_or_else(|| true.into(), |fixed| fixed.flags);
            let stays = if self.scope.changing[id] { is_fixed & self.reached(id) } else { is_fixed };
            let counted_back = proposed_back(id).map_or(stays, |flags| stays | flags);
            // Element by element, what is unchanged cancels before it can swamp the rest.
            let new = reachable(Real(self.run[&Slot::Terms(id)])).0;
            sum + (is_fixed.select(new, 0.0) - counted_back.select(old[&Slot::Terms(id)], 0.0)).sum()
        });
        self.is_possible().select(Real(weight), f64::NEG_INFINITY)
    }

    /// The whole sample that it would give.
    pub(super) fn sample(&self, old: &Sample) -> Sample {
        let Scope { is_moved, changing, rescored, .. } = self.scope;
        let is_new = |slot: Slot| match slot {
            Slot::Values(id) => is_moved[id] || changing[id],
            Slot::Reached(id) => changing[id],
            slot => slot.site().is_some_and(|id| rescored[id]),
        };
        old.iter().map(|(&slot, &array)| (slot, if is_new(slot) { self.run[&slot] } else { array })).collect()
    }

    pub(super) fn replace_if(&self, is_accepted: Bool, sample: &mut Sample) {
        let new = self.sample(sample);
        let chosen = branch(is_accepted.0, |side| self.space.pack(if side { &new } else { sample }));
        *sample = self.space.unpack(&chosen);
    }

    /// The Metropolis–Hastings step. Gives the probability of accepting.
    pub(super) fn accept(&self, weight: Real, sample: &mut Sample, key: Key) -> Real {
        let probability = acceptance(weight);
        self.replace_if(key.uniform(&[]).lt(probability), sample);
        probability
    }
}

/// Takes a log density of +∞ for −∞, since no later move could leave it.
pub(super) fn reachable(log_density: Real) -> Real {
    log_density.lt(f64::INFINITY).select(log_density, f64::NEG_INFINITY)
}

/// min(1, e^weight), but 0 for a weight of NaN. The weight is +∞ on the way out of an impossible trace.
pub(super) fn acceptance(weight: Real) -> Real {
    weight.gt(f64::NEG_INFINITY).select(Real(weight.0.binary(Binary::Min, 0.0)).exp(), 0.0)
}

impl Space {
    /// Takes up new values that a move has already decided on, and brings the log densities up to date.
    pub(super) fn settle(&self, scope: &Scope, sample: &mut Sample, values: impl IntoIterator<Item = (SiteId, Node)>) {
        let changes = values.into_iter().map(|(id, values)| (id, Fixed { values, flags: self.present(sample, id) }));
        // Nothing is drawn, so any key serves.
        let candidate = Candidate::new(self, scope, sample, changes, true, Key::new(0i64.into(), 0i64.into()));
        candidate.replace_if(candidate.is_possible(), sample);
    }
}
