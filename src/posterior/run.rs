//! How the chains of a fit were run.

use std::time::Duration;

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
    pub engine: Engine,
    pub form: Form,
    /// Where the windows that adapted the metric began and ended. Empty if there were none.
    pub windows: Vec<usize>,
    /// The step size, if it was given.
    pub step_size: Option<f64>,
    pub averaging: Averaging,
    pub max_energy_error: f64,
    pub compile_time: Duration,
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
