//! Structures of traced arrays.

use super::{Bool, Int, Real};
use crate::ir::{Dtype, Node};

/// A value made of traced arrays, which a loop can carry and an `if` can choose.
///
/// [`Real`], [`Int`] and [`Bool`] are such values, and so are tuples, arrays and vectors of them. A struct of them
/// takes `#[derive(Traced)]`, which is the only way to implement this trait.
///
/// ```
/// use genjit::prelude::*;
///
/// #[derive(Clone, Copy, Traced)]
/// struct Particle {
///     position: Real,
///     velocity: Real,
/// }
///
/// #[traced]
/// fn fall(mut particle: Particle, steps: usize) -> Particle {
///     for _ in 0..steps {
///         particle.velocity -= 0.098;
///         particle.position += 0.01 * particle.velocity;
///     }
///     particle
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` lives on the host, so traced code cannot carry or change it",
    note = "for a number, use `Real`, `Int` or `Bool`, or declare it by `let mut` without a type",
    note = "for a struct of traced values, add `#[derive(Traced)]`",
    note = "to run a loop on the host, write `for i in unroll(0..n)`"
)]
pub trait Traced: Sized {
    /// A copy in which each array, in a fixed order, has passed through `leaves`.
    #[doc(hidden)]
    fn map_leaves(&self, leaves: &mut Leaves) -> Self;

    /// What stands for a value that was never traced, because the trace has failed.
    #[doc(hidden)]
    fn poisoned() -> Self;
}

/// A visit to the arrays of a value, which notes them and may put others in their place.
#[derive(Default)]
pub struct Leaves {
    pub(crate) nodes: Vec<Node>,
    /// The length of each `Vec` on the way.
    pub(crate) lengths: Vec<usize>,
    /// The kind of each array, which poison does not tell.
    pub(crate) dtypes: Vec<Dtype>,
    replacements: std::vec::IntoIter<Node>,
}

impl Leaves {
    pub(crate) fn of(value: &impl Traced) -> Leaves {
        let mut leaves = Leaves::default();
        value.map_leaves(&mut leaves);
        leaves
    }

    /// Arrays beyond the replacements stay as they are.
    pub(super) fn replacing(replacements: Vec<Node>) -> Leaves {
        Leaves { replacements: replacements.into_iter(), ..Leaves::default() }
    }

    pub(super) fn visit(&mut self, node: Node, dtype: Dtype) -> Node {
        self.dtypes.push(dtype);
        self.nodes.push(node);
        self.replacements.next().unwrap_or(node)
    }
}

/// The arrays of `value`, in order.
pub(crate) fn nodes_of(value: &impl Traced) -> Vec<Node> {
    Leaves::of(value).nodes
}

/// A value with the structure of `value` and the arrays `nodes`: the inverse of [`nodes_of`].
pub(crate) fn with_nodes<T: Traced>(value: &T, nodes: &[Node]) -> T {
    value.map_leaves(&mut Leaves::replacing(nodes.to_vec()))
}

macro_rules! arrays {
    ($($Kind:ident $dtype:ident),*) => {$(
        impl Traced for $Kind {
            fn map_leaves(&self, leaves: &mut Leaves) -> Self {
                $Kind(leaves.visit(self.0, Dtype::$dtype))
            }

            fn poisoned() -> Self {
                $Kind(Node::POISON)
            }
        }
    )*};
}

arrays!(Real F64, Int I64, Bool Bool);

impl Traced for () {
    fn map_leaves(&self, _: &mut Leaves) {}

    fn poisoned() {}
}

impl<T: Traced, const N: usize> Traced for [T; N] {
    fn map_leaves(&self, leaves: &mut Leaves) -> Self {
        self.each_ref().map(|item| item.map_leaves(leaves))
    }

    fn poisoned() -> Self {
        std::array::from_fn(|_| T::poisoned())
    }
}

impl<T: Traced> Traced for Vec<T> {
    fn map_leaves(&self, leaves: &mut Leaves) -> Self {
        leaves.lengths.push(self.len());
        self.iter().map(|item| item.map_leaves(leaves)).collect()
    }

    fn poisoned() -> Self {
        vec![]
    }
}

/// Calls `$each!` for each size of tuple, with two type parameters and the position of each field.
macro_rules! tuples {
    ($each:ident) => {
        tuples!($each [] A0 B0 0, A1 B1 1, A2 B2 2, A3 B3 3, A4 B4 4, A5 B5 5, A6 B6 6, A7 B7 7, A8 B8 8, A9 B9 9,);
    };
    ($each:ident [$($done:tt)*]) => {};
    ($each:ident [$($done:tt)*] $A:ident $B:ident $field:tt, $($rest:tt)*) => {
        $each!($($done)* $A $B $field,);
        tuples!($each [$($done)* $A $B $field,] $($rest)*);
    };
}
pub(crate) use tuples;

macro_rules! traced_tuple {
    ($($A:ident $B:ident $field:tt,)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($A: Traced),*> Traced for ($($A,)*) {
            fn map_leaves(&self, leaves: &mut Leaves) -> Self {
                ($(self.$field.map_leaves(leaves),)*)
            }

            fn poisoned() -> Self {
                ($($A::poisoned(),)*)
            }
        }
    };
}

tuples!(traced_tuple);
