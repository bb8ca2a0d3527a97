//! xʸ = exp(y·ln x). The product reaches 745 and its absolute error becomes the result's relative error, so the
//! logarithm is carried as the sum of two floats, good to about 64 bits.

use crate::coefficients::{LN_2_PARTS, POW_LN, TWO_THIRDS};
use crate::elementwise::Function;
use crate::exponential::{exp_of_sum, ROUNDER};
use crate::isa::Isa;
use crate::logarithm::exponent;
use crate::wide::{Mask, Wide};

/// ln x = k·ln 2 + 2s + 2s³/3 + s⁵·P(s²) as a head and a tail, for a positive normal x.
#[inline(always)]
fn long_ln<S: Isa, const N: usize>(x: Wide<S, N>) -> (Wide<S, N>, Wide<S, N>) {
    let (k, k_bits) = exponent(x);
    let f = x.sub_bits(k_bits) - 1.0;

    // s + s_tail = f / (2 + f). The remainder f − s·(2 + f) is found without rounding 2 + f.
    let inverse = 1.0 / (f + 2.0);
    let s = f * inverse;
    let (product, product_tail) = s.exact_mul(f);
    let s_tail = (s.mul_add(-2.0, f) - product - product_tail) * inverse;

    let (square, square_tail) = s.exact_mul(s);
    let (cube, cube_tail) = square.exact_mul(s);
    let (factor, factor_tail) = s.constant(TWO_THIRDS[0]).exact_add(square * square.polynomial(&POW_LN));
    let (series, series_tail) = cube.exact_mul(factor);
    let series_tail =
        cube.mul_add(factor_tail + TWO_THIRDS[1], s.mul_add(square_tail, cube_tail).mul_add(factor, series_tail));

    // s_tail enters through the derivative of 2·atanh s, which is 2 + 2s² + 2s⁴ + ...
    let tail = s_tail.mul_add(square.polynomial(&[2.0; 3]), k.mul_add(LN_2_PARTS[1], series_tail));
    let (head, first_error) = (k * LN_2_PARTS[0]).exact_add(s + s);
    let (head, second_error) = head.exact_add(series);
    (head, first_error + second_error + tail)
}

pub struct Pow;

impl Function<2, 1> for Pow {
    const INTERLEAVE: usize = 2;

    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x, y]: [Wide<S, N>; 2]) -> [Wide<S, N>; 1] {
        let (ln, ln_tail) = long_ln(x.abs());
        let (product, product_tail) = ln.exact_mul(y);
        let sign_if_odd = (y + ROUNDER) << 63;
        [exp_of_sum(product, ln_tail.mul_add(y, product_tail)) | (x & sign_if_odd)]
    }

    /// A negative base is ordinary if the exponent is an integer.
    #[inline(always)]
    fn ordinary<S: Isa, const N: usize>([x, y]: [Wide<S, N>; 2]) -> Option<Mask<S, N>> {
        let is_real = x.ge(0.0) | (y + ROUNDER - ROUNDER).equals(y);
        Some(x.abs().is_positive_normal() & y.abs().lt(ROUNDER / 3.0) & is_real)
    }

    fn rare([x, y]: [f64; 2]) -> [f64; 1] {
        [x.powf(y)]
    }
}
