//! The fused loop of a phase in AVX2 or AVX-512, which Cranelift cannot emit. Any other loop is left to
//! [`lanes`](super::lanes).
//!
//! Such a loop is a function of one *frame*, which lies below the tiles. The caller puts its pointers and scalars there,
//! and finds its totals there afterwards. [`body`] turns terms into the [`operations`] of straight code, [`registers`]
//! gives that its registers, and [`encode`] its bytes.
//!
//! The length is static and at least one vector. The last vector ends at the last element, and so may overlap the one
//! before: nothing outside an array is touched.

mod body;
mod encode;
mod operations;
mod registers;

use std::collections::BTreeMap;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature};
use cranelift_codegen::isa::CallConv;
use genjit_kernels::Kernels;

use self::body::Body;
use self::encode::{Assembler, Width};
use self::operations::{has_wide_form, Merge, Operations};
use self::registers::{frame_line, Action, Straight, Vector};
use super::code::{Code, Operand, Pointer, Reg};
use super::kernel::{AccessId, Kernel, Product, Sink, Target, Term, TermId};
use super::loops::Tile;
use super::memory::{Memory, LINE, WIDE_LOOPS};
use crate::ir::rules::fired;
use crate::ir::{Binary, Dtype, Op, Unary};

/// A shorter loop of plain arithmetic does not repay a call.
pub(super) const WORTHWHILE: usize = 32;
/// The most words that a loop reaches from one pointer, so that its offsets fit in 32 bits.
const REACH: usize = (1 << 28) - (1 << 10);
/// The most rows of a product that are written out.
const MAX_ROWS: usize = 32;

/// The code of all the wide loops of a program.
#[derive(Clone)]
pub(super) struct WideCode {
    width: Option<Width>,
    pub bytes: Vec<u8>,
}

impl WideCode {
    pub(super) fn new(kernels: Kernels) -> WideCode {
        let width = match kernels.name() {
            "avx512" => Some(Width::Avx512),
            "avx2" => Some(Width::Avx2),
            _ => None,
        };
        WideCode { width, bytes: vec![] }
    }

    /// Whether a wide loop can compute these terms, but for those that are calls, and can serve these sinks.
    pub(super) fn suits<'k>(&self, kernel: &Kernel, terms: impl IntoIterator<Item = &'k Term>, sinks: &[Sink]) -> bool {
        let is_near = |access: AccessId| kernel.accesses[access].inner_stride().abs() <= 1;
        let suits_term = |term: &Term| match term {
            Term::Read(from, indices) => indices.is_empty() && is_near(*from),
            Term::Apply(op, args) => has_wide_form(op, kernel.dtypes[args[args.len() - 1]]) || kernel.calls_for(term),
            Term::Uniform(_) | Term::CombineRows(_) => true,
        };
        let merges =
            |op: Binary, sink: &Sink| op != Binary::Mul && has_wide_form(&Op::Binary(op), kernel.dtypes[sink.term]);
        let suits_sink = |sink: &Sink| match &sink.target {
            Target::Total(_, op) => merges(*op, sink),
            Target::Memory { to, indices, merge } => {
                let moves = kernel.accesses[*to].inner_stride() != 0;
                indices.is_empty() && is_near(*to) && merge.map_or(moves, |op| merges(op, sink))
            }
            Target::RowDots(_) | Target::LogTotal(..) | Target::OddsTotal(_) => true,
        };
        self.width.is_some()
            && (LINE..REACH).contains(&kernel.len())
            && terms.into_iter().all(suits_term)
            && sinks.iter().all(suits_sink)
    }
}

pub(super) fn writes_out(product: &Product) -> bool {
    (1..=MAX_ROWS).contains(&product.rows) && product.rows * product.row_stride < REACH
}

fn merge_of(kernel: &Kernel, sink: &Sink) -> Option<Merge> {
    match sink.target {
        Target::OddsTotal(_) => Some(Merge::Compound),
        _ => kernel.reducer(sink).map(Merge::By),
    }
}

pub(super) struct WideLoop<'p> {
    kernel: &'p Kernel,
    width: Width,
    terms: BTreeMap<TermId, Term>,
    /// Each with the number of its first total.
    sinks: Vec<(&'p Sink, usize)>,
    /// The operation and the type of each total. They have the first lines of the frame.
    totals: Vec<(Merge, Dtype)>,
    /// Their words in the frame.
    pointers: BTreeMap<AccessId, usize>,
    uniforms: BTreeMap<TermId, usize>,
}

