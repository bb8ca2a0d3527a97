//! Stable sorting.

use super::gather::taken_along;
use super::{axis_len, last_axis, moved, operation};
use crate::ir::{Dtype, Node, Op};
use crate::lang::{Bool, Int, Real};
use crate::Result;

/// The direction of a sort. In both, equal elements keep their order, −0 equals +0, and NaN comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortOrder {
    /// The least first.
    Ascending,
    /// The greatest first.
    Descending,
}

fn sorting_positions(x: Node, axis: usize, order: SortOrder) -> Result<Node> {
    axis_len(&x.shape(), axis)?;
    let (last, keys) = (last_axis(x), if x.dtype() == Dtype::Bool { x.convert(Dtype::I64) } else { x });
    // Reversing the result would reverse the ties. Unlike negation, `!` turns the order of all integers round.
    let keys = match order {
        SortOrder::Ascending => keys,
        SortOrder::Descending if x.dtype() == Dtype::F64 => -keys,
        SortOrder::Descending => !keys,
    };
    Ok(moved(Node::apply(Op::ArgSort, &[moved(keys, axis, last)]), last, axis))
}

macro_rules! sorts {
    ($($Kind:ident)*) => {$(
        /// Sorting, which is stable and takes O(n log n) steps. A derivative goes with its element.
        impl $Kind {
            /// The elements in ascending order along the last axis.
            #[track_caller]
            pub fn sorted(self) -> $Kind {
                self.sorted_axis(last_axis(self.0), SortOrder::Ascending)
            }

            /// The elements in order along one axis.
            #[track_caller]
            pub fn sorted_axis(self, axis: usize, order: SortOrder) -> $Kind {
                operation(|| taken_along(self.0, axis, sorting_positions(self.0, axis, order)?))
            }

            /// The position along the last axis from which [`sorted`](Self::sorted) takes each element.
            #[track_caller]
            pub fn argsort(self) -> Int {
                self.argsort_axis(last_axis(self.0), SortOrder::Ascending)
            }

            /// The position along `axis` from which [`sorted_axis`](Self::sorted_axis) takes each element.
            #[track_caller]
            pub fn argsort_axis(self, axis: usize, order: SortOrder) -> Int {
                operation(|| sorting_positions(self.0, axis, order))
            }
        }
    )*};
}

sorts!(Real Int Bool);
