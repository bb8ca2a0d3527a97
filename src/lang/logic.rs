//! Comparisons, and the methods of [`Bool`] and [`Int`].

use super::operand::{lift, Operand};
use super::values::{Kind, Leaf};
use super::{at_caller, Bool, Int, Real};
use crate::ir::{Binary, Compare, Unary};

/// The kind that holds the elements of both `A` and `B`.
pub(super) type Common<A, B> = <<A as Operand>::Kind as Kind>::With<<B as Operand>::Kind>;

/// Compares two operands as numbers.
#[track_caller]
pub(super) fn compare<A: Operand, B: Operand>(op: Compare, left: &A, right: &B) -> Bool {
    at_caller(|| {
        let left: <Common<A, B> as Kind>::Number = lift(left);
        let right: <Common<A, B> as Kind>::Number = lift(right);
        Bool(left.leaf().0.compare(op, right.leaf().0))
    })
}

macro_rules! comparisons {
    ($($Kind:ident: $Other:path, $convert:path;)*) => {$(
        /// Comparisons, element by element. In a `#[gen]` or `#[traced]` function the operators mean the same.
        impl $Kind {
            /// `self < other`.
            #[track_caller]
            pub fn lt(self, other: impl $Other) -> Bool {
                compare(Compare::Lt, &self, &$convert(other))
            }

            /// `self <= other`.
            #[track_caller]
            pub fn le(self, other: impl $Other) -> Bool {
                compare(Compare::Le, &self, &$convert(other))
            }

            /// `self > other`.
            #[track_caller]
            pub fn gt(self, other: impl $Other) -> Bool {
                compare(Compare::Lt, &$convert(other), &self)
            }

            /// `self >= other`.
            #[track_caller]
            pub fn ge(self, other: impl $Other) -> Bool {
                compare(Compare::Le, &$convert(other), &self)
            }

            /// `self == other`.
            #[track_caller]
            pub fn eq(self, other: impl $Other) -> Bool {
                compare(Compare::Eq, &self, &$convert(other))
            }

            /// `self != other`.
            #[track_caller]
            pub fn ne(self, other: impl $Other) -> Bool {
                compare(Compare::Ne, &self, &$convert(other))
            }
        }
    )*};
}

comparisons! {
    Real: Into<Real>, Into::<Real>::into;
    Int: Operand, std::convert::identity;
    Bool: Operand, std::convert::identity;
}

impl Bool {
    /// Takes each element from `if_true` or `if_false`. The one that is not taken adds exactly 0 to a gradient.
    ///
    /// The result is a [`Real`] if either holds floats, a `Bool` if both hold `bool`, and otherwise an [`Int`].
    #[track_caller]
    pub fn select<A: Operand, B: Operand>(self, if_true: A, if_false: B) -> Common<A, B> {
        at_caller(|| {
            let (if_true, if_false): (Common<A, B>, Common<A, B>) = (lift(&if_true), lift(&if_false));
            Kind::from_leaf(Leaf(self.0.select(if_true.leaf().0, if_false.leaf().0)))
        })
    }
}

impl Int {
    /// The smaller of each pair.
    #[track_caller]
    pub fn min(self, other: impl Into<Int>) -> Int {
        at_caller(|| Int(self.0.binary(Binary::Min, other.into().0)))
    }

    /// The larger of each pair.
    #[track_caller]
    pub fn max(self, other: impl Into<Int>) -> Int {
        at_caller(|| Int(self.0.binary(Binary::Max, other.into().0)))
    }

    /// The absolute value.
    #[track_caller]
    pub fn abs(self) -> Int {
        at_caller(|| Int(self.0.unary(Unary::Abs)))
    }

    /// The number of bits that are 1, of 64.
    #[track_caller]
    pub fn count_ones(self) -> Int {
        at_caller(|| Int(self.0.unary(Unary::CountOnes)))
    }

    /// The number of 0 bits below the lowest 1, or 64 for zero.
    #[track_caller]
    pub fn trailing_zeros(self) -> Int {
        at_caller(|| Int(self.0.unary(Unary::TrailingZeros)))
    }
}
