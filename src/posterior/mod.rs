//! What sampling returns: the draws, their summary and diagnostics, and their files.

mod cmdstan;
mod diagnostics;
mod ess;
mod fit;
mod folder;
mod summary;
mod table;
#[cfg(test)]
mod testing;

pub use diagnostics::Undefined;
pub use fit::Fit;
pub(crate) use fit::{Chain, Run, Variable, STATISTICS};
pub use summary::{Row, Summary};
