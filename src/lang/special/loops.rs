//! Loops over arrays of one shape, in which every element takes the same steps.

use std::f64::consts::PI;
use std::sync::LazyLock;

use crate::ir::{branch, repeat, Node, Step, Tensor};
use crate::lang::{Bool, Real};

/// An integral stops where its integrand has fallen by this much on the log scale.
pub(crate) const DEPTH: f64 = 40.0;

/// Enough to integrate a bell or an exponential down to [`DEPTH`], to about 10⁻¹⁴.
const NODES: usize = 32;

fn reals<const N: usize>(nodes: &[Node]) -> [Real; N] {
    std::array::from_fn(|k| Real(nodes.get(k).copied().unwrap_or(Node::POISON)))
}

/// The shape to which `operands` broadcast.
fn shape_of(operands: &[Real]) -> Vec<usize> {
    Node::aligned(&operands.iter().map(|operand| operand.0).collect::<Vec<_>>())[0].shape()
}

/// Runs `step` on a count from 1 and the state, which has the common shape of `operands`, while it gives true for any
/// element, but at most `limit` times.
pub(crate) fn iterate<const N: usize>(
    limit: usize,
    operands: &[Real],
    start: [impl Into<Real>; N],
    step: impl FnOnce(Real, [Real; N]) -> ([Real; N], Bool),
) -> [Real; N] {
    let shape = shape_of(operands);
    let start = start.map(|value| value.into().0.broadcast(&shape));
    let looped = repeat((limit as i64).into(), limit, &start, |index, state| {
        let (next, again) = step(Real::from(crate::lang::Int(index)) + 1.0, reals(state));
        Step { again: again.any().0, state: next.map(|value| value.0.broadcast(&shape)).to_vec(), rows: vec![] }
    });
    reals(&looped.state)
}

/// What `compute` gives, with the shape of `needed`. It is skipped, and gives zeros, unless some element needs it.
pub(super) fn if_needed<const N: usize>(needed: Bool, compute: impl Fn() -> [Real; N]) -> [Real; N] {
    let arm = |side| if side { compute() } else { [Real::from(0.0); N] };
    reals(&branch(needed.any().0, |side| arm(side).map(|value| value.0.broadcast(&needed.shape())).to_vec()))
}

/// The nodes and weights of Gauss-Legendre quadrature on (0, 1), by Newton's method on the Legendre polynomial.
static RULE: LazyLock<[(f64, f64); NODES]> = LazyLock::new(|| {
    let n = NODES as f64;
    let value_and_slope = |x: f64| {
        let (before, value) = (1..NODES)
            .map(|k| k as f64)
            .fold((1.0, x), |(before, value), k| (value, ((2.0 * k + 1.0) * x * value - k * before) / (k + 1.0)));
        (value, n * (x * value - before) / (x * x - 1.0))
    };
    std::array::from_fn(|k| {
        let root = (0..6).fold((PI * (k as f64 + 0.75) / (n + 0.5)).cos(), |x, _| {
            let (value, slope) = value_and_slope(x);
            x - value / slope
        });
        (0.5 - 0.5 * root, ((1.0 - root * root) * value_and_slope(root).1.powi(2)).recip())
    })
});

/// The integrals from 0 to 1 of smooth functions, whose values have the common shape of `operands`.
pub(crate) fn integrate<const N: usize>(operands: &[Real], integrands: impl FnOnce(Real) -> [Real; N]) -> [Real; N] {
    let column = |pick: fn(&(f64, f64)) -> f64| Node::data(Tensor::of(&[NODES], RULE.iter().map(pick)));
    let (nodes, weights) = (column(|rule| rule.0), column(|rule| rule.1));
    let zeros = [Real::zeros(shape_of(operands)).0; N];
    let looped = repeat((NODES as i64).into(), NODES, &zeros, |index, sums| {
        let terms = integrands(Real(nodes.gather(&[index])));
        Step::next(sums.iter().zip(terms).map(|(&sum, term)| sum + weights.gather(&[index]) * term.0).collect(), vec![])
    });
    reals(&looped.state)
}
