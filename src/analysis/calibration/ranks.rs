//! The rank of a true value among thinned draws, and how many of the draws are effective.

use rand::{Rng, RngExt};

use crate::posterior::autocorrelation_time;

/// A rank is one of this many numbers, from 0 up.
pub(super) const BINS: usize = 50;
/// The effective size is judged from this many times the draws that are ranked. That bounds its cost, however long a
/// chain is.
const STRIDE: usize = 8;
pub(super) const PICKS: usize = STRIDE * (BINS - 1);
/// The ranked draws are then two autocorrelation times apart, which leaves an AR(1) chain a correlation of e⁻⁴.
pub(super) const MIN_ESS: f64 = 2.0 * BINS as f64;

/// Numbers this close, relative to their size, are one number computed in two ways, as is the diagonal of a correlation
/// matrix.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy)]
pub(super) struct Rank {
    pub value: u8,
    /// Whether all the draws equal the truth, so that it says nothing.
    pub is_tied: bool,
}

/// An absent entry counts as less than any value, so its presence is ranked along with it.
fn ordered(x: f64) -> f64 {
    if x.is_nan() {
        f64::NEG_INFINITY
    } else {
        x
    }
}

fn are_tied(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() < ROUNDING * a.abs().min(b.abs())
}

/// How many of the thinned draws lie below the truth, which takes a random place among those that equal it.
pub(super) fn rank(truth: f64, picks: &[f64], rng: &mut impl Rng) -> Rank {
    let (truth, mut below, mut tied) = (ordered(truth), 0, 0);
    for draw in picks.chunks_exact(STRIDE).map(|stretch| ordered(stretch[STRIDE / 2])) {
        match are_tied(draw, truth) {
            true => tied += 1,
            false => below += u8::from(draw < truth),
        }
    }
    Rank { value: below + rng.random_range(0..=tied), is_tied: usize::from(tied) == BINS - 1 }
}

/// The lesser effective size of the draws' ranks and of those ranks' distances from the middle. A chain that swings from
/// side to side is good only by the first. `None` if all draws are tied.
pub(super) fn effective_size(picks: &[f64]) -> Option<f64> {
    let mut sorted: Vec<(f64, usize)> = picks.iter().map(|&x| ordered(x)).zip(0..).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut offsets, mut below) = (vec![0.0; picks.len()], 0);
    for tied in sorted.chunk_by(|a, b| are_tied(a.0, b.0)) {
        // Twice the distance from the middle is a whole number, so sums of these are exact.
        let offset = (2 * below + tied.len()) as f64 - picks.len() as f64;
        tied.iter().for_each(|&(_, position)| offsets[position] = offset);
        below += tied.len();
    }
    let distances = offsets.iter().map(|offset| offset.abs()).collect();
    let longest = [offsets, distances].into_iter().filter_map(correlation_time).reduce(f64::max)?;
    Some(picks.len() as f64 / longest.max(1.0))
}

/// Few lags are needed, so each is summed when it is asked for.
fn correlation_time(mut series: Vec<f64>) -> Option<f64> {
    let mean = series.iter().sum::<f64>() / series.len() as f64;
    series.iter_mut().for_each(|x| *x -= mean);
    let product = |lag: usize| series.iter().zip(&series[lag..]).map(|(a, b)| a * b).sum::<f64>();
    let squares = product(0);
    (squares > 0.0).then(|| autocorrelation_time(series.len(), |lag| product(lag) / squares))
}
