//! The beta distribution.

use super::parameter::{ln_gamma_draws, Domain};
use super::saddle_point::{gamma_peak, gamma_term, unless_large};
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::{beta_tails, Fraction, Tails};
use crate::lang::{Key, Real};

/// The beta distribution: x^(α − 1)·(1 − x)^(β − 1) / B(α, β), for 0 ≤ x ≤ 1.
#[derive(Clone, Copy, Debug)]
pub struct Beta {
    /// The two shapes, or the mean and the precision.
    parameters: [Real; 2],
    is_proportion: bool,
}

impl Beta {
    /// With mean `alpha`/(`alpha` + `beta`).
    #[track_caller]
    pub fn new(alpha: impl Into<Real>, beta: impl Into<Real>) -> Beta {
        Beta { parameters: [alpha.into(), beta.into()], is_proportion: false }.validated()
    }

    /// With shapes `mean`·`precision` and (1 − `mean`)·`precision`: Stan's `beta_proportion`.
    #[track_caller]
    pub fn proportion(mean: impl Into<Real>, precision: impl Into<Real>) -> Beta {
        Beta { parameters: [mean.into(), precision.into()], is_proportion: true }.validated()
    }

    fn shapes(&self) -> [Real; 2] {
        let [mean, precision] = self.parameters;
        if self.is_proportion {
            // Through its logarithm, the complement of a sigmoid keeps its digits.
            [mean * precision, (-mean).ln_1p().exp() * precision]
        } else {
            self.parameters
        }
    }
}

density!(Beta, Real);

impl Univariate for Beta {
    type Value = Real;
    const NAME: &'static str = "Beta";

    fn parameters(&mut self) -> Parameters<'_> {
        let [first, second] = &mut self.parameters;
        if self.is_proportion {
            vec![("mean", Domain::Proportion, &mut first.0), ("precision", Domain::Positive, &mut second.0)]
        } else {
            vec![("first shape", Domain::Positive, &mut first.0), ("second shape", Domain::Positive, &mut second.0)]
        }
    }

    fn support(&self) -> Support {
        Support::between(0.0.into(), 1.0.into())
    }

    fn log_density(&self, x: Real) -> Real {
        let [alpha, beta] = self.shapes();
        let (total, ln_x, ln_rest) = (alpha + beta, x.ln(), (-x).ln_1p());
        let constant = total.ln_gamma() - alpha.ln_gamma() - beta.ln_gamma();
        let usual = (alpha - 1.0).weigh(ln_x) + (beta - 1.0).weigh(ln_rest) + constant;
        let gammas = gamma_term(alpha, total, x, ln_x) + gamma_term(beta, total, 1.0 - x, ln_rest);
        unless_large(total, usual, gammas - gamma_peak(total))
    }

    fn tails(&self, x: Real) -> Tails {
        let [alpha, beta] = self.shapes();
        beta_tails(alpha, beta, Fraction::new(x))
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        let [alpha, beta] = self.shapes();
        let ln_odds = ln_gamma_draws(key.child(0), alpha, shape) - ln_gamma_draws(key.child(1), beta, shape);
        Some(ln_odds.sigmoid())
    }
}
