//! Computes, while compiling, whatever depends on constants and data alone.

use crate::ir::rules::{fired, Rewritten};
use crate::ir::{evaluate, interpret, trace, Env, Function, Inst, Node, Op, Options, Replay, Tensor};
use crate::Result;

/// A result may have this many elements even if its operands have fewer. Larger ones are left to a fused loop.
const MAX_GROWTH: usize = 1 << 20;
/// Each folded update leaves the trace a copy of its whole array, so they stop past this many elements and copies.
const MAX_HELD: usize = 1 << 24;
const MAX_COPIES: usize = 16;

pub(super) fn is_known(node: Node) -> bool {
    super::core(node).is_given_by(|op| matches!(op, Op::Const(_) | Op::Data(_) | Op::Iota(_)))
}

/// The elements of `node`, if they are known.
pub(super) fn known(node: Node) -> Option<Tensor> {
    let (op, args) = node.definition().filter(|_| is_known(node))?;
    Some(evaluate(&op, args.into_iter().map(known).collect::<Option<_>>()?, &node.ty()))
}

/// A node with these elements. An array of one repeated number is a broadcast, which the other rewrites see through.
pub(super) fn literal(tensor: Tensor) -> Node {
    match tensor.words() {
        [first, rest @ ..] if rest.iter().all(|word| word == first) => {
            Node::from(tensor.get(0)).broadcast(tensor.shape())
        }
        _ => Node::data(tensor),
    }
}

pub(super) fn rewrite(op: &Op, args: &[Node]) -> Option<Node> {
    if args.is_empty()
        || matches!(op, Op::Broadcast(_) | Op::Check(_) | Op::Collective(_) | Op::Call(_) | Op::Effect { .. })
    {
        return None;
    }
    if !args.iter().all(|&arg| is_known(arg)) {
        return None;
    }
    let ty = Node::result_type(op, args)?;
    let is_update = matches!(op, Op::Scatter(_) | Op::UpdateSlice(..));
    if is_update && trace::data_len().saturating_sub(MAX_HELD) / MAX_COPIES > ty.len() {
        return None;
    }
    let budget = MAX_GROWTH.max(args.iter().map(|&arg| super::core(arg).len()).sum());
    if args.iter().map(|arg| arg.len()).chain([ty.len()]).any(|len| len > budget) {
        return None;
    }
    Some(literal(evaluate(op, args.iter().map(|&arg| known(arg)).collect::<Option<_>>()?, &ty))).by("folded operation")
}

/// Runs an instruction that has regions or effects, if all that it reads is known.
pub(super) fn run(env: &Env, inst: &Inst) -> Option<Result<Vec<Node>>> {
    let is_small = |node: Node| node.len() <= MAX_GROWTH.max(super::core(node).len());
    if !inst.uses().all(|value| is_known(env.get(value)) && is_small(env.get(value))) {
        return None;
    }
    // What a collective gives can differ between replicas even where its operand does not.
    if !env.source.collectives_of(inst).is_empty() {
        return None;
    }
    let inputs: Vec<Tensor> = inst.uses().map(|value| known(env.get(value))).collect::<Option<_>>()?;
    if let Op::Check(check) = &inst.op {
        fired("folded check");
        return Some(check.run(&inputs).map(|()| vec![]));
    }
    fired("folded loop");
    let results = alone(env.source, inst).and_then(|function| interpret(&function, inputs));
    Some(results.map(|results| results.into_iter().map(literal).collect()))
}

/// `inst` as a function of what it reads.
fn alone(source: &Function, inst: &Inst) -> Result<Function> {
    let uses: Vec<_> = inst.uses().collect();
    trace::function("prepare", &source.types(&uses), Options::default(), |params| {
        let mut env = Env::new(source);
        env.set_all(&uses, params);
        env.copy(inst);
        env.all(&inst.results)
    })
}
