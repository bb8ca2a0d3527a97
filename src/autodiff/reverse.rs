//! The reverse sweep, through blocks, loops and branches.

use super::activity::{among, varying};
use super::adjoint::{Adjoint, Adjoints};
use super::primal::Primals;
use super::tape;
use crate::ir::rules::fired;
use crate::ir::{branch, trace, Block, Env, Function, Inst, Lifted, Node, Op, Replay, Step, Strategy, Value};

/// Traces a function and then its reverse, into the current block.
pub(super) struct Sweep<'a> {
    function: &'a Function,
    /// Which parameters get an adjoint.
    active: &'a [bool],
    keeps_checks: bool,
    sums: Vec<Option<Adjoint>>,
}

impl<'a> Sweep<'a> {
    pub(super) fn new(function: &'a Function, active: &'a [bool]) -> Sweep<'a> {
        Sweep { function, active, keeps_checks: true, sums: vec![] }
    }

    /// For a function that has already run on the same arguments, and so has passed its checks.
    pub(super) fn again(self) -> Sweep<'a> {
        Sweep { keeps_checks: false, ..self }
    }

    /// Starts from these adjoints of the parameters, so that a few elements of a large one are updated in place.
    fn adding_to(self, sums: Vec<Option<Adjoint>>) -> Sweep<'a> {
        Sweep { sums, ..self }
    }

    /// `seeds` are the adjoints of the results. Gives the results, and the adjoint of each parameter unless it is 0.
    pub(super) fn run(self, args: &[Node], seeds: &[Option<Adjoint>]) -> (Vec<Node>, Vec<Option<Adjoint>>) {
        let source = &match tape::expose(self.function, self.keeps_checks) {
            Ok(taped) => taped,
            Err(error) => return (vec![trace::fail(error); self.function.body.results.len()], vec![None; args.len()]),
        };
        let (body, mut forward) = (&source.body, Env::new(source));
        let results = forward.inline(body, args);
        let varying = varying(source, self.active);
        let (primals, adjoints) = (Primals::new(forward, &varying), Adjoints::new(source));
        let mut reverse = Reverse { source, varying, primals, adjoints };
        reverse.add_each(&body.params, &self.sums);
        reverse.add_each(&body.results, seeds);
        reverse.block(body);
        // The sum of a parameter that has no effect here stays as it came.
        let sum = |(k, &param): (usize, &Value)| match reverse.varies(param) {
            true => reverse.adjoints.take(param),
            false => self.sums.get(k).copied().flatten(),
        };
        (results, body.params.iter().enumerate().map(sum).collect())
    }
}

pub(super) struct Reverse<'f> {
    pub source: &'f Function,
    pub varying: Vec<bool>,
    pub primals: Primals<'f>,
    pub adjoints: Adjoints<'f>,
}

impl<'f> Reverse<'f> {
    pub(super) fn varies(&self, value: Value) -> bool {
        self.varying[value.index()]
    }

    fn block(&mut self, block: &'f Block) {
        for inst in self.source.insts(block).rev() {
            trace::locate(inst.location);
            let dys = self.take_each(&inst.results);
            if trace::failed() || dys.iter().all(Option::is_none) || !inst.uses().any(|value| self.varies(value)) {
                continue;
            }
            match (&inst.op, dys[0]) {
                (Op::Loop { .. }, _) if self.source.runs_in_parallel(inst) => {
                    self.reverse_parallel(inst, &dys).unwrap_or_else(|error| _ = trace::fail(error))
                }
                (Op::Loop { limit }, _) => self.reverse_loop(inst, *limit, &dys),
                (Op::If, _) => self.reverse_branch(inst, &dys),
                (Op::Concat { axis }, Some(dy)) => self.pull_back_concat(inst, *axis, dy),
                (Op::Custom(custom), Some(dy)) => self.pull_back_custom(inst, custom, dy),
                // The update of a scatter comes before its base, whose adjoint can then be updated in place.
                (_, dy) => {
                    for k in (0..inst.args.len()).rev() {
                        if let Some(dy) = dy.filter(|_| self.varies(inst.args[k])) {
                            self.pull_back(inst, k, dy);
                        }
                    }
                }
            }
        }
    }

