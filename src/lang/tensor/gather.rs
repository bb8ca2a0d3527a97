//! Reading and writing at traced positions, every one of which is checked.

use super::cumulative::running;
use super::reduce::{ln_total, shift_for};
use super::{axis_len, laid_along, misfit, operation, require_scalar, resized};
use crate::ir::{element_count, Binary, Combine, Compare, Dtype, Node, Op, Scalar, Severity, Unary};
use crate::lang::index::{self, Subscript};
use crate::lang::{Bool, Int, Real};
use crate::{Error, ErrorKind, Result};

/// A scatter is sparse if the array has this many places for each update.
const SPARSE: usize = 16;

/// The indices that pick `positions` along `axis`, and every position of the axes before it.
fn indices_along(shape: &[usize], axis: usize, positions: Node) -> Vec<Node> {
    let rank = axis + positions.rank();
    let before = (0..axis).map(|earlier| laid_along(Node::iota(shape[earlier]), earlier, rank));
    before.chain([positions.spread(&vec![1; axis], &[])]).collect()
}

fn indexed_along(x: Node, axis: usize, positions: Node) -> Result<Node> {
    let shape = x.shape();
    index::check(&[axis_len(&shape, axis)?], &[positions]);
    Ok(x.gather(&indices_along(&shape, axis, positions)))
}

/// Picks from each vector along `axis` at its own positions.
pub(super) fn taken_along(x: Node, axis: usize, positions: Node) -> Result<Node> {
    let (shape, given) = (x.shape(), positions.shape());
    let len = axis_len(&shape, axis)?;
    if given.len() != shape.len() || Node::common_shape([resized(&shape, axis, 1), given.clone()]).is_err() {
        return misfit(format!("indices of shape {given:?} do not match shape {shape:?} off axis {axis}"));
    }
    index::check(&[len], &[positions]);
    let index = |k| if k == axis { positions } else { laid_along(Node::iota(shape[k]), k, shape.len()) };
    Ok(x.gather(&(0..shape.len()).map(index).collect::<Vec<_>>()))
}

/// The indices of `len` positions from `start` along `axis`.
fn run_of(shape: &[usize], axis: usize, start: Node, len: usize) -> Result<Vec<Node>> {
    let start = require_scalar(start, "the start of a slice")?;
    let Some(last_start) = axis_len(shape, axis)?.checked_sub(len) else {
        return misfit(format!("a slice of shape {:?} does not fit in shape {shape:?}", resized(shape, axis, len)));
    };
    let whole = shape.to_vec();
    index::is_below(start, last_start + 1).check(Severity::Fatal, &[start], move |evidence| {
        let start = evidence.values[0];
        let message = format!("{len} positions from {start} do not lie within axis {axis} of shape {whole:?}");
        Error::new(ErrorKind::Index, message)
    });
    Ok(indices_along(shape, axis, start + Node::iota(len)))
}

fn with_run_replaced(x: Node, axis: usize, start: Node, update: Node) -> Result<Node> {
    let (shape, given) = (x.shape(), update.shape());
    let len = axis_len(&shape, axis)?;
    if given.len() != shape.len() || resized(&given, axis, len) != shape {
        return misfit(format!("an update of shape {given:?} does not match shape {shape:?} off axis {axis}"));
    }
    let indices = run_of(&shape, axis, start, given[axis])?;
    Ok(if x.dtype() == Dtype::F64 { replaced(x, &indices, update) } else { x.scatter(&indices, Combine::Set, update) })
}

/// `x` with the sum of the updates in place of each element that they land on. Unlike that of a scatter that sets, its
/// derivative need not search the whole array for positions that are written twice.
fn replaced(x: Node, indices: &[Node], updates: Node) -> Node {
    x.scatter(indices, Combine::Set, 0.0.into()).scatter(indices, Combine::Add, updates)
}

