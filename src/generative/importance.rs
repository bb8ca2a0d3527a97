//! Importance sampling, with the model's own prior as the proposal.

use std::fmt;

use rand::Rng;

use super::{CompiledModel, Trace};
use crate::{Choices, Error, ErrorKind, Result};

/// Weighted traces that stand for a posterior, from [`CompiledModel::importance`].
#[derive(Clone)]
pub struct Particles {
    traces: Vec<Trace>,
    weights: Vec<f64>,
    log_marginal_likelihood: f64,
}

impl CompiledModel {
    /// Importance sampling: `count` runs of [`generate`](Self::generate), weighted to stand for the posterior given
    /// `choices`.
    ///
    /// # Errors
    ///
    /// As for [`generate_many`](Self::generate_many), if `count` is 0, if every weight is zero, and if one is infinite or
    /// NaN.
    pub fn importance(&self, choices: &Choices, count: usize, rng: &mut (impl Rng + ?Sized)) -> Result<Particles> {
        if count == 0 {
            return Err(Error::new(ErrorKind::Setting, "importance sampling needs at least 1 particle, not 0"));
        }
        Particles::new(self.generate_many(choices, count, rng)?)
    }
}

impl Particles {
    fn new(weighted: Vec<(Trace, f64)>) -> Result<Particles> {
        let (traces, log_weights): (Vec<Trace>, Vec<f64>) = weighted.into_iter().unzip();
        if let Some(bad) = log_weights.iter().find(|&&weight| weight.is_nan() || weight == f64::INFINITY) {
            let message = format!("a particle has log weight {bad}, so the weights cannot be normalised");
            return Err(Error::new(ErrorKind::Data, message));
        }
        let largest = log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if largest == f64::NEG_INFINITY {
            let message = format!("the given choices are impossible in all {} particles", traces.len());
            return Err(Error::new(ErrorKind::Start, message));
        }
        let mut weights: Vec<f64> = log_weights.iter().map(|weight| (weight - largest).exp()).collect();
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        Ok(Particles { log_marginal_likelihood: largest + (total / traces.len() as f64).ln(), traces, weights })
    }

    /// The traces. Without their [`weights`](Self::weights) they follow the prior.
    pub fn traces(&self) -> &[Trace] {
        &self.traces
    }

    /// A weight for each trace. They sum to 1.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The logarithm of the mean weight before normalising, which is an unbiased estimate of the density of the given
    /// choices.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.log_marginal_likelihood
    }

    /// The effective number of particles, 1 / Σ w². Where it is small, no estimate can be trusted.
    pub fn effective_size(&self) -> f64 {
        self.weights.iter().map(|weight| weight * weight).sum::<f64>().recip()
    }

    /// The posterior mean of the number at an address.
    ///
    /// # Errors
    ///
    /// If [`Trace::scalar`] fails for a trace whose weight is not zero.
    pub fn mean(&self, address: &str) -> Result<f64> {
        let possible = self.traces.iter().zip(&self.weights).filter(|(_, &weight)| weight > 0.0);
        possible.map(|(trace, weight)| Ok(weight * trace.scalar(address)?)).sum()
    }
}

impl fmt::Debug for Particles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Particles")
            .field("count", &self.traces.len())
            .field("effective_size", &self.effective_size())
            .field("log_marginal_likelihood", &self.log_marginal_likelihood)
            .finish_non_exhaustive()
    }
}
