//! The multivariate t distribution.

use std::f64::consts::PI;

use super::scale::{Form, Scale};
use super::{at_caller, batch_of, density, ln_rising, per_event};
use crate::dist::parameter::{ln_gamma_draws, Domain};
use crate::dist::site::location_scale::LocationScale;
use crate::dist::site::{lifted, Family};
use crate::dist::support::Joint;
use crate::dist::{last_axis, Support};
use crate::ir::{Node, Severity};
use crate::lang::{Key, Real};

const NAME: &str = "MultiStudentT";

/// Past this squared distance, it is summed from entries that are scaled by [`SHRINK`] so that it cannot overflow.
const FAR: f64 = 1e150;
const SHRINK: f64 = 1e-160;
/// The most by which a draw is stretched, which leaves room to score it.
const WIDEST: f64 = 1e290;

/// Student's t distribution over vectors of length K: proportional to (1 + (x − μ)ᵀ·Σ⁻¹·(x − μ)/ν)^(−(ν + K)/2).
///
/// The location and the matrix are given as for [`MultiNormal`](super::MultiNormal).
#[derive(Clone, Copy, Debug)]
pub struct MultiStudentT {
    nu: Real,
    location: Real,
    scale: Scale,
}

impl MultiStudentT {
    /// With `nu` degrees of freedom, and a symmetric, positive definite `scale` Σ.
    #[track_caller]
    pub fn new(nu: impl Into<Real>, location: impl Into<Real>, scale: impl Into<Real>) -> MultiStudentT {
        at_caller(|| MultiStudentT::of(nu.into(), location.into(), Form::Matrix("scale"), scale.into()))
    }

    /// With Σ = L·Lᵀ, for a lower triangular `factor` L whose diagonal is positive.
    #[track_caller]
    pub fn cholesky(nu: impl Into<Real>, location: impl Into<Real>, factor: impl Into<Real>) -> MultiStudentT {
        at_caller(|| MultiStudentT::of(nu.into(), location.into(), Form::Factor, factor.into()))
    }

    fn of(nu: Real, location: Real, form: Form, matrix: Real) -> MultiStudentT {
        let scale = Scale::new(NAME, form, matrix);
        MultiStudentT { nu, location: scale.suited(location), scale }.validated()
    }

    fn own_shape(&self) -> Vec<usize> {
        batch_of(NAME, &[(self.nu.0, 0), (self.location.0, 1), (self.scale.factor, 2)])
    }

    fn location(&self, batch: &[usize]) -> Real {
        Real(lifted(self.location.0, batch.len() + 1))
    }

    /// The log density of a whitened vector: the term that depends on it, and the constant.
    fn standard_terms(&self, batch: &[usize], z: Real) -> (Real, Real) {
        let (nu, k) = (per_event(self.nu, batch), self.scale.size() as f64);
        let square_of = |z: Real| Real(last_axis::sum(z.powi(2).0));
        let (square, ln_square) = (square_of(z), square_of(z * SHRINK).ln() - 2.0 * SHRINK.ln());
        let tail = square.lt(FAR).select((square / nu).ln_1p(), (ln_square - nu.ln()).softplus());
        let peak = ln_rising(0.5 * nu, (0.5 * k).into()) - 0.5 * k * (nu.ln() + PI.ln());
        (-0.5 * (nu + k) * tail, peak)
    }
}

density!(MultiStudentT, Real);

impl Family for MultiStudentT {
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
        Domain::Positive.check("degrees of freedom", NAME, per_event(self.nu, batch).0, visible);
        Domain::Location.check("location", NAME, self.location(batch).0, visible);
        self.scale.check(batch);
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let (tail, peak) = self.standard_terms(batch, self.scale.whitened(Real(x) - self.location(batch)));
        (tail + (peak - self.scale.ln_determinant(batch))).0
    }

    /// A normal vector over the root of an independent Gamma(ν/2, ν/2) variate.
    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let half = 0.5 * per_event(self.nu, batch);
        let stretch = (0.5 * (half.ln() - ln_gamma_draws(key.child(0), half, batch))).exp().min(WIDEST);
        let noise = self.scale.coloured(key.child(1).normal(&[batch, &self.event_shape()].concat()));
        Some(Support::real().pull_inside((self.location(batch) + noise * Real(last_axis::restored(stretch.0))).0))
    }
}

impl LocationScale for MultiStudentT {
    fn scale(&self) -> Node {
        self.scale.factor
    }

    fn value(&self, batch: &[usize], z: Node) -> Node {
        (self.location(batch) + self.scale.coloured(Real(z))).0
    }

    fn standardized(&self, batch: &[usize], x: Node) -> Node {
        self.scale.whitened(Real(x) - self.location(batch)).0
    }

    fn standard_log_density(&self, batch: &[usize], z: Node) -> Node {
        let (tail, peak) = self.standard_terms(batch, Real(z));
        (tail + peak).0
    }
}
