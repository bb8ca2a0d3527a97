//! The covariance functions of Gaussian processes.

use std::f64::consts::PI;

use super::matrix::{column, row, transposed};
use super::{misfit, Rule};
use crate::ir::Node;
use crate::lang::{at_caller, Real};
use crate::ErrorKind;

/// Past this exponent e⁻ʳ is 0, and a polynomial beside it must not overflow.
const FAR: f64 = 1e3;

/// A stationary covariance function for a Gaussian process: α²·k(r), where r is the distance in length scales.
///
/// Points are a vector of numbers, or a matrix with a row for each. A length scale or a period is one number, or a
/// vector with one for each input dimension. The amplitude α is the standard deviation of the process.
///
/// ```
/// use genjit::prelude::*;
///
/// fn smooth_function(x: &[f64], amplitude: Real, length_scale: Real, white_noise: Real) -> Real {
///     let covariance = GpKernel::matern52(amplitude, length_scale).covariance(x);
///     (covariance + 1e-9 * Real::identity(x.len())).cholesky().dot(white_noise)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct GpKernel {
    profile: Profile,
    amplitude: Real,
    length_scale: Real,
}

#[derive(Clone, Copy, Debug)]
enum Profile {
    SquaredExponential,
    Matern12,
    Matern32,
    Matern52,
    Periodic(Real),
}

macro_rules! constructors {
    ($($(#[$doc:meta])* $name:ident $Profile:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(amplitude: impl Into<Real>, length_scale: impl Into<Real>) -> GpKernel {
            at_caller(|| GpKernel::new(Profile::$Profile, amplitude.into(), length_scale.into()))
        }
    )*};
}

impl GpKernel {
    constructors! {
        /// k(r) = exp(−r²/2).
        squared_exponential SquaredExponential,
        /// k(r) = exp(−r). Where two points coincide, its slope in them is taken as 0.
        matern12 Matern12,
        /// k(r) = (1 + √3·r)·exp(−√3·r).
        matern32 Matern32,
        /// k(r) = (1 + √5·r + 5r²/3)·exp(−√5·r).
        matern52 Matern52,
    }

    /// k = exp(−2·Σ sin²(π·d/`period`)/`length_scale`²), summed over the differences d along each input dimension.
    #[track_caller]
    pub fn periodic(amplitude: impl Into<Real>, length_scale: impl Into<Real>, period: impl Into<Real>) -> GpKernel {
        at_caller(|| {
            GpKernel::new(Profile::Periodic(positive(period.into(), "period")), amplitude.into(), length_scale.into())
        })
    }

    fn new(profile: Profile, amplitude: Real, length_scale: Real) -> GpKernel {
        if amplitude.0.rank() > 0 {
            misfit(format!("the amplitude of GpKernel must be a scalar, but has shape {:?}", amplitude.shape()));
        }
        let is_scale = amplitude.ge(0.0) & amplitude.lt(f64::INFINITY);
        Rule::new(is_scale.0, &[amplitude.0], |found| {
            format!("be finite and not negative, but is {}", found.values[0])
        })
        .check(ErrorKind::Parameter, "the amplitude of GpKernel");
        GpKernel { profile, amplitude, length_scale: positive(length_scale, "length scale") }
    }

    /// The n × n matrix of covariances among n points.
    #[track_caller]
    pub fn covariance(self, points: impl Into<Real>) -> Real {
        let points: Real = points.into();
        self.cross_covariance(points, points)
    }

    /// The n × m matrix of covariances between n points and m others.
    #[track_caller]
    pub fn cross_covariance(self, points: impl Into<Real>, others: impl Into<Real>) -> Real {
        at_caller(|| {
            let differences = differences(points.into().0, others.into().0);
            let distances = match self.profile {
                Profile::Periodic(period) => {
                    2.0 * (PI * differences / per_dimension(period, differences, "period")).sin()
                }
                _ => differences,
            };
            let inverse = per_dimension(self.length_scale, differences, "length scale").recip();
            // A shared scale stays outside the sum, which then depends on data alone.
            let square = match inverse.0.rank() {
                0 => distances.powi(2).sum_axis(0) * inverse * inverse,
                _ => (distances * inverse).powi(2).sum_axis(0),
            };
            self.amplitude.powi(2) * self.profile.at(square)
        })
    }
}

impl Profile {
    /// k, from r². The slope of a root is infinite at 0, so each Matérn form is given its slope in r² by hand.
    fn at(self, square: Real) -> Real {
        let root = |factor: f64| square.eq(0.0).select(0.0, square.gt(FAR * FAR).select(FAR, (factor * square).sqrt()));
        let (value, slope) = match self {
            Profile::SquaredExponential | Profile::Periodic(_) => return (-0.5 * square).exp(),
            Profile::Matern12 => return (-root(1.0)).exp(),
            Profile::Matern32 => {
                let (r, decay) = (root(3.0), (-root(3.0)).exp());
                ((1.0 + r) * decay, -1.5 * decay)
            }
            Profile::Matern52 => {
                let (r, decay) = (root(5.0), (-root(5.0)).exp());
                ((1.0 + r * (1.0 + r * (1.0 / 3.0))) * decay, (-5.0 / 6.0) * (1.0 + r) * decay)
            }
        };
        Real(value.0.with_slopes(&[(square.0, slope.0)]))
    }
}

fn positive(x: Real, name: &str) -> Real {
    let holds = x.gt(0.0) & x.lt(f64::INFINITY);
    Rule::new(holds.0, &[x.0], |found| format!("be positive and finite, but is {}", found.values[0]))
        .check(ErrorKind::Parameter, &format!("the {name} of GpKernel"));
    x
}

/// The difference of each pair of points, along the axes (dimension, point, other).
fn differences(points: Node, others: Node) -> Real {
    let by_dimension = |x: Node| if x.rank() == 1 { row(x) } else { transposed(x) };
    Real(match (&points.shape()[..], &others.shape()[..]) {
        (a, b) if matches!(a.len(), 1 | 2) && !b.is_empty() && a[1..] == b[1..] => {
            column(by_dimension(points)) - row(by_dimension(others))
        }
        (a, b) => misfit(format!(
            "the points of GpKernel must be vectors, or matrices with equally many columns, but have shapes {a:?} and {b:?}"
        )),
    })
}

/// `x` in a shape that broadcasts against `differences`.
fn per_dimension(x: Real, differences: Real, name: &str) -> Real {
    let dimensions = differences.shape().first().copied().unwrap_or(1);
    match x.shape()[..] {
        [] => x,
        [len] if len == dimensions => x.reshape([len, 1, 1]),
        ref shape => Real(misfit(format!(
            "the {name} of GpKernel must be a scalar or have shape [{dimensions}], as a point has, but has shape {shape:?}"
        ))),
    }
}
