//! Splits a loop of known length into array code before it, the recurrence itself, and array code after it.
//!
//! What depends only on the index goes before. What the next iteration does not need goes after, on stacked values;
//! that includes accumulators, which become reductions. A loop of independent iterations disappears altogether.

use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::{Batch, Batched};
use super::simplify::Simplify;
use crate::ir::rules::{fired, Rewritten};
use crate::ir::{trace, Binary, Block, Combine, Dtype, Function, Inst, Node, Op, Replay, Step, Value};

/// Past these sizes, an operation is efficient within one iteration, or too large to do for all of them at once.
const MAX_ROW: usize = 1024;
const MAX_BATCH: usize = 1 << 24;
/// An array this small may be copied for each iteration even where one element of it is read or written.
const TINY: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Before,
    Within,
    After,
    /// A step of an accumulator, which comes in as this argument.
    Accumulate(usize),
}

pub(super) struct Split<'f> {
    inst: &'f Inst,
    trips: usize,
    stages: Vec<(&'f Inst, Stage)>,
    /// The positions of the state that is still carried from one iteration to the next.
    carried: Vec<usize>,
}

impl<'f> Split<'f> {
    /// The split of `inst`, if it is a loop that gains from one.
    pub(super) fn of(source: &'f Function, inst: &'f Inst) -> Option<Split<'f>> {
        let (trips, body) = (source.static_trips(inst).filter(|&trips| trips > 1)?, &inst.regions[0]);
        if body.strategy.keeps_the_loop() {
            return None;
        }
        // Even scalars become arrays with a row for each iteration, which is too much unless the loop has one already.
        if trips > MAX_BATCH
            && inst.uses().chain(inst.results.iter().copied()).all(|it| source.ty(it).len() < trips / 2)
        {
            return None;
        }
        let analysis = Analysis { source, body, trips };
        let mut stages: Vec<(&Inst, Stage)> = source.insts(body).map(|inst| (inst, Stage::Within)).collect();
        let mut readers: FxHashMap<Value, Vec<Option<usize>>> = FxHashMap::default();
        // The index, and the values that can be computed from it before the loop.
        let mut early = FxHashSet::from_iter([body.params[0]]);
        for (at, (inst, stage)) in stages.iter_mut().enumerate() {
            inst.uses().for_each(|value| readers.entry(value).or_default().push(Some(at)));
            if inst.args.iter().all(|&arg| early.contains(&arg) || analysis.is_invariant(arg))
                && analysis.can_batch(inst, &early)
            {
                *stage = Stage::Before;
                early.extend(&inst.results);
            }
        }
        body.results.iter().for_each(|&result| readers.entry(result).or_default().push(None));

        let mut carried = vec![];
        for k in 1..inst.args.len() {
            match analysis.accumulation(k, &stages, &readers) {
                Some(steps) => steps.into_iter().for_each(|(at, position)| stages[at].1 = Stage::Accumulate(position)),
                None => carried.push(k),
            }
        }
        let mut needed: FxHashSet<Value> = carried.iter().map(|&k| body.results[k]).collect();
        for (inst, stage) in stages.iter_mut().rev().filter(|(_, stage)| *stage == Stage::Within) {
            if analysis.can_batch(inst, &early) && !inst.results.iter().any(|result| needed.contains(result)) {
                *stage = Stage::After;
            } else {
                needed.extend(inst.uses());
            }
        }

        let gains = stages
            .iter()
            .any(|&(inst, stage)| stage != Stage::Within && !(stage == Stage::Before && is_addressing(source, inst)));
        let vanishes = carried.is_empty() && stages.iter().all(|&(_, stage)| stage != Stage::Within);
        (gains || vanishes).then_some(Split { inst, trips, stages, carried })
    }

    pub(super) fn emit(&self, pass: &mut Simplify<'f>) -> Vec<Node> {
        let (inst, body) = (self.inst, &self.inst.regions[0]);
        let mut results = pass.env.all(&inst.args);
        let mut batch = Batch::new(self.trips, body.captures.iter().map(|&value| (value, pass.env.get(value))));
        batch.set(body.params[0], Batched::Rows(Node::iota(self.trips)));
        self.at(Stage::Before).for_each(|inst| batch.emit(inst));

        self.emit_recurrence(pass, &mut batch, &mut results);

        for k in (1..results.len()).filter(|k| !self.carried.contains(k)) {
            batch.set(body.params[k], Batched::Same(results[k]));
        }
        for &(inst, stage) in &self.stages {
            match stage {
                Stage::After => {
                    fired("computed after the recurrence");
                    batch.emit(inst)
                }
                Stage::Accumulate(position) => batch.accumulate(inst, position),
                Stage::Before | Stage::Within => {}
            }
        }
        for k in (1..results.len()).filter(|k| !self.carried.contains(k)) {
            results[k] = batch.get(body.results[k]).node();
        }
        results[0] = (self.trips as i64).into();
        results.extend(body.results[inst.args.len()..].iter().map(|&row| batch.rows(row)));
        results
    }

    fn at(&self, wanted: Stage) -> impl Iterator<Item = &'f Inst> + '_ {
        self.stages.iter().filter(move |(_, stage)| *stage == wanted).map(|(inst, _)| *inst)
    }

    /// Emits what stays a loop, which stacks every value that it defines; those that nothing reads are dropped later.
    fn emit_recurrence(&self, pass: &mut Simplify<'f>, batch: &mut Batch, results: &mut [Node]) {
        let (source, body) = (pass.env.source, &self.inst.regions[0]);
        let pick = |values: &[Value]| self.carried.iter().map(|&k| values[k]).collect::<Vec<_>>();
        let within = self.at(Stage::Within).flat_map(|inst| &inst.results);
        let stacked: Vec<Value> = pick(&body.params).into_iter().chain(within.copied()).collect();
        let initial = pass.env.all(&pick(&self.inst.args));
        let looped = body.strategy.repeat((self.trips as i64).into(), self.trips, &initial, |index, state| {
            pass.env.set(body.params[0], index);
            pass.env.set_all(&pick(&body.params), state);
            for &(inst, stage) in &self.stages {
                trace::locate(inst.location);
                match stage {
                    Stage::Before if !is_addressing(source, inst) => {
                        inst.results.iter().for_each(|&result| {
                            pass.env.set(result, batch.get(result).row(index).by("computed before the recurrence"))
                        });
                    }
                    Stage::Before | Stage::Within => pass.nested(|pass| pass.inst(inst)),
                    Stage::After | Stage::Accumulate(_) => {}
                }
            }
            trace::locate(self.inst.location);
            Step::next(pass.env.all(&pick(&body.results)), pass.env.all(&stacked))
        });
        self.carried.iter().zip(looped.state).for_each(|(&k, state)| results[k] = state);
        stacked.iter().zip(looped.stacks).for_each(|(&value, stack)| batch.set(value, Batched::Rows(stack)));
    }
}

