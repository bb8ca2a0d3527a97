//! Traces a program: the values in scope, and how operands, conditions and indices are made of them.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::super::{integers, reals};
use super::syntax::*;
use crate::ir::{element_count, trace, Binary, Compare, Dtype, Evidence, Node, Op, Options, Severity, Tensor, Type};
use crate::ir::{Function as Traced, Unary, Window};
use crate::lang::hooks::Leaves;
use crate::model::{self, Target};
use crate::{Choices, Error, ErrorKind, Result};

/// The most elements of an array, over all the iterations of the loops around it.
const MAX_ELEMENTS: usize = 5000;

impl Program {
    /// A function whose first result is a scalar, and arguments for it.
    pub(super) fn traced(&self) -> Result<(Traced, Vec<Tensor>)> {
        if self.is_model {
            let given = RefCell::new(Choices::new());
            let model = model::model("random", || drop(given.replace(self.as_model())), |body| Leaves::of(&body()));
            let target = Target::of(model::Program::of(&model)?, &given.take())?;
            return Ok((target.log_density, vec![reals(&[target.dimension], self.seed)]));
        }
        let [_, short, long] = self.lens;
        let shapes: [&[usize]; 4] = [&[short, long], &[], &[short], &[long]];
        let mut args: Vec<Tensor> = shapes.iter().zip(self.seed..).map(|(shape, seed)| reals(shape, seed)).collect();
        args.push(Tensor::scalar((self.seed % 7) as i64 - 1));
        let params: Vec<Type> = args.iter().map(|arg| arg.ty().clone()).collect();
        let function = trace::function("random", &params, Options::default(), |args| {
            let mut scope = Scope::new(self, &args[..4], args[4]);
            let (total, newest) = scope.nested(&[], &self.statements, |scope| scope.values[scope.values.len() - 1]);
            // A result that is an array must be stored, which keeps it from being fused or summed away.
            [total].into_iter().chain(self.seed.is_multiple_of(4).then_some(newest)).collect()
        });
        Ok((function?, args))
    }
}

pub(super) struct Scope<'p> {
    pub program: &'p Program,
    /// The floats, newest last.
    pub values: Vec<Node>,
    used: FxHashSet<Node>,
    /// An unknown integer, and the indices of the enclosing loops.
    pub counters: Vec<Node>,
    /// How often the current statement may run.
    pub repeats: usize,
    /// The lengths of the enclosing loops, where there can be a site.
    pub site_axes: Option<Vec<usize>>,
    pub given: Choices,
    /// Numbers the sites and the checks.
    pub serial: u64,
}

