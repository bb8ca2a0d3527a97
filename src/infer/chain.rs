//! One chain as a traced function: its state, an iteration with its adaptation, and a chunk of iterations.

use super::adaptation::{carried_over, search_step_size, DualAverage, Moments};
use super::hamiltonian::{Factor, Hamiltonian, Place, Potential};
use super::hmc::FixedTrajectory;
use super::nuts::{OpenTrees, Trajectory};
use super::transition::Transition;
use crate::ir::{interpret, repeat, trace, Dtype, Function, Location, Node, Options, Step, Tensor, Type};
use crate::lang::{nodes_of, with_nodes, Key};
use crate::posterior::{Engine, Run, STATISTICS};
use crate::{traced, Bool, Int, Real, Result, Traced};

/// All that the future of a chain depends on. How it is cut into chunks makes no difference.
///
/// Checkpoints hold its arrays in this order, so a change here needs a new version of their format.
#[derive(Clone, Copy, Traced)]
struct State {
    // The host reads the first four, by the constants below.
    position: Real,
    step_size: Real,
    metric: Factor,
    leapfrogs: Int,
    iteration: Int,
    key: Key,
    dual_average: DualAverage,
    moments: Moments,
}

pub(super) const POSITION: usize = 0;
pub(super) const STEP_SIZE: usize = 1;
pub(super) const SCALE: usize = 2;
pub(super) const LEAPFROGS: usize = 3;

pub(super) struct TracedChain<'a> {
    pub potential: Potential,
    /// `(position) -> values`, which are kept with each draw.
    pub outputs: &'a Function,
    pub run: &'a Run,
    /// That of the first metric.
    pub factor: &'a Tensor,
    /// The first iteration whose row is filled.
    pub first_row: usize,
    /// The line that errors of the sampler name.
    pub location: Location,
}

