//! `for` over a range, and `while`.

use super::branch::{branch, Condition};
use super::host::HostLoop;
use super::packing::Packing;
use super::state::{common_shape, restore, Names, Snapshot, State};
use crate::ir::{loop_over, trace, Dtype, Evidence, Location, Node, Range, Severity, Strategy, Type};
use crate::lang::frames::{self, Entered, Frame, FrameKind};
use crate::lang::{at_caller, Bool, Int};
use crate::{Error, ErrorKind};

/// The most iterations of a loop with no known length and no stated maximum.
const DEFAULT_CAP: usize = 100_000;

/// A bound that follows from the ranges of integers is used up to this; beyond it, tapes would be too large.
const LARGEST_INFERRED_CAP: i64 = 1 << 24;

/// The most iterations of a loop whose length is known. At a nanosecond each, one run would take 18 minutes.
const MAX_TRIPS: i64 = 1 << 40;

/// The values `start + step·k`, for k from 0 to below `count`.
pub struct Steps {
    start: Int,
    step: Int,
    count: Int,
    strategy: Strategy,
}

/// A constant in place of an integer that can have only one value.
fn settled(n: Int) -> Int {
    known(n).map_or(n, Int::from)
}

fn known(n: Int) -> Option<i64> {
    n.0.range().only()
}

#[track_caller]
fn scalar(n: impl Into<Int>) -> Int {
    let n: Int = n.into();
    if n.0.rank() > 0 {
        let message = format!("a range needs single integers, not an array of shape {:?}", n.shape());
        return Int(trace::fail(Error::new(ErrorKind::Shape, message)));
    }
    n
}

impl Steps {
    #[track_caller]
    pub fn new(start: impl Into<Int>, end: impl Into<Int>, inclusive: bool) -> Steps {
        at_caller(|| {
            let (start, end) = (settled(scalar(start)), scalar(end));
            let distance = if known(start) == Some(0) { end } else { end - start };
            let span = if inclusive { distance + 1 } else { distance };
            let may_have_wrapped = span.0 != end.0 && span.0.range() == Range::any(Dtype::I64);
            let count = if may_have_wrapped {
                let runs = if inclusive { start.le(end) } else { start.lt(end) };
                runs.select(span.gt(0).select(span, i64::MAX), 0)
            } else {
                span.max(0)
            };
            Steps { start, step: Int::from(1), count: settled(count), strategy: Strategy::Plain }
        })
    }

    #[track_caller]
    pub fn rev(self) -> Steps {
        at_caller(|| Steps { start: settled(self.at(self.count - 1)), step: settled(-self.step), ..self })
    }

    #[track_caller]
    pub fn step_by(self, stride: impl Into<Int>) -> Steps {
        at_caller(|| {
            let stride = scalar(stride);
            require(stride.gt(0), stride, ErrorKind::Parameter, |stride| {
                format!("`step_by` needs a positive step, not {stride}; to count down, write `(a..b).rev()`")
            });
            // This is ⌈count / stride⌉, in a form that cannot overflow.
            let count = self.count.min(1) + (self.count - 1).max(0) / stride.max(1);
            Steps { step: settled(self.step * stride), count: settled(count), ..self }
        })
    }

    pub fn checkpoint(self, is_wanted: bool) -> Steps {
        Steps { strategy: checkpointed_if(is_wanted), ..self }
    }

    fn at(&self, k: Int) -> Int {
        let offset = if known(self.step) == Some(1) { k } else { self.step * k };
        if known(self.start) == Some(0) {
            offset
        } else {
            self.start + offset
        }
    }

    #[track_caller]
    pub fn run<S: State>(self, max: Option<usize>, names: Names, state: S, body: impl Fn(Int, S) -> S + Sync) -> S {
        let (id, location) = (frames::fresh_id(), std::panic::Location::caller());
        if let Some(count) = known(self.count).filter(|&count| count > MAX_TRIPS) {
            let message = format!("this loop has {count} iterations, which passes the limit of {MAX_TRIPS}");
            trace::fail(Error::new(ErrorKind::Limit, message).at(location));
        }
        let len = max.or(known(self.count).map(|count| count as usize));
        let most = self.count.0.range().hi;
        let limit = capped(len.or((most <= LARGEST_INFERRED_CAP).then_some(most as usize)));
        trace::pinned(location, || {
            require(self.count.le(limit), self.count, ErrorKind::Limit, move |count| {
                format!("this loop has {count} iterations, which passes {}", describe_limit(max))
            })
        });
        rolled(self.count.0, limit, self.strategy, location, names, state, |iteration, state| {
            let index = trace::pinned(location, || self.at(Int(iteration)));
            let frame = Frame { id, location, kind: FrameKind::Rolled { iteration, len } };
            (frames::within(frame, || body(index, state)), Bool::from(true))
        })
    }
}

fn checkpointed_if(is_wanted: bool) -> Strategy {
    if is_wanted {
        Strategy::Checkpointed
    } else {
        Strategy::Taped
    }
}

/// Leaves room to count one iteration past the limit.
fn capped(max: Option<usize>) -> usize {
    max.unwrap_or(DEFAULT_CAP).min(i64::MAX as usize - 1)
}

pub(super) fn describe_limit(max: Option<usize>) -> String {
    match max {
        Some(max) => format!("its stated maximum; if that is meant, raise the number in `#[max({max})]`"),
        None => format!("the default cap of {DEFAULT_CAP}; if that is meant, write `#[max(n)]` above the loop"),
    }
}

