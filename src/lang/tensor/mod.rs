//! Operations on whole arrays, written in terms of the primitives.
//!
//! Each works out and checks its shapes on the host before it emits anything. It does not ask an intermediate value for
//! its shape, since that value is a scalar once the trace has failed.

mod axes;
mod cumulative;
mod gather;
mod matmul;
mod rearrange;
mod reduce;
mod sliding;
mod sort;
mod windowed;

pub use axes::{IntoAxes, KeepDims};
pub use sliding::Sliding;
pub use sort::SortOrder;

use super::at_caller;
use super::values::{Kind, Leaf};
use crate::ir::{trace, Node};
use crate::{Error, ErrorKind, Result};

/// Traces `body` at the line of the user's call. Its error ends the trace.
#[track_caller]
fn operation<K: Kind>(body: impl FnOnce() -> Result<Node>) -> K {
    at_caller(|| K::from_leaf(Leaf(body().unwrap_or_else(trace::fail))))
}

fn misfit<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::Shape, message))
}

fn axis_len(shape: &[usize], axis: usize) -> Result<usize> {
    shape.get(axis).map_or_else(|| misfit(format!("an array of shape {shape:?} has no axis {axis}")), |&len| Ok(len))
}

/// The last axis of `x`. For a scalar it is 0, which then does not exist.
fn last_axis(x: Node) -> usize {
    x.rank().saturating_sub(1)
}

/// `shape` with another length for `axis`.
fn resized(shape: &[usize], axis: usize, len: usize) -> Vec<usize> {
    [&shape[..axis], &[len], &shape[axis + 1..]].concat()
}

/// `x` with one axis moved, and the others in their order.
fn moved(x: Node, from: usize, to: usize) -> Node {
    if from == to {
        return x;
    }
    let mut order: Vec<usize> = (0..x.rank()).filter(|&axis| axis != from).collect();
    order.insert(to.min(order.len()), from);
    x.transpose(&order)
}

/// A vector laid along `axis` of an array of rank `rank`, whose other axes have length 1.
fn laid_along(vector: Node, axis: usize, rank: usize) -> Node {
    vector.reshape(&resized(&vec![1; rank], axis, vector.len()))
}

fn require_scalar(x: Node, what: &str) -> Result<Node> {
    match &x.shape()[..] {
        [] => Ok(x),
        shape => misfit(format!("{what} must be a scalar, not an array of shape {shape:?}")),
    }
}

/// The same value, which derivatives treat as a constant.
fn held_fixed(x: Node) -> Node {
    x.with_slopes(&[])
}
