//! The host values that a compiled function takes, and the traced functions that can be compiled.

use ndarray::{ArrayBase, ArrayView1, ArrayViewD, Dimension};

use crate::ir::{Dtype, Node, Scalar, Type};
use crate::lang::{nodes_of, tuples, Traced};
use crate::{Error, ErrorKind, Result};

/// A function or closure whose arguments, `A`, and result are [`Traced`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a function of traced values",
    note = "its arguments and its result must be `Real`, `Int`, `Bool`, or tuples, arrays or `Traced` structs of them",
    note = "a closure needs the types of its arguments, as in `|x: Real| ..`; let it capture what stays on the host"
)]
pub trait TracedFunction<A: Traced> {
    fn trace(self, args: A) -> Returned;
}

/// The arrays of a result.
pub struct Returned(pub(super) Vec<Node>);

/// An element of a host array.
#[diagnostic::on_unimplemented(message = "a compiled function takes `f64`, integers and `bool`, not `{Self}`")]
pub trait Element: Copy + Default {
    /// Fails only for an integer that does not fit an `i64`.
    fn word(self) -> Option<Word>;

    /// The elements as they lie, if compiled code can read them there.
    fn in_place(_: &[Self]) -> Option<&[u64]> {
        None
    }
}

pub struct Word(Scalar);

impl Element for f64 {
    fn word(self) -> Option<Word> {
        Some(Word(self.into()))
    }

    fn in_place(items: &[f64]) -> Option<&[u64]> {
        Some(bytemuck::cast_slice(items))
    }
}

impl Element for bool {
    fn word(self) -> Option<Word> {
        Some(Word(self.into()))
    }
}

/// One host number or array.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a compiled function",
    note = "pass a number, or a reference to a slice, a vector or an ndarray array; put several in a tuple"
)]
pub trait Argument {
    type Element: Element;

    fn view(&self) -> ArrayViewD<'_, Self::Element>;
}

macro_rules! integers {
    ($($Integer:ty)*) => {$(
        impl Element for $Integer {
            fn word(self) -> Option<Word> {
                i64::try_from(self).ok().map(|n| Word(n.into()))
            }
        }
    )*};
}

integers!(i32 i64 u32 u64 usize);

macro_rules! arguments {
    ($([$($generics:tt)*] $Argument:ty, $Element:ty, |$it:ident| $view:expr;)*) => {$(
        impl<$($generics)*> Argument for $Argument {
            type Element = $Element;

            fn view(&self) -> ArrayViewD<'_, $Element> {
                let $it = self;
                $view.into_dyn()
            }
        }

        impl<$($generics)*> Arguments for $Argument {
            fn pass(&self, ports: &mut [Port], run: &mut Run) -> Result<()> {
                (Only(self),).pass(ports, run)
            }
        }
    )*};
    ($($Number:ty)*) => {
        arguments!($([] $Number, $Number, |number| ndarray::aview0(number);)*);
    };
}

arguments!(f64 bool i32 i64 u32 u64 usize);

arguments! {
    [T: Element] &[T], T, |items| ArrayView1::from(*items);
    [T: Element] &Vec<T>, T, |items| ArrayView1::from(&items[..]);
    [T: Element, const N: usize] &[T; N], T, |items| ArrayView1::from(&items[..]);
    [T: Element, S: ndarray::Data<Elem = T>, D: Dimension] ArrayBase<S, D, T>, T, |array| (**array).view();
    [T: Element, S: ndarray::Data<Elem = T>, D: Dimension] &ArrayBase<S, D, T>, T, |array| (***array).view();
}

/// An argument that comes without a tuple.
struct Only<'a, A>(&'a A);

impl<A: Argument> Argument for Only<'_, A> {
    type Element = A::Element;

    fn view(&self) -> ArrayViewD<'_, A::Element> {
        self.0.view()
    }
}

/// One [`Argument`], or a tuple of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a compiled function",
    note = "pass a number, or a reference to a slice, a vector or an ndarray array; put several in a tuple"
)]
pub trait Arguments {
    /// Gives `run` the elements of each argument, if they fit `ports`.
    fn pass(&self, ports: &mut [Port], run: &mut Run) -> Result<()>;
}

pub type Run<'a> = dyn FnMut(&[&[u64]]) -> Result<()> + 'a;

/// A parameter of a compiled function.
pub struct Port {
    ty: Type,
    /// Room for an argument that cannot be read where it lies.
    copy: Vec<u64>,
}

impl Port {
    pub(super) fn new(ty: Type) -> Port {
        Port { ty, copy: vec![] }
    }

    fn words<'a, T: Element>(&'a mut self, position: usize, array: ArrayViewD<'a, T>) -> Result<&'a [u64]> {
        let Port { ty, copy } = self;
        let dtype = T::default().word().map_or(Dtype::I64, |word| word.0.dtype);
        if dtype != ty.dtype || array.shape() != ty.shape {
            let found = Type::new(dtype, array.shape());
            let message = format!("argument {position} is {found}, but the function was compiled for {ty}");
            return Err(Error::new(ErrorKind::Shape, message));
        }
        if let Some(words) = array.to_slice().and_then(T::in_place) {
            return Ok(words);
        }
        let too_large = || Error::new(ErrorKind::Data, format!("argument {position} does not fit an `Int`, an `i64`"));
        copy.clear();
        for element in &array {
            copy.push(element.word().ok_or_else(too_large)?.0.bits);
        }
        Ok(copy)
    }
}

fn require_count(ports: &[Port], given: usize) -> Result<()> {
    let message = || format!("the function takes {} arrays or numbers, but was given {given}", ports.len());
    (ports.len() == given).then_some(()).ok_or_else(|| Error::new(ErrorKind::Shape, message()))
}

macro_rules! tuple {
    ($($A:ident $B:ident $field:tt,)*) => {
        #[diagnostic::do_not_recommend]
        impl<F: FnOnce($($A),*) -> R, R: Traced, $($A: Traced),*> TracedFunction<($($A,)*)> for F {
            #[allow(unused_variables)]
            fn trace(self, args: ($($A,)*)) -> Returned {
                Returned(nodes_of(&self($(args.$field),*)))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($A: Argument),*> Arguments for ($($A,)*) {
            #[allow(unused)]
            fn pass(&self, ports: &mut [Port], run: &mut Run) -> Result<()> {
                require_count(ports, <[usize]>::len(&[$($field),*]))?;
                let mut ports = ports.iter_mut();
                run(&[$(ports.next().expect("they were counted").words($field, self.$field.view())?),*])
            }
        }
    };
}

tuple!();
tuples!(tuple);