/// A scatter whose derivative costs as much as its updates, and not as its array, which a loop of them needs. It merges
/// the updates into a copy of the elements that they land on. Sorting finds those that land together.
fn sparsely_scattered(x: Node, combine: Combine, indices: &[Node], updates: Node, row: &[usize]) -> Result<Node> {
    let indices: Vec<Node> = Node::aligned(indices).into_iter().map(Node::flatten).collect();
    let count = indices[0].len();
    let (ranks, flat) = (Node::iota(count), indices.iter().zip(x.shape()));
    let flat = flat.fold(Node::from(0i64), |flat, (&index, len)| flat * len as i64 + index);
    let order = if count == 1 { ranks } else { Node::apply(Op::ArgSort, &[flat]) };
    let sorted = |x: Node| x.gather(&[order]);
    let (flat, indices) = (sorted(flat), indices.into_iter().map(sorted).collect::<Vec<_>>());
    // The first index clamps, and so is its own predecessor.
    let is_new = flat.compare(Compare::Ne, flat.gather(&[ranks - 1i64]));
    let leaders = running(Binary::Max, is_new.select(ranks, 0i64), 0)?;
    let merged = x.gather(&indices).scatter(&[leaders], combine, sorted(updates.reshape(&[&[count], row].concat())));
    let is_leader = leaders.compare(Compare::Eq, ranks).spread(&[], row);
    Ok(replaced(x, &indices, is_leader.select(merged, 0.0)))
}

fn scattered(x: Node, combine: Combine, subscript: impl Subscript, updates: Node) -> Result<Node> {
    let (shape, indices, given) = (x.shape(), index::nodes(&subscript), updates.shape());
    let Some(rest) = shape.get(indices.len()..).filter(|_| !indices.is_empty()) else {
        return misfit(format!("an array of shape {shape:?} cannot take {} indices", indices.len()));
    };
    let sites = Node::common_shape(indices.iter().map(|index| index.shape()))?;
    let places = [&sites, rest].concat();
    if Node::common_shape([given.clone(), places.clone()]).ok().as_ref() != Some(&places) {
        return misfit(format!("updates of shape {given:?} do not match the places, which have shape {places:?}"));
    }
    index::check(&shape, &indices);
    let (updates, count) = (updates.broadcast(&places), element_count(&sites));
    let has_cheap_derivative =
        x.dtype() != Dtype::F64 || combine == Combine::Add || (combine, count) == (Combine::Set, 1);
    if !has_cheap_derivative && (1..=element_count(&shape[..indices.len()]) / SPARSE).contains(&count) {
        return sparsely_scattered(x, combine, &indices, updates, rest);
    }
    Ok(x.scatter(&indices, combine, updates))
}

/// Merges each row of `x` into the row of the result that its id names.
fn by_segment(x: Node, combine: Combine, ids: Node, segments: usize) -> Result<Node> {
    let (shape, given) = (x.shape(), ids.shape());
    let Some(row) = shape.strip_prefix(&given[..]) else {
        return misfit(format!("segment ids of shape {given:?} do not match the leading axes of shape {shape:?}"));
    };
    index::check(&[segments], &[ids]);
    let identity = combine.merge().and_then(|op| op.identity(x.dtype())).unwrap_or(Scalar::zero(x.dtype()));
    Ok(Node::from(identity).broadcast(&[&[segments], row].concat()).scatter(&[ids], combine, x))
}

macro_rules! scatters {
    ($Kind:ident: $($(#[$doc:meta])* $method:ident $combine:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self, indices: impl Subscript, updates: impl Into<$Kind>) -> $Kind {
            operation(|| scattered(self.0, Combine::$combine, indices, updates.into().0))
        }
    )*};
}

