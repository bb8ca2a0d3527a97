//! Emits the loops of a kernel: over its outer axes, over tiles, and the calls and the fused loop of each phase.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::InstBuilder;

use super::code::{Code, Operand, Pointer, Reg, WORD};
use super::kernel::{AccessId, Base, Kernel, Product, Sink, Target, Term, TermId};
use super::lanes::FusedLoop;
use super::memory::{Memory, KERNELS};
use super::runtime::{self, Address};
use super::tiling::{Call, Plan, GRAIN};
use super::wide::WideLoop;
use crate::ir::rules::fired;
use crate::ir::{Binary, Dtype, Op, Unary};

/// The position of the tile that is being emitted.
pub(super) struct Tile<'p> {
    pub plan: &'p Plan,
    outer: Vec<Reg>,
    /// Its first element along the innermost axis, if there are several tiles.
    start: Option<Reg>,
}

fn size(value: usize) -> Operand {
    Operand::Const((value as i64).into())
}

impl Code<'_> {
    pub(super) fn sweep(&mut self, memory: &mut Memory, kernel: Kernel) {
        if kernel.shape.contains(&0) {
            return;
        }
        let plan = Plan::new(kernel, memory);
        memory.tile_words = memory.tile_words.max(plan.scratch_words());
        self.outer_axes(memory, &plan, vec![]);
    }

    fn outer_axes(&mut self, memory: &mut Memory, plan: &Plan, outer: Vec<Reg>) {
        let whole_grains = plan.kernel.len() / GRAIN * GRAIN;
        if outer.len() + 1 < plan.kernel.shape.len() {
            self.count_up(size(plan.kernel.shape[outer.len()]), 1, &[], |code, index, _| {
                code.outer_axes(memory, plan, [outer, vec![index]].concat());
                vec![]
            });
        } else if whole_grains > plan.tile {
            self.count_up(size(whole_grains), plan.tile as i64, &[], |code, mut start, _| {
                if plan.backwards {
                    fired("tiles backwards");
                    let last = code.size((whole_grains - 1) / plan.tile * plan.tile);
                    start = code.b.ins().isub(last, start);
                }
                code.one_of_several(memory, &Tile { plan, outer, start: Some(start) }, start, whole_grains);
                vec![]
            });
        } else {
            let tile = Tile { plan, outer, start: None };
            for phase in 0..plan.phases.len() {
                self.calls(&tile, phase, size(plan.kernel.len()));
                if plan.phases[phase].sinks.is_empty() {
                    continue;
                }
                match WideLoop::new(&memory.wide, &tile, phase) {
                    Some(wide) => wide.run(self, memory, &tile, plan.kernel.len(), None),
                    None => FusedLoop::new(self, &tile, phase).run_static(self, plan.kernel.len()),
                }
            }
        }
    }

    /// The last tile is shorter, and also takes the elements that do not fill a grain.
    fn one_of_several(&mut self, memory: &mut Memory, tile: &Tile, start: Reg, whole_grains: usize) {
        let plan = tile.plan;
        fired("several tiles");
        let remainder = plan.kernel.len() - whole_grains;
        let (end, full) = (self.size(whole_grains), self.size(plan.tile));
        let left = self.b.ins().isub(end, start);
        let looped = self.b.ins().smin(left, full);
        let is_last = |code: &mut Self| {
            code.b.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, start, (whole_grains - plan.tile) as i64)
        };
        let len = if remainder == 0 {
            looped
        } else {
            let (with_remainder, is_last) = (self.b.ins().iadd_imm_s(left, remainder as i64), is_last(self));
            self.b.ins().select(is_last, with_remainder, full)
        };
        for phase in 0..plan.phases.len() {
            self.calls(tile, phase, Operand::Reg(len));
            if plan.phases[phase].sinks.is_empty() {
                continue;
            }
            if let Some(wide) = WideLoop::new(&memory.wide, tile, phase) {
                fired("wide loop over tiles");
                let last = (is_last(self), plan.kernel.len() - (whole_grains - 1) / plan.tile * plan.tile);
                wide.run(self, memory, tile, plan.tile, Some(last));
                continue;
            }
            let (fused, bytes) = (FusedLoop::new(self, tile, phase), self.times(looped, WORD));
            fired("two lanes over tiles");
            fused.run_dynamic(self, bytes);
            if remainder > 0 {
                let is_last = is_last(self);
                self.only_if(is_last, |code| fused.run_remainder(code, bytes, remainder));
            }
        }
    }

    /// Where an access is at the start of the tile.
    pub(super) fn locate(&mut self, tile: &Tile, access: AccessId) -> Pointer {
        let access = &tile.plan.kernel.accesses[access];
        let mut pointer = match access.base {
            #[cfg(test)]
            Base::Tile(k) if k < tile.plan.fenced_tiles.len() => return self.follow(tile.plan.fenced_tiles[k]),
            Base::Tile(k) => {
                return Pointer { base: self.cells, bytes: -WORD * ((k + 1) * tile.plan.tile_capacity()) as i64 }
            }
            Base::Cell(cell) => self.follow(cell).offset(access.offset),
        };
        if let Some(shift) = access.shift {
            pointer = self.advance(pointer, shift);
        }
        for (&index, &stride) in tile.outer.iter().chain(&tile.start).zip(&access.strides) {
            pointer = self.step(pointer, index, stride);
        }
        pointer
    }

    pub(super) fn merge_into(&mut self, place: Pointer, op: Binary, dtype: Dtype, x: Reg) {
        let so_far = self.load(dtype, place);
        let merged = self.binary(op, dtype, so_far, x);
        self.store(merged, place);
    }

    /// Merges what a sink has reduced over a tile into its target.
    pub(super) fn reduce_into(&mut self, tile: &Tile, sink: &Sink, part: Reg) {
        let dtype = tile.plan.kernel.dtypes[sink.term];
        let (variable, op) = match sink.target {
            Target::Total(variable, op) => (variable, op),
            Target::LogTotal(variable, _) | Target::OddsTotal(variable) => (variable, Binary::Add),
            Target::Memory { to, merge: Some(op), .. } => {
                let place = self.locate(tile, to);
                return self.merge_into(place, op, dtype, part);
            }
            _ => unreachable!("the sink does not reduce to one number"),
        };
        let so_far = self.b.use_var(variable);
        let total = self.binary(op, dtype, so_far, part);
        self.b.def_var(variable, total);
    }

    pub(super) fn address_of(&mut self, tile: &Tile, access: AccessId) -> Reg {
        let pointer = self.locate(tile, access);
        self.address(pointer)
    }

    fn calls(&mut self, tile: &Tile, phase: usize, len: Operand) {
        let (terms, calls) = (&tile.plan.kernel.terms, &tile.plan.phases[phase].calls);
        let home = |term: TermId| tile.plan.homes[term].expect("what a call reads or writes is in memory").0;
        // Softplus and its derivative share an exponential.
        let sibling = |op: Unary, of: &[TermId]| {
            calls.iter().find_map(|call| match call {
                Call::Term(term) => {
                    matches!(&terms[*term], Term::Apply(other, args) if *other == Op::Unary(op) && args == of)
                        .then_some(*term)
                }
                Call::Sink(_) => None,
            })
        };
        let mut done = vec![];
        for call in calls {
            let (function, product, arrays) = match call {
                Call::Sink(Sink { term, target }) => match target {
                    Target::RowDots(product) => {
                        (runtime::add_row_dots as Address, Some(product), vec![home(*term), product.vector])
                    }
                    Target::LogTotal(_, Unary::Ln) => (runtime::sum_ln as Address, None, vec![home(*term)]),
                    _ => (runtime::sum_ln_1p as Address, None, vec![home(*term)]),
                },
                Call::Term(term) if done.contains(term) => continue,
                Call::Term(term) => match &terms[*term] {
                    Term::CombineRows(product) => {
                        (runtime::combine_rows as Address, Some(product), vec![product.vector, home(*term)])
                    }
                    Term::Apply(Op::Unary(op), args) => {
                        match (sibling(Unary::Softplus, args), sibling(Unary::Sigmoid, args)) {
                            (Some(softplus), Some(sigmoid)) if [softplus, sigmoid].contains(term) => {
                                fired("softplus with sigmoid");
                                done.extend([softplus, sigmoid]);
                                (
                                    runtime::softplus_sigmoid as Address,
                                    None,
                                    vec![home(args[0]), home(softplus), home(sigmoid)],
                                )
                            }
                            _ => (runtime::transcendental(*op).1, None, vec![home(args[0]), home(*term)]),
                        }
                    }
                    power => {
                        (runtime::pow as Address, None, power.inputs().into_iter().chain([*term]).map(home).collect())
                    }
                },
            };
            let mut args = vec![self.load_as(I64, self.cell(KERNELS)), self.reg(len)];
            if let Some(&Product { first_row, rows, row_stride, .. }) = product {
                fired("called thin product");
                args.extend([self.address_of(tile, first_row), self.size(rows), self.size(row_stride)]);
            }
            args.extend(arrays.into_iter().map(|access| self.address_of(tile, access)));
            if let Call::Sink(sink @ Sink { target: Target::LogTotal(..), .. }) = call {
                fired("sum of logarithms");
                let part = self.call_for(F64, function, &args);
                self.reduce_into(tile, sink, part);
            } else {
                self.call(function, &args, None);
            }
        }
    }
}
