//! Cuts a parallel loop into blocks, and emits it.

use rustc_hash::FxHashMap;

use crate::ir::{
    element_count, repeat, trace, Binary, Env, Inst, Lifted, Location, Looped, Node, Op, Replay, Step, Strategy, Type,
    Value, Window,
};

/// The least [`work`](crate::ir::Function::work) in a block. Handing a smaller one to a thread costs more than it saves.
const MIN_WORK: usize = 1 << 15;
/// Enough blocks to keep many cores evenly busy. Each has its own copy of the result and of its gradient.
const MAX_BLOCKS: usize = 128;

/// The body of a parallel loop.
pub(super) struct Item {
    pub body: Lifted<Node>,
    /// The captures that stand for the position along each axis.
    pub positions: Vec<Node>,
    pub lens: Vec<usize>,
}

impl Item {
    pub(super) fn types(&self) -> Vec<Type> {
        self.body.function.types(&self.body.function.body.results)
    }

    fn args(&self, positions: &[Node]) -> Vec<Node> {
        let axis = |capture: &Node| self.positions.iter().position(|stand_in| stand_in == capture);
        self.body.captures.iter().map(|capture| axis(capture).map_or(*capture, |axis| positions[axis])).collect()
    }
}

/// What an item does to the state of the loop around it.
type Visit<'a> = &'a dyn Fn(&[Node], Vec<Node>) -> Step;

/// The first `outer` axes count as one, of which each of `count` blocks takes `len` positions. The other axes are loops
/// inside a block.
pub(super) struct Blocks<'a> {
    item: &'a Item,
    location: Location,
    outer: usize,
    count: usize,
    len: usize,
    /// The positions after the last block.
    left: usize,
}

