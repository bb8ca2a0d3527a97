//! Turns host numbers and arrays into traced ones.

use ndarray::{ArrayBase, ArrayRef, Dimension};

use super::values::{Integral, Kind, Leaf};
use super::{arrays, at_caller, Bool, Int, Real};
use crate::ir::{trace, Dtype, Node, Scalar, Tensor, Type};
use crate::{Error, ErrorKind};

/// A number or a rectangular array of numbers, on the host or traced.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number or an array of numbers",
    note = "traced code takes `f64`, integers and `bool`, and slices, vectors and ndarray arrays of them"
)]
pub trait Operand: Sized {
    type Kind: Kind;

    /// How many axes its type shows. An empty array has no element to tell the rest.
    const NESTING: usize = 0;

    /// Adds its elements, in row-major order. Its first axis is axis `depth` of the whole.
    fn collect(&self, depth: usize, elements: &mut Elements);

    fn collect_all(items: &[Self], depth: usize, elements: &mut Elements) {
        items.iter().for_each(|item| item.collect(depth, elements));
    }
}

/// Every [`Operand`] but `Real`, `Int` and `Bool` themselves.
#[diagnostic::on_unimplemented(message = "a `{Self}` does not convert to this kind of traced value")]
pub trait Data: Operand {}

/// A primitive integer. One impl for all of them gives an unsuffixed literal its kind before its type is inferred.
pub trait Integer: Copy {
    fn push_all(items: &[Self], elements: &mut Elements);
}

/// An array being gathered. Its elements are all host `words` or all traced `nodes`.
pub struct Elements {
    shape: Vec<usize>,
    dtype: Dtype,
    words: Vec<u64>,
    /// Where the next float goes, if `words` is filled as the transpose.
    transposed_at: Option<usize>,
    nodes: Vec<Node>,
    error: Option<Error>,
}

/// Converts `operand` to the kind `K`.
pub(super) fn lift<K: Kind>(operand: &impl Operand) -> K {
    let mut elements =
        Elements { shape: vec![], dtype: Dtype::F64, words: vec![], transposed_at: None, nodes: vec![], error: None };
    operand.collect(0, &mut elements);
    elements.shape.resize(elements.shape.len().max(nesting(operand)), 0);
    K::from_leaf(Leaf(elements.finish()))
}

fn nesting<T: Operand>(_: &T) -> usize {
    T::NESTING
}

impl Elements {
    fn fail(&mut self, kind: ErrorKind, message: String) {
        self.error.get_or_insert(Error::new(kind, message));
    }

    /// Notes the length of an axis, and says whether to go on to its elements.
    fn axis(&mut self, depth: usize, len: usize) -> bool {
        match self.shape.get(depth) {
            Some(&first) if first != len => {
                let advice = "put ragged data in one slice, with a slice of offsets beside it";
                self.fail(ErrorKind::Shape, format!("an array has rows of lengths {first} and {len}: {advice}"));
            }
            Some(_) => {}
            None => {
                self.shape.push(len);
                if let Err(error) = Tensor::reserve(&mut self.words, &self.shape) {
                    self.error.get_or_insert(error);
                }
            }
        }
        self.error.is_none()
    }

    fn push(&mut self, scalar: impl Into<Scalar>) {
        let Scalar { dtype, bits } = scalar.into();
        self.dtype = dtype;
        self.words.push(bits);
    }

    /// Products read a tall matrix by columns. A large one is stored so from the start, and never needs a second copy.
    fn push_float(&mut self, x: f64) {
        let is_large_and_tall = |rows, columns| rows > columns && columns > 1 && rows * columns >= Tensor::LARGE;
        if self.words.is_empty() && matches!(self.shape[..], [rows, columns] if is_large_and_tall(rows, columns)) {
            self.words.resize(self.shape[0] * self.shape[1], 0);
            self.transposed_at = Some(0);
        }
        let Some(at) = self.transposed_at else { return self.push(x) };
        self.words[at] = x.to_bits();
        // One column on, or from the last column to the first of the next row.
        let (next, last) = (at + self.shape[0], self.words.len() - 1);
        self.transposed_at = Some(if next > last { next - last } else { next });
    }

    fn slice<T: Operand>(&mut self, items: &[T], depth: usize) {
        if self.axis(depth, items.len()) {
            T::collect_all(items, depth + 1, self);
        }
    }

    fn ndarray<T: Operand, D: Dimension>(&mut self, array: &ArrayRef<T, D>, depth: usize) {
        if array.shape().iter().enumerate().all(|(axis, &len)| self.axis(depth + axis, len)) {
            match array.as_slice() {
                Some(items) => T::collect_all(items, depth + array.ndim(), self),
                None => array.iter().for_each(|item| item.collect(depth + array.ndim(), self)),
            }
        }
    }

