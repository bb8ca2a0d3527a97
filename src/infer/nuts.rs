//! The No-U-Turn sampler (Hoffman and Gelman 2014), with multinomial sampling and the generalised U-turn criterion
//! (Betancourt 2017), built without recursion (Phan, Pradhan and Jankowiak 2019).
//!
//! When two trees join, three stretches are checked, as in Stan: both trees, and each with the nearest point of the other.
//!
//! The points of a trajectory are numbered from 0 at its far end, and it always grows at the other. To grow the other way
//! in time, its ends change places. A tree of 2^k points then starts at a multiple of 2^k, and the whole is one such tree.

use super::hamiltonian::{Hamiltonian, Heading, Place};
use super::transition::{Proposal, Transition};
use crate::ir::{Combine, Dtype};
use crate::lang::Key;
use crate::{traced, Bool, Int, Real, Traced};

/// A point weighs e to the fall in energy. Capping that keeps sums finite, and acts only far from the posterior's bulk.
const MAX_LOG_WEIGHT: f64 = 600.0;
/// Stands for the level of a U-turn while there has been none.
const NO_TURN: i64 = 64;

/// What later U-turn checks need of each boundary between trees, which lies just before an even point.
///
/// No two boundaries that are still needed have the same [`level`], so that picks their rows.
#[derive(Clone, Copy, Traced)]
pub(super) struct OpenTrees {
    /// The momenta just after and just before each boundary, in turn.
    momenta: Real,
    /// The sum of all momenta before each. That of the first is never written.
    sums: Real,
}

/// The trailing zeros of a boundary, or 0 for the first.
fn level(boundary: Int) -> Int {
    boundary.trailing_zeros() & 63
}

/// Picks a row by an index that the shape of the trees keeps in range, so that it needs no check.
fn row(rows: Real, index: Int) -> Real {
    Real(rows.0.gather(&[index.0]))
}

fn with_row(rows: Real, index: Int, value: Real) -> Real {
    Real(rows.0.scatter(&[index.0], Combine::Set, value.0))
}

/// Consecutive points of a trajectory: the momenta at the end away from a join and at the join, and the sum of all.
#[derive(Clone, Copy)]
struct Stretch {
    outer: Real,
    inner: Real,
    sum: Real,
}

fn turns(one_end: Real, other_end: Real, sum: Real) -> Bool {
    one_end.dot(sum).le(0.0) | other_end.dot(sum).le(0.0)
}

fn join_turns(a: Stretch, b: Stretch) -> Bool {
    turns(a.outer, b.outer, a.sum + b.sum)
        | turns(a.outer, b.inner, a.sum + b.inner)
        | turns(a.inner, b.outer, a.inner + b.sum)
}

impl OpenTrees {
    pub(super) fn new(max_depth: usize, dimension: usize) -> OpenTrees {
        OpenTrees {
            momenta: Real::zeros([2 * max_depth + 2, dimension]),
            sums: Real::zeros([max_depth + 1, dimension]),
        }
    }

    fn after(self, level: Int) -> Real {
        row(self.momenta, level + level)
    }

    fn before(self, level: Int) -> Real {
        row(self.momenta, level + level + 1)
    }

    fn with_momentum(self, point: Int, momentum: Real) -> OpenTrees {
        let level = level(point + (point & 1));
        OpenTrees { momenta: with_row(self.momenta, level + level + (point & 1), momentum), ..self }
    }

    /// Exchanges the ends of a trajectory of 2^`depth` points.
    fn reversed(self, depth: Int) -> OpenTrees {
        let (first, last) = (Int::from(0), depth + depth + depth.min(1));
        let [at_first, at_last] = [first, last].map(|index| row(self.momenta, index));
        OpenTrees { momenta: with_row(with_row(self.momenta, first, at_last), last, at_first), ..self }
    }

    /// Checks each tree that ends at the odd `point`, from `least_level` upwards; a pair is at level 0. Also gives the sum of the momenta
    /// with that pair added, and the level of the first tree that turns.
    #[traced]
    fn close(self, point: Int, sum: Real, least_level: Int) -> (OpenTrees, Real, Int) {
        let (end, levels) = (point + 1, level(point + 1));
        let (previous, last) = (self.after(level(point - 1)), self.before(levels));
        let sum = sum + (previous + last);
        let sums = with_row(self.sums, levels, sum);
        let mut turned = turns(previous, last, previous + last) & (least_level == 0);
        let mut checked = (least_level - 1).max(0);
        #[max(NO_TURN as usize)]
        while !turned & (checked + 1 < levels) {
            checked += 1;
            let start = (checked + 1 < levels).select(checked + 1, level(end & point));
            let sum_to_join = row(sums, checked);
            turned = join_turns(
                Stretch { outer: self.after(start), inner: self.before(checked), sum: sum_to_join - row(sums, start) },
                Stretch { outer: self.before(levels), inner: self.after(checked), sum: sum - sum_to_join },
            );
        }
        (OpenTrees { sums, ..self }, sum, turned.select(checked, NO_TURN))
    }
}

