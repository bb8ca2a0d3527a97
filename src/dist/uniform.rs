//! The uniform distribution.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::ir::Severity;
use crate::lang::special::Tails;
use crate::lang::{Key, Real};
use crate::{Error, ErrorKind};

/// Checks that the bounds enclose an interval whose width is a number.
pub(super) fn check_interval(family: &'static str, lower: Real, upper: Real) {
    let holds = lower.lt(upper) & (upper - lower).is_finite();
    holds.0.check(Severity::Rejects, &[lower.0, upper.0], move |found| {
        let (lower, upper) = (found.values[0], found.values[1]);
        let rule = "must be in ascending order and a finite distance apart";
        Error::new(ErrorKind::Parameter, format!("the bounds of {family} {rule}, but are {lower} and {upper}"))
    });
}

/// The uniform distribution: 1/(upper − lower), between its bounds.
#[derive(Clone, Copy, Debug)]
pub struct Uniform {
    lower: Real,
    upper: Real,
}

impl Uniform {
    /// The bounds are finite, and may depend on other choices.
    #[track_caller]
    pub fn new(lower: impl Into<Real>, upper: impl Into<Real>) -> Uniform {
        Uniform { lower: lower.into(), upper: upper.into() }.validated()
    }
}

density!(Uniform, Real);

impl Univariate for Uniform {
    type Value = Real;
    const NAME: &'static str = "Uniform";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("lower bound", Domain::Finite, &mut self.lower.0), ("upper bound", Domain::Finite, &mut self.upper.0)]
    }

    fn check_jointly(&self) {
        check_interval(Self::NAME, self.lower, self.upper);
    }

    fn support(&self) -> Support {
        Support::between(self.lower.0, self.upper.0)
    }

    fn log_density(&self, _: Real) -> Real {
        -(self.upper - self.lower).ln()
    }

    fn tails(&self, x: Real) -> Tails {
        let ln_width = (self.upper - self.lower).ln();
        Tails::of_smaller((x - self.lower).ln() - ln_width, (self.upper - x).ln() - ln_width)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        Some(self.lower + (self.upper - self.lower) * key.uniform(shape))
    }
}
