//! Values against closed forms, and gradients against differences.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use genjit::prelude::*;
use ndarray::Array2;

use crate::common::assert_close;

/// Small, since a difference across a kink is off by a multiple of its step.
const STEP: f64 = 2e-7;

type Function = fn(Real) -> Real;

#[gen]
fn applied(shape: &[usize], function: Function) {
    let y = record!("y", function(sample!("x", Flat::new().iid(shape))));
    let weights: Vec<f64> = (0..y.len()).map(|k| (k as f64).cos()).collect();
    factor!("weighed", y.reshape(y.len()) * weights);
}

/// `function` gives `expected` at `x`, and its gradient matches a central difference along one direction. That
/// direction is symmetric if `x` holds square matrices.
#[track_caller]
fn check(shape: &[usize], x: &[f64], function: Function, expected: &[f64]) {
    let mut density = applied(shape, function).log_density(&choices! {}).unwrap();
    let found = density.records(x).unwrap().get("y").unwrap();
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).for_each(|(&found, &expected)| assert_close(found, expected));

    let n = shape[shape.len() - 1];
    let direction: Vec<f64> = (0..x.len()).map(|k| ((1 + k / n % n) as f64 * (1 + k % n) as f64).sin()).collect();
    let mut gradient = vec![0.0; x.len()];
    let mut at = |step: f64| {
        let moved: Vec<f64> = x.iter().zip(&direction).map(|(x, d)| x + step * d).collect();
        density.evaluate(&moved, &mut gradient).unwrap()
    };
    let (numeric, _) = ((at(STEP) - at(-STEP)) / (2.0 * STEP), at(0.0));
    let exact: f64 = gradient.iter().zip(&direction).map(|(g, d)| g * d).sum();
    assert!((exact - numeric).abs() < 1e-6 * numeric.abs().max(1.0), "slope {exact}, not {numeric}");
}

const GENERAL: [f64; 4] = [1.0, 2.0, 4.0, 3.0];

#[test]
fn parts_and_products() {
    check(&[2], &[2.0, 3.0], |v| v.diag() + Real::identity(2), &[3.0, 0.0, 0.0, 4.0]);
    check(&[2], &[2.0, 3.0], |v| v.outer([1.0, 0.0, -2.0]), &[2.0, 0.0, -4.0, 3.0, 0.0, -6.0]);
    check(&[2, 2], &GENERAL, |a| Real::concat([a.diagonal(), a.trace()]), &[1.0, 3.0, 4.0]);
    check(&[3, 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], Real::tril, &[1.0, 0.0, 3.0, 4.0, 5.0, 6.0]);
    check(&[2, 2], &GENERAL, |a| a.quad_form(a.row(0)), &[25.0]);
    check(&[2, 2], &GENERAL, |a| a.quad_form([[1.0, 0.0], [1.0, 2.0]]), &[10.0, 10.0, 14.0, 12.0]);
    check(&[2, 2], &GENERAL, |a| a.quad_form_diag(a.row(0)), &[1.0, 4.0, 8.0, 12.0]);
}

#[test]
fn small_factorisations() {
    check(&[2, 2], &[4.0, 2.0, 2.0, 10.0], Real::cholesky, &[2.0, 0.0, 1.0, 3.0]);
    check(&[2, 2], &GENERAL, |a| a.solve_lower([1.0, 10.0]), &[1.0, 2.0]);
    check(&[2, 2], &GENERAL, |a| a.solve_upper([[5.0, 2.0], [6.0, 3.0]]), &[1.0, 0.0, 2.0, 1.0]);
    check(&[2, 2], &GENERAL, |a| a.solve(a.row(0)), &[0.2, 0.4]);
    check(&[2, 2], &GENERAL, Real::inverse, &[-0.6, 0.4, 0.8, -0.2]);
    check(&[2, 2], &GENERAL, Real::ln_determinant, &[5f64.ln()]);
    check(&[2, 2], &[0.0, 2.0, 2.0, 0.0], |a| a.symmetric_eigen().0, &[-2.0, 2.0]);
    let vectors = [1.0, 1.0, -1.0, 1.0].map(|sign| sign * FRAC_1_SQRT_2);
    check(&[2, 2], &[0.0, 2.0, 2.0, 0.0], |a| a.symmetric_eigen().1, &vectors);
    // The sum of the eigenvalues is smooth where they repeat.
    check(&[2, 2], &[3.0, 0.0, 0.0, 3.0], |a| a.symmetric_eigen().0.sum(), &[6.0]);
}

