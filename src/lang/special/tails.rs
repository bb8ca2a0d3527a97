//! A probability and its complement, as logarithms.

use super::elementary::{ln_1m_exp, swapped};
use crate::lang::{Bool, Real};

/// ln P(X ≤ x) and ln P(X > x), each to full relative accuracy. The optimiser drops the one that is not used.
#[derive(Clone, Copy)]
pub(crate) struct Tails {
    pub lower: Real,
    pub upper: Real,
}

impl Tails {
    /// Below all the values.
    pub(crate) fn start() -> Tails {
        Tails { lower: f64::NEG_INFINITY.into(), upper: 0.0.into() }
    }

    /// From one tail that is accurate even where it is near 0.
    pub(crate) fn of_side(is_lower: Bool, tail: Real) -> Tails {
        Tails { lower: tail, upper: ln_1m_exp(tail) }.mirrored_where(!is_lower)
    }

    /// From two tails of which only the smaller need be accurate.
    pub(crate) fn of_smaller(lower: Real, upper: Real) -> Tails {
        let is_lower = lower.lt(upper);
        Tails::of_side(is_lower, is_lower.select(lower, upper))
    }

    /// From the log odds of the lower tail.
    pub(crate) fn of_logit(logit: Real) -> Tails {
        Tails { lower: -(-logit).softplus(), upper: -logit.softplus() }
    }

    /// From the cumulative hazard H = −ln P(X > x), and its logarithm for where it underflows.
    pub(crate) fn of_hazard(hazard: Real, ln_hazard: Real) -> Tails {
        Tails { lower: hazard.lt(1e-20).select(ln_hazard, ln_1m_exp(-hazard)), upper: -hazard }
    }

    /// Those of the standard normal.
    pub(crate) fn normal(z: Real) -> Tails {
        Tails { lower: z.ln_normal_cdf(), upper: (-z).ln_normal_cdf() }
    }

    pub(crate) fn mirrored(self) -> Tails {
        Tails { lower: self.upper, upper: self.lower }
    }

    pub(crate) fn mirrored_where(self, mirror: Bool) -> Tails {
        let [lower, upper] = swapped(mirror, self.lower, self.upper);
        Tails { lower, upper }
    }

    /// `other` where `condition` holds.
    pub(crate) fn unless(self, condition: Bool, other: Tails) -> Tails {
        Tails { lower: condition.select(other.lower, self.lower), upper: condition.select(other.upper, self.upper) }
    }

    /// Constant on each side of the values, whatever a formula gives there.
    pub(crate) fn clipped(self, is_below: Bool, is_above: Bool) -> Tails {
        self.unless(is_below, Tails::start()).unless(is_above, Tails::start().mirrored())
    }

    /// The log probability between this point and a later one, as a difference of the smaller tails.
    pub(crate) fn up_to(self, end: Tails) -> Real {
        let is_low = self.lower.lt(self.upper);
        is_low.select(end.lower, self.upper).log_sub_exp(is_low.select(self.lower, end.upper))
    }
}
