//! A set of finite values in order: its quantiles and its smoothed density.

use super::canvas::Point;
use super::scale::Scale;

/// The number of cells in which a density is estimated.
const CELLS: usize = 160;

pub(super) struct Sample {
    pub sorted: Vec<f64>,
    /// How many NaNs and infinities were left out.
    pub non_finite: usize,
}

impl Sample {
    pub(super) fn new<'a>(values: impl IntoIterator<Item = &'a f64>) -> Sample {
        let mut sorted: Vec<f64> = values.into_iter().copied().collect();
        let count = sorted.len();
        sorted.retain(|x| x.is_finite());
        sorted.sort_unstable_by(f64::total_cmp);
        Sample { non_finite: count - sorted.len(), sorted }
    }

    /// The least and the greatest value.
    pub(super) fn ends(&self) -> Option<(f64, f64)> {
        Some((*self.sorted.first()?, *self.sorted.last()?))
    }

    /// Interpolated linearly, as in the summary. NaN if there are no values.
    pub(super) fn quantile(&self, probability: f64) -> f64 {
        let Some(last) = self.sorted.len().checked_sub(1) else { return f64::NAN };
        let position = last as f64 * probability;
        let (low, high) = (self.sorted[position.floor() as usize], self.sorted[position.ceil() as usize]);
        ((1.0 - position.fract()) * low + position.fract() * high).clamp(low, high)
    }

    /// The ends, but no further from the central 90% than 1.5 times its width, which is 6.6 sd for a normal. Heavy
    /// tails would otherwise squeeze the bulk into one pixel.
    pub(super) fn bulk(&self) -> Option<(f64, f64)> {
        let ((least, greatest), low, high) = (self.ends()?, self.quantile(0.05), self.quantile(0.95));
        let reach = if high > low { 1.5 * (high - low) } else { f64::INFINITY };
        Some((least.max(low - reach), greatest.min(high + reach)))
    }

    pub(super) fn count_between(&self, low: f64, high: f64) -> usize {
        self.sorted.partition_point(|&x| x <= high) - self.sorted.partition_point(|&x| x < low)
    }

    /// The share of the values that equal this one, or 0 if there are none.
    pub(super) fn share_of(&self, value: f64) -> f64 {
        self.count_between(value, value) as f64 / self.sorted.len().max(1) as f64
    }

    pub(super) fn is_whole(&self) -> bool {
        self.sorted.iter().all(|x| x.fract() == 0.0)
    }

    /// The different values, if there are no more than `limit`.
    pub(super) fn distinct(&self, limit: usize) -> Option<Vec<f64>> {
        let values: Vec<f64> = self.sorted.chunk_by(|a, b| a == b).map(|tied| tied[0]).take(limit + 1).collect();
        (values.len() <= limit).then_some(values)
    }

    /// A Gaussian kernel estimate over an axis, for which that axis has length 1. It is empty if there are no values.
    ///
    /// The bandwidth is Silverman's, 0.9·min(sd, IQR/1.34)·n^(−1/5), and at least a cell, or for whole numbers enough to
    /// hide their gaps. The kernel is reflected at both ends, so that a density does not sag at a bound.
    pub(super) fn density(&self, axis: &Scale) -> Vec<Point> {
        if self.sorted.is_empty() {
            return vec![];
        }
        let (count, cells) = (self.sorted.len() as f64, CELLS as f64);
        let places: Vec<f64> = self.sorted.iter().map(|&x| cells * axis.fraction(x)).collect();
        let mut masses = [0.0; CELLS];
        for &place in places.iter().filter(|place| (0.0..=cells).contains(*place)) {
            masses[(place as usize).min(CELLS - 1)] += 1.0 / count;
        }

        let mean = places.iter().sum::<f64>() / count;
        let sd = (places.iter().map(|place| (place - mean).powi(2)).sum::<f64>() / count).sqrt();
        let quartiles = cells * (axis.fraction(self.quantile(0.75)) - axis.fraction(self.quantile(0.25)));
        let spread = if quartiles > 0.0 { sd.min(quartiles / 1.34) } else { sd };
        let gap = if self.is_whole() { cells / (axis.at(1.0) - axis.at(0.0)) } else { 0.0 };
        let bandwidth = (0.9 * spread * count.powf(-0.2)).max(0.7 * gap).max(1.0).min(cells / 4.0);

        let kernel: Vec<f64> = (0..2 * CELLS).map(|k| (-0.5 * (k as f64 / bandwidth).powi(2)).exp()).collect();
        let height = cells / (bandwidth * std::f64::consts::TAU.sqrt());
        let point = |i: usize| {
            let weight = |j: usize| kernel[i.abs_diff(j)] + kernel[i + j + 1] + kernel[2 * CELLS - 1 - i - j];
            let sum: f64 = masses.iter().enumerate().map(|(j, mass)| mass * weight(j)).sum();
            (axis.at((i as f64 + 0.5) / cells), height * sum)
        };
        (0..CELLS).map(point).collect()
    }
}

/// Says how many values a picture lacks, if any.
pub(super) fn left_out(non_finite: usize, beyond: usize) -> String {
    let parts = [(non_finite, "not finite"), (beyond, "off the axis")];
    let parts = parts.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!("{count} {why}"));
    parts.collect::<Vec<_>>().join(", ")
}
