//! Estimates a metric from draws and their gradients (Seyboldt, Carlson and Carpenter).
//!
//! The inverse metric Σ is to bring the posterior as close to a standard normal as a linear map can, in the Fisher
//! divergence. That makes Σ·Cov(∇)·Σ = Cov(x), or for a diagonal one Σ = √(Var x / Var ∇). For a Gaussian the solution is
//! exact from any d + 1 points, however badly they cover it, so windows can be short and start at once.
//!
//! The diagonal is always estimated. A [`Correction`] of it is used only if it pays on draws that it was not fitted to.

mod dense;
mod low_rank;
mod matrices;
mod residual;

use self::residual::Residual;
use super::hamiltonian::{Correction, Factor, Place};
use crate::ir::Binary;
use crate::lang::Key;
use crate::{Bool, Real, Traced};

/// Up to the first of these dimensions a correction is dense, and up to the second it is if gradients are dear.
const DENSE_DIMENSIONS: [usize; 2] = [64, 256];
/// A larger model is not corrected, since a chain's state would take too long to pass between chunks.
const MAX_DIMENSION: usize = 50_000;
/// A low rank is halved if its directions have more entries than a first-level cache holds, and add a quarter to a step.
const RANK: usize = 8;
const CACHED_ENTRIES: usize = 4096;
/// The first inverse metric is 1/|∇|, within this factor of 1.
const MAX_FIRST_VARIANCE: f64 = 1e20;

