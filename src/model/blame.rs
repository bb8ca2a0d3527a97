//! Finds an address for faults that lie outside every site: that of the first site which the faulty value reaches.

use rustc_hash::FxHashMap;

use super::flow::{Flow, Marks};
use super::graph::Graph;
use crate::ir::{unravel, Block, Check, Dtype, Function, Inst, Op, Shared, Value};
use crate::{Error, ErrorKind, Result};

/// The statement that a check is reported under.
#[derive(Clone, Copy)]
pub(super) struct Blame {
    pub statement: usize,
    /// How many of its loop indices are known at the check.
    pub depth: usize,
}

/// Refuses data that holds a NaN, and blames each check outside a site that guards a value which reaches one.
pub(super) fn assign(function: &Function, graph: &Graph, flow: &Flow) -> Result<FxHashMap<Shared<Check>, Blame>> {
    let statements = graph.statements.iter().enumerate();
    let first = flow.upstream(statements.flat_map(|(at, statement)| statement.inputs().map(move |value| (value, at))));
    refuse_nan(function, graph, &first)?;
    let (next, passed) = (vec![None; function.value_count()], graph.statements.len());
    let mut sweep = Sweep { function, graph, first, next, passed, indices: vec![], blames: FxHashMap::default() };
    sweep.block(&function.body);
    Ok(sweep.blames)
}

fn refuse_nan(function: &Function, graph: &Graph, first: &Marks<usize>) -> Result<()> {
    for inst in function.insts(&function.body) {
        let Op::Data(data) = &inst.op else { continue };
        let (stored, is_nan) = (data.stored_transpose().unwrap_or(data), |bits: u64| f64::from_bits(bits).is_nan());
        if data.ty().dtype != Dtype::F64 || !stored.words().iter().copied().any(is_nan) {
            continue;
        }
        let flat = data.elements().position(|x| is_nan(x.bits)).expect("a transpose has the same elements");
        let (position, shape) = (unravel(flat, data.shape()), data.shape());
        let message = format!("the data is NaN at position {position:?} of an array of shape {shape:?}");
        let error = Error::new(ErrorKind::Data, message).at(inst.location);
        return Err(match first.get(inst.results[0]) {
            Some(statement) => error.for_address(&graph.sites[graph.statements[statement].site].path),
            None => error,
        });
    }
    Ok(())
}

/// Walks backwards. One index may serve several arrays, so a check follows the use of its value that comes next.
struct Sweep<'f> {
    function: &'f Function,
    graph: &'f Graph,
    /// The first statement that each value reaches.
    first: Marks<usize>,
    /// The first statement that each value reaches through its next use.
    next: Vec<Option<usize>>,
    /// The statements from this one on come later.
    passed: usize,
    /// The indices of the loops around the current instruction.
    indices: Vec<Value>,
    blames: FxHashMap<Shared<Check>, Blame>,
}

impl Sweep<'_> {
    fn block(&mut self, block: &Block) {
        for inst in self.function.insts(block).rev() {
            if let Op::Check(check) = &inst.op {
                self.blames.extend(self.blame(inst).map(|blame| (check.clone(), blame)));
            } else if let Some(position) = self.graph.position_of(inst) {
                self.passed = position;
                let inputs = inst.uses().skip(self.graph.statements[position].depth);
                inputs.for_each(|value| self.next[value.index()] = Some(position));
            } else {
                for region in &inst.regions {
                    let outer = self.indices.len();
                    self.indices.extend(region.params.first());
                    self.block(region);
                    self.indices.truncate(outer);
                }
                if let Some(position) = inst.results.iter().filter_map(|&result| self.first.get(result)).min() {
                    inst.args.iter().for_each(|value| self.next[value.index()] = Some(position));
                }
            }
        }
    }

    fn blame(&self, check: &Inst) -> Option<Blame> {
        let function = self.function;
        let before_broadcast = |&value: &Value| {
            function.definition(value).filter(|inst| matches!(inst.op, Op::Broadcast(_))).map(|inst| inst.args[0])
        };
        let guarded = || {
            let values = check.args[1..].iter().chain(&check.args[..1]);
            values
                .flat_map(|&value| std::iter::successors(Some(value), before_broadcast))
                .filter(|&value| function.constant(value).is_none())
        };
        let statement = guarded()
            .find_map(|value| self.next[value.index()])
            .or_else(|| guarded().find_map(|value| self.first.get(value)))?;
        // An earlier statement is reached in a later iteration, under another index.
        let target = &self.graph.statements[statement];
        let indices = if statement >= self.passed { &target.inst.args[..target.depth] } else { &[] };
        let known = |&&index: &&Value| function.constant(index).is_some() || self.indices.contains(&index);
        Some(Blame { statement, depth: indices.iter().take_while(known).count() })
    }
}
