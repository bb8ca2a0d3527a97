//! One chain, from its start to its end, a chunk at a time.

use std::io::Write;
use std::time::{Duration, Instant};

use super::ended::{is_of_storage, Outcome};
use super::Driver;
use crate::infer::checkpoint::Journal;
use crate::infer::running::{rows_kept, Record, Running, Totals};
use crate::infer::stream::Stream;
use crate::infer::{Phase, Progress};
use crate::ir::random::child_key;
use crate::ir::Tensor;
use crate::posterior::{Chain, Engine, Heading, Labels, Rejection, Stop, STATISTICS};
use crate::{Error, ErrorKind, Result};

/// How long the compiled code aims to run before the host looks up.
const CHUNK_TIME: Duration = Duration::from_millis(50);

/// A chain that has a starting point.
struct Live<'a> {
    number: usize,
    running: Running,
    record: Record,
    journal: Option<Journal<'a>>,
    stream: Option<Stream>,
}

impl Live<'_> {
    fn save(&mut self) -> Result<()> {
        self.journal.iter_mut().try_for_each(|journal| journal.save(&self.running, &self.record))
    }
}

/// `None` if the stopper's flag ended the chain's last advance.
fn unless_interrupted<T>(result: Result<T>, running: &Running) -> Result<Option<T>> {
    match result {
        Err(_) if running.workspace.was_interrupted() => Ok(None),
        result => result.map(Some),
    }
}

