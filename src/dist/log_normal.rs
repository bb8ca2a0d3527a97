//! The log-normal distribution.

use super::normal::ln_normal;
use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::{normal_quantile, Tails};
use crate::lang::{Key, Real};

/// The distribution of a positive number whose logarithm is [`Normal`](super::Normal).
#[derive(Clone, Copy, Debug)]
pub struct LogNormal {
    location: Real,
    scale: Real,
}

impl LogNormal {
    /// The logarithm has mean `location` and standard deviation `scale`.
    #[track_caller]
    pub fn new(location: impl Into<Real>, scale: impl Into<Real>) -> LogNormal {
        LogNormal { location: location.into(), scale: scale.into() }.validated()
    }
}

density!(LogNormal, Real);

impl Univariate for LogNormal {
    type Value = Real;
    const NAME: &'static str = "LogNormal";
    const IS_LOCATION_SCALE: bool = true;

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("location", Domain::Location, &mut self.location.0), ("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::positive()
    }

    fn log_density(&self, x: Real) -> Real {
        let ln_x = x.ln();
        ln_normal(ln_x - self.location, self.scale, 0.0) - ln_x
    }

    fn tails(&self, x: Real) -> Tails {
        Tails::normal((x.ln() - self.location) * self.scale.recip())
    }

    fn quantile(&self, tails: Tails) -> Option<Real> {
        Some((self.location + self.scale * normal_quantile(tails)).exp())
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some((self.location + self.scale * key.normal(shape)).exp())
    }
}
