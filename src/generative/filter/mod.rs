//! The particle filter. A step is traced and compiled once, and the filter holds only the latest one.

mod builder;
mod cloud;
mod input;
mod stage;

use std::borrow::Borrow;
use std::fmt;

use ndarray::ArrayD;
use rand::{Rng, RngExt};

use super::weights::Weights;
use crate::ir::{Tensor, Type};
use crate::lang::hooks::Leaves;
use crate::lang::with_nodes;
use crate::model::{argument, Program};
use crate::{Choices, Error, ErrorKind, Result, Traced};
pub use builder::ParticleFilterBuilder;
use builder::{Body, Settings};
use cloud::Cloud;
pub use input::StepInput;
use stage::Stage;

/// Weighted particles that follow a hidden state through a series of observations, made by
/// [`builder`](Self::builder). `S` is the state, and `I` is what each step is given besides.
///
/// A step's time and memory do not grow with the series. A step that fails leaves the filter as it was.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn first() -> Real {
///     sample!("x", Normal::new(0.0, 1.0))
/// }
///
/// #[gen]
/// fn drift(x: Real, gap: Real) -> Real {
///     let x = sample!("x", Normal::new(x, gap.sqrt()));
///     sample!("y", Normal::new(x, 0.5));
///     x
/// }
///
/// let rng = &mut genjit::rand::rng();
/// let mut filter = ParticleFilter::builder(first(), drift).particles(2000).start(&choices! {}, rng)?;
/// for (gap, y) in [(1.0, 0.3), (0.5, 0.9), (2.0, 1.4)] {
///     filter.step(gap, &choices! { "y": y }, rng)?;
///     println!("x is about {}", filter.mean("x")?);
/// }
/// # Ok::<(), genjit::Error>(())
/// ```
pub struct ParticleFilter<'a, S, I> {
    settings: Settings<'a, S, I>,
    /// What the first model returned, for its structure alone.
    template: S,
    /// Compiled by the first step, which gives the shapes of the input.
    stage: Option<Stage>,
    cloud: Cloud,
    weights: Weights,
    log_marginal_likelihood: f64,
    steps: usize,
}

impl<S: Traced, I: Traced> ParticleFilter<'_, S, I> {
    /// Moves each particle through the step model, and weighs it by the observations. A site that is not observed is
    /// drawn. Before that, the particles are resampled and rejuvenated if too few are effective.
    ///
    /// Only the first step compiles anything.
    ///
    /// # Errors
    ///
    /// As for [`generate`](crate::CompiledModel::generate); if the observations are impossible in every particle; if the
    /// step changes the state's shape; and if the input has another shape than at the first step.
    #[track_caller]
    pub fn step(&mut self, input: impl StepInput<I>, given: &Choices, rng: &mut (impl Rng + ?Sized)) -> Result<()> {
        let location = std::panic::Location::caller();
        let (offset, keys) = (rng.random(), rng.random());
        input::arrays(&input).and_then(|input| self.advance(input, given, offset, keys)).map_err(|error| {
            let kind = error.kind();
            error.reworded(kind, |message| format!("in step {}, {message}", self.steps + 1)).at(location)
        })
    }

    /// Takes a [`step`](Self::step) for each input with its observations.
    ///
    /// # Errors
    ///
    /// If a step fails. The filter has then taken those before it.
    #[track_caller]
    pub fn run(
        &mut self,
        series: impl IntoIterator<Item = (impl StepInput<I>, impl Borrow<Choices>)>,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<()> {
        for (input, given) in series {
            self.step(input, given.borrow(), rng)?;
        }
        Ok(())
    }

    fn advance(&mut self, input: Vec<Tensor>, given: &Choices, offset: f64, keys: [u64; 3]) -> Result<()> {
        let types: Vec<Type> = input.iter().map(|array| array.ty().clone()).collect();
        match &self.stage {
            Some(stage) if stage.input == types => {}
            Some(stage) if self.steps > 0 => {
                let (found, first) = (listed(&types), listed(&stage.input));
                let message = format!("the input is {found}, but the first step had {first}, and shapes are fixed");
                return Err(Error::new(ErrorKind::Shape, message));
            }
            _ => self.stage = Some(self.compile(types)?),
        }
        let stage = self.stage.as_mut().expect("the step is compiled");

        let count = self.settings.particles;
        let resamples = self.weights.effective_size() < self.settings.threshold * count as f64;
        let ancestors = if resamples { self.weights.systematic(offset) } else { self.weights.possible_stand_ins() };
        let state = match self.settings.rejuvenation {
            Some((_, moves)) if resamples && self.steps > 0 => {
                stage.rejuvenate(&self.cloud, &ancestors, moves, keys[0])?
            }
            _ => self.cloud.state_of(&ancestors),
        };
        let (cloud, increments) = stage.extend(&state, input, given, [keys[1], keys[2]])?;
        let (weights, log_ratio) =
            if resamples { Weights::new(increments)? } else { self.weights.times(increments)? };
        (self.cloud, self.weights) = (cloud, weights);
        self.log_marginal_likelihood += log_ratio;
        self.steps += 1;
        Ok(())
    }

    fn compile(&self, input: Vec<Type>) -> Result<Stage> {
        let state = self.cloud.state_types();
        let program = |body: &Body<S, I>, finish: &dyn Fn(Leaves) -> Vec<_>| {
            Program::tracing("step", self.settings.location, &|| {
                let nodes: Vec<_> = state.iter().chain(&input).enumerate().map(|(k, ty)| argument(k, ty)).collect();
                let (own, given) = nodes.split_at(state.len());
                finish(body(with_nodes(&self.template, own), with_nodes(&I::poisoned(), given)))
            })
        };
        let step = program(&self.settings.step, &|next| {
            let types: Vec<Type> = next.nodes.iter().map(|node| node.ty()).collect();
            let lengths = Leaves::of(&self.template).lengths;
            let (from, to) = match (types == state, next.lengths == lengths) {
                (true, true) => return next.nodes,
                (true, false) => (format!("`Vec`s of lengths {lengths:?}"), format!("{:?}", next.lengths)),
                (false, _) => (listed(&state), listed(&types)),
            };
            let message = format!("the state changes from {from} to {to}, but it must keep the first model's shapes");
            vec![crate::ir::trace::fail(Error::new(ErrorKind::Shape, message))]
        })?;
        let proposal = self.settings.proposal.as_ref().map(|body| program(body, &|_| vec![])).transpose()?;
        let selection = self.settings.rejuvenation.as_ref().map(|(selection, _)| selection);
        Stage::new(step, proposal, selection, [state, input], self.settings.particles)
    }
}

