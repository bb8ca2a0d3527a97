//! Distributions conditioned on an interval.

use std::sync::Arc;

use super::interval::{ln_mass, Interval};
use super::inversion::invert;
use super::site::Family;
use super::Support;
use crate::ir::{Dtype, Node, Severity};
use crate::lang::special::{ln_1m_exp, Tails};
use crate::lang::{Key, Real};
use crate::{Error, ErrorKind};

pub(super) struct Truncated {
    pub base: Arc<dyn Family>,
    pub interval: Interval,
}

impl Truncated {
    /// The tails of the base at both ends. They have the shape of the parameters and bounds, and not of the batch.
    fn ends(&self, batch: &[usize]) -> [Option<Tails>; 2] {
        self.interval.against(batch).tails(&*self.base, batch)
    }

    /// ln P(X > 0), if the base is a count and only 0 is left out. That needs no special function. A mixture does not
    /// qualify, since its ln P(X = 0) has no digits left near 0.
    fn ln_positive_mass(&self, batch: &[usize]) -> Option<Real> {
        let is_constant = |bound: Option<Real>, value: f64| {
            bound.and_then(|bound| bound.0.constant()).is_some_and(|constant| constant.to_f64() == value)
        };
        let support = self.base.support(batch);
        let applies = is_constant(self.interval.lower, 1.0) && self.interval.upper.is_none() && support.is_all_counts();
        let count = |k: i64| Node::from(k).broadcast(batch);
        (applies && self.base.terms(batch, count(0)).is_empty()).then(|| {
            let [zero, one] = [0, 1].map(|k| Real(self.base.log_density(batch, count(k))));
            // Where the mass underflows, nearly all of it is at 1.
            zero.gt(-1e-300).select(one, ln_1m_exp(zero))
        })
    }

    /// NaN if the interval has no probability.
    fn ln_mass(&self, batch: &[usize]) -> Real {
        let mass = self.ln_positive_mass(batch).unwrap_or_else(|| ln_mass(self.ends(batch)));
        mass.gt(f64::NEG_INFINITY).select(mass, f64::NAN)
    }
}

impl Family for Truncated {
    fn name(&self) -> String {
        format!("truncated {}", self.base.name())
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![]
    }

    fn is_homogeneous(&self) -> bool {
        self.base.is_homogeneous() && self.interval.shapes().flatten().all(|len| len == 1)
    }

    fn support(&self, batch: &[usize]) -> Support {
        let support = self.base.support(batch);
        let (lower, upper) = self.interval.against(batch).as_values(support.dtype());
        support.restricted(lower, upper)
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        self.base.check_parameters(batch, Severity::Rejects);
        let (interval, name) = (self.interval.against(batch), self.name());
        interval.check(true.into(), self.base.support(batch).dtype() != Dtype::F64, name.clone());
        (!self.ln_mass(batch).is_nan()).0.check(visible, &interval.ends().map(|end| end.0), move |found| {
            let (lower, upper) = (found.values[0], found.values[1]);
            Error::new(
                ErrorKind::Parameter,
                format!("{name} has no probability between its bounds, {lower} and {upper}"),
            )
        });
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        self.base.log_density(batch, x) - self.ln_mass(batch).0
    }

    fn tails(&self, batch: &[usize], x: Real) -> Tails {
        let ([from, to], here, mass) = (self.ends(batch), Some(self.base.tails(batch, x)), self.ln_mass(batch));
        let [lower, upper] = [[from, here], [here, to]].map(|ends| ln_mass(ends) - mass);
        // Beyond an end, or within rounding of it, the difference of tails is not positive.
        let is_empty = |side: Real, other: Real| !side.gt(f64::NEG_INFINITY) & other.gt(f64::NEG_INFINITY);
        let [least, greatest] = self.interval.against(batch).ends();
        let (is_below, is_above) = (x.lt(least) | is_empty(lower, upper), x.ge(greatest) | is_empty(upper, lower));
        Tails::of_smaller(lower, upper).clipped(is_below, is_above)
    }

    /// The quantile of the base at a uniform level between those of the ends, which takes no longer in a far tail.
    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let (ends, level) = (self.ends(batch), key.uniform(batch));
        let (lower, upper) = (level.ln() + ln_mass(ends), (-level).ln_1p() + ln_mass(ends));
        let lower = ends[0].map_or(lower, |from| from.lower.log_add_exp(lower));
        let upper = ends[1].map_or(upper, |to| to.upper.log_add_exp(upper));
        let (target, support) = (Tails { lower, upper }, self.support(batch));
        let x = self.base.quantile(batch, target).unwrap_or_else(|| invert(&*self.base, batch, &support, target));
        Some(support.pull_inside(x.0.convert(support.dtype())))
    }
}
