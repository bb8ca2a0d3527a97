//! ln |Γ|, ψ and erfc, from the approximations of the native kernels.

use std::f64::consts::PI;

use genjit_kernels::coefficients::{
    DIGAMMA_CENTRE, DIGAMMA_P, DIGAMMA_Q, DIGAMMA_ROOT, DIGAMMA_TAIL, ERFC_P, ERFC_Q, LN_GAMMA_P, LN_GAMMA_Q,
    LN_GAMMA_SLOPE, SQRT_PI, STIRLING, STIRLING_OFFSET,
};

use crate::lang::special::polynomial;
use crate::lang::Real;

/// Where the rational functions give way to the asymptotic series.
const LARGE: f64 = 4.0;

/// π times the distance from the nearest integer, which is exact before the product.
fn reduced_angle(x: Real) -> Real {
    PI * (x - (x + 0.5).floor())
}

/// From −½ down, Γ(x)·Γ(−x) = −π / (x·sin πx). From there to ½, Γ(x) = Γ(x + 1) / x.
pub(super) fn ln_gamma(x: Real) -> Real {
    let is_reflected = x.le(-0.5);
    let z = is_reflected.select(-x, x);
    let (ln_z, inverse, is_shifted) = (z.abs().ln(), z.recip(), z.lt(0.5));

    let shift = is_shifted.select(1.0, 0.0);
    let (at, from_one, from_two) = (z + shift, z + (shift - 1.0), z + (shift - 2.0));
    let ratio = from_two * (polynomial(at, LN_GAMMA_P) / polynomial(at, LN_GAMMA_Q)) + LN_GAMMA_SLOPE;
    let small = from_one * from_two * ratio - is_shifted.select(ln_z, 0.0);
    let large = (z - 0.5) * (ln_z - 1.0) + (polynomial(inverse * inverse, STIRLING) * inverse + STIRLING_OFFSET);
    let direct = z.lt(LARGE).select(small, large);

    let reflected = (PI / (z * reduced_angle(z).sin().abs())).ln() - direct;
    is_reflected.select(z.floor().eq(z).select(f64::INFINITY, reflected), direct)
}

/// Below 0, ψ(x) = ψ(1 − x) − π·cot πx.
pub(super) fn digamma(x: Real) -> Real {
    let is_reflected = x.lt(0.0);
    let z = is_reflected.select(1.0 - x, x);
    let inverse = z.recip();

    let ratio = (z - 0.5) * (polynomial(z, DIGAMMA_P) / polynomial(z, DIGAMMA_Q)) + DIGAMMA_CENTRE;
    let small = (z - DIGAMMA_ROOT[0] - DIGAMMA_ROOT[1]) * ratio / z;
    let large = z.ln() - inverse * (polynomial(inverse * inverse, DIGAMMA_TAIL) * inverse + 0.5);
    let direct = z.lt(LARGE).select(small, large);

    let angle = reduced_angle(x);
    let reflected = direct - PI * angle.cos() / angle.sin();
    is_reflected.select(x.floor().eq(x).select(f64::NAN, reflected), direct)
}

/// Rounding a² would cost a² ulps of exp(−a²), so it is split: `head` has so few bits that its square is exact.
pub(super) fn erfc(x: Real) -> Real {
    let a = x.abs().gt(28.0).select(28.0, x.abs());
    let head = (a * 64.0).floor() / 64.0;
    let bell = (-(head * head)).exp() * ((head - a) * (head + a)).exp();
    let y = bell / (SQRT_PI * a + polynomial(a, ERFC_P) / polynomial(a, ERFC_Q));
    x.lt(0.0).select(2.0 - y, y)
}
