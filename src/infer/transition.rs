//! What one iteration of a gradient sampler gives.

use super::hamiltonian::Place;
use crate::{Bool, Int, Real, Traced};

/// A candidate for the next draw.
#[derive(Clone, Copy, Traced)]
pub(super) struct Proposal {
    pub place: Place,
    pub energy: Real,
}

#[derive(Clone, Copy)]
pub(super) struct Transition {
    pub draw: Proposal,
    /// The times that the trajectory doubled.
    pub depth: Int,
    pub leapfrogs: Int,
    /// The probability by which warm-up tunes the step size.
    pub acceptance: Real,
    pub diverged: Bool,
    /// A point of the trajectory: the last, if that has no density.
    pub end: Place,
}

impl Transition {
    /// Whether the trajectory ended at a point with no density.
    pub(super) fn was_rejected(&self) -> Bool {
        !self.end.log_density.is_finite()
    }
}
