//! Factorisations. StableHLO has Cholesky's and the triangular solve, and the others are loops of array code.

use crate::ir::{repeat, Binary, Combine, Compare, Dtype, Node, Op, Step, Window};
use crate::lang::linalg::matrix::{
    column, diagonal, identity, lower, mask, mirrored, order, positions, row, transposed,
};
use crate::lang::Real;

/// Past this order XLA's Cholesky factorisation multiplies by inverted blocks, and fails on matrices that have a factor.
const MAX_STABLE_ORDER: usize = 128;

/// Jacobi's method converges quadratically, and seldom needs a dozen sweeps.
const MAX_SWEEPS: usize = 60;

/// An entry of a unit vector that is smaller than this may have its sign from rounding.
const NEGLIGIBLE: f64 = 1e-8;

fn all(holds: Node) -> Node {
    holds.reduce_all(Binary::And)
}

fn is_finite(x: Node) -> Node {
    all(Real(x).is_finite().0)
}

/// Along the last axis, the first position that `holds`, or else the last.
fn first(holds: Node) -> Node {
    let (n, axis) = (order(holds), holds.rank() - 1);
    holds.select(Node::iota(n).spread(&holds.shape()[..axis], &[]), n as i64 - 1).reduce(Binary::Min, &[axis])
}

/// StableHLO leaves the upper triangle of the factor open, and all of it if there is none. XLA then gives NaN.
pub(super) fn cholesky(matrix: Node) -> Node {
    let factor = by_halves(mirrored(matrix));
    let pivots = Real(diagonal(factor));
    all((pivots.gt(0.0) & pivots.is_finite()).0).select(factor, f64::NAN)
}

/// L₁₁ = chol(A₁₁), L₂₁ᵀ = L₁₁⁻¹·A₁₂ and L₂₂ = chol(A₂₂ − L₂₁·L₂₁ᵀ).
fn by_halves(symmetric: Node) -> Node {
    let (n, half) = (order(symmetric), order(symmetric) / 2);
    if n <= MAX_STABLE_ORDER {
        return lower(symmetric.cholesky());
    }
    let block = |rows, columns| symmetric.slice(Window::range(0, rows)).slice(Window::range(1, columns));
    let top = by_halves(block(0..half, 0..half));
    let side = solve(top, false, block(0..half, half..n));
    let bottom = by_halves(block(half..n, half..n) - transposed(side).dot(side));
    Node::concat(&[Node::concat(&[top, Node::zeros(&side.ty())], 1), Node::concat(&[transposed(side), bottom], 1)], 0)
}

/// XLA multiplies by inverted blocks, which loses digits that substitution keeps. Solving again for the residual wins them
/// back. Its right side must be a matrix.
pub(super) fn solve(factor: Node, is_transposed: bool, right_side: Node) -> Node {
    let n = order(factor);
    let columns = right_side.reshape(&[n, right_side.len() / n]);
    let rough = factor.solve(is_transposed, columns);
    let triangle = if is_transposed { transposed(lower(factor)) } else { lower(factor) };
    let refined = rough + factor.solve(is_transposed, columns - triangle.dot(rough));
    Real(refined).is_finite().0.select(refined, rough).reshape(&right_side.shape())
}

/// Gaussian elimination with partial pivoting: an exchange of rows and an update of rank one for each column.
pub(super) fn lu(matrix: Node) -> Node {
    let n = order(matrix);
    let eliminate = |k: Node, state: &[Node]| {
        let column_of = |matrix: Node| transposed(matrix).gather(&[k]);
        let sizes = k.compare(Compare::Le, Node::iota(n)).select(Real(column_of(state[0])).abs().0, -1.0);
        let pivot = first(sizes.compare(Compare::Eq, sizes.reduce_all(Binary::Max)));
        let [matrix, rows] = [state[0], state[1]]
            .map(|x| x.scatter(&[k], Combine::Set, x.gather(&[pivot])).scatter(&[pivot], Combine::Set, x.gather(&[k])));
        let multipliers = column(column_of(matrix) / matrix.gather(&[k, k]));
        let (i, j) = positions(matrix);
        let reduced = k.compare(Compare::Lt, j).select(matrix - multipliers * row(matrix.gather(&[k])), matrix);
        let below = j.compare(Compare::Eq, k).select(multipliers, reduced);
        Step::next(vec![k.compare(Compare::Lt, i).select(below, matrix), rows], vec![])
    };
    let state = repeat((n as i64).into(), n, &[matrix, Node::iota(n)], eliminate).state;
    let is_regular = is_finite(state[0]) & all(diagonal(state[0]).compare(Compare::Ne, 0.0));
    is_regular.select(Node::concat(&[state[0], row(state[1].convert(Dtype::F64))], 0), f64::NAN)
}

