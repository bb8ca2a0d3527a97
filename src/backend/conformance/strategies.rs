//! Checkpointed and parallel loops give what plain ones do, with their derivatives.

use super::*;
use crate::ir::{branch, Block, Compare, Env, Inst, Op, Region, Replay, Severity, Step, Strategy, Unary};
use crate::{Error, ErrorKind};

/// Gives every loop one strategy.
struct Restyle<'f>(Env<'f>, Strategy);

impl<'f> Replay<'f> for Restyle<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.0
    }

    fn region(&mut self, owner: &Inst, block: &'f Block) -> Region {
        let limit = if let Op::Loop { limit } = owner.op { Some(limit) } else { None };
        let region = trace::region(&self.0.source.types(&block.params), limit, |params| self.inline(block, params));
        region.with_strategy(if limit.is_some() { self.1 } else { Strategy::Plain })
    }
}

fn restyled(function: &Function, strategy: Strategy) -> Function {
    Restyle(Env::new(function), strategy).run(Options::default()).unwrap()
}

fn has(function: &Function, strategy: Strategy) -> bool {
    let mut found = false;
    function.walk(&function.body, &mut |inst| found |= inst.regions.iter().any(|body| body.strategy == strategy));
    found
}

/// The gradient is the same with `strategy` as with plain loops, before and after optimising. Gives the optimised one.
#[track_caller]
pub(super) fn assert_same_gradient(function: &Function, args: &[Tensor], strategy: Strategy) -> Function {
    let gradient = |strategy| value_and_gradient(&restyled(function, strategy), Options::default()).unwrap();
    let (expected, plain) = (interpret(&gradient(Strategy::Taped), args.to_vec()).unwrap(), gradient(strategy));
    plain.verify("differentiating").unwrap();
    let fast = log_density_with_gradient(&restyled(function, strategy)).unwrap();
    for found in [interpret(&plain, args.to_vec()), Compiled::new(&fast).unwrap().call(args)] {
        assert_eq!(difference(&found.unwrap(), &expected, PROGRAM, 1.0), None, "{strategy:?}\n{function}\n{fast}");
    }
    fast
}

/// A recurrence that reads an array by its index and stacks a row. It ends early once `args[3]` iterations have run.
fn recurrence(args: &[Node], limit: usize, is_static: bool) -> Vec<Node> {
    let count = if is_static { (limit as i64).into() } else { args[2] };
    let looped = Strategy::Plain.repeat(count, limit, &args[..1], |index, state| {
        let next = (state[0] * state[0].sum() + args[1].gather(&[index])).unary(Unary::Tanh);
        let again = if is_static { true.into() } else { (index + 1i64).compare(Compare::Lt, args[3]) };
        Step { again, state: vec![next], rows: vec![next.dot(state[0])] }
    });
    let rows = Node::iota(limit).compare(Compare::Lt, looped.trips).select(looped.stacks[0], 0.0);
    vec![looped.state[0].sum() * looped.trips.convert(Dtype::F64) + rows.dot(Node::data(reals(&[limit], 3)))]
}

fn recurrence_args(count: i64, stop: i64) -> [Tensor; 4] {
    [reals(&[2], 1), reals(&[40], 2), Tensor::scalar(count), Tensor::scalar(stop)]
}

#[test]
fn checkpoints_suit_any_known_length() {
    let args = recurrence_args(0, 0);
    for limit in [0, 1, 2, 3, 7, 16, 17, 37] {
        let function = traced(&args, |args| recurrence(args, limit, true));
        let gradient = assert_same_gradient(&function, &args, Strategy::Checkpointed);
        assert!(limit < 7 || has(&gradient, Strategy::Recomputed), "{gradient}");
    }
}

