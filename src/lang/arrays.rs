//! Making and rearranging arrays of any kind.

use std::ops::{Bound, RangeBounds};

use super::values::{Kind, Leaf};
use super::{at_caller, index, Bool, Int, IntoShape, Real};
use crate::ir::{trace, Node, Op, Window};
use crate::lang::misfit;
use crate::{Error, ErrorKind};

/// The first `len` rows of an array.
pub(super) fn rows(array: Node, len: usize) -> Vec<Node> {
    (0..len as i64).map(|position| array.gather(&[position.into()])).collect()
}

/// The array that `node` is a known row of, and its position there.
fn origin(node: Node) -> Option<(Node, usize)> {
    let (Op::Gather, args) = node.definition()? else { return None };
    let &[array, index] = &args[..] else { return None };
    let position = usize::try_from(index.constant()?.to_i64()).ok()?;
    (index.rank() == 0 && position < array.shape()[0]).then_some((array, position))
}

/// Joins arrays of one shape along a new first axis. A run of copies, or of consecutive rows, costs one operation.
pub(super) fn stack(mut parts: &[Node]) -> Node {
    let shape = parts.first().map_or(vec![], |first| first.shape());
    if let Some(other) = parts.iter().map(|part| part.shape()).find(|other| *other != shape) {
        return misfit(format!("cannot stack arrays of shapes {shape:?} and {other:?}"));
    }
    let mut runs = vec![];
    while let Some(&first) = parts.first() {
        let copies = parts.iter().take_while(|&&part| part == first).count();
        let (len, run) = match origin(first).filter(|_| copies == 1) {
            Some((array, start)) => {
                let len = parts.iter().zip(start..).take_while(|&(&part, k)| origin(part) == Some((array, k))).count();
                (len, if len == array.shape()[0] { array } else { array.slice(Window::range(0, start..start + len)) })
            }
            None => {
                let of_len = |len| [&[len], &shape[..]].concat();
                (copies, first.reshape(&of_len(1)).broadcast(&of_len(copies)))
            }
        };
        runs.push(run);
        parts = &parts[len..];
    }
    match runs[..] {
        [whole] => whole,
        _ => concat(&runs),
    }
}

fn concat(parts: &[Node]) -> Node {
    if parts.is_empty() {
        return Node::from(0.0).broadcast(&[0]);
    }
    let parts: Vec<Node> = parts.iter().map(|&part| if part.rank() == 0 { part.flatten() } else { part }).collect();
    Node::concat(&parts, 0)
}

fn slice(array: Node, start: Bound<&usize>, end: Bound<&usize>) -> Node {
    let Some(&len) = array.shape().first() else { return misfit("a scalar cannot be sliced".into()) };
    let start = match start {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match end {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start > end || end > len {
        let message = format!("the range {start}..{end} does not lie within an axis of length {len}");
        return trace::fail(Error::new(ErrorKind::Index, message));
    }
    array.slice(Window::range(0, start..end))
}

fn transposed(array: Node) -> Node {
    match array.rank() {
        0 | 1 => array,
        rank => array.transpose(&(0..rank).rev().collect::<Vec<_>>()),
    }
}

fn matrix(array: Node, method: &str) -> Node {
    match array.rank() {
        2 => array,
        _ => misfit(format!("`{method}` needs a matrix, not an array of shape {:?}", array.shape())),
    }
}

macro_rules! array_methods {
    ($($Kind:ident)*) => {$(
        /// Shapes, and the arrangement of elements.
        impl $Kind {
            /// An array in which every element is zero, or false.
            #[track_caller]
            pub fn zeros(shape: impl IntoShape) -> $Kind {
                $Kind::full(shape, false)
            }

            /// An array in which every element is `value`.
            #[track_caller]
            pub fn full(shape: impl IntoShape, value: impl Into<$Kind>) -> $Kind {
                Into::<$Kind>::into(value).broadcast_to(shape)
            }

            /// Joins arrays end to end along their first axis. A scalar counts as a vector of one element.
            #[track_caller]
            pub fn concat(parts: impl IntoIterator<Item: Into<$Kind>>) -> $Kind {
                $Kind::joined(parts, concat)
            }

            /// Joins arrays of one shape along a new first axis.
            #[track_caller]
            pub fn stack(parts: impl IntoIterator<Item: Into<$Kind>>) -> $Kind {
                $Kind::joined(parts, stack)
            }

            #[track_caller]
            fn joined(parts: impl IntoIterator<Item: Into<$Kind>>, join: fn(&[Node]) -> Node) -> $Kind {
                // The iterator may run the user's closures, whose lines must not be overridden by this one.
                let parts: Vec<_> = parts.into_iter().collect();
                at_caller(|| {
                    let nodes: Vec<Node> = parts.into_iter().map(|part| Into::<$Kind>::into(part).0).collect();
                    $Kind::from_leaf(Leaf(join(&nodes)))
                })
            }

            /// The length of each axis. It is empty for a scalar.
            ///
            /// # Panics
            ///
            /// On a thread that is tracing no model, where the handle has no meaning.
            #[track_caller]
            pub fn shape(self) -> Vec<usize> {
                trace::require_own(self.0);
                self.0.shape()
            }

            /// The number of elements, over all axes. It panics where [`shape`](Self::shape) does.
            #[track_caller]
            pub fn len(self) -> usize {
                trace::require_own(self.0);
                self.0.len()
            }

            /// Whether there are no elements. It panics where [`shape`](Self::shape) does.
            #[track_caller]
            pub fn is_empty(self) -> bool {
                self.len() == 0
            }

            /// The same elements, in row-major order, in another shape.
            #[track_caller]
            pub fn reshape(self, shape: impl IntoShape) -> $Kind {
                at_caller(|| $Kind(self.0.reshape(&shape.into_shape())))
            }

            /// Repeats a scalar, or the axes of length 1 of an array of the same rank.
            #[track_caller]
            pub fn broadcast_to(self, shape: impl IntoShape) -> $Kind {
                at_caller(|| $Kind(self.0.broadcast(&shape.into_shape())))
            }

            /// The transpose: the axes in reverse order.
            #[track_caller]
            pub fn t(self) -> $Kind {
                at_caller(|| $Kind(transposed(self.0)))
            }

            /// A range of positions along the first axis.
            #[track_caller]
            pub fn slice(self, range: impl RangeBounds<usize>) -> $Kind {
                at_caller(|| $Kind(slice(self.0, range.start_bound(), range.end_bound())))
            }

            /// A row of a matrix.
            #[track_caller]
            pub fn row(self, index: impl Into<Int>) -> $Kind {
                at_caller(|| $Kind(index::read(matrix(self.0, "row"), &[index.into().0])))
            }

            /// A column of a matrix.
            #[track_caller]
            pub fn column(self, index: impl Into<Int>) -> $Kind {
                at_caller(|| $Kind(index::read(transposed(matrix(self.0, "column")), &[index.into().0])))
            }
        }
    )*};
}

array_methods!(Real Int Bool);
