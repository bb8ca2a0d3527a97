//! The Laplace distribution.

use std::f64::consts::LN_2;

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::Tails;
use crate::lang::{Key, Real};

/// The Laplace, or double exponential, distribution: exp(−|x − μ|/σ) / 2σ.
#[derive(Clone, Copy, Debug)]
pub struct Laplace {
    location: Real,
    scale: Real,
}

impl Laplace {
    /// With median `location`, and mean distance `scale` from it.
    #[track_caller]
    pub fn new(location: impl Into<Real>, scale: impl Into<Real>) -> Laplace {
        Laplace { location: location.into(), scale: scale.into() }.validated()
    }
}

density!(Laplace, Real);

impl Univariate for Laplace {
    type Value = Real;
    const NAME: &'static str = "Laplace";
    const IS_LOCATION_SCALE: bool = true;

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("location", Domain::Location, &mut self.location.0), ("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::real()
    }

    fn log_density(&self, x: Real) -> Real {
        -self.scale.recip() * (x - self.location).abs() - (self.scale.ln() + LN_2)
    }

    fn tails(&self, x: Real) -> Tails {
        let z = (x - self.location) * self.scale.recip();
        Tails::of_side(z.lt(0.0), z.lt(0.0).select(z, -z) - LN_2)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        // The difference of two exponential variates.
        Some(self.location + self.scale * (key.child(0).uniform(shape) / key.child(1).uniform(shape)).ln())
    }
}
