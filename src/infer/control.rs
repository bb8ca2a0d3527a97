//! Loops and calls that keep the sampler's code small, since it is compiled with every model.

use crate::ir::{repeat, trace, Dtype, Function, Node, Op, Options, Shared, Step, Type};
use crate::lang::{nodes_of, with_nodes};
use crate::optimize::optimize;
use crate::{Bool, Int, Real, Result, Traced};

/// Runs `body` on each index below `count`, which is at most `limit`, until it gives false. A traced `while` would test
/// first, and so put a branch and a check around the body.
pub(super) fn repeat_while<T: Traced>(count: Int, limit: usize, state: T, body: impl FnOnce(Int, T) -> (T, Bool)) -> T {
    let looped = repeat(count.0, limit, &nodes_of(&state), |index, carried| {
        let (next, again) = body(Int(index), with_nodes(&state, carried));
        Step { again: again.0, state: nodes_of(&next), rows: vec![] }
    });
    with_nodes(&state, &looped.state)
}

/// A function of `N` arrays that is compiled once, however often it is used.
pub(super) struct Routine<const N: usize>(Result<Shared<Function>>);

impl<const N: usize> Routine<N> {
    pub(super) fn new(name: &str, shapes: [&[usize]; N], body: impl FnOnce([Real; N]) -> Real) -> Routine<N> {
        let params = shapes.map(|shape| Type::new(Dtype::F64, shape));
        let body = |args: &[Node]| vec![body(std::array::from_fn(|k| Real(args[k]))).0];
        Routine(trace::function(name, &params, Options::default(), body).and_then(|it| optimize(&it)).map(Shared::new))
    }

    pub(super) fn call(&self, args: [Real; N]) -> Real {
        Real(match &self.0 {
            Ok(function) => Node::apply(Op::Call(function.clone()), &args.map(|arg| arg.0)),
            Err(error) => trace::fail(error.clone()),
        })
    }
}
