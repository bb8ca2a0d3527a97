//! What several models share.

use std::f64::consts::{LN_2, LOG2_E, PI};
use std::ops::{Deref, DerefMut};

use genjit_kernels::coefficients::{EXP, EXP_RATIO_P, EXP_RATIO_Q, LN_2_PARTS};
use genjit_kernels::isa::Isa;
use genjit_kernels::scalar::ln_gamma;
use genjit_kernels::wide::Wide;
use genjit_kernels::Kernels;

pub const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;
/// The elements of the widest vector, and of a cache line.
pub const LINE: usize = 8;

/// Numbers that start on a cache line.
pub struct Aligned {
    values: Vec<f64>,
    start: usize,
}

impl Aligned {
    pub fn new(len: usize, mut value: impl FnMut(usize) -> f64) -> Aligned {
        let mut values: Vec<f64> = Vec::with_capacity(len + LINE);
        let start = values.as_ptr().align_offset(8 * LINE);
        values.resize(start, 0.0);
        values.extend((0..len).map(&mut value));
        Aligned { values, start }
    }

    pub fn zeros(len: usize) -> Aligned {
        Aligned::new(len, |_| 0.0)
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.values[self.start..]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.values[self.start..]
    }
}

/// Runs `$body` on four vectors at a time, then on one, up to `$len`, which is a whole number of vectors.
macro_rules! sweep {
    ($len:expr, |$at:ident, $N:ident| $body:block) => {{
        let (len, mut $at) = ($len, 0);
        while len - $at >= 4 * S::F64_LANES {
            const $N: usize = 4;
            $body;
            $at += 4 * S::F64_LANES;
        }
        while $at < len {
            const $N: usize = 1;
            $body;
            $at += S::F64_LANES;
        }
    }};
}

pub(crate) use sweep;

/// A running sum in each lane.
#[derive(Clone, Copy)]
pub struct Sum<S: Isa>(Wide<S, 1>);

impl<S: Isa> Sum<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Sum(Wide::splat(simd, 0.0))
    }

    #[inline(always)]
    pub fn add<const N: usize>(&mut self, x: Wide<S, N>) {
        self.0 = self.0 + x.fold();
    }

    #[inline(always)]
    pub fn add_product<const N: usize>(&mut self, x: Wide<S, N>, y: Wide<S, N>) {
        let (x, y) = (x.split(), y.split());
        for k in 0..N {
            self.0 = x[k].mul_add(y[k], self.0);
        }
    }

    #[inline(always)]
    pub fn total(self) -> f64 {
        self.0.sum()
    }
}

/// The r of x = k·ln 2 + r, and the bits whose addition multiplies a float by 2ᵏ. Needs |x| ≤ 708.
#[inline(always)]
fn reduced<S: Isa, const N: usize>(x: Wide<S, N>) -> (Wide<S, N>, Wide<S, N>) {
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let k_bits = x.mul_add(LOG2_E, ROUNDER);
    let k = k_bits - ROUNDER;
    (k.mul_add(-LN_2_PARTS[1], k.mul_add(-LN_2_PARTS[0], x)), k_bits << 52)
}

#[inline(always)]
pub fn exp<S: Isa, const N: usize>(x: Wide<S, N>) -> Wide<S, N> {
    let (r, power) = reduced(x);
    r.polynomial(&EXP).mul_add(r, 1.0).mul_add(r, 1.0).add_bits(power)
}

/// One side of the ratio that approximates eʳ, scaled to be near 1.
#[inline(always)]
fn side<S: Isa, const N: usize, const TERMS: usize>(square: Wide<S, N>, terms: [f64; TERMS]) -> Wide<S, N> {
    let mut value = square.constant(terms[TERMS - 1] / EXP_RATIO_Q[0]);
    for k in (0..TERMS - 1).rev() {
        value = value.mul_add(square, terms[k] / EXP_RATIO_Q[0]);
    }
    value
}

/// Σ ln(1 + exp(−|x|)), as a ratio of products in each lane. A ratio takes fewer operations than a polynomial.
pub struct Tails<S: Isa> {
    products: [Wide<S, 1>; 2],
    factors: usize,
    total: f64,
}

impl<S: Isa> Tails<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Tails { products: [Wide::splat(simd, 1.0); 2], factors: 0, total: 0.0 }
    }

    /// Must come before each run of `terms`, which are at most 1,000 to a lane, or the product could overflow.
    #[inline(always)]
    pub fn make_room(&mut self, kernels: Kernels, terms: usize) {
        if self.factors + terms / S::F64_LANES > 1000 {
            self.total(kernels);
        }
        self.factors += terms / S::F64_LANES;
    }

    /// Adds the terms for `x`, and gives its sigmoid.
    #[inline(always)]
    pub fn add<const N: usize>(&mut self, x: Wide<S, N>) -> Wide<S, N> {
        let (r, power) = reduced((x | -0.0).at_least(-707.0));
        let (p, q) = (side(r * r, EXP_RATIO_P), side(r * r, EXP_RATIO_Q));
        let (above, below) = (r.mul_add(p, q).add_bits(power), r.neg_mul_add(p, q));
        let whole = above + below;
        let parts = (whole.split(), below.split());
        for k in 0..N {
            self.products = [self.products[0] * parts.0[k], self.products[1] * parts.1[k]];
        }
        x.lt(0.0).select(above, below) / whole
    }

    #[inline(always)]
    pub fn total(&mut self, kernels: Kernels) -> f64 {
        let mut lanes = [1.0; LINE];
        (self.products[0] / self.products[1]).store(&mut lanes, 0);
        (self.products, self.factors) = ([self.products[0].constant(1.0); 2], 0);
        self.total += kernels.sum_ln(&lanes[..S::F64_LANES]);
        self.total
    }
}

/// The sigmoid of `u`, and the logarithm of its slope.
#[inline(always)]
pub fn unit_interval(u: f64) -> (f64, f64) {
    let odds = (-u.abs()).exp();
    ((if u < 0.0 { odds } else { 1.0 }) / (1.0 + odds), -u.abs() - 2.0 * (1.0 + odds).ln())
}

/// The half t distribution of eᵘ.
#[derive(Clone, Copy)]
pub struct HalfT {
    pub nu: f64,
    pub scale: f64,
    pub ln_peak: f64,
}

impl HalfT {
    pub fn new(nu: f64, scale: f64) -> HalfT {
        let ln_peak = LN_2 + ln_gamma(0.5 * nu + 0.5) - ln_gamma(0.5 * nu) - 0.5 * (nu * PI).ln() - scale.ln();
        HalfT { nu, scale, ln_peak }
    }

    /// eᵘ, the log density of u, and its slope.
    #[inline(always)]
    pub fn at(self, u: f64) -> (f64, f64, f64) {
        let x = u.exp();
        let q = x * x / (self.nu * self.scale * self.scale);
        (x, self.ln_peak - 0.5 * (self.nu + 1.0) * q.ln_1p() + u, 1.0 - (self.nu + 1.0) * q / (1.0 + q))
    }
}
