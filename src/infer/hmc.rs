//! Hamiltonian Monte Carlo with a set number of steps, whose last point is accepted by the Metropolis rule.

use super::hamiltonian::{Hamiltonian, Place};
use super::transition::{Proposal, Transition};
use crate::lang::Key;
use crate::{traced, Bool, Int, Real};

pub(super) struct FixedTrajectory<'a> {
    pub hamiltonian: Hamiltonian<'a>,
    pub step_size: Real,
    /// The sd of the first momentum, which is 1 except in warm-up.
    pub speed: Real,
    /// A whole number, at least 1.
    pub steps: Real,
    pub max_steps: usize,
    pub max_energy_error: f64,
}

impl FixedTrajectory<'_> {
    /// Only an infinite energy ends a trajectory early, since the reverse trajectory would meet it too. A finite rise is
    /// measured from the start, so rejecting for it would break detailed balance; it is only reported.
    #[traced]
    pub(super) fn transition(&self, from: Place, key: Key) -> Transition {
        let (_, initial_energy, [forwards, _]) =
            self.hamiltonian.launch(from, self.step_size, self.speed, key.child(0));
        let mut heading = forwards;
        let mut place = from;
        let mut energy = initial_energy;
        let mut diverged = Bool::from(false);
        let mut leapfrogs = 0;
        #[max(self.max_steps)]
        while energy.is_finite() & (Real::from(leapfrogs) < self.steps) & (leapfrogs < self.max_steps) {
            let (arrived, new_energy, next, ()) = self.hamiltonian.leapfrog(heading, |_| ());
            (place, energy, heading) = (arrived, new_energy, next);
            diverged |= energy - initial_energy > self.max_energy_error;
            leapfrogs += 1;
        }
        let acceptance = (initial_energy - energy).min(0.0).exp();
        let mut draw = Proposal { place: from, energy: initial_energy };
        if key.child(1).uniform(&[]) < acceptance {
            draw = Proposal { place, energy };
        }
        Transition { draw, depth: Int::from(0), leapfrogs, acceptance, diverged, end: place }
    }
}
