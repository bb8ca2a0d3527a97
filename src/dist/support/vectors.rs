//! The maps to vectors that sum to zero, and to unit vectors.

use std::f64::consts::LN_2;

use genjit_kernels::scalar::ln_gamma;

use crate::dist::last_axis::{self, joined, part, restored};
use crate::ir::Law;
use crate::ir::Node;
use crate::lang::Key;
use crate::lang::Real;

/// The length of the free vector behind a unit vector in K dimensions is χ with K and this many degrees of freedom. With
/// K alone it often comes near the origin, where the direction turns so fast that trajectories diverge.
const CLEARANCE: f64 = 8.0;

/// The reflection that takes the last axis to −(1, …, 1)/√K. It keeps distances, so its Jacobian is 1.
pub(super) fn zero_sum(free: Node) -> Node {
    let (k, sum) = (last_axis::len(free) as f64 + 1.0, restored(last_axis::sum(free)));
    joined(free - sum * (k + k.sqrt()).recip(), sum * -k.sqrt().recip())
}

pub(super) fn free_zero_sum(x: Node) -> Node {
    let k = last_axis::len(x).max(1);
    part(x, 0..k - 1) - part(x, k - 1..k) * (1.0 + (k as f64).sqrt()).recip()
}

pub(super) fn length(x: Node) -> Node {
    Real(last_axis::sum(x * x)).sqrt().0
}

/// u/|u|. In place of a Jacobian stands the density of r = |u|, over the area r^(K − 1) by which the sphere grows.
pub(super) fn direction(free: Node) -> (Node, Node) {
    let half = 0.5 * (last_axis::len(free) as f64 + CLEARANCE);
    let square = Real(last_axis::sum(free * free));
    let ln_radial = 0.5 * CLEARANCE * square.ln() - 0.5 * square - ((half - 1.0) * LN_2 + ln_gamma(half));
    (free / restored(square.sqrt().0), ln_radial.0)
}

/// The point at the typical distance along each direction.
pub(super) fn free_direction(x: Node) -> Node {
    x * (last_axis::len(x) as f64 + CLEARANCE).sqrt()
}

/// The point at a distance drawn from its density, under which r²/2 is a gamma variate.
pub(super) fn random_free_direction(x: Node, key: Key) -> Node {
    let (half, shape) = (0.5 * (last_axis::len(x) as f64 + CLEARANCE), x.shape());
    let ln_half_square = Real(key.draw(Law::LnGamma, &[half.into()], &shape[..shape.len().saturating_sub(1)]));
    x * restored((0.5 * (ln_half_square + LN_2)).exp().0)
}
