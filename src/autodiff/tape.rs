//! Makes the values inside regions reachable from outside, where the reverse sweep can read them.

use crate::ir::{branch_on, trace, Block, Env, Function, Inst, Node, Op, Options, Replay, Step, Strategy};
use crate::Result;

/// Gives each loop a stack, and each branch a result, for every value of its regions. Calls are inlined. A loop whose
/// iterations will be run again stacks only its state.
pub(super) fn expose(function: &Function, keeps_checks: bool) -> Result<Function> {
    Expose { env: Env::new(function), defined: vec![], keeps_checks }.run(Options::default())
}

struct Expose<'f> {
    env: Env<'f>,
    /// The values of the blocks that are being traced, innermost last.
    defined: Vec<Node>,
    keeps_checks: bool,
}

impl<'f> Expose<'f> {
    /// The results of `block`, and every value that it defines.
    fn block(&mut self, block: &'f Block, args: &[Node]) -> (Vec<Node>, Vec<Node>) {
        let start = self.defined.len();
        self.defined.extend(args);
        let results = self.inline(block, args);
        (results, self.defined.split_off(start))
    }

    fn expose_loop(&mut self, inst: &'f Inst, limit: usize) -> Vec<Node> {
        let (args, body) = (self.env.all(&inst.args), &inst.regions[0]);
        let runs_again = body.strategy == Strategy::Recomputed || self.env.source.runs_in_parallel(inst);
        let looped = body.strategy.repeat(args[0], limit, &args[1..], |index, state| {
            let params = [&[index], state].concat();
            let (results, defined) = match runs_again {
                true if self.keeps_checks => (self.env.inline(body, &params), state.to_vec()),
                true => (Unchecked(&mut self.env).inline(body, &params), state.to_vec()),
                false => self.block(body, &params),
            };
            trace::locate(inst.location);
            Step {
                again: results[0],
                state: results[1..args.len()].to_vec(),
                rows: [&results[args.len()..], &defined].concat(),
            }
        });
        [vec![looped.trips], looped.state, looped.stacks].concat()
    }

    /// Each arm yields zeros in place of the other's values.
    fn expose_branch(&mut self, inst: &'f Inst) -> Vec<Node> {
        let mut defined = [vec![], vec![]];
        let arms = [0, 1].map(|side| {
            trace::region(&[], None, |_| {
                let (results, own) = self.block(&inst.regions[side], &[]);
                defined[side] = own;
                results
            })
        });
        trace::locate(inst.location);
        let mut side = 0;
        let [yes, no] = arms.map(|arm| {
            let value = |owner: usize, node: Node| if owner == side { node } else { Node::zeros(&node.ty()) };
            let extra = || (0..2).flat_map(|owner| defined[owner].iter().map(move |&node| value(owner, node)));
            let arm = arm.extend(|results| results.iter().copied().chain(extra()).collect());
            side += 1;
            arm
        });
        branch_on(self.env.get(inst.args[0]), yes, no)
    }
}

impl<'f> Replay<'f> for Expose<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let results = match &inst.op {
            Op::Loop { limit } => self.expose_loop(inst, *limit),
            Op::Check(_) if !self.keeps_checks => return,
            Op::If => self.expose_branch(inst),
            Op::Call(callee) => {
                let mut inner = Expose { env: Env::new(callee), defined: vec![], ..*self };
                let results = inner.inline(&callee.body, &self.env.all(&inst.args));
                self.defined.extend(inner.defined);
                self.env.set_all(&inst.results, &results);
                return;
            }
            _ => {
                self.copy(inst);
                self.env.all(&inst.results)
            }
        };
        self.env.set_all(&inst.results, &results);
        self.defined.extend(results);
    }
}

/// Leaves out the checks, which the forward sweep has passed.
pub(super) struct Unchecked<'e, 'f>(pub &'e mut Env<'f>);

impl<'f> Replay<'f> for Unchecked<'_, 'f> {
    fn env(&mut self) -> &mut Env<'f> {
        self.0
    }

    fn inst(&mut self, inst: &'f Inst) {
        if !matches!(inst.op, Op::Check(_)) {
            self.copy(inst);
        }
    }
}
