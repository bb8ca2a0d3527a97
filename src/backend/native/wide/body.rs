//! The terms and sinks of a phase, for a few vectors of neighbouring elements.

use rustc_hash::FxHashMap;

use super::encode::{Address, Base, AND, MAX, MIN, MUL};
use super::operations::{Condition, Copies, Merge, Operations};
use super::registers::{Action, Vector};
use super::{merge_of, WideLoop};
use crate::backend::native::code::Operand;
use crate::backend::native::kernel::{AccessId, Product, Sink, Target, Term, TermId};
use crate::ir::rules::fired;
use crate::ir::{Binary, Op, Unary};

pub(super) struct Body<'a, 'p> {
    wide: &'a WideLoop<'a>,
    operations: &'a mut Operations<'p>,
    /// The first element of each copy, from the loop's counter on.
    starts: &'a [isize],
    /// If the last copy overlaps the one before, its lanes that do not.
    new_lanes: Option<Vector>,
    terms: FxHashMap<TermId, Copies>,
}

impl<'a, 'p> Body<'a, 'p> {
    /// The last copy repeats `overlap` elements. `total` is given the number of a total, and a vector to merge into it.
    pub(super) fn emit(
        wide: &'a WideLoop<'a>,
        operations: &'a mut Operations<'p>,
        starts: &'a [isize],
        overlap: usize,
        mut total: impl FnMut(&mut Operations, usize, Vector),
    ) {
        operations.copies = starts.len();
        let new_lanes = (overlap > 0).then(|| operations.table(|lane| if lane < overlap { 0 } else { !0 }));
        let mut body = Body { wide, operations, starts, new_lanes, terms: FxHashMap::default() };
        for (&id, term) in &wide.terms {
            if !matches!(term, Term::Read(..)) && !wide.is_deferred(id) {
                body.term(id);
            }
            for (sink, first_total) in wide.sinks.iter().filter(|(sink, _)| sink.term == id) {
                body.sink(sink, |operations, k, part| total(operations, first_total + k, part));
            }
        }
    }

    /// Where each copy finds its elements of an access, `words` further on.
    fn addresses(&self, access: AccessId, words: usize) -> Vec<Address> {
        let (word, stride) = (self.wide.pointers[&access], self.wide.stride(access));
        let below = if stride < 0 { self.operations.width.lanes() as isize - 1 } else { 0 };
        let address = |&start: &isize| Address {
            base: Base::Pointer { word, stride },
            words: words as isize + stride * start - below,
            is_repeated: false,
        };
        self.starts.iter().map(address).collect()
    }

    fn in_order_of(&mut self, access: AccessId, x: Copies) -> Copies {
        if self.wide.stride(access) > 0 {
            return x;
        }
        fired("wide reversal");
        self.operations.exchanged(&x, self.operations.width.lanes() - 1)
    }

    fn read(&mut self, access: AccessId, words: usize) -> Copies {
        self.addresses(access, words).into_iter().map(|address| self.operations.code.read(address)).collect()
    }

    fn row(&mut self, product: &Product, row: usize) -> Copies {
        self.read(product.first_row, row * product.row_stride)
    }

    fn term(&mut self, id: TermId) -> Copies {
        if let Some(copies) = self.terms.get(&id) {
            return copies.clone();
        }
        let copies = match &self.wide.terms[&id] {
            Term::Uniform(Operand::Const(value)) => self.operations.bits(value.bits),
            _ if self.wide.uniforms.contains_key(&id) => self.operations.repeated(Base::Frame, self.wide.uniforms[&id]),
            Term::Read(from, _) => {
                let x = self.read(*from, 0);
                self.in_order_of(*from, x)
            }
            Term::CombineRows(product) => self.combine_rows(product),
            Term::Apply(op, args) => self.apply(id, op, args),
            Term::Uniform(_) => unreachable!("it has a word of the frame"),
        };
        self.terms.insert(id, copies.clone());
        copies
    }

    fn condition(&mut self, id: TermId) -> Condition {
        match &self.wide.terms[&id] {
            Term::Apply(Op::Compare(op), args) => Condition::Comparison(*op, self.term(args[0]), self.term(args[1])),
            _ => Condition::Flags(self.term(id)),
        }
    }

