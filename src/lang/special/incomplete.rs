//! The regularised incomplete gamma and beta functions.
//!
//! Near the end of the range each is a power series (DLMF 8.7.1 and 8.17.7). Elsewhere the tail on the far side from the
//! mode is an integral over ln x or logit x. There the integrand is log-concave for all shapes, so one quadrature rule
//! serves from shapes of 10⁻³⁰⁰ to 10³⁰⁰ at one cost, and the derivatives are means under the same rule.

use super::elementary::{exp_m1_less, ln_1p_less, swapped, Fraction};
use super::gamma::{beta_term, ln_rising_closely};
use super::loops::{if_needed, integrate, iterate, DEPTH};
use super::saddle_point::poisson_term;
use super::Tails;
use crate::lang::{at_caller, Bool, Real};

/// Up to here a series is used. Its terms alternate, and lose under four digits.
const SERIES_UP_TO: f64 = 4.0;
/// The slowest series falls by half each term.
const MAX_TERMS: usize = 80;

/// ln Σ tₙ·a/(a + n) − ln Γ(1 + a), where t₀ = 1 and tₙ = tₙ₋₁·(p − m/n). For a small a, every part is in proportion to a.
fn ln_series(a: Real, p: Real, m: Real, needed: Bool) -> Real {
    let (p, m) = (needed.select(p, 0.0), needed.select(m, 0.0));
    let start = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    let [_, _, _, sum, by_a, by_p, by_m] = iterate(MAX_TERMS, &[a, p, m], start, |n, state| {
        let [term, term_by_p, term_by_m, sum, by_a, by_p, by_m] = state;
        let (ratio, inverse) = (p - m * n.recip(), (a + n).recip());
        let (term, term_by_p, term_by_m) =
            (term * ratio, term_by_p * ratio + term, term_by_m * ratio - term * n.recip());
        let (share, share_by_a) = (a * inverse, n * inverse * inverse);
        let (sum, by_a) = (sum + term * share, by_a + term * share_by_a);
        let next = [term, term_by_p, term_by_m, sum, by_a, by_p + term_by_p * share, by_m + term_by_m * share];
        (next, (term.abs() + term_by_m.abs()).gt(1e-18))
    });
    let sum = Real(sum.0.with_slopes(&[(a.0, by_a.0), (p.0, by_p.0), (m.0, by_m.0)]));
    sum.ln_1p() - ln_rising_closely(1.0.into(), a)
}

/// A concave function g of s with g(0) = 0, at one s.
struct Exponent {
    value: Real,
    slope: Real,
    /// Its derivative for each of the two shapes, and for x.
    partials: [Real; 3],
}

/// ln ∫ exp g(s) ds, from 0 in the direction in which g falls. At 0, g′ is `drift` and −g″ is `curvature`.
fn ln_integral(
    operands: [Real; 3],
    [drift, curvature]: [Real; 2],
    needed: Bool,
    exponent: impl Fn(Real) -> Exponent,
) -> Real {
    let needed = Bool(needed.0.broadcast(&drift.shape()));
    let [value, slopes @ ..] = if_needed::<4>(needed, || {
        // Newton's method finds where g has fallen far enough. It errs on the far side, because g is concave.
        let guess = (DEPTH / drift.abs()).min((2.0 * DEPTH / curvature).sqrt());
        let [end] = iterate(4, &[drift], [drift.gt(0.0).select(-guess, guess)], |_, [end]| {
            let at = exponent(end);
            ([end - (at.value + DEPTH) / at.slope], true.into())
        });
        let [total, by_a, by_b, by_x] = integrate(&[drift], |fraction| {
            let Exponent { value, partials: [by_a, by_b, by_x], .. } = exponent(fraction * end);
            let height = value.exp();
            [height, height * by_a, height * by_b, height * by_x]
        });
        [(total * end.abs()).ln(), by_a / total, by_b / total, by_x / total]
    });
    Real(value.0.with_slopes(&[0, 1, 2].map(|k| (operands[k].0, slopes[k].0))))
}

