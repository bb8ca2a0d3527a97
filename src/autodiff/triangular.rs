//! The derivatives of the Cholesky factor and of triangular solves.

use super::adjoint::Adjoint;
use super::pullback::product;
use super::slopes::is_finite;
use crate::ir::{Binary, Compare, Node};
use crate::lang::linalg::matrix::mask;

/// The lower triangle of a square matrix, with its diagonal multiplied by `diagonal`.
pub(super) fn lower_triangle(matrix: Node, diagonal: f64) -> Node {
    mask(matrix, Compare::Lt).select(1.0, mask(matrix, Compare::Eq).select(diagonal, 0.0)).weigh(matrix)
}

/// `rule(dy)`, but exactly 0 if all of `dy` is, as when a factor that is NaN goes unused.
pub(super) fn if_used(dy: Adjoint, rule: impl Fn(Node) -> Node) -> Adjoint {
    // What is finite is 0 already, and must keep its derivative in `dy`.
    dy.mask(|dy| {
        let share = rule(dy);
        (dy.compare(Compare::Ne, 0.0).reduce_all(Binary::Or) | is_finite(share)).select(share, 0.0)
    })
}

/// With Φ the lower triangle with half its diagonal, dL = L·Φ(L⁻¹·dA·L⁻ᵀ). So the share of A's lower triangle is
/// Φ(S + Sᵀ), where S = L⁻ᵀ·Φ(Lᵀ·L̄)·L⁻¹.
pub(super) fn cholesky(factor: Node, dy: Adjoint) -> Adjoint {
    let t = |matrix: Node| matrix.transpose(&[1, 0]);
    if_used(dy, |dy| {
        let inner = lower_triangle(t(factor).dot(lower_triangle(dy, 1.0)), 0.5);
        let s = factor.solve(true, t(factor.solve(true, inner)));
        lower_triangle(s + t(s), 0.5)
    })
}

/// For X = L⁻¹·B, the share of L, which is the lower triangle of −B̄·Xᵀ, or else that of B, which is B̄ = L⁻ᵀ·X̄.
pub(super) fn solve(first: bool, lower: Node, transposed: bool, x: Node, dy: Adjoint) -> Adjoint {
    let right_side = if_used(dy, |dy| lower.solve(!transposed, dy));
    if !first {
        return right_side;
    }
    let whole = product(true, lower, x, right_side);
    whole.mask(|whole| lower_triangle(-if transposed { whole.transpose(&[1, 0]) } else { whole }, 1.0))
}

/// The symmetric matrix that has the lower triangle of `matrix`.
pub(super) fn symmetric(matrix: Node) -> Node {
    let half = lower_triangle(matrix, 0.5);
    half + half.transpose(&[1, 0])
}

/// dL = L·Φ(L⁻¹·dA·L⁻ᵀ).
pub(super) fn cholesky_tangent(factor: Node, tangent: Node) -> Node {
    let whitened = factor.solve(false, factor.solve(false, symmetric(tangent)).transpose(&[1, 0]));
    factor.dot(lower_triangle(whitened, 0.5))
}

/// For X = L⁻¹·B, dX = L⁻¹·(dB − dL·X).
pub(super) fn solve_tangent(lower: Node, transposed: bool, x: Node, of_lower: Option<Node>, of_b: Node) -> Node {
    let moved = of_lower.map(|tangent| lower_triangle(tangent, 1.0));
    let moved = moved.map(|tangent| if transposed { tangent.transpose(&[1, 0]) } else { tangent });
    lower.solve(transposed, moved.map_or(of_b, |moved| of_b - moved.dot(x)))
}
