//! The beta-binomial distribution.

use super::binomial::{ln_choose, Binomial};
use super::parameter::{ln_gamma_draws, require, Domain};
use super::saddle_point::unless_large;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::ir::Severity;
use crate::lang::special::{beta_term, iterate, ln_rising, Fraction, Tails};
use crate::lang::{Bool, Int, Key, Real};
use crate::ErrorKind;

/// The CDF is a sum over every value, so it takes at most this many trials.
const MAX_SUMMED: usize = 1_000_000;

/// A binomial count whose probability is beta distributed: C(n, k)·B(k + α, n − k + β) / B(α, β).
#[derive(Clone, Copy, Debug)]
pub struct BetaBinomial {
    trials: Int,
    alpha: Real,
    beta: Real,
}

impl BetaBinomial {
    /// The probability of success is drawn once, from `Beta::new(alpha, beta)`.
    #[track_caller]
    pub fn new(trials: impl Into<Int>, alpha: impl Into<Real>, beta: impl Into<Real>) -> BetaBinomial {
        BetaBinomial { trials: trials.into(), alpha: alpha.into(), beta: beta.into() }.validated()
    }
}

density!(BetaBinomial, Int);

impl Univariate for BetaBinomial {
    type Value = Int;
    const NAME: &'static str = "BetaBinomial";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![
            ("number of trials", Domain::Count, &mut self.trials.0),
            ("first shape", Domain::Positive, &mut self.alpha.0),
            ("second shape", Domain::Positive, &mut self.beta.0),
        ]
    }

    fn support(&self) -> Support {
        Support::counts(Some(self.trials.0))
    }

    fn log_density(&self, x: Int) -> Real {
        let BetaBinomial { alpha, beta, .. } = *self;
        let [n, successes, failures] = [self.trials, x, self.trials - x].map(Real::from);
        let rising = ln_rising(alpha, successes) + ln_rising(beta, failures) - ln_rising(alpha + beta, n);
        // By Bayes's rule it is the likelihood times the prior over the posterior, at any probability. All are modest near
        // the posterior mean.
        let at = Fraction::share(alpha + successes, beta + failures);
        let likelihood = beta_term(successes + 1.0, failures + 1.0, at) - (at.ln_x + at.ln_y) - n.ln_1p();
        let stable = likelihood + (beta_term(alpha, beta, at) - beta_term(alpha + successes, beta + failures, at));
        // Many trials cost the usual form its value, but not its slopes.
        let value = unless_large(n, rising + ln_choose(successes, failures), stable);
        Real(value.0.with_slopes(&[(rising.0, 1.0.into())]))
    }

    fn tails(&self, x: Real) -> Tails {
        let (BetaBinomial { alpha, beta, .. }, n) = (*self, Real::from(self.trials));
        let rule = format!("the number of trials of BetaBinomial must be at most {MAX_SUMMED} for its CDF");
        require(n.le(MAX_SUMMED), self.trials.0, Severity::Rejects, ErrorKind::Limit, rule);
        // Each triple is a log probability, relative to that of 0, and its slopes for the two shapes: one for the current
        // value, and one for each tail so far.
        let start = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, f64::NEG_INFINITY, 0.0, 0.0];
        let sums = iterate(MAX_SUMMED, &[n, alpha, beta, x], start, |k, state| {
            let (up, down) = (alpha + (k - 1.0), beta + (n - k));
            let ln_ratio = (up.ln() - down.ln()) + ((n - k + 1.0) / k).ln();
            let term = [state[0] + ln_ratio, state[1] + up.recip(), state[2] - down.recip()];
            let added = |tail: &[Real], belongs: Bool| {
                let (share, rest) = ((term[0] - tail[0]).sigmoid(), (tail[0] - term[0]).sigmoid());
                let sum =
                    [tail[0].log_add_exp(term[0]), rest * tail[1] + share * term[1], rest * tail[2] + share * term[2]];
                [0, 1, 2].map(|j| (belongs & k.le(n)).select(sum[j], tail[j]))
            };
            let next = [term, added(&state[3..6], k.le(x)), added(&state[6..], k.gt(x))];
            (std::array::from_fn(|j| next[j / 3][j % 3]), k.lt(n) & n.le(MAX_SUMMED))
        });
        let [logit, by_alpha, by_beta] = [3, 4, 5].map(|j| (sums[j] - sums[j + 3]).0);
        Tails::of_logit(Real(logit.with_slopes(&[(alpha.0, by_alpha), (beta.0, by_beta)])))
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Int> {
        let logit = ln_gamma_draws(key.child(0), self.alpha, shape) - ln_gamma_draws(key.child(1), self.beta, shape);
        Binomial::logit(self.trials, logit).draw(key.child(2), shape)
    }
}
