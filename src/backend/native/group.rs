//! Turns a group of instructions into one kernel. A value that no later instruction reads is never stored.

use cranelift_frontend::Variable;
use rustc_hash::FxHashMap;

use super::code::{scalar_type, Operand};
use super::emit::{Emitter, Place};
use super::kernel::{Access, Index, Kernel, Product, Sink, Target, Term, TermId};
use super::memory::Array;
use super::schedule::{streams_out, swept_shape};
use crate::ir::{Binary, Dtype, Inst, Layout, Op, Type, Value};

impl Kernel {
    /// A term for the elements at `place`, which has the kernel's shape.
    pub(super) fn input(&mut self, dtype: Dtype, place: &Place) -> TermId {
        let term = match place {
            Place::Uniform(value) => Term::Uniform(*value),
            Place::Array(array) => Term::Read(self.access(Access::of(array)), vec![]),
        };
        self.term(dtype, term)
    }
}

struct Fusion<'e, 'a, 'm> {
    emitter: &'e mut Emitter<'a, 'm>,
    kernel: Kernel,
    terms: FxHashMap<Value, TermId>,
    /// Copies that the kernel reads.
    held: Vec<Array>,
    totals: Vec<(Value, Variable)>,
}

impl Emitter<'_, '_> {
    /// Emits `members`, each of which comes with the values that die at it.
    pub(super) fn group(&mut self, members: &[(&Inst, &[Value])]) {
        let function = self.function;
        let kernel = Kernel::new(swept_shape(function, members[0].0).expect("a member sweeps a shape"));
        let dies = |value: Value| members.iter().any(|(_, dying)| dying.contains(&value));
        let uses = |value: Value| members.iter().flat_map(|(inst, _)| &inst.args).filter(|&&arg| arg == value).count();
        let mut fusion = Fusion { emitter: self, kernel, terms: FxHashMap::default(), held: vec![], totals: vec![] };
        for (inst, _) in members {
            if streams_out(function, inst) {
                fusion.add_term(inst, !dies(inst.results[0]));
            } else {
                fusion.add_sink(inst, dies(inst.args[0]) && uses(inst.args[0]) == 1);
            }
        }
        let Fusion { kernel, held, totals, .. } = fusion;
        self.code.sweep(&mut self.unit.memory, kernel);
        self.release_all(held);
        for (value, variable) in totals {
            let total = self.code.b.use_var(variable);
            self.bind(value, total.into());
        }
    }
}

impl<'a> Fusion<'_, 'a, '_> {
    fn ty(&self, value: Value) -> &'a Type {
        self.emitter.function.ty(value)
    }

    /// The term for `value`, whose axes are the leading ones of the kernel.
    fn input(&mut self, value: Value) -> TermId {
        if let Some(&term) = self.terms.get(&value) {
            return term;
        }
        let mut place = self.emitter.place(value);
        if let Place::Array(array) = &mut place {
            array.layout.strides.resize(self.kernel.shape.len(), 0);
        }
        let term = self.kernel.input(self.ty(value).dtype, &place);
        self.terms.insert(value, term);
        term
    }

    /// The elements of `array` that `indices` pick.
    fn indexed(&mut self, array: &Array, indices: &[Value]) -> (usize, Vec<Index>) {
        let (layout, rank) = (&array.layout, self.ty(indices[0]).shape.len());
        let strides = [&vec![0; rank], &layout.strides[indices.len()..]].concat();
        if rank == 0 {
            let shift = Some(self.emitter.shift(layout, indices));
            return (self.kernel.access(Access { strides, shift, ..Access::of(array) }), vec![]);
        }
        let indices = indices.iter().zip(&layout.shape).zip(&layout.strides).map(|((&index, &len), &stride)| {
            let is_proved = self.emitter.function.range(index).fits_axis(len);
            Index { term: self.input(index), stride, clamp: (!is_proved).then_some(len) }
        });
        let indices = indices.collect();
        (self.kernel.access(Access { strides, ..Access::of(array) }), indices)
    }

    fn product(&mut self, matrix: Value, vector: &Array) -> Product {
        let has_packed_rows = |layout: &Layout| layout.strides[1] == 1 && layout.strides[0] >= layout.shape[1] as isize;
        let matrix = self.emitter.in_memory(matrix, has_packed_rows);
        let product = Product {
            first_row: self.kernel.access(Access { strides: vec![1], ..Access::of(&matrix) }),
            rows: matrix.layout.shape[0],
            row_stride: matrix.layout.strides[0] as usize,
            vector: self.kernel.access(Access { strides: vec![0], ..Access::of(vector) }),
        };
        self.held.push(matrix);
        product
    }

    fn add_term(&mut self, inst: &Inst, is_read_later: bool) {
        let (args, result) = (&inst.args, inst.results[0]);
        let term = match &inst.op {
            Op::Gather => match self.emitter.place(args[0]) {
                Place::Uniform(value) => Term::Uniform(value),
                Place::Array(array) => {
                    let (from, indices) = self.indexed(&array, &args[1..]);
                    Term::Read(from, indices)
                }
            },
            Op::Dot => {
                let weights = self.emitter.in_memory(args[0], Layout::is_contiguous);
                let product = self.product(args[1], &weights);
                self.held.push(weights);
                Term::CombineRows(product)
            }
            op => Term::Apply(op.clone(), args.iter().map(|&arg| self.input(arg)).collect()),
        };
        let term = self.kernel.term(self.ty(result).dtype, term);
        self.terms.insert(result, term);
        if is_read_later {
            let array = self.emitter.fresh(&self.kernel.shape);
            self.kernel.write(term, Access::of(&array), None);
            self.emitter.bind(result, Place::Array(array));
        }
    }

    fn add_sink(&mut self, inst: &Inst, may_overwrite_base: bool) {
        let (args, result) = (&inst.args, inst.results[0]);
        let ty = self.ty(result);
        let identity = |op: Binary| Operand::Const(op.identity(ty.dtype).expect("a reducer has an identity"));
        let term = self.input(args[usize::from(args.len() > 1)]);
        let array = match inst.op {
            Op::Reduce(op, _) if ty.is_scalar() => {
                let code = &mut self.emitter.code;
                let (variable, start) = (code.b.declare_var(scalar_type(ty.dtype)), code.reg(identity(op)));
                code.b.def_var(variable, start);
                self.kernel.sinks.push(Sink { term, target: Target::Total(variable, op) });
                return self.totals.push((result, variable));
            }
            Op::Reduce(op, _) => self.emitter.copied(ty, &Place::Uniform(identity(op))),
            Op::Dot => self.emitter.copied(ty, &Place::Uniform(identity(Binary::Add))),
            _ => self.emitter.overwritable(args[0], may_overwrite_base),
        };
        let part = |layout| Access::of(&Array { cell: array.cell, layout });
        match &inst.op {
            Op::Reduce(op, axes) => {
                self.kernel.write(term, part(Layout::reducing(&self.kernel.shape, axes)), Some(*op))
            }
            Op::UpdateSlice(window, combine) => {
                self.kernel.write(term, part(array.layout.window(window)), combine.merge())
            }
            Op::Scatter(combine) => {
                let (to, indices) = self.indexed(&array, &args[2..]);
                self.kernel.sinks.push(Sink { term, target: Target::Memory { to, indices, merge: combine.merge() } });
            }
            _ => {
                let product = self.product(args[0], &array);
                self.kernel.sinks.push(Sink { term, target: Target::RowDots(product) });
            }
        }
        self.emitter.bind(result, Place::Array(array));
    }
}