#[test]
fn checkpoints_suit_any_count_and_any_early_end() {
    let function = traced(&recurrence_args(0, 0), |args| recurrence(args, 23, false));
    let gradient = |strategy| log_density_with_gradient(&restyled(&function, strategy)).unwrap();
    let (taped, checkpointed) = (gradient(Strategy::Taped), gradient(Strategy::Checkpointed));
    assert!(has(&checkpointed, Strategy::Recomputed) && !has(&taped, Strategy::Recomputed));
    let checkpointed = Compiled::new(&checkpointed).unwrap();
    for (count, stop) in (-1..26).flat_map(|n| [(n, 99), (99, n)]).chain([(i64::MIN, 99), (i64::MAX, 99)]) {
        let args = recurrence_args(count, stop);
        let (found, expected) = (checkpointed.call(&args).unwrap(), interpret(&taped, args.to_vec()).unwrap());
        assert_eq!(difference(&found, &expected, PROGRAM, 1.0), None, "{count} or {stop} iterations");
    }
}

#[test]
fn a_checkpointed_loop_has_second_derivatives() {
    let args = recurrence_args(13, 11);
    for is_static in [true, false] {
        let function = traced(&args, |args| recurrence(args, 17, is_static));
        assert_gradient(&restyled(&function, Strategy::Checkpointed), &args);
    }
}

/// A parallel loop of five iterations over `args[0]`, whose rows it owns, and `args[1]`, which they share.
fn in_parallel(args: &[Node], rows: fn(Node, Node) -> Vec<Node>) -> Vec<Node> {
    let looped = Strategy::Parallel.repeat(5i64.into(), 5, &[], |index, _| {
        let shared = args[1] * args[1].gather(&[index]) + args[1].sum().broadcast(&[3]);
        Step::next(vec![], rows(args[0].gather(&[index]), shared))
    });
    let weighted =
        |stack: &Node| (stack.convert(Dtype::F64).unary(Unary::Tanh) * Node::data(reals(&stack.shape(), 3))).sum();
    vec![looped.stacks.iter().map(weighted).reduce(|sum, term| sum + term).unwrap()]
}

#[test]
fn parallel_loops_have_derivatives_that_are_parallel() {
    let cases: [fn(Node, Node) -> Vec<Node>; 4] = [
        |own, shared| vec![own.dot(shared), own.sum().compare(Compare::Lt, 0.0)],
        |own, shared| vec![own * shared, own.sum(), shared],
        |own, shared| {
            let is_positive = Node::from(0.0).compare(Compare::Lt, own.sum());
            branch(is_positive, |side| vec![if side { own.sum().unary(Unary::Sqrt) } else { shared.dot(own) }])
        },
        |own, shared| {
            let inner =
                |k: Node, _: &[Node]| Step::next(vec![], vec![(own.gather(&[k]) * shared).unary(Unary::Exp).sum()]);
            vec![Strategy::Parallel.repeat(3i64.into(), 3, &[], inner).stacks[0].sum() * 0.1]
        },
    ];
    let args = [reals(&[5, 3], 1), reals(&[3], 2)];
    for rows in cases {
        let function = traced(&args, |args| in_parallel(args, rows));
        assert_gradient(&function, &args);
        let gradient = log_density_with_gradient(&function).unwrap();
        let mut loops = gradient.insts(&gradient.body).filter(|inst| !inst.regions.is_empty()).peekable();
        assert!(loops.peek().is_some() && loops.all(|inst| gradient.runs_in_parallel(inst)), "{gradient}");
    }
}

#[test]
fn a_parallel_loop_fails_at_its_first_failing_iteration() {
    let args = [Tensor::of(&[200], (0..200).map(|k| if k < 57 { 1.0 } else { -f64::from(k) }))];
    let function = traced(&args, |args| {
        let body = |index: Node, _: &[Node]| {
            let x = args[0].gather(&[index]);
            let describe = |evidence: &crate::ir::Evidence| Error::new(ErrorKind::Data, evidence.values[0].to_string());
            Node::from(0.0).compare(Compare::Lt, x).check(Severity::Fatal, &[x], describe);
            Step::next(vec![], vec![x])
        };
        Strategy::Parallel.repeat(200i64.into(), 200, &[], body).stacks
    });
    let pool = rayon::ThreadPoolBuilder::new().num_threads(5).build().unwrap();
    for (way, outcome) in pool.install(|| outcomes(&function, &args)) {
        assert!(outcome.expect_err(&way).to_string().starts_with("-57.0"), "{way}");
    }
}
