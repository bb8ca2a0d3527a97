//! Derivatives, checkpoints and parallel loops, as users write them.

mod calls;
mod checkpoints;
mod control;
mod derivatives;
mod models;
mod parallel;
mod second_order;

use genjit::{ad, Error, ErrorKind, Real};

/// Relative to the larger of the expected number and 1.
const TOLERANCE: f64 = 1e-11;

#[track_caller]
fn assert_within(tolerance: f64, found: &[f64], expected: &[f64]) {
    let is_close = |(a, b): (&f64, &f64)| a == b || (b.is_finite() && (a - b).abs() <= tolerance * b.abs().max(1.0));
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_close), "{found:?} is not {expected:?}");
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert_within(TOLERANCE, found, expected);
}

/// The elements of `f` at the vector `x`.
#[track_caller]
fn at(x: &[f64], f: impl FnOnce(Real) -> Real) -> Vec<f64> {
    ad::compile(f, &[&[x.len()]]).unwrap().call(x).unwrap().slice(0).unwrap().to_vec()
}

/// Compiles `f` once. The result gives its value and its slope, on which both modes agree.
#[track_caller]
fn value_and_slope(f: impl Fn(Real) -> Real) -> impl FnMut(f64) -> [f64; 2] {
    let mut both = ad::compile(|x: Real| (ad::value_and_gradient(&f, x), ad::jvp(&f, x, 1.0.into())), &[&[]]).unwrap();
    move |x| {
        let results = both.call(x).unwrap();
        let numbers = [0, 1, 2, 3].map(|k| results.scalar(k).unwrap());
        assert_close(&numbers[2..], &numbers[..2]);
        [numbers[0], numbers[1]]
    }
}

/// The error has this kind and these words, and names a line of this test that holds `code`.
#[track_caller]
fn assert_error(error: Error, kind: ErrorKind, words: &str, code: &str) {
    let location = error.location().unwrap_or_else(|| panic!("{error} names no line"));
    let source = std::fs::read_to_string(location.file()).unwrap();
    let line = source.lines().nth(location.line() as usize - 1).unwrap();
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
    assert!(location.file().starts_with("tests") && line.contains(code), "{error}: {line}");
}

/// Numbers between −1 and 1 without a pattern.
fn wobble(len: usize) -> Vec<f64> {
    (0..len).map(|k| (k as f64 * k as f64 * 0.37 + 1.0).sin()).collect()
}
