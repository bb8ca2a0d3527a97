//! The Bernoulli distribution.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::{Bool, Key, Real};

/// True with some probability, and otherwise false.
#[derive(Clone, Copy, Debug)]
pub struct Bernoulli {
    parameter: Real,
    is_logit: bool,
}

impl Bernoulli {
    /// True with the given probability.
    #[track_caller]
    pub fn new(probability: impl Into<Real>) -> Bernoulli {
        Bernoulli { parameter: probability.into(), is_logit: false }
    }

    /// True with probability 1/(1 + exp(−`logit`)).
    #[track_caller]
    pub fn logit(logit: impl Into<Real>) -> Bernoulli {
        Bernoulli { parameter: logit.into(), is_logit: true }
    }
}

density!(Bernoulli, Bool);

impl Univariate for Bernoulli {
    type Value = Bool;
    const NAME: &'static str = "Bernoulli";

    fn parameters(&mut self) -> Parameters<'_> {
        let (name, domain) =
            if self.is_logit { ("logit", Domain::Extended) } else { ("probability", Domain::Probability) };
        vec![(name, domain, &mut self.parameter.0)]
    }

    fn support(&self) -> Support {
        Support::boolean()
    }

    fn log_density(&self, x: Bool) -> Real {
        if self.is_logit {
            let sign = 1.0 - 2.0 * Real::from(x);
            return -(sign * self.parameter).softplus();
        }
        x.select(self.parameter.ln(), (-self.parameter).ln_1p())
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Bool> {
        let probability = if self.is_logit { self.parameter.sigmoid() } else { self.parameter };
        Some(key.uniform(shape).lt(probability))
    }
}
