//! The von Mises distribution.

use std::f64::consts::{PI, TAU};

use super::cauchy::standard_draws;
use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::ir::{Binary, Dtype, Node};
use crate::lang::special::{integrate, iterate, Tails, DEPTH};
use crate::lang::{Int, Key, Real};

/// Each round of drawing accepts at least 65% of its proposals, so all fail with a probability below 10⁻⁴⁵.
const MAX_ROUNDS: usize = 100;

/// The same angle, from −π to π.
fn wrapped(angle: Real) -> Real {
    angle - TAU * (angle / TAU).round()
}

/// sin²(θ/2), which is (1 − cos θ)/2 with its digits kept.
fn haversine(angle: Real) -> Real {
    (0.5 * angle).sin().powi(2)
}

/// The von Mises distribution of an angle: exp(κ·cos(x − μ)) / 2πI₀(κ), for −π ≤ x ≤ π.
#[derive(Clone, Copy, Debug)]
pub struct VonMises {
    location: Real,
    concentration: Real,
}

impl VonMises {
    /// `location` is any angle, in radians. With a `concentration` of 0 it is uniform.
    #[track_caller]
    pub fn new(location: impl Into<Real>, concentration: impl Into<Real>) -> VonMises {
        VonMises { location: location.into(), concentration: concentration.into() }.validated()
    }

    /// The logarithm of the integral of exp(κ·(cos θ − 1)) over three consecutive arcs, on each of which it is monotone.
    fn ln_mass(&self, ends: [Real; 4]) -> Real {
        let aligned = Node::aligned(&[ends[0].0, ends[1].0, ends[2].0, ends[3].0, self.concentration.0]);
        let stacked = |rows: [usize; 3]| Real::stack(rows.map(|row| Real(aligned[row])));
        let (from, to, kappa) = (stacked([0, 1, 2]), stacked([1, 2, 3]), stacked([4; 3]));
        // Each integral starts at the higher end, and stops where the density is negligible. If it is nowhere, `reach` is NaN.
        let falls = haversine(from).le(haversine(to));
        let (start, gap) = (falls.select(from, to), 0.5 * DEPTH / kappa);
        let (near, far) = (haversine(start), haversine(start) + gap);
        let reach = 2.0 * (gap / (far.sqrt() * (1.0 - near).sqrt() + near.sqrt() * (1.0 - far).sqrt())).asin();
        // Moving that end changes nothing, so it has no slopes.
        let length = reach.lt(to - from).select(Real(reach.0.with_slopes(&[])), to - from);
        let [mean] = integrate(&[length], |fraction| {
            let half = falls.select(0.5, -0.5) * length * fraction;
            [(-2.0 * (kappa * half.sin() * (start + half).sin())).exp()]
        });
        let ln_heights = -2.0 * (kappa * near);
        let highest = Real(ln_heights.0.reduce(Binary::Max, &[0]).with_slopes(&[]));
        highest + (length * mean * (ln_heights - Real(highest.0.spread(&[3], &[]))).exp()).sum_axis(0).ln()
    }
}

density!(VonMises, Real);

impl Univariate for VonMises {
    type Value = Real;
    const NAME: &'static str = "VonMises";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![
            ("location", Domain::Location, &mut self.location.0),
            ("concentration", Domain::NonNegative, &mut self.concentration.0),
        ]
    }

    fn support(&self) -> Support {
        Support::between((-PI).into(), PI.into())
    }

    fn log_density(&self, x: Real) -> Real {
        let constant = self.concentration.ln_bessel_i_scaled(0.0) + TAU.ln();
        -2.0 * self.concentration * haversine(x - self.location) - constant
    }

    fn tails(&self, x: Real) -> Tails {
        // The mode and the point opposite cut each tail into three arcs, some empty, on which the density is monotone.
        let mode = wrapped(self.location);
        let (first, second) = (mode.lt(0.0).select(mode, mode - PI), mode.lt(0.0).select(mode + PI, mode));
        let below = [(-PI).into(), x.min(first), x.min(second), x];
        let above = [x, x.max(first), x.max(second), PI.into()];
        let ln_mass = |ends: [Real; 4]| self.ln_mass(ends.map(|end| end - mode));
        Tails::of_logit(ln_mass(below) - ln_mass(above))
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        // Best and Fisher's envelope: tan(θ/2) is Cauchy with scale 1/√(1 + 4κ). The ratio is then (½ + c)·exp(½ − c).
        let (kappa, zeros) = (self.concentration, Real::zeros(shape));
        let scale = 0.5 * (0.25 + kappa).sqrt().recip();
        let [angle] = iterate(MAX_ROUNDS, &[zeros], [f64::NAN], |round, [angle]| {
            let key = key.child(Int(round.0.convert(Dtype::I64)));
            let proposal = 2.0 * (scale * standard_draws(key.child(0), shape)).atan();
            let c = 2.0 * (kappa * haversine(proposal));
            let is_accepted = key.child(1).uniform(shape).lt((0.5 + c) * (0.5 - c).exp());
            let angle = (angle.is_nan() & is_accepted).select(proposal, angle);
            ([angle], angle.is_nan())
        });
        Some(wrapped(wrapped(self.location) + angle))
    }
}
