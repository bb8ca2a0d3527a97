//! The Bernoulli distribution.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::Tails;
use crate::lang::{Bool, Key, Real};

/// True with some probability, and otherwise false.
#[derive(Clone, Copy, Debug)]
pub struct Bernoulli {
    parameter: Real,
    link: Link,
}

#[derive(Clone, Copy, Debug)]
enum Link {
    Identity,
    Logit,
    Probit,
}

impl Bernoulli {
    /// True with the given probability.
    #[track_caller]
    pub fn new(probability: impl Into<Real>) -> Bernoulli {
        Bernoulli { parameter: probability.into(), link: Link::Identity }
    }

    /// True with probability 1/(1 + exp(−`logit`)).
    #[track_caller]
    pub fn logit(logit: impl Into<Real>) -> Bernoulli {
        Bernoulli { parameter: logit.into(), link: Link::Logit }
    }

    /// True with probability Φ(`probit`).
    #[track_caller]
    pub fn probit(probit: impl Into<Real>) -> Bernoulli {
        Bernoulli { parameter: probit.into(), link: Link::Probit }
    }
}

density!(Bernoulli, Bool);

impl Univariate for Bernoulli {
    type Value = Bool;
    const NAME: &'static str = "Bernoulli";

    fn parameters(&mut self) -> Parameters<'_> {
        let (name, domain) = match self.link {
            Link::Identity => ("probability", Domain::Probability),
            Link::Logit => ("logit", Domain::Extended),
            Link::Probit => ("probit", Domain::Extended),
        };
        vec![(name, domain, &mut self.parameter.0)]
    }

    fn support(&self) -> Support {
        Support::boolean()
    }

    fn log_density(&self, x: Bool) -> Real {
        let sign = 1.0 - 2.0 * Real::from(x);
        match self.link {
            Link::Identity => x.select(self.parameter.ln(), (-self.parameter).ln_1p()),
            Link::Logit => -(sign * self.parameter).softplus(),
            Link::Probit => (-sign * self.parameter).ln_normal_cdf(),
        }
    }

    fn tails(&self, _: Real) -> Tails {
        Tails { lower: self.log_density(false.into()), upper: self.log_density(true.into()) }
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Bool> {
        let probability = match self.link {
            Link::Identity => self.parameter,
            Link::Logit => self.parameter.sigmoid(),
            Link::Probit => self.parameter.normal_cdf(),
        };
        Some(key.uniform(shape).lt(probability))
    }
}
