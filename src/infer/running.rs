//! A chain on the host: its compiled state, and what it has produced so far.

use std::time::Duration;

use super::kept::Kept;
use crate::backend::Workspace;
use crate::ir::Tensor;
use crate::posterior::{Engine, Rejection, Run};
use crate::Result;

/// A chain's state, and the workspace in which [`Scheme::chunk`](super::scheme::Scheme::chunk) advances it.
pub(super) struct Running {
    pub workspace: Workspace,
    pub state: Vec<Tensor>,
}

impl Running {
    pub(super) fn advance(&mut self, iterations: usize) -> Result<()> {
        let count = [iterations as u64];
        self.workspace.run(&self.state.iter().map(Tensor::words).chain([&count[..]]).collect::<Vec<_>>())?;
        for (position, part) in self.state.iter_mut().enumerate() {
            part.words_mut().copy_from_slice(self.workspace.result(position));
        }
        Ok(())
    }

    /// Takes up a state whose arrays lie end to end.
    pub(super) fn load(&mut self, words: &[u64]) -> Result<()> {
        self.state.iter_mut().flat_map(Tensor::words_mut).zip(words).for_each(|(own, word)| *own = *word);
        self.advance(0)
    }

    /// One of the results that follow the state, as of the last advance.
    pub(super) fn extra(&self, position: usize) -> &[f64] {
        bytemuck::cast_slice(self.workspace.result(self.state.len() + position))
    }

    pub(super) fn rows(&self) -> &[f64] {
        self.extra(0)
    }
}

/// What a chain has done. The counts are of all iterations after warm-up, kept or not.
#[derive(Clone, Default)]
pub(super) struct Totals {
    pub iterations: usize,
    pub divergences: usize,
    /// Of a lone gradient sampler. The moves of a composition count their own.
    pub limit_hits: usize,
    pub rejections: Vec<Rejection>,
    pub warmup_time: Duration,
    pub sampling_time: Duration,
}

#[derive(Default)]
pub(super) struct Record {
    /// The rows that are kept, with those of warm-up first.
    pub rows: Vec<f64>,
    /// How many rows came before those, and have gone to a file.
    pub streamed: usize,
    pub totals: Totals,
}

impl Record {
    /// Takes in the row of the next iteration. Thinning keeps the first row of each phase, and every `thin`th after it.
    pub(super) fn add(&mut self, run: &Run, kept: &Kept, row: &[f64]) {
        let is_kept = match self.totals.iterations.checked_sub(run.warmup) {
            None => run.keeps_warmup && self.totals.iterations.is_multiple_of(run.thin),
            Some(draw) => {
                let [_, _, step_size, depth, leapfrogs, divergent, _] = *row.first_chunk().expect("a row is whole");
                self.totals.divergences += usize::from(divergent != 0.0);
                self.totals.limit_hits += usize::from(match run.lone_engine() {
                    Some(Engine::Nuts { max_depth }) => depth >= max_depth as f64,
                    Some(Engine::Length { length, max_steps }) => {
                        leapfrogs == max_steps as f64 && (length / step_size).round() > leapfrogs
                    }
                    Some(Engine::Steps { .. }) | None => false,
                });
                draw.is_multiple_of(run.thin)
            }
        };
        if is_kept {
            kept.append(row, &mut self.rows);
        }
        self.totals.iterations += 1;
    }
}

/// The rows that a chain has kept after this many iterations.
pub(super) fn rows_kept(run: &Run, iterations: usize) -> usize {
    let warmup = if run.keeps_warmup { iterations.min(run.warmup) } else { 0 };
    warmup.div_ceil(run.thin) + iterations.saturating_sub(run.warmup).div_ceil(run.thin)
}
