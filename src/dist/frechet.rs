//! The Fréchet distribution.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::Tails;
use crate::lang::{Key, Real};

/// The Fréchet distribution: P(X ≤ x) = exp(−(x/σ)^−α), for x > 0.
#[derive(Clone, Copy, Debug)]
pub struct Frechet {
    shape: Real,
    scale: Real,
}

impl Frechet {
    /// The reciprocal of `Weibull::new(shape, 1.0 / scale)`.
    #[track_caller]
    pub fn new(shape: impl Into<Real>, scale: impl Into<Real>) -> Frechet {
        Frechet { shape: shape.into(), scale: scale.into() }.validated()
    }
}

density!(Frechet, Real);

impl Univariate for Frechet {
    type Value = Real;
    const NAME: &'static str = "Frechet";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("shape", Domain::Positive, &mut self.shape.0), ("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::positive()
    }

    fn log_density(&self, x: Real) -> Real {
        let exponent = self.shape * (self.scale.ln() - x.ln());
        (exponent - exponent.exp()) + (self.shape.ln() - x.ln())
    }

    fn tails(&self, x: Real) -> Tails {
        let exponent = self.shape * (self.scale.ln() - x.ln());
        Tails::of_hazard(exponent.exp(), exponent).mirrored()
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        let exponential = -key.uniform(shape).ln();
        Some((self.scale.ln() - exponential.ln() / self.shape).exp())
    }
}
