//! The inverse gamma distribution.

use super::parameter::{ln_gamma_draws, Domain};
use super::saddle_point::poisson_term;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::{gamma_tails, Tails};
use crate::lang::{Key, Real};

/// The inverse gamma distribution: β^α·x^(−α − 1)·exp(−β/x) / Γ(α), for x > 0.
#[derive(Clone, Copy, Debug)]
pub struct InvGamma {
    shape: Real,
    scale: Real,
}

impl InvGamma {
    /// The reciprocal of `Gamma::new(shape, scale)`.
    #[track_caller]
    pub fn new(shape: impl Into<Real>, scale: impl Into<Real>) -> InvGamma {
        InvGamma { shape: shape.into(), scale: scale.into() }.validated()
    }
}

density!(InvGamma, Real);

impl Univariate for InvGamma {
    type Value = Real;
    const NAME: &'static str = "InvGamma";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("shape", Domain::Positive, &mut self.shape.0), ("scale", Domain::Scale, &mut self.scale.0)]
    }

    fn support(&self) -> Support {
        Support::positive()
    }

    fn log_density(&self, x: Real) -> Real {
        let (InvGamma { shape, scale }, ln_x) = (*self, x.ln());
        let ratio = scale / x;
        let usual = (shape * scale.ln() - shape.ln_gamma()) - ((shape + 1.0) * ln_x + ratio);
        poisson_term(shape, ratio, shape.ln() - ln_x, usual)
    }

    fn tails(&self, x: Real) -> Tails {
        gamma_tails(self.shape, self.scale / x, self.scale.ln() - x.ln()).mirrored()
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some((self.scale.ln() - ln_gamma_draws(key, self.shape, shape)).exp())
    }
}
