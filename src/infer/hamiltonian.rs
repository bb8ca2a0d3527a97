//! Hamiltonian dynamics on a density over a flat vector.
//!
//! Momenta are whitened: with the inverse metric written as L·Lᵀ, a momentum here is Lᵀ times the usual one. It is then
//! standard normal, the kinetic energy is half its squared length, and U-turn checks need no metric.

use crate::ir::{trace, Function, Node, Op, Shared};
use crate::{traced, Bool, Real, Traced};

/// A function `(position) -> (ln density, valid, gradient)`. It is called, not inlined, so it is compiled only once.
pub(super) struct Potential(pub Shared<Function>);

impl Potential {
    /// Every way of leaving the support gives a log density of −∞.
    pub(super) fn at(&self, position: Real) -> Place {
        let results = trace::emit(Op::Call(self.0.clone()), &[position.0], vec![]).unwrap_or(vec![Node::POISON; 3]);
        let (log_density, valid) = (Real(results[0]), Bool(results[1]));
        let log_density = (valid & log_density.is_finite()).select(log_density, f64::NEG_INFINITY);
        Place { position, log_density, gradient: Real(results[2]) }
    }
}

/// A position, with the log density and its gradient there.
#[derive(Clone, Copy, Traced)]
pub(super) struct Place {
    pub position: Real,
    pub log_density: Real,
    pub gradient: Real,
}

#[derive(Clone, Copy, Traced)]
pub(super) struct Point {
    pub place: Place,
    pub momentum: Real,
}

impl Point {
    /// +∞ where the density or its gradient is not finite.
    #[traced]
    pub(super) fn energy(self) -> Real {
        let energy = 0.5 * self.momentum.dot(self.momentum) - self.place.log_density;
        energy.is_nan().select(f64::INFINITY, energy)
    }
}

/// A metric, as the factor L of its inverse: the scale of each coordinate, or a lower triangular matrix.
#[derive(Clone, Copy, Traced)]
pub(super) struct Factor {
    pub scale: Real,
}

impl Factor {
    pub(super) fn is_dense(self) -> bool {
        self.scale.0.rank() == 2
    }
}

pub(super) struct Hamiltonian<'a> {
    pub potential: &'a Potential,
    pub metric: Factor,
}

impl Hamiltonian<'_> {
    /// One step forwards in time, or backwards if `step` is negative.
    pub(super) fn leapfrog(&self, from: Point, step: Real) -> Point {
        if self.metric.is_dense() {
            let lower = self.metric.scale;
            let momentum = from.momentum + 0.5 * step * from.place.gradient.dot(lower);
            let place = self.potential.at(from.place.position + step * lower.dot(momentum));
            return Point { place, momentum: momentum + 0.5 * step * place.gradient.dot(lower) };
        }
        let stride = step * self.metric.scale;
        let momentum = from.momentum + 0.5 * stride * from.place.gradient;
        let place = self.potential.at(from.place.position + stride * momentum);
        Point { place, momentum: momentum + 0.5 * stride * place.gradient }
    }
}
