//! The builder behind `infer!`.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::driver::{self, Ended, Goal};
use super::kept::{least_row_len, require_room};
use super::moves::Composed;
use super::progress::Listener;
use super::sampler::Recipe;
use super::scheme::Scheme;
use super::settings::Settings;
use super::whole::Whole;
use super::{Cancel, Nuts, Progress, Sampler};
use crate::model::{Program, Target};
use crate::optimize::journal::without;
use crate::{Choices, Fit, Model, Result};

/// Sets up MCMC on a model. [`infer!`](crate::infer) is the short way to write it.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn counts(n: usize) {
///     let rate = sample!("rate", Gamma::new(2.0, 1.0));
///     sample!("k", Poisson::new(rate).iid(n));
/// }
///
/// let (model, observed) = (counts(3), choices! { "k": [4, 0, 3] });
/// let fit = Infer::new(&model).given(&observed).chains(2).draws(500).seed(7).run()?;
/// assert_eq!(fit.draws("rate")?.shape(), [2, 500]);
/// # Ok::<(), genjit::Error>(())
/// ```
#[must_use = "nothing is sampled until `run` is called"]
pub struct Infer<'a, F> {
    pub(super) model: &'a Model<F>,
    pub(super) given: Cow<'a, Choices>,
    pub(super) settings: Settings<'a>,
}

impl<'a, F: Fn() -> R, R> Infer<'a, F> {
    /// Four chains of NUTS, each with 1,000 iterations of warm-up and 1,000 draws, and nothing observed.
    #[track_caller]
    pub fn new(model: &'a Model<F>) -> Self {
        let location = std::panic::Location::caller();
        let settings = Settings {
            chains: 4,
            threads: None,
            warmup: 1000,
            draws: 1000,
            thin: 1,
            keeps_warmup: false,
            keep: None,
            seed: None,
            sampler: Nuts::new().into(),
            start: None,
            checkpoint: None,
            resume: None,
            checkpoint_every: None,
            progress: true,
            on_progress: None,
            cancel: None,
            time_limit: None,
            debug: false,
            location,
        };
        Infer { model, given: Cow::Owned(Choices::new()), settings }
    }

    /// The observations, as [`Choices`] or a reference to them. Every other site is sampled. A later call replaces them;
    /// [`Choices::merge`] joins two sets.
    pub fn given(mut self, observations: impl Into<Cow<'a, Choices>>) -> Self {
        self.given = observations.into();
        self
    }

    /// The number of chains, from 1 to 10,000.
    pub fn chains(mut self, chains: usize) -> Self {
        self.settings.chains = chains;
        self
    }

