//! The function that this thread is tracing.
//!
//! Operators cannot return errors, so the first error is kept here and ends the trace: from then on every operation
//! gives [`Node::POISON`], regions are not entered, and [`function`] returns that error.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};

use super::builder::Builder;
pub(crate) use super::builder::{MAX_ELEMENTS, MAX_INSTRUCTIONS};
use super::{Block, Function, Location, Node, Op, Options, Region, Strategy, Type, Value};
use crate::{Error, ErrorKind, Result};

/// The most rewrites in progress at once. One that emits an operation starts another, and would otherwise recurse along
/// a chain of any length.
const MAX_REWRITES: usize = 64;

pub(super) struct Tracer {
    id: u32,
    pub builder: Builder,
    location: Location,
    pinned: bool,
    rewrites: usize,
    error: Option<Error>,
}

thread_local! {
    static TRACERS: RefCell<Vec<Tracer>> = const { RefCell::new(Vec::new()) };
}

impl Tracer {
    fn value(&self, node: Node) -> Result<Value> {
        let stray = "a traced value is used outside the model or thread that made it; create it inside the model";
        node.value_in(self.id, &self.builder.function).ok_or_else(|| Error::new(ErrorKind::Unsupported, stray))
    }

    fn values(&self, nodes: &[Node]) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(nodes.len());
        for &node in nodes {
            values.push(self.value(node)?);
        }
        Ok(values)
    }

    pub(super) fn nodes(&self, values: &[Value]) -> Vec<Node> {
        values.iter().map(|&value| Node::new(value, self.id)).collect()
    }
}

fn with<T>(action: impl FnOnce(&mut Tracer) -> T) -> Option<T> {
    TRACERS.with_borrow_mut(|tracers| tracers.last_mut().map(action))
}

/// Runs a step of the trace unless it has failed, and keeps the step's error.
pub(super) fn attempt<T>(step: impl FnOnce(&mut Tracer) -> Result<T>) -> Option<T> {
    with(|tracer| {
        if tracer.error.is_some() {
            return None;
        }
        step(tracer).map_err(|error| tracer.error = Some(error.at(tracer.location))).ok()
    })?
}

/// Traces `body` into a function. A trace may start inside another, whose values it cannot see.
#[track_caller]
pub(crate) fn function(
    name: &str,
    params: &[Type],
    options: Options,
    body: impl FnOnce(&[Node]) -> Vec<Node>,
) -> Result<Function> {
    /// Removes the tracer even if `body` panics.
    struct Installed;
    impl Drop for Installed {
        fn drop(&mut self) {
            TRACERS.with_borrow_mut(Vec::pop);
        }
    }
    static TRACES_STARTED: AtomicU32 = AtomicU32::new(0);

    let id = TRACES_STARTED.fetch_add(1, Ordering::Relaxed) % Node::TRACES;
    let location = std::panic::Location::caller();
    let tracer = Tracer { id, builder: Builder::new(name, options), location, pinned: false, rewrites: 0, error: None };
    TRACERS.with_borrow_mut(|tracers| tracers.push(tracer));
    let _installed = Installed;
    let Region(body) = region(params, None, body);
    with(|tracer| match tracer.error.take() {
        Some(error) => Err(error),
        None => Ok(Function { body, ..std::mem::replace(&mut tracer.builder, Builder::new(name, options)).function }),
    })
    .expect("the tracer is installed")
}

/// Traces `body` into a region. A loop's body states the loop's limit, and takes the index first.
pub(crate) fn region(params: &[Type], loop_limit: Option<usize>, body: impl FnOnce(&[Node]) -> Vec<Node>) -> Region {
    let opened = attempt(|tracer| tracer.builder.open(params, loop_limit).map(|params| tracer.nodes(&params)));
    let closed = opened.and_then(|params| {
        let results = body(&params);
        attempt(|tracer| tracer.builder.close(tracer.values(&results)?))
    });
    Region(closed.unwrap_or_default())
}

