//! The No-U-Turn sampler (Hoffman and Gelman 2014), with multinomial sampling and the generalised U-turn criterion
//! (Betancourt 2017), built without recursion (Phan, Pradhan and Jankowiak 2019).
//!
//! When two trees join, three stretches are checked, as in Stan: both trees, and each with the nearest point of the other.
//!
//! The points of a trajectory are numbered from 0 at its far end, and it always grows at the other. To grow the other way
//! in time, its ends change places. A tree of 2^k points then starts at a multiple of 2^k, and the whole is one such tree.

use super::control::repeat_while;
use super::hamiltonian::{Hamiltonian, Heading, Place};
use super::transition::{Proposal, Transition};
use crate::ir::{by_precision, Combine, Dtype};
use crate::lang::Key;
use crate::{traced, Bool, Int, Real, Traced};

/// A point weighs e to the fall in energy. Capping that keeps sums finite, and acts only far from the posterior's bulk.
fn max_log_weight() -> f64 {
    by_precision(600.0, 60.0)
}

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

/// The row of a point's momentum.
fn index_of(point: Int) -> Int {
    let level = level(point + (point & 1));
    level + level + (point & 1)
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
        OpenTrees { momenta: with_row(self.momenta, index_of(point), momentum), ..self }
    }

    /// Exchanges the ends of a trajectory whose `last` point is 0 or one short of a power of 2.
    fn reversed(self, last: Int) -> OpenTrees {
        // The first is 0. As a constant it would make its row a view, and all rows would be copied to keep that alive.
        let (first, last) = (level(last), index_of(last));
        let [at_first, at_last] = [first, last].map(|index| row(self.momenta, index));
        OpenTrees { momenta: with_row(with_row(self.momenta, first, at_last), last, at_first), ..self }
    }

    /// Checks each tree that ends at the odd `point`, from `least_level` upwards; a pair is at level 0. Also gives the sum
    /// of the momenta with that pair added, and the level of the first tree that turns.
    fn close(self, point: Int, sum: Real, least_level: Int) -> (OpenTrees, Real, Int) {
        let (end, levels, lowest) = (point + 1, level(point + 1), least_level.max(1));
        let (previous, last) = (self.after(level(point - 1)), self.before(levels));
        let sum = sum + (previous + last);
        let sums = with_row(self.sums, levels, sum);
        let turned = turns(previous, last, previous + last) & least_level.eq(0);
        let (joins, turn_level) = (turned.select(Int::from(0), levels - lowest), turned.select(Int::from(0), NO_TURN));
        let turn_level = repeat_while(joins, NO_TURN as usize, turn_level, |index, _| {
            let join = lowest + index;
            let start = (join + 1).lt(levels).select(join + 1, level(end & point));
            let sum_to_join = row(sums, join);
            let turned = join_turns(
                Stretch { outer: self.after(start), inner: self.before(join), sum: sum_to_join - row(sums, start) },
                Stretch { outer: last, inner: self.after(join), sum: sum - sum_to_join },
            );
            (turned.select(join, NO_TURN), !turned)
        });
        (OpenTrees { sums, ..self }, sum, turn_level)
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

/// Each point of a new half is offered with its share of the weight so far. An offer made at a weight W then stands until
/// the weight passes W / u, for a uniform u, so only a new offer needs a random number.
#[derive(Clone, Copy, Traced)]
struct Offers {
    weight: Real,
    threshold: Real,
}

pub(super) struct Trajectory<'a> {
    pub hamiltonian: Hamiltonian<'a>,
    pub max_depth: usize,
    /// Trees below this level are not checked. That treats all points alike, so it leaves the posterior as it is.
    pub least_level: Int,
    /// It does not double once it has taken this many steps.
    pub budget: Int,
    pub step_size: Real,
    /// The sd of the first momentum, which is 1 except in warm-up.
    pub speed: Real,
    pub max_energy_error: f64,
}

/// What a trajectory keeps from one doubling to the next.
#[derive(Clone, Copy, Traced)]
struct Whole {
    growth: Growth,
    /// How it would go on from its far end.
    other_way: Heading,
    draw: Proposal,
    weight: Real,
    depth: Int,
}

