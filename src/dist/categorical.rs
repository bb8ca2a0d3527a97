//! The categorical distribution.

use std::panic::Location;

use super::parameter::Domain;
use super::site::{lifted, Batch, Family};
use super::{last_axis, Density, Support};
use crate::ir::{trace, Binary, Compare, Dtype, Node, Severity};
use crate::lang::special::Tails;
use crate::lang::{Int, Key, Real};
use crate::{Error, ErrorKind};

/// One of K categories, numbered from 0.
///
/// The last axis of the parameter runs over the categories, and any axes before it hold independent choices.
#[derive(Clone, Copy, Debug)]
pub struct Categorical {
    parameter: Real,
    is_logit: bool,
}

impl Categorical {
    /// With probabilities that sum to 1.
    #[track_caller]
    pub fn new(probabilities: impl Into<Real>) -> Categorical {
        Categorical::validated(probabilities.into(), false)
    }

    /// With probabilities in proportion to exp(`logits`). A logit of −∞ rules its category out.
    #[track_caller]
    pub fn logit(logits: impl Into<Real>) -> Categorical {
        Categorical::validated(logits.into(), true)
    }

    #[track_caller]
    fn validated(parameter: Real, is_logit: bool) -> Categorical {
        let shape = parameter.0.shape();
        if matches!(shape.last(), None | Some(0)) {
            let message = format!("the parameter of Categorical must be a non-empty vector, but has shape {shape:?}");
            trace::fail(Error::new(ErrorKind::Shape, message).at(Location::caller()));
        }
        Categorical { parameter, is_logit }
    }

    fn count(&self) -> usize {
        last_axis::len(self.parameter.0)
    }

    fn against(&self, batch: &[usize]) -> Node {
        lifted(self.parameter.0, batch.len() + 1)
    }

    /// The logits less the largest, whose exponentials cannot overflow.
    fn shifted_logits(&self, batch: &[usize]) -> Real {
        let logits = self.against(batch);
        Real(logits - last_axis::restored(last_axis::reduce(logits, Binary::Max)))
    }
}

impl Density for Categorical {
    type Value = Int;

    fn batch(&self) -> Batch {
        let mut shape = self.parameter.0.shape();
        shape.pop();
        Batch::new(*self, shape)
    }
}

impl Family for Categorical {
    fn name(&self) -> String {
        "Categorical".to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![]
    }

    fn is_homogeneous(&self) -> bool {
        self.parameter.0.len() == self.count()
    }

    fn support(&self, _: &[usize]) -> Support {
        Support::counts(Some((self.count() as i64 - 1).into()))
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        // A fault in one category need not show in the density of another, so the checks are on whole vectors.
        let parameter = self.against(batch);
        if self.is_logit {
            Domain::Location.check("largest logit", "Categorical", last_axis::reduce(parameter, Binary::Max), visible);
        } else {
            Domain::NonNegative.check(
                "least probability",
                "Categorical",
                last_axis::reduce(parameter, Binary::Min),
                visible,
            );
            Support::check_sum(last_axis::sum(parameter), ErrorKind::Parameter, "the probabilities of Categorical");
        }
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        if !self.is_logit {
            return last_axis::pick(Real(self.against(batch)).ln().0, x);
        }
        let logits = self.shifted_logits(batch);
        last_axis::pick(logits.0, x) - Real(last_axis::sum(logits.exp().0)).ln().0
    }

    fn tails(&self, batch: &[usize], x: Real) -> Tails {
        let logits = if self.is_logit { self.shifted_logits(batch) } else { Real(self.against(batch)).ln() };
        let categories = Real(lifted(Node::iota(self.count()), batch.len() + 1).convert(Dtype::F64));
        let is_lower = categories.le(Real(last_axis::restored(x.0.broadcast(batch))));
        let [lower, upper] = [is_lower, !is_lower].map(|belongs| {
            let terms = belongs.select(logits, f64::NEG_INFINITY);
            let shift = Real(last_axis::reduce(terms.0, Binary::Max).binary(Binary::Max, f64::MIN).with_slopes(&[]));
            shift + Real(last_axis::sum((terms - Real(last_axis::restored(shift.0))).exp().0)).ln()
        });
        Tails::of_logit(lower - upper).clipped(lower.eq(f64::NEG_INFINITY), upper.eq(f64::NEG_INFINITY))
    }

    /// The first category whose running sum reaches a uniform level. That is never one of probability 0.
    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let weights = if self.is_logit { self.shifted_logits(batch).exp().0 } else { self.against(batch) };
        let sums = last_axis::cumulative_sum(weights);
        let level = key.uniform(batch).0 * last_axis::entry(sums, self.count() - 1);
        Some(last_axis::sum(sums.compare(Compare::Lt, last_axis::restored(level)).convert(Dtype::I64)))
    }
}
