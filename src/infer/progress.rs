//! How far each chain has come, for a listener and for bars on standard error.

use std::fmt;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::ir::user_code::panic_text;
use crate::posterior::significant;
use crate::{Error, ErrorKind, Result};

/// The least time between two texts of a bar.
const REDRAW: Duration = Duration::from_millis(100);

/// How far one chain has come, as [`Infer::on_progress`](crate::Infer::on_progress) sees it. It prints as one line.
#[derive(Clone, Debug)]
pub struct Progress {
    pub(super) chain: usize,
    pub(super) phase: Phase,
    pub(super) done: usize,
    pub(super) total: usize,
    pub(super) step_size: Option<f64>,
    pub(super) divergences: usize,
    pub(super) time_left: Option<Duration>,
}

/// What a chain is doing, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// It is tuning the sampler.
    Warmup,
    /// It is making draws.
    Sampling,
    /// It has made all its iterations.
    Finished,
    /// The run was stopped before that.
    Stopped,
    /// It ended with an error.
    Failed,
}

impl Progress {
    /// The chain's number, counted from 0.
    pub fn chain(&self) -> usize {
        self.chain
    }

    /// What it is doing, or how it ended.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// The iterations that it has made, warm-up included.
    pub fn done(&self) -> usize {
        self.done
    }

    /// The iterations that it is to make, warm-up included.
    pub fn total(&self) -> usize {
        self.total
    }

    /// The step size of the first gradient sampler, if there is one and it has made an iteration.
    pub fn step_size(&self) -> Option<f64> {
        self.step_size
    }

    /// The divergences since warm-up ended.
    pub fn divergences(&self) -> usize {
        self.divergences
    }

    /// The time that the rest of this chain would take at the pace of its phase, or that until the time limit if that is
    /// less. `None` before its first iteration and once it has ended.
    pub fn time_left(&self) -> Option<Duration> {
        self.time_left
    }
}

/// Chains are counted from 1 here, as in the files.
impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let phase = match self.phase {
            Phase::Warmup => "warm-up",
            Phase::Sampling => "sampling",
            Phase::Finished => "finished",
            Phase::Stopped => "stopped",
            Phase::Failed => "failed",
        };
        write!(f, "chain {} {phase} {}/{}", self.chain + 1, self.done, self.total)?;
        if let Some(step_size) = self.step_size {
            write!(f, ", step {}, {} divergent", significant(step_size, 2), self.divergences)?;
        }
        self.time_left.map_or(Ok(()), |left| write!(f, ", {:#} left", HumanDuration(left)))
    }
}

#[derive(Clone)]
pub(super) struct Listener<'a>(pub Arc<dyn Fn(&Progress) + Send + Sync + 'a>);

impl Listener<'_> {
    /// A panic becomes an error, so that it costs no draws.
    pub(super) fn tell(&self, progress: &Progress) -> Result<()> {
        catch_unwind(AssertUnwindSafe(|| self.0(progress))).map_err(|payload| {
            let text = panic_text(&*payload).unwrap_or("no message");
            Error::new(ErrorKind::Custom, format!("the `on_progress` listener panicked: {text}"))
        })
    }
}

impl fmt::Debug for Listener<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listener")
    }
}

/// The bars of all chains. `indicatif` draws nothing unless standard error is a terminal.
pub(super) struct Bars {
    all: MultiProgress,
    first_failure: Once,
}

impl Bars {
    pub(super) fn new(are_wanted: bool) -> Bars {
        let target = if are_wanted { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        Bars { all: MultiProgress::with_draw_target(target), first_failure: Once::new() }
    }

    /// `None` if it would not be seen.
    pub(super) fn add(&self, iterations: usize) -> Option<Bar> {
        (!self.all.is_hidden()).then(|| {
            let style = ProgressStyle::with_template("[{bar:12}] {wide_msg}").expect("the template is valid");
            let bar = ProgressBar::with_draw_target(Some(iterations as u64), ProgressDrawTarget::hidden())
                .with_style(style.progress_chars("=> "))
                .with_finish(ProgressFinish::AndClear);
            Bar { bar: self.all.add(bar), next_text: Instant::now() }
        })
    }

    /// Tells of the first failure at once, since the other chains may run for long before the error is returned.
    pub(super) fn tell_failure(&self, chain: usize, error: &Error) {
        // A closed terminal is no reason to stop the others.
        self.first_failure.call_once(|| _ = self.all.println(format!("chain {} failed: {error}", chain + 1)));
    }
}

/// It goes away when it is dropped.
pub(super) struct Bar {
    bar: ProgressBar,
    next_text: Instant,
}

impl Bar {
    pub(super) fn show(&mut self, progress: &Progress) {
        let now = Instant::now();
        if now >= self.next_text {
            self.next_text = now + REDRAW;
            self.bar.set_position(progress.done as u64);
            self.bar.set_message(progress.to_string());
        }
    }
}
