//! Hidden Markov models, with their states summed out.

mod chain;
mod forward;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use self::chain::Chain;
use crate::dist::site::{Batch, Family, Outcome};
use crate::dist::{Components, Density, Flat, Mixture, Support};
use crate::ir::{trace, Compare, Node, Severity};
use crate::lang::linalg::matrix::leading;
use crate::lang::{Key, Real};
use crate::{Error, ErrorKind};

/// A sequence in which each element comes from the distribution of a hidden state, and the states form a Markov chain.
///
/// The density sums over all paths of the states, in a time proportional to the steps and to the square of the states.
#[derive(Clone, Debug)]
pub struct HiddenMarkov<Value> {
    batch: Batch,
    value: PhantomData<Value>,
}

impl<Value: Outcome> HiddenMarkov<Value> {
    /// A sequence of `steps` elements. `initial` has the probabilities of the first state, and row i of `transition`
    /// those of the state after state i. Axes before these hold independent sequences.
    ///
    /// `emissions` has a distribution for each state, as the components of a [`Mixture`]. If they have
    /// arrays of parameters, the last axis is time.
    #[track_caller]
    pub fn new(
        initial: impl Into<Real>,
        transition: impl Into<Real>,
        emissions: impl Components<Value = Value>,
        steps: usize,
    ) -> HiddenMarkov<Value> {
        let batch = trace::pinned(Location::caller(), || {
            let each: Vec<_> = emissions.batches().into_iter().map(|it| it.family).collect();
            let chain = Chain::new(initial.into(), transition.into(), each.len());
            if trace::failed() {
                return Flat::new().batch();
            }
            let Batch { family: any, mut shape, .. } =
                Mixture::new(vec![1.0 / each.len() as f64; each.len()], emissions).batch();
            trace::amend_error(|error| {
                let kind = error.kind();
                error.reworded(kind, |cause| format!("the emissions of HiddenMarkov must fit in a mixture: {cause}"))
            });
            if let Some(len) = shape.pop().filter(|&len| len != 1 && len != steps) {
                let rule = "the last axis of the emissions of HiddenMarkov is time";
                trace::fail(Error::new(ErrorKind::Shape, format!("{rule}, but it has length {len} for {steps} steps")));
            }
            let shape = chain.batch(shape);
            Batch::new(Sequence { chain, emissions: each, any, steps }, shape)
        });
        HiddenMarkov { batch, value: PhantomData }
    }
}

impl HiddenMarkov<Real> {
    /// The log likelihood of a sequence, for `factor!`, from the log density of each of its elements in each state:
    /// `log_densities` has a row for each step and a column for each state. Axes before those give a result each.
    #[track_caller]
    pub fn log_likelihood(
        initial: impl Into<Real>,
        transition: impl Into<Real>,
        log_densities: impl Into<Real>,
    ) -> Real {
        trace::pinned(Location::caller(), || {
            let log_densities = log_densities.into().0;
            let [.., _, states] = log_densities.shape()[..] else {
                let rule = "the log densities of HiddenMarkov need a row for each step and a column for each state";
                let message = format!("{rule}, but have shape {:?}", log_densities.shape());
                return Real(trace::fail(Error::new(ErrorKind::Shape, message)));
            };
            let chain = Chain::new(initial.into(), transition.into(), states);
            let batch = chain.batch(leading(log_densities, 2));
            // The choice leads from the checks to the site that uses the result, which their errors then name.
            Real(chain.check(&batch).select(chain.log_likelihood(&batch, log_densities), f64::NAN))
        })
    }
}

impl<Value: Outcome> Density for HiddenMarkov<Value> {
    type Value = Value;

    fn batch(&self) -> Batch {
        self.batch.clone()
    }
}

/// There is at least one state.
struct Sequence {
    chain: Chain,
    emissions: Vec<Arc<dyn Family>>,
    /// A mixture of the emissions, whose weights are not used. It knows their joint support.
    any: Arc<dyn Family>,
    steps: usize,
}

impl Sequence {
    fn elements(&self, batch: &[usize]) -> Vec<usize> {
        [batch, &[self.steps]].concat()
    }
}

impl Family for Sequence {
    fn name(&self) -> String {
        "HiddenMarkov".to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        [vec![self.steps], self.emissions[0].event_shape()].concat()
    }

    fn is_homogeneous(&self) -> bool {
        self.chain.batch(vec![]).iter().all(|&len| len == 1) && self.any.is_homogeneous()
    }

    fn support(&self, batch: &[usize]) -> Support {
        self.any.support(&self.elements(batch)).sequences()
    }

    fn check_parameters(&self, batch: &[usize], _: Severity) {
        self.chain.check(batch);
        self.any.check_parameters(&self.elements(batch), Severity::Rejects);
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let elements = self.elements(batch);
        let column = |(_, density): (_, Real)| density.0.broadcast(&elements).spread(&[], &[1]);
        let columns: Vec<Node> = self.any.terms(&elements, x).into_iter().map(column).collect();
        self.chain.log_likelihood(batch, Node::concat(&columns, elements.len()))
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let (elements, event) = (self.elements(batch), self.emissions[0].event_shape());
        let states = self.chain.draw(batch, self.steps, key.child(0)).spread(&[], &event);
        let mut chosen = self.emissions[0].draw(&elements, key.child(1))?;
        for (k, emission) in (0i64..).zip(&self.emissions).skip(1) {
            chosen = states.compare(Compare::Eq, k).select(emission.draw(&elements, key.child(k + 1))?, chosen);
        }
        Some(chosen)
    }
}
