//! Writes the function that one device runs, by the shares that the analysis has found.

use rustc_hash::FxHashMap;

use super::analysis::{Analysis, Share};
use super::axes::{needs, Need};
use super::loops::row_axis;
use super::shard::{along, Shard, Sharded};
use crate::ir::{
    branch, drop_dead_code, trace, Block, Check, Dtype, Env, Evidence, Function, Inst, Node, Op, Options, Replay,
    Shared, Step, Tensor, Value,
};
use crate::Result;

/// How far back a request for some rows of a whole array goes, before the array is computed and then cut.
const MAX_DEPTH: usize = 256;

/// `(params…, parts…) -> results`, and the arrays whose parts it takes. `params` are the first of the analysed function,
/// and each result has the given share.
pub(super) fn function(
    analysis: &Analysis,
    params: &[Value],
    share: Share,
    shards: usize,
) -> Result<(Function, Vec<Sharded>)> {
    let (source, mut arrays) = (analysis.function, vec![Sharded::numbers(shards)]);
    // Tracing finds the arrays, and tracing again makes them parameters.
    loop {
        let (taken, mut types) = (arrays.len(), source.types(params));
        types.extend(arrays.iter().map(Sharded::part_type));
        let function = trace::function(&source.name, &types, Options::default(), |args| {
            let (env, parts) = (Env::new(source), &args[params.len()..]);
            let shard = Shard { number: parts[0].reshape(&[]), count: shards };
            let mut device = Device { analysis, env, shard, arrays: &mut arrays, parts, rows: FxHashMap::default() };
            device.env.set_all(params, args);
            device.body(&source.body, share)
        })?;
        if arrays.len() == taken {
            return Ok((drop_dead_code(&function)?, arrays));
        }
    }
}

struct Device<'a> {
    analysis: &'a Analysis<'a>,
    /// What this device holds of each value, except that data is whole.
    env: Env<'a>,
    shard: Shard,
    arrays: &'a mut Vec<Sharded>,
    parts: &'a [Node],
    /// The rows that have been taken of whole values, along an axis.
    rows: FxHashMap<(Value, usize), Node>,
}

impl<'a> Device<'a> {
    fn body(&mut self, body: &'a Block, share: Share) -> Vec<Node> {
        let (function, known) = (self.env.source, &self.analysis.known);
        self.set_data(&body.params);
        for inst in function.insts(body) {
            trace::locate(inst.location);
            match known.settles(inst) && !matches!(inst.op, Op::Broadcast(_) | Op::Iota(_)) {
                true => self.set_data(&inst.results),
                false if known.settles(inst) => self.env.copy(inst),
                false => self.inst(inst),
            }
        }
        body.results.iter().map(|&result| self.held(result, share)).collect()
    }

    fn set_data(&mut self, values: &[Value]) {
        for &value in values {
            if let Some(tensor) = self.analysis.known.stored(value) {
                self.env.set(value, Node::data(tensor.clone()));
            }
        }
    }

    /// The results of a region, with the shares of `like`.
    fn region(&mut self, block: &'a Block, args: &[Node], like: &[Value]) -> Vec<Node> {
        let outer = self.rows.clone();
        self.env.set_all(&block.params, args);
        for inst in self.env.source.insts(block) {
            trace::locate(inst.location);
            self.inst(inst);
        }
        let results = self.held_like(&block.results, like);
        self.rows = outer;
        results
    }

    fn held_like(&mut self, values: &[Value], like: &[Value]) -> Vec<Node> {
        values.iter().zip(like).map(|(&value, &like)| self.held(value, self.analysis.share(like))).collect()
    }

    /// A value with its own share, or a whole one with any.
    fn held(&mut self, value: Value, share: Share) -> Node {
        let node = self.env.get(value);
        match share {
            Share::Rows(axis) => self.rows_of(value, axis, MAX_DEPTH),
            // This is how a prior counts once. A flag may count any number of times.
            Share::Term if self.analysis.share(value) == Share::Whole && node.dtype() == Dtype::F64 => {
                self.shard.is_first().select(node, 0.0)
            }
            Share::Term | Share::Whole => node,
        }
    }

