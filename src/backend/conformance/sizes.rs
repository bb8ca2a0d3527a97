//! Empty arrays, long chains and long loops: no size may exhaust the stack, or cost more memory than the job needs.

use super::*;
use crate::ir::{branch, repeat, Binary, Combine, Compare, Severity, Step, Unary, Window};
use crate::{Error, ErrorKind};

/// The most elements in any value.
fn largest(function: &Function) -> usize {
    let mut most = 0;
    function.walk(&function.body, &mut |inst| {
        most = inst.results.iter().map(|&result| function.ty(result).len()).fold(most, usize::max);
    });
    most
}

fn is_positive(x: Node) -> Node {
    Node::from(0.0).compare(Compare::Lt, x)
}

#[test]
fn a_regression_with_no_predictors_or_no_rows() {
    for (rows, columns) in (64..72).flat_map(|n| [(n, 0), (0, n)]) {
        let args = [reals(&[columns], 1), Tensor::scalar(0.0)];
        let function = traced(&args, |args| {
            vec![(Node::data(reals(&[rows, columns], 2)).dot(args[0]) + args[1]).unary(Unary::Exp).sum()]
        });
        let total = Tensor::scalar(rows as f64);
        assert_eq!(differentiated(&function, &args), [total.clone(), Tensor::full(&[columns], 0.0), total]);
    }
}

/// Its tiles are 992 long, and the last holds up to 7 more.
#[test]
fn a_regression_with_many_predictors_or_few_rows() {
    for (rows, columns) in [(999, 97), (1000, 97), (1991, 97), (97, 1003)] {
        let args = [reals(&[columns], 1)];
        let function = traced(&args, |args| {
            vec![(Node::data(reals(&[rows, columns], 2)).dot(args[0]) * 0.125).unary(Unary::Softplus).sum()]
        });
        differentiated(&function, &args);
    }
}

#[test]
fn empty_and_single_rows_pass_through_loops_and_branches() {
    for (len, trips) in [0, 1].into_iter().flat_map(|len| [0, 1, 2, 5].map(|trips| (len, trips))) {
        let args = [reals(&[5, len], 1), reals(&[len], 2), Tensor::scalar(0.5)];
        let function = traced(&args, |args| {
            let looped = repeat((trips as i64).into(), trips, &[args[1], args[0], args[2]], |index, s| {
                let row = args[0].gather(&[index]) * s[2];
                let next = branch(is_positive(row.sum()), |side| vec![if side { s[0] * row } else { row }])[0];
                let peak = row.reduce_all(Binary::Max).binary(Binary::Max, -1.0);
                Step::next(vec![next, s[1].scatter(&[index], Combine::Add, row), s[2] + peak], vec![row])
            });
            let stacked = looped.stacks[0].dot(args[1]).sum();
            vec![looped.state.iter().fold(stacked, |total, x| total + x.unary(Unary::Tanh).sum())]
        });
        assert_gradient(&function, &args);
    }
}

#[test]
fn a_long_chain_inside_a_branch_is_differentiated() {
    let args = [Tensor::scalar(1.0)];
    let function = traced(&args, |args| {
        branch(is_positive(args[0]), |side| vec![(0..if side { 20_000 } else { 0 }).fold(args[0], |y, _| y * args[0])])
    });
    let gradient = log_density_with_gradient(&function).unwrap();
    assert_eq!(interpret(&gradient, args.to_vec()).unwrap(), [1.0, 20_001.0].map(Tensor::scalar));
}

#[test]
fn a_sum_of_many_scalings_is_optimised() {
    let args = [vector(&[1.0, 2.0]), Tensor::scalar(1.0)];
    let function = traced(&args, |args| vec![(0..20_000).fold(args[0], |x, _| x * args[1]).sum()]);
    assert_eq!(interpret(&optimize(&function).unwrap(), args.to_vec()).unwrap(), [Tensor::scalar(3.0)]);
}

#[test]
fn summing_after_each_of_many_scalings_adds_few_operations() {
    let function = traced(&[vector(&[1.0, 2.0])], |args| vec![(0..500).fold(args[0], |x, _| x * x.sum())]);
    let optimized = optimize(&function).unwrap();
    assert!(optimized.value_count() < 2 * function.value_count(), "{}", optimized.value_count());
}

#[test]
fn a_slice_of_many_joins_is_optimised() {
    let args = [vector(&[1.0]), vector(&[2.0])];
    let function = traced(&args, |args| {
        vec![(0..5_000).fold(args[0], |x, _| Node::concat(&[x, args[1]], 0)).slice(Window::range(0, 0..1))]
    });
    assert_eq!(interpret(&optimize(&function).unwrap(), args.to_vec()).unwrap(), args[..1]);
}

#[test]
fn a_branch_that_reads_the_array_of_its_loop_does_not_tape_it() {
    let args = [reals(&[300], 1), Tensor::scalar(0.9)];
    let function = traced(&args, |args| {
        let step = |t: Node, x: &[Node]| {
            let update = || x[0].scatter(&[t], Combine::Add, x[0].gather(&[t - 1i64]) * args[1]);
            let arm = |side| vec![if side { update() } else { x[0] }];
            Step::next(branch(Node::from(0i64).compare(Compare::Lt, t), arm), vec![])
        };
        vec![repeat(300i64.into(), 300, &args[..1], step).state[0].sum()]
    });
    assert_gradient(&function, &args);
    let gradient = log_density_with_gradient(&function).unwrap();
    assert_eq!(largest(&gradient), 300, "{gradient}");
}

#[test]
fn a_short_ragged_loop_that_reads_the_array_of_its_loop_does_not_tape_it() {
    let args = [reals(&[300], 1), vector(&[0.5, -0.2, 0.1])];
    let function = traced(&args, |args| {
        let step = |t: Node, x: &[Node]| {
            let lag = |j: Node, sum: &[Node]| {
                Step::next(vec![sum[0] + args[1].gather(&[j]) * x[0].gather(&[t - 1i64 - j])], vec![])
            };
            let sum = repeat(t.binary(Binary::Min, 3i64), 3, &[0.0.into()], lag).state[0];
            Step::next(vec![x[0].scatter(&[t], Combine::Add, sum)], vec![])
        };
        vec![repeat(300i64.into(), 300, &args[..1], step).state[0].sum()]
    });
    assert_gradient(&function, &args);
    let gradient = log_density_with_gradient(&function).unwrap();
    assert_eq!(largest(&gradient), 3 * 300, "{gradient}");
}

#[test]
fn a_check_that_is_the_same_in_every_iteration_runs_once() {
    let function = traced(&[Tensor::full(&[5000], 1.0)], |args| {
        repeat(5000i64.into(), 5000, &[], |_, _| {
            is_positive(args[0]).check(Severity::Fatal, &[], |_| Error::new(ErrorKind::Data, "not positive"));
            Step::next(vec![], vec![])
        });
        vec![]
    });
    let optimized = optimize(&function).unwrap();
    assert_eq!(largest(&optimized), 5000);
    assert!(interpret(&optimized, vec![Tensor::full(&[5000], -1.0)]).is_err());
}

#[test]
fn a_very_long_loop_over_scalars_needs_no_arrays() {
    let trips = 1usize << 40;
    let function = traced(&[Tensor::scalar(0.0)], |args| {
        let step = |index: Node, total: &[Node]| {
            let gap = args[0] - index.convert(Dtype::F64);
            Step::next(vec![total[0] + gap * gap], vec![])
        };
        repeat((trips as i64).into(), trips, args, step).state
    });
    assert_eq!(largest(&log_density_with_gradient(&function).unwrap()), 1);
}