impl Trajectory<'_> {
    /// The children of `key` are for: 0, the momentum; −1, the directions; −2 − depth, each new half; and each point.
    pub(super) fn transition(&self, from: Place, open_trees: OpenTrees, key: Key) -> (Transition, OpenTrees) {
        let (momentum, initial_energy, [forwards, backwards]) =
            self.hamiltonian.launch(from, self.step_size, self.speed, key.child(0));
        let (draw, coins) = (Proposal { place: from, energy: initial_energy }, coins(key));
        let growth = Growth {
            heading: forwards,
            open_trees: open_trees.with_momentum(0.into(), momentum),
            momentum_sum: Real::zeros(momentum.len()),
            offer: draw,
            leapfrogs: 0.into(),
            acceptance_sum: 0.0.into(),
            diverged: false.into(),
            turn_level: NO_TURN.into(),
        };
        let start = Whole { growth, other_way: backwards, draw, weight: 1.0.into(), depth: 0.into() };
        let Whole { growth, draw, depth, .. } =
            repeat_while(self.max_depth.into(), self.max_depth, start, |depth, old| {
                let new = self.double(old, ((coins >> depth) & 1).eq(1), initial_energy, key);
                (new, new.growth.goes_on() & new.growth.leapfrogs.lt(self.budget))
            });
        let Growth { leapfrogs, acceptance_sum, diverged, offer, open_trees, .. } = growth;
        let acceptance = acceptance_sum / leapfrogs;
        (Transition { draw, depth, leapfrogs, acceptance, diverged, end: offer.place }, open_trees)
    }

    /// Takes as many steps as there are points, unless they turn or diverge first.
    #[traced]
    fn double(&self, mut whole: Whole, reverses: Bool, initial_energy: Real, key: Key) -> Whole {
        if reverses {
            (whole.growth.heading, whole.other_way) = (whole.other_way, whole.growth.heading);
            whole.growth.open_trees = whole.growth.open_trees.reversed(whole.growth.leapfrogs);
        }
        let (points, nothing) = (whole.growth.leapfrogs + 1, Offers { weight: 0.0.into(), threshold: 0.0.into() });
        let (growth, half) =
            repeat_while(points, self.max_half(), (whole.growth, nothing), |index, (growth, offers)| {
                let (growth, offers) = self.step(growth, offers, (index + 1).eq(points), initial_energy, key);
                ((growth, offers), growth.goes_on())
            });
        whole.growth = growth;
        if !growth.diverged & (growth.turn_level >= whole.depth) {
            // Favouring the new half moves further than drawing in proportion to weight, and is as valid.
            if half.weight >= whole.weight || key.child(-whole.depth - 2).uniform(&[]) * whole.weight < half.weight {
                (whole.draw, whole.growth.offer) = (whole.growth.offer, whole.draw);
            }
            whole.weight += half.weight;
            whole.depth += 1;
        }
        whole
    }

    fn max_half(&self) -> usize {
        1 << (self.max_depth - 1)
    }

    /// Adds one point, which may be the last of its half.
    #[traced]
    fn step(&self, old: Growth, mut offers: Offers, is_last: Bool, initial_energy: Real, key: Key) -> (Growth, Offers) {
        let point = old.leapfrogs + 1;
        let (place, energy, heading, open_trees) =
            self.hamiltonian.leapfrog(old.heading, |momentum| old.open_trees.with_momentum(point, momentum));
        let weight = (initial_energy - energy).min(max_log_weight()).exp();
        let diverged = energy - initial_energy > self.max_energy_error;
        let acceptance_sum = old.acceptance_sum + weight.min(1.0);
        let mut growth = Growth { heading, open_trees, leapfrogs: point, acceptance_sum, diverged, ..old };
        offers.weight += weight;
        if diverged | (offers.weight > offers.threshold) {
            growth.offer = Proposal { place, energy };
            if !is_last {
                offers.threshold = offers.weight / key.child(point).uniform(&[]);
            }
        }
        if point & 1 == 1 {
            (growth.open_trees, growth.momentum_sum, growth.turn_level) =
                growth.open_trees.close(point, growth.momentum_sum, self.least_level);
        }
        (growth, offers)
    }
}

/// A fair bit for each doubling, from the lowest on, which says whether it changes direction.
pub(super) fn coins(key: Key) -> Int {
    Int((key.child(-1).uniform(&[]) * 2f64.powi(32)).0.convert(Dtype::I64))
}
