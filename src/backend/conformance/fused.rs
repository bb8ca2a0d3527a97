//! The forms that are compiled specially for speed: wide loops, sums of logarithms, recurrences, small arrays and
//! branches in array code.

use super::*;
use crate::ir::{branch, repeat, Binary, Combine, Compare, Severity, Step, Unary, Window};
use crate::{Error, ErrorKind};

/// Around the widths of vectors, of unrolled bodies and of tiles.
const WIDE_LENGTHS: [usize; 11] = [8, 13, 31, 32, 37, 63, 64, 67, 100, 1031, 2051];

fn is_positive(x: Node) -> Node {
    Node::from(0.0).compare(Compare::Lt, x)
}

#[test]
fn the_last_vector_of_a_wide_loop_counts_no_element_twice() {
    for len in WIDE_LENGTHS {
        let args = [reals(&[len], 1), reals(&[3, len], 2), reals(&[3], 3), reals(&[len + 2], 4)];
        let function = traced(&args, |args| {
            let x = args[2].dot(args[1]).unary(Unary::Exp) * args[0].slice(Window::reversed(0, len));
            let grid = args[1].unary(Unary::Sigmoid) * args[2].spread(&[], &[len]);
            vec![
                x.sum(),
                args[1].dot(x),
                x.reduce_all(Binary::Max),
                is_positive(x).reduce_all(Binary::Or),
                args[3].update_slice(Window::reversed(0, len), Combine::Add, x),
                grid.reduce(Binary::Add, &[0]),
                grid.reduce(Binary::Min, &[0]),
                grid.reduce(Binary::Add, &[1]),
            ]
        });
        agrees(&function, &args);
    }
}

#[test]
fn a_wide_loop_with_more_values_than_registers_spills_them() {
    for len in [40, 101] {
        let args = [reals(&[len], 1)];
        let function = traced(&args, |args| {
            let parts: Vec<Node> = (0..40).map(|k| args[0] + f64::from(k)).collect();
            let product = parts.iter().fold(args[0], |product, &part| product * part);
            vec![parts[..10].iter().fold(product, |rest, &part| rest / part)]
        });
        agrees(&function, &args);
    }
}

