//! Loops, branches, calls and checks, with arrays that are carried, exchanged, shared and updated in place.

use super::*;
use crate::ir::{branch, repeat, Combine, Compare, Op, Severity, Shared, Step, Unary};
use crate::{Error, ErrorKind};

#[test]
fn loops_stop_at_their_count_their_limit_or_their_condition() {
    for (count, bound, trips) in [(-1, 1e9, 0), (0, 1e9, 0), (1, 1e9, 1), (4, 1e9, 4), (9, 1e9, 6), (9, 5.0, 3)] {
        let body = |args: &[Node]| {
            let looped = repeat(args[0], 6, &[1.0.into()], |_, state| {
                let doubled = state[0] * 2.0;
                Step { again: doubled.compare(Compare::Lt, args[1]), state: vec![doubled], rows: vec![] }
            });
            vec![looped.trips, looped.state[0]]
        };
        let expected = [Tensor::scalar(trips), Tensor::scalar(f64::from(1 << trips))];
        conforms(&[Tensor::scalar(count as i64), Tensor::scalar(bound)], body, &expected);
    }
}

#[test]
fn carried_arrays_rotate_and_duplicate() {
    for n in [0, 1, 2, 5] {
        let (mut a, mut b, mut c) = ([1.0, 2.0], [3.0, 4.0], [1.0, 2.0]);
        let mut rows = vec![];
        for _ in 0..n {
            rows.extend(c);
            (a, b, c) = (b, [a[0] + c[0] + 1.0, a[1] + c[1] + 2.0], b);
        }
        let body = |args: &[Node]| {
            let looped = repeat((n as i64).into(), n, &[args[0], args[1], args[0]], |_, s| {
                Step::next(vec![s[1], s[0] + s[2] + args[0], s[1]], vec![s[2]])
            });
            [looped.state, looped.stacks, vec![args[0]]].concat()
        };
        let args = [vector(&[1.0, 2.0]), vector(&[3.0, 4.0])];
        conforms(&args, body, &[vector(&a), vector(&b), vector(&c), Tensor::of(&[n, 2], rows), args[0].clone()]);
    }
}

#[test]
fn branches_update_in_place_without_touching_what_is_still_needed() {
    let x = [3.0, -1.0, 4.0, -1.0, -5.0, 9.0];
    let (mut kept, mut spare) = (x, [0.0; 6]);
    for i in 1..6 {
        if x[i] > 0.0 {
            kept[i] += kept[i - 1];
        } else {
            (kept, spare) = (kept.map(|x| -x), kept);
        }
    }
    let body = |args: &[Node]| {
        let start = args[0] * 1.0;
        let looped = repeat(5i64.into(), 5, &[start, Node::zeros(&start.ty())], |index, s| {
            let is_positive = Node::from(0.0).compare(Compare::Lt, start.gather(&[index + 1i64]));
            let state = branch(is_positive, |side| match side {
                true => vec![s[0].scatter(&[index + 1i64], Combine::Add, s[0].gather(&[index])), s[1]],
                false => vec![-s[0], s[0]],
            });
            Step::next(state, vec![])
        });
        [looped.state, vec![start]].concat()
    };
    conforms(&[vector(&x)], body, &[vector(&kept), vector(&spare), vector(&x)]);
}

#[test]
fn a_callee_keeps_no_hold_on_its_results() {
    let x = vector(&[1.0, 2.0, 3.0]);
    let callee =
        Shared::new(traced(&[x.clone(), Tensor::scalar(0.0)], |args| vec![args[0] * args[1], args[0], args[0].sum()]));
    let body = |args: &[Node]| {
        let call = |x: Node, factor: f64| trace::emit(Op::Call(callee.clone()), &[x, factor.into()], vec![]).unwrap();
        let first = call(args[0], 2.0);
        [call(first[0], 10.0), first].concat()
    };
    let doubled = vector(&[2.0, 4.0, 6.0]);
    let expected =
        [vector(&[20.0, 40.0, 60.0]), doubled.clone(), Tensor::scalar(12.0), doubled, x.clone(), Tensor::scalar(6.0)];
    conforms(std::slice::from_ref(&x), body, &expected);
}

#[test]
fn many_values_stay_alive_across_calls() {
    let body = |args: &[Node]| {
        let scalars: Vec<Node> = (0..40).map(|k| args[0] + f64::from(k)).collect();
        let logs: Vec<Node> = scalars.iter().map(|x| x.unary(Unary::Ln)).collect();
        vec![scalars.iter().zip(logs.iter().rev()).fold(0.0.into(), |sum: Node, (&x, &log)| sum + x * log)]
    };
    let expected: f64 = (0..40).map(|k| (0.5 + f64::from(k)) * (39.5 - f64::from(k)).ln()).sum();
    conforms(&[Tensor::scalar(0.5)], body, &[Tensor::scalar(expected)]);
}

fn require_positive(x: Node, index: Node) {
    trace::locate(std::panic::Location::caller());
    Node::from(0.0).compare(Compare::Lt, x).check(Severity::Fatal, &[x, index], |evidence| {
        Error::new(
            ErrorKind::Data,
            format!("{} in row {} at {:?}", evidence.values[0], evidence.values[1], evidence.element),
        )
    });
}

#[test]
fn a_failed_check_gives_its_evidence() {
    let args = [Tensor::of(&[5, 2], [1.0, 1.0, 1.0, 1.0, 1.0, -4.0, -5.0, 1.0, 1.0, 1.0])];
    let in_a_loop = traced(&args, |args| {
        repeat(5i64.into(), 5, &[], |index, _| {
            require_positive(args[0].gather(&[index]), index);
            Step::next(vec![], vec![])
        });
        vec![]
    });
    let callee = Shared::new(in_a_loop.clone());
    let in_a_call = traced(&args, |args| trace::emit(Op::Call(callee), args, vec![]).unwrap());
    for (way, outcome) in [in_a_loop, in_a_call].iter().flat_map(|function| outcomes(function, &args)) {
        let error = outcome.expect_err(&way);
        assert!(
            error.to_string().starts_with("-4.0 in row 2 at [1] (at src/backend/conformance/control.rs"),
            "{way}: {error}"
        );
    }
}

#[test]
fn a_check_that_is_not_reached_does_not_fail() {
    let body = |args: &[Node]| {
        let fail = || require_positive((-1.0).into(), 0i64.into());
        repeat(args[0], 4, &[], |_, _| {
            fail();
            Step::next(vec![], vec![])
        });
        branch(args[1], |side| {
            side.then(fail);
            vec![f64::from(side).into()]
        })
    };
    conforms(&[Tensor::scalar(0i64), Tensor::scalar(false)], body, &[Tensor::scalar(0.0)]);
}
