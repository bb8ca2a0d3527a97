//! NUTS or HMC alone on all the latents, whose chain never leaves the unconstrained scale.

use std::sync::OnceLock;

use rand::RngExt;

use super::chain::TracedChain;
use super::explainer::Explainer;
use super::gradient::Gradient;
use super::hamiltonian::Potential;
use super::running::Running;
use super::scheme::{nothing_to_sample, Scheme};
use super::settings::Settings;
use super::start::{first_start, unusable, Source};
use super::tuner::{Tuner, POSITION, STEP_SIZE};
use crate::backend::Compiled;
use crate::ir::random::Stream;
use crate::ir::{interpret, Function, Shared, Tensor};
use crate::model::{Program, Target, Variable};
use crate::optimize::{log_density_with_gradient, optimize};
use crate::posterior::Chain;
use crate::{Error, ErrorKind, Result};

/// The results of a chunk that follow its rows.
const LOG_DENSITY: usize = 1;
const GRADIENT: usize = 2;
const REJECTED: usize = 3;

pub(super) struct Whole {
    target: Target,
    traced: TracedChain,
    /// Puts the user's starting values into a candidate.
    with_start: Option<Function>,
    /// These two are compiled only if they are needed.
    prior: OnceLock<Result<Compiled>>,
    outputs: OnceLock<Result<Compiled>>,
    explainer: Explainer,
}

/// What is wrong with a candidate for the starting point.
enum Flaw {
    OutsideSupport(Error),
    Density(Tensor),
    Gradient { position: Tensor, coordinate: usize, value: f64 },
}

impl Whole {
    pub(super) fn new(target: Target, sampler: &Gradient, settings: &Settings) -> Result<Whole> {
        let potential = Potential::new(Shared::new(log_density_with_gradient(&target.log_density)?));
        if target.dimension == 0 {
            return Err(nothing_to_sample());
        }
        let tuner = sampler.tuner(&potential.function, false, settings.warmup)?;
        let with_start =
            settings.start.as_ref().map(|start| optimize(&target.starting_at(start)?)).transpose().map_err(unusable)?;
        let traced =
            TracedChain { potential, outputs: optimize(&target.outputs()?)?, tuner, location: settings.location };
        Ok(Whole {
            target,
            traced,
            with_start,
            prior: OnceLock::new(),
            outputs: OnceLock::new(),
            explainer: Explainer::default(),
        })
    }

    fn candidate(&self, source: Source, key: u64, stream: u64) -> Option<Tensor> {
        let dimension = self.target.dimension;
        match source {
            Source::Box(radius) => {
                let mut stream = Stream::new(key, stream);
                Some(Tensor::of(&[dimension], (0..dimension).map(|_| stream.random_range(-radius..radius))))
            }
            // A draw that fails only means that this source is of no use.
            Source::Prior => {
                let prior =
                    self.prior.get_or_init(|| Compiled::new(&optimize(&self.target.prior_start()?)?)).as_ref().ok()?;
                let draw = prior.call(&[key, stream].map(|word| Tensor::scalar(word as i64))).ok()?.pop();
                draw.filter(|draw| draw.elements().all(|x| x.to_f64().is_finite()))
            }
        }
    }

    /// Moves the chain to a candidate.
    fn examine(&self, candidate: Tensor, chain: &mut Running) -> Result<Result<(), Flaw>> {
        let position = match self.with_start.as_ref().map(|given| interpret(given, vec![candidate.clone()])) {
            Some(Ok(mut results)) => results.remove(0),
            Some(Err(error)) => return Ok(Err(Flaw::OutsideSupport(error))),
            None => candidate,
        };
        chain.state[POSITION] = position.clone();
        chain.advance(0)?;
        if !chain.extra(LOG_DENSITY)[0].is_finite() {
            return Ok(Err(Flaw::Density(position)));
        }
        let fault = chain.extra(GRADIENT).iter().copied().enumerate().find(|(_, value)| !value.is_finite());
        Ok(fault.map_or(Ok(()), |(coordinate, value)| Err(Flaw::Gradient { position, coordinate, value })))
    }

    fn explain(&self, flaw: Flaw) -> Error {
        let (position, otherwise) = match flaw {
            Flaw::OutsideSupport(error) => return error,
            Flaw::Density(position) => (position, Error::new(ErrorKind::Start, "the log density is not finite")),
            Flaw::Gradient { position, coordinate, value } => {
                let (address, location) = self.target.coordinate(coordinate);
                (
                    position,
                    Error::new(ErrorKind::Start, format!("the gradient is {value:?}"))
                        .for_address(address)
                        .at(location),
                )
            }
        };
        self.target.explain(&position.to_f64s()).unwrap_or(otherwise)
    }
}

impl Scheme for Whole {
    fn program(&self) -> &Program {
        self.target.program()
    }

    fn variables(&self) -> &[Variable] {
        &self.target.variables
    }

    fn tuners(&self) -> Vec<&Tuner> {
        vec![&self.traced.tuner]
    }

    fn moves(&self) -> Vec<String> {
        vec![]
    }

    fn initial_state(&self, key: u64) -> Result<Vec<Tensor>> {
        self.traced.initial_state(key)
    }

    fn chunk(&self, limit: usize, first_row: usize) -> Result<Function> {
        self.traced.chunk(limit, first_row)
    }

    fn start(&self, key: u64, chain: &mut Running) -> Result<()> {
        let attempt =
            |source, stream| self.candidate(source, key, stream).map(|it| self.examine(it, chain)).transpose();
        first_start(self.with_start.is_some(), attempt, |flaw| self.explain(flaw))
    }

    fn evidence(&self, chain: &Running) -> Result<Vec<f64>> {
        let outputs = self.outputs.get_or_init(|| Compiled::new(&self.traced.outputs));
        let outputs = outputs.as_ref().map_err(Clone::clone)?.call(&chain.state[POSITION..=POSITION])?;
        Ok([chain.extra(LOG_DENSITY), chain.extra(GRADIENT), &outputs[0].to_f64s()].concat())
    }

    fn describe(&self, chain: &Running) -> String {
        let (position, metric) = (chain.state[POSITION].to_f64s(), Tuner::describe(&chain.state));
        format!("position={position:?} gradient={:?} {metric}", chain.extra(GRADIENT))
    }

    fn rejections(&self, chain: &Running, iterations: usize) -> Vec<Error> {
        self.explainer.causes(chain, REJECTED, iterations, || self.target.strict())
    }

    fn step_size_at(&self) -> Result<Option<usize>> {
        Ok(Some(STEP_SIZE))
    }

    fn finish(&self, state: &[Tensor], chain: &mut Chain) -> Result<()> {
        Tuner::finish(state, chain);
        Ok(())
    }
}
