//! `N` SIMD vectors that act as one number, so that formulas read as formulas.
//!
//! Each operation is applied to all `N` vectors before the next one starts, which hides the latency of long chains.

use std::hint::black_box;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use pulp::bytemuck::{cast_slice, cast_slice_mut, Zeroable};

use crate::isa::Isa;

/// `N · S::F64_LANES` floats. The shifts, the bit operators and `*_bits` treat each as an unsigned integer.
#[derive(Clone, Copy)]
pub struct Wide<S: Isa, const N: usize> {
    simd: S,
    parts: [S::f64s; N],
}

/// One truth value for each lane of a [`Wide`].
#[derive(Clone, Copy)]
pub struct Mask<S: Isa, const N: usize> {
    simd: S,
    parts: [S::m64s; N],
}

/// Builds a `Wide` or a `Mask` from an expression for its `i`th part. `array::from_fn` is not always inlined.
macro_rules! each {
    ($kind:ident, $token:expr, |$simd:ident, $i:ident| $part:expr) => {{
        let ($simd, mut $i) = ($token, 0);
        let mut parts = [Zeroable::zeroed(); N];
        while $i < N {
            parts[$i] = $part;
            $i += 1;
        }
        $kind { simd: $simd, parts }
    }};
}

/// A `Wide`, or a number that stands for itself in every lane.
pub trait Operand<S: Isa, const N: usize>: Copy {
    fn part(self, simd: S, i: usize) -> S::f64s;
}

impl<S: Isa, const N: usize> Operand<S, N> for Wide<S, N> {
    #[inline(always)]
    fn part(self, _: S, i: usize) -> S::f64s {
        self.parts[i]
    }
}

impl<S: Isa, const N: usize> Operand<S, N> for f64 {
    #[inline(always)]
    fn part(self, simd: S, _: usize) -> S::f64s {
        simd.splat_f64s(self)
    }
}

macro_rules! comparisons {
    ($($name:ident => $method:ident),*) => {$(
        /// False where either side is NaN.
        #[inline(always)]
        pub fn $name(self, other: impl Operand<S, N>) -> Mask<S, N> {
            each!(Mask, self.simd, |simd, i| simd.$method(self.parts[i], other.part(simd, i)))
        }
    )*};
}

macro_rules! integer_arithmetic {
    ($($name:ident => $method:ident),*) => {$(
        /// Wraps on overflow.
        #[inline(always)]
        pub fn $name(self, other: impl Operand<S, N>) -> Self {
            each!(Wide, self.simd, |simd, i| simd.transmute_f64s_u64s(
                simd.$method(simd.transmute_u64s_f64s(self.parts[i]), simd.transmute_u64s_f64s(other.part(simd, i)))
            ))
        }
    )*};
}

