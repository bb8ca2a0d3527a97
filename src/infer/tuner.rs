//! A gradient sampler as traced code: its state, its transition, and what warm-up does between transitions.

use super::adaptation::{carried_over, search_step_size, DualAverage, Moments};
use super::hamiltonian::{Factor, Place, Potential};
use super::hmc::FixedTrajectory;
use super::metric::inverse_of;
use super::nuts::{OpenTrees, Trajectory};
use super::transition::Transition;
use crate::ir::{Node, Tensor};
use crate::lang::Key;
use crate::posterior::{Chain, Engine, Plan};
use crate::{traced, Bool, Int, Real, Traced};

/// All that the future of the sampler depends on. How a chain is cut into chunks makes no difference.
///
/// Checkpoints hold its arrays in this order, so a change here needs a new version of their format.
#[derive(Clone, Copy, Traced)]
pub(super) struct State {
    // The host reads the first four, by the constants below.
    /// Only as of the start of a chunk, and only if the sampler is the whole chain.
    pub position: Real,
    pub step_size: Real,
    metric: Factor,
    leapfrogs: Int,
    pub iteration: Int,
    pub key: Key,
    dual_average: DualAverage,
    moments: Moments,
}

pub(super) const POSITION: usize = 0;
const STEP_SIZE: usize = 1;
pub(super) const SCALE: usize = 2;
const LEAPFROGS: usize = 3;

/// Gives the density, the chain's place in it, and whether a trajectory can start there.
pub(super) type Locate<'a> = &'a (dyn Fn() -> (Potential, Place, Bool) + Sync);

pub(super) struct Tuner {
    pub plan: Plan,
    pub warmup: usize,
    /// That of the first metric.
    pub factor: Tensor,
}

impl Tuner {
    pub(super) fn dimension(&self) -> usize {
        self.factor.shape()[0]
    }

    pub(super) fn initial(&self, key: Key) -> State {
        let step_size = Real::from(self.plan.step_size.unwrap_or(1.0));
        let metric = Factor { scale: Real(Node::data(self.factor.clone())) };
        State {
            position: Real::zeros(self.dimension()),
            step_size,
            metric,
            leapfrogs: 0.into(),
            iteration: 0.into(),
            key,
            dual_average: DualAverage::starting_at(step_size),
            moments: Moments::empty(metric),
        }
    }

    pub(super) fn open_trees(&self) -> OpenTrees {
        OpenTrees::new(if let Engine::Nuts { max_depth } = self.plan.engine { max_depth } else { 1 }, self.dimension())
    }

    /// Whether a window ends just before `iteration`, and warm-up goes on.
    fn follows_window(&self, iteration: Int) -> Bool {
        let ends = self.plan.windows.iter().skip(1).filter(|&&end| end < self.warmup);
        ends.fold(false.into(), |found, &end| found | iteration.eq(end))
    }

    /// Begins an iteration: takes up a new metric if one is due, and finds a step size for it.
    #[traced]
    pub(super) fn prepare(&self, mut state: State, locate: Locate) -> State {
        let adapts_step: bool = self.plan.step_size.is_none();
        let has_new_metric = self.follows_window(state.iteration);
        if has_new_metric {
            state.metric = state.moments.metric(state.metric);
            state.moments = Moments::empty(state.metric);
        }
        if adapts_step {
            if has_new_metric | (state.iteration == 0) {
                let (potential, place, can_start) = locate();
                if can_start {
                    let (hamiltonian, key) = (potential.under(state.metric), state.key.child(state.iteration).child(0));
                    let (step_size, leapfrogs) =
                        search_step_size(&hamiltonian, place, state.dual_average.settled(), key);
                    state.step_size = step_size;
                    state.dual_average = DualAverage::starting_at(step_size);
                    state.leapfrogs += leapfrogs;
                }
            }
        }
        state
    }

    pub(super) fn transition(
        &self,
        state: State,
        potential: &Potential,
        from: Place,
        open_trees: OpenTrees,
        key: Key,
    ) -> (Transition, OpenTrees) {
        let (hamiltonian, step_size, max_energy_error) =
            (potential.under(state.metric), state.step_size, self.plan.max_energy_error);
        let (steps, max_steps) = match self.plan.engine {
            Engine::Nuts { max_depth } => {
                let trajectory = Trajectory { hamiltonian, max_depth, step_size, max_energy_error };
                return trajectory.transition(from, open_trees, key);
            }
            Engine::Steps { steps } => (Real::from(steps as f64), steps),
            Engine::Length { length, max_steps } => ((length / step_size).round().max(1.0), max_steps),
        };
        let trajectory = FixedTrajectory { hamiltonian, step_size, steps, max_steps, max_energy_error };
        (trajectory.transition(from, key), open_trees)
    }

    /// Whether a transition that was made in `state` met the limit on its depth or its steps.
    pub(super) fn is_limited(&self, state: State, transition: &Transition) -> Bool {
        match self.plan.engine {
            Engine::Nuts { max_depth } => transition.depth.ge(max_depth),
            Engine::Steps { .. } => false.into(),
            Engine::Length { length, max_steps } => {
                transition.leapfrogs.eq(max_steps) & (length / state.step_size).round().gt(max_steps as f64)
            }
        }
    }

    /// Counts a transition, and in warm-up adapts to it. An iteration may have any number of them.
    #[traced]
    pub(super) fn learn(&self, mut state: State, potential: &Potential, transition: &Transition) -> State {
        let adapts_step: bool = self.plan.step_size.is_none();
        if adapts_step {
            if state.iteration < self.warmup {
                let shortfall = self.plan.averaging.target_accept - transition.acceptance;
                state.dual_average = state.dual_average.update(shortfall, &self.plan.averaging);
                state.step_size = state.dual_average.current();
            }
        }
        if let [first, .., last] = self.plan.windows[..] {
            if (first <= state.iteration) & (state.iteration < last) {
                state.moments = state.moments.with_some(transition.draw.place.position, potential.active);
            }
        }
        state.leapfrogs += transition.leapfrogs;
        state
    }

    /// Ends an iteration, and with the last one of warm-up settles the step size.
    #[traced]
    pub(super) fn conclude(&self, mut state: State) -> State {
        let adapts_step: bool = self.plan.step_size.is_none();
        // No iterations are left in which to tune a step size for the metric of a window that ends with warm-up.
        let ends_window: bool = self.plan.windows.last() == Some(&self.warmup);
        state.iteration += 1;
        if state.iteration == self.warmup {
            if adapts_step {
                state.step_size = state.dual_average.settled();
            }
            if ends_window {
                let metric = state.moments.metric(state.metric);
                if adapts_step {
                    state.step_size = carried_over(state.step_size, state.metric, metric);
                }
                state.metric = metric;
            }
        }
        state
    }

    /// Tells a chain what the arrays of a [`State`] have come to.
    pub(super) fn finish(state: &[Tensor], chain: &mut Chain) {
        chain.step_size = state[STEP_SIZE].get(0).to_f64();
        chain.inverse_metric = inverse_of(&state[SCALE]);
        chain.leapfrogs += state[LEAPFROGS].get(0).to_i64() as u64;
    }
}
