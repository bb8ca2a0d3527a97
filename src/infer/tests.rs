//! The parts of the sampler, on Gaussians whose density is written by hand.

mod adaptation;
mod chain;
mod fisher;
mod fits;
mod leapfrog;
mod recursive;
mod tree;

use super::hamiltonian::Potential;
use crate::backend::Compiled;
use crate::ir::{trace, Dtype, Node, Options, Shared, Tensor, Type};
use crate::optimize::optimize;
use crate::Real;

fn vector_type(len: usize) -> Type {
    Type::new(Dtype::F64, &[len])
}

fn vector(elements: &[f64]) -> Tensor {
    Tensor::of(&[elements.len()], elements.iter().copied())
}

/// Independent normals with mean 0, without their normalising constant.
fn gaussian(precisions: &[f64]) -> Potential {
    let body = |args: &[Node]| {
        let gradient = -(Real(args[0]) * precisions);
        vec![(0.5 * gradient.dot(Real(args[0]))).0, true.into(), gradient.0]
    };
    let function = trace::function("gaussian", &[vector_type(precisions.len())], Options::default(), body);
    Potential::new(Shared::new(function.unwrap()))
}

fn compile(params: &[Type], body: impl FnOnce(&[Node]) -> Vec<Node>) -> Compiled {
    Compiled::new(&optimize(&trace::function("test", params, Options::default(), body).unwrap()).unwrap()).unwrap()
}

/// The elements of each result.
fn call<const N: usize>(compiled: &Compiled, args: &[Tensor]) -> [Vec<f64>; N] {
    compiled.call(args).unwrap().iter().map(Tensor::to_f64s).collect::<Vec<_>>().try_into().unwrap()
}

fn is_close(found: &[f64], expected: &[f64]) -> bool {
    found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-9 * b.abs().max(1.0))
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    assert!(is_close(found, expected), "{found:?} is not {expected:?}");
}
