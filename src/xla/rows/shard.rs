//! Cuts rows into shards of one length.
//!
//! Of n rows, shard s of k has the ⌈n/k⌉ from s·⌈n/k⌉ on. Past the end it repeats the last row, so padding can fail no
//! check and give no NaN that the real rows do not. Only sums need to mask it.

use crate::ir::{element_count, Binary, Compare, Node, Tensor, Type};

/// An array of which each device has a part.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sharded {
    pub whole: Tensor,
    pub axis: usize,
    pub shards: usize,
}

impl Sharded {
    /// Each device's part is its own number.
    pub(super) fn numbers(shards: usize) -> Sharded {
        Sharded { whole: Tensor::of(&[shards], 0..shards as i64), axis: 0, shards }
    }

    pub(crate) fn part_type(&self) -> Type {
        let mut ty = self.whole.ty().clone();
        ty.shape[self.axis] = ty.shape[self.axis].div_ceil(self.shards);
        ty
    }

    pub(crate) fn part(&self, shard: usize) -> Tensor {
        let (ty, shape) = (self.part_type(), self.whole.shape());
        let (rows, len, inner) = (shape[self.axis], ty.shape[self.axis], element_count(&shape[self.axis + 1..]));
        let word = |flat: usize| {
            let (outer, row) = (flat / inner / len, (shard * len + flat / inner % len).min(rows - 1));
            self.whole.get((outer * rows + row) * inner + flat % inner).bits
        };
        let words = (0..ty.len()).map(word).collect();
        Tensor::new(ty, words)
    }
}

/// The shard of the device that runs the code being traced.
#[derive(Clone, Copy)]
pub(super) struct Shard {
    pub number: Node,
    pub count: usize,
}

impl Shard {
    pub(super) fn len(self, rows: usize) -> usize {
        rows.div_ceil(self.count)
    }

    pub(super) fn is_first(self) -> Node {
        self.number.compare(Compare::Eq, 0i64)
    }

    fn positions(self, rows: usize) -> Node {
        Node::iota(self.len(rows)) + self.number * self.len(rows) as i64
    }

    /// Which of all the rows each of its own is.
    pub(super) fn row_numbers(self, rows: usize) -> Node {
        self.positions(rows).binary(Binary::Min, rows as i64 - 1)
    }

    /// Which of its rows are not padding.
    pub(super) fn mask(self, rows: usize) -> Node {
        match rows % self.count {
            0 => Node::from(true).broadcast(&[self.len(rows)]),
            _ => self.positions(rows).compare(Compare::Lt, rows as i64),
        }
    }

    /// Its part of an array that it holds whole.
    pub(super) fn cut(self, whole: Node, axis: usize) -> Node {
        let mut swapped: Vec<usize> = (0..whole.rank()).collect();
        swapped.swap(0, axis);
        whole.transpose(&swapped).gather(&[self.row_numbers(whole.shape()[axis])]).transpose(&swapped)
    }
}

/// A vector repeated along all but one axis of `shape`.
pub(super) fn along(vector: Node, shape: &[usize], axis: usize) -> Node {
    vector.spread(&shape[..axis], &shape[axis + 1..])
}
