//! Replays a function through the rewrites, and simplifies its checks, branches and loops.

use super::vectorize::Split;
use rustc_hash::FxHashMap;

use super::fold;
use crate::ir::rules::{fired, Rewritten};
use crate::ir::{trace, Block, Env, Function, Inst, Node, Op, Options, Replay, Step};
use crate::Result;

/// A loop of at most this many iterations is written out, if that makes at most this many instructions.
const UNROLLED_TRIPS: usize = 3;
const UNROLLED_INSTS: usize = 120;

/// With `restructure`, loops are also vectorised, unrolled or run; that wants a function that is already simplified.
/// Gives whether any was.
pub(super) fn simplify(function: &Function, options: Options, restructure: bool) -> Result<(Function, bool)> {
    let mut pass = Simplify { env: Env::new(function), restructure, restructured: false, depth: 0 };
    let params = function.types(&function.body.params);
    let simplified = trace::function(&function.name, &params, options, |args| pass.inline(&function.body, args))?;
    Ok((simplified, pass.restructured))
}

pub(super) struct Simplify<'f> {
    pub env: Env<'f>,
    restructure: bool,
    restructured: bool,
    /// The number of regions around what is being emitted. Outside all of them, code is certain to run.
    depth: usize,
}

impl<'f> Simplify<'f> {
    /// Runs `inst` now if its inputs are known. A failure is an error now only if `inst` is certain to be reached.
    fn fold(&mut self, inst: &Inst) -> Option<Vec<Node>> {
        match fold::run(&self.env, inst)? {
            Ok(results) => Some(results),
            Err(error) => (self.depth == 0).then(|| vec![trace::fail(error)]),
        }
    }

    pub(super) fn nested<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        result
    }

    fn simplify_loop(&mut self, inst: &'f Inst, limit: usize) -> Vec<Node> {
        let (source, body, args) = (self.env.source, &inst.regions[0], self.env.all(&inst.args));
        let trips = source.static_trips(inst);
        if let Some(results) = self.restructure.then(|| self.restructure_loop(inst, trips)).flatten() {
            self.restructured = true;
            return results;
        }
        // A tighter limit makes the loop static, but would change the shape of its stacks.
        let has_stacks = inst.results.len() > args.len();
        let limit = if has_stacks { limit } else { limit.min(args[0].range().hi.max(0) as usize) };
        let is_unchanged = |k: usize| body.results[k] == body.params[k];
        let looped = body.strategy.repeat(args[0], limit, &args[1..], |index, state| {
            let params: Vec<Node> = [index]
                .into_iter()
                .chain((1..args.len()).map(|k| if is_unchanged(k) { args[k] } else { state[k - 1] }))
                .collect();
            let mut results = self.nested(|pass| pass.inline(body, &params));
            trace::locate(inst.location);
            let rows = results.split_off(args.len());
            Step { again: results[0], state: results.split_off(1), rows }
        });
        let state =
            (1..args.len()).map(|k| if is_unchanged(k) { args[k].by("unchanged state") } else { looped.state[k - 1] });
        // A value that is stacked twice needs one stack.
        let mut stacks = FxHashMap::default();
        let stacks = body.results[args.len()..]
            .iter()
            .zip(looped.stacks)
            .map(|(row, stack)| *stacks.entry(row).or_insert(stack));
        [trips.map_or(looped.trips, |trips| (trips as i64).into())].into_iter().chain(state).chain(stacks).collect()
    }

    fn restructure_loop(&mut self, inst: &'f Inst, trips: Option<usize>) -> Option<Vec<Node>> {
        let (source, body) = (self.env.source, &inst.regions[0]);
        let (mut size, mut inner_goes_first) = (0, false);
        source.walk(body, &mut |inner| {
            size += 1;
            inner_goes_first |= Split::of(source, inner).is_some();
        });
        let is_short =
            |trips| trips <= UNROLLED_TRIPS && trips * size <= UNROLLED_INSTS && !body.strategy.keeps_the_loop();
        match (trips, Split::of(source, inst)) {
            (Some(trips), _) if trips <= 1 || is_short(trips) => {
                Some(self.unroll(inst, body, trips).by("unrolled loop"))
            }
            _ if inner_goes_first => None,
            (_, Some(split)) => Some(split.emit(self).by("split loop")),
            // A loop that may end early can have stacks far larger than its work.
            _ if trips.is_none() && inst.results.len() > inst.args.len() => None,
            _ => self.fold(inst),
        }
    }

    fn unroll(&mut self, inst: &'f Inst, body: &'f Block, trips: usize) -> Vec<Node> {
        let mut carried = self.env.all(&inst.args);
        let mut stacks = vec![vec![]; inst.results.len() - carried.len()];
        for trip in 0..trips {
            carried[0] = (trip as i64).into();
            carried = self.inline(body, &carried);
            stacks
                .iter_mut()
                .zip(carried.split_off(inst.args.len()))
                .for_each(|(stack, row)| stack.push(row.spread(&[1], &[])));
        }
        carried[0] = (trips as i64).into();
        let join = |(rows, &stack): (Vec<Node>, _)| {
            if trips == 0 {
                Node::zeros(self.env.source.ty(stack)).by("stack of no rows")
            } else {
                Node::concat(&rows, 0)
            }
        };
        carried.into_iter().chain(stacks.into_iter().zip(&inst.results[inst.args.len()..]).map(join)).collect()
    }

    fn simplify_branch(&mut self, inst: &'f Inst) -> Vec<Node> {
        if let Some(holds) = self.env.get(inst.args[0]).range().only() {
            return self.inline(&inst.regions[usize::from(holds == 0)], &[]).by("settled branch");
        }
        self.nested(|pass| pass.copy(inst));
        // What both arms yield needs no branch.
        let [yes, no] = [0, 1].map(|side| &inst.regions[side].results);
        (0..yes.len())
            .map(|k| match yes[k] == no[k] {
                true => self.env.get(yes[k]).by("same in both arms"),
                false => self.env.get(inst.results[k]),
            })
            .collect()
    }
}

impl<'f> Replay<'f> for Simplify<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let results = match inst.op {
            Op::Check(_) if self.env.get(inst.args[0]).range().lo == 1 => return fired("proved check"),
            Op::Check(_) if self.fold(inst).is_some() => return,
            Op::Loop { limit } => self.simplify_loop(inst, limit),
            Op::If => self.simplify_branch(inst),
            _ => return self.copy(inst),
        };
        self.env.set_all(&inst.results, &results);
    }
}
