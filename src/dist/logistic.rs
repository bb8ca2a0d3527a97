//! The logistic distribution, and the distribution of its exponential.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::{Fraction, Tails};
use crate::lang::{Key, Real};

/// The log density of the standard logistic distribution.
fn ln_logistic(z: Real) -> Real {
    let at = Fraction::logit(z);
    at.ln_x + at.ln_y
}

/// The logistic distribution: P(X ≤ x) = sigmoid((x − μ)/σ).
#[derive(Clone, Copy, Debug)]
pub struct Logistic {
    location: Real,
    scale: Real,
}

impl Logistic {
    /// With mean `location`, and standard deviation `scale`·π/√3.
    #[track_caller]
    pub fn new(location: impl Into<Real>, scale: impl Into<Real>) -> Logistic {
        Logistic { location: location.into(), scale: scale.into() }.validated()
    }
}

density!(Logistic, Real);

impl Univariate for Logistic {
    type Value = Real;
    const NAME: &'static str = "Logistic";
    const IS_LOCATION_SCALE: bool = true;

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("location", Domain::Location, &mut self.location.0), ("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::real()
    }

    fn log_density(&self, x: Real) -> Real {
        ln_logistic((x - self.location) * self.scale.recip()) - self.scale.ln()
    }

    fn tails(&self, x: Real) -> Tails {
        Tails::of_logit((x - self.location) * self.scale.recip())
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(self.location + self.scale * key.uniform(shape).logit())
    }
}

/// The log-logistic, or Fisk, distribution: P(X ≤ x) = 1 / (1 + (x/α)^−β), for x > 0.
#[derive(Clone, Copy, Debug)]
pub struct LogLogistic {
    scale: Real,
    shape: Real,
}

impl LogLogistic {
    /// With median `scale`, which comes first as in Stan.
    #[track_caller]
    pub fn new(scale: impl Into<Real>, shape: impl Into<Real>) -> LogLogistic {
        LogLogistic { scale: scale.into(), shape: shape.into() }.validated()
    }
}

density!(LogLogistic, Real);

impl Univariate for LogLogistic {
    type Value = Real;
    const NAME: &'static str = "LogLogistic";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("scale", Domain::Positive, &mut self.scale.0), ("shape", Domain::Positive, &mut self.shape.0)]
    }

    fn support(&self) -> Support {
        Support::positive()
    }

    fn log_density(&self, x: Real) -> Real {
        ln_logistic(self.shape * (x.ln() - self.scale.ln())) + (self.shape.ln() - x.ln())
    }

    fn tails(&self, x: Real) -> Tails {
        Tails::of_logit(self.shape * (x.ln() - self.scale.ln()))
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some((self.scale.ln() + key.uniform(shape).logit() / self.shape).exp())
    }
}