impl<'p> Scope<'p> {
    pub(super) fn new(program: &'p Program, values: &[Node], counter: Node) -> Scope<'p> {
        let (values, used, counters, given) = (values.to_vec(), FxHashSet::default(), vec![counter], Choices::new());
        Scope { program, values, used, counters, repeats: 1, site_axes: None, given, serial: 0 }
    }

    /// Traces `statements` and then `finish`. Gives the sum of the values that they left unused too.
    pub(super) fn nested<T>(
        &mut self,
        params: &[Node],
        statements: &[Statement],
        finish: impl FnOnce(&mut Self) -> T,
    ) -> (Node, T) {
        let outer = self.values.len();
        self.values.extend(params);
        for statement in statements.iter().take_while(|_| !trace::failed()) {
            let values = self.statement(statement);
            values.iter().for_each(|value| _ = self.used.remove(value));
            self.values.extend(values);
        }
        let finished = finish(self);
        let own = self.values.split_off(outer).into_iter().skip(params.len()).filter(|x| !self.used.contains(x));
        // Weights show an element in the wrong place, and their absence lets a sum be rewritten.
        let terms = own.zip(self.program.seed / 4..).map(|(x, k)| match k % 2 {
            0 => x.sum(),
            _ => (x * Node::data(reals(&x.shape(), k))).sum(),
        });
        (terms.reduce(|sum, term| sum + term).unwrap_or(0.0.into()), finished)
    }

    /// `len`, unless that many times `others` is too much.
    pub(super) fn affordable(&self, len: usize, others: usize) -> usize {
        if len * others.max(1) * self.repeats <= MAX_ELEMENTS {
            return len;
        }
        len.min(2)
    }

    pub(super) fn len(&self, axis: Axis, others: usize) -> usize {
        self.affordable(self.program.lens[axis as usize], others)
    }

    pub(super) fn shape(&self, axes: &[Axis]) -> Vec<usize> {
        axes.iter().fold(vec![], |shape, &axis| [&shape[..], &[self.len(axis, element_count(&shape))]].concat())
    }

    pub(super) fn counter(&self, pick: Pick) -> Node {
        self.counters[self.counters.len() - 1 - pick % self.counters.len()]
    }

    fn value(&mut self, pick: Pick) -> Node {
        let value = self.values[self.values.len() - 1 - pick % self.values.len()];
        self.used.insert(value);
        value
    }

    /// A value that has this shape, or else the elements of one, cut or repeated to fit.
    pub(super) fn fitted(&mut self, pick: Pick, shape: &[usize]) -> Node {
        if let Some(&value) = self.values.iter().rev().filter(|value| value.shape() == shape).nth(pick) {
            self.used.insert(value);
            return value;
        }
        let (x, wanted) = (self.value(pick), element_count(shape));
        match x.len() {
            0 | 1 => x.sum().broadcast(shape),
            len if shape.is_empty() && self.counters.len() > 1 => x.flatten().gather(&[wrapped(self.counter(0), len)]),
            len if wanted <= len => {
                let start = pick.min(len - wanted);
                x.flatten().slice(Window::range(0, start..start + wanted)).reshape(shape)
            }
            len => x.flatten().gather(&[wrapped(Node::iota(wanted), len)]).reshape(shape),
        }
    }

    pub(super) fn tensor(&self, Data(fill, salt): Data, shape: &[usize]) -> Tensor {
        let uniform = reals(shape, self.program.seed + 8 * salt + fill as u64 + 5).to_f64s();
        let columns = if shape.len() > 1 { shape[shape.len() - 1] } else { 1 };
        let element = |(k, &u): (usize, &f64)| match fill {
            Fill::Uniform => u,
            Fill::Levels => (1.5 * u).round() * 0.7 + 0.2,
            Fill::ZeroOrOne => f64::from(u > 0.0),
            Fill::Positive => 1.25 + u,
            Fill::Constant => uniform[0],
            Fill::Collinear => uniform[k - k % columns] * (1.0 - 0.5 * (k % columns % 4) as f64),
            Fill::Distant => 1000.0 + u,
        };
        Tensor::of(shape, uniform.iter().enumerate().map(element))
    }

    pub(super) fn mask(&self, salt: u64, shape: &[usize]) -> Tensor {
        Tensor::of(shape, reals(shape, self.program.seed + salt + 40).to_f64s().into_iter().map(|u| u > -0.5))
    }

    /// Positions below `groups`, which ascend for one salt.
    pub(super) fn groups(&self, salt: u64, len: usize, groups: usize) -> Node {
        let mut positions = integers(&[len], 0..groups as i64, self.program.seed + salt + 50);
        if salt == 1 {
            positions.words_mut().sort_unstable();
        }
        Node::data(positions)
    }

    pub(super) fn operand(&mut self, operand: Operand, shape: &[usize]) -> Node {
        match operand {
            Operand::Constant(x) => Node::from(x).broadcast(shape),
            Operand::Data(data) if shape.is_empty() && self.counters.len() > 1 => {
                Node::data(self.tensor(data, &[self.repeats.max(1)])).gather(&[self.counter(0)])
            }
            Operand::Data(data) => Node::data(self.tensor(data, shape)),
            Operand::Negated(pick) => -self.fitted(pick, shape),
            Operand::Repeated(pick) => self.fitted(pick, &[]).broadcast(shape),
            Operand::Spread(pick, true) if shape.len() > 1 => self.fitted(pick, &shape[1..]).spread(&shape[..1], &[]),
            Operand::Spread(pick, false) if let [rest @ .., _, last] = shape => {
                self.fitted(pick, &shape[..=rest.len()]).spread(&[], &[*last])
            }
            Operand::Value(pick) | Operand::Spread(pick, _) => self.fitted(pick, shape),
        }
    }

    /// In a long loop, a large array gives way to one of its rows.
    pub(super) fn source(&mut self, source: &Source) -> Node {
        let mut x = match *source {
            Source::Value(pick) => self.value(pick),
            Source::Shaped(ref axes, operand) => self.operand(operand, &self.shape(axes)),
            Source::Row(shape, data) => {
                Node::data(self.tensor(data, &[&[3], shape].concat())).gather(&[self.counter(0)])
            }
        };
        while self.affordable(x.len(), 1) < x.len() {
            x = x.gather(&[wrapped(self.counter(0), x.shape()[0])]);
        }
        x
    }

    fn test(&mut self, test: Test, shape: &[usize]) -> Node {
        match test {
            Test::Positive(operand) => Node::from(0.01).compare(Compare::Lt, self.operand(operand, shape)),
            Test::PositiveRoot(operand) => {
                Node::from(0.0).compare(Compare::Lt, (self.operand(operand, shape) - 0.01).unary(Unary::Sqrt))
            }
            Test::Mask(salt) if shape.is_empty() => {
                Node::data(self.mask(salt, &[self.repeats + 4])).gather(&[self.counter(0)])
            }
            Test::Mask(salt) => Node::data(self.mask(salt, shape)),
            Test::CounterFrom(pick, first) => {
                Node::from(first).compare(Compare::Le, self.counter(pick)).broadcast(shape)
            }
            Test::Always => Node::from(true).broadcast(shape),
        }
    }

    pub(super) fn condition(&mut self, condition: Condition, shape: &[usize]) -> Node {
        match condition {
            Condition::Is(test) => self.test(test, shape),
            Condition::Not(test) => !self.test(test, shape),
            Condition::Both(a, b) => self.test(a, shape) & self.test(b, shape),
            Condition::Either(a, b) => self.test(a, shape) | self.test(b, shape),
            Condition::Twice(test) => {
                let holds = self.test(test, shape);
                holds & !!holds
            }
        }
    }

    /// An index into the first axis of `shape`.
    pub(super) fn index(&mut self, index: Index, shape: &[usize]) -> Node {
        let (len, row, counter) = (shape[0].max(1), element_count(&shape[1..]), self.counter(index.counter));
        let position = match index.position {
            Position::Constant(k) => Node::from((k % len) as i64),
            Position::Counter => wrapped(counter, len),
            Position::Reversed => Node::from(len as i64 - 1) - wrapped(counter, len),
            Position::Lagged => (counter - 1i64).binary(Binary::Max, 0i64).binary(Binary::Min, len as i64 - 1),
            Position::Offset(offset) => counter + offset,
            Position::Table => self.groups(0, self.repeats + 4, len).gather(&[counter]),
            Position::Rounded(pick) => wrapped((self.fitted(pick, &[]) * 4.7).convert(Dtype::I64), len),
            Position::Groups(axis, salt) => self.groups(salt, self.len(axis, row), len),
            Position::Even { skip, step } => {
                let count = len.saturating_sub(skip).div_ceil(step.unsigned_abs() as usize);
                Node::iota(count) * step + if step > 0 { skip as i64 } else { len as i64 - 1 }
            }
            Position::Repeated(axis) => wrapped(counter, len).broadcast(&[self.len(axis, row)]),
            Position::Grid(salt) => self.groups(salt, 3, len).spread(&[], &[2]),
            Position::Sorting(pick) => Node::apply(Op::ArgSort, &[self.fitted(pick, &[len])]),
        };
        if index.is_checked {
            self.serial += 1;
            let serial = self.serial;
            let describe = move |Evidence { values, element }: &Evidence| {
                Error::new(ErrorKind::Index, format!("check {serial} met {} at {element:?}", values[0]))
            };
            let is_inside = Node::from(0i64).compare(Compare::Le, position) & position.compare(Compare::Lt, len as i64);
            is_inside.check(Severity::Fatal, &[position], describe);
        }
        position
    }
}

/// `index`, brought below `len`.
fn wrapped(index: Node, len: usize) -> Node {
    if index.range().fits_axis(len) {
        return index;
    }
    index.unary(Unary::Abs).binary(Binary::Rem, len as i64)
}

/// Between 1/e and e.
pub(super) fn positive(x: Node) -> Node {
    x.unary(Unary::Tanh).unary(Unary::Exp)
}
