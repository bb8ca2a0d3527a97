//! Operations along the last axis, which holds an event. Poison passes through them.

use std::ops::Range;

use crate::ir::{repeat, Binary, Node, Step, Window};
use crate::lang::Real;

fn axis(x: Node) -> usize {
    x.rank().saturating_sub(1)
}

pub(super) fn len(x: Node) -> usize {
    x.shape().pop().unwrap_or(1)
}

pub(super) fn part(x: Node, range: Range<usize>) -> Node {
    x.slice(Window::range(axis(x), range))
}

/// The elements at one position, without the axis.
pub(super) fn entry(x: Node, position: usize) -> Node {
    part(x, position..position + 1).reshape(&x.shape()[..axis(x)])
}

/// For each element of `positions`, that entry of its own vector. The other axes of `x` broadcast to `positions`.
pub(super) fn pick(x: Node, positions: Node) -> Node {
    let shape = x.shape();
    let along = |k: usize| Node::iota(shape[k]).spread(&vec![1; k], &vec![1; axis(x) - 1 - k]);
    x.gather(&(0..axis(x)).map(along).chain([positions]).collect::<Vec<_>>())
}

pub(super) fn joined(first: Node, second: Node) -> Node {
    Node::concat(&[first, second], axis(first))
}

/// `x` with the axis lengthened or cut to `len`, and every element equal to `value`.
pub(super) fn filled(x: Node, len: usize, value: f64) -> Node {
    Node::from(value).broadcast(&[&x.shape()[..axis(x)], &[len]].concat())
}

/// Each element's predecessor, and `first` for the first.
pub(super) fn previous(x: Node, first: f64) -> Node {
    part(joined(filled(x, 1, first), x), 0..len(x))
}

pub(super) fn reversed(x: Node) -> Node {
    x.slice(Window::reversed(axis(x), len(x)))
}

pub(super) fn reduce(x: Node, op: Binary) -> Node {
    x.reduce(op, &[axis(x)])
}

pub(super) fn sum(x: Node) -> Node {
    reduce(x, Binary::Add)
}

/// Puts back a reduced axis, with length 1.
pub(super) fn restored(x: Node) -> Node {
    x.spread(&[], &[1])
}

pub(super) fn to_front(x: Node) -> Node {
    match axis(x) {
        0 => x,
        last => x.transpose(&[last].into_iter().chain(0..last).collect::<Vec<_>>()),
    }
}

pub(super) fn from_front(x: Node) -> Node {
    match axis(x) {
        0 => x,
        last => x.transpose(&(1..=last).chain([0]).collect::<Vec<_>>()),
    }
}

/// Runs along arrays of one shape. `step` takes the state and their entries, and gives the next state; the result is
/// the state after each step.
pub(super) fn scan<const STATE: usize, const INPUTS: usize>(
    start: [f64; STATE],
    inputs: [Node; INPUTS],
    step: impl FnOnce([Node; STATE], [Node; INPUTS]) -> [Node; STATE],
) -> [Node; STATE] {
    let (shape, len) = (inputs[0].shape(), len(inputs[0]));
    let start = start.map(|value| Node::from(value).broadcast(&shape[..axis(inputs[0])]));
    let inputs = inputs.map(to_front);
    let looped = repeat((len as i64).into(), len, &start, |index, state| {
        let next = step(std::array::from_fn(|k| state[k]), inputs.map(|input| input.gather(&[index])));
        Step::next(next.to_vec(), next.to_vec())
    });
    std::array::from_fn(|k| from_front(looped.stacks.get(k).copied().unwrap_or(Node::POISON)))
}

pub(super) fn cumulative_sum(x: Node) -> Node {
    Real(x).cumsum_axis(axis(x)).0
}
