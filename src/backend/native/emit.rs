//! Emits a function: where each value lives, and the instructions that belong to no group.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{AbiParam, InstBuilder};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Module};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Code, Operand, Pointer, Reg};
use super::internal;
use super::kernel::{Access, Kernel};
use super::memory::{Array, Buffers, Cell, Content, Memory, FAILED_AT, KERNELS, MAX_WORDS};
use super::runtime::{self, Address};
use super::schedule::{schedule, swept_shape, Schedule};
use crate::ir::{
    Block, Check, Combine, Dtype, Function, Inst, LastUses, Law, Layout, Op, Shared, Tensor, Type, Value, Window,
};
use crate::{Error, ErrorKind, Result};

/// A cell through which a value passes: a scalar itself, or a pointer to a row-major array.
#[derive(Clone)]
pub(super) struct Port {
    pub cell: Cell,
    pub ty: Type,
}

/// How to call a compiled function. It borrows its arguments, and leaves each array result in a buffer of its own.
#[derive(Clone)]
pub(super) struct Interface {
    pub id: FuncId,
    pub params: Vec<Port>,
    pub results: Vec<Port>,
}

/// A check, and where its values are left when it fails.
pub(super) struct CheckSite {
    pub check: Shared<Check>,
    pub shape: Vec<usize>,
    pub values: Vec<Port>,
}

/// A function and those that it calls, which share one workspace.
pub(super) struct Unit<'m> {
    pub module: &'m mut JITModule,
    pub memory: Memory,
    checks: Vec<CheckSite>,
    pub callees: FxHashMap<Shared<Function>, Interface>,
}

impl<'m> Unit<'m> {
    pub(super) fn new(module: &'m mut JITModule) -> Unit<'m> {
        Unit { module, memory: Memory::new(), checks: vec![], callees: FxHashMap::default() }
    }

    pub(super) fn finish(self) -> (Memory, Vec<CheckSite>) {
        (self.memory, self.checks)
    }

    pub(super) fn compile(&mut self, function: &Function) -> Result<Interface> {
        let mut insts = vec![];
        function.walk(&function.body, &mut |inst| insts.push(inst));
        for inst in insts {
            match &inst.op {
                Op::Effect { .. } => {
                    return Err(Error::new(ErrorKind::Internal, "a site was not lowered").at(inst.location))
                }
                Op::Call(callee) if !self.callees.contains_key(callee) => {
                    let interface = self.compile(callee)?;
                    self.callees.insert(callee.clone(), interface);
                }
                _ if inst.results.iter().any(|&result| function.ty(result).len() > MAX_WORDS) => {
                    return Err(too_large().at(inst.location))
                }
                _ => {}
            }
        }
        let interface = self.define(&schedule(function)?)?;
        if self.memory.buffer_lens().sum::<usize>() > MAX_WORDS {
            return Err(too_large());
        }
        Ok(interface)
    }

    fn define(&mut self, schedule: &Schedule) -> Result<Interface> {
        let function = &schedule.function;
        let (mut context, mut builder_context) = (self.module.make_context(), FunctionBuilderContext::new());
        context.func.signature.params.push(AbiParam::new(I64));
        context.func.signature.returns.push(AbiParam::new(I64));
        let id = self.module.declare_anonymous_function(&context.func.signature).map_err(internal)?;
        let target = self.module.target_config();

        let mut multiplied = FxHashSet::default();
        function.walk(&function.body, &mut |inst| {
            if inst.op == Op::Dot && swept_shape(function, inst).is_some() {
                multiplied.extend(&inst.args);
            }
        });

        let mut b = FunctionBuilder::new(&mut context.func, &mut builder_context);
        let entry = b.create_block();
        let cells = b.append_block_param(entry, I64);
        let mut emitter = Emitter {
            code: Code { b, cells },
            unit: self,
            function,
            groups: &schedule.groups,
            last_uses: &LastUses::of(function),
            multiplied,
            buffers: Buffers::default(),
            places: vec![None; function.value_count()],
        };
        emitter.code.enter(entry);
        let (params, results) = emitter.body();
        emitter.code.b.finalize(target);
        self.module.define_function(id, &mut context).map_err(internal)?;
        Ok(Interface { id, params, results })
    }
}

fn too_large() -> Error {
    let advice = "the gradient of a loop keeps values of every iteration, so state a smaller `#[max(n)]` for long ones";
    Error::new(ErrorKind::Limit, format!("the model needs more than {} GiB of memory; {advice}", MAX_WORDS >> 27))
}

#[derive(Clone, Debug)]
pub(super) enum Place {
    /// A scalar, or an array that repeats one.
    Uniform(Operand),
    Array(Array),
}

impl From<Reg> for Place {
    fn from(reg: Reg) -> Place {
        Place::Uniform(Operand::Reg(reg))
    }
}

/// Each array in `places` counts as one user of its buffer, as does each `Array` that a method gives to its caller.
pub(super) struct Emitter<'a, 'm> {
    pub code: Code<'a>,
    pub unit: &'a mut Unit<'m>,
    pub function: &'a Function,
    groups: &'a FxHashMap<Value, usize>,
    last_uses: &'a LastUses,
    /// The matrices that are multiplied by vectors.
    multiplied: FxHashSet<Value>,
    pub buffers: Buffers,
    pub places: Vec<Option<Place>>,
}

impl<'a> Emitter<'a, '_> {
    fn body(&mut self) -> (Vec<Port>, Vec<Port>) {
        let body = &self.function.body;
        let params: Vec<Port> = body.params.iter().map(|&param| self.port(self.function.ty(param))).collect();
        for (&param, Port { cell, ty }) in body.params.iter().zip(&params) {
            let place = match ty.is_scalar() {
                true => self.code.load(ty.dtype, self.code.cell(*cell)).into(),
                false => Place::Array(Array::whole(*cell, &ty.shape)),
            };
            self.bind(param, place);
        }
        self.block(body);
        let places = self.leave(body, &body.results, &[]);
        let results = body.results.iter().zip(places).map(|(&result, place)| match place {
            Place::Array(array) => Port { cell: array.cell, ty: self.function.ty(result).clone() },
            Place::Uniform(value) => {
                let (port, value) = (self.port(self.function.ty(result)), self.code.reg(value));
                self.code.store(value, self.code.cell(port.cell));
                port
            }
        });
        let results = results.collect();
        let success = self.code.int(0);
        self.code.b.ins().return_(&[success]);
        (params, results)
    }

