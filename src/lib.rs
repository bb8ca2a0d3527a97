//! Bayesian models as Rust functions, compiled to native samplers at run time.

mod error;

pub use error::{Error, ErrorKind, Result};
