//! Emits the instructions that belong to no group: scalars, views, checks, and calls that take whole arrays.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::InstBuilder;

use super::code::{Operand, Pointer, Reg};
use super::emit::{Emitter, Place};
use super::memory::{Array, Content, FAILED_AT};
use super::runtime::{self, Address};
use super::unit::{CheckSite, Port};
use crate::ir::rules::fired;
use crate::ir::{Check, Combine, Custom, Dtype, Inst, Law, Layout, Op, Shared, Tensor, Type, Value, Window};

impl<'a> Emitter<'a, '_> {
    pub(super) fn inst(&mut self, inst: &'a Inst, dying: &[Value]) {
        let (function, args) = (self.function, &inst.args[..]);
        let place = match &inst.op {
            Op::Check(check) => return self.check(check, args),
            Op::Loop { limit } => return self.emit_loop(inst, *limit, dying),
            Op::If => return self.emit_branch(inst, dying),
            Op::Call(callee) => return self.emit_call(inst, callee),
            Op::Const(value) if value.dtype == Dtype::F64 && value.bits != 0 => {
                Place::Uniform(Operand::Cell(self.unit.memory.add(Content::Number(value.bits)), Dtype::F64))
            }
            Op::Const(value) => Place::Uniform(Operand::Const(*value)),
            Op::Data(tensor) => {
                Place::Array(self.unit.memory.add_data(tensor, self.multiplied.contains(&inst.results[0])))
            }
            Op::Iota(len) => Place::Array(self.unit.memory.add_data(&Tensor::of(&[*len], 0..*len as i64), false)),
            Op::Reshape(_) | Op::Broadcast(_) | Op::Transpose(_) | Op::Slice(_) => self.view(inst),
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select | Op::WithSlopes | Op::Convert(_) => {
                let operands: Vec<Reg> = args.iter().map(|&arg| self.scalar(arg)).collect();
                self.code.apply(&inst.op, function.ty(args[args.len() - 1]).dtype, &operands).into()
            }
            Op::Gather => match self.place(args[0]) {
                Place::Array(array) if !function.ty(inst.results[0]).is_scalar() => self.row(&array, &args[1..]),
                Place::Array(array) => {
                    let element = self.element(&array, &args[1..]);
                    self.code.load(function.ty(args[0]).dtype, element).into()
                }
                uniform => uniform,
            },
            Op::Scatter(combine) => self.update_element(inst, *combine, dying.contains(&args[0])),
            Op::Concat { axis } => self.concat(inst, *axis),
            Op::Dot | Op::Cholesky | Op::Solve { .. } | Op::Lu | Op::Eigen => self.matrix_operation(inst),
            Op::ArgSort => self.argsort(args[0]),
            Op::Custom(custom) => self.custom(custom, args),
            Op::Draw(law, shape) => self.draw(*law, shape, args),
            // Only a scalar is reduced outside a group, and that over no axes.
            Op::Reduce(..) => self.place(args[0]),
            Op::UpdateSlice(..) | Op::Collective(_) | Op::Effect { .. } => {
                unreachable!("`{}` is in a group or was refused", inst.op)
            }
        };
        self.bind(inst.results[0], place);
    }

    fn element(&mut self, array: &Array, indices: &[Value]) -> Pointer {
        let (start, shift) = (self.start(array), self.shift(&array.layout, indices));
        self.code.advance(start, shift)
    }

    /// A row of an array that never changes, through a cell of its own.
    fn row(&mut self, array: &Array, indices: &[Value]) -> Place {
        fired("row in place");
        let (start, cell) = (self.element(array, indices), self.unit.memory.add(Content::Word));
        let address = self.code.address(start);
        self.code.store(address, self.code.cell(cell));
        let (shape, strides) = (&array.layout.shape[indices.len()..], &array.layout.strides[indices.len()..]);
        Place::Array(Array { cell, layout: Layout { shape: shape.to_vec(), strides: strides.to_vec(), offset: 0 } })
    }

    fn view(&mut self, inst: &Inst) -> Place {
        let (source, ty) = (inst.args[0], self.function.ty(inst.results[0]));
        match self.place(source) {
            Place::Array(array) if ty.is_scalar() => {
                let element = self.start(&array);
                self.code.load(ty.dtype, element).into()
            }
            Place::Array(_) => {
                let Array { cell, layout } = self.in_memory(source, |layout| layout.view(&inst.op).is_some());
                Place::Array(Array { cell, layout: layout.view(&inst.op).expect("a row-major array has every view") })
            }
            uniform => uniform,
        }
    }

    fn update_element(&mut self, inst: &Inst, combine: Combine, base_dies: bool) -> Place {
        let (array, dtype) = (self.overwritable(inst.args[0], base_dies), self.function.ty(inst.args[0]).dtype);
        let (element, mut update) = (self.element(&array, &inst.args[2..]), self.scalar(inst.args[1]));
        if let Some(op) = combine.merge() {
            let old = self.code.load(dtype, element);
            update = self.code.binary(op, dtype, old, update);
        }
        self.code.store(update, element);
        Place::Array(array)
    }

    fn concat(&mut self, inst: &Inst, axis: usize) -> Place {
        let ty = self.function.ty(inst.results[0]);
        let (joined, mut start) = (self.fresh(&ty.shape), 0);
        for &part in &inst.args {
            let window = Window::range(axis, start..start + self.function.ty(part).shape[axis]);
            self.copy(
                ty.dtype,
                &self.place(part),
                &Array { cell: joined.cell, layout: joined.layout.window(&window) },
                None,
            );
            start += window.len;
        }
        Place::Array(joined)
    }

    fn argsort(&mut self, keys: Value) -> Place {
        let ty = self.function.ty(keys);
        let (mut held, order) = (vec![], self.fresh(&ty.shape));
        let sizes = [ty.shape[ty.shape.len() - 1], (ty.dtype == Dtype::F64).into(), ty.len()];
        let sizes = sizes.map(|size| self.code.size(size));
        let args = [&sizes[..], &self.addresses(&[keys], &mut held), &[self.address(&order)]].concat();
        self.code.call(runtime::argsort as Address, &args, None);
        self.release_all(held);
        Place::Array(order)
    }

    fn custom(&mut self, custom: &Shared<Custom>, args: &[Value]) -> Place {
        let (table, result) = (self.fresh(&[args.len()]), self.fresh(&[custom.len]));
        let (mut held, start) = (vec![table.clone()], self.start(&table));
        for (position, address) in (0..).zip(self.addresses(args, &mut held)) {
            self.code.store(address, start.offset(position));
        }
        let cell = self.unit.memory.add(Content::Custom(custom.clone()));
        let args = [self.code.follow(cell).base, self.code.address(start), self.address(&result)];
        self.code.call(runtime::custom as Address, &args, None);
        self.release_all(held);
        Place::Array(result)
    }

    fn draw(&mut self, law: Law, shape: &[usize], args: &[Value]) -> Place {
        let (one, many) = runtime::sampler(law);
        let (mut held, scalars) = (vec![], if shape.is_empty() { args.len() } else { 2 });
        let mut operands = self.addresses(&args[scalars..], &mut held);
        for &arg in args[..scalars].iter().rev() {
            let value = self.scalar(arg);
            operands.insert(0, self.code.cast(I64, value));
        }
        operands.resize_with(4, || self.code.int(0));
        if shape.is_empty() {
            let bits = self.code.call_for(I64, one, &operands);
            return self.code.cast(if law.dtype() == Dtype::F64 { F64 } else { I64 }, bits).into();
        }
        let draws = self.fresh(shape);
        operands.extend([self.code.size(shape.iter().product()), self.address(&draws)]);
        self.code.call(many, &operands, None);
        self.release_all(held);
        Place::Array(draws)
    }

    fn check(&mut self, check: &Shared<Check>, args: &[Value]) {
        let Type { shape, .. } = self.function.ty(args[0]);
        let values: Vec<Port> =
            args[1..].iter().map(|&value| self.port(&Type::scalar(self.function.ty(value).dtype))).collect();
        let mut held = vec![];
        let (failed, position, evidence) = if shape.is_empty() {
            let scalars: Vec<Reg> = args.iter().map(|&arg| self.scalar(arg)).collect();
            (self.code.b.ins().icmp_imm_s(IntCC::Equal, scalars[0], 0), None, scalars)
        } else {
            let (arrays, len) = (self.addresses(args, &mut held), self.code.size(shape.iter().product()));
            let position = self.code.call_for(I64, runtime::first_false as Address, &[len, arrays[0]]);
            (self.code.b.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, position, 0), Some(position), arrays)
        };
        let status = self.unit.checks.len() + 1;
        self.code.bail_if(failed, |code| {
            for (port, &(mut value)) in values.iter().zip(&evidence[1..]) {
                if let Some(position) = position {
                    let element = code.step(Pointer { base: value, bytes: 0 }, position, 1);
                    value = code.load_as(I64, element);
                }
                code.store(value, code.cell(port.cell));
            }
            let position = position.unwrap_or_else(|| code.int(0));
            code.store(position, code.cell(FAILED_AT));
            code.size(status)
        });
        self.release_all(held);
        self.unit.checks.push(CheckSite { check: check.clone(), shape: shape.clone(), values });
    }
}
