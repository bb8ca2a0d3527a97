//! Updates the events of one site one at a time, at the cost of only the terms that each reaches.
//!
//! Events that reach no term in common are independent given the rest, so updating them together is the same as updating
//! them in turn. They share a [colour](Colouring). One run of the model, in array code, then scores a new value for every
//! event of a colour, and each term is added to the one event that reaches it. A mixture's labels need one colour, and a
//! Markov chain's two.

use super::colouring::{Colouring, Pairs};
use super::metropolis::{acceptance, reachable};
use super::space::Picked;
use super::terms::{latents, terms_reached};
use super::{Report, Sample, Scope, Space};
use crate::ir::{element_count, repeat, Binary, Combine, Function, Node, Step};
use crate::lang::Key;
use crate::model::{SiteId, Slot};
use crate::{Bool, Int, Real, Result};

pub(super) struct Sweep {
    pub site: SiteId,
    pub scope: Scope,
    /// The axes of the site that count its events, and those within one.
    pub events: Vec<usize>,
    within: Vec<usize>,
    /// `(values of each latent) -> terms`: one for each event of the site, then all others that the site reaches.
    terms: Function,
    colouring: Colouring,
}

/// For each event, whether it was tried and the probability of accepting.
pub(super) struct Acceptance {
    pub tried: Bool,
    pub probability: Real,
}

impl Acceptance {
    pub(super) fn report(&self) -> Report {
        let count = Real::from(self.tried).sum();
        Report { moves: count.min(1.0), ..Report::of_one(self.probability.sum() / count.max(1.0)) }
    }
}

impl Sweep {
    /// `kernel` names its user.
    pub(super) fn new(space: &Space, picked: Picked, kernel: &str) -> Result<Sweep> {
        let (site, scope) = (picked.id, Scope::new(space, vec![picked]));
        scope.require_fixed_structure(space, kernel)?;
        let events = space.site(site).batch_shape().to_vec();
        let within = space.site(site).ty.shape[events.len()..].to_vec();
        let terms = terms_reached(space, &scope, site)?;
        let param = latents(space).position(|id| id == site).expect("a moved site is latent");
        let colouring = Colouring::new(&terms, param, &scope.moved[0].flags, element_count(&within));
        Ok(Sweep { site, scope, events, within, terms, colouring })
    }

    pub(super) fn sum_by_event(&self, shares: Node) -> Node {
        shares.reduce(Binary::Add, &(self.events.len()..shares.rank()).collect::<Vec<_>>())
    }

    /// The shape of draws that are independent between the events of one colour.
    pub(super) fn noise_shape(&self) -> &[usize] {
        if self.colouring.pairs.is_some() {
            &self.events
        } else {
            &[]
        }
    }

    fn has_colour(&self, colour: Int) -> Bool {
        Int(Node::data(self.colouring.colours.clone()).reshape(&self.events)).eq(colour)
    }

    /// For each event of a colour, the sum of the terms that it reaches when the site has these values.
    pub(super) fn log_densities(
        &self,
        space: &Space,
        current: &Sample,
        values: Node,
        colour: Int,
        with_own: bool,
    ) -> Real {
        let args: Vec<Node> =
            latents(space).map(|id| if id == self.site { values } else { current[&Slot::Values(id)] }).collect();
        let [own, others] = self.terms.inline(&args)[..] else { return Real(Node::POISON) };
        let reached = match &self.colouring.pairs {
            Some(pairs) => owned_sums(pairs, Node::concat(&[own, others], 0), own.len(), colour).reshape(&self.events),
            None => self.has_colour(colour).0.select(0.0, own.reshape(&self.events)).sum() + others.sum(),
        };
        Real(if with_own { reached + own.reshape(&self.events) } else { reached })
    }

