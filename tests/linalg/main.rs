//! Linear algebra and multivariate models, as a user sees them.

mod bad_input;
#[allow(dead_code)]
#[path = "../inference/common.rs"]
mod common;
mod functions;
mod posteriors;
