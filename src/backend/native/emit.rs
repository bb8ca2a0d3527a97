//! Walks a function, and keeps track of where each value lives.

use cranelift_codegen::ir::InstBuilder;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Code, Operand, Pointer, Reg, WORD};
use super::kernel::{Access, Kernel};
use super::memory::{Array, Buffers, Content};
use super::parallel::Body;
use super::unit::{Interface, Port, Unit};
use crate::ir::rules::fired;
use crate::ir::{Block, Dtype, Function, Inst, LastUses, Layout, Type, Value};

/// In a block of more instructions than the first number, a scalar that lives for more than the second is parked in a cell.
/// Allocating registers costs the product of the branches and the live values, and those that it spills take stack.
const LONG_BLOCK: usize = 2048;
const LONG_LIFE: usize = 256;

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
    pub unit: &'m mut Unit,
    pub function: &'a Function,
    pub groups: &'a FxHashMap<Value, usize>,
    pub last_uses: &'a LastUses,
    /// The bodies of the parallel loops, by their first results.
    pub parallel: &'a FxHashMap<Value, Body>,
    /// The matrices that are multiplied by vectors.
    pub multiplied: FxHashSet<Value>,
    pub buffers: Buffers,
    pub places: Vec<Option<Place>>,
}

impl<'a> Emitter<'a, '_> {
    pub(super) fn body(&mut self, interface: &Interface) {
        let body = &self.function.body;
        let (scalar_ports, array_ports): (Vec<&Port>, Vec<_>) =
            interface.results.iter().partition(|port| port.ty.is_scalar());
        array_ports.iter().for_each(|port| self.buffers.adopt(port.cell, port.ty.len()));
        for (&param, Port { cell, ty }) in body.params.iter().zip(&interface.params) {
            let place = match ty.is_scalar() {
                true => self.code.load(ty.dtype, self.code.cell(*cell)).into(),
                false => Place::Array(Array::whole(*cell, &ty.shape)),
            };
            self.bind(param, place);
        }
        self.block(body);
        let places = self.leave(body, &body.results, &[]);
        let (scalars, cells) = self.split(&places);
        for (scalar, port) in scalars.into_iter().zip(scalar_ports) {
            self.code.store(scalar, self.code.cell(port.cell));
        }
        self.settle(cells, &array_ports.iter().map(|port| port.cell).collect::<Vec<_>>());
        let success = self.code.int(0);
        self.code.b.ins().return_(&[success]);
    }

    pub(super) fn port(&mut self, ty: &Type) -> Port {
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
                fired("update in place");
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

    pub(super) fn address(&mut self, array: &Array) -> Reg {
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
            self.code.times(position, stride as i64 * WORD)
        });
        let steps: Vec<Reg> = steps.collect();
        steps.into_iter().reduce(|sum, step| self.code.b.ins().iadd(sum, step)).expect("there is an index")
    }

    pub(super) fn block(&mut self, block: &'a Block) {
        let insts: Vec<(&Inst, &[Value])> = self.last_uses.insts(self.function, block).collect();
        let (groups, parked) = (self.groups, long_lived(&insts, &block.results));
        let group_of = |inst: &Inst| groups.get(inst.results.first()?);
        for run in insts.chunk_by(|a, b| group_of(a.0).is_some() && group_of(a.0) == group_of(b.0)) {
            match run {
                [(inst, dying)] if group_of(inst).is_none() => self.inst(inst, dying),
                members => self.group(members),
            }
            self.release(run.iter().flat_map(|(_, dying)| *dying));
            let results = run.iter().flat_map(|(inst, _)| &inst.results);
            results.filter(|result| parked.contains(result)).for_each(|&result| self.park(result));
        }
    }

    fn park(&mut self, value: Value) {
        if let Some(Place::Uniform(Operand::Reg(reg))) = self.places[value.index()] {
            let cell = self.unit.memory.add(Content::Word);
            self.code.store(reg, self.code.cell(cell));
            self.bind(value, Place::Uniform(Operand::Cell(cell, self.function.ty(value).dtype)));
        }
    }
}

/// The values to park, of a block whose instructions each come with the values that die at it.
fn long_lived(insts: &[(&Inst, &[Value])], results: &[Value]) -> FxHashSet<Value> {
    if insts.len() <= LONG_BLOCK {
        return FxHashSet::default();
    }
    let mut deaths: FxHashMap<Value, usize> = results.iter().map(|&result| (result, insts.len())).collect();
    deaths.extend(insts.iter().enumerate().flat_map(|(at, (_, dying))| dying.iter().map(move |&value| (value, at))));
    let births =
        insts.iter().enumerate().flat_map(|(at, (inst, _))| inst.results.iter().map(move |&value| (value, at)));
    births.filter(|(value, at)| deaths.get(value).is_some_and(|death| death - at > LONG_LIFE)).map(|it| it.0).collect()
}
