//! Chains as CSV files in CmdStan's format.
//!
//! CmdStan's readers go by position as well as by key: the settings, the header, any rows of warm-up, the adaptation, the
//! draws and the timing must come in this order and with this spacing. What CmdStan's comments cannot say exactly is in two
//! more, which those readers pass over: one after the settings, and one that ends the file.

mod columns;
mod exact;
mod file;
mod foreign;
mod reader;
mod settings;
#[cfg(test)]
mod tests;
mod writer;

use std::fmt;

use super::{row_len, Run};
use crate::data::NamedAxis;
use crate::model::Variable;

pub(super) use writer::write_chain;
pub(crate) use writer::{ChainWriter, Heading};

/// How every file that genjit writes begins, whatever the version that follows.
pub(super) const SIGNATURE: &str = "# genjit_csv_format = ";

/// Raise this when a reader of the old files would misread the new ones.
const FORMAT_VERSION: u32 = 1;

/// What the opening of a file says of its fit.
struct Description {
    run: Run,
    variables: Vec<Variable>,
    /// The address, the axis and the labels of each axis that has any.
    axes: Vec<(String, usize, NamedAxis)>,
    /// How many files the fit has, or 0 if that is not known.
    chains: usize,
    /// Whether the file has genjit's own comments.
    is_exact: bool,
}

impl Description {
    /// That of a stored draw.
    fn width(&self) -> usize {
        row_len(&self.variables)
    }
}

/// The fewest digits that read back as the same number. Whole numbers below 10¹⁶ print as integers.
struct Number(f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let x = self.0;
        if x.is_nan() {
            f.write_str(if x.is_sign_negative() { "-nan" } else { "nan" })
        } else if x == 0.0 || (1e-4..1e16).contains(&x.abs()) {
            write!(f, "{x}")
        } else {
            write!(f, "{x:e}")
        }
    }
}
