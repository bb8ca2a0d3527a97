//! Exporting to StableHLO, which XLA runs on accelerators and on many machines.
//!
//! [`Export`] writes a folder, and `xla/run.py` in genjit's repository runs the sampler in one. [`Rows`] splits a model's
//! data across devices, and [`Replicas`] has the collectives for doing so by hand.

mod density;
mod export;
mod folder;
mod generative;
mod manifest;
mod rows;
mod sampler;

pub use export::Export;
pub use rows::Rows;

pub use crate::lang::{Reduction, Replicas};
