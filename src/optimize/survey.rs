//! Notes what was hoisted and what became of each loop, by comparing a function with its optimised form.

use rustc_hash::{FxHashMap, FxHashSet};

use super::journal::{is_on, note, Topic};
use crate::ir::{Block, Function, Inst, Location, Op, Strategy, Value};
use crate::model::Rewrite;

pub(super) fn compare(written: &Function, optimized: &Function) {
    let mut survey = Survey { function: written, levels: FxHashMap::default(), hoisted: vec![], loops: vec![] };
    survey.block(&written.body, 1);
    for run in survey.hoisted.chunk_by(|a, b| a == b) {
        let (count, (location, is_data)) = (run.len(), run[0]);
        let (plural, verb) = if count == 1 { ("", "is") } else { ("s", "are") };
        let text = match is_data {
            true => format!("{count} operation{plural} on data alone {verb} done once, while compiling"),
            false => format!("{count} operation{plural} that no iteration changes {verb} done before the loop"),
        };
        note(Topic::Hoisted, location, text);
    }

    let mut left = vec![];
    optimized.walk(&optimized.body, &mut |inst| left.extend(is_loop(inst).then_some(inst)));
    for inst in &left {
        note(Topic::ScalarLoop, inst.location, why_it_stays(optimized, inst));
    }
    let has_stayed: FxHashSet<Location> = left.iter().map(|inst| inst.location).collect();
    for inst in survey.loops.iter().filter(|inst| !has_stayed.contains(inst.location)) {
        note(Topic::Rewritten(Rewrite::Vectorize), inst.location, "the loop has become array code".into());
    }
}

fn is_loop(inst: &Inst) -> bool {
    matches!(inst.op, Op::Loop { .. })
}

fn is_work(inst: &Inst) -> bool {
    !inst.op.is_view() && !matches!(inst.op, Op::Const(_) | Op::Data(_) | Op::Iota(_) | Op::WithSlopes)
}

struct Survey<'f> {
    function: &'f Function,
    /// 0 for data, 1 for what varies only from call to call, and one more for each loop with which a value varies.
    levels: FxHashMap<Value, usize>,
    /// Each with whether it is of data alone.
    hoisted: Vec<(Location, bool)>,
    loops: Vec<&'f Inst>,
}

impl<'f> Survey<'f> {
    fn block(&mut self, block: &'f Block, level: usize) {
        self.levels.extend(block.params.iter().map(|&param| (param, level)));
        for inst in self.function.insts(block) {
            let own = inst.uses().map(|value| self.levels[&value]).max().unwrap_or(0);
            self.levels.extend(inst.results.iter().map(|&result| (result, own)));
            let is_on_arrays = inst.uses().any(|value| self.function.ty(value).len() > 1);
            let is_hoisted = match own {
                0 => is_on_arrays || is_loop(inst),
                _ => own < level && !inst.has_effects && !matches!(inst.op, Op::Custom(_)),
            };
            if is_hoisted && is_work(inst) {
                self.hoisted.push((inst.location, own == 0));
            }
            if own > 0 {
                self.loops.extend(is_loop(inst).then_some(inst));
                inst.regions.iter().for_each(|region| self.block(region, level + usize::from(is_loop(inst))));
            }
        }
    }
}

fn why_it_stays(function: &Function, inst: &Inst) -> String {
    let body = &inst.regions[0];
    let obstacle = function.insts(body).find_map(|inner| {
        let what = match inner.op {
            Op::If => "an `if` whose arms cannot both be run",
            Op::Loop { .. } => "a loop that stays one",
            Op::Custom(_) => "a custom operation",
            Op::Cholesky | Op::Lu | Op::Eigen => "a factorisation",
            _ => return None,
        };
        Some(format!("it holds {what}, at line {}", inner.location.line()))
    });
    let reason = match body.strategy {
        _ if !is_on(Rewrite::Vectorize) => "`Rewrite::Vectorize` is off".into(),
        Strategy::Parallel => "its blocks run on threads".into(),
        strategy if strategy.keeps_the_loop() => "it is checkpointed".into(),
        _ if function.static_trips(inst).is_none() => "its number of iterations is known only when it runs".into(),
        _ => obstacle.unwrap_or_else(|| match inst.args.len() {
            1 => "its arrays are too large to hold for all iterations at once".into(),
            _ => {
                let count = function.insts(body).filter(|inner| is_work(inner)).count();
                format!("each iteration needs the one before; the chain between them is {count} operations long")
            }
        }),
    };
    format!("the loop stays one, since {reason}")
}
