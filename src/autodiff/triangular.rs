//! The derivatives of the Cholesky factor and of triangular solves.

use super::adjoint::Adjoint;
use super::pullback::product;
use super::slopes::is_finite;
use crate::ir::{Binary, Compare, Node, Op};
use crate::lang::linalg::matrix::{column, mask, row};

/// The lower triangle of a square matrix, with its diagonal multiplied by `diagonal`.
pub(super) fn lower_triangle(matrix: Node, diagonal: f64) -> Node {
    mask(matrix, Compare::Lt).select(1.0, mask(matrix, Compare::Eq).select(diagonal, 0.0)).weigh(matrix)
}

/// `rule(dy)`, but exactly 0 if all of `dy` is, as when a factor that is NaN goes unused.
pub(super) fn if_used(dy: Adjoint, rule: impl Fn(Node) -> Node) -> Adjoint {
    if !dy.masked {
        return dy.mask(rule);
    }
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
    let share = |product: Node| {
        let s = factor.solve(true, t(factor.solve(true, lower_triangle(product, 0.5))));
        lower_triangle(s + t(s), 0.5)
    };
    // Φ(Lᵀ·L̄) reads only the lower triangle of L̄. So after L·z, whose L̄ is g·zᵀ, it needs no product of matrices.
    let mut rank_one = None;
    let dy = dy.map(|whole| {
        rank_one = outer_product(whole);
        rank_one.map_or(whole, |(_, g, _)| g)
    });
    if_used(dy, |dy| match rank_one {
        Some((op, _, z)) => share(t(factor).dot(column(dy)).binary(op, row(z))),
        None => share(t(factor).dot(lower_triangle(dy, 1.0))),
    })
}

/// The multiplication, the column and the row whose outer product is `matrix`.
fn outer_product(matrix: Node) -> Option<(Binary, Node, Node)> {
    let n = *matrix.shape().first().filter(|&&n| n > 1)?;
    let (op, args) = match matrix.definition()? {
        (Op::Reshape(_), args) => args[0].definition()?,
        definition => definition,
    };
    let Op::Binary(op @ (Binary::Mul | Binary::Weigh)) = op else { return None };
    let vector = |k: usize, lens: [usize; 2]| match args[k].definition()? {
        (Op::Broadcast(_), own) if own[0].len() == n && own[0].shape().starts_with(&lens) => Some(own[0].flatten()),
        _ => None,
    };
    Some((op, vector(0, [n, 1])?, vector(1, [1, n])?))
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
