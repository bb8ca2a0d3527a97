//! Bayesian models as Rust functions, compiled to native samplers at run time.
//!
//! Mark a function [`#[gen]`](macro@generative), draw its random choices from [distributions](dist) with [`sample!`], and
//! give it to [`infer!`] with the observations. The result is a [`Fit`].
//!
//! ```
//! use genjit::prelude::*;
//!
//! #[gen] // in edition 2024, where `gen` is reserved, write #[generative]
//! fn line(x: &[f64]) {
//!     let slope = sample!("slope", Normal::new(0.0, 10.0));
//!     let noise = sample!("noise", HalfNormal::new(1.0));
//!     sample!("y", Normal::new(slope * x, noise));
//! }
//!
//! let fit = infer!(line(&[1.0, 2.0, 3.0, 4.0]), given = { "y": [2.1, 3.7, 6.4, 7.8] }, seed = 1)?;
//! assert!((fit.summary().get("slope")?.mean() - 2.0).abs() < 0.1);
//! # Ok::<(), genjit::Error>(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | write a model | [`#[gen]`](macro@generative), [`Real`], [`dist`], [`record!`], [`factor!`] |
//! | read data | [`data`] |
//! | choose or compose samplers | [`Infer`], [`Nuts`], [`Sampler`] |
//! | judge and draw a fit | [`Summary`], [`plot`], [`analysis`] |
//! | work with traces and particles | [`CompiledModel`], [`ParticleFilter`] |
//! | differentiate, or run elsewhere | [`ad`], [`LogDensity`], [`xla`] |
//!
//! The manual is in the package's `docs` folder, and starts with `tutorial.md`.
//!
//! # Stability
//!
//! A program that works with one release works with the later ones, and they open the draws, traces and checkpoints that it
//! saved. [`ndarray`] 0.17, [`rand`] 0.10 and `serde` 1 are part of the interface. The wording of messages and tables, the
//! tuning of warm-up, and the draws that a seed gives may change.

// The macros name this crate, and the samplers in it are written with them.
extern crate self as genjit;

pub mod ad;
mod address;
pub mod analysis;
mod autodiff;
mod backend;
pub mod data;
pub mod dist;
mod error;
mod files;
mod generative;
mod infer;
mod ir;
mod lang;
mod model;
mod optimize;
pub mod plot;
mod posterior;
mod wording;
pub mod xla;

pub use error::{Error, ErrorKind, Result};
pub use generative::{CompiledModel, ParticleFilter, ParticleFilterBuilder, Particles, SavedTrace, StepInput, Trace};
pub use genjit_macros::{generative, r#gen, traced, Traced};
pub use infer::{
    Cancel, Current, Gibbs, Hmc, Infer, Kernel, LogDensity, Metric, MoveOutcome, Nuts, Phase, Progress, Propose,
    RandomWalk, Resimulate, Sampler,
};
pub use lang::{
    parallel, unroll, Bool, CustomError, CustomOp, GpKernel, Int, IntoAxes, IntoShape, KeepDims, Parallel, Real, Rk4,
    Rk45, Sliding, SortOrder, Traced,
};
pub use model::{
    density, AddressGraph, BoxedModel, ChoiceValue, Choices, Missing, Model, Rewrite, Selection, SiteInfo, SiteKind,
};
pub use optimize::Explanation;
pub use posterior::{Advice, Concern, Fit, Rejection, Row, Summary, Undefined};
pub use {ndarray, rand};

/// The names that models use, for `use genjit::prelude::*`.
pub mod prelude {
    pub use crate::dist::{
        Bernoulli, Beta, BetaBinomial, Binomial, Categorical, Cauchy, ChiSquared, Density, Dirichlet, DiscreteUniform,
        ExpModNormal, Exponential, Flat, Frechet, Gamma, Geometric, Gumbel, HalfCauchy, HalfNormal, HalfStudentT,
        InvGamma, InverseGaussian, Laplace, LogLogistic, LogNormal, Logistic, Mixture, NegativeBinomial, Normal,
        OrderedLogistic, OrderedProbit, Pareto, ParetoType2, Poisson, Rayleigh, ScaledInvChiSquared, SkewNormal,
        StudentT, Uniform, VonMises, Weibull,
    };
    pub use crate::dist::{
        DirichletMultinomial, GaussianRandomWalk, HiddenMarkov, InvWishart, Lkj, MultiNormal, MultiStudentT,
        Multinomial, UniformSphere, Wishart, ZeroSumNormal,
    };
    pub use crate::{
        choices, factor, record, sample, select, untraced, Choices, CompiledModel, Missing, Model, ParticleFilter,
        Selection, Trace,
    };
    pub use crate::{generative, parallel, r#gen, traced, unroll, Bool, GpKernel, Int, Real, Traced};
    pub use crate::{
        infer, Current, Fit, Gibbs, Hmc, Infer, LogDensity, Metric, Nuts, Propose, RandomWalk, Resimulate, Sampler,
    };
    pub use crate::{KeepDims, Rk4, Rk45, Sliding, SortOrder};
}

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::lang::hooks::*;
    pub use crate::model::{model, untraced, Named};
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/language.md")]
struct LanguageManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/operations.md")]
struct OperationsManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/differentiation.md")]
struct DifferentiationManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/odes.md")]
struct OdesManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/models.md")]
struct ModelsManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/programmable-inference.md")]
struct ProgrammableInferenceManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/particles.md")]
struct ParticlesManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/data.md")]
struct DataManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/files.md")]
struct FilesManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/analysis.md")]
struct AnalysisManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/calibration.md")]
struct CalibrationManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/densities.md")]
struct DensitiesManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/linear-algebra.md")]
struct LinearAlgebraManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/distributions.md")]
struct DistributionsManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/sampling.md")]
struct SamplingManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/results.md")]
struct ResultsManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/running.md")]
struct RunningManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/rewrites.md")]
struct RewritesManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/xla.md")]
struct XlaManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/pictures.md")]
struct PicturesManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/architecture.md")]
struct ArchitectureManual;
