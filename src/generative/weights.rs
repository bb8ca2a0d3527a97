//! The weights of a set of particles.

use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(super) struct Weights {
    normalised: Vec<f64>,
    /// ln(N·w), which keeps a weight that has underflowed.
    logarithms: Vec<f64>,
}

impl Weights {
    /// Normalises log weights, of which there is at least one. Gives the logarithm of their mean too.
    pub(super) fn new(mut logarithms: Vec<f64>) -> Result<(Weights, f64)> {
        if let Some(bad) = logarithms.iter().find(|&&weight| weight.is_nan() || weight == f64::INFINITY) {
            let message = format!("a particle has log weight {bad}, so the weights cannot be normalised");
            return Err(Error::new(ErrorKind::Data, message));
        }
        let largest = logarithms.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if largest == f64::NEG_INFINITY {
            let message = format!("the given choices are impossible in all {} particles", logarithms.len());
            return Err(Error::new(ErrorKind::Start, message));
        }
        let mut normalised: Vec<f64> = logarithms.iter().map(|weight| (weight - largest).exp()).collect();
        let total: f64 = normalised.iter().sum();
        normalised.iter_mut().for_each(|weight| *weight /= total);
        let log_mean = (total / normalised.len() as f64).ln();
        logarithms.iter_mut().for_each(|weight| *weight = (*weight - largest) - log_mean);
        Ok((Weights { normalised, logarithms }, largest + log_mean))
    }

    /// Multiplies each weight by a factor g, given as its logarithm. Gives ln Σ w·g too.
    pub(super) fn times(&self, mut factors: Vec<f64>) -> Result<(Weights, f64)> {
        factors.iter_mut().zip(&self.logarithms).for_each(|(factor, own)| *factor += own);
        Weights::new(factors)
    }

    pub(super) fn normalised(&self) -> &[f64] {
        &self.normalised
    }

    pub(super) fn effective_size(&self) -> f64 {
        self.normalised.iter().map(|weight| weight * weight).sum::<f64>().recip()
    }

    /// It asks only for the values of particles that have weight.
    pub(super) fn mean(&self, value: impl Fn(usize) -> Result<f64>) -> Result<f64> {
        let possible = self.normalised.iter().enumerate().filter(|&(_, &weight)| weight > 0.0);
        possible.map(|(particle, weight)| Ok(weight * value(particle)?)).sum()
    }

    /// Systematic resampling: the particles under the points (k + `offset`) / N, for a uniform `offset` in [0, 1). Each
    /// is picked ⌊N·w⌋ or ⌈N·w⌉ times, and N·w times on average.
    pub(super) fn systematic(&self, offset: f64) -> Vec<usize> {
        let (weights, count) = (&self.normalised, self.normalised.len());
        // Rounding may leave the last point beyond the total.
        let last = weights.iter().rposition(|&weight| weight > 0.0).expect("the weights sum to 1");
        let (mut particle, mut end) = (0, weights[0]);
        let pick = |k| {
            while particle < last && end * count as f64 <= k as f64 + offset {
                particle += 1;
                end += weights[particle];
            }
            particle
        };
        (0..count).map(pick).collect()
    }

    /// Each particle itself, or a possible one in place of one whose weight is zero. The state of an impossible particle
    /// may be anything, so a model must not be run from it.
    pub(super) fn possible_stand_ins(&self) -> Vec<usize> {
        let is_possible = |&particle: &usize| self.logarithms[particle] > f64::NEG_INFINITY;
        let first = (0..self.logarithms.len()).find(is_possible).expect("the weights sum to 1");
        (0..self.logarithms.len()).map(|particle| if is_possible(&particle) { particle } else { first }).collect()
    }
}
