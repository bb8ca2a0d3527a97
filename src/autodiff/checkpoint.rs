//! Cuts a long loop into blocks, of which the reverse sweep keeps only the first state, and runs each again in its turn.
//!
//! For n iterations with a state of S numbers and a tape of T numbers each, blocks of b keep n·S/b + b·T numbers. That is
//! least at b = √(n·S/T), where it is 2·√(n·S·T). The price is one more forward pass.

use rustc_hash::FxHashSet;

use super::adjoint::Adjoint;
use super::prepare::open;
use super::reverse::Sweep;
use crate::ir::rules::fired;
use crate::ir::{
    drop_dead_code, trace, Binary, Block, Compare, Env, Function, Inst, Looped, Node, Op, Options, Replay, Step,
    Strategy, Window,
};
use crate::Result;

/// A loop whose tape would hold more numbers than this is checkpointed without being asked: 128 MiB.
const BUDGET: f64 = (1 << 24) as f64;

/// Whether `inst` is a loop that asks for checkpoints, or one whose values, were they all taped, pass the budget.
pub(super) fn is_candidate(source: &Function, inst: &Inst) -> bool {
    let Op::Loop { limit } = inst.op else { return false };
    match inst.regions[0].strategy {
        Strategy::Checkpointed => true,
        Strategy::Plain => limit as f64 * defined(source, &inst.regions[0]) > BUDGET,
        Strategy::Taped | Strategy::Recomputed | Strategy::Parallel => false,
    }
}

/// The most numbers that one run of `block` defines.
fn defined(source: &Function, block: &Block) -> f64 {
    let values = block.params.iter().chain(source.insts(block).flat_map(|inst| &inst.results));
    let inner = source.insts(block).flat_map(|inst| {
        let limit = if let Op::Loop { limit } = inst.op { limit } else { 1 };
        inst.regions.iter().map(move |region| limit as f64 * defined(source, region))
    });
    values.map(|&value| source.ty(value).len() as f64).chain(inner).sum()
}

/// Emits the loop of `alone`, in blocks if they save memory and it asks for them or passes the budget.
pub(super) fn if_it_pays(alone: &Function, args: &[Node], active: &[bool]) -> Result<Vec<Node>> {
    let (inst, mut env) = open(alone, args);
    let Op::Loop { limit } = inst.op else { unreachable!("only a loop is checkpointed") };
    let (trips, tape) = (limit as f64, kept_per_iteration(alone, active, Strategy::Taped)?);
    if tape > 0.0 && (inst.regions[0].strategy == Strategy::Checkpointed || trips * tape > BUDGET) {
        let state = kept_per_iteration(alone, active, Strategy::Recomputed)?;
        let len = (trips * state / tape).sqrt().round().max(1.0);
        if trips / len * state + len * tape < trips * tape {
            return Ok(InBlocks { env, inst, limit, len: len as usize }.emit());
        }
    }
    Ok(rerun(&mut env, inst, limit, Strategy::Taped))
}

/// Emits `inst` with another strategy.
fn rerun<'f>(env: &mut Env<'f>, inst: &'f Inst, limit: usize, strategy: Strategy) -> Vec<Node> {
    let body = env.region(inst, &inst.regions[0]).with_strategy(strategy);
    trace::locate(inst.location);
    trace::emit(Op::Loop { limit }, &env.all(&inst.args), vec![body]).unwrap_or_default()
}

/// The numbers that the gradient of the loop of `alone` stores for each iteration, beyond the loop's own rows.
fn kept_per_iteration(alone: &Function, active: &[bool], strategy: Strategy) -> Result<f64> {
    let params = alone.types(&alone.body.params);
    let variant = trace::function(&alone.name, &params, Options::default(), |args| {
        let (inst, mut env) = open(alone, args);
        let Op::Loop { limit } = inst.op else { unreachable!("only a loop is checkpointed") };
        rerun(&mut env, inst, limit, strategy)
    })?;
    let gradient = trace::function(&alone.name, &params, Options::default(), |args| {
        let seed = |&result| Some(Adjoint::masked(Node::zeros(variant.ty(result))));
        let seeds: Vec<_> = variant.body.results.iter().map(seed).collect();
        let (results, sums) = Sweep::new(&variant, active).run(args, &seeds);
        results.into_iter().chain(sums.into_iter().flatten().map(Adjoint::value)).collect()
    })?;
    let stacked = |function: &Function| {
        let loops = function.insts(&function.body).filter(|inst| matches!(inst.op, Op::Loop { .. }));
        let rows: FxHashSet<_> = loops.flat_map(|inst| &inst.regions[0].results[inst.args.len()..]).collect();
        rows.into_iter().map(|&row| function.ty(row).len() as f64).sum::<f64>()
    };
    Ok((stacked(&drop_dead_code(&gradient)?) - stacked(&variant)).max(0.0))
}

