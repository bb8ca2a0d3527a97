//! Runs a user's code within a trace, which must survive its panics and its runaway loops and recursion.
//!
//! Such code cannot be told to return, and a recursive call has no value to give. So the trace is failed, and then unwound.

use std::any::Any;
use std::panic::{catch_unwind, resume_unwind, AssertUnwindSafe};

use super::trace::{self, Tracer};
use super::Node;
use crate::{Error, ErrorKind, Result};

/// Half of what Rust gives a new thread, in bytes.
const MAX_STACK: usize = 1 << 20;
/// The operations that may still be asked for once the trace has failed. Most code has returned long before.
const GRACE: usize = 100_000;

/// What is known of the user's code that a trace is running.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    stack_base: usize,
    grace_left: usize,
}

/// The payload of an unwinding that is no panic of the user's.
struct Abandoned;

fn stack_position() -> usize {
    let local = 0u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// What a panic said.
pub(crate) fn panic_text(payload: &(dyn Any + Send)) -> Option<&str> {
    payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref::<&str>().copied())
}

/// Runs `body`, which the errors call `noun`. If it panics, the trace fails with what `place` makes of that error.
pub(crate) fn run(noun: &str, body: impl FnOnce() -> Vec<Node>, place: impl FnOnce(Error) -> Error) -> Vec<Node> {
    let stack_base = trace::outermost(|tracer| tracer.watch).map_or_else(stack_position, |outer| outer.stack_base);
    trace::with(|tracer| tracer.watch = Some(Watch { stack_base, grace_left: GRACE }));
    let outcome = catch_unwind(AssertUnwindSafe(body));
    trace::with(|tracer| tracer.watch = None);
    outcome.unwrap_or_else(|payload| {
        let text = panic_text(&*payload).unwrap_or("no message");
        let error = Error::new(ErrorKind::Unsupported, format!("{noun} panicked on or after this line: {text}"));
        vec![trace::fail(place(error))]
    })
}

impl Tracer {
    pub(super) fn require_stack(&self) -> Result<()> {
        if self.watch.is_none_or(|watch| watch.stack_base.abs_diff(stack_position()) <= MAX_STACK) {
            return Ok(());
        }
        let message = format!(
            "calls within the model pass the limit of {} MiB of stack; end the recursion sooner, or write a loop",
            MAX_STACK >> 20
        );
        Err(Error::new(ErrorKind::Limit, message))
    }
}

/// Lets the user's code go on, unless it is too deep or the trace failed long ago.
pub(crate) fn step() {
    if trace::attempt(|tracer| tracer.require_stack()).is_none() {
        step_after_failure();
    }
}

pub(super) fn step_after_failure() {
    let is_due = trace::with(|tracer| {
        let is_too_deep = tracer.require_stack().is_err();
        tracer.watch.as_mut().is_some_and(|watch| {
            watch.grace_left = watch.grace_left.saturating_sub(1);
            is_too_deep || watch.grace_left == 0
        })
    });
    if is_due == Some(true) {
        unwind();
    }
}

/// Fails the trace, and leaves the user's code at once if that is possible.
pub(crate) fn abandon(error: Error) {
    trace::fail(error);
    if trace::with(|tracer| tracer.watch.is_some()) == Some(true) {
        unwind();
    }
}

/// Unlike a panic, this prints nothing.
fn unwind() {
    if cfg!(panic = "unwind") && !std::thread::panicking() {
        resume_unwind(Box::new(Abandoned));
    }
}
