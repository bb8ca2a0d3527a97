//! What [`Op::Lu`](super::Op::Lu) and [`Op::Eigen`](super::Op::Eigen) mean, on row-major matrices of order `n`. Each
//! writes n + 1 rows.

/// An entry of a unit vector that is smaller than this may have its sign from rounding.
const NEGLIGIBLE: f64 = 1e-8;

fn is_finite(entries: &[f64]) -> bool {
    entries.iter().all(|entry| entry.is_finite())
}

pub(crate) fn lu(n: usize, matrix: &[f64], packed: &mut [f64]) {
    let (factors, rows) = packed.split_at_mut(n * n);
    factors.copy_from_slice(matrix);
    if n > 0 && is_finite(matrix) {
        genjit_dense::lu(n, factors, bytemuck::cast_slice_mut(rows));
        rows.iter_mut().for_each(|row| *row = row.to_bits() as f64);
    }
    if !is_finite(factors) || factors.iter().step_by(n + 1).any(|&pivot| pivot == 0.0) {
        packed.fill(f64::NAN);
    }
}

pub(crate) fn eigen(n: usize, matrix: &[f64], packed: &mut [f64]) {
    let (vectors, values) = packed.split_at_mut(n * n);
    let is_defined = n > 0 && (0..n).all(|i| is_finite(&matrix[i * n..][..=i]));
    if !(is_defined && genjit_dense::symmetric_eigen(n, matrix, values, vectors) && is_finite(values)) {
        return packed.fill(f64::NAN);
    }
    for j in 0..n {
        if vectors[j..].iter().step_by(n).find(|entry| entry.abs() > NEGLIGIBLE).is_some_and(|&entry| entry < 0.0) {
            vectors[j..].iter_mut().step_by(n).for_each(|entry| *entry = -*entry);
        }
    }
}
