//! A thin layer over Cranelift's function builder: cells, elements in memory, calls and plain loops.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, F64X2, I64, I64X2, I8};
use cranelift_codegen::ir::{self, AbiParam, Block, BlockArg, InstBuilder, MemFlagsData, Signature};
use cranelift_frontend::FunctionBuilder;

use super::memory::Cell;
use super::runtime::Address;
use crate::ir::{Dtype, Scalar};

/// A Cranelift value. A scalar boolean is an `i8` that is 0 or 1; in memory and in vectors it is a 64-bit mask.
pub(super) type Reg = ir::Value;

/// Bytes in an element.
pub(super) const WORD: i64 = 8;

/// A scalar. A constant is made afresh at each use, so that it holds no register in between.
#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Const(Scalar),
    /// What a cell holds: a float that is known, so that the code serves for other values too, or a parked value.
    Cell(Cell, Dtype),
    Reg(Reg),
}

/// An address: a register and a number of bytes.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub base: Reg,
    pub bytes: i64,
}

impl Pointer {
    pub(super) fn offset(self, elements: isize) -> Pointer {
        Pointer { bytes: self.bytes + elements as i64 * WORD, ..self }
    }
}

pub(super) fn scalar_type(dtype: Dtype) -> ir::Type {
    match dtype {
        Dtype::F64 => F64,
        Dtype::I64 => I64,
        Dtype::Bool => I8,
    }
}

pub(super) fn vector_type(dtype: Dtype) -> ir::Type {
    match dtype {
        Dtype::F64 => F64X2,
        Dtype::I64 | Dtype::Bool => I64X2,
    }
}

pub(super) fn block_args(regs: &[Reg]) -> Vec<BlockArg> {
    regs.iter().map(|&reg| reg.into()).collect()
}

/// No access can fault. Vectors are aligned only to their elements, so none is marked aligned.
const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

pub(super) struct Code<'a> {
    pub b: FunctionBuilder<'a>,
    pub cells: Reg,
}

