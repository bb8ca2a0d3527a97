//! NUTS or HMC alone on all the latents, whose chain never leaves the unconstrained scale.

use super::chain::TracedChain;
use super::explainer::Explainer;
use super::gradient::Gradient;
use super::hamiltonian::Potential;
use super::running::Running;
use super::scheme::{nothing_to_sample, Scheme};
use super::settings::Settings;
use super::start::{first_start, Candidates};
use super::tuner::{Tuner, POSITION, STEP_SIZE};
use crate::backend::Lazy;
use crate::ir::{Function, Shared, Tensor};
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
    candidates: Candidates,
    outputs: Lazy,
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
        sampler.metric.require_within_limit(target.dimension)?;
        let potential = Potential::new(Shared::new(log_density_with_gradient(&target.log_density)?));
        if target.dimension == 0 {
            return Err(nothing_to_sample());
        }
        let tuner = sampler.tuner(&potential.function, false, settings.warmup)?;
        let candidates = Candidates::new(&target, settings.start.as_ref())?;
        let traced =
            TracedChain { potential, outputs: optimize(&target.outputs()?)?, tuner, location: settings.location };
        Ok(Whole { target, traced, candidates, outputs: Lazy::default(), explainer: Explainer::default() })
    }

    /// Moves the chain to a candidate.
    fn examine(&self, candidate: Result<Tensor>, chain: &mut Running) -> Result<Result<(), Flaw>> {
        let position = match candidate {
            Ok(position) => position,
            Err(error) => return Ok(Err(Flaw::OutsideSupport(error))),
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
        let attempt = |source, stream| {
            self.candidates.draw(&self.target, source, key, stream).map(|it| self.examine(it, chain)).transpose()
        };
        first_start(self.candidates.has_given(), attempt, |flaw| self.explain(flaw))
    }

    fn evidence(&self, chain: &Running) -> Result<Vec<f64>> {
        let outputs = self.outputs.get(self.program().switched_off, || self.target.outputs())?;
        let outputs = outputs.call(&chain.state[POSITION..=POSITION])?;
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
