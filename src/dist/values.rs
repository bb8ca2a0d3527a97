//! The supports that users can give their own distributions.

use super::site::lifted;
use super::support::Joint;
use super::Support;
use crate::ir::Node;
use crate::lang::{Int, Real};

/// The support of a [`Custom`](super::Custom) distribution. Bounds are included, are finite, and broadcast to the value's shape.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Values {
    /// Any finite number.
    Real,
    /// Above 0, and not 0 itself.
    Positive,
    /// From a lower bound up.
    Above(Real),
    /// From an upper bound down.
    Below(Real),
    /// From a lower bound to an upper one.
    Between(Real, Real),
    /// Any finite vectors along the last axis, whose entries need not be independent.
    Vector,
    /// Vectors that ascend along the last axis.
    Ordered,
    /// The same, from 0 up.
    PositiveOrdered,
    /// Vectors along the last axis that are not negative and sum to 1.
    Simplex,
    /// Vectors along the last axis that sum to 0. A density is by area on that plane.
    SumToZero,
    /// Vectors along the last axis of length 1. A density is by area on the sphere.
    UnitVector,
    /// Correlation matrices along the last two axes. A density is over the entries below the diagonal.
    Correlation,
    /// Their Cholesky factors. A density is over the entries below the diagonal.
    CorrelationCholesky,
    /// Symmetric, positive definite matrices along the last two axes. A density is over the lower triangle.
    Covariance,
    /// Their Cholesky factors. A density is over the lower triangle.
    CovarianceCholesky,
    /// The integers from 0 up.
    Counts,
    /// The integers from a lower bound to an upper one.
    Integers(Int, Int),
    /// True and false.
    Bool,
}

impl Values {
    pub(super) fn event_rank(self) -> usize {
        let is_vector = matches!(self, Values::Ordered | Values::PositiveOrdered | Values::Simplex);
        self.support(0).joint_set().map_or(is_vector.into(), Joint::event_rank)
    }

    /// Whether values of this shape can lie in the set.
    pub(super) fn suits(self, shape: &[usize]) -> bool {
        let Some(start) = shape.len().checked_sub(self.event_rank()) else { return false };
        let (event, least) = (&shape[start..], self.support(0).joint_set().map_or(0, Joint::least_size));
        event.iter().all(|&len| len == event[0] && len >= least)
    }

    /// For values of the given rank.
    pub(super) fn support(self, rank: usize) -> Support {
        let bound = |bound: Node| Some(lifted(bound, rank));
        match self {
            Values::Real => Support::real(),
            Values::Positive => Support::positive(),
            Values::Above(lower) => Support::bounded(bound(lower.0), None),
            Values::Below(upper) => Support::bounded(None, bound(upper.0)),
            Values::Between(lower, upper) => Support::bounded(bound(lower.0), bound(upper.0)),
            Values::Ordered => Support::real().ordered(),
            Values::PositiveOrdered => Support::non_negative().ordered(),
            Values::Simplex => Support::simplex(),
            Values::Vector => Support::joint(Joint::Vector),
            Values::SumToZero => Support::joint(Joint::SumToZero),
            Values::UnitVector => Support::joint(Joint::UnitVector),
            Values::Correlation => Support::joint(Joint::Correlation),
            Values::CorrelationCholesky => Support::joint(Joint::CorrelationFactor),
            Values::Covariance => Support::joint(Joint::Covariance),
            Values::CovarianceCholesky => Support::joint(Joint::CovarianceFactor),
            Values::Counts => Support::counts(None),
            Values::Integers(lower, upper) => Support::integers(bound(lower.0), bound(upper.0)),
            Values::Bool => Support::boolean(),
        }
    }
}
