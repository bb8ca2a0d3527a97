//! Reading elements by traced indices, each of which is checked.

use std::ops::{Index, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};
use std::sync::{LazyLock, Mutex, PoisonError};

use ndarray::{ArrayBase, ArrayRef, Dimension, Ix1, Ix2, Ix3, Ix4, IxDyn};
use rustc_hash::FxHashMap;

use super::operand::{lift, Integer, Operand};
use super::values::Kind;
use super::{at_caller, Bool, Int, Real};
use crate::ir::{trace, Compare, Node, Op, Severity};
use crate::{Error, ErrorKind};

/// Whether 0 ≤ `index` < `len`.
pub(super) fn is_below(index: Node, len: usize) -> Node {
    Node::from(0i64).compare(Compare::Le, index) & index.compare(Compare::Lt, len as i64)
}

/// Fails the run if an index is outside its axis.
pub(super) fn check(shape: &[usize], indices: &[Node]) {
    if indices.len() > shape.len() {
        let message = match shape {
            [] => "a scalar cannot be indexed".to_owned(),
            _ => format!("an array of shape {shape:?} cannot take {} indices", indices.len()),
        };
        trace::fail(Error::new(ErrorKind::Shape, message));
    }
    for (&index, &len) in indices.iter().zip(shape).filter(|(index, &len)| !index.range().fits_axis(len)) {
        is_below(index, len).check(Severity::Fatal, &[index], move |evidence| {
            let position = match &evidence.element[..] {
                [] => String::new(),
                element => format!(", at position {element:?} of the indices,"),
            };
            let index = evidence.values[0];
            let message = format!("index {index}{position} is outside an axis of length {len}; indices start at 0");
            Error::new(ErrorKind::Index, message)
        });
    }
}

/// Indexes the leading axes of `array`.
pub(super) fn read(array: Node, indices: &[Node]) -> Node {
    check(&array.shape(), indices);
    match array.definition() {
        // `x[i][j]` reads one element, and not a whole row first.
        Some((Op::Gather, args)) if args[1].rank() == 0 => args[0].gather(&[&args[1..], indices].concat()),
        _ => array.gather(indices),
    }
}

/// `Index` must return a reference, so each handle is leaked, once. Recyclable names keep their number bounded.
fn leaked<K: Kind>(node: Node) -> &'static K {
    type Table = FxHashMap<Node, &'static (Real, Int, Bool)>;
    static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);

    let node = trace::recyclable(node);
    let mut table = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
    K::pick(table.entry(node).or_insert_with(|| Box::leak(Box::new((Real(node), Int(node), Bool(node))))))
}

/// What picks elements of a traced array: an integer, an array `[i, j]` with one for each leading axis, or a slice or
/// an [`Int`] array of positions along the first axis.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot index a traced array",
    note = "an index is an integer, `[i, j]`, or a slice or `Int` array of positions; convert a `Real` with `as usize`"
)]
pub trait Subscript {
    fn indices(&self) -> Vec<Int>;
}

/// The `[i, j]` of `data[[i, j]]`, when one of them is traced.
pub struct Indices(pub(super) Vec<Int>);

impl Subscript for Indices {
    fn indices(&self) -> Vec<Int> {
        self.0.clone()
    }
}

impl<T: Operand<Kind = Int>, const N: usize> Subscript for [T; N] {
    fn indices(&self) -> Vec<Int> {
        self.iter().map(lift).collect()
    }
}

macro_rules! single_subscripts {
    ($([$($generics:tt)*] $Subscript:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Subscript for $Subscript {
            fn indices(&self) -> Vec<Int> {
                vec![lift(self)]
            }
        }
    )*};
}

// Booleans are left out: as an array they would look like a mask, and mean positions 0 and 1.
single_subscripts! {
    [T: Integer] T;
    [] Int;
    [] &Int;
    [] &usize;
    [T: Operand<Kind = Int>] &[T];
    [T: Operand<Kind = Int>] &&[T];
    [T: Operand<Kind = Int>, const N: usize] &[T; N];
    [T: Operand<Kind = Int>] &Vec<T>;
    [T: Operand<Kind = Int>, S: ndarray::Data<Elem = T>, D: Dimension] ArrayBase<S, D, T>;
    [T: Operand<Kind = Int>, S: ndarray::Data<Elem = T>, D: Dimension] &ArrayBase<S, D, T>;
}

pub(super) fn nodes(subscript: &impl Subscript) -> Vec<Node> {
    subscript.indices().iter().map(|index| index.0).collect()
}

#[track_caller]
fn element<A: Operand>(array: A, subscript: impl Subscript) -> &'static A::Kind {
    at_caller(|| leaked(read(lift::<A::Kind>(&array).leaf().0, &nodes(&subscript))))
}

macro_rules! traced_arrays {
    ($($Kind:ident)*) => {$(
        impl<I: Subscript> Index<I> for $Kind {
            type Output = $Kind;

            #[track_caller]
            fn index(&self, subscript: I) -> &$Kind {
                element(*self, subscript)
            }
        }

        traced_arrays!($Kind: Range<usize>, RangeFrom<usize>, RangeTo<usize>, RangeFull);
        traced_arrays!($Kind: RangeInclusive<usize>, RangeToInclusive<usize>);
    )*};
    ($Kind:ident: $($Range:ty),*) => {$(
        impl Index<$Range> for $Kind {
            type Output = $Kind;

            #[track_caller]
            fn index(&self, range: $Range) -> &$Kind {
                leaked(self.slice(range).0)
            }
        }
    )*};
}

traced_arrays!(Real Int Bool);

macro_rules! host_arrays {
    // ndarray's own impl would overlap one that is generic over the dimension.
    (ndarray $($D:ty)*) => {$(
        host_arrays!([S: ndarray::Data<Elem = T>] ArrayBase<S, $D, T>);
        host_arrays!([] ArrayRef<T, $D>);
    )*};
    ($generics:tt $Array:ty) => {
        host_arrays!($generics $Array, Int);
        host_arrays!($generics $Array, Indices);
    };
    ([$($generics:tt)*] $Array:ty, $Subscript:ty) => {
        impl<T: Operand, $($generics)*> Index<$Subscript> for $Array {
            type Output = T::Kind;

            #[track_caller]
            fn index(&self, subscript: $Subscript) -> &T::Kind {
                element(self, subscript)
            }
        }
    };
}

host_arrays!([][T]);
host_arrays!([] Vec<T>);
host_arrays!(ndarray Ix1 Ix2 Ix3 Ix4 IxDyn);
