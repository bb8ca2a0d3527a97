//! The arrays that make a trace of one model. They depend on the model alone, never on a selection or a constraint.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ir::{Dtype, Type};
use crate::model::{Kind, Program, Slot};

/// A trace is its score and its key; then for each site its values, its log densities and its presence flags, as far as
/// it has them; then what the model returns. Absent entries hold zeros.
///
/// Keeping the log densities lets a move weigh the new run against the old without running the model twice. Keeping the
/// key lets the draws inside `untraced!` be repeated.
pub(crate) struct Layout {
    pub program: Program,
    pub arrays: Vec<(Slot, Type)>,
    positions: FxHashMap<Slot, usize>,
    /// Where each array starts among the words of a trace, and where the last ends.
    starts: Vec<usize>,
}

impl Layout {
    pub(crate) fn new(program: Program) -> Layout {
        let mut arrays = vec![(Slot::Score, Type::scalar(Dtype::F64)), (Slot::Key, Type::scalar(Dtype::I64))];
        for (id, site) in program.graph.sites.iter().enumerate() {
            let has_values = matches!(site.kind, Kind::Choice | Kind::Record);
            let own = [
                (has_values, Slot::Values(id), site.ty.dtype),
                (matches!(site.kind, Kind::Choice | Kind::Factor), Slot::Terms(id), Dtype::F64),
                (has_values && !site.always_present, Slot::Reached(id), Dtype::Bool),
            ];
            let own = own.into_iter().filter(|&(is_kept, ..)| is_kept);
            arrays.extend(own.map(|(_, slot, dtype)| (slot, Type::new(dtype, &site.ty.shape))));
        }
        let returned = program.function.types(&program.function.body.results);
        arrays.extend(returned.into_iter().enumerate().map(|(k, ty)| (Slot::Returned(k), ty)));
        let positions = arrays.iter().map(|&(slot, _)| slot).zip(0..).collect();
        let mut starts = vec![0];
        arrays.iter().for_each(|(_, ty)| starts.push(starts[starts.len() - 1] + ty.len()));
        Layout { program, arrays, positions, starts }
    }

    /// The words of the array at a position.
    pub(super) fn span(&self, position: usize) -> Range<usize> {
        self.starts[position]..self.starts[position + 1]
    }

    /// The elements of all the arrays.
    pub(super) fn elements(&self) -> usize {
        self.starts[self.arrays.len()]
    }

    pub(crate) fn position(&self, slot: Slot) -> Option<usize> {
        self.positions.get(&slot).copied()
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = Slot> + '_ {
        self.arrays.iter().map(|&(slot, _)| slot)
    }

    /// About how many words of memory a trace takes.
    pub(super) fn words(&self) -> usize {
        const OVERHEAD: usize = 8;
        self.elements() + OVERHEAD
    }
}
