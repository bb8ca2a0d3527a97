//! The modified Bessel functions I and K, of real order.

use std::f64::consts::TAU;

use super::elementary::{exp_m1_less, ln_1p_ratio, polynomial};
use super::loops::iterate;
use crate::lang::{at_caller, Bool, Real};

/// From this radius on, I is its uniform asymptotic expansion, of which the first term left out is below 10⁻¹⁵.
const ASYMPTOTIC_FROM: f64 = 100.0;
const ASYMPTOTIC_TERMS: usize = 7;
/// The series for I needs about as many terms as x is large.
const MAX_TERMS: usize = 128;
/// The integral for K takes 15 to 40 steps unless x is tiny, and at most 10·ln(1/x).
const MAX_STEPS: usize = 8192;

/// The peak of exp(νt − x·cosh t), which both functions are expanded around.
struct Saddle {
    /// √(x² + ν²).
    radius: Real,
    /// The radius less x.
    excess: Real,
    /// asinh(ν/x).
    peak: Real,
}

impl Saddle {
    fn new(order: Real, x: Real) -> Saddle {
        let radius = x.hypot(order);
        let excess = order * (order / (radius + x));
        Saddle { radius, excess, peak: ln_1p_ratio(order + excess, x) }
    }
}

/// Debye's polynomials uₖ(p)/pᵏ from k = 1, in powers of p², by their recurrence (DLMF 10.41.9).
fn debye_polynomials() -> Vec<Vec<f64>> {
    let mut polynomials = vec![vec![1.0]];
    for k in 0..ASYMPTOTIC_TERMS {
        let mut next = vec![0.0; k + 2];
        for (j, coefficient) in polynomials[k].iter().enumerate() {
            let power = (k + 2 * j) as f64;
            next[j] += coefficient * (0.5 * power + 0.125 / (power + 1.0));
            next[j + 1] -= coefficient * (0.5 * power + 0.625 / (power + 3.0));
        }
        polynomials.push(next);
    }
    polynomials.split_off(1)
}

/// The two forms of I.
struct FirstKind {
    is_series: Bool,
    /// ln(I/(x/2)^ν), by the power series. It is NaN outside the domain.
    ln_series: Real,
    /// ln I − x, by DLMF 10.41.3.
    ln_scaled: Real,
}

impl FirstKind {
    fn new(order: Real, x: Real) -> FirstKind {
        let Saddle { radius, excess, peak } = Saddle::new(order, x);
        let (inverse, square) = (radius.recip(), (order / radius).powi(2));
        let terms = debye_polynomials().into_iter().rev().map(|coefficients| polynomial(square, coefficients));
        let correction = terms.fold(Real::from(0.0), |sum, term| (sum + term) * inverse);
        let ln_scaled = (excess - order * peak) - 0.5 * (radius.ln() + TAU.ln()) + correction.ln_1p();

        let is_defined = x.ge(0.0) & order.gt(-1.0);
        let is_series = radius.lt(ASYMPTOTIC_FROM) | !is_defined;
        let q = is_series.select(0.25 * x * x, 0.0);
        let [_, _, sum, by_order, by_q] = iterate(MAX_TERMS, &[order, q], [1.0, 0.0, 0.0, 0.0, 0.0], |k, state| {
            let [before, harmonic, sum, by_order, by_q] = state;
            let inverse = (order + k).recip();
            let (term, harmonic) = (before * inverse * (q * k.recip()), harmonic + inverse);
            ([term, harmonic, sum + term, by_order - term * harmonic, by_q + before * inverse], term.gt(1e-18 * sum))
        });
        let sum = Real(sum.0.with_slopes(&[(order.0, by_order.0), (q.0, by_q.0)]));
        let ln_series = is_defined.select(sum.ln_1p() - (order + 1.0).ln_gamma(), f64::NAN);
        FirstKind { is_series, ln_series, ln_scaled }
    }
}