fn listed(types: &[Type]) -> String {
    match types {
        [ty] => ty.to_string(),
        _ => format!("({})", types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")),
    }
}

impl<S, I> ParticleFilter<'_, S, I> {
    /// How many steps have been taken, after the first model.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The logarithm of an unbiased estimate of the density of all the observations so far.
    pub fn log_marginal_likelihood(&self) -> f64 {
        self.log_marginal_likelihood
    }

    /// The effective number of particles, 1 / Σ w². Where it is small, no estimate can be trusted.
    pub fn effective_size(&self) -> f64 {
        self.weights.effective_size()
    }

    /// A weight for each particle. They sum to 1.
    pub fn weights(&self) -> &[f64] {
        self.weights.normalised()
    }

    /// The particles' states: an array for each `Real`, `Int` or `Bool` in the state, in order, whose first axis counts
    /// the particles.
    pub fn states(&self) -> Vec<ArrayD<f64>> {
        self.cloud.states()
    }

    /// A choice or a record of the latest step, such as `"x"` or `"m[1]"`, with a first axis that counts the particles.
    /// An entry that a particle did not reach is NaN.
    ///
    /// # Errors
    ///
    /// If the latest step's model has no such choice or record.
    pub fn get(&self, address: &str) -> Result<ArrayD<f64>> {
        Ok(self.cloud.get(address)?.mapv(|value| value.unwrap_or(f64::NAN)))
    }

    /// The weighted mean of the number at an address of the latest step.
    ///
    /// # Errors
    ///
    /// As for [`get`](Self::get), if the address holds an array, and if a particle that has weight did not reach it.
    pub fn mean(&self, address: &str) -> Result<f64> {
        let values = self.cloud.get(address)?;
        if values.ndim() > 1 {
            let message = format!("this has shape {:?}; name one element, or use `get`", &values.shape()[1..]);
            return Err(Error::new(ErrorKind::Shape, message).for_address(address));
        }
        let absent = || Error::new(ErrorKind::Address, "some particles did not reach it; use `get`");
        self.weights.mean(|particle| values[particle].ok_or_else(|| absent().for_address(address)))
    }
}

impl<S, I> fmt::Debug for ParticleFilter<'_, S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParticleFilter")
            .field("particles", &self.settings.particles)
            .field("steps", &self.steps)
            .field("effective_size", &self.effective_size())
            .field("log_marginal_likelihood", &self.log_marginal_likelihood)
            .finish_non_exhaustive()
    }
}