impl Driver<'_> {
    pub(super) fn run_chain(&self, number: usize) -> Outcome {
        let (mut progress, mut chain) = (self.progress(number, &Totals::default(), &[]), None);
        let ran = self.begin(number).and_then(|live| {
            let Some(mut live) = live else { return Ok(false) };
            let ran = self.iterate(&mut live);
            progress = self.progress(number, &live.record.totals, &live.running.state);
            chain = Some(self.chain_of(&live.running.state, live.record)?);
            ran?;
            if let (Some(stream), Some(chain)) = (live.stream, &chain) {
                stream.finish(chain, progress.done.saturating_sub(self.run.warmup))?;
            }
            Ok(progress.done >= self.end)
        });
        let phase = match &ran {
            Ok(true) => Phase::Finished,
            Ok(false) => Phase::Stopped,
            Err(error) => {
                if is_of_storage(error) {
                    self.stopper.stop(Stop::Storage);
                }
                self.bars.tell_failure(number, error);
                Phase::Failed
            }
        };
        let progress = Progress { phase, time_left: None, ..progress };
        let told = self.tell(&progress);
        Outcome { progress, chain, error: ran.and(told).err() }
    }

    fn tell(&self, progress: &Progress) -> Result<()> {
        self.settings.on_progress.iter().try_for_each(|listener| listener.tell(progress))
    }

    /// `None` if the run stops first. A chain that was saved is taken up even then, for its draws.
    fn begin(&self, number: usize) -> Result<Option<Live<'_>>> {
        if self.stopper.reason().is_some() && !self.folder.as_ref().is_some_and(|folder| folder.has_saved(number)) {
            return Ok(None);
        }
        let (run, row_len, lap) = (&self.run, self.kept.row_len, Instant::now());
        let (key, mut record) = (child_key(run.seed, number as u64), Record::default());
        let rows = if self.files.is_some() { 0 } else { rows_kept(run, self.end) };
        let refused = |_| Error::new(ErrorKind::Limit, format!("cannot allocate {rows} draws of {row_len} numbers"));
        record.rows.try_reserve_exact(rows * row_len).map_err(refused)?;
        let running = Running { workspace: self.compiled.workspace()?, state: self.scheme.initial_state(key)? };
        let journal = self.folder.as_ref().map(|folder| folder.journal(self.scheme, run, number)).transpose()?;
        let mut live = Live { number, running, record, journal, stream: None };

        let Live { journal, running, record, .. } = &mut live;
        let is_resumed = journal.as_mut().map_or(Ok(false), |it| it.restore(run, row_len, running, record))?;
        running.workspace.watch(Some(self.stopper.flag()));
        if !is_resumed {
            if unless_interrupted(self.scheme.start(child_key(key, 1), running), running)?.is_none() {
                return Ok(None);
            }
            record.totals.warmup_time = lap.elapsed();
            live.save()?;
        }
        if let Some(files) = &self.files {
            let (variables, labels) = (&self.kept.variables, &Labels::default());
            let heading = Heading { run, variables, labels, chains: self.settings.chains };
            live.stream = Some(Stream::new(files.path(number), &heading, number)?);
        }
        Ok(Some(live))
    }

    /// Advances a chain until it is done, or the run stops.
    fn iterate(&self, live: &mut Live) -> Result<()> {
        let (warmup, mut bar, mut pace) = (self.run.warmup, self.bars.add(self.end), 1);
        while live.record.totals.iterations < self.end {
            let progress = self.progress(live.number, &live.record.totals, &live.running.state);
            bar.iter_mut().for_each(|bar| bar.show(&progress));
            self.tell(&progress)?;

            let (done, period) = (progress.done, self.settings.checkpoint_every);
            if let Some(stream) = live.stream.as_mut().filter(|_| done == warmup) {
                stream.end_warmup(&self.chain_of(&live.running.state, Record::default())?)?;
            }
            let next_save = period.map_or(self.end, |period| (done + 1).next_multiple_of(period).min(self.end));
            let count = pace.min(next_save - done).min(if done < warmup { warmup - done } else { usize::MAX });
            if self.stopper.reason().is_some() {
                return self.save_stopped(live);
            }
            let Some(time) = unless_interrupted(self.advance(live, count), &live.running)? else {
                return self.save_stopped(live);
            };
            pace = if time < CHUNK_TIME { (2 * pace).min(self.chunk_limit) } else { pace.div_ceil(2) };

            if let Some(stream) = &mut live.stream {
                stream.write_rows(&live.record.rows)?;
                live.record.streamed += live.record.rows.len() / self.kept.row_len;
                live.record.rows.clear();
            }
            if done + count == next_save {
                live.save()?;
            }
        }
        Ok(())
    }

    fn save_stopped(&self, live: &mut Live) -> Result<()> {
        if live.journal.is_some() {
            // A save reads the results of the last advance, and one that was interrupted has left none.
            live.running.workspace.watch(None);
            live.running.advance(0)?;
        }
        live.save()
    }

    /// Makes one chunk of iterations, all in one phase, and gives the time that it took.
    fn advance(&self, Live { number, running, record, .. }: &mut Live, count: usize) -> Result<Duration> {
        let (done, lap) = (record.totals.iterations, Instant::now());
        let is_warmup = done < self.run.warmup;
        running.advance(count)?;
        for row in running.rows().chunks_exact(self.scheme.row_len()).take(count) {
            if !is_warmup {
                self.scheme.check_row(row)?;
            }
            record.add(&self.run, &self.kept, row);
        }
        if !is_warmup {
            let causes = self.scheme.rejections(running, count);
            causes.iter().for_each(|cause| Rejection::record(cause, &mut record.totals.rejections));
        }
        let time = lap.elapsed();
        *(if is_warmup { &mut record.totals.warmup_time } else { &mut record.totals.sampling_time }) += time;

        if self.settings.debug {
            let named = STATISTICS.iter().zip(running.rows());
            let statistics: String = named.map(|(name, value)| format!("{name}={value:?} ")).collect();
            let (chain, state) = (*number + 1, self.scheme.describe(running));
            // A closed stream, as after `| head`, is no reason to stop sampling.
            _ = writeln!(std::io::stderr(), "chain={chain} iteration={done} {statistics}{state}");
        }
        Ok(time)
    }

    /// The state is not read before the first iteration.
    fn progress(&self, chain: usize, totals: &Totals, state: &[Tensor]) -> Progress {
        let (done, warmup) = (totals.iterations, self.run.warmup);
        let (time, timed) =
            if done > warmup { (totals.sampling_time, done - warmup) } else { (totals.warmup_time, done) };
        let seconds = time.as_secs_f64() / timed as f64 * self.end.saturating_sub(done) as f64;
        let time_left = Duration::try_from_secs_f64(seconds).ok();
        Progress {
            chain,
            phase: if done < warmup { Phase::Warmup } else { Phase::Sampling },
            done,
            total: self.end,
            step_size: self.step_size_at.filter(|_| done > 0).map(|at| state[at].get(0).to_f64()),
            divergences: totals.divergences,
            time_left: time_left.map(|left| left.min(self.stopper.time_left().unwrap_or(left))),
        }
    }

    pub(super) fn chain_of(&self, state: &[Tensor], Record { mut rows, streamed, totals }: Record) -> Result<Chain> {
        let run = &self.run;
        let warmup_rows = rows_kept(run, totals.iterations.min(run.warmup)).saturating_sub(streamed);
        let warmup_rows = rows.drain(..warmup_rows * self.kept.row_len).collect();
        rows.shrink_to_fit();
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
        self.scheme.finish(state, &mut finished).map(|()| finished)
    }
}
