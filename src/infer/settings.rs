//! The settings of a fit, and the checks of their ranges.

use std::path::PathBuf;
use std::time::Duration;

use super::driver::Goal;
use super::progress::Listener;
use super::{Cancel, Sampler};
use crate::ir::Location;
use crate::{Choices, Error, ErrorKind, Result};

const MAX_CHAINS: usize = 10_000;
pub(super) const MAX_ITERATIONS: usize = 1_000_000_000;

#[derive(Clone, Debug)]
pub(super) struct Settings<'a> {
    pub chains: usize,
    pub threads: Option<usize>,
    pub warmup: usize,
    pub draws: usize,
    pub thin: usize,
    pub keeps_warmup: bool,
    pub keep: Option<Vec<String>>,
    pub seed: Option<u64>,
    pub sampler: Sampler<'a>,
    pub start: Option<Choices>,
    pub checkpoint: Option<PathBuf>,
    pub resume: Option<PathBuf>,
    pub checkpoint_every: Option<usize>,
    pub progress: bool,
    pub on_progress: Option<Listener<'a>>,
    pub cancel: Option<Cancel>,
    pub time_limit: Option<Duration>,
    pub debug: bool,
    pub location: Location,
}

impl Settings<'_> {
    pub(super) fn validate(&self, goal: Goal) -> Result<()> {
        check_count("chains", self.chains, 1, MAX_CHAINS)?;
        check_count("threads", self.threads.unwrap_or(1), 1, MAX_CHAINS)?;
        check_count("warmup", self.warmup, 0, MAX_ITERATIONS)?;
        check_count("draws", self.draws, 0, MAX_ITERATIONS)?;
        check_count("thin", self.thin, 1, MAX_ITERATIONS)?;
        check_count("checkpoint_every", self.checkpoint_every.unwrap_or(1), 1, MAX_ITERATIONS)?;
        let message = match (&self.checkpoint, &self.resume) {
            (Some(_), Some(_)) => "give `checkpoint` or `resume`, not both: a resumed run saves to its own folder",
            (Some(_), None) | (None, Some(_)) if matches!(goal, Goal::Csv(_)) => {
                "`run_to_csv` cannot be combined with `checkpoint` or `resume`"
            }
            (None, None) if matches!(goal, Goal::Until(_)) => {
                "`run_until` needs a folder to save to, from `checkpoint` or `resume`"
            }
            (None, None) if self.checkpoint_every.is_some() => {
                "`checkpoint_every` needs a folder to save to, from `checkpoint` or `resume`"
            }
            _ => return self.sampler.0.validate(Some(self.warmup)),
        };
        Err(Error::new(ErrorKind::Setting, message))
    }
}

pub(super) fn check(name: &str, value: impl std::fmt::Debug, holds: bool, requirement: &str) -> Result<()> {
    if holds {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Setting, format!("`{name}` must be {requirement}, but is {value:?}")))
}

pub(super) fn check_positive(name: &str, value: f64) -> Result<()> {
    check(name, value, value > 0.0 && value.is_finite(), "positive and finite")
}

pub(crate) fn check_count(name: &str, count: usize, least: usize, most: usize) -> Result<()> {
    check(name, count, (least..=most).contains(&count), &format!("from {least} to {most}"))
}
