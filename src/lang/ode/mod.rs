//! Solvers for y′ = f(t, y). They are traced code, so a derivative of a solution is that of the steps which were taken.

mod dormand_prince;
mod rk4;
mod rk45;
mod system;
#[cfg(test)]
mod tests;

pub use rk4::Rk4;
pub use rk45::Rk45;

use self::system::System;
use super::{nodes_of, with_nodes, Real, Traced};
use crate::ir::{trace, Binary, Location, Node, Severity, Window};
use crate::{Error, ErrorKind};

/// The times of a problem.
struct Times {
    start: Node,
    /// A vector that is not empty.
    outputs: Node,
    /// The time before each output.
    previous: Node,
}

/// What a method gives: a row for each output time, and whether its checks have passed.
struct Solution {
    rows: Node,
    is_valid: Node,
}

impl Times {
    fn new(start: Node, outputs: Node) -> Times {
        let before_last = outputs.slice(Window::range(0, 0..outputs.len() - 1));
        Times { start, outputs, previous: Node::concat(&[start.reshape(&[1]), before_last], 0) }
    }

    /// Checks that they are finite and do not descend, and gives whether that is so.
    fn check(&self) -> Node {
        let gaps = Real(self.outputs - self.previous);
        let holds = (gaps.ge(0.0) & Real(self.outputs - self.start).is_finite()).0;
        holds.check(Severity::Rejects, &[self.outputs, self.previous], |found| {
            let (position, time, previous) = (found.element[0], found.values[0], found.values[1]);
            let before = if position == 0 { "the initial time " } else { "" };
            let fault = format!("{time}, at position {position}, follows {before}{previous}");
            Error::new(ErrorKind::Parameter, format!("the times of an ODE must be finite and not descend, but {fault}"))
        });
        holds.reduce_all(Binary::And)
    }
}

/// All that the methods share. `method` is given the system, the initial state, the times, and whether those are valid.
fn solve<State: Traced>(
    location: Location,
    slope: impl FnOnce(Real, State) -> State,
    initial: State,
    [start, outputs]: [Real; 2],
    method: impl FnOnce(&System, Vec<Node>, &Times, Node) -> Solution,
) -> State {
    trace::locate(location);
    if start.0.rank() != 0 || outputs.0.rank() != 1 {
        let shapes = format!("they have shapes {:?} and {:?}", start.shape(), outputs.shape());
        let message = format!("an ODE needs one initial time and a vector of output times, but {shapes}");
        trace::fail(Error::new(ErrorKind::Shape, message));
    }
    let leaves = nodes_of(&initial);
    let Some(system) = System::new(location, slope, &initial) else { return initial };
    if outputs.is_empty() {
        return with_nodes(&initial, &leaves.iter().map(|leaf| leaf.spread(&[0], &[])).collect::<Vec<_>>());
    }
    trace::pinned(location, || {
        for &leaf in &leaves {
            Real(leaf).is_finite().0.check(Severity::Rejects, &[leaf], |found| {
                let message = format!("the initial state of an ODE must be finite, but has {}", found.values[0]);
                Error::new(ErrorKind::Parameter, message)
            });
        }
        let times = Times::new(start.0, outputs.0);
        let are_valid = times.check();
        let Solution { rows, is_valid } = method(&system, system.pieces(&leaves), &times, are_valid);
        // This also leads from each check to the site that uses the solution, which its error then names.
        with_nodes(&initial, &system.paths((are_valid & is_valid).select(rows, f64::NAN)))
    })
}

/// `base` + Σ weight·term, piece by piece. The last term is the last to be ready, so it is added last.
fn combined(base: Option<&[Node]>, weights: &[f64], terms: &[Vec<Node>]) -> Vec<Node> {
    let piece = |k: usize| {
        let used = weights.iter().zip(terms).filter(|(&weight, _)| weight != 0.0);
        let parts = base.map(|base| base[k]).into_iter().chain(used.map(|(&weight, term)| term[k] * weight));
        parts.reduce(|sum, part| sum + part).expect("some weight is not 0")
    };
    (0..terms[0].len()).map(piece).collect()
}

fn scaled(pieces: &[Node], factor: Node) -> Vec<Node> {
    pieces.iter().map(|&piece| piece * factor).collect()
}

/// Fails the trace unless a number of steps is between 1 and the most that a loop may take.
fn require_steps(what: &str, steps: usize) {
    if !(1..=trace::MAX_ELEMENTS).contains(&steps) {
        let message = format!("{what} must be between 1 and {}, but is {steps}", trace::MAX_ELEMENTS);
        trace::fail(Error::new(ErrorKind::Setting, message));
    }
}
