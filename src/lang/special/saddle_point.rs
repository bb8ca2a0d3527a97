//! Log densities for huge counts and shapes, where the terms of the usual formulas cancel.
//!
//! The Poisson, binomial, gamma, beta and Dirichlet densities are all sums of terms P(k; m) = k ln m − m − ln k!. Its
//! parts have size k ln k, but near m = k it is only −½ ln 2πk. There we use Stirling's series and a series for the
//! deviance k ln(k/m) + m − k, in which nothing cancels (the saddle-point method of Loader, 2000).

use std::f64::consts::TAU;

use super::elementary::atanh_excess;
use crate::lang::{Bool, Real};

/// Below this size the usual formulas are within about 3·10⁻¹¹.
const LARGE: f64 = 1e4;

/// `usual` where `size` is modest, and `stable` elsewhere. The choice folds away when `size` is data.
pub(crate) fn unless_large(size: Real, usual: Real, stable: Real) -> Real {
    size.lt(LARGE).select(usual, stable)
}

/// P(k; k), for large k. The next term of Stirling's series is below 3·10⁻¹⁵.
pub(crate) fn poisson_peak(k: Real) -> Real {
    -0.5 * (k.ln() + TAU.ln()) - (1.0 / 12.0) / k
}

/// P(k; `mean`) + `offset`, of which `usual` is the usual formula. Far from the peak that is accurate, because the
/// result is then at least k/60.
pub(crate) fn poisson_term(k: Real, mean: Real, offset: Real, usual: Real) -> Real {
    let excess = k - mean;
    let (is_near, deviance) = near_deviance(k, excess, 0.5 * k + 0.5 * mean);
    unless_large(k, usual, is_near.select(poisson_peak(k) + offset - deviance, usual))
}

/// Whether m = k − `excess` is near k, and the deviance if it is. `middle` is halfway between them.
pub(super) fn near_deviance(k: Real, excess: Real, middle: Real) -> (Bool, Real) {
    // With v = (k − m)/(k + m), ln(k/m) is 2·atanh v, so the deviance is (k − m)·v + 2k·(v³/3 + v⁵/5 + …).
    let v = (0.5 * excess) / middle;
    ((v * v).lt(0.01), v * (excess + k * atanh_excess(v * v)))
}

/// The log density of Gamma(`shape`, `rate`) at `x`, which is P(shape; rate·x) + ln(shape/x).
pub(crate) fn gamma_term(shape: Real, rate: Real, x: Real, ln_x: Real) -> Real {
    let usual = ((shape - 1.0).weigh(ln_x) - rate * x) + (shape * rate.ln() - shape.ln_gamma());
    poisson_term(shape, rate * x, shape.ln() - ln_x, usual)
}

/// The log density of Gamma(`total`, `total`) at 1, for a large total. A Dirichlet vector is independent
/// Gamma(aᵢ, total) variates given that they sum to 1, so its log density is theirs less this.
pub(crate) fn gamma_peak(total: Real) -> Real {
    poisson_peak(total) + total.ln()
}
