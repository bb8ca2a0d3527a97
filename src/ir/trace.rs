//! The function that this thread is tracing.
//!
//! Operators cannot return errors, so the first error is kept here and ends the trace: from then on every operation
//! gives [`Node::POISON`], regions are not entered, and [`function`] returns that error.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::FxHashSet;

use super::builder::Builder;
pub(crate) use super::builder::{MAX_ELEMENTS, MAX_INSTRUCTIONS};
use super::user_code::{self, Watch};
use super::{Block, Function, Location, Node, Op, Options, Region, Strategy, Type, Value};
use crate::{Error, ErrorKind, Result};

/// The most rewrites in progress at once. One that emits an operation starts another, and would otherwise recurse along
/// a chain of any length.
const MAX_REWRITES: usize = 64;

/// Traces are numbered below this. The numbers above it are for [`recyclable`] names and poison.
const TRACES: u32 = 1 << 31;
const RECYCLED_TRACES: u32 = 64;

const STRAY: &str = "a traced value is used outside the model or thread that made it; create it inside the model";

pub(super) struct Tracer {
    id: u32,
    pub builder: Builder,
    location: Location,
    pinned: bool,
    rewrites: usize,
    error: Option<Error>,
    /// The number in this trace's [`recyclable`] names, once it has made one, and the values that have such a name.
    recycled: Option<(u32, FxHashSet<Value>)>,
    /// Present while it runs a user's code.
    pub watch: Option<Watch>,
}

thread_local! {
    static TRACERS: RefCell<Vec<Tracer>> = const { RefCell::new(Vec::new()) };
}

impl Tracer {
    fn value(&self, node: Node) -> Result<Value> {
        self.owns(node).then_some(node.value()).ok_or_else(|| Error::new(ErrorKind::Unsupported, STRAY))
    }

    fn owns(&self, node: Node) -> bool {
        let has_named = |(id, values): &(u32, FxHashSet<Value>)| node.trace() == *id && values.contains(&node.value());
        node.trace() == self.id || self.recycled.as_ref().is_some_and(has_named)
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

pub(super) fn with<T>(action: impl FnOnce(&mut Tracer) -> T) -> Option<T> {
    TRACERS.with_borrow_mut(|tracers| tracers.last_mut().map(action))
}

/// What `look` finds in the outermost trace of this thread in which it finds anything.
pub(super) fn outermost<T>(look: impl FnMut(&Tracer) -> Option<T>) -> Option<T> {
    TRACERS.with_borrow(|tracers| tracers.iter().find_map(look))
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

    let id = TRACES_STARTED.fetch_add(1, Ordering::Relaxed) % TRACES;
    let location = std::panic::Location::caller();
    let builder = Builder::new(name, options);
    let tracer = Tracer { id, builder, location, pinned: false, rewrites: 0, error: None, recycled: None, watch: None };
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
    let opened = attempt(|tracer| {
        let params = tracer.builder.open(params, loop_limit)?;
        Ok((tracer.nodes(&params), tracer.builder.depth()))
    });
    let closed = opened.and_then(|(params, depth)| {
        let results = body(&params);
        attempt(|tracer| {
            if tracer.builder.depth() != depth {
                let message =
                    "a panic left a traced loop, branch or site half made, so the model cannot go on after it";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            tracer.builder.close(tracer.values(&results)?)
        })
    });
    Region(closed.unwrap_or_default())
}

/// Emits an instruction with any regions and results. Gives `None` once the trace has failed.
pub(crate) fn emit(op: Op, args: &[Node], regions: Vec<Region>) -> Option<Vec<Node>> {
    let Some((values, rewrite, outer)) = attempt(|tracer| {
        tracer.require_stack()?;
        Ok((tracer.values(args)?, tracer.builder.options.rewrite, tracer.rewrites))
    }) else {
        user_code::step_after_failure();
        return None;
    };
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

/// Looks at a value of the function being traced. Gives `None` for poison, and for a value of another trace, which fails
/// this one.
pub(super) fn inspect<T>(node: Node, look: impl FnOnce(&Function, Value) -> T) -> Option<T> {
    inspect_with(node, |tracer| look(&tracer.builder.function, node.value()))
}

pub(super) fn inspect_with<T>(node: Node, look: impl FnOnce(&Tracer) -> T) -> Option<T> {
    with(|tracer| {
        if tracer.owns(node) {
            return Some(look(tracer));
        }
        if node != Node::POISON && tracer.error.is_none() {
            tracer.error = Some(Error::new(ErrorKind::Unsupported, STRAY).at(tracer.location));
        }
        None
    })?
}

/// Fails the trace unless `node` belongs to it. For what gives the user a host value, in which poison cannot show.
///
/// # Panics
///
/// If this thread is tracing nothing, since no error could then be kept.
#[track_caller]
pub(crate) fn require_own(node: Node) {
    let location = std::panic::Location::caller();
    let Some(is_own) = with(|tracer| tracer.owns(node)) else { panic!("{STRAY}") };
    if !is_own {
        locate(location);
        fail(Error::new(ErrorKind::Unsupported, STRAY));
    }
}

/// The same value under a name that recurs, so that a table of such names stays bounded. A stale one is taken for the
/// trace's own only if a multiple of 64 traces have made such names since, and this one gave it to a value too.
pub(crate) fn recyclable(node: Node) -> Node {
    static NAMING_TRACES: AtomicU32 = AtomicU32::new(0);
    let named = attempt(|tracer| {
        let value = tracer.value(node)?;
        let first = || (TRACES + NAMING_TRACES.fetch_add(1, Ordering::Relaxed) % RECYCLED_TRACES, FxHashSet::default());
        let (id, values) = tracer.recycled.get_or_insert_with(first);
        values.insert(value);
        Ok(Node::new(value, *id))
    });
    named.unwrap_or(Node::POISON)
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
