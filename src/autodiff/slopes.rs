//! The slopes of elementwise operations. Such a derivative is a diagonal matrix, which is its own transpose, so one rule
//! scales both an adjoint on its way back and a tangent on its way forward.
//!
//! A rule is differentiated in its turn for a second derivative, so it must hold near its point and not only at it.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::adjoint::Adjoint;
use super::trigamma::trigamma;
use crate::ir::{Binary, Compare, Dtype, Inst, Node, Op, Unary};

/// `dy` times the slope of `y`, the result of `inst` on `args`, in argument `k`. `None` stands for 0.
pub(super) fn elementwise(inst: &Inst, k: usize, args: &[Node], y: Node, dy: Adjoint) -> Option<Adjoint> {
    match inst.op {
        Op::Unary(op) => unary(op, args[0], y, dy),
        Op::Binary(Binary::Mul) if inst.args[0] == inst.args[1] => (k == 0).then(|| dy.times(2.0).times(args[0])),
        Op::Binary(op) => Some(binary(op, k == 0, args[0], args[1], y, dy)),
        Op::Select => Some(only_where(args[0], k == 1, dy)),
        // A slope of exactly 0 says that the operand has no effect.
        Op::WithSlopes => (k % 2 == 1).then(|| dy.times(args[k + 1]).mask(|term| term)),
        _ => unreachable!("`{}` has no slopes", inst.op),
    }
}

/// `x`, but 0 where it is not finite and `other` is 0. Their product is then 0, and elsewhere keeps its derivatives.
pub(super) fn finite_where_zero(x: Node, other: Node) -> Node {
    (is_finite(x) | other.compare(Compare::Ne, 0.0)).select(x, 0.0)
}

pub(super) fn is_finite(x: Node) -> Node {
    x.unary(Unary::Abs).compare(Compare::Lt, f64::INFINITY)
}

/// `dy` where `condition` equals `side`, and exactly 0 elsewhere.
pub(super) fn only_where(condition: Node, side: bool, dy: Adjoint) -> Adjoint {
    dy.mask(|dy| if side { condition.select(dy, 0.0) } else { condition.select(0.0, dy) })
}

fn unary(op: Unary, x: Node, y: Node, dy: Adjoint) -> Option<Adjoint> {
    Some(match op {
        Unary::Neg => dy.times(-1.0),
        Unary::Abs => {
            let nonzero = only_where(x.compare(Compare::Ne, 0.0), true, dy);
            nonzero.map(|dy| x.compare(Compare::Lt, 0.0).select(-dy, dy))
        }
        Unary::Sqrt => dy.times(0.5).times(y.recip()),
        Unary::Exp => dy.times(y),
        Unary::ExpM1 => dy.times(x.unary(Unary::Exp)),
        Unary::Ln => dy.times(x.recip()),
        Unary::Ln1p => dy.times((x + 1.0).recip()),
        // 1 − y² and y·(1 − y) would cancel in the tails.
        Unary::Tanh => dy.times(logistic_density(x * 2.0) * 4.0),
        Unary::Sigmoid => dy.times(y * (-x).unary(Unary::Sigmoid)),
        Unary::Softplus => dy.times(x.unary(Unary::Sigmoid)),
        Unary::LnGamma => dy.times(x.unary(Unary::Digamma)),
        Unary::Erfc => dy.times((-(x * x)).unary(Unary::Exp) * -FRAC_2_SQRT_PI),
        Unary::Sin => dy.times(x.unary(Unary::Cos)),
        Unary::Cos => dy.times(-1.0).times(x.unary(Unary::Sin)),
        Unary::Atan => dy.times((x * x + 1.0).recip()),
        Unary::Digamma => dy.times(trigamma(x)),
        Unary::Floor | Unary::Trunc | Unary::Not | Unary::CountOnes | Unary::TrailingZeros => return None,
    })
}

/// It is even, so either side of the select has all its derivatives at 0, which |x| would lose.
fn logistic_density(x: Node) -> Node {
    let tail = x.compare(Compare::Lt, 0.0).select(x, -x).unary(Unary::Sigmoid);
    tail * (-tail + 1.0)
}

/// The share of the first operand `a`, or else of the second, `b`.
fn binary(op: Binary, first: bool, a: Node, b: Node, y: Node, dy: Adjoint) -> Adjoint {
    match op {
        Binary::Add => dy,
        Binary::Sub | Binary::Rem if first => dy,
        Binary::Sub => dy.times(-1.0),
        Binary::Rem => dy.times(-((a - y) / b)),
        Binary::Mul | Binary::Weigh if first => dy.times(b),
        Binary::Mul => dy.times(a),
        Binary::Weigh if dy.masked && !a.is_finite_data() => {
            Adjoint::masked(finite_where_zero(a, dy.value()).weigh(dy.value()))
        }
        Binary::Weigh => Adjoint::masked(a.weigh(dy.value())),
        Binary::Div if first => dy.times(b.recip()),
        Binary::Div if a.constant() == Some(1.0.into()) => dy.times(-1.0).times(y).times(y),
        Binary::Div => dy.times(b.recip()).times(y).times(-1.0),
        // A tie goes to the first operand.
        Binary::Min => only_where(a.compare(Compare::Le, b), first, dy),
        Binary::Max => only_where(b.compare(Compare::Le, a), first, dy),
        // x⁰ has slope 0 in x even at 0, and 0ᵖ has slope 0 in p.
        Binary::Pow if first => dy.times(b.weigh(a.binary(Binary::Pow, b - 1.0))),
        Binary::Pow => dy.times(y.weigh(a.unary(Unary::Ln))),
        Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr | Binary::ChildKey => {
            unreachable!("integers have no adjoint")
        }
    }
}

/// Repeats a reduction of `x` along the `axes` that it has lost.
pub(super) fn repeated(reduced: Node, axes: &[usize], x: Node) -> Node {
    let shape = x.shape();
    let kept: Vec<usize> = (0..shape.len()).map(|axis| if axes.contains(&axis) { 1 } else { shape[axis] }).collect();
    if reduced.rank() == 0 { reduced } else { reduced.reshape(&kept) }.broadcast(&shape)
}

/// The elements of `x` that equal `y`, its least or greatest along `axes`, and how many of them share each equally.
pub(super) fn extremes(op: Binary, axes: &[usize], x: Node, y: Node) -> (Node, Node) {
    assert!(matches!(op, Binary::Min | Binary::Max), "a reduction by {op:?} needs a derivative");
    let is_extreme = x.compare(Compare::Eq, repeated(y, axes, x));
    (is_extreme, is_extreme.convert(Dtype::F64).reduce(Binary::Add, axes))
}