impl<S: Isa, const N: usize> Wide<S, N> {
    pub const LANES: usize = N * S::F64_LANES;

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Wide { simd, parts: [simd.splat_f64s(value); N] }
    }

    /// Reads the lanes from `values[at..]`, at any alignment.
    #[inline(always)]
    pub fn load(simd: S, values: &[f64], at: usize) -> Self {
        let vectors = S::as_simd_f64s(&values[at..][..Self::LANES]).0;
        each!(Wide, simd, |simd, i| vectors[i])
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f64], at: usize) {
        let vectors = S::as_mut_simd_f64s(&mut values[at..][..Self::LANES]).0;
        for (vector, part) in vectors.iter_mut().zip(self.parts) {
            *vector = part;
        }
    }

    /// Reads at least one value, and repeats the last in the lanes that are left over.
    #[inline(always)]
    pub fn load_short(simd: S, values: &[f64]) -> Self {
        let mut wide = Self::splat(simd, 0.0);
        for (i, lane) in cast_slice_mut(&mut wide.parts).iter_mut().enumerate() {
            *lane = values[i.min(values.len() - 1)];
        }
        wide
    }

    /// The inverse of [`Self::load_short`]. Going backwards needs neither a branch nor a call to `memcpy`.
    #[inline(always)]
    pub fn store_short(self, values: &mut [f64]) {
        for (i, lane) in cast_slice(&self.parts).iter().enumerate().rev() {
            values[i.min(values.len() - 1)] = *lane;
        }
    }

    /// The sum of the `N` vectors.
    #[inline(always)]
    pub fn fold(self) -> Wide<S, 1> {
        let mut total = self.parts[0];
        for i in 1..N {
            total = self.simd.add_f64s(total, self.parts[i]);
        }
        Wide { simd: self.simd, parts: [total] }
    }

    #[inline(always)]
    pub fn split(self) -> [Wide<S, 1>; N] {
        let mut vectors = [Wide::splat(self.simd, 0.0); N];
        for (vector, part) in vectors.iter_mut().zip(self.parts) {
            vector.parts = [part];
        }
        vectors
    }

    /// The last lane first.
    #[inline(always)]
    pub fn reversed(self) -> Self {
        let mut reversed = self;
        for (to, from) in
            cast_slice_mut::<_, f64>(&mut reversed.parts).iter_mut().zip(cast_slice(&self.parts).iter().rev())
        {
            *to = *from;
        }
        reversed
    }

    #[inline(always)]
    pub fn last(self) -> f64 {
        cast_slice(&self.parts)[Self::LANES - 1]
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        each!(Wide, self.simd, |simd, i| simd.sqrt_f64s(self.parts[i]))
    }

    /// The sum of the lanes, in an order that depends on the instruction set alone.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.simd.reduce_sum_f64s(self.fold().parts[0])
    }

    /// `value` in every lane.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }

    /// c − self·b, rounded once or twice as the hardware prefers.
    #[inline(always)]
    pub fn neg_mul_add(self, b: impl Operand<S, N>, c: impl Operand<S, N>) -> Self {
        each!(Wide, self.simd, |simd, i| simd.negate_mul_add_e_f64s(self.parts[i], b.part(simd, i), c.part(simd, i)))
    }

    /// self·b + c, rounded once or twice as the hardware prefers.
    #[inline(always)]
    pub fn mul_add(self, b: impl Operand<S, N>, c: impl Operand<S, N>) -> Self {
        each!(Wide, self.simd, |simd, i| simd.mul_add_e_f64s(self.parts[i], b.part(simd, i), c.part(simd, i)))
    }

    /// The rounded product and its exact error, barring overflow and underflow.
    #[inline(always)]
    pub fn exact_mul(self, b: Self) -> (Self, Self) {
        let product = self * b;
        if S::FUSED {
            return (product, self.mul_add(b, -product));
        }
        let ((a_head, a_tail), (b_head, b_tail)) = (self.halves(), b.halves());
        (product, a_head * b_head - product + a_head * b_tail + a_tail * b_head + a_tail * b_tail)
    }

    /// Veltkamp's split into two numbers of 26 bits, whose products are exact.
    #[inline(always)]
    fn halves(self) -> (Self, Self) {
        let spread = self * f64::from((1 << 27) + 1);
        let head = spread - (spread - self);
        (head, self - head)
    }

    /// The rounded sum and its exact error, provided that |self| ≥ |smaller| or self = 0.
    #[inline(always)]
    pub fn exact_add(self, smaller: Self) -> (Self, Self) {
        let sum = self + smaller;
        (sum, self - sum + smaller)
    }

    /// Horner's rule, with the constant term first in `coefficients`.
    ///
    /// Given unrolled code, LLVM saves registers by finishing one vector's chain before it starts the next, and the CPU
    /// then waits on each step. Hiding the number of terms keeps a long polynomial a loop, and its chains interleaved.
    #[inline(always)]
    pub fn polynomial<const TERMS: usize>(self, coefficients: &[f64; TERMS]) -> Self {
        let is_loop = N > 1 && S::F64_LANES > 1 && TERMS > 4;
        let left = if is_loop { black_box(TERMS - 2).min(TERMS - 2) } else { TERMS - 2 };
        let mut value = self.mul_add(coefficients[TERMS - 1], coefficients[TERMS - 2]);
        for &coefficient in coefficients[..left].iter().rev() {
            value = value.mul_add(self, coefficient);
        }
        value
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        each!(Wide, self.simd, |simd, i| simd.abs_f64s(self.parts[i]))
    }

    /// The sign bit alone.
    #[inline(always)]
    pub fn sign(self) -> Self {
        self & -0.0
    }

    /// Keeps NaN.
    #[inline(always)]
    pub fn at_most(self, limit: f64) -> Self {
        each!(Wide, self.simd, |simd, i| simd.at_most(self.parts[i], limit))
    }

    /// Keeps NaN.
    #[inline(always)]
    pub fn at_least(self, limit: f64) -> Self {
        each!(Wide, self.simd, |simd, i| simd.at_least(self.parts[i], limit))
    }

    /// Whether a lane is positive, finite and not subnormal.
    #[inline(always)]
    pub fn is_positive_normal(self) -> Mask<S, N> {
        self.ge(f64::MIN_POSITIVE) & self.lt(f64::INFINITY)
    }

    comparisons!(lt => less_than_f64s, ge => greater_than_or_equal_f64s, equals => equal_f64s);
    integer_arithmetic!(add_bits => add_u64s, sub_bits => sub_u64s);
}

