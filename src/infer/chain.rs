//! A chain of one gradient sampler on all the latents, as a traced function: a chunk of iterations.

use super::hamiltonian::{Place, Potential};
use super::transition::Transition;
use super::tuner::{State, Tuner};
use crate::ir::{interpret, repeat, trace, Dtype, Function, Location, Node, Op, Options, Shared, Step, Tensor, Type};
use crate::lang::{nodes_of, with_nodes, Key};
use crate::posterior::STATISTICS;
use crate::{traced, Real, Result};

pub(super) struct TracedChain {
    pub potential: Potential,
    /// `(position) -> values`, which are kept with each draw. It is called, so that a chunk holds nothing of the model.
    pub outputs: Function,
    pub tuner: Tuner,
    /// The line that errors of the sampler name.
    pub location: Location,
}

impl TracedChain {
    /// The state before the first iteration, at the origin.
    pub(super) fn initial_state(&self, key: u64) -> Result<Vec<Tensor>> {
        let state = |_: &[Node]| nodes_of(&self.tuner.initial(Key::new((key as i64).into(), 0i64.into())));
        interpret(&trace::function("initial", &[], Options::default(), state)?, vec![])
    }

    /// `(state…, count) -> (state…, rows, ln density, gradient, flags, ends)`, for a count of at most `limit`. The density
    /// and the gradient are those at the final position. Rows are filled from the iteration `first_row` on. The last two
    /// are for an [`Explainer`](super::explainer::Explainer).
    pub(super) fn chunk(&self, limit: usize, first_row: usize) -> Result<Function> {
        let mut params: Vec<Type> = self.initial_state(0)?.iter().map(|part| part.ty().clone()).collect();
        params.push(Type::scalar(Dtype::I64));
        let body = |args: &[Node]| self.iterate(&args[..args.len() - 1], args[args.len() - 1], limit, first_row);
        trace::function("chunk", &params, Options::default(), |args| trace::pinned(self.location, || body(args)))
    }

    /// Emits the body of a [`chunk`](Self::chunk), from the `parts` of a state.
    pub(super) fn iterate(&self, parts: &[Node], count: Node, limit: usize, first_row: usize) -> Vec<Node> {
        let (tuner, potential) = (&self.tuner, &self.potential);
        let state = with_nodes(&tuner.initial(Key::new(count, count)), parts);
        let start = (state, potential.at(state.position), tuner.open_trees());
        let looped = repeat(count, limit, &nodes_of(&start), |_, carried| {
            let (state, place, open_trees): (State, Place, _) = with_nodes(&start, carried);
            let used = tuner.prepare(state, &|| (potential.clone(), place, true.into()));
            let key = used.key.child(used.iteration).child(1);
            let (transition, open_trees) = tuner.transition(used, potential, place, open_trees, key);
            let next = tuner.conclude(tuner.learn(used, potential, &transition));
            Step::next(
                nodes_of(&(next, transition.draw.place, open_trees)),
                nodes_of(&(
                    self.row(used, &transition, first_row),
                    Real::from(transition.was_rejected()),
                    transition.end.position,
                )),
            )
        });
        let (mut state, place, _) = with_nodes(&start, &looped.state);
        state.position = place.position;
        let (rows, ends) = looped.stacks.split_at(looped.stacks.len().min(1));
        [&nodes_of(&state), rows, &nodes_of(&(place.log_density, place.gradient)), ends].concat()
    }

    /// The [`STATISTICS`], then the outputs. `state` is the one in which the transition was made.
    #[traced]
    fn row(&self, state: State, transition: &Transition, first_row: usize) -> Real {
        let Transition { draw, depth, leapfrogs, acceptance, diverged, .. } = *transition;
        if state.iteration < first_row {
            Real::zeros(STATISTICS.len() + self.outputs.ty(self.outputs.body.results[0]).len())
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
            Real::concat([statistics.into(), self.outputs_at(draw.place.position)])
        }
    }

    fn outputs_at(&self, position: Real) -> Real {
        Real(Node::apply(Op::Call(Shared::new(self.outputs.clone())), &[position.0]))
    }
}