/// The kind of correction that warm-up tries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reach {
    Diagonal,
    Dense,
    LowRank(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Fisher {
    pub reach: Reach,
    /// By how much the correction multiplies the cost of a leapfrog step.
    price: f64,
}

/// What a window has shown of the draws, or of their gradients.
#[derive(Clone, Copy, Traced)]
struct Spread {
    mean: Real,
    /// These three are sums over deviations from the mean: of their squares, of their outer products (along the probes, if
    /// there are any), and of their products with what the probes measure.
    squares: Real,
    products: Real,
    sketch: Real,
    /// The sum of the squares of what the probes leave of each deviation.
    remainder: Real,
}

/// All that warm-up keeps between draws. What a [`Reach`] has no use for is empty.
#[derive(Clone, Copy, Traced)]
pub(super) struct Estimate {
    /// The draws of this window in which each coordinate existed.
    counts: Real,
    draws: Spread,
    gradients: Spread,
    /// The sum of the products of their deviations, which no linear map changes.
    agreement: Real,
    /// The transitions of this window that diverged.
    diverged: Real,
    pub residual: Residual,
    /// The inverse transpose of a dense correction.
    dual: Real,
    /// The orthonormal rows that are on trial for a correction of low rank, and the scale in whose units they are.
    probes: Real,
    probe_scale: Real,
    /// This is state so that a resumed chain does not depend on how a version of genjit rates the gradient.
    price: Real,
}

impl Estimate {
    pub(super) fn none() -> Estimate {
        Fisher::DIAGONAL.initial(0).0
    }

    /// Whether this window has several draws, all at one point.
    pub(super) fn stood_still(self) -> Bool {
        self.count().gt(1.0) & self.draws.squares.sum().eq(0.0)
    }

    /// The draws of this window.
    fn count(self) -> Real {
        Real(self.counts.0.reduce_all(Binary::Max))
    }
}

impl Fisher {
    pub(super) const DIAGONAL: Fisher = Fisher { reach: Reach::Diagonal, price: 1.0 };

    /// With the correction that suits a dimension, and a gradient of this [`work`](crate::ir::Function::work).
    pub(super) fn corrected(dimension: usize, gradient_work: usize) -> Fisher {
        let d = dimension as f64;
        let leapfrog = gradient_work as f64 + 15.0 * d + 300.0;
        // All the eigendecompositions of a warm-up take about 200·d³, and a fit at least 10,000 steps.
        let is_dense = dimension <= DENSE_DIMENSIONS[0]
            || (dimension <= DENSE_DIMENSIONS[1] && 200.0 * d.powi(3) <= 10_000.0 * leapfrog);
        let along = |rank: usize| (2 * rank + 4) as f64 * d + 400.0;
        let rank = if RANK * dimension > CACHED_ENTRIES && 4.0 * along(RANK) > leapfrog { RANK / 2 } else { RANK };
        let (reach, extra) = match dimension {
            2.. if is_dense => (Reach::Dense, d * d + 200.0),
            2..=MAX_DIMENSION => (Reach::LowRank(rank), along(rank)),
            _ => return Fisher::DIAGONAL,
        };
        Fisher { reach, price: 1.0 + extra / leapfrog }
    }

    pub(super) fn initial(self, dimension: usize) -> (Estimate, Correction) {
        let (order, rank) = match self.reach {
            Reach::Diagonal => (0, 0),
            Reach::Dense => (dimension, 0),
            Reach::LowRank(rank) => (rank, rank),
        };
        let (vector, square, rows) =
            (Real::zeros(dimension), Real::zeros([order, order]), Real::zeros([rank, dimension]));
        let probed = if rank > 0 { dimension } else { 0 };
        let spread =
            Spread { mean: vector, squares: vector, products: square, sketch: rows, remainder: Real::zeros(probed) };
        let is_dense = self.reach == Reach::Dense;
        let estimate = Estimate {
            counts: vector,
            draws: spread,
            gradients: spread,
            agreement: 0.0.into(),
            diverged: 0.0.into(),
            residual: Residual { misfit: f64::INFINITY.into(), width: 1.0.into(), diverged: 0.0.into() },
            dual: if is_dense { Real::identity(order) } else { Real::zeros([0, 0]) },
            probes: rows,
            probe_scale: Real::full(probed, 1.0),
            price: self.price.into(),
        };
        let core = if is_dense { estimate.dual } else { square };
        (estimate, Correction { is_used: false.into(), directions: rows, core })
    }

    /// Takes in a draw, by Welford's method.
    pub(super) fn observe(self, old: Estimate, place: Place, diverged: Bool, active: Option<Bool>) -> Estimate {
        let if_active = |x: Real| active.map_or(x, |active| active.select(x, 0.0));
        let counts = old.counts + if_active(1.0.into());
        let share = counts.max(1.0).recip();
        let step = |old: Spread, x: Real| {
            let deviation = if_active(x - old.mean);
            let weighted = deviation * (1.0 - share).sqrt();
            (Spread { mean: old.mean + deviation * share, squares: old.squares + weighted * weighted, ..old }, weighted)
        };
        let ((mut draws, x), (mut gradients, g)) =
            (step(old.draws, place.position), step(old.gradients, place.gradient));
        let old =
            Estimate { agreement: old.agreement + x.dot(g), diverged: old.diverged + Real::from(diverged), ..old };
        let (a, b) = match self.reach {
            Reach::Diagonal => return Estimate { counts, draws, gradients, ..old },
            Reach::Dense => (x, g),
            Reach::LowRank(_) => low_rank::observe(old, (&mut draws, x), (&mut gradients, g)),
        };
        draws.products += a.outer(a);
        gradients.products += b.outer(b);
        Estimate { counts, draws, gradients, ..old }
    }

    /// Ends a window.
    pub(super) fn update(
        self,
        estimate: Estimate,
        metric: Factor,
        correction: Correction,
        key: Key,
    ) -> (Estimate, Factor, Correction) {
        let scale = scale_for(estimate.draws.squares, estimate.gradients.squares, estimate.counts);
        let scale = is_usable(scale).select(scale, metric.scale);
        let (empty, _) = self.initial(scale.len());
        let Estimate { counts, draws, gradients, agreement, diverged, .. } = empty;
        let mut next = Estimate { counts, draws, gradients, agreement, diverged, ..estimate };
        // The total variance of the draws and of their gradients, in the coordinates of the metric.
        let units = scale * scale;
        let mut variances =
            (estimate.draws.squares / units + estimate.gradients.squares * units).sum() / estimate.count();
        let (scale, correction, width) = match self.reach {
            Reach::Diagonal => (scale, correction, 1.0.into()),
            Reach::Dense => {
                let found = dense::update(estimate, scale, correction);
                (next.dual, variances) = (found.dual, found.correction.is_used.select(found.variances, variances));
                (scale, found.correction, found.width)
            }
            Reach::LowRank(_) => {
                let (correction, width) = low_rank::correction(estimate);
                next.probe_scale = low_rank::next_scale(estimate, scale);
                next.probes = low_rank::next_probes(estimate, next.probe_scale, key);
                (correction.is_used.select(estimate.probe_scale, scale), correction, width)
            }
        };
        let (misfit, diverged) = (variances + 2.0 * estimate.agreement / estimate.count(), estimate.diverged);
        next.residual = Residual { misfit, width, diverged: diverged / estimate.count() };
        (next, Factor { scale }, correction)
    }
}

/// The metric before any draw: a guess from one gradient, which is right for a normal at distance 1 from its mean.
pub(super) fn first_metric(gradient: Real) -> Factor {
    let size = gradient.abs();
    let variance = size.gt(0.0).select(size.recip().max(MAX_FIRST_VARIANCE.recip()).min(MAX_FIRST_VARIANCE), 1.0);
    Factor { scale: variance.sqrt() }
}

/// (Var x / Var ∇)^¼, from sums of squares over `count` draws.
///
/// Over a whole posterior without walls Var x · Var ∇ ≥ 1, so this is at most the draws' own sd. A few draws may not have
/// spread that far, so it may pass theirs by a margin that closes as they grow in number. That bounds it where the density
/// is flat, or its gradient constant.
fn scale_for(draws: Real, gradients: Real, count: Real) -> Real {
    let margin = 2.0 + (100.0 / count).powi(3);
    (draws / count * margin).min(draws.sqrt() / gradients.sqrt()).sqrt()
}

/// A chain that has not moved gives 0 or NaN, and an overflow ∞ or NaN.
fn is_usable(scale: Real) -> Bool {
    scale.gt(0.0) & scale.lt(f64::INFINITY)
}
