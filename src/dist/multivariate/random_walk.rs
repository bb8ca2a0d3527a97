//! The Gaussian random walk.

use super::{at_caller, batch_of, checked_size, density, per_event, per_vector};
use crate::dist::last_axis::{self, cumulative_sum, joined, part};
use crate::dist::normal::ln_normal;
use crate::dist::parameter::Domain;
use crate::dist::site::location_scale::{ln_standard_normal, LocationScale};
use crate::dist::site::Family;
use crate::dist::support::Joint;
use crate::dist::Support;
use crate::ir::{Node, Severity};
use crate::lang::{Key, Real};

const NAME: &str = "GaussianRandomWalk";

/// The positions after each of a number of independent normal steps: xₜ ~ Normal(xₜ₋₁ + drift, scale).
///
/// Each parameter is one number for a whole walk; arrays of them give independent walks.
#[derive(Clone, Copy, Debug)]
pub struct GaussianRandomWalk {
    scale: Real,
    drift: Real,
    start: Real,
    steps: usize,
}

impl GaussianRandomWalk {
    /// A vector of `steps` positions, from a start at 0 and with no drift.
    #[track_caller]
    pub fn new(scale: impl Into<Real>, steps: usize) -> GaussianRandomWalk {
        at_caller(|| {
            let steps = checked_size(NAME, Joint::Vector, steps);
            GaussianRandomWalk { scale: scale.into(), drift: 0.0.into(), start: 0.0.into(), steps }
        })
    }

    /// Sets the mean of a step.
    #[track_caller]
    pub fn drift(self, drift: impl Into<Real>) -> GaussianRandomWalk {
        at_caller(|| GaussianRandomWalk { drift: drift.into(), ..self }.validated())
    }

    /// Sets the position before the first step, which is not part of the value.
    #[track_caller]
    pub fn start(self, start: impl Into<Real>) -> GaussianRandomWalk {
        at_caller(|| GaussianRandomWalk { start: start.into(), ..self }.validated())
    }

    fn own_shape(&self) -> Vec<usize> {
        batch_of(NAME, &[self.scale, self.drift, self.start].map(|parameter| (parameter.0, 0)))
    }

    fn against(&self, batch: &[usize]) -> [Real; 3] {
        [self.scale, self.drift, self.start].map(|parameter| per_vector(parameter, batch))
    }

    /// The steps, less the drift.
    fn innovations(&self, batch: &[usize], x: Node) -> Real {
        let [_, drift, start] = self.against(batch);
        Real(x - part(joined(start.0.broadcast(&[batch, &[1]].concat()), x), 0..self.steps)) - drift
    }
}

density!(GaussianRandomWalk, Real);

impl Family for GaussianRandomWalk {
    fn name(&self) -> String {
        NAME.to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![self.steps]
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
        let visible = if self.steps == 0 { Severity::Rejects } else { visible };
        Domain::Scale.check("scale", NAME, per_event(self.scale, batch).0, visible);
        Domain::Location.check("drift", NAME, per_event(self.drift, batch).0, visible);
        Domain::Location.check("start", NAME, per_event(self.start, batch).0, visible);
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        last_axis::sum(ln_normal(self.innovations(batch, x), per_vector(self.scale, batch), 0.0).0)
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let [scale, drift, start] = self.against(batch);
        let inside = |x: Real| Support::real().pull_inside(x.0);
        let steps = inside(drift + scale * key.normal(&[batch, &[self.steps]].concat()));
        Some(inside(start + Real(cumulative_sum(steps))))
    }
}

impl LocationScale for GaussianRandomWalk {
    fn scale(&self) -> Node {
        self.scale.0
    }

    fn value(&self, batch: &[usize], z: Node) -> Node {
        let [scale, drift, start] = self.against(batch);
        start.0 + cumulative_sum((drift + scale * Real(z)).0)
    }

    fn standardized(&self, batch: &[usize], x: Node) -> Node {
        (self.innovations(batch, x) / per_vector(self.scale, batch)).0
    }

    fn standard_log_density(&self, _: &[usize], z: Node) -> Node {
        ln_standard_normal(z)
    }
}