impl<S: Isa> Wide<S, 1> {
    /// Where to read the vector that holds element `at` and ends by `end`, and which of its lanes are not before `at`.
    #[inline(always)]
    pub fn last_or_next(simd: S, at: usize, end: usize) -> (usize, Mask<S, 1>) {
        const LANE_NUMBERS: [f64; 8] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
        let from = at.min(end - S::F64_LANES);
        (from, Wide::load(simd, &LANE_NUMBERS, 0).ge(LANE_NUMBERS[at - from]))
    }
}

impl<S: Isa, const N: usize> Mask<S, N> {
    /// Every lane set.
    #[inline(always)]
    pub fn full(simd: S) -> Self {
        Wide::splat(simd, 0.0).equals(0.0)
    }

    #[inline(always)]
    pub fn select(self, yes: impl Operand<S, N>, no: impl Operand<S, N>) -> Wide<S, N> {
        each!(Wide, self.simd, |simd, i| simd.select_f64s(self.parts[i], yes.part(simd, i), no.part(simd, i)))
    }

    /// One vector's mask: a lane is set if it is set in all `N` parts.
    #[inline(always)]
    pub fn fold(self) -> Mask<S, 1> {
        let mut folded = self.parts[0];
        for i in 1..N {
            folded = self.simd.and_m64s(folded, self.parts[i]);
        }
        Mask { simd: self.simd, parts: [folded] }
    }

    #[inline(always)]
    pub fn all(self) -> bool {
        self.simd.all(self.fold().parts[0])
    }
}

macro_rules! operators {
    ($($operator:ident $name:ident => $method:ident),*) => {$(
        impl<S: Isa, const N: usize, T: Operand<S, N>> $operator<T> for Wide<S, N> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: T) -> Self {
                each!(Wide, self.simd, |simd, i| simd.$method(self.parts[i], other.part(simd, i)))
            }
        }

        impl<S: Isa, const N: usize> $operator<Wide<S, N>> for f64 {
            type Output = Wide<S, N>;

            #[inline(always)]
            fn $name(self, other: Wide<S, N>) -> Wide<S, N> {
                other.constant(self).$name(other)
            }
        }
    )*};
}

operators!(Add add => add_f64s, Sub sub => sub_f64s, Mul mul => mul_f64s, Div div => div_f64s);
operators!(BitAnd bitand => and_f64s, BitOr bitor => or_f64s, BitXor bitxor => xor_f64s);

macro_rules! shifts {
    ($($operator:ident $name:ident => $method:ident),*) => {$(
        impl<S: Isa, const N: usize> $operator<u64> for Wide<S, N> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, bits: u64) -> Self {
                each!(Wide, self.simd, |simd, i| simd
                    .transmute_f64s_u64s(simd.$method(simd.transmute_u64s_f64s(self.parts[i]), bits)))
            }
        }
    )*};
}

shifts!(Shl shl => shift_left, Shr shr => shift_right);

impl<S: Isa, const N: usize> Neg for Wide<S, N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        each!(Wide, self.simd, |simd, i| simd.neg_f64s(self.parts[i]))
    }
}

macro_rules! connectives {
    ($($operator:ident $name:ident => $method:ident),*) => {$(
        impl<S: Isa, const N: usize> $operator for Mask<S, N> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                each!(Mask, self.simd, |simd, i| simd.$method(self.parts[i], other.parts[i]))
            }
        }
    )*};
}

connectives!(BitAnd bitand => and_m64s, BitOr bitor => or_m64s);
