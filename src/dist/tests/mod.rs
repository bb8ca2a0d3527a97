//! One table of distributions drives the shared tests.

mod densities;
mod draws;
mod errors;
mod modifiers;
mod multivariate;
mod supports;
mod table;
mod tails;
mod univariate;

use super::site::Batch;
use super::{Density, Site};
use crate::autodiff::value_and_gradient;
use crate::ir::{interpret, trace, Function, Node, Options, Tensor};
use crate::lang::{Key, Real};
use crate::Result;

/// Relative error of a log density.
const VALUE_TOLERANCE: f64 = 1e-10;
/// Relative error of a derivative.
const GRADIENT_TOLERANCE: f64 = 1e-8;
/// How many Monte Carlo standard errors an estimate may be from the truth.
const STANDARD_ERRORS: f64 = 4.5;

/// What rounding leaves in the derivative for a huge input, such as a dispersion in its Poisson limit. With respect to the
/// logarithms of the inputs, it is a difference of terms as large as the largest derivative.
fn cancellation(inputs: &[f64], gradient: &[f64], k: usize) -> f64 {
    let largest = inputs.iter().zip(gradient).map(|(x, slope)| (x * slope).abs()).fold(0.0, f64::max);
    if inputs[k].abs() < 1e16 {
        return 0.0;
    }
    4.0 * f64::EPSILON * largest / inputs[k].abs()
}

fn traced(inputs: &[Tensor], body: impl FnOnce(&[Real]) -> Vec<Node>) -> Result<Function> {
    let types: Vec<_> = inputs.iter().map(|input| input.ty().clone()).collect();
    let options = Options { limited: true, ..Options::default() };
    let function =
        trace::function("test", &types, options, |nodes| body(&nodes.iter().copied().map(Real).collect::<Vec<_>>()))?;
    function.verify("tracing").expect("the function is well formed");
    Ok(function)
}

fn run(inputs: &[Tensor], body: impl FnOnce(&[Real]) -> Vec<Node>) -> Result<Vec<Vec<f64>>> {
    Ok(interpret(&traced(inputs, body)?, inputs.to_vec())?.iter().map(Tensor::to_f64s).collect())
}

/// A scalar, then its derivative for every element of every input.
fn differentiate(inputs: &[Tensor], body: impl FnOnce(&[Real]) -> Node) -> (f64, Vec<f64>) {
    let function =
        value_and_gradient(&traced(inputs, |inputs| vec![body(inputs)]).unwrap(), Options::default()).unwrap();
    let results = interpret(&function, inputs.to_vec()).unwrap();
    (results[0].get(0).to_f64(), results[1..].iter().flat_map(Tensor::to_f64s).collect())
}

fn scalars(numbers: &[f64]) -> Vec<Tensor> {
    numbers.iter().map(|&number| Tensor::scalar(number)).collect()
}

fn vector(numbers: &[f64]) -> Tensor {
    Tensor::of(&[numbers.len()], numbers.iter().copied())
}

fn key() -> Key {
    Key::new(1i64.into(), 0i64.into())
}

/// The log densities of an observation, after all the checks that a model makes.
fn observe(site: &impl Site, x: impl Into<Real>) -> Node {
    let x = x.into().0.convert(site.ty().dtype).reshape(&site.ty().shape);
    site.check_parameters();
    site.support().check_contains(x);
    site.log_density(x)
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, context: impl std::fmt::Debug) {
    let is_close = |(a, b): (&f64, &f64)| a == b || (b.is_finite() && (a - b).abs() <= tolerance * b.abs().max(1.0));
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{context:?}: {found:?} is not {expected:?}"
    );
}

/// A distribution from a constructor call, without its type.
fn erased(distribution: impl Density) -> Batch {
    distribution.batch()
}

impl Density for Batch {
    type Value = Real;

    fn batch(&self) -> Batch {
        self.clone()
    }
}
