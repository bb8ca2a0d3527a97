//! The loops and branches around the code that is being traced. Sites take their leading axes from them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::ir::{Location, Node};

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    /// This occurrence of the loop or `if`. Both arms and all iterations share it.
    pub id: u64,
    pub location: Location,
    pub kind: FrameKind,
}

#[derive(Clone, Debug)]
pub(crate) enum FrameKind {
    /// A loop that runs on the host. `len` is its stated maximum, or else how many iterations have finished, so it is
    /// final only once the loop has ended.
    Unrolled { iteration: usize, len: Rc<Cell<usize>> },
    /// A loop of the IR. `iteration` counts from 0, and `len` is the static trip count or the stated maximum.
    Rolled { iteration: Node, len: Option<usize> },
    /// An arm of a traced `if`.
    Arm(bool),
}

/// The least length of the axis that a loop gives a statement.
pub(crate) struct Extent {
    reached: usize,
    of_loop: Rc<Cell<usize>>,
}

impl Extent {
    pub(crate) fn rolled(len: usize) -> Extent {
        Extent { reached: len, of_loop: Rc::default() }
    }

    /// An iteration that `break` cuts short counts only for the statements that it has reached.
    pub(crate) fn unrolled(iteration: usize, len: &Rc<Cell<usize>>) -> Extent {
        Extent { reached: iteration + 1, of_loop: Rc::clone(len) }
    }

    /// Call it once the loop has ended.
    pub(crate) fn get(&self) -> usize {
        self.reached.max(self.of_loop.get())
    }
}

thread_local! {
    static FRAMES: RefCell<Vec<Frame>> = const { RefCell::new(Vec::new()) };
}

/// The enclosing frames, outermost first.
pub(crate) fn current() -> Vec<Frame> {
    FRAMES.with_borrow(Vec::clone)
}

/// An id that no other frame has.
pub(crate) fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub(crate) fn within<T>(frame: Frame, body: impl FnOnce() -> T) -> T {
    let _entered = Entered::new(frame);
    body()
}

/// Keeps a frame on the stack until it is dropped.
pub(super) struct Entered(());

impl Entered {
    pub(super) fn new(frame: Frame) -> Entered {
        FRAMES.with_borrow_mut(|frames| frames.push(frame));
        Entered(())
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        FRAMES.with_borrow_mut(Vec::pop);
    }
}
