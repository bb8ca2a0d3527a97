//! Large matrix products and factorisations, by `faer`, on row-major slices. This is not a stable interface.
//!
//! No function is generic, so `faer` is instantiated here, once, and a debug build can optimise it. Each runs on the
//! calling thread, and panics unless its slices fit its sizes.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod triangle;

use std::cell::RefCell;

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::lu::partial_pivoting::factor as lu;
use faer::linalg::{evd, matmul, triangular_solve};
use faer::{Accum, ColMut, MatMut, MatRef, Par};
pub use triangle::{absorb_rows, add_exactly};

/// Lends working memory, which each thread keeps so that repeated calls do not allocate.
fn with_scratch<T>(needed: StackReq, job: impl FnOnce(&mut MemStack) -> T) -> T {
    thread_local!(static SCRATCH: RefCell<MemBuffer> = RefCell::new(MemBuffer::new(StackReq::EMPTY)));
    SCRATCH.with_borrow_mut(|buffer| {
        if !MemStack::new(buffer).can_hold(needed) {
            *buffer = MemBuffer::new(needed);
        }
        job(MemStack::new(buffer))
    })
}

/// Writes the product of an m × k and a k × n matrix.
pub fn multiply([m, k, n]: [usize; 3], left: &[f64], right: &[f64], product: &mut [f64]) {
    let (left, right) = (MatRef::from_row_major_slice(left, m, k), MatRef::from_row_major_slice(right, k, n));
    matmul::matmul(MatMut::from_row_major_slice_mut(product, m, n), Accum::Replace, left, right, 1.0, Par::Seq);
}

/// Replaces the lower triangle of a symmetric matrix by its Cholesky factor, or gives false if a pivot is not positive.
pub fn cholesky(n: usize, matrix: &mut [f64]) -> bool {
    let matrix = MatMut::from_row_major_slice_mut(matrix, n, n);
    with_scratch(llt::cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default()), |stack| {
        llt::cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default()).is_ok()
    })
}

/// Replaces the n × `columns` matrix `x` by L⁻¹·x, or by L⁻ᵀ·x if `transposed`. Only the lower triangle of L is read.
pub fn solve_lower(n: usize, columns: usize, lower: &[f64], transposed: bool, x: &mut [f64]) {
    let (lower, x) = (MatRef::from_row_major_slice(lower, n, n), MatMut::from_row_major_slice_mut(x, n, columns));
    if transposed {
        triangular_solve::solve_upper_triangular_in_place(lower.transpose(), x, Par::Seq);
    } else {
        triangular_solve::solve_lower_triangular_in_place(lower, x, Par::Seq);
    }
}

/// Replaces A by U and, below the diagonal, the unit triangular L, where row i of L·U is row `rows[i]` of A. Gives the
/// number of exchanges of rows.
pub fn lu(n: usize, matrix: &mut [f64], rows: &mut [u64]) -> usize {
    let matrix = MatMut::from_row_major_slice_mut(matrix, n, n);
    let needed = StackReq::new::<u64>(n).and(lu::lu_in_place_scratch::<u64, f64>(n, n, Par::Seq, Default::default()));
    with_scratch(needed, |stack| {
        let (mut inverse, stack) = stack.make_with(n, |_| 0u64);
        lu::lu_in_place(matrix, rows, &mut inverse, Par::Seq, stack, Default::default()).0.transposition_count
    })
}

/// Writes the ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns. Only the lower triangle is
/// read. Gives false if the iteration does not converge.
pub fn symmetric_eigen(n: usize, matrix: &[f64], values: &mut [f64], vectors: &mut [f64]) -> bool {
    // Above order 128 faer divides and conquers, with absolute tolerances that suit only entries near 1.
    let largest = (0..n).flat_map(|i| &matrix[i * n..][..=i]).fold(f64::MIN_POSITIVE, |most, x| most.max(x.abs()));
    let power_of_two = f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits());
    let needed = evd::self_adjoint_evd_scratch::<f64>(n, evd::ComputeEigenvectors::Yes, Par::Seq, Default::default());
    let converged = with_scratch(StackReq::new::<f64>(n * n).and(needed), |stack| {
        let (scaled, stack) = stack.make_with(n * n, |k| matrix[k] / power_of_two);
        let (scaled, vectors) =
            (MatRef::from_row_major_slice(&scaled, n, n), MatMut::from_row_major_slice_mut(vectors, n, n));
        let values = ColMut::from_slice_mut(values).as_diagonal_mut();
        evd::self_adjoint_evd(scaled, values, Some(vectors), Par::Seq, stack, Default::default()).is_ok()
    });
    values.iter_mut().for_each(|value| *value *= power_of_two);
    converged
}

#[cfg(test)]
mod tests {
    /// The matrix with 2 on its diagonal and −1 beside it has the eigenvalues 4·sin²(kπ / (2n + 2)).
    #[test]
    fn eigenvalues_keep_their_digits_at_any_scale() {
        let n = 200;
        for scale in [1e-300, 1e-14, 1.0, 1e12, 1e300] {
            let entry = |k: usize| [2.0, -1.0].get((k / n).abs_diff(k % n)).map_or(0.0, |x| x * scale);
            let matrix: Vec<f64> = (0..n * n).map(entry).collect();
            let (mut values, mut vectors) = (vec![0.0; n], vec![0.0; n * n]);
            assert!(super::symmetric_eigen(n, &matrix, &mut values, &mut vectors));
            for (k, value) in (1..).zip(values) {
                let exact = 4.0 * (f64::from(k) * std::f64::consts::PI / (2 * n + 2) as f64).sin().powi(2);
                assert!((value / scale - exact).abs() < 1e-13, "at {scale:e}, {} is not {exact}", value / scale);
            }
        }
    }
}
