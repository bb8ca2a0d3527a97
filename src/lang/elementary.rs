//! The elementary functions of `f64` that are written in terms of the primitives.
//!
//! A formula that keeps the digits of a value seldom keeps those of its derivative, so most come with their slopes.

use std::f64::consts::{LN_10, LN_2, PI};

use super::{at_caller, Real};
use crate::ir::{by_precision, Binary, Unary};

/// A number between this and its reciprocal can be squared.
fn squarable() -> f64 {
    by_precision(1e150, 1e18)
}

/// Angles are in radians.
impl Real {
    /// The sine.
    #[track_caller]
    pub fn sin(self) -> Real {
        at_caller(|| Real(self.0.unary(Unary::Sin)))
    }

    /// The cosine.
    #[track_caller]
    pub fn cos(self) -> Real {
        at_caller(|| Real(self.0.unary(Unary::Cos)))
    }

    /// The sine and the cosine.
    #[track_caller]
    pub fn sin_cos(self) -> (Real, Real) {
        (self.sin(), self.cos())
    }

    /// The tangent.
    #[track_caller]
    pub fn tan(self) -> Real {
        self.sin() / self.cos()
    }

    /// The inverse sine, from −π/2 to π/2.
    #[track_caller]
    pub fn asin(self) -> Real {
        let cosine = self.one_minus_square().sqrt();
        (self / cosine).atan().having_slope(self, cosine.recip())
    }

    /// The inverse cosine, from 0 to π.
    #[track_caller]
    pub fn acos(self) -> Real {
        let half_angle = ((1.0 - self) / (1.0 + self)).sqrt().atan();
        (2.0 * half_angle).having_slope(self, -self.one_minus_square().sqrt().recip())
    }

    /// The inverse tangent, from −π/2 to π/2.
    #[track_caller]
    pub fn atan(self) -> Real {
        at_caller(|| Real(self.0.unary(Unary::Atan)))
    }

    /// The angle of the point (`x`, `self`), from −π to π.
    #[track_caller]
    pub fn atan2(self, x: impl Into<Real>) -> Real {
        at_caller(|| {
            let (y, x): (Real, Real) = (self, x.into());
            let (rise, run) = (y.abs(), x.abs());
            // Two zeros, or two infinities, have no ratio.
            let acute = rise.eq(run).select(rise.gt(0.0), rise / run).atan();
            let angle = x.signum().lt(0.0).select(PI - acute, acute) * y.signum();
            let radius = x.hypot(y);
            Real(angle.0.with_slopes(&[(y.0, (x / radius / radius).0), (x.0, (-y / radius / radius).0)]))
        })
    }

    /// The hyperbolic sine.
    #[track_caller]
    pub fn sinh(self) -> Real {
        let (sinh, cosh) = self.sinh_cosh();
        sinh.having_slope(self, cosh)
    }

    /// The hyperbolic cosine.
    #[track_caller]
    pub fn cosh(self) -> Real {
        let (sinh, cosh) = self.sinh_cosh();
        cosh.having_slope(self, sinh)
    }

    /// From the half argument, since eˣ overflows before they do: with s = 2·sinh(x/2) and c = 2·cosh(x/2), they are
    /// s·c/2 and 1 + s²/2.
    #[track_caller]
    fn sinh_cosh(self) -> (Real, Real) {
        let (sign, size) = self.sign_and_size();
        let rise = Real((0.5 * size).0.binary(Binary::Min, 400.0)).exp_m1();
        let fall = (rise + 1.0).recip();
        let (s, c) = (rise + rise * fall, rise + 1.0 + fall);
        (size.lt(1e-8).select(self, sign * (0.5 * s * c)), 1.0 + 0.5 * s * s)
    }

    /// The inverse hyperbolic sine.
    #[track_caller]
    pub fn asinh(self) -> Real {
        let (sign, size) = self.sign_and_size();
        let (is_huge, square) = (size.gt(squarable()), size * size);
        let root = (1.0 + square).sqrt();
        // √(1 + a²) − 1 = a² / (1 + √(1 + a²)), and for a huge a the result is ln 2a.
        let value = is_huge.select(size, size + square / (1.0 + root)).ln_1p() + is_huge.select(LN_2, 0.0);
        (sign * value).having_slope(self, is_huge.select(size, root).recip())
    }

    /// The inverse hyperbolic cosine.
    #[track_caller]
    pub fn acosh(self) -> Real {
        let (is_huge, root) = (self.gt(squarable()), (self - 1.0).sqrt() * (self + 1.0).sqrt());
        let value = is_huge.select(self, self - 1.0 + root).ln_1p() + is_huge.select(LN_2, 0.0);
        value.having_slope(self, root.recip())
    }

