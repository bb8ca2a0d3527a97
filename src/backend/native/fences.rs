//! For tests: gives each array that compiled code touches an allocation of its own, with no word to spare.
//!
//! That is each argument, result, buffer, array of data, tile and frame of a wide loop, and the table of cells. The
//! variable `GENJIT_FENCE` says how, and `GENJIT_KERNELS` may name the instruction set to use in place of the widest.

mod tests;

use std::sync::LazyLock;

use genjit_kernels::Kernels;
use region::{Allocation, Protection};

use super::memory::{Cell, Content, Memory};
use super::tiling::{Plan, GRAIN};

#[derive(Clone, Copy, PartialEq)]
enum Fence {
    /// On the heap, whose bounds valgrind watches.
    Exact,
    /// It ends where a page begins that cannot be touched. It is then aligned only to its elements.
    After,
    /// It begins where such a page ends.
    Before,
}

static FENCE: LazyLock<Option<Fence>> = LazyLock::new(|| match &*std::env::var("GENJIT_FENCE").ok()? {
    "exact" => Some(Fence::Exact),
    "after" => Some(Fence::After),
    "before" => Some(Fence::Before),
    other => panic!("GENJIT_FENCE is {other:?}, and must be exact, after or before"),
});

pub(crate) fn chosen_kernels() -> Option<Kernels> {
    let name = std::env::var("GENJIT_KERNELS").ok()?;
    let found = Kernels::available().into_iter().find(|kernels| kernels.name() == name);
    Some(found.unwrap_or_else(|| panic!("GENJIT_KERNELS is {name:?}, but there are only {:?}", Kernels::available())))
}

/// An array behind a fence. Whatever makes one gives `None` unless fences are asked for.
pub(super) struct Fenced {
    pub start: *mut u64,
    len: usize,
    /// One of these two holds the words.
    _heap: Vec<u64>,
    pages: Option<Allocation>,
}

impl Fenced {
    pub(super) fn zeros(len: usize) -> Option<Fenced> {
        let fence = (*FENCE)?;
        if fence == Fence::Exact {
            let mut heap = vec![0; len];
            return Some(Fenced { start: heap.as_mut_ptr(), len, _heap: heap, pages: None });
        }
        let (page, bytes) = (region::page::size(), 8 * len);
        let room = bytes.next_multiple_of(page);
        let mut pages = region::alloc(room + 2 * page, Protection::NONE).unwrap();
        let start =
            pages.as_mut_ptr::<u64>().wrapping_byte_add(page + if fence == Fence::After { room - bytes } else { 0 });
        let mut array = Fenced { start, len, _heap: vec![], pages: Some(pages) };
        array.protect(Protection::READ_WRITE);
        Some(array)
    }

    /// Between guard pages, a write to this copy is a fault too.
    pub(super) fn read_only(words: &[u64]) -> Option<Fenced> {
        let mut array = Fenced::zeros(words.len())?;
        // SAFETY: the new array has this length, and can be written.
        unsafe { array.start.copy_from_nonoverlapping(words.as_ptr(), words.len()) };
        array.protect(Protection::READ);
        Some(array)
    }

    fn protect(&mut self, protection: Protection) {
        if self.pages.is_some() && self.len > 0 {
            // SAFETY: the pages that hold these words are this array's alone.
            unsafe { region::protect(self.start, 8 * self.len, protection) }.unwrap();
        }
    }

    pub(super) fn words(&self) -> &[u64] {
        // SAFETY: they are initialised and readable. Only arguments are asked for, which compiled code does not change.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// The array for a cell that points to one.
pub(super) fn array_of(content: &Content) -> Option<Fenced> {
    match content {
        Content::Buffer(len) => Fenced::zeros(*len),
        Content::Tensor(tensor) => Fenced::read_only(tensor.words()),
        Content::Data { words, start } => Fenced::read_only(&words[*start..]),
        Content::Word | Content::Number(_) | Content::Code(_) | Content::Team(_) | Content::Custom(_) => None,
    }
}

/// A buffer for what would otherwise lie below the cells, if fences are asked for.
pub(super) fn scratch(memory: &mut Memory, len: usize) -> Option<Cell> {
    FENCE.map(|_| memory.add(Content::Buffer(len)))
}

/// Gives each tile just the length of the longest part of the sweep, for which it must also have room without fences.
pub(super) fn separate_tiles(plan: &mut Plan, memory: &mut Memory) {
    let len = plan.kernel.len();
    let last = len - (len / GRAIN * GRAIN).saturating_sub(1) / plan.tile * plan.tile;
    let longest = last.max(plan.tile.min(len));
    assert!(longest <= plan.tile_capacity());
    plan.fenced_tiles = (0..plan.scratch_tiles).map_while(|_| scratch(memory, longest)).collect();
}
