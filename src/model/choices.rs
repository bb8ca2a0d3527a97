//! Values for a model's random choices, by address.

use std::fmt;

use ndarray::{ArrayBase, ArrayD, ArrayRef, Data, Dimension};

use super::missing::Fate;
use crate::address::{self, Address};
use crate::ir::{Dtype, Scalar, Tensor, Type};
use crate::{Error, ErrorKind, Result};

/// Builds [`Choices`] from `address: value` pairs. Values are read, not moved. An address that is not a literal or a
/// variable goes in parentheses.
///
/// ```
/// use genjit::prelude::*;
///
/// let y = vec![0.5, 1.5];
/// let given = choices! { "y": y, "prior/mu": 1.0, "z[3]": true, (format!("k[{}]", 2)): 7 };
/// ```
#[macro_export]
macro_rules! choices {
    ($($address:tt : $value:expr),* $(,)?) => {
        $crate::Choices::new()$(.with(&$address, &$value))*
    };
}

/// Values for some of a model's random choices. [`choices!`] is the short way to write them.
///
/// Addresses and shapes are checked when the choices meet a model.
#[derive(Clone, Default)]
pub struct Choices {
    pub(super) entries: Vec<Entry>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub address: String,
    /// The array, or why the value is none.
    pub values: Result<Tensor, Unusable>,
    /// Which elements are given, if not all.
    pub given: Option<Tensor>,
    /// What becomes of the others, if they are marked as missing.
    pub missing: Option<Fate>,
}

impl Entry {
    fn new(address: &str, value: &impl ChoiceValue) -> Entry {
        let mut elements = Elements::of(value);
        let is_gap = |word: &u64| f64::from_bits(*word).is_nan();
        let missing = elements.missing.filter(|_| elements.ty.dtype == Dtype::F64 && elements.words.iter().any(is_gap));
        let flags = missing.map(|_| elements.words.iter().map(|word| !is_gap(word)).collect::<Vec<_>>());
        elements.words.iter_mut().filter(|word| missing.is_some() && is_gap(word)).for_each(|word| *word = 0);
        let values = elements.finish();
        let given = flags.zip(values.as_ref().ok()).map(|(flags, values)| Tensor::of(values.shape(), flags));
        Entry { address: address.to_owned(), values, given, missing }
    }
}

impl Choices {
    /// No choices.
    pub fn new() -> Choices {
        Choices::default()
    }

    /// Adds a value for a site, such as `"prior/mu"`, or for an element or a row of one, such as `"y[3]"`.
    #[must_use]
    pub fn with(mut self, address: impl AsRef<str>, value: impl ChoiceValue) -> Choices {
        self.entries.push(Entry::new(address.as_ref(), &value));
        self
    }

    /// Adds the values of `other`. An address in both is an error once the choices meet a model.
    #[must_use]
    pub fn merge(mut self, other: Choices) -> Choices {
        self.entries.extend(other.entries);
        self
    }

    /// The addresses, in the order in which they were added.
    pub fn addresses(&self) -> Vec<&str> {
        self.entries.iter().map(|entry| entry.address.as_str()).collect()
    }

    /// The array that was added under an address, or an element or a row of it. A bool is 0 or 1, and an entry that has
    /// no value is NaN.
    ///
    /// # Errors
    ///
    /// If no one value that was added covers the address.
    pub fn get(&self, address: &str) -> Result<ArrayD<f64>> {
        let wanted = Address::parse(address)?;
        for entry in &self.entries {
            let own = Address::parse(&entry.address)?;
            let Some(rest) = wanted.indices.strip_prefix(&own.indices[..]).filter(|_| own.path == wanted.path) else {
                continue;
            };
            let values =
                entry.values.as_ref().map_err(|&(kind, fault)| Error::new(kind, fault).for_address(address))?;
            let (elements, shape) = Address { path: own.to_string(), indices: rest.to_vec() }.locate(values.shape())?;
            let is_given = |flat: usize| entry.given.as_ref().is_none_or(|given| given.words()[flat] != 0);
            if elements.is_empty() || elements.clone().any(is_given) {
                let values = elements.map(|flat| if is_given(flat) { values.get(flat).to_f64() } else { f64::NAN });
                return Ok(ArrayD::from_shape_vec(shape, values.collect()).expect("the elements fill their shape"));
            }
        }
        Err(address::unknown(address, self.addresses().into_iter()))
    }

    /// Adds the elements of a whole site that `given` flags.
    pub(crate) fn with_some(mut self, path: &str, values: Tensor, given: Option<Tensor>) -> Choices {
        self.entries.push(Entry { address: path.to_owned(), values: Ok(values), given, missing: None });
        self
    }
}

/// Shows each address with its value, or with its type if it is an array.
impl fmt::Debug for Choices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut map = f.debug_map();
        for Entry { address, values, .. } in &self.entries {
            match values {
                Ok(values) if values.ty().is_scalar() => map.entry(address, &format_args!("{}", values.get(0))),
                Ok(values) => map.entry(address, &format_args!("{}", values.ty())),
                Err(fault) => map.entry(address, fault),
            };
        }
        map.finish()
    }
}

/// What a random choice can be given as: a number or a bool; a slice, `Vec` or array of them, nested to any depth; an
/// ndarray array or view; or a reference to any of these. Inside [`Missing`](crate::Missing), a number or a bool may be an
/// `Option`.
pub trait ChoiceValue: Append {}

