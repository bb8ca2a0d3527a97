//! The values that a parameter may take, and the checks that say so.

use crate::ir::random::{MAX_COUNT, MIN_SHAPE};
use crate::ir::{Dtype, Law, Node, Severity};
use crate::lang::{Bool, Int, Key, Real};
use crate::{Error, ErrorKind};

#[derive(Clone, Copy, Debug)]
pub(super) enum Domain {
    /// Finite, and the density is NaN or −∞ otherwise.
    Location,
    /// Positive and finite, and the density is NaN or −∞ otherwise.
    Scale,
    /// Any number, infinities included. The density of NaN is NaN.
    Extended,
    /// Below +∞, and the density is NaN or −∞ otherwise.
    LogRate,
    Finite,
    Positive,
    NonNegative,
    Probability,
    /// A probability that is not 0.
    Chance,
    /// A probability that is neither 0 nor 1.
    Proportion,
    Count,
    Integer,
}

impl Domain {
    /// `visible` is the severity of a fault that shows in the density.
    pub(super) fn check(self, parameter: &str, family: &str, x: Node, visible: Severity) {
        let real = Real(x);
        let (holds, requirement) = match self {
            Domain::Location | Domain::Finite => (real.is_finite(), "finite"),
            Domain::Scale | Domain::Positive => (real.gt(0.0) & real.lt(f64::INFINITY), "positive and finite"),
            Domain::Extended => (real.eq(real), "a number"),
            Domain::LogRate => (real.lt(f64::INFINITY), "finite or -inf"),
            Domain::NonNegative => (real.ge(0.0) & real.lt(f64::INFINITY), "finite and not negative"),
            Domain::Probability => (real.ge(0.0) & real.le(1.0), "between 0 and 1"),
            Domain::Chance => (real.gt(0.0) & real.le(1.0), "above 0 and at most 1"),
            Domain::Proportion => (real.gt(0.0) & real.lt(1.0), "above 0 and below 1"),
            Domain::Count => (Int(x).ge(0), "at least 0"),
            Domain::Integer => return,
        };
        let shows = matches!(self, Domain::Location | Domain::Scale | Domain::Extended | Domain::LogRate);
        let rule = format!("the {parameter} of {family} must be {requirement}");
        require(holds, x, if shows { visible } else { Severity::Rejects }, ErrorKind::Parameter, rule);
    }
}

pub(super) fn require(holds: Bool, x: Node, severity: Severity, kind: ErrorKind, rule: String) {
    holds.0.check(severity, &[x], move |found| Error::new(kind, format!("{rule}, but is {}", found.values[0])));
}

/// Refuses to draw counts that an `f64` might not hold exactly.
pub(super) fn check_drawable_count(parameter: &str, family: &str, x: Node) {
    let rule = format!("the {parameter} of {family} must be at most {MAX_COUNT:e} to draw from it");
    require(Real(x.convert(Dtype::F64)).le(MAX_COUNT), x, Severity::Rejects, ErrorKind::Limit, rule);
}

/// The logarithms of Gamma(`gamma_shape`, 1) draws.
pub(super) fn ln_gamma_draws(key: Key, gamma_shape: Real, shape: &[usize]) -> Real {
    let rule = format!("a shape parameter must be at least {MIN_SHAPE:e} to draw with it");
    require(gamma_shape.ge(MIN_SHAPE), gamma_shape.0, Severity::Rejects, ErrorKind::Limit, rule);
    Real(key.draw(Law::LnGamma, &[gamma_shape.0], shape))
}
