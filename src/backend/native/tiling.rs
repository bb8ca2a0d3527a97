//! Plans the loops of a kernel.
//!
//! The innermost axis is cut into tiles. Each tile goes through a few phases: first calls to wide kernels, then one
//! fused loop. What a later phase needs waits in a tile of scratch memory, which stays in the first-level cache.

use std::collections::BTreeMap;

use super::kernel::{Access, AccessId, Base, Kernel, Sink, Target, Term, TermId};
use super::logarithms::spare_logarithms;
use super::memory::{Cell, Memory};
use super::wide::WORTHWHILE;
use crate::ir::Unary;

/// Elements in a tile. With a dozen live tiles this fills most of a 32 kB cache.
const TILE: usize = 256;
/// The longest tile. Even with a remainder, a product of one number up to 2 for each element is finite.
const LONG_TILE: usize = 1008;
/// Elements of a matrix that may wait in that cache between the two products of a value and its gradient.
const PANEL: usize = 3072;
/// Every tile is a multiple of this, the most that a loop's body takes at once. The last also holds the remainder.
pub(super) const GRAIN: usize = 8;

pub(super) enum Call {
    Term(TermId),
    Sink(Sink),
}

#[derive(Default)]
pub(super) struct Phase {
    pub calls: Vec<Call>,
    pub sinks: Vec<Sink>,
}

pub(super) struct Plan {
    pub kernel: Kernel,
    pub phases: Vec<Phase>,
    /// Where a term can be read as consecutive elements, and from which phase on.
    pub homes: Vec<Option<(AccessId, usize)>>,
    pub tile: usize,
    pub scratch_tiles: usize,
    /// Whether the last tile goes first.
    pub backwards: bool,
    /// The buffers that stand for the scratch tiles behind [fences](super::fences).
    #[cfg(test)]
    pub fenced_tiles: Vec<Cell>,
}

impl Plan {
    pub(super) fn new(mut kernel: Kernel, memory: &mut Memory) -> Plan {
        arrange_axes(&mut kernel);
        let spares_call = |term: &Term| term.under(Unary::Exp).or(term.under(Unary::Sigmoid)).is_some();
        kernel.is_wide = (kernel.len() >= WORTHWHILE || kernel.terms.iter().any(spares_call))
            && memory.wide.suits(&kernel, &kernel.terms, &kernel.sinks);
        spare_logarithms(&mut kernel);
        let (backwards, tile) = (retraces(&kernel, &mut memory.last_matrix), tile_len(&kernel));
        let calls_to_multiply = kernel.products().any(|product| kernel.calls_to_multiply(product));
        let compounds = kernel.sinks.iter().any(|sink| matches!(sink.target, Target::OddsTotal(_)));
        let sinks = std::mem::take(&mut kernel.sinks);
        let homes =
            (0..kernel.terms.len()).map(|term| read_in_place(&kernel, term).map(|access| (access, 0))).collect();
        let mut plan = Plan {
            kernel,
            phases: vec![],
            homes,
            tile,
            scratch_tiles: 0,
            backwards,
            #[cfg(test)]
            fenced_tiles: vec![],
        };
        let earliest = plan.earliest_phases();
        for sink in sinks {
            plan.place_sink(sink, &earliest);
        }
        plan.place_terms(&earliest);
        if plan.scratch_tiles == 0 && plan.phases.len() == 1 && plan.phases[0].calls.is_empty() && !compounds {
            plan.tile = usize::MAX;
        } else if plan.kernel.is_wide && !calls_to_multiply {
            plan.tile = (PANEL / (plan.scratch_tiles + 2) / 32 * 32).clamp(TILE, LONG_TILE);
        }
        #[cfg(test)]
        super::fences::separate_tiles(&mut plan, memory);
        plan
    }

    /// The terms that the loop of a phase needs, with those that earlier phases computed turned into reads.
    pub(super) fn terms_of(&self, phase: usize) -> BTreeMap<TermId, Term> {
        let mut terms = BTreeMap::new();
        let mut pending: Vec<TermId> = self.phases[phase].sinks.iter().flat_map(Sink::inputs).collect();
        while let Some(id) = pending.pop() {
            terms.entry(id).or_insert_with(|| {
                let term = match self.homes[id] {
                    Some((home, from_phase)) if from_phase <= phase => Term::Read(home, vec![]),
                    _ => self.kernel.terms[id].clone(),
                };
                pending.extend(term.inputs());
                term
            });
        }
        terms
    }

    pub(super) fn scratch_words(&self) -> usize {
        self.scratch_tiles * self.tile_capacity()
    }

    /// The distance between scratch tiles.
    pub(super) fn tile_capacity(&self) -> usize {
        self.tile.min(self.kernel.len().next_multiple_of(GRAIN)) + GRAIN
    }

    fn phase(&mut self, phase: usize) -> &mut Phase {
        self.phases.resize_with(self.phases.len().max(phase + 1), Phase::default);
        &mut self.phases[phase]
    }

    /// The first phase in which a call can take `term`: one that a loop computes must first be stored.
    fn callable(&self, term: TermId, earliest: &[usize]) -> usize {
        earliest[term] + usize::from(!self.kernel.is_call(term) && read_in_place(&self.kernel, term).is_none())
    }

    fn earliest_phases(&self) -> Vec<usize> {
        let mut earliest = vec![];
        for (id, term) in self.kernel.terms.iter().enumerate() {
            let ready = |input| if self.kernel.is_call(id) { self.callable(input, &earliest) } else { earliest[input] };
            earliest.push(term.inputs().into_iter().map(ready).max().unwrap_or(0));
        }
        earliest
    }

