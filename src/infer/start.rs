//! The search for a point at which a chain can start.

use rand::RngExt;

use crate::backend::Lazy;
use crate::ir::random::Stream;
use crate::ir::{interpret, Function, Tensor};
use crate::model::Target;
use crate::optimize::optimize;
use crate::{Choices, Error, ErrorKind, Result};

/// Where candidates come from, in order, and how many from each. A box is centred on 0 on the unconstrained scale.
pub(crate) const SOURCES: [(Source, usize); 4] =
    [(Source::Box(2.0), 50), (Source::Prior, 100), (Source::Box(0.1), 10), (Source::Box(20.0), 40)];

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Box(f64),
    Prior,
}

/// Makes positions at which a density may be finite.
pub(crate) struct Candidates {
    /// Puts the user's starting values into a position.
    with_given: Option<Function>,
    prior: Lazy,
}

impl Candidates {
    pub(crate) fn new(target: &Target, given: Option<&Choices>) -> Result<Candidates> {
        let with_given = given.map(|given| optimize(&target.starting_at(given)?)).transpose().map_err(unusable)?;
        Ok(Candidates { with_given, prior: Lazy::default() })
    }

    pub(crate) fn has_given(&self) -> bool {
        self.with_given.is_some()
    }

    /// `None` if the source is of no use, and an error if the given values lie outside the support that the rest leaves them.
    pub(crate) fn draw(&self, target: &Target, source: Source, key: u64, stream: u64) -> Option<Result<Tensor>> {
        let position = match source {
            Source::Box(radius) => {
                let mut stream = Stream::new(key, stream);
                Tensor::of(&[target.dimension], (0..target.dimension).map(|_| stream.random_range(-radius..radius)))
            }
            Source::Prior => {
                let prior = self.prior.get(target.program().switched_off, || target.prior_start()).ok()?;
                let draw = prior.call(&[key, stream].map(|word| Tensor::scalar(word as i64))).ok()?.pop();
                draw.filter(|draw| draw.elements().all(|x| x.to_f64().is_finite()))?
            }
        };
        Some(match &self.with_given {
            Some(with_given) => interpret(with_given, vec![position]).map(|mut results| results.remove(0)),
            None => Ok(position),
        })
    }
}

/// The first candidate without a flaw. From a source and a random stream, `attempt` gives a candidate or its flaw, or
/// nothing if that source is of no use.
pub(crate) fn first_start<T, Flaw>(
    has_given: bool,
    mut attempt: impl FnMut(Source, u64) -> Result<Option<Result<T, Flaw>>>,
    explain: impl FnOnce(Flaw) -> Error,
) -> Result<T> {
    let sources = SOURCES.iter().flat_map(|&(source, count)| std::iter::repeat_n(source, count));
    let mut first_flaw = None;
    for (stream, source) in (0..).zip(sources) {
        match attempt(source, stream)? {
            Some(Ok(start)) => return Ok(start),
            Some(Err(flaw)) => _ = first_flaw.get_or_insert(flaw),
            None => {}
        }
    }
    let tries: usize = SOURCES.iter().map(|(_, count)| count).sum();
    let given = if has_given { " with the given starting values" } else { "" };
    Err(explain(first_flaw.expect("a box always gives a candidate")).reworded(ErrorKind::Start, |cause| {
        format!(
            "no starting point was found{given} in {tries} tries, at random and from the prior; at the first, {cause}"
        )
    }))
}

/// Says that an error is about the starting values, and not the observations.
pub(crate) fn unusable(error: Error) -> Error {
    let kind = if error.kind() == ErrorKind::Data { ErrorKind::Start } else { error.kind() };
    error.reworded(kind, |cause| format!("the starting value cannot be used: {cause}"))
}