#[test]
fn leading_axes_hold_independent_matrices() {
    let (shape, x) = ([2, 2, 2], [4.0, 2.0, 2.0, 10.0, 1.0, 0.0, 0.0, 4.0]);
    check(&shape, &x, Real::cholesky, &[2.0, 0.0, 1.0, 3.0, 1.0, 0.0, 0.0, 2.0]);
    check(&shape, &x, |a| a.solve([[6.0, 12.0], [1.0, 2.0]]), &[1.0, 1.0, 1.0, 0.5]);
    check(&shape, &x, |a| a.solve_lower(a.tril()), &[1.0, 0.0, 0.0, 1.0].repeat(2));
    check(&shape, &x, |a| a.solve_upper(a.diagonal()), &[0.5, 1.0, 1.0, 1.0]);
    check(&shape, &x, |a| a.ln_determinant().exp() + a.inverse().trace(), &[36.0 + 14.0 / 36.0, 5.25]);
    check(&shape, &x, |a| a.symmetric_eigen().0, &[7.0 - 13f64.sqrt(), 7.0 + 13f64.sqrt(), 1.0, 4.0]);
}

#[test]
fn empty_matrices_have_empty_factors() {
    let all: Function = |x| {
        let a = x.slice(0..0).diag();
        let parts = [a.cholesky(), a.inverse(), a.solve_lower(a), a.symmetric_eigen().1, a.ln_determinant(), a.trace()];
        x + parts.map(Real::sum).into_iter().sum::<Real>()
    };
    check(&[1], &[2.0], all, &[2.0]);
}

/// The covariance min(i, j) of a random walk has a factor of ones, second differences for its inverse, and eigenvalues
/// 1/(4 sin²((2k − 1)π/(4n + 2))).
#[test]
fn factorisations_past_the_inline_size() {
    const N: usize = 40;
    let matrix = |entry: fn(usize, usize) -> f64| {
        Array2::from_shape_fn([N, N], |(i, j)| entry(i, j)).into_raw_vec_and_offset().0
    };
    let x = matrix(|i, j| 1.0 + i.min(j) as f64);
    check(&[N, N], &x, Real::cholesky, &matrix(|i, j| f64::from(j <= i)));
    let inverse = matrix(|i, j| if i == j { 2.0 - f64::from(i == N - 1) } else { -f64::from(i.abs_diff(j) == 1) });
    check(&[N, N], &x, Real::inverse, &inverse);
    check(&[N, N], &x, |a| a.cholesky().t().solve_upper(a.cholesky().solve_lower(Real::identity(N))), &inverse);
    check(&[N, N], &x, |a| (2.0 * a).ln_determinant(), &[N as f64 * 2f64.ln()]);
    let value = |k: usize| 0.25 / ((2 * k - 1) as f64 * PI / (4 * N + 2) as f64).sin().powi(2);
    check(&[N, N], &x, |a| a.symmetric_eigen().0, &(1..=N).rev().map(value).collect::<Vec<_>>());
}

/// The inputs are an amplitude, a length scale and three points, of which two coincide.
#[test]
fn covariance_functions_and_their_slopes_at_distance_zero() {
    let cases: [(Function, f64); 5] = [
        (|x| GpKernel::squared_exponential(x[0], x[1]).covariance(x.slice(2..)), (-4.5f64).exp()),
        (|x| GpKernel::matern12(x[0], x[1]).covariance(x.slice(2..)), (-3f64).exp()),
        (|x| GpKernel::matern32(x[0], x[1]).covariance(x.slice(2..)), (1.0 + 27f64.sqrt()) * (-27f64.sqrt()).exp()),
        (|x| GpKernel::matern52(x[0], x[1]).covariance(x.slice(2..)), (16.0 + 45f64.sqrt()) * (-45f64.sqrt()).exp()),
        (|x| GpKernel::periodic(x[0], x[1], 3.0 * x[0]).covariance(x.slice(2..)), (-4f64).exp()),
    ];
    for (function, k) in cases {
        let expected = [1.0, k, 1.0, k, 1.0, k, 1.0, k, 1.0].map(|k| 4.0 * k);
        check(&[5], &[2.0, 0.5, 1.0, -0.5, 1.0], function, &expected);
    }
}

#[test]
fn covariance_functions_in_two_dimensions() {
    const OTHERS: [[f64; 2]; 3] = [[0.0, 0.0], [3.0, 4.0], [3.0, 0.0]];
    let (e, x) = (f64::exp, [3.0, 4.0, 1.0, 2.0]);
    let shared: Function = |x| GpKernel::matern12(1.0, x[3]).cross_covariance(x.slice(..2).reshape([1, 2]), OTHERS);
    check(&[4], &x, shared, &[e(-2.5), 1.0, e(-2.0)]);
    let each: Function =
        |x| GpKernel::squared_exponential(1.0, x.slice(2..)).cross_covariance(OTHERS, x.slice(..2).reshape([1, 2]));
    check(&[4], &x, each, &[e(-6.5), 1.0, e(-2.0)]);
    let periodic: Function =
        |x| GpKernel::periodic(1.0, x.slice(2..), [12.0, 8.0]).cross_covariance(x.slice(..2).reshape([1, 2]), OTHERS);
    check(&[4], &x, periodic, &[e(-1.5), 1.0, e(-0.5)]);
    let far: Function = |x| GpKernel::matern52(x[2], 1e-200).covariance(OTHERS);
    check(&[4], &x, far, &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]);
}
