//! Drops what reaches neither a result nor a check, down to single results of branches and single states of loops.

use super::{Block, Function, Inst, InstId, Op, Value, ValueInfo};
use crate::Result;

/// This runs after every pass. Types and ranges stay as they are, so it copies them and does not trace again.
pub(crate) fn drop_dead_code(function: &Function) -> Result<Function> {
    let mut prune = Prune {
        source: function,
        live: live_values(function),
        renamed: vec![Value(u32::MAX); function.value_count()],
        values: Vec::with_capacity(function.values.len()),
        insts: Vec::with_capacity(function.insts.len()),
    };
    let body = prune.block(&function.body, None);
    Ok(Function { name: function.name.clone(), body, values: prune.values, insts: prune.insts })
}

/// A parameter of a loop is live together with the result in its position, since either needs the state to be carried.
fn live_values(function: &Function) -> Vec<bool> {
    let mut origins: Vec<Option<(&Inst, usize)>> = vec![None; function.value_count()];
    let mut pending = function.body.results.clone();
    function.walk(&function.body, &mut |inst| {
        let params = inst.regions.iter().flat_map(|region| region.params.iter().enumerate());
        for (position, value) in inst.results.iter().enumerate().chain(params) {
            origins[value.index()] = Some((inst, position));
        }
        if inst.has_effects {
            add_essentials(inst, &mut pending);
        }
    });
    let mut live = vec![false; function.value_count()];
    while let Some(value) = pending.pop() {
        let is_new = !std::mem::replace(&mut live[value.index()], true);
        let Some((inst, k)) = origins[value.index()].filter(|_| is_new) else { continue };
        add_essentials(inst, &mut pending);
        if matches!(inst.op, Op::Loop { .. } | Op::If) {
            pending.extend(inst.regions.iter().map(|region| region.results[k]));
        }
        if matches!(inst.op, Op::Loop { .. }) && k < inst.args.len() {
            pending.extend([inst.args[k], inst.regions[0].params[k], inst.results[k]]);
        }
    }
    live
}

/// What `inst` needs if it runs at all.
fn add_essentials(inst: &Inst, needed: &mut Vec<Value>) {
    match inst.op {
        Op::Loop { .. } => needed.push(inst.results[0]),
        Op::If => needed.extend(&inst.args),
        _ => needed.extend(inst.args.iter().chain(inst.regions.iter().flat_map(|region| &region.results))),
    }
}

struct Prune<'f> {
    source: &'f Function,
    live: Vec<bool>,
    renamed: Vec<Value>,
    values: Vec<ValueInfo>,
    insts: Vec<Inst>,
}

/// For a loop or a branch, which of its results stay. The arguments, parameters and yields in their positions follow.
type Kept<'a> = Option<&'a [bool]>;

fn kept<'a>(values: &'a [Value], kept: Kept<'a>) -> impl Iterator<Item = Value> + 'a {
    values.iter().enumerate().filter(move |&(k, _)| kept.is_none_or(|kept| kept[k])).map(|(_, &value)| value)
}

impl Prune<'_> {
    fn define(&mut self, values: &[Value], keep: Kept, definition: Option<InstId>) -> Vec<Value> {
        let define = |value: Value| {
            self.renamed[value.index()] = Value(self.values.len() as u32);
            self.values.push(ValueInfo { definition, ..self.source.values[value.index()].clone() });
            self.renamed[value.index()]
        };
        kept(values, keep).map(define).collect()
    }

    fn rename(&self, values: &[Value], keep: Kept) -> Vec<Value> {
        kept(values, keep).map(|value| self.renamed[value.index()]).collect()
    }

    fn block(&mut self, block: &Block, keep: Kept) -> Block {
        let first_own = self.values.len();
        let params = self.define(&block.params, keep, None);
        let insts: Vec<InstId> = self.source.insts(block).filter_map(|inst| self.inst(inst)).collect();
        let results = self.rename(&block.results, keep);
        let used = insts.iter().flat_map(|id| self.insts[id.0 as usize].uses()).chain(results.iter().copied());
        let mut captures: Vec<Value> = used.filter(|value| value.index() < first_own).collect();
        captures.sort_unstable();
        captures.dedup();
        Block { params, insts, results, captures, strategy: block.strategy }
    }

    fn inst(&mut self, inst: &Inst) -> Option<InstId> {
        let live = inst.results.iter().map(|result| self.live[result.index()]);
        if !inst.has_effects && !live.clone().any(|is_live| is_live) {
            return None;
        }
        let keep: Option<Vec<bool>> = matches!(inst.op, Op::Loop { .. } | Op::If).then(|| live.collect());
        let keep = keep.as_deref();
        let args = self.rename(&inst.args, keep.filter(|_| !matches!(inst.op, Op::If)));
        let regions = inst.regions.iter().map(|region| self.block(region, keep)).collect();
        let id = InstId(self.insts.len() as u32);
        let results = self.define(&inst.results, keep, Some(id));
        self.insts.push(Inst { op: inst.op.clone(), args, regions, results, ..*inst });
        Some(id)
    }
}
