//! Simulation-based calibration (Talts et al. 2018; Modrák et al. 2023).
//!
//! If θ comes from the prior and y from the model given θ, then θ is a draw from the posterior of y. So any function of θ
//! and y has a uniform rank among its values at independent draws from that posterior. Draws from the prior pass this for
//! every function of θ alone, which is why the log-likelihood is ranked too.

mod inferred;
mod ranks;
mod simulator;
mod study;
mod uniformity;
mod verdict;

use std::fmt;

pub use inferred::Inferred;
use simulator::Simulator;
pub use study::Simulation;
use study::{Inference, Study};
pub use verdict::Calibration;

use crate::infer::check_count;
use crate::ir::Location;
use crate::{CompiledModel, Error, ErrorKind, Infer, Model, Nuts, Result, Sampler, Selection};

/// With fewer, only the grossest fault could show.
const MIN_SIMULATIONS: usize = 20;
/// Past this, the little correlation that thinning leaves would show as a fault.
const MAX_SIMULATIONS: usize = 10_000;
const MAX_DRAWS: usize = 1_000_000_000;
const MAX_THREADS: usize = 10_000;
/// Of all simulations together.
const MAX_NUMBERS: usize = 1 << 30;

impl<F: Fn() -> R, R> Model<F> {
    /// Sets up simulation-based calibration, which tests whether an inference draws from this model's posterior.
    ///
    /// Each simulation runs the model, fits it to the choices that `data` selects, and ranks the true value of every other
    /// choice, of every record and of the log-likelihood among the draws. Right draws give uniform ranks.
    #[track_caller]
    pub fn calibrate(&self, data: Selection) -> Calibrate<'_, F> {
        let settings = Settings {
            simulations: 200,
            draws: 1000,
            max_draws: None,
            level: 0.01,
            seed: rand::random::<u32>().into(),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            progress: true,
        };
        Calibrate { model: self, data, sampler: None, warmup: None, settings, location: std::panic::Location::caller() }
    }
}

/// The settings of a calibration, from [`Model::calibrate`].
#[must_use = "nothing is simulated until `run` or `run_with` is called"]
pub struct Calibrate<'a, F> {
    model: &'a Model<F>,
    data: Selection,
    sampler: Option<Sampler<'a>>,
    warmup: Option<usize>,
    settings: Settings,
    location: Location,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    simulations: usize,
    draws: usize,
    max_draws: Option<usize>,
    level: f64,
    seed: u64,
    threads: usize,
    progress: bool,
}

impl<'a, F: Fn() -> R, R> Calibrate<'a, F> {
    /// The number of data sets, from 20 to 10,000; by default 200. Four times as many show half as large a fault.
    pub fn simulations(mut self, count: usize) -> Self {
        self.settings.simulations = count;
        self
    }

    /// As [`Infer::sampler`], for [`run`](Self::run).
    pub fn sampler<'s: 'a>(mut self, sampler: impl Into<Sampler<'s>>) -> Self {
        self.sampler = Some(sampler.into());
        self
    }

    /// As [`Infer::warmup`], for [`run`](Self::run).
    pub fn warmup(mut self, iterations: usize) -> Self {
        self.warmup = Some(iterations);
        self
    }

    /// The draws of the first fit to each data set, from 100 up; by default 1,000.
    pub fn draws(mut self, draws: usize) -> Self {
        self.settings.draws = draws;
        self
    }

    /// A fit with an effective size below 100 is made again with more draws, up to this many; by default 100,000, or
    /// `draws` if that is more.
    pub fn max_draws(mut self, draws: usize) -> Self {
        self.settings.max_draws = Some(draws);
        self
    }

    /// The chance at most that a right inference fails, in all the quantities together; by default 0.01.
    pub fn level(mut self, level: f64) -> Self {
        self.settings.level = level;
        self
    }

    /// Makes the result repeatable. By default the seed is random, and the verdict gives it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// The most simulations to run at once; by default one for each core. It does not change the result.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads;
        self
    }

    /// Whether to show a progress bar when standard error is a terminal, as is the default.
    pub fn progress(mut self, show: bool) -> Self {
        self.settings.progress = show;
        self
    }

    /// Calibrates [`infer!`](crate::infer) on this model, with one chain for each fit.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the model has a `factor!` or a site that cannot be drawn, or a draw from it fails. An
    /// error of a fit ends the run if it concerns a setting, an address, a shape or something unsupported, or if every fit
    /// has one. Otherwise it is among the [`failures`](Calibration::failures).
    #[track_caller]
    pub fn run(self) -> Result<Calibration>
    where
        F: Sync,
    {
        let sampler = self.sampler.clone().unwrap_or_else(|| Nuts::new().into());
        let infer = Infer::new(self.model).sampler(sampler).chains(1).progress(false);
        let infer = if let Some(warmup) = self.warmup { infer.warmup(warmup) } else { infer };
        self.study(&|simulation| {
            let infer = infer.clone().given(simulation.given().clone()).draws(simulation.draws());
            infer.seed(simulation.seed()).run().map(Inferred::from)
        })
    }

    /// Calibrates any inference: `infer!` with other settings or on another model, importance sampling, a particle filter,
    /// moves by hand, or an approximation. Its draws are matched to this model's choices and records by address.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run); if `sampler` or `warmup` is set, which would have no effect; and if the draws have none
    /// of this model's addresses, or another shape at one.
    pub fn run_with<T: Into<Inferred>>(
        self,
        inference: impl Fn(&Simulation) -> Result<T> + Sync,
    ) -> Result<Calibration> {
        if self.sampler.is_some() || self.warmup.is_some() {
            let message = "`sampler` and `warmup` are for `run`; with `run_with`, set them in its function";
            return Err(Error::new(ErrorKind::Setting, message).at(self.location));
        }
        self.study(&|simulation| inference(simulation).map(T::into))
    }

    fn study(&self, inference: Inference) -> Result<Calibration> {
        let model = self.settings.validate().and_then(|()| self.model.compile());
        model
            .and_then(|model| calibrate(model, &self.data, inference, self.settings))
            .map_err(|it| it.at(self.location))
    }
}

fn calibrate(model: CompiledModel, data: &Selection, inference: Inference, settings: Settings) -> Result<Calibration> {
    let simulator = Simulator::new(model, data, MAX_NUMBERS / settings.simulations)?;
    let outcomes = Study { simulator: &simulator, inference, settings }.run()?;
    Calibration::new(outcomes, |place| simulator.name(place), settings)
}

impl Settings {
    fn cap(&self) -> usize {
        self.max_draws.unwrap_or(self.draws.max(100_000))
    }

    fn validate(&self) -> Result<()> {
        check_count("simulations", self.simulations, MIN_SIMULATIONS, MAX_SIMULATIONS)?;
        check_count("draws", self.draws, ranks::MIN_ESS as usize, MAX_DRAWS)?;
        check_count("max_draws", self.cap(), self.draws, MAX_DRAWS)?;
        check_count("threads", self.threads, 1, MAX_THREADS)?;
        if self.level > 0.0 && self.level < 1.0 {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Setting,
            format!("`level` must be strictly between 0 and 1, but is {:?}", self.level),
        ))
    }
}

impl<F> fmt::Debug for Calibrate<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Calibrate");
        fields.field("model", self.model).field("data", &self.data).field("sampler", &self.sampler);
        fields.field("warmup", &self.warmup).field("settings", &self.settings).finish_non_exhaustive()
    }
}
