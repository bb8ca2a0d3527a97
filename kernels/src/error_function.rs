//! The complementary error function.

use crate::coefficients::{ERFC_P, ERFC_Q, SQRT_PI};
use crate::elementwise::Function;
use crate::exponential::exp_of_sum;
use crate::isa::Isa;
use crate::wide::Wide;

pub struct Erfc;

impl Function for Erfc {
    /// For a = |x|, erfc a = exp(−a²) / (√π·a + P(a)/Q(a)) and erfc(−a) = 2 − erfc a. Rounding a² would cost a² ulps, so
    /// it is kept exact. From 28 on, erfc rounds to 0.
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        let a = x.abs().at_most(28.0);
        let (exponent, tail) = a.exact_mul(-a);
        let y = exp_of_sum(exponent, tail) / a.mul_add(SQRT_PI, a.polynomial(&ERFC_P) / a.polynomial(&ERFC_Q));
        [x.lt(0.0).select(2.0 - y, y)]
    }
}
