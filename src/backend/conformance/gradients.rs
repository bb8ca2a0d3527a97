//! Derivatives against central differences, and against closed forms at the points where differences fail.

use super::*;
use crate::ir::{branch, repeat, Binary, Combine, Compare, Step, Unary, Window};

/// Differentiates a sum of the elements of `body` with unequal weights.
#[track_caller]
fn assert_differentiates(args: &[Tensor], body: impl FnOnce(&[Node]) -> Node) {
    let function = traced(args, |args| {
        let y = body(args);
        vec![(y * Node::data(reals(&y.shape(), 42))).sum()]
    });
    assert_gradient(&function, args);
}

#[track_caller]
fn assert_slope(x: f64, body: impl FnOnce(Node) -> Node, value: f64, slope: f64) {
    let args = [Tensor::scalar(x)];
    let results = differentiated(&traced(&args, |args| vec![body(args[0])]), &args);
    assert_eq!(difference(&results, &[Tensor::scalar(value), Tensor::scalar(slope)], 1e-14, 0.0), None);
}

fn greater(x: Node, bound: f64) -> Node {
    Node::from(bound).compare(Compare::Lt, x)
}

#[test]
fn elementwise_rules() {
    use Unary::*;
    let args = [reals(&[5], 1), reals(&[5], 2)];
    for op in [Neg, Abs, Floor, Trunc, Exp, ExpM1, Ln1p, Tanh, Softplus, Sigmoid, Erfc, Sin, Cos, Atan] {
        assert_differentiates(&args[..1], |args| args[0].unary(op));
    }
    for op in [Sqrt, Ln, Digamma, LnGamma] {
        assert_differentiates(&args[..1], |args| (args[0] + 1.5).unary(op));
    }
    for op in [
        Binary::Add,
        Binary::Sub,
        Binary::Mul,
        Binary::Div,
        Binary::Rem,
        Binary::Min,
        Binary::Max,
        Binary::Pow,
        Binary::Weigh,
    ] {
        assert_differentiates(&args, |args| (args[0] + 1.2).binary(op, args[1] + 1.2));
    }
    // Differences see the value, and the gradient only the slopes.
    assert_differentiates(&args, |a| {
        (a[0] * a[1].unary(Exp)).with_slopes(&[(a[0], a[1].unary(Exp)), (a[1], a[0] * a[1].unary(Exp))])
    });
    assert_slope(3.0, |x| x.unary(Floor).with_slopes(&[(x, x + 4.0)]), 3.0, 7.0);
    assert_differentiates(&args, |args| greater(args[0], 0.0).select(args[0] * args[0], (args[1] + 2.0).recip()));
}

#[test]
fn array_rules() {
    let args = [reals(&[4, 3], 1), reals(&[3], 2), reals(&[3, 2], 3), integers(&[7], 0..4, 4), reals(&[7, 3], 5)];
    let odd = Window { axis: 0, start: 3, step: -2, len: 2 };
    type Case<'a> = &'a dyn Fn(&[Node]) -> Node;
    let cases: [Case; 17] = [
        &|a| a[0].transpose(&[1, 0]).reshape(&[2, 6]),
        &|a| a[0] * a[1].reshape(&[1, 3]) * a[1].sum(),
        &|a| a[0].reduce(Binary::Add, &[0]) * a[0].reduce(Binary::Max, &[0]) + a[0].reduce_all(Binary::Min),
        &|a| a[0].slice(odd) * a[0].slice(Window::range(0, 1..3)),
        &|a| a[0].slice(Window::range(0, 0..1)) * a[0].slice(Window::range(0, 2..3)),
        &|a| Node::concat(&[a[0], a[4], a[0]], 0),
        &|a| a[0].update_slice(odd, Combine::Set, a[2].transpose(&[1, 0])),
        &|a| a[0].update_slice(odd, Combine::Add, a[2].transpose(&[1, 0])),
        &|a| a[0].gather(&[a[3]]) * a[4],
        &|a| a[0].scatter(&[a[3]], Combine::Set, a[4]),
        &|a| a[0].scatter(&[a[3]], Combine::Add, a[4]),
        &|a| a[0].scatter(&[a[3]], Combine::Mul, a[4]),
        &|a| a[0].scatter(&[a[3]], Combine::Min, a[4]),
        &|a| a[0].scatter(&[a[3]], Combine::Max, a[4]),
        &|a| a[0].dot(a[1]).dot(a[0]).dot(a[2]),
        &|a| a[0].dot(a[2]),
        &|a| {
            a[0].dot(a[2]).gather(&[a[3]])
                * a[0].dot(a[1]).gather(&[a[3]]).spread(&[], &[1])
                * a[1].dot(a[2]).gather(&[a[3]]).sum()
        },
    ];
    cases.into_iter().for_each(|case| assert_differentiates(&args, case));
}

