//! Factorisations, solves and matrix products, against matrices that are built from their answers. The sizes lie on both
//! sides of those at which native code stops being inline.

use ndarray::Array2;

use super::*;
use crate::ir::{repeat, Compare, Op, Step, Window};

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
    for (n, columns) in [(0, 2), (1, 1), (2, 0), (3, 4), (5, 7), (11, 11), (33, 1), (40, 9)] {
        let (l, x) = (factor(n), matrix([n, columns], 2));
        let args = [with_upper(&l.dot(&l.t()), f64::NAN), with_upper(&l, f64::NAN), l.dot(&x), l.t().dot(&x)];
        let body = |a: &[Node]| vec![a[0].cholesky(), a[1].solve(false, a[2]), a[1].solve(true, a[3])];
        conforms(&args.each_ref().map(tensor), body, &[&l, &x, &x].map(tensor));
    }
    let args = [Tensor::of(&[2, 2], [4.0, 2.0, 2.0, 10.0]), vector(&[2.0, 7.0])];
    let body = |a: &[Node]| [false, true].map(|side| a[0].transpose(&[1, 0]).cholesky().solve(side, a[1])).to_vec();
    conforms(&args, body, &[vector(&[1.0, 2.0]), vector(&[-1.0 / 6.0, 7.0 / 3.0])]);
}

/// A squared-exponential covariance with little jitter, whose condition number is near 10¹³.
#[test]
fn a_large_and_nearly_singular_matrix_is_its_factor_squared() {
    let n = 300;
    let entry = |(i, j): (usize, usize)| {
        100.0 * (-0.5 * (i.abs_diff(j) as f64 / 120.0).powi(2)).exp() + if i == j { 1e-9 } else { 0.0 }
    };
    let args = [tensor(&Array2::from_shape_fn((n, n), entry))];
    let squared = |a: &[Node]| vec![a[0].cholesky().dot(a[0].cholesky().transpose(&[1, 0]))];
    assert_gives(&traced(&args, squared), &args, &args, 1e-13, 100.0);
}

