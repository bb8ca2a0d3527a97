//! Kernels that move some of a model's choices, and their compositions.
//!
//! A chain's state is a [`Sample`] of a [`Space`]. Each [`Move`] emits IR that takes one sample to the next, and a
//! [`Composition`] joins them into one function.

mod atoms;
mod chain;
mod colouring;
mod composition;
mod gibbs;
mod gradient;
mod kernel;
mod metropolis;
mod passes;
mod proposal;
mod reach;
mod resimulate;
mod space;
mod start;
mod sweep;
mod terms;
mod walk;

pub(super) use chain::Composed;
pub use gibbs::Gibbs;
pub use kernel::{Kernel, MoveOutcome};
pub use proposal::{Current, Propose};
pub use resimulate::Resimulate;
pub use walk::RandomWalk;

use self::gradient::Block;
use self::space::{Sample, Scope, Space};
use crate::ir::Node;
use crate::lang::Key;
use crate::{Bool, Int, Real, Traced};

/// A kernel that leaves the posterior invariant. Its `tuning` is what it learns in warm-up.
trait Move: Send + Sync {
    fn scope(&self) -> &Scope;

    fn apply(&self, space: &Space, sample: &mut Sample, tuning: &mut Vec<Node>, now: Now) -> Report;

    fn first_tuning(&self, _: Key) -> Vec<Node> {
        vec![]
    }

    /// Runs at the start of every iteration, whether or not the move is then applied.
    fn prepare(&self, _: &Space, _: &Sample, _tuning: &mut Vec<Node>, _: Key) {}

    /// Likewise, at the end.
    fn conclude(&self, _tuning: &mut Vec<Node>) {}

    /// If it is a gradient sampler, its tuning begins with a [`State`](super::tuner::State).
    fn block(&self) -> Option<&Block> {
        None
    }
}

#[derive(Clone, Copy)]
struct Now {
    is_warmup: Bool,
    key: Key,
}

/// What some moves did.
#[derive(Clone, Copy, Traced)]
struct Report {
    moves: Real,
    /// The sum over them of the probability of accepting.
    acceptance: Real,
    leapfrogs: Int,
    diverged: Bool,
    /// Whether a trajectory met the limit on its depth or its steps.
    limited: Bool,
    depth: Int,
    /// These two are of the last trajectory.
    step_size: Real,
    energy: Real,
}

impl Report {
    fn nothing() -> Report {
        let (zero, none, no) = (Real::from(0.0), Int::from(0), Bool::from(false));
        Report {
            moves: zero,
            acceptance: zero,
            leapfrogs: none,
            diverged: no,
            limited: no,
            depth: none,
            step_size: zero,
            energy: zero,
        }
    }

    fn of_one(acceptance: Real) -> Report {
        Report { moves: 1.0.into(), acceptance, ..Report::nothing() }
    }

    fn then(self, next: Report) -> Report {
        let has_trajectory = next.leapfrogs.gt(0);
        Report {
            moves: self.moves + next.moves,
            acceptance: self.acceptance + next.acceptance,
            leapfrogs: self.leapfrogs + next.leapfrogs,
            diverged: self.diverged | next.diverged,
            limited: self.limited | next.limited,
            depth: self.depth.max(next.depth),
            step_size: has_trajectory.select(next.step_size, self.step_size),
            energy: has_trajectory.select(next.energy, self.energy),
        }
    }
}
