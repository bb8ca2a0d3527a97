//! Elementwise operations as steps. Each runs on a few vectors before the next starts, which hides its latency.

use std::f64::consts::LOG2_E;

use genjit_kernels::coefficients::{EXP, LN_2_PARTS};

use super::encode::*;
use super::registers::{Action, Straight, Vector};
use crate::backend::native::memory::LINE;
use crate::ir::{Binary, Compare, Dtype, Op, Scalar, Unary};

/// One vector for each copy of a loop's body.
pub(super) type Copies = Vec<Vector>;

/// Whether [`Operations::apply`] takes `op`, whose last operand has type `dtype`.
pub(super) fn has_wide_form(op: &Op, dtype: Dtype) -> bool {
    match op {
        Op::Select | Op::WithSlopes | Op::Unary(Unary::Not) | Op::Binary(Binary::And | Binary::Or | Binary::Xor) => {
            true
        }
        Op::Convert(_) => dtype == Dtype::Bool,
        op => dtype == Dtype::F64 && op.is_arithmetic(),
    }
}

/// How a loop reduces to a total.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Merge {
    By(Binary),
    /// (1 + a)·(1 + b) − 1, in a form that keeps the relative accuracy of tiny terms.
    Compound,
}

impl Merge {
    pub(super) fn identity(self, dtype: Dtype) -> Scalar {
        match self {
            Merge::By(op) => op.identity(dtype).expect("a reducer has an identity"),
            Merge::Compound => 0.0.into(),
        }
    }
}

/// What picks between two vectors.
pub(super) enum Condition {
    Flags(Copies),
    Comparison(Compare, Copies, Copies),
}

pub(super) struct Operations<'p> {
    pub width: Width,
    pub code: Straight,
    /// Whole lines, then single constants.
    pub pool: &'p mut Vec<u64>,
    pub copies: usize,
}

fn predicate(op: Compare) -> Option<u8> {
    Some(match op {
        Compare::Eq => 0,
        Compare::Lt => 1,
        Compare::Le => 2,
        Compare::Ne => 4,
    })
}

