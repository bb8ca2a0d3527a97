//! Factorisations, and the solves and determinants that come from them.

use super::matrix::{self, each, leading, map_columns, map_vectors, order, transposed};
use super::{misfit, square, Rule};
use crate::ir::{Binary, Compare, Dtype, Node, Op, Window};
use crate::lang::{at_caller, Real};
use crate::ErrorKind;

fn require(rule: Rule, x: Node, method: &str) {
    rule.about(x).check(ErrorKind::Parameter, &format!("the matrix of `{method}`"));
}

/// The square matrix, and the last row, of what [`Op::Lu`] or [`Op::Eigen`] gives.
pub(crate) fn unpacked(packed: Node) -> (Node, Node) {
    let (batch, n) = (leading(packed, 2), order(packed));
    let rows = |range| packed.slice(Window::range(batch.len(), range));
    (rows(0..n), rows(n..n + 1).reshape(&[&batch[..], &[n]].concat()))
}

/// What [`Op::Lu`] gives, for a matrix that must have an inverse.
fn checked_lu(x: Node, method: &str) -> Node {
    let packed = each(&leading(x, 2), [x], |[x]| Node::apply(Op::Lu, &[x]));
    require(Rule::invertible(unpacked(packed).0), x, method);
    packed
}

fn lu_solve(packed: Node, b: Node) -> Node {
    let (factors, rows) = unpacked(packed);
    let unit_lower = matrix::with_diagonal(factors, 1.0.into());
    transposed(factors).solve(true, unit_lower.solve(false, b.gather(&[rows.convert(Dtype::I64)])))
}

/// `b`, if it holds a right side for each matrix of `a`.
fn right_side(a: Node, b: Node, method: &str) -> Node {
    let (own, given) = (a.shape(), b.shape());
    if [0, 1].iter().any(|&extra| leading(b, extra) == leading(a, 1) && given.len() + 1 == own.len() + extra) {
        return b;
    }
    misfit(format!(
        "`{method}` needs a vector or matrix with as many rows as its matrix, not shapes {own:?} and {given:?}"
    ))
}

fn triangular_solve(a: Node, b: Node, is_upper: bool, method: &str) -> Real {
    let a = square(a, method);
    let (b, lower) = (right_side(a, b, method), if is_upper { transposed(a) } else { a });
    require(Rule::nonzero_diagonal(a), a, method);
    let solve = |lower: Node, b| lower.solve(is_upper, b);
    Real(if b.rank() < a.rank() { map_vectors(lower, b, solve) } else { map_columns(lower, b, solve) })
}

/// Factorisations of a square matrix. Axes before its own two hold independent ones.
///
/// A matrix that does not suit is an impossible parameter: a sampler rejects the proposal, and in data it is an error.
impl Real {
    /// The lower triangular L with L·Lᵀ equal to this symmetric, positive definite matrix.
    #[track_caller]
    pub fn cholesky(self) -> Real {
        at_caller(|| {
            let x = square(self.0, "cholesky");
            let factor = matrix::cholesky(x);
            Rule::positive_definite(x, factor).into_iter().for_each(|rule| require(rule, x, "cholesky"));
            Real(factor)
        })
    }

    /// The x with L·x = `b`, for a vector or a matrix `b`. L is the lower triangle of this matrix; the rest is not read.
    #[track_caller]
    pub fn solve_lower(self, b: impl Into<Real>) -> Real {
        at_caller(|| triangular_solve(self.0, b.into().0, false, "solve_lower"))
    }

    /// The x with U·x = `b`, for a vector or a matrix `b`. U is the upper triangle of this matrix; the rest is not read.
    #[track_caller]
    pub fn solve_upper(self, b: impl Into<Real>) -> Real {
        at_caller(|| triangular_solve(self.0, b.into().0, true, "solve_upper"))
    }

    /// The x with A·x = `b`, for a vector or a matrix `b`, by LU factors with partial pivoting.
    #[track_caller]
    pub fn solve(self, b: impl Into<Real>) -> Real {
        at_caller(|| {
            let a = square(self.0, "solve");
            let b = right_side(a, b.into().0, "solve");
            Real(each(&leading(a, 2), [checked_lu(a, "solve"), b], |[packed, b]| lu_solve(packed, b)))
        })
    }

    /// A⁻¹. To multiply by it, [`solve`](Real::solve) is faster and more accurate.
    #[track_caller]
    pub fn inverse(self) -> Real {
        at_caller(|| {
            let a = square(self.0, "inverse");
            let unit = matrix::identity(order(a));
            Real(each(&leading(a, 2), [checked_lu(a, "inverse")], |[packed]| lu_solve(packed, unit)))
        })
    }

    /// ln |det A|, for a matrix that is not singular.
    #[track_caller]
    pub fn ln_determinant(self) -> Real {
        at_caller(|| {
            let (factors, _) = unpacked(checked_lu(square(self.0, "ln_determinant"), "ln_determinant"));
            let terms = Real(matrix::diagonal(factors)).abs().ln().0;
            Real(terms.reduce(Binary::Add, &[terms.rank().saturating_sub(1)]))
        })
    }

    /// The ascending eigenvalues of a symmetric matrix, and a matrix whose columns are their unit eigenvectors.
    ///
    /// In each vector, the first entry larger than 10⁻⁸ in size is positive. The vectors of a repeated eigenvalue have no
    /// derivative.
    #[track_caller]
    pub fn symmetric_eigen(self) -> (Real, Real) {
        at_caller(|| {
            let x = square(self.0, "symmetric_eigen");
            require(Rule::symmetric(x), x, "symmetric_eigen");
            let (vectors, values) = unpacked(each(&leading(x, 2), [x], |[x]| Node::apply(Op::Eigen, &[x])));
            let found = values.compare(Compare::Eq, values).reduce(Binary::And, &[values.rank().saturating_sub(1)]);
            let converges = Rule::new(found, &[], |_| "have eigenvalues that an `f64` can hold".to_owned());
            require(converges, x, "symmetric_eigen");
            (Real(values), Real(vectors))
        })
    }
}
