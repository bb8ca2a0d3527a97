//! Probability distributions, and the modifiers that make new ones from them.
//!
//! `new` takes Stan's parameters in Stan's order. [`NegativeBinomial`] is Stan's `neg_binomial_2`, and a number of trials always
//! comes first. A parameter is a number, a slice, an array view or a traced value;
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
mod beta_binomial;
mod binomial;
mod categorical;
mod cauchy;
mod censored;
mod chi_squared;
mod custom;
mod dirichlet;
mod discrete_uniform;
mod evaluate;
mod exp_mod_normal;
mod exponential;
mod flat;
mod frechet;
mod gamma;
mod geometric;
mod gumbel;
mod iid;
mod interval;
mod inv_gamma;
mod inverse_gaussian;
mod inversion;
mod laplace;
mod last_axis;
mod log_normal;
mod logistic;
mod mixture;
mod modified;
mod multivariate;
mod negative_binomial;
mod normal;
mod ordered;
mod ordinal;
mod parameter;
mod pareto;
mod poisson;
mod rayleigh;
mod site;
mod skew_normal;
mod student_t;
mod support;
#[cfg(test)]
mod tests;
mod truncated;
mod uniform;
mod univariate;
mod values;
mod von_mises;
mod weibull;
mod zeros;

pub use bernoulli::Bernoulli;
pub use beta::Beta;
pub use beta_binomial::BetaBinomial;
pub use binomial::Binomial;
pub use categorical::Categorical;
pub use cauchy::{Cauchy, HalfCauchy};
pub use chi_squared::{ChiSquared, ScaledInvChiSquared};
pub use custom::{require, Custom, Randomness};
pub use dirichlet::Dirichlet;
pub use discrete_uniform::DiscreteUniform;
pub use exp_mod_normal::ExpModNormal;
pub use exponential::Exponential;
pub use flat::Flat;
pub use frechet::Frechet;
pub use gamma::Gamma;
pub use geometric::Geometric;
pub use gumbel::Gumbel;
pub use iid::Iid;
pub use inv_gamma::InvGamma;
pub use inverse_gaussian::InverseGaussian;
pub use laplace::Laplace;
pub use log_normal::LogNormal;
pub use logistic::{LogLogistic, Logistic};
pub use mixture::{Components, Mixture, Weights};
pub use modified::Modified;
pub use multivariate::{
    DirichletMultinomial, GaussianRandomWalk, HiddenMarkov, InvWishart, Lkj, MultiNormal, MultiStudentT, Multinomial,
    UniformSphere, Wishart, ZeroSumNormal,
};
pub use negative_binomial::NegativeBinomial;
pub use normal::{HalfNormal, Normal};
pub use ordered::Ordered;
pub use ordinal::{OrderedLogistic, OrderedProbit};
pub use pareto::{Pareto, ParetoType2};
pub use poisson::Poisson;
pub use rayleigh::Rayleigh;
pub(crate) use site::{site, value, Site};
pub use skew_normal::SkewNormal;
pub use student_t::{HalfStudentT, StudentT};
pub(crate) use support::Support;
pub use uniform::Uniform;
pub use values::Values;
pub use von_mises::VonMises;
pub use weibull::Weibull;

use std::panic::Location;

use censored::{Censored, Hidden};
use interval::Interval;
use truncated::Truncated;
use zeros::Zeros;

use crate::ir::trace;
use crate::lang::special::saddle_point;
use crate::lang::{Bool, IntoShape, Kind, Real};

/// A distribution that `sample!` takes. To define one, implement [`Custom`].
pub trait Density: Sized {
    /// What a draw is: [`Real`], [`Int`](crate::Int) or [`Bool`].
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