/// A trajectory as it grows.
#[derive(Clone, Copy, Traced)]
struct Growth {
    heading: Heading,
    open_trees: OpenTrees,
    momentum_sum: Real,
    /// The point that the newest half offers, or the one at which it diverged.
    offer: Proposal,
    leapfrogs: Int,
    /// Over the points, of the probability of accepting each.
    acceptance_sum: Real,
    diverged: Bool,
    turn_level: Int,
}

impl Growth {
    fn goes_on(self) -> Bool {
        !self.diverged & self.turn_level.eq(NO_TURN)
    }
}

pub(super) struct Trajectory<'a> {
    pub hamiltonian: Hamiltonian<'a>,
    pub max_depth: usize,
    /// Trees below this level are not checked. That treats all points alike, so it leaves the posterior as it is.
    pub least_level: Int,
    /// It does not double once it has taken this many steps.
    pub budget: Int,
    pub step_size: Real,
    pub max_energy_error: f64,
}

impl Trajectory<'_> {
    /// The children of `key` are for: 0, the momentum; −1, the directions; −2 − depth, each new half; and each point.
    #[traced]
    pub(super) fn transition(&self, from: Place, open_trees: OpenTrees, key: Key) -> (Transition, OpenTrees) {
        let (momentum, initial_energy, [forwards, backwards]) =
            self.hamiltonian.launch(from, self.step_size, key.child(0));
        let mut draw = Proposal { place: from, energy: initial_energy };
        let mut growth = Growth {
            heading: forwards,
            open_trees: open_trees.with_momentum(0.into(), momentum),
            momentum_sum: Real::zeros(momentum.len()),
            offer: draw,
            leapfrogs: 0.into(),
            acceptance_sum: 0.0.into(),
            diverged: false.into(),
            turn_level: NO_TURN.into(),
        };
        let mut other_way = backwards;
        let mut coins = coins(key);
        let mut weight = 1.0;
        let mut depth = 0;
        #[max(self.max_depth)]
        while growth.goes_on() & (depth < self.max_depth) & (growth.leapfrogs < self.budget) {
            if coins & 1 == 1 {
                (growth.heading, other_way) = (other_way, growth.heading);
                growth.open_trees = growth.open_trees.reversed(depth);
            }
            coins >>= 1;
            let (doubled, new_weight) = self.double(growth, initial_energy, key);
            growth = doubled;
            if !growth.diverged & (growth.turn_level >= depth) {
                // Favouring the new half moves further than drawing in proportion to weight, and is as valid.
                if new_weight >= weight || key.child(-depth - 2).uniform(&[]) * weight < new_weight {
                    (draw, growth.offer) = (growth.offer, draw);
                }
                weight += new_weight;
                depth += 1;
            }
        }
        let Growth { leapfrogs, acceptance_sum, diverged, offer, open_trees, .. } = growth;
        let acceptance = acceptance_sum / leapfrogs;
        (Transition { draw, depth, leapfrogs, acceptance, diverged, end: offer.place }, open_trees)
    }

    /// Takes as many steps as there are points, unless they turn or diverge first. Also gives their weight.
    ///
    /// Each new point is offered with its share of the weight so far. An offer made at a total weight W then stands until
    /// the total passes W / u, for a uniform u, so only a new offer needs a random number.
    #[traced]
    fn double(&self, mut growth: Growth, initial_energy: Real, key: Key) -> (Growth, Real) {
        let last = growth.leapfrogs + growth.leapfrogs + 1;
        let mut total = 0.0;
        let mut threshold = 0.0;
        #[max(1 << (self.max_depth - 1))]
        while growth.goes_on() & (growth.leapfrogs < last) {
            let (point, open_trees) = (growth.leapfrogs + 1, growth.open_trees);
            let (place, energy, heading, open_trees) =
                self.hamiltonian.leapfrog(growth.heading, |momentum| open_trees.with_momentum(point, momentum));
            let weight = (initial_energy - energy).min(MAX_LOG_WEIGHT).exp();
            let diverged = energy - initial_energy > self.max_energy_error;
            let acceptance_sum = growth.acceptance_sum + weight.min(1.0);
            growth = Growth { heading, open_trees, leapfrogs: point, acceptance_sum, diverged, ..growth };
            total += weight;
            if diverged | (total > threshold) {
                growth.offer = Proposal { place, energy };
                if point < last {
                    threshold = total / key.child(point).uniform(&[]);
                }
            }
            if point & 1 == 1 {
                (growth.open_trees, growth.momentum_sum, growth.turn_level) =
                    growth.open_trees.close(point, growth.momentum_sum, self.least_level);
            }
        }
        (growth, total)
    }
}

/// A fair bit for each doubling, from the lowest on, which says whether it changes direction.
pub(super) fn coins(key: Key) -> Int {
    Int((key.child(-1).uniform(&[]) * 2f64.powi(32)).0.convert(Dtype::I64))
}
