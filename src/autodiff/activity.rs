//! Finds the values that have a derivative.

use crate::ir::{Dtype, Function, Op, Value};

/// Marks the floats through which a derivative passes, from a parameter that `active` marks to a result.
pub(super) fn varying(source: &Function, active: &[bool]) -> Vec<bool> {
    let mut edges: Vec<(Value, Value)> = vec![];
    let mut pair = |from: &[Value], to: &[Value]| edges.extend(from.iter().copied().zip(to.iter().copied()));
    source.walk(&source.body, &mut |inst| match inst.op {
        Op::If => inst.regions.iter().for_each(|arm| pair(&arm.results, &inst.results)),
        Op::Loop { .. } => {
            let body = &inst.regions[0];
            pair(&inst.args, &body.params);
            pair(&body.results, &body.params);
            pair(&body.params, &inst.results);
            pair(&body.results, &inst.results);
        }
        Op::WithSlopes => inst.args.iter().skip(1).step_by(2).for_each(|&operand| pair(&[operand], &inst.results)),
        Op::Draw(..) => {}
        _ => inst.args.iter().for_each(|&arg| inst.results.iter().for_each(|&result| pair(&[arg], &[result]))),
    });
    let moving = reached(source, marked(&source.body.params, active), edges.iter().copied());
    let used = reached(source, source.body.results.clone(), edges.iter().map(|&(from, to)| (to, from)));
    moving.into_iter().zip(used).map(|(moves, is_used)| moves && is_used).collect()
}

/// Marks the floats that `edges` lead to from `pending`, by way of floats.
fn reached(source: &Function, mut pending: Vec<Value>, edges: impl Iterator<Item = (Value, Value)>) -> Vec<bool> {
    let (mut marks, mut next) = (vec![false; source.value_count()], vec![vec![]; source.value_count()]);
    edges.for_each(|(from, to)| next[from.index()].push(to));
    while let Some(value) = pending.pop() {
        if source.ty(value).dtype == Dtype::F64 && !std::mem::replace(&mut marks[value.index()], true) {
            pending.extend(&next[value.index()]);
        }
    }
    marks
}

/// Those of `items` whose mark is true.
pub(super) fn marked<T: Clone>(items: &[T], marks: &[bool]) -> Vec<T> {
    items.iter().zip(marks).filter(|(_, &mark)| mark).map(|(item, _)| item.clone()).collect()
}

/// Which of `values` vary.
pub(super) fn among(varying: &[bool], values: &[Value]) -> Vec<bool> {
    values.iter().map(|value| varying[value.index()]).collect()
}