/// Emits an instruction with any regions and results. Gives `None` once the trace has failed.
pub(crate) fn emit(op: Op, args: &[Node], regions: Vec<Region>) -> Option<Vec<Node>> {
    let (values, rewrite, outer) =
        attempt(|tracer| Ok((tracer.values(args)?, tracer.builder.options.rewrite, tracer.rewrites)))?;
    if let Some(rewrite) = rewrite.filter(|_| regions.is_empty() && outer < MAX_REWRITES) {
        with(|tracer| tracer.rewrites = outer + 1);
        let rewritten = rewrite(&op, args);
        with(|tracer| tracer.rewrites = outer);
        if let Some(node) = rewritten {
            return Some(vec![node]);
        }
    }
    attempt(|tracer| {
        let regions = regions.into_iter().map(|region| region.0).collect();
        let results = tracer.builder.emit(op, values, regions, tracer.location)?;
        Ok(results.iter().map(|&value| Node::new(value, tracer.id)).collect())
    })
}

/// Looks at a value of the function being traced. Gives `None` for poison, or a value of another trace.
pub(super) fn inspect<T>(node: Node, look: impl FnOnce(&Function, Value) -> T) -> Option<T> {
    with(|tracer| {
        node.value_in(tracer.id, &tracer.builder.function).map(|value| look(&tracer.builder.function, value))
    })?
}

/// The elements of all the data that the trace holds, whether or not it is still used.
pub(crate) fn data_len() -> usize {
    with(|tracer| tracer.builder.data_len).unwrap_or(0)
}

/// Ends the trace with `error`, at the current location unless it names one. An earlier error takes precedence.
pub(crate) fn fail(error: Error) -> Node {
    attempt(|_| Err::<(), _>(error));
    Node::POISON
}

/// Whether operations give poison: nothing is being traced, or the trace has failed.
pub(crate) fn failed() -> bool {
    with(|tracer| tracer.error.is_some()).unwrap_or(true)
}

/// Rewords the error that ended the trace, if one did.
pub(crate) fn amend_error(amend: impl FnOnce(Error) -> Error) {
    if let Some(error) = with(|tracer| tracer.error.take()).flatten() {
        fail(amend(error));
    }
}

/// The location that instructions and errors are given now.
#[track_caller]
pub(crate) fn location() -> Location {
    with(|tracer| tracer.location).unwrap_or(std::panic::Location::caller())
}

/// Gives what follows this location, unless one is [`pinned`].
pub(crate) fn locate(location: Location) {
    with(|tracer| {
        if !tracer.pinned {
            tracer.location = location;
        }
    });
}

/// Gives all that `body` traces this location, so that an error inside the library names the user's line.
/// The outermost pin wins.
pub(crate) fn pinned<T>(location: Location, body: impl FnOnce() -> T) -> T {
    locate(location);
    let was_pinned = with(|tracer| std::mem::replace(&mut tracer.pinned, true));
    let result = body();
    with(|tracer| tracer.pinned = was_pinned == Some(true));
    result
}

impl Region {
    pub(crate) fn with_strategy(self, strategy: Strategy) -> Region {
        Region(Block { strategy, ..self.0 })
    }

    /// What the region yields: only the types of these values can be used outside it. Empty once the trace has failed.
    pub(crate) fn results(&self) -> Vec<Node> {
        with(|tracer| tracer.nodes(&self.0.results)).unwrap_or_default()
    }

    /// Appends to a region without parameters: `more` takes its results and gives the new ones. This lets the arms of
    /// an `if` agree on types after both have been traced.
    pub(crate) fn extend(self, more: impl FnOnce(&[Node]) -> Vec<Node>) -> Region {
        let results = self.results();
        let closed = attempt(|tracer| tracer.builder.reopen(self.0)).and_then(|()| {
            let results = more(&results);
            attempt(|tracer| tracer.builder.close(tracer.values(&results)?))
        });
        Region(closed.unwrap_or_default())
    }
}