    fn place_sink(&mut self, sink: Sink, earliest: &[usize]) {
        let (term, phase) = (sink.term, sink.inputs().into_iter().map(|input| earliest[input]).max().unwrap_or(0));
        match &sink.target {
            Target::RowDots(product) if !self.kernel.calls_to_multiply(product) => {}
            Target::RowDots(_) | Target::LogTotal(..) => {
                let phase = self.callable(term, earliest);
                return self.phase(phase).calls.push(Call::Sink(sink));
            }
            // A term that is stored anyway needs no tile, and a call can write it there directly.
            Target::Memory { to, indices, merge: None }
                if indices.is_empty()
                    && self.kernel.accesses[*to].inner_stride() == 1
                    && self.homes[term].is_none() =>
            {
                self.homes[term] = Some((*to, self.callable(term, earliest)));
                if self.kernel.is_call(term) {
                    self.phase(phase);
                    return;
                }
            }
            _ => {}
        }
        self.phase(phase).sinks.push(sink);
    }

    /// Computes each term in the first loop that wants it, and keeps it for later ones.
    fn place_terms(&mut self, earliest: &[usize]) {
        let count = self.kernel.terms.len();
        let (mut wanted, mut called) = (vec![vec![]; count], vec![false; count]);
        for (phase, Phase { calls, sinks }) in self.phases.iter().enumerate() {
            sinks.iter().flat_map(Sink::inputs).for_each(|term| wanted[term].push(phase));
            calls.iter().for_each(|call| {
                if let Call::Sink(sink) = call {
                    called[sink.term] = true
                }
            });
        }
        for term in (0..count).rev() {
            let inputs = self.kernel.terms[term].inputs();
            if self.kernel.is_call(term) {
                inputs.iter().for_each(|&input| called[input] = true);
                self.keep(term, earliest[term]);
                self.phase(earliest[term]).calls.insert(0, Call::Term(term));
                continue;
            }
            let phases = wanted[term].iter().copied().chain(called[term].then_some(earliest[term]));
            let (Some(first), Some(last)) = (phases.clone().min(), phases.max()) else { continue };
            if called[term]
                || (first < last && (!inputs.is_empty() || matches!(self.kernel.terms[term], Term::CombineRows(_))))
            {
                if let Some(to) = self.keep(term, first + 1) {
                    self.phase(first)
                        .sinks
                        .push(Sink { term, target: Target::Memory { to, indices: vec![], merge: None } });
                }
            }
            inputs.iter().for_each(|&input| wanted[input].push(first));
        }
    }

    /// Gives `term` a tile, unless it has a home.
    fn keep(&mut self, term: TermId, from_phase: usize) -> Option<AccessId> {
        if self.homes[term].is_some() {
            return None;
        }
        let mut strides = vec![0; self.kernel.shape.len() - 1];
        strides.push(1);
        let tile = self.kernel.access(Access { base: Base::Tile(self.scratch_tiles), offset: 0, shift: None, strides });
        self.scratch_tiles += 1;
        self.homes[term] = Some((tile, from_phase));
        Some(tile)
    }
}

fn read_in_place(kernel: &Kernel, term: TermId) -> Option<AccessId> {
    match &kernel.terms[term] {
        Term::Read(from, indices) if indices.is_empty() && kernel.accesses[*from].inner_stride() == 1 => Some(*from),
        _ => None,
    }
}

/// Whether the kernel should sweep backwards, because it multiplies by the matrix that was last swept forwards. The end
/// of a large one is then still in the cache.
fn retraces(kernel: &Kernel, last_matrix: &mut Option<Cell>) -> bool {
    let Some(Base::Cell(matrix)) = kernel.products().next().map(|it| kernel.accesses[it.first_row].base) else {
        return false;
    };
    let backwards = *last_matrix == Some(matrix) && !kernel.is_ordered();
    *last_matrix = (!backwards).then_some(matrix);
    backwards
}

fn tile_len(kernel: &Kernel) -> usize {
    let rows = kernel.terms.iter().map(|term| if let Term::CombineRows(product) = term { product.rows } else { 0 });
    let len = match PANEL / rows.sum::<usize>().max(1) {
        // No useful tile of so many rows stays in the cache, and long runs along each are prefetched better.
        0..32 => LONG_TILE,
        fitting => fitting.clamp(TILE / 2, TILE),
    };
    len / 32 * 32
}

/// Merges axes that every access crosses evenly, and makes a long one innermost.
fn arrange_axes(kernel: &mut Kernel) {
    let Kernel { shape, accesses, .. } = &*kernel;
    // Each is a length, and the old axis whose strides it has.
    let mut axes: Vec<(usize, usize)> = vec![];
    for (axis, &len) in shape.iter().enumerate().filter(|(_, &len)| len > 1) {
        match axes.last_mut() {
            Some(outer)
                if accesses.iter().all(|access| access.strides[outer.1] == access.strides[axis] * len as isize) =>
            {
                *outer = (outer.0 * len, axis);
            }
            _ => axes.push((len, axis)),
        }
    }
    let short = if (0..kernel.terms.len()).any(|term| kernel.is_call(term)) { 32 } else { GRAIN };
    if let Some(longest) =
        (0..axes.len()).max_by_key(|&k| axes[k].0).filter(|_| !kernel.is_ordered() && axes[axes.len() - 1].0 < short)
    {
        axes[longest..].rotate_left(1);
    }
    for access in &mut kernel.accesses {
        access.strides =
            axes.iter().map(|&(_, axis)| access.strides[axis]).chain(axes.is_empty().then_some(1)).collect();
    }
    kernel.shape = axes.iter().map(|&(len, _)| len).chain(axes.is_empty().then_some(1)).collect();
}
