//! Bayesian models as Rust functions, compiled to native samplers at run time.

mod address;
mod autodiff;
mod error;
mod ir;
mod posterior;

pub use error::{Error, ErrorKind, Result};
pub use posterior::{Fit, Row, Summary, Undefined};
