//! What a metric leaves undone, and how sampling allows for it.
//!
//! A linear map cannot make a curved or heavy-tailed posterior normal. Its curvature then varies, which asks for shorter
//! steps, and some direction stays wider than the rest, which asks for longer trajectories.

use std::f64::consts::PI;

use crate::ir::Dtype;
use crate::{Int, Real, Traced};

/// A posterior within this Fisher divergence of a standard normal counts as one.
const NEARLY_NORMAL: f64 = 0.25;
/// Stan's scheme ends with about this share of the step size that meets the target, since its averaging has just restarted.
const CAUTION: f64 = 0.75;
/// Step sizes vary in warm-up, so a healthy chain may diverge this often there.
const RARELY: f64 = 0.005;
/// A variance beyond this more likely comes from a heavy tail than from a direction that a trajectory could cross.
const MAX_WIDTH: f64 = 9.0;

/// What the last window showed.
#[derive(Clone, Copy, Traced)]
pub(in crate::infer) struct Residual {
    /// The Fisher divergence from a standard normal: the mean of |x + ∇|² in the coordinates of the metric.
    pub(super) misfit: Real,
    /// About the largest variance in any direction that a correction leaves, or 1 if none was tried.
    pub(super) width: Real,
    /// The share of the transitions that diverged.
    pub(super) diverged: Real,
}

impl Residual {
    fn bounded_width(self) -> Real {
        self.width.max(1.0).min(MAX_WIDTH)
    }

    /// The share of the step size that meets the target acceptance with which to sample.
    ///
    /// Steps diverge in places that hardly lower the mean acceptance, so only a normal posterior needs no margin. The wider
    /// it stays under any linear map, the more its curvature varies. The exponent is empirical.
    pub(in crate::infer) fn caution(self) -> Real {
        let share = self.bounded_width().powf(-0.4).min(CAUTION);
        self.misfit.lt(NEARLY_NORMAL).select(1.0, share) * self.diverged.gt(RARELY).select(CAUTION, 1.0)
    }

    /// The level of the smallest tree that lasts half a period of the widest direction. That of 2 points is 0.
    ///
    /// The many narrow directions turn a trajectory sooner, which leaves a wide one to a random walk.
    pub(in crate::infer) fn least_level(self, step_size: Real) -> Int {
        let points = PI * self.bounded_width().sqrt() / step_size;
        Int((points.ln() / 2f64.ln()).0.convert(Dtype::I64)).max(0)
    }
}