    /// Goes through the colours. From the sample so far, a colour and flags for its events, `update` gives the site's
    /// values and the probability that it accepted each.
    pub(super) fn run(
        &self,
        space: &Space,
        sample: &mut Sample,
        key: Key,
        update: impl FnOnce(&Sample, Int, Bool, Key) -> (Node, Real),
    ) -> Acceptance {
        let (slot, count) = (Slot::Values(self.site), self.colouring.count);
        let present = space.present(sample, self.site) & self.scope.moved[0].node();
        let tried = Bool(present.reduce(Binary::And, &(self.events.len()..present.rank()).collect::<Vec<_>>()));
        let start = [sample[&slot], Real::zeros(&self.events[..]).0];
        let swept = repeat((count as i64).into(), count, &start, |colour, state| {
            let (colour, mut current) = (Int(colour), sample.clone());
            current.insert(slot, state[0]);
            let active = tried & self.has_colour(colour);
            let (values, probability) = update(&current, colour, active, key.child(colour));
            Step::next(vec![values, active.0.select(probability.0, state[1])], vec![])
        });
        space.settle(&self.scope, sample, [(self.site, swept.state[0])]);
        Acceptance { tried, probability: Real(swept.state[1]) }
    }

    /// A Metropolis–Hastings step for each event. From the sample so far and flags for some elements, `propose` gives
    /// values for those, and for each event what to add to its log weight.
    pub(super) fn metropolis(
        &self,
        space: &Space,
        sample: &mut Sample,
        key: Key,
        with_own: bool,
        propose: impl FnOnce(&Sample, Node, Key) -> (Node, Real),
    ) -> Acceptance {
        self.run(space, sample, key, |current, colour, active, key| {
            let (held, flags) = (current[&Slot::Values(self.site)], active.0.spread(&[], &self.within));
            let (proposed, correction) = propose(current, flags, key.child(0));
            let proposed = flags.select(proposed, held);
            let [new, old] =
                [proposed, held].map(|values| self.log_densities(space, current, values, colour, with_own));
            let probability = acceptance(reachable(new) - old + correction);
            let is_accepted = active & key.child(1).uniform(self.noise_shape()).lt(probability);
            (is_accepted.0.spread(&[], &self.within).select(proposed, held), probability)
        })
    }
}

/// Adds each term that an event of this colour reaches to that event.
fn owned_sums(pairs: &Pairs, terms: Node, events: usize, colour: Int) -> Node {
    let [starts, positions, owners] =
        [&pairs.starts, &pairs.terms, &pairs.events].map(|table| Node::data(table.clone()));
    let (first, end) = (starts.gather(&[colour.0]), starts.gather(&[colour.0 + 1i64]));
    let sums = repeat(end - first, pairs.most, &[Real::zeros(events).0], |k, sums| {
        let term = terms.gather(&[positions.gather(&[first + k])]);
        Step::next(vec![sums[0].scatter(&[owners.gather(&[first + k])], Combine::Add, term)], vec![])
    });
    sums.state[0]
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::{Space, Sweep};
    use crate::generative::layout::Layout;
    use crate::model::Program;
    use crate::prelude::*;

    const N: usize = 40;

    #[gen]
    fn labelled(form: usize) {
        let mut previous = 0.0;
        for _ in 0..N {
            let z = sample!("z", Bernoulli::new(if form == 2 { 0.2 + 0.5 * previous } else { 0.5.into() }));
            previous = if form == 3 { previous + z } else { z.into() };
            if form != 1 {
                sample!("y", Normal::new(previous, 1.0));
            } else if z {
                sample!("y", Normal::new(1.0, 1.0));
            } else {
                sample!("y", Cauchy::new(0.0, 1.0));
            }
        }
    }

    #[test]
    fn elements_that_share_no_term_share_a_colour() {
        // A mixture, one with branches, a Markov chain and a running sum.
        for (form, colours) in [1, 1, 2, N].into_iter().enumerate() {
            let layout = Arc::new(Layout::new(Program::returning(&labelled(form)).unwrap()));
            let space = Space::new(layout, &choices! { "y": [0.5; N] }).unwrap();
            let picked = space.select(&select!["z"], "a sweep").unwrap().remove(0);
            assert_eq!(Sweep::new(&space, picked, "a sweep").unwrap().colouring.count, colours, "form {form}");
        }
    }
}
