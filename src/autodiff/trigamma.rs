//! ψ′, the derivative of the digamma function. It is plain arithmetic, so it has derivatives in its turn.

use std::f64::consts::PI;

use crate::ir::{Compare, Node, Unary};

/// Steps of ψ′(z) = 1/z² + ψ′(z + 1), after which the series below is exact to the last digit.
const SHIFT: u8 = 10;
/// The Bernoulli numbers B₂ to B₁₆.
const BERNOULLI: [f64; 8] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];

/// For large w, ψ′(w) = 1/w + 1/(2w²) + Σ B₂ₖ / w²ᵏ⁺¹. Below 0, ψ′(x) = π²/sin²(πx) − ψ′(1 − x).
pub(super) fn trigamma(x: Node) -> Node {
    let square = |x: Node| x * x;
    let is_negative = x.compare(Compare::Lt, 0.0);
    let z = is_negative.select(-x + 1.0, x);
    let inverse = (z + f64::from(SHIFT)).recip();
    let series = BERNOULLI.iter().rev().fold(Node::from(0.0), |sum, &number| (sum + number) * square(inverse));
    let far = inverse * (series + inverse * 0.5 + 1.0);
    let direct = (0..SHIFT).rev().fold(far, |sum, k| sum + square((z + f64::from(k)).recip()));
    let sine = ((x - (x + 0.5).unary(Unary::Floor)) * PI).unary(Unary::Sin);
    is_negative.select(square(Node::from(PI) / sine) - direct, direct)
}
