//! Compiles the sampler, and runs its chains on threads.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::checkpoint::Folder;
use super::progress::Progress;
use super::running::{rows_kept, Record, Running};
use super::scheme::Scheme;
use super::settings::Settings;
use crate::backend::Compiled;
use crate::ir::random::child_key;
use crate::posterior::{Chain, Composition, Engine, Rejection, Run, STATISTICS};
use crate::{Error, ErrorKind, Fit, Result};

/// A chunk has at most this many iterations, and at most about this many numbers in its rows.
const CHUNK_ITERATIONS: usize = 256;
const CHUNK_NUMBERS: usize = 1 << 16;
/// How long the compiled code aims to run before the host looks up.
const CHUNK_TIME: Duration = Duration::from_millis(50);
/// The most numbers that a fit keeps: 32 GiB.
const MAX_STORED: usize = 1 << 32;

struct Driver<'a> {
    scheme: &'a dyn Scheme,
    settings: &'a Settings<'a>,
    run: &'a Run,
    /// The iteration at which chains stop.
    end: usize,
    folder: Option<Folder>,
    compiled: Compiled,
    chunk_limit: usize,

    progress: Progress,
    /// The lowest chain that has failed. Higher ones stop, so the error does not depend on the threads.
    first_failed: AtomicUsize,
}

/// `began` is when tracing began.
pub(super) fn sample(scheme: &dyn Scheme, settings: &Settings, began: Instant) -> Result<Fit> {
    let (run, chains) = run_until(scheme, settings, began, usize::MAX)?;
    Ok(Fit::new(run, scheme.variables().to_vec(), chains))
}

