//! The uniform distribution on a sphere.

use std::f64::consts::{LN_2, PI};

use genjit_kernels::scalar::ln_gamma;

use super::{at_caller, checked_size};
use crate::dist::site::{Batch, Family};
use crate::dist::support::Joint;
use crate::dist::{Density, Support};
use crate::ir::{Node, Severity};
use crate::lang::{Key, Real};

const NAME: &str = "UniformSphere";

/// The uniform distribution over unit vectors of length K. Its density is one over the area, Γ(K/2) / (2π^(K/2)).
#[derive(Clone, Copy, Debug)]
pub struct UniformSphere {
    size: usize,
}

impl UniformSphere {
    /// Over vectors with `size` entries: 2 for a circle.
    #[track_caller]
    pub fn new(size: usize) -> UniformSphere {
        at_caller(|| UniformSphere { size: checked_size(NAME, Joint::UnitVector, size) })
    }
}

impl Density for UniformSphere {
    type Value = Real;

    fn batch(&self) -> Batch {
        Batch::new(*self, vec![])
    }
}

impl Family for UniformSphere {
    fn name(&self) -> String {
        NAME.to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![self.size]
    }

    fn is_homogeneous(&self) -> bool {
        true
    }

    fn support(&self, _: &[usize]) -> Support {
        Support::joint(Joint::UnitVector)
    }

    fn check_parameters(&self, _: &[usize], _: Severity) {}

    fn log_density(&self, _: &[usize], _: Node) -> Node {
        let half = 0.5 * self.size as f64;
        (ln_gamma(half) - LN_2 - half * PI.ln()).into()
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        Some(Joint::UnitVector.constrain(key.normal(&[batch, &[self.size]].concat()).0, self.size).0)
    }
}
