//! The multinomial distribution.

use super::{at_caller, batch_of, density, misfit, per_vector};
use crate::dist::last_axis::{self, cumulative_sum, from_front, previous, restored, reversed, to_front};
use crate::dist::parameter::{check_drawable_count, Domain};
use crate::dist::site::{lifted, Family};
use crate::dist::Support;
use crate::ir::{repeat, Binary, Law, Node, Severity, Step};
use crate::lang::special::saddle_point::{poisson_peak, poisson_term, unless_large};
use crate::lang::{Int, Key, Real};
use crate::ErrorKind;

const NAME: &str = "Multinomial";

/// How many of n independent trials fall in each of K categories: n!·Π pᵢ^xᵢ/xᵢ!.
///
/// The last axis of the parameter runs over the categories. The counts that are observed must sum to `trials`.
#[derive(Clone, Copy, Debug)]
pub struct Multinomial {
    trials: Int,
    parameter: Real,
    is_logit: bool,
}

impl Multinomial {
    /// With probabilities that sum to 1.
    #[track_caller]
    pub fn new(trials: impl Into<Int>, probabilities: impl Into<Real>) -> Multinomial {
        at_caller(|| Multinomial::of(trials.into(), probabilities.into(), false))
    }

    /// With probabilities in proportion to exp(`logits`). A logit of −∞ rules its category out.
    #[track_caller]
    pub fn logit(trials: impl Into<Int>, logits: impl Into<Real>) -> Multinomial {
        at_caller(|| Multinomial::of(trials.into(), logits.into(), true))
    }

    fn of(trials: Int, parameter: Real, is_logit: bool) -> Multinomial {
        Multinomial { trials, parameter: categories(NAME, parameter), is_logit }.validated()
    }

    fn own_shape(&self) -> Vec<usize> {
        batch_of(NAME, &[(self.trials.0, 0), (self.parameter.0, 1)])
    }

    /// The probabilities and their logarithms. Given ones are divided by their sum, whose rounding many trials magnify.
    fn probabilities(&self, batch: &[usize]) -> (Real, Real) {
        let parameter = lifted(self.parameter.0, batch.len() + 1);
        let shifted = Real(parameter - restored(last_axis::reduce(parameter, Binary::Max)));
        let (weights, ln_weights) =
            if self.is_logit { (shifted.exp(), shifted) } else { (Real(parameter), Real(parameter).ln()) };
        let total = Real(restored(last_axis::sum(weights.0)));
        (weights / total, ln_weights - total.ln())
    }
}

/// `parameter`, if it has a last axis with at least one category.
pub(super) fn categories(family: &str, parameter: Real) -> Real {
    match parameter.0.shape()[..] {
        [.., len] if len > 0 => parameter,
        ref shape => Real(misfit(format!("{family} needs a non-empty vector of categories, not shape {shape:?}"))),
    }
}

/// The log probability of the Poisson count `k`, whose mean is n·p.
pub(super) fn ln_poisson(k: Real, n: Real, p: Real, ln_p: Real) -> Real {
    let usual = (k.weigh(ln_p) - n * p) + (k.weigh(n.ln()) - (k + 1.0).ln_gamma());
    poisson_term(k, n * p, 0.0.into(), usual)
}

/// Each category in turn takes a binomial share of the trials that are left.
pub(super) fn draw_counts(family: &str, key: Key, trials: Int, weights: Real, batch: &[usize]) -> Node {
    let trials = lifted(trials.0, batch.len());
    check_drawable_count("number of trials", family, trials);
    let later = reversed(previous(cumulative_sum(reversed(weights.0)), 0.0));
    // A probability near 1 has too few digits, so the rarer side is counted.
    let is_rarer = weights.lt(Real(later));
    let chances = weights.min(Real(later)) / (weights + Real(later)).max(f64::MIN_POSITIVE);
    let (k, [is_rarer, chances]) = (last_axis::len(weights.0), [is_rarer.0, chances.0].map(to_front));
    let looped = repeat((k as i64).into(), k, &[trials.broadcast(batch)], |category, left| {
        let rarer = key.child(Int(category)).draw(Law::Binomial, &[left[0], chances.gather(&[category])], batch);
        let count = is_rarer.gather(&[category]).select(rarer, left[0] - rarer);
        Step::next(vec![left[0] - count], vec![count])
    });
    from_front(looped.stacks.first().copied().unwrap_or(Node::POISON))
}

density!(Multinomial, Int);

impl Family for Multinomial {
    fn name(&self) -> String {
        NAME.to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![last_axis::len(self.parameter.0)]
    }

    fn is_homogeneous(&self) -> bool {
        self.has_one_law()
    }

    fn support(&self, batch: &[usize]) -> Support {
        Support::tallies(lifted(restored(self.trials.0), batch.len() + 1))
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        Domain::Count.check("number of trials", NAME, lifted(self.trials.0, batch.len()), visible);
        let parameter = lifted(self.parameter.0, batch.len() + 1);
        if self.is_logit {
            // With no trials, the density shows no fault.
            Domain::Finite.check("largest logit", NAME, last_axis::reduce(parameter, Binary::Max), visible);
        } else {
            Domain::NonNegative.check("probability", "a category of Multinomial", parameter, visible);
            Support::check_sum(last_axis::sum(parameter), ErrorKind::Parameter, "the probabilities of Multinomial");
        }
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let sum = |terms: Real| Real(last_axis::sum(terms.0));
        let (counts, (p, ln_p)) = (Real::from(Int(x)), self.probabilities(batch));
        let each_n = per_vector(self.trials.into(), batch);
        let n = sum(each_n);
        let usual = sum(counts.weigh(ln_p)) + ((n + 1.0).ln_gamma() - sum((counts + 1.0).ln_gamma()));
        // The counts are independent Poisson variates, given their sum.
        unless_large(n, usual, sum(ln_poisson(counts, each_n, p, ln_p)) - poisson_peak(n)).0
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        Some(draw_counts(NAME, key, self.trials, self.probabilities(batch).0, batch))
    }
}
