//! One run of a model.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use ndarray::ArrayD;

use crate::address::Address;
use crate::ir::Tensor;
use crate::model::{Kind, Program, Site, SiteId};
use crate::{Choices, Error, ErrorKind, Result};

/// The kinds of site that a trace holds.
pub(super) const STORED: &[Kind] = &[Kind::Choice, Kind::Record];

/// The random choices and the records of one run of a model, with their log density.
#[derive(Clone)]
pub struct Trace {
    program: Arc<Program>,
    /// One for each site.
    entries: Vec<Option<Entry>>,
    score: f64,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub values: Tensor,
    /// Flags for the elements, unless the site is always present.
    pub reached: Option<Tensor>,
}

impl Entry {
    fn has(&self, flat: usize) -> bool {
        self.reached.as_ref().is_none_or(|reached| reached.words()[flat] != 0)
    }

    fn lacks(&self, mut elements: Range<usize>) -> bool {
        !elements.is_empty() && !elements.any(|flat| self.has(flat))
    }
}

impl Trace {
    pub(super) fn new(program: Arc<Program>, entries: Vec<Option<Entry>>, score: f64) -> Trace {
        Trace { program, entries, score }
    }

    /// The log density of all the choices, with the factors.
    pub fn score(&self) -> f64 {
        self.score
    }

    /// The number at an address such as `"mu"` or `"y[3]"`. A bool is 0 or 1.
    ///
    /// # Errors
    ///
    /// As for [`get`](Self::get), and if the address holds an array.
    pub fn scalar(&self, address: &str) -> Result<f64> {
        let values = self.get(address)?;
        values.first().copied().filter(|_| values.ndim() == 0).ok_or_else(|| {
            let message = format!("this has shape {:?}; name one element, or use `get`", values.shape());
            Error::new(ErrorKind::Shape, message).for_address(address)
        })
    }

    /// The array at an address such as `"z"` or `"m[1]"`. A bool is 0 or 1, and an entry that this run did not reach is
    /// NaN.
    ///
    /// # Errors
    ///
    /// If the model has no such choice or record, or this run reached none of it.
    pub fn get(&self, address: &str) -> Result<ArrayD<f64>> {
        let address = Address::parse(address)?;
        let id = self.program.lookup(&address.path, STORED)?;
        let (site, entry) = (&self.program.graph.sites[id], self.entries[id].as_ref().expect("a stored site"));
        let (elements, shape) = address.locate(&site.ty.shape).map_err(|error| error.at(site.location))?;
        if entry.lacks(elements.clone()) {
            let error = Error::new(ErrorKind::Address, "this run of the model did not reach it");
            return Err(error.for_address(address.to_string()).at(site.location));
        }
        let values = elements.map(|flat| if entry.has(flat) { entry.values.get(flat).to_f64() } else { f64::NAN });
        Ok(ArrayD::from_shape_vec(shape, values.collect()).expect("the elements fill their shape"))
    }

    /// The random choices that this run reached, without the records.
    pub fn choices(&self) -> Choices {
        self.reached().filter(|(site, _)| site.kind == Kind::Choice).fold(Choices::new(), |choices, (site, entry)| {
            choices.with_some(&site.path, entry.values.clone(), entry.reached.clone())
        })
    }

    pub(super) fn has(&self, site: SiteId, flat: usize) -> bool {
        self.entries[site].as_ref().is_some_and(|entry| entry.has(flat))
    }

    fn reached(&self) -> impl Iterator<Item = (&Site, &Entry)> {
        let stored =
            self.program.graph.sites.iter().zip(&self.entries).filter_map(|(site, it)| Some((site, it.as_ref()?)));
        stored.filter(|(site, entry)| !entry.lacks(0..site.ty.len()))
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").field("choices", &self.choices()).field("score", &self.score).finish_non_exhaustive()
    }
}
