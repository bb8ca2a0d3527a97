//! Assignment to an element: `x[i][j] = v` becomes `x.at(i).at(j).set(v)`.
//!
//! With a host array and a host index, `at` gives the `&mut` that Rust would. Otherwise it gives an [`Element`].

use std::ops::{AddAssign, IndexMut, SubAssign};

use super::convert::Assign;
use crate::ir::{trace, Combine, Node};
use crate::lang::index::{self, Indices, Subscript};
use crate::lang::values::{Kind, Leaf};
use crate::lang::{arrays, at_caller, Bool, Int, Real};
use crate::{Error, ErrorKind};

pub trait At<I> {
    type Slot<'a>
    where
        Self: 'a,
        I: 'a;

    #[track_caller]
    fn __genjit_at<'a>(&'a mut self, index: I) -> Self::Slot<'a>
    where
        I: 'a;
}

impl<A: IndexMut<I> + ?Sized, I> At<I> for A {
    type Slot<'a>
        = &'a mut A::Output
    where
        A: 'a,
        I: 'a;

    fn __genjit_at<'a>(&'a mut self, index: I) -> &'a mut A::Output
    where
        I: 'a,
    {
        &mut self[index]
    }
}

/// A part of a traced array.
pub struct Element<'a, K> {
    store: Store<'a, K>,
    indices: Vec<Node>,
}

enum Store<'a, K> {
    Whole(&'a mut K),
    Rows(&'a mut [K]),
}

impl<'a, K> Element<'a, K> {
    #[track_caller]
    fn new(store: Store<'a, K>, subscript: impl Subscript) -> Element<'a, K> {
        Element { store, indices: vec![] }.__genjit_at(subscript)
    }

    #[track_caller]
    pub fn __genjit_at(mut self, subscript: impl Subscript) -> Element<'a, K> {
        at_caller(|| {
            if self.indices.iter().any(|index| index.rank() > 0) {
                let message = "`x[positions][j]` cannot be assigned; index once, as in `x[[positions, j]]`";
                trace::fail(Error::new(ErrorKind::Unsupported, message));
            }
            self.indices.extend(index::nodes(&subscript));
        });
        self
    }
}

impl<K: Kind> Element<'_, K> {
    /// Checks the indices, and writes what `value` gives for the whole array and those indices.
    #[track_caller]
    fn write(self, combine: Combine, value: impl FnOnce(Node, &[Node]) -> Node) {
        let wrap = |node| K::from_leaf(Leaf(node));
        at_caller(|| {
            let array = match &self.store {
                Store::Whole(array) => array.leaf().0,
                Store::Rows(rows) => arrays::stack(&rows.iter().map(|row| row.leaf().0).collect::<Vec<_>>()),
            };
            index::check(&array.shape(), &self.indices);
            let array = array.scatter(&self.indices, combine, value(array, &self.indices));
            match self.store {
                Store::Whole(whole) => *whole = wrap(array),
                Store::Rows(rows) => {
                    arrays::rows(array, rows.len()).into_iter().zip(rows).for_each(|(node, row)| *row = wrap(node));
                }
            }
        });
    }
}

macro_rules! traced_arrays {
    ($($Kind:ident)*) => {$(
        impl $Kind {
            #[doc(hidden)]
            #[track_caller]
            pub fn __genjit_at(&mut self, subscript: impl Subscript) -> Element<'_, $Kind> {
                Element::new(Store::Whole(self), subscript)
            }
        }
    )*};
}

traced_arrays!(Real Int Bool);

macro_rules! arrays_of_traced {
    ($([$($generics:tt)*] $Array:ty, $Subscript:ty;)*) => {$(
        impl<K, $($generics)*> At<$Subscript> for $Array {
            type Slot<'a> = Element<'a, K> where K: 'a;

            fn __genjit_at<'a>(&'a mut self, subscript: $Subscript) -> Element<'a, K>
            where
                $Subscript: 'a,
            {
                Element::new(Store::Rows(self), subscript)
            }
        }
    )*};
}

arrays_of_traced! {
    [] [K], Int;
    [] Vec<K>, Int;
    [const N: usize] [K; N], Int;
    [] Vec<K>, Indices;
}

/// Any compound assignment: reads the element, changes it, and writes it back.
pub trait Slot {
    type Value;

    #[track_caller]
    fn modify(self, change: impl FnOnce(&mut Self::Value));
}

/// `=`.
pub trait Set<V> {
    #[track_caller]
    fn set(self, value: V);
}

/// `+=` and `-=`. In a traced array, every occurrence of a repeated position counts.
pub trait Accumulate<V, const SUBTRACT: bool> {
    #[track_caller]
    fn accumulate(self, value: V);
}

impl<T> Slot for &mut T {
    type Value = T;

    fn modify(self, change: impl FnOnce(&mut T)) {
        change(self);
    }
}

impl<K: Kind> Slot for Element<'_, K> {
    type Value = K;

    fn modify(self, change: impl FnOnce(&mut K)) {
        self.write(Combine::Set, |array, indices| {
            let mut value = K::from_leaf(Leaf(array.gather(indices)));
            change(&mut value);
            value.leaf().0
        });
    }
}

impl<T: Assign<V>, V> Set<V> for &mut T {
    fn set(self, value: V) {
        *self = Assign::assigned(value);
    }
}

impl<K: Kind + Assign<V>, V> Set<V> for Element<'_, K> {
    fn set(self, value: V) {
        self.write(Combine::Set, |_, _| K::assigned(value).leaf().0);
    }
}

impl<T: AddAssign<V>, V> Accumulate<V, false> for &mut T {
    fn accumulate(self, value: V) {
        *self += value;
    }
}

impl<T: SubAssign<V>, V> Accumulate<V, true> for &mut T {
    fn accumulate(self, value: V) {
        *self -= value;
    }
}

impl<K: Kind + AddAssign<V>, V: Into<K>, const SUBTRACT: bool> Accumulate<V, SUBTRACT> for Element<'_, K> {
    fn accumulate(self, value: V) {
        let value = value.into().leaf().0;
        self.write(Combine::Add, |_, _| if SUBTRACT { -value } else { value });
    }
}
