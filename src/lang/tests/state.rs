//! Structs, methods, shapes and frames in traced control flow.

use std::sync::Mutex;

use super::{count, eval, traced};
use crate::ir::{Combine, Op};
use crate::lang::frames::{self, FrameKind};
use crate::lang::Key;
use crate::prelude::*;

#[derive(Clone, Copy, Traced)]
struct Edge {
    q: Real,
    steps: Int,
}

#[derive(Traced)]
struct Tree<Extra> {
    edge: Edge,
    stack: Real,
    extra: Extra,
}

#[derive(Traced)]
struct Marker;

impl<Extra: Traced + Sync> Tree<Extra> {
    #[traced]
    fn advance(&mut self, by: Real) {
        if by > 0.0 {
            self.edge.q += by;
            self.edge.steps = self.edge.steps * 2 + 1;
        }
    }

    #[traced]
    fn grown(mut self, rows: usize) -> Self {
        for k in 0..rows {
            self.advance(Real::from(k));
            self.stack[k] = self.edge.q * [1.0, -1.0];
            self.stack[k][1] += 0.5;
        }
        self
    }
}

#[test]
fn nested_structs_are_state_of_methods() {
    let tree = |q| Tree { edge: Edge { q, steps: 0.into() }, stack: Real::zeros([3, 2]), extra: Marker };
    assert_eq!(eval(1.0, |x| tree(x).grown(3)), [4.0, 3.0, 1.0, -0.5, 2.0, -1.5, 4.0, -3.5]);
}

#[test]
fn an_if_chooses_structs_and_keys() {
    #[traced]
    fn choose(x: Real) -> ((Edge, Real), Key) {
        let (low, high) = (Edge { q: x, steps: 1.into() }, Edge { q: -x, steps: 2.into() });
        let mut key = Key::new(1i64.into(), 0i64.into());
        for i in 0..3 {
            key = if x > 0.0 { key.child(i) } else { key };
        }
        (if x > 0.0 { (low, 1.0) } else { (high, x) }, key)
    }
    assert_eq!(eval(-3.0, choose), [3.0, 2.0, -3.0, 1.0, 0.0]);
    assert_eq!(eval(3.0, |x| (choose(x).0, Int(choose(x).1.stream))), [3.0, 1.0, 1.0, 2.0]);
}

#[test]
fn references_and_vectors_of_traced_values_are_state() {
    #[traced]
    fn spread(total: &mut Real, parts: &mut [Real]) {
        for i in 0..parts.len() {
            *total += parts[i];
            parts[i] = *total;
        }
    }
    #[traced]
    fn outer(x: Real) -> (Real, Vec<Real>) {
        let (mut total, mut parts) = (Real::from(0.0), vec![x, x + 1.0]);
        for _ in 0..2 {
            spread(&mut total, &mut parts);
        }
        (total, parts)
    }
    assert_eq!(eval(1.0, outer), [7.0, 4.0, 7.0]);
}

#[test]
fn a_long_vector_of_traced_values_is_carried_as_one_array() {
    #[traced]
    fn walk(x: Real, n: usize) -> Vec<Real> {
        let mut path = vec![x; n];
        path[1] = -x;
        for t in 2..n {
            if t % 2 == 0 {
                path[t] = path[t - 2] + x;
            } else {
                path[t] = path[t - 2] - 1.0;
            }
        }
        for _ in 0..2 {
            path[0] += [1.0, 2.0];
        }
        path
    }
    for n in [4, 40] {
        let rest = (1..n).map(|t| if t % 2 == 0 { 3.0 + 1.5 * t as f64 } else { -3.0 - (t / 2) as f64 });
        assert_eq!(eval(3.0, |x| walk(x, n)), [5.0, 7.0].into_iter().chain(rest).collect::<Vec<_>>());
    }
    let function = traced(|x| walk(x, 500)).unwrap();
    function.walk(&function.body, &mut |inst| assert!(inst.args.len() < 5 && inst.results.len() < 5));
}

#[test]
fn a_scalar_that_becomes_an_array_is_broadcast() {
    #[traced]
    fn widen(x: Real) -> (Real, Real, Real) {
        let (mut a, mut b, mut c) = (1.0, 0.0, 5.0);
        for _ in 0..2 {
            b = a + b;
            a += x * [1.0, 2.0];
        }
        while c.sum() < 20.0 {
            c = c + a;
        }
        (b, c, if x > 0.0 { 0.0 } else { a })
    }
    assert_eq!(eval(1.0, widen), [3.0, 4.0, 11.0, 15.0, 0.0, 0.0]);
}

#[test]
fn a_long_loop_is_as_short_as_any_and_needs_no_checks() {
    #[traced]
    fn histogram(x: Real, bins: &[usize]) -> Real {
        let mut totals = Real::zeros(3);
        for i in 0..bins.len() {
            totals[bins[i]] += x;
        }
        totals[bins] -= 0.5;
        totals
    }
    let function = |n: usize| traced(|x| histogram(x, &(0..n).map(|k| k % 3).collect::<Vec<_>>())).unwrap();
    assert_eq!(count(&function(300_000), |_| true), count(&function(4), |_| true));
    assert_eq!(count(&function(4), |op| matches!(op, Op::Scatter(Combine::Add))), 2);
    assert_eq!(count(&function(4), |op| matches!(op, Op::Check(_))), 0);
    assert_eq!(super::run(&function(4), 2.0).unwrap(), [3.0, 1.5, 1.5]);
}

#[test]
fn frames_describe_the_enclosing_control_flow() {
    #[traced]
    fn nest(x: Real, note: impl Fn() -> bool + Sync) {
        for _ in unroll(0..2) {
            note();
        }
        for _ in (0..7).step_by(2) {
            if x > 0.0 {
                note();
            } else if note() {
            }
        }
        for _ in 0..x as i64 {
            note();
        }
        #[max(5)]
        while note() & (x > 0.0) {
            note();
        }
    }
    let seen = Mutex::new(vec![]);
    let note = || {
        let frames = frames::current();
        let kinds = frames.iter().map(|frame| match frame.kind {
            FrameKind::Unrolled { iteration, .. } => format!("#{iteration}"),
            FrameKind::Rolled { len, .. } => format!("{len:?}"),
            FrameKind::Arm(side) => side.to_string(),
        });
        seen.lock().unwrap().push((frames[0].id, kinds.collect::<Vec<_>>().join(" ")));
        true
    };
    traced(|x| nest(x, note)).unwrap();
    let (ids, kinds): (Vec<u64>, Vec<String>) = seen.into_inner().unwrap().into_iter().unzip();
    assert_eq!(kinds, ["#0", "#1", "Some(4) true", "Some(4) false", "None", "Some(6)", "Some(5) true"]);
    assert_eq!(ids.chunk_by(|a, b| a == b).map(<[u64]>::len).collect::<Vec<_>>(), [2, 2, 1, 2]);
    assert!(frames::current().is_empty());
}
