//! Distributions whose events are single numbers.

use std::f64::consts::LN_2;
use std::panic::Location;

use super::parameter::Domain;
use super::site::location_scale::LocationScale;
use super::site::{lifted, Batch, Family, Outcome};
use super::Support;
use crate::ir::{trace, Dtype, Node, Severity};
use crate::lang::special::Tails;
use crate::lang::{Key, Kind, Leaf, Real};

pub(super) type Parameters<'a> = Vec<(&'static str, Domain, &'a mut Node)>;

/// The methods after `parameters` are called on a copy whose parameters broadcast against the value.
pub(super) trait Univariate: Copy + Send + Sync + 'static {
    type Value: Outcome;
    const NAME: &'static str;
    /// Whether its parameters "location" and "scale" shift and stretch the value in unconstrained space.
    const IS_LOCATION_SCALE: bool = false;

    fn parameters(&mut self) -> Parameters<'_>;

    /// Checks what the domains of single parameters do not express.
    fn check_jointly(&self) {}

    fn support(&self) -> Support;

    /// Terms that depend only on the parameters, or only on `x`, should be separate subexpressions: the optimiser
    /// computes those once, but does not reassociate.
    fn log_density(&self, x: Self::Value) -> Real;

    /// The log CDF and its complement. `x` is a value of the distribution, and not the greatest.
    fn tails(&self, x: Real) -> Tails;

    /// The inverse of `tails`, if it has a closed form.
    fn quantile(&self, _: Tails) -> Option<Real> {
        None
    }

    /// A result that rounds onto a bound, or overflows, is moved just inside the support afterwards.
    fn draw(&self, key: Key, shape: &[usize]) -> Option<Self::Value>;

    /// Ends a constructor: fails the trace at the caller's line unless the parameters broadcast together.
    #[track_caller]
    fn validated(self) -> Self {
        trace::pinned(Location::caller(), || self.own_shape());
        self
    }

    fn own_shape(mut self) -> Vec<usize> {
        let shapes = self.parameters().into_iter().map(|(_, _, node)| node.shape());
        common_shape(&format!("the parameters of {}", Self::NAME), shapes)
    }

    fn into_batch(self) -> Batch {
        Batch::new(self, self.own_shape())
    }

    fn against(mut self, batch: &[usize]) -> Self {
        self.parameters().into_iter().for_each(|(_, _, node)| *node = lifted(*node, batch.len()));
        self
    }
}

/// The shape to which `shapes` broadcast. If there is none, the trace fails and names `whose` they are.
pub(super) fn common_shape(whose: &str, shapes: impl IntoIterator<Item = Vec<usize>>) -> Vec<usize> {
    Node::common_shape(shapes).unwrap_or_else(|error| {
        trace::fail(crate::Error::new(error.kind(), format!("in {whose}, {error}")));
        vec![]
    })
}

/// The tails at any `x`, from a formula that holds for the values of `support` below the greatest.
pub(super) fn tails_within(support: &Support, x: Real, formula: impl FnOnce(Real) -> Tails) -> Tails {
    let [least, greatest] = support.limits();
    let (x, is_below) = if support.dtype() == Dtype::F64 { (x, x.le(least)) } else { (x.floor(), x.lt(least)) };
    formula(x).clipped(is_below, x.ge(greatest))
}

/// The tails at z of a distribution that is symmetric about 0, from those of its absolute value. At 0 they come from the
/// log density there, `ln_peak`, since the folded ones have no slope.
pub(super) fn unfolded(z: Real, ln_peak: Real, folded: impl FnOnce(Real) -> Tails) -> Tails {
    let is_lower = z.lt(0.0);
    let size = is_lower.select(-z, z);
    Tails::of_side(is_lower, size.lt(1e-200).select(-2.0 * size * ln_peak.exp(), folded(size).upper) - LN_2)
}

impl<U: Univariate> Family for U {
    fn name(&self) -> String {
        U::NAME.to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![]
    }

    fn is_homogeneous(&self) -> bool {
        self.own_shape().iter().all(|&len| len == 1)
    }

    fn support(&self, batch: &[usize]) -> Support {
        Univariate::support(&self.against(batch))
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        let mut this = self.against(batch);
        this.parameters().into_iter().for_each(|(name, domain, node)| domain.check(name, U::NAME, *node, visible));
        this.check_jointly();
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        Univariate::log_density(&self.against(batch), U::Value::from_leaf(Leaf(x))).0
    }

    fn location_scale(&self) -> Option<&dyn LocationScale> {
        U::IS_LOCATION_SCALE.then_some(self)
    }

    fn tails(&self, batch: &[usize], x: Real) -> Tails {
        tails_within(&Family::support(self, batch), x, |x| Univariate::tails(&self.against(batch), x))
    }

    fn quantile(&self, batch: &[usize], tails: Tails) -> Option<Real> {
        Univariate::quantile(&self.against(batch), tails)
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let draws = Univariate::draw(&self.against(batch), key, batch)?;
        Some(Family::support(self, batch).pull_inside(draws.leaf().0))
    }
}

/// Implements [`Density`](super::Density) for a [`Univariate`].
macro_rules! density {
    ($Family:ident, $Value:ident) => {
        impl super::Density for $Family {
            type Value = $Value;

            fn batch(&self) -> super::site::Batch {
                self.into_batch()
            }
        }
    };
}

pub(super) use density;
