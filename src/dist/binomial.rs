//! The binomial distribution.

use super::parameter::{check_drawable_count, Domain};
use super::saddle_point::{poisson_peak, poisson_term, unless_large};
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::ir::Law;
use crate::lang::special::{beta_tails, Fraction, Tails};
use crate::lang::{Int, Key, Real};

fn ln_factorial(count: Real) -> Real {
    (count + 1.0).ln_gamma()
}

/// The log number of orders in which the trials can have gone.
pub(super) fn ln_choose(successes: Real, failures: Real) -> Real {
    (ln_factorial(successes + failures) - ln_factorial(successes.max(failures))) - ln_factorial(successes.min(failures))
}

/// The number of successes in independent trials: C(n, k)·p^k·(1 − p)^(n − k).
#[derive(Clone, Copy, Debug)]
pub struct Binomial {
    trials: Int,
    parameter: Real,
    is_logit: bool,
}

impl Binomial {
    /// Each trial succeeds with the given probability.
    #[track_caller]
    pub fn new(trials: impl Into<Int>, probability: impl Into<Real>) -> Binomial {
        Binomial { trials: trials.into(), parameter: probability.into(), is_logit: false }.validated()
    }

    /// Each trial succeeds with probability 1/(1 + exp(−`logit`)).
    #[track_caller]
    pub fn logit(trials: impl Into<Int>, logit: impl Into<Real>) -> Binomial {
        Binomial { trials: trials.into(), parameter: logit.into(), is_logit: true }.validated()
    }
}

density!(Binomial, Int);

impl Univariate for Binomial {
    type Value = Int;
    const NAME: &'static str = "Binomial";

    fn parameters(&mut self) -> Parameters<'_> {
        let (name, domain) =
            if self.is_logit { ("logit", Domain::Location) } else { ("probability", Domain::Probability) };
        vec![("number of trials", Domain::Count, &mut self.trials.0), (name, domain, &mut self.parameter.0)]
    }

    fn support(&self) -> Support {
        Support::counts(Some(self.trials.0))
    }

    fn log_density(&self, x: Int) -> Real {
        let [n, successes, failures] = [self.trials, x, self.trials - x].map(Real::from);
        let ln_choose = ln_choose(successes, failures);
        // The counts are independent Poisson variates, given their sum.
        let poisson = |k: Real, p: Real, ln_p: Real| {
            let usual = (k.weigh(ln_p) - n * p) + (k * n.ln() - ln_factorial(k));
            poisson_term(k, n * p, Real::from(0.0), usual)
        };
        let stable = |p, ln_p, q, ln_q| poisson(successes, p, ln_p) + poisson(failures, q, ln_q) - poisson_peak(n);

        if !self.is_logit {
            let p = self.parameter;
            let (ln_p, ln_q) = (p.ln(), (-p).ln_1p());
            let usual = successes.weigh(ln_p) + failures.weigh(ln_q) + ln_choose;
            return unless_large(n, usual, stable(p, ln_p, 1.0 - p, ln_q));
        }
        // In k·η − n·softplus(η), little cancels if k counts the rarer outcome.
        let logit = self.parameter;
        let rarer_logit = failures.lt(successes).select(-1.0, 1.0) * logit;
        let usual = successes.min(failures) * rarer_logit - n * rarer_logit.softplus() + ln_choose;
        let stable = stable(logit.sigmoid(), -(-logit).softplus(), (-logit).sigmoid(), -logit.softplus());
        // An infinite logit must give NaN on both sides, as its domain promises.
        unless_large(n, usual, stable + 0.0 * logit)
    }

    fn tails(&self, x: Real) -> Tails {
        let at = if self.is_logit { Fraction::logit(self.parameter) } else { Fraction::new(self.parameter) };
        beta_tails(x + 1.0, Real::from(self.trials) - x, at).mirrored()
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Int> {
        check_drawable_count("number of trials", Self::NAME, self.trials.0);
        let count = |p: Real| Int(key.draw(Law::Binomial, &[self.trials.0, p.0], shape));
        if !self.is_logit {
            return Some(count(self.parameter));
        }
        // A probability near 1 has too few digits, so count the rarer outcome.
        let rarer = count((-self.parameter.abs()).sigmoid());
        Some(self.parameter.lt(0.0).select(rarer, self.trials - rarer))
    }
}