impl<'a> Blocks<'a> {
    pub(super) fn new(item: &'a Item, location: Location) -> Blocks<'a> {
        let (function, lens) = (&item.body.function, &item.lens);
        let wanted = (function.work().saturating_mul(element_count(lens)) / MIN_WORK).min(MAX_BLOCKS);
        let outer = (1..lens.len()).find(|&axes| element_count(&lens[..axes]) >= wanted / 4).unwrap_or(lens.len());
        let total = element_count(&lens[..outer]);
        let len = match total / wanted.max(1) {
            // An odd number of cache lines aligns every block, and keeps the columns of its data in different sets.
            len @ 512.. => ((len / 8 - 1) | 1) * 8,
            len => len.max(1),
        };
        let count = if wanted > 1 { total / len } else { 0 };
        Blocks { item, location, outer, count, len, left: total - count * len }
    }

    /// Folds all the items by `step`, from `start`.
    pub(super) fn fold(&self, start: &[Node], step: Visit) -> Vec<Node> {
        let mut total = start.to_vec();
        if self.count > 0 {
            let totals = self.in_parallel(start, step, |block| block.state);
            let looped = self.repeat(self.count, start, |block, total| {
                step(total, totals.iter().map(|totals| totals.gather(&[block])).collect())
            });
            total = looped.state;
        }
        self.rest(&total, step).state
    }

    /// All the items, stacked.
    pub(super) fn collect(&self) -> Vec<Node> {
        let keep = |_: &[Node], item| Step::next(vec![], item);
        let blocks = if self.count > 0 { self.in_parallel(&[], &keep, |block| block.rows) } else { vec![] };
        let stacks =
            self.rest(&[], &keep).rows.into_iter().zip(self.item.types()).enumerate().map(|(k, (rest, ty))| {
                let parts: Vec<Node> = blocks.get(k).into_iter().chain([&rest]).map(|part| part.flatten()).collect();
                Node::concat(&parts, 0).reshape(&[&self.item.lens[..], &ty.shape].concat())
            });
        stacks.collect()
    }

    /// Stacks what `keep` takes of each block.
    fn in_parallel(&self, start: &[Node], visit: Visit, keep: fn(Step) -> Vec<Node>) -> Vec<Node> {
        let reads = self.reads_in_step();
        let looped = Strategy::Parallel.repeat((self.count as i64).into(), self.count, &[], |block, _| {
            let step = self.nest(self.len, vec![], start, &|positions, state| {
                let args = self.args(block * self.len as i64, positions);
                let function = &self.item.body.function;
                let mut pass = ByBlock { env: Env::new(function), reads: &reads, indices: [block, positions[0]] };
                visit(state, pass.inline(&function.body, &args))
            });
            Step::next(vec![], keep(step))
        });
        looped.stacks
    }

    fn rest(&self, state: &[Node], visit: Visit) -> Step {
        self.nest(self.left, vec![], state, &|positions, state| {
            let args = self.args(((self.count * self.len) as i64).into(), positions);
            visit(state, self.item.body.function.inline(&args))
        })
    }

    /// The arguments of the item at `positions`, of which the first counts from `first` along the outer axes.
    fn args(&self, first: Node, positions: &[Node]) -> Vec<Node> {
        let (mut flat, mut all) = (first + positions[0], positions[1..].to_vec());
        for len in self.item.lens[1..self.outer].iter().rev().map(|&len| len as i64) {
            all.insert(0, flat.binary(Binary::Rem, len));
            flat = flat / len;
        }
        all.insert(0, flat);
        self.item.args(&all)
    }

    /// A loop of `len`, with one inside it for each inner axis that `taken` has no position for yet.
    fn nest(&self, len: usize, taken: Vec<Node>, state: &[Node], body: &dyn Fn(&[Node], &[Node]) -> Step) -> Step {
        let looped = self.repeat(len, state, |position, state| {
            let taken = [&taken[..], &[position]].concat();
            match self.item.lens.get(self.outer + taken.len() - 1) {
                Some(&len) => self.nest(len, taken, state, body),
                None => body(&taken, state),
            }
        });
        Step::next(looped.state, looped.stacks)
    }

    fn repeat(&self, len: usize, state: &[Node], body: impl FnOnce(Node, &[Node]) -> Step) -> Looped {
        repeat((len as i64).into(), len, state, |index, state| {
            let step = body(index, state);
            trace::locate(self.location);
            step
        })
    }

    /// For each gather at the first position plus a constant, from an array outside the loop: that array with an axis for
    /// the blocks and one for their positions. A block then reads consecutive elements, and owns their adjoints.
    fn reads_in_step(&self) -> FxHashMap<Value, Node> {
        let Lifted { function, captures } = &self.item.body;
        let param = |value: Value| function.body.params.iter().position(|&param| param == value).map(|k| captures[k]);
        let offset = |mut index: Value| {
            let mut offset = 0i64;
            while param(index) != Some(self.item.positions[0]) {
                let step = function.definition(index)?;
                let constant = |k: usize| function.constant(step.args[k]).map(|constant| constant.to_i64());
                (index, offset) = match step.op {
                    Op::Binary(Binary::Add) if constant(0).is_some() => {
                        (step.args[1], offset.checked_add(constant(0)?)?)
                    }
                    Op::Binary(Binary::Add) => (step.args[0], offset.checked_add(constant(1)?)?),
                    Op::Binary(Binary::Sub) => (step.args[0], offset.checked_sub(constant(1)?)?),
                    _ => return None,
                };
            }
            usize::try_from(offset).ok()
        };
        let (mut blocked, covered) = (FxHashMap::default(), self.count * self.len);
        let mut in_blocks = |gather: &Inst| {
            let (array, offset) = (gather.args[0], offset(gather.args[1])?);
            let shape = Some(&function.ty(array).shape).filter(|shape| offset + covered <= shape[0])?;
            let outside = param(array).or_else(|| match &function.definition(array)?.op {
                Op::Data(tensor) => Some(Node::data(tensor.clone())),
                _ => None,
            })?;
            Some(*blocked.entry((array, offset)).or_insert_with(|| {
                let rows = outside.slice(Window::range(0, offset..offset + covered));
                rows.reshape(&[&[self.count, self.len], &shape[1..]].concat())
            }))
        };
        let mut reads = FxHashMap::default();
        function.walk(&function.body, &mut |inst| {
            if inst.op == Op::Gather && self.outer == 1 {
                reads.extend(in_blocks(inst).map(|array| (inst.results[0], array)));
            }
        });
        reads
    }
}

/// Replays an item with the gathers of [`Blocks::reads_in_step`].
struct ByBlock<'f> {
    env: Env<'f>,
    reads: &'f FxHashMap<Value, Node>,
    /// The block, and the position in it.
    indices: [Node; 2],
}

impl<'f> Replay<'f> for ByBlock<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let Some(array) = inst.results.first().and_then(|result| self.reads.get(result)) else {
            return self.copy(inst);
        };
        let indices = [&self.indices[..], &self.env.all(&inst.args[2..])].concat();
        self.env.set(inst.results[0], array.gather(&indices));
    }
}
