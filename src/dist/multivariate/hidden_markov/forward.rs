//! The forward algorithm for one sequence: Σ over all paths of the probability of the path and of what it emits.
//!
//! The quick form multiplies probabilities, and takes no logarithm, exponential or quotient on its chain. Underflow can
//! make it wrong, when a state that was all but ruled out is later the only one to fit. So it also carries a bound on
//! what it has lost, and where that is not negligible the recursion is run again on logarithms.

use crate::dist::last_axis;
use crate::ir::{repeat, Binary, Node, Step};
use crate::lang::{Bool, Real};

/// The weights of up to this many states are scalars, which stay in registers.
const MAX_SCALARS: usize = 4;

const fn two_to_the(power: i64) -> f64 {
    f64::from_bits(((1023 + power) as u64) << 52)
}

/// The weights never grow. Once their sum is below the inverse of this, they are multiplied by it, which is exact.
const RESCALING: f64 = two_to_the(256);
/// More than underflow can take from a weight in one step.
const LOSS: f64 = two_to_the(-600);
/// Stands in the bound for an emission that may have underflowed. It also keeps the bound from being subnormal and slow.
const LEAST_EMISSION: f64 = two_to_the(-400);
const NEGLIGIBLE: f64 = two_to_the(-60);

/// Something for each state: a scalar for each, or one vector for all.
type Pieces = Vec<Node>;

struct Chain {
    initial: Pieces,
    /// For each piece, its weights towards each piece.
    transition: Vec<Pieces>,
    /// With a leading axis for time.
    log_emissions: Pieces,
    steps: usize,
}

/// The shapes are `[states]`, `[states, states]` and `[steps, states]`.
pub(super) fn log_likelihood(initial: Node, transition: Node, log_emissions: Node) -> Node {
    let (states, steps) = (initial.len(), log_emissions.shape().first().copied().unwrap_or(0));
    let pieces = |x: Node| match states {
        ..=MAX_SCALARS => (0..states).map(|k| last_axis::entry(x, k)).collect(),
        _ => vec![x],
    };
    let transition = match states {
        ..=MAX_SCALARS => (0..states as i64).map(|from| pieces(transition.gather(&[from.into()]))).collect(),
        _ => vec![vec![transition]],
    };
    let chain = Chain { initial: pieces(initial), transition, log_emissions: pieces(log_emissions), steps };
    let (quick, is_exact) = chain.on_probabilities();
    // A branch would cost the quick form the clearing of this one's tapes, and a loop of no iterations does not.
    is_exact.0.select(quick, chain.on_logarithms(is_exact.0.select(0i64, steps as i64)))
}

fn fold(terms: impl IntoIterator<Item = Node>, op: impl FnMut(Node, Node) -> Node) -> Node {
    terms.into_iter().reduce(op).unwrap_or(Node::POISON)
}

fn total(pieces: &[Node]) -> Node {
    fold(pieces.iter().map(|piece| piece.sum()), |a, b| a + b)
}

fn log_add_exp(a: Node, b: Node) -> Node {
    Real(a).log_add_exp(Real(b)).0
}

impl Chain {
    /// `weights` after one transition. `through` takes a piece and its weights towards another.
    fn moved(&self, weights: &[Node], through: impl Fn(Node, Node) -> Node, add: fn(Node, Node) -> Node) -> Pieces {
        let from_each =
            |to: usize| fold(weights.iter().zip(&self.transition).map(|(&w, row)| through(w, row[to])), add);
        (0..weights.len()).map(from_each).collect()
    }

    /// The log likelihood, and whether it is right to rounding error.
    fn on_probabilities(&self) -> (Node, Bool) {
        // The shift cancels, and so needs no derivative.
        let greatest = |x: &Node| if x.rank() > 1 { last_axis::reduce(*x, Binary::Max) } else { *x };
        let shift = fold(self.log_emissions.iter().map(greatest), |a, b| Real(a).gt(Real(b)).0.select(a, b));
        let shift = shift.without_derivative();
        let shifted = |x: &Node| Real(*x - shift.spread(&[], &vec![1; x.rank().saturating_sub(1)])).exp().0;
        let emissions: Pieces = self.log_emissions.iter().map(shifted).collect();

        let count = self.initial.len();
        let nothing_lost = self.initial.iter().map(|piece| Node::zeros(&piece.ty())).collect();
        let start = [vec![1.0.into(), 0.0.into()], self.initial.clone(), nothing_lost].concat();
        let looped = repeat((self.steps as i64).into(), self.steps, &start, |time, state| {
            let (sum, rescalings, (weights, lost)) = (state[0], state[1], state[2..].split_at(count));
            let is_small = Real(sum).lt(RESCALING.recip()).0;
            let scale = is_small.select(RESCALING, 1.0);
            let factors: Pieces = emissions.iter().map(|piece| piece.gather(&[time]) * scale).collect();
            let weights: Pieces = weights.iter().zip(&factors).map(|(&weight, &factor)| weight * factor).collect();
            let lost: Pieces =
                lost.iter().zip(&factors).map(|(&lost, &factor)| lost * (factor + LEAST_EMISSION)).collect();
            let product = |x: Node, transition: Node| if x.rank() == 0 { x * transition } else { x.dot(transition) };
            let [moved, lost] = [&weights, &lost].map(|pieces| self.moved(pieces, product, |a, b| a + b));
            let lost = lost.into_iter().map(|lost| lost + LOSS).collect();
            Step::next([vec![total(&weights), rescalings + scale], moved, lost].concat(), vec![])
        });
        let (sum, lost) = (Real(looped.state[0]), Real(total(&looped.state[2 + count..])));
        // The scales of 1 are lost in rounding beside the others, or else in the floor.
        let rescalings = (Real(looped.state[1]) / RESCALING).floor();
        ((sum.ln() + Real(shift.sum()) - rescalings * RESCALING.ln()).0, lost.le(NEGLIGIBLE * sum))
    }

    /// The log likelihood of the first `steps` emissions.
    fn on_logarithms(&self, steps: Node) -> Node {
        let ln = |x: &Node| Real(*x).ln().0;
        let start: Pieces = [0.0.into()].into_iter().chain(self.initial.iter().map(ln)).collect();
        let over_states = |x: Node| if x.rank() == 0 { x } else { Real(x).log_sum_exp_axis(0).0 };
        let looped = repeat(steps, self.steps, &start, |time, state| {
            let weights: Pieces =
                state[1..].iter().zip(&self.log_emissions).map(|(&w, x)| w + x.gather(&[time])).collect();
            let sum = fold(weights.iter().copied().map(over_states), log_add_exp);
            let through = |x: Node, transition: Node| over_states(x.spread(&[], &vec![1; x.rank()]) + ln(&transition));
            Step::next([vec![sum], self.moved(&weights, through, log_add_exp)].concat(), vec![])
        });
        looped.state[0]
    }
}
