//! The elementwise operations that StableHLO lacks, or leaves undefined for some operands.

use super::{random, special};
use crate::ir::{Binary, Compare, Dtype, Node, Unary};
use crate::lang::Real;

pub(super) fn unary(op: Unary, operand: Node) -> Node {
    let x = Real(operand);
    let odds = || (-x.abs()).exp();
    match op {
        Unary::TrailingZeros => (!operand & (operand - 1i64)).unary(Unary::CountOnes),
        Unary::Trunc => x.lt(0.0).select(x.ceil(), x.floor()).0,
        Unary::Softplus => operand.binary(Binary::Max, 0.0) + odds().ln_1p().0,
        Unary::Sigmoid => {
            let odds = odds();
            (x.lt(0.0).select(odds, 1.0) / (1.0 + odds)).0
        }
        Unary::LnGamma => special::ln_gamma(x).0,
        Unary::Digamma => special::digamma(x).0,
        Unary::Erfc => special::erfc(x).0,
        _ => operand.unary(op),
    }
}

pub(super) fn binary(op: Binary, x: Node, y: Node) -> Node {
    match op {
        Binary::Weigh => x.compare(Compare::Eq, 0.0).select(0.0, x * y),
        Binary::Div | Binary::Rem if x.dtype() == Dtype::I64 && y.constant().is_none_or(|y| y.to_i64() <= 0) => {
            // By 0 and by −1, which can overflow, the quotient is x·y and the remainder is 0.
            let is_special = y.compare(Compare::Eq, 0i64) | y.compare(Compare::Eq, -1i64);
            let result = x.binary(op, is_special.select(1i64, y));
            if op == Binary::Div {
                is_special.select(x * y, result)
            } else {
                result
            }
        }
        Binary::Shl | Binary::Shr => x.binary(op, y & 63i64),
        Binary::ChildKey => random::child_key(x, y),
        _ => x.binary(op, y),
    }
}

/// As Rust's `as i64`.
pub(super) fn saturated(x: Node) -> Node {
    let (x, bound) = (Real(x), 2f64.powi(63));
    let inside = x.abs().lt(bound).select(x, 0.0).0.convert(Dtype::I64);
    x.ge(bound).0.select(i64::MAX, x.le(-bound).0.select(i64::MIN, inside))
}
