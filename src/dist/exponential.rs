//! The exponential distribution.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::Tails;
use crate::lang::{Key, Real};

/// The exponential distribution: β·exp(−βx), for x ≥ 0.
#[derive(Clone, Copy, Debug)]
pub struct Exponential {
    rate: Real,
}

impl Exponential {
    /// With mean 1/`rate`.
    #[track_caller]
    pub fn new(rate: impl Into<Real>) -> Exponential {
        Exponential { rate: rate.into() }
    }
}

density!(Exponential, Real);

impl Univariate for Exponential {
    type Value = Real;
    const NAME: &'static str = "Exponential";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("rate", Domain::Scale, &mut self.rate.0)]
    }

    fn support(&self) -> Support {
        Support::non_negative()
    }

    fn log_density(&self, x: Real) -> Real {
        self.rate.ln() - self.rate * x
    }

    fn tails(&self, x: Real) -> Tails {
        Tails::of_hazard(self.rate * x, self.rate.ln() + x.ln())
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(-key.uniform(shape).ln() / self.rate)
    }
}
