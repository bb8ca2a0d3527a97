//! Quantiles of any distribution that has a CDF, by bisection.

use super::parameter::check_drawable_count;
use super::site::Family;
use super::Support;
use crate::ir::Dtype;
use crate::lang::special::{iterate, Tails};
use crate::lang::Real;

/// One step finds the sign of a float, 11 its exponent and 54 its digits.
const MAX_STEPS: usize = 80;

/// A point between two others that halves the floats between them, roughly. Sizes below `least` count as that.
fn middle(low: Real, high: Real, least: f64) -> Real {
    let (small, large) = (low.abs().min(high.abs()).max(least), low.abs().max(high.abs()));
    let geometric = low.lt(0.0).select(-1.0, 1.0) * (small.sqrt() * large.sqrt());
    (low.lt(0.0) & high.gt(0.0)).select(0.0, large.gt(4.0 * small).select(geometric, 0.5 * low + 0.5 * high))
}

/// The least x in `support` at which the CDF reaches `target`, which has the shape of the batch.
pub(super) fn invert(family: &dyn Family, batch: &[usize], support: &Support, target: Tails) -> Real {
    let is_discrete = support.dtype() != Dtype::F64;
    let limit = if is_discrete { 2f64.powi(52) } else { f64::MAX };
    let [lower, upper] = support.limits().map(|end| end.max(-limit).min(limit));
    // The answer is above the first of the pair, and at most the second.
    let before = lower - if is_discrete { Real::from(1.0) } else { lower.abs() * f64::EPSILON + f64::MIN_POSITIVE };
    let [_, x] = iterate(MAX_STEPS, &[target.lower], [before.max(-limit), upper], |_, [low, high]| {
        let x = if is_discrete { middle(low, high, 1.0).floor() } else { middle(low, high, f64::MIN_POSITIVE) };
        // Trying the end itself finds a point mass there exactly.
        let x = (low.lt(lower) & high.gt(lower)).select(lower, x);
        let (tails, is_open) = (family.tails(batch, x), low.lt(x) & x.lt(high));
        let is_reached =
            target.lower.lt(target.upper).select(tails.lower.ge(target.lower), tails.upper.le(target.upper));
        ([(is_open & !is_reached).select(x, low), (is_open & is_reached).select(x, high)], is_open)
    });
    if is_discrete {
        check_drawable_count("size of a value", &family.name(), x.abs().0);
    }
    x
}
