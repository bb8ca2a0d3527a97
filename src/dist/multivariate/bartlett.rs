//! Bartlett's triangular factor of a standard Wishart matrix, from which all random matrices here are drawn.

use std::f64::consts::LN_2;

use crate::dist::last_axis;
use crate::dist::parameter::ln_gamma_draws;
use crate::ir::{epsilon, Dtype, Node};
use crate::lang::linalg::matrix::{self, diagonal, with_diagonal};
use crate::lang::{Key, Real};

/// The least that a drawn diagonal entry is. Its square and the square of its reciprocal leave room for any sane scale.
const LEAST_DRAWN: f64 = 1e-100;
/// A factor with entries below this size, and a diagonal above its reciprocal, has a product with a normal diagonal.
const LARGEST_ENTRY: f64 = 1e151;

/// The numbers 0 to k − 1 of the rows, against vectors in `batch`.
pub(super) fn row_numbers(k: usize, batch: &[usize]) -> Real {
    Real(Node::iota(k).convert(Dtype::F64).spread(&vec![1; batch.len()], &[]))
}

/// Standard normal below the diagonal, and on it the roots of χ² variates with twice `shapes` degrees of freedom.
pub(super) fn draw(key: Key, shapes: Real, batch: &[usize]) -> Node {
    let k = last_axis::len(shapes.0);
    let roots = (0.5 * (ln_gamma_draws(key.child(0), shapes, &[batch, &[k]].concat()) + LN_2)).exp();
    with_diagonal(matrix::lower(key.child(1).normal(&[batch, &[k, k]].concat()).0), roots.max(LEAST_DRAWN).0)
}

/// Moves a drawn factor that has overflowed or underflowed back inside its support.
pub(super) fn pulled_inside(factor: Node) -> Node {
    let bounded = matrix::lower(Real(factor).min(LARGEST_ENTRY).max(-LARGEST_ENTRY).0);
    with_diagonal(bounded, Real(diagonal(bounded)).max(LARGEST_ENTRY.recip()).0)
}

/// A matrix of order k whose diagonal is raised by this factor has a Cholesky factor in spite of all rounding, which
/// moves the eigenvalues of its correlations by at most about k·(k + 1)·ε in forming it and factorising it together.
pub(super) fn margin(k: usize) -> f64 {
    1.0 + 2.0 * k as f64 * (k as f64 + 1.0) * epsilon()
}
