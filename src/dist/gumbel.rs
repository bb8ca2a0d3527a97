//! The Gumbel distribution.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::Tails;
use crate::lang::{Key, Real};

/// The Gumbel distribution of maxima: P(X ≤ x) = exp(−exp(−(x − μ)/β)).
#[derive(Clone, Copy, Debug)]
pub struct Gumbel {
    location: Real,
    scale: Real,
}

impl Gumbel {
    /// With mode `location`.
    #[track_caller]
    pub fn new(location: impl Into<Real>, scale: impl Into<Real>) -> Gumbel {
        Gumbel { location: location.into(), scale: scale.into() }.validated()
    }
}

density!(Gumbel, Real);

impl Univariate for Gumbel {
    type Value = Real;
    const NAME: &'static str = "Gumbel";
    const IS_LOCATION_SCALE: bool = true;

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("location", Domain::Location, &mut self.location.0), ("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::real()
    }

    fn log_density(&self, x: Real) -> Real {
        let exponent = (self.location - x) * self.scale.recip();
        (exponent - exponent.exp()) - self.scale.ln()
    }

    fn tails(&self, x: Real) -> Tails {
        let exponent = (self.location - x) * self.scale.recip();
        Tails::of_hazard(exponent.exp(), exponent).mirrored()
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        let exponential = -key.uniform(shape).ln();
        Some(self.location - self.scale * exponential.ln())
    }
}
