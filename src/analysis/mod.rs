//! What is done with a model beside sampling it: prediction, comparison and optimisation.
//!
//! | To get | Call |
//! | --- | --- |
//! | predictive draws | [`prior_predictive`](crate::Model::prior_predictive), [`posterior_predictive`](crate::Model::posterior_predictive) |
//! | the log-likelihood of each observation | [`log_likelihood`](crate::Model::log_likelihood) |
//! | cross-validation, and a table of models | [`loo`](crate::Model::loo), [`compare`] |
//! | highest-density intervals | [`Fit::hdi`](crate::Fit::hdi), [`Draws::hdi`] |
//! | the posterior mode, and a normal approximation there | [`optimize`](crate::Model::optimize), [`laplace`](crate::Model::laplace) |

mod comparison;
mod draws;
mod hdi;
mod likelihood;
mod optimization;
mod prediction;
mod psis;
mod replay;
mod supply;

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
