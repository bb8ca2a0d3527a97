//! Runs a loop of the form s ← factor·s + term as one call to a kernel, which takes a vector of steps at a time.

use super::code::{Operand, Reg};
use super::emit::{Emitter, Place};
use super::memory::{Array, KERNELS};
use super::runtime::{self, Address};
use super::wide::WORTHWHILE;
use crate::ir::rules::fired;
use crate::ir::{Binary, Dtype, Function, Inst, Layout, Op, Type, Value};

pub(super) struct Recurrence {
    trips: usize,
    /// With the operation that applies it to the state.
    factor: Option<(Binary, Value)>,
    /// A vector, the position of the first term in it, and the step of 1 or −1 to the next.
    terms: (Value, i64, i64),
    /// Whether the body is s ← factor·(s + term), as that of a gradient may be. Its sums then recur.
    adds_first: bool,
    /// The sum in the body.
    sum: Value,
}

/// The operands of `value` in both orders, if one of `ops` gives it.
fn either_way(function: &Function, value: Value, ops: &[Binary]) -> Vec<(Binary, Value, Value)> {
    match function.definition(value) {
        Some(Inst { op: Op::Binary(op), args, .. }) if ops.contains(op) => {
            let orders = [(*op, args[0], args[1]), (*op, args[1], args[0])];
            orders[..if *op == Binary::Weigh { 1 } else { 2 }].to_vec()
        }
        _ => vec![],
    }
}

/// `value` as start + step·`index`.
fn progression(function: &Function, value: Value, index: Value) -> Option<(i64, i64)> {
    let Some(inst) = function.definition(value) else { return (value == index).then_some((0, 1)) };
    let operand = |k: usize| progression(function, inst.args[k], index);
    match inst.op {
        Op::Const(start) => Some((i32::try_from(start.to_i64()).ok()?.into(), 0)),
        Op::Binary(op @ (Binary::Add | Binary::Sub)) if inst.args.iter().any(|&it| function.constant(it).is_some()) => {
            let (sign, a, b) = (if op == Binary::Add { 1 } else { -1 }, operand(0)?, operand(1)?);
            Some((a.0 + sign * b.0, a.1 + sign * b.1))
        }
        _ => None,
    }
}

impl Recurrence {
    pub(super) fn of(function: &Function, inst: &Inst) -> Option<Recurrence> {
        let (trips, body) = (function.static_trips(inst).filter(|&trips| trips >= WORTHWHILE)?, &inst.regions[0]);
        let (&[index, state], next) = (&body.params[..], *body.results.get(1)?) else { return None };
        if inst.has_effects || *function.ty(state) != Type::scalar(Dtype::F64) || function.insts(body).count() > 8 {
            return None;
        }
        let is_fixed = |value: Value| body.captures.contains(&value);
        // What `value` multiplies by a fixed factor, or else `value` itself.
        let unscaled = |value: Value| {
            let mut products = either_way(function, value, &[Binary::Mul, Binary::Weigh]).into_iter();
            products
                .find(|&(.., factor)| is_fixed(factor))
                .map_or((value, None), |(op, x, factor)| (x, Some((op, factor))))
        };
        let (sum, outer) = unscaled(next);
        either_way(function, sum, &[Binary::Add]).into_iter().find_map(|(_, carried, term)| {
            let ((carried, inner), gather) = (unscaled(carried), function.definition(term)?);
            let (Op::Gather, &[vector, position]) = (&gather.op, &gather.args[..]) else { return None };
            let (first, step) = progression(function, position, index)?;
            let positions = 0..function.ty(vector).len() as i64;
            let is_within = positions.contains(&first) && positions.contains(&(first + step * (trips as i64 - 1)));
            let is_kept = |&row: &Value| row == sum || (row == state && outer.is_none());
            let fits = carried == state && outer.and(inner).is_none() && body.results[2..].iter().all(is_kept);
            let (factor, adds_first) = (outer.or(inner), outer.is_some());
            (fits && is_fixed(vector) && step != 0 && is_within).then_some(Recurrence {
                trips,
                factor,
                terms: (vector, first, step),
                adds_first,
                sum,
            })
        })
    }
}

impl Emitter<'_, '_> {
    pub(super) fn emit_recurrence(&mut self, inst: &Inst, recurrence: &Recurrence) {
        let &Recurrence { trips, factor, terms: (vector, first, step), adds_first, sum } = recurrence;
        let vector = self.in_memory(vector, |layout| layout.strides[0].abs() == 1);
        let (stride, step) = (vector.layout.strides[0], step as isize * vector.layout.strides[0]);
        let (steps, mut start) = (trips - usize::from(adds_first), self.scalar(inst.args[1]));
        let mut terms = self.start(&vector).offset(first as isize * stride);
        if adds_first {
            fired("block recurrence that adds first");
            let term = self.code.load(Dtype::F64, terms);
            (start, terms) = (self.code.binary(Binary::Add, Dtype::F64, start, term), terms.offset(step));
        }
        fired("block recurrence");
        let states = self.fresh(&[steps + 1]);
        let first_state = self.start(&states);
        self.code.store(start, first_state);
        let (op, factor): (Binary, Reg) = match factor {
            Some((op, factor)) => (op, self.scalar(factor)),
            None => (Binary::Mul, self.code.reg(Operand::Const(1.0.into()))),
        };
        let sizes = [steps, (op == Binary::Weigh).into(), (step < 0).into()].map(|size| self.code.size(size));
        let arrays = [terms.offset(step.min(0) * (steps as isize - 1)), first_state].map(|it| self.code.address(it));
        let args = [&[self.code.follow(KERNELS).base, factor], &sizes[..], &arrays].concat();
        self.code.call(runtime::recurrence as Address, &args, None);

        let mut last = self.code.load(Dtype::F64, first_state.offset(steps as isize));
        if adds_first {
            last = self.code.binary(op, Dtype::F64, last, factor);
        }
        self.bind(inst.results[0], Place::Uniform(Operand::Const((trips as i64).into())));
        self.bind(inst.results[1], last.into());
        for (&stack, &row) in inst.results.iter().zip(&inst.regions[0].results).skip(2) {
            let layout = Layout { offset: (row == sum && !adds_first).into(), ..Layout::row_major(&[trips]) };
            self.buffers.retain(states.cell);
            self.bind(stack, Place::Array(Array { cell: states.cell, layout }));
        }
        self.release_all(vec![vector, states]);
    }
}