    /// Conditions on the interval from `lower` to `upper`, both included, and normalises the density again. A bound of ±∞
    /// leaves that side open. The bounds may be traced, and broadcast with the distribution.
    #[track_caller]
    fn truncate(&self, lower: impl Into<Real>, upper: impl Into<Real>) -> Modified<Self::Value> {
        let interval = Interval::new(lower.into(), upper.into());
        Modified::new(self, "truncate", interval.shapes(), |base, _| Truncated { base, interval })
    }

    /// Reports a value beyond a bound as that bound, which then has the probability of the whole tail. A bound of ±∞
    /// leaves that side alone.
    #[track_caller]
    fn censor(&self, lower: impl Into<Real>, upper: impl Into<Real>) -> Modified<Self::Value> {
        let visible = Interval::new(lower.into(), upper.into());
        Modified::new(self, "censor", visible.shapes(), |base, _| Censored::outside(base, visible))
    }

    /// Censors from above the elements that are flagged, each at its own bound: an observation equal to its bound scores
    /// ln P(X ≥ bound). For survival times, the bounds are the observed times themselves. Bounds that are not flagged are
    /// ignored.
    #[track_caller]
    fn censor_right(&self, is_censored: impl Into<Bool>, bounds: impl Into<Real>) -> Modified<Self::Value> {
        Hidden::above(is_censored.into(), bounds.into()).censor(self, "censor_right")
    }

    /// Censors from below, as [`censor_right`](Density::censor_right) does from above.
    #[track_caller]
    fn censor_left(&self, is_censored: impl Into<Bool>, bounds: impl Into<Real>) -> Modified<Self::Value> {
        Hidden::below(is_censored.into(), bounds.into()).censor(self, "censor_left")
    }

    /// Hides an interval for each element that is flagged: an observation anywhere in it scores ln P(`lower` ≤ X ≤ `upper`).
    /// A draw in it is reported as `upper`, or as `lower` if that is +∞.
    #[track_caller]
    fn censor_interval(
        &self,
        is_censored: impl Into<Bool>,
        lower: impl Into<Real>,
        upper: impl Into<Real>,
    ) -> Modified<Self::Value> {
        Hidden::between(is_censored.into(), Interval::new(lower.into(), upper.into())).censor(self, "censor_interval")
    }

    /// Zero with the given probability, and otherwise a draw, which may be zero too.
    #[track_caller]
    fn zero_inflated(&self, probability: impl Into<Real>) -> Modified<Self::Value> {
        let probability: Real = probability.into();
        Modified::new(self, "zero_inflated", [probability.0.shape()], |base, _| Zeros::inflated(base, probability))
    }

    /// Zero with the given probability, and otherwise a draw that is conditioned to be positive.
    #[track_caller]
    fn hurdle(&self, probability: impl Into<Real>) -> Modified<Self::Value> {
        let probability: Real = probability.into();
        Modified::new(self, "hurdle", [probability.0.shape()], |base, batch| Zeros::hurdle(base, batch, probability))
    }

    /// The log density or log probability of each event of `x`, which broadcasts with the distribution. It is −∞ outside
    /// the support.
    #[track_caller]
    fn log_prob(&self, x: impl Into<Self::Value>) -> Real {
        let x = x.into().leaf().0;
        trace::pinned(Location::caller(), || self.batch().log_prob(x))
    }

    /// P(X ≤ `x`), for a distribution over single numbers.
    #[track_caller]
    fn cdf(&self, x: impl Into<Real>) -> Real {
        self.log_cdf(x).exp()
    }

    /// ln P(X ≤ `x`), accurate in both tails.
    #[track_caller]
    fn log_cdf(&self, x: impl Into<Real>) -> Real {
        let x = x.into();
        trace::pinned(Location::caller(), || self.batch().tails_at(x).lower)
    }

    /// ln P(X > `x`), accurate in both tails.
    #[track_caller]
    fn log_ccdf(&self, x: impl Into<Real>) -> Real {
        let x = x.into();
        trace::pinned(Location::caller(), || self.batch().tails_at(x).upper)
    }
}
