//! Pictures of a fit.
