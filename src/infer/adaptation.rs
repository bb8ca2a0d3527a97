//! What warm-up learns: a step size by dual averaging, and a metric from the variance or the covariance of the draws.

use super::hamiltonian::{Factor, Hamiltonian, Place};
use crate::ir::{Binary, Node, Severity};
use crate::lang::Key;
use crate::posterior::Averaging;
use crate::{traced, Bool, Error, ErrorKind, Int, Real, Traced};

/// Keeps a step size, its square and their reciprocals finite.
const MAX_LOG_STEP: f64 = 300.0;
/// The most times that a search doubles or halves the step size.
const MAX_SEARCH: usize = 400;

/// Nesterov's dual averaging of the log step size, as in Hoffman and Gelman (2014), section 3.2.
#[derive(Clone, Copy, Traced)]
pub(super) struct DualAverage {
    count: Real,
    /// The mean amount by which acceptance has fallen short of its target.
    shortfall: Real,
    log_step: Real,
    log_step_average: Real,
    /// The updates that are in that average.
    averaged: Real,
    /// What the log step size is shrunk towards.
    anchor: Real,
}

impl DualAverage {
    pub(super) fn starting_at(step_size: Real) -> DualAverage {
        let log_step = step_size.ln();
        DualAverage {
            count: 0.0.into(),
            shortfall: 0.0.into(),
            log_step,
            log_step_average: log_step,
            averaged: 0.0.into(),
            anchor: log_step + 10f64.ln(),
        }
    }

    /// Goes on as it was, but leaves the step sizes so far out of the settled one.
    pub(super) fn settling_afresh(self) -> DualAverage {
        DualAverage { averaged: 0.0.into(), ..self }
    }

    /// Takes in one transition's shortfall.
    pub(super) fn update(self, shortfall: Real, constants: &Averaging) -> DualAverage {
        let (count, averaged) = (self.count + 1.0, self.averaged + 1.0);
        let shortfall = self.shortfall + (shortfall - self.shortfall) / (count + constants.t0);
        let log_step = (self.anchor - shortfall * count.sqrt() / constants.gamma).max(-MAX_LOG_STEP).min(MAX_LOG_STEP);
        let log_step_average =
            self.log_step_average + averaged.powf(-constants.kappa) * (log_step - self.log_step_average);
        DualAverage { count, shortfall, log_step, log_step_average, averaged, ..self }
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

/// Welford's running mean and sum of squared deviations, or of their outer products.
#[derive(Clone, Copy, Traced)]
pub(super) struct Moments {
    count: Real,
    mean: Real,
    squares: Real,
}

impl Moments {
    /// For a metric of the same form as `metric`.
    pub(super) fn empty(metric: Factor) -> Moments {
        let shape = metric.scale.shape();
        Moments {
            count: 0.0.into(),
            mean: Real::zeros(shape.first().copied().unwrap_or(0)),
            squares: Real::zeros(shape),
        }
    }

    pub(super) fn with(self, x: Real) -> Moments {
        let (count, deviation) = (self.count + 1.0, x - self.mean);
        let mean = self.mean + deviation * count.recip();
        let square = match self.squares.shape()[..] {
            [n, _] => deviation.reshape([n, 1]) * (x - mean).reshape([1, n]),
            _ => deviation * (x - mean),
        };
        Moments { count, mean, squares: self.squares + square }
    }

    /// Coordinates that are not `active` count as lying at their means.
    pub(super) fn with_some(self, x: Real, active: Option<Bool>) -> Moments {
        self.with(active.map_or(x, |active| active.select(x, self.mean)))
    }

    /// The variance or covariance, shrunk as Stan does: as if five more draws had shown uncorrelated variances of 10⁻³.
    ///
    /// A covariance that rounding has left without a factor gives way to its diagonal. If a variance has overflowed, or
    /// there are not two draws, the `old` scale of that coordinate stays, or all of an old dense metric.
    pub(super) fn metric(self, old: Factor) -> Factor {
        let shrunk =
            |prior: Real| (self.squares * (self.count / (self.count - 1.0).max(0.0)) + prior) / (self.count + 5.0);
        let [n, _] = old.scale.shape()[..] else {
            let variance = shrunk(5e-3.into());
            return Factor { scale: variance.is_finite().select(variance.sqrt(), old.scale) };
        };
        let index = Int(Node::iota(n));
        let on_diagonal = index.reshape([n, 1]).eq(index.reshape([1, n]));
        let covariance = shrunk(on_diagonal.select(5e-3, 0.0));
        let finite_or = |first: Real, second: Real| first.is_finite().all().select(first, second);
        let diagonal = on_diagonal.select(covariance, 0.0).sqrt();
        Factor { scale: finite_or(Real(covariance.0.cholesky()), finite_or(diagonal, old.scale)) }
    }
}

/// `step_size` in the units of a `new` metric, such that steps are in no direction longer than with the `old` one. That is
/// safe even if the new metric is a poor one.
///
/// Steps grow by at most the largest singular value of M = L_old⁻¹·L_new, and the largest absolute row sum of M·Mᵀ
/// bounds its square.
pub(super) fn carried_over(step_size: Real, old: Factor, new: Factor) -> Real {
    let squares = if new.is_dense() {
        let ratio = Real(old.scale.0.solve(false, new.scale.0));
        ratio.dot(ratio.t()).abs().sum_axis(1)
    } else {
        (new.scale / old.scale).powi(2)
    };
    let carried = step_size / Real(squares.0.reduce_all(Binary::Max)).sqrt();
    carried.ln().abs().lt(MAX_LOG_STEP).select(carried, step_size)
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
        let (_, before, [heading, _]) = hamiltonian.launch(from, step_size, 1.0.into(), key.child(tries));
        let (_, after, ..) = hamiltonian.leapfrog(heading, |_| ());
        let is_accepted = before - after > 0.8f64.ln();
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
