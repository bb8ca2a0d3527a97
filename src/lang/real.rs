//! Mathematical functions of [`Real`].

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::{at_caller, Bool, Int, Real};
use crate::ir::{Binary, Scalar, Severity, Unary};
use crate::{Error, ErrorKind};

/// A constant power up to this is a product, which takes at most eight multiplications.
const LARGEST_PRODUCT: i64 = 32;

macro_rules! primitives {
    ($($(#[$doc:meta])* $method:ident $op:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self) -> Real {
            at_caller(|| Real(self.0.unary(Unary::$op)))
        }
    )*};
}

impl Real {
    primitives! {
        /// |x|. Its slope at 0 is 0.
        abs Abs,
        /// √x.
        sqrt Sqrt,
        /// The largest integer not above x.
        floor Floor,
        /// x without its fraction.
        trunc Trunc,
        /// eˣ.
        exp Exp,
        /// eˣ − 1, accurate near 0.
        exp_m1 ExpM1,
        /// The natural logarithm.
        ln Ln,
        /// ln(1 + x), accurate near 0.
        ln_1p Ln1p,
        /// The hyperbolic tangent.
        tanh Tanh,
        /// ln(1 + eˣ), without overflow.
        softplus Softplus,
        /// The logistic function, 1 / (1 + e⁻ˣ).
        sigmoid Sigmoid,
        /// ln |Γ(x)|.
        ln_gamma LnGamma,
        /// The complementary error function.
        erfc Erfc,
    }

    /// 1 / x.
    #[track_caller]
    pub fn recip(self) -> Real {
        1.0 / self
    }

    /// The smallest integer not below x.
    #[track_caller]
    pub fn ceil(self) -> Real {
        -(-self).floor()
    }

    /// The nearest integer, with halves rounded away from 0.
    #[track_caller]
    pub fn round(self) -> Real {
        // Adding 0.5 itself would round the largest number below a half up to 1.
        (self + self.signum() * 0.5f64.next_down()).trunc()
    }

    /// 1 if the sign is positive, as that of +0 is; −1 if it is negative; NaN for NaN.
    #[track_caller]
    pub fn signum(self) -> Real {
        let negative = self.lt(0.0) | self.recip().lt(0.0);
        self.is_nan().select(f64::NAN, negative.select(-1.0, 1.0))
    }

    /// x·`factor` + `term`. Unlike [`f64::mul_add`], it may round twice.
    #[track_caller]
    pub fn mul_add(self, factor: impl Into<Real>, term: impl Into<Real>) -> Real {
        self * factor + term
    }

    /// x to an integer power.
    #[track_caller]
    pub fn powi(self, exponent: impl Into<Int>) -> Real {
        let exponent: Int = exponent.into();
        match exponent.0.constant().map(Scalar::to_i64) {
            Some(n) if exponent.0.rank() == 0 && (-LARGEST_PRODUCT..=LARGEST_PRODUCT).contains(&n) => {
                at_caller(|| self.multiplied_out(n))
            }
            _ => at_caller(|| Real(self.0.binary(Binary::Pow, Real::from(exponent).0))),
        }
    }

    fn multiplied_out(self, n: i64) -> Real {
        match n {
            ..0 => self.multiplied_out(-n).recip(),
            0 => Real::full(self.shape(), 1.0),
            1 => self,
            _ if n % 2 == 0 => (self * self).multiplied_out(n / 2),
            _ => self * self.multiplied_out(n - 1),
        }
    }

    /// x to any power.
    #[track_caller]
    pub fn powf(self, exponent: impl Into<Real>) -> Real {
        let exponent: Real = exponent.into();
        at_caller(|| match exponent.0.constant().map(Scalar::to_f64) {
            Some(p) if exponent.0.rank() == 0 && [0.0, 1.0, 2.0].contains(&p) => self.multiplied_out(p as i64),
            _ => Real(self.0.binary(Binary::Pow, exponent.0)),
        })
    }

    /// The smaller of each pair. As with [`f64::min`], a NaN gives way to the other operand.
    #[track_caller]
    pub fn min(self, other: impl Into<Real>) -> Real {
        let other: Real = other.into();
        self.if_preferred(self.le(other), other)
    }

