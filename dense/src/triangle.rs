//! The triangular factor of a tall matrix whose rows come a few at a time.

/// A sum of squares below this has lost digits to underflow, and counts as 0.
const NEGLIGIBLE: f64 = 1e-290;

/// Replaces the k × k upper triangle R by one for which ‖R·x‖² has gained ‖B·x‖². The k columns of B lie end to end in
/// `block`, which is overwritten.
///
/// Each Householder reflection clears one column of B into the diagonal of R. Nothing is divided by that diagonal, so any
/// rank will do. A column that is clear already changes nothing, and its row of R stays as it is.
pub fn absorb_rows(k: usize, triangle: &mut [f64], block: &mut [f64]) {
    let rows = block.len() / k;
    for j in 0..k {
        let (column, later) = block[j * rows..].split_at_mut(rows);
        let (row, squares) = (&mut triangle[j * k + j..(j + 1) * k], dot(column, column));
        if squares < NEGLIGIBLE {
            continue;
        }
        // The reflection is I − τ·v·vᵀ with v = (1, column / (old − new)).
        let (old, new) = (row[0], -(row[0] * row[0] + squares).sqrt().copysign(row[0]));
        let (tau, scale) = ((new - old) / new, (old - new).recip());
        column.iter_mut().for_each(|x| *x *= scale);
        row[0] = new;
        for (top, other) in row[1..].iter_mut().zip(later.chunks_exact_mut(rows)) {
            let along = tau * (*top + dot(column, other));
            *top -= along;
            other.iter_mut().zip(&*column).for_each(|(x, v)| *x -= along * v);
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums = a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|k| sums[k] + a[k] * b[k]));
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// Adds `factor · values` to sums that are each kept as a number and its rounding error, so as if in twice the precision.
pub fn add_exactly(sums: &mut [[f64; 2]], factor: f64, values: &[f64]) {
    for ([sum, error], &value) in sums.iter_mut().zip(values) {
        let product = factor * value;
        let total = *sum + product;
        let taken = total - *sum;
        *error += factor.mul_add(value, -product) + ((*sum - (total - taken)) + (product - taken));
        *sum = total;
    }
}
