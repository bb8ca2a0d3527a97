//! Writes a function of the IR as a module of StableHLO text, which XLA compiles.
//!
//! [`lower`] traces the function again, until each operation means just what one of StableHLO's does, and [`printer`]
//! then writes those down. The entry point is
//!
//! ```text
//! @main(data…, params…) -> (results…, status: i64[2 + W], floats: float[W])
//! ```
//!
//! StableHLO cannot end a run, so the last two results report the first check that failed, with room for W values: see
//! [`status`].

mod collectives;
mod control;
mod expand;
mod fences;
mod lower;
mod messages;
mod operations;
mod printer;
mod status;
#[cfg(test)]
mod tests;

pub(crate) use messages::CheckEntry;

use crate::ir::{Function, Tensor};
use crate::Result;

/// What the IR's `f64` becomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Precision {
    #[default]
    F64,
    F32,
}

impl Precision {
    /// The element type, as StableHLO spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Precision::F64 => "f64",
            Precision::F32 => "f32",
        }
    }

    fn epsilon(self) -> f64 {
        match self {
            Precision::F64 => f64::EPSILON,
            Precision::F32 => f32::EPSILON.into(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    pub precision: Precision,
    pub replicas: usize,
}

impl Default for Options {
    fn default() -> Options {
        Options { precision: Precision::F64, replicas: 1 }
    }
}

pub(crate) struct Module {
    pub text: String,
    /// The leading arguments of `@main`: each distinct array that the function or a callee holds, unless it is empty.
    /// The text depends on their types alone.
    pub data: Vec<Tensor>,
    pub checks: Vec<CheckEntry>,
}

/// The module for `function` as it stands, so optimise it first. It fails if a custom operation has no fragment.
pub(crate) fn emit(function: &Function, options: &Options) -> Result<Module> {
    let lowered = lower::lower(function, options)?;
    let text = printer::print(&lowered, options);
    Ok(Module { text, data: lowered.data, checks: lowered.checks })
}
