//! Runs the simulations of a calibration, on threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::{ProgressBar, ProgressFinish};

use super::ranks::{Rank, MIN_ESS};
use super::simulator::{Simulator, Truth};
use super::{Inferred, Settings};
use crate::infer::on_threads;
use crate::ir::random::{child_key, Stream};
use crate::{Choices, Error, ErrorKind, Result};

/// One simulated data set, as the inference in [`Calibrate::run_with`](super::Calibrate::run_with) is given it.
#[derive(Clone, Debug)]
pub struct Simulation {
    given: Choices,
    seed: u64,
    draws: usize,
}

impl Simulation {
    /// The data.
    pub fn given(&self) -> &Choices {
        &self.given
    }

    /// The seed for all of the inference's randomness.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// How many draws or particles to make. If too few of them are effective, the inference is asked again for more.
    pub fn draws(&self) -> usize {
        self.draws
    }
}

pub(super) type Inference<'a> = &'a (dyn Fn(&Simulation) -> Result<Inferred> + Sync);

/// What the last fit to one data set gave.
pub(super) struct Fitted {
    pub ranks: Vec<Option<Rank>>,
    pub has_mixed: bool,
    pub diverged: bool,
}

pub(super) type Outcome = Result<Fitted, (Simulation, Error)>;

pub(super) struct Study<'a> {
    pub simulator: &'a Simulator,
    pub inference: Inference<'a>,
    pub settings: Settings,
}

impl Study<'_> {
    /// The outcomes in order. Simulations are begun in order too, and each that is begun is ended, so the first error is
    /// the same on any number of threads.
    pub(super) fn run(&self) -> Result<Vec<Outcome>> {
        let (count, next) = (self.settings.simulations, AtomicUsize::new(0));
        let bar = if self.settings.progress { ProgressBar::new(count as u64) } else { ProgressBar::hidden() };
        let bar = bar.with_finish(ProgressFinish::AndClear);
        let work = || {
            let mut done = vec![];
            loop {
                let number = next.fetch_add(1, Ordering::Relaxed);
                if number >= count {
                    return done;
                }
                done.push((number, self.simulate(number).inspect_err(|_| next.store(count, Ordering::Relaxed))));
                bar.inc(1);
            }
        };
        let mut done = on_threads(self.settings.threads.min(count), &work);
        done.sort_by_key(|&(number, _)| number);
        done.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// An error is one that other data would not mend.
    fn simulate(&self, number: usize) -> Result<Outcome> {
        let key = child_key(self.settings.seed, number as u64);
        let (truth, given) = self.simulator.draw(&mut Stream::new(key, 0)).map_err(|error| {
            let kind = error.kind();
            error.reworded(kind, |cause| format!("in a draw from the prior, {cause}"))
        })?;
        let mut simulation = Simulation { given, seed: child_key(key, 1), draws: self.settings.draws };
        use ErrorKind::{Address, Setting, Shape, Unsupported};
        match self.fit(&truth, &mut simulation, key) {
            Err(error) if matches!(error.kind(), Setting | Address | Shape | Unsupported) => Err(error),
            fitted => Ok(fitted.map_err(|error| (simulation, error))),
        }
    }

    /// Asks for more draws until enough are effective, the cap is met, or no more come.
    fn fit(&self, truth: &Truth, simulation: &mut Simulation, key: u64) -> Result<Fitted> {
        let (cap, mut earlier) = (self.settings.cap(), 0);
        loop {
            let picked = (self.inference)(simulation)?.0?;
            let ranking = self.simulator.rank(truth, &picked, &mut Stream::new(key, 2))?;
            let has_mixed = ranking.effective_size >= MIN_ESS;
            if has_mixed || simulation.draws >= cap || picked.count <= earlier {
                return Ok(Fitted { ranks: ranking.ranks, has_mixed, diverged: picked.diverged });
            }
            // Twice what the estimate asks for, so that one more fit is usually the last.
            let wanted = simulation.draws as f64 * 2.0 * MIN_ESS / ranking.effective_size;
            (simulation.draws, earlier) = ((wanted as usize).min(cap), picked.count);
        }
    }
}
