//! A gradient sampler as traced code: its state, its transition, and what warm-up does between transitions.

use super::adaptation::{carried_over, search_step_size, DualAverage, Moments};
use super::annealing::temperature;
use super::fisher::{first_metric, Estimate, Fisher};
use super::hamiltonian::{Correction, Factor, Place, Potential};
use super::hmc::FixedTrajectory;
use super::metric::{corrected_inverse, inverse_of};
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
    // The host reads the first five, by the constants below.
    /// Only as of the start of a chunk, and only if the sampler is the whole chain.
    pub position: Real,
    pub step_size: Real,
    metric: Factor,
    leapfrogs: Int,
    correction: Correction,
    pub iteration: Int,
    pub key: Key,
    /// See [`Trajectory::least_level`].
    least_level: Int,
    /// The highest log density of a draw so far.
    peak: Real,
    dual_average: DualAverage,
    /// Of these two, the one that is not in use is empty.
    moments: Moments,
    estimate: Estimate,
}

pub(super) const POSITION: usize = 0;
pub(super) const STEP_SIZE: usize = 1;
pub(super) const SCALE: usize = 2;
const LEAPFROGS: usize = 3;
const CORRECTION: usize = 4;

/// What the arrays at those places are called in an export.
pub(super) const ROLES: [(usize, &str); 7] = [
    (POSITION, "position"),
    (STEP_SIZE, "step_size"),
    (SCALE, "scale"),
    (LEAPFROGS, "leapfrogs"),
    (CORRECTION, "is_corrected"),
    (CORRECTION + 1, "directions"),
    (CORRECTION + 2, "core"),
];

/// Gives the density, the chain's place in it, and whether a trajectory can start there.
pub(super) type Locate<'a> = &'a (dyn Fn() -> (Potential, Place, Bool) + Sync);

pub(super) struct Tuner {
    pub plan: Plan,
    pub warmup: usize,
    /// That of the first metric.
    pub factor: Tensor,
    /// The directions and the core of a given correction of low rank.
    pub low_rank: Option<[Tensor; 2]>,
    /// How the metric is estimated, if not from the draws alone.
    pub fisher: Option<Fisher>,
    /// What an export takes as arguments, in place of `warmup` and the plan's windows.
    pub open_schedule: Option<Schedule>,
}

/// The length of warm-up and the boundaries of its windows, as traced code reads them. The last may be repeated.
#[derive(Clone)]
pub(super) struct Schedule {
    pub warmup: Int,
    pub windows: Vec<Int>,
}

impl Tuner {
    fn schedule(&self) -> Schedule {
        self.open_schedule.clone().unwrap_or_else(|| Schedule {
            warmup: self.warmup.into(),
            windows: self.plan.windows.iter().map(|&boundary| boundary.into()).collect(),
        })
    }

    pub(super) fn dimension(&self) -> usize {
        self.factor.shape()[0]
    }

    pub(super) fn initial(&self, key: Key) -> State {
        let step_size = Real::from(self.plan.step_size.unwrap_or(1.0));
        let metric = Factor { scale: Real(Node::data(self.factor.clone())) };
        let given = self.low_rank.clone().map_or(Correction::none(), |parts| {
            let [directions, core] = parts.map(|part| Real(Node::data(part)));
            Correction { is_used: true.into(), directions, core }
        });
        let (estimate, correction) = self.fisher.map_or((Estimate::none(), given), |it| it.initial(self.dimension()));
        State {
            position: Real::zeros(self.dimension()),
            step_size,
            metric,
            leapfrogs: 0.into(),
            correction,
            iteration: 0.into(),
            key,
            least_level: 0.into(),
            peak: f64::NEG_INFINITY.into(),
            dual_average: DualAverage::starting_at(step_size),
            moments: Moments::empty(if self.fisher.is_some() { Factor { scale: Real::zeros(0) } } else { metric }),
            estimate,
        }
    }

    pub(super) fn open_trees(&self) -> OpenTrees {
        OpenTrees::new(if let Engine::Nuts { max_depth } = self.plan.engine { max_depth } else { 1 }, self.dimension())
    }