impl<T: Append + ?Sized> ChoiceValue for T {}

/// Not nameable outside the crate, which seals [`ChoiceValue`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the value of a random choice",
    label = "expected a number, a bool, or a slice, `Vec`, array or ndarray of them"
)]
pub trait Append {
    /// Appends the elements of a value whose first axis is `axis` of the whole.
    fn append_to(&self, elements: &mut Elements, axis: usize);
}

/// The array, or why the value is none.
pub(crate) fn array_of(value: &impl ChoiceValue) -> Result<Tensor, Unusable> {
    Elements::of(value).finish()
}

/// An array that is being filled in row-major order.
pub struct Elements {
    ty: Type,
    words: Vec<u64>,
    fault: Option<Unusable>,
    pub(super) missing: Option<Fate>,
}

/// Why a value is no array, with the kind of error that it becomes where it is used.
pub(crate) type Unusable = (ErrorKind, &'static str);

impl Elements {
    fn of(value: &impl ChoiceValue) -> Elements {
        let mut elements = Elements { ty: Type::scalar(Dtype::F64), words: vec![], fault: None, missing: None };
        value.append_to(&mut elements, 0);
        elements
    }

    fn enter(&mut self, axis: usize, len: usize) {
        match self.ty.shape.get(axis) {
            None => {
                self.ty.shape.push(len);
                if Tensor::reserve(&mut self.words, &self.ty.shape).is_err() {
                    let fault = "it passes the limit on the size of an array, or there is no memory to copy it";
                    self.fault = Some((ErrorKind::Limit, fault));
                }
            }
            Some(&first) if first == len => {}
            Some(_) => self.refuse("its rows differ in length; pad the entries that the model does not reach"),
        }
    }

    pub(super) fn refuse(&mut self, fault: &'static str) {
        self.fault = Some((ErrorKind::Data, fault));
    }

    fn push(&mut self, element: Scalar) {
        self.ty.dtype = element.dtype;
        self.words.push(element.bits);
    }

    fn finish(self) -> Result<Tensor, Unusable> {
        match self.fault {
            Some(fault) => Err(fault),
            None if self.ty.len() != self.words.len() => Err((ErrorKind::Data, "its rows differ in rank")),
            None => Ok(Tensor::new(self.ty, self.words)),
        }
    }
}

macro_rules! exact {
    ($($Narrow:ty => $Wide:ty),*) => {$(
        impl Append for $Narrow {
            fn append_to(&self, elements: &mut Elements, _: usize) {
                elements.push(<$Wide>::from(*self).into());
            }
        }
    )*};
}

exact!(f64 => f64, f32 => f64, bool => bool, i64 => i64, i32 => i64, i16 => i64, i8 => i64);
exact!(u32 => i64, u16 => i64, u8 => i64);

macro_rules! checked {
    ($($Integer:ty),*) => {$(
        impl Append for $Integer {
            fn append_to(&self, elements: &mut Elements, _: usize) {
                match i64::try_from(*self) {
                    Ok(integer) => elements.push(integer.into()),
                    Err(_) => elements.refuse("it holds an integer that does not fit in an `i64`"),
                }
            }
        }
    )*};
}

checked!(u64, usize, isize);

/// As a float, so that `None` can be NaN.
macro_rules! optional {
    ($($Number:ty),*) => {$(
        impl Append for Option<$Number> {
            fn append_to(&self, elements: &mut Elements, axis: usize) {
                let Some(number) = self else { return elements.push(f64::NAN.into()) };
                number.append_to(elements, axis);
                let Some(bits) = elements.words.pop() else { return };
                let own = Scalar { dtype: elements.ty.dtype, bits };
                if own.dtype == Dtype::I64 && own.to_i64().unsigned_abs() > 1 << f64::MANTISSA_DIGITS {
                    elements.refuse("it holds an `Option` of an integer past 2⁵³");
                }
                elements.push(own.to_f64().into());
            }
        }
    )*};
}

optional!(f64, f32, bool, i64, i32, i16, i8, u64, u32, u16, u8, usize, isize);

impl<T: Append> Append for [T] {
    fn append_to(&self, elements: &mut Elements, axis: usize) {
        elements.enter(axis, self.len());
        if elements.fault.is_none() {
            self.iter().for_each(|item| item.append_to(elements, axis + 1));
        }
    }
}

impl<T: Append, D: Dimension> Append for ArrayRef<T, D> {
    fn append_to(&self, elements: &mut Elements, axis: usize) {
        self.shape().iter().enumerate().for_each(|(own, &len)| elements.enter(axis + own, len));
        if elements.fault.is_none() {
            self.iter().for_each(|item| item.append_to(elements, axis + self.ndim()));
        }
    }
}

macro_rules! delegated {
    ($([$($generics:tt)*] $Holder:ty => $Held:ty;)*) => {$(
        impl<$($generics)*> Append for $Holder {
            fn append_to(&self, elements: &mut Elements, axis: usize) {
                <$Held>::append_to(self, elements, axis);
            }
        }
    )*};
}

delegated! {
    [T: Append + ?Sized] &T => T;
    [T: Append + ?Sized] &mut T => T;
    [T: Append] Vec<T> => [T];
    [T: Append, const N: usize] [T; N] => [T];
    [T: Append, S: Data<Elem = T>, D: Dimension] ArrayBase<S, D> => ArrayRef<T, D>;
}
