//! Random programs, each of which must be split rightly or refused. Every axis has one length, so that no mistake of an
//! axis shows as a wrong shape.

use ndarray::Array2;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{reals, Case, Rows};
use crate::ir::{repeat, Binary, Combine, Compare, Node, Step, Unary, Window};
use crate::prelude::*;
use crate::{ErrorKind, Rewrite};

const LEN: usize = 5;

/// `x` with a rank of at least `rank`.
fn raised(x: Node, rank: usize, rng: &mut StdRng) -> Node {
    match x.rank() {
        own if own >= rank => x,
        _ if rng.random() => raised(x.spread(&[LEN], &[]), rank, rng),
        _ => raised(x.spread(&[], &[LEN]), rank, rng),
    }
}

fn operation(a: Node, b: Node, rng: &mut StdRng) -> Node {
    let (x, y) = (raised(a, b.rank(), rng), raised(b, a.rank(), rng));
    let (array, matrix) = (raised(a, 1, rng), raised(a, 2, rng));
    let (axis, counter) = (rng.random_range(0..array.rank()), Node::iota(LEN));
    let shuffled = (counter * 2i64).binary(Binary::Rem, LEN as i64);
    let chosen = (raised(b, 1, rng).reduce(Binary::Add, &[1][..usize::from(b.rank() == 2)]).unary(Unary::Sin) * 4.0)
        .convert(crate::ir::Dtype::I64);
    let index = *[counter, counter, shuffled, chosen].choose(rng).unwrap();
    let other = *[counter, shuffled, chosen].choose(rng).unwrap();
    let looped = |body: &dyn Fn(Node, Node) -> Node, start: Node| {
        repeat((LEN as i64).into(), LEN, &[start], |i, state| {
            let next = body(i, state[0]);
            Step::next(vec![next], vec![array.gather(&[i]) * b.sum()])
        })
    };
    match rng.random_range(0..24) {
        0..=2 => x + y,
        3..=5 => x * y,
        6 => x / (y * y + 1.0),
        7 => a.unary(Unary::Sin),
        8 => x.compare(Compare::Lt, 0.1).select(y, x),
        9 | 10 => array.reduce(Binary::Add, &[axis]),
        11 => array.reduce(Binary::Max, &[axis]),
        12 => matrix.transpose(&[1, 0]),
        13 => array.dot(raised(b, 1, rng)),
        14 => array.slice(Window::reversed(axis, LEN)),
        15 => array.gather(&[index]),
        16 => matrix.gather(&[index, other]),
        17 => matrix.scatter(&[index, other], Combine::Add, array.reduce(Binary::Add, &[1][..array.rank() - 1])),
        18 => array.gather(&[2i64.into()]),
        19 => matrix.flatten().unary(Unary::Cos).reshape(&[LEN, LEN]),
        20 => looped(&|i, total| total + array.gather(&[i]).unary(Unary::Sin).sum(), b.sum()).state[0],
        21 => looped(&|i, state| state * 0.5 + array.gather(&[i]).sum(), 0.0.into()).state[0],
        22 => looped(&|_, state| state, a).stacks[0],
        _ => looped(&|_, state| state * 0.5 + y, x).state[0],
    }
}

#[gen]
fn generated(x: &Array2<f64>, other: &Array2<f64>, seed: u64) {
    let theta = sample!("theta", Normal::new(0.0, 1.0).iid(LEN));
    let y = sample!("y", Normal::new(Real::from(x).dot(theta), 1.0));
    factor!("term", program([theta, theta[0], Real::from(other), Real::from(x), y * theta[1], x * theta[2]], seed));
}

fn program(start: [Real; 6], seed: u64) -> Real {
    let (mut rng, mut pool) = (StdRng::seed_from_u64(seed), start.map(|it| it.0).to_vec());
    for _ in 0..rng.random_range(2..6) {
        let (a, b) = (pool[pool.len() - rng.random_range(1..3)], *pool.choose(&mut rng).unwrap());
        pool.push(if rng.random_bool(0.7) { operation(a, b, &mut rng) } else { operation(b, a, &mut rng) });
    }
    Real(pool[pool.len() - 1])
}

#[test]
fn a_random_program_is_right_or_refused() {
    let [x, other] = [1, 2].map(|seed| Array2::from_shape_vec((LEN, LEN), reals(LEN * LEN, seed)).unwrap());
    let (given, programs, mut refused) = (choices! { "y": reals(LEN, 3) }, 300, 0);
    for seed in 0..programs {
        let rows = Rows::shards(2 + seed as usize % 3).site("y").input("x", &x);
        let model = generated(&x, &other, seed);
        match Case::new(&if seed % 2 == 0 { model.without(Rewrite::Vectorize) } else { model }, &given, &rows) {
            Ok(case) => assert!(case.assert_agrees_at(&reals(LEN, seed)), "seed {seed}"),
            Err(error) => {
                assert_eq!((error.kind(), error.address()), (ErrorKind::Unsupported, Some("y")), "{seed}: {error}");
                refused += 1;
            }
        }
    }
    assert!((programs / 5..programs * 2 / 3).contains(&refused), "{refused}");
}
