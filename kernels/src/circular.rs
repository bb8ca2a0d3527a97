//! sin, cos and atan.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use crate::coefficients::{ATAN, COS, HALF_PI_PARTS, QUARTER_PI, SIN};
use crate::elementwise::Function;
use crate::exponential::ROUNDER;
use crate::isa::Isa;
use crate::wide::{Mask, Wide};

/// Below this an angle holds fewer than 2²⁰ quarter turns, which [`HALF_PI_PARTS`] takes off exactly enough.
const LARGEST_ANGLE: f64 = 1.6e6;

/// sin(a + `quarter_turns`·π/2) for a ≥ 0. With a = k·π/2 + r and |r| ≤ π/4, it is ± sin r or ± cos r, as the last two
/// bits of k + `quarter_turns` say.
#[inline(always)]
fn turned_sine<S: Isa, const N: usize>(a: Wide<S, N>, quarter_turns: f64) -> Wide<S, N> {
    let k_bits = a.mul_add(FRAC_2_PI, ROUNDER);
    let (k, quadrant) = (k_bits - ROUNDER, k_bits + quarter_turns);
    let mut r = a;
    for part in HALF_PI_PARTS {
        r = k.neg_mul_add(part, r);
    }
    let z = r * r;
    let sine = (r * z).mul_add(z.polynomial(&SIN), r);
    let cosine = z.mul_add(z.polynomial(&COS), 1.0);
    let is_odd = (quadrant << 63 | 1.0).lt(0.0);
    is_odd.select(cosine, sine) ^ (quadrant << 62).sign()
}

pub struct Sin;

impl Function for Sin {
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        [turned_sine(x.abs(), 0.0) ^ x.sign()]
    }

    #[inline(always)]
    fn ordinary<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> Option<Mask<S, N>> {
        Some(x.abs().lt(LARGEST_ANGLE))
    }

    fn rare([x]: [f64; 1]) -> [f64; 1] {
        [libm::sin(x)]
    }
}

pub struct Cos;

impl Function for Cos {
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        [turned_sine(x.abs(), 1.0)]
    }

    #[inline(always)]
    fn ordinary<S: Isa, const N: usize>(x: [Wide<S, N>; 1]) -> Option<Mask<S, N>> {
        Sin::ordinary(x)
    }

    fn rare([x]: [f64; 1]) -> [f64; 1] {
        [libm::cos(x)]
    }
}

pub struct Atan;

impl Function for Atan {
    /// For a = |x|, atan a = π/4 + atan((a − 1)/(a + 1)) = π/2 + atan(−1/a). One of the three arguments lies within
    /// tan(π/8) = √2 − 1 of 0.
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        let a = x.abs();
        let (is_small, is_large) = (a.lt(SQRT_2 - 1.0), a.ge(SQRT_2 + 1.0));
        let eighth_turns = is_small.select(0.0, is_large.select(2.0, 1.0));
        let t = is_small.select(a, is_large.select(-1.0, a - 1.0) / is_large.select(a, a + 1.0));
        let z = t * t;
        let rest = (t * z).mul_add(z.polynomial(&ATAN), eighth_turns * QUARTER_PI[1]) + t;
        [eighth_turns.mul_add(QUARTER_PI[0], rest) | x.sign()]
    }
}