    /// The most chains to run at once; by default one for each core. It does not change the draws. Inside a
    /// `rayon` pool the chains run on that pool's threads.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = Some(threads);
        self
    }

    /// The iterations with which each chain tunes the sampler.
    pub fn warmup(mut self, iterations: usize) -> Self {
        self.settings.warmup = iterations;
        self
    }

    /// The iterations of each chain after warm-up. All are kept, unless they are [thinned](Self::thin).
    pub fn draws(mut self, draws: usize) -> Self {
        self.settings.draws = draws;
        self
    }

    /// Keeps only the first of every `thin` iterations. The totals of divergences and of limits still count them all.
    pub fn thin(mut self, thin: usize) -> Self {
        self.settings.thin = thin;
        self
    }

    /// Whether to keep the iterations of warm-up too, for [`Fit::warmup_draws`] and the CSV files; by default not.
    pub fn keep_warmup(mut self, keep: bool) -> Self {
        self.settings.keeps_warmup = keep;
        self
    }

    /// Keeps the draws of these addresses only, and the sampler's statistics. Each is a whole sampled or recorded value, or
    /// a nested model. It does not change the draws, but the diagnostics see only what is kept.
    pub fn keep(mut self, addresses: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.settings.keep = Some(addresses.into_iter().map(|address| address.as_ref().to_owned()).collect());
        self
    }

    /// The values at which every chain starts, for some or all of the sampled sites or their elements.
    pub fn start(mut self, values: impl Into<Cow<'a, Choices>>) -> Self {
        self.settings.start = Some(values.into().into_owned());
        self
    }

    /// Makes the fit repeatable: on one kind of processor, a chain depends only on the seed and its number.
    /// By default the seed is random, and [`Fit::seed`] gives it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// The sampler and its settings: one kernel, such as [`Nuts`], or a composition of them.
    pub fn sampler<'s: 'a>(mut self, sampler: impl Into<Sampler<'s>>) -> Self {
        self.settings.sampler = sampler.into();
        self
    }

    /// Saves each chain with its draws to a folder, as it starts and as it stops. The folder must hold no earlier run.
    pub fn checkpoint(mut self, dir: impl Into<PathBuf>) -> Self {
        self.settings.checkpoint = Some(dir.into());
        self
    }

    /// Also saves each chain after every so many iterations, so that a run that is killed loses no more than these.
    pub fn checkpoint_every(mut self, iterations: usize) -> Self {
        self.settings.checkpoint_every = Some(iterations);
        self
    }

    /// Goes on with the run that was saved to a folder, and saves there in turn. The fit holds the earlier draws too,
    /// and is that of an unbroken run.
    ///
    /// The model, the data and the settings must be as they were, but `draws` and `chains` may be more, and the seed
    /// may be left out.
    pub fn resume(mut self, dir: impl Into<PathBuf>) -> Self {
        self.settings.resume = Some(dir.into());
        self
    }

    /// Whether to print a line to standard error after each iteration of each chain, in place of the progress bars. It
    /// has the statistics and the state of the sampler. It does not change the draws.
    pub fn debug(mut self, print: bool) -> Self {
        self.settings.debug = print;
        self
    }

    /// Whether to show progress bars when standard error is a terminal, as is the default. Elsewhere nothing is printed.
    pub fn progress(mut self, show: bool) -> Self {
        self.settings.progress = show;
        self
    }

    /// Calls `listener` with what the bars show: as each chain begins, at least every 256 iterations, and as it ends.
    ///
    /// It runs on the chain's thread, which waits for it. If it panics, that chain fails and the others go on.
    pub fn on_progress(mut self, listener: impl Fn(&Progress) + Send + Sync + 'a) -> Self {
        self.settings.on_progress = Some(Listener(Arc::new(listener)));
        self
    }

    /// Stops the chains when this token is cancelled. The fit then has the draws so far, and is not
    /// [complete](Fit::is_complete).
    pub fn cancel(mut self, token: &Cancel) -> Self {
        self.settings.cancel = Some(token.clone());
        self
    }

    /// Stops the chains, as [`cancel`](Self::cancel) does, this long after `run` is called.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.settings.time_limit = Some(limit);
        self
    }

    /// Traces and compiles the model, and samples it.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the model or its observations are at fault, no starting point is found, or a
    /// checkpoint cannot be saved or resumed. If one chain fails the others go on, and their draws are in
    /// [`Error::partial_fit`](crate::Error::partial_fit).
    pub fn run(self) -> Result<Fit> {
        self.drive(Goal::Fit, Ended::into_fit)
    }

    /// Writes the draws to `chain-1.csv`, `chain-2.csv`, ... as they are made, and holds none in memory. The files are
    /// those of [`Fit::write_csv`], and the folder must have none yet. Gives each chain's last [`Progress`].
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run). A folder that cannot be written is found before any sampling. If a write fails later,
    /// all chains stop, the files end with a whole row, and the draws that they lack are in
    /// [`Error::partial_fit`](crate::Error::partial_fit).
    pub fn run_to_csv(self, dir: impl AsRef<Path>) -> Result<Vec<Progress>> {
        self.drive(Goal::Csv(dir.as_ref()), Ended::into_progress)
    }

    /// Runs each chain until it has made this many iterations in all, warm-up included, or has finished. It is then
    /// saved for [`resume`](Self::resume). Gives each chain's last [`Progress`].
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if there is no folder to save to.
    pub fn run_until(self, iterations: usize) -> Result<Vec<Progress>> {
        self.drive(Goal::Until(iterations), Ended::into_progress)
    }

    fn drive<T>(&self, goal: Goal, take: fn(Ended) -> Result<T>) -> Result<T> {
        let (began, settings) = (Instant::now(), &self.settings);
        let scheme = settings.validate(goal).and_then(|()| bind(Program::of(self.model)?, &self.given, settings, goal));
        let ended = scheme.and_then(|scheme| driver::run(&*scheme, settings, goal, began));
        ended.and_then(take).map_err(|error| error.at(settings.location))
    }
}

fn bind(program: Program, given: &Choices, settings: &Settings, goal: Goal) -> Result<Box<dyn Scheme>> {
    if !matches!(goal, Goal::Csv(_)) {
        require_room(settings, least_row_len(&program, given, settings.keep.as_deref()))?;
    }
    without(program.switched_off, || {
        Ok(match &settings.sampler.0 {
            Recipe::Gradient(sampler) if sampler.selection.is_none() => {
                Box::new(Whole::new(Target::of(program, given)?, sampler, settings)?) as Box<dyn Scheme>
            }
            _ => Box::new(Composed::new(program, given, settings)?),
        })
    })
}

impl<F> Clone for Infer<'_, F> {
    fn clone(&self) -> Self {
        Infer { model: self.model, given: self.given.clone(), settings: self.settings.clone() }
    }
}

impl<F> fmt::Debug for Infer<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Infer").field("model", self.model).field("settings", &self.settings).finish_non_exhaustive()
    }
}

impl From<Choices> for Cow<'_, Choices> {
    fn from(choices: Choices) -> Self {
        Cow::Owned(choices)
    }
}

impl<'a> From<&'a Choices> for Cow<'a, Choices> {
    fn from(choices: &'a Choices) -> Self {
        Cow::Borrowed(choices)
    }
}
