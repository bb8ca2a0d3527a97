//! Operations on single elements: the types that each accepts, and what it means.

use genjit_kernels::scalar;

use super::{random, Dtype, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Neg,
    Abs,
    Not,
    CountOnes,
    TrailingZeros,
    Sqrt,
    Floor,
    Trunc,
    Exp,
    ExpM1,
    Ln,
    Ln1p,
    Tanh,
    /// ln(1 + eˣ).
    Softplus,
    /// 1 / (1 + e⁻ˣ).
    Sigmoid,
    /// ln |Γ(x)|.
    LnGamma,
    Digamma,
    Erfc,
    Sin,
    Cos,
    Atan,
}

impl Unary {
    pub(crate) fn accepts(self, dtype: Dtype) -> bool {
        match self {
            Unary::Neg | Unary::Abs => dtype != Dtype::Bool,
            Unary::Not => dtype != Dtype::F64,
            Unary::CountOnes | Unary::TrailingZeros => dtype == Dtype::I64,
            _ => dtype == Dtype::F64,
        }
    }

    /// Whether it costs a polynomial and not a machine instruction.
    pub(crate) fn is_transcendental(self) -> bool {
        use Unary::*;
        !matches!(self, Neg | Abs | Not | CountOnes | TrailingZeros | Sqrt | Floor | Trunc)
    }

    pub(crate) fn eval(self, operand: Scalar) -> Scalar {
        let (x, n) = (f64::from_bits(operand.bits), operand.bits as i64);
        match self {
            Unary::Neg if operand.dtype == Dtype::I64 => n.wrapping_neg().into(),
            Unary::Abs if operand.dtype == Dtype::I64 => n.wrapping_abs().into(),
            Unary::Neg => (-x).into(),
            Unary::Abs => x.abs().into(),
            Unary::Not => Scalar { bits: !operand.bits, ..operand },
            Unary::CountOnes => i64::from(n.count_ones()).into(),
            Unary::TrailingZeros => i64::from(n.trailing_zeros()).into(),
            Unary::Sqrt => x.sqrt().into(),
            Unary::Floor => x.floor().into(),
            Unary::Trunc => x.trunc().into(),
            Unary::Exp => x.exp().into(),
            Unary::ExpM1 => x.exp_m1().into(),
            Unary::Ln => x.ln().into(),
            Unary::Ln1p => x.ln_1p().into(),
            Unary::Tanh => x.tanh().into(),
            Unary::Softplus => scalar::softplus(x).into(),
            Unary::Sigmoid => scalar::sigmoid(x).into(),
            Unary::LnGamma => scalar::ln_gamma(x).into(),
            Unary::Digamma => scalar::digamma(x).into(),
            Unary::Erfc => scalar::erfc(x).into(),
            Unary::Sin => x.sin().into(),
            Unary::Cos => x.cos().into(),
            Unary::Atan => x.atan().into(),
        }
    }
}

/// Integer arithmetic wraps, an integer divided by zero is zero with remainder zero, and shifts count modulo 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// The remainder with the sign of the dividend.
    Rem,
    /// NaN if either operand is, and −0 is less than +0.
    Min,
    Max,
    Pow,
    /// The product, but 0 where the first operand is 0, even against NaN or ∞. This is how 0·ln 0 is 0, and how an
    /// unused value adds nothing to a gradient.
    Weigh,
    And,
    Or,
    Xor,
    Shl,
    /// The shift that keeps the sign.
    Shr,
    /// The random key numbered by the second operand, among the children of the first.
    ChildKey,
}

impl Binary {
    pub(crate) fn accepts(self, dtype: Dtype) -> bool {
        use Binary::*;
        match self {
            Add | Sub | Mul | Div | Rem | Min | Max => dtype != Dtype::Bool,
            Pow | Weigh => dtype == Dtype::F64,
            And | Or | Xor => dtype != Dtype::F64,
            Shl | Shr | ChildKey => dtype == Dtype::I64,
        }
    }

    /// The result of reducing no elements, for the operations that can reduce.
    pub(crate) fn identity(self, dtype: Dtype) -> Option<Scalar> {
        Some(match (self, dtype) {
            (Binary::Add, Dtype::F64 | Dtype::I64) => Scalar::zero(dtype),
            (Binary::Min, Dtype::F64) => f64::INFINITY.into(),
            (Binary::Max, Dtype::F64) => f64::NEG_INFINITY.into(),
            (Binary::Min, Dtype::I64) => i64::MAX.into(),
            (Binary::Max, Dtype::I64) => i64::MIN.into(),
            (Binary::And, Dtype::Bool) => true.into(),
            (Binary::Or, Dtype::Bool) => false.into(),
            _ => return None,
        })
    }

    pub(crate) fn eval(self, left: Scalar, right: Scalar) -> Scalar {
        let (x, y) = (f64::from_bits(left.bits), f64::from_bits(right.bits));
        let (m, n) = (left.bits as i64, right.bits as i64);
        let by_type = |float: f64, int: i64| if left.dtype == Dtype::F64 { float.into() } else { int.into() };
        let ordered = |extreme: f64| if x.is_nan() || y.is_nan() { f64::NAN } else { extreme };
        match self {
            Binary::Add => by_type(x + y, m.wrapping_add(n)),
            Binary::Sub => by_type(x - y, m.wrapping_sub(n)),
            Binary::Mul => by_type(x * y, m.wrapping_mul(n)),
            Binary::Div if left.dtype == Dtype::F64 => (x / y).into(),
            Binary::Rem if left.dtype == Dtype::F64 => (x % y).into(),
            Binary::Div | Binary::Rem if n == 0 => 0i64.into(),
            Binary::Div => m.wrapping_div(n).into(),
            Binary::Rem => m.wrapping_rem(n).into(),
            Binary::Min => by_type(ordered(std::cmp::min_by(x, y, f64::total_cmp)), m.min(n)),
            Binary::Max => by_type(ordered(std::cmp::max_by(x, y, f64::total_cmp)), m.max(n)),
            Binary::Pow => x.powf(y).into(),
            Binary::Weigh => (if x == 0.0 { 0.0 } else { x * y }).into(),
            Binary::And => Scalar { bits: left.bits & right.bits, ..left },
            Binary::Or => Scalar { bits: left.bits | right.bits, ..left },
            Binary::Xor => Scalar { bits: left.bits ^ right.bits, ..left },
            Binary::Shl => m.wrapping_shl(n as u32).into(),
            Binary::Shr => m.wrapping_shr(n as u32).into(),
            Binary::ChildKey => (random::child_key(left.bits, right.bits) as i64).into(),
        }
    }
}

/// Greater-than is less-than with its operands swapped. Only `Ne` holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
}

impl Compare {
    pub(crate) fn accepts(self, dtype: Dtype) -> bool {
        dtype != Dtype::Bool || matches!(self, Compare::Eq | Compare::Ne)
    }

    pub(crate) fn eval(self, left: Scalar, right: Scalar) -> bool {
        match left.dtype {
            Dtype::F64 => self.holds(left.to_f64(), right.to_f64()),
            Dtype::I64 | Dtype::Bool => self.holds(left.to_i64(), right.to_i64()),
        }
    }

    fn holds<T: PartialOrd>(self, x: T, y: T) -> bool {
        match self {
            Compare::Eq => x == y,
            Compare::Ne => x != y,
            Compare::Lt => x < y,
            Compare::Le => x <= y,
        }
    }
}