/// Whether `inst` only finds or fetches elements, which costs no more inside a loop than reading its stored result.
fn is_addressing(source: &Function, inst: &Inst) -> bool {
    let is_integer = inst.results.first().is_some_and(|&result| source.ty(result).dtype == Dtype::I64);
    inst.op.is_view()
        || inst.op == Op::Gather
        || (is_integer && inst.op.is_arithmetic() && source.ty(inst.results[0]).is_scalar())
}

struct Analysis<'f> {
    source: &'f Function,
    body: &'f Block,
    trips: usize,
}

impl Analysis<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        self.body.captures.binary_search(&value).is_ok()
    }

    fn fits(&self, value: Value) -> bool {
        let len = self.source.ty(value).len();
        len <= 1 || (len <= MAX_ROW && len.saturating_mul(self.trips) <= MAX_BATCH)
    }

    /// Whether `inst` can run for all iterations at once, for no more work than it does in the loop.
    fn can_batch(&self, inst: &Inst, early: &FxHashSet<Value>) -> bool {
        let is_tiny = |value: Value| self.source.ty(value).len() <= TINY;
        let has_rule = match inst.op {
            Op::Gather | Op::Slice(_) => {
                self.is_invariant(inst.args[0]) || early.contains(&inst.args[0]) || is_tiny(inst.args[0])
            }
            Op::Scatter(_) | Op::UpdateSlice(..) => is_tiny(inst.args[0]),
            Op::Dot => {
                (0..2).any(|k| self.is_invariant(inst.args[k]) && self.source.ty(inst.args[1 - k]).shape.len() == 1)
            }
            Op::Solve { .. } => self.is_invariant(inst.args[0]) && self.source.ty(inst.args[1]).shape.len() == 1,
            Op::Concat { .. } | Op::Reduce(..) | Op::ArgSort | Op::Check(_) => true,
            ref op => op.is_elementwise() || op.is_view(),
        };
        has_rule && inst.args.iter().chain(&inst.results).all(|&value| self.is_invariant(value) || self.fits(value))
    }

    /// If state `k` is only ever added to, or otherwise merged into, the steps that do so and where each takes it.
    fn accumulation(
        &self,
        k: usize,
        stages: &[(&Inst, Stage)],
        readers: &FxHashMap<Value, Vec<Option<usize>>>,
    ) -> Option<Vec<(usize, usize)>> {
        let (mut value, mut steps, mut merges) = (self.body.params[k], vec![], vec![]);
        while let [Some(at)] = readers.get(&value)?[..] {
            let (inst, stage) = stages[at];
            let position = inst.args.iter().position(|&arg| arg == value).filter(|_| stage == Stage::Within)?;
            merges.push(match (&inst.op, position) {
                (Op::Binary(Binary::Sub), 0) => Some(Binary::Add),
                (&Op::Binary(op), _) if op.identity(self.source.ty(value).dtype).is_some() => Some(op),
                (Op::Scatter(combine), 0) | (Op::UpdateSlice(_, combine @ Combine::Add), 0) => combine.merge(),
                _ => return None,
            });
            if !inst.args.iter().all(|&arg| arg == value || self.fits(arg)) {
                return None;
            }
            steps.push((at, position));
            value = inst.results[0];
        }
        // Steps run one after another over all iterations, so they must commute.
        let commute = merges.len() <= 1 || merges.iter().all(|merge| merge.is_some() && *merge == merges[0]);
        (commute && value == self.body.results[k] && readers[&value].len() == 1).then_some(steps)
    }
}
