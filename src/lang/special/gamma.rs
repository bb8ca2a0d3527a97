//! Ratios of gamma functions, without the difference of huge logarithms.

use super::elementary::{polynomial, swapped, Fraction};
use super::saddle_point::{near_deviance, poisson_peak, unless_large};
use crate::ir::Unary;
use crate::lang::{at_caller, Real};

/// ln Γ(x) less Stirling's approximation, for x ≥ 100.
fn stirling_error(x: Real) -> Real {
    let inverse = x.recip();
    inverse * polynomial(inverse * inverse, [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0])
}

/// ln Γ(x + n) − ln Γ(x), for x > 0 and n ≥ 0. The error does not grow with x.
pub(crate) fn ln_rising(x: Real, n: Real) -> Real {
    let (ln_growth, inverse) = ((n / x).ln_1p(), (x + n).recip());
    let leading = n * x.ln() + ((x + n - 0.5) * ln_growth - n);
    let (by_x, by_n) = (ln_growth + 0.5 * (n / x) * inverse, (x.ln() + ln_growth) - 0.5 * inverse);
    let leading = Real(leading.0.with_slopes(&[(x.0, by_x.0), (n.0, by_n.0)]));
    x.lt(100.0).select((x + n).ln_gamma() - x.ln_gamma(), leading + (stirling_error(x + n) - stirling_error(x)))
}

/// [`ln_rising`], with a small relative error however small n is. It is then the integral of ψ by Gauss's two-point rule.
pub(super) fn ln_rising_closely(x: Real, n: Real) -> Real {
    let digamma = |side: f64| (x + n * (0.5 + side / 12f64.sqrt())).digamma();
    n.lt(3e-3 * x).select(0.5 * n * (digamma(-1.0) + digamma(1.0)), ln_rising(x, n))
}

/// ln(xᵃ·yᵇ / B(a, b)), in which nothing cancels when both shapes are large.
pub(crate) fn beta_term(a: Real, b: Real, at: Fraction) -> Real {
    let usual = (a * at.ln_x + b * at.ln_y) - a.ln_beta(b);
    // Poisson terms for a and b, over one for their sum. The means are as far from the counts as each other, and that
    // distance is taken in a way that keeps the digits of the smaller count.
    let (total, excess) = (a + b, a * at.y - b * at.x);
    let term = |k: Real, excess: Real, ln_share: Real| {
        let (is_near, near) = near_deviance(k, excess, k - 0.5 * excess);
        poisson_peak(k) + k.ln() - is_near.select(near, k * ((k / total).ln() - ln_share) - excess)
    };
    let stable = term(a, excess, at.ln_x) + term(b, -excess, at.ln_y) - (poisson_peak(total) + total.ln());
    unless_large(a, usual, unless_large(b, usual, stable))
}

impl Real {
    /// ψ(x), the derivative of [`ln_gamma`](Real::ln_gamma).
    #[track_caller]
    pub fn digamma(self) -> Real {
        at_caller(|| Real(self.0.unary(Unary::Digamma)))
    }

    /// ln B(x, `other`) = ln Γ(x) + ln Γ(`other`) − ln Γ(x + `other`), for positive arguments of any size.
    #[track_caller]
    pub fn ln_beta(self, other: impl Into<Real>) -> Real {
        let other: Real = other.into();
        at_caller(|| {
            let [less, more] = swapped(other.lt(self), self, other);
            // Taking out the pole keeps the slope for the larger argument where both are tiny.
            let rising = ln_rising(more + 1.0, less) - (less / more).ln_1p();
            less.lt(0.0).select(f64::NAN, less.ln_gamma() - rising)
        })
    }
}
