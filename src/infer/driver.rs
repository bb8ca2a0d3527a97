//! Compiles the sampler, and runs its chains on threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::builder::Settings;
use super::chain::{Sampler, LEAPFROGS, POSITION, SCALE, STEP_SIZE};
use super::hamiltonian::Potential;
use super::progress::Progress;
use super::start::{Flaw, Starts};
use crate::backend::{Compiled, Workspace};
use crate::ir::random::child_key;
use crate::ir::{Shared, Tensor};
use crate::model::Target;
use crate::optimize::{log_density_with_gradient, optimize};
use crate::posterior::{Chain, Run, Variable, STATISTICS};
use crate::{Error, ErrorKind, Fit, Result};

/// A chunk has at most this many iterations, and at most about this many numbers in its rows.
const CHUNK_ITERATIONS: usize = 256;
const CHUNK_NUMBERS: usize = 1 << 16;
/// How long the compiled code aims to run before the host looks up.
const CHUNK_TIME: Duration = Duration::from_millis(50);
/// The most numbers that a fit keeps: 32 GiB.
const MAX_STORED: usize = 1 << 32;

struct Driver<'a> {
    target: &'a Target,
    settings: &'a Settings,
    seed: u64,
    sampler: Sampler<'a>,
    compiled: Compiled,
    chunk_limit: usize,
    starts: Starts<'a>,
    progress: Progress,
    /// The lowest chain that has failed. Higher ones stop, so the error does not depend on the threads.
    first_failed: AtomicUsize,
}

/// `began` is when tracing began.
pub(super) fn sample(target: &Target, settings: &Settings, began: Instant) -> Result<Fit> {
    let potential = Potential(Shared::new(log_density_with_gradient(&target.log_density)?));
    if target.dimension == 0 {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "there is nothing to sample: the model has no site that is not observed",
        ));
    }
    let Settings { chains, warmup, draws, ref nuts, location, .. } = *settings;
    let outputs = optimize(&target.outputs)?;
    let sampler = Sampler { potential, outputs: &outputs, dimension: target.dimension, nuts, warmup, location };
    let row_len = sampler.row_len();
    if chains.saturating_mul(draws).saturating_mul(row_len) > MAX_STORED {
        let message = format!(
            "{chains} chains of {draws} draws of {row_len} numbers pass the limit of {MAX_STORED} stored numbers"
        );
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let chunk_limit = (CHUNK_NUMBERS / row_len).clamp(1, CHUNK_ITERATIONS);
    let compiled = Compiled::new(&optimize(&sampler.chunk(chunk_limit)?)?)?;
    let compile_time = began.elapsed();

    let seed = settings.seed.unwrap_or_else(|| rand::random::<u32>().into());
    let (starts, progress) = (Starts::new(target), Progress::new(settings.progress));
    let driver = Driver {
        target,
        settings,
        seed,
        sampler,
        compiled,
        chunk_limit,
        starts,
        progress,
        first_failed: usize::MAX.into(),
    };
    let run = Run {
        model: target.name.clone(),
        seed,
        warmup,
        max_depth: nuts.max_depth,
        target_accept: nuts.target_accept,
        compile_time,
    };
    let variables = target.variables.iter().cloned().map(|it| Variable {
        address: it.address,
        shape: it.shape,
        present: it.present,
    });
    Ok(Fit::new(run, variables.collect(), driver.run_chains()?))
}

