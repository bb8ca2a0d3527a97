//! The settings of the gradient samplers.

use super::fisher::{Fisher, Reach};
use super::metric::Adaptation;
use super::settings::{check, check_count, check_positive};
use super::tuner::Tuner;
use super::{windows, Metric};
use crate::ir::Function;
use crate::posterior::{Averaging, Engine, Form, Plan};
use crate::{Result, Selection};

const DEPTH_LIMIT: usize = 30;
const STEPS_LIMIT: usize = 1 << DEPTH_LIMIT;

/// The settings of the No-U-Turn sampler. By default warm-up adapts its step size and its metric.
///
/// ```
/// use genjit::prelude::*;
///
/// let careful = Nuts::new().target_accept(0.95).max_depth(12).metric(Metric::dense());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Nuts(pub(super) Gradient);

/// The settings of Hamiltonian Monte Carlo with trajectories of a set length. By default warm-up adapts its step size
/// and its metric.
///
/// ```
/// use genjit::prelude::*;
///
/// let tuned = Hmc::trajectory_length(1.5).max_steps(100);
/// let fixed = Hmc::steps(10).step_size(0.1).metric(Metric::identity());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Hmc(pub(super) Gradient);

/// The settings that the gradient samplers share.
#[derive(Clone, Debug)]
pub(super) struct Gradient {
    engine: Engine,
    pub selection: Option<Selection>,
    pub(super) metric: Metric,
    pub step_size: Option<f64>,
    averaging: Averaging,
    max_energy_error: f64,
    /// The iterations before the windows, in the first window, and after the windows.
    windows: Option<[usize; 3]>,
}

impl Default for Nuts {
    fn default() -> Nuts {
        Nuts(Gradient::new(Engine::Nuts { max_depth: 10 }))
    }
}

impl Nuts {
    /// The default settings.
    pub fn new() -> Nuts {
        Nuts::default()
    }

    /// The most times that a trajectory doubles, from 1 to 30; by default 10.
    pub fn max_depth(mut self, max_depth: usize) -> Nuts {
        self.0.engine = Engine::Nuts { max_depth };
        self
    }
}

impl Hmc {
    /// Each trajectory takes this many leapfrog steps, from 1 to 2³⁰.
    pub fn steps(steps: usize) -> Hmc {
        Hmc(Gradient::new(Engine::Steps { steps }))
    }

    /// Each trajectory takes `length` divided by the step size leapfrog steps, rounded to the nearest number from 1 to
    /// [`max_steps`](Self::max_steps).
    pub fn trajectory_length(length: f64) -> Hmc {
        Hmc(Gradient::new(Engine::Length { length, max_steps: 1024 }))
    }

    /// The most steps that a [`trajectory_length`](Self::trajectory_length) may take, from 1 to 2³⁰; by default 1,024.
    /// [`Fit::max_steps_hits`](crate::Fit::max_steps_hits) counts the trajectories that it cuts short. It has no effect
    /// on a given number of [`steps`](Self::steps).
    pub fn max_steps(mut self, max_steps: usize) -> Hmc {
        if let Engine::Length { length, .. } = self.0.engine {
            self.0.engine = Engine::Length { length, max_steps };
        }
        self
    }
}

macro_rules! gradient_samplers {
    ($($Kind:ident),*) => {$(
        /// The settings that [`Nuts`] and [`Hmc`] share.
        impl $Kind {
            /// Moves only these choices, and holds the rest fixed. By default it moves every continuous latent.
            pub fn on(mut self, selection: Selection) -> $Kind {
                self.0.selection = Some(selection);
                self
            }

            /// The form of the metric, and whether it is given or adapted; by default [`Metric::fisher`].
            pub fn metric(mut self, metric: Metric) -> $Kind {
                self.0.metric = metric;
                self
            }

            /// Uses this step size throughout, instead of adapting one. An adapted metric still scales it.
            pub fn step_size(mut self, step_size: f64) -> $Kind {
                self.0.step_size = Some(step_size);
                self
            }

            /// The mean acceptance probability for which warm-up tunes the step size, strictly between 0 and 1; by
            /// default 0.8. A higher one takes smaller steps, which diverge less.
            pub fn target_accept(mut self, target_accept: f64) -> $Kind {
                self.0.averaging.target_accept = target_accept;
                self
            }

            /// Dual averaging's γ, which is positive; by default 0.05. A larger one moves the step size less.
            pub fn gamma(mut self, gamma: f64) -> $Kind {
                self.0.averaging.gamma = gamma;
                self
            }

            /// Dual averaging's κ, above 0 and at most 1; by default 0.75. Iteration t enters the final step size with
            /// the weight t^−κ.
            pub fn kappa(mut self, kappa: f64) -> $Kind {
                self.0.averaging.kappa = kappa;
                self
            }

            /// Dual averaging's t₀, which is 0 or more; by default 10. A larger one damps the first iterations.
            pub fn t0(mut self, t0: f64) -> $Kind {
                self.0.averaging.t0 = t0;
                self
            }

            /// The rise in energy along a trajectory that counts as a divergence; by default 1,000.
            pub fn max_energy_error(mut self, max_energy_error: f64) -> $Kind {
                self.0.max_energy_error = max_energy_error;
                self
            }

            /// The iterations of warm-up `before` the windows that adapt the metric, in the `first` of them, and `after`
            /// them. Any may be 0, and together they must fit in warm-up. By default they are 0, 4 and 75 for
            /// [`Metric::fisher`], and 75, 25 and 50 for Stan's scheme, if those fit.
            pub fn windows(mut self, before: usize, first: usize, after: usize) -> $Kind {
                self.0.windows = Some([before, first, after]);
                self
            }
        }
    )*};
}

