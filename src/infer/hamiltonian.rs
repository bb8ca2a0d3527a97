//! Hamiltonian dynamics on a density over a flat vector.
//!
//! Momenta are whitened: with the inverse metric written as L·Lᵀ, a momentum here is Lᵀ times the usual one. It is then
//! standard normal, the kinetic energy is half its squared length, and U-turn checks need no metric.

use super::control::Routine;
use crate::ir::{branch, trace, Function, Node, Op, Shared};
use crate::lang::{nodes_of, with_nodes, Key};
use crate::{Bool, Real, Traced};

/// A density with its gradient.
#[derive(Clone)]
pub(super) struct Potential {
    /// `(position, context…) -> (ln density, valid, gradient)`. It is called, not inlined, so it is compiled only once.
    pub function: Shared<Function>,
    pub context: Vec<Node>,
    /// Whether other moves may change the context between transitions.
    pub varies: bool,
    /// Flags for the coordinates that exist, unless all do. The others have no momentum, and stay where they are.
    pub active: Option<Bool>,
}

impl Potential {
    pub(super) fn new(function: Shared<Function>) -> Potential {
        Potential { function, context: vec![], varies: false, active: None }
    }

    /// Only a potential whose coordinates all exist may have a correction.
    pub(super) fn under(&self, mut metric: Factor, correction: Correction) -> Hamiltonian<'_> {
        if let Some(active) = self.active {
            let n = active.len();
            let is_kept = if metric.is_dense() { active.reshape([n, 1]) & active.reshape([1, n]) } else { active };
            metric.scale = is_kept.select(metric.scale, 0.0);
        }
        let sandwich = (!correction.directions.is_empty()).then(|| {
            let [u, c, x] = [correction.directions, correction.core, metric.scale].map(Real::shape);
            Routine::new("sandwich", [&u, &c, &x], |[u, c, x]| c.dot(u.dot(x)).dot(u))
        });
        Hamiltonian { potential: self, metric, correction, sandwich }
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

impl Place {
    /// +∞ where the density or its gradient is not finite.
    fn energy(self, momentum: Real) -> Real {
        let energy = 0.5 * momentum.dot(momentum) - self.log_density;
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

/// What a diagonal factor D may give way to: D·(I + Uᵀ·C·U) for the `directions` U and the `core` C. With no directions
/// the core is the whole factor, and with no core there is no correction.
#[derive(Clone, Copy, Traced)]
pub(super) struct Correction {
    pub is_used: Bool,
    pub directions: Real,
    pub core: Real,
}

impl Correction {
    pub(super) fn none() -> Correction {
        Correction { is_used: false.into(), directions: Real::zeros([0, 0]), core: Real::zeros([0, 0]) }
    }
}

/// A factor in the form in which it multiplies.
#[derive(Clone, Copy)]
enum Root<'a> {
    Diagonal(Real),
    Dense(Real),
    LowRank { scale: Real, directions: Real, core: Real, sandwich: &'a Routine<3> },
}

impl Root<'_> {
    /// `step`·L·`momentum`.
    fn drift(self, momentum: Real, step: Real) -> Real {
        match self {
            Root::Diagonal(scale) => step * (scale * momentum),
            Root::Dense(matrix) => step * matrix.dot(momentum),
            Root::LowRank { scale, directions, core, sandwich } => {
                step * (scale * (momentum + sandwich.call([directions, core, momentum])))
            }
        }
    }

    /// ½·`step`·Lᵀ·`gradient`.
    fn kick(self, gradient: Real, step: Real) -> Real {
        let force = match self {
            Root::Diagonal(scale) => scale * gradient,
            Root::Dense(matrix) => gradient.dot(matrix),
            Root::LowRank { scale, directions, core, sandwich } => {
                let scaled = scale * gradient;
                scaled + sandwich.call([directions, core.t(), scaled])
            }
        };
        0.5 * step * force
    }

    fn heading(self, from: Place, momentum: Real, step: Real) -> Heading {
        Heading { position: from.position + self.drift(momentum, step), momentum, step }
    }
}

/// A leapfrog step that is under way: all but the last kick has been made.
///
/// That kick and the start of the next step read the same arrays, so cutting the steps here makes them one pass.
#[derive(Clone, Copy, Traced)]
pub(super) struct Heading {
    position: Real,
    momentum: Real,
    /// Negative if it goes backwards in time.
    step: Real,
}

pub(super) struct Hamiltonian<'a> {
    potential: &'a Potential,
    metric: Factor,
    correction: Correction,
    /// `(U, C, x) -> Uᵀ·C·U·x`, if the correction has directions.
    sandwich: Option<Routine<3>>,
}

impl Hamiltonian<'_> {
    /// Traces `job` for the metric and for its correction, which so costs nothing while it is not used.
    fn with_root<T: Traced>(&self, job: impl Fn(Root) -> T) -> T {
        let (scale, Correction { is_used, directions, core }) = (self.metric.scale, self.correction);
        let plain = if self.metric.is_dense() { Root::Dense(scale) } else { Root::Diagonal(scale) };
        if core.is_empty() {
            return job(plain);
        }
        let low_rank = |sandwich| Root::LowRank { scale, directions, core, sandwich };
        let corrected = self.sandwich.as_ref().map_or(Root::Dense(core), low_rank);
        let arms = branch(is_used.0, |is_used| nodes_of(&job(if is_used { corrected } else { plain })));
        with_nodes(&T::poisoned(), &arms)
    }

    /// Draws a momentum with the sd `speed`. Gives it, the energy, and the first steps forwards and backwards.
    pub(super) fn launch(&self, from: Place, step_size: Real, speed: Real, key: Key) -> (Real, Real, [Heading; 2]) {
        let momentum = speed * key.normal(&from.position.shape());
        let momentum = self.potential.active.map_or(momentum, |active| active.select(momentum, 0.0));
        let (energy, headings) = self.depart(from, momentum, step_size);
        (momentum, energy, headings)
    }

    /// Likewise, with a given momentum.
    pub(super) fn depart(&self, from: Place, momentum: Real, step_size: Real) -> (Real, [Heading; 2]) {
        self.with_root(|root| {
            let kick = root.kick(from.gradient, step_size);
            let ways = [(momentum + kick, step_size), (momentum - kick, -step_size)];
            (from.energy(momentum), ways.map(|(momentum, step)| root.heading(from, momentum, step)))
        })
    }

    /// Ends a step. Gives where it arrives, the energy there, the next step, and what `keep` makes of the momentum.
    pub(super) fn leapfrog<T: Traced>(&self, heading: Heading, keep: impl Fn(Real) -> T) -> (Place, Real, Heading, T) {
        let place = self.potential.at(heading.position);
        let (energy, next, kept) = self.with_root(|root| {
            let kick = root.kick(place.gradient, heading.step);
            let momentum = heading.momentum + kick;
            (place.energy(momentum), root.heading(place, momentum + kick, heading.step), keep(momentum))
        });
        (place, energy, next, kept)
    }
}
