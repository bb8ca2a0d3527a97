//! Cholesky factors and triangular solves, against matrices that are built from their answers.

use ndarray::Array2;

use super::*;
use crate::ir::{repeat, Compare, Op, Step};

fn matrix(shape: [usize; 2], seed: u64) -> Array2<f64> {
    Array2::from_shape_vec(shape, reals(&shape, seed).to_f64s()).unwrap()
}

/// A well-conditioned lower triangular matrix.
fn factor(n: usize) -> Array2<f64> {
    with_upper(&(matrix([n, n], 1) / n as f64 + Array2::<f64>::eye(n) * 2.0), 0.0)
}

fn with_upper(matrix: &Array2<f64>, upper: f64) -> Array2<f64> {
    Array2::from_shape_fn(matrix.dim(), |(i, j)| if j > i { upper } else { matrix[[i, j]] })
}

fn tensor(matrix: &Array2<f64>) -> Tensor {
    Tensor::of(matrix.shape(), matrix.iter().copied())
}

#[test]
fn factors_and_solutions_come_from_the_lower_triangle() {
    for (n, columns) in [(0, 2), (1, 1), (2, 0), (3, 4), (17, 1), (40, 9)] {
        let (l, x) = (factor(n), matrix([n, columns], 2));
        let args = [with_upper(&l.dot(&l.t()), f64::NAN), with_upper(&l, f64::NAN), l.dot(&x), l.t().dot(&x)];
        let body = |a: &[Node]| vec![a[0].cholesky(), a[1].solve(false, a[2]), a[1].solve(true, a[3])];
        conforms(&args.each_ref().map(tensor), body, &[&l, &x, &x].map(tensor));
    }
    let args = [Tensor::of(&[2, 2], [4.0, 2.0, 2.0, 10.0]), vector(&[2.0, 7.0])];
    let body = |a: &[Node]| [false, true].map(|side| a[0].transpose(&[1, 0]).cholesky().solve(side, a[1])).to_vec();
    conforms(&args, body, &[vector(&[1.0, 2.0]), vector(&[-1.0 / 6.0, 7.0 / 3.0])]);
}

#[test]
fn a_matrix_that_is_not_positive_definite_has_a_factor_of_nan() {
    for last in [1.0, 0.5, -1.0, f64::NAN, f64::INFINITY] {
        let args = [Tensor::of(&[2, 2], [4.0, 2.0, 2.0, last])];
        conforms(&args, |a| vec![a[0].cholesky()], &[Tensor::full(&[2, 2], f64::NAN)]);
    }
}

#[test]
fn operands_of_other_shapes_are_refused() {
    let (square, wide) = (Type::new(Dtype::F64, &[2, 2]), Type::new(Dtype::F64, &[3, 2]));
    for (op, params) in [(Op::Cholesky, vec![wide.clone()]), (Op::Solve { transposed: true }, vec![square, wide])] {
        let error = trace::function("case", &params, Options::default(), |a| vec![Node::apply(op.clone(), a)]);
        assert!(error.unwrap_err().to_string().contains(&format!("`{op}` cannot take")));
    }
}

#[test]
fn derivatives_match_differences() {
    let weighed = |y: Node| vec![(y * Node::data(reals(&y.shape(), 42))).sum()];
    for n in [1, 4] {
        let args = [tensor(&factor(n).dot(&factor(n).t()))];
        assert_gradient(&traced(&args, |a| weighed(a[0].cholesky())), &args);
        let looped = |a: &[Node]| repeat(3i64.into(), 3, a, |_, a| Step::next(vec![a[0].cholesky()], vec![])).state[0];
        assert_gradient(&traced(&args, |a| weighed(looped(a))), &args);
        for (shape, transposed) in [(&[n][..], false), (&[n], true), (&[n, 3], false), (&[n, 3], true)] {
            let args = [tensor(&factor(n)), reals(shape, 3)];
            assert_gradient(&traced(&args, |a| weighed(a[0].solve(transposed, a[1]))), &args);
        }
    }
}

#[test]
fn an_unused_factor_of_nan_adds_nothing_to_the_gradient() {
    let args = [Tensor::of(&[2, 2], [1.0, 2.0, 2.0, 1.0]), vector(&[1.0, 2.0])];
    let function = traced(&args, |a| {
        let solved = a[0].cholesky().solve(false, a[1]).sum();
        vec![solved.compare(Compare::Eq, solved).select(solved, a[1].sum())]
    });
    let expected = [Tensor::scalar(3.0), Tensor::full(&[2, 2], 0.0), vector(&[1.0, 1.0])];
    assert_eq!(difference(&differentiated(&function, &args), &expected, 0.0, 1.0), None);
}
