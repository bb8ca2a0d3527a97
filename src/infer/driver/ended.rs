//! What a run gives once all its chains have ended, in whatever way.

use crate::infer::{Phase, Progress};
use crate::model::{AddressGraph, Variable};
use crate::posterior::{Chain, Run, Stop, Unfinished};
use crate::{Error, ErrorKind, Fit, Result};

pub(super) struct Outcome {
    pub progress: Progress,
    /// `None` if it never had a starting point.
    pub chain: Option<Chain>,
    pub error: Option<Error>,
}

pub(in crate::infer) struct Ended {
    pub(super) run: Run,
    pub(super) variables: Vec<Variable>,
    pub(super) graph: Option<AddressGraph>,
    pub(super) outcomes: Vec<Outcome>,
    /// Stands for the chains that never had a starting point, if there are any.
    pub(super) blank: Option<Chain>,
    /// Why the chains that stopped did so.
    pub(super) stop: Option<Stop>,
    /// Whether the chains ran to the end of the fit, and hold all their draws in memory.
    pub(super) is_for_fit: bool,
}

/// Such an error says nothing against the chain's draws, and would befall the other chains too.
pub(super) fn is_of_storage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Io | ErrorKind::Checkpoint)
}

impl Ended {
    pub(in crate::infer) fn into_fit(self) -> Result<Fit> {
        self.unless_failed().map(Ended::fit)
    }

    pub(in crate::infer) fn into_progress(self) -> Result<Vec<Progress>> {
        Ok(self.unless_failed()?.outcomes.into_iter().map(|outcome| outcome.progress).collect())
    }

    /// The error is that of the first chain that failed, with whatever draws are in memory.
    fn unless_failed(self) -> Result<Ended> {
        let failed: Vec<_> =
            self.outcomes.iter().filter_map(|it| Some((it.progress.chain, it.error.as_ref()?))).collect();
        let Some(&(first, error)) = failed.first() else { return Ok(self) };
        let has_draws = self.outcomes.iter().flat_map(|it| &it.chain).any(|chain| !chain.rows.is_empty());
        let (count, chains) = (failed.len(), self.outcomes.len());
        let mut note = String::new();
        if !is_of_storage(error) && count < chains {
            note = format!("; this ended chain {}, and {count} of {chains} chains failed", first + 1);
        }
        if has_draws && (is_of_storage(error) || count < chains) {
            note += "; the error's `partial_fit()` has the draws that are in memory";
        }
        let error = error.clone().reworded(error.kind(), |message| message.to_owned() + &note);
        Err(if has_draws { error.with_salvage(self.fit()) } else { error })
    }

    fn fit(self) -> Fit {
        let Ended { run, variables, graph, outcomes, blank, stop, is_for_fit } = self;
        let was_stopped =
            |it: &Outcome| it.progress.phase == Phase::Stopped || it.error.as_ref().is_some_and(is_of_storage);
        let stop = stop.filter(|_| outcomes.iter().any(was_stopped));
        let are_all_done = outcomes.iter().all(|it| it.chain.is_some() && it.progress.done == it.progress.total);
        let made = outcomes.into_iter().map(|Outcome { progress, chain, error }| Unfinished {
            chain: chain.or_else(|| blank.clone()).expect("there is a blank if it is needed"),
            transitions: progress.done.saturating_sub(run.warmup),
            failure: error.filter(|error| !is_of_storage(error)),
        });
        let made: Vec<Unfinished> = made.collect();
        let mut fit = match is_for_fit && are_all_done {
            true => Fit::new(run, variables, made.into_iter().map(|it| it.chain).collect()),
            false => Fit::of_unfinished(run, variables, made, stop),
        };
        fit.graph = graph;
        fit
    }
}
