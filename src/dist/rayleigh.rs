//! The Rayleigh distribution.

use std::f64::consts::LN_2;

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::Tails;
use crate::lang::{Key, Real};

/// The Rayleigh distribution: P(X > x) = exp(−x²/2σ²), for x ≥ 0.
#[derive(Clone, Copy, Debug)]
pub struct Rayleigh {
    scale: Real,
}

impl Rayleigh {
    /// The length of two independent normal variates with mean 0 and standard deviation `scale`.
    #[track_caller]
    pub fn new(scale: impl Into<Real>) -> Rayleigh {
        Rayleigh { scale: scale.into() }
    }
}

density!(Rayleigh, Real);

impl Univariate for Rayleigh {
    type Value = Real;
    const NAME: &'static str = "Rayleigh";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::non_negative()
    }

    fn log_density(&self, x: Real) -> Real {
        (x.ln() - 0.5 * (x * self.scale.recip()).powi(2)) - 2.0 * self.scale.ln()
    }

    fn tails(&self, x: Real) -> Tails {
        Tails::of_hazard(0.5 * (x * self.scale.recip()).powi(2), 2.0 * (x.ln() - self.scale.ln()) - LN_2)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(self.scale * (-2.0 * key.uniform(shape).ln()).sqrt())
    }
}