    /// The inverse hyperbolic tangent.
    #[track_caller]
    pub fn atanh(self) -> Real {
        let (sign, size) = self.sign_and_size();
        (0.5 * sign * (2.0 * size / (1.0 - size)).ln_1p()).having_slope(self, self.one_minus_square().recip())
    }

    /// An angle in degrees, as radians.
    #[track_caller]
    pub fn to_radians(self) -> Real {
        self * 1f64.to_radians()
    }

    /// An angle in radians, as degrees.
    #[track_caller]
    pub fn to_degrees(self) -> Real {
        self * 1f64.to_degrees()
    }

    /// 2ˣ.
    #[track_caller]
    pub fn exp2(self) -> Real {
        at_caller(|| Real::from(2.0).powf(self))
    }

    /// The logarithm to base 2, which is exact at the powers of 2.
    #[track_caller]
    pub fn log2(self) -> Real {
        self.exact_log(2.0, LN_2)
    }

    /// The logarithm to base 10, which is exact at 1, 10, 100 and so on.
    #[track_caller]
    pub fn log10(self) -> Real {
        self.exact_log(10.0, LN_10)
    }

    #[track_caller]
    fn exact_log(self, base: f64, ln_base: f64) -> Real {
        at_caller(|| {
            let rounded = self.ln() / ln_base;
            let whole = (rounded + 0.5).floor();
            // A subnormal number equals powers that are far from it.
            let is_power = Real::from(base).powf(whole).eq(self) & (rounded - whole).abs().lt(1e-12);
            is_power.select(whole, rounded).having_slope(self, self.recip() / ln_base)
        })
    }

    /// The logarithm to any base.
    #[track_caller]
    pub fn log(self, base: impl Into<Real>) -> Real {
        at_caller(|| self.ln() / Into::<Real>::into(base).ln())
    }

    /// The cube root.
    #[track_caller]
    pub fn cbrt(self) -> Real {
        let (sign, size) = self.sign_and_size();
        // A step of Newton's method undoes the rounding of the exponent.
        let guess = size.powf(1.0 / 3.0);
        let refined = guess - (guess - size / (guess * guess)) / 3.0;
        let root = refined.is_nan().select(guess, refined);
        (sign * root).having_slope(self, (3.0 * root * root).recip())
    }

    /// √(x² + `other`²), without overflow or underflow. Its slopes at the origin are 0.
    #[track_caller]
    pub fn hypot(self, other: impl Into<Real>) -> Real {
        at_caller(|| {
            let (x, y): (Real, Real) = (self, other.into());
            let size = x.abs() + y.abs();
            let up = 2f64.powi(by_precision(600, 90));
            let scale = size.gt(squarable()).select(up.recip(), size.lt(1.0 / squarable()).select(up, 1.0));
            let (a, b) = (x * scale, y * scale);
            let radius = (a * a + b * b).sqrt();
            let value = (x.is_infinite() | y.is_infinite()).select(f64::INFINITY, radius / scale);
            let slope = |side: Real| radius.eq(0.0).select(0.0, side / radius).0;
            Real(value.0.with_slopes(&[(x.0, slope(a)), (y.0, slope(b))]))
        })
    }

    /// x without its whole part, which keeps the sign of x.
    #[track_caller]
    pub fn fract(self) -> Real {
        self - self.trunc()
    }

    /// |x| with the sign of `sign`.
    #[track_caller]
    pub fn copysign(self, sign: impl Into<Real>) -> Real {
        at_caller(|| Into::<Real>::into(sign).signum().lt(0.0).select(-self.abs(), self.abs()))
    }

    /// The remainder of x / `divisor` that is not negative.
    #[track_caller]
    pub fn rem_euclid(self, divisor: impl Into<Real>) -> Real {
        at_caller(|| {
            let divisor: Real = divisor.into();
            let remainder = self % divisor;
            remainder.lt(0.0).select(remainder + divisor.abs(), remainder)
        })
    }

    /// x where it is positive, and otherwise 0. A NaN stays, and the slope at 0 is 0.
    #[track_caller]
    pub fn relu(self) -> Real {
        self.le(0.0).select(0.0, self)
    }

    /// 1 − x², accurate near ±1.
    #[track_caller]
    fn one_minus_square(self) -> Real {
        (1.0 - self) * (1.0 + self)
    }

    /// ±1 and |x|. Unlike `abs`, the size has slope 1 at 0, so that an odd function built on it is smooth there.
    #[track_caller]
    fn sign_and_size(self) -> (Real, Real) {
        let sign = self.lt(0.0).select(-1.0, 1.0);
        (sign, sign * self)
    }

    #[track_caller]
    fn having_slope(self, operand: Real, slope: Real) -> Real {
        at_caller(|| Real(self.0.with_slopes(&[(operand.0, slope.0)])))
    }
}
