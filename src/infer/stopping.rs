//! Stops a run before its end.
//!
//! Chains look up between chunks, but one iteration may take minutes. So compiled code also reads a flag before each
//! gradient, and gives the chunk up if it is raised. The chain's state is then as it was before that chunk.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::posterior::Stop;

/// How often the token and the clock are read while the chains are in compiled code.
const WATCH_PERIOD: Duration = Duration::from_millis(10);

/// A token that stops the runs that were [given it](crate::Infer::cancel). Its clones are the same token, and may go to
/// other threads.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A token that is not cancelled.
    pub fn new() -> Cancel {
        Cancel::default()
    }

    /// Asks the runs to stop, and returns at once. It cannot be undone.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Whether and why one run stops.
pub(super) struct Stopper {
    token: Option<Cancel>,
    deadline: Option<Instant>,
    reason: OnceLock<Stop>,
    flag: Arc<AtomicU64>,
}

impl Stopper {
    pub(super) fn new(token: Option<Cancel>, deadline: Option<Instant>) -> Stopper {
        Stopper { token, deadline, reason: OnceLock::new(), flag: Arc::default() }
    }

    /// For compiled code to watch.
    pub(super) fn flag(&self) -> Arc<AtomicU64> {
        self.flag.clone()
    }

    /// The first reason stands.
    pub(super) fn stop(&self, reason: Stop) {
        self.reason.get_or_init(|| reason);
        self.flag.store(1, Ordering::Release);
    }

    /// Why chains must stop now, if they must.
    pub(super) fn reason(&self) -> Option<Stop> {
        if self.token.as_ref().is_some_and(Cancel::is_cancelled) {
            self.stop(Stop::Cancelled);
        } else if self.time_left().is_some_and(|left| left.is_zero()) {
            self.stop(Stop::TimeLimit);
        }
        self.reason.get().copied()
    }

    pub(super) fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Runs `job`, while another thread raises the flag when that is due.
    pub(super) fn watching<T>(&self, job: impl FnOnce() -> T) -> T {
        if self.token.is_none() && self.deadline.is_none() {
            return job();
        }
        std::thread::scope(|scope| {
            let (_until_done, done) = mpsc::channel::<()>();
            let watch = move || {
                while self.reason().is_none() && done.recv_timeout(WATCH_PERIOD) == Err(RecvTimeoutError::Timeout) {}
            };
            // If the thread cannot start, chains still stop between chunks.
            _ = std::thread::Builder::new().spawn_scoped(scope, watch);
            job()
        })
    }
}