#[test]
fn a_matrix_that_is_not_positive_definite_has_a_factor_of_nan() {
    for last in [1.0, 0.5, -1.0, f64::NAN, f64::INFINITY] {
        let args = [Tensor::of(&[2, 2], [4.0, 2.0, 2.0, last])];
        conforms(&args, |a| vec![a[0].cholesky()], &[Tensor::full(&[2, 2], f64::NAN)]);
    }
    for (n, at, entry) in
        [(3, [2, 0], f64::INFINITY), (40, [39, 39], f64::INFINITY), (40, [9, 2], f64::NAN), (40, [7, 7], 0.0)]
    {
        let mut spoiled = Array2::eye(n);
        spoiled[at] = entry;
        conforms(&[tensor(&spoiled)], |a| vec![a[0].cholesky()], &[Tensor::full(&[n, n], f64::NAN)]);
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
    for n in [1, 4, 7] {
        let args = [tensor(&factor(n).dot(&factor(n).t()))];
        assert_gradient(&traced(&args, |a| weighed(a[0].cholesky())), &args);
        for rows in [0..n, n / 2..n] {
            let coloured = |a: &[Node]| a[0].cholesky().dot(a[1]).slice(Window::range(0, rows));
            let args = [args[0].clone(), reals(&[n], 3)];
            assert_gradient(&traced(&args, |a| weighed(coloured(a))), &args);
        }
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

#[test]
fn products_of_matrices_match_ndarray_in_any_layout() {
    for [m, k, n] in [[1, 1, 1], [3, 0, 2], [2, 3, 1], [3, 2, 5], [2, 2, 35], [2, 40, 2], [11, 11, 11], [30, 25, 21]] {
        let (a, b) = (matrix([m, k], 1), matrix([k, n], 2));
        let args = [&a, &b, &a.t().to_owned(), &b.t().to_owned()].map(tensor);
        let body = |x: &[Node]| vec![x[0].dot(x[1]), x[2].transpose(&[1, 0]).dot(x[3].transpose(&[1, 0]))];
        conforms(&args, body, &[tensor(&a.dot(&b)), tensor(&a.dot(&b))]);
    }
}

#[test]
fn an_unused_column_of_nan_adds_nothing_to_the_gradient_of_a_large_product() {
    let mut right = Array2::from_elem([8, 8], 2.0);
    for spoiled in [2.0, f64::NAN] {
        right[[3, 7]] = spoiled;
        let args = [Tensor::full(&[8, 8], 1.0), tensor(&right)];
        let function = traced(&args, |a| vec![a[0].dot(a[1]).slice(Window::range(1, 0..7)).sum()]);
        assert_eq!(differentiated(&function, &args)[1], Tensor::full(&[8, 8], 14.0));
    }
}

#[test]
fn solves_with_one_matrix_leave_their_loop() {
    let args = [tensor(&factor(3)), reals(&[5, 3], 2)];
    let function = traced(&args, |a| {
        let solved = |row: Node| [false, true].map(|side| a[0].solve(side, a[1].gather(&[row]))).to_vec();
        repeat(5i64.into(), 5, &[], |row, _| Step::next(vec![], solved(row))).stacks
    });
    agrees(&function, &args);
    assert!(!optimize(&function).unwrap().to_string().contains("loop"));
}

/// L·U with its rows moved down by one. L is smaller than 1 below its diagonal, so pivoting moves them back.
fn pivoted(n: usize) -> (Array2<f64>, Tensor) {
    let (below, u) =
        (with_upper(&matrix([n, n], 4), 0.0) * 0.3 * (1.0 - Array2::<f64>::eye(n)), factor(n).reversed_axes());
    let product = (&below + Array2::<f64>::eye(n)).dot(&u);
    let rows = (0..n).map(|i| ((i + 1) % n) as f64);
    let packed = Tensor::of(&[n + 1, n], (below + u).iter().copied().chain(rows));
    (Array2::from_shape_fn([n, n], |(i, j)| product[[(i + n - 1) % n, j]]), packed)
}

/// V·Λ·V for the eigenvalues −1, 0, 1, … and a reflection V whose first row is made positive.
fn reflected(n: usize) -> (Array2<f64>, Tensor) {
    let normal = matrix([n, 1], 5) + 2.0;
    let v = Array2::<f64>::eye(n) - normal.dot(&normal.t()) * (2.0 / normal.t().dot(&normal)[[0, 0]]);
    let values = ndarray::Array1::from_shape_fn(n, |k| k as f64 - 1.0);
    let signed = Array2::from_shape_fn([n, n], |(i, j)| v[[i, j]] * v[[0, j]].signum());
    ((&v * &values).dot(&v), Tensor::of(&[n + 1, n], signed.iter().chain(&values).copied()))
}

#[test]
fn decompositions_give_back_what_a_matrix_was_built_from() {
    for n in [0, 1, 2, 5, 40] {
        let ((general, lu), (symmetric, eigen)) = (pivoted(n), reflected(n));
        let args = [tensor(&general), tensor(&with_upper(&symmetric, f64::NAN))];
        conforms(&args, |a| vec![Node::apply(Op::Lu, &[a[0]]), Node::apply(Op::Eigen, &[a[1]])], &[lu, eigen]);
    }
}

#[test]
fn decompositions_that_fail_are_nan() {
    for (op, last) in [(Op::Lu, 1.0), (Op::Lu, f64::NAN), (Op::Lu, f64::INFINITY), (Op::Eigen, f64::NAN)] {
        let args = [Tensor::of(&[2, 2], [4.0, 2.0, 2.0, last])];
        conforms(&args, |a| vec![Node::apply(op, a)], &[Tensor::full(&[3, 2], f64::NAN)]);
    }
}

#[test]
fn decompositions_have_derivatives_and_stay_in_a_loop() {
    for (op, build) in [(Op::Lu, pivoted as fn(usize) -> _), (Op::Eigen, reflected)] {
        for n in [1, 5] {
            let args = [tensor(&build(n).0)];
            let function = traced(&args, |a| {
                let scaled = |index: Node| Node::apply(op.clone(), &[a[0] * (index.convert(Dtype::F64) + 1.0)]);
                let stack = repeat(4i64.into(), 4, &[], |index, _| Step::next(vec![], vec![scaled(index)])).stacks[0];
                vec![(stack * Node::data(reals(&stack.shape(), 42))).sum()]
            });
            assert_gradient(&function, &args);
        }
    }
}
