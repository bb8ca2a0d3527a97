//! Prediction, comparison and optimisation, against closed forms and ArviZ.

mod comparison;
mod laplace;
mod likelihood;
mod optimisation;
mod prediction;
mod prediction_errors;
mod stored;
mod tutorial;

use std::f64::consts::TAU;
use std::fmt::Debug;

use genjit::prelude::*;
use genjit::ErrorKind;

/// In Monte Carlo standard errors.
const TOLERANCE: f64 = 4.5;

fn ln_normal(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((x - mean) / sd).powi(2) - sd.ln() - 0.5 * TAU.ln()
}

#[track_caller]
fn fitted<R>(model: Model<impl Fn() -> R>, given: &Choices) -> Fit {
    infer!(model, given = given, chains = 2, warmup = 300, draws = 500, seed = 1, progress = false).unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs().max(1.0), "found {found}, expected {expected}");
}

/// The values are independent standard normal variates, by their first two moments and their serial correlation.
#[track_caller]
fn assert_standard(values: impl IntoIterator<Item = f64>) {
    let z: Vec<f64> = values.into_iter().collect();
    let root = (z.len() as f64).sqrt();
    let errors = [
        z.iter().sum::<f64>() / root,
        z.iter().map(|z| z * z - 1.0).sum::<f64>() / root / 2f64.sqrt(),
        z.windows(2).map(|pair| pair[0] * pair[1]).sum::<f64>() / root,
    ];
    assert!(z.len() >= 1000 && errors.iter().all(|error| error.abs() < TOLERANCE), "{errors:.1?} of {}", z.len());
}

/// The error names a line of these tests, and has each of the texts in `says`.
#[track_caller]
fn assert_refused<'a>(
    outcome: genjit::Result<impl Debug>,
    kind: ErrorKind,
    address: impl Into<Option<&'a str>>,
    says: &[&str],
) {
    let error = outcome.unwrap_err();
    assert_eq!((error.kind(), error.address()), (kind, address.into()), "{error}");
    assert!(error.location().is_none_or(|at| at.file().contains("workflow")), "{error}");
    assert!(says.iter().all(|text| error.to_string().contains(text)), "{error}");
}

#[gen]
fn line(x: &[f64]) {
    let (a, b) = (sample!("a", Normal::new(0.0, 10.0)), sample!("b", Normal::new(0.0, 10.0)));
    let sigma = sample!("sigma", HalfNormal::new(2.0));
    sample!("y", Normal::new(record!("mean", a + b * x), sigma));
}

const X: [f64; 6] = [-2.0, -1.0, 0.0, 0.5, 1.0, 2.0];
const Y: [f64; 6] = [-3.4, -0.6, 1.2, 1.5, 3.6, 4.7];

#[gen]
fn groups(group: &[usize], count: usize) {
    let (mu, tau) = (sample!("mu", Normal::new(0.0, 5.0)), sample!("tau", HalfNormal::new(2.0)));
    let alpha = sample!("alpha", Normal::new(mu, tau).iid(count).non_centered());
    sample!("y", Normal::new(alpha[group], 1.0));
}

const GROUP: [usize; 6] = [0, 0, 1, 1, 2, 2];

#[gen]
fn garch(n: usize) {
    let mu = sample!("mu", Normal::new(0.0, 1.0));
    let a = sample!("a", Uniform::new(0.0, 1.0));
    let b = sample!("b", Uniform::new(0.0, 1.0 - a));
    let mut v = 1.0;
    for _ in 0..n {
        let y = sample!("y", Normal::new(mu, v.sqrt()));
        v = 0.1 + a * (y - mu).powi(2) + b * v;
    }
}

/// The standard deviation of each term of a series under the draw of a fit of `garch` that has these `[mu, a, b]`.
fn volatilities([mu, a, b]: [f64; 3], series: &[f64]) -> Vec<f64> {
    let step = |v: &mut f64, y: &f64| Some(std::mem::replace(v, 0.1 + a * (y - mu).powi(2) + b * *v).sqrt());
    series.iter().scan(1.0, step).collect()
}

/// A covariate with gaps, which the outcome needs.
#[gen]
fn gappy(n: usize) {
    let (centre, b) = (sample!("centre", Normal::new(0.0, 2.0)), sample!("b", Normal::new(0.0, 5.0)));
    let x = sample!("x", Normal::new(centre, 1.0).iid(n));
    sample!("y", Normal::new(b * x, 1.0));
}

const GAPPY_X: [f64; 6] = [-2.0, f64::NAN, 0.0, 0.5, 1.0, 2.0];

/// Draw after draw, the elements at an address.
fn rows(draws: genjit::Result<genjit::ndarray::ArrayD<f64>>) -> Vec<Vec<f64>> {
    let draws = draws.unwrap();
    let width = draws.shape()[2..].iter().product();
    draws.as_slice().unwrap().chunks(width).map(<[f64]>::to_vec).collect()
}

/// Draw after draw, the scalars at some addresses.
fn scalars<const N: usize>(fit: &Fit, addresses: [&str; N]) -> Vec<[f64; N]> {
    let columns = addresses.map(|address| rows(fit.draws(address)));
    (0..columns[0].len()).map(|draw| std::array::from_fn(|k| columns[k][draw][0])).collect()
}