    fn apply(&mut self, id: TermId, op: &Op, args: &[TermId]) -> Copies {
        let limit = match self.wide.terms[&args[args.len() - 1]] {
            Term::Uniform(Operand::Const(value)) => Some(value.to_f64()).filter(|limit| !limit.is_nan()),
            _ => None,
        };
        match (op, self.wide.under_negative_size(id), limit) {
            (Op::Compare(_), ..) => {
                let condition = self.condition(id);
                self.operations.flags(&condition)
            }
            (Op::Select, ..) => {
                let (condition, yes, no) = (self.condition(args[0]), self.term(args[1]), self.term(args[2]));
                self.operations.select(&condition, &yes, &no)
            }
            (Op::Unary(Unary::Exp), ..) => {
                let x = self.term(args[0]);
                fired("wide exponential");
                self.operations.exp(&x, self.wide.under_negative_size(args[0]).is_none())
            }
            (_, Some(inner), _) => {
                let x = self.term(inner);
                self.operations.negative_size(&x)
            }
            (Op::Binary(op @ (Binary::Min | Binary::Max)), _, Some(limit)) => {
                let x = self.term(args[0]);
                self.operations.limited(if *op == Binary::Min { MIN } else { MAX }, &x, limit)
            }
            _ => {
                let args: Vec<Copies> = args.iter().map(|&arg| self.term(arg)).collect();
                self.operations.apply(op, &args)
            }
        }
    }

    fn combine_rows(&mut self, product: &Product) -> Copies {
        fired("wide combination of rows");
        let (weights, mut sum) = (Base::Pointer { word: self.wide.pointers[&product.vector], stride: 0 }, vec![]);
        for row in 0..product.rows {
            let (x, weight) = (self.row(product, row), self.operations.repeated(weights, row));
            sum = match row {
                0 => self.operations.compute(MUL, &weight, &x),
                _ => self.operations.mul_add(&weight, &x, &sum),
            };
        }
        sum
    }

    /// `x`, such that merging it counts no element twice. The other merges do not mind.
    fn once(&mut self, merge: Merge, mut x: Copies) -> Copies {
        if let Some(new_lanes) = self.new_lanes.filter(|_| matches!(merge, Merge::By(Binary::Add) | Merge::Compound)) {
            let last = x.split_off(x.len() - 1);
            x.extend(self.operations.compute(AND, &last, &[new_lanes]));
        }
        x
    }

    /// Σ x·y over the copies.
    fn dot(&mut self, x: &[Vector], y: &[Vector]) -> Vector {
        // The copy that may overlap goes first, since it needs a product of its own.
        let last = x.len() - 1;
        let product = self.operations.compute(MUL, &x[last..], &y[last..]);
        let sum = self.once(Merge::By(Binary::Add), product);
        (0..last).fold(sum, |sum, k| self.operations.mul_add(&[x[k]], &[y[k]], &sum))[0]
    }

    fn sink(&mut self, sink: &Sink, mut total: impl FnMut(&mut Operations, usize, Vector)) {
        let x = self.term(sink.term);
        match (&sink.target, merge_of(self.wide.kernel, sink)) {
            (Target::RowDots(product), _) => {
                for row in 0..product.rows {
                    let entries = self.row(product, row);
                    let dot = self.dot(&x, &entries);
                    total(self.operations, row, dot);
                }
            }
            (_, Some(merge)) => {
                let mut x = self.once(merge, x);
                while x.len() > 1 {
                    let pair: Copies = x.drain(..2).collect();
                    x.push(self.operations.merge(merge, pair[0], pair[1]));
                }
                total(self.operations, 0, x[0]);
            }
            (Target::Memory { to, merge, .. }, None) => {
                let x = if let Some(op) = merge { self.once(Merge::By(*op), x) } else { x };
                // One copy is stored before the next is read, since the last may overlap it.
                for (mut x, address) in self.in_order_of(*to, x).into_iter().zip(self.addresses(*to, 0)) {
                    if let Some(op) = merge {
                        let old = self.operations.code.read(address);
                        x = self.operations.binary(*op, &[x], &[old])[0];
                    }
                    self.operations.code.push(Action::Store(address), &[x]);
                }
            }
            _ => unreachable!("a sum of logarithms is a call"),
        }
    }
}
