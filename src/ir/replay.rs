//! Passes do not edit a function: they trace it again, and change what they like on the way.

use super::{trace, Block, Function, Inst, Node, Op, Options, Region, Value};
use crate::Result;

/// What each value of the source function has become in the one being traced.
pub(crate) struct Env<'f> {
    pub source: &'f Function,
    nodes: Vec<Node>,
}

impl<'f> Env<'f> {
    pub(crate) fn new(source: &'f Function) -> Env<'f> {
        Env { source, nodes: vec![Node::POISON; source.value_count()] }
    }

    pub(crate) fn get(&self, value: Value) -> Node {
        self.nodes[value.index()]
    }

    pub(crate) fn all(&self, values: &[Value]) -> Vec<Node> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub(crate) fn set(&mut self, value: Value, node: Node) {
        self.nodes[value.index()] = node;
    }

    pub(crate) fn set_all(&mut self, values: &[Value], nodes: &[Node]) {
        values.iter().zip(nodes).for_each(|(&value, &node)| self.set(value, node));
    }
}

/// A pass. By default it copies; it overrides [`Replay::inst`] to do more.
pub(crate) trait Replay<'f>: Sized {
    fn env(&mut self) -> &mut Env<'f>;

    /// Emits what stands for `inst`, and records its results in the environment.
    fn inst(&mut self, inst: &'f Inst) {
        self.copy(inst);
    }

    /// Emits the same operation, replaying its regions.
    fn copy(&mut self, inst: &'f Inst) {
        let args = self.env().all(&inst.args);
        let regions = inst.regions.iter().map(|block| self.region(inst, block)).collect();
        trace::locate(inst.location);
        let results = trace::emit(inst.op.clone(), &args, regions).unwrap_or_default();
        self.env().set_all(&inst.results, &results);
    }

    fn region(&mut self, owner: &Inst, block: &'f Block) -> Region {
        let limit = if let Op::Loop { limit } = owner.op { Some(limit) } else { None };
        trace::region(&self.env().source.types(&block.params), limit, |params| self.inline(block, params))
            .with_strategy(block.strategy)
    }

    /// Replays `block` into the current block, and gives its results.
    fn inline(&mut self, block: &'f Block, args: &[Node]) -> Vec<Node> {
        self.env().set_all(&block.params, args);
        for inst in self.env().source.insts(block) {
            if trace::failed() {
                break;
            }
            trace::locate(inst.location);
            self.inst(inst);
        }
        self.env().all(&block.results)
    }

    /// Replays the whole source into a new function with the same parameters.
    fn run(mut self, options: Options) -> Result<Function> {
        let source = self.env().source;
        trace::function(&source.name, &source.types(&source.body.params), options, |args| {
            self.inline(&source.body, args)
        })
    }
}

impl<'f> Replay<'f> for Env<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        self
    }
}

impl Function {
    /// Copies the body into the function being traced.
    pub(crate) fn inline(&self, args: &[Node]) -> Vec<Node> {
        Env::new(self).inline(&self.body, args)
    }
}
