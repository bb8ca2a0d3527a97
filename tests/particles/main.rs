//! The particle filter, and densities on their way into and out of the library.

#[allow(dead_code)]
#[path = "../inference/common.rs"]
mod common;
mod densities;
mod filter;
mod filter_errors;
