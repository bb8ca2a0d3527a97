//! The language that models are written in. Running it builds the IR.

mod arrays;
mod custom;
mod elementary;
pub(crate) mod frames;
#[doc(hidden)]
pub mod hooks;
mod index;
mod key;
pub(crate) mod linalg;
mod logic;
mod ode;
mod operand;
mod operators;
mod parallel;
mod real;
mod replicas;
mod shape;
pub(crate) mod special;
mod tensor;
#[cfg(test)]
mod tests;
mod traced;
mod values;

pub use custom::{CustomError, CustomOp};
pub use hooks::unroll;
pub(crate) use key::Key;
pub use linalg::GpKernel;
pub use ode::{Rk4, Rk45};
pub use parallel::{parallel, Parallel};
pub use replicas::{Reduction, Replicas};
pub use shape::IntoShape;
pub use tensor::{IntoAxes, KeepDims, Sliding, SortOrder};
pub use traced::Traced;
pub(crate) use traced::{nodes_of, tuples, with_nodes};
pub use values::{Bool, Int, Real};
pub(crate) use values::{Kind, Leaf};

use crate::ir::trace;

/// Gives all that `body` traces the line of the user's call.
#[track_caller]
pub(crate) fn at_caller<T>(body: impl FnOnce() -> T) -> T {
    trace::pinned(std::panic::Location::caller(), body)
}

/// Ends the trace, because shapes do not fit.
pub(crate) fn misfit(message: String) -> crate::ir::Node {
    trace::fail(crate::Error::new(crate::ErrorKind::Shape, message))
}
