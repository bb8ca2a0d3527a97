//! Drops what reaches neither a result nor a check, down to single results of branches and single states of loops.

use super::{trace, Block, Env, Function, Inst, Op, Options, Replay, Value};
use crate::Result;

pub(crate) fn drop_dead_code(function: &Function) -> Result<Function> {
    Prune { env: Env::new(function), live: live_values(function) }.run(Options::default())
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
            pending.extend(essentials(inst));
        }
    });
    let mut live = vec![false; function.value_count()];
    while let Some(value) = pending.pop() {
        let is_new = !std::mem::replace(&mut live[value.index()], true);
        let Some((inst, k)) = origins[value.index()].filter(|_| is_new) else { continue };
        pending.extend(essentials(inst));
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
fn essentials(inst: &Inst) -> Vec<Value> {
    match inst.op {
        Op::Loop { .. } => vec![inst.results[0]],
        Op::If => inst.args.clone(),
        _ => inst.args.iter().chain(inst.regions.iter().flat_map(|region| &region.results)).copied().collect(),
    }
}

struct Prune<'f> {
    env: Env<'f>,
    live: Vec<bool>,
}

impl<'f> Prune<'f> {
    fn prune_regions(&mut self, inst: &'f Inst) {
        let keep: Vec<bool> = inst.results.iter().map(|result| self.live[result.index()]).collect();
        let kept =
            |values: &[Value]| values.iter().zip(&keep).filter(|(_, &keep)| keep).map(|(&value, _)| value).collect();
        let (args, limit): (Vec<Value>, _) = match inst.op {
            Op::Loop { limit } => (kept(&inst.args), Some(limit)),
            _ => (inst.args.clone(), None),
        };
        let prune = |block: &'f Block| {
            let params = kept(&block.params);
            trace::region(&self.env.source.types(&params), limit, |nodes| {
                self.env.set_all(&params, nodes);
                self.inline(block, &[]);
                self.env.all(&kept(&block.results))
            })
            .with_strategy(block.strategy)
        };
        let regions = inst.regions.iter().map(prune).collect();
        trace::locate(inst.location);
        let results = trace::emit(inst.op.clone(), &self.env.all(&args), regions).unwrap_or_default();
        self.env.set_all(&kept(&inst.results), &results);
    }
}

impl<'f> Replay<'f> for Prune<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        match inst.op {
            _ if !inst.has_effects && !inst.results.iter().any(|result| self.live[result.index()]) => {}
            Op::Loop { .. } | Op::If => self.prune_regions(inst),
            _ => self.copy(inst),
        }
    }
}
