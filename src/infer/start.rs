//! Finds a point at which the density and its gradient are finite.

use std::sync::OnceLock;

use rand::RngExt;

use crate::backend::Compiled;
use crate::ir::random::Stream;
use crate::ir::{interpret, Function, Tensor};
use crate::model::Target;
use crate::optimize::optimize;
use crate::{Choices, Error, ErrorKind, Result};

/// Where candidates come from, in order, and how many from each. A box is centred on 0 on the unconstrained scale.
const SOURCES: [(Source, usize); 4] =
    [(Source::Box(2.0), 50), (Source::Prior, 100), (Source::Box(0.1), 10), (Source::Box(20.0), 40)];

#[derive(Clone, Copy)]
enum Source {
    Box(f64),
    Prior,
}

/// What is wrong with a candidate.
pub(super) enum Flaw {
    Density,
    Gradient { coordinate: usize, value: f64 },
}

pub(super) struct Starts<'a> {
    target: &'a Target,
    /// Puts the user's starting values into a candidate.
    given: Option<Function>,
    /// Compiled only if it is needed.
    prior: OnceLock<Result<Compiled>>,
}

impl<'a> Starts<'a> {
    pub(super) fn new(target: &'a Target, start: Option<&Choices>) -> Result<Starts<'a>> {
        let given = start.map(|start| optimize(&target.starting_at(start)?)).transpose().map_err(|error| {
            let kind = if error.kind() == ErrorKind::Data { ErrorKind::Start } else { error.kind() };
            error.reworded(kind, |cause| format!("the starting value cannot be used: {cause}"))
        })?;
        Ok(Starts { target, given, prior: OnceLock::new() })
    }

    /// The first candidate in which `examine` finds no flaw.
    pub(super) fn find(&self, key: u64, mut examine: impl FnMut(&Tensor) -> Result<Option<Flaw>>) -> Result<Tensor> {
        let sources = SOURCES.iter().flat_map(|&(source, count)| std::iter::repeat_n(source, count));
        let mut first_cause = None;
        for (stream, source) in (0..).zip(sources) {
            let Some(candidate) = self.candidate(source, key, stream) else { continue };
            let failure = match self.with_given(candidate) {
                Ok(candidate) => match examine(&candidate)? {
                    Some(flaw) => Ok((candidate, flaw)),
                    None => return Ok(candidate),
                },
                Err(outside_support) => Err(outside_support),
            };
            first_cause.get_or_insert(failure);
        }
        let cause = match first_cause.expect("a box always gives a candidate") {
            Ok((candidate, flaw)) => self.explain(&candidate, flaw),
            Err(outside_support) => outside_support,
        };
        let tries: usize = SOURCES.iter().map(|(_, count)| count).sum();
        let given = if self.given.is_some() { " with the given starting values" } else { "" };
        Err(cause.reworded(ErrorKind::Start, |cause| {
            format!(
                "no starting point was found{given} in {tries} tries, at random and from the prior; at the first, {cause}"
            )
        }))
    }

    fn with_given(&self, candidate: Tensor) -> Result<Tensor> {
        match &self.given {
            Some(given) => Ok(interpret(given, vec![candidate])?.remove(0)),
            None => Ok(candidate),
        }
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
                    self.prior.get_or_init(|| Compiled::new(&optimize(&self.target.prior_start)?)).as_ref().ok()?;
                let draw = prior.call(&[key, stream].map(|word| Tensor::scalar(word as i64))).ok()?.pop();
                draw.filter(|draw| draw.elements().all(|x| x.to_f64().is_finite()))
            }
        }
    }

    fn explain(&self, candidate: &Tensor, flaw: Flaw) -> Error {
        self.target.explain(&candidate.to_f64s()).unwrap_or_else(|| match flaw {
            Flaw::Density => Error::new(ErrorKind::Start, "the log density is not finite"),
            Flaw::Gradient { coordinate, value } => {
                let (address, location) = self.target.coordinate(coordinate);
                Error::new(ErrorKind::Start, format!("the gradient is {value:?}")).for_address(address).at(location)
            }
        })
    }
}
