//! What warm-up learns: a step size by dual averaging, and a diagonal metric from the variance of the draws.

use super::hamiltonian::{Hamiltonian, Metric, Place, Point};
use crate::ir::Severity;
use crate::lang::Key;
use crate::{traced, Error, ErrorKind, Int, Real, Traced};

/// Keeps a step size, its square and their reciprocals finite.
const MAX_LOG_STEP: f64 = 300.0;
/// The most times that a search doubles or halves the step size.
const MAX_SEARCH: usize = 400;

/// Nesterov's dual averaging of the log step size, with the constants of Hoffman and Gelman (2014), section 3.2.
#[derive(Clone, Copy, Traced)]
pub(super) struct DualAverage {
    count: Real,
    /// The mean amount by which acceptance has fallen short of its target.
    shortfall: Real,
    log_step: Real,
    log_step_average: Real,
    /// What the log step size is shrunk towards.
    anchor: Real,
}

impl DualAverage {
    const SHRINKAGE: f64 = 0.05;
    const DELAY: f64 = 10.0;
    const FORGETTING: f64 = 0.75;

    pub(super) fn starting_at(step_size: Real) -> DualAverage {
        let log_step = step_size.ln();
        DualAverage {
            count: 0.0.into(),
            shortfall: 0.0.into(),
            log_step,
            log_step_average: log_step,
            anchor: log_step + 10f64.ln(),
        }
    }

    /// Takes in one transition's shortfall.
    pub(super) fn update(self, shortfall: Real) -> DualAverage {
        let count = self.count + 1.0;
        let shortfall = self.shortfall + (shortfall - self.shortfall) / (count + Self::DELAY);
        let log_step = (self.anchor - shortfall * count.sqrt() / Self::SHRINKAGE).max(-MAX_LOG_STEP).min(MAX_LOG_STEP);
        let log_step_average =
            self.log_step_average + count.powf(-Self::FORGETTING) * (log_step - self.log_step_average);
        DualAverage { count, shortfall, log_step, log_step_average, ..self }
    }

    /// The step size to try next.
    pub(super) fn current(self) -> Real {
        self.log_step.exp()
    }

    /// The step size for sampling. Before any update it is the one that it started at.
    pub(super) fn settled(self) -> Real {
        self.log_step_average.exp()
    }
}

/// Welford's running mean and sum of squared deviations.
#[derive(Clone, Copy, Traced)]
pub(super) struct Moments {
    count: Real,
    mean: Real,
    squares: Real,
}

impl Moments {
    pub(super) fn empty(dimension: usize) -> Moments {
        Moments { count: 0.0.into(), mean: Real::zeros(dimension), squares: Real::zeros(dimension) }
    }

    pub(super) fn with(self, x: Real) -> Moments {
        let (count, deviation) = (self.count + 1.0, x - self.mean);
        let mean = self.mean + deviation * count.recip();
        Moments { count, mean, squares: self.squares + deviation * (x - mean) }
    }

    /// The variance, shrunk as Stan does: as if five more draws had shown a variance of 10⁻³. A coordinate whose variance
    /// has overflowed keeps its `old` scale.
    pub(super) fn metric(self, old: Metric) -> Metric {
        let variance = (self.squares * (self.count / (self.count - 1.0)) + 5e-3) / (self.count + 5.0);
        Metric { scale: variance.is_finite().select(variance.sqrt(), old.scale) }
    }
}

/// Doubles or halves `step_size` until the acceptance of a single step crosses 0.8. Also gives the steps that it took.
///
/// Stan calls a posterior improper once the step passes 10⁷. Going on for longer lets a proper one have any scale.
#[traced]
pub(super) fn search_step_size(hamiltonian: &Hamiltonian, from: Place, mut step_size: Real, key: Key) -> (Real, Int) {
    let mut tries = 0;
    let mut grows = false;
    let mut crossed = false;
    #[max(MAX_SEARCH)]
    while !crossed & (tries < MAX_SEARCH) & (step_size.ln().abs() < MAX_LOG_STEP) {
        let start = Point { place: from, momentum: key.child(tries).normal(&from.position.shape()) };
        let is_accepted = start.energy() - hamiltonian.leapfrog(start, step_size).energy() > 0.8f64.ln();
        grows = (tries == 0).select(is_accepted, grows);
        crossed = is_accepted != grows;
        step_size *= crossed.select(1.0, grows.select(2.0, 0.5));
        tries += 1;
    }
    (crossed | !grows).0.check(Severity::Fatal, &[step_size.0], |evidence| {
        let cause = "the posterior looks improper; give each `Flat` site a proper prior, or data that bounds it";
        Error::new(
            ErrorKind::Unsupported,
            format!("steps as long as {} are still accepted, so {cause}", evidence.values[0]),
        )
    });
    (step_size, tries)
}