struct InBlocks<'f> {
    env: Env<'f>,
    inst: &'f Inst,
    limit: usize,
    /// The iterations in a block.
    len: usize,
}

impl InBlocks<'_> {
    fn emit(mut self) -> Vec<Node> {
        let args = self.env.all(&self.inst.args);
        let Looped { trips, state, stacks } = match self.env.source.static_trips(self.inst) {
            Some(_) => self.of_known_length(&args[1..]),
            None => self.of_any_length(args[0], &args[1..]),
        };
        [vec![trips], state, stacks].concat()
    }

    /// Up to `len` iterations from `first`. Gives them, and whether the last one asked for another.
    fn block(&mut self, first: Node, count: Node, len: usize, state: &[Node]) -> (Looped, Node) {
        let (inst, last) = (self.inst, self.limit as i64 - 1);
        let mut looped = Strategy::Taped.repeat(count, len, &[&[true.into()], state].concat(), |step, state| {
            let index = (first + step).binary(Binary::Min, last);
            let mut state = self.env.inline(&inst.regions[0], &[&[index], &state[1..]].concat());
            trace::locate(inst.location);
            let rows = state.split_off(inst.args.len());
            Step { again: state[0], state, rows }
        });
        let again = looped.state.remove(0);
        (looped, again)
    }

    /// Whole blocks and then the rest, so that each has a known length and can become array code.
    fn of_known_length(&mut self, state: &[Node]) -> Looped {
        fired("checkpoints for a known length");
        let (len, blocks, left) = (self.len, self.limit / self.len, self.limit % self.len);
        let size = |count: usize| Node::from(count as i64);
        let whole = Strategy::Recomputed.repeat(size(blocks), blocks, state, |block, state| {
            let (looped, _) = self.block(block * size(len), size(len), len, state);
            Step::next(looped.state, looped.stacks)
        });
        let (rest, _) = self.block(size(blocks * len), size(left), left, &whole.state);
        let stacks = whole.stacks.iter().zip(rest.stacks).map(|(&whole, rest)| Node::concat(&[rows(whole), rest], 0));
        Looped { trips: size(self.limit), state: rest.state, stacks: stacks.collect() }
    }

    fn of_any_length(&mut self, count: Node, state: &[Node]) -> Looped {
        fired("checkpoints for any length");
        let (len, blocks) = (self.len, self.limit.div_ceil(self.len));
        let count = count.binary(Binary::Max, 0i64).binary(Binary::Min, self.limit as i64);
        let initial = [&[0i64.into()], state].concat();
        let mut looped = Strategy::Recomputed.repeat((blocks as i64).into(), blocks, &initial, |block, state| {
            let first = block * len as i64;
            let (looped, again) = self.block(first, count - first, len, &state[1..]);
            let done = first + looped.trips;
            let state = [vec![done], looped.state].concat();
            Step { again: again & done.compare(Compare::Lt, count), state, rows: looped.stacks }
        });
        let stacks = looped.stacks.iter().map(|&stack| rows(stack).slice(Window::range(0, 0..self.limit))).collect();
        Looped { trips: looped.state.remove(0), state: looped.state, stacks }
    }
}

/// The rows of all blocks, along one axis.
fn rows(blocks: Node) -> Node {
    match &blocks.shape()[..] {
        [count, len, rest @ ..] => blocks.reshape(&[&[count * len], rest].concat()),
        _ => Node::POISON,
    }
}
