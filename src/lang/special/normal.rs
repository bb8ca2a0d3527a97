//! The error function, the logarithm and inverse of the normal distribution function Φ, and Mills's ratio.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, FRAC_PI_2, SQRT_2};

use super::elementary::polynomial;
use super::loops::iterate;
use super::Tails;
use crate::ir::by_precision;
use crate::lang::{at_caller, Bool, Real};

pub(crate) const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

/// From here on, ten terms of the asymptotic series of a tail are exact to rounding.
fn far() -> f64 {
    by_precision(20.0, 10.0)
}

fn density(x: Real) -> Real {
    (-0.5 * x * x - LN_SQRT_TAU).exp()
}

/// x·M(x) and x²·(1 − x·M(x)) for x ≥ [`far`], where M is Mills's ratio: x·M(x) ~ 1 − 1/x² + 3/x⁴ − 15/x⁶ + ….
fn far_series(x: Real) -> (Real, Real) {
    let odd_factorials = [1.0, -3.0, 15.0, -105.0, 945.0, -10_395.0, 135_135.0, -2_027_025.0, 34_459_425.0];
    let inverse_square = x.recip() * x.recip();
    let rest = polynomial(inverse_square, odd_factorials);
    (1.0 - inverse_square * rest, rest)
}

/// ln Φ(x), and its slope φ(x)/Φ(x).
fn ln_cdf_and_slope(x: Real) -> (Real, Real) {
    let (is_negative, is_far) = (x.lt(0.0), x.lt(-far()));
    let size = is_negative.select(-x, x);
    let (tail, far_mills) = ((-size).normal_cdf(), far_series(size).0 / size);
    let negative = is_far.select(far_mills, tail).ln() - is_far.select(0.5 * x * x + LN_SQRT_TAU, 0.0);
    let slope = is_far.select(1.0, density(x)) / is_far.select(far_mills, is_negative.select(tail, 1.0 - tail));
    (is_negative.select(negative, (-tail).ln_1p()), slope)
}

/// Mills's ratio M(x) = Φ(−x)/φ(x).
pub(crate) fn mills(x: Real) -> Real {
    // The rounding of t cancels between the two factors.
    let t = x * FRAC_1_SQRT_2;
    x.lt(far()).select(FRAC_PI_2.sqrt() * t.erfc() * (t * t).exp(), far_series(x).0 / x)
}

/// ln M(x), which does not overflow for a negative x.
pub(crate) fn ln_mills(x: Real) -> Real {
    x.lt(far()).select(0.5 * x * x + LN_SQRT_TAU + (-x).ln_normal_cdf(), far_series(x).0.ln() - x.ln())
}

/// ln M(x + `width`) − ln M(x), with a small relative error however narrow the width. `end` is x + `width`.
pub(crate) fn ln_mills_drop(x: Real, width: Real, end: Real) -> Real {
    // The slope of ln M is x − 1/M(x). A narrow drop is its integral by Gauss's two-point rule.
    let slope = |side: f64| {
        let at = x + width * (0.5 + side / 12f64.sqrt());
        let (series, rest) = far_series(at);
        at.lt(far()).select(at - ln_cdf_and_slope(-at).1, -rest / (at * series))
    };
    let near = width * (0.5 * x + 0.5 * end) + ((-end).ln_normal_cdf() - (-x).ln_normal_cdf());
    let wide = end.lt(far()).select(near, ln_mills(end) - ln_mills(x));
    width.lt(5e-3 * x.abs().max(1.0)).select(0.5 * width * (slope(-1.0) + slope(1.0)), wide)
}

/// The x ≤ 0 with ln Φ(x) = `ln_p`, or its negative where `is_lower` is false.
fn quantile(is_lower: Bool, ln_p: Real) -> Real {
    // Abramowitz and Stegun's 26.2.23 is within 5·10⁻⁴, and each step of Newton's method on ln Φ squares the error.
    let t = SQRT_2 * (-ln_p).sqrt();
    let correction = polynomial(t, [2.515517, 0.802853, 0.010328]) / polynomial(t, [1.0, 1.432788, 0.189269, 0.001308]);
    let [x] = iterate(3, &[ln_p], [t.lt(1e50).select(correction, 0.0) - t], |_, [x]| {
        let (value, slope) = ln_cdf_and_slope(x);
        ([x - (value - ln_p) / slope], true.into())
    });
    let x = Real(x.0.with_slopes(&[(ln_p.0, ln_cdf_and_slope(x).1.recip().0)]));
    let x = t.gt(1e50).select(-t, x);
    is_lower.select(x, -x)
}

/// The point at which the standard normal has these tails.
pub(crate) fn normal_quantile(tails: Tails) -> Real {
    let is_lower = !tails.upper.lt(tails.lower);
    quantile(is_lower, is_lower.select(tails.lower, tails.upper))
}

impl Real {
    /// The error function.
    #[track_caller]
    pub fn erf(self) -> Real {
        at_caller(|| {
            let factorials = (1..13).scan(1.0, |signed, n| Some(std::mem::replace(signed, *signed * -f64::from(n))));
            let terms = factorials.zip(0..).map(|(signed, n)| FRAC_2_SQRT_PI / (signed * f64::from(2 * n + 1)));
            let (near, far) = (self * polynomial(self * self, terms.collect::<Vec<_>>()), 1.0 - self.abs().erfc());
            let value = self.abs().lt(0.5).select(near, self.lt(0.0).select(-far, far));
            Real(value.0.with_slopes(&[(self.0, (FRAC_2_SQRT_PI * (-self * self).exp()).0)]))
        })
    }

    /// ln Φ(x), accurate in both tails.
    #[track_caller]
    pub fn ln_normal_cdf(self) -> Real {
        at_caller(|| {
            let (value, slope) = ln_cdf_and_slope(self);
            Real(value.0.with_slopes(&[(self.0, slope.0)]))
        })
    }

    /// Φ⁻¹(x), the inverse of [`normal_cdf`](Real::normal_cdf). It is ∓∞ at 0 and 1, and NaN beyond them.
    #[track_caller]
    pub fn normal_quantile(self) -> Real {
        at_caller(|| {
            let is_lower = self.lt(0.5);
            let x = quantile(is_lower, is_lower.select(self, 1.0 - self).ln());
            // One more step, on Φ − ½, makes the relative error small near the median too.
            let polished = x - (0.5 * (x * FRAC_1_SQRT_2).erf() - (self - 0.5)) / density(x);
            self.eq(0.5).select((self - 0.5) * LN_SQRT_TAU.exp(), x.abs().lt(0.5).select(polished, x))
        })
    }

    /// Φ⁻¹(eˣ), the inverse of [`ln_normal_cdf`](Real::ln_normal_cdf).
    #[track_caller]
    pub fn normal_quantile_from_ln(self) -> Real {
        at_caller(|| normal_quantile(Tails::of_side(true.into(), self)))
    }
}