/// A fatal check, unless ranges prove it.
fn require(holds: Bool, value: Int, kind: ErrorKind, describe: impl Fn(i64) -> String + Send + Sync + 'static) {
    if holds.0.range().lo == 0 {
        let describe = move |evidence: &Evidence| Error::new(kind, describe(evidence.values[0].to_i64()));
        holds.0.check(Severity::Fatal, &[value.0], describe);
    }
}

/// Emits one loop. `body` gives the next state and whether to go on. If it turns a scalar into an array, the scalar is
/// broadcast and the body is traced again.
fn rolled<S: State>(
    count: Node,
    limit: usize,
    strategy: Strategy,
    location: Location,
    names: Names,
    mut state: S,
    body: impl Fn(Node, S) -> (S, Bool),
) -> S {
    let mut initial = Snapshot::of(&mut state, names);
    let mut state = Some(state);
    loop {
        trace::locate(location);
        let packing = Packing::new(initial.owners.iter().copied().zip(initial.nodes.iter().map(|node| node.ty())));
        let packed = packing.pack(&initial.nodes);
        let params: Vec<Type> = [count].iter().chain(&packed).map(|node| node.ty()).collect();
        let assumed: Vec<Vec<usize>> = initial.nodes.iter().map(|node| node.shape()).collect();
        let mut shapes = assumed.clone();
        let region = trace::region(&params, Some(limit), |params| {
            let mut entering = state.take().expect("the body gives the state back");
            restore(&mut entering, &packing.unpack(&params[1..]));
            let (leaving, again) = body(params[0], entering);
            trace::locate(location);
            let next = Snapshot::of(state.insert(leaving), names);
            initial.require_lengths_of(&next, "loop");
            let next = shapes.iter_mut().zip(next.nodes).zip(next.owners).map(|((shape, node), name)| {
                *shape = common_shape(shape.clone(), node.shape(), name, "loop");
                node.broadcast(shape)
            });
            let next: Vec<Node> = next.collect();
            [vec![again.0], if shapes == assumed { packing.pack(&next) } else { next }].concat()
        });
        if trace::failed() || shapes == assumed {
            let mut state = state.expect("the body gives the state back");
            restore(
                &mut state,
                &packing.unpack(&loop_over(count, limit, &packed, region.with_strategy(strategy)).state),
            );
            return state;
        }
        initial.nodes.iter_mut().zip(&shapes).for_each(|(node, shape)| *node = node.broadcast(shape));
    }
}

/// Picks the kind of `while` by the type of its condition, which is not evaluated here.
pub fn repeat<C: Condition>(_condition: Option<C>) -> C::While {
    C::While::default()
}

#[derive(Default)]
pub struct HostWhile;

/// One pass of a host `while`, whose condition has yet to be evaluated.
pub struct HostPass<'a>(&'a HostLoop);

impl HostWhile {
    /// It leaves no loop to checkpoint.
    pub fn checkpoint(self, _: bool) -> HostWhile {
        self
    }

    #[track_caller]
    pub fn run<S>(
        self,
        max: Option<usize>,
        _: Names,
        mut state: S,
        mut pass: impl FnMut(HostPass, S) -> (S, bool),
    ) -> S {
        let (host_loop, mut again) = (HostLoop::new(max), true);
        while again {
            host_loop.at_head();
            (state, again) = pass(HostPass(&host_loop), state);
        }
        state
    }
}

impl HostPass<'_> {
    pub fn run<S>(self, condition: bool, state: S, body: impl FnOnce(S) -> S) -> (S, bool) {
        match condition.then(|| self.0.next_iteration()).flatten() {
            Some(_iteration) => (body(state), true),
            None => (state, false),
        }
    }
}

#[derive(Default)]
pub struct TracedWhile(Strategy);

/// The pass of a traced `while`, whose condition has yet to be traced.
pub struct TracedPass {
    around_condition: Entered,
    id: u64,
    location: Location,
    iteration: Node,
    max: Option<usize>,
    names: Names,
}

impl TracedWhile {
    pub fn checkpoint(self, is_wanted: bool) -> TracedWhile {
        TracedWhile(checkpointed_if(is_wanted))
    }

    /// The condition is part of the loop's body, so n iterations take n + 1 passes.
    #[track_caller]
    pub fn run<S: State>(
        self,
        max: Option<usize>,
        names: Names,
        state: S,
        pass: impl Fn(TracedPass, S) -> (S, Bool) + Sync,
    ) -> S {
        let (id, location, passes) = (frames::fresh_id(), std::panic::Location::caller(), capped(max) + 1);
        rolled(Node::from(passes as i64), passes, self.0, location, names, state, |iteration, state| {
            let kind = FrameKind::Rolled { iteration, len: max.map(|_| passes) };
            let around_condition = Entered::new(Frame { id, location, kind });
            pass(TracedPass { around_condition, id, location, iteration, max, names }, state)
        })
    }
}

impl TracedPass {
    pub fn run<S: State>(self, condition: Bool, state: S, body: impl Fn(S) -> S) -> (S, Bool) {
        let TracedPass { around_condition, id, location, iteration, max, names } = self;
        drop(around_condition);
        let (state, ()) =
            frames::within(Frame { id, location, kind: FrameKind::Rolled { iteration, len: max } }, || {
                branch(condition, location, names, state, |holds, state| {
                    if !holds {
                        return (state, ());
                    }
                    trace::pinned(location, || {
                        require(Int(iteration).lt(capped(max)), Int(iteration), ErrorKind::Limit, move |done| {
                            format!("this loop has not ended after {done} iterations, which is {}", describe_limit(max))
                        })
                    });
                    (body(state), ())
                })
            });
        (state, condition)
    }
}
