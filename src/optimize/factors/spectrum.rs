//! A square root of s·A + t·C², for a symmetric A and a diagonal C, that costs O(n) for each s and t.
//!
//! With C⁻¹·A·C⁻¹ = V·Λ·Vᵀ, which is found once, the root is C·V·√(s·Λ + t).

use super::linear::{entries, largest, Term};
use crate::ir::{decompositions, Binary, Compare, Node, Tensor, Unary};
use crate::lang::linalg::matrix::column;

/// The most by which the rows of C⁻¹·A·C⁻¹ may differ in size. An eigenvalue's error is relative to the largest row,
/// where a Cholesky factor keeps the digits of each.
const MAX_GRADING: f64 = 16.0;
/// The error of an eigenvalue, relative to the largest.
const ROUNDING: f64 = 2.0 * f64::EPSILON;

#[derive(Clone, Copy)]
pub(super) struct Spectrum {
    /// The diagonal of C.
    noise: Node,
    vectors: Node,
    /// √(s·Λ + t). It is all NaN unless the matrix is finite, and positive definite by more than rounding.
    roots: Node,
}

impl Spectrum {
    pub(super) fn of(signal: &Term, noise: &Term) -> Option<Spectrum> {
        let (n, a, b) = (signal.fixed.shape()[0], entries(&signal.fixed), entries(&noise.fixed));
        let sign = b[0].signum();
        if !b.iter().enumerate().all(|(k, &b)| if k % (n + 1) == 0 { sign * b > 0.0 } else { b == 0.0 }) {
            return None;
        }
        let variances: Vec<f64> = b.iter().step_by(n + 1).map(|b| b.abs()).collect();
        let c: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
        let whitened: Vec<f64> = a.iter().enumerate().map(|(k, a)| a / c[k / n] / c[k % n]).collect();
        let least_row = largest(&whitened) / MAX_GRADING;
        if whitened.chunks(n).map(largest).any(|size| size > 0.0 && size < least_row) {
            return None;
        }
        let (vectors, values) = refined_eigen(n, &whitened)?;

        let data = |shape: &[usize], entries: &[f64]| Node::data(Tensor::of(shape, entries.iter().copied()));
        let (s, t) = (signal.scale, noise.scale * sign);
        // The extremes of s·λ + t lie at those of λ.
        let [first, last] = [f64::min, f64::max].map(|extreme| s * values.iter().copied().fold(values[0], extreme) + t);
        let error = s.binary(Binary::Max, -s) * (ROUNDING * largest(&values));
        let is_definite = error.compare(Compare::Lt, first.binary(Binary::Min, last));
        let is_finite = (first.binary(Binary::Max, last) * largest(&variances)).compare(Compare::Lt, f64::INFINITY);
        let squares = data(&[n], &values) * s + (is_definite & is_finite).select(t, f64::NAN);
        Some(Spectrum { noise: data(&[n], &c), vectors: data(&[n, n], &vectors), roots: squares.unary(Unary::Sqrt) })
    }

    /// These have the product of the diagonal of the Cholesky factor.
    pub(super) fn diagonal(self) -> Node {
        self.roots * self.noise
    }

    /// The root's inverse times `b`, or its transpose's.
    pub(super) fn solve(self, transposed: bool, b: Node) -> Node {
        let inverse_transposed = self.vectors / column(self.noise);
        if transposed {
            inverse_transposed.dot(b / self.roots_for(b))
        } else {
            inverse_transposed.transpose(&[1, 0]).dot(b) / self.roots_for(b)
        }
    }

    /// The root's transpose times `b`.
    pub(super) fn transposed_times(self, b: Node) -> Node {
        (self.vectors * column(self.noise)).transpose(&[1, 0]).dot(b) * self.roots_for(b)
    }

    /// Against the rows of `b`.
    fn roots_for(self, b: Node) -> Node {
        if b.rank() == 1 {
            return self.roots;
        }
        column(self.roots)
    }
}

/// The eigenvectors and eigenvalues. Adding vᵀ·(A·v − λ·v) to each λ gains about a digit, which shows where s·λ + t is small.
fn refined_eigen(n: usize, matrix: &[f64]) -> Option<(Vec<f64>, Vec<f64>)> {
    let (mut vectors, mut images) = (vec![0.0; (n + 1) * n], vec![0.0; n * n]);
    decompositions::eigen(n, matrix, &mut vectors);
    let mut values = vectors.split_off(n * n);
    let mirrored: Vec<f64> = (0..n * n).map(|k| matrix[k.max(k % n * n + k / n)]).collect();
    genjit_dense::multiply([n; 3], &mirrored, &vectors, &mut images);
    for (j, value) in values.iter_mut().enumerate() {
        *value += (j..n * n).step_by(n).map(|k| vectors[k] * (images[k] - *value * vectors[k])).sum::<f64>();
    }
    values.iter().all(|value| value.is_finite()).then_some((vectors, values))
}
