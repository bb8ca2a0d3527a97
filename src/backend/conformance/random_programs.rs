//! Seeded random programs of smooth, bounded operations, with loops, branches, views, gathers and updates.

use rand::seq::IndexedRandom;

use super::*;
use crate::ir::{branch, repeat, Binary, Combine, Compare, Step, Strategy, Unary, Window};

const PROGRAMS: u64 = 60;
/// It takes a second or two to compile each.
const PROGRAMS_ON_XLA: u64 = 20;

struct Generator {
    rng: StdRng,
    /// The floats in scope.
    values: Vec<Node>,
    /// The indices of the enclosing loops, and an argument.
    indices: Vec<Node>,
    shapes: Vec<Vec<usize>>,
}

impl Generator {
    /// Favours recent values, so that expressions grow deep.
    fn any(&mut self) -> Node {
        let from = if self.rng.random() { 0 } else { self.values.len().saturating_sub(3) };
        *self.values[from..].choose(&mut self.rng).unwrap()
    }

    fn shaped(&mut self, shape: &[usize]) -> Node {
        let fitting: Vec<Node> = self.values.iter().copied().filter(|value| value.shape() == shape).collect();
        match (self.rng.random_range(0..8), fitting.choose(&mut self.rng)) {
            (0, _) => Node::data(reals(shape, self.rng.random())),
            (2.., Some(&value)) => value,
            _ if shape.len() == 2 && self.rng.random() => self.shaped(&shape[1..]).spread(&shape[..1], &[]),
            _ => self.any().sum().unary(Unary::Tanh).broadcast(shape),
        }
    }

    fn index(&mut self, len: usize) -> Node {
        let index = *self.indices.choose(&mut self.rng).unwrap();
        match self.rng.random_range(0..6) {
            0 => self.rng.random_range(0..len as i64).into(),
            1 => Node::data(integers(&[self.shapes[1][0]], 0..len as i64, self.rng.random())),
            2 => Node::from(len as i64 - 1) - index,
            3 => Node::data(integers(&[9], 0..len as i64, self.rng.random())).gather(&[index]),
            _ => index,
        }
    }

    fn scoped<T>(&mut self, depth: usize, params: &[Node], finish: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.values.len();
        self.values.extend(params);
        (0..self.rng.random_range(1..5)).for_each(|_| self.step(depth + 1));
        let results = finish(self);
        self.values.truncate(outer);
        results
    }

    /// The next value of a loop's state or of a branch's result.
    fn successor(&mut self, old: Node) -> Node {
        match self.rng.random_range(0..5) {
            0 => old + self.shaped(&old.shape()) * 0.25,
            1 | 2 if old.rank() > 0 => self.updated(old),
            3 => self.shaped(&old.shape()),
            _ => (old * self.shaped(&old.shape())).unary(Unary::Tanh),
        }
    }

    fn updated(&mut self, base: Node) -> Node {
        let index = self.index(base.shape()[0]);
        let update = self.shaped(&[index.shape(), base.shape()[1..].to_vec()].concat());
        base.scatter(&[index], if self.rng.random() { Combine::Set } else { Combine::Add }, update)
    }

    fn step(&mut self, depth: usize) {
        let x = self.any();
        let (shape, positive) = (x.shape(), |x: Node| Node::from(0.01).compare(Compare::Lt, x));
        let new = match (self.rng.random_range(0..16), x.rank()) {
            (0, _) => {
                x.unary(*[Unary::Neg, Unary::Tanh, Unary::Softplus, Unary::Sigmoid].choose(&mut self.rng).unwrap())
            }
            (1, _) => (x * x + 1.0).unary(Unary::Sqrt).unary(Unary::Ln),
            (2, _) => x * self.shaped(&shape).unary(Unary::Tanh),
            (3, _) => positive(self.shaped(&shape)).select(x, self.shaped(&shape)),
            (4, 1..) => x.reduce(Binary::Add, &[self.rng.random_range(0..shape.len())]) * 0.125,
            (5 | 6, 1..) => x.gather(&[self.index(shape[0])]),
            (7, 1..) => self.updated(x),
            (8, 1..) => x.slice(Window::reversed(0, shape[0])),
            (9, 2) => x.transpose(&[1, 0]),
            (9, 1) => Node::concat(&[x, self.shaped(&[1])], 0).slice(Window::range(0, 1..shape[0] + 1)),
            (10, 2) => x.dot(self.shaped(&shape[1..])).unary(Unary::Tanh),
            (10, 1) => x.dot(self.shaped(&[shape[0], self.shapes[1][0]])).unary(Unary::Tanh),
            (11 | 12, _) if depth < 2 => return self.emit_loop(depth, x),
            (13, _) if depth < 3 => {
                let (condition, other) = (positive(self.shaped(&[])), self.any());
                let results = branch(condition, |_| self.scoped(depth, &[], |g| vec![g.successor(x), other]));
                return self.values.extend(results);
            }
            _ => x.binary(if self.rng.random() { Binary::Add } else { Binary::Sub }, self.shaped(&shape)),
        };
        self.values.push(new);
    }

    fn emit_loop(&mut self, depth: usize, x: Node) {
        let limit = *[1, 2, 4, 5, self.shapes[2][0]].choose(&mut self.rng).unwrap();
        let is_static = self.rng.random_range(0..4) > 0;
        let count = if is_static { (limit as i64).into() } else { *self.indices.choose(&mut self.rng).unwrap() };
        let looped = repeat(count, limit, &[x, self.any()], |index, state| {
            self.indices.push(index);
            // Leaving the state out of scope makes it an accumulator, or the iterations independent.
            let visible = self.rng.random_range(0..=state.len());
            let step = self.scoped(depth, &state[..visible], |g| {
                let row = Some(g.any()).filter(|row| is_static && row.rank() < 2);
                Step::next(state.iter().map(|&old| g.successor(old)).collect(), row.into_iter().collect())
            });
            self.indices.pop();
            step
        });
        self.values.extend(looped.state.into_iter().chain(looped.stacks));
    }
}

fn check_program(seed: u64) {
    let mut rng = StdRng::seed_from_u64(seed);
    let (long, short) = (*[1, 4, 9, 35, 270].choose(&mut rng).unwrap(), rng.random_range(1..7));
    let shapes = vec![vec![], vec![long], vec![short], vec![short, long], vec![]];
    let mut args: Vec<Tensor> = shapes.iter().map(|shape| reals(shape, rng.random())).collect();
    args.push(Tensor::scalar(rng.random_range(0..4i64)));
    let function = traced(&args, |args| {
        let (index, values) = args.split_last().unwrap();
        let mut generator = Generator { rng, values: values.to_vec(), indices: vec![*index], shapes };
        (0..12).for_each(|_| generator.step(0));
        let terms = generator.values[values.len()..].iter().map(|&x| (x * Node::data(reals(&x.shape(), seed))).sum());
        vec![terms.reduce(|sum, term| sum + term).unwrap()]
    });
    println!("program {seed}");
    assert_gradient(&function, &args);
    let strategy = if seed.is_multiple_of(2) { Strategy::Checkpointed } else { Strategy::Recomputed };
    strategies::assert_same_gradient(&function, &args, strategy);
}

#[test]
fn values_and_gradients_agree() {
    (0..if xla::is_at_hand() { PROGRAMS_ON_XLA } else { PROGRAMS }).for_each(check_program);
}

#[test]
#[ignore = "takes minutes"]
fn values_and_gradients_agree_on_many_more() {
    (PROGRAMS..50 * PROGRAMS).for_each(check_program);
}
