//! The normal distribution, and its positive half.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::ir::{Op, Unary};
pub(super) use crate::lang::special::LN_SQRT_TAU;
use crate::lang::special::{normal_quantile, Tails};
use crate::lang::{Key, Real};

/// The log density of a normal variate that is `residual` from its mean, plus `constant`.
pub(super) fn ln_normal(residual: Real, scale: Real, constant: f64) -> Real {
    let square = match scale.0.definition() {
        // A scale written as the root of a variance needs no root. Its logarithm is still NaN if the variance is negative.
        Some((Op::Unary(Unary::Sqrt), variance)) => residual * (residual * Real(variance[0]).recip()),
        _ => (residual * scale.recip()).powi(2),
    };
    -0.5 * square - (scale.ln() + (LN_SQRT_TAU - constant))
}

/// The normal distribution: exp(−z²/2) / (σ√(2π)), with z = (x − μ)/σ.
#[derive(Clone, Copy, Debug)]
pub struct Normal {
    location: Real,
    scale: Real,
}

impl Normal {
    /// With mean `location` and standard deviation `scale`.
    #[track_caller]
    pub fn new(location: impl Into<Real>, scale: impl Into<Real>) -> Normal {
        Normal { location: location.into(), scale: scale.into() }.validated()
    }
}

density!(Normal, Real);

impl Univariate for Normal {
    type Value = Real;
    const NAME: &'static str = "Normal";
    const IS_LOCATION_SCALE: bool = true;

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("location", Domain::Location, &mut self.location.0), ("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::real()
    }

    fn log_density(&self, x: Real) -> Real {
        ln_normal(x - self.location, self.scale, 0.0)
    }

    fn tails(&self, x: Real) -> Tails {
        Tails::normal((x - self.location) * self.scale.recip())
    }

    fn quantile(&self, tails: Tails) -> Option<Real> {
        Some(self.location + self.scale * normal_quantile(tails))
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(self.location + self.scale * key.normal(shape))
    }
}

/// The absolute value of a [`Normal`] with mean 0.
#[derive(Clone, Copy, Debug)]
pub struct HalfNormal {
    scale: Real,
}

impl HalfNormal {
    /// `scale` is the standard deviation of the whole normal.
    #[track_caller]
    pub fn new(scale: impl Into<Real>) -> HalfNormal {
        HalfNormal { scale: scale.into() }
    }
}

density!(HalfNormal, Real);

impl Univariate for HalfNormal {
    type Value = Real;
    const NAME: &'static str = "HalfNormal";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::non_negative()
    }

    fn log_density(&self, x: Real) -> Real {
        ln_normal(x, self.scale, LN_2)
    }

    fn tails(&self, x: Real) -> Tails {
        let z = x * self.scale.recip();
        Tails::of_smaller((z * FRAC_1_SQRT_2).erf().ln(), (-z).ln_normal_cdf() + LN_2)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(self.scale * key.normal(shape).abs())
    }
}