#[test]
fn a_recurrence_that_reads_and_writes_its_own_array() {
    assert_differentiates(&[reals(&[20], 1), Tensor::scalar(0.7)], |args| {
        let step = |index: Node, state: &[Node]| {
            let next = (state[0].gather(&[index]) * args[1]).unary(Unary::Tanh) + args[0].gather(&[index]) * state[1];
            Step::next(
                vec![state[0].scatter(&[index + 1i64], Combine::Set, next), state[1] * args[1]],
                vec![next * next],
            )
        };
        let looped = repeat(19i64.into(), 19, args, step);
        looped.state[0] * looped.stacks[0].sum()
    });
}

#[test]
fn ragged_loops_inside_branches_inside_a_loop() {
    assert_differentiates(&[reals(&[6], 1), integers(&[6], 0..6, 2)], |args| {
        let outer = |i: Node, state: &[Node]| {
            let x = args[0].gather(&[i]);
            let inner =
                |j: Node, y: &[Node]| Step::next(vec![(y[0] * x + args[0].gather(&[j])).unary(Unary::Tanh)], vec![]);
            let arm = |side| {
                if side {
                    repeat(args[1].gather(&[i]), 1000, state, inner).state
                } else {
                    vec![state[0] * x.unary(Unary::Exp)]
                }
            };
            Step::next(branch(greater(x, -0.4), arm), vec![])
        };
        repeat(6i64.into(), 6, &[args[0].sum()], outer).state[0]
    });
}

#[test]
fn the_side_not_taken_adds_exactly_zero() {
    let root = |x: Node| (x - 1.0).unary(Unary::Sqrt);
    for (x, value, slope) in [(-2.0, -6.0, 3.0), (1.0, 3.0, 3.0), (5.0, 2.0, 0.25)] {
        assert_slope(x, |x| greater(x, 1.0).select(root(x), x * 3.0), value, slope);
        assert_slope(
            x,
            |x| branch(greater(x, 1.0), |side| vec![if side { root(x) } else { x * 3.0 }])[0],
            value,
            slope,
        );
        // The root is computed whichever arm is taken, as after hoisting.
        let outside = |x: Node, root: Node| branch(greater(x, 1.0), |side| vec![if side { root } else { x * 3.0 }])[0];
        assert_slope(x, |x| outside(x, root(x)), value, slope);
    }
}

#[test]
fn an_element_that_is_never_read_adds_exactly_zero() {
    let roots = |x: Node| (x * Node::data(vector(&[1.0, -1.0, 0.0]))).unary(Unary::Sqrt);
    assert_slope(4.0, |x| roots(x).gather(&[0i64.into()]), 2.0, 0.25);
    assert_slope(4.0, |x| roots(x).slice(Window::range(0, 0..1)).sum(), 2.0, 0.25);
    assert_slope(4.0, |x| roots(x).scatter(&[Node::data(vector(&[2i64, 1]))], Combine::Set, x).sum(), 10.0, 2.25);
    assert_slope(4.0, |x| roots(x).spread(&[], &[2]).dot(x.broadcast(&[2])).gather(&[0i64.into()]), 16.0, 6.0);
    let never = |x: Node, roots: Node| {
        repeat(x.convert(Dtype::I64) - 4i64, 5, &[x], |_, y| Step::next(vec![y[0] + roots.sum()], vec![]))
    };
    assert_slope(4.0, |x| never(x, roots(x)).state[0], 4.0, 1.0);
}

#[test]
fn one_compiled_while_follows_each_input() {
    let function = traced(&[Tensor::scalar(0.0)], |args| {
        let step = |_, y: &[Node]| {
            let again = y[0].compare(Compare::Lt, 10.0);
            Step { again, state: branch(again, |side| vec![if side { y[0] * y[0] + 1.0 } else { y[0] }]), rows: vec![] }
        };
        repeat(100i64.into(), 100, args, step).state
    });
    let compiled = Compiled::new(&log_density_with_gradient(&function).unwrap()).unwrap();
    for (x, expected) in [(4.0, [17.0, 8.0]), (2.0, [26.0, 40.0]), (11.0, [11.0, 1.0])] {
        assert_eq!(compiled.call(&[Tensor::scalar(x)]).unwrap(), expected.map(Tensor::scalar));
    }
}

#[test]
fn powers_of_zero() {
    for (p, value, slope) in [(2.0, 0.0, 0.0), (1.0, 0.0, 1.0), (0.0, 1.0, 0.0), (0.5, 0.0, f64::INFINITY)] {
        assert_slope(0.0, |x| x.binary(Binary::Pow, p), value, slope);
        let args = [Tensor::scalar(0.0), Tensor::scalar(p)];
        let results = differentiated(&traced(&args, |args| vec![args[0].binary(Binary::Pow, args[1])]), &args);
        assert_eq!(results[1].get(0).to_f64(), slope);
    }
    assert_slope(2.0, |p| Node::from(0.0).binary(Binary::Pow, p), 0.0, 0.0);
}

#[test]
fn slopes_keep_their_digits_in_the_tails() {
    assert_slope(40.0, |x| x.unary(Unary::Sigmoid), 1.0, (-40.0f64).exp());
    assert_slope(-30.0, |x| x.unary(Unary::Tanh), -1.0, 4.0 * (-60.0f64).exp());
    assert_slope(-50.0, |x| x.unary(Unary::ExpM1), -1.0, (-50.0f64).exp());
}
