//! The Cholesky factor and triangular solves, on row-major matrices of order `n`. Only lower triangles are read.

/// Writes the lower triangular L with L·Lᵀ = `matrix`. All of it is NaN unless `matrix` is finite and positive definite.
pub(crate) fn cholesky(n: usize, matrix: &[f64], factor: &mut [f64]) {
    if n == 0 {
        return;
    }
    factor.copy_from_slice(matrix);
    // An entry that is not finite spoils the pivot of its row.
    if !(genjit_dense::cholesky(n, factor) && factor.iter().step_by(n + 1).all(|pivot| pivot.is_finite())) {
        return factor.fill(f64::NAN);
    }
    for (i, row) in factor.chunks_exact_mut(n).enumerate() {
        bytemuck::fill_zeroes(&mut row[i + 1..]);
    }
}

/// Replaces the n rows of `x` by L⁻¹·x, or by L⁻ᵀ·x if `transposed`.
pub(crate) fn solve(n: usize, lower: &[f64], transposed: bool, x: &mut [f64]) {
    if !x.is_empty() {
        genjit_dense::solve_lower(n, x.len() / n, lower, transposed, x);
    }
}
