//! One run of a model.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use ndarray::ArrayD;

use super::layout::Layout;
use crate::address::{scalar_at, Address};
use crate::ir::{Dtype, Scalar, Tensor};
use crate::model::{Kind, Site, SiteId, Slot};
use crate::{Choices, Error, ErrorKind, Result};

/// The kinds of site whose values a trace holds.
pub(super) const STORED: &[Kind] = &[Kind::Choice, Kind::Record];

/// The random choices and the records of one run of a model, with their log density.
///
/// A [`CompiledModel`](crate::CompiledModel) makes and moves traces, and has an example.
///
/// `{}` prints a site a line, and takes a precision. Serde writes a trace in the form that
/// [`SavedTrace`](crate::SavedTrace) reads.
#[derive(Clone)]
pub struct Trace {
    pub(crate) layout: Arc<Layout>,
    /// The arrays of the layout, end to end. Allocating each would cost more than a small model's run.
    words: Vec<u64>,
}

impl Trace {
    /// The log density of all the choices, with the factors.
    pub fn score(&self) -> f64 {
        f64::from_bits(self.words_of(Slot::Score)[0])
    }

    /// The number at an address such as `"mu"` or `"y[3]"`. A bool is 0 or 1.
    ///
    /// # Errors
    ///
    /// As for [`get`](Self::get), and if the address holds an array.
    pub fn scalar(&self, address: &str) -> Result<f64> {
        scalar_at(address, &self.get(address)?)
    }

    /// The array at an address such as `"z"` or `"m[1]"`. A bool is 0 or 1, and an entry that this run did not reach is
    /// NaN.
    ///
    /// # Errors
    ///
    /// If the model has no such choice or record, or this run reached none of it.
    pub fn get(&self, address: &str) -> Result<ArrayD<f64>> {
        let address = Address::parse(address)?;
        let id = self.layout.program.lookup(&address.path, STORED)?;
        let site = &self.layout.program.graph.sites[id];
        let (elements, shape) = address.locate(&site.ty.shape).map_err(|error| error.at(site.location))?;
        if self.lacks(id, elements.clone()) {
            let error = Error::new(ErrorKind::Address, "this run of the model did not reach it");
            return Err(error.for_address(address.to_string()).at(site.location));
        }
        Ok(shaped(&shape, elements.map(self.numbers(id))))
    }

