//! Runs functions of the IR as machine code. The interpreter in [`crate::ir`] defines what that code must give.

#[cfg(test)]
mod conformance;
mod native;

pub(crate) use native::{Compiled, Workspace};
