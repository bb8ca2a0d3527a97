//! `if`, on the host or traced.

use super::convert::Promote;
use super::loops::{HostWhile, TracedWhile};
use super::packing::Packing;
use super::state::{common_shape, restore, Names, Snapshot, State, Var};
use crate::ir::{branch_on, trace, user_code, Dtype, Location, Node, Op, Region, Type, Unary};
use crate::lang::frames::{self, Frame, FrameKind};
use crate::lang::{Bool, Traced};
use crate::{Error, ErrorKind};

/// The type of a condition decides whether its `if` or `while` is traced.
#[diagnostic::on_unimplemented(message = "a condition must be a `bool` or a `Bool`, not `{Self}`")]
pub trait Condition {
    type If;
    type While: Default;

    fn branch(self) -> Self::If;
}

impl Condition for bool {
    type If = HostIf;
    type While = HostWhile;

    fn branch(self) -> HostIf {
        HostIf(self)
    }
}

impl Condition for Bool {
    type If = TracedIf;
    type While = TracedWhile;

    fn branch(self) -> TracedIf {
        TracedIf(self)
    }
}

pub struct HostIf(bool);
pub struct TracedIf(Bool);

// One closure holds both arms, so that on the host each may move or mutate the same captured variable.
impl HostIf {
    pub fn run<S, V>(self, _: Names, state: S, arms: impl FnOnce(bool, S) -> (S, V)) -> (S, V) {
        user_code::step();
        arms(self.0, state)
    }
}

impl TracedIf {
    #[track_caller]
    pub fn run<S: State, V: Promote>(
        self,
        names: Names,
        state: S,
        arms: impl Fn(bool, S) -> (S, V) + Sync,
    ) -> (S, V::Traced) {
        branch(self.0, std::panic::Location::caller(), names, state, arms)
    }
}

/// The value of a `Bool` that host values decide alone, as they do `false && traced`. Ranges are not consulted, since
/// the contents of a data array would then change which addresses exist.
fn decided(mut condition: Node) -> Option<bool> {
    let mut negated = false;
    loop {
        match condition.definition()? {
            (Op::Const(value), _) if value.dtype == Dtype::Bool => return Some((value.bits != 0) != negated),
            (Op::Unary(Unary::Not), args) => (condition, negated) = (args[0], !negated),
            _ => return None,
        }
    }
}

pub(super) fn branch<S: State, V: Promote>(
    condition: Bool,
    location: Location,
    names: Names,
    mut state: S,
    arms: impl Fn(bool, S) -> (S, V),
) -> (S, V::Traced) {
    trace::locate(location);
    if condition.0.rank() > 0 {
        let message = format!(
            "a condition must be one `Bool`, not an array of shape {:?}; for each element write `c.select(a, b)`, \
             `&` and `|`, or else reduce it with `all()` or `any()`",
            condition.shape()
        );
        trace::fail(Error::new(ErrorKind::Shape, message));
    }
    if let Some(side) = decided(condition.0) {
        let (state, value) = arms(side, state);
        return (state, trace::pinned(location, || value.promote()));
    }
    let (id, before) = (frames::fresh_id(), Snapshot::of(&mut state, names));
    let (mut state, mut value) = (Some(state), Var(V::Traced::poisoned(), ()));
    let mut value_before: Option<Snapshot> = None;
    let mut owners = vec![];
    let [yes, no] = [true, false].map(|side| {
        trace::region(&[], None, |_| {
            let mut entering = state.take().expect("each arm gives the state back");
            restore(&mut entering, &before.nodes);
            let frame = Frame { id, location, kind: FrameKind::Arm(side) };
            let (leaving, given) = frames::within(frame, || arms(side, entering));
            value.0 = trace::pinned(location, || given.promote());
            let (after, given) = (Snapshot::of(state.insert(leaving), names), Snapshot::of(&mut value, &["the value"]));
            before.require_lengths_of(&after, "`if`");
            if let Some(other) = &value_before {
                other.require_lengths_of(&given, "`if`");
            }
            owners = [&after.owners[..], &given.owners].concat();
            [&after.nodes[..], &value_before.insert(given).nodes].concat()
        })
    });
    let mut state = state.expect("each arm gives the state back");
    let results = merge(condition.0, yes, no, &owners);
    if let Some((variables, given)) = results.split_at_checked(before.nodes.len()) {
        restore(&mut state, variables);
        restore(&mut value, given);
    }
    (state, value.0)
}

/// Emits the `if`. What both arms yield alike comes from outside them, and so bypasses it.
fn merge(condition: Node, yes: Region, no: Region, owners: &[&str]) -> Vec<Node> {
    let (mut results, others) = (yes.results(), no.results());
    if trace::failed() {
        return vec![];
    }
    let chosen: Vec<(usize, Vec<usize>)> = (0..results.len())
        .filter(|&k| results[k] != others[k])
        .map(|k| (k, common_shape(results[k].shape(), others[k].shape(), owners[k], "`if`")))
        .collect();
    let packing = Packing::new(chosen.iter().map(|(k, shape)| (owners[*k], Type::new(results[*k].dtype(), shape))));
    let [yes, no] = [yes, no].map(|arm| {
        arm.extend(|all| packing.pack(&chosen.iter().map(|(k, shape)| all[*k].broadcast(shape)).collect::<Vec<_>>()))
    });
    let merged = packing.unpack(&branch_on(condition, yes, no));
    chosen.iter().zip(merged).for_each(|((k, _), result)| results[*k] = result);
    results
}