/// ln I, and ln I − x.
fn ln_first_kind(order: Real, x: Real) -> (Real, Real) {
    let FirstKind { is_series, ln_series, ln_scaled } = FirstKind::new(order, x);
    let series = order.weigh((0.5 * x).ln()) + ln_series;
    let is_infinite = x.eq(f64::INFINITY);
    let (large, large_scaled) = (is_infinite.select(x, ln_scaled + x), is_infinite.select(-x, ln_scaled));
    (is_series.select(series, large), is_series.select(series - x, large_scaled))
}

/// ln K + x, where 2K is the integral of exp(νt − x·cosh t) over all t. The trapezoidal rule converges geometrically.
fn ln_scaled_second_kind(order: Real, x: Real) -> Real {
    let order = order.lt(0.0).select(-order, order);
    let Saddle { radius, excess, peak } = Saddle::new(order, x);
    // At a distance s from the peak, the exponent has fallen by (r + ν)/2·(eˢ − 1 − s) + (r − ν)/2·(e⁻ˢ − 1 + s).
    let steep = 0.5 * radius + 0.5 * order;
    let (gentle, ln_gentle) = (0.25 * x * (x / steep), 2.0 * (0.5 * x).ln() - steep.ln());
    let step = (radius + 8.0).sqrt().recip() / 3f64.sqrt();
    let [total, offset, fall] = iterate(MAX_STEPS, &[order, x], [1.0, 0.0, 0.0], |j, [total, offset, fall]| {
        let s = j * step;
        let (up, down) = (exp_m1_less(s, s.exp_m1()), exp_m1_less(-s, (-s).exp_m1()));
        // Far out, eˢ can overflow where its factor underflows.
        let left = steep * down + s.lt(600.0).select(gentle * up, (ln_gentle + s).exp());
        // The cap keeps a height of 0 from meeting an infinite fall.
        let [left, right] = [left, steep * up + gentle * down].map(|fall| fall.gt(1e3).select(1e3, fall));
        let (to_left, to_right) = ((-left).exp(), (-right).exp());
        let (total, offset) = (total + (to_left + to_right), offset + s * (to_right - to_left));
        ([total, offset, fall + (to_left * left + to_right * right)], to_left.gt(1e-19))
    });
    let (value, offset) = ((order * peak - excess) + (0.5 * step * total).ln(), offset / total);
    let by_x = -(excess + fall / total + order * offset) / x;
    let value = Real(value.0.with_slopes(&[(order.0, (peak + offset).0), (x.0, by_x.0)]));
    x.eq(0.0).select(f64::INFINITY, x.eq(f64::INFINITY).select(-x, value))
}

macro_rules! methods {
    ($($(#[$doc:meta])* $method:ident = |$x:ident, $order:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self, order: impl Into<Real>) -> Real {
            let ($x, $order): (Real, Real) = (self, order.into());
            at_caller(|| $body)
        }
    )*};
}

/// The modified Bessel functions, for x ≥ 0. I takes any order above −1, and K any order. Otherwise they are NaN.
impl Real {
    methods! {
        /// I(x), the modified Bessel function of the first kind.
        bessel_i = |x, order| {
            // As a power, it has the right slope at 0.
            let FirstKind { is_series, ln_series, ln_scaled } = FirstKind::new(order, x);
            let large = x.eq(f64::INFINITY).select(x, (ln_scaled + x).exp());
            is_series.select((0.5 * x).powf(order) * ln_series.exp(), large)
        };
        /// ln I(x), which does not overflow.
        ln_bessel_i = |x, order| ln_first_kind(order, x).0;
        /// ln(I(x)·e⁻ˣ), which keeps its digits for a large x.
        ln_bessel_i_scaled = |x, order| ln_first_kind(order, x).1;
        /// K(x), the modified Bessel function of the second kind.
        bessel_k = |x, order| x.ln_bessel_k(order).exp();
        /// ln K(x), which does not overflow.
        ln_bessel_k = |x, order| ln_scaled_second_kind(order, x) - x;
        /// ln(K(x)·eˣ), which keeps its digits for a large x.
        ln_bessel_k_scaled = |x, order| ln_scaled_second_kind(order, x);
    }
}
