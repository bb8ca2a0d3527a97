//! The derivatives of the LU factors and of the symmetric eigendecomposition.

use super::adjoint::Adjoint;
use super::triangular::{if_used, lower_triangle};
use crate::ir::{Combine, Compare, Dtype, Node};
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