macro_rules! indexing {
    ($($Kind:ident)*) => {$(
        /// Reading and writing at traced positions. One that is out of range is an error.
        impl $Kind {
            /// The elements at an index along one axis. The axes of the index, if it is an array, replace that one.
            #[track_caller]
            pub fn index_axis(self, axis: usize, index: impl Into<Int>) -> $Kind {
                operation(|| indexed_along(self.0, axis, index.into().0))
            }

            /// Picks from each vector along `axis` at its own indices, such as those of `argsort_axis`. They have the rank
            /// of this array, and broadcast against its other axes.
            #[track_caller]
            pub fn take_along_axis(self, axis: usize, indices: impl Into<Int>) -> $Kind {
                operation(|| taken_along(self.0, axis, indices.into().0))
            }

            /// `len` positions along one axis, from a `start` that may be traced.
            #[track_caller]
            pub fn dynamic_slice(self, axis: usize, start: impl Into<Int>, len: usize) -> $Kind {
                operation(|| Ok(self.0.gather(&run_of(&self.shape(), axis, start.into().0, len)?)))
            }

            /// The array with `update` in place of its positions from `start` along one axis.
            #[track_caller]
            pub fn dynamic_update_slice(self, axis: usize, start: impl Into<Int>, update: impl Into<$Kind>) -> $Kind {
                operation(|| with_run_replaced(self.0, axis, start.into().0, update.into().0))
            }

            scatters! { $Kind:
                /// The array with `updates` at `indices`, which are written as in `x[indices]`. The updates broadcast to the
                /// shape of `x[indices]`. Where a position repeats, the last update stays.
                scatter_set Set,
            }
        }
    )*};
}

indexing!(Real Int Bool);

macro_rules! merging {
    ($($Kind:ident)*) => {$(
        /// Merging updates into an array. Indices and updates are as for [`scatter_set`](Self::scatter_set), and where a
        /// position repeats, all its updates count.
        impl $Kind {
            scatters! { $Kind:
                /// The array with `updates` added at `indices`.
                scatter_add Add,
                /// The array multiplied by `updates` at `indices`. The derivative is right where some are 0.
                scatter_mul Mul,
                /// The least of each element and its `updates`, or NaN if one is. Those that tie share the derivative equally.
                scatter_min Min,
                /// The greatest of each element and its `updates`, or NaN if one is. Those that tie share the derivative
                /// equally.
                scatter_max Max,
            }

            /// The sum of the rows in each of `segments` groups. `ids` has the group of each row, in any order.
            #[track_caller]
            pub fn segment_sum(self, ids: impl Into<Int>, segments: usize) -> $Kind {
                operation(|| by_segment(self.0, Combine::Add, ids.into().0, segments))
            }
        }
    )*};
}

merging!(Real Int);

/// Reductions over groups of rows, with the arguments of [`segment_sum`](Real::segment_sum).
impl Real {
    /// The mean of each group, which is NaN for an empty one.
    #[track_caller]
    pub fn segment_mean(self, ids: impl Into<Int>, segments: usize) -> Real {
        operation(|| {
            let ids = ids.into().0;
            let sums = by_segment(self.0, Combine::Add, ids, segments)?;
            let counts = by_segment(Node::from(1.0).broadcast(&ids.shape()), Combine::Add, ids, segments)?;
            Ok(sums / counts.spread(&[], &vec![1; self.ndim() - ids.rank()]))
        })
    }

    /// The least of each group, which is +∞ for an empty one.
    #[track_caller]
    pub fn segment_min(self, ids: impl Into<Int>, segments: usize) -> Real {
        operation(|| by_segment(self.0, Combine::Min, ids.into().0, segments))
    }

    /// The greatest of each group, which is −∞ for an empty one.
    #[track_caller]
    pub fn segment_max(self, ids: impl Into<Int>, segments: usize) -> Real {
        operation(|| by_segment(self.0, Combine::Max, ids.into().0, segments))
    }

    /// The [`log_sum_exp`](Real::log_sum_exp) of each group, which is −∞ for an empty one.
    #[track_caller]
    pub fn segment_log_sum_exp(self, ids: impl Into<Int>, segments: usize) -> Real {
        operation(|| {
            let ids = ids.into().0;
            let shift = shift_for(by_segment(self.0, Combine::Max, ids, segments)?);
            let weights = (self.0 - shift.gather(&[ids])).unary(Unary::Exp);
            Ok(shift + ln_total(by_segment(weights, Combine::Add, ids, segments)?))
        })
    }
}
