//! Distributions with extra probability at zero.

use std::sync::Arc;

use super::interval::Interval;
use super::mixture::{ln_weighted_sum, mixed_tails, Weight};
use super::parameter::Domain;
use super::site::{lifted, Family};
use super::truncated::Truncated;
use super::Support;
use crate::ir::{Dtype, Node, Scalar, Severity};
use crate::lang::special::Tails;
use crate::lang::{Bool, Key, Real};

fn is_zero(x: Node) -> Bool {
    !Bool(x.convert(Dtype::Bool))
}

/// Zero with some probability, and otherwise a draw from `rest`.
pub(super) struct Zeros {
    name: String,
    probability: Real,
    rest: Arc<dyn Family>,
    is_hurdle: bool,
}

impl Zeros {
    pub(super) fn inflated(base: Arc<dyn Family>, probability: Real) -> Zeros {
        Zeros { name: format!("zero-inflated {}", base.name()), probability, rest: base, is_hurdle: false }
    }

    pub(super) fn hurdle(base: Arc<dyn Family>, batch: &[usize], probability: Real) -> Zeros {
        let (name, support) = (format!("hurdle {}", base.name()), base.support(batch));
        let least = match support.dtype() {
            Dtype::F64 if support.has_atoms() => Some(f64::MIN_POSITIVE),
            Dtype::F64 => support.limits()[0].0.constant().is_none_or(|least| least.to_f64() < 0.0).then_some(0.0),
            _ => Some(1.0),
        };
        let rest = match least {
            Some(least) => Arc::new(Truncated { base, interval: Interval { lower: Some(least.into()), upper: None } }),
            None => base,
        };
        Zeros { name, probability, rest, is_hurdle: true }
    }

    /// The weights of zero and of the rest.
    fn weights(&self, batch: &[usize]) -> [Weight; 2] {
        let p = Real(lifted(self.probability.0, batch.len()));
        [Weight::new(p), Weight { value: 1.0 - p, ln: (-p).ln_1p() }]
    }
}

impl Family for Zeros {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![]
    }

    fn is_homogeneous(&self) -> bool {
        self.rest.is_homogeneous() && self.probability.len() == 1
    }

    fn support(&self, batch: &[usize]) -> Support {
        let support = self.rest.support(batch);
        let zero = Scalar::zero(support.dtype()).into();
        support.with_atom(zero, zero)
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        self.rest.check_parameters(batch, Severity::Rejects);
        Domain::Probability.check("probability of zero", &self.name, self.weights(batch)[0].value.0, visible);
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let terms = self.terms(batch, x);
        let [zero, rest] = [0, 1].map(|k| terms[k].0.ln + terms[k].1);
        // Nothing needs adding where at most one term is not −∞.
        let at_zero = if self.is_hurdle { zero } else { ln_weighted_sum(terms) };
        is_zero(x).select(at_zero, rest).0
    }

    fn terms(&self, batch: &[usize], x: Node) -> Vec<(Weight, Real)> {
        let ([zero, rest], support) = (self.weights(batch), self.rest.support(batch));
        let has_mass = if x.dtype() == Dtype::F64 { support.is_atom(x) } else { Some(Bool(support.contains(x))) };
        let counts = has_mass.filter(|_| !self.is_hurdle).map_or(!is_zero(x), |has_mass| has_mass | !is_zero(x));
        let density = counts.select(Real(self.rest.log_density(batch, x)), f64::NEG_INFINITY);
        vec![(zero, is_zero(x).select(0.0, f64::NEG_INFINITY)), (rest, density)]
    }

    fn tails(&self, batch: &[usize], x: Real) -> Tails {
        let [zero, rest] = self.weights(batch);
        mixed_tails(&[(zero, Tails::start().mirrored_where(x.ge(0.0))), (rest, self.rest.tails(batch, x))])
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let rest = self.rest.draw(batch, key.child(1))?;
        Some(key.child(0).uniform(batch).lt(self.weights(batch)[0].value).0.select(Scalar::zero(rest.dtype()), rest))
    }
}
