//! The uniform distribution on a range of integers.

use super::parameter::{check_drawable_count, Domain};
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::ir::{Dtype, Severity};
use crate::lang::special::Tails;
use crate::lang::{Int, Key, Real};
use crate::{Error, ErrorKind};

/// Each integer from `lower` to `upper`, both included, with equal probability: Stan's `discrete_range`.
#[derive(Clone, Copy, Debug)]
pub struct DiscreteUniform {
    lower: Int,
    upper: Int,
}

impl DiscreteUniform {
    /// `lower` is at most `upper`.
    #[track_caller]
    pub fn new(lower: impl Into<Int>, upper: impl Into<Int>) -> DiscreteUniform {
        DiscreteUniform { lower: lower.into(), upper: upper.into() }.validated()
    }

    /// The number of values. The difference of the bounds is exact unless it wraps, and then rounding them loses nothing.
    fn count(&self) -> Real {
        let span = self.upper - self.lower;
        span.ge(0).select(Real::from(span), Real::from(self.upper) - Real::from(self.lower)) + 1.0
    }
}

density!(DiscreteUniform, Int);

impl Univariate for DiscreteUniform {
    type Value = Int;
    const NAME: &'static str = "DiscreteUniform";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("lower bound", Domain::Integer, &mut self.lower.0), ("upper bound", Domain::Integer, &mut self.upper.0)]
    }

    fn check_jointly(&self) {
        self.lower.le(self.upper).0.check(Severity::Rejects, &[self.lower.0, self.upper.0], |found| {
            let (lower, upper) = (found.values[0], found.values[1]);
            Error::new(
                ErrorKind::Parameter,
                format!("the bounds of DiscreteUniform must ascend, but are {lower} and {upper}"),
            )
        });
    }

    fn support(&self) -> Support {
        Support::integers(Some(self.lower.0), Some(self.upper.0))
    }

    fn log_density(&self, _: Int) -> Real {
        -self.count().ln()
    }

    fn tails(&self, x: Real) -> Tails {
        let (below, above) = (x - self.lower + 1.0, Real::from(self.upper) - x);
        Tails::of_smaller((below / self.count()).ln(), (above / self.count()).ln())
    }

    /// A uniform draw has 2⁵² values, so the probabilities are equal to within a fraction count/2⁵².
    fn draw(&self, key: Key, shape: &[usize]) -> Option<Int> {
        check_drawable_count("number of values", Self::NAME, self.count().0);
        Some((self.lower + Int((key.uniform(shape) * self.count()).0.convert(Dtype::I64))).min(self.upper))
    }
}