    fn port(&mut self, ty: &Type) -> Port {
        Port { cell: self.unit.memory.add(Content::Word), ty: ty.clone() }
    }

    pub(super) fn place(&self, value: Value) -> Place {
        self.places[value.index()].clone().expect("a live value has a place")
    }

    pub(super) fn scalar(&mut self, value: Value) -> Reg {
        let Place::Uniform(operand) = self.place(value) else { unreachable!("a scalar is never in a buffer") };
        self.code.reg(operand)
    }

    pub(super) fn bind(&mut self, value: Value, place: Place) {
        self.places[value.index()] = Some(place);
    }

    pub(super) fn release<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) {
        for value in values {
            if let Some(Place::Array(array)) = self.places[value.index()].take() {
                self.buffers.release(array.cell);
            }
        }
    }

    /// The place of `value`, with one more user.
    pub(super) fn share(&mut self, value: Value) -> Place {
        let place = self.place(value);
        if let Place::Array(array) = &place {
            self.buffers.retain(array.cell);
        }
        place
    }

    pub(super) fn fresh(&mut self, shape: &[usize]) -> Array {
        Array::whole(self.buffers.acquire(&mut self.unit.memory, shape.iter().product()), shape)
    }

    /// Writes the elements at `from` to `to`, which does not overlap them.
    pub(super) fn copy(&mut self, dtype: Dtype, from: &Place, to: &Array, shift: Option<Reg>) {
        let mut kernel = Kernel::new(&to.layout.shape);
        let term = kernel.input(dtype, from);
        kernel.write(term, Access { shift, ..Access::of(to) }, None);
        self.code.sweep(&mut self.unit.memory, kernel);
    }

    pub(super) fn copied(&mut self, ty: &Type, from: &Place) -> Array {
        let array = self.fresh(&ty.shape);
        self.copy(ty.dtype, from, &array, None);
        array
    }

    /// `value` in memory with a layout that `suits`, copied there if need be. The caller releases it.
    pub(super) fn in_memory(&mut self, value: Value, suits: impl Fn(&Layout) -> bool) -> Array {
        match self.place(value) {
            Place::Array(array) if suits(&array.layout) => {
                self.buffers.retain(array.cell);
                array
            }
            place => self.copied(self.function.ty(value), &place),
        }
    }

    /// `value` in a buffer that the caller may overwrite: its own, if this is its last use and nothing else shows it.
    pub(super) fn overwritable(&mut self, value: Value, is_last_use: bool) -> Array {
        match self.place(value) {
            Place::Array(array) if is_last_use && self.buffers.is_held_only_by(1, &array) => {
                self.places[value.index()] = None;
                Array::whole(array.cell, &array.layout.shape)
            }
            place => self.copied(self.function.ty(value), &place),
        }
    }

    pub(super) fn start(&mut self, array: &Array) -> Pointer {
        self.code.follow(array.cell).offset(array.layout.offset)
    }

    /// The addresses of `values` as row-major arrays, which hold until `release_all` is given `held`.
    pub(super) fn addresses(&mut self, values: &[Value], held: &mut Vec<Array>) -> Vec<Reg> {
        let arrays: Vec<Array> = values.iter().map(|&value| self.in_memory(value, Layout::is_contiguous)).collect();
        let addresses = arrays.iter().map(|array| self.address(array)).collect();
        held.extend(arrays);
        addresses
    }

    fn address(&mut self, array: &Array) -> Reg {
        let start = self.start(array);
        self.code.address(start)
    }

    pub(super) fn release_all(&mut self, held: Vec<Array>) {
        held.iter().for_each(|array| self.buffers.release(array.cell));
    }

    /// How far scalar `indices` move into `layout`, in bytes.
    pub(super) fn shift(&mut self, layout: &Layout, indices: &[Value]) -> Reg {
        let steps = indices.iter().zip(&layout.shape).zip(&layout.strides).map(|((&index, &len), &stride)| {
            let mut position = self.scalar(index);
            if !self.function.range(index).fits_axis(len) {
                position = self.code.clamp(position, len);
            }
            self.code.times(position, stride as i64 * super::code::WORD)
        });
        let steps: Vec<Reg> = steps.collect();
        steps.into_iter().reduce(|sum, step| self.code.b.ins().iadd(sum, step)).expect("there is an index")
    }

    pub(super) fn block(&mut self, block: &'a Block) {
        let insts: Vec<(&Inst, &[Value])> = self.last_uses.insts(self.function, block).collect();
        let groups = self.groups;
        let group_of = |inst: &Inst| groups.get(inst.results.first()?);
        for run in insts.chunk_by(|a, b| group_of(a.0).is_some() && group_of(a.0) == group_of(b.0)) {
            match run {
                [(inst, dying)] if group_of(inst).is_none() => self.inst(inst, dying),
                members => self.group(members),
            }
            self.release(run.iter().flat_map(|(_, dying)| *dying));
        }
    }

    fn inst(&mut self, inst: &'a Inst, dying: &[Value]) {
        let (function, args) = (self.function, &inst.args[..]);
        let place = match &inst.op {
            Op::Check(check) => return self.check(check, args),
            Op::Loop { limit } => return self.emit_loop(inst, *limit, dying),
            Op::If => return self.emit_branch(inst, dying),
            Op::Call(callee) => return self.emit_call(inst, callee),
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
                Place::Array(array) => {
                    let element = self.element(&array, &args[1..]);
                    self.code.load(function.ty(args[0]).dtype, element).into()
                }
                uniform => uniform,
            },
            Op::Scatter(combine) => self.update_element(inst, *combine, dying.contains(&args[0])),
            Op::Concat { axis } => self.concat(inst, *axis),
            Op::Dot => self.matrix_product(inst),
            Op::Cholesky => self.cholesky(args[0]),
            Op::Solve { transposed } => self.solve(args[0], *transposed, args[1]),
            Op::Draw(law, shape) => self.draw(*law, shape, args),
            // Only a scalar is reduced outside a group, and that over no axes.
            Op::Reduce(..) => self.place(args[0]),
            Op::UpdateSlice(..) | Op::Effect { .. } => unreachable!("`{}` is in a group or was refused", inst.op),
        };
        self.bind(inst.results[0], place);
    }

    fn element(&mut self, array: &Array, indices: &[Value]) -> Pointer {
        let (start, shift) = (self.start(array), self.shift(&array.layout, indices));
        self.code.advance(start, shift)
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

    fn matrix_product(&mut self, inst: &Inst) -> Place {
        let (mut held, product) = (vec![], self.fresh(&self.function.ty(inst.results[0]).shape));
        let operands = self.addresses(&inst.args, &mut held);
        let sizes =
            [product.layout.shape[0], held[1].layout.shape[0], product.layout.shape[1]].map(|len| self.code.size(len));
        let kernels = self.code.load_as(I64, self.code.cell(KERNELS));
        let args = [&[kernels], &sizes[..], &operands, &[self.address(&product)]].concat();
        self.code.call(runtime::matrix_product as Address, &args, None);
        self.release_all(held);
        Place::Array(product)
    }

    fn cholesky(&mut self, matrix: Value) -> Place {
        let (mut held, factor) = (vec![], self.fresh(&self.function.ty(matrix).shape));
        let args =
            [self.code.size(factor.layout.shape[0]), self.addresses(&[matrix], &mut held)[0], self.address(&factor)];
        self.code.call(runtime::cholesky as Address, &args, None);
        self.release_all(held);
        Place::Array(factor)
    }

    fn solve(&mut self, lower: Value, transposed: bool, right_side: Value) -> Place {
        let ty = self.function.ty(right_side);
        let (mut held, x) = (vec![], self.copied(ty, &self.place(right_side)));
        let sizes = [ty.shape[0], transposed.into(), ty.len()].map(|size| self.code.size(size));
        let args = [&sizes[..], &self.addresses(&[lower], &mut held), &[self.address(&x)]].concat();
        self.code.call(runtime::solve as Address, &args, None);
        self.release_all(held);
        Place::Array(x)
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
