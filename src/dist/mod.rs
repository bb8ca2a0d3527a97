//! Probability distributions, and the modifiers that make new ones from them.
//!
//! `new` takes Stan's parameters in Stan's order. A parameter is a number, a slice, an array view or a traced value;
//! parameters broadcast together, and the value has their shape. Every log density is fully normalised.
//!
//! ```
//! use genjit::prelude::*;
//!
//! fn counts(intercept: Real, slope: Real, x: &[f64]) -> Poisson {
//!     Poisson::log(intercept + slope * x)
//! }
//!
//! fn cut_points(classes: usize) -> impl Density<Value = Real> {
//!     Normal::new(0.0, 5.0).iid(classes - 1).ordered()
//! }
//! ```

mod bernoulli;
mod beta;
mod binomial;
mod categorical;
mod cauchy;
mod custom;
mod dirichlet;
mod discrete_uniform;
mod exponential;
mod flat;
mod gamma;
mod iid;
mod inv_gamma;
mod laplace;
mod last_axis;
mod log_normal;
mod mixture;
mod multivariate;
mod normal;
mod ordered;
mod parameter;
mod poisson;
mod site;
mod student_t;
mod support;
#[cfg(test)]
mod tests;
mod uniform;
mod univariate;

pub use bernoulli::Bernoulli;
pub use beta::Beta;
pub use binomial::Binomial;
pub use categorical::Categorical;
pub use cauchy::{Cauchy, HalfCauchy};
pub use custom::{require, Custom, Randomness, Values};
pub use dirichlet::Dirichlet;
pub use discrete_uniform::DiscreteUniform;
pub use exponential::Exponential;
pub use flat::Flat;
pub use gamma::Gamma;
pub use iid::Iid;
pub use inv_gamma::InvGamma;
pub use laplace::Laplace;
pub use log_normal::LogNormal;
pub use mixture::{Components, Mixture, Weights};
pub use multivariate::{
    DirichletMultinomial, GaussianRandomWalk, InvWishart, Lkj, MultiNormal, MultiStudentT, Multinomial, UniformSphere,
    Wishart, ZeroSumNormal,
};
pub use normal::{HalfNormal, Normal};
pub use ordered::Ordered;
pub use poisson::Poisson;
pub(crate) use site::{site, value, Site};
pub use student_t::{HalfStudentT, StudentT};
pub(crate) use support::Support;
pub use uniform::Uniform;

use crate::lang::special::saddle_point;
use crate::lang::{IntoShape, Real};

/// A distribution that `sample!` takes. To define one, implement [`Custom`].
pub trait Density: Sized {
    /// What a draw is: [`Real`], [`Int`](crate::Int) or [`Bool`](crate::Bool).
    type Value: site::Outcome;

    /// Its result cannot be named outside this crate, which seals the trait.
    #[doc(hidden)]
    fn batch(&self) -> site::Batch;

    /// Independent copies along new leading axes: `Dirichlet::new([1.0; 3]).iid(5)` has shape `[5, 3]`.
    #[track_caller]
    fn iid(&self, shape: impl IntoShape) -> Iid<Self> {
        Iid::new(self, shape)
    }

    /// Makes the value ascend along its last axis.
    ///
    /// After `.iid(n)` on a scalar distribution, this is the distribution of n sorted draws, whose density is n! times
    /// theirs. On components that differ it only restricts the support: the density is not normalised again, and
    /// cannot be drawn from.
    #[track_caller]
    fn ordered(&self) -> Ordered<Self>
    where
        Self: Density<Value = Real>,
    {
        Ordered::new(self)
    }
}
