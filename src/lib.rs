//! Bayesian models as Rust functions, compiled to native samplers at run time.

// The macros name this crate, and the samplers in it are written with them.
extern crate self as genjit;

mod address;
mod autodiff;
mod backend;
pub mod dist;
mod error;
mod generative;
mod infer;
mod ir;
mod lang;
mod model;
mod optimize;
mod posterior;

pub use error::{Error, ErrorKind, Result};
pub use generative::{CompiledModel, Trace};
pub use genjit_macros::{generative, r#gen, traced, Traced};
pub use infer::{Infer, LogDensity, Nuts};
pub use lang::{unroll, Bool, Int, IntoShape, Real, Traced};
pub use model::{ChoiceValue, Choices, Model};
pub use posterior::{Fit, Row, Summary, Undefined};

/// The names that models use, for `use genjit::prelude::*`.
pub mod prelude {
    pub use crate::dist::{
        Bernoulli, Beta, Binomial, Cauchy, Density, Dirichlet, Exponential, Flat, Gamma, HalfCauchy, HalfNormal,
        HalfStudentT, InvGamma, Laplace, LogNormal, Mixture, Normal, Poisson, StudentT, Uniform,
    };
    pub use crate::{choices, factor, record, sample, Choices, CompiledModel, Model, Trace};
    pub use crate::{generative, r#gen, traced, unroll, Bool, Int, Real, Traced};
    pub use crate::{infer, Fit, Infer, LogDensity, Nuts};
}

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::lang::hooks::*;
    pub use crate::model::{model, Named};
}

#[cfg(doctest)]
#[doc = include_str!("../docs/language.md")]
struct LanguageManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/models.md")]
struct ModelsManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/distributions.md")]
struct DistributionsManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/sampling.md")]
struct SamplingManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/results.md")]
struct ResultsManual;
