//! Bayesian models as Rust functions, compiled to native samplers at run time.

mod address;
mod error;
mod ir;

pub use error::{Error, ErrorKind, Result};
