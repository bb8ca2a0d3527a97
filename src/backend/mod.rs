//! Runs functions of the IR as machine code, or writes them as StableHLO. The interpreter in [`crate::ir`] defines what
//! either must give.

#[cfg(test)]
pub(crate) mod conformance;
mod lazy;
mod native;
pub(crate) mod stablehlo;

pub(crate) use lazy::Lazy;
pub(crate) use native::{Compiled, Workspace};
