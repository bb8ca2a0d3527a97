//! Heats the early trajectories of warm-up, so that a chain leaves a false mode.
//!
//! A metric that is learnt from the first few draws fits whichever basin the chain has fallen into, however poor. Momenta
//! with a variance T sample the density to the power 1/T, whose barriers are T times lower. For a Gaussian that multiplies
//! Var x and Var ∇ alike, so the estimate of the metric stays as it was.

use crate::Real;

/// At first a momentum has this much more kinetic energy than usual, on average, but at most `MAX_EXCESS` times as much more.
const EXTRA_ENERGY: f64 = 16.0;
const MAX_EXCESS: f64 = 4.0;
/// How much further than d below its peak a chain is still heated. A Gaussian's draws lie d/2 below it when cold.
const REACH: f64 = 20.0;

/// The temperature when a share of the heated iterations is `left`, at a log density that lies this far `below` the
/// highest that the chain has seen.
///
/// Each degree adds d/2 to the kinetic energy, so a large model is hardly heated. Heavy tails can make the heated density
/// improper, so a chain that has strayed far below its peak is not heated.
pub(super) fn temperature(dimension: usize, left: Real, below: Real) -> Real {
    let d = dimension as f64;
    let excess = (2.0 * EXTRA_ENERGY / d).min(MAX_EXCESS);
    below.lt(d + REACH).select(1.0 + excess * left.max(0.0), 1.0)
}
