//! The settings of a fit.

use std::borrow::Cow;
use std::fmt;
use std::time::Instant;

use super::{driver, Nuts};
use crate::ir::Location;
use crate::model::Target;
use crate::{Choices, Error, ErrorKind, Fit, Model, Result};

const MAX_CHAINS: usize = 10_000;
const MAX_ITERATIONS: usize = 1_000_000_000;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub chains: usize,
    pub threads: Option<usize>,
    pub warmup: usize,
    pub draws: usize,
    pub seed: Option<u64>,
    pub nuts: Nuts,
    pub progress: bool,
    pub location: Location,
}

impl Settings {
    fn validate(&self) -> Result<()> {
        let counts = [
            ("chains", self.chains, 1..=MAX_CHAINS),
            ("threads", self.threads.unwrap_or(1), 1..=MAX_CHAINS),
            ("warmup", self.warmup, 0..=MAX_ITERATIONS),
            ("draws", self.draws, 0..=MAX_ITERATIONS),
        ];
        match counts.into_iter().find(|(_, count, allowed)| !allowed.contains(count)) {
            Some((name, count, allowed)) => {
                let message = format!("`{name}` must be from {} to {}, but is {count}", allowed.start(), allowed.end());
                Err(Error::new(ErrorKind::Setting, message))
            }
            None => self.nuts.validate(),
        }
    }
}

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
    model: &'a Model<F>,
    given: Cow<'a, Choices>,
    settings: Settings,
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
            seed: None,
            nuts: Nuts::new(),
            progress: true,
            location,
        };
        Infer { model, given: Cow::Owned(Choices::new()), settings }
    }

    /// The observations, as [`Choices`] or a reference to them. Every other site is sampled.
    pub fn given(mut self, observations: impl Into<Cow<'a, Choices>>) -> Self {
        self.given = observations.into();
        self
    }

    /// The number of chains, from 1 to 10,000.
    pub fn chains(mut self, chains: usize) -> Self {
        self.settings.chains = chains;
        self
    }

    /// The most chains to run at once; by default one for each core. It does not change the draws.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = Some(threads);
        self
    }

    /// The iterations with which each chain tunes the sampler. They are not kept.
    pub fn warmup(mut self, iterations: usize) -> Self {
        self.settings.warmup = iterations;
        self
    }

    /// The draws to keep from each chain.
    pub fn draws(mut self, draws: usize) -> Self {
        self.settings.draws = draws;
        self
    }

    /// Makes the fit repeatable: on one kind of processor, a chain depends only on the seed and its number.
    /// By default the seed is random, and [`Fit::seed`] gives it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// The sampler and its settings.
    pub fn sampler(mut self, sampler: Nuts) -> Self {
        self.settings.nuts = sampler;
        self
    }

    /// Whether to show progress bars when standard error is a terminal, as is the default. Elsewhere nothing is printed.
    pub fn progress(mut self, show: bool) -> Self {
        self.settings.progress = show;
        self
    }

    /// Traces and compiles the model, and samples it.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, the model or its observations are at fault, or no starting point is found.
    pub fn run(&self) -> Result<Fit> {
        let began = Instant::now();
        let target = self.settings.validate().and_then(|()| Target::new(self.model, &self.given));
        target
            .and_then(|target| driver::sample(&target, &self.settings, began))
            .map_err(|error| error.at(self.settings.location))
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
