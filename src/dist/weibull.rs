//! The Weibull distribution.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::Tails;
use crate::lang::{Key, Real};

/// The Weibull distribution: P(X > x) = exp(−(x/σ)^α), for x ≥ 0.
#[derive(Clone, Copy, Debug)]
pub struct Weibull {
    shape: Real,
    scale: Real,
}

impl Weibull {
    /// The hazard rises if `shape` is above 1, and falls if it is below.
    #[track_caller]
    pub fn new(shape: impl Into<Real>, scale: impl Into<Real>) -> Weibull {
        Weibull { shape: shape.into(), scale: scale.into() }.validated()
    }

    /// ln(x/σ) and (x/σ)^α.
    fn ln_ratio_and_hazard(&self, x: Real) -> (Real, Real) {
        let ln_ratio = x.ln() - self.scale.ln();
        (ln_ratio, x.eq(0.0).select(0.0, (self.shape * ln_ratio).exp()))
    }
}

density!(Weibull, Real);

impl Univariate for Weibull {
    type Value = Real;
    const NAME: &'static str = "Weibull";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("shape", Domain::Positive, &mut self.shape.0), ("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::non_negative()
    }

    fn log_density(&self, x: Real) -> Real {
        let (ln_ratio, hazard) = self.ln_ratio_and_hazard(x);
        ((self.shape - 1.0).weigh(ln_ratio) - hazard) + (self.shape.ln() - self.scale.ln())
    }

    fn tails(&self, x: Real) -> Tails {
        let (ln_ratio, hazard) = self.ln_ratio_and_hazard(x);
        Tails::of_hazard(hazard, self.shape * ln_ratio)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        let exponential = -key.uniform(shape).ln();
        Some((self.scale.ln() + exponential.ln() / self.shape).exp())
    }
}
