//! Assertions and closed forms that the modules share.

use std::f64::consts::TAU;
use std::panic::Location;

use genjit::prelude::*;
use genjit::{Error, ErrorKind, Summary};
use rand::rngs::StdRng;
use rand::SeedableRng;

/// In Monte Carlo standard errors. The draws differ between kinds of processor, and some hundred moments are compared.
const TOLERANCE: f64 = 5.0;

pub fn rng() -> StdRng {
    StdRng::seed_from_u64(1)
}

pub fn ln_normal(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((x - mean) / sd).powi(2) - sd.ln() - 0.5 * TAU.ln()
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-10 * expected.abs().max(1.0), "found {found}, expected {expected}");
}

/// The first line of the caller's file that holds `code`.
#[track_caller]
pub fn line_of(code: &str) -> u32 {
    let source = std::fs::read_to_string(Location::caller().file()).unwrap();
    source.lines().position(|line| line.contains(code)).unwrap() as u32 + 1
}

/// The error names the line that holds `code`, and has each of the texts in `says`.
#[track_caller]
pub fn assert_error<'a>(error: Error, kind: ErrorKind, address: impl Into<Option<&'a str>>, code: &str, says: &[&str]) {
    assert_eq!((error.kind(), error.address()), (kind, address.into()), "{error}");
    let place = (Location::caller().file(), line_of(code));
    assert_eq!(error.location().map(|at| (at.file(), at.line())), Some(place), "{error}");
    assert!(says.iter().all(|text| error.to_string().contains(text)), "{error}");
}

/// A fit that is long enough to judge moments by.
#[track_caller]
pub fn long_fit<R>(model: Model<impl Fn() -> R>, given: Choices) -> Fit {
    infer!(model, given = given, draws = 2500, seed = 1, progress = false).unwrap()
}

/// A mean and a variance.
pub type Moments = (f64, f64);

#[track_caller]
pub fn assert_moments(summary: &Summary, address: &str, (mean, variance): Moments) {
    let row = summary.get(address).unwrap();
    // Without this, a chain that hardly moves would pass on the size of its own errors.
    assert!(row.ess_bulk() > 200.0 && row.r_hat() < 1.05, "{address} has not mixed:\n{summary}");
    let errors = [(row.mean() - mean) / row.mcse_mean(), (row.sd() - variance.sqrt()) / row.mcse_sd()];
    assert!(
        errors.iter().all(|error| error.abs() < TOLERANCE),
        "{address} is {errors:.1?} errors from mean {mean} and sd {}:\n{summary}",
        variance.sqrt()
    );
}

pub fn beta(a: f64, b: f64) -> Moments {
    (a / (a + b), a * b / ((a + b).powi(2) * (a + b + 1.0)))
}

/// Every draw of a value, chain after chain.
pub fn draws(fit: &Fit, address: &str) -> Vec<f64> {
    fit.draws(address).unwrap().into_iter().collect()
}

/// A choice that comes and goes.
#[gen]
pub fn switch() {
    let b = sample!("b", Bernoulli::new(0.3));
    let mean = if b { sample!("m", Normal::new(2.0, 1.0)) } else { 0.0 };
    sample!("y", Normal::new(mean, 1.0));
}

/// Arms that share an address.
#[gen]
pub fn labelled(n: usize) {
    for _ in 0..n {
        if sample!("z", Bernoulli::new(0.25)) {
            sample!("y", Normal::new(3.0, 0.5));
            factor!("bonus", 0.125);
        } else {
            sample!("y", Exponential::new(2.0));
        }
    }
}

/// A sampled number of sites, whose mean may depend on that number.
#[gen]
pub fn summands(mean: fn(Int) -> Real) {
    let n = sample!("n", Binomial::new(4, 0.5));
    let mut sum = 0.0;
    #[max(4)]
    for _ in 0..n {
        sum = sum + sample!("x", Normal::new(mean(n), 1.0));
    }
    sample!("y", Normal::new(sum, 1.0));
}
