//! Keys and draws, from the generator of [`crate::ir::random`].
//!
//! Keys and uniform draws are the native ones, bit for bit. The other laws have methods that suit array code, and give
//! each element words of its own, so that none waits for the one before it.

use std::f64::consts::TAU;

use super::Precision;
use crate::ir::random::{KEY_STEP, MAX_COUNT, MIN_SHAPE, MULTIPLIER, ROUNDS};
use crate::ir::{element_count, repeat, Binary, Compare, Dtype, Law, Node, Step};
use crate::lang::special::iterate;
use crate::lang::{Bool, Real};

/// Each succeeds with probability above 0.95.
const MAX_ATTEMPTS: usize = 64;

/// Enough to halve the most trials down to none.
const MAX_HALVINGS: usize = 52;

const LOW_HALF: i64 = 0xFFFF_FFFF;

/// The shift that brings in zeros.
fn shifted_down(x: Node, bits: i64) -> Node {
    x.binary(Binary::Shr, bits) & (u64::MAX >> bits) as i64
}

/// The upper word of the unsigned product with [`MULTIPLIER`], by long multiplication in halves.
fn upper_product(x: Node) -> Node {
    let (x_low, x_high) = (x & LOW_HALF, shifted_down(x, 32));
    let (low, high) = (MULTIPLIER as i64 & LOW_HALF, (MULTIPLIER >> 32) as i64);
    let middle = x_high * low + shifted_down(x_low * low, 32);
    x_high * high + shifted_down(middle, 32) + shifted_down(x_low * high + (middle & LOW_HALF), 32)
}

fn philox(key: Node, counter: [Node; 2]) -> [Node; 2] {
    let round = |round: Node, words: &[Node]| {
        let mixed = upper_product(words[0]).binary(Binary::Xor, key + round * KEY_STEP as i64);
        Step::next(vec![mixed.binary(Binary::Xor, words[1]), words[0] * MULTIPLIER as i64], vec![])
    };
    let words = repeat((ROUNDS as i64).into(), ROUNDS, &Node::aligned(&counter), round).state;
    [words[0], words[1]]
}

pub(super) fn child_key(key: Node, stream: Node) -> Node {
    philox(key, [stream, (-1i64).into()])[0]
}

/// A run of 2⁴⁰ blocks of a stream.
#[derive(Clone, Copy)]
struct Source {
    key: Node,
    stream: Node,
    run: Node,
    precision: Precision,
}

impl Source {
    /// Another source, for a `number` from 1 to 255. No two paths of up to two such steps from run 0 meet.
    fn part(self, number: impl Into<Node>) -> Source {
        Source { run: self.run * 256i64 + number.into(), ..self }
    }

    /// The two words of each of `blocks`, as the middles of 2⁵² equal parts of (0, 1).
    fn pair(self, blocks: Node) -> [Real; 2] {
        philox(self.key, [self.stream, self.run * (1i64 << 40) + blocks]).map(|word| {
            let uniform = (shifted_down(word, 11) | 1i64).convert(Dtype::F64) * 2f64.powi(-53);
            Real(uniform.binary(Binary::Min, 1.0 - 0.5 * self.precision.epsilon()))
        })
    }
}

/// `args` are the key, the stream and the parameters.
pub(in crate::backend::stablehlo) fn draw(law: Law, args: &[Node], shape: &[usize], precision: Precision) -> Node {
    let source = Source { key: args[0], stream: args[1], run: 0i64.into(), precision };
    let elements = Node::iota(element_count(shape));
    let parameter = |k: usize| Real(args[2 + k].flatten().convert(Dtype::F64));
    let draws = match law {
        Law::Uniform => {
            let [even, odd] = source.pair(elements.binary(Binary::Shr, 1i64));
            (elements & 1i64).compare(Compare::Eq, 0i64).select(even.0, odd.0)
        }
        Law::Normal => normal(source.pair(elements)).0,
        Law::LnGamma => ln_gamma(source, parameter(0)).0,
        Law::Poisson => poisson(source, parameter(0)),
        Law::Binomial => {
            let (trials, probability) = (parameter(0), parameter(1));
            let is_valid = trials.ge(0.0) & trials.le(MAX_COUNT) & probability.ge(0.0) & probability.le(1.0);
            count(is_valid, binomial(source, is_valid.select(trials, 0.0), probability))
        }
    };
    draws.reshape(shape)
}

