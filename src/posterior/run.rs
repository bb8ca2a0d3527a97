//! How the chains of a fit were run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Shortfall;

/// What all chains share.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub model: String,
    pub seed: u64,
    pub warmup: usize,
    /// The iterations after warm-up, before thinning.
    pub draws: usize,
    pub thin: usize,
    pub keeps_warmup: bool,
    /// One for each gradient sampler.
    pub plans: Vec<Plan>,
    /// `None` for a lone gradient sampler on all the latents.
    pub composition: Option<Composition>,
    pub compile_time: Duration,
    pub structure: Structure,
    /// `None` if the fit is complete.
    pub shortfall: Option<Shortfall>,
}

impl Run {
    pub(crate) fn lone_engine(&self) -> Option<Engine> {
        self.plans.first().filter(|_| self.composition.is_none()).map(|plan| plan.engine)
    }
}

/// What advice needs to know of the model. The CSV files hold it under these names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Structure {
    /// The addresses that are recorded, and not sampled.
    pub recorded: Vec<String>,
    /// The sampled and recorded addresses whose draws were not kept.
    pub dropped: Vec<String>,
    pub tiers: Vec<Tier>,
    /// Whether another program sampled it, whose `lp__` has other constants and Jacobians.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_foreign: bool,
}

/// A centred latent whose scale depends on other latents, and which may so make a funnel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tier {
    pub site: String,
    pub scales: Vec<String>,
    /// Its line in the user's source.
    pub place: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Composition {
    /// How the kernels are composed, on one line.
    pub recipe: String,
    /// The name of each move.
    pub moves: Vec<String>,
}

/// The settings of a gradient sampler.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub engine: Engine,
    pub form: Form,
    /// Where the windows that adapted the metric began and ended. Empty if there were none.
    pub windows: Vec<usize>,
    /// The step size, if it was given.
    pub step_size: Option<f64>,
    pub averaging: Averaging,
    pub max_energy_error: f64,
}

/// What decides the length of a trajectory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Engine {
    Nuts { max_depth: usize },
    Steps { steps: usize },
    Length { length: f64, max_steps: usize },
}

/// The form of a metric.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Identity,
    Diagonal,
    Dense,
}

/// The constants of dual averaging: δ, γ, κ and t₀ in Hoffman and Gelman (2014), section 3.2.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Averaging {
    pub target_accept: f64,
    pub gamma: f64,
    pub kappa: f64,
    pub t0: f64,
}

impl Default for Averaging {
    fn default() -> Averaging {
        Averaging { target_accept: 0.8, gamma: 0.05, kappa: 0.75, t0: 10.0 }
    }
}
