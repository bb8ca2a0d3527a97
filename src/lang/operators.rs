//! Arithmetic and bitwise operators, with the traced operand on either side.

use std::{iter, ops};

use ndarray::{ArrayBase, ArrayRef, Dimension};

use super::operand::{host_arrays, lift, Operand};
use super::values::{Kind, Leaf};
use super::{at_caller, Bool, Int, Real};
use crate::ir::{trace, Binary, Compare, Dtype, Node, Severity};
use crate::{Error, ErrorKind};

/// Converts both operands to the kind `K`, and applies `op`.
#[track_caller]
fn apply<K: Kind>(op: Binary, left: impl Operand, right: impl Operand) -> K {
    at_caller(|| K::from_leaf(Leaf(checked(op, lift::<K>(&left).leaf().0, lift::<K>(&right).leaf().0))))
}

/// The IR gives every integer operation a result. Where Rust would panic, a model must fail.
fn checked(op: Binary, left: Node, right: Node) -> Node {
    let range = right.range();
    match op {
        Binary::Div | Binary::Rem if right.dtype() == Dtype::I64 && (range.lo..=range.hi).contains(&0) => {
            right.compare(Compare::Ne, 0i64).check(Severity::Fatal, &[left], |evidence| {
                Error::new(ErrorKind::Parameter, format!("the integer {} is divided by zero", evidence.values[0]))
            });
        }
        Binary::Shl | Binary::Shr if !range.fits_axis(64) => {
            super::index::is_below(right, 64).check(Severity::Fatal, &[right], |evidence| {
                Error::new(ErrorKind::Parameter, format!("a shift by {} is outside 0 to 63", evidence.values[0]))
            });
        }
        _ => {}
    }
    left.binary(op, right)
}

/// Implements a group of operators for one pair of types. `$convert` prepares the right operand.
macro_rules! operators {
    (arithmetic $($rest:tt)*) => {
        operators!((Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem) $($rest)*);
    };
    (bitwise $($rest:tt)*) => {
        operators!((BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor) $($rest)*);
    };
    (shifts $($rest:tt)*) => {
        operators!((Shl shl Shl, Shr shr Shr) $($rest)*);
    };
    ($group:tt $generics:tt $Left:ty, $Right:ty => $Output:ty) => {
        operators!($group $generics $Left, $Right => $Output, std::convert::identity);
    };
    (($($Trait:ident $method:ident $op:ident),*) $generics:tt $Left:ty, $Right:ty => $Output:ty, $convert:path) => {
        $(operator!($Trait $method $op $generics $Left, $Right => $Output, $convert);)*
    };
}

macro_rules! operator {
    ($Trait:ident $method:ident $op:ident [$($generics:tt)*] $Left:ty, $Right:ty => $Output:ty, $convert:path) => {
        impl<$($generics)*> ops::$Trait<$Right> for $Left {
            type Output = $Output;

            #[track_caller]
            fn $method(self, right: $Right) -> $Output {
                apply(Binary::$op, self, $convert(right))
            }
        }
    };
}

operators!(arithmetic [T: Into<Real>] Real, T => Real, Into::<Real>::into);
operators!(arithmetic [T: Into<Real>] &Real, T => Real, Into::<Real>::into);
operators!(arithmetic [T: Operand] Int, T => <T::Kind as Kind>::Number);
operators!(arithmetic [T: Operand] &Int, T => <T::Kind as Kind>::Number);
operators!(arithmetic [T: Operand] Bool, T => <T::Kind as Kind>::Number);
operators!(bitwise [T: Into<Int>] Int, T => Int, Into::<Int>::into);
operators!(shifts [T: Into<Int>] Int, T => Int, Into::<Int>::into);
operators!(bitwise [T: Into<Bool>] Bool, T => Bool, Into::<Bool>::into);
operators!(bitwise [] bool, Bool => Bool);

macro_rules! host_on_the_left {
    ($generics:tt $Left:ty => $WithInteger:ty) => {
        operators!(arithmetic $generics $Left, Real => Real);
        operators!(arithmetic $generics $Left, Int => $WithInteger);
        operators!(arithmetic $generics $Left, Bool => $WithInteger);
    };
    ($generics:tt $Array:ty, $read:ident) => {
        host_on_the_left!($generics $Array => <T::Kind as Kind>::Number);
    };
}

host_arrays!(host_on_the_left);
host_on_the_left!([] f64 => Real);
host_on_the_left!([] &f64 => Real);
host_on_the_left!([] bool => Int);
operators!(arithmetic [] f64, &Real => Real);

macro_rules! integers_on_the_left {
    ($($Integer:ty)*) => {$(
        host_on_the_left!([] $Integer => Int);
        host_on_the_left!([] &$Integer => Int);
        operators!(bitwise [] $Integer, Int => Int);
        operators!(shifts [] $Integer, Int => Int);
    )*};
}

integers_on_the_left!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

macro_rules! assignments {
    ($Kind:ident: $($Trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Into<$Kind>> ops::$Trait<T> for $Kind {
            #[track_caller]
            fn $method(&mut self, right: T) {
                *self = apply(Binary::$op, *self, Into::<$Kind>::into(right));
            }
        }
    )*};
}

assignments!(Real: AddAssign add_assign Add, SubAssign sub_assign Sub, MulAssign mul_assign Mul);
assignments!(Real: DivAssign div_assign Div, RemAssign rem_assign Rem);
assignments!(Int: AddAssign add_assign Add, SubAssign sub_assign Sub, MulAssign mul_assign Mul);
assignments!(Int: DivAssign div_assign Div, RemAssign rem_assign Rem);
assignments!(Int: ShlAssign shl_assign Shl, ShrAssign shr_assign Shr);
assignments!(Int: BitAndAssign bitand_assign And, BitOrAssign bitor_assign Or, BitXorAssign bitxor_assign Xor);
assignments!(Bool: BitAndAssign bitand_assign And, BitOrAssign bitor_assign Or, BitXorAssign bitxor_assign Xor);

macro_rules! prefixes {
    ($($Trait:ident $method:ident $Kind:ident),*) => {$(
        impl ops::$Trait for $Kind {
            type Output = $Kind;

            #[track_caller]
            fn $method(self) -> $Kind {
                at_caller(|| $Kind(self.0.$method()))
            }
        }
    )*};
}

prefixes!(Neg neg Real, Neg neg Int, Not not Int, Not not Bool);

impl ops::Neg for &Real {
    type Output = Real;

    #[track_caller]
    fn neg(self) -> Real {
        -*self
    }
}

impl<T: Into<Real>> iter::Sum<T> for Real {
    fn sum<I: Iterator<Item = T>>(terms: I) -> Real {
        // The caller is the standard library, so an error names the line that was traced last.
        terms.fold(Real(0.0.into()), |total, term| trace::pinned(trace::location(), || total + term))
    }
}
