//! What sampling returns: the draws, their summary and diagnostics, and their files.

mod advice;
mod cmdstan;
mod diagnostics;
mod ess;
mod fit;
mod folder;
mod labels;
mod partial;
mod rejection;
mod run;
mod shortfall;
mod summary;
mod table;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(feature = "zarr")]
mod zarr;

pub(crate) use advice::{address_of, MIN_ESS_A_CHAIN};
pub use advice::{Advice, Concern};
pub(crate) use cmdstan::{ChainWriter, Heading};
pub use diagnostics::Undefined;
pub(crate) use diagnostics::MAX_R_HAT;
pub(crate) use ess::autocorrelation_time;
pub use fit::Fit;
pub(crate) use fit::{are_possible_totals, row_len, Chain, MoveTally, STATISTICS};
pub(crate) use folder::{require_writable, ChainFiles};
pub(crate) use labels::Labels;
pub use rejection::Rejection;
pub(crate) use run::{Averaging, Composition, Engine, Form, Plan, Run, Structure, Tier};
pub(crate) use shortfall::{Shortfall, Stop, Unfinished};
pub use summary::{Row, Summary};
pub(crate) use table::{cells, described, significant, write_columns, DESCRIBED, HEADINGS};
