//! What is done with a model beside sampling it: prediction, comparison, optimisation and calibration.
//!
//! | To get | Call |
//! | --- | --- |
//! | predictive draws | [`prior_predictive`](crate::Model::prior_predictive), [`posterior_predictive`](crate::Model::posterior_predictive) |
//! | the log-likelihood of each observation | [`log_likelihood`](crate::Model::log_likelihood) |
//! | cross-validation, and a table of models | [`loo`](crate::Model::loo), [`compare`] |
//! | highest-density intervals | [`Fit::hdi`](crate::Fit::hdi), [`Draws::hdi`] |
//! | the posterior mode, and a normal approximation there | [`optimize`](crate::Model::optimize), [`laplace`](crate::Model::laplace) |
//! | a test that an inference draws from the posterior | [`calibrate`](crate::Model::calibrate) |
//!
//! ```
//! use genjit::prelude::*;
//!
//! #[gen]
//! fn counts(n: usize) {
//!     let rate = sample!("rate", Gamma::new(2.0, 1.0));
//!     sample!("k", Poisson::new(rate).iid(n));
//! }
//!
//! let (model, given) = (counts(5), choices! { "k": [4, 1, 3, 2, 3] });
//! assert_eq!(model.prior_predictive(100).run()?.draws("k")?.shape(), [1, 100, 5]);
//!
//! // The posterior is Gamma(15, 6).
//! let mode = model.optimize(&given).run()?;
//! assert!((mode.scalar("rate")? - 14.0 / 6.0).abs() < 1e-5);
//!
//! let fit = infer!(model, given = &given, seed = 1)?;
//! println!("{} {}", fit.hdi("rate", 0.9)?, model.loo(&fit, &given)?);
//! let predicted = counts(2).posterior_predictive(&fit).fresh(select!["k"]).run()?;
//! assert_eq!(predicted.draws("k")?.shape(), [4, 1000, 2]);
//! # Ok::<(), genjit::Error>(())
//! ```

mod calibration;
mod comparison;
mod draws;
mod hdi;
mod likelihood;
mod optimization;
mod prediction;
mod psis;
mod replay;
mod supply;

pub use calibration::{Calibrate, Calibration, Inferred, Simulation};
pub use comparison::{compare, Comparison, LeftOut, Loo, Ranked};
pub use draws::{Draws, Posterior};
pub use hdi::hdi;
pub use optimization::{Approximate, Approximation, Mode, Optimize};
pub use prediction::Predict;

use crate::wording::{quoted, some_of};

/// How many names a message lists.
const MAX_LISTED: usize = 5;

/// "`a`, `b` and 3 more".
fn listed<T: std::fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    some_of(names.into_iter().map(quoted), MAX_LISTED)
}
