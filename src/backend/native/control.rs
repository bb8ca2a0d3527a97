//! Emits loops, branches and calls. Scalars cross them in registers, and arrays by exchanging buffers.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::InstBuilder;

use super::code::{block_args, scalar_type, Operand, Reg, WORD};
use super::emit::{Emitter, Place};
use super::memory::{Array, Cell, INTERRUPT, INTERRUPTED};
use super::recurrence::Recurrence;
use super::schedule::swept_shape;
use crate::ir::rules::fired;
use crate::ir::{Block, Dtype, Function, Inst, Op, Shared, Value};

impl<'a> Emitter<'a, '_> {
    /// Ends a block, and with it the lives of its values and of `dying`. Gives the places of `results`, where each array
    /// has a buffer to itself.
    pub(super) fn leave(&mut self, block: &Block, results: &[Value], dying: &[Value]) -> Vec<Place> {
        let shared: Vec<Place> = results.iter().map(|&result| self.share(result)).collect();
        let function = self.function;
        self.release(block.params.iter().chain(function.insts(block).flat_map(|inst| &inst.results)).chain(dying));
        let own = |(&result, place): (&Value, Place)| match &place {
            _ if function.ty(result).is_scalar() => place,
            Place::Array(array) if self.buffers.is_held_only_by(1, array) => place,
            _ => {
                let copy = self.copied(function.ty(result), &place);
                if let Place::Array(array) = place {
                    self.buffers.release(array.cell);
                }
                Place::Array(copy)
            }
        };
        results.iter().zip(shared).map(own).collect()
    }

    /// The registers of the scalars among `places`, and the cells of the arrays.
    pub(super) fn split(&mut self, places: &[Place]) -> (Vec<Reg>, Vec<Cell>) {
        let (mut scalars, mut cells) = (vec![], vec![]);
        for place in places {
            match place {
                Place::Uniform(operand) => scalars.push(self.code.reg(*operand)),
                Place::Array(array) => cells.push(array.cell),
            }
        }
        (scalars, cells)
    }

    /// The inverse of [`Self::split`].
    fn bind_split(&mut self, values: &[Value], scalars: &[Reg], cells: &[Cell]) {
        let (mut scalars, mut cells) = (scalars.iter(), cells.iter());
        for &value in values {
            let place = match &self.function.ty(value).shape[..] {
                [] => scalars.next().map(|&scalar| scalar.into()),
                shape => cells.next().map(|&cell| Place::Array(Array::whole(cell, shape))),
            };
            self.bind(value, place.expect("each value has a register or a cell"));
        }
    }

    fn exchange(&mut self, a: Cell, b: Cell) {
        let (first, second) = (self.code.follow(a), self.code.follow(b));
        self.code.store(first.base, self.code.cell(b));
        self.code.store(second.base, self.code.cell(a));
    }

    /// Moves the arrays of the cells `from` to the cells `to`, each of which is free or is one of `from`.
    pub(super) fn settle(&mut self, mut from: Vec<Cell>, to: &[Cell]) {
        from.iter().for_each(|&cell| self.buffers.release(cell));
        for (k, &target) in to.iter().enumerate() {
            let source = from[k];
            if source != target {
                self.exchange(source, target);
                from[k + 1..]
                    .iter_mut()
                    .filter(|displaced| **displaced == target)
                    .for_each(|displaced| *displaced = source);
            }
            self.buffers.retain(target);
        }
    }

    pub(super) fn emit_branch(&mut self, inst: &'a Inst, dying: &[Value]) {
        let function = self.function;
        let (condition, arms, after) =
            (self.scalar(inst.args[0]), [(); 2].map(|()| self.code.b.create_block()), self.code.b.create_block());
        let scalar_types = inst.results.iter().map(|&result| function.ty(result)).filter(|ty| ty.is_scalar());
        let merged: Vec<Reg> =
            scalar_types.map(|ty| self.code.b.append_block_param(after, scalar_type(ty.dtype))).collect();
        self.code.b.ins().brif(condition, arms[0], &[], arms[1], &[]);

        let users = self.buffers.users.clone();
        let handed_over: Vec<Place> = dying.iter().map(|&value| self.place(value)).collect();
        let mut targets: Option<Vec<Cell>> = None;
        for (arm, region) in arms.into_iter().zip(&inst.regions) {
            self.buffers.users.clone_from(&users);
            dying.iter().zip(&handed_over).for_each(|(&value, place)| self.bind(value, place.clone()));
            self.code.enter(arm);
            self.release(dying.iter().filter(|value| region.captures.binary_search(value).is_err()));
            self.block(region);
            let places = self.leave(region, &region.results, dying);
            let (scalars, cells) = self.split(&places);
            let targets = targets.get_or_insert_with(|| cells.clone());
            self.settle(cells, targets);
            self.code.b.ins().jump(after, &block_args(&scalars));
        }
        self.code.enter(after);
        self.bind_split(&inst.results, &merged, &targets.unwrap_or_default());
    }

    /// Gives a loop of scalar arithmetic its own copies of the floats that it captures, and gives back their places.
    /// A value that lives across calls is spilled, and the register allocator would reload it in every iteration.
    fn localise(&mut self, body: &Block) -> Vec<(Value, Place)> {
        let function = self.function;
        let is_simple = |inst: &Inst| {
            (inst.op.is_arithmetic() || matches!(inst.op, Op::Gather | Op::Scatter(_)))
                && swept_shape(function, inst).is_none()
        };
        let mut outside = vec![];
        if function.insts(body).all(is_simple) {
            for &value in body.captures.iter().filter(|&&value| function.ty(value).dtype == Dtype::F64) {
                let Place::Uniform(Operand::Reg(reg)) = self.place(value) else { continue };
                // A plain move would be coalesced away.
                let one = self.code.reg(Operand::Const(1.0.into()));
                let copy = self.code.b.ins().fmul(reg, one);
                outside.push((value, reg.into()));
                self.bind(value, copy.into());
            }
        }
        outside
    }

    pub(super) fn emit_loop(&mut self, inst: &'a Inst, limit: usize, dying: &[Value]) {
        if let Some(body) = self.parallel.get(&inst.results[0]) {
            return self.emit_parallel(inst, limit, body);
        } else if let Some(recurrence) = Recurrence::of(self.function, inst) {
            return self.emit_recurrence(inst, &recurrence);
        }
        let (function, body, carried) = (self.function, &inst.regions[0], inst.args.len());
        let initial = inst.args.iter().enumerate().skip(1).map(|(k, &arg)| {
            if function.ty(arg).is_scalar() {
                return self.place(arg);
            }
            let is_last_use = dying.contains(&arg) && !inst.uses().skip(k + 1).any(|later| later == arg);
            Place::Array(self.overwritable(arg, is_last_use))
        });
        let initial: Vec<Place> = initial.collect();
        let (mut scalars, cells) = self.split(&initial);
        scalars.insert(0, self.code.int(0));
        let stacks: Vec<Array> =
            inst.results[carried..].iter().map(|&stack| self.fresh(&function.ty(stack).shape)).collect();

        let outside = self.localise(body);

        // A constant count is made afresh at the foot of the loop.
        let range = function.range(inst.args[0]);
        let dynamic_count = (range.lo < limit as i64).then(|| {
            let (count, limit) = (self.scalar(inst.args[0]), self.code.size(limit));
            self.code.b.ins().smin(count, limit)
        });
        let count = |emitter: &mut Self| dynamic_count.unwrap_or_else(|| emitter.code.size(limit));
        let ((head, params), (exit, finals)) = (self.code.block_taking(&scalars), self.code.block_taking(&scalars));
        if range.lo > 0 && limit > 0 {
            self.code.b.ins().jump(head, &block_args(&scalars));
        } else {
            let count = count(self);
            let starts = self.code.b.ins().icmp_imm_s(IntCC::SignedGreaterThan, count, 0);
            self.code.b.ins().brif(starts, head, &block_args(&scalars), exit, &block_args(&scalars));
        }

        self.code.b.switch_to_block(head);
        self.bind_split(&body.params, &params, &cells);
        self.block(body);
        for (&row, stack) in body.results[carried..].iter().zip(&stacks) {
            let ty = function.ty(row);
            let shift = self.code.times(params[0], ty.len() as i64 * WORD);
            self.copy(ty.dtype, &self.place(row), &Array::whole(stack.cell, &ty.shape), Some(shift));
        }
        let places = self.leave(body, &body.results[..carried], &[]);
        let (mut next, sources) = self.split(&places);
        self.settle(sources, &cells);
        let wants_more = std::mem::replace(&mut next[0], self.code.b.ins().iadd_imm_s(params[0], 1));
        let count = count(self);
        let mut again = self.code.b.ins().icmp(IntCC::SignedLessThan, next[0], count);
        if function.range(body.results[0]).lo == 0 {
            again = self.code.b.ins().band(again, wants_more);
        }
        self.code.b.ins().brif(again, head, &block_args(&next), exit, &block_args(&next));
        self.code.b.seal_block(head);

        self.code.enter(exit);
        outside.into_iter().for_each(|(value, place)| self.bind(value, place));
        self.bind_split(
            &inst.results,
            &finals,
            &cells.into_iter().chain(stacks.iter().map(|stack| stack.cell)).collect::<Vec<_>>(),
        );
    }

    pub(super) fn emit_call(&mut self, inst: &Inst, callee: &Shared<Function>) {
        fired("call");
        let (interface, mut held) = (self.unit.callees[callee].clone(), vec![]);
        for (&arg, port) in inst.args.iter().zip(&interface.params) {
            let word = if port.ty.is_scalar() { self.scalar(arg) } else { self.addresses(&[arg], &mut held)[0] };
            self.code.store(word, self.code.cell(port.cell));
        }
        // The call that follows keeps this load from being merged with the next, or moved out of a loop.
        let flag = self.code.follow(INTERRUPT);
        let is_raised = self.code.load_as(I64, flag);
        self.code.bail_if(is_raised, |code| code.int(INTERRUPTED as i64));
        let target = self.code.follow(interface.code).base;
        let status = self.code.call_at(target, &[self.code.cells], Some(I64)).expect("the signature has a result");
        self.code.bail_if(status, |_| status);
        self.release_all(held);
        for (&result, port) in inst.results.iter().zip(&interface.results) {
            let place = if port.ty.is_scalar() {
                self.code.load(port.ty.dtype, self.code.cell(port.cell)).into()
            } else {
                let array = self.fresh(&port.ty.shape);
                self.exchange(array.cell, port.cell);
                Place::Array(array)
            };
            self.bind(result, place);
        }
    }
}
