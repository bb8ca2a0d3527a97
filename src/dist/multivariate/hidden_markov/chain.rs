//! The chain of hidden states: its probabilities, their checks, and a draw of its path.

use super::forward;
use crate::dist::site::{lifted, Family};
use crate::dist::univariate::common_shape;
use crate::dist::{last_axis, Categorical, Support};
use crate::ir::{element_count, repeat, trace, Binary, Node, Severity, Step};
use crate::lang::linalg::matrix::leading;
use crate::lang::{Int, Key, Real};
use crate::{Error, ErrorKind};

/// Axes before the last of `initial`, and before the last two of `transition`, hold independent chains.
pub(super) struct Chain {
    initial: Node,
    transition: Node,
    states: usize,
}

impl Chain {
    pub(super) fn new(initial: Real, transition: Real, states: usize) -> Chain {
        let (first, next) = (initial.0.shape(), transition.0.shape());
        if states == 0 || !first.ends_with(&[states]) || !next.ends_with(&[states, states]) {
            let rule = format!(
                "a HiddenMarkov with emissions for {states} states needs at least one, with initial probabilities of shape \
                 [{states}] and transitions of shape [{states}, {states}], but they have shapes {first:?} and {next:?}"
            );
            trace::fail(Error::new(ErrorKind::Shape, rule));
        }
        Chain { initial: initial.0, transition: transition.0, states }
    }

    /// The batch of sequences that its parameters fill, with emissions for the batch `emitted`.
    pub(super) fn batch(&self, emitted: Vec<usize>) -> Vec<usize> {
        let shapes = [leading(self.initial, 1), leading(self.transition, 2), emitted];
        common_shape("the leading axes of the parameters of HiddenMarkov", shapes)
    }

    /// Checks its probabilities, and gives whether all pass.
    pub(super) fn check(&self, batch: &[usize]) -> Node {
        let one_row = self.initial.reshape(&[&leading(self.initial, 1)[..], &[1, self.states]].concat());
        let [initial, transition] = [(one_row, true), (self.transition, false)].map(|(rows, is_initial)| {
            let rows = lifted(rows, batch.len() + 2);
            // With a further axis, the index of a row cannot be taken for that of an element of the value.
            let [holds, least, sum] =
                [Support::simplex().contains(rows), last_axis::reduce(rows, Binary::Min), last_axis::sum(rows)]
                    .map(last_axis::restored);
            holds.check(Severity::Rejects, &[least, sum], move |found| {
                let [row, _] = found.element.last_chunk().copied().unwrap_or_default();
                let subject = match is_initial {
                    true => "the initial probabilities of HiddenMarkov".to_owned(),
                    false => format!("the probabilities in row {row} of the transitions of HiddenMarkov"),
                };
                let fault = format!("the least is {} and their sum is {}", found.values[0], found.values[1]);
                Error::new(ErrorKind::Parameter, format!("{subject} must be at least 0 and sum to 1, but {fault}"))
            });
            holds.reduce_all(Binary::And)
        });
        initial & transition
    }

    /// `log_emissions` has the axes of `batch`, then time and state.
    pub(super) fn log_likelihood(&self, batch: &[usize], log_emissions: Node) -> Node {
        let stacks =
            [(self.initial, 1), (self.transition, 2), (log_emissions, 2)].map(|(x, rank)| stacked(x, rank, batch));
        let of_sequence = |index: Node| {
            let own = |stack: Node| match stack.shape().split_first() {
                Some((1, shape)) => stack.reshape(shape),
                _ => stack.gather(&[index]),
            };
            forward::log_likelihood(own(stacks[0]), own(stacks[1]), own(stacks[2]))
        };
        let count = element_count(batch);
        if count == 1 {
            return of_sequence(0i64.into()).reshape(batch);
        }
        let looped = repeat((count as i64).into(), count, &[], |index, _| Step::next(vec![], vec![of_sequence(index)]));
        looped.stacks.first().map_or(Node::POISON, |stack| stack.reshape(batch))
    }

    /// The states, with the axes of `batch` and then time.
    pub(super) fn draw(&self, batch: &[usize], steps: usize, key: Key) -> Node {
        let (count, transitions) = (element_count(batch), stacked(self.transition, 2, batch));
        let first = stacked(self.initial, 1, batch).broadcast(&[count, self.states]);
        let looped = repeat((steps as i64).into(), steps, &[first], |time, chances| {
            let states =
                Categorical::new(Real(chances[0])).draw(&[count], key.child(Int(time))).unwrap_or(Node::POISON);
            // The index clamps to the one matrix that all sequences may share.
            Step::next(vec![transitions.gather(&[Node::iota(count), states])], vec![states])
        });
        looped.stacks.first().map_or(Node::POISON, |path| path.transpose(&[1, 0]).reshape(&[batch, &[steps]].concat()))
    }
}

/// `x` with one leading axis before its last `rank`: an entry for each sequence of `batch`, or one that they share.
fn stacked(x: Node, rank: usize, batch: &[usize]) -> Node {
    let before = leading(x, rank);
    let own = x.shape().split_off(before.len());
    match element_count(&before) {
        1 => x.reshape(&[&[1], &own[..]].concat()),
        _ => {
            let all = lifted(x, batch.len() + rank).broadcast(&[batch, &own].concat());
            all.reshape(&[&[element_count(batch)], &own[..]].concat())
        }
    }
}