gradient_samplers!(Nuts, Hmc);

impl Gradient {
    fn new(engine: Engine) -> Gradient {
        let (metric, averaging) = (Metric::fisher(), Averaging::default());
        Gradient {
            engine,
            selection: None,
            metric,
            step_size: None,
            averaging,
            max_energy_error: 1000.0,
            windows: None,
        }
    }

    pub(super) fn name(&self) -> &'static str {
        if matches!(self.engine, Engine::Nuts { .. }) {
            "Nuts"
        } else {
            "Hmc"
        }
    }

    /// The sampler for a density with its gradient. If it `varies`, not all of its coordinates always exist.
    pub(super) fn tuner(&self, density: &Function, varies: bool, warmup: usize) -> Result<Tuner> {
        let Gradient { engine, step_size, averaging, max_energy_error, .. } = *self;
        let dimension = density.ty(density.body.params[0]).len();
        let windows = self.boundaries(warmup);
        let fisher = match self.metric.adaptation {
            Adaptation::Fisher { may_correct } if !windows.is_empty() => Some(match may_correct && !varies {
                true => Fisher::corrected(dimension, density.work()),
                false => Fisher::DIAGONAL,
            }),
            _ => None,
        };
        let form = if fisher.is_some_and(|it| it.reach == Reach::Dense) { Form::Dense } else { self.metric.form };
        let low_rank = self.metric.low_rank.clone().filter(|_| !varies).map(|[_, directions, core]| [directions, core]);
        let plan = Plan { engine, form, windows, step_size, averaging, max_energy_error };
        Ok(Tuner { plan, warmup, factor: self.metric.factor(dimension)?, low_rank, fisher, open_schedule: None })
    }

    /// Where the windows that adapt the metric begin and end.
    pub(super) fn boundaries(&self, warmup: usize) -> Vec<usize> {
        match self.metric.adaptation {
            Adaptation::Fixed => vec![],
            Adaptation::Stan => {
                self.windows.map_or_else(|| windows::boundaries(warmup), |it| windows::doubling(warmup, it))
            }
            Adaptation::Fisher { .. } => {
                windows::gradual(warmup, self.windows.unwrap_or_else(|| windows::early(warmup)))
            }
        }
    }

    /// Checks all but the metric, which needs the model.
    pub(super) fn validate(&self, warmup: usize) -> Result<()> {
        match self.engine {
            Engine::Nuts { max_depth } => check_count("max_depth", max_depth, 1, DEPTH_LIMIT)?,
            Engine::Steps { steps } => check_count("steps", steps, 1, STEPS_LIMIT)?,
            Engine::Length { length, max_steps } => {
                check_positive("trajectory_length", length)?;
                check_count("max_steps", max_steps, 1, STEPS_LIMIT)?;
            }
        }
        let Averaging { target_accept, gamma, kappa, t0 } = self.averaging;
        check("target_accept", target_accept, target_accept > 0.0 && target_accept < 1.0, "strictly between 0 and 1")?;
        check_positive("gamma", gamma)?;
        check("kappa", kappa, kappa > 0.0 && kappa <= 1.0, "above 0 and at most 1")?;
        check("t0", t0, t0 >= 0.0 && t0.is_finite(), "finite and not negative")?;
        check_positive("max_energy_error", self.max_energy_error)?;
        self.step_size.map_or(Ok(()), |step_size| check_positive("step_size", step_size))?;
        let lengths = self.windows.unwrap_or_default();
        let fits = lengths.into_iter().fold(0, usize::saturating_add) <= warmup;
        check("windows", lengths, fits, &format!("no longer in all than `warmup`, which is {warmup}"))
    }
}
