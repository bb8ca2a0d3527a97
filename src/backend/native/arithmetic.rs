//! Elementwise operations as Cranelift instructions, on scalars and on vectors of two lanes.
//!
//! Products and sums are never contracted to fused multiply-adds, so that `x * x - y * y` is 0 where `x == y`.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, F64X2, I64, I64X2, I8X16};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData};

use super::code::{block_args, vector_type, Code, Operand, Reg};
use super::runtime::{self, Address};
use crate::ir::{Binary, Compare, Dtype, Op, Scalar, Unary};

/// Whether [`Code::apply`] takes vectors for `op` on operands of type `dtype`. Otherwise it goes lane by lane.
pub(super) fn has_vector_form(op: &Op, dtype: Dtype) -> bool {
    match op {
        Op::Unary(Unary::CountOnes | Unary::TrailingZeros) | Op::Binary(Binary::Shl | Binary::Shr) => false,
        Op::Binary(Binary::Div | Binary::Mul) => dtype == Dtype::F64,
        Op::Convert(_) => dtype == Dtype::Bool,
        op => op.is_arithmetic(),
    }
}

impl Code<'_> {
    /// An elementwise operation whose last operand has type `dtype`.
    pub(super) fn apply(&mut self, op: &Op, dtype: Dtype, args: &[Reg]) -> Reg {
        match *op {
            Op::Unary(op) => self.unary(op, dtype, args[0]),
            Op::Binary(op) => self.binary(op, dtype, args[0], args[1]),
            Op::Compare(op) => self.compare(op, dtype, args[0], args[1]),
            // The flags in the unwritten rows of a stack are any bits. A mixture of two integers could leave their range,
            // which an index is trusted to lie in.
            Op::Select if self.is_vector(args[0]) && dtype == Dtype::I64 => {
                let zero = self.splat(dtype, Operand::Const(Scalar::zero(dtype)));
                let is_false = self.b.ins().icmp(IntCC::Equal, args[0], zero);
                self.b.ins().bitselect(is_false, args[2], args[1])
            }
            Op::Select if self.is_vector(args[0]) => {
                let mask = self.cast(vector_type(dtype), args[0]);
                self.b.ins().bitselect(mask, args[1], args[2])
            }
            Op::Select => self.b.ins().select(args[0], args[1], args[2]),
            Op::WithSlopes => args[0],
            Op::Convert(to) => self.convert(dtype, to, args[0]),
            _ => unreachable!("`{op}` is not elementwise"),
        }
    }

    fn is_vector(&self, x: Reg) -> bool {
        self.type_of(x).is_vector()
    }

    /// Both lanes equal to one scalar.
    pub(super) fn splat(&mut self, dtype: Dtype, x: Operand) -> Reg {
        match x {
            Operand::Const(value) => {
                let bytes = [value.bits.to_le_bytes(); 2].concat();
                let constant = self.b.func.dfg.constants.insert(bytes.into());
                self.b.ins().vconst(vector_type(dtype), constant)
            }
            _ => {
                let x = self.reg(x);
                let x = self.widened(x);
                self.b.ins().splat(vector_type(dtype), x)
            }
        }
    }

    pub(super) fn pack(&mut self, dtype: Dtype, lanes: [Reg; 2]) -> Reg {
        let [low, high] = lanes.map(|lane| self.widened(lane));
        let vector = self.b.ins().scalar_to_vector(vector_type(dtype), low);
        self.b.ins().insertlane(vector, high, 1)
    }

    pub(super) fn lane(&mut self, dtype: Dtype, vector: Reg, lane: usize) -> Reg {
        let element = self.b.ins().extractlane(vector, lane as u8);
        if dtype == Dtype::Bool {
            return self.b.ins().icmp_imm_s(IntCC::NotEqual, element, 0);
        }
        element
    }

    /// Brings an index into `0..len`.
    pub(super) fn clamp(&mut self, index: Reg, len: usize) -> Reg {
        let (first, last) = (self.int(0), self.size(len - 1));
        let index = self.b.ins().smax(index, first);
        self.b.ins().smin(index, last)
    }

    fn unary(&mut self, op: Unary, dtype: Dtype, x: Reg) -> Reg {
        let (is_float, is_flag) = (dtype == Dtype::F64, dtype == Dtype::Bool && !self.is_vector(x));
        let ins = self.b.ins();
        match op {
            Unary::Neg if is_float => ins.fneg(x),
            Unary::Abs if is_float => ins.fabs(x),
            Unary::Neg => ins.ineg(x),
            Unary::Abs => ins.iabs(x),
            Unary::Not if is_flag => ins.bxor_imm_u(x, 1),
            Unary::Not => ins.bnot(x),
            Unary::CountOnes => ins.popcnt(x),
            Unary::TrailingZeros => ins.ctz(x),
            Unary::Sqrt => ins.sqrt(x),
            Unary::Floor => ins.floor(x),
            Unary::Trunc => ins.trunc(x),
            _ => self.call_for(F64, runtime::transcendental(op).0, &[x]),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, dtype: Dtype, x: Reg, y: Reg) -> Reg {
        let is_float = dtype == Dtype::F64;
        let ins = self.b.ins();
        match op {
            Binary::Add if is_float => ins.fadd(x, y),
            Binary::Sub if is_float => ins.fsub(x, y),
            Binary::Mul if is_float => ins.fmul(x, y),
            Binary::Div if is_float => ins.fdiv(x, y),
            Binary::Min if is_float => ins.fmin(x, y),
            Binary::Max if is_float => ins.fmax(x, y),
            Binary::Rem if is_float => self.call_for(F64, runtime::remainder as Address, &[x, y]),
            Binary::Pow => self.call_for(F64, runtime::pow_one as Address, &[x, y]),
            Binary::Weigh => self.weigh(x, y),
            Binary::Add => ins.iadd(x, y),
            Binary::Sub => ins.isub(x, y),
            Binary::Mul => ins.imul(x, y),
            Binary::Div | Binary::Rem => self.divide(op, x, y),
            Binary::Min => ins.smin(x, y),
            Binary::Max => ins.smax(x, y),
            Binary::And => ins.band(x, y),
            Binary::Or => ins.bor(x, y),
            Binary::Xor => ins.bxor(x, y),
            Binary::Shl => ins.ishl(x, y),
            Binary::Shr => ins.sshr(x, y),
            Binary::ChildKey => self.call_for(I64, runtime::child_key as Address, &[x, y]),
        }
    }

    fn weigh(&mut self, weight: Reg, x: Reg) -> Reg {
        let (product, zero) = (self.b.ins().fmul(weight, x), Operand::Const(0.0.into()));
        if self.is_vector(x) {
            let zero = self.splat(Dtype::F64, zero);
            let counts = self.b.ins().fcmp(FloatCC::NotEqual, weight, zero);
            return self.keep_where(counts, true, product);
        }
        // The plain product is right unless it is NaN, so a recurrence pays only for a branch that is not taken.
        let (mend, (after, result)) = (self.b.create_block(), self.block_taking(&[product]));
        self.b.set_cold_block(mend);
        let is_nan = self.b.ins().fcmp(FloatCC::Unordered, product, product);
        self.b.ins().brif(is_nan, mend, &[], after, &block_args(&[product]));
        self.enter(mend);
        let zero = self.reg(zero);
        let counts = self.b.ins().fcmp(FloatCC::NotEqual, weight, zero);
        let mended = self.b.ins().select(counts, product, zero);
        self.b.ins().jump(after, &block_args(&[mended]));
        self.enter(after);
        result[0]
    }

    /// The lanes of `x` where `mask` equals `side`, and zeros elsewhere.
    pub(super) fn keep_where(&mut self, mask: Reg, side: bool, x: Reg) -> Reg {
        let mask = self.cast(self.type_of(x), mask);
        if side {
            self.b.ins().band(x, mask)
        } else {
            self.b.ins().band_not(x, mask)
        }
    }

    /// Exchanges the two lanes.
    pub(super) fn reversed(&mut self, x: Reg) -> Reg {
        let (ty, order) = (self.type_of(x), MemFlagsData::new().with_endianness(Endianness::Little));
        let mask = self.b.func.dfg.immediates.push((8..16).chain(0..8).collect::<Vec<u8>>().into());
        let bytes = self.b.ins().bitcast(I8X16, order, x);
        let bytes = self.b.ins().shuffle(bytes, bytes, mask);
        self.b.ins().bitcast(ty, order, bytes)
    }

    /// `sdiv` traps on a divisor of 0, and of −1 under `i64::MIN`. Dividing by 1 instead gives a remainder of 0, and a
    /// quotient that is right once multiplied by the divisor.
    fn divide(&mut self, op: Binary, x: Reg, y: Reg) -> Reg {
        let (shifted, one) = (self.b.ins().iadd_imm_s(y, 1), self.int(1));
        let would_trap = self.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, shifted, one);
        let divisor = self.b.ins().select(would_trap, one, y);
        if op == Binary::Rem {
            return self.b.ins().srem(x, divisor);
        }
        let (quotient, factor) = (self.b.ins().sdiv(x, divisor), self.b.ins().select(would_trap, y, one));
        self.b.ins().imul(quotient, factor)
    }

    fn compare(&mut self, op: Compare, dtype: Dtype, x: Reg, y: Reg) -> Reg {
        let (float, int) = match op {
            Compare::Eq => (FloatCC::Equal, IntCC::Equal),
            Compare::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
            Compare::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
            Compare::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
        };
        match dtype {
            Dtype::F64 => self.b.ins().fcmp(float, x, y),
            Dtype::I64 | Dtype::Bool => self.b.ins().icmp(int, x, y),
        }
    }

    fn convert(&mut self, from: Dtype, to: Dtype, x: Reg) -> Reg {
        match from {
            Dtype::Bool if self.is_vector(x) => {
                let one = self.splat(Dtype::I64, Operand::Const(Scalar::from(true).convert(to)));
                let bits = self.b.ins().band(x, one);
                self.cast(if to == Dtype::F64 { F64X2 } else { I64X2 }, bits)
            }
            Dtype::Bool => {
                let count = self.b.ins().uextend(I64, x);
                self.convert(Dtype::I64, to, count)
            }
            Dtype::I64 if to == Dtype::I64 => x,
            Dtype::I64 => self.b.ins().fcvt_from_sint(F64, x),
            Dtype::F64 => self.b.ins().fcvt_to_sint_sat(I64, x),
        }
    }
}