/// Jacobi's method, on the matrix scaled to have entries of at most 1. A sweep has n rounds, and round r rotates all
/// the pairs with i + j ≡ r (mod n) at once, since they share no row.
pub(super) fn eigen(matrix: Node, epsilon: f64) -> Node {
    let (n, matrix) = (order(matrix), mirrored(matrix));
    let largest = Real(Real(matrix).abs().0.reduce_all(Binary::Max));
    let scale = largest.gt(0.0).select(largest, 1.0).0;
    let is_diagonal = |a: Node| {
        let settled = is_negligible(a, column(diagonal(a)), row(diagonal(a)), epsilon);
        all(settled | mask(a, Compare::Eq))
    };
    let sweep = |_, state: &[Node]| {
        let round = |round, state: &[Node]| Step::next(rotate(round, state[0], state[1], epsilon).to_vec(), vec![]);
        let state = repeat((n as i64).into(), n, state, round).state;
        Step { again: !is_diagonal(state[0]) & is_finite(state[0]), state, rows: vec![] }
    };
    let state = repeat((MAX_SWEEPS as i64).into(), MAX_SWEEPS, &[matrix / scale, identity(n)], sweep).state;

    let ascending = Node::apply(Op::ArgSort, &[diagonal(state[0])]);
    let (values, vectors) = (diagonal(state[0]).gather(&[ascending]) * scale, state[1].gather(&[ascending]));
    let leading = first(Real(vectors).abs().gt(NEGLIGIBLE).0) + Node::iota(n) * n as i64;
    let is_flipped = vectors.flatten().gather(&[leading]).compare(Compare::Lt, 0.0);
    let packed = Node::concat(&[transposed(column(is_flipped).select(-vectors, vectors)), row(values)], 0);
    (is_finite(matrix) & is_finite(values) & is_diagonal(state[0])).select(packed, f64::NAN)
}

/// Whether an entry off the diagonal is lost in the rounding of the two on it that it couples.
fn is_negligible(coupling: Node, own: Node, other: Node, epsilon: f64) -> Node {
    Real(coupling).abs().le(epsilon * (Real(own * other).abs().sqrt() + epsilon)).0
}

/// One round of rotations, applied to the matrix and to the rows of `vectors`.
fn rotate(round: Node, a: Node, vectors: Node, epsilon: f64) -> [Node; 2] {
    let (n, own) = (order(a) as i64, Node::iota(order(a)));
    let partner = (round + n - own).binary(Binary::Rem, n);
    let entry = |i: Node, j: Node| a.flatten().gather(&[i * n + j]);
    // Both rows of a pair read one entry, so that rounding cannot set their angles apart.
    let coupling = entry(own.binary(Binary::Max, partner), own.binary(Binary::Min, partner));
    let (here, there) = (diagonal(a), entry(partner, partner));

    // The tangent is the smaller root of t² + 2θt = 1. The partner's is its negative, at θ = 0 too.
    let theta = Real((there - here) / (coupling * 2.0));
    let is_positive = theta.eq(0.0).0.select(own.compare(Compare::Lt, partner), theta.gt(0.0).0);
    let tangent = Real(is_positive.select(1.0, -1.0)) / (theta.abs() + (theta * theta + 1.0).sqrt());
    let stays = own.compare(Compare::Eq, partner) | is_negligible(coupling, here, there, epsilon);
    let tangent = Real(stays.select(0.0, tangent.0));
    let cosine = (tangent * tangent + 1.0).sqrt().recip();

    let turn = |x: Node| column(cosine.0) * (x - column(tangent.0) * x.gather(&[partner]));
    let is_annihilated = column(partner).compare(Compare::Eq, row(own)) & mask(a, Compare::Ne);
    [is_annihilated.select(0.0, turn(transposed(turn(a)))), turn(vectors)]
}