    /// Whether one of the `first` so many windows ends just before `iteration`, and warm-up goes on.
    fn follows_window(&self, iteration: Int, first: usize) -> Bool {
        let Schedule { warmup, windows } = self.schedule();
        let ends = windows.into_iter().skip(1).take(first);
        ends.fold(Bool::from(false), |found, end| found | iteration.eq(end)) & iteration.lt(warmup)
    }

    /// After how many windows the step size is sought afresh. An estimate from gradients soon stops changing much, so only
    /// its first two are followed by a search.
    fn restarts(&self) -> usize {
        self.fisher.map_or(usize::MAX, |_| 2)
    }

    /// A correction that is being estimated is left out of the first searches, whose code it would double.
    fn searched_with(&self, correction: Correction) -> Correction {
        self.fisher.map_or(correction, |_| Correction::none())
    }

    fn end_window(&self, state: State) -> State {
        let Some(fisher) = self.fisher else {
            let metric = state.moments.metric(state.metric);
            return State { metric, moments: Moments::empty(metric), ..state };
        };
        let key = state.key.child(state.iteration).child(2);
        let (estimate, mut metric, mut correction) = fisher.update(state.estimate, state.metric, state.correction, key);
        // A given step size cannot shrink, so only a smaller metric can free a chain whose every step is too long.
        if self.plan.step_size.is_some() {
            let is_stuck = state.estimate.stood_still();
            metric.scale *= is_stuck.select(0.1, 1.0);
            correction.is_used &= !is_stuck;
        }
        State { estimate, metric, correction, dual_average: state.dual_average.settling_afresh(), ..state }
    }

    /// Begins an iteration: takes up a new metric if one is due, and finds a step size for it.
    #[traced]
    pub(super) fn prepare(&self, mut state: State, locate: Locate) -> State {
        let adapts_step: bool = self.plan.step_size.is_none();
        let guesses_metric: bool = self.fisher.is_some();
        if self.follows_window(state.iteration, usize::MAX) {
            state = self.end_window(state);
        }
        if adapts_step | guesses_metric {
            if self.follows_window(state.iteration, self.restarts()) | (state.iteration == 0) {
                let (potential, place, can_start) = locate();
                if can_start {
                    if guesses_metric {
                        if state.iteration == 0 {
                            state.metric = first_metric(place.gradient);
                        }
                    }
                    if adapts_step {
                        let hamiltonian = potential.under(state.metric, self.searched_with(state.correction));
                        let key = state.key.child(state.iteration).child(0);
                        let (step_size, leapfrogs) =
                            search_step_size(&hamiltonian, place, state.dual_average.settled(), key);
                        state.step_size = step_size;
                        state.dual_average = DualAverage::starting_at(step_size);
                        state.leapfrogs += leapfrogs;
                    }
                }
            }
        }
        state
    }

    /// The iterations in which the chain is still finding its way: its trajectories are short and hot.
    fn exploration(&self) -> Int {
        self.fisher.map_or(0.into(), |_| self.schedule().warmup / 10i64 * 3i64)
    }

    /// The steps after which a trajectory does not double. While windows are short, a better metric comes sooner than a
    /// long trajectory would end.
    fn budget(&self, iteration: Int) -> Int {
        iteration.lt(self.exploration()).select((iteration >> 1i64).max(7), i64::MAX)
    }

