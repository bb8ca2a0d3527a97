//! softplus and sigmoid, from one exponential.
//!
//! With e = exp(−|x|), softplus x = max(x, 0) + ln(1 + e), and sigmoid x is 1/(1 + e) or, for negative x, e/(1 + e).
//! Both need a division anyway, so e is left as a ratio, which takes fewer operations than a polynomial.

use crate::coefficients::{EXP_RATIO_P, EXP_RATIO_Q, SOFTPLUS};
use crate::elementwise::Function;
use crate::exponential::{Reduced, SATURATION};
use crate::isa::Isa;
use crate::wide::Wide;

/// exp(−|x|) = above / below.
struct Odds<S: Isa, const N: usize> {
    x: Wide<S, N>,
    above: Wide<S, N>,
    below: Wide<S, N>,
}

impl<S: Isa, const N: usize> Odds<S, N> {
    /// Both terms are near 2¹²⁸, so adding k to an exponent cannot underflow, and the divisions round subnormal results.
    /// A NaN survives in `below`.
    #[inline(always)]
    fn new(x: Wide<S, N>) -> Self {
        let reduced = Reduced::new((x | -0.0).at_least(-SATURATION), 0.0);
        let r = reduced.r();
        let square = r * r;
        let (p, q) = (square.polynomial(&EXP_RATIO_P), square.polynomial(&EXP_RATIO_Q));
        Odds { x, above: r.mul_add(p, q).add_bits(reduced.k_bits << 52), below: r.neg_mul_add(p, q) }
    }

    /// ln(1 + e) = 2·atanh(t/2) with t = e / (1 + e/2).
    #[inline(always)]
    fn softplus(&self) -> Wide<S, N> {
        let t = self.above / self.above.mul_add(0.5, self.below);
        let square = t * t;
        t.mul_add(square.polynomial(&SOFTPLUS).mul_add(square, 1.0), self.x.at_least(0.0))
    }

    #[inline(always)]
    fn sigmoid(&self) -> Wide<S, N> {
        self.x.lt(0.0).select(self.above, self.below) / (self.above + self.below)
    }
}

pub struct Softplus;

impl Function for Softplus {
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        [Odds::new(x).softplus()]
    }
}

pub struct Sigmoid;

impl Function for Sigmoid {
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        [Odds::new(x).sigmoid()]
    }
}

pub struct SoftplusSigmoid;

impl Function<1, 2> for SoftplusSigmoid {
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 2] {
        let odds = Odds::new(x);
        [odds.softplus(), odds.sigmoid()]
    }
}
