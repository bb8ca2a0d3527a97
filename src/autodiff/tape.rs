//! Makes the values inside regions reachable from outside, where the reverse sweep can read them.

use crate::ir::{branch_on, repeat, trace, Block, Env, Function, Inst, Node, Op, Options, Replay, Step};
use crate::Result;

/// Gives each loop a stack, and each branch a result, for every value of its regions. Calls are inlined.
pub(super) fn expose(function: &Function) -> Result<Function> {
    Expose { env: Env::new(function), defined: vec![] }.run(Options::default())
}

struct Expose<'f> {
    env: Env<'f>,
    /// The values of the blocks that are being traced, innermost last.
    defined: Vec<Node>,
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
        let args = self.env.all(&inst.args);
        let looped = repeat(args[0], limit, &args[1..], |index, state| {
            let (results, defined) = self.block(&inst.regions[0], &[&[index], state].concat());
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
            Op::If => self.expose_branch(inst),
            Op::Call(callee) => {
                let mut inner = Expose { env: Env::new(callee), defined: vec![] };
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
