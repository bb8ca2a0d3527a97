//! Picks a meaning by the type of a value.
//!
//! A [`Probe`] has a method only if its type meets a bound. Otherwise the call goes through `Deref` to a method of the
//! same name that accepts anything. Each gives a tag, whose own methods do the work.

use std::marker::PhantomData;
use std::ops::Deref;

use super::convert::{cast, Either, HostArray, Join, Promote, Target};
use crate::ir::Compare;
use crate::lang::index::Indices;
use crate::lang::logic::compare;
use crate::lang::operand::{lift, Data, Operand};
use crate::lang::traced::{tuples, Leaves};
use crate::lang::values::{Kind, Leaf};
use crate::lang::{at_caller, Bool, Int, Real, Traced};

pub struct Probe<T: ?Sized>(Second<T>);
pub struct Second<T: ?Sized>(PhantomData<T>);
pub struct Last;

impl<T: ?Sized> Probe<T> {
    pub fn of(_: &T) -> Probe<T> {
        Probe(Second(PhantomData))
    }
}

impl<T> Probe<T> {
    pub fn of_result(_: &impl Fn() -> T) -> Probe<T> {
        Probe(Second(PhantomData))
    }
}

impl<T: ?Sized> Deref for Probe<T> {
    type Target = Second<T>;

    fn deref(&self) -> &Second<T> {
        &self.0
    }
}

impl<T: ?Sized> Deref for Second<T> {
    type Target = Last;

    fn deref(&self) -> &Last {
        &Last
    }
}

pub trait Handle {}

impl Handle for Real {}
impl Handle for Int {}
impl Handle for Bool {}
impl Handle for &Real {}
impl Handle for &Int {}
impl Handle for &Bool {}

impl<T: Handle> Probe<T> {
    pub fn side(&self) -> OnTrace {
        OnTrace
    }
}

impl<T: Data> Probe<T> {
    pub fn may_lift(&self) -> OnTrace {
        OnTrace
    }
}

impl<T: HostArray> Probe<T> {
    pub fn promoter(&self) -> AsArray {
        AsArray
    }
}

impl<T: Promote> Second<T> {
    pub fn promoter(&self) -> AsTraced {
        AsTraced
    }
}

impl<A: Join<B>, B> Probe<Either<A, B>> {
    pub fn joiner(&self) -> AsTraced {
        AsTraced
    }
}

impl<T: Clone> Probe<T> {
    pub fn passer(&self) -> Cloned {
        Cloned
    }
}

impl<T: Traced> Probe<T> {
    pub fn runner(&self) -> OnTrace {
        OnTrace
    }
}

impl Last {
    pub fn runner(&self) -> OnHost {
        OnHost
    }

    pub fn side(&self) -> OnHost {
        OnHost
    }

    pub fn may_lift(&self) -> OnHost {
        OnHost
    }

    pub fn promoter(&self) -> AsItIs {
        AsItIs
    }

    pub fn joiner(&self) -> AsItIs {
        AsItIs
    }

    pub fn passer(&self) -> AsItIs {
        AsItIs
    }
}

pub struct AsArray;
pub struct AsTraced;
pub struct AsItIs;
pub struct Cloned;

impl AsArray {
    #[track_caller]
    pub fn promote<T: HostArray>(self, array: T) -> T::Kind {
        at_caller(|| lift(&array))
    }
}

impl AsTraced {
    #[track_caller]
    pub fn promote<T: Promote>(self, value: T) -> T::Traced {
        at_caller(|| value.promote())
    }

    #[track_caller]
    pub fn join<A: Join<B>, B>(self, value: Either<A, B>) -> A::Joined {
        at_caller(|| match value {
            Either::First(first) => A::first(first),
            Either::Second(second) => A::second(second),
        })
    }
}

impl AsItIs {
    pub fn promote<T>(self, value: T) -> T {
        value
    }

    pub fn join<T>(self, value: Either<T, T>) -> T {
        let (Either::First(value) | Either::Second(value)) = value;
        value
    }

    pub fn pass<T>(self, argument: &T) -> &T {
        argument
    }
}

impl Cloned {
    pub fn pass<T: Clone>(self, argument: &T) -> T {
        argument.clone()
    }
}

/// The operands are all host values, so the operation means what it does in Rust.
pub struct OnHost;

/// Some operand is traced.
pub struct OnTrace;

/// A traced value on its way through `as`.
pub struct Casting(Leaf);

impl OnHost {
    /// Runs a model whose result holds no arrays.
    pub fn run<T>(self, body: &impl Fn() -> T) -> Leaves {
        body();
        Leaves::default()
    }