impl Code<'_> {
    pub(super) fn int(&mut self, value: i64) -> Reg {
        self.b.ins().iconst(I64, value)
    }

    pub(super) fn size(&mut self, value: usize) -> Reg {
        self.int(value as i64)
    }

    pub(super) fn reg(&mut self, operand: Operand) -> Reg {
        match operand {
            Operand::Reg(reg) => reg,
            Operand::Cell(cell, dtype) => self.load(dtype, self.cell(cell)),
            Operand::Const(value) if value.dtype == Dtype::F64 => self.b.ins().f64const(value.to_f64()),
            Operand::Const(value) => self.b.ins().iconst(scalar_type(value.dtype), value.to_i64()),
        }
    }

    pub(super) fn type_of(&self, reg: Reg) -> ir::Type {
        self.b.func.dfg.value_type(reg)
    }

    pub(super) fn cell(&self, cell: Cell) -> Pointer {
        Pointer { base: self.cells, bytes: 0 }.offset(cell.0 as isize)
    }

    /// Where `cell` points.
    pub(super) fn follow(&mut self, cell: Cell) -> Pointer {
        Pointer { base: self.load_as(I64, self.cell(cell)), bytes: 0 }
    }

    pub(super) fn advance(&mut self, pointer: Pointer, bytes: Reg) -> Pointer {
        Pointer { base: self.b.ins().iadd(pointer.base, bytes), ..pointer }
    }

    pub(super) fn times(&mut self, x: Reg, factor: i64) -> Reg {
        match factor {
            1 => x,
            -1 => self.b.ins().ineg(x),
            2.. if factor.count_ones() == 1 => self.b.ins().ishl_imm_s(x, i64::from(factor.trailing_zeros())),
            _ => self.b.ins().imul_imm_s(x, factor),
        }
    }

    /// Moves along an axis by `index` elements.
    pub(super) fn step(&mut self, pointer: Pointer, index: Reg, stride: isize) -> Pointer {
        if stride == 0 {
            return pointer;
        }
        let bytes = self.times(index, stride as i64 * WORD);
        self.advance(pointer, bytes)
    }

    pub(super) fn address(&mut self, pointer: Pointer) -> Reg {
        if pointer.bytes == 0 {
            return pointer.base;
        }
        self.b.ins().iadd_imm_s(pointer.base, pointer.bytes)
    }

    fn displaced(&mut self, pointer: Pointer) -> (Reg, i32) {
        i32::try_from(pointer.bytes).map_or_else(|_| (self.address(pointer), 0), |bytes| (pointer.base, bytes))
    }

    pub(super) fn load_as(&mut self, ty: ir::Type, from: Pointer) -> Reg {
        let (base, bytes) = self.displaced(from);
        self.b.ins().load(ty, ACCESS, base, bytes)
    }

    pub(super) fn load(&mut self, dtype: Dtype, from: Pointer) -> Reg {
        let loaded = self.load_as(scalar_type(dtype), from);
        if dtype == Dtype::Bool {
            return self.b.ins().band_imm_u(loaded, 1);
        }
        loaded
    }

    /// A scalar as it is kept in memory or in a lane.
    pub(super) fn widened(&mut self, x: Reg) -> Reg {
        if self.type_of(x) == I8 {
            return self.b.ins().bmask(I64, x);
        }
        x
    }

    /// Stores a scalar or a vector.
    pub(super) fn store(&mut self, x: Reg, to: Pointer) {
        let (x, (base, bytes)) = (self.widened(x), self.displaced(to));
        self.b.ins().store(ACCESS, x, base, bytes);
    }

    pub(super) fn cast(&mut self, ty: ir::Type, x: Reg) -> Reg {
        if self.type_of(x) == ty {
            return x;
        }
        self.b.ins().bitcast(ty, MemFlagsData::new(), x)
    }

    /// Calls a function of [`super::runtime`], whose parameters must have the types of `args`.
    pub(super) fn call(&mut self, function: Address, args: &[Reg], result: Option<ir::Type>) -> Option<Reg> {
        let address = self.size(function.expose_provenance());
        self.call_at(address, args, result)
    }

    pub(super) fn call_at(&mut self, address: Reg, args: &[Reg], result: Option<ir::Type>) -> Option<Reg> {
        let mut signature = Signature::new(self.b.func.signature.call_conv);
        signature.params.extend(args.iter().map(|&arg| AbiParam::new(self.type_of(arg))));
        signature.returns.extend(result.map(AbiParam::new));
        let signature = self.b.import_signature(signature);
        let call = self.b.ins().call_indirect(signature, address, args);
        self.b.inst_results(call).first().copied()
    }

    pub(super) fn call_for(&mut self, result: ir::Type, function: Address, args: &[Reg]) -> Reg {
        self.call(function, args, Some(result)).expect("the signature has a result")
    }

    /// A new block whose parameters have the types of `like`.
    pub(super) fn block_taking(&mut self, like: &[Reg]) -> (Block, Vec<Reg>) {
        let block = self.b.create_block();
        let params =
            like.iter().map(|&reg| self.b.append_block_param(block, self.b.func.dfg.value_type(reg))).collect();
        (block, params)
    }

    /// Goes on in a block to which every branch has been emitted.
    pub(super) fn enter(&mut self, block: Block) {
        self.b.seal_block(block);
        self.b.switch_to_block(block);
    }

    /// Emits `body` for the indices 0, `step`, … below `end`, of which there must be at least one.
    pub(super) fn count_up(
        &mut self,
        end: Operand,
        step: i64,
        carried: &[Reg],
        body: impl FnOnce(&mut Self, Reg, &[Reg]) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let start = [&[self.int(0)], carried].concat();
        let ((head, params), exit) = (self.block_taking(&start), self.b.create_block());
        self.b.ins().jump(head, &block_args(&start));
        self.b.switch_to_block(head);
        let carried = body(self, params[0], &params[1..]);
        let (next, end) = (self.b.ins().iadd_imm_s(params[0], step), self.reg(end));
        let again = self.b.ins().icmp(IntCC::SignedLessThan, next, end);
        self.b.ins().brif(again, head, &block_args(&[&[next], &carried[..]].concat()), exit, &[]);
        self.b.seal_block(head);
        self.enter(exit);
        carried
    }

    pub(super) fn only_if(&mut self, condition: Reg, body: impl FnOnce(&mut Self)) {
        let (then, after) = (self.b.create_block(), self.b.create_block());
        self.b.ins().brif(condition, then, &[], after, &[]);
        self.enter(then);
        body(self);
        self.b.ins().jump(after, &[]);
        self.enter(after);
    }

    /// Returns from the function if `failed` is not zero, with the status that `report` gives.
    pub(super) fn bail_if(&mut self, failed: Reg, report: impl FnOnce(&mut Self) -> Reg) {
        let (bail, after) = (self.b.create_block(), self.b.create_block());
        self.b.set_cold_block(bail);
        self.b.ins().brif(failed, bail, &[], after, &[]);
        self.enter(bail);
        let status = report(self);
        self.b.ins().return_(&[status]);
        self.enter(after);
    }
}