    /// The larger of each pair. As with [`f64::max`], a NaN gives way to the other operand.
    #[track_caller]
    pub fn max(self, other: impl Into<Real>) -> Real {
        let other: Real = other.into();
        self.if_preferred(self.ge(other), other)
    }

    #[track_caller]
    fn if_preferred(self, preferred: Bool, other: Real) -> Real {
        let is_number = other.0.constant().is_some_and(|other| !other.to_f64().is_nan());
        if is_number { preferred } else { preferred | other.is_nan() }.select(self, other)
    }

    /// x, moved into the interval from `min` to `max`. Bounds that are out of order or NaN are an impossible parameter.
    #[track_caller]
    pub fn clamp(self, min: impl Into<Real>, max: impl Into<Real>) -> Real {
        let (min, max): (Real, Real) = (min.into(), max.into());
        min.le(max).0.check(Severity::Rejects, &[min.0, max.0], |evidence| {
            let (min, max) = (evidence.values[0], evidence.values[1]);
            Error::new(ErrorKind::Parameter, format!("`clamp` needs min ≤ max, but they are {min} and {max}"))
        });
        self.lt(min).select(min, self.gt(max).select(max, self))
    }

    /// Whether x is NaN.
    #[track_caller]
    pub fn is_nan(self) -> Bool {
        self.ne(self)
    }

    /// Whether x is neither infinite nor NaN.
    #[track_caller]
    pub fn is_finite(self) -> Bool {
        self.abs().lt(f64::INFINITY)
    }

    /// Whether x is +∞ or −∞.
    #[track_caller]
    pub fn is_infinite(self) -> Bool {
        self.abs().eq(f64::INFINITY)
    }

    /// ln(x / (1 − x)), the inverse of [`sigmoid`](Real::sigmoid).
    #[track_caller]
    pub fn logit(self) -> Real {
        self.ln() - (-self).ln_1p()
    }

    /// Φ(x), the distribution function of the standard normal.
    #[track_caller]
    pub fn normal_cdf(self) -> Real {
        0.5 * (self * -FRAC_1_SQRT_2).erfc()
    }

    /// ln(eˣ + eʸ), without overflow.
    #[track_caller]
    pub fn log_add_exp(self, y: impl Into<Real>) -> Real {
        let y: Real = y.into();
        let swapped = self.lt(y);
        // Equal infinities have no difference.
        let gap = self.eq(y).select(0.0, -(self - y).abs());
        // A second derivative needs the slopes of the gap where it is 0 too.
        let sign = swapped.select(1.0, -1.0);
        let lesser = Real(gap.0.with_slopes(&[(self.0, sign.0), (y.0, (-sign).0)])).sigmoid();
        let greater = 1.0 - lesser;
        let slopes = [(self.0, swapped.select(lesser, greater).0), (y.0, swapped.select(greater, lesser).0)];
        Real((swapped.select(y, self) + gap.softplus()).0.with_slopes(&slopes))
    }

    /// ln(eˣ − eʸ), without overflow. It is −∞ where x = y, and NaN where x < y.
    #[track_caller]
    pub fn log_sub_exp(self, y: impl Into<Real>) -> Real {
        let gap = Into::<Real>::into(y) - self.finite_part();
        // ln(1 − eᵍ) has an accurate form on each side of g = −ln 2.
        self + gap.gt(-LN_2).select((-gap.exp_m1()).ln(), (-gap.exp()).ln_1p())
    }

    /// The nearest finite number, which can be subtracted from an infinity.
    pub(super) fn finite_part(self) -> Real {
        Real(self.0.binary(Binary::Max, f64::MIN).binary(Binary::Min, f64::MAX))
    }

    /// x·`other`, but 0 where x is 0, even against NaN or ∞.
    #[track_caller]
    pub(crate) fn weigh(self, other: impl Into<Real>) -> Real {
        at_caller(|| Real(self.0.weigh(other.into().0)))
    }

    /// The product of two matrices, of a matrix and a vector in either order, or the inner product of two vectors.
    #[track_caller]
    pub fn dot(self, other: impl Into<Real>) -> Real {
        at_caller(|| Real(self.0.dot(other.into().0)))
    }
}
