//! The skew normal distribution.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, PI};

use super::normal::ln_normal;
use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::{integrate, mills, Tails, DEPTH, LN_SQRT_TAU};
use crate::lang::{Key, Real};

/// ln W + (h² + q²)/2, where q = αh and W is the probability below −h, for h ≥ 0 and a skew α ≥ 0.
///
/// πW is the integral of exp(−h²(1 + t²)/2)/(1 + t²) from α up. Unless q is large, that is too wide for one rule. W then
/// comes from Owen's T, which is the integral from 0 to α, or for α > 1 from T at q and 1/α. Under two digits cancel.
fn ln_scaled_wedge(h: Real, alpha: Real) -> Real {
    let (q, inverse_root_tau) = (h * alpha, (-LN_SQRT_TAU).exp());
    let (is_far, is_steep) = (q.ge(2.0), alpha.gt(1.0));
    let reach = 2.0 * DEPTH / (h * (q.hypot((2.0 * DEPTH).sqrt()) + q));
    let (rate, start) = ((is_steep & !is_far).select(q, h), is_far.select(alpha, 0.0));
    let length = is_far.select(reach, is_steep.select(alpha.recip(), alpha));
    let [mean] = integrate(&[q], |fraction| {
        let (step, t) = (rate * length * fraction, start + length * fraction);
        [(-step * (rate * start + 0.5 * step)).exp() / (1.0 + t * t)]
    });
    let integral = mean * length / PI;
    let gentle = (0.5 * q * q).exp() * (inverse_root_tau * mills(h) - integral);
    let steep = (0.5 * h * h).exp() * (integral - inverse_root_tau * mills(q) * (h * FRAC_1_SQRT_2).erf());
    let scaled = is_far.select(integral, is_steep.select(steep, gentle));
    let by_h = (h + q * alpha) - mills(q) / (PI * scaled);
    let by_alpha = h * q - (PI * (1.0 + alpha * alpha) * scaled).recip();
    Real(scaled.ln().0.with_slopes(&[(h.0, by_h.0), (alpha.0, by_alpha.0)]))
}

/// The skew normal distribution: 2·φ(z)·Φ(αz)/ω, with z = (x − ξ)/ω.
#[derive(Clone, Copy, Debug)]
pub struct SkewNormal {
    location: Real,
    scale: Real,
    shape: Real,
}

impl SkewNormal {
    /// A positive `shape` skews it to the right. With a shape of 0 it is `Normal::new(location, scale)`.
    #[track_caller]
    pub fn new(location: impl Into<Real>, scale: impl Into<Real>, shape: impl Into<Real>) -> SkewNormal {
        SkewNormal { location: location.into(), scale: scale.into(), shape: shape.into() }.validated()
    }
}

density!(SkewNormal, Real);

impl Univariate for SkewNormal {
    type Value = Real;
    const NAME: &'static str = "SkewNormal";
    const IS_LOCATION_SCALE: bool = true;

    fn parameters(&mut self) -> Parameters<'_> {
        vec![
            ("location", Domain::Location, &mut self.location.0),
            ("scale", Domain::Scale, &mut self.scale.0),
            ("shape", Domain::Finite, &mut self.shape.0),
        ]
    }

    fn support(&self) -> Support {
        Support::real()
    }

    fn log_density(&self, x: Real) -> Real {
        let residual = x - self.location;
        ln_normal(residual, self.scale, LN_2) + (self.shape * (residual * self.scale.recip())).ln_normal_cdf()
    }

    fn tails(&self, x: Real) -> Tails {
        // By symmetry, x lies h to the left of the location, and the skew is to the right unless it is `towards` x.
        let z = (x - self.location) * self.scale.recip();
        let is_left = z.le(0.0);
        let (h, skew) = (is_left.select(-z, z), is_left.select(self.shape, -self.shape));
        let towards = skew.lt(0.0);
        let alpha = towards.select(-skew, skew);
        let thinned = ln_scaled_wedge(h, alpha) - 0.5 * (h * alpha).powi(2);
        let ln_wedge = thinned - 0.5 * h * h;
        // The densities for α and −α add up to 2φ.
        let share = (h * alpha).gt(40.0).select(0.0, (thinned + LN_SQRT_TAU).exp() / mills(h));
        let outer = towards.select((-h).ln_normal_cdf() + (2.0 - share).ln(), ln_wedge);
        let inner = towards.select(((h * FRAC_1_SQRT_2).erf() + ln_wedge.exp()).ln(), 0.0);
        Tails::of_smaller(outer, inner).mirrored_where(!is_left)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        let (folded, free) = (key.child(0).normal(shape).abs(), key.child(1).normal(shape));
        let length = self.shape.hypot(1.0);
        Some(self.location + self.scale * (self.shape / length * folded + free / length))
    }
}
