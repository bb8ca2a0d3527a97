//! One suite for every way of running the IR: interpreted and native, optimised and not, on each set of wide kernels
//! that this processor has, with operands as arguments and as data. With [`xla`] at hand, it runs there instead.

mod arrays;
mod collectives;
mod control;
mod edges;
mod elementwise;
mod exported;
mod exported_draws;
mod fused;
mod gradients;
mod modes;
mod operations;
mod random;
mod sizes;
mod strategies;
mod triangular;
pub(crate) mod xla;

use genjit_kernels::Kernels;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::Compiled;
use crate::autodiff::value_and_gradient;
use crate::ir::{interpret, trace, Dtype, Function, Node, Options, Scalar, Tensor, Type};
use crate::optimize::{log_density_with_gradient, optimize};
use crate::Result;

/// For one operation, relative to its result: a few ulp.
const OPERATION: f64 = 2e-15;
/// For a program, relative to the larger of its result and 1, since sums are taken in any order.
const PROGRAM: f64 = 1e-10;
/// For a gradient against central differences.
const DIFFERENCES: f64 = 1e-6;

/// Lengths around the widths of vectors, grains and tiles.
const LENGTHS: [usize; 16] = [0, 1, 2, 3, 7, 8, 9, 17, 33, 64, 255, 256, 263, 264, 513, 775];

fn traced(args: &[Tensor], body: impl FnOnce(&[Node]) -> Vec<Node>) -> Function {
    let params: Vec<Type> = args.iter().map(|arg| arg.ty().clone()).collect();
    let function = trace::function("case", &params, Options::default(), body).unwrap();
    function.verify("tracing").unwrap();
    function
}

/// The outcome of each way of running `function`, by name. Native code runs twice, to meet a used workspace.
fn outcomes(function: &Function, args: &[Tensor]) -> Vec<(String, Result<Vec<Tensor>>)> {
    let native = |function: &Function, kernels| {
        let compiled = Compiled::with_kernels(function, kernels)?;
        let first = compiled.call(args);
        assert_eq!(first, compiled.call(args), "a second run differs\n{function}");
        first
    };
    let interpreted = interpret(function, args.to_vec());
    if xla::is_at_hand() {
        if interpreted.is_err() {
            xla::assert_agrees(function, args, 0.0, 0.0);
        }
        return vec![("interpreted".to_owned(), interpreted)];
    }
    let optimized = optimize(function);
    let on_data = trace::function("on_data", &[], Options::default(), |_| {
        function.inline(&args.iter().cloned().map(Node::data).collect::<Vec<_>>())
    });
    let mut outcomes = vec![
        ("interpreted".to_owned(), interpreted),
        ("optimised and interpreted".to_owned(), optimized.clone().and_then(|f| interpret(&f, args.to_vec()))),
        ("optimised and native".to_owned(), optimized.and_then(|f| native(&f, Kernels::best()))),
        ("native on data".to_owned(), on_data.clone().and_then(|f| Compiled::new(&f)?.call(&[]))),
        ("optimised on data".to_owned(), on_data.and_then(|f| Compiled::new(&optimize(&f)?)?.call(&[]))),
    ];
    outcomes.extend(
        Kernels::available()
            .into_iter()
            .map(|kernels| (format!("native with {}", kernels.name()), native(function, kernels))),
    );
    outcomes
}

/// The first difference beyond `tolerance`, relative to the larger of the expected number and `floor`.
fn difference(found: &[Tensor], expected: &[Tensor], tolerance: f64, floor: f64) -> Option<String> {
    if !found.iter().map(Tensor::ty).eq(expected.iter().map(Tensor::ty)) {
        return Some("the types differ".to_owned());
    }
    let agree = |a: Scalar, b: Scalar| {
        let (x, y) = (a.to_f64(), b.to_f64());
        let is_close =
            x == y || (x.is_nan() && y.is_nan()) || (y.is_finite() && (x - y).abs() <= tolerance * y.abs().max(floor));
        a == b || (a.dtype == Dtype::F64 && is_close)
    };
    found.iter().zip(expected).enumerate().find_map(|(result, (found, expected))| {
        let at = found.elements().zip(expected.elements()).position(|(a, b)| !agree(a, b))?;
        Some(format!("result {result} has {} at {at}, not {}", found.get(at), expected.get(at)))
    })
}