impl Operations<'_> {
    pub(super) fn repeated(&mut self, base: Base, word: usize) -> Copies {
        vec![self.code.read(Address { base, words: word as isize, is_repeated: true }); self.copies]
    }

    pub(super) fn bits(&mut self, bits: u64) -> Copies {
        let word = self.pool.iter().position(|&known| known == bits).unwrap_or_else(|| {
            self.pool.push(bits);
            self.pool.len() - 1
        });
        self.repeated(Base::Pool, word)
    }

    fn number(&mut self, x: f64) -> Copies {
        self.bits(x.to_bits())
    }

    /// A constant with these bits in each lane.
    pub(super) fn table(&mut self, bits: impl Fn(usize) -> u64) -> Vector {
        let lanes: Vec<u64> = (0..self.width.lanes()).map(bits).collect();
        let line = self.pool.chunks(LINE).position(|line| line.starts_with(&lanes)).unwrap_or_else(|| {
            let line = self.pool.len().div_ceil(LINE);
            self.pool.resize(line * LINE, 0);
            self.pool.extend(&lanes);
            line
        });
        self.code.read(Address { base: Base::Pool, words: (line * LINE) as isize, is_repeated: false })
    }

    pub(super) fn compute(&mut self, opcode: Opcode, a: &[Vector], b: &[Vector]) -> Copies {
        a.iter().zip(b).map(|(&a, &b)| self.code.push(Action::Compute(opcode, None), &[a, b])).collect()
    }

    fn with_bits(&mut self, opcode: Opcode, a: &[Vector], bits: u64) -> Copies {
        let b = self.bits(bits);
        self.compute(opcode, a, &b)
    }

    fn of_one(&mut self, opcode: Opcode, immediate: Option<u8>, x: &[Vector]) -> Copies {
        x.iter().map(|&x| self.code.push(Action::Compute(opcode, immediate), &[x])).collect()
    }

    pub(super) fn mul_add(&mut self, a: &[Vector], b: &[Vector], c: &[Vector]) -> Copies {
        (0..a.len()).map(|k| self.code.push(Action::MulAdd, &[a[k], b[k], c[k]])).collect()
    }

    /// Lane i of the result is lane `i ^ flipped` of `x`.
    pub(super) fn exchanged(&mut self, x: &[Vector], flipped: usize) -> Copies {
        let width = self.width;
        let order = self.table(|lane| match ((lane ^ flipped) as u64, width) {
            (from, Width::Avx512) => from,
            (from, Width::Avx2) => (2 * from + 1) << 32 | (2 * from),
        });
        self.compute(PERMUTE, &vec![order; x.len()], x)
    }

    pub(super) fn flags(&mut self, condition: &Condition) -> Copies {
        match condition {
            Condition::Flags(flags) => flags.clone(),
            Condition::Comparison(op, a, b) if self.width == Width::Avx2 => a
                .iter()
                .zip(b)
                .map(|(&a, &b)| self.code.push(Action::Compute(COMPARE, predicate(*op)), &[a, b]))
                .collect(),
            Condition::Comparison(..) => {
                let (yes, no) = (self.bits(!0), self.bits(0));
                self.select(condition, &yes, &no)
            }
        }
    }

    pub(super) fn select(&mut self, condition: &Condition, yes: &[Vector], no: &[Vector]) -> Copies {
        if self.width == Width::Avx2 {
            let (flags, blend) = (self.flags(condition), Action::Compute(BLEND_BY_VECTOR, None));
            return (0..yes.len()).map(|k| self.code.push(blend, &[no[k], yes[k], flags[k]])).collect();
        }
        let blend = |k: usize| {
            match condition {
                Condition::Flags(flags) => self.code.push(Action::SetMask(TEST, None), &[flags[k], flags[k]]),
                Condition::Comparison(op, a, b) => {
                    self.code.push(Action::SetMask(COMPARE, predicate(*op)), &[a[k], b[k]])
                }
            };
            self.code.push(Action::Compute(BLEND_BY_MASK, None), &[no[k], yes[k]])
        };
        (0..yes.len()).map(blend).collect()
    }

    /// Any operation with a wide form, but for a comparison or a select.
    pub(super) fn apply(&mut self, op: &Op, args: &[Copies]) -> Copies {
        const SIGN: u64 = 1 << 63;
        let x = &args[0];
        match *op {
            Op::Unary(Unary::Neg) => self.with_bits(XOR, x, SIGN),
            Op::Unary(Unary::Abs) => self.with_bits(AND, x, !SIGN),
            Op::Unary(Unary::Not) => self.with_bits(XOR, x, !0),
            Op::Unary(Unary::Sqrt) => self.of_one(SQRT, None, x),
            Op::Unary(Unary::Floor) => self.of_one(ROUND, Some(9), x),
            Op::Unary(Unary::Trunc) => self.of_one(ROUND, Some(11), x),
            Op::Binary(op) => self.binary(op, x, &args[1]),
            Op::Convert(to) => self.with_bits(AND, x, Scalar::from(true).convert(to).bits),
            Op::WithSlopes => x.clone(),
            _ => unreachable!("`{op}` has no wide form"),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, x: &[Vector], y: &[Vector]) -> Copies {
        let opcode = match op {
            Binary::Add => ADD,
            Binary::Sub => SUB,
            Binary::Mul => MUL,
            Binary::Div => DIV,
            Binary::And => AND,
            Binary::Or => OR,
            Binary::Xor => XOR,
            // The two orders agree unless one gives a NaN, which survives the OR.
            Binary::Min | Binary::Max => {
                let opcode = if op == Binary::Min { MIN } else { MAX };
                let (first, second) = (self.compute(opcode, y, x), self.compute(opcode, x, y));
                return self.compute(OR, &first, &second);
            }
            Binary::Weigh => return self.weigh(x, y),
            _ => unreachable!("{op:?} has no wide form"),
        };
        self.compute(opcode, x, y)
    }

    pub(super) fn merge(&mut self, merge: Merge, a: Vector, b: Vector) -> Vector {
        match merge {
            Merge::By(op) => self.binary(op, &[a], &[b])[0],
            Merge::Compound => {
                let factor = self.with_bits(ADD, &[a], 1f64.to_bits());
                self.mul_add(&factor, &[b], &[a])[0]
            }
        }
    }

    fn weigh(&mut self, weights: &[Vector], x: &[Vector]) -> Copies {
        let zero = self.bits(0);
        if self.width == Width::Avx2 {
            let (counts, product) = (
                self.flags(&Condition::Comparison(Compare::Ne, weights.to_vec(), zero)),
                self.compute(MUL, weights, x),
            );
            return self.compute(AND, &product, &counts);
        }
        let weigh = |(&weight, &x): (&Vector, &Vector)| {
            self.code.push(Action::SetMask(COMPARE, predicate(Compare::Ne)), &[weight, zero[0]]);
            self.code.push(Action::Compute(MUL_BY_MASK, None), &[weight, x])
        };
        weights.iter().zip(x).map(weigh).collect()
    }

    /// [`MIN`] or [`MAX`] of `x` and a limit that is not NaN. It keeps a NaN.
    pub(super) fn limited(&mut self, opcode: Opcode, x: &[Vector], limit: f64) -> Copies {
        let limit = self.number(limit);
        self.compute(opcode, &limit, x)
    }

    pub(super) fn negative_size(&mut self, x: &[Vector]) -> Copies {
        self.with_bits(OR, x, (-0f64).to_bits())
    }

    /// As the kernel computes it: x = k·ln 2 + r, and eˣ = 2ᵏ·eʳ.
    pub(super) fn exp(&mut self, x: &[Vector], may_be_positive: bool) -> Copies {
        // Adding this rounds to an integer, and leaves it in the low bits with twice the bias of an exponent.
        const ROUNDER: f64 = ((3u64 << 51) + 2046) as f64;
        let mut r = self.limited(MAX, x, -750.0);
        if may_be_positive {
            r = self.limited(MIN, &r, 750.0);
        }
        let (log2_e, rounder) = (self.number(LOG2_E), self.number(ROUNDER));
        let k_bits = self.mul_add(&r, &log2_e, &rounder);
        let k = self.compute(SUB, &k_bits, &rounder);
        for part in LN_2_PARTS {
            let part = self.number(-part);
            r = self.mul_add(&k, &part, &r);
        }
        let mut y = self.number(EXP[EXP.len() - 1]);
        for &coefficient in EXP.iter().rev().skip(1).chain(&[1.0, 1.0]) {
            let coefficient = self.number(coefficient);
            y = self.mul_add(&y, &r, &coefficient);
        }
        if self.width == Width::Avx512 {
            return self.compute(SCALE, &y, &k);
        }
        // Two factors reach both subnormal results and overflow.
        let half = self.with_bits(SHIFT_RIGHT, &k_bits, 1);
        let (first, both) = (self.with_bits(SHIFT_LEFT, &half, 52), self.with_bits(SHIFT_LEFT, &k_bits, 52));
        let (second, y) = (self.compute(SUB_BITS, &both, &first), self.compute(MUL, &y, &first));
        self.compute(MUL, &y, &second)
    }
}
