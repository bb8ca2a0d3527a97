//! Operations written in plain Rust.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::Arc;

use genjit::ndarray::{arr0, ArrayD, ArrayViewD};
use genjit::prelude::*;
use genjit::ErrorKind::{Custom, Parameter, Shape, Unsupported};
use genjit::{ad, CustomError, CustomOp};

use super::{assert_error, fails};

type Outcome = Result<ArrayD<f64>, CustomError>;

fn elementwise(function: impl Fn(&[ArrayViewD<f64>]) -> Outcome + Send + Sync + 'static) -> CustomOp {
    CustomOp::new("mine", |shapes| Ok(shapes[0].clone()), function)
}

/// a·x² for an array x and a scalar a, transposed so that the result is not in row-major order.
fn scaled_square() -> CustomOp {
    let reversed = |shapes: &[Vec<usize>]| Ok(shapes[0].iter().rev().copied().collect());
    CustomOp::new("scaled_square", reversed, |x| Ok((x[0].powi(2) * x[1][[]]).reversed_axes()))
}

fn with_vjp() -> CustomOp {
    scaled_square()
        .vjp(|x, _, dy| Ok(vec![2.0 * x[1][[]] * &x[0] * dy.t(), arr0((x[0].powi(2) * dy.t()).sum()).into_dyn()]))
}

fn with_jvp() -> CustomOp {
    scaled_square().jvp(|x, _, dx| Ok((2.0 * x[1][[]] * &x[0] * &dx[0] + x[0].powi(2) * dx[1][[]]).reversed_axes()))
}

#[gen]
fn weighing(body: &(dyn Fn(Real) -> Real + Sync)) {
    factor!("weight", body(sample!("x", Flat::new().iid(7))));
}

const POINT: [f64; 7] = [0.3, -0.5, 0.8, 1.1, -0.2, 0.6, 0.9];

fn value_and_gradient(body: impl Fn(Real) -> Real + Sync) -> genjit::Result<Vec<f64>> {
    let mut results = vec![0.0; 8];
    results[0] = weighing(&body).log_density(&choices! {})?.evaluate(&POINT, &mut results[1..])?;
    Ok(results)
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-12 * b.abs().max(1.0));
    assert!(close && found.len() == expected.len(), "{found:?}, not {expected:?}");
}

/// Calls `square` on a view, on data, and in a branch in a loop.
#[traced]
fn program(x: Real, square: &(dyn Fn(Real, Real) -> Real + Sync)) -> Real {
    let mut state = square(x[..6].reshape([3, 2]).t(), x[6]) + square(Real::ones([2, 3]), x[0]);
    for i in 0..5 {
        if x[i] > 0.0 {
            state = square(state.t().sin(), x[i]);
        }
    }
    (state.flatten() * Int::iota(6)).sum()
}

#[test]
fn either_derivative_gives_the_gradient_of_the_traced_twin() {
    let expected = value_and_gradient(|x| program(x, &|x, a| (a * x * x).t())).unwrap();
    for op in [with_vjp(), with_jvp()] {
        assert_close(&value_and_gradient(|x| program(x, &|x, a| op.call([x, a]))).unwrap(), &expected);
    }
}

#[test]
fn either_derivative_serves_forward_mode() {
    let direction = [1.0, -2.0, 0.0, 0.5, 3.0, -1.0, 0.7];
    let twin = value_and_gradient(|x| program(x, &|x, a| (a * x * x).t())).unwrap();
    let expected = [twin[0], twin[1..].iter().zip(direction).map(|(slope, step)| slope * step).sum()];
    for op in [with_vjp(), with_jvp()] {
        let forward = |x: Real| ad::jvp(|x| program(x, &|x, a| op.call([x, a])), x, direction.into());
        let mut compiled = ad::compile(forward, &[&[7]]).unwrap();
        let results = compiled.call(&POINT).unwrap();
        assert_close(&[results.scalar(0).unwrap(), results.scalar(1).unwrap()], &expected);
    }
    let error = ad::compile(|x: Real| ad::jvp(|x| scaled_square().call([x, x]), x, x), &[&[]]).unwrap_err();
    assert_error(&error, Unsupported, "has no derivative");
    let error = ad::compile(|x: Real| ad::hessian(|x| with_vjp().call([x, x[0]]).sum(), x), &[&[2]]).unwrap_err();
    assert_error(&error, Unsupported, "`scaled_square` is differentiated twice");
}

#[test]
fn it_runs_in_a_parallel_loop() {
    let total = |x: Real, square: &(dyn Fn(Real, Real) -> Real + Sync)| {
        parallel(0..5000).sum(|i: Int| square(x[i % 6] + 1e-4 * i, x[6]))
    };
    let expected = value_and_gradient(|x| total(x, &|x, a| a * x * x)).unwrap();
    assert_close(&value_and_gradient(|x| total(x, &|x, a| with_vjp().call([x, a]))).unwrap(), &expected);
    let shy = elementwise(|x| if x[0][[]] > 1.55 { panic!("too far") } else { Ok(x[0].to_owned()) });
    let shy = shy.vjp(|_, _, dy| Ok(vec![dy.to_owned()]));
    assert_error(&value_and_gradient(|x| total(x, &|x, _| shy.call([x]))).unwrap_err(), Custom, "panicked: too far");
}

