//! The Pareto distributions of the first and second type.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::lang::special::{ln_1p_ratio, Tails};
use crate::lang::{Key, Real};

/// The Pareto distribution: P(X > x) = (m/x)^α, for x ≥ m.
#[derive(Clone, Copy, Debug)]
pub struct Pareto {
    minimum: Real,
    shape: Real,
}

impl Pareto {
    /// With least value `minimum`, which is positive.
    #[track_caller]
    pub fn new(minimum: impl Into<Real>, shape: impl Into<Real>) -> Pareto {
        Pareto { minimum: minimum.into(), shape: shape.into() }.validated()
    }

    fn second_type(&self) -> ParetoType2 {
        ParetoType2 { location: self.minimum, scale: self.minimum, shape: self.shape }
    }
}

density!(Pareto, Real);

impl Univariate for Pareto {
    type Value = Real;
    const NAME: &'static str = "Pareto";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("minimum", Domain::Positive, &mut self.minimum.0), ("shape", Domain::Positive, &mut self.shape.0)]
    }

    fn support(&self) -> Support {
        Support::bounded(Some(self.minimum.0), None)
    }

    fn log_density(&self, x: Real) -> Real {
        self.second_type().log_density(x)
    }

    fn tails(&self, x: Real) -> Tails {
        self.second_type().tails(x)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        self.second_type().draw(key, shape)
    }
}

/// The Pareto distribution of the second type: P(X > x) = (1 + (x − μ)/λ)^−α, for x ≥ μ.
#[derive(Clone, Copy, Debug)]
pub struct ParetoType2 {
    location: Real,
    scale: Real,
    shape: Real,
}

impl ParetoType2 {
    /// With least value `location`. Where that is 0, it is the Lomax distribution.
    #[track_caller]
    pub fn new(location: impl Into<Real>, scale: impl Into<Real>, shape: impl Into<Real>) -> ParetoType2 {
        ParetoType2 { location: location.into(), scale: scale.into(), shape: shape.into() }.validated()
    }
}

density!(ParetoType2, Real);

impl Univariate for ParetoType2 {
    type Value = Real;
    const NAME: &'static str = "ParetoType2";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![
            ("location", Domain::Finite, &mut self.location.0),
            ("scale", Domain::Positive, &mut self.scale.0),
            ("shape", Domain::Positive, &mut self.shape.0),
        ]
    }

    fn support(&self) -> Support {
        Support::bounded(Some(self.location.0), None)
    }

    fn log_density(&self, x: Real) -> Real {
        (self.shape.ln() - self.scale.ln()) - (self.shape + 1.0) * ln_1p_ratio(x - self.location, self.scale)
    }

    fn tails(&self, x: Real) -> Tails {
        let growth = ln_1p_ratio(x - self.location, self.scale);
        Tails::of_hazard(self.shape * growth, self.shape.ln() + growth.ln())
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        let exponential = -key.uniform(shape).ln();
        Some(self.location + self.scale * (exponential / self.shape).exp_m1())
    }
}
