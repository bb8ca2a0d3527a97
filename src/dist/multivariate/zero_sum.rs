//! The normal distribution over vectors that sum to zero.

use super::{at_caller, checked_size, density, per_event, per_vector};
use crate::dist::normal::LN_SQRT_TAU;
use crate::dist::parameter::Domain;
use crate::dist::site::location_scale::{ln_standard_normal, LocationScale};
use crate::dist::site::Family;
use crate::dist::support::Joint;
use crate::dist::{last_axis, Support};
use crate::ir::{Node, Severity};
use crate::lang::{Key, Real};

const NAME: &str = "ZeroSumNormal";

/// K independent normal variates, given that they sum to zero: exp(−Σxᵢ²/2σ²) / (σ√(2π))^(K − 1), by area on that plane.
///
/// Each entry has variance σ²·(1 − 1/K).
#[derive(Clone, Copy, Debug)]
pub struct ZeroSumNormal {
    scale: Real,
    size: usize,
}

impl ZeroSumNormal {
    /// Over vectors of length `size`. An array of scales gives independent vectors.
    #[track_caller]
    pub fn new(scale: impl Into<Real>, size: usize) -> ZeroSumNormal {
        at_caller(|| {
            ZeroSumNormal { scale: scale.into(), size: checked_size(NAME, Joint::SumToZero, size) }.validated()
        })
    }

    fn own_shape(&self) -> Vec<usize> {
        self.scale.0.shape()
    }

    fn dimension(&self) -> usize {
        self.size - 1
    }
}

density!(ZeroSumNormal, Real);

impl Family for ZeroSumNormal {
    fn name(&self) -> String {
        NAME.to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![self.size]
    }

    fn is_homogeneous(&self) -> bool {
        self.has_one_law()
    }

    fn support(&self, _: &[usize]) -> Support {
        Support::joint(Joint::SumToZero)
    }

    fn location_scale(&self) -> Option<&dyn LocationScale> {
        Some(self)
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        Domain::Scale.check("scale", NAME, per_event(self.scale, batch).0, visible);
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let square = Real(last_axis::sum((Real(x) * per_vector(self.scale, batch).recip()).powi(2).0));
        (-0.5 * square - self.dimension() as f64 * (per_event(self.scale, batch).ln() + LN_SQRT_TAU)).0
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        Some(self.value(batch, key.normal(&[batch, &[self.dimension()]].concat()).0))
    }
}

impl LocationScale for ZeroSumNormal {
    fn scale(&self) -> Node {
        self.scale.0
    }

    fn value(&self, batch: &[usize], z: Node) -> Node {
        per_vector(self.scale, batch).0 * Joint::SumToZero.constrain(z, self.size).0
    }

    fn standardized(&self, batch: &[usize], x: Node) -> Node {
        self.support(batch).unconstrain(x / per_vector(self.scale, batch).0)
    }

    fn standard_log_density(&self, _: &[usize], z: Node) -> Node {
        ln_standard_normal(z)
    }
}