#[test]
fn a_rejection_truncates_the_posterior() {
    let root = elementwise(|x| if x[0][[]] < 0.0 { Err(CustomError::reject("negative")) } else { Ok(x[0].sqrt()) });
    let root = root.vjp(|x, y, dy| {
        assert!(x[0][[]] >= 0.0, "a rejected point is not differentiated");
        Ok(vec![0.5 * &dy / y])
    });
    #[gen]
    fn model(root: &CustomOp) {
        let x = sample!("x", Normal::new(0.0, 1.0));
        factor!("weight", 4.0 * root.call([x]).ln());
    }
    // The density x²·exp(−x²/2) is Maxwell's, whose mean is √(8/π).
    let fit = infer!(model(&root), draws = 2000, seed = 1, progress = false).unwrap();
    let summary = fit.summary();
    let row = summary.get("x").unwrap();
    let error = (row.mean() - (8.0 / std::f64::consts::PI).sqrt()) / row.mcse_mean();
    assert!(error.abs() < 5.0 && row.ess_bulk() > 400.0, "{summary}");

    let mut density = model(&root).log_density(&choices! {}).unwrap();
    assert_eq!(density.evaluate(&[-1.0], &mut [0.0]).unwrap(), f64::NEG_INFINITY);
    fails(|x| root.call([-x.sum()]), Parameter, "`mine` rejected its inputs: negative");
}

#[test]
fn a_failure_is_an_error_at_the_call() {
    let panics = elementwise(|x| panic!("{} elements", x[0].len()));
    fails(|x| panics.call([x]), Custom, "`mine` panicked: 6 elements");
    fails(|_| panics.call([[1.0, 2.0]]), Custom, "`mine` panicked: 2 elements");
    fails(|x| panics.call([(-x).ln()]), Parameter, "input 0 holds a NaN");
    let errs = elementwise(|x| Ok(&x[0] * "one".parse::<f64>()?));
    fails(|x| errs.call([x]), Custom, "`mine` failed: invalid float literal");
    let transposes = elementwise(|x| Ok(x[0].t().to_owned()));
    fails(|x| transposes.call([x]), Shape, "gave shape [3, 2] for its output, whose shape is [2, 3]");
    fails(|_| errs.call([0.0; 0]), Shape, "for shapes [], the shape rule of `mine` panicked");
    let picky = CustomOp::new("picky", |_| Err(CustomError::new("no matrices")), |x| Ok(x[0].to_owned()));
    fails(|x| picky.call([x]), Shape, "for shapes [[2, 3]], the shape rule of `picky` failed: no matrices");
}

#[test]
fn a_panic_ends_a_fit_with_an_error() {
    let tail_shy = elementwise(|x| if x[0].iter().any(|&x| x > 2.5) { panic!("too far") } else { Ok(x[0].powi(2)) });
    let tail_shy = tail_shy.vjp(|x, _, dy| Ok(vec![2.0 * &x[0] * dy]));
    let error = infer!(weighing(&|x| -0.5 * tail_shy.call([x]).sum()), seed = 1, progress = false).unwrap_err();
    assert_error(&error, Custom, "`mine` panicked: too far");
}

#[test]
fn it_runs_only_where_it_is_reached_and_not_past_a_failure() {
    #[traced]
    fn guarded(x: Real, op: &CustomOp) -> Real {
        let mut total = 0.0;
        for i in 0..7 {
            if x[i] > 5.0 {
                total += op.call([x[0]]);
            }
            total += op.call([x[i]]);
        }
        total
    }
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let op = elementwise(move |x| match counter.fetch_add(1, Ordering::Relaxed) {
        _ if x[0][[]] > 1.0 => Err(CustomError::new(format!("{} is too large", x[0]))),
        _ => Ok(x[0].to_owned()),
    });
    let op = op.vjp(|_, _, dy| Ok(vec![dy.to_owned()]));
    assert_error(&value_and_gradient(|x| guarded(x, &op)).unwrap_err(), Custom, "1.1 is too large");
    assert_eq!(calls.load(Ordering::Relaxed), 4);
}

#[test]
fn a_derivative_is_wanted_only_where_it_counts() {
    let bare = scaled_square();
    let on_data = value_and_gradient(|x| x[0] * bare.call([3.0, 2.0])).unwrap();
    assert_close(&on_data[..3], &[5.4, 18.0, 0.0]);
    let in_a_condition = value_and_gradient(|x| bare.call([x[0], x[2]]).gt(0.0).select(x[1], 0.0)).unwrap();
    assert_close(&in_a_condition[..3], &[-0.5, 0.0, 1.0]);

    let error = value_and_gradient(|x| bare.call([x[0], x[1]])).unwrap_err();
    assert_eq!(error.location().unwrap().line(), line!() - 1);
    assert_error(&error, Unsupported, "`scaled_square` is differentiated, but has no derivative");

    let infinite = scaled_square().vjp(|x, _, dy| Ok(x.iter().map(|x| x * f64::INFINITY * &dy).collect()));
    let unselected = value_and_gradient(|x| x[0].gt(0.0).select(x[1], infinite.call([x[0], x[1]]))).unwrap();
    assert_close(&unselected[..3], &[-0.5, 0.0, 1.0]);
}

#[test]
fn a_faulty_derivative_is_an_error() {
    let fault = |op: CustomOp, kind, words| {
        let error = value_and_gradient(|x| op.call([x, x[0]]).sum()).unwrap_err();
        assert_eq!(error.location().unwrap().line(), line!() - 1);
        assert_error(&error, kind, words);
    };
    fault(
        scaled_square().vjp(|_, _, _| panic!("not yet")),
        Custom,
        "the derivative of `scaled_square` panicked: not yet",
    );
    fault(scaled_square().vjp(|_, _, dy| Ok(vec![dy.to_owned()])), Shape, "gave 1 arrays for 2 inputs");
    fault(
        scaled_square().vjp(|_, _, dy| Ok(vec![dy.to_owned(); 2])),
        Shape,
        "shape [7] for input 1, whose shape is []",
    );
    fault(scaled_square().jvp(|_, _, dx| Ok(dx[1].to_owned())), Shape, "shape [] for the output, whose shape is [7]");
}
