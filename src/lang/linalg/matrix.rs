//! Operations on the last two axes, which check nothing. Poison passes through them.

use crate::ir::{element_count, repeat, Compare, Node, Step, Window};

/// The number of columns.
pub(crate) fn order(x: Node) -> usize {
    x.shape().pop().unwrap_or(1)
}

/// The lengths of all but the last `event_rank` axes.
pub(crate) fn leading(x: Node, event_rank: usize) -> Vec<usize> {
    let mut shape = x.shape();
    shape.truncate(shape.len().saturating_sub(event_rank));
    shape
}

/// The row and the column of each entry, in shapes that broadcast against `x`.
pub(crate) fn positions(x: Node) -> (Node, Node) {
    let (shape, ones) = (x.shape(), vec![1; x.rank().saturating_sub(2)]);
    let [.., rows, columns] = shape[..] else { return (0i64.into(), 0i64.into()) };
    (Node::iota(rows).spread(&ones, &[1]), Node::iota(columns).spread(&[1], &[]).spread(&ones, &[]))
}

/// Whether `column op row`, for each entry. `Lt` marks those below the diagonal.
pub(crate) fn mask(x: Node, op: Compare) -> Node {
    let (row, column) = positions(x);
    column.compare(op, row)
}

pub(crate) fn transposed(x: Node) -> Node {
    match x.rank() {
        0 | 1 => x,
        rank => x.transpose(&(0..rank - 2).chain([rank - 1, rank - 2]).collect::<Vec<_>>()),
    }
}

/// Zeros above the diagonal.
pub(crate) fn lower(x: Node) -> Node {
    mask(x, Compare::Le).select(x, 0.0)
}

/// Zeros on and above the diagonal.
pub(crate) fn strictly_lower(x: Node) -> Node {
    mask(x, Compare::Lt).select(x, 0.0)
}

/// The symmetric matrix with this lower triangle.
pub(crate) fn mirrored(x: Node) -> Node {
    mask(x, Compare::Le).select(x, transposed(x))
}

pub(crate) fn identity(n: usize) -> Node {
    mask(Node::from(0.0).broadcast(&[n, n]), Compare::Eq).select(1.0, 0.0)
}

pub(crate) fn diagonal(x: Node) -> Node {
    let (batch, n) = (leading(x, 2), order(x));
    let entries = x.reshape(&[&batch[..], &[n * n]].concat());
    entries.slice(Window { axis: batch.len(), start: 0, step: n as isize + 1, len: n })
}

/// A vector as a matrix of one column, which scales the rows of another.
pub(crate) fn column(vector: Node) -> Node {
    vector.spread(&[], &[1])
}

pub(crate) fn row(vector: Node) -> Node {
    transposed(column(vector))
}

/// `x` with another diagonal.
pub(crate) fn with_diagonal(x: Node, diagonal: Node) -> Node {
    mask(x, Compare::Eq).select(if diagonal.rank() == 0 { diagonal } else { row(diagonal) }, x)
}

/// Applies `one` at each position of `batch`, which gives the leading axes of all of `args` and of the result.
pub(crate) fn each<const N: usize>(batch: &[usize], args: [Node; N], one: impl FnOnce([Node; N]) -> Node) -> Node {
    let regrouped =
        |x: Node, old: usize, new: &[usize]| x.reshape(&[new, x.shape().get(old..).unwrap_or(&[])].concat());
    let count = element_count(batch);
    if count == 1 {
        return regrouped(one(args.map(|x| regrouped(x, batch.len(), &[]))), 0, batch);
    }
    let stacks = args.map(|x| regrouped(x, batch.len(), &[count]));
    let looped = repeat((count as i64).into(), count, &[], |index, _| {
        Step::next(vec![], vec![one(stacks.map(|stack| stack.gather(&[index])))])
    });
    looped.stacks.first().map_or(Node::POISON, |&stack| regrouped(stack, 1, batch))
}

/// Each is all NaN unless its matrix is positive definite.
pub(crate) fn cholesky(x: Node) -> Node {
    each(&leading(x, 2), [x], |[x]| x.cholesky())
}

/// L·Lᵀ, exactly symmetric.
pub(crate) fn times_transpose(factor: Node) -> Node {
    mirrored(each(&leading(factor, 2), [factor], |[factor]| factor.dot(transposed(factor))))
}

/// Maps the columns of `x` by `linear(matrix, columns)`. The leading axes of `matrices` broadcast to the last of those
/// of `x`, and all the columns that share a matrix go through one call.
pub(crate) fn map_columns(matrices: Node, x: Node, linear: impl FnOnce(Node, Node) -> Node) -> Node {
    let (shape, own, n) = (x.shape(), leading(matrices, 2), order(matrices));
    let Some(skipped) = shape.len().checked_sub(own.len() + 2) else { return Node::POISON };
    let rank = shape.len() - 2;
    let (varying, shared): (Vec<usize>, Vec<usize>) =
        (0..rank).partition(|&axis| axis >= skipped && own[axis - skipped] != 1);
    let lens = |axes: &[usize]| axes.iter().map(|&axis| shape[axis]).collect::<Vec<_>>();
    let (batch, axes) = (lens(&varying), [&varying[..], &[rank], &shared, &[rank + 1]].concat());
    let side = match element_count(&[lens(&shared), vec![shape[rank + 1]]].concat()) {
        1 => vec![n],
        columns => vec![n, columns],
    };
    let args =
        [matrices.reshape(&[&batch[..], &[n, n]].concat()), x.transpose(&axes).reshape(&[&batch[..], &side].concat())];
    let mut back = axes.clone();
    axes.iter().enumerate().for_each(|(to, &from)| back[from] = to);
    each(&batch, args, |[matrix, columns]| linear(matrix, columns)).reshape(&lens(&axes)).transpose(&back)
}

/// The same for vectors along the last axis of `x`.
pub(crate) fn map_vectors(matrices: Node, x: Node, linear: impl FnOnce(Node, Node) -> Node) -> Node {
    map_columns(matrices, column(x), linear).reshape(&x.shape())
}
