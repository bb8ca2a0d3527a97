//! Hamiltonian dynamics on a density over a flat vector.
//!
//! Momenta are whitened: with the inverse metric written as L·Lᵀ, a momentum here is Lᵀ times the usual one. It is then
//! standard normal, the kinetic energy is half its squared length, and U-turn checks need no metric.

use crate::ir::{trace, Function, Node, Op, Shared};
use crate::lang::Key;
use crate::{traced, Bool, Real, Traced};

/// A density with its gradient.
#[derive(Clone)]
pub(super) struct Potential {
    /// `(position, context…) -> (ln density, valid, gradient)`. It is called, not inlined, so it is compiled only once.
    pub function: Shared<Function>,
    pub context: Vec<Node>,
    /// Flags for the coordinates that exist, unless all do. The others have no momentum, and stay where they are.
    pub active: Option<Bool>,
}

impl Potential {
    pub(super) fn new(function: Shared<Function>) -> Potential {
        Potential { function, context: vec![], active: None }
    }

    pub(super) fn under(&self, mut metric: Factor) -> Hamiltonian<'_> {
        if let Some(active) = self.active {
            let n = active.len();
            let is_kept = if metric.is_dense() { active.reshape([n, 1]) & active.reshape([1, n]) } else { active };
            metric.scale = is_kept.select(metric.scale, 0.0);
        }
        Hamiltonian { potential: self, metric }
    }

    /// Every way of leaving the support gives a log density of −∞.
    pub(super) fn at(&self, position: Real) -> Place {
        let args = [&[position.0], &self.context[..]].concat();
        let results = trace::emit(Op::Call(self.function.clone()), &args, vec![]).unwrap_or(vec![Node::POISON; 3]);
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
    /// A place with a fresh momentum.
    pub(super) fn launch(&self, place: Place, key: Key) -> Point {
        let momentum = key.normal(&place.position.shape());
        Point { place, momentum: self.potential.active.map_or(momentum, |active| active.select(momentum, 0.0)) }
    }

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
