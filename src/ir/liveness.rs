//! Finds where each value is read for the last time. An array that dies at an update can be updated in place.

use super::{Block, Function, Inst, InstId, Op, Value};

pub(crate) struct LastUses(Vec<Vec<Value>>);

impl LastUses {
    pub(crate) fn of(function: &Function) -> LastUses {
        let mut uses = LastUses(vec![vec![]; function.insts.len()]);
        uses.walk(function, &function.body, &[], &mut vec![false; function.value_count()]);
        uses
    }

    /// The instructions of `block`, each with the values that nothing reads after it.
    ///
    /// A value that a loop's body captures never dies inside it. One that dies at an `if` also dies within each arm.
    pub(crate) fn insts<'a>(
        &'a self,
        function: &'a Function,
        block: &'a Block,
    ) -> impl Iterator<Item = (&'a Inst, &'a [Value])> {
        function.insts(block).zip(&block.insts).map(|(inst, id)| (inst, &self.0[id.0 as usize][..]))
    }

    /// Walks backwards from the end of `block`, where its results and `kept` are live. Leaves `live` as it found it.
    fn walk(&mut self, function: &Function, block: &Block, kept: &[Value], live: &mut [bool]) {
        let mut marked = mark(block.results.iter().chain(kept).copied(), live);
        for &InstId(id) in block.insts.iter().rev() {
            let inst = &function.insts[id as usize];
            for region in &inst.regions {
                self.walk(function, region, if inst.op == Op::If { &[] } else { &region.captures }, live);
            }
            let dying = mark(inst.uses(), live);
            marked.extend(&dying);
            self.0[id as usize] = dying;
        }
        marked.iter().for_each(|value| live[value.index()] = false);
    }
}

/// Marks `values` live, and gives those that were not.
fn mark(values: impl Iterator<Item = Value>, live: &mut [bool]) -> Vec<Value> {
    values.filter(|value| !std::mem::replace(&mut live[value.index()], true)).collect()
}
