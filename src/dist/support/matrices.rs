//! The maps to K × K correlation and covariance matrices, and to their Cholesky factors L.
//!
//! The free values fill a lower triangle row by row. Rows i and columns j count from 0. A density is over the entries
//! below the diagonal, and for a covariance or its factor those on it too.

use std::f64::consts::LN_2;

use crate::dist::last_axis::{self, cumulative_sum, filled, from_front, joined, previous, reversed, to_front};
use crate::ir::{Binary, Combine, Compare, Dtype, Node};
use crate::lang::linalg::matrix::{self, leading, mask, positions};
use crate::lang::Real;

/// The entries with `column op row`: `Lt` leaves out the diagonal and `Le` takes it.
#[derive(Clone, Copy)]
struct Triangle {
    op: Compare,
    k: usize,
}

impl Triangle {
    fn len(self) -> usize {
        self.k.saturating_mul(self.k.saturating_sub(1)) / 2 + if self.op == Compare::Le { self.k } else { 0 }
    }

    /// The place of each entry among the free values. Those outside the triangle share one place past the end.
    fn places(self) -> Node {
        let whole = Node::from(0.0).broadcast(&[self.k, self.k]);
        let (row, column) = positions(whole);
        let before = row * (row + if self.op == Compare::Lt { -1i64 } else { 1 }) / 2i64;
        mask(whole, self.op).select(before + column, self.len() as i64).flatten()
    }

    /// The matrix with these values in the triangle, and zeros elsewhere.
    fn unpack(self, free: Node) -> Node {
        let entries = from_front(to_front(joined(free, filled(free, 1, 0.0))).gather(&[self.places()]));
        entries.reshape(&[leading(free, 1), vec![self.k, self.k]].concat())
    }

    fn pack(self, x: Node) -> Node {
        let entries = x.reshape(&[leading(x, 2), vec![self.k * self.k]].concat());
        let free = to_front(filled(entries, self.len() + 1, 0.0));
        last_axis::part(from_front(free.scatter(&[self.places()], Combine::Set, to_front(entries))), 0..self.len())
    }
}

/// The sum of each matrix of `terms`, with a weight for each row and column.
fn weighed(terms: Node, weight: impl FnOnce(Node, Node) -> Node) -> Node {
    let (row, column) = positions(terms);
    let axes = [terms.rank().saturating_sub(2), terms.rank().saturating_sub(1)];
    (terms * weight(row, column).convert(Dtype::F64)).reduce(Binary::Add, &axes)
}

/// Entry [i, j] takes the fraction z = tanh u of the length that is left in its row, which shrinks by √(1 − z²) = sech u.
/// Gives L, and ln sech u below the diagonal.
fn partial_correlations(free: Node, k: usize) -> (Node, Node) {
    let (below, u) = (Triangle { op: Compare::Lt, k }, Real(free));
    let ln_sech = below.unpack(((LN_2 - u.abs()) - (-2.0 * u.abs()).softplus()).0);
    let left = Real(previous(cumulative_sum(ln_sech), 0.0)).exp().0;
    (matrix::with_diagonal(below.unpack(u.tanh().0), 1.0.into()) * left, ln_sech)
}

/// Each sech u counts twice in the slope of its tanh, and once in each later entry of its row.
pub(super) fn correlation_factor(free: Node, k: usize) -> (Node, Node) {
    let (factor, ln_sech) = partial_correlations(free, k);
    (factor, weighed(ln_sech, |row, column| row - column + 1i64))
}

/// The step from L to L·Lᵀ adds Π Lᵢᵢ^(K − 1 − i), and Lᵢᵢ is the product of the sech u in its row.
pub(super) fn correlation(free: Node, k: usize) -> (Node, Node) {
    let (factor, ln_sech) = partial_correlations(free, k);
    let ln_jacobian = weighed(ln_sech, |_, column| Node::from(k as i64) - column);
    (matrix::with_diagonal(matrix::times_transpose(factor), 1.0.into()), ln_jacobian)
}

/// sinh u is an entry over the length of the rest of its row. Unlike tanh u, that keeps its digits near ±1.
pub(super) fn free_correlation_factor(factor: Node) -> Node {
    let below = Triangle { op: Compare::Lt, k: matrix::order(factor) };
    let rest = reversed(previous(cumulative_sum(reversed(factor * factor)), 0.0));
    let (entry, rest) = (Real(below.pack(factor)), Real(below.pack(rest)));
    let size = ((entry.abs() + (entry * entry + rest).sqrt()) / rest.sqrt()).ln();
    entry.lt(0.0).select(-size, size).0
}

/// Gives L, and the free values of its diagonal, which are its logarithms.
fn positive_diagonal(free: Node, k: usize) -> (Node, Node) {
    let entries = Triangle { op: Compare::Le, k }.unpack(free);
    let ln_diagonal = matrix::diagonal(entries);
    (matrix::with_diagonal(entries, Real(ln_diagonal).exp().0), ln_diagonal)
}

pub(super) fn covariance_factor(free: Node, k: usize) -> (Node, Node) {
    let (factor, ln_diagonal) = positive_diagonal(free, k);
    (factor, last_axis::sum(ln_diagonal))
}

pub(super) fn covariance(free: Node, k: usize) -> (Node, Node) {
    let (factor, ln_diagonal) = positive_diagonal(free, k);
    (matrix::times_transpose(factor), last_axis::sum(ln_diagonal) + ln_squaring(ln_diagonal))
}

/// ln |Jacobian| of the step from L to L·Lᵀ, which is 2^K·Π Lᵢᵢ^(K − i).
pub(in crate::dist) fn ln_squaring(ln_diagonal: Node) -> Node {
    let k = last_axis::len(ln_diagonal);
    let powers = (Node::from(k as i64) - Node::iota(k)).convert(Dtype::F64).spread(&leading(ln_diagonal, 1), &[]);
    last_axis::sum(ln_diagonal * powers) + k as f64 * LN_2
}

pub(super) fn free_covariance_factor(factor: Node) -> Node {
    let entries = matrix::with_diagonal(factor, Real(matrix::diagonal(factor)).ln().0);
    Triangle { op: Compare::Le, k: matrix::order(factor) }.pack(entries)
}
