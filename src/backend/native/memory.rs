//! Plans the memory of compiled code.
//!
//! Compiled code gets one pointer, to an array of *cells*. A cell holds a number, or points to an array. Buffers are
//! always reached through their cells, so exchanging two pointers moves an array without copying it: that is how loops
//! carry arrays, branches yield them and calls return them.

use std::sync::Arc;

use genjit_kernels::Kernels;
use rustc_hash::FxHashMap;

use super::machine::MachineCode;
use super::wide::WideCode;
use super::Program;
use crate::ir::{Custom, Layout, Shared, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cell(pub usize);

/// Points to the wide kernels that were chosen for this processor.
pub(super) const KERNELS: Cell = Cell(0);
/// The position of the element at which a check failed.
pub(super) const FAILED_AT: Cell = Cell(1);
/// Points to the code of the [wide loops](super::wide).
pub(super) const WIDE_LOOPS: Cell = Cell(2);
/// Points to an atomic word, which is read before each call. If it is not 0, the run ends with the status [`INTERRUPTED`].
pub(super) const INTERRUPT: Cell = Cell(3);
pub(super) const INTERRUPTED: u64 = u64::MAX - 1;

/// Words in a cache line. Every array starts on one.
pub(super) const LINE: usize = 8;

/// The most words in all the buffers of one workspace: 64 GiB.
pub(super) const MAX_WORDS: usize = 1 << 33;

/// What a cell holds when a workspace is made.
#[derive(Clone)]
pub(super) enum Content {
    Word,
    /// These bits, which never change.
    Number(u64),
    /// A pointer to the elements of this tensor.
    Tensor(Tensor),
    /// A pointer to this function.
    Code(Arc<MachineCode>),
    /// A pointer to the element `start` of these words.
    Data {
        words: Arc<Vec<u64>>,
        start: usize,
    },
    /// A pointer to the workspaces in which threads run this body of a parallel loop.
    Team(Arc<Program>),
    /// A pointer to this many words.
    Buffer(usize),
    /// A pointer to this operation.
    Custom(Shared<Custom>),
}

/// The room for an array or a row: an odd number of lines, so that neighbours fall in different sets of the cache.
pub(super) fn padded(len: usize) -> usize {
    len.next_multiple_of(LINE) | LINE
}

#[derive(Clone)]
pub(super) struct Memory {
    pub cells: Vec<Content>,
    /// The room just below the cells, where kernels keep their tiles.
    pub tile_words: usize,
    /// The matrix of the last product, if it was swept forwards.
    pub last_matrix: Option<Cell>,
    pub wide: WideCode,
}

impl Memory {
    pub(super) fn new(kernels: Kernels) -> Memory {
        let cells = vec![Content::Word; INTERRUPT.0 + 1];
        Memory { cells, tile_words: 0, last_matrix: None, wide: WideCode::new(kernels) }
    }

    pub(super) fn add(&mut self, content: Content) -> Cell {
        self.cells.push(content);
        Cell(self.cells.len() - 1)
    }

    /// Copies `tensor` to the start of a cache line, since a wide load that straddles two lines costs twice as much.
    /// With `pad_rows`, each long row of a matrix starts on one too.
    ///
    /// Large data is read where it lies: it is too large for the fast caches, in which alone the alignment counts.
    pub(super) fn add_data(&mut self, tensor: &Tensor, pad_rows: bool) -> Array {
        let mut layout = Layout::row_major(tensor.shape());
        if tensor.ty().len() >= Tensor::LARGE {
            return Array { cell: self.add(Content::Tensor(tensor.clone())), layout };
        }
        let (rows, len, stride) = match *tensor.shape() {
            [rows, len] if pad_rows && len >= 8 * LINE => (rows, len, padded(len)),
            _ => (1, tensor.words().len(), tensor.words().len()),
        };
        let mut words: Vec<u64> = Vec::with_capacity(rows * stride + LINE);
        let start = words.as_ptr().addr().wrapping_neg() / size_of::<u64>() % LINE;
        words.resize(start, 0);
        for row in 0..rows {
            words.resize(start + row * stride, 0);
            words.extend(&tensor.words()[row * len..][..len]);
        }
        if rows > 1 {
            layout.strides[0] = stride as isize;
        }
        Array { cell: self.add(Content::Data { words: Arc::new(words), start }), layout }
    }

    pub(super) fn buffer_lens(&self) -> impl Iterator<Item = usize> + '_ {
        self.cells.iter().filter_map(|content| if let Content::Buffer(len) = content { Some(*len) } else { None })
    }
}

/// A view of the array that a cell points to.
#[derive(Clone, Debug)]
pub(super) struct Array {
    pub cell: Cell,
    pub layout: Layout,
}

impl Array {
    pub(super) fn whole(cell: Cell, shape: &[usize]) -> Array {
        Array { cell, layout: Layout::row_major(shape) }
    }
}

/// The buffers of one function, and how many live values use each at the point being emitted.
#[derive(Default)]
pub(super) struct Buffers {
    by_len: FxHashMap<usize, Vec<Cell>>,
    lens: FxHashMap<Cell, usize>,
    pub users: Users,
}

/// A buffer that is not listed is free.
pub(super) type Users = FxHashMap<Cell, usize>;

impl Buffers {
    /// Takes in a free buffer.
    pub(super) fn adopt(&mut self, cell: Cell, len: usize) {
        self.by_len.entry(len).or_default().push(cell);
        self.lens.insert(cell, len);
    }

    /// A free buffer, which now has one user.
    pub(super) fn acquire(&mut self, memory: &mut Memory, len: usize) -> Cell {
        let candidates = self.by_len.get(&len).into_iter().flatten();
        let cell = candidates.rev().copied().find(|cell| !self.users.contains_key(cell)).unwrap_or_else(|| {
            let cell = memory.add(Content::Buffer(len));
            self.adopt(cell, len);
            cell
        });
        self.retain(cell);
        cell
    }

    /// Counts one more user. Data and arguments are not buffers, and are not counted.
    pub(super) fn retain(&mut self, cell: Cell) {
        if self.lens.contains_key(&cell) {
            *self.users.entry(cell).or_default() += 1;
        }
    }

    pub(super) fn release(&mut self, cell: Cell) {
        match self.users.get_mut(&cell) {
            Some(users) if *users > 1 => *users -= 1,
            _ => drop(self.users.remove(&cell)),
        }
    }

    /// Whether `array` is all of a buffer that has just `users` users.
    pub(super) fn is_held_only_by(&self, users: usize, array: &Array) -> bool {
        let Layout { shape, offset, .. } = &array.layout;
        let is_whole = self.lens.get(&array.cell) == Some(&shape.iter().product()) && *offset == 0;
        is_whole && array.layout.is_contiguous() && self.users.get(&array.cell) == Some(&users)
    }
}
