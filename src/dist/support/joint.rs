//! The sets of real vectors and matrices that have no bounds on single entries.

use super::{matrices, vectors};
use crate::dist::last_axis;
use crate::ir::{by_precision, Evidence, Node};
use crate::lang::linalg::{matrix, Rule};
use crate::lang::Real;

/// How far an observation may be from an equality that its support requires.
pub(super) fn tolerance() -> f64 {
    by_precision(1e-8, 1e-4)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::dist) enum Joint {
    Vector,
    SumToZero,
    UnitVector,
    Correlation,
    CorrelationFactor,
    Covariance,
    CovarianceFactor,
}

impl Joint {
    pub(in crate::dist) fn describe(self) -> &'static str {
        match self {
            Joint::Vector => "a real vector",
            Joint::SumToZero => "a vector that sums to zero",
            Joint::UnitVector => "a unit vector",
            Joint::Correlation => "a correlation matrix",
            Joint::CorrelationFactor => "the Cholesky factor of a correlation matrix",
            Joint::Covariance => "a covariance matrix",
            Joint::CovarianceFactor => "the Cholesky factor of a covariance matrix",
        }
    }

    pub(in crate::dist) fn event_rank(self) -> usize {
        match self {
            Joint::Vector | Joint::SumToZero | Joint::UnitVector => 1,
            Joint::Correlation | Joint::CorrelationFactor | Joint::Covariance | Joint::CovarianceFactor => 2,
        }
    }

    /// The least length of an event's axes. The two unit vectors of length 1 have no path between them.
    pub(in crate::dist) fn least_size(self) -> usize {
        match self {
            Joint::Vector => 0,
            Joint::UnitVector => 2,
            _ => 1,
        }
    }

    pub(super) fn free_shape(self, shape: &[usize]) -> Vec<usize> {
        let (batch, event) = shape.split_at(shape.len().saturating_sub(self.event_rank()));
        let k = event.last().copied().unwrap_or(1);
        let below = k.saturating_mul(k.saturating_sub(1)) / 2;
        let len = match self {
            Joint::Vector | Joint::UnitVector => k,
            Joint::SumToZero => k.saturating_sub(1),
            Joint::Correlation | Joint::CorrelationFactor => below,
            Joint::Covariance | Joint::CovarianceFactor => below.saturating_add(k),
        };
        [batch, &[len]].concat()
    }

    /// The value, whose last axis has length `k`, and ln |Jacobian| for each event.
    pub(in crate::dist) fn constrain(self, free: Node, k: usize) -> (Node, Node) {
        let nothing = || Node::from(0.0).broadcast(&matrix::leading(free, 1));
        match self {
            Joint::Vector => (free, nothing()),
            Joint::SumToZero => (vectors::zero_sum(free), nothing()),
            Joint::UnitVector => vectors::direction(free),
            Joint::Correlation => matrices::correlation(free, k),
            Joint::CorrelationFactor => matrices::correlation_factor(free, k),
            Joint::Covariance => matrices::covariance(free, k),
            Joint::CovarianceFactor => matrices::covariance_factor(free, k),
        }
    }

    pub(super) fn unconstrain(self, x: Node) -> Node {
        match self {
            Joint::Vector => x,
            Joint::SumToZero => vectors::free_zero_sum(x),
            Joint::UnitVector => vectors::free_direction(x),
            Joint::Correlation => matrices::free_correlation_factor(matrix::cholesky(x)),
            Joint::CorrelationFactor => matrices::free_correlation_factor(x),
            Joint::Covariance => matrices::free_covariance_factor(matrix::cholesky(x)),
            Joint::CovarianceFactor => matrices::free_covariance_factor(x),
        }
    }

    /// What a value must satisfy, besides being finite.
    pub(super) fn rules(self, x: Node) -> Vec<Rule> {
        let is_one = |found: Node, complaint| Rule::new(Real(found - 1.0).abs().le(tolerance()).0, &[found], complaint);
        let definite = || Rule::positive_definite(x, matrix::cholesky(x));
        match self {
            Joint::Vector => vec![],
            Joint::SumToZero => {
                let (sum, size) = (last_axis::sum(x), last_axis::sum(Real(x).abs().0));
                let holds = Real(sum).abs().le(Real(size * tolerance()));
                vec![Rule::new(holds.0, &[sum], |found| missed("sum to 0", "sums to", found))]
            }
            Joint::UnitVector => {
                vec![is_one(vectors::length(x), |found| missed("have length 1", "has length", found))]
            }
            Joint::Correlation => {
                let unit = is_one(matrix::diagonal(x), |found| missed("have 1 on its diagonal", "has", found));
                [unit].into_iter().chain(definite()).collect()
            }
            Joint::CorrelationFactor => {
                let unit = is_one(vectors::length(x), |found| missed("have rows of length 1", "one has length", found));
                vec![Rule::cholesky_factor(x), unit]
            }
            Joint::Covariance => definite().into(),
            Joint::CovarianceFactor => vec![Rule::cholesky_factor(x)],
        }
    }
}

fn missed(requirement: &str, verb: &str, found: &Evidence) -> String {
    format!("{requirement}, to a precision of {:e}, but {verb} {}", tolerance(), found.values[0])
}
