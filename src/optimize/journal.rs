//! Which rewrites this thread's optimiser may make, and its notes on those that it made.

use std::cell::RefCell;

use crate::ir::Location;
use crate::model::{Rewrite, Rewrites};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Topic {
    Hoisted,
    Rewritten(Rewrite),
    ScalarLoop,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Note {
    pub topic: Topic,
    pub location: Location,
    pub text: String,
}

#[derive(Default)]
struct Journal {
    switched_off: Rewrites,
    /// `None` unless they are wanted.
    notes: Option<Vec<Note>>,
}

thread_local! {
    static JOURNAL: RefCell<Journal> = RefCell::default();
}

fn under<T>(journal: Journal, job: impl FnOnce() -> T) -> (T, Journal) {
    /// Puts the outer journal back even if `job` panics.
    struct Outer(Journal);
    impl Drop for Outer {
        fn drop(&mut self) {
            JOURNAL.set(std::mem::take(&mut self.0));
        }
    }
    let _outer = Outer(JOURNAL.replace(journal));
    (job(), JOURNAL.take())
}

/// Runs passes without some rewrites.
pub(crate) fn without<T>(switched_off: Rewrites, job: impl FnOnce() -> T) -> T {
    under(Journal { switched_off, notes: None }, job).0
}

/// The same, and gives the notes too.
pub(crate) fn noting<T>(switched_off: Rewrites, job: impl FnOnce() -> T) -> (T, Vec<Note>) {
    let (result, journal) = under(Journal { switched_off, notes: Some(vec![]) }, job);
    (result, journal.notes.unwrap_or_default())
}

pub(super) fn is_on(rewrite: Rewrite) -> bool {
    JOURNAL.with_borrow(|journal| !journal.switched_off.has(rewrite))
}

pub(super) fn wants_notes() -> bool {
    JOURNAL.with_borrow(|journal| journal.notes.is_some())
}

pub(super) fn note(topic: Topic, location: Location, text: String) {
    JOURNAL.with_borrow_mut(|journal| journal.notes.as_mut().map(|notes| notes.push(Note { topic, location, text })));
}
