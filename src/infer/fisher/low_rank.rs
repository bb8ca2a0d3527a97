//! A correction of low rank, for which no draws are stored.
//!
//! In the units of the diagonal, the directions that are much too wide or too narrow are the leading eigenvectors of
//! Cov(x) − Cov(∇). Each window takes one step of subspace iteration towards them, from the *probes* that it was given. It
//! also measures both covariances along those probes, which were found from other draws and so cannot fit their noise.
//!
//! The step multiplies by the mean of (x − ∇)·(x + ∇)ᵀ. That is the same matrix, but x + ∇ is 0 in each coordinate that is
//! already standard normal, so those add no noise.

use super::matrices::{across, down, eigen, Covariances, Difficulty, Matrices};
use super::{is_usable, scale_for, Estimate, Spread};
use crate::infer::hamiltonian::Correction;
use crate::ir::Binary;
use crate::lang::Key;
use crate::Real;

/// The size of the noise that starts the iteration, and keeps the probes independent if the draws are too few.
const NOISE: f64 = 1e-4;

/// Adds to the sketches and the remainders for the deviations of a draw and its gradient, and gives what the probes measure.
pub(super) fn observe(
    Estimate { probes, probe_scale, .. }: Estimate,
    (draws, x): (&mut Spread, Real),
    (gradients, g): (&mut Spread, Real),
) -> (Real, Real) {
    let (a, b) = (probes.dot(x / probe_scale), probes.dot(g * probe_scale));
    draws.sketch += (a - b).outer(x);
    gradients.sketch += (a - b).outer(g);
    draws.remainder += (x - a.dot(probes) * probe_scale).powi(2);
    gradients.remainder += (g - b.dot(probes) / probe_scale).powi(2);
    (a, b)
}

/// The sums of squares of each coordinate that the correction leaves to the diagonal. Poor probes could add to them.
fn left_over(estimate: Estimate) -> [Real; 2] {
    [estimate.draws, estimate.gradients].map(|spread| spread.remainder.min(spread.squares))
}

/// The diagonal to go with a correction. One narrow direction would shrink the `plain` scale of each coordinate that it
/// involves, so this leaves out what the probes take. A coordinate that lies mostly among them keeps its plain scale.
pub(super) fn next_scale(estimate: Estimate, plain: Real) -> Real {
    let [draws, gradients] = left_over(estimate);
    let scale = scale_for(draws, gradients, estimate.counts);
    (estimate.probes.powi(2).sum_axis(0).lt(0.5) & is_usable(scale)).select(scale, plain)
}

/// The correction along the probes, in the units of [`Estimate::probe_scale`], and the width that it cannot remove. Beside
/// the probes, coordinates are taken to be independent.
pub(super) fn correction(estimate: Estimate) -> (Correction, Real) {
    let Estimate { draws, gradients, probes, .. } = estimate;
    let (rank, count) = (probes.shape()[0], estimate.count());
    let matrices = Matrices::of_order(rank);
    let found = Covariances { draws: draws.products / count, gradients: gradients.products / count };
    let balance = matrices.balance(found, count);
    let squares = balance.variances * balance.variances;
    let balanced = Difficulty { stiffness: squares.sum(), width: ((squares * squares).sum() / squares.sum()).sqrt() };
    let ([x, g], units) = (left_over(estimate), estimate.probe_scale.powi(2));
    let rest = Difficulty {
        stiffness: (g * units).powi(2).sum() / (count * count),
        width: (x / units).sum() / (count * (units.len() - rank) as f64),
    };
    let [without, with] = [matrices.difficulty(found), balanced].map(|Difficulty { stiffness, width }| Difficulty {
        stiffness: stiffness + rest.stiffness,
        width: width.max(rest.width),
    });
    let is_used = without.leapfrogs().gt(with.leapfrogs() * estimate.price);
    let core = is_used.select(balance.factor - Real::identity(rank), 0.0);
    (Correction { is_used, directions: probes, core }, with.width.min(without.width))
}

/// In the units of `scale`.
pub(super) fn next_probes(estimate: Estimate, scale: Real, key: Key) -> Real {
    let step = estimate.draws.sketch / across(scale) + estimate.gradients.sketch * across(scale);
    let size = Real(step.abs().0.reduce_all(Binary::Max)).max(f64::MIN_POSITIVE);
    let step = step / size + NOISE * (key.uniform(&step.shape()) - 0.5);
    let (axes, squared_lengths) = eigen(step.dot(step.t()));
    let next = (axes.t() / down(squared_lengths.sqrt())).dot(step);
    next.sum().is_finite().select(next, estimate.probes)
}
