//! The variables that a loop or an `if` assigns.

use crate::ir::{trace, Node};
use crate::lang::traced::{Leaves, Traced};
use crate::{Error, ErrorKind};

/// A list of variables, ended by `()`.
pub trait State {
    fn visit(&mut self, leaves: &mut Leaves, after_each: &mut dyn FnMut(&Leaves));
}

/// A variable that moves into the region and back out, then the rest of the list.
pub struct Var<T, Rest>(pub T, pub Rest);

/// A variable that is reached through a reference, then the rest of the list.
pub struct Ref<'a, T: ?Sized, Rest>(pub &'a mut T, pub Rest);

/// Borrows a variable mutably, or reborrows one that is a mutable reference.
pub trait Place {
    fn __genjit_place(&mut self) -> &mut Self {
        self
    }
}

impl<T: ?Sized> Place for T {}

impl State for () {
    fn visit(&mut self, _: &mut Leaves, _: &mut dyn FnMut(&Leaves)) {}
}

macro_rules! states {
    ($($State:ty, |$variable:ident| $items:expr;)*) => {$(
        impl<T: Traced, Rest: State> State for $State {
            fn visit(&mut self, leaves: &mut Leaves, after_each: &mut dyn FnMut(&Leaves)) {
                let $variable = &mut self.0;
                $items.for_each(|item: &mut T| *item = item.map_leaves(leaves));
                after_each(leaves);
                self.1.visit(leaves, after_each);
            }
        }
    )*};
}

states! {
    Var<T, Rest>, |variable| std::iter::once(variable);
    Ref<'_, T, Rest>, |variable| std::iter::once(&mut **variable);
    Ref<'_, [T], Rest>, |variable| variable.iter_mut();
}

pub(super) type Names = &'static [&'static str];

/// The arrays of a state at one moment.
#[derive(Default)]
pub(super) struct Snapshot {
    pub nodes: Vec<Node>,
    /// The variable that each array belongs to.
    pub owners: Vec<&'static str>,
    /// The length of each `Vec`, with its variable.
    lengths: Vec<(usize, &'static str)>,
}

impl Snapshot {
    pub(super) fn of(state: &mut impl State, names: Names) -> Snapshot {
        let (mut snapshot, mut leaves, mut names) = (Snapshot::default(), Leaves::default(), names.iter().copied());
        state.visit(&mut leaves, &mut |leaves| {
            let name = names.next().unwrap_or_default();
            snapshot.owners.resize(leaves.nodes.len(), name);
            snapshot.lengths.extend(leaves.lengths[snapshot.lengths.len()..].iter().map(|&len| (len, name)));
        });
        Snapshot { nodes: leaves.nodes, ..snapshot }
    }

    /// Fails the trace unless each `Vec` has the length that it has in `other`.
    pub(super) fn require_lengths_of(&self, other: &Snapshot, construct: &str) {
        let Some(((a, name), (b, _))) = self.lengths.iter().zip(&other.lengths).find(|(a, b)| a != b) else {
            return;
        };
        let message = format!(
            "{name} holds a `Vec` of length {a} and of length {b} in a traced {construct}, where lengths are fixed; \
             make an array with `Real::zeros(n)` and assign its elements"
        );
        trace::fail(Error::new(ErrorKind::Shape, message));
    }
}

/// Puts `nodes` in place of the state's arrays.
pub(super) fn restore(state: &mut impl State, nodes: &[Node]) {
    state.visit(&mut Leaves::replacing(nodes.to_vec()), &mut |_| {});
}

/// The shape of a variable that has both of these: a scalar is broadcast, and any other difference fails the trace.
pub(super) fn common_shape(a: Vec<usize>, b: Vec<usize>, name: &str, construct: &str) -> Vec<usize> {
    if a.is_empty() {
        return b;
    }
    if a != b && !b.is_empty() {
        let message = format!("{name} has both shape {a:?} and shape {b:?} in a traced {construct}; it must keep one");
        trace::fail(Error::new(ErrorKind::Shape, message));
    }
    a
}
