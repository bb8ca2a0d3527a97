//! The conversions that traced code makes without being asked, and `as`.

use ndarray::{Array, Dimension};

use crate::ir::{Binary, Dtype, Node};
use crate::lang::logic::Common;
use crate::lang::operand::{lift, Data, Integer, Operand};
use crate::lang::traced::tuples;
use crate::lang::values::{Integral, Kind};
use crate::lang::{Bool, Int, Key, Real, Traced};

/// A place of type `Self` can be assigned a `V`.
#[diagnostic::on_unimplemented(
    message = "a `{V}` cannot be assigned to a `{Self}`",
    note = "a `let mut` number without a type becomes traced, and one with a host type stays on the host",
    note = "a variable that will hold floats starts from `0.0`, and one that will hold an array from `Real::from(..)`"
)]
pub trait Assign<V> {
    #[track_caller]
    fn assigned(value: V) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T> Assign<T> for T {
    fn assigned(value: T) -> T {
        value
    }
}

macro_rules! assignments {
    ($([$($generics:tt)*] $Value:ty => $Place:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Assign<$Value> for $Place {
            fn assigned(value: $Value) -> $Place {
                <$Place>::from(value)
            }
        }
    )*};
}

assignments! {
    [V: Data] V => Real;
    [V: Data<Kind: Integral>] V => Int;
    [V: Data<Kind = Bool>] V => Bool;
    [] Int => Real;
    [] Bool => Real;
    [] Bool => Int;
}

/// What a `let mut` variable, or the value of a traced `if`, becomes.
#[diagnostic::on_unimplemented(
    message = "a traced `if` cannot give a `{Self}`",
    note = "it gives numbers, traced arrays, tuples and arrays of them, and structs with `#[derive(Traced)]`"
)]
pub trait Promote {
    type Traced: Traced;

    fn promote(self) -> Self::Traced;
}

/// The value of an `if`, before its arms agree on a type.
pub enum Either<A, B> {
    First(A),
    Second(B),
}

/// The type on which arms of types `Self` and `B` agree. A host number stays one unless the other arm is traced.
pub trait Join<B> {
    type Joined;

    fn first(first: Self) -> Self::Joined;
    fn second(second: B) -> Self::Joined;
}

/// A number or a `bool`, on the host.
pub trait Primitive {}

impl<T: Integer> Primitive for T {}
impl Primitive for f64 {}
impl Primitive for f32 {}
impl Primitive for bool {}

/// An array of host numbers that a `let mut` turns into one traced array. Nested vectors are left out, since their
/// `len` would change its meaning.
pub trait HostArray: Operand {}

impl<T: Primitive + Operand> HostArray for Vec<T> {}
impl<T: Primitive + Operand, const N: usize> HostArray for [T; N] {}
impl<T: Primitive + Operand, D: Dimension> HostArray for Array<T, D> {}

macro_rules! promotions {
    ($([$($generics:tt)*] $From:ty => $To:ty, |$value:ident| $promoted:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Promote for $From {
            type Traced = $To;

            fn promote(self) -> $To {
                let $value = self;
                $promoted
            }
        }
    )*};
}

promotions! {
    [T: Integer] T => Int, |value| lift(&value);
    [] f64 => Real, |value| lift(&value);
    [] bool => Bool, |value| lift(&value);
    [] Real => Real, |value| value;
    [] Int => Int, |value| value;
    [] Bool => Bool, |value| value;
    [] Key => Key, |value| value;
    [] () => (), |value| value;
    [T: Traced] Vec<T> => Vec<T>, |items| items;
    [T: Promote, const N: usize] [T; N] => [T::Traced; N], |items| items.map(T::promote);
}

macro_rules! joins {
    ($([$($generics:tt)*] $A:ty, $B:ty => $Joined:ty, |$value:ident| $joined:expr;)*) => {$(
        impl<$($generics)*> Join<$B> for $A {
            type Joined = $Joined;

            fn first($value: $A) -> $Joined {
                $joined
            }

            fn second($value: $B) -> $Joined {
                $joined
            }
        }
    )*};
}

joins! {
    [T: Primitive] T, T => T, |value| value;
    [] (), () => (), |value| value;
    [] Key, Key => Key, |value| value;
    [T: Operand] Real, T => Real, |value| lift(&value);
    [T: Operand] Int, T => Common<Int, T>, |value| lift(&value);
    [T: Operand] Bool, T => T::Kind, |value| lift(&value);
    [T: Primitive + Operand] T, Real => Real, |value| lift(&value);
    [T: Primitive + Operand] T, Int => Common<Int, T>, |value| lift(&value);
    [T: Primitive + Operand] T, Bool => T::Kind, |value| lift(&value);
}

macro_rules! convert_tuple {
    ($($A:ident $B:ident $field:tt,)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($A: Promote),*> Promote for ($($A,)*) {
            type Traced = ($($A::Traced,)*);

            fn promote(self) -> Self::Traced {
                ($(self.$field.promote(),)*)
            }
        }

        impl<$($A: Join<$B>, $B),*> Join<($($B,)*)> for ($($A,)*) {
            type Joined = ($($A::Joined,)*);

            fn first(first: Self) -> Self::Joined {
                ($($A::first(first.$field),)*)
            }

            fn second(second: ($($B,)*)) -> Self::Joined {
                ($($A::second(second.$field),)*)
            }
        }
    };
}

tuples!(convert_tuple);

/// A type that a traced value can be cast to.
#[diagnostic::on_unimplemented(
    message = "a traced value cannot be cast to `{Self}`",
    note = "cast it to `f64`, or to an integer type of at most 64 bits"
)]
pub trait Target {
    type Kind: Kind;

    /// The least and the greatest value of an integer type, as far as an [`Int`] holds them.
    const BOUNDS: Option<(i64, i64)>;
}

macro_rules! targets {
    ($($Target:ty => $bounds:expr),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Target for $Target {
            type Kind = <$Target as Operand>::Kind;

            const BOUNDS: Option<(i64, i64)> = $bounds;
        }
    )*};
    ($($Narrow:ty)*) => {
        targets!($($Narrow => Some((<$Narrow>::MIN as i64, <$Narrow>::MAX as i64))),*);
    };
}

targets!(f64 => None, i64 => Some((i64::MIN, i64::MAX)), u64 => Some((0, i64::MAX)), usize => Some((0, i64::MAX)));
targets!(i8 i16 i32 isize u8 u16 u32);

/// As in Rust, a float saturates and an integer wraps; but an integer cast to `usize` or `u64` keeps its sign.
pub(super) fn cast(node: Node, bounds: Option<(i64, i64)>) -> Node {
    let Some((min, max)) = bounds else { return node };
    let integer = node.convert(Dtype::I64);
    let range = integer.range();
    match node.dtype() {
        _ if min <= range.lo && range.hi <= max => integer,
        Dtype::F64 => integer.binary(Binary::Max, min).binary(Binary::Min, max),
        _ if max == i64::MAX => integer,
        _ => ((integer - min) & (max - min)) + min,
    }
}
