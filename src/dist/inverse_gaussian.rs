//! The inverse Gaussian distribution.

use super::exp_mod_normal::mills_tails;
use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::{Tails, LN_SQRT_TAU};
use crate::lang::{Key, Real};

/// The inverse Gaussian, or Wald, distribution: √(λ/2πx³)·exp(−λ(x − μ)²/2μ²x), for x > 0.
#[derive(Clone, Copy, Debug)]
pub struct InverseGaussian {
    mean: Real,
    shape: Real,
}

impl InverseGaussian {
    /// With variance `mean`³/`shape`.
    #[track_caller]
    pub fn new(mean: impl Into<Real>, shape: impl Into<Real>) -> InverseGaussian {
        InverseGaussian { mean: mean.into(), shape: shape.into() }.validated()
    }

    /// √(λ/x), and z = √(λ/x)·(x − μ)/μ.
    fn standardised(&self, x: Real) -> (Real, Real) {
        let root = self.shape.sqrt() * x.sqrt().recip();
        (root, root * ((x - self.mean) * self.mean.recip()))
    }
}

density!(InverseGaussian, Real);

impl Univariate for InverseGaussian {
    type Value = Real;
    const NAME: &'static str = "InverseGaussian";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("mean", Domain::Positive, &mut self.mean.0), ("shape", Domain::Positive, &mut self.shape.0)]
    }

    fn support(&self) -> Support {
        Support::positive()
    }

    fn log_density(&self, x: Real) -> Real {
        let (_, z) = self.standardised(x);
        (0.5 * self.shape.ln() - LN_SQRT_TAU) - (1.5 * x.ln() + 0.5 * z * z)
    }

    fn tails(&self, x: Real) -> Tails {
        let (root, z) = self.standardised(x);
        mills_tails(z, 2.0 * root, root * (x / self.mean + 1.0)).mirrored()
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        // The square of z is chi-squared, and has the two roots μ/r and μ·r (Michael, Schucany and Haas, 1976).
        let w = 0.5 * (self.mean / self.shape) * key.child(0).normal(shape).powi(2);
        let r = 1.0 + w + w.sqrt() * (w + 2.0).sqrt();
        Some((key.child(1).uniform(shape) * (1.0 + r)).lt(1.0).select(self.mean * r, self.mean / r))
    }
}
