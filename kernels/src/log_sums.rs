//! Sums of logarithms, as logarithms of products: one for every few dozen terms.

use crate::elementwise::Function;
use crate::isa::{Isa, Job};
use crate::logarithm::{Ln, Ln1p};
use crate::wide::{Mask, Wide};

/// A logarithm f, and the product for which f(a) + f(b) = f(product(a, b)).
pub trait Logarithm: Function {
    /// Where f is 0.
    const NEUTRAL: f64;
    /// The most factors in a product.
    const FACTORS: usize;

    fn product<S: Isa, const N: usize>(a: Wide<S, N>, b: Wide<S, N>) -> Wide<S, N>;

    /// The factors whose product either keeps its digits or ends out of range.
    fn is_safe<S: Isa, const N: usize>(x: Wide<S, N>) -> Mask<S, N>;
}

impl Logarithm for Ln {
    const NEUTRAL: f64 = 1.0;
    const FACTORS: usize = 16;

    #[inline(always)]
    fn product<S: Isa, const N: usize>(a: Wide<S, N>, b: Wide<S, N>) -> Wide<S, N> {
        a * b
    }

    /// No partial product underflows, and one that overflows stays infinite.
    #[inline(always)]
    fn is_safe<S: Isa, const N: usize>(x: Wide<S, N>) -> Mask<S, N> {
        x.ge(1e-19)
    }
}

impl Logarithm for Ln1p {
    const NEUTRAL: f64 = 0.0;
    const FACTORS: usize = 64;

    /// (1 + a)·(1 + b) − 1. Nothing cancels, so tiny terms keep their relative accuracy.
    #[inline(always)]
    fn product<S: Isa, const N: usize>(a: Wide<S, N>, b: Wide<S, N>) -> Wide<S, N> {
        a.mul_add(b + 1.0, b)
    }

    #[inline(always)]
    fn is_safe<S: Isa, const N: usize>(x: Wide<S, N>) -> Mask<S, N> {
        x.ge(0.0)
    }
}

/// Sets `total` to Σ f(x), unless there is less than a vector of terms, or one is not safe.
pub struct LogSum<'a, F> {
    pub logarithm: F,
    pub x: &'a [f64],
    pub total: &'a mut Option<f64>,
}

impl<F: Logarithm> Job for LogSum<'_, F> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        let LogSum { logarithm: _logarithm, x, total } = self;
        let lanes = S::F64_LANES;
        if x.len() < lanes {
            return;
        }
        let (mut sum, mut safe, mut at) = (Wide::<S, 1>::splat(simd, 0.0), Mask::<S, 1>::full(simd), 0);
        while at < x.len() {
            let end = x.len().min(at + F::FACTORS * lanes);
            let mut four = Wide::<S, 4>::splat(simd, F::NEUTRAL);
            while end - at >= 4 * lanes {
                let factors = Wide::load(simd, x, at);
                (four, safe) = (F::product(four, factors), safe & F::is_safe(factors).fold());
                at += 4 * lanes;
            }
            let mut product = Wide::splat(simd, F::NEUTRAL);
            while at < end {
                let (from, is_new) = Wide::last_or_next(simd, at, end);
                let factors = is_new.select(Wide::load(simd, x, from), F::NEUTRAL);
                (product, safe) = (F::product(product, factors), safe & F::is_safe(factors));
                at = from + lanes;
            }
            let [a, b, c, d] = four.split();
            let product = F::product(F::product(F::product(a, b), F::product(c, d)), product);
            (sum, safe) = (sum + F::wide([product])[0], safe & product.lt(1e307));
        }
        *total = safe.all().then_some(sum.sum());
    }
}