fn count(is_valid: Bool, whole: Real) -> Node {
    is_valid.select(whole, -1.0).0.convert(Dtype::I64)
}

/// By Box and Muller's transform.
fn normal([radial, angular]: [Real; 2]) -> Real {
    (-2.0 * radial.ln()).sqrt() * (TAU * angular).cos()
}

/// Gamma(`shape`, 1) over d = `shape` − ⅓, for shapes from 1, by Marsaglia and Tsang's method (2000): with x normal and
/// y = x/√(9d), the cube v of 1 + y is kept if ln u < x²/2 + d·(1 − v + ln v).
fn gamma_ratio(source: Source, d: Real) -> Real {
    let (len, step) = (d.0.len(), 3.0 * d.sqrt());
    let blocks = Node::iota(2 * len).reshape(&[&[2], &d.shape()[..]].concat());
    let [ratio] = iterate(MAX_ATTEMPTS, &[d], [0.0], |attempt, [ratio]| {
        let words = source.part(attempt.0.convert(Dtype::I64)).pair(blocks);
        let half = |word: Real, k: i64| Real(word.0.gather(&[k.into()]));
        let x = normal(words.map(|word| half(word, 0)));
        let y = x / step;
        let bound = 0.5 * x * x + d * (3.0 * (y.ln_1p() - y) - y * y * (3.0 + y));
        let is_kept = ratio.eq(0.0) & half(words[0], 1).ln().lt(bound);
        let ratio = is_kept.select((1.0 + y).powi(3), ratio);
        ([ratio], ratio.eq(0.0))
    });
    ratio
}

fn gamma(source: Source, shape: Real) -> Real {
    let d = shape - 1.0 / 3.0;
    d * gamma_ratio(source, d)
}

/// Gamma(a) is Gamma(a + 1)·U^(1/a), which on the log scale holds for the smallest shapes.
fn ln_gamma(source: Source, shape: Real) -> Real {
    let (is_valid, is_boosted) = (shape.ge(MIN_SHAPE) & shape.is_finite(), shape.lt(1.0));
    let d = is_valid.select(is_boosted.select(shape + 1.0, shape), 1.0) - 1.0 / 3.0;
    let [uniform, _] = source.pair(Node::iota(shape.0.len()));
    let boost = is_boosted.select(uniform.ln() / shape, 0.0);
    is_valid.select(d.ln() + gamma_ratio(source, d).ln() + boost, f64::NAN)
}

/// A success is a uniform variate below p. The median of the variates is beta distributed, and settles half of them.
fn binomial(source: Source, trials: Real, probability: Real) -> Real {
    let is_flipped = probability.gt(0.5);
    let start = [0.0.into(), trials, is_flipped.select(1.0 - probability, probability)];
    let [successes, ..] = iterate(MAX_HALVINGS, &[trials], start, |halving, [successes, left, p]| {
        let rank = (0.5 * (left + 1.0)).floor();
        let shapes = Node::concat(&[rank, left + 1.0 - rank].map(|shape| shape.max(1.0).0.spread(&[1], &[])), 0);
        let variates = gamma(source.part(halving.0.convert(Dtype::I64)), Real(shapes)).0;
        let [below, above] = [0i64, 1].map(|k| Real(variates.gather(&[k.into()])));
        let median = below / (below + above);
        let is_below = p.lt(median);
        let left = is_below.select(rank - 1.0, left - rank).max(0.0);
        let p = is_below.select(p / median, (p - median) / (1.0 - median));
        ([successes + is_below.select(0.0, rank), left, p], left.gt(0.0))
    });
    is_flipped.select(trials - successes, successes)
}

/// The arrivals of a Poisson process before time `rate`. Given the time of arrival n + 1, which is gamma distributed,
/// the first n are uniform. With this n, that time falls short of `rate` with probability below 10⁻¹⁹.
fn poisson(source: Source, rate: Real) -> Node {
    let is_valid = rate.ge(0.0) & rate.le(MAX_COUNT);
    let rate = is_valid.select(rate, 0.0);
    let arrivals = (rate + 10.0 * rate.sqrt() + 30.0).floor();
    count(is_valid, binomial(source, arrivals, (rate / gamma(source, arrivals + 1.0)).min(1.0)))
}
