//! exp, exp − 1 and tanh. Each writes x = k·ln 2 + r with |r| ≤ ln 2 / 2, so that eˣ = 2ᵏ·eʳ.

use std::f64::consts::LOG2_E;

use crate::coefficients::{EXP, EXP_M1, LN_2_PARTS};
use crate::elementwise::Function;
use crate::isa::Isa;
use crate::wide::Wide;

/// 1.5·2⁵². Adding it rounds a number below 2⁵¹ to an integer, which appears in the sum's low bits.
pub const ROUNDER: f64 = (3u64 << 51) as f64;

/// eˣ rounds to 0 below minus this, and overflows above it.
pub const SATURATION: f64 = 750.0;

const EXPONENT_BIAS: f64 = 1023.0;

/// x = k·ln 2 + head + tail.
pub struct Reduced<S: Isa, const N: usize> {
    /// Holds k + bias in its low bits.
    pub k_bits: Wide<S, N>,
    k: Wide<S, N>,
    /// Exact.
    head: Wide<S, N>,
}

impl<S: Isa, const N: usize> Reduced<S, N> {
    /// Needs |x| ≤ [`SATURATION`], or NaN.
    #[inline(always)]
    pub fn new(x: Wide<S, N>, bias: f64) -> Self {
        let k_bits = x.mul_add(LOG2_E, ROUNDER + bias);
        let k = k_bits - (ROUNDER + bias);
        Reduced { k_bits, k, head: k.mul_add(-LN_2_PARTS[0], x) }
    }

    #[inline(always)]
    pub fn r(&self) -> Wide<S, N> {
        self.k.mul_add(-LN_2_PARTS[1], self.head)
    }

    /// y·2ᵏ, given a bias of twice [`EXPONENT_BIAS`]. Two factors reach both subnormal results and overflow.
    #[inline(always)]
    fn scale(&self, y: Wide<S, N>) -> Wide<S, N> {
        let first = self.k_bits >> 1 << 52;
        y * first * (self.k_bits << 52).sub_bits(first)
    }
}

/// exp(x + tail), where `tail` is of the size of x's rounding error. The only notable error is the last rounding, so a
/// result that a float can hold is exact.
#[inline(always)]
pub fn exp_of_sum<S: Isa, const N: usize>(x: Wide<S, N>, tail: Wide<S, N>) -> Wide<S, N> {
    let tail = x.abs().lt(SATURATION).select(tail, 0.0);
    let reduced = Reduced::new(x.at_least(-SATURATION).at_most(SATURATION), 2.0 * EXPONENT_BIAS);
    let tail = reduced.k.mul_add(-LN_2_PARTS[1], tail);
    let r = reduced.head + tail;
    let (linear, error) = r.constant(1.0).exact_add(reduced.head);
    reduced.scale(linear + (r * r).mul_add(r.polynomial(&EXP_M1), error + tail))
}

/// eˣ − 1 = 2ᵏ·(eʳ − 1) + (2ᵏ − 1), all times 2^`shift`. Needs 2^(k + shift) to be normal.
#[inline(always)]
fn scaled_exp_m1<S: Isa, const N: usize>(x: Wide<S, N>, shift: i32) -> Wide<S, N> {
    let reduced = Reduced::new(x, EXPONENT_BIAS + f64::from(shift));
    let (r, power) = (reduced.r(), reduced.k_bits << 52);
    (r * r).mul_add(r.polynomial(&EXP_M1), r).mul_add(power, power - 2f64.powi(shift))
}

pub struct Exp;

impl Function for Exp {
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        let reduced = Reduced::new(x.at_least(-SATURATION).at_most(SATURATION), 2.0 * EXPONENT_BIAS);
        let r = reduced.r();
        [reduced.scale(r.polynomial(&EXP).mul_add(r, 1.0).mul_add(r, 1.0))]
    }
}

pub struct ExpM1;

impl Function for ExpM1 {
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        // Halving makes room for k = 1024, but would cost a subnormal its last bit and a zero its sign.
        let half = scaled_exp_m1(x.at_least(-40.0).at_most(710.0), -1);
        [x.abs().lt(1e-20).select(x, half + half)]
    }
}

pub struct Tanh;

impl Function for Tanh {
    /// tanh |x| = −m / (2 + m) with m = exp(−2|x|) − 1.
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        let m = scaled_exp_m1(x.abs().at_most(20.0) * -2.0, 0);
        [(m / (m + 2.0)).abs() | x.sign()]
    }
}
