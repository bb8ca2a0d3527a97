//! The exponentially modified normal distribution.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::{ln_1m_exp, ln_mills, ln_mills_drop, Tails, LN_SQRT_TAU};
use crate::lang::{Key, Real};

/// The tails Φ(−x)·(1 − r) and Φ(x) + Φ(−x)·r, where r = M(`end`)/M(x) for Mills's ratio M, and `end` is x + `width`.
pub(super) fn mills_tails(x: Real, width: Real, end: Real) -> Tails {
    let (normal, ln_ratio) = (Tails::normal(x), ln_mills_drop(x, width, end));
    Tails::of_smaller(normal.upper + ln_1m_exp(ln_ratio), normal.lower.log_add_exp(normal.upper + ln_ratio))
}

/// The sum of a normal variate and an independent exponential one.
#[derive(Clone, Copy, Debug)]
pub struct ExpModNormal {
    location: Real,
    scale: Real,
    rate: Real,
}

impl ExpModNormal {
    /// `Normal::new(location, scale)` plus `Exponential::new(rate)`.
    #[track_caller]
    pub fn new(location: impl Into<Real>, scale: impl Into<Real>, rate: impl Into<Real>) -> ExpModNormal {
        ExpModNormal { location: location.into(), scale: scale.into(), rate: rate.into() }.validated()
    }
}

density!(ExpModNormal, Real);

impl Univariate for ExpModNormal {
    type Value = Real;
    const NAME: &'static str = "ExpModNormal";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![
            ("location", Domain::Finite, &mut self.location.0),
            ("scale", Domain::Positive, &mut self.scale.0),
            ("rate", Domain::Positive, &mut self.rate.0),
        ]
    }

    fn support(&self) -> Support {
        Support::real()
    }

    fn log_density(&self, x: Real) -> Real {
        let (z, k) = ((x - self.location) * self.scale.recip(), self.rate * self.scale);
        // The two forms are equal, and each cancels on the side where the other is used.
        let (right, left) = (k * (0.5 * k - z) + (z - k).ln_normal_cdf(), ln_mills(k - z) - 0.5 * z * z - LN_SQRT_TAU);
        self.rate.ln() + z.gt(k).select(right, left)
    }

    fn tails(&self, x: Real) -> Tails {
        let (z, k) = ((x - self.location) * self.scale.recip(), self.rate * self.scale);
        mills_tails(-z, k, k - z)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(self.location + self.scale * key.child(0).normal(shape) - key.child(1).uniform(shape).ln() / self.rate)
    }
}
