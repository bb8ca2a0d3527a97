//! The functions that `std` lacks, one number at a time. They agree with [`Kernels`](crate::Kernels) to a few ulp.

use std::f64::consts::PI;

use crate::elementwise::Function;
use crate::gamma::Digamma;
use crate::wide::Wide;

/// ln(1 + eˣ).
pub fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// 1 / (1 + e⁻ˣ).
pub fn sigmoid(x: f64) -> f64 {
    let odds = (-x.abs()).exp();
    (if x < 0.0 { odds } else { 1.0 }) / (1.0 + odds)
}

/// ln |Γ(x)|, which is +∞ at the poles and at ±∞. Beside the zeros below −2 only the absolute error is small.
pub fn ln_gamma(x: f64) -> f64 {
    libm::lgamma(x)
}

/// ψ(x), the derivative of ln |Γ(x)|. It is ∓∞ at ±0, and NaN at the negative integers and at −∞.
///
/// For x > 0 the relative error is a few ulp, even beside the root at 1.46: within 0.1 of it the absolute error is below
/// 10⁻¹⁶. For x < 0 the error is a few ulp of the larger of |ψ(x)| and 1 + ln(1 − x).
pub fn digamma(x: f64) -> f64 {
    if x.abs() < f64::MIN_POSITIVE {
        -1.0 / x
    } else if x < 0.0 {
        // The reflection formula. The tangent has period 1 in x, and this reduction is exact.
        let offset = x - x.round();
        if offset == 0.0 {
            return f64::NAN;
        }
        digamma(1.0 - x) - PI / (PI * offset).tan()
    } else if x.is_finite() {
        Digamma::wide([Wide::<_, 1>::splat(pulp::Scalar, x)])[0].sum()
    } else {
        x
    }
}

/// 1 − erf x.
pub fn erfc(x: f64) -> f64 {
    libm::erfc(x)
}