    /// Reverses a block of which only the parameters are taped, by running it again.
    fn recomputed(&mut self, block: &'f Block) {
        fired("iteration run again");
        let Lifted { function, captures } = self.source.lift(block);
        let inputs = [&block.params[..], &captures].concat();
        let args: Vec<Node> = inputs.iter().map(|&input| self.primals.get(input)).collect();
        let (seeds, sums) = (self.take_each(&block.results), self.take_each(&inputs));
        let (_, sums) =
            Sweep::new(&function, &among(&self.varying, &inputs)).again().adding_to(sums).run(&args, &seeds);
        self.add_each(&inputs, &sums);
    }

    fn take_each(&mut self, values: &[Value]) -> Vec<Option<Adjoint>> {
        values.iter().map(|&value| self.adjoints.take(value)).collect()
    }

    fn add_each(&mut self, values: &[Value], terms: &[Option<Adjoint>]) {
        for (&value, term) in values.iter().zip(terms) {
            if let Some(term) = term.filter(|_| self.varies(value)) {
                self.adjoints.add(value, term);
            }
        }
    }

    /// Removes the adjoints so far of what the regions of `inst` capture. They are threaded through the reversed
    /// regions, which add to them.
    fn take_captures(&mut self, inst: &Inst) -> (Vec<Value>, Vec<Node>) {
        let captured = inst.regions.iter().flat_map(|region| &region.captures);
        let mut captures: Vec<Value> = captured.copied().filter(|&value| self.varies(value)).collect();
        captures.sort_unstable();
        captures.dedup();
        let sums = captures.iter().map(|&value| self.adjoints.take_or_zeros(value)).collect();
        (captures, sums)
    }

    fn add_all(&mut self, values: &[Value], terms: &[Node]) {
        self.add_each(values, &terms.iter().map(|&term| Some(Adjoint::masked(term))).collect::<Vec<_>>());
    }

    fn reverse_branch(&mut self, inst: &'f Inst, dys: &[Option<Adjoint>]) {
        let (captures, sums) = self.take_captures(inst);
        let sums = branch(self.primals.get(inst.args[0]), |side| {
            let arm = &inst.regions[usize::from(!side)];
            self.primals.enter(inst, arm, None);
            self.add_all(&captures, &sums);
            self.add_each(&arm.results, dys);
            self.block(arm);
            self.primals.leave();
            captures.iter().map(|&value| self.adjoints.take_or_zeros(value)).collect()
        });
        self.add_all(&captures, &sums);
    }

    fn reverse_loop(&mut self, inst: &'f Inst, limit: usize, dys: &[Option<Adjoint>]) {
        let (source, body) = (self.source, &inst.regions[0]);
        let carried: Vec<usize> = (1..inst.args.len()).filter(|&k| self.varies(body.params[k])).collect();
        let pick = |values: &[Value]| carried.iter().map(|&k| values[k]).collect::<Vec<_>>();
        let (captures, mut sums) = self.take_captures(inst);
        sums.extend(
            carried.iter().map(|&k| dys[k].map_or_else(|| Node::zeros(source.ty(inst.args[k])), Adjoint::value)),
        );

        let trips = source.static_trips(inst).map_or_else(|| self.primals.get(inst.results[0]), |n| (n as i64).into());
        let is_recomputed = body.strategy == Strategy::Recomputed;
        let strategy = if is_recomputed { body.strategy } else { Strategy::Plain };
        let reversed = strategy.repeat(trips, limit, &sums, |step, sums| {
            let index = trips - 1i64 - step;
            self.primals.enter(inst, body, Some(index));
            self.add_all(&[captures.clone(), pick(&body.results)].concat(), sums);
            for (&row, dy) in body.results.iter().zip(dys).skip(inst.args.len()) {
                if let Some(dy) = dy.filter(|_| self.varies(row)) {
                    self.adjoints.add(row, dy.map(|dy| dy.gather(&[index])));
                }
            }
            if is_recomputed {
                self.recomputed(body)
            } else {
                self.block(body)
            }
            self.primals.leave();
            trace::locate(inst.location);
            let sums =
                captures.iter().copied().chain(pick(&body.params)).map(|value| self.adjoints.take_or_zeros(value));
            Step::next(sums.collect(), vec![])
        });
        self.add_all(&[captures, pick(&inst.args)].concat(), &reversed.state);
    }
}
