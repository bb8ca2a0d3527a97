//! Compiles the sampler, and runs its chains on threads.

mod chain;
mod ended;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon::iter::{IntoParallelIterator, ParallelIterator};

pub(super) use self::ended::Ended;
use self::ended::Outcome;
use super::checkpoint::Folder;
use super::kept::{require_room, Kept};
use super::progress::Bars;
use super::running::{Record, Running};
use super::scheme::Scheme;
use super::settings::Settings;
use super::stopping::Stopper;
use crate::backend::Compiled;
use crate::optimize::journal::without;
use crate::posterior::{ChainFiles, Composition, Run};
use crate::{AddressGraph, Fit, Result};

/// A chunk has at most this many iterations, and at most about this many numbers in its rows.
const CHUNK_ITERATIONS: usize = 256;
const CHUNK_NUMBERS: usize = 1 << 16;

/// What a run is for.
#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    Fit,
    /// A checkpoint after this many iterations.
    Until(usize),
    /// Files in this folder, with no draws left in memory.
    Csv(&'a Path),
}

struct Driver<'a> {
    scheme: &'a dyn Scheme,
    settings: &'a Settings<'a>,
    run: Run,
    kept: Kept,
    /// The iteration at which chains stop.
    end: usize,
    folder: Option<Folder>,
    files: Option<ChainFiles>,
    compiled: Compiled,
    chunk_limit: usize,
    step_size_at: Option<usize>,
    bars: Bars,
    stopper: Stopper,
}

/// `began` is when tracing began.
pub(super) fn run(scheme: &dyn Scheme, settings: &Settings, goal: Goal, began: Instant) -> Result<Ended> {
    let Settings { chains, warmup, draws, .. } = *settings;
    let kept = Kept::new(scheme, settings.keep.as_deref())?;
    if !matches!(goal, Goal::Csv(_)) {
        require_room(settings, kept.row_len)?;
    }
    let folder = match (&settings.checkpoint, &settings.resume) {
        (Some(dir), _) => Some(Folder::create(dir, chains)?),
        (_, Some(dir)) => Some(Folder::resume(dir, chains)?),
        (None, None) => None,
    };
    let files = if let Goal::Csv(dir) = goal { Some(ChainFiles::new(dir)?) } else { None };
    let seed = settings.seed.or_else(|| folder.as_ref()?.seed()).unwrap_or_else(|| rand::random::<u32>().into());
    let run = plan(scheme, settings, &kept, seed);

    let chunk_limit = (CHUNK_NUMBERS / scheme.row_len()).clamp(1, CHUNK_ITERATIONS);
    let first_row = if settings.keeps_warmup || settings.debug { 0 } else { warmup };
    let compiled =
        without(scheme.program().switched_off, || Compiled::optimized(&scheme.chunk(chunk_limit, first_row)?))?;
    if let Some(folder) = &folder {
        folder.check(
            scheme,
            &run,
            &mut Running { workspace: compiled.workspace()?, state: scheme.initial_state(0)? },
        )?;
    }

    let deadline = settings.time_limit.and_then(|limit| began.checked_add(limit));
    let driver = Driver {
        scheme,
        settings,
        kept,
        end: if let Goal::Until(stop) = goal { stop.min(warmup + draws) } else { warmup + draws },
        folder,
        files,
        compiled,
        chunk_limit: if settings.debug { 1 } else { chunk_limit },
        step_size_at: scheme.step_size_at()?,
        bars: Bars::new(settings.progress && !settings.debug),
        stopper: Stopper::new(settings.cancel.clone(), deadline),
        run: Run { compile_time: began.elapsed(), ..run },
    };
    let outcomes = driver.stopper.watching(|| driver.run_chains());
    let unborn = outcomes.iter().any(|outcome| outcome.chain.is_none());
    let blank = unborn.then(|| driver.chain_of(&scheme.initial_state(0)?, Record::default())).transpose()?;
    let Driver { run, kept, stopper, .. } = driver;
    let is_for_fit = matches!(goal, Goal::Fit);
    let program = scheme.program();
    let graph = (program.graph.sites.len() <= Fit::MAX_GRAPH_SITES).then(|| AddressGraph::of(program));
    Ok(Ended { run, variables: kept.variables, graph, outcomes, blank, stop: stopper.reason(), is_for_fit })
}

fn plan(scheme: &dyn Scheme, settings: &Settings, kept: &Kept, seed: u64) -> Run {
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
        structure: kept.structure(scheme),
        shortfall: None,
    }
}

impl Driver<'_> {
    /// Each chain runs whether or not others fail, so the outcomes do not depend on the threads.
    fn run_chains(&self) -> Vec<Outcome> {
        let (chains, next) = (self.settings.chains, AtomicUsize::new(0));
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let work = || {
            let numbers =
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&number| number < chains);
            numbers.map(|number| self.run_chain(number)).collect::<Vec<_>>()
        };
        let threads = self.settings.threads.unwrap_or_else(cores).min(chains);
        let mut outcomes = on_threads(threads, &work);
        outcomes.sort_by_key(|outcome| outcome.progress.chain);
        outcomes
    }
}

/// Runs `work` on this thread and on others, `count` in all, and joins what they give.
pub(crate) fn on_threads<T: Send>(count: usize, work: &(dyn Fn() -> Vec<T> + Sync)) -> Vec<T> {
    // A chain may need rayon's workers for a parallel loop, so they must not all be blocked in waiting for chains.
    if count > 1 && rayon::current_thread_index().is_some() {
        return (0..count).into_par_iter().flat_map_iter(|_| work()).collect();
    }
    std::thread::scope(|scope| {
        // If a thread cannot start, the others take its share.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..count).filter_map(spawn).collect();
        let own = work();
        let joined = helpers
            .into_iter()
            .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        own.into_iter().chain(joined).collect()
    })
}
