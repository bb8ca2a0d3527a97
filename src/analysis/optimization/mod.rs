//! The posterior mode, and the normal approximation there.
//!
//! L-BFGS climbs on the unconstrained scale. Its own estimate of the curvature never decides that it has arrived: probes
//! along the coordinates do, and further climbs from points nearby must lead back.

mod curvature;
mod failure;
mod laplace;
mod lbfgs;
mod mode;
mod objective;
mod probe;
mod search;

pub use laplace::{Approximate, Approximation};
pub use mode::{Mode, Optimize};

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `from + length·direction`.
fn moved(from: &[f64], length: f64, direction: &[f64]) -> Vec<f64> {
    from.iter().zip(direction).map(|(x, step)| x + length * step).collect()
}

/// About the spacing of floats at `x`.
fn spacing(x: f64) -> f64 {
    f64::EPSILON * x.abs()
}
