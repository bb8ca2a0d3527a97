//! Orders each block so that the array operations that can share one pass over their elements stand together.
//!
//! This is list scheduling. Whatever is ready and cannot be fused goes first. Then the smallest shape with ready
//! operations starts a group, which grows as far as it can. Large shapes thus wait longest, and a value and its gradient
//! meet in one pass over the data.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use super::scalars::into_scalars;
use crate::ir::{element_count, trace, Block, Env, Function, Inst, Node, Op, Options, Replay, Value, LONG_ROW};
use crate::Result;

/// Past this many operations, a group gains nothing and spills registers.
const MAX_GROUP: usize = 96;

pub(super) struct Schedule {
    pub function: Function,
    /// The group of the instruction that gives each value. The members of a group are adjacent.
    pub groups: FxHashMap<Value, usize>,
}

pub(super) fn schedule(function: &Function) -> Result<Schedule> {
    let in_scalars = into_scalars(function)?;
    let function = in_scalars.as_ref().unwrap_or(function);
    let mut scheduler = Scheduler { env: Env::new(function), groups: FxHashMap::default(), group_count: 0 };
    let params = function.types(&function.body.params);
    let function =
        trace::function(&function.name, &params, Options::default(), |args| scheduler.inline(&function.body, args))?;
    Ok(Schedule { function, groups: scheduler.groups })
}

/// The shape that `inst` sweeps one element at a time, if it can be part of a group.
pub(super) fn swept_shape<'f>(function: &'f Function, inst: &Inst) -> Option<&'f [usize]> {
    let shape = |value: Value| &function.ty(value).shape[..];
    let swept = match inst.op {
        _ if inst.op.is_elementwise() => shape(inst.results[0]),
        Op::Gather if is_row_in_place(function, inst) => &[],
        Op::Gather => shape(inst.results[0]),
        Op::Reduce(..) => shape(inst.args[0]),
        Op::Scatter(_) | Op::UpdateSlice(..) => shape(inst.args[1]),
        // A product with a vector sweeps the columns of the matrix, along which its rows are contiguous.
        Op::Dot => match (shape(inst.args[0]), shape(inst.args[1])) {
            ([_], matrix) | (matrix, [_]) => &matrix[1..],
            _ => &[],
        },
        _ => &[],
    };
    (!swept.is_empty()).then_some(swept)
}

/// Whether a gather picks one long row of data or of an argument. Those never change, so it is read where it lies.
fn is_row_in_place(function: &Function, inst: &Inst) -> bool {
    let is_fixed = match function.definition(inst.args[0]) {
        Some(source) => matches!(source.op, Op::Data(_)),
        None => function.body.params.contains(&inst.args[0]),
    };
    is_fixed && function.ty(inst.args[1]).is_scalar() && function.ty(inst.results[0]).len() >= LONG_ROW
}

/// Whether `inst` takes argument `k` one element at a time, in the order of its sweep.
pub(super) fn streams_in(function: &Function, inst: &Inst, k: usize) -> bool {
    let is_swept = swept_shape(function, inst) == Some(&function.ty(inst.args[k]).shape);
    is_swept
        && (k > 0 || inst.op.is_elementwise() || matches!(inst.op, Op::Reduce(..)))
        && (inst.op != Op::Dot || !streams_out(function, inst))
}

/// Whether each element of the result is complete as soon as the sweep has passed it.
pub(super) fn streams_out(function: &Function, inst: &Inst) -> bool {
    inst.op.is_elementwise()
        || (inst.op == Op::Gather && !is_row_in_place(function, inst))
        || (inst.op == Op::Dot && function.ty(inst.args[0]).shape.len() == 1)
}

struct Task<'f> {
    inst: &'f Inst,
    /// Earlier tasks, each with whether it may be in the same group.
    needs: Vec<(usize, bool)>,
    unblocks: Vec<usize>,
    waiting: usize,
    group: Option<usize>,
}

