//! Rearranging elements in ways that are known while tracing, and making evenly spaced ones.

use ndarray::Slice;

use super::axes::Axes;
use super::{axis_len, misfit, moved, operation, require_scalar, resized};
use crate::ir::{Combine, Dtype, Node, Window};
use crate::lang::{Bool, Int, IntoShape, Real};
use crate::{Error, ErrorKind, Result};

fn swapped(x: Node, a: usize, b: usize) -> Result<Node> {
    let shape = x.shape();
    axis_len(&shape, a.max(b))?;
    let mut order: Vec<usize> = (0..shape.len()).collect();
    order.swap(a, b);
    Ok(x.transpose(&order))
}

fn require_room_for_axis(shape: &[usize], axis: usize) -> Result<()> {
    if axis > shape.len() {
        return misfit(format!("a new axis of shape {shape:?} cannot be axis {axis}"));
    }
    Ok(())
}

fn with_new_axis(x: Node, axis: usize) -> Result<Node> {
    let mut shape = x.shape();
    require_room_for_axis(&shape, axis)?;
    shape.insert(axis, 1);
    Ok(x.reshape(&shape))
}

fn without_axis(x: Node, axis: usize) -> Result<Node> {
    let mut shape = x.shape();
    if axis_len(&shape, axis)? != 1 {
        return misfit(format!("axis {axis} of shape {shape:?} cannot be removed, since its length is not 1"));
    }
    shape.remove(axis);
    Ok(x.reshape(&shape))
}

fn sliced(x: Node, axis: usize, Slice { start, end, step }: Slice) -> Result<Node> {
    let shape = x.shape();
    let len = axis_len(&shape, axis)?;
    let end = end.unwrap_or(len as isize);
    let position = |bound: isize| if bound < 0 { len.checked_add_signed(bound) } else { Some(bound as usize) };
    let refused = |message| Err(Error::new(ErrorKind::Index, message));
    match (position(start), position(end)) {
        _ if step == 0 => refused("a slice cannot step by 0".to_owned()),
        (Some(first), Some(past)) if first <= past && past <= len => {
            let (start, len) = (if step > 0 { first } else { past.saturating_sub(1) }, past - first);
            Ok(x.slice(Window { axis, start, step, len: len.div_ceil(step.unsigned_abs()) }))
        }
        _ => refused(format!("the range {start}..{end} does not lie within axis {axis} of shape {shape:?}")),
    }
}

fn flipped(x: Node, axes: impl IntoShape) -> Result<Node> {
    let Axes { shape, chosen, .. } = Axes::of(x, axes)?;
    Ok(chosen.iter().fold(x, |x, &axis| x.slice(Window::reversed(axis, shape[axis]))))
}

pub(super) fn padded(x: Node, axis: usize, before: usize, after: usize, value: Node) -> Result<Node> {
    let (shape, value) = (x.shape(), require_scalar(value, "the value to pad with")?);
    axis_len(&shape, axis)?;
    let filler = |len| (len > 0).then(|| value.broadcast(&resized(&shape, axis, len)));
    Ok(Node::concat(&filler(before).into_iter().chain([x]).chain(filler(after)).collect::<Vec<_>>(), axis))
}

fn spaced(x: Node, axis: usize, between: usize, value: Node) -> Result<Node> {
    let (shape, value) = (x.shape(), require_scalar(value, "the value to pad with")?);
    let len = axis_len(&shape, axis)?;
    if len <= 1 {
        return Ok(x);
    }
    let filled = value.broadcast(&resized(&shape, axis, between.saturating_mul(len - 1).saturating_add(len)));
    Ok(filled.update_slice(Window { axis, start: 0, step: between.saturating_add(1) as isize, len }, Combine::Set, x))
}

