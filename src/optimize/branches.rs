//! Turns the cheap branches of a loop into selects, so that the loop can become array code.
//!
//! Both arms then run. That is safe because only a check can fail, and one in an arm holds wherever the arm is not taken.

use rustc_hash::FxHashSet;

use crate::ir::rules::{fired, Rewritten};
use crate::ir::{trace, Binary, Block, Env, Function, Inst, Node, Op, Options, Replay, Value};
use crate::Result;

/// The most operations in both arms, and the most elements in a result of one.
const MAX_OPERATIONS: usize = 96;
const MAX_ELEMENTS: usize = 32;
/// A shorter loop gains nothing as array code.
const MIN_TRIPS: usize = 8;

/// `None` if no branch suits.
pub(super) fn flatten(function: &Function, options: Options) -> Result<Option<Function>> {
    let (mut carried, mut chosen) = (FxHashSet::default(), FxHashSet::default());
    function.walk(&function.body, &mut |inst| {
        let is_long = function.static_trips(inst).is_some_and(|trips| trips >= MIN_TRIPS);
        let Some(body) = inst.regions.first().filter(|body| is_long && !body.strategy.keeps_the_loop()) else { return };
        let mut own: FxHashSet<Value> = body.params[1..].iter().copied().collect();
        function.walk(body, &mut |inner| {
            if inner.uses().any(|value| own.contains(&value)) {
                own.extend(&inner.results);
            }
        });
        let suits = |inner: &&Inst| inner.op == Op::If && is_cheap(function, inner, &own);
        chosen.extend(function.insts(body).filter(suits).map(std::ptr::from_ref));
        carried.extend(own);
    });
    if chosen.is_empty() {
        return Ok(None);
    }
    Flatten { env: Env::new(function), chosen, carried, running: FxHashSet::default(), taken: None }
        .run(options)
        .map(Some)
}

/// Whether all that `branch` does with the loop's state is arithmetic. The rest of it can leave the loop.
fn is_cheap(function: &Function, branch: &Inst, carried: &FxHashSet<Value>) -> bool {
    let mut insts = vec![branch];
    branch.regions.iter().for_each(|arm| function.walk(arm, &mut |inst| insts.push(inst)));
    let suits = |inst: &&Inst| {
        let reads_state = inst.args.iter().any(|arg| carried.contains(arg));
        let can_leave = inst.op.is_elementwise()
            || inst.op.is_view()
            || matches!(inst.op, Op::If | Op::Gather | Op::Reduce(..) | Op::Dot | Op::Concat { .. } | Op::Check(_));
        (if reads_state { inst.op.is_arithmetic() } else { can_leave })
            && inst.results.iter().all(|&result| function.ty(result).len() <= MAX_ELEMENTS)
    };
    insts.len() <= MAX_OPERATIONS && insts.iter().all(suits)
}

struct Flatten<'f> {
    env: Env<'f>,
    chosen: FxHashSet<*const Inst>,
    /// The values that depend on the state of a loop, and what they have become.
    carried: FxHashSet<Value>,
    running: FxHashSet<Node>,
    /// Inside an arm, where it is taken.
    taken: Option<Node>,
}

impl<'f> Flatten<'f> {
    fn arm(&mut self, arm: &'f Block, condition: Node) -> Vec<Node> {
        let outer = self.taken;
        self.taken = Some(outer.map_or(condition, |outer| outer & condition));
        let results = self.inline(arm, &[]);
        self.taken = outer;
        results
    }

    /// `total`, then what it was before each term that `op` merged into it, with all the terms since.
    fn history(&self, op: Binary, total: Node) -> Vec<(Node, Option<Node>)> {
        let mut history = vec![(total, None)];
        while let Some((Op::Binary(found), args)) = history[history.len() - 1].0.definition() {
            let (before, term) = match [0, 1].map(|k| self.running.contains(&args[k])) {
                _ if history.len() > MAX_OPERATIONS => break,
                [true, false] if found == op => (args[0], args[1]),
                [false, true] if found == op => (args[1], args[0]),
                [true, false] if (found, op) == (Binary::Sub, Binary::Add) => (args[0], -args[1]),
                _ => break,
            };
            let since: Option<Node> = history[history.len() - 1].1;
            history.push((before, Some(since.map_or(term, |since| term.binary(op, since)))));
        }
        history
    }

    /// Selects among the terms of an accumulator, and not among its totals, so that it stays one.
    fn merged(&self, condition: Node, yes: Node, no: Node) -> Node {
        let accumulated = [Binary::Add, Binary::And, Binary::Or, Binary::Min, Binary::Max].into_iter().find_map(|op| {
            let (identity, other) = (Node::from(op.identity(yes.dtype())?), self.history(op, no));
            self.history(op, yes).into_iter().find_map(|(total, terms)| {
                let &(_, other_terms) = other.iter().find(|&&(other, _)| other == total && yes != no)?;
                Some(total.binary(op, condition.select(terms.unwrap_or(identity), other_terms.unwrap_or(identity))))
            })
        });
        accumulated.by("select among terms").unwrap_or_else(|| condition.select(yes, no).by("branch as select"))
    }
}

impl<'f> Replay<'f> for Flatten<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        self.running.extend(inst.args.iter().filter(|arg| self.carried.contains(arg)).map(|&arg| self.env.get(arg)));
        let mut args = self.env.all(&inst.args);
        match (&inst.op, self.taken) {
            (Op::If, taken) if taken.is_some() || self.chosen.contains(&std::ptr::from_ref(inst)) => {
                let (yes, no) = (self.arm(&inst.regions[0], args[0]), self.arm(&inst.regions[1], !args[0]));
                trace::locate(inst.location);
                let results: Vec<Node> =
                    yes.into_iter().zip(no).map(|(yes, no)| self.merged(args[0], yes, no)).collect();
                self.env.set_all(&inst.results, &results);
            }
            (Op::Check(_), Some(taken)) => {
                fired("guarded check");
                args[0] = args[0] | !taken;
                trace::emit(inst.op.clone(), &args, vec![]);
            }
            _ => self.copy(inst),
        }
        self.running.extend(inst.results.iter().filter(|it| self.carried.contains(it)).map(|&it| self.env.get(it)));
    }
}