impl Driver<'_> {
    fn run_chains(&self) -> Result<Vec<Chain>> {
        let (chains, next) = (self.settings.chains, AtomicUsize::new(0));
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let work = || {
            let numbers =
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&number| number < chains);
            let run = |number| {
                (
                    number,
                    self.run_chain(number).inspect_err(|_| _ = self.first_failed.fetch_min(number, Ordering::Relaxed)),
                )
            };
            numbers.map(run).collect::<Vec<_>>()
        };
        let mut outcomes = std::thread::scope(|scope| {
            // If a thread cannot start, the others take its chains.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> =
                (1..self.settings.threads.unwrap_or_else(cores).min(chains)).filter_map(spawn).collect();
            let own = work();
            let joined = helpers
                .into_iter()
                .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            own.into_iter().chain(joined).collect::<Vec<_>>()
        });
        outcomes.sort_by_key(|(number, _)| *number);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    fn go_on(&self, number: usize) -> Result<()> {
        if self.first_failed.load(Ordering::Relaxed) < number {
            return Err(Error::new(ErrorKind::Internal, "an earlier chain failed"));
        }
        Ok(())
    }

    fn run_chain(&self, number: usize) -> Result<Chain> {
        self.go_on(number)?;
        let Settings { warmup, draws, .. } = *self.settings;
        let (began, row_len, key) = (Instant::now(), self.sampler.row_len(), child_key(self.seed, number as u64));
        let mut rows = Vec::new();
        let refused = |_| Error::new(ErrorKind::Limit, format!("cannot allocate {draws} draws of {row_len} numbers"));
        rows.try_reserve_exact(draws * row_len).map_err(refused)?;
        let mut chain = Running { workspace: self.compiled.workspace()?, state: self.sampler.initial_state(key, 0)? };
        chain.state[POSITION] = self.starts.find(child_key(key, 1), |candidate| chain.examine(candidate))?;

        let bar = self.progress.bar(number, warmup + draws);
        let mut pace = 1;
        let mut phase = |name: &'static str, mut left: usize, keep: &mut dyn FnMut(&[u64])| {
            bar.set_message(name);
            while left > 0 {
                self.go_on(number)?;
                let (count, chunk_began) = (pace.min(left), Instant::now());
                chain.advance(count)?;
                keep(&chain.rows()[..count * row_len]);
                bar.inc(count as u64);
                left -= count;
                pace = if chunk_began.elapsed() < CHUNK_TIME {
                    (2 * pace).min(self.chunk_limit)
                } else {
                    pace.div_ceil(2)
                };
            }
            Ok::<_, Error>(began.elapsed())
        };
        let warmup_time = phase("warm-up", warmup, &mut |_| ())?;
        let total_time =
            phase("sampling", draws, &mut |words| rows.extend(words.iter().map(|&word| f64::from_bits(word))))?;
        rows.chunks_exact(row_len).try_for_each(|row| self.target.check_draw(&row[STATISTICS.len()..]))?;
        Ok(Chain {
            rows,
            step_size: chain.state[STEP_SIZE].get(0).to_f64(),
            inverse_metric: chain.state[SCALE].to_f64s().iter().map(|scale| scale * scale).collect(),
            leapfrogs: chain.state[LEAPFROGS].get(0).to_i64() as u64,
            warmup_time,
            sampling_time: total_time - warmup_time,
        })
    }
}

/// A chain's state, and the workspace in which [`Sampler::chunk`] advances it.
struct Running {
    workspace: Workspace,
    state: Vec<Tensor>,
}

impl Running {
    fn advance(&mut self, iterations: usize) -> Result<()> {
        let count = [iterations as u64];
        self.workspace.run(&self.state.iter().map(Tensor::words).chain([&count[..]]).collect::<Vec<_>>())?;
        for (position, part) in self.state.iter_mut().enumerate() {
            part.words_mut().copy_from_slice(self.workspace.result(position));
        }
        Ok(())
    }

    /// One of the results that follow the state.
    fn extra(&self, position: usize) -> &[u64] {
        self.workspace.result(self.state.len() + position)
    }

    fn rows(&self) -> &[u64] {
        self.extra(2)
    }

    fn examine(&mut self, candidate: &Tensor) -> Result<Option<Flaw>> {
        self.state[POSITION] = candidate.clone();
        self.advance(0)?;
        if !f64::from_bits(self.extra(0)[0]).is_finite() {
            return Ok(Some(Flaw::Density));
        }
        let mut gradient = self.extra(1).iter().map(|&word| f64::from_bits(word)).enumerate();
        Ok(gradient
            .find(|(_, value)| !value.is_finite())
            .map(|(coordinate, value)| Flaw::Gradient { coordinate, value }))
    }
}