/// Runs each chain up to the iteration `stop`, or to its end.
pub(super) fn run_until(
    scheme: &dyn Scheme,
    settings: &Settings,
    began: Instant,
    stop: usize,
) -> Result<(Run, Vec<Chain>)> {
    let Settings { chains, warmup, draws, .. } = *settings;
    let folder = match (&settings.checkpoint, &settings.resume) {
        (Some(dir), _) => Some(Folder::create(dir, chains)?),
        (_, Some(dir)) => Some(Folder::resume(dir, chains)?),
        (None, None) => None,
    };
    let seed = settings.seed.or_else(|| folder.as_ref()?.seed()).unwrap_or_else(|| rand::random::<u32>().into());
    let run = plan(scheme, settings, seed);

    let (row_len, kept) = (scheme.row_len(), rows_kept(&run, warmup + draws));
    if chains.saturating_mul(kept).saturating_mul(row_len) > MAX_STORED {
        let message = format!(
            "{chains} chains of {kept} draws of {row_len} numbers pass the limit of {MAX_STORED} stored numbers"
        );
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let chunk_limit = (CHUNK_NUMBERS / row_len).clamp(1, CHUNK_ITERATIONS);
    let first_row = if settings.keeps_warmup || settings.debug { 0 } else { warmup };
    let compiled = Compiled::optimized(&scheme.chunk(chunk_limit, first_row)?)?;
    if let Some(folder) = &folder {
        folder.check(
            scheme,
            &run,
            &mut Running { workspace: compiled.workspace()?, state: scheme.initial_state(0)? },
        )?;
    }
    let compile_time = began.elapsed();

    let driver = Driver {
        scheme,
        settings,
        run: &run,
        end: stop.min(warmup + draws),
        folder,
        compiled,
        chunk_limit: if settings.debug { 1 } else { chunk_limit },
        progress: Progress::new(settings.progress && !settings.debug),
        first_failed: usize::MAX.into(),
    };
    let chains = driver.run_chains()?;
    Ok((Run { compile_time, ..run.clone() }, chains))
}

fn plan(scheme: &dyn Scheme, settings: &Settings, seed: u64) -> Run {
    let Settings { warmup, draws, thin, keeps_warmup, .. } = *settings;
    let moves = scheme.moves();
    Run {
        model: scheme.program().function.name.clone(),
        seed,
        warmup,
        draws,
        thin,
        keeps_warmup,
        plans: scheme.tuners().into_iter().map(|tuner| tuner.plan.clone()).collect(),
        composition: (!moves.is_empty()).then(|| Composition { recipe: settings.sampler.0.to_string(), moves }),
        compile_time: Duration::ZERO,
    }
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
        let (run, row_len, mut lap) = (self.run, self.scheme.row_len(), Instant::now());
        let (key, kept, mut record) = (child_key(run.seed, number as u64), rows_kept(run, self.end), Record::default());
        let refused = |_| Error::new(ErrorKind::Limit, format!("cannot allocate {kept} draws of {row_len} numbers"));
        record.rows.try_reserve_exact(kept * row_len).map_err(refused)?;
        let mut chain = Running { workspace: self.compiled.workspace()?, state: self.scheme.initial_state(key)? };
        let open = |folder| Folder::journal(folder, self.scheme, run, number);
        let mut journal = self.folder.as_ref().map(open).transpose()?;
        if !journal.as_mut().map_or(Ok(false), |journal| journal.restore(run, row_len, &mut chain, &mut record))? {
            self.scheme.start(child_key(key, 1), &mut chain)?;
            record.totals.warmup_time = lap.elapsed();
            journal.iter_mut().try_for_each(|journal| journal.save(&chain, &record))?;
        }

        let (bar, mut pace) = (self.progress.bar(number, self.end), 1);
        while record.totals.iterations < self.end {
            self.go_on(number)?;
            let done = record.totals.iterations;
            let is_warmup = done < run.warmup;
            let period = self.settings.checkpoint_every;
            let next_save = period.map_or(self.end, |period| (done + 1).next_multiple_of(period).min(self.end));
            let count = pace.min(next_save - done).min(if is_warmup { run.warmup - done } else { usize::MAX });
            bar.set_message(if is_warmup { "warm-up" } else { "sampling" });
            bar.set_position(done as u64);

            lap = Instant::now();
            chain.advance(count)?;
            chain.rows().chunks_exact(row_len).take(count).for_each(|row| record.add(run, row));
            if !is_warmup {
                let causes = self.scheme.rejections(&chain, count);
                causes.iter().for_each(|cause| Rejection::record(cause, &mut record.totals.rejections));
            }
            let time = lap.elapsed();
            *(if is_warmup { &mut record.totals.warmup_time } else { &mut record.totals.sampling_time }) += time;
            pace = if time < CHUNK_TIME { (2 * pace).min(self.chunk_limit) } else { pace.div_ceil(2) };

            if self.settings.debug {
                let named = STATISTICS.iter().zip(chain.rows());
                let statistics: String = named.map(|(name, value)| format!("{name}={value:?} ")).collect();
                // A closed stream, as after `| head`, is no reason to stop sampling.
                _ = writeln!(
                    std::io::stderr(),
                    "chain={} iteration={done} {statistics}{}",
                    number + 1,
                    self.scheme.describe(&chain)
                );
            }
            if done + count == next_save {
                journal.iter_mut().try_for_each(|journal| journal.save(&chain, &record))?;
            }
        }
        self.finish(&chain, record)
    }

    fn finish(&self, chain: &Running, Record { mut rows, totals }: Record) -> Result<Chain> {
        let (run, row_len) = (self.run, self.scheme.row_len());
        let warmup_rows = rows.drain(..rows_kept(run, totals.iterations.min(run.warmup)) * row_len).collect();
        rows.chunks_exact(row_len).try_for_each(|row| self.scheme.check_row(row))?;
        let is_nuts = matches!(run.lone_engine(), Some(Engine::Nuts { .. }));
        let mut finished = Chain {
            rows,
            warmup_rows,
            step_size: f64::NAN,
            inverse_metric: vec![],
            low_rank: None,
            leapfrogs: 0,
            divergences: totals.divergences,
            depth_hits: if is_nuts { totals.limit_hits } else { 0 },
            steps_hits: if is_nuts { 0 } else { totals.limit_hits },
            rejections: totals.rejections,
            moves: vec![],
            warmup_time: totals.warmup_time,
            sampling_time: totals.sampling_time,
        };
        self.scheme.finish(&chain.state, &mut finished).map(|()| finished)
    }
}
