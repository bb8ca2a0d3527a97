//! Gathers and updates. What is left has either scalar indices or one vector of them, in range.
//!
//! StableHLO clamps only a scalar index, and applies the updates of a scatter in any order.

use crate::ir::{element_count, Binary, Combine, Compare, Node, Window};

/// The array with its indexed axes made one, and the vector of clamped positions along that axis.
fn as_rows(x: Node, indices: &[Node]) -> (Node, Node) {
    let shape = x.shape();
    let (indexed, rest) = shape.split_at(indices.len());
    let clamped =
        |axis: usize| indices[axis].flatten().binary(Binary::Max, 0i64).binary(Binary::Min, indexed[axis] as i64 - 1);
    let rows = (1..indices.len()).fold(clamped(0), |rows, axis| rows * indexed[axis] as i64 + clamped(axis));
    (x.reshape(&[&[element_count(indexed)], rest].concat()), rows)
}

pub(super) fn gather(x: Node, indices: &[Node]) -> Node {
    if indices[0].rank() == 0 {
        return x.gather(indices);
    }
    let (matrix, rows) = as_rows(x, indices);
    matrix.gather(&[rows]).reshape(&[&indices[0].shape(), &x.shape()[indices.len()..]].concat())
}

pub(super) fn scatter(base: Node, indices: &[Node], combine: Combine, update: Node) -> Node {
    if update.len() == 0 {
        return base;
    }
    if indices[0].len() == 1 {
        let indices: Vec<Node> = indices.iter().map(|index| index.reshape(&[])).collect();
        let update = update.reshape(&base.shape()[indices.len()..]);
        let merged = combine.merge().map_or(update, |op| base.gather(&indices).binary(op, update));
        return base.scatter(&indices, Combine::Set, merged);
    }
    let (matrix, rows) = as_rows(base, indices);
    let mut update = update.reshape(&[&[rows.len()], &matrix.shape()[1..]].concat());
    if combine == Combine::Set {
        update = update.gather(&[last_writers(rows, matrix.shape()[0])]);
    }
    matrix.scatter(&[rows], combine, update).reshape(&base.shape())
}

/// For each of `rows`, the last position that names the same row. If all write what that one does, order is no matter.
/// A few are compared in pairs, so that the cost does not grow with the `len` rows that there are.
fn last_writers(rows: Node, len: usize) -> Node {
    let (count, positions) = (rows.len(), Node::iota(rows.len()));
    if count.saturating_mul(count) <= len {
        let is_same = rows.spread(&[], &[count]).compare(Compare::Eq, rows.spread(&[count], &[]));
        return is_same.select(positions.spread(&[count], &[]), 0i64).reduce(Binary::Max, &[1]);
    }
    Node::from(0i64).broadcast(&[len]).scatter(&[rows], Combine::Max, positions).gather(&[rows])
}

/// StableHLO can only overwrite a window, and only one without gaps.
pub(super) fn update_slice(base: Node, window: Window, combine: Combine, update: Node) -> Node {
    let Window { axis, start, step, len } = window;
    match step {
        _ if len == 0 => base,
        -1 => {
            let forwards = Window::range(axis, start + 1 - len..start + 1);
            update_slice(base, forwards, combine, update.slice(Window::reversed(axis, len)))
        }
        1 => {
            let merged = combine.merge().map_or(update, |op| base.slice(window).binary(op, update));
            base.update_slice(window, Combine::Set, merged)
        }
        _ => {
            let mut swap: Vec<usize> = (0..base.rank()).collect();
            swap.swap(0, axis);
            let rows = Node::iota(len) * step as i64 + start as i64;
            base.transpose(&swap).scatter(&[rows], combine, update.transpose(&swap)).transpose(&swap)
        }
    }
}