impl TracedChain<'_> {
    fn dimension(&self) -> usize {
        self.factor.shape()[0]
    }

    fn initial(&self, key: Key) -> State {
        let step_size = Real::from(self.run.step_size.unwrap_or(1.0));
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

    /// The state before the first iteration, at the origin.
    pub(super) fn initial_state(&self, key: u64, stream: u64) -> Result<Vec<Tensor>> {
        let state = |_: &[Node]| nodes_of(&self.initial(Key::new((key as i64).into(), (stream as i64).into())));
        interpret(&trace::function("initial", &[], Options::default(), state)?, vec![])
    }

    /// The numbers in the row of one draw.
    pub(super) fn row_len(&self) -> usize {
        STATISTICS.len() + self.outputs.ty(self.outputs.body.results[0]).len()
    }

    /// `(state…, count) -> (state…, ln density, gradient, rows)`, for a count of at most `limit`. The density and the
    /// gradient are those at the final position.
    pub(super) fn chunk(&self, limit: usize) -> Result<Function> {
        let mut params: Vec<Type> = self.initial_state(0, 0)?.iter().map(|part| part.ty().clone()).collect();
        params.push(Type::scalar(Dtype::I64));
        let body = |args: &[Node]| {
            let (count, parts) = (args[args.len() - 1], &args[..args.len() - 1]);
            let state = with_nodes(&self.initial(Key::new(count, count)), parts);
            let depth = if let Engine::Nuts { max_depth } = self.run.engine { max_depth } else { 1 };
            let start = (state, self.potential.at(state.position), OpenTrees::new(depth, self.dimension()));
            let looped = repeat(count, limit, &nodes_of(&start), |_, carried| {
                let (state, place, open_trees) = with_nodes(&start, carried);
                let used = self.prepare(state, place);
                let (transition, open_trees) = self.transition(used, place, open_trees);
                let (next, row) = (self.learn(used, &transition), self.row(used, &transition));
                Step::next(nodes_of(&(next, transition.draw.place, open_trees)), vec![row.0])
            });
            let (state, place, _) = with_nodes(&start, &looped.state);
            [nodes_of(&(State { position: place.position, ..state }, place.log_density, place.gradient)), looped.stacks]
                .concat()
        };
        trace::function("chunk", &params, Options::default(), |args| trace::pinned(self.location, || body(args)))
    }

    /// Whether a window ends just before `iteration`, and warm-up goes on.
    fn follows_window(&self, iteration: Int) -> Bool {
        let ends = self.run.windows.iter().skip(1).filter(|&&end| end < self.run.warmup);
        ends.fold(false.into(), |found, &end| found | iteration.eq(end))
    }

    /// Takes up a new metric if one is due, and finds a step size for it.
    ///
    /// Within a chunk, `place` stands for `state.position`.
    #[traced]
    fn prepare(&self, mut state: State, place: Place) -> State {
        let adapts_step: bool = self.run.step_size.is_none();
        let has_new_metric = self.follows_window(state.iteration);
        if has_new_metric {
            state.metric = state.moments.metric(state.metric);
            state.moments = Moments::empty(state.metric);
        }
        if adapts_step {
            if has_new_metric | (state.iteration == 0) {
                let hamiltonian = Hamiltonian { potential: &self.potential, metric: state.metric };
                let key = state.key.child(state.iteration).child(0);
                let (step_size, leapfrogs) = search_step_size(&hamiltonian, place, state.dual_average.settled(), key);
                state.step_size = step_size;
                state.dual_average = DualAverage::starting_at(step_size);
                state.leapfrogs += leapfrogs;
            }
        }
        state
    }

    fn transition(&self, state: State, from: Place, open_trees: OpenTrees) -> (Transition, OpenTrees) {
        let hamiltonian = Hamiltonian { potential: &self.potential, metric: state.metric };
        let (step_size, max_energy_error) = (state.step_size, self.run.max_energy_error);
        let key = state.key.child(state.iteration).child(1);
        let (steps, max_steps) = match self.run.engine {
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

    /// Counts a transition, and in warm-up adapts to it.
    #[traced]
    fn learn(&self, mut state: State, transition: &Transition) -> State {
        let (iteration, warmup) = (state.iteration, self.run.warmup);
        let adapts_step: bool = self.run.step_size.is_none();
        if adapts_step {
            if iteration < warmup {
                let shortfall = self.run.averaging.target_accept - transition.acceptance;
                state.dual_average = state.dual_average.update(shortfall, &self.run.averaging);
                state.step_size =
                    (iteration + 1 == warmup).select(state.dual_average.settled(), state.dual_average.current());
            }
        }
        if let [first, .., last] = self.run.windows[..] {
            if (first <= iteration) & (iteration < last) {
                state.moments = state.moments.with(transition.draw.place.position);
            }
            // No iterations are left in which to tune a step size for the metric of a window that ends with warm-up.
            if last == warmup {
                if iteration + 1 == warmup {
                    let metric = state.moments.metric(state.metric);
                    if adapts_step {
                        state.step_size = carried_over(state.step_size, state.metric, metric);
                    }
                    state.metric = metric;
                }
            }
        }
        state.leapfrogs += transition.leapfrogs;
        state.iteration += 1;
        state
    }

    /// The [`STATISTICS`], then the outputs. `state` is the one in which the transition was made.
    #[traced]
    fn row(&self, state: State, transition: &Transition) -> Real {
        let Transition { draw, depth, leapfrogs, acceptance, diverged } = *transition;
        if state.iteration < self.first_row {
            Real::zeros(self.row_len())
        } else {
            let statistics: [Real; STATISTICS.len()] = [
                draw.place.log_density,
                acceptance,
                state.step_size,
                depth.into(),
                leapfrogs.into(),
                diverged.into(),
                draw.energy,
            ];
            Real::concat([statistics.into(), Real(self.outputs.inline(&[draw.place.position.0])[0])])
        }
    }
}
