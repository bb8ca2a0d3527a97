//! The classical Runge-Kutta method.

use std::panic::Location;

use super::{combined, require_steps, scaled, solve, Solution, System, Times};
use crate::ir::{repeat, trace, Binary, Dtype, Node, Severity, Step};
use crate::lang::{at_caller, Real, Traced};
use crate::{Error, ErrorKind};

/// Solves an ordinary differential equation by the classical Runge-Kutta method of order 4, in fixed steps.
///
/// The solution is a smooth function of the parameters, and always costs the same. Nothing estimates its error, so
/// compare it with more steps, or with [`Rk45`](super::Rk45).
#[derive(Clone, Copy, Debug)]
pub struct Rk4 {
    steps: usize,
}

impl Rk4 {
    /// Takes this many equal `steps` from each time to the next.
    #[track_caller]
    pub fn new(steps: usize) -> Rk4 {
        at_caller(|| require_steps("the number of steps of Rk4", steps));
        Rk4 { steps }
    }

    /// As [`Rk45::solve`](super::Rk45::solve). It fails if the state at an output time is not finite.
    #[track_caller]
    pub fn solve<State: Traced>(
        self,
        slope: impl FnOnce(Real, State) -> State,
        initial: State,
        start: impl Into<Real>,
        times: impl Into<Real>,
    ) -> State {
        let times = at_caller(|| [start.into(), times.into()]);
        solve(Location::caller(), slope, initial, times, |system, initial, times, _| self.run(system, &initial, times))
    }

    fn run(self, system: &System, initial: &[Node], times: &Times) -> Solution {
        let (count, sizes) = (times.outputs.len(), (times.outputs - times.previous) / self.steps as f64);
        require_steps("the number of steps of Rk4 over all times", self.steps.saturating_mul(count));
        let looped = repeat((count as i64).into(), count, initial, |output, state| {
            let (from, size) = (times.previous.gather(&[output]), sizes.gather(&[output]));
            let reached = repeat((self.steps as i64).into(), self.steps, state, |index, state| {
                Step::next(step(system, from + size * index.convert(Dtype::F64), size, state), vec![])
            });
            Step::next(reached.state.clone(), reached.state)
        });
        if trace::failed() {
            return Solution { rows: Node::POISON, is_valid: Node::POISON };
        }
        let rows = system.joined(&[count], &looped.stacks);
        let is_finite = Real(rows).is_finite().0;
        is_finite.check(Severity::Rejects, &[rows, times.outputs.spread(&[], &[1])], |found| {
            let (value, time) = (found.values[0], found.values[1]);
            let advice = "it may grow without bound, or need more steps";
            let message = format!("the state of an ODE must stay finite, but has {value} at time {time}; {advice}");
            Error::new(ErrorKind::Parameter, message)
        });
        Solution { rows, is_valid: is_finite.reduce_all(Binary::And) }
    }
}

fn step(system: &System, time: Node, size: Node, state: &[Node]) -> Vec<Node> {
    let mut moves = vec![scaled(&system.slope(time, state), size)];
    for fraction in [0.5, 0.5, 1.0] {
        let stage = combined(Some(state), &[fraction], &moves[moves.len() - 1..]);
        moves.push(scaled(&system.slope(time + size * fraction, &stage), size));
    }
    combined(Some(state), &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0], &moves)
}