    fn rows_of(&mut self, value: Value, axis: usize, depth: usize) -> Node {
        let (function, known) = (self.env.source, &self.analysis.known);
        if self.analysis.share(value) != Share::Whole && !known.has(value) {
            return self.env.get(value);
        } else if let Some(&rows) = self.rows.get(&(value, axis)) {
            return rows;
        }
        let definition = function.definition(value).filter(|inst| depth > 0 && inst.regions.is_empty());
        let rows = match (known.stored(value), definition.and_then(|it| Some((it, needs(function, it, axis)?)))) {
            (Some(tensor), _) => self.part_of(tensor, axis),
            (None, Some((inst, needs))) => self.on_rows(inst, axis, &needs, depth - 1),
            (None, None) => self.shard.cut(self.env.get(value), axis),
        };
        self.rows.insert((value, axis), rows);
        rows
    }

    fn part_of(&mut self, tensor: &Tensor, axis: usize) -> Node {
        let array = Sharded { whole: tensor.clone(), axis, shards: self.shard.count };
        let (ty, first) = (array.part_type(), tensor.elements().next());
        if tensor.elements().all(|element| Some(element) == first) {
            return first.map_or_else(|| Node::zeros(&ty), |element| Node::from(element).broadcast(&ty.shape));
        }
        let position = self.arrays.iter().position(|other| *other == array).unwrap_or_else(|| {
            self.arrays.push(array);
            self.arrays.len() - 1
        });
        self.parts.get(position).copied().unwrap_or_else(|| Node::zeros(&ty))
    }

    fn part_shape(&self, value: Value, axis: usize) -> Vec<usize> {
        let mut shape = self.env.source.ty(value).shape.clone();
        shape[axis] = self.shard.len(shape[axis]);
        shape
    }

    /// The result of `inst` at this device's positions along `axis`.
    fn on_rows(&mut self, inst: &Inst, axis: usize, needs: &[Need], depth: usize) -> Node {
        let operand = |(&arg, &need): (&Value, &Need)| match need {
            Need::Along(axis) => self.rows_of(arg, axis, depth),
            Need::Whole => self.env.get(arg),
            Need::Counter(axis) => {
                let shape = self.part_shape(arg, axis);
                along(Node::iota(shape[axis]), &shape, axis)
            }
        };
        let args: Vec<Node> = inst.args.iter().zip(needs).map(operand).collect();
        trace::locate(inst.location);
        match &inst.op {
            Op::Reshape(_) => args[0].reshape(&self.part_shape(inst.results[0], axis)),
            Op::Broadcast(_) => args[0].broadcast(&self.part_shape(inst.results[0], axis)),
            Op::Check(check) => {
                let (shape, rows) = (args[0].shape(), self.env.source.ty(inst.args[0]).shape[axis]);
                let numbered = [args, vec![along(self.shard.row_numbers(rows), &shape, axis)]].concat();
                trace::emit(Op::Check(naming_rows(check, shape.len() - axis)), &numbered, vec![]);
                Node::POISON
            }
            op => Node::apply(op.clone(), &args),
        }
    }

    fn inst(&mut self, inst: &'a Inst) {
        let analysis = self.analysis;
        let results = match inst.op {
            _ if trace::failed() => return,
            _ if analysis.is_whole(inst) => return self.env.copy(inst),
            Op::If => branch(self.env.get(inst.args[0]), |side| {
                self.region(&inst.regions[usize::from(!side)], &[], &inst.results)
            }),
            Op::Loop { limit } if analysis.goes_by_row(inst) => self.loop_by_row(inst, limit),
            Op::Loop { limit } => self.repeat(inst, limit),
            _ => self.operation(inst),
        };
        self.env.set_all(&inst.results, &results);
    }

