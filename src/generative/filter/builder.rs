//! The settings of a particle filter, and its start.

use std::cell::Cell;
use std::fmt;

use rand::{Rng, RngExt};

use super::stage::Stage;
use super::ParticleFilter;
use crate::generative::weights::Weights;
use crate::ir::Location;
use crate::lang::hooks::Leaves;
use crate::lang::nodes_of;
use crate::model::Program;
use crate::{Choices, Error, ErrorKind, Model, Result, Selection, Traced};

pub(super) const MAX_MOVES: usize = 1_000_000;

/// Traces a model of a state and an input, and gives the arrays of its result.
pub(super) type Body<'a, S, I> = Box<dyn Fn(S, I) -> Leaves + Send + 'a>;

pub(super) struct Settings<'a, S, I> {
    pub step: Body<'a, S, I>,
    pub proposal: Option<Body<'a, S, I>>,
    pub particles: usize,
    pub threshold: f64,
    /// What moves, and how many times.
    pub rejuvenation: Option<(Selection, usize)>,
    pub location: Location,
}

/// The settings of a [`ParticleFilter`] that has not started.
#[must_use = "a filter does nothing until `start`"]
pub struct ParticleFilterBuilder<'a, S, I> {
    /// The first model, and what it returned.
    first: Result<(Program, S)>,
    settings: Settings<'a, S, I>,
}

impl<'a, S: Traced, I: Traced> ParticleFilter<'a, S, I> {
    /// A filter whose particles start as runs of `first`, which returns the state. `step` makes the model that leads from
    /// a state to the next, given that step's [input](super::StepInput). For a step without one, write
    /// `|state, ()| model(state)`.
    #[track_caller]
    pub fn builder<F: Fn() -> S + 'a>(
        first: Model<impl Fn() -> S>,
        step: impl Fn(S, I) -> Model<F> + Send + 'a,
    ) -> ParticleFilterBuilder<'a, S, I> {
        let (location, returned) = (std::panic::Location::caller(), Cell::new(None));
        let program = Program::tracing("first", location, &|| {
            let state = first.call();
            let nodes = nodes_of(&state);
            returned.set(Some(state));
            nodes
        });
        let first = program.map(|program| (program, returned.take().expect("the model returned")));
        let step: Body<S, I> = Box::new(move |state, input| Leaves::of(&step(state, input).call()));
        let settings = Settings { step, proposal: None, particles: 1000, threshold: 0.5, rejuvenation: None, location };
        ParticleFilterBuilder { first, settings }
    }
}

impl<'a, S: Traced, I: Traced> ParticleFilterBuilder<'a, S, I> {
    /// How many particles there are. The default is 1000.
    pub fn particles(mut self, count: usize) -> Self {
        self.settings.particles = count;
        self
    }

    /// A step begins by systematic resampling if the effective number of particles is under this share of them. The
    /// default is 0.5, and 0 means never.
    pub fn resample_below(mut self, share: f64) -> Self {
        self.settings.threshold = share;
        self
    }

    /// After each resampling, every particle makes this many [`mh`](crate::CompiledModel::mh) moves on these choices of
    /// its latest step. What that step observed never moves, even if it is selected, and nor do the first model's choices.
    pub fn rejuvenate(mut self, selection: Selection, moves: usize) -> Self {
        self.settings.rejuvenation = Some((selection, moves));
        self
    }

    /// Draws some of the step's choices from this model, which gives them the same addresses. To let it see an
    /// observation, put that in the input too.
    ///
    /// It must be able to draw whatever the step can, and must stay inside the step's supports.
    pub fn proposal<F: Fn() -> R + 'a, R: 'a>(mut self, proposal: impl Fn(S, I) -> Model<F> + Send + 'a) -> Self {
        self.settings.proposal = Some(Box::new(move |state, input| {
            proposal(state, input).call();
            Leaves::default()
        }));
        self
    }

    /// Draws the particles from the first model, and weighs them by its observations.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, and as for [`importance`](crate::CompiledModel::importance).
    #[track_caller]
    pub fn start(self, given: &Choices, rng: &mut (impl Rng + ?Sized)) -> Result<ParticleFilter<'a, S, I>> {
        let location = std::panic::Location::caller();
        self.start_with(given, rng.random()).map_err(|error| error.at(location))
    }

    fn start_with(self, given: &Choices, keys: [u64; 2]) -> Result<ParticleFilter<'a, S, I>> {
        let (settings, (program, template)) = (self.settings, self.first?);
        settings.check()?;
        let mut stage = Stage::new(program, None, None, [vec![], vec![]], settings.particles)?;
        let (cloud, log_weights) = stage.extend(&[], vec![], given, keys)?;
        let (weights, log_marginal_likelihood) = Weights::new(log_weights)?;
        Ok(ParticleFilter { settings, template, stage: None, cloud, weights, log_marginal_likelihood, steps: 0 })
    }
}

impl<S, I> Settings<'_, S, I> {
    fn check(&self) -> Result<()> {
        let message = match self.rejuvenation {
            _ if self.particles == 0 => "a particle filter needs at least 1 particle, not 0".to_owned(),
            _ if !(0.0..=1.0).contains(&self.threshold) => {
                format!("`resample_below` is a share of the particles, from 0 to 1, not {}", self.threshold)
            }
            Some((_, moves)) if !(1..=MAX_MOVES).contains(&moves) => {
                format!("`rejuvenate` makes from 1 to {MAX_MOVES} moves, not {moves}")
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Setting, message))
    }
}

impl<S, I> fmt::Debug for ParticleFilterBuilder<'_, S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParticleFilterBuilder")
            .field("particles", &self.settings.particles)
            .field("resample_below", &self.settings.threshold)
            .field("rejuvenate", &self.settings.rejuvenation)
            .finish_non_exhaustive()
    }
}