    pub fn or<Side>(self, other: Side) -> Side {
        other
    }

    pub fn and<Side>(self, _: Side) -> OnHost {
        self
    }

    pub fn receiver<T: ?Sized>(self, receiver: &T) -> &T {
        receiver
    }

    pub fn literal<T>(self, literal: T) -> T {
        literal
    }

    pub fn indices<T, const N: usize>(self, indices: impl Into<[T; N]>) -> [T; N] {
        indices.into()
    }

    pub fn before_cast<T>(self, value: T) -> (OnHost, T) {
        (self, value)
    }

    pub fn after_cast<T>(self, value: T) -> T {
        value
    }
}

impl OnTrace {
    /// Runs a model, and gives the arrays of its result.
    pub fn run<T: Traced>(self, body: &impl Fn() -> T) -> Leaves {
        Leaves::of(&body())
    }

    pub fn or<Side>(self, _: Side) -> OnTrace {
        self
    }

    pub fn and<Side>(self, other: Side) -> Side {
        other
    }

    /// It is boxed because the caller dereferences it, as it must a host receiver.
    #[track_caller]
    pub fn receiver<T: Operand>(self, receiver: &T) -> Box<T::Kind> {
        at_caller(|| Box::new(lift(receiver)))
    }

    pub fn literal(self, literal: i64) -> Int {
        Int::from(literal)
    }

    #[track_caller]
    pub fn indices(self, indices: impl IndexTuple) -> Indices {
        at_caller(|| indices.lift())
    }

    /// Rust's own `as` is applied to a stand-in, whose type then names the target.
    pub fn before_cast<T: Operand>(self, value: T) -> (Casting, u16) {
        (Casting(lift::<T::Kind>(&value).leaf()), 0)
    }
}

impl Casting {
    #[track_caller]
    pub fn after_cast<T: Target>(self, _: T) -> T::Kind {
        at_caller(|| Kind::from_leaf(Leaf(cast(self.0 .0, T::BOUNDS))))
    }
}

pub trait IndexTuple {
    fn lift(self) -> Indices;
}

macro_rules! index_tuple {
    ($($A:ident $B:ident $field:tt,)*) => {
        impl<$($A: Operand<Kind = Int>),*> IndexTuple for ($($A,)*) {
            fn lift(self) -> Indices {
                Indices(vec![$(lift(&self.$field)),*])
            }
        }
    };
}

tuples!(index_tuple);

/// Subscripts that must be on the host. Nothing implements these traits, which say what to write instead.
macro_rules! host_subscripts {
    ($($method:ident $Trait:ident $message:literal $note:literal;)*) => {$(
        #[diagnostic::on_unimplemented(
            message = $message,
            label = "this is traced, as the index of a `for` over a range is",
            note = $note
        )]
        pub trait $Trait {}

        impl OnHost {
            pub fn $method<T>(self, subscript: T) -> T {
                subscript
            }
        }

        impl OnTrace {
            pub fn $method(self, _: impl $Trait) -> usize {
                0
            }
        }
    )*};
}

host_subscripts! {
    pick_struct PicksStruct "a traced index picks numbers, and cannot pick a struct or a tuple"
        "give each field a slice of its own, or run a short loop on the host with `for row in rows`";
    bound_slice BoundsSlice "a slice cannot have a traced bound, because shapes are known while tracing"
        "visit its elements with `for i in start..end`, or run the outer loop on the host with `unroll`";
}

macro_rules! comparisons {
    ($($method:ident: $Trait:ident $symbol:tt, |$left:ident, $right:ident| $op:ident($($traced:ident),*);)*) => {
        impl OnHost {$(
            pub fn $method<A: $Trait<B> + ?Sized, B: ?Sized>(self, left: &A, right: &B) -> bool {
                left $symbol right
            }
        )*}

        impl OnTrace {$(
            #[track_caller]
            pub fn $method(self, $left: &impl Operand, $right: &impl Operand) -> Bool {
                compare(Compare::$op, $($traced),*)
            }
        )*}
    };
}

comparisons! {
    less: PartialOrd <, |left, right| Lt(left, right);
    at_most: PartialOrd <=, |left, right| Le(left, right);
    greater: PartialOrd >, |left, right| Lt(right, left);
    at_least: PartialOrd >=, |left, right| Le(right, left);
    equal: PartialEq ==, |left, right| Eq(left, right);
    unequal: PartialEq !=, |left, right| Ne(left, right);
}
