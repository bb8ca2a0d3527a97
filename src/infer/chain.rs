//! One chain as a traced function: its state, an iteration with its adaptation, and a chunk of iterations.

use super::adaptation::{search_step_size, DualAverage, Moments};
use super::hamiltonian::{Hamiltonian, Metric, Place, Potential};
use super::nuts::{Checkpoints, Nuts, Trajectory, Transition};
use super::windows;
use crate::ir::{interpret, repeat, trace, Dtype, Function, Location, Node, Options, Step, Tensor, Type};
use crate::lang::{nodes_of, with_nodes, Key};
use crate::posterior::STATISTICS;
use crate::{traced, Bool, Int, Real, Result, Traced};

/// All that the future of a chain depends on. How it is cut into chunks makes no difference.
#[derive(Clone, Copy, Traced)]
struct State {
    // The host reads the first four, by the constants below.
    position: Real,
    step_size: Real,
    metric: Metric,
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

pub(super) struct Sampler<'a> {
    pub potential: Potential,
    /// `(position) -> values`, which are kept with each draw.
    pub outputs: &'a Function,
    pub dimension: usize,
    pub nuts: &'a Nuts,
    pub warmup: usize,
    /// The line that errors of the sampler name.
    pub location: Location,
}

impl Sampler<'_> {
    fn initial(&self, key: Key) -> State {
        let step_size = Real::from(self.nuts.step_size.unwrap_or(1.0));
        State {
            position: Real::zeros(self.dimension),
            step_size,
            metric: Metric { scale: Real::full(self.dimension, 1.0) },
            leapfrogs: 0.into(),
            iteration: 0.into(),
            key,
            dual_average: DualAverage::starting_at(step_size),
            moments: Moments::empty(self.dimension),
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
    /// gradient are those at the final position. The rows of warm-up are not filled.
    pub(super) fn chunk(&self, limit: usize) -> Result<Function> {
        let mut params: Vec<Type> = self.initial_state(0, 0)?.iter().map(|part| part.ty().clone()).collect();
        params.push(Type::scalar(Dtype::I64));
        let body = |args: &[Node]| {
            let (count, parts) = (args[args.len() - 1], &args[..args.len() - 1]);
            let state = with_nodes(&self.initial(Key::new(count, count)), parts);
            let start =
                (state, self.potential.at(state.position), Checkpoints::new(self.nuts.max_depth, self.dimension));
            let looped = repeat(count, limit, &nodes_of(&start), |_, carried| {
                let (state, place, checkpoints) = with_nodes(&start, carried);
                let (next, transition, checkpoints) = self.iterate(state, place, checkpoints);
                let row = self.row(state.iteration, &transition, next);
                Step::next(nodes_of(&(next, transition.draw.place, checkpoints)), vec![row.0])
            });
            let (state, place, _) = with_nodes(&start, &looped.state);
            [nodes_of(&(State { position: place.position, ..state }, place.log_density, place.gradient)), looped.stacks]
                .concat()
        };
        trace::function("chunk", &params, Options::default(), |args| trace::pinned(self.location, || body(args)))
    }

    /// Whether a window of warm-up ends just before `iteration`.
    fn follows_window(&self, iteration: Int) -> Bool {
        windows::boundaries(self.warmup).into_iter().skip(1).fold(false.into(), |found, end| found | iteration.eq(end))
    }

    /// Takes up a new metric if one is due, makes a transition, and learns from it. Only warm-up changes the step size
    /// after the transition, so a row shows the one that was used.
    ///
    /// `state.position` is left as it is: within a chunk, `place` stands for it.
    #[traced]
    fn iterate(&self, mut state: State, place: Place, checkpoints: Checkpoints) -> (State, Transition, Checkpoints) {
        let (key, iteration) = (state.key.child(state.iteration), state.iteration);
        let adapts_step: bool = self.nuts.step_size.is_none();
        let has_new_metric = self.follows_window(iteration);
        if has_new_metric {
            state.metric = state.moments.metric(state.metric);
            state.moments = Moments::empty(self.dimension);
        }
        let hamiltonian = Hamiltonian { potential: &self.potential, metric: state.metric };
        if adapts_step {
            if has_new_metric | (iteration == 0) {
                let (step_size, leapfrogs) =
                    search_step_size(&hamiltonian, place, state.dual_average.settled(), key.child(0));
                state.step_size = step_size;
                state.dual_average = DualAverage::starting_at(step_size);
                state.leapfrogs += leapfrogs;
            }
        }

        let trajectory = Trajectory { hamiltonian, max_depth: self.nuts.max_depth, step_size: state.step_size };
        let (transition, checkpoints) = trajectory.transition(place, checkpoints, key.child(1));

        if adapts_step {
            if iteration < self.warmup {
                let shortfall = self.nuts.target_accept - transition.tally.acceptance();
                state.dual_average = state.dual_average.update(shortfall);
                state.step_size =
                    (iteration + 1 == self.warmup).select(state.dual_average.settled(), state.dual_average.current());
            }
        }
        if let [first, .., last] = windows::boundaries(self.warmup)[..] {
            if (first <= iteration) & (iteration < last) {
                state.moments = state.moments.with(transition.draw.place.position);
            }
        }
        state.leapfrogs += transition.tally.leapfrogs;
        state.iteration += 1;
        (state, transition, checkpoints)
    }

    /// The [`STATISTICS`], then the outputs.
    #[traced]
    fn row(&self, iteration: Int, transition: &Transition, state: State) -> Real {
        let Transition { draw, depth, tally } = *transition;
        if iteration < self.warmup {
            Real::zeros(self.row_len())
        } else {
            let statistics: [Real; STATISTICS.len()] = [
                draw.place.log_density,
                tally.acceptance(),
                state.step_size,
                depth.into(),
                tally.leapfrogs.into(),
                tally.diverged.into(),
                draw.energy,
            ];
            Real::concat([statistics.into(), Real(self.outputs.inline(&[draw.place.position.0])[0])])
        }
    }
}