/// The tails of Gamma(a, 1) at x. `ln_x` holds where x underflows.
pub(crate) fn gamma_tails(a: Real, x: Real, ln_x: Real) -> Tails {
    let (is_small, drift, zero) = (x.le(SERIES_UP_TO), a - x, Real::from(0.0));
    let series = a * ln_x + ln_series(a, zero, x, is_small);
    let integral = ln_integral([a, zero, x], [drift, x], !is_small, |s| {
        let growth = s.exp_m1();
        let value = drift * s - x * exp_m1_less(s, growth);
        Exponent { value, slope: drift - x * growth, partials: [s, zero, -growth] }
    });
    let height = poisson_term(a, x, a.ln(), (a * ln_x - x) - a.ln_gamma());
    let tails = Tails::of_side(is_small | drift.gt(0.0), is_small.select(series, height + integral));
    tails.clipped(ln_x.eq(f64::NEG_INFINITY), x.eq(f64::INFINITY))
}

/// The tails of Beta(a, b).
pub(crate) fn beta_tails(a: Real, b: Real, at: Fraction) -> Tails {
    let is_mirrored = at.x.gt(0.5);
    let ([a, b], at) = (swapped(is_mirrored, a, b), at.swapped(is_mirrored));
    let Fraction { x, y, ln_x, .. } = at;
    let (is_small, drift, total) = ((b * x).le(SERIES_UP_TO), a * y - b * x, a + b);
    let series = (a * ln_x + ln_rising_closely(b, a)) + ln_series(a, x, b * x, is_small);
    let integral = ln_integral([a, b, x], [drift, total * x * y], !is_small, |s| {
        // g is a·s − (a + b)·ln(1 + x·(eˢ − 1)), with its linear part taken out.
        let growth = s.exp_m1();
        let change = x * growth;
        let (ln_factor, by_x) = (change.ln_1p(), -(total * (growth / (1.0 + change))));
        let value = drift * s - total * (ln_1p_less(change, ln_factor) + x * exp_m1_less(s, growth));
        Exponent { value, slope: drift + x * y * by_x, partials: [s - ln_factor, -ln_factor, by_x] }
    });
    let tails = Tails::of_side(is_small | drift.gt(0.0), is_small.select(series, beta_term(a, b, at) + integral));
    tails.unless(ln_x.eq(f64::NEG_INFINITY), Tails::start()).mirrored_where(is_mirrored)
}

/// NaN unless every shape is positive and finite.
fn with_valid(tails: Tails, shapes: &[Real]) -> Tails {
    let undefined = Tails { lower: f64::NAN.into(), upper: f64::NAN.into() };
    shapes.iter().fold(tails, |tails, shape| tails.unless(!(shape.gt(0.0) & shape.lt(f64::INFINITY)), undefined))
}

fn gamma(x: Real, shape: Real) -> Tails {
    with_valid(gamma_tails(shape, x, x.ln()).unless(x.lt(0.0), Tails::start()), &[shape])
}

fn beta(x: Real, a: Real, b: Real) -> Tails {
    with_valid(beta_tails(a, b, Fraction::new(x)).clipped(x.lt(0.0), x.gt(1.0)), &[a, b])
}

macro_rules! methods {
    ($($(#[$doc:meta])* $method:ident = $function:ident($($shape:ident),*).$side:ident $(.$then:ident())?;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self, $($shape: impl Into<Real>),*) -> Real {
            $(let $shape: Real = $shape.into();)*
            at_caller(|| $function(self, $($shape),*).$side $(.$then())?)
        }
    )*};
}

/// The regularised incomplete gamma and beta functions. They are NaN unless the shapes are positive and finite.
impl Real {
    methods! {
        /// P(`shape`, x), the probability that a gamma variate of rate 1 is at most x.
        gamma_cdf = gamma(shape).lower.exp();
        /// Q(`shape`, x) = 1 − P(`shape`, x).
        gamma_ccdf = gamma(shape).upper.exp();
        /// ln P(`shape`, x), accurate in both tails.
        ln_gamma_cdf = gamma(shape).lower;
        /// ln Q(`shape`, x), accurate in both tails.
        ln_gamma_ccdf = gamma(shape).upper;
        /// Iₓ(a, b), the probability that a beta variate is at most x.
        beta_cdf = beta(a, b).lower.exp();
        /// 1 − Iₓ(a, b).
        beta_ccdf = beta(a, b).upper.exp();
        /// ln Iₓ(a, b), accurate in both tails.
        ln_beta_cdf = beta(a, b).lower;
        /// ln(1 − Iₓ(a, b)), accurate in both tails.
        ln_beta_ccdf = beta(a, b).upper;
    }
}
