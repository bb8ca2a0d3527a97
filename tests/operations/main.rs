//! Array operations and custom operations as a user meets them. Their values and derivatives are in the conformance suite.

mod bad_input;
mod custom;

use std::panic::Location;

use genjit::prelude::*;
use genjit::{Error, ErrorKind};
use rand::rngs::StdRng;
use rand::SeedableRng;

/// A model that applies `body` to a random matrix of shape [2, 3], whose elements lie between 1 and 2.
#[gen]
fn applying(body: &(dyn Fn(Real) -> Real + Sync)) {
    record!("y", body(sample!("x", Uniform::new(1.0, 2.0).iid([2, 3]))));
}

/// Compiling or simulating `body` fails in this way, at the line of the call.
#[track_caller]
fn fails<T: Into<Real>>(body: impl Fn(Real) -> T + Sync, kind: ErrorKind, words: &str) {
    let compiled = applying(&|x| body(x).into()).compile();
    let error = compiled.and_then(|model| model.simulate(&mut StdRng::seed_from_u64(1))).unwrap_err();
    assert_error(&error, kind, words);
    let (found, call) = (error.location().unwrap(), Location::caller());
    assert_eq!((found.file(), found.line()), (call.file(), call.line()), "{error}");
}

#[track_caller]
fn assert_error(error: &Error, kind: ErrorKind, words: &str) {
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
}
