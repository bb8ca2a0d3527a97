//! The derivatives of the LU factors and of the symmetric eigendecomposition.

use super::adjoint::Adjoint;
use super::triangular::{if_used, lower_triangle, symmetric};
use crate::ir::{Binary, Combine, Compare, Dtype, Node};
use crate::lang::linalg::matrix::{column, lower, mask, row, strictly_lower, transposed, with_diagonal};
use crate::lang::linalg::unpacked;

fn upper(x: Node) -> Node {
    mask(x, Compare::Lt).select(0.0, x)
}

/// With F = L⁻¹·P·dA·U⁻¹, dL is L times the part of F below the diagonal, and dU is the rest of F times U.
pub(super) fn lu(packed: Node, dy: Adjoint) -> Adjoint {
    let (factors, rows) = unpacked(packed);
    let (l, u_transposed) = (with_diagonal(lower(factors), 1.0.into()), lower(transposed(factors)));
    if_used(dy, |dy| {
        let (dy, _) = unpacked(dy);
        let inner = strictly_lower(transposed(l).dot(strictly_lower(dy))) + upper(upper(dy).dot(u_transposed));
        let permuted = l.solve(true, transposed(u_transposed.solve(true, transposed(inner))));
        Node::zeros(&factors.ty()).scatter(&[rows.convert(Dtype::I64)], Combine::Add, permuted)
    })
}

pub(super) fn lu_tangent(packed: Node, tangent: Node) -> Node {
    let (factors, rows) = unpacked(packed);
    let (l, u_transposed) = (with_diagonal(lower(factors), 1.0.into()), lower(transposed(factors)));
    let half = l.solve(false, tangent.gather(&[rows.convert(Dtype::I64)]));
    let f = transposed(u_transposed.solve(false, transposed(half)));
    with_last_row(l.dot(strictly_lower(f)) + upper(f).dot(transposed(u_transposed)), Node::zeros(&rows.ty()))
}

fn with_last_row(matrix: Node, last: Node) -> Node {
    Node::concat(&[matrix, last.spread(&[1], &[])], 0)
}

/// Each entry [i, j] of `x` over λⱼ − λᵢ, with zeros on the diagonal. An entry of 0 stays 0 where eigenvalues repeat.
fn over_gaps(x: Node, values: Node) -> Node {
    x.weigh(mask(x, Compare::Eq).select(0.0, (row(values) - column(values)).recip()))
}

/// With M = Vᵀ·dA·V, dλ is the diagonal of M, and dV is V times M over the gaps between the eigenvalues.
pub(super) fn eigen(packed: Node, dy: Adjoint) -> Adjoint {
    let (vectors, values) = unpacked(packed);
    if_used(dy, |dy| {
        let (of_vectors, of_values) = unpacked(dy);
        let inner = with_diagonal(over_gaps(transposed(vectors).dot(of_vectors), values), of_values);
        let whole = vectors.dot(inner).dot(transposed(vectors));
        lower_triangle(whole + transposed(whole), 0.5)
    })
}

pub(super) fn eigen_tangent(packed: Node, tangent: Node) -> Node {
    let (vectors, values) = unpacked(packed);
    let m = transposed(vectors).dot(symmetric(tangent)).dot(vectors);
    with_last_row(vectors.dot(over_gaps(m, values)), mask(m, Compare::Eq).select(m, 0.0).reduce(Binary::Add, &[0]))
}
