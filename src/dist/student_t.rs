//! Student's t distribution, and its positive half.

use std::f64::consts::{LN_2, PI};

use super::cauchy::ln_1p_square;
use super::parameter::{ln_gamma_draws, Domain};
use super::univariate::{density, unfolded, Parameters, Univariate};
use super::Support;
use crate::lang::special::{beta_tails, Fraction, Tails, LN_SQRT_TAU};
use crate::lang::{Key, Real};

/// ln Γ((ν + 1)/2) − ln Γ(ν/2) − ½ ln νπ. The terms cancel for large ν, so there it is their series in 1/ν.
fn ln_peak(nu: Real) -> Real {
    let usual = (0.5 * nu + 0.5).ln_gamma() - (0.5 * nu).ln_gamma() - 0.5 * (nu.ln() + PI.ln());
    let (inverse, square) = (nu.recip(), nu.recip() * nu.recip());
    let series = inverse * (-1.0 / 4.0 + square * (1.0 / 24.0 + square * (-1.0 / 20.0 + square * (17.0 / 112.0))));
    nu.lt(100.0).select(usual, series - LN_SQRT_TAU)
}

/// The log density of a t variate that is `residual` from its centre, plus `constant`.
fn ln_student(nu: Real, residual: Real, scale: Real, constant: f64) -> Real {
    let tail = ln_1p_square(residual * (scale.recip() * nu.sqrt().recip()));
    (-0.5 * nu - 0.5) * tail + ((ln_peak(nu) + constant) - scale.ln())
}

/// The tails of the absolute value of a standard t variate, at z ≥ 0. z²/(ν + z²) is beta distributed.
fn folded_tails(nu: Real, z: Real) -> Tails {
    beta_tails(0.5.into(), 0.5 * nu, Fraction::logit(2.0 * z.ln() - nu.ln()))
}

/// A normal variate over the root of an independent Gamma(ν/2, ν/2) one.
fn standard_draws(nu: Real, key: Key, shape: &[usize]) -> Real {
    let ln_precision = ln_gamma_draws(key.child(0), 0.5 * nu, shape) - (0.5 * nu).ln();
    key.child(1).normal(shape) * (-0.5 * ln_precision).exp()
}

/// Student's t distribution: proportional to (1 + z²/ν)^(−(ν + 1)/2), with z = (x − μ)/σ.
#[derive(Clone, Copy, Debug)]
pub struct StudentT {
    nu: Real,
    location: Real,
    scale: Real,
}

impl StudentT {
    /// With `nu` degrees of freedom.
    #[track_caller]
    pub fn new(nu: impl Into<Real>, location: impl Into<Real>, scale: impl Into<Real>) -> StudentT {
        StudentT { nu: nu.into(), location: location.into(), scale: scale.into() }.validated()
    }
}

density!(StudentT, Real);

impl Univariate for StudentT {
    type Value = Real;
    const NAME: &'static str = "StudentT";
    const IS_LOCATION_SCALE: bool = true;

    fn parameters(&mut self) -> Parameters<'_> {
        vec![
            ("degrees of freedom", Domain::Positive, &mut self.nu.0),
            ("location", Domain::Location, &mut self.location.0),
            ("scale", Domain::Scale, &mut self.scale.0),
        ]
    }

    fn support(&self) -> Support {
        Support::real()
    }

    fn log_density(&self, x: Real) -> Real {
        ln_student(self.nu, x - self.location, self.scale, 0.0)
    }

    fn tails(&self, x: Real) -> Tails {
        unfolded((x - self.location) * self.scale.recip(), ln_peak(self.nu), |z| folded_tails(self.nu, z))
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(self.location + self.scale * standard_draws(self.nu, key, shape))
    }
}

/// The absolute value of a [`StudentT`] with location 0.
#[derive(Clone, Copy, Debug)]
pub struct HalfStudentT {
    nu: Real,
    scale: Real,
}

impl HalfStudentT {
    /// With `nu` degrees of freedom.
    #[track_caller]
    pub fn new(nu: impl Into<Real>, scale: impl Into<Real>) -> HalfStudentT {
        HalfStudentT { nu: nu.into(), scale: scale.into() }.validated()
    }
}

density!(HalfStudentT, Real);

impl Univariate for HalfStudentT {
    type Value = Real;
    const NAME: &'static str = "HalfStudentT";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("degrees of freedom", Domain::Positive, &mut self.nu.0), ("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::non_negative()
    }

    fn log_density(&self, x: Real) -> Real {
        ln_student(self.nu, x, self.scale, LN_2)
    }

    fn tails(&self, x: Real) -> Tails {
        folded_tails(self.nu, x * self.scale.recip())
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(self.scale * standard_draws(self.nu, key, shape).abs())
    }
}
