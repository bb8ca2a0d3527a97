//! Forward mode through blocks, loops, branches and calls. Each tangent travels beside its value.

use rustc_hash::FxHashMap;

use super::activity::{among, marked, varying};
use super::pushforward::push_forward;
use crate::ir::{branch, trace, Block, Env, Function, Inst, Node, Op, Replay, Step, Value};

/// Traces `source` on `args`, which move along `tangents`. Gives its results, and the tangent of each that moves.
pub(super) fn sweep(source: &Function, args: &[Node], tangents: &[Option<Node>]) -> (Vec<Node>, Vec<Option<Node>>) {
    let (body, active) = (&source.body, tangents.iter().map(Option::is_some).collect::<Vec<_>>());
    let tangents = body.params.iter().zip(tangents).filter_map(|(&param, &tangent)| Some((param, tangent?))).collect();
    let mut forward = Forward { env: Env::new(source), varying: varying(source, &active), tangents };
    (forward.inline(body, args), forward.tangents_of(&body.results))
}

struct Forward<'f> {
    env: Env<'f>,
    varying: Vec<bool>,
    /// A value that is missing has the tangent 0.
    tangents: FxHashMap<Value, Node>,
}

impl<'f> Forward<'f> {
    fn tangents_of(&self, values: &[Value]) -> Vec<Option<Node>> {
        values.iter().map(|value| self.tangents.get(value).copied()).collect()
    }

    /// The nodes of `values`, then the tangents of those that `moves` marks.
    fn pack(&self, values: &[Value], moves: &[bool]) -> Vec<Node> {
        let tangent =
            |value| self.tangents.get(&value).copied().unwrap_or_else(|| Node::zeros(self.env.source.ty(value)));
        self.env.all(values).into_iter().chain(marked(values, moves).into_iter().map(tangent)).collect()
    }

    /// The inverse of [`Self::pack`].
    fn unpack(&mut self, values: &[Value], moves: &[bool], nodes: &[Node]) {
        self.env.set_all(values, nodes);
        self.tangents.extend(marked(values, moves).into_iter().zip(nodes.iter().copied().skip(values.len())));
    }

    /// Replays a region whose parameters are set, and returns to its owner's location.
    fn region_of(&mut self, owner: &Inst, region: &'f Block) {
        self.inline(region, &[]);
        trace::locate(owner.location);
    }

    fn forward_loop(&mut self, inst: &'f Inst, limit: usize, moves: &[bool]) {
        let (body, carried) = (&inst.regions[0], inst.args.len());
        let (state, rows) = (&among(&self.varying, &body.params[1..]), &moves[carried..]);
        let initial = self.pack(&inst.args[1..], state);
        let looped = body.strategy.repeat(self.env.get(inst.args[0]), limit, &initial, |index, current| {
            self.env.set(body.params[0], index);
            self.unpack(&body.params[1..], state, current);
            self.region_of(inst, body);
            Step {
                again: self.env.get(body.results[0]),
                state: self.pack(&body.results[1..carried], state),
                rows: self.pack(&body.results[carried..], rows),
            }
        });
        self.env.set(inst.results[0], looped.trips);
        self.unpack(&inst.results[1..carried], state, &looped.state);
        self.unpack(&inst.results[carried..], rows, &looped.stacks);
    }
}

impl<'f> Replay<'f> for Forward<'f> {
    fn env(&mut self) -> &mut Env<'f> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'f Inst) {
        let moves = among(&self.varying, &inst.results);
        if !moves.contains(&true) {
            return self.env.copy(inst);
        }
        let (args, tangents) = (self.env.all(&inst.args), self.tangents_of(&inst.args));
        let pushed = match &inst.op {
            Op::Loop { limit } => return self.forward_loop(inst, *limit, &moves),
            Op::If => {
                let results = branch(args[0], |side| {
                    let arm = &inst.regions[usize::from(!side)];
                    self.region_of(inst, arm);
                    self.pack(&arm.results, &moves)
                });
                return self.unpack(&inst.results, &moves, &results);
            }
            Op::Call(callee) => {
                let (results, pushed) = sweep(callee, &args, &tangents);
                self.env.set_all(&inst.results, &results);
                pushed
            }
            _ => {
                self.env.copy(inst);
                if trace::failed() || tangents.iter().all(Option::is_none) {
                    return;
                }
                vec![push_forward(inst, &args, self.env.get(inst.results[0]), &tangents)]
            }
        };
        self.tangents.extend(inst.results.iter().zip(pushed).filter_map(|(&result, tangent)| Some((result, tangent?))));
    }
}
