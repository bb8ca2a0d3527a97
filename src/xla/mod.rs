//! Exporting to StableHLO, for XLA.
