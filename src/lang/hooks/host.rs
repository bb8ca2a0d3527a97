//! Control flow that stays on the host.

use std::cell::Cell;
use std::rc::Rc;

use super::loops::describe_limit;
use crate::ir::{trace, user_code, Location};
use crate::lang::frames::{self, Entered, Frame, FrameKind};
use crate::{Error, ErrorKind};

/// Makes a `for` run while the model is traced, with a host value for its variable.
///
/// The body is traced once for each item, so this suits short loops whose iterations differ in shape or address.
///
/// ```
/// use genjit::prelude::*;
///
/// #[traced]
/// fn prefix_sums(x: Real) -> Vec<Real> {
///     let mut sums = Vec::new();
///     for len in unroll(1..=x.len()) {
///         sums.push(x.slice(..len).sum());
///     }
///     sums
/// }
/// ```
pub fn unroll<I: IntoIterator>(items: I) -> I::IntoIter {
    items.into_iter()
}

/// Iterations that may still run once the trace has failed. Code after a short loop can then rely on what the loop
/// built, and a long loop still ends promptly.
const GRACE: usize = 10_000;

thread_local! {
    static GRACE_LEFT: Cell<usize> = const { Cell::new(GRACE) };
}

/// Unlike [`trace::failed`], this is false when nothing is being traced.
fn has_error() -> bool {
    let mut found = false;
    trace::amend_error(|error| {
        found = true;
        error
    });
    found
}

pub struct HostLoop {
    id: u64,
    location: Location,
    max: Option<usize>,
    begun: Cell<usize>,
    /// See [`FrameKind::Unrolled`].
    len: Rc<Cell<usize>>,
}

/// Lives for one iteration.
pub struct Iteration {
    _frame: Entered,
    failed_before: bool,
}

impl HostLoop {
    #[track_caller]
    pub fn new(max: Option<usize>) -> HostLoop {
        let (id, location) = (frames::fresh_id(), std::panic::Location::caller());
        HostLoop { id, location, max, begun: Cell::new(0), len: Rc::new(Cell::new(max.unwrap_or(0))) }
    }

    /// Notes that control is at the head of the loop, so every iteration so far has finished.
    pub fn at_head(&self) {
        self.len.set(self.max.unwrap_or(self.begun.get()));
    }

    /// The items of a `for`, whose head is where it asks for the next.
    pub fn over<I: IntoIterator>(&self, items: I) -> impl Iterator<Item = I::Item> + use<'_, I> {
        let mut items = items.into_iter();
        std::iter::from_fn(move || {
            self.at_head();
            items.next()
        })
    }

    /// Gives `None` if the loop should stop, because the trace has failed.
    pub fn next_iteration(&self) -> Option<Iteration> {
        self.at_head();
        let (&HostLoop { id, location, max, .. }, iteration) = (self, self.begun.get());
        if max == Some(iteration) {
            let message =
                format!("this loop has not ended after {iteration} iterations, which is {}", describe_limit(max));
            trace::fail(Error::new(ErrorKind::Limit, message).at(location));
        }
        let failed_before = has_error();
        GRACE_LEFT.set(if failed_before { GRACE_LEFT.get().checked_sub(1)? } else { GRACE });
        self.begun.set(iteration + 1);
        let frame = Frame { id, location, kind: FrameKind::Unrolled { iteration, len: Rc::clone(&self.len) } };
        Some(Iteration { _frame: Entered::new(frame), failed_before })
    }
}

/// If the trace grew too long in this iteration, blames the enclosing loop that has run the most.
impl Drop for Iteration {
    fn drop(&mut self) {
        if self.failed_before {
            return;
        }
        trace::amend_error(|error| {
            let limit = trace::MAX_INSTRUCTIONS;
            let is_too_long = error.to_string().contains(&format!("traces to more than {limit} operations"));
            let unrolled = frames::current().into_iter().filter_map(|frame| match frame.kind {
                FrameKind::Unrolled { iteration, .. } => Some((iteration, frame.location)),
                _ => None,
            });
            match unrolled.max_by_key(|&(iteration, _)| iteration) {
                Some((iteration, location)) if is_too_long => {
                    let message = format!(
                        "this loop runs on the host, and after {iteration} iterations the model passes the limit of \
                         {limit} operations; write `for i in 0..n`, which is traced once, or work on whole arrays"
                    );
                    Error::new(ErrorKind::Limit, message).at(location)
                }
                _ => error,
            }
        });
    }
}

/// Each reason to keep an `if` or `while` as plain Rust has a trait that only `bool` implements, and that says why.
macro_rules! host_conditions {
    ($($Trait:ident $message:literal $note:literal;)*) => {$(
        #[diagnostic::on_unimplemented(
            message = $message,
            label = "this is a `{Self}`, and must be a host `bool`",
            note = $note,
            note = "a `let mut` variable stays on the host if it has a type, as in `let mut i: usize = 0`"
        )]
        pub trait $Trait {
            fn holds(self) -> bool;
        }

        #[diagnostic::do_not_recommend]
        impl $Trait for bool {
            fn holds(self) -> bool {
                user_code::step();
                self
            }
        }
    )*};
}

host_conditions! {
    MayExit "`break`, `continue`, `return` and `?` cannot depend on a traced condition"
        "put the rest of the work in an `else`, or set a `let mut done = false` that a `while` tests";
    MayGrow "a host collection cannot grow under a traced condition"
        "make an array with `let mut x = Real::zeros(n)` and assign `x[i] = ..`";
    MayInitialise "a variable cannot get its first value under a traced condition"
        "give it a value where it is declared, or write `let x = if ..`";
    MayPanic "a panic cannot depend on a traced condition, because both arms run while tracing"
        "to rule a case out, add `factor!(\"name\", f64::NEG_INFINITY)` in its arm";
    MayBorrow "a traced condition cannot choose a reference, a string, a box or a closure"
        "let each arm give a number, a traced array, or a tuple or struct of them";
    MayMatch "a condition with `let` runs on the host, so no part of it can be traced"
        "test the traced part in an `if` of its own, inside this one";
}
