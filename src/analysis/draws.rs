//! Arrays of draws by address, which come from no sampler and so have no diagnostics.

use std::fmt;

use ndarray::ArrayD;

use super::{hdi, Approximation};
use crate::address::{self, element_name, Address};
use crate::ir::element_count;
use crate::posterior::{described, write_columns, DESCRIBED};
use crate::{Error, ErrorKind, Fit, Result};

/// 8 GiB.
const MAX_NUMBERS: usize = 1 << 30;

/// Predictive draws, log-likelihoods, or draws from an approximation. It prints as a table of means and quantiles.
#[derive(Clone)]
pub struct Draws {
    /// The number of chains, and of draws in each.
    pub(super) size: [usize; 2],
    pub(super) arrays: Vec<Series>,
}

/// The draws at one address.
#[derive(Clone)]
pub(super) struct Series {
    pub path: String,
    /// Of one draw.
    pub shape: Vec<usize>,
    /// Draw after draw.
    pub values: Vec<f64>,
}

impl Series {
    /// Of an array shaped `[chain, draw, ...]`.
    pub(super) fn of(path: &str, array: &ArrayD<f64>) -> Series {
        let values = array.as_slice().map_or_else(|| array.iter().copied().collect(), <[f64]>::to_vec);
        Series { path: path.to_owned(), shape: array.shape()[2..].to_vec(), values }
    }

    pub(super) fn width(&self) -> usize {
        element_count(&self.shape)
    }

    /// Every draw of one element.
    pub(super) fn column(&self, flat: usize) -> Vec<f64> {
        self.values.chunks_exact(self.width()).map(|draw| draw[flat]).collect()
    }

    pub(super) fn name(&self, flat: usize) -> String {
        element_name(&self.path, &self.shape, flat)
    }
}

impl Draws {
    /// Refuses this many draws of `width` numbers if they pass the limit.
    pub(super) fn require_room(count: usize, width: usize) -> Result<()> {
        if count.saturating_mul(width.max(1)) <= MAX_NUMBERS {
            return Ok(());
        }
        let advice = "use fewer draws, or part of the data at a time";
        Err(Error::new(ErrorKind::Limit, format!("{count} draws of {width} numbers pass the limit of 8 GiB; {advice}")))
    }

    /// Room for the draws of arrays with these addresses and shapes.
    pub(super) fn reserved(size: [usize; 2], arrays: Vec<(String, Vec<usize>)>) -> Result<Draws> {
        let (count, width) = (element_count(&size), arrays.iter().map(|it| element_count(&it.1)).sum::<usize>());
        Draws::require_room(count, width)?;
        let refused = |_| Error::new(ErrorKind::Limit, format!("{count} draws of {width} numbers cannot be allocated"));
        let reserve = |(path, shape): (String, Vec<usize>)| {
            let mut values = vec![];
            values.try_reserve_exact(count * element_count(&shape)).map_err(refused)?;
            Ok(Series { path, shape, values })
        };
        Ok(Draws { size, arrays: arrays.into_iter().map(reserve).collect::<Result<_>>()? })
    }

    /// Adds one draw of all the arrays, flattened and joined.
    pub(super) fn push(&mut self, mut row: &[f64]) {
        for series in &mut self.arrays {
            let own;
            (own, row) = row.split_at(series.width());
            series.values.extend_from_slice(own);
        }
    }

    /// The draws at an address or a part of one, shaped `[chain, draw, ...]`. Entries that a draw does not reach are NaN.
    ///
    /// # Errors
    /// [`ErrorKind::Address`] for a malformed or unknown address, and [`ErrorKind::Index`] for an index out of range.
    pub fn draws(&self, address: &str) -> Result<ArrayD<f64>> {
        let address = Address::parse(address)?;
        let found = self.arrays.iter().find(|series| series.path == address.path);
        let series = found.ok_or_else(|| address::unknown(&address.path, self.addresses().into_iter()))?;
        let (part, shape) = address.locate(&series.shape)?;
        let mut values = Vec::with_capacity(element_count(&self.size) * part.len());
        series.values.chunks_exact(series.width().max(1)).for_each(|draw| values.extend(&draw[part.clone()]));
        Ok(ArrayD::from_shape_vec([&self.size, &shape[..]].concat(), values).expect("each draw fills its shape"))
    }

    /// The addresses, in the order of the model.
    pub fn addresses(&self) -> Vec<&str> {
        self.arrays.iter().map(|series| series.path.as_str()).collect()
    }

    /// The [highest-density interval](hdi()) of each element at an address.
    ///
    /// # Errors
    /// As for [`draws`](Self::draws) and [`hdi`](hdi()).
    pub fn hdi(&self, address: &str, probability: f64) -> Result<ArrayD<f64>> {
        hdi(&self.draws(address)?, probability)
    }

    /// The name and the draws of each element that some draw reaches.
    pub(super) fn elements(&self) -> impl Iterator<Item = (String, Vec<f64>)> + '_ {
        let all = self.arrays.iter().flat_map(|it| (0..it.width()).map(|flat| (it.name(flat), it.column(flat))));
        all.filter(|(_, draws)| !draws.iter().all(|x| x.is_nan()))
    }
}

impl fmt::Display for Draws {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_columns(f, DESCRIBED, self.elements().map(|(name, draws)| (name, described(&draws))))
    }
}

impl fmt::Debug for Draws {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shapes = self.arrays.iter().map(|series| (&series.path, [&self.size, &series.shape[..]].concat()));
        f.debug_map().entries(shapes).finish()
    }
}

/// Draws of a model's latents: a reference to a [`Fit`] or to an [`Approximation`] converts into it.
#[derive(Clone, Copy, Debug)]
pub struct Posterior<'a>(Origin<'a>);

#[derive(Clone, Copy, Debug)]
enum Origin<'a> {
    Sampled(&'a Fit),
    Approximated(&'a Draws),
}

impl<'a> From<&'a Fit> for Posterior<'a> {
    fn from(fit: &'a Fit) -> Self {
        Posterior(Origin::Sampled(fit))
    }
}

impl<'a> From<&'a Approximation> for Posterior<'a> {
    fn from(approximation: &'a Approximation) -> Self {
        Posterior(Origin::Approximated(&approximation.draws))
    }
}

impl Posterior<'_> {
    pub(super) fn size(&self) -> [usize; 2] {
        match self.0 {
            Origin::Sampled(fit) => [fit.chains(), fit.draws_per_chain()],
            Origin::Approximated(draws) => draws.size,
        }
    }

    pub(super) fn has(&self, path: &str) -> bool {
        match self.0 {
            Origin::Sampled(fit) => fit.addresses().contains(&path),
            Origin::Approximated(draws) => draws.addresses().contains(&path),
        }
    }

    /// Whether it was fitted, but its draws were not kept.
    pub(super) fn has_dropped(&self, path: &str) -> bool {
        matches!(self.0, Origin::Sampled(fit) if fit.run.structure.dropped.iter().any(|dropped| dropped == path))
    }

    /// `None` if it holds nothing at this address.
    pub(super) fn series(&self, path: &str) -> Result<Option<Series>> {
        match self.0 {
            Origin::Sampled(fit) if self.has(path) => Ok(Some(Series::of(path, &fit.draws(path)?))),
            Origin::Sampled(_) => Ok(None),
            Origin::Approximated(draws) => Ok(draws.arrays.iter().find(|series| series.path == path).cloned()),
        }
    }
}
