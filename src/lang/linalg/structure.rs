//! Matrices made from vectors, their parts, and quadratic forms.

use super::matrix::{self, column, row};
use super::{misfit, square};
use crate::ir::{Binary, Compare, Node};
use crate::lang::{at_caller, Real};

fn vector(x: Node, method: &str) -> Node {
    match x.shape()[..] {
        [_] => x,
        ref shape => misfit(format!("`{method}` needs a vector, not an array of shape {shape:?}")),
    }
}

/// The parts and products of matrices. Where one matrix is taken, axes before its own two hold independent ones.
impl Real {
    /// The n × n identity matrix.
    #[track_caller]
    pub fn identity(n: usize) -> Real {
        at_caller(|| Real(matrix::identity(n)))
    }

    /// The matrix with this vector on its diagonal, and zeros elsewhere.
    #[track_caller]
    pub fn diag(self) -> Real {
        at_caller(|| {
            let rows = vector(self.0, "diag").spread(&[self.len()], &[]);
            Real(matrix::mask(rows, Compare::Eq).select(rows, 0.0))
        })
    }

    /// The diagonal of a square matrix.
    #[track_caller]
    pub fn diagonal(self) -> Real {
        at_caller(|| Real(matrix::diagonal(square(self.0, "diagonal"))))
    }

    /// The sum of the diagonal of a square matrix.
    #[track_caller]
    pub fn trace(self) -> Real {
        at_caller(|| {
            let entries = matrix::diagonal(square(self.0, "trace"));
            Real(entries.reduce(Binary::Add, &[entries.rank().saturating_sub(1)]))
        })
    }

    /// The matrix with zeros above its diagonal.
    #[track_caller]
    pub fn tril(self) -> Real {
        at_caller(|| match self.shape()[..] {
            [.., _, _] => Real(matrix::lower(self.0)),
            ref shape => Real(misfit(format!("`tril` needs a matrix, not an array of shape {shape:?}"))),
        })
    }

    /// The matrix whose entry [i, j] is `self[i] * other[j]`.
    #[track_caller]
    pub fn outer(self, other: impl Into<Real>) -> Real {
        at_caller(|| Real(column(vector(self.0, "outer")) * row(vector(other.into().0, "outer"))))
    }

    /// Bᵀ·A·B, where A is this square matrix. It is a scalar if B is a vector.
    #[track_caller]
    pub fn quad_form(self, b: impl Into<Real>) -> Real {
        at_caller(|| {
            let b: Real = b.into();
            match (&self.shape()[..], &b.shape()[..]) {
                (&[n, m], &[rows] | &[rows, _]) if n == m && n == rows => b.t().dot(self.dot(b)),
                (a, b) => Real(misfit(format!(
                    "`quad_form` needs a square matrix, and a vector or matrix with as many rows, not shapes {a:?} and {b:?}"
                ))),
            }
        })
    }

    /// diag(v)·A·diag(v), where A is this square matrix. It turns correlations and scales into a covariance.
    #[track_caller]
    pub fn quad_form_diag(self, v: impl Into<Real>) -> Real {
        at_caller(|| {
            let (a, v) = (square(self.0, "quad_form_diag"), v.into().0);
            if v.shape() != matrix::leading(a, 1) {
                let (a, v) = (a.shape(), v.shape());
                return Real(misfit(format!(
                    "`quad_form_diag` needs an entry for each row, not shapes {a:?} and {v:?}"
                )));
            }
            Real(a * (column(v) * row(v)))
        })
    }
}
