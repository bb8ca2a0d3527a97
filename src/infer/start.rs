//! The search for a point at which a chain can start.

use crate::{Error, ErrorKind, Result};

/// Where candidates come from, in order, and how many from each. A box is centred on 0 on the unconstrained scale.
pub(crate) const SOURCES: [(Source, usize); 4] =
    [(Source::Box(2.0), 50), (Source::Prior, 100), (Source::Box(0.1), 10), (Source::Box(20.0), 40)];

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Box(f64),
    Prior,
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
