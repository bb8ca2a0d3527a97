//! Forward mode and second derivatives, for every function whose gradient the suite checks.

use super::*;
use crate::autodiff::{jvp, vjp};
use crate::ir::{Binary, Compare, Op, Shared, Unary};
use crate::optimize::derivative;

fn is_float(tensor: &Tensor) -> bool {
    tensor.ty().dtype == Dtype::F64
}

fn inner_product(a: &Tensor, b: &Tensor) -> f64 {
    a.to_f64s().iter().zip(b.to_f64s()).map(|(a, b)| a * b).sum()
}

/// Which arguments are floats, and a random direction in each of those.
fn directions(args: &[Tensor]) -> (Vec<bool>, Vec<Tensor>) {
    let floats = args.iter().filter(|arg| is_float(arg)).zip(70..);
    (args.iter().map(is_float).collect(), floats.map(|(arg, seed)| reals(arg.shape(), seed)).collect())
}

/// The tangent along a direction in each argument is the product of that direction with the gradient.
#[track_caller]
pub(super) fn assert_forward_agrees(function: &Function, args: &[Tensor], gradient: &[Tensor]) {
    let (active, directions) = directions(args);
    let plain = jvp(function, &active, Options::default()).unwrap();
    plain.verify("forward mode").unwrap();
    let fast = derivative(function, |function, options| jvp(function, &active, options)).unwrap();
    let fast = Compiled::new(&optimize(&fast).unwrap()).unwrap();
    for (k, gradient) in gradient.iter().enumerate() {
        let mut tangents: Vec<Tensor> = directions.iter().map(|direction| Tensor::zeros(direction.ty())).collect();
        tangents[k] = directions[k].clone();
        let (args, expected) = ([args, &tangents].concat(), [Tensor::scalar(inner_product(gradient, &tangents[k]))]);
        for found in [interpret(&plain, args.clone()), fast.call(&args)] {
            assert_eq!(difference(&found.unwrap()[1..], &expected, PROGRAM, 1.0), None, "argument {k}\n{plain}");
        }
    }
}

/// The Hessian times a vector, by forward and by reverse mode over the gradient, against its central difference.
#[track_caller]
pub(super) fn assert_second_order(function: &Function, args: &[Tensor]) {
    let (active, directions) = directions(args);
    let gradient = derivative(function, value_and_gradient).unwrap();
    let forward = jvp(&gradient, &active, Options::default()).unwrap();
    let exact = interpret(&forward, [args, &directions].concat()).unwrap().split_off(directions.len() + 2);

    let reverse = derivative(&gradient, |gradient, options| vjp(gradient, &active, options)).unwrap();
    let seeded = [args, &[Tensor::scalar(0.0)], &directions].concat();
    let found = Compiled::new(&optimize(&reverse).unwrap()).unwrap().call(&seeded).unwrap();
    assert_eq!(difference(&found[directions.len() + 1..], &exact, PROGRAM, 1.0), None, "reverse\n{function}");

    let at = |step: f64| {
        let (mut moved, mut directions) = (args.to_vec(), directions.iter());
        for arg in moved.iter_mut().filter(|arg| is_float(arg)) {
            let direction = directions.next().unwrap().to_f64s();
            *arg = Tensor::of(arg.shape(), arg.to_f64s().iter().zip(direction).map(|(x, d)| x + step * d));
        }
        interpret(&gradient, moved).unwrap().split_off(1)
    };
    let step = 1e-6;
    for ((above, below), exact) in at(step).iter().zip(at(-step)).zip(exact) {
        let scale = above.to_f64s().iter().fold(1.0, |scale: f64, slope| scale.max(slope.abs()));
        let numeric = above.to_f64s().into_iter().zip(below.to_f64s()).map(|(a, b)| (a - b) / (2.0 * step));
        let numeric = Tensor::of(exact.shape(), numeric);
        assert_eq!(difference(&[exact], &[numeric], DIFFERENCES, scale), None, "differences\n{function}");
    }
}