    /// The sd of a momentum. A density that other moves change has no peak to go by, and is not heated.
    fn speed(&self, state: State, potential: &Potential, from: Place) -> Real {
        if self.fisher.is_none() || potential.varies {
            return 1.0.into();
        }
        let left = Real::from(self.exploration() - state.iteration) / Real::from(self.exploration().max(1));
        temperature(self.dimension(), left, state.peak - from.log_density).sqrt()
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
            (potential.under(state.metric, state.correction), state.step_size, self.plan.max_energy_error);
        let speed = self.speed(state, potential, from);
        let (steps, max_steps) = match self.plan.engine {
            Engine::Nuts { max_depth } => {
                // A trajectory that is made to go on must not count as having met the limit on its depth.
                let least_level = state.least_level.min(max_depth.saturating_sub(2));
                let budget = self.budget(state.iteration);
                let trajectory =
                    Trajectory { hamiltonian, max_depth, least_level, budget, step_size, speed, max_energy_error };
                return trajectory.transition(from, open_trees, key);
            }
            Engine::Steps { steps } => (Real::from(steps as f64), steps),
            Engine::Length { length, max_steps } => ((length / step_size).round().max(1.0), max_steps),
        };
        let trajectory = FixedTrajectory { hamiltonian, step_size, speed, steps, max_steps, max_energy_error };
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
            if state.iteration < self.schedule().warmup {
                let shortfall = self.plan.averaging.target_accept - transition.acceptance;
                state.dual_average = state.dual_average.update(shortfall, &self.plan.averaging);
                state.step_size = state.dual_average.current();
            }
        }
        if let [first, .., last] = self.schedule().windows[..] {
            if (first <= state.iteration) & (state.iteration < last) {
                let (place, active) = (transition.draw.place, potential.active);
                match self.fisher {
                    Some(fisher) => state.estimate = fisher.observe(state.estimate, place, transition.diverged, active),
                    None => state.moments = state.moments.with_some(place.position, active),
                }
            }
        }
        state.leapfrogs += transition.leapfrogs;
        state.peak = state.peak.max(transition.draw.place.log_density);
        state
    }

    /// Fixes the step size for sampling.
    fn settle(&self, state: State) -> State {
        let (step_size, residual) = (state.dual_average.settled(), state.estimate.residual);
        if self.fisher.is_none() {
            return State { step_size, ..state };
        }
        let step_size = step_size * residual.caution();
        State { step_size, least_level: residual.least_level(step_size), ..state }
    }

    /// Ends an iteration, and with the last one of warm-up settles the step size.
    #[traced]
    pub(super) fn conclude(&self, mut state: State) -> State {
        let adapts_step: bool = self.plan.step_size.is_none();
        // No iterations are left in which to tune a step size for the metric of a window that ends with warm-up.
        let ends_window: bool = self.fisher.is_none() && self.plan.windows.last() == Some(&self.warmup);
        state.iteration += 1;
        if state.iteration == self.schedule().warmup {
            if adapts_step {
                state = self.settle(state);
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

    /// The metric's factor in the arrays of a [`State`], as `name=value` pairs.
    pub(super) fn describe(state: &[Tensor]) -> String {
        let (is_used, directions, core) = correction_of(state);
        let [scale, directions, core] = [&state[SCALE], directions, core].map(Tensor::to_f64s);
        match (is_used, directions.is_empty()) {
            (false, _) => format!("metric_factor={scale:?}"),
            (true, true) => format!("metric_factor={core:?}"),
            (true, false) => format!("metric_factor={scale:?} metric_directions={directions:?} metric_core={core:?}"),
        }
    }

    /// Tells a chain what the arrays of a [`State`] have come to.
    pub(super) fn finish(state: &[Tensor], chain: &mut Chain) {
        chain.step_size = state[STEP_SIZE].get(0).to_f64();
        let (is_used, directions, core) = correction_of(state);
        chain.inverse_metric = match core.words().is_empty() {
            true => inverse_of(&state[SCALE]),
            false => corrected_inverse(&state[SCALE], directions, is_used.then_some(core)),
        };
        let is_low_rank = is_used && !directions.words().is_empty();
        chain.low_rank = is_low_rank.then(|| [&state[SCALE], directions, core].map(Tensor::clone));
        chain.leapfrogs = chain.leapfrogs.saturating_add(state[LEAPFROGS].get(0).to_i64() as u64);
    }
}

/// The parts of the [`Correction`] in the arrays of a [`State`].
fn correction_of(state: &[Tensor]) -> (bool, &Tensor, &Tensor) {
    (state[CORRECTION].get(0).to_i64() != 0, &state[CORRECTION + 1], &state[CORRECTION + 2])
}
