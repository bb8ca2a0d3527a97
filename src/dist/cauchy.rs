//! The Cauchy distribution, and its positive half.

use std::f64::consts::{FRAC_PI_2, PI};

use super::parameter::Domain;
use super::univariate::{density, unfolded, Parameters, Univariate};
use super::Support;
use crate::ir::by_precision;
use crate::lang::special::Tails;
use crate::lang::{Key, Real};

/// ln(1 + z²). Far out it is 2·ln(1 + |z|) to the last digit, which does not overflow.
pub(super) fn ln_1p_square(z: Real) -> Real {
    let size = z.abs();
    let is_modest = size.lt(by_precision(1e100, 1e15));
    let value = is_modest.select(1.0, 2.0) * is_modest.select(z * z, size).ln_1p();
    // 2z / (1 + z²), which is 2/z far out.
    let slope = is_modest.select(z + z, 2.0) / is_modest.select(1.0 + z * z, z);
    Real(value.0.with_slopes(&[(z.0, slope.0)]))
}

/// The tails of the absolute value of a standard Cauchy variate, at z ≥ 0.
fn folded_tails(z: Real) -> Tails {
    let is_small = z.lt(1.0);
    Tails::of_side(is_small, (is_small.select(z, z.recip()).atan() / FRAC_PI_2).ln())
}

pub(super) fn standard_draws(key: Key, shape: &[usize]) -> Real {
    key.child(0).normal(shape) / key.child(1).normal(shape)
}

/// The Cauchy distribution: 1 / (πσ(1 + z²)), with z = (x − μ)/σ.
#[derive(Clone, Copy, Debug)]
pub struct Cauchy {
    location: Real,
    scale: Real,
}

impl Cauchy {
    /// With median `location`, and quartiles `scale` to each side of it.
    #[track_caller]
    pub fn new(location: impl Into<Real>, scale: impl Into<Real>) -> Cauchy {
        Cauchy { location: location.into(), scale: scale.into() }.validated()
    }
}

density!(Cauchy, Real);

impl Univariate for Cauchy {
    type Value = Real;
    const NAME: &'static str = "Cauchy";
    const IS_LOCATION_SCALE: bool = true;

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("location", Domain::Location, &mut self.location.0), ("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::real()
    }

    fn log_density(&self, x: Real) -> Real {
        -ln_1p_square((x - self.location) * self.scale.recip()) - (self.scale.ln() + PI.ln())
    }

    fn tails(&self, x: Real) -> Tails {
        let z = (x - self.location) * self.scale.recip();
        unfolded(z, (-PI.ln()).into(), folded_tails)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(self.location + self.scale * standard_draws(key, shape))
    }
}

/// The absolute value of a [`Cauchy`] with location 0.
#[derive(Clone, Copy, Debug)]
pub struct HalfCauchy {
    scale: Real,
}

impl HalfCauchy {
    /// With median `scale`.
    #[track_caller]
    pub fn new(scale: impl Into<Real>) -> HalfCauchy {
        HalfCauchy { scale: scale.into() }
    }
}

density!(HalfCauchy, Real);

impl Univariate for HalfCauchy {
    type Value = Real;
    const NAME: &'static str = "HalfCauchy";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::non_negative()
    }

    fn log_density(&self, x: Real) -> Real {
        -ln_1p_square(x * self.scale.recip()) - (self.scale.ln() + FRAC_PI_2.ln())
    }

    fn tails(&self, x: Real) -> Tails {
        folded_tails(x * self.scale.recip())
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(self.scale * standard_draws(key, shape).abs())
    }
}
