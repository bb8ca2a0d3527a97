//! One pass over the elements of a shape: what it computes for each element, and where that goes.

use cranelift_frontend::Variable;

use super::code::{Operand, Reg};
use super::memory::{Array, Cell};
use super::wide;
use crate::ir::{Binary, Dtype, Op, Unary};

pub(super) type TermId = usize;
pub(super) type AccessId = usize;

#[derive(Clone, Copy, Debug)]
pub(super) enum Base {
    Cell(Cell),
    /// Scratch memory for the current tile alone.
    Tile(usize),
}

/// The element in memory that goes with each position of the sweep.
#[derive(Clone, Debug)]
pub(super) struct Access {
    pub base: Base,
    pub offset: isize,
    /// Further bytes, known only at run time.
    pub shift: Option<Reg>,
    /// One for each axis of the sweep.
    pub strides: Vec<isize>,
}

impl Access {
    pub(super) fn of(array: &Array) -> Access {
        Access {
            base: Base::Cell(array.cell),
            offset: array.layout.offset,
            shift: None,
            strides: array.layout.strides.clone(),
        }
    }

    pub(super) fn inner_stride(&self) -> isize {
        self.strides[self.strides.len() - 1]
    }
}

/// An index that differs from element to element, and moves an access by `stride` for each step.
#[derive(Clone, Debug)]
pub(super) struct Index {
    pub term: TermId,
    pub stride: isize,
    /// The length of the axis, unless the index is proved to lie within it.
    pub clamp: Option<usize>,
}

fn renumbered(indices: &[Index], new: &[TermId]) -> Vec<Index> {
    indices.iter().map(|index| Index { term: new[index.term], ..*index }).collect()
}

/// A matrix whose columns are swept, and a vector with one element for each of its rows.
#[derive(Clone, Debug)]
pub(super) struct Product {
    pub first_row: AccessId,
    pub rows: usize,
    pub row_stride: usize,
    pub vector: AccessId,
}

#[derive(Clone, Debug)]
pub(super) enum Term {
    Uniform(Operand),
    Read(AccessId, Vec<Index>),
    Apply(Op, Vec<TermId>),
    /// The rows, weighted by the vector and added.
    CombineRows(Product),
}

impl Term {
    pub(super) fn inputs(&self) -> Vec<TermId> {
        match self {
            Term::Read(_, indices) => indices.iter().map(|index| index.term).collect(),
            Term::Apply(_, args) => args.clone(),
            Term::Uniform(_) | Term::CombineRows(_) => vec![],
        }
    }

    /// The operand, if this applies `op`.
    pub(super) fn under(&self, op: Unary) -> Option<TermId> {
        match self {
            Term::Apply(Op::Unary(own), args) if *own == op => Some(args[0]),
            _ => None,
        }
    }

    /// With `new[id]` for each input.
    pub(super) fn renumbered(&self, new: &[TermId]) -> Term {
        match self {
            Term::Read(from, indices) => Term::Read(*from, renumbered(indices, new)),
            Term::Apply(op, args) => Term::Apply(op.clone(), args.iter().map(|&arg| new[arg]).collect()),
            Term::Uniform(_) | Term::CombineRows(_) => self.clone(),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Target {
    /// Sets the element, or merges the term into it. Strides of 0 make that a reduction.
    Memory {
        to: AccessId,
        indices: Vec<Index>,
        merge: Option<Binary>,
    },
    Total(Variable, Binary),
    /// Adds to the vector the product of each row with the term.
    RowDots(Product),
    /// Adds ln x or ln(1 + x) to the variable.
    LogTotal(Variable, Unary),
    /// Adds ln(1 + x), for x at most 1. A wide loop compounds a whole tile of them without overflow.
    OddsTotal(Variable),
}

impl Target {
    pub(super) fn renumbered(&self, new: &[TermId]) -> Target {
        match *self {
            Target::Memory { to, ref indices, merge } => {
                Target::Memory { to, indices: renumbered(indices, new), merge }
            }
            _ => self.clone(),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Sink {
    pub term: TermId,
    pub target: Target,
}

impl Sink {
    pub(super) fn inputs(&self) -> Vec<TermId> {
        let indices = if let Target::Memory { indices, .. } = &self.target { &indices[..] } else { &[] };
        indices.iter().map(|index| index.term).chain([self.term]).collect()
    }
}

/// A term's inputs come before it. No sink writes to memory that a term reads, or that another sink writes.
pub(super) struct Kernel {
    pub shape: Vec<usize>,
    pub accesses: Vec<Access>,
    pub terms: Vec<Term>,
    pub dtypes: Vec<Dtype>,
    pub sinks: Vec<Sink>,
    /// Whether all its loops are [`wide`]. They then compute exponentials and thin products themselves.
    pub is_wide: bool,
}

impl Kernel {
    pub(super) fn new(shape: &[usize]) -> Kernel {
        Kernel { shape: shape.to_vec(), accesses: vec![], terms: vec![], dtypes: vec![], sinks: vec![], is_wide: false }
    }

    /// The length of the innermost axis.
    pub(super) fn len(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    pub(super) fn access(&mut self, access: Access) -> AccessId {
        self.accesses.push(access);
        self.accesses.len() - 1
    }

    pub(super) fn term(&mut self, dtype: Dtype, term: Term) -> TermId {
        self.terms.push(term);
        self.dtypes.push(dtype);
        self.terms.len() - 1
    }

    pub(super) fn write(&mut self, term: TermId, to: Access, merge: Option<Binary>) {
        let to = self.access(to);
        self.sinks.push(Sink { term, target: Target::Memory { to, indices: vec![], merge } });
    }

    /// Whether the order of the sweep matters, as it does where a scatter sets one element twice.
    pub(super) fn is_ordered(&self) -> bool {
        self.sinks
            .iter()
            .any(|sink| matches!(&sink.target, Target::Memory { indices, merge: None, .. } if !indices.is_empty()))
    }

    /// The operation by which a sink reduces along the innermost axis.
    pub(super) fn reducer(&self, sink: &Sink) -> Option<Binary> {
        match &sink.target {
            Target::Total(_, op) => Some(*op),
            Target::Memory { to, indices, merge } if indices.is_empty() && self.accesses[*to].inner_stride() == 0 => {
                *merge
            }
            _ => None,
        }
    }

    /// Whether a wide kernel computes the term, a tile at a time.
    pub(super) fn is_call(&self, term: TermId) -> bool {
        self.calls_for(&self.terms[term])
    }

    pub(super) fn calls_for(&self, term: &Term) -> bool {
        match term {
            Term::Apply(Op::Unary(Unary::Exp), _) => !self.is_wide,
            Term::Apply(Op::Unary(op), _) => op.is_transcendental(),
            Term::Apply(Op::Binary(Binary::Pow), _) => true,
            Term::CombineRows(product) => self.calls_to_multiply(product),
            _ => false,
        }
    }

    pub(super) fn calls_to_multiply(&self, product: &Product) -> bool {
        !(self.is_wide && wide::writes_out(product))
    }

    pub(super) fn products(&self) -> impl Iterator<Item = &Product> {
        let combined = self.terms.iter().filter_map(|it| if let Term::CombineRows(it) = it { Some(it) } else { None });
        let dotted =
            self.sinks.iter().filter_map(|it| if let Target::RowDots(it) = &it.target { Some(it) } else { None });
        combined.chain(dotted)
    }
}
