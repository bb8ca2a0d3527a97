//! Gives the reverse sweep the values of the forward one, from a tape or by computing them again.

use rustc_hash::FxHashMap;

use crate::ir::{element_count, trace, Block, Env, Function, Inst, Node, Op, Replay, Value};

/// The longest chain of operations that is computed again. It bounds the recursion of [`Primals::fetch`].
const MAX_CHAIN: usize = 64;

/// Where a value is defined, and what it costs the reverse sweep to have it.
#[derive(Clone, Copy, Default)]
struct Origin {
    /// The number of regions around it.
    depth: usize,
    /// If it follows cheaply from its loop's index and values outside its region, by how many operations in a row.
    chain: Option<usize>,
    /// Whether it would have to be kept for each iteration of a loop.
    needs_stack: bool,
}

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
    pub(super) fn new(forward: Env<'f>) -> Primals<'f> {
        let source = forward.source;
        let mut primals = Primals { forward, scopes: vec![], origins: vec![Origin::default(); source.value_count()] };
        primals.classify(source, &source.body, &[]);
        primals
    }

    /// `limits` has the most times that each region around `block` runs, outermost first.
    fn classify(&mut self, source: &Function, block: &Block, limits: &[usize]) {
        let (depth, repeats) = (limits.len(), element_count(limits) > 1);
        let origin = |chain: Option<usize>| Origin { depth, chain, needs_stack: repeats && chain.is_none() };
        for (position, param) in block.params.iter().enumerate() {
            self.origins[param.index()] = origin((depth > 0 && position == 0).then_some(0));
        }
        for inst in source.insts(block) {
            let limit = if let Op::Loop { limit } = inst.op { limit } else { 1 };
            inst.regions.iter().for_each(|region| self.classify(source, region, &[limits, &[limit]].concat()));
            let origin = origin(self.chain(source, inst, limits));
            inst.results.iter().for_each(|result| self.origins[result.index()] = origin);
        }
    }

    /// The [`Origin::chain`] of the result of `inst`.
    fn chain(&self, source: &Function, inst: &Inst, limits: &[usize]) -> Option<usize> {
        let is_cheap = inst.op.is_view() || matches!(inst.op, Op::Gather | Op::Iota(_)) || inst.op.is_arithmetic();
        let len = source.ty(*inst.results.first().filter(|_| is_cheap && !limits.is_empty())?).len();
        let longest = inst.args.iter().try_fold(0, |longest: usize, &arg| {
            let Origin { depth, chain, needs_stack } = self.origins[arg.index()];
            // Taping a few elements of a loop's array is cheaper than taping the array in order to read them again.
            let is_larger = needs_stack && source.ty(arg).len() > len.saturating_mul(element_count(&limits[depth..]));
            Some(longest.max(chain.or((depth < limits.len() && !is_larger).then_some(0))?))
        })?;
        (longest < MAX_CHAIN).then_some(longest + 1)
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
            Some(inst) if self.is_sparse_tape(inst, value, level) => return self.run_again(inst, value),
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
        let mut again = Unchecked(Env::new(self.forward.source));
        for value in inst.uses() {
            again.0.set(value, self.get(value));
        }
        let location = trace::location();
        again.copy(inst);
        trace::locate(location);
        for &stack in &inst.results[inst.args.len()..] {
            self.remember(stack, again.0.get(stack));
        }
        again.0.get(wanted)
    }
}

/// Leaves out the checks, which the forward sweep has passed.
struct Unchecked<'f>(Env<'f>);

impl<'f> Replay<'f> for Unchecked<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.0
    }

    fn inst(&mut self, inst: &'f Inst) {
        if !matches!(inst.op, Op::Check(_)) {
            self.copy(inst);
        }
    }
}
