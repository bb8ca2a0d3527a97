//! Importance sampling, with the model's own prior as the proposal.

use std::fmt;

use rand::Rng;

use super::weights::Weights;
use super::{CompiledModel, Trace};
use crate::{Choices, Error, ErrorKind, Result};

/// Weighted traces that stand for a posterior, from [`CompiledModel::importance`].
#[derive(Clone)]
pub struct Particles {
    traces: Vec<Trace>,
    weights: Weights,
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
        let (traces, log_weights) = self.generate_many(choices, count, rng)?.into_iter().unzip();
        let (weights, log_marginal_likelihood) = Weights::new(log_weights)?;
        Ok(Particles { traces, weights, log_marginal_likelihood })
    }
}

impl Particles {
    /// The traces. Without their [`weights`](Self::weights) they follow the prior.
    pub fn traces(&self) -> &[Trace] {
        &self.traces
    }

    /// A weight for each trace. They sum to 1.
    pub fn weights(&self) -> &[f64] {
        self.weights.normalised()
    }

    /// The logarithm of the mean weight before normalising, which is an unbiased estimate of the density of the given
    /// choices.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.log_marginal_likelihood
    }

    /// The effective number of particles, 1 / Σ w². Where it is small, no estimate can be trusted.
    pub fn effective_size(&self) -> f64 {
        self.weights.effective_size()
    }

    /// The posterior mean of the number at an address.
    ///
    /// # Errors
    ///
    /// If [`Trace::scalar`] fails for a trace whose weight is not zero.
    pub fn mean(&self, address: &str) -> Result<f64> {
        self.weights.mean(|particle| self.traces[particle].scalar(address))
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
