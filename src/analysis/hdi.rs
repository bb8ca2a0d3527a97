//! Highest-density intervals.

use ndarray::ArrayD;

use super::draws::Series;
use crate::{Error, ErrorKind, Fit, Result};

/// For each element of draws shaped `[chain, draw, ...]`, the shortest interval that holds this share of its draws. The
/// result is shaped `[..., 2]`: the lower end, then the upper.
///
/// Draws that are NaN count as absent, and an element without draws has NaN for both ends. One interval can span the gap
/// between two modes.
///
/// # Errors
/// [`ErrorKind::Setting`] unless the probability is above 0 and at most 1, and [`ErrorKind::Shape`] for fewer than two axes.
pub fn hdi(draws: &ArrayD<f64>, probability: f64) -> Result<ArrayD<f64>> {
    if !(probability > 0.0 && probability <= 1.0) {
        let message = format!("`probability` must be above 0 and at most 1, such as 0.9, but is {probability:?}");
        return Err(Error::new(ErrorKind::Setting, message));
    }
    require_chains(draws)?;
    let series = Series::of("", draws);
    let ends = (0..series.width()).flat_map(|flat| shortest(series.column(flat), probability)).collect();
    Ok(ArrayD::from_shape_vec([&series.shape[..], &[2]].concat(), ends).expect("each element has two ends"))
}

pub(super) fn require_chains(draws: &ArrayD<f64>) -> Result<()> {
    if draws.ndim() >= 2 {
        return Ok(());
    }
    let message = format!("draws are shaped [chain, draw, ...], but these have shape {:?}", draws.shape());
    Err(Error::new(ErrorKind::Shape, message))
}

/// Of the intervals between order statistics ⌊p·n⌋ apart, the first of the shortest (Chen and Shao 1999).
fn shortest(mut draws: Vec<f64>, probability: f64) -> [f64; 2] {
    draws.retain(|x| !x.is_nan());
    draws.sort_unstable_by(f64::total_cmp);
    let apart = ((probability * draws.len() as f64) as usize).min(draws.len().saturating_sub(1));
    let length = |&[lower, upper]: &[f64; 2]| if lower == upper { 0.0 } else { upper - lower };
    let intervals = draws.iter().zip(&draws[apart..]).map(|(&lower, &upper)| [lower, upper]);
    intervals.min_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or([f64::NAN; 2])
}

impl Fit {
    /// The [highest-density interval](hdi()) of each element at an address, shaped `[..., 2]`.
    ///
    /// # Errors
    /// As for [`draws`](Self::draws) and [`hdi`](hdi()).
    pub fn hdi(&self, address: &str, probability: f64) -> Result<ArrayD<f64>> {
        hdi(&self.draws(address)?, probability)
    }
}
