//! Exporting to StableHLO, for XLA.

pub use crate::lang::{Reduction, Replicas};