/// The derivative of this order of a function of one number, in every sequence of the two modes.
#[track_caller]
fn assert_derivative(order: usize, x: f64, body: impl FnOnce(Node) -> Node, expected: f64) {
    let args = [Tensor::scalar(x)];
    let differentiate = |function: &Function, mode: fn(&Function, &[bool], Options) -> Result<Function>| {
        let product = derivative(function, |function, options| mode(function, &[true], options)).unwrap();
        traced(&args, |args| product.inline(&[args[0], 1.0.into()]).split_off(1))
    };
    let mut functions = vec![traced(&args, |args| vec![body(args[0])])];
    for _ in 0..order {
        functions = functions.iter().flat_map(|f| [differentiate(f, jvp), differentiate(f, vjp)]).collect();
    }
    for function in functions {
        let found = Compiled::new(&optimize(&function).unwrap()).unwrap().call(&args).unwrap();
        assert_eq!(difference(&found, &[Tensor::scalar(expected)], 1e-13, 0.0), None, "order {order} at {x}");
    }
}

/// The values are mpmath's.
#[test]
fn polygamma_functions() {
    let cases = [
        (1e-08, [1.0000000000000002e+16, -2e+24, 5.999999999999999e+32]),
        (0.5, [4.934802200544679, -16.82879664423432, 97.40909103400244]),
        (7.25, [0.14787923315893217, -0.02182895229519774, 0.0064330375979401565]),
        (1000000000.0, [1.0000000005e-09, -1.000000001e-18, 2.000000003e-27]),
        (-2.3, [14.725912160961292, 68.71379252927031, 768.9350646661422]),
    ];
    for (x, derivatives) in cases {
        for (order, expected) in (1..).zip(derivatives) {
            assert_derivative(order, x, |x| x.unary(Unary::Digamma), expected);
        }
    }
}

#[test]
fn higher_derivatives_hold_where_a_slope_or_an_adjoint_is_exactly_zero() {
    assert_derivative(3, 0.0, |x| x.unary(Unary::Tanh), -2.0);
    assert_derivative(2, 0.0, |x| x.unary(Unary::Floor).with_slopes(&[(x, x * 6.0)]), 6.0);
    assert_derivative(2, 0.0, |x| x.weigh(x.unary(Unary::Exp)), 2.0);
    assert_derivative(2, 0.0, |x| x.binary(Binary::Pow, 3.0) + x.binary(Binary::Pow, 2.0), 2.0);
    // (x / 2)², through a triangular solve.
    let halved = |x: Node| Node::data(Tensor::of(&[1, 1], [2.0])).solve(false, x.reshape(&[1]));
    assert_derivative(2, 0.0, |x| halved(x).dot(halved(x)), 0.5);
    assert_derivative(2, 1.5, |x| crate::Real(x).log_add_exp(1.5).0, 0.25);
}

#[test]
fn an_unused_value_adds_exactly_zero_to_a_second_derivative() {
    let unused: [fn(Node) -> Node; 3] = [
        |x| x.unary(Unary::Sqrt),
        |x| x.binary(Binary::Pow, x * 0.25),
        |x| x.reshape(&[1, 1]).cholesky().sum().unary(Unary::Ln),
    ];
    for nan in unused {
        assert_derivative(2, -2.0, |x| x.compare(Compare::Lt, 0.0).select(x * x * x, nan(x)), -12.0);
    }
}

#[test]
fn a_tangent_of_zero_has_no_effect() {
    let args = [vector(&[4.0, 0.0, -1.0]), vector(&[1.0, 0.0, 0.0])];
    let roots = traced(&args[..1], |args| vec![args[0].unary(Unary::Sqrt)]);
    assert_eq!(agrees(&jvp(&roots, &[true], Options::default()).unwrap(), &args)[1].to_f64s(), [0.25, 0.0, 0.0]);
}

#[test]
fn both_modes_pass_through_a_call() {
    let args = [reals(&[3], 1)];
    let callee = Shared::new(traced(&args, |args| vec![args[0].unary(Unary::Exp), args[0].sum()]));
    let function = traced(&args, |args| {
        let results = trace::emit(Op::Call(callee), args, vec![]).unwrap();
        vec![(results[0] * results[1]).sum()]
    });
    assert_gradient(&function, &args);
}

#[test]
fn a_jacobian_by_hand_is_differentiated_for_a_second_derivative() {
    let args = [reals(&[3], 1)];
    let function = traced(&args, |args| {
        let (x, weights) = (args[0], Node::data(reals(&[2, 3], 2)));
        let y = weights.dot(x).unary(Unary::Exp);
        let y = y.without_derivative().with_jacobians(&[(x, y.spread(&[], &[3]) * weights)]);
        vec![y.dot(y)]
    });
    assert_gradient(&function, &args);
}
