//! An array as an expression in its row number, so that it can be computed again for any few of its rows.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::ir::rules::{fired, Rewritten};
use crate::ir::{element_count, evaluate, Binary, Dtype, Layout, Node, Op, Tensor, Type};
use crate::optimize::{core, fold, operands};

/// Past these, the rest of an expression is taken as it stands.
const MAX_DEPTH: usize = 48;
const MAX_TERMS: usize = 4096;
/// The longest sum within a row that is written out.
const MAX_INNER_SUM: usize = 32;
/// A longer chain of additions becomes a balanced tree, and so uses none of the depth.
const MAX_CHAIN: usize = 16;
/// The most times that arrays are written out again for other rows. Repeated stencils would multiply them without end.
const MAX_REPEATS: usize = 128;

pub(super) type TermId = usize;
/// For each row, a row-major position in some array.
pub(super) type Places = Rc<[u32]>;

/// A known value for each row.
#[derive(Clone)]
pub(super) struct Column {
    source: Tensor,
    start: usize,
    stride: usize,
    places: Places,
}

impl Column {
    pub(super) fn bits(&self, row: u32) -> u64 {
        self.source.get(self.start + self.stride * self.places[row as usize] as usize).bits
    }

    pub(super) fn at(&self, row: u32) -> f64 {
        f64::from_bits(self.bits(row))
    }

    fn picked(&self, rows: impl ExactSizeIterator<Item = u32>) -> Tensor {
        Tensor::new(Type::new(self.source.ty().dtype, &[rows.len()]), rows.map(|row| self.bits(row)).collect())
    }
}

#[derive(Clone)]
pub(super) enum Term {
    Data(Column),
    /// The same unknown number in each row.
    Scalar(Node),
    /// An element of an unknown array.
    Element(Node, Places),
    /// The columns, weighted by an unknown vector and added.
    Product(Rc<[Column]>, Node),
    Apply(Op, Vec<TermId>),
}

#[derive(Default)]
pub(super) struct Terms {
    pub rows: usize,
    terms: Vec<Term>,
    /// For each term, whether it reads data other than as an index.
    has_data: Vec<bool>,
    /// The array that a term is, element for element.
    pub arrays: FxHashMap<TermId, Node>,
    in_order: Places,
    /// Each entry holds its places, so that their address stays theirs.
    found: FxHashMap<(Node, *const u32), (TermId, Places)>,
    /// How many elements of each array have been written out.
    written: FxHashMap<Node, usize>,
    repeats: usize,
}

impl std::ops::Index<TermId> for Terms {
    type Output = Term;

    fn index(&self, id: TermId) -> &Term {
        &self.terms[id]
    }
}

impl Terms {
    /// The rows are the elements of `array`, whose term it gives too.
    pub(super) fn of(array: Node) -> (Terms, TermId) {
        let in_order: Places = (0..array.len() as u32).collect();
        let mut terms = Terms { rows: array.len(), in_order: in_order.clone(), ..Terms::default() };
        let root = terms.term(array, &in_order, MAX_DEPTH);
        (terms, root)
    }

    pub(super) fn has_data(&self, id: TermId) -> bool {
        self.has_data[id]
    }

    pub(super) fn push(&mut self, term: Term) -> TermId {
        self.has_data.push(match &term {
            Term::Data(_) | Term::Product(..) => true,
            Term::Scalar(_) | Term::Element(..) => false,
            Term::Apply(_, args) => args.iter().any(|&arg| self.has_data[arg]),
        });
        self.terms.push(term);
        self.terms.len() - 1
    }

    pub(super) fn ones(&self) -> Column {
        Column { source: Tensor::scalar(1.0), start: 0, stride: 0, places: self.in_order.clone() }
    }

    /// `left op right`, row by row.
    pub(super) fn combined(&self, op: Binary, left: &Column, right: &Column) -> Column {
        let operands = [left, right].map(|column| column.picked(0..self.rows as u32));
        let source = evaluate(&Op::Binary(op), operands.into(), &Type::new(Dtype::F64, &[self.rows]));
        Column { source, start: 0, stride: 1, places: self.in_order.clone() }
    }

    fn term(&mut self, array: Node, places: &Places, depth: usize) -> TermId {
        if let Some(&(id, _)) = self.found.get(&(array, places.as_ptr())) {
            return id;
        }
        let id = self.expanded(array, places, depth).unwrap_or_else(|| self.push(Term::Element(array, places.clone())));
        if Rc::ptr_eq(places, &self.in_order) && array.len() == self.rows {
            self.arrays.insert(id, array);
        }
        self.found.insert((array, places.as_ptr()), (id, places.clone()));
        id
    }

