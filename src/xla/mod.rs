//! Exporting to StableHLO, which XLA runs on accelerators and on many machines.
//!
//! [`Export`] writes a folder, and `xla/run.py` in genjit's repository runs the sampler in one. [`Rows`] splits a model's
//! data across devices, and [`Replicas`] has the collectives for doing so by hand.
//!
//! ```
//! use genjit::prelude::*;
//! use genjit::xla::{Export, Rows};
//!
//! #[gen]
//! fn line(x: &[f64]) {
//!     sample!("y", Normal::new(sample!("slope", Normal::new(0.0, 1.0)) * x, 1.0));
//! }
//!
//! # let scratch = tempfile::tempdir().unwrap();
//! # let dir = scratch.path();
//! let model = line(&[1.0, 2.0, 3.0, 4.0]);
//! let infer = Infer::new(&model).given(choices! { "y": [0.9, 2.2, 2.8, 4.1] });
//! Export::to(dir).rows(Rows::shards(2).site("y")).sampler(&infer)?;
//! assert!(dir.join("manifest.json").exists());
//! # Ok::<(), genjit::Error>(())
//! ```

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