fn tasks<'f>(function: &'f Function, block: &'f Block) -> Vec<Task<'f>> {
    let mut tasks: Vec<Task> = vec![];
    let mut producers: FxHashMap<Value, usize> = FxHashMap::default();
    let mut readers: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
    let mut last_effect = None;
    for (at, inst) in function.insts(block).enumerate() {
        let mut needs = vec![];
        for (k, value) in inst.uses().enumerate() {
            if let Some(&producer) = producers.get(&value) {
                let streams =
                    k < inst.args.len() && streams_in(function, inst, k) && streams_out(function, tasks[producer].inst);
                needs.push((producer, streams));
            }
            let Some(array) = behind_views(function, value) else { continue };
            let readers = readers.entry(array).or_default();
            // An update can be in place only if the reads written before it also run before it.
            if inst.op == Op::If
                || matches!((&inst.op, k), (Op::Scatter(_) | Op::UpdateSlice(..), 0))
                || (matches!(inst.op, Op::Loop { .. }) && k < inst.args.len())
            {
                needs.extend(readers.drain(..).filter(|&reader| reader != at).map(|reader| (reader, false)));
            }
            readers.push(at);
        }
        if inst.has_effects {
            needs.extend(last_effect.replace(at).map(|earlier| (earlier, false)));
        }
        needs.iter().for_each(|&(earlier, _)| tasks[earlier].unblocks.push(at));
        producers.extend(inst.results.iter().map(|&result| (result, at)));
        tasks.push(Task { inst, waiting: needs.len(), needs, unblocks: vec![], group: None });
    }
    tasks
}

/// The array whose buffer `value` shows, if it could be updated in place.
fn behind_views(function: &Function, mut value: Value) -> Option<Value> {
    while let Some(view) =
        function.definition(value).filter(|inst| inst.op.is_view() && !function.ty(value).is_scalar())
    {
        value = view.args[0];
    }
    let is_data = function.definition(value).is_some_and(|inst| matches!(inst.op, Op::Data(_) | Op::Iota(_)));
    (!is_data && !function.ty(value).is_scalar()).then_some(value)
}

/// Tasks with nothing left to wait for, earliest first, by the size and shape that they sweep. `None` sorts first.
#[derive(Default)]
struct Ready<'f>(BTreeMap<Sweep<'f>, BinaryHeap<Reverse<usize>>>);

type Sweep<'f> = Option<(usize, &'f [usize])>;

impl<'f> Ready<'f> {
    fn push(&mut self, function: &'f Function, tasks: &[Task], at: usize) {
        let sweep = swept_shape(function, tasks[at].inst).map(|shape| (element_count(shape), shape));
        self.0.entry(sweep).or_default().push(Reverse(at));
    }

    fn pop(&mut self, sweep: Sweep<'f>) -> Option<usize> {
        let queue = self.0.get_mut(&sweep)?;
        let Reverse(at) = queue.pop()?;
        if queue.is_empty() {
            self.0.remove(&sweep);
        }
        Some(at)
    }
}

struct Scheduler<'f> {
    env: Env<'f>,
    groups: FxHashMap<Value, usize>,
    group_count: usize,
}

impl<'f> Replay<'f> for Scheduler<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inline(&mut self, block: &'f Block, args: &[Node]) -> Vec<Node> {
        let source = self.env.source;
        self.env.set_all(&block.params, args);
        let (mut tasks, mut ready) = (tasks(source, block), Ready::default());
        (0..tasks.len()).filter(|&at| tasks[at].waiting == 0).for_each(|at| ready.push(source, &tasks, at));
        while let Some(&sweep) = ready.0.keys().next() {
            self.group_count += 1;
            let group = sweep.map(|_| self.group_count);
            let (mut size, mut deferred) = (0, vec![]);
            while let Some(at) = (size < MAX_GROUP).then(|| ready.pop(sweep)).flatten() {
                if group.is_some()
                    && tasks[at].needs.iter().any(|&(earlier, streams)| !streams && tasks[earlier].group == group)
                {
                    deferred.push(at);
                    continue;
                }
                let inst = tasks[at].inst;
                self.copy(inst);
                self.groups.extend(group.map(|group| (self.env.get(inst.results[0]).value(), group)));
                (tasks[at].group, size) = (group, size + 1);
                for next in std::mem::take(&mut tasks[at].unblocks) {
                    tasks[next].waiting -= 1;
                    if tasks[next].waiting == 0 {
                        ready.push(source, &tasks, next);
                    }
                }
            }
            deferred.into_iter().for_each(|at| ready.push(source, &tasks, at));
        }
        self.env.all(&block.results)
    }
}