impl<'p> WideLoop<'p> {
    /// The loop of a phase, if it can be wide and gains by it.
    pub(super) fn new(wide: &WideCode, tile: &Tile<'p>, phase: usize) -> Option<WideLoop<'p>> {
        let (kernel, sinks, terms) = (&tile.plan.kernel, &tile.plan.phases[phase].sinks, tile.plan.terms_of(phase));
        if !kernel.is_wide && (kernel.len() < WORTHWHILE || !wide.suits(kernel, terms.values(), sinks)) {
            return None;
        }
        let (mut totals, mut accesses, mut uniforms) = (vec![], vec![], vec![]);
        for (&id, term) in &terms {
            match term {
                Term::Uniform(Operand::Const(_)) | Term::Apply(..) => {}
                Term::Read(from, _) if kernel.accesses[*from].inner_stride() != 0 => accesses.push(*from),
                Term::Uniform(_) | Term::Read(..) => uniforms.push(id),
                Term::CombineRows(product) => accesses.extend([product.first_row, product.vector]),
            }
        }
        let numbered = sinks.iter().map(|sink| {
            let first = totals.len();
            match (&sink.target, merge_of(kernel, sink)) {
                (_, Some(merge)) => totals.push((merge, kernel.dtypes[sink.term])),
                (Target::Memory { to, .. }, _) => accesses.push(*to),
                (Target::RowDots(product), _) => {
                    accesses.push(product.first_row);
                    totals.resize(first + product.rows, (Merge::By(Binary::Add), Dtype::F64));
                }
                _ => unreachable!("a sum of logarithms is a call"),
            }
            (sink, first)
        });
        let sinks = numbered.collect();
        accesses.sort_unstable();
        accesses.dedup();
        let mut words = totals.len() * LINE..;
        let pointers = accesses.into_iter().zip(&mut words).collect();
        let uniforms = uniforms.into_iter().zip(words).collect();
        Some(WideLoop { kernel, width: wide.width?, terms, sinks, totals, pointers, uniforms })
    }

    fn stride(&self, access: AccessId) -> isize {
        self.kernel.accesses[access].inner_stride()
    }

    /// The x of a term that is −|x|.
    fn under_negative_size(&self, id: TermId) -> Option<TermId> {
        self.terms[&self.terms[&id].under(Unary::Neg)?].under(Unary::Abs)
    }

    /// Whether a term is computed only on demand, since its users may absorb it.
    fn is_deferred(&self, id: TermId) -> bool {
        matches!(self.terms[&id], Term::Apply(Op::Compare(_) | Op::Unary(Unary::Abs), _))
    }

    /// Runs the loop over `len` elements, or over the other number of them where its flag is set.
    pub(super) fn run(
        &self,
        code: &mut Code,
        memory: &mut Memory,
        tile: &Tile,
        len: usize,
        other: Option<(Reg, usize)>,
    ) {
        fired("wide loop");
        let mut lines = 0;
        let mut entry_for = |len: usize| {
            let (function, bytes) = (self.assemble(len), &mut memory.wide.bytes);
            bytes.resize(bytes.len().next_multiple_of(8 * LINE), 0);
            let entry = bytes.len() + function.entry;
            bytes.extend(function.bytes);
            lines = lines.max(function.frame_lines);
            entry
        };
        let mut entry = code.size(entry_for(len));
        if let Some((is_other, other)) = other.filter(|&(_, other)| other != len) {
            let other = code.size(entry_for(other));
            entry = code.b.ins().select(is_other, other, entry);
        }
        let below = tile.plan.scratch_words() + lines * LINE;
        memory.tile_words = memory.tile_words.max(below);
        let frame = Pointer { base: code.cells, bytes: 0 }.offset(-(below as isize));
        #[cfg(test)]
        let frame = super::fences::scratch(memory, lines * LINE).map_or(frame, |cell| code.follow(cell));

        for (&access, &word) in &self.pointers {
            let address = code.address_of(tile, access);
            code.store(address, frame.offset(word as isize));
        }
        for (id, &word) in &self.uniforms {
            let value = match self.terms[id] {
                Term::Uniform(value) => code.reg(value),
                Term::Read(from, _) => {
                    let element = code.locate(tile, from);
                    code.load_as(I64, element)
                }
                _ => unreachable!("the others vary"),
            };
            code.store(value, frame.offset(word as isize));
        }
        // On Windows too. Cranelift then saves, for its own caller, the registers that this convention does not preserve.
        let (loops, mut signature) = (code.follow(WIDE_LOOPS), Signature::new(CallConv::SystemV));
        signature.params.push(AbiParam::new(I64));
        let (signature, entry) = (code.b.import_signature(signature), code.advance(loops, entry).base);
        let argument = code.address(frame);
        code.b.ins().call_indirect(signature, entry, &[argument]);

        for &(sink, first) in &self.sinks {
            let total = |code: &mut Code, k: usize| code.load(self.totals[k].1, frame.offset((k * LINE) as isize));
            if let Target::RowDots(product) = &sink.target {
                fired("wide row products");
                let sums = code.locate(tile, product.vector);
                for row in 0..product.rows {
                    let dot = total(code, first + row);
                    code.merge_into(sums.offset(row as isize), Binary::Add, Dtype::F64, dot);
                }
            } else if let Some(merge) = merge_of(self.kernel, sink) {
                let mut total = total(code, first);
                if merge == Merge::Compound {
                    fired("wide sum of softplus");
                    total = code.apply(&Op::Unary(Unary::Ln1p), Dtype::F64, &[total]);
                }
                code.reduce_into(tile, sink, total);
            }
        }
    }

    /// With as many copies of the body as the registers hold.
    fn assemble(&self, len: usize) -> Assembled {
        // The long chain of an exponential needs more of them to keep the processor busy.
        let is_deep =
            len >= 64 && self.width == Width::Avx512 && self.terms.values().any(|it| it.under(Unary::Exp).is_some());
        let most = if is_deep { 8 } else { 4 };
        let mut attempts = (2..=most).rev().step_by(2).map(|copies| (copies, self.assemble_with(len, copies)));
        attempts.find(|(copies, attempt)| *copies == 2 || !attempt.is_cramped).expect("two copies always serve").1
    }

    fn assemble_with(&self, len: usize, copies: usize) -> Assembled {
        let (width, lanes, mut pool) = (self.width, self.width.lanes(), vec![]);
        let step = copies * lanes;
        let looped = if len < 2 * step { 0 } else { len - len % step };
        let starts = |first: usize, end: usize| -> Vec<isize> {
            (first..end).step_by(lanes).map(|start| start.min(end - lanes) as isize).collect()
        };
        let mut operations = Operations { width, code: Straight::default(), pool: &mut pool, copies };

        // The loop keeps its totals in the frame, which leaves the registers to its body.
        if looped > 0 {
            for (k, &(merge, dtype)) in self.totals.iter().enumerate() {
                let identity = operations.bits(merge.identity(dtype).bits);
                operations.code.push(Action::Store(frame_line(k)), &identity[..1]);
            }
        }
        let before = std::mem::take(&mut operations.code);
        if looped > 0 {
            Body::emit(self, &mut operations, &starts(0, step), 0, |operations, k, part| {
                let so_far = operations.code.read(frame_line(k));
                let total = operations.merge(self.totals[k].0, part, so_far);
                operations.code.push(Action::Store(frame_line(k)), &[total]);
            });
        }
        let body = std::mem::take(&mut operations.code);

        let so_far = |k: usize| (looped > 0).then(|| operations.code.read(frame_line(k)));
        let mut totals: Vec<Option<Vector>> = (0..self.totals.len()).map(so_far).collect();
        let rest: Vec<isize> = starts(looped, len).iter().map(|start| start - looped as isize).collect();
        let evenly = rest.len().div_ceil(rest.len().div_ceil(copies).max(1)).max(1);
        for (round, starts) in rest.chunks(evenly).enumerate() {
            let is_last = (round + 1) * evenly >= rest.len();
            let overlap = if is_last { len.next_multiple_of(lanes) - len } else { 0 };
            Body::emit(self, &mut operations, starts, overlap, |operations, k, part| {
                totals[k] = Some(totals[k].map_or(part, |sum| operations.merge(self.totals[k].0, part, sum)));
            });
        }
        let mut totals: Vec<Vector> = totals.into_iter().flatten().collect();
        for flipped in (0..lanes.ilog2()).map(|bit| 1 << bit).filter(|_| !self.totals.is_empty()) {
            for (k, other) in operations.exchanged(&totals, flipped).into_iter().enumerate() {
                totals[k] = operations.merge(self.totals[k].0, other, totals[k]);
            }
        }
        for (k, total) in totals.into_iter().enumerate() {
            operations.code.push(Action::Store(frame_line(k)), &[total]);
        }
        let after = operations.code;

        pool.resize(pool.len().next_multiple_of(LINE), 0);
        let (mut assembler, steps) = (Assembler::new(width, &pool), if looped > 0 { body.len() } else { after.len() });
        let fixed = self.totals.len() + (self.pointers.len() + self.uniforms.len()).div_ceil(LINE);
        before.assemble(&mut assembler, fixed);
        let spills = match looped {
            0 => 0,
            _ => assembler.repeat(step, looped, |assembler| body.assemble(assembler, fixed)),
        };
        let later_spills = after.assemble(&mut assembler, fixed);
        let (frame_lines, spills) = (fixed + spills.max(later_spills), if looped > 0 { spills } else { later_spills });
        Assembled { bytes: assembler.finish(), entry: 8 * pool.len(), frame_lines, is_cramped: 16 * spills > steps }
    }
}

struct Assembled {
    bytes: Vec<u8>,
    entry: usize,
    frame_lines: usize,
    /// Whether its main part spills much.
    is_cramped: bool,
}
