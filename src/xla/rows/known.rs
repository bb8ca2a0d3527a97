//! Computes what depends on data alone, on all the rows at once. So `x - x.mean()` is data like any other.

use crate::ir::{evaluate, interpret, Function, Inst, Lifted, Op, Tensor, Value};
use crate::Result;

pub(super) struct Known<'f> {
    function: &'f Function,
    entries: Vec<Entry>,
}

#[derive(Clone)]
enum Entry {
    Varies,
    Stored(Tensor),
    /// It repeats a known array, and is written out only if it must be.
    Broadcast,
}

impl<'f> Known<'f> {
    pub(super) fn new(function: &'f Function) -> Known<'f> {
        Known { function, entries: vec![Entry::Varies; function.value_count()] }
    }

    pub(super) fn set(&mut self, value: Value, tensor: Tensor) {
        self.entries[value.index()] = Entry::Stored(tensor);
    }

    pub(super) fn has(&self, value: Value) -> bool {
        !matches!(self.entries[value.index()], Entry::Varies)
    }

    pub(super) fn stored(&self, value: Value) -> Option<&Tensor> {
        match &self.entries[value.index()] {
            Entry::Stored(tensor) => Some(tensor),
            Entry::Varies | Entry::Broadcast => None,
        }
    }

    /// Whether `inst` needs no code, since all that it reads is known.
    pub(super) fn settles(&self, inst: &Inst) -> bool {
        (!inst.results.is_empty() || inst.regions.is_empty()) && inst.uses().all(|value| self.has(value))
    }

    /// Runs an instruction that it [settles](Self::settles), and that is certain to be reached.
    pub(super) fn run(&mut self, inst: &Inst) -> Result<()> {
        let results = match &inst.op {
            Op::Broadcast(_) => {
                self.entries[inst.results[0].index()] = Entry::Broadcast;
                return Ok(());
            }
            Op::Check(check) => return check.run(&self.tensors(&inst.args)),
            Op::Call(callee) => interpret(callee, self.tensors(&inst.args))?,
            Op::Loop { .. } | Op::If => {
                let Lifted { function, captures } = self.function.lift_inst(inst);
                interpret(&function, self.tensors(&captures))?
            }
            _ => vec![self.evaluate(inst)],
        };
        inst.results.iter().zip(results).for_each(|(&result, tensor)| self.set(result, tensor));
        Ok(())
    }

    fn evaluate(&self, inst: &Inst) -> Tensor {
        evaluate(&inst.op, self.tensors(&inst.args), self.function.ty(inst.results[0]))
    }

    fn tensors(&self, values: &[Value]) -> Vec<Tensor> {
        let repeated = |value| self.evaluate(self.function.definition(value).expect("a broadcast gives it"));
        values.iter().map(|&value| self.stored(value).cloned().unwrap_or_else(|| repeated(value))).collect()
    }
}
