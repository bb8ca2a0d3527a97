//! The intervals to which distributions are truncated, and in which they are censored.

use super::site::{lifted, Family};
use crate::ir::{epsilon, Dtype, Node, Severity};
use crate::lang::special::Tails;
use crate::lang::{Bool, Real};
use crate::{Error, ErrorKind};

/// Both ends are included. An end that is `None` is open, and so is an infinite element of one.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub lower: Option<Real>,
    pub upper: Option<Real>,
}

fn is_discrete(family: &dyn Family, batch: &[usize]) -> bool {
    family.support(batch).dtype() != Dtype::F64
}

/// A point whose lower tail is P(X < x).
pub(super) fn just_below(family: &dyn Family, batch: &[usize], x: Real) -> Real {
    if is_discrete(family, batch) {
        return x.ceil() - 1.0;
    }
    match family.support(batch).is_atom(x.0) {
        Some(is_atom) => is_atom.select(x - (x.abs() * epsilon() + f64::MIN_POSITIVE), x),
        None => x,
    }
}

impl Interval {
    pub(super) fn new(lower: Real, upper: Real) -> Interval {
        let unless = |bound: Real, open: f64| {
            Some(bound).filter(|bound| bound.0.rank() > 0 || bound.0.constant() != Some(open.into()))
        };
        Interval { lower: unless(lower, f64::NEG_INFINITY), upper: unless(upper, f64::INFINITY) }
    }

    pub(super) fn ends(self) -> [Real; 2] {
        [self.lower.unwrap_or(f64::NEG_INFINITY.into()), self.upper.unwrap_or(f64::INFINITY.into())]
    }

    pub(super) fn shapes(self) -> impl Iterator<Item = Vec<usize>> {
        [self.lower, self.upper].into_iter().flatten().map(|bound| bound.0.shape())
    }

    pub(super) fn against(self, batch: &[usize]) -> Interval {
        let lift = |bound: Real| Real(lifted(bound.0, batch.len()));
        Interval { lower: self.lower.map(lift), upper: self.upper.map(lift) }
    }

    /// The least and the greatest value of this type inside it.
    pub(super) fn as_values(self, dtype: Dtype) -> (Option<Node>, Option<Node>) {
        let value = |bound: Real, round: fn(Real) -> Real| match dtype {
            Dtype::F64 => bound.0,
            _ => round(bound).0.convert(dtype),
        };
        (self.lower.map(|bound| value(bound, Real::ceil)), self.upper.map(|bound| value(bound, Real::floor)))
    }

    pub(super) fn contains(self, x: Real) -> Bool {
        let sides = [self.lower.map(|lower| x.ge(lower)), self.upper.map(|upper| x.le(upper))];
        sides.into_iter().flatten().fold(true.into(), |all: Bool, side| all & side)
    }

    /// Checks that the ends ascend wherever it `applies`. They may be equal if `may_be_a_point`.
    pub(super) fn check(self, applies: Bool, may_be_a_point: bool, whose: String) {
        let [lower, upper] = self.ends();
        let ascends = if may_be_a_point { lower.le(upper) } else { lower.lt(upper) };
        (ascends | !applies).0.check(Severity::Rejects, &[lower.0, upper.0], move |found| {
            let (lower, upper) = (found.values[0], found.values[1]);
            Error::new(ErrorKind::Parameter, format!("the bounds of {whose} must ascend, but are {lower} and {upper}"))
        });
    }

    /// The tails just below the interval, and at its upper end.
    pub(super) fn tails(self, family: &dyn Family, batch: &[usize]) -> [Option<Tails>; 2] {
        [self.lower.map(|lower| just_below(family, batch, lower)), self.upper].map(|x| Some(family.tails(batch, x?)))
    }
}

/// The log probability between two points, each of which may be an open end.
pub(super) fn ln_mass(ends: [Option<Tails>; 2]) -> Real {
    match ends {
        [Some(from), Some(to)] => from.up_to(to),
        [Some(from), None] => from.upper,
        [None, Some(to)] => to.lower,
        [None, None] => 0.0.into(),
    }
}
