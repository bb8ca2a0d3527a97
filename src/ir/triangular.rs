//! The Cholesky factor and triangular solves, on row-major matrices of order `n`. Only lower triangles are read.

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Writes the lower triangular L with L·Lᵀ = `matrix`. All of it is NaN unless `matrix` is finite and positive definite.
pub(crate) fn cholesky(n: usize, matrix: &[f64], factor: &mut [f64]) {
    for i in 0..n {
        let (above, rest) = factor.split_at_mut(i * n);
        let row = &mut rest[..n];
        for (j, earlier) in above.chunks_exact(n).enumerate() {
            row[j] = (matrix[i * n + j] - dot(&row[..j], earlier)) / earlier[j];
        }
        let pivot = matrix[i * n + i] - dot(&row[..i], &row[..i]);
        if !(pivot > 0.0 && pivot.is_finite()) {
            return factor.fill(f64::NAN);
        }
        row[i] = pivot.sqrt();
        row[i + 1..].fill(0.0);
    }
}

/// Replaces the n rows of `x` by L⁻¹·x, or by L⁻ᵀ·x if `transposed`.
pub(crate) fn solve(n: usize, lower: &[f64], transposed: bool, x: &mut [f64]) {
    if x.is_empty() {
        return;
    }
    let columns = x.len() / n;
    for step in 0..n {
        let i = if transposed { n - 1 - step } else { step };
        let (above, rest) = x.split_at_mut(i * columns);
        let (row, weights) = (&mut rest[..columns], &lower[i * n..][..=i]);
        let subtract = |from: &mut [f64], weight: f64, what: &[f64]| {
            from.iter_mut().zip(what).for_each(|(from, what)| *from -= weight * what);
        };
        // Both sweeps go along the rows of L, which are contiguous.
        let above = above.chunks_exact_mut(columns).zip(weights);
        if transposed {
            row.iter_mut().for_each(|x| *x /= weights[i]);
            above.for_each(|(unsolved, &weight)| subtract(unsolved, weight, row));
        } else {
            above.for_each(|(solved, &weight)| subtract(row, weight, solved));
            row.iter_mut().for_each(|x| *x /= weights[i]);
        }
    }
}
