//! Improper priors.

use super::parameter::Domain;
use super::site::no_cdf;
use super::uniform::check_interval;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::Tails;
use crate::lang::{Key, Real};

/// A density of 1 over a range. It is not normalised, and cannot be drawn from.
#[derive(Clone, Copy, Debug)]
pub struct Flat {
    lower: Real,
    upper: Real,
    has_lower: bool,
    has_upper: bool,
}

impl Flat {
    /// Over all real numbers.
    #[track_caller]
    pub fn new() -> Flat {
        Flat::between(f64::NEG_INFINITY, f64::INFINITY)
    }

    /// Over the positive numbers.
    #[track_caller]
    pub fn positive() -> Flat {
        Flat::between(0.0, f64::INFINITY)
    }

    /// Between two bounds, which may depend on other choices. Unlike [`Uniform`](super::Uniform), it has no factor
    /// 1/(`upper` − `lower`). An infinite constant leaves that side unbounded; any other bound must be finite.
    #[track_caller]
    pub fn between(lower: impl Into<Real>, upper: impl Into<Real>) -> Flat {
        let (lower, upper): (Real, Real) = (lower.into(), upper.into());
        let has_lower = lower.0.constant() != Some(f64::NEG_INFINITY.into());
        let has_upper = upper.0.constant() != Some(f64::INFINITY.into());
        Flat { lower, upper, has_lower, has_upper }.validated()
    }
}

impl Default for Flat {
    fn default() -> Flat {
        Flat::new()
    }
}

density!(Flat, Real);

impl Univariate for Flat {
    type Value = Real;
    const NAME: &'static str = "Flat";

    fn parameters(&mut self) -> Parameters<'_> {
        let domain = |is_bound| if is_bound { Domain::Finite } else { Domain::Extended };
        vec![
            ("lower bound", domain(self.has_lower), &mut self.lower.0),
            ("upper bound", domain(self.has_upper), &mut self.upper.0),
        ]
    }

    fn check_jointly(&self) {
        if self.has_lower && self.has_upper {
            check_interval(Self::NAME, self.lower, self.upper);
        }
    }

    fn support(&self) -> Support {
        Support::bounded(self.has_lower.then_some(self.lower.0), self.has_upper.then_some(self.upper.0))
    }

    fn log_density(&self, _: Real) -> Real {
        Real::from(0.0)
    }

    fn tails(&self, _: Real) -> Tails {
        no_cdf(Self::NAME)
    }

    fn draw(&self, _: Key, _: &[usize]) -> Option<Real> {
        None
    }
}
