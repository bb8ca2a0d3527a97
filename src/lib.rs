//! Bayesian models as Rust functions, compiled to native samplers at run time.

mod address;
mod autodiff;
pub mod dist;
mod error;
mod ir;
mod lang;
mod posterior;

pub use error::{Error, ErrorKind, Result};
pub use lang::{Bool, Int, IntoShape, Real, Traced};
pub use posterior::{Fit, Row, Summary, Undefined};

/// The names that models use, for `use genjit::prelude::*`.
pub mod prelude {
    pub use crate::dist::{
        Bernoulli, Beta, Binomial, Cauchy, Density, Dirichlet, Exponential, Flat, Gamma, HalfCauchy, HalfNormal,
        HalfStudentT, InvGamma, Laplace, LogNormal, Mixture, Normal, Poisson, StudentT, Uniform,
    };
    pub use crate::{Bool, Int, Real, Traced};
}