#[test]
fn sums_of_logarithms_keep_their_special_values() {
    let specials = [0.5, 0.0, -0.5, -3.0, 1e-310, 1e300, -800.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let sums = |args: &[Node]| {
        let sums = [Unary::Ln, Unary::Ln1p, Unary::Softplus].map(|op| (args[0].unary(op) + args[1]).sum());
        [&sums[..], &[args[0].unary(Unary::Sigmoid), (-args[0]).unary(Unary::Sigmoid)]].concat()
    };
    let mixed = |args: &[Node]| {
        let gap = is_positive(args[1] - 0.9).select(0.0, -args[0].unary(Unary::Abs));
        vec![(args[1] + gap.unary(Unary::Softplus)).sum(), gap.unary(Unary::Sigmoid)]
    };
    for (len, special) in specials.into_iter().enumerate().map(|(k, special)| (WIDE_LENGTHS[k + 1], special)) {
        let mut x: Vec<f64> = reals(&[len], 1).to_f64s().iter().map(|x| x + 1.5).collect();
        (x[2], x[len - 1]) = (special, special);
        let args = [vector(&x), reals(&[len], 2)];
        agrees(&traced(&args, sums), &args);
        agrees(&traced(&args, mixed), &args);
    }
}

#[test]
fn a_sum_of_softplus_terms_neither_overflows_nor_loses_tiny_ones() {
    for (x, term) in [(-100.0, (-100f64).exp()), (0.0, std::f64::consts::LN_2)] {
        let args = [Tensor::full(&[2983], x)];
        let function = traced(&args, |args| vec![args[0].unary(Unary::Softplus).sum()]);
        assert_gives(&function, &args, &[Tensor::scalar(2983.0 * term)], 1e-13, 0.0);
    }
}

#[test]
fn linear_recurrences_run_either_way_and_keep_either_state() {
    for (len, form) in [32, 45].into_iter().flat_map(|len| (0..6).map(move |form| (len, form))) {
        let args = [reals(&[len + 3], 1), Tensor::scalar([0.8, -1.1][form % 2]), Tensor::scalar(0.3)];
        let function = traced(&args, |args| {
            let terms = if form == 3 { args[0].slice(Window::reversed(0, len + 3)) } else { args[0] };
            let looped = repeat((len as i64).into(), len, &[args[2]], |index, state| {
                let term = terms.gather(&[if form % 3 == 0 { index + 2i64 } else { Node::from(len as i64) - index }]);
                let sum = if form < 3 { term + args[1] * state[0] } else { state[0] + term };
                let next = if form < 3 || form == 5 { sum } else { sum * args[1] };
                Step::next(vec![next], vec![sum, if form < 3 { state[0] } else { sum }])
            });
            vec![(looped.stacks[0] * looped.stacks[1].unary(Unary::Tanh)).sum() + looped.state[0]]
        });
        assert_gradient(&function, &args);
    }
}

#[test]
fn small_arrays_cross_loops_and_branches() {
    for (len, trips) in [(1, 4), (2, 9), (5, 4)] {
        let args = [reals(&[len], 1), reals(&[len, len], 2), reals(&[trips, len], 3)];
        let function = traced(&args, |args| {
            let looped = repeat((trips as i64).into(), trips, &[args[0], args[2]], |index, state| {
                let mixed = (state[0].dot(args[1]) * state[1].gather(&[index])).unary(Unary::Sigmoid);
                let arm = |side| vec![if side { args[1].dot(mixed) } else { mixed.slice(Window::reversed(0, len)) }];
                let next = branch(is_positive(state[0].sum()), arm)[0];
                let next =
                    next.update_slice(Window::range(0, 0..1), Combine::Add, next.reduce_all(Binary::Max).flatten());
                Step::next(vec![next, state[1].scatter(&[index + 1i64], Combine::Add, next)], vec![next])
            });
            vec![
                looped.state[1].sum()
                    + Node::concat(&[looped.state[0], looped.stacks[0].flatten()], 0).unary(Unary::Tanh).sum(),
            ]
        });
        assert_gradient(&function, &args);
    }
}

/// Σ ln xᵢ over the positive xᵢ, each checked to be below `limit`, less a scaled xᵢ² for those below −½.
fn guarded_sum(args: &[Tensor], limit: f64) -> Function {
    traced(args, |args| {
        let step = |index: Node, total: &[Node]| {
            let x = args[0].gather(&[index]);
            let arm = |side| match side {
                true => {
                    let holds = x.unary(Unary::Abs).compare(Compare::Lt, limit);
                    holds.check(Severity::Fatal, &[], |_| Error::new(ErrorKind::Data, "too large"));
                    vec![x.unary(Unary::Ln) + total[0] + args[1]]
                }
                false => {
                    branch(is_positive(-x - 0.5), |side| vec![if side { total[0] - args[1] * x * x } else { total[0] }])
                }
            };
            Step::next(branch(is_positive(x), arm), vec![])
        };
        repeat(40i64.into(), 40, &[0.0.into()], step).state
    })
}

#[test]
fn a_loop_with_cheap_branches_becomes_array_code_that_ignores_the_arm_not_taken() {
    let mut x = reals(&[40], 1).to_f64s();
    (x[3], x[9]) = (-7.0, 2.0);
    let args = [vector(&x), Tensor::scalar(0.3)];
    let function = guarded_sum(&args, 5.0);
    assert_gradient(&function, &args);
    let gradient = log_density_with_gradient(&function).unwrap();
    gradient.walk(&gradient.body, &mut |inst| assert!(inst.regions.is_empty(), "{gradient}"));
    for (way, outcome) in outcomes(&guarded_sum(&args, 1.5), &args) {
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Data, "{way}");
    }
}

#[test]
fn work_on_a_gathered_element_is_done_once_for_its_group() {
    // No row is in the last group, whose logarithm is NaN.
    let (args, groups) = ([vector(&[0.5, 2.0, 3.0, 0.1, 7.0, -1.0]), Tensor::scalar(0.3)], integers(&[50], 0..5, 1));
    let function = traced(&args, |args| {
        let step = |index: Node, total: &[Node]| {
            let own = args[0].gather(&[Node::data(groups.clone()).gather(&[index])]);
            Step::next(vec![total[0] + (own.unary(Unary::Ln) * args[1] + own) * index.convert(Dtype::F64)], vec![])
        };
        repeat(50i64.into(), 50, &[0.0.into()], step).state
    });
    assert_gradient(&function, &args);
    let optimized = optimize(&function).unwrap();
    let ln = optimized.insts(&optimized.body).find(|inst| inst.op == crate::ir::Op::Unary(Unary::Ln)).unwrap();
    assert_eq!(optimized.ty(ln.results[0]).len(), 6);
}