#[track_caller]
fn assert_gives(function: &Function, args: &[Tensor], expected: &[Tensor], tolerance: f64, floor: f64) {
    if xla::is_at_hand() {
        xla::assert_agrees(function, args, tolerance, floor);
    }
    for (way, outcome) in outcomes(function, args) {
        let fault = outcome
            .map_or_else(|error| Some(error.to_string()), |found| difference(&found, expected, tolerance, floor));
        if let Some(fault) = fault {
            panic!(
                "{way}: {fault}\n{function}\noptimised: {}",
                optimize(function).map_or_else(|e| e.to_string(), |f| f.to_string())
            );
        }
    }
}

/// Every way of running `body` gives `expected`.
#[track_caller]
fn conforms(args: &[Tensor], body: impl FnOnce(&[Node]) -> Vec<Node>, expected: &[Tensor]) {
    assert_gives(&traced(args, body), args, expected, PROGRAM, 1.0);
}

/// Every way of running `function` gives what the interpreter does.
#[track_caller]
fn agrees(function: &Function, args: &[Tensor]) -> Vec<Tensor> {
    let expected = interpret(function, args.to_vec()).unwrap();
    assert_gives(function, args, &expected, PROGRAM, 1.0);
    expected
}

/// The value and gradient of a scalar function, on which every way of differentiating and running it agrees.
#[track_caller]
fn differentiated(function: &Function, args: &[Tensor]) -> Vec<Tensor> {
    let gradient = value_and_gradient(function, Default::default()).unwrap();
    gradient.verify("differentiating").unwrap();
    let fast = log_density_with_gradient(function).unwrap();
    if xla::is_at_hand() {
        // An export holds the optimised gradient, and XLA compiles too slowly to be given both.
        let expected = interpret(&gradient, args.to_vec()).unwrap();
        assert_gives(&fast, args, &expected, PROGRAM, 1.0);
        return expected;
    }
    let expected = agrees(&gradient, args);
    let found = Compiled::new(&fast).unwrap().call(args).unwrap();
    assert_eq!(difference(&found, &expected, PROGRAM, 1.0), None, "\n{function}\n{fast}");
    modes::assert_forward_agrees(function, args, &expected[1..]);
    expected
}

/// The gradient matches a central difference along a random direction in each `f64` argument, and so does its own
/// derivative.
#[track_caller]
fn assert_gradient(function: &Function, args: &[Tensor]) {
    let results = differentiated(function, args);
    if xla::is_at_hand() {
        return;
    }
    let floats = (0..args.len()).filter(|&k| args[k].ty().dtype == Dtype::F64);
    for (k, gradient) in floats.zip(&results[1..]) {
        let direction = reals(args[k].shape(), 99).to_f64s();
        let at = |step: f64| {
            let mut moved = args.to_vec();
            moved[k] = Tensor::of(args[k].shape(), args[k].to_f64s().iter().zip(&direction).map(|(x, d)| x + step * d));
            interpret(function, moved).unwrap()[0].get(0).to_f64()
        };
        let (step, value) = (1e-6, results[0].get(0).to_f64());
        let numeric = (at(step) - at(-step)) / (2.0 * step);
        let exact: f64 = gradient.to_f64s().iter().zip(&direction).map(|(g, d)| g * d).sum();
        let scale = numeric.abs().max(value.abs()).max(1.0);
        assert!((exact - numeric).abs() <= DIFFERENCES * scale, "argument {k}: {exact}, not {numeric}\n{function}");
    }
    modes::assert_second_order(function, args);
}

/// Uniform on (−1, 1).
fn reals(shape: &[usize], seed: u64) -> Tensor {
    let mut rng = StdRng::seed_from_u64(seed);
    Tensor::of(shape, (0..shape.iter().product()).map(|_: usize| rng.random_range(-1.0..1.0)))
}

fn integers(shape: &[usize], range: std::ops::Range<i64>, seed: u64) -> Tensor {
    let mut rng = StdRng::seed_from_u64(seed);
    Tensor::of(shape, (0..shape.iter().product()).map(|_: usize| rng.random_range(range.clone())))
}

fn vector<T: Into<Scalar> + Default + Copy>(elements: &[T]) -> Tensor {
    Tensor::of(&[elements.len()], elements.iter().copied())
}
