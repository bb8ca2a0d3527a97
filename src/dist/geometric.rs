//! The geometric distribution.

use super::parameter::{check_drawable_count, Domain};
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::ir::Dtype;
use crate::lang::special::{Fraction, Tails};
use crate::lang::{Int, Key, Real};

/// The number of failures before the first success: (1 − p)^k·p, from k = 0.
#[derive(Clone, Copy, Debug)]
pub struct Geometric {
    parameter: Real,
    is_logit: bool,
}

impl Geometric {
    /// Each trial succeeds with the given probability, which is not 0.
    #[track_caller]
    pub fn new(probability: impl Into<Real>) -> Geometric {
        Geometric { parameter: probability.into(), is_logit: false }
    }

    /// Each trial succeeds with probability 1/(1 + exp(−`logit`)).
    #[track_caller]
    pub fn logit(logit: impl Into<Real>) -> Geometric {
        Geometric { parameter: logit.into(), is_logit: true }
    }

    fn chance(&self) -> Fraction {
        if self.is_logit {
            Fraction::logit(self.parameter)
        } else {
            Fraction::new(self.parameter)
        }
    }
}

density!(Geometric, Int);

impl Univariate for Geometric {
    type Value = Int;
    const NAME: &'static str = "Geometric";

    fn parameters(&mut self) -> Parameters<'_> {
        let (name, domain) = if self.is_logit { ("logit", Domain::Finite) } else { ("probability", Domain::Chance) };
        vec![(name, domain, &mut self.parameter.0)]
    }

    fn support(&self) -> Support {
        Support::counts(None)
    }

    fn log_density(&self, x: Int) -> Real {
        let chance = self.chance();
        Real::from(x).weigh(chance.ln_y) + chance.ln_x
    }

    fn tails(&self, x: Real) -> Tails {
        let chance = self.chance();
        Tails::of_hazard(-(x + 1.0) * chance.ln_y, (x + 1.0).ln() + chance.ln_x)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Int> {
        let chance = self.chance();
        check_drawable_count("mean", Self::NAME, (chance.y / chance.x).0);
        Some(Int((key.uniform(shape).ln() / chance.ln_y).0.convert(Dtype::I64)))
    }
}
