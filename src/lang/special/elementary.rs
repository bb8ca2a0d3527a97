//! Combinations of elementary functions whose obvious forms cancel or overflow.

use crate::lang::{Bool, Real};

/// The polynomial with these coefficients, from the constant up.
pub(crate) fn polynomial(x: Real, coefficients: impl IntoIterator<Item = f64, IntoIter: DoubleEndedIterator>) -> Real {
    let mut descending = coefficients.into_iter().rev();
    let leading = Real::from(descending.next().unwrap_or(0.0));
    descending.fold(leading, |sum, coefficient| sum * x + coefficient)
}

/// ln(1 − eˣ), for x ≤ 0.
pub(crate) fn ln_1m_exp(x: Real) -> Real {
    Real::from(0.0).log_sub_exp(x)
}

/// ln(1 + p/q), even if the ratio overflows.
pub(crate) fn ln_1p_ratio(p: Real, q: Real) -> Real {
    let ratio = p / q;
    ratio.lt(1e100).select(ratio.ln_1p(), p.ln() - q.ln())
}

/// eˣ − 1 − x, given eˣ − 1.
pub(super) fn exp_m1_less(x: Real, exp_m1: Real) -> Real {
    let factorials = [2.0, 6.0, 24.0, 120.0, 720.0, 5040.0, 40320.0, 362_880.0];
    x.abs().lt(0.05).select(x * x * polynomial(x, factorials.map(f64::recip)), exp_m1 - x)
}

/// (2·atanh v − 2v)/v, given v² < 0.01.
pub(super) fn atanh_excess(square: Real) -> Real {
    square * polynomial(square, (1..9).map(|j| 2.0 / f64::from(2 * j + 1)))
}

/// ln(1 + x) − x, given ln(1 + x), which is 2·atanh(x/(2 + x)).
pub(super) fn ln_1p_less(x: Real, ln_1p: Real) -> Real {
    let v = x / (2.0 + x);
    (v * v).lt(0.01).select(v * (atanh_excess(v * v) - x), ln_1p - x)
}

/// A number x from 0 to 1, with y = 1 − x and the logarithms of both, each to full relative accuracy.
#[derive(Clone, Copy)]
pub(crate) struct Fraction {
    pub x: Real,
    pub y: Real,
    pub ln_x: Real,
    pub ln_y: Real,
}

impl Fraction {
    pub(crate) fn new(x: Real) -> Fraction {
        Fraction { x, y: 1.0 - x, ln_x: x.ln(), ln_y: (-x).ln_1p() }
    }

    /// x = sigmoid(`logit`). One softplus serves both logarithms.
    pub(crate) fn logit(logit: Real) -> Fraction {
        let is_low = logit.lt(0.0);
        let shared = is_low.select(logit, -logit).softplus();
        let (ln_x, ln_y) = (is_low.select(logit, 0.0) - shared, -(is_low.select(0.0, logit) + shared));
        Fraction { x: logit.sigmoid(), y: (-logit).sigmoid(), ln_x, ln_y }
    }

    /// x = p/(p + q).
    pub(crate) fn share(p: Real, q: Real) -> Fraction {
        Fraction { x: p / (p + q), y: q / (p + q), ..Fraction::logit(p.ln() - q.ln()) }
    }

    /// Exchanges x and y where `swap` holds.
    pub(super) fn swapped(self, swap: Bool) -> Fraction {
        let ([x, y], [ln_x, ln_y]) = (swapped(swap, self.x, self.y), swapped(swap, self.ln_x, self.ln_y));
        Fraction { x, y, ln_x, ln_y }
    }
}

pub(super) fn swapped(swap: Bool, a: Real, b: Real) -> [Real; 2] {
    [swap.select(b, a), swap.select(a, b)]
}
