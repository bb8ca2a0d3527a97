//! Gives the reverse sweep the values of the forward one, from a tape or by computing them again.

use rustc_hash::FxHashMap;

use super::origins::{origins, Origin};
use super::tape::Unchecked;
use crate::ir::rules::Rewritten;
use crate::ir::{trace, Block, Env, Inst, Node, Op, Replay, Value};

/// A region whose reverse is being traced.
struct Scope<'f> {
    owner: &'f Inst,
    block: &'f Block,
    /// For a loop, the iteration that is being reversed.
    index: Option<Node>,
    /// For each value that the region yields, the result of `owner` that holds it.
    tapes: FxHashMap<Value, Value>,
    /// Values already fetched in this scope, wherever they are defined.
    fetched: FxHashMap<Value, Node>,
}

pub(super) struct Primals<'f> {
    /// The forward sweep, of which the outermost block stays in scope.
    forward: Env<'f>,
    scopes: Vec<Scope<'f>>,
    origins: Vec<Origin>,
}

impl<'f> Primals<'f> {
    pub(super) fn new(forward: Env<'f>, varying: &[bool]) -> Primals<'f> {
        Primals { origins: origins(forward.source, varying), forward, scopes: vec![] }
    }

    pub(super) fn enter(&mut self, owner: &'f Inst, block: &'f Block, index: Option<Node>) {
        let first_tape = if index.is_some() { owner.args.len() } else { 0 };
        let tapes = block.results.iter().copied().zip(owner.results.iter().copied()).skip(first_tape).collect();
        self.scopes.push(Scope { owner, block, index, tapes, fetched: FxHashMap::default() });
    }

    pub(super) fn leave(&mut self) {
        self.scopes.pop();
    }

    pub(super) fn get(&mut self, value: Value) -> Node {
        let depth = self.origins[value.index()].depth;
        if depth == 0 {
            return self.forward.get(value);
        }
        if let Some(&node) = self.scopes.iter().find_map(|scope| scope.fetched.get(&value)) {
            return node;
        }
        let node = self.fetch(value, depth - 1);
        self.remember(value, node);
        node
    }

    fn remember(&mut self, value: Value, node: Node) {
        self.scopes.last_mut().expect("the value is inside a region").fetched.insert(value, node);
    }

    fn fetch(&mut self, value: Value, level: usize) -> Node {
        let source = self.forward.source;
        let Scope { block, index, .. } = self.scopes[level];
        match source.definition(value) {
            None if value == block.params[0] => return index.expect("only loops have parameters"),
            Some(inst)
                if self.origins[value.index()].chain.is_some()
                    || matches!(inst.op, Op::Broadcast(_) | Op::Reshape(_) | Op::Transpose(_)) =>
            {
                let args: Vec<Node> = inst.args.iter().map(|&arg| self.get(arg)).collect();
                return Node::apply(inst.op.clone(), &args);
            }
            Some(inst) if self.is_sparse_tape(inst, value, level) => {
                return self.run_again(inst, value).by("inner loop run again")
            }
            _ => {}
        }
        let tape = self.get(self.scopes[level].tapes[&value]);
        index.map_or(tape, |index| tape.gather(&[index]))
    }

    /// A loop that may end early fills only part of its stacks, so an enclosing loop would copy mostly empty rows.
    /// Running it again is better, unless that needs a tape of something larger still.
    fn is_sparse_tape(&self, inst: &Inst, value: Value, level: usize) -> bool {
        let len = |value: Value| self.forward.source.ty(value).len();
        matches!(inst.op, Op::Loop { .. })
            && inst.results[inst.args.len()..].contains(&value)
            && self.forward.source.static_trips(inst).is_none()
            && self.scopes[..=level].iter().any(|scope| scope.owner.op != Op::If)
            && inst.uses().all(|used| !self.origins[used.index()].needs_stack || len(used) <= len(value))
    }

    fn run_again(&mut self, inst: &'f Inst, wanted: Value) -> Node {
        let mut again = Env::new(self.forward.source);
        for value in inst.uses() {
            again.set(value, self.get(value));
        }
        let location = trace::location();
        Unchecked(&mut again).copy(inst);
        trace::locate(location);
        for &stack in &inst.results[inst.args.len()..] {
            self.remember(stack, again.get(stack));
        }
        again.get(wanted)
    }
}