    fn operation(&mut self, inst: &Inst) -> Vec<Node> {
        let (function, analysis) = (self.env.source, self.analysis);
        let args: Vec<Node> = if let Some(terms) = analysis.linear(inst) {
            let share = |k: usize| if terms.contains(&k) { Share::Term } else { Share::Whole };
            inst.args.iter().enumerate().map(|(k, &arg)| self.held(arg, share(k))).collect()
        } else if let Some(axis) = analysis.along(inst) {
            return vec![self.on_rows(inst, axis, &needs(function, inst, axis).expect("it has a rule"), MAX_DEPTH)];
        } else {
            let masked = |(&arg, axis): (&Value, usize)| {
                let (rows, mask) = (self.rows_of(arg, axis, MAX_DEPTH), self.shard.mask(function.ty(arg).shape[axis]));
                match rows.dtype() {
                    Dtype::F64 => along(mask, &self.part_shape(arg, axis), axis).select(rows, 0.0),
                    _ => rows,
                }
            };
            inst.args.iter().zip(analysis.summed(inst).expect("the analysis has passed it")).map(masked).collect()
        };
        trace::locate(inst.location);
        trace::emit(inst.op.clone(), &args, vec![]).unwrap_or_default()
    }

    fn repeat(&mut self, inst: &'a Inst, limit: usize) -> Vec<Node> {
        let (body, carried) = (&inst.regions[0], inst.args.len());
        let start = self.held_like(&inst.args, &inst.results);
        let like = [&inst.results[..carried], &body.results[carried..]].concat();
        let looped = body.strategy.repeat(start[0], limit, &start[1..], |index, state| {
            let mut results = self.region(body, &[&[index], state].concat(), &like);
            trace::locate(inst.location);
            let rows = results.split_off(carried);
            Step { again: results[0], state: results.split_off(1), rows }
        });
        [vec![looped.trips], looped.state, looped.stacks].concat()
    }

    fn loop_by_row(&mut self, inst: &'a Inst, trips: usize) -> Vec<Node> {
        let (function, body, len) = (self.env.source, &inst.regions[0], self.shard.len(trips));
        let read = |&array: &Value| Some((array, row_axis(function, inst, array)?));
        let part = |(array, axis)| (array, (axis, self.rows_of(array, axis, MAX_DEPTH)));
        let parts: FxHashMap<Value, (usize, Node)> = body.captures.iter().filter_map(read).map(part).collect();
        let start = self.held_like(&inst.args[1..], &inst.results[1..]);
        let (numbers, mask) = (self.shard.row_numbers(trips), self.shard.mask(trips));
        let looped = body.strategy.repeat((len as i64).into(), len, &start, |index, totals| {
            let mut reader = RowReader { env: &mut self.env, parts: &parts, index };
            let results = reader.inline(body, &[&[numbers.gather(&[index])], totals].concat());
            trace::locate(inst.location);
            let (next, rows) = results[1..].split_at(totals.len());
            let is_real = mask.gather(&[index]);
            Step::next(
                next.iter().zip(totals).map(|(&next, &total)| is_real.select(next, total)).collect(),
                rows.to_vec(),
            )
        });
        [vec![(trips as i64).into()], looped.state, looped.stacks].concat()
    }
}

/// The same check, with the number of each row among all as a further value. The rows are the `back`th axis from the end.
fn naming_rows(check: &Shared<Check>, back: usize) -> Shared<Check> {
    let inner = check.clone();
    let describe = move |evidence: &Evidence| {
        let Evidence { mut values, mut element } = evidence.clone();
        let row = values.pop().expect("the number of the row").to_i64() as usize;
        element.iter_mut().rev().skip(back - 1).take(1).for_each(|index| *index = row);
        (inner.describe)(&Evidence { values, element })
    };
    Shared::new(Check { severity: check.severity, rank: check.rank, describe: Box::new(describe) })
}

/// Replays the body of a loop over rows, which reads `parts` at this device's own `index`.
struct RowReader<'r, 'f> {
    env: &'r mut Env<'f>,
    parts: &'r FxHashMap<Value, (usize, Node)>,
    index: Node,
}

impl<'f> Replay<'f> for RowReader<'_, 'f> {
    fn env(&mut self) -> &mut Env<'f> {
        self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let Some(&(axis, part)) = inst.args.first().and_then(|array| self.parts.get(array)) else {
            return self.copy(inst);
        };
        let mut indices = self.env.all(&inst.args[1..]);
        indices[axis] = self.index.broadcast(&indices[axis].shape());
        self.env.set(inst.results[0], part.gather(&indices));
    }
}