macro_rules! rearrangements {
    ($($Kind:ident)*) => {$(
        /// Rearranging axes and elements.
        impl $Kind {
            /// An array in which every element is one, or true.
            #[track_caller]
            pub fn ones(shape: impl IntoShape) -> $Kind {
                $Kind::full(shape, true)
            }

            /// The number of axes.
            pub fn ndim(self) -> usize {
                self.0.rank()
            }

            /// The elements in row-major order, as a vector.
            #[track_caller]
            pub fn flatten(self) -> $Kind {
                self.reshape(self.len())
            }

            /// The array whose axis `k` is axis `axes[k]` of this one.
            #[track_caller]
            pub fn permuted_axes(self, axes: impl IntoShape) -> $Kind {
                operation(|| Ok(self.0.transpose(&axes.into_shape())))
            }

            /// The array with two axes exchanged.
            #[track_caller]
            pub fn swapped_axes(self, a: usize, b: usize) -> $Kind {
                operation(|| swapped(self.0, a, b))
            }

            /// The array with a new axis of length 1, which is axis `axis` of the result.
            #[track_caller]
            pub fn insert_axis(self, axis: usize) -> $Kind {
                operation(|| with_new_axis(self.0, axis))
            }

            /// The array without an axis of length 1.
            #[track_caller]
            pub fn remove_axis(self, axis: usize) -> $Kind {
                operation(|| without_axis(self.0, axis))
            }

            /// A range of positions along one axis, or an [`ndarray::Slice`], which may have a step.
            ///
            /// As in ndarray, a negative bound counts from the end, and a negative step goes backwards through the range.
            #[track_caller]
            pub fn slice_axis(self, axis: usize, slice: impl Into<Slice>) -> $Kind {
                operation(|| sliced(self.0, axis, slice.into()))
            }

            /// The elements in reverse order along one or several axes.
            #[track_caller]
            pub fn flip(self, axes: impl IntoShape) -> $Kind {
                operation(|| flipped(self.0, axes))
            }

            /// Joins arrays end to end along `axis`. Their other axes must agree.
            #[track_caller]
            pub fn concat_axis(axis: usize, parts: impl IntoIterator<Item: Into<$Kind>>) -> $Kind {
                // The iterator may run the user's closures, whose lines must not be overridden by this one.
                let parts: Vec<_> = parts.into_iter().collect();
                operation(|| {
                    if parts.is_empty() {
                        return misfit(format!("there are no arrays to join along axis {axis}"));
                    }
                    let parts: Vec<Node> = parts.into_iter().map(|part| Into::<$Kind>::into(part).0).collect();
                    Ok(Node::concat(&parts, axis))
                })
            }

            /// Joins arrays of one shape along a new axis, which is axis `axis` of the result.
            #[track_caller]
            pub fn stack_axis(axis: usize, parts: impl IntoIterator<Item: Into<$Kind>>) -> $Kind {
                let stacked = $Kind::stack(parts).0;
                operation(|| {
                    require_room_for_axis(stacked.shape().get(1..).unwrap_or_default(), axis)?;
                    Ok(moved(stacked, 0, axis))
                })
            }

            /// The array with copies of a scalar `before` and `after` its elements along one axis.
            #[track_caller]
            pub fn pad(self, axis: usize, before: usize, after: usize, value: impl Into<$Kind>) -> $Kind {
                operation(|| padded(self.0, axis, before, after, value.into().0))
            }

            /// The array with copies of a scalar `between` each two neighbours along one axis.
            #[track_caller]
            pub fn pad_interior(self, axis: usize, between: usize, value: impl Into<$Kind>) -> $Kind {
                operation(|| spaced(self.0, axis, between, value.into().0))
            }
        }
    )*};
}

rearrangements!(Real Int Bool);

impl Int {
    /// The vector 0, 1, …, `len` − 1.
    #[track_caller]
    pub fn iota(len: usize) -> Int {
        operation(|| Ok(Node::iota(len)))
    }
}

impl Real {
    /// `len` evenly spaced numbers from `start` to `end`, both included. One number is `start`.
    #[track_caller]
    pub fn linspace(start: impl Into<Real>, end: impl Into<Real>, len: usize) -> Real {
        operation(|| {
            let (start, end) = (require_scalar(start.into().0, "a start")?, require_scalar(end.into().0, "an end")?);
            let fraction = Node::iota(len).convert(Dtype::F64) / (len.max(2) - 1) as f64;
            Ok(start * (-fraction + 1.0) + end * fraction)
        })
    }
}
