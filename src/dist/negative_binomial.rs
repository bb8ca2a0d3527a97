//! The negative binomial distribution.

use super::parameter::{check_drawable_count, ln_gamma_draws, Domain};
use super::saddle_point::unless_large;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::ir::Law;
use crate::lang::special::{beta_tails, beta_term, ln_rising, Fraction, Tails};
use crate::lang::{Int, Key, Real};

/// Counts with mean μ and variance μ + μ²/φ: C(k + φ − 1, k)·p^k·(1 − p)^φ, with p = μ/(μ + φ).
///
/// It tends to the Poisson distribution as φ grows.
#[derive(Clone, Copy, Debug)]
pub struct NegativeBinomial {
    parameter: Real,
    dispersion: Real,
    is_log: bool,
}

impl NegativeBinomial {
    /// With variance `mean` + `mean`²/`dispersion`: Stan's `neg_binomial_2`.
    #[track_caller]
    pub fn new(mean: impl Into<Real>, dispersion: impl Into<Real>) -> NegativeBinomial {
        NegativeBinomial { parameter: mean.into(), dispersion: dispersion.into(), is_log: false }.validated()
    }

    /// With mean exp(`log_mean`).
    #[track_caller]
    pub fn log(log_mean: impl Into<Real>, dispersion: impl Into<Real>) -> NegativeBinomial {
        NegativeBinomial { parameter: log_mean.into(), dispersion: dispersion.into(), is_log: true }.validated()
    }

    /// μ/(μ + φ).
    fn share(&self) -> Fraction {
        if self.is_log {
            Fraction::logit(self.parameter - self.dispersion.ln())
        } else {
            Fraction::share(self.parameter, self.dispersion)
        }
    }
}

density!(NegativeBinomial, Int);

impl Univariate for NegativeBinomial {
    type Value = Int;
    const NAME: &'static str = "NegativeBinomial";

    fn parameters(&mut self) -> Parameters<'_> {
        let (name, domain) = if self.is_log { ("log mean", Domain::Location) } else { ("mean", Domain::Scale) };
        vec![(name, domain, &mut self.parameter.0), ("dispersion", Domain::Positive, &mut self.dispersion.0)]
    }

    fn support(&self) -> Support {
        Support::counts(None)
    }

    fn log_density(&self, x: Int) -> Real {
        let (k, phi, at) = (Real::from(x), self.dispersion, self.share());
        // At 0 the slopes of these terms cancel, and would swamp the rest where a hurdle divides by a tiny P(X > 0).
        let ln_ways = k.eq(0.0).select(0.0, ln_rising(phi, k) - (k + 1.0).ln_gamma());
        let usual = (k * at.ln_x + phi * at.ln_y) + ln_ways;
        unless_large(k, usual, beta_term(k + 1.0, phi, at) - at.ln_x - (k + phi).ln())
    }

    fn tails(&self, x: Real) -> Tails {
        beta_tails(x + 1.0, self.dispersion, self.share()).mirrored()
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Int> {
        let ln_mean = if self.is_log { self.parameter } else { self.parameter.ln() };
        let rate = (ln_mean + (ln_gamma_draws(key.child(0), self.dispersion, shape) - self.dispersion.ln())).exp().0;
        check_drawable_count("gamma-distributed rate", Self::NAME, rate);
        Some(Int(key.child(1).draw(Law::Poisson, &[rate], shape)))
    }
}