    fn finish(self) -> Node {
        match (self.error, &self.nodes[..]) {
            (Some(error), _) => trace::fail(error),
            (None, []) if self.transposed_at.is_some() => {
                let transpose = Tensor::new(Type::new(Dtype::F64, &[self.shape[1], self.shape[0]]), self.words);
                Node::data(transpose.lazily_transposed()).reshape(&self.shape)
            }
            (None, []) => Node::data(Tensor::new(Type::new(self.dtype, &self.shape), self.words)),
            (None, &[node]) if self.shape.is_empty() => node,
            (None, nodes) => arrays::stack(nodes).reshape(&[self.shape, nodes[0].shape()].concat()),
        }
    }
}

macro_rules! integers {
    ($($Integer:ty)*) => {$(
        impl Integer for $Integer {
            fn push_all(items: &[Self], elements: &mut Elements) {
                for &item in items {
                    match i64::try_from(item) {
                        Ok(item) => elements.push(item),
                        Err(_) => {
                            let message = format!("{item} does not fit an `Int`, which is an `i64`");
                            return elements.fail(ErrorKind::Data, message);
                        }
                    }
                }
            }
        }

        #[diagnostic::do_not_recommend]
        impl Operand for &$Integer {
            type Kind = Int;

            fn collect(&self, depth: usize, elements: &mut Elements) {
                (**self).collect(depth, elements);
            }
        }

        #[diagnostic::do_not_recommend]
        impl Data for &$Integer {}
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

#[diagnostic::do_not_recommend]
impl<T: Integer> Operand for T {
    type Kind = Int;

    fn collect(&self, _: usize, elements: &mut Elements) {
        T::push_all(&[*self], elements);
    }

    fn collect_all(items: &[T], _: usize, elements: &mut Elements) {
        T::push_all(items, elements);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Integer> Data for T {}

macro_rules! scalars {
    ($($Scalar:ty => $Kind:ty, |$item:ident, $elements:ident| $push:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Operand for $Scalar {
            type Kind = $Kind;

            fn collect(&self, depth: usize, elements: &mut Elements) {
                Self::collect_all(&[*self], depth, elements);
            }

            // Not generic, so that large data is copied by optimised code in a user's debug build too.
            fn collect_all(items: &[Self], _: usize, $elements: &mut Elements) {
                items.iter().for_each(|&$item| $push);
            }
        }

        #[diagnostic::do_not_recommend]
        impl Operand for &$Scalar {
            type Kind = $Kind;

            fn collect(&self, depth: usize, elements: &mut Elements) {
                (**self).collect(depth, elements);
            }
        }

        #[diagnostic::do_not_recommend]
        impl Data for &$Scalar {}
    )*};
}

scalars! {
    f64 => Real, |item, elements| elements.push_float(item);
    bool => Bool, |item, elements| elements.push(item);
    Real => Real, |item, elements| elements.nodes.push(item.0);
    Int => Int, |item, elements| elements.nodes.push(item.0);
    Bool => Bool, |item, elements| elements.nodes.push(item.0);
}

impl Data for f64 {}
impl Data for bool {}

/// Calls `$each!` with the generics of each type of host array, the type, and the way to read it. `T` is the element.
macro_rules! host_arrays {
    ($each:ident) => {
        $each!([T: Operand] &[T], slice);
        $each!([T: Operand] &&[T], slice);
        $each!([T: Operand, const N: usize] [T; N], slice);
        $each!([T: Operand, const N: usize] &[T; N], slice);
        $each!([T: Operand] Vec<T>, slice);
        $each!([T: Operand] &Vec<T>, slice);
        $each!([T: Operand] &&Vec<T>, slice);
        $each!([T: Operand, S: ndarray::Data<Elem = T>, D: Dimension] ArrayBase<S, D, T>, ndarray);
        $each!([T: Operand, S: ndarray::Data<Elem = T>, D: Dimension] &ArrayBase<S, D, T>, ndarray);
        $each!([T: Operand, S: ndarray::Data<Elem = T>, D: Dimension] &&ArrayBase<S, D, T>, ndarray);
        $each!([T: Operand, D: Dimension] &ArrayRef<T, D>, ndarray);
    };
}
pub(super) use host_arrays;

macro_rules! array_operand {
    (@slice) => { 1 };
    (@ndarray) => { 0 };
    (@slice $array:ident) => { &$array[..] };
    (@ndarray $array:ident) => { $array };
    ([$($generics:tt)*] $Array:ty, $read:ident) => {
        impl<$($generics)*> Operand for $Array {
            type Kind = T::Kind;

            const NESTING: usize = T::NESTING + array_operand!(@$read);

            fn collect(&self, depth: usize, elements: &mut Elements) {
                elements.$read(array_operand!(@$read self), depth);
            }
        }

        impl<$($generics)*> Data for $Array {}
    };
}

host_arrays!(array_operand);

macro_rules! conversions {
    ($([$($generics:tt)*] $From:ty => $To:ty;)*) => {$(
        impl<$($generics)*> From<$From> for $To {
            #[track_caller]
            fn from(value: $From) -> $To {
                at_caller(|| lift(&value))
            }
        }
    )*};
}

conversions! {
    [T: Data] T => Real;
    [T: Data<Kind: Integral>] T => Int;
    [T: Data<Kind = Bool>] T => Bool;
    [] Int => Real;
    [] Bool => Real;
    [] Bool => Int;
}