    fn expanded(&mut self, array: Node, places: &Places, depth: usize) -> Option<TermId> {
        if core(array).len() == 1 {
            return Some(self.push(Term::Scalar(core(array).reshape(&[]))));
        }
        let is_fixed = !Rc::ptr_eq(places, &self.in_order) && places.iter().all(|&place| place == places[0]);
        if is_fixed {
            return Some(self.push(Term::Scalar(array.flatten().gather(&[i64::from(places[0]).into()]))));
        }
        if let Some(source) = (core(array) == array).then(|| fold::known(array)).flatten() {
            return Some(self.push(Term::Data(Column { source, start: 0, stride: 1, places: places.clone() })));
        }
        let depth = depth.checked_sub(1).filter(|_| self.terms.len() < MAX_TERMS)?;
        let (op, args) = array.definition()?;
        let moved = |place: &dyn Fn(usize) -> usize| places.iter().map(|&at| place(at as usize) as u32).collect();
        Some(match &op {
            Op::Reshape(_) => self.term(args[0], places, depth),
            // What is computed for a few groups, and then read by their rows, stays so.
            _ if 2 * array.len() <= self.rows => return None,
            _ if !self.may_write_out(array) => return None,
            Op::Binary(Binary::Add) if summands(array).nth(MAX_CHAIN).is_some() => {
                fired("long sum balanced");
                let chain: Vec<Node> = summands(array).collect();
                let terms: Vec<TermId> = chain.iter().rev().map(|&summand| self.term(summand, places, depth)).collect();
                self.balanced_sum(&terms)
            }
            _ if op.is_view() => {
                let layout = Layout::row_major(&args[0].shape()).view(&op)?;
                self.term(args[0], &moved(&|at| position(&layout, at)), depth)
            }
            _ if op.is_elementwise() => {
                let operands = args.iter().map(|&arg| self.term(arg, places, depth)).collect();
                self.push(Term::Apply(op, operands))
            }
            Op::Gather => {
                let (shape, indices) = (args[0].shape(), &args[1..]);
                let indices: Vec<Tensor> = indices.iter().map(|&index| fold::known(index)).collect::<Option<_>>()?;
                let row_len = element_count(&shape[indices.len()..]);
                let place = |at: usize| {
                    let axes = indices.iter().zip(&shape);
                    let row = axes.fold(0, |row, (index, &len)| {
                        row * len + index.get(at / row_len).to_i64().clamp(0, len as i64 - 1) as usize
                    });
                    row * row_len + at % row_len
                };
                self.term(args[0], &moved(&place), depth)
            }
            Op::Dot if args[0].len() == 0 => self.push(Term::Scalar(0.0.into())),
            Op::Dot if array.rank() == 1 => {
                fired("product as columns");
                let is_by_rows = args[0].rank() == 2;
                let (matrix, vector) = if is_by_rows { (args[0], args[1]) } else { (args[1], args[0]) };
                let source = fold::known(matrix)?;
                let (step, stride) = if is_by_rows { (1, vector.len()) } else { (array.len(), 1) };
                let column = |k| Column { source: source.clone(), start: k * step, stride, places: places.clone() };
                self.push(Term::Product((0..vector.len()).map(column).collect(), vector))
            }
            Op::Reduce(Binary::Add, axes) => {
                let &[axis] = &axes[..] else { return None };
                let shape = args[0].shape();
                let (len, after) = (shape[axis], element_count(&shape[axis + 1..]));
                let summands = (0..len)
                    .take_while(|_| len <= MAX_INNER_SUM)
                    .map(|k| self.term(args[0], &moved(&|at| (at / after * len + k) * after + at % after), depth));
                let summands: Vec<TermId> = summands.collect();
                (!summands.is_empty()).then(|| self.balanced_sum(&summands)).by("inner sum written out")?
            }
            _ => return None,
        })
    }

    /// Counts one element of `array` for each row.
    fn may_write_out(&mut self, array: Node) -> bool {
        let written = self.written.entry(array).or_default();
        let is_repeat = *written >= array.len();
        *written += self.rows;
        self.repeats += usize::from(is_repeat);
        !is_repeat || self.repeats <= MAX_REPEATS
    }

    fn balanced_sum(&mut self, terms: &[TermId]) -> TermId {
        if let [only] = *terms {
            return only;
        }
        let (left, right) = terms.split_at(terms.len() / 2);
        let halves = vec![self.balanced_sum(left), self.balanced_sum(right)];
        self.push(Term::Apply(Op::Binary(Binary::Add), halves))
    }

    /// Emits a term for these rows, as a vector.
    pub(super) fn emit(&self, id: TermId, rows: &[u32]) -> Node {
        self.emit_once(id, rows, &mut FxHashMap::default()).broadcast(&[rows.len()])
    }

    fn emit_once(&self, id: TermId, rows: &[u32], emitted: &mut FxHashMap<TermId, Node>) -> Node {
        if let Some(&node) = emitted.get(&id) {
            return node;
        }
        let node = match &self[id] {
            Term::Data(column) => fold::literal(column.picked(rows.iter().copied())),
            Term::Scalar(scalar) => *scalar,
            Term::Element(array, places) => {
                let index = Tensor::of(&[rows.len()], rows.iter().map(|&row| i64::from(places[row as usize])));
                array.flatten().gather(&[Node::data(index)])
            }
            Term::Product(columns, vector) => {
                let entries = columns.iter().flat_map(|column| rows.iter().map(|&row| column.at(row)));
                vector.dot(Node::data(Tensor::of(&[columns.len(), rows.len()], entries)))
            }
            Term::Apply(op, args) => {
                let args: Vec<Node> = args.iter().map(|&arg| self.emit_once(arg, rows, emitted)).collect();
                Node::apply(op.clone(), &Node::aligned(&args))
            }
        };
        emitted.insert(id, node);
        node
    }
}

/// The operands of ((a + b) + c) + …, from the last on.
fn summands(sum: Node) -> impl Iterator<Item = Node> {
    let split = |sum| operands(sum, Op::Binary(Binary::Add)).map_or((None, sum), |args| (Some(args[0]), args[1]));
    std::iter::successors(Some(split(sum)), move |&(rest, _)| rest.map(split)).map(|(_, summand)| summand)
}

/// Where the element at a row-major position of a view lies.
fn position(layout: &Layout, mut flat: usize) -> usize {
    let mut at = layout.offset;
    for (&len, &stride) in layout.shape.iter().zip(&layout.strides).rev() {
        at += (flat % len) as isize * stride;
        flat /= len;
    }
    at as usize
}
