//! ln and ln(1 + x). Each writes its argument as 2ᵏ·(1 + f) with √½ ≤ 1 + f < √2, and ln(1 + f) = 2·atanh s with
//! s = f / (2 + f).

use std::f64::consts::FRAC_1_SQRT_2;

use crate::coefficients::{LN, LN_2_PARTS};
use crate::elementwise::Function;
use crate::exponential::ROUNDER;
use crate::isa::Isa;
use crate::wide::{Mask, Wide};

/// Returns k, and the bits whose subtraction divides a float by 2ᵏ. Needs a positive normal x.
#[inline(always)]
pub fn exponent<S: Isa, const N: usize>(x: Wide<S, N>) -> (Wide<S, N>, Wide<S, N>) {
    // Moves the carry into the exponent field from a significand of 2 to one of √2.
    let biased = x.add_bits(f64::from_bits(1f64.to_bits() - FRAC_1_SQRT_2.to_bits())) >> 52;
    ((biased | ROUNDER) - (ROUNDER + 1023.0), (biased << 52).sub_bits(1.0))
}

/// ln(2ᵏ·(1 + f)) + offset. Since 2s = f − s·f, the leading term f carries no rounding error.
#[inline(always)]
fn assemble<S: Isa, const N: usize>(k: Wide<S, N>, f: Wide<S, N>, offset: Option<f64>) -> Wide<S, N> {
    let s = f / (f + 2.0);
    let square = s * s;
    let rest = f + s.neg_mul_add(square.neg_mul_add(square.polynomial(&LN), f), k * LN_2_PARTS[1]);
    match offset {
        Some(offset) => k.mul_add(LN_2_PARTS[0], offset) + rest,
        None => k.mul_add(LN_2_PARTS[0], rest),
    }
}

/// ln x + offset for a positive normal x. A small integer offset adds no rounding error.
#[inline(always)]
pub fn ln<S: Isa, const N: usize>(x: Wide<S, N>, offset: Option<f64>) -> Wide<S, N> {
    let (k, k_bits) = exponent(x);
    assemble(k, x.sub_bits(k_bits) - 1.0, offset)
}

pub struct Ln;

impl Function for Ln {
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        [ln(x, None)]
    }

    #[inline(always)]
    fn ordinary<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> Option<Mask<S, N>> {
        Some(x.is_positive_normal())
    }

    fn rare([x]: [f64; 1]) -> [f64; 1] {
        [libm::log(x)]
    }
}

pub struct Ln1p;

impl Function for Ln1p {
    /// Only k comes from the rounded 1 + x; f = 2⁻ᵏ·x + (2⁻ᵏ − 1) keeps the low bits of x.
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        let (k, k_bits) = exponent(x + 1.0);
        let inverse = x.constant(1.0).sub_bits(k_bits);
        [assemble(k, x.mul_add(inverse, inverse - 1.0), None) | x.sign()]
    }

    /// The upper limit keeps 2⁻ᵏ normal.
    #[inline(always)]
    fn ordinary<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> Option<Mask<S, N>> {
        Some(x.ge((-1f64).next_up()) & x.lt(1e307))
    }

    fn rare([x]: [f64; 1]) -> [f64; 1] {
        [libm::log1p(x)]
    }
}
