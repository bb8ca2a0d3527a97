//! Emits matrix products, factorisations and solves: [inline](super::inline) if they are small, and otherwise as calls.

use super::code::{Operand, Reg};
use super::emit::{Emitter, Place};
use super::inline::Matrix;
use super::memory::Array;
use super::runtime::{self, Address};
use crate::ir::rules::fired;
use crate::ir::{element_count, Inst, Layout, Op, Value};

/// The largest order that is factorised or solved inline. Past it, the code would take long to compile.
const INLINE_ORDER: usize = 32;
/// A product is inline if it has at most this many terms, or if two of its three sizes are at most [`THIN`].
const INLINE_TERMS: usize = 4096;
const THIN: usize = 8;

fn has_packed_rows(layout: &Layout) -> bool {
    layout.shape.get(1).is_none_or(|&columns| columns == 1 || layout.strides[1] == 1)
}

impl Emitter<'_, '_> {
    /// [`Op::Dot`] of two matrices, [`Op::Cholesky`], [`Op::Solve`], [`Op::Lu`] or [`Op::Eigen`].
    pub(super) fn matrix_operation(&mut self, inst: &Inst) -> Place {
        let (args, shape) = (&inst.args[..], &self.function.ty(inst.results[0]).shape[..]);
        let (n, columns) = (self.function.ty(args[0]).shape[1], shape.get(1).copied().unwrap_or(1));
        if n == 0 || shape.contains(&0) {
            return Place::Uniform(Operand::Const(0.0.into()));
        }
        let is_small = match inst.op {
            Op::Dot => {
                let sizes = [shape[0], n, columns];
                element_count(&sizes) <= INLINE_TERMS || sizes.iter().filter(|&&size| size <= THIN).count() >= 2
            }
            Op::Cholesky | Op::Solve { .. } => n <= INLINE_ORDER,
            _ => false,
        };
        let mut held = vec![];
        let result = if is_small { self.inline(inst, &mut held) } else { self.call_dense(inst, &mut held) };
        self.release_all(held);
        Place::Array(result)
    }

    fn matrix(&mut self, array: &Array) -> Matrix {
        let Layout { shape, strides, .. } = &array.layout;
        let (columns, across) = shape.get(1).map_or((1, 1), |&columns| (columns, strides[1]));
        Matrix { start: self.start(array), rows: shape[0], columns, down: strides[0], across }
    }

    fn operand(&mut self, value: Value, suits: fn(&Layout) -> bool, held: &mut Vec<Array>) -> Matrix {
        let array = self.in_memory(value, suits);
        let matrix = self.matrix(&array);
        held.push(array);
        matrix
    }

    fn inline(&mut self, inst: &Inst, held: &mut Vec<Array>) -> Array {
        let first = self.operand(inst.args[0], |_| true, held);
        let second = match inst.op {
            Op::Dot => self.operand(inst.args[1], has_packed_rows, held),
            Op::Solve { .. } => self.operand(inst.args[1], |_| true, held),
            _ => first,
        };
        let result = self.fresh(&self.function.ty(inst.results[0]).shape);
        let out = self.matrix(&result);
        fired("inline matrix operation");
        match inst.op {
            Op::Dot => self.code.multiply(first, second, out),
            Op::Solve { transposed } => self.code.substitute(first, transposed, second, out),
            _ => self.code.cholesky(first, out),
        }
        result
    }

    fn call_dense(&mut self, inst: &Inst, held: &mut Vec<Array>) -> Array {
        let (ty, n) = (self.function.ty(inst.results[0]), self.function.ty(inst.args[0]).shape[1]);
        let (function, sizes) = match inst.op {
            Op::Dot => (runtime::matrix_product as Address, vec![ty.shape[0], n, ty.shape[1]]),
            Op::Solve { transposed } => (runtime::solve as Address, vec![n, transposed.into(), ty.len()]),
            Op::Lu => (runtime::lu as Address, vec![n]),
            Op::Eigen => (runtime::eigen as Address, vec![n]),
            _ => (runtime::cholesky as Address, vec![n]),
        };
        fired("called matrix operation");
        // A solve works in place.
        let (result, read) = match inst.op {
            Op::Solve { .. } => (self.copied(ty, &self.place(inst.args[1])), &inst.args[..1]),
            _ => (self.fresh(&ty.shape), &inst.args[..]),
        };
        let mut args: Vec<Reg> = self.addresses(read, held);
        args.splice(0..0, sizes.into_iter().map(|size| self.code.size(size)));
        args.push(self.address(&result));
        self.code.call(function, &args, None);
        result
    }
}
