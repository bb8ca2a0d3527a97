//! Loops whose iterations may run on threads.

use std::borrow::Cow;

use super::{trace, Block, Env, Function, Inst, Op, Options, Region, Replay, Strategy, Value};
use crate::Result;

/// A row of at least this many elements, such as a block's share of the data, is worth treating as an array of its own.
pub(crate) const LONG_ROW: usize = 128;

impl Function {
    /// Whether `inst` is a loop that asks for threads and can have them: its length is known, and it has no state
    /// and no collective.
    pub(crate) fn runs_in_parallel(&self, inst: &Inst) -> bool {
        self.static_trips(inst).is_some()
            && inst.regions[0].strategy == Strategy::Parallel
            && inst.args.len() == 1
            && self.collectives_of(inst).is_empty()
    }
}

/// Moves hoisted broadcasts back into the parallel loops that use them. Such a loop is made a function, and neither an
/// argument nor its adjoint should be larger than what it repeats.
pub(crate) fn sink_broadcasts(function: &Function) -> Result<Cow<'_, Function>> {
    let mut has_any = false;
    function.walk(&function.body, &mut |inst| has_any |= function.runs_in_parallel(inst));
    if !has_any {
        return Ok(Cow::Borrowed(function));
    }
    Ok(Cow::Owned(super::drop_dead_code(&Sink(Env::new(function)).run(Options::default())?)?))
}

struct Sink<'f>(Env<'f>);

impl<'f> Replay<'f> for Sink<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.0
    }

    fn region(&mut self, owner: &Inst, block: &'f Block) -> Region {
        let source = self.0.source;
        let limit = if let Op::Loop { limit } = owner.op { Some(limit) } else { None };
        let captured = block.captures.iter().filter_map(|&value| source.definition(value));
        let sunk: Vec<&Inst> =
            captured.filter(|inst| matches!(inst.op, Op::Broadcast(_)) && source.runs_in_parallel(owner)).collect();
        let values: Vec<Value> = sunk.iter().map(|inst| inst.results[0]).collect();
        let outside = self.0.all(&values);
        let region = trace::region(&source.types(&block.params), limit, |params| {
            sunk.iter().for_each(|inst| self.copy(inst));
            self.inline(block, params)
        });
        self.0.set_all(&values, &outside);
        region.with_strategy(block.strategy)
    }
}
