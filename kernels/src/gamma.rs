//! ln |Γ| and its derivative ψ. Below 4 each is a rational function with the zeros factored out, which keeps the
//! relative error small beside them. From 4 on each is Stirling's series with refitted coefficients.

use crate::coefficients::{
    DIGAMMA_CENTRE, DIGAMMA_P, DIGAMMA_Q, DIGAMMA_ROOT, DIGAMMA_TAIL, LN_GAMMA_P, LN_GAMMA_Q, LN_GAMMA_SLOPE, STIRLING,
    STIRLING_OFFSET,
};
use crate::elementwise::Function;
use crate::isa::Isa;
use crate::logarithm::ln;
use crate::scalar;
use crate::wide::{Mask, Wide};

const STIRLING_FROM: f64 = 4.0;

pub struct LnGamma;

impl Function for LnGamma {
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        let is_large = x.ge(STIRLING_FROM);
        let mut y = x;
        if !is_large.all() {
            y = small_ln_gamma(x);
        }
        if !x.lt(STIRLING_FROM).all() {
            let inverse = 1.0 / x;
            let rest = (inverse * inverse).polynomial(&STIRLING).mul_add(inverse, STIRLING_OFFSET);
            y = is_large.select((x - 0.5).mul_add(ln(x, Some(-1.0)), rest), y);
        }
        [y]
    }

    #[inline(always)]
    fn ordinary<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> Option<Mask<S, N>> {
        Some(x.is_positive_normal())
    }

    fn rare([x]: [f64; 1]) -> [f64; 1] {
        [scalar::ln_gamma(x)]
    }
}

/// Below ½, ln Γ(x) = ln Γ(x + 1) − ln x.
#[inline(always)]
fn small_ln_gamma<S: Isa, const N: usize>(x: Wide<S, N>) -> Wide<S, N> {
    let is_direct = x.ge(0.5);
    let shift = is_direct.select(0.0, 1.0);
    let (z, from_one, from_two) = (x + shift, x + (shift - 1.0), x + (shift - 2.0));
    let ratio = from_two.mul_add(z.polynomial(&LN_GAMMA_P) / z.polynomial(&LN_GAMMA_Q), LN_GAMMA_SLOPE);
    // Adding 0 turns the −0 at x = 1 into +0.
    let y = (from_one * from_two).mul_add(ratio, 0.0);
    if is_direct.all() {
        return y;
    }
    is_direct.select(y, y - ln(x, None))
}

pub struct Digamma;

impl Function for Digamma {
    #[inline(always)]
    fn wide<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> [Wide<S, N>; 1] {
        let is_large = x.ge(STIRLING_FROM);
        let mut y = x;
        if !is_large.all() {
            let ratio = (x - 0.5).mul_add(x.polynomial(&DIGAMMA_P) / x.polynomial(&DIGAMMA_Q), DIGAMMA_CENTRE);
            y = (x - DIGAMMA_ROOT[0] - DIGAMMA_ROOT[1]) * ratio / x;
        }
        if !x.lt(STIRLING_FROM).all() {
            let inverse = 1.0 / x;
            let rest = (inverse * inverse).polynomial(&DIGAMMA_TAIL).mul_add(inverse, 0.5);
            y = is_large.select(inverse.neg_mul_add(rest, ln(x, None)), y);
        }
        [y]
    }

    #[inline(always)]
    fn ordinary<S: Isa, const N: usize>([x]: [Wide<S, N>; 1]) -> Option<Mask<S, N>> {
        Some(x.is_positive_normal())
    }

    fn rare([x]: [f64; 1]) -> [f64; 1] {
        [scalar::digamma(x)]
    }
}