    /// The element of a choice or a record at a row-major offset, or NaN if this run did not reach it.
    pub(crate) fn numbers(&self, id: SiteId) -> impl Fn(usize) -> f64 + '_ {
        let (words, has) = (self.words_of(Slot::Values(id)), self.presence(id));
        let dtype = self.layout.program.graph.sites[id].ty.dtype;
        move |flat| if has(flat) { Scalar { dtype, bits: words[flat] }.to_f64() } else { f64::NAN }
    }

    /// The random choices that this run reached, without the records.
    pub fn choices(&self) -> Choices {
        self.sites(&[Kind::Choice]).fold(Choices::new(), |choices, (id, site)| {
            choices.with_some(&site.path, self.array(Slot::Values(id)), self.reached(id))
        })
    }

    /// What the model returned: one array for a `Real`, an `Int` or a `Bool`, and one for each of those in a tuple, an
    /// array, a `Vec` or a struct, in order.
    ///
    /// # Errors
    ///
    /// If the model returns no array, as when its result is not [`Traced`](crate::Traced).
    pub fn return_value(&self) -> Result<Vec<ArrayD<f64>>> {
        if self.layout.position(Slot::Returned(0)).is_none() {
            let message = "this model returns no `Real`, `Int` or `Bool`, nor a `Traced` value that holds one";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(self.returned().map(|array| shaped(array.shape(), array.elements().map(Scalar::to_f64))).collect())
    }

    /// From the elements of the array at each position of the layout.
    pub(crate) fn of<'a>(layout: &Arc<Layout>, part: impl Fn(usize) -> &'a [u64]) -> Trace {
        let mut words = Vec::with_capacity(layout.elements());
        (0..layout.arrays.len()).for_each(|position| words.extend_from_slice(part(position)));
        assert_eq!(words.len(), layout.elements(), "the arrays must be those of the layout");
        Trace { layout: layout.clone(), words }
    }

    /// The elements of each array.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &[u64]> {
        (0..self.layout.arrays.len()).map(|position| self.part(position))
    }

    /// Copies of the arrays, from a position on.
    pub(super) fn arrays_from(&self, first: usize) -> impl Iterator<Item = Tensor> + '_ {
        (first..self.layout.arrays.len()).map(|position| self.copy(position))
    }

    fn part(&self, position: usize) -> &[u64] {
        &self.words[self.layout.span(position)]
    }

    fn copy(&self, position: usize) -> Tensor {
        Tensor::new(self.layout.arrays[position].1.clone(), self.part(position).to_vec())
    }

    pub(super) fn words_of(&self, slot: Slot) -> &[u64] {
        self.part(self.layout.position(slot).expect("the layout has this slot"))
    }

    pub(super) fn array(&self, slot: Slot) -> Tensor {
        self.copy(self.layout.position(slot).expect("the layout has this slot"))
    }

    /// Flags for the elements of a site, unless it is always present.
    pub(super) fn reached(&self, site: SiteId) -> Option<Tensor> {
        self.layout.position(Slot::Reached(site)).map(|position| self.copy(position))
    }

    /// Whether this run reached the element of a site at a row-major offset.
    pub(super) fn presence(&self, site: SiteId) -> impl Fn(usize) -> bool + '_ {
        let reached = self.layout.position(Slot::Reached(site)).map(|position| self.part(position));
        move |flat| reached.is_none_or(|reached| reached[flat] != 0)
    }

    fn lacks(&self, site: SiteId, mut elements: Range<usize>) -> bool {
        !elements.is_empty() && !elements.any(self.presence(site))
    }

    /// The sites of which this run reached some.
    fn sites(&self, kinds: &'static [Kind]) -> impl Iterator<Item = (SiteId, &Site)> {
        self.layout.program.sites(kinds).filter(|&(id, site)| !self.lacks(id, 0..site.ty.len()))
    }

    fn returned(&self) -> impl Iterator<Item = Tensor> + '_ {
        self.arrays_from(self.layout.position(Slot::Returned(0)).unwrap_or(self.layout.arrays.len()))
    }
}

pub(super) fn shaped<T>(shape: &[usize], elements: impl Iterator<Item = T>) -> ArrayD<T> {
    ArrayD::from_shape_vec(shape, elements.collect()).expect("the elements fill their shape")
}

/// An element, or `_` for one that is absent.
struct Shown(Option<Scalar>);

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0, f.precision()) {
            (Some(x), Some(digits)) if x.dtype == Dtype::F64 => write!(f, "{:.digits$}", x.to_f64()),
            (Some(x), _) => write!(f, "{x}"),
            (None, _) => f.write_str("_"),
        }
    }
}

/// Writes one line, or one for each row. ndarray leaves out the middle of a large array.
fn show(f: &mut fmt::Formatter<'_>, start: &str, array: &Tensor, has: impl Fn(usize) -> bool) -> fmt::Result {
    let shown = shaped(array.shape(), array.elements().enumerate().map(|(flat, x)| Shown(has(flat).then_some(x))));
    let text = f.precision().map_or_else(|| shown.to_string(), |digits| format!("{shown:.digits$}"));
    let margin = " ".repeat(unicode_width::UnicodeWidthStr::width(start));
    write!(f, "{start}{}", text.replace('\n', &format!("\n{margin}")))
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, &format!("{}, score ", self.layout.program.function.name), &self.array(Slot::Score), |_| true)?;
        for (id, site) in self.sites(STORED) {
            writeln!(f)?;
            let sign = if site.kind == Kind::Record { ":=" } else { "=" };
            show(f, &format!("  {} {sign} ", site.path), &self.array(Slot::Values(id)), self.presence(id))?;
        }
        self.returned().try_for_each(|array| {
            writeln!(f)?;
            show(f, "  returns ", &array, |_| true)
        })
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").field("choices", &self.choices()).field("score", &self.score()).finish_non_exhaustive()
    }
}
