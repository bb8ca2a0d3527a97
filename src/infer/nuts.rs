//! The No-U-Turn sampler (Hoffman and Gelman 2014), with multinomial sampling and the generalised U-turn criterion
//! (Betancourt 2017), built without recursion (Phan, Pradhan and Jankowiak 2019).
//!
//! When two trees join, three stretches are checked, as in Stan: both trees, and each with the nearest point of the other.

use super::hamiltonian::{Hamiltonian, Place, Point};
use super::transition::{Proposal, Transition};
use crate::ir::Combine;
use crate::lang::Key;
use crate::{traced, Bool, Int, Real, Traced};

/// A point weighs e to the fall in energy. Capping that keeps sums finite, and acts only far from the posterior's bulk.
const MAX_LOG_WEIGHT: f64 = 600.0;

/// What the leapfrog steps of a transition have met.
#[derive(Clone, Copy, Traced)]
struct Tally {
    leapfrogs: Int,
    /// Over the points, of the probability of accepting each.
    acceptance_sum: Real,
    diverged: Bool,
}

/// What later U-turn checks need of the trees that are not finished, one row for each.
///
/// A tree starts at an even leaf, whose row is the number of ones in its index. The trees that end at an odd leaf then
/// start in consecutive rows, one for each trailing one of its index.
#[derive(Clone, Copy, Traced)]
pub(super) struct OpenTrees {
    first_momentum: Real,
    /// The momentum just before the tree, and the sum of all those before it.
    momentum_before: Real,
    sum_before: Real,
}

impl OpenTrees {
    pub(super) fn new(max_depth: usize, dimension: usize) -> OpenTrees {
        let rows = Real::zeros([max_depth, dimension]);
        OpenTrees { first_momentum: rows, momentum_before: rows, sum_before: rows }
    }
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

/// The new half of a trajectory that doubles.
#[derive(Clone, Copy, Traced)]
struct Subtree {
    edge: Point,
    proposal: Proposal,
    weight: Real,
    momentum_sum: Real,
    turned: Bool,
}

/// Picks a row by an index that the shape of the trees keeps in range, so that it needs no check.
fn row(rows: Real, index: Int) -> Real {
    Real(rows.0.gather(&[index.0]))
}

fn with_row(rows: Real, index: Int, value: Real) -> Real {
    Real(rows.0.scatter(&[index.0], Combine::Set, value.0))
}

pub(super) struct Trajectory<'a> {
    pub hamiltonian: Hamiltonian<'a>,
    pub max_depth: usize,
    pub step_size: Real,
    pub max_energy_error: f64,
}

impl Trajectory<'_> {
    #[traced]
    pub(super) fn transition(&self, from: Place, mut open_trees: OpenTrees, key: Key) -> (Transition, OpenTrees) {
        let start = self.hamiltonian.launch(from, key.child(0));
        let initial_energy = start.energy();
        let mut draw = Proposal { place: from, energy: initial_energy };
        let mut tally = Tally { leapfrogs: 0.into(), acceptance_sum: 0.0.into(), diverged: false.into() };
        // The trajectory grows at `near`. To grow the other way, its ends change places.
        let mut near = start;
        let mut far = start;
        let mut step = self.step_size;
        let mut momentum_sum = start.momentum;
        let mut weight = 1.0;
        let mut depth = 0;
        let mut ended = Bool::from(false);
        #[max(self.max_depth)]
        while !ended & (depth < self.max_depth) {
            let key = key.child(depth + 1);
            if key.child(0).uniform(&[]) < 0.5 {
                (near, far, step) = (far, near, -step);
            }
            let old = Stretch { outer: far.momentum, inner: near.momentum, sum: momentum_sum };
            let (subtree, counted, stored) =
                self.subtree(near, step, depth, initial_energy, tally, open_trees, key.child(1));
            (near, tally, open_trees) = (subtree.edge, counted, stored);
            ended = subtree.turned | tally.diverged;
            if !ended {
                // Favouring the new half moves further than drawing in proportion to weight, and is as valid.
                if key.child(2).uniform(&[]) * weight < subtree.weight {
                    draw = subtree.proposal;
                }
                weight += subtree.weight;
                momentum_sum += subtree.momentum_sum;
                depth += 1;
                let first = row(open_trees.first_momentum, 0.into());
                ended = join_turns(old, Stretch { outer: near.momentum, inner: first, sum: subtree.momentum_sum });
            }
        }
        let Tally { leapfrogs, acceptance_sum, diverged } = tally;
        (
            Transition { draw, depth, leapfrogs, acceptance: acceptance_sum / leapfrogs, diverged, end: near.place },
            open_trees,
        )
    }

    /// Takes 2^`depth` steps from `edge`, unless they turn or diverge first.
    #[traced]
    #[allow(clippy::too_many_arguments)]
    fn subtree(
        &self,
        edge: Point,
        step: Real,
        depth: Int,
        initial_energy: Real,
        mut tally: Tally,
        mut open_trees: OpenTrees,
        key: Key,
    ) -> (Subtree, Tally, OpenTrees) {
        let mut tree = Subtree {
            edge,
            proposal: Proposal { place: edge.place, energy: initial_energy },
            weight: 0.0.into(),
            momentum_sum: Real::zeros(edge.momentum.len()),
            turned: false.into(),
        };
        let mut leaf = 0;
        #[max(1 << (self.max_depth - 1))]
        while !tree.turned & !tally.diverged & (leaf >> depth == 0) {
            let slot = (leaf >> 1).count_ones();
            let starts_trees = leaf & 1 == 0;
            if starts_trees {
                open_trees.momentum_before = with_row(open_trees.momentum_before, slot, tree.edge.momentum);
                open_trees.sum_before = with_row(open_trees.sum_before, slot, tree.momentum_sum);
            }
            tree.edge = self.hamiltonian.leapfrog(tree.edge, step);
            tree.momentum_sum += tree.edge.momentum;
            let energy = tree.edge.energy();
            let weight = (initial_energy - energy).min(MAX_LOG_WEIGHT).exp();
            tally.leapfrogs += 1;
            tally.acceptance_sum += weight.min(1.0);
            tally.diverged = energy - initial_energy > self.max_energy_error;
            tree.weight += weight;
            if key.child(leaf).uniform(&[]) * tree.weight < weight {
                tree.proposal = Proposal { place: tree.edge.place, energy };
            }
            if starts_trees {
                open_trees.first_momentum = with_row(open_trees.first_momentum, slot, tree.edge.momentum);
            } else {
                tree.turned = self.finished_trees_turn(open_trees, leaf, slot, tree);
            }
            leaf += 1;
        }
        (tree, tally, open_trees)
    }

    /// Checks each tree that ends at the odd `leaf`. The smallest is a pair of points, and starts in row `slot`.
    #[traced]
    fn finished_trees_turn(&self, open_trees: OpenTrees, leaf: Int, slot: Int, tree: Subtree) -> Bool {
        let OpenTrees { first_momentum, momentum_before, sum_before } = open_trees;
        let (previous, last) = (row(first_momentum, slot), tree.edge.momentum);
        let mut turned = turns(previous, last, previous + last);
        for level in 1..(leaf + 1).trailing_zeros() {
            let (left, right) = (slot - level, slot - level + 1);
            let sum_to_join = row(sum_before, right);
            turned |= join_turns(
                Stretch {
                    outer: row(first_momentum, left),
                    inner: row(momentum_before, right),
                    sum: sum_to_join - row(sum_before, left),
                },
                Stretch { outer: last, inner: row(first_momentum, right), sum: tree.momentum_sum - sum_to_join },
            );
        }
        turned
    }
}
