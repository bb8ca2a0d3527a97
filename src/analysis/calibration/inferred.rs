//! What any kind of inference gives, brought to one form: a fixed number of draws, in their order.

use std::fmt;
use std::sync::Arc;

use ndarray::{Array, ArrayD, Dimension};

use super::ranks::PICKS;
use crate::analysis::draws::Series;
use crate::analysis::Approximation;
use crate::model::Kind;
use crate::{Error, ErrorKind, Fit, Particles, Result, Trace};

/// The draws that an inference gives to [`Calibrate::run_with`](super::Calibrate::run_with).
///
/// A [`Fit`], an [`Approximation`], [`Particles`] and a chain of traces in a `Vec` convert into it. Their addresses that
/// the simulated model lacks are passed over.
#[derive(Clone)]
pub struct Inferred(pub(super) Result<Picked>);

#[derive(Clone)]
pub(super) struct Picked {
    /// Each has [`PICKS`] draws.
    pub arrays: Vec<Series>,
    /// Whether the user wrote the addresses, so that an unknown one is a mistake.
    pub is_named: bool,
    /// How many draws there were, and 1 / Σ w² of their weights.
    pub count: usize,
    pub effective_count: f64,
    pub diverged: bool,
}

impl Inferred {
    /// The draws of one chain, in order. Each array has a first axis that counts them, and is named by a site or a record,
    /// or a part of one such as `"x[4]"`. NaN stands for an entry that a draw does not reach.
    ///
    /// # Errors
    /// [`ErrorKind::Shape`] if the first axes differ, and [`ErrorKind::Data`] if there are no draws.
    pub fn chain<D: Dimension>(arrays: impl IntoIterator<Item = (impl AsRef<str>, Array<f64, D>)>) -> Result<Inferred> {
        let arrays: Vec<_> = arrays.into_iter().collect();
        let count = arrays.first().map_or(0, |(_, array)| array.shape().first().copied().unwrap_or(1));
        Inferred::weighted(&vec![1.0; count], arrays)
    }

    /// As [`chain`](Self::chain), with a weight for each draw, as a [`ParticleFilter`](crate::ParticleFilter) has.
    ///
    /// # Errors
    /// As for `chain`, and [`ErrorKind::Data`] if a weight is negative or not finite, or all are zero.
    pub fn weighted<D: Dimension>(
        weights: &[f64],
        arrays: impl IntoIterator<Item = (impl AsRef<str>, Array<f64, D>)>,
    ) -> Result<Inferred> {
        let series = |(address, array): (&str, &ArrayD<f64>), rows: &[usize]| match array.shape() {
            [count, shape @ ..] if *count == weights.len() => Ok(rows_of(address, shape, array, rows)),
            shape => {
                let message = format!("the first axis must count {} draws, but the shape is {shape:?}", weights.len());
                Err(Error::new(ErrorKind::Shape, message).for_address(address))
            }
        };
        let picked = pick(weights, |rows| {
            arrays.into_iter().map(|it| series((it.0.as_ref(), &it.1.into_dyn()), rows)).collect()
        })?;
        Ok(Inferred(Ok(Picked { is_named: true, ..picked })))
    }
}

/// The draws under evenly spaced points of the cumulative weight. With equal weights that is thinning, and otherwise
/// systematic resampling. A draw that is picked twice is its own neighbour, and so shows as autocorrelation.
fn pick(weights: &[f64], arrays: impl FnOnce(&[usize]) -> Result<Vec<Series>>) -> Result<Picked> {
    let refuse = |message: String| Err(Error::new(ErrorKind::Data, message));
    if let Some(bad) = weights.iter().find(|&&weight| !(weight >= 0.0 && weight.is_finite())) {
        return refuse(format!("a weight must be finite and not negative, but one is {bad}"));
    }
    let largest = weights.iter().copied().fold(0.0, f64::max);
    if largest == 0.0 {
        return refuse("the inference gave no draws, or none with any weight".to_owned());
    }
    let (mut ends, mut total, mut squares) = (Vec::with_capacity(weights.len()), 0.0, 0.0);
    for weight in weights.iter().map(|weight| weight / largest) {
        (total, squares) = (total + weight, squares + weight * weight);
        ends.push(total);
    }
    let under = |k: usize| ends.partition_point(|&end| end <= total * (k as f64 + 0.5) / PICKS as f64);
    let arrays = arrays(&(0..PICKS).map(under).collect::<Vec<_>>())?;
    let effective_count = total * total / squares;
    Ok(Picked { arrays, is_named: false, count: weights.len(), effective_count, diverged: false })
}

/// Some draws of an array whose last axes have this shape.
fn rows_of(address: &str, shape: &[usize], array: &ArrayD<f64>, rows: &[usize]) -> Series {
    let array = array.as_standard_layout();
    picked_from(address, shape, array.as_slice().expect("the layout is standard"), rows)
}

fn picked_from(address: &str, shape: &[usize], all: &[f64], rows: &[usize]) -> Series {
    let mut series = Series { path: address.to_owned(), shape: shape.to_vec(), values: vec![] };
    let width = series.width();
    rows.iter().for_each(|row| series.values.extend_from_slice(&all[row * width..][..width]));
    series
}

fn of_traces(traces: &[Trace], weights: &[f64]) -> Inferred {
    Inferred(pick(weights, |rows| {
        let layout = &traces[0].layout;
        if !traces.iter().all(|trace| Arc::ptr_eq(&trace.layout, layout)) {
            return Err(Error::new(ErrorKind::Setting, "the traces of a chain must come from one compiled model"));
        }
        let sites = layout.program.sites(&[Kind::Choice, Kind::Record]).map(|(id, site)| {
            let mut values = Vec::with_capacity(rows.len() * site.ty.len());
            rows.iter().for_each(|&row| values.extend((0..site.ty.len()).map(traces[row].numbers(id))));
            Series { path: site.path.clone(), shape: site.ty.shape.clone(), values }
        });
        Ok(sites.collect())
    }))
}

/// Its chains lie end to end, so those that disagree have a low effective size.
impl From<Fit> for Inferred {
    fn from(fit: Fit) -> Inferred {
        if !fit.is_complete() {
            return Inferred(Err(Error::new(ErrorKind::Limit, "the fit stopped before its end")));
        }
        let picked = pick(&vec![1.0; fit.chains() * fit.draws_per_chain()], |rows| {
            let series = |address| fit.draws(address).map(|all| rows_of(address, &all.shape()[2..], &all, rows));
            fit.addresses().into_iter().map(series).collect()
        });
        Inferred(picked.map(|picked| Picked { diverged: fit.divergences() > 0, ..picked }))
    }
}

impl From<Approximation> for Inferred {
    fn from(approximation: Approximation) -> Inferred {
        let draws = approximation.draws;
        Inferred(pick(&vec![1.0; draws.size[1]], |rows| {
            Ok(draws.arrays.iter().map(|it| picked_from(&it.path, &it.shape, &it.values, rows)).collect())
        }))
    }
}

impl From<Particles> for Inferred {
    fn from(particles: Particles) -> Inferred {
        of_traces(particles.traces(), particles.weights())
    }
}

/// One chain, in order and without its warm-up.
impl From<Vec<Trace>> for Inferred {
    fn from(chain: Vec<Trace>) -> Inferred {
        of_traces(&chain, &vec![1.0; chain.len()])
    }
}

impl fmt::Debug for Inferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inferred").field("draws", &self.0.as_ref().map(|it| it.count)).finish_non_exhaustive()
    }
}
