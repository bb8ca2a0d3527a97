//! Decides which values of a region the reverse sweep computes again, and which it reads from a tape.
//!
//! Cheap arithmetic is computed again where that needs no more tape than its own result would: when it follows from the
//! index, from values outside the region, from values that are taped in any case, and from at most one other.

use rustc_hash::FxHashSet;

use crate::ir::{element_count, Binary, Block, Function, Inst, Op, Unary, Value};

/// The longest chain of operations that is computed again. It bounds the recursion of fetching a value.
const MAX_CHAIN: usize = 64;
/// The same, from a taped value. Past this, storing the result is faster.
const MAX_CHAIN_FROM_TAPE: usize = 4;

/// Where a value is defined, and what it costs the reverse sweep to have it.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    /// The number of regions around it.
    pub depth: usize,
    /// If it is computed again, by how many operations in a row.
    pub chain: Option<usize>,
    /// Whether it, or what it is computed from, would have to be kept for each iteration of a loop.
    pub needs_stack: bool,
    /// If it needs a tape of its region, by how many operations in a row it follows from one.
    from_tape: Option<usize>,
    /// The value that would be taped for its sake alone.
    root: Option<Value>,
}

pub(super) fn origins(source: &Function, varying: &[bool]) -> Vec<Origin> {
    let mut read = FxHashSet::default();
    source.walk(&source.body, &mut |inst| {
        if inst.op == Op::Binary(Binary::Mul) {
            read.extend((0..2).filter(|k| varying[inst.args[1 - k].index()]).map(|k| inst.args[k]));
        }
    });
    let mut classifier = Classifier { source, read, origins: vec![Origin::default(); source.value_count()] };
    classifier.classify(&source.body, &[], &FxHashSet::default());
    classifier.origins
}

struct Classifier<'f> {
    source: &'f Function,
    /// Values that the reverse sweep is sure to need: the factors of what varies.
    read: FxHashSet<Value>,
    origins: Vec<Origin>,
}

impl Classifier<'_> {
    /// `limits` has the most times that each region around `block` runs, outermost first. `rows` are stacked in any case.
    fn classify(&mut self, block: &Block, limits: &[usize], rows: &FxHashSet<Value>) {
        let (source, depth, repeats) = (self.source, limits.len(), element_count(limits) > 1);
        let taped = |value: Value, read: &FxHashSet<Value>| {
            let root = (!rows.contains(&value) && !read.contains(&value)).then_some(value);
            Origin { depth, chain: None, needs_stack: repeats, from_tape: Some(0), root }
        };
        for (position, &param) in block.params.iter().enumerate() {
            let index = Origin { depth, chain: Some(0), ..Origin::default() };
            self.origins[param.index()] = if depth > 0 && position == 0 { index } else { taped(param, &self.read) };
        }
        for inst in source.insts(block) {
            let limit = if let Op::Loop { limit } = inst.op { limit } else { 1 };
            for region in &inst.regions {
                // Every value is a row once, for its tape. Twice, it is also one of the loop's own.
                let (mut seen, stacked) = (FxHashSet::default(), region.results.iter().skip(inst.args.len()));
                let rows = stacked.copied().filter(|&row| inst.op != Op::If && !seen.insert(row)).collect();
                self.classify(region, &[limits, &[limit]].concat(), &rows);
            }
            for &result in &inst.results {
                let again = self.again(inst, limits).filter(|it| it.from_tape.is_none() || !rows.contains(&result));
                self.origins[result.index()] = again.unwrap_or_else(|| taped(result, &self.read));
            }
        }
    }

    /// The origin of the result of `inst`, if it should be computed again.
    fn again(&self, inst: &Inst, limits: &[usize]) -> Option<Origin> {
        let is_cheap = inst.op.is_view() || matches!(inst.op, Op::Gather | Op::Iota(_)) || inst.op.is_arithmetic();
        let len = self.source.ty(*inst.results.first().filter(|_| is_cheap && !limits.is_empty())?).len();
        let is_slow = matches!(inst.op, Op::Binary(Binary::Div) | Op::Unary(Unary::Sqrt));
        let (mut chain, mut from_tape, mut root) = (0, None, None);
        for &arg in &inst.args {
            let (origin, arg_len) = (self.origins[arg.index()], self.source.ty(arg).len());
            // Taping a few elements of a loop's array is cheaper than taping the array in order to read them again.
            if origin.needs_stack && arg_len > len.saturating_mul(element_count(&limits[origin.depth..])) {
                return None;
            }
            chain = chain.max(origin.chain.unwrap_or(0));
            if origin.depth == limits.len() {
                from_tape = from_tape.max(origin.from_tape.map(|steps| steps + usize::from(!inst.op.is_view())));
                root = match (root, origin.root) {
                    (Some(one), Some(other)) if one != other => return None,
                    (one, other) => one.or(other),
                };
            }
        }
        let pays = chain < MAX_CHAIN && from_tape.is_none_or(|steps| steps <= MAX_CHAIN_FROM_TAPE && !is_slow);
        let needs_stack = from_tape.is_some() && element_count(limits) > 1;
        pays.then_some(Origin { depth: limits.len(), chain: Some(chain + 1), needs_stack, from_tape, root })
    }
}
