//! The multivariate normal distribution.

use super::scale::{Form, Scale};
use super::{at_caller, batch_of, density};
use crate::dist::normal::LN_SQRT_TAU;
use crate::dist::parameter::Domain;
use crate::dist::site::location_scale::{ln_standard_normal, LocationScale};
use crate::dist::site::{lifted, Family};
use crate::dist::support::Joint;
use crate::dist::{last_axis, Support};
use crate::ir::{Node, Severity};
use crate::lang::{Key, Real};

const NAME: &str = "MultiNormal";

/// The normal distribution over vectors: exp(−(x − μ)ᵀ·Σ⁻¹·(x − μ)/2) / √det(2πΣ).
///
/// The location μ is a vector, a matrix with a row for each of several vectors, or one number for every entry. Vectors
/// that share a matrix share its factorisation.
#[derive(Clone, Copy, Debug)]
pub struct MultiNormal {
    location: Real,
    scale: Scale,
}

impl MultiNormal {
    /// With a symmetric, positive definite `covariance` Σ.
    #[track_caller]
    pub fn new(location: impl Into<Real>, covariance: impl Into<Real>) -> MultiNormal {
        at_caller(|| MultiNormal::of(location.into(), Form::Matrix("covariance"), covariance.into()))
    }

    /// With Σ = L·Lᵀ, for a lower triangular `factor` L whose diagonal is positive.
    #[track_caller]
    pub fn cholesky(location: impl Into<Real>, factor: impl Into<Real>) -> MultiNormal {
        at_caller(|| MultiNormal::of(location.into(), Form::Factor, factor.into()))
    }

    /// With a symmetric, positive definite `precision` Σ⁻¹.
    #[track_caller]
    pub fn precision(location: impl Into<Real>, precision: impl Into<Real>) -> MultiNormal {
        at_caller(|| MultiNormal::of(location.into(), Form::Precision, precision.into()))
    }

    fn of(location: Real, form: Form, matrix: Real) -> MultiNormal {
        let scale = Scale::new(NAME, form, matrix);
        MultiNormal { location: scale.suited(location), scale }.validated()
    }

    fn own_shape(&self) -> Vec<usize> {
        batch_of(NAME, &[(self.location.0, 1), (self.scale.factor, 2)])
    }

    fn location(&self, batch: &[usize]) -> Real {
        Real(lifted(self.location.0, batch.len() + 1))
    }
}

density!(MultiNormal, Real);

impl Family for MultiNormal {
    fn name(&self) -> String {
        NAME.to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![self.scale.size()]
    }

    fn is_homogeneous(&self) -> bool {
        self.has_one_law()
    }

    fn support(&self, _: &[usize]) -> Support {
        Support::joint(Joint::Vector)
    }

    fn location_scale(&self) -> Option<&dyn LocationScale> {
        Some(self)
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        Domain::Location.check("location", NAME, self.location(batch).0, visible);
        self.scale.check(batch);
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let square = Real(last_axis::sum(self.scale.whitened(Real(x) - self.location(batch)).powi(2).0));
        (-0.5 * square - (self.scale.ln_determinant(batch) + self.scale.size() as f64 * LN_SQRT_TAU)).0
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let noise = self.scale.coloured(key.normal(&[batch, &self.event_shape()].concat()));
        Some(Support::real().pull_inside((self.location(batch) + noise).0))
    }
}

impl LocationScale for MultiNormal {
    fn scale(&self) -> Node {
        self.scale.factor
    }

    fn value(&self, batch: &[usize], z: Node) -> Node {
        (self.location(batch) + self.scale.coloured(Real(z))).0
    }

    fn standardized(&self, batch: &[usize], x: Node) -> Node {
        self.scale.whitened(Real(x) - self.location(batch)).0
    }

    fn standard_log_density(&self, _: &[usize], z: Node) -> Node {
        ln_standard_normal(z)
    }
}
