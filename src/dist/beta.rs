//! The beta distribution.

use super::parameter::{ln_gamma_draws, Domain};
use super::saddle_point::{gamma_peak, gamma_term, unless_large};
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::{Key, Real};

/// The beta distribution: x^(α − 1)·(1 − x)^(β − 1) / B(α, β), for 0 ≤ x ≤ 1.
#[derive(Clone, Copy, Debug)]
pub struct Beta {
    alpha: Real,
    beta: Real,
}

impl Beta {
    /// With mean `alpha`/(`alpha` + `beta`).
    #[track_caller]
    pub fn new(alpha: impl Into<Real>, beta: impl Into<Real>) -> Beta {
        Beta { alpha: alpha.into(), beta: beta.into() }.validated()
    }
}

density!(Beta, Real);

impl Univariate for Beta {
    type Value = Real;
    const NAME: &'static str = "Beta";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("first shape", Domain::Positive, &mut self.alpha.0), ("second shape", Domain::Positive, &mut self.beta.0)]
    }

    fn support(&self) -> Support {
        Support::between(0.0.into(), 1.0.into())
    }

    fn log_density(&self, x: Real) -> Real {
        let Beta { alpha, beta } = *self;
        let (total, ln_x, ln_rest) = (alpha + beta, x.ln(), (-x).ln_1p());
        let constant = total.ln_gamma() - alpha.ln_gamma() - beta.ln_gamma();
        let usual = (alpha - 1.0).weigh(ln_x) + (beta - 1.0).weigh(ln_rest) + constant;
        let gammas = gamma_term(alpha, total, x, ln_x) + gamma_term(beta, total, 1.0 - x, ln_rest);
        unless_large(total, usual, gammas - gamma_peak(total))
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        let ln_odds = ln_gamma_draws(key.child(0), self.alpha, shape) - ln_gamma_draws(key.child(1), self.beta, shape);
        Some(ln_odds.sigmoid())
    }
}
