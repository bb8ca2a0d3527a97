//! The reverse sweep, through blocks, loops and branches.

use super::adjoint::{Adjoint, Adjoints};
use super::primal::Primals;
use crate::ir::{branch, repeat, trace, Block, Dtype, Env, Function, Inst, Node, Op, Replay, Step, Value};

/// Traces `source` on `args`, then its reverse. Gives its results, then the gradient for each `f64` parameter.
pub(super) fn sweep(source: &Function, args: &[Node]) -> Vec<Node> {
    let body = &source.body;
    let mut forward = Env::new(source);
    let mut results = forward.inline(body, args);
    let inputs: Vec<Value> =
        body.params.iter().copied().filter(|&param| source.ty(param).dtype == Dtype::F64).collect();
    let varying = varying(source, &inputs);
    let mut reverse = Reverse { source, varying, primals: Primals::new(forward), adjoints: Adjoints::new(source) };
    reverse.adjoints.add(body.results[0], Adjoint::of_result());
    reverse.block(body);
    results.extend(inputs.iter().map(|&input| reverse.adjoints.take_or_zeros(input)));
    results
}

/// Marks the floats that may depend on `inputs`. All the state of a loop varies if anything that it reads does.
fn varying(source: &Function, inputs: &[Value]) -> Vec<bool> {
    let mut varying = vec![false; source.value_count()];
    inputs.iter().for_each(|input| varying[input.index()] = true);
    source.walk(&source.body, &mut |inst| {
        if inst.uses().any(|value| varying[value.index()]) {
            for &value in inst.results.iter().chain(inst.regions.iter().flat_map(|region| &region.params)) {
                varying[value.index()] = source.ty(value).dtype == Dtype::F64;
            }
        }
    });
    varying
}

pub(super) struct Reverse<'f> {
    pub source: &'f Function,
    varying: Vec<bool>,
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
            let dys: Vec<Option<Adjoint>> = inst.results.iter().map(|&result| self.adjoints.take(result)).collect();
            if trace::failed() || dys.iter().all(Option::is_none) || !inst.uses().any(|value| self.varies(value)) {
                continue;
            }
            match (&inst.op, dys[0]) {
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
        for (&value, &term) in values.iter().zip(terms) {
            if self.varies(value) {
                self.adjoints.add(value, Adjoint::masked(term));
            }
        }
    }

    fn reverse_branch(&mut self, inst: &'f Inst, dys: &[Option<Adjoint>]) {
        let (captures, sums) = self.take_captures(inst);
        let sums = branch(self.primals.get(inst.args[0]), |side| {
            let arm = &inst.regions[usize::from(!side)];
            self.primals.enter(inst, arm, None);
            self.add_all(&captures, &sums);
            for (&result, dy) in arm.results.iter().zip(dys) {
                if let Some(dy) = dy.filter(|_| self.varies(result)) {
                    self.adjoints.add(result, dy);
                }
            }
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
        let reversed = repeat(trips, limit, &sums, |step, sums| {
            let index = trips - 1i64 - step;
            self.primals.enter(inst, body, Some(index));
            self.add_all(&[captures.clone(), pick(&body.results)].concat(), sums);
            for (&row, dy) in body.results.iter().zip(dys).skip(inst.args.len()) {
                if let Some(dy) = dy.filter(|_| self.varies(row)) {
                    self.adjoints.add(row, dy.map(|dy| dy.gather(&[index])));
                }
            }
            self.block(body);
            self.primals.leave();
            trace::locate(inst.location);
            let sums =
                captures.iter().copied().chain(pick(&body.params)).map(|value| self.adjoints.take_or_zeros(value));
            Step::next(sums.collect(), vec![])
        });
        self.add_all(&[captures, pick(&inst.args)].concat(), &reversed.state);
    }
}
