//! The gamma distribution.

use super::parameter::{ln_gamma_draws, Domain};
use super::saddle_point::gamma_term;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::{gamma_tails, Tails};
use crate::lang::{Key, Real};

/// The gamma distribution: β^α·x^(α − 1)·exp(−βx) / Γ(α), for x ≥ 0.
#[derive(Clone, Copy, Debug)]
pub struct Gamma {
    shape: Real,
    rate: Real,
}

impl Gamma {
    /// With mean `shape`/`rate`.
    #[track_caller]
    pub fn new(shape: impl Into<Real>, rate: impl Into<Real>) -> Gamma {
        Gamma { shape: shape.into(), rate: rate.into() }.validated()
    }
}

density!(Gamma, Real);

impl Univariate for Gamma {
    type Value = Real;
    const NAME: &'static str = "Gamma";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("shape", Domain::Positive, &mut self.shape.0), ("rate", Domain::Scale, &mut self.rate.0)]
    }

    fn support(&self) -> Support {
        Support::non_negative()
    }

    fn log_density(&self, x: Real) -> Real {
        gamma_term(self.shape, self.rate, x, x.ln())
    }

    fn tails(&self, x: Real) -> Tails {
        gamma_tails(self.shape, self.rate * x, self.rate.ln() + x.ln())
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some((ln_gamma_draws(key, self.shape, shape) - self.rate.ln()).exp())
    }
}
