//! An estimate of what a function costs to run, from its operations alone, so that it is the same on every machine.

use super::{Block, Function, Inst, Op, Value};

/// The iterations that are assumed of a loop whose length is not known.
const TYPICAL_TRIPS: usize = 32;
/// Nothing tells what a user's function costs.
const CUSTOM_WORK: usize = 2048;

impl Function {
    /// Roughly, the additions that one run is worth.
    pub(crate) fn work(&self) -> usize {
        self.work_of(&self.body)
    }

    fn work_of(&self, block: &Block) -> usize {
        let of_inst = |inst: &Inst| {
            let largest = |values: &[Value]| values.iter().map(|&value| self.ty(value).len()).max().unwrap_or(1);
            let inside = inst.regions.iter().map(|region| self.work_of(region)).max().unwrap_or(0);
            match &inst.op {
                Op::Const(_) | Op::Data(_) | Op::Iota(_) => 0,
                Op::Loop { limit } => {
                    inside.saturating_mul(self.static_trips(inst).unwrap_or(TYPICAL_TRIPS.min(*limit)))
                }
                Op::If => inside,
                Op::Call(callee) => callee.work(),
                Op::Gather => largest(&inst.results),
                Op::Scatter(_) | Op::UpdateSlice(..) => largest(&inst.args[1..]),
                Op::Custom(_) => CUSTOM_WORK,
                // Wide kernels take two terms in the time of one addition.
                Op::Dot => largest(&inst.results).saturating_mul(self.ty(inst.args[1]).shape[0]) / 2,
                op if op.is_view() => 0,
                op if op.is_arithmetic() || matches!(op, Op::Reduce(..) | Op::Check(_)) => largest(&inst.args),
                _ => largest(&inst.args).saturating_mul(8),
            }
        };
        self.insts(block).map(of_inst).fold(1, usize::saturating_add)
    }
}
