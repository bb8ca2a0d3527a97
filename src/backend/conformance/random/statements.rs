//! Traces the statements on arrays, and those with regions.

use super::scope::{positive, Scope};
use super::syntax::*;
use crate::ir::{self, branch, element_count, trace, Binary, Combine, Compare, Dtype, Node, Op, Options, Shared, Step};
use crate::ir::{Strategy, Unary, Window};
use crate::lang::frames::{self, Frame, FrameKind};
use crate::Real;

/// The most times that the body of nested loops runs.
const MAX_REPEATS: usize = 140;

impl Scope<'_> {
    /// Gives the values that it defines.
    pub(super) fn statement(&mut self, statement: &Statement) -> Vec<Node> {
        vec![match *statement {
            Statement::Apply(ref x, ref functions) => functions.iter().fold(self.source(x), |x, &it| applied(it, x)),
            Statement::Binary { op, ref x, y, is_swapped } => {
                let x = self.source(x);
                let y = self.operand(y, &x.shape());
                let [x, y] = if is_swapped { [y, x] } else { [x, y] };
                match (op, y.constant().map(|y| y.to_f64())) {
                    (Binary::Div | Binary::Rem, None | Some(0.0)) => x.binary(op, y * y + 0.7),
                    (Binary::Pow, None) => (x * x + 0.5).binary(op, y.unary(Unary::Tanh)),
                    (Binary::Pow, _) => (x * x + 0.5).binary(op, y),
                    _ => x.binary(op, y),
                }
            }
            Statement::Select(condition, ref x, y) => {
                let x = self.source(x);
                self.condition(condition, &x.shape()).select(x, self.operand(y, &x.shape()))
            }
            Statement::View(ref x, ref views) => views.iter().fold(self.source(x), |x, &view| self.viewed(x, view)),
            Statement::Reduce(op, ref x, axis) => {
                let x = self.source(x);
                let op = if x.len() == 0 { Binary::Add } else { op };
                let reduced = axis.filter(|_| x.rank() > 0).map_or(x.reduce_all(op), |k| x.reduce(op, &[k % x.rank()]));
                damped(reduced, x.len() / reduced.len().max(1))
            }
            Statement::Gather(ref x, first, second) => {
                let x = self.array(x);
                let (shape, mut indices) = (x.shape(), vec![self.index(first, &x.shape())]);
                if let Some(second) = second.filter(|_| shape.len() > 1).map(|it| self.index(it, &shape[1..])) {
                    let align = Node::common_shape([indices[0].shape(), second.shape()]).is_ok();
                    indices.extend(align.then_some(second));
                }
                x.gather(&indices)
            }
            Statement::Update(ref x, update) => {
                let x = self.array(x);
                self.updated(x, update)
            }
            Statement::Product { ref x, y, further, is_swapped, is_summed } => {
                let x = self.array(x);
                self.product(if x.rank() > 2 { x.flatten() } else { x }, y, further, is_swapped, is_summed)
            }
            Statement::Recurrence { trips, factor, terms, adds_first, is_reversed, stacks } => {
                let len = self.len(trips, 8.min(self.repeats));
                let (factor, terms) = (self.operand(factor, &[]), self.operand(terms, &[len]));
                let factor = if factor.constant() == Some(1.0.into()) { factor } else { factor.unary(Unary::Tanh) };
                let looped = ir::repeat((len as i64).into(), len, &[self.fitted(1, &[])], |index, state| {
                    let term = terms.gather(&[if is_reversed { Node::from(len as i64 - 1) - index } else { index }]);
                    let next = if adds_first { factor * (state[0] + term) } else { factor * state[0] + term };
                    Step::next(vec![next], stacks.then_some(next).into_iter().collect())
                });
                return [looped.state, looped.stacks].concat();
            }
            Statement::Sample { family, ref shape, location, scale } => self.sample(family, shape, location, scale),
            Statement::Observe { ref location, scale, observation } => {
                let location = self.source(location);
                let scale = positive(self.operand(scale, &location.shape()));
                return self.observe(observation, location, scale).into_iter().collect();
            }
            Statement::Regression(ref regression) => return self.regression(regression),
            Statement::Factorize { order, matrix, ref uses, picks } => {
                return self.factorize(order, matrix, uses, picks)
            }
            Statement::Branch { condition, ref x, ref arms } => {
                let (holds, x) = (self.condition(condition, &[]), self.source(x));
                let site_axes = self.site_axes.take();
                let results = branch(holds, |side| {
                    let (statements, update) = &arms[usize::from(side)];
                    let (total, result) = self.nested(&[], statements, |scope| scope.updated(x, *update));
                    vec![total, result]
                });
                self.site_axes = site_axes;
                return results;
            }
            Statement::Loop(ref looped) => return self.looped(looped),
            Statement::Call(ref x, ref body) => {
                let args = [self.source(x), self.counter(0)];
                let callee = trace::function("callee", &args.map(Node::ty), Options::default(), |args| {
                    let mut scope = Scope::new(self.program, &args[..1], args[1]);
                    (scope.repeats, scope.serial) = (self.repeats, 100 + self.serial);
                    <[Node; 2]>::from(scope.nested(&[], body, |scope| scope.source(&Source::Value(0)))).into()
                });
                match callee {
                    Ok(callee) => return trace::emit(Op::Call(Shared::new(callee)), &args, vec![]).unwrap_or_default(),
                    Err(error) => trace::fail(error),
                }
            }
        }]
    }

    /// With at least one axis.
    fn array(&mut self, source: &Source) -> Node {
        let x = self.source(source);
        if x.rank() > 0 {
            return x;
        }
        x * Node::data(self.tensor(Data(Fill::Uniform, 0), &self.shape(&[Axis::Short])))
    }

    fn viewed(&mut self, x: Node, view: View) -> Node {
        let (shape, rank) = (x.shape(), x.rank());
        match view {
            View::Spread(axis, is_last) if rank < 3 => {
                let len = [self.len(axis, x.len())];
                x.spread(if is_last { &[] } else { &len }, if is_last { &len } else { &[] })
            }
            View::Halved if x.len().is_multiple_of(2) => x.reshape(&[2, x.len() / 2]),
            View::Halved => x.reshape(&[1, x.len()]),
            View::Flat | View::Spread(..) => x.flatten(),
            _ if rank == 0 => x.flatten(),
            View::Reversed => x.slice(Window::reversed(0, shape[0])),
            View::Transposed => x.transpose(&(1..rank).chain([0]).collect::<Vec<_>>()),
            View::Sliced { is_last, skips: [start, end], step } => {
                let axis = if is_last { rank - 1 } else { 0 };
                let start = start.min(shape[axis].saturating_sub(1));
                let len = (shape[axis] - start).saturating_sub(end).max(shape[axis].min(1)).div_ceil(step);
                x.slice(Window { axis, start, step: step as isize, len })
            }
            View::Joined(operand) => Node::concat(&[x, self.operand(operand, &[&[2], &shape[1..]].concat())], 0),
            View::JoinedToNothing => Node::concat(&[x], 0),
        }
    }

    fn updated(&mut self, old: Node, update: Update) -> Node {
        let shape = old.shape();
        match update {
            Update::Keep => old,
            Update::Merge(op, operand) => old.binary(op, self.operand(operand, &shape)),
            Update::Replace(operand) => self.operand(operand, &shape),
            Update::Squash(operand) => (old * self.operand(operand, &shape) + 0.1).unary(Unary::Tanh),
            Update::Scatter(index, combine, operand) if !shape.is_empty() => {
                let index = self.index(index, &shape);
                let update = self.operand(operand, &[&index.shape(), &shape[1..]].concat());
                old.scatter(&[index], combine, if combine == Combine::Mul { update.unary(Unary::Tanh) } else { update })
            }
            Update::Slice(skip, combine, operand) if !shape.is_empty() => {
                let window = Window::range(0, skip.min(shape[0])..shape[0]);
                old.update_slice(window, combine, self.operand(operand, &[&[window.len], &shape[1..]].concat()))
            }
            Update::Decay(operand) | Update::Scatter(.., operand) | Update::Slice(.., operand) => {
                old * 0.6 + self.operand(operand, &shape)
            }
        }
    }

    fn product(&mut self, x: Node, y: Operand, further: Option<Axis>, is_swapped: bool, is_summed: bool) -> Node {
        let shape = x.shape();
        let inner = if is_swapped { shape[0] } else { shape[shape.len() - 1] };
        let further = further.map(|axis| self.len(axis, shape.iter().copied().fold(1, usize::max)));
        let mut other: Vec<usize> = [inner].into_iter().chain(further).collect();
        other.rotate_left(usize::from(is_swapped));
        let y = self.operand(y, &other);
        let [left, right] = if is_swapped { [y, x] } else { [x, y] };
        let product = match (&left.shape()[..], &right.shape()[..]) {
            (&[rows, _], [_]) if is_summed => (left * right.spread(&[rows], &[])).reduce(Binary::Add, &[1]),
            ([_], &[_, columns]) if is_summed => (left.spread(&[], &[columns]) * right).reduce(Binary::Add, &[0]),
            _ => left.dot(right),
        };
        damped(product, inner)
    }

    /// Emits a loop in which sites may stand, if they may stand around it.
    pub(super) fn repeat(
        &mut self,
        (strategy, count, limit): (Strategy, Node, usize),
        state: &[Node],
        body: impl FnOnce(&mut Self, Node, &[Node]) -> Step,
    ) -> ir::Looped {
        let (repeats, site_axes) = (self.repeats, self.site_axes.clone());
        self.repeats *= limit.max(1);
        self.site_axes.iter_mut().for_each(|axes| axes.push(limit));
        let looped = strategy.repeat(count, limit, state, |iteration, state| {
            let kind = FrameKind::Rolled { iteration, len: Some(limit) };
            self.counters.push(iteration);
            let frame = Frame { id: frames::fresh_id(), location: trace::location(), kind };
            let step = frames::within(frame, || body(self, iteration, state));
            self.counters.pop();
            step
        });
        (self.repeats, self.site_axes) = (repeats, site_axes);
        looped
    }

    fn looped(&mut self, &Loop { trips, end, strategy, ref state, reads_state, stacks, ref body }: &Loop) -> Vec<Node> {
        let len = self.program.lens[trips as usize];
        let limit =
            if len * self.repeats <= MAX_REPEATS { len } else { (2 + len % 32).min(MAX_REPEATS / self.repeats) };
        let is_parallel = strategy == Strategy::Parallel;
        let count = if let End::Count(pick) = end { self.counter(pick) } else { (limit as i64).into() };
        let state = if is_parallel { &[] } else { &state[..] };

        self.repeats *= limit.max(1);
        let mut initial: Vec<Node> = state.iter().map(|(x, ..)| self.source(x)).collect();
        self.repeats /= limit.max(1);
        initial.extend((!is_parallel).then(|| Node::from(0.0)));

        let site_axes = self.site_axes.take_if(|_| is_parallel || !matches!(end, End::Static));
        let looped = self.repeat((strategy, count, limit), &initial, |scope, _, old| {
            // Whatever reads the state is bounded, since the state would otherwise soon overflow.
            let visible: Vec<Node> = old[..state.len()].iter().filter(|_| reads_state).map(|&x| clipped(x)).collect();
            let (total, mut step) = scope.nested(&visible, body, |scope| {
                let next = state.iter().zip(old).map(|(&(_, update, guard), &old)| match guard {
                    Some(guard) => branch(scope.condition(guard, &[]), |side| {
                        vec![if side { scope.updated(old, update) } else { old }]
                    }),
                    None => vec![scope.updated(old, update)],
                });
                let next = next.flatten().collect();
                let again = if let End::While(condition) = end { scope.condition(condition, &[]) } else { true.into() };
                let row = stacks.then(|| scope.source(&Source::Value(0))).filter(|row| row.rank() < 3);
                Step { again, state: next, rows: row.into_iter().collect() }
            });
            match old.get(state.len()) {
                Some(&so_far) => step.state.push(so_far + total),
                None => step.rows.push(total),
            }
            step
        });
        self.site_axes = site_axes.or(self.site_axes.take());

        // Rows past the last iteration hold anything.
        let has_run = Node::iota(limit).compare(Compare::Lt, looped.trips);
        let stacks = looped.stacks.iter().map(|&stack| match end {
            End::Static => stack,
            _ => has_run.spread(&[], stack.shape().get(1..).unwrap_or_default()).select(stack, 0.0),
        });
        let trips = matches!(end, End::While(_)).then(|| looped.trips.convert(Dtype::F64));
        let state =
            looped.state.iter().rev().map(|&x| if element_count(&x.shape()) == 1 { damped(x, limit) } else { x });
        trips.into_iter().chain(state).chain(stacks).collect()
    }
}

/// A sum of so many terms, at about the size of one.
fn damped(sum: Node, terms: usize) -> Node {
    if terms < 10 {
        return sum;
    }
    sum / terms as f64
}

fn clipped(x: Node) -> Node {
    x.binary(Binary::Min, 6.0).binary(Binary::Max, -6.0)
}

fn applied(function: Function, x: Node) -> Node {
    let (ln, above_zero) = (|x: Node| x.unary(Unary::Ln), || x * x + 0.3);
    match function {
        Function::Neg => -x,
        Function::Tanh => x.unary(Unary::Tanh),
        Function::Exp => x.binary(Binary::Min, 2.5).unary(Unary::Exp),
        Function::Softplus => x.unary(Unary::Softplus),
        Function::Sigmoid => x.unary(Unary::Sigmoid),
        Function::Square => x * x,
        Function::Abs => x.unary(Unary::Abs),
        Function::Floor => (x * 3.3 + 0.123).unary(Unary::Floor) * x,
        Function::Sin => x.unary(Unary::Sin),
        Function::Cos => x.unary(Unary::Cos),
        Function::Atan => x.unary(Unary::Atan),
        Function::Erfc => x.unary(Unary::Erfc),
        Function::ExpM1 => (-x.unary(Unary::Abs)).unary(Unary::ExpM1),
        Function::Sqrt => above_zero().unary(Unary::Sqrt),
        Function::Ln => ln(above_zero()),
        Function::Ln1p => (x * x).unary(Unary::Ln1p),
        Function::LnGamma => above_zero().unary(Unary::LnGamma),
        Function::LnOfExp => ln(clipped(x).unary(Unary::Exp)),
        Function::LnOfSqrt => ln(above_zero().unary(Unary::Sqrt)),
        Function::LnOfSigmoid => ln(clipped(x).unary(Unary::Sigmoid)),
        Function::LnOfComplement => (-clipped(x).unary(Unary::Sigmoid)).unary(Unary::Ln1p),
        Function::Ln1pOfExp => clipped(x).unary(Unary::Exp).unary(Unary::Ln1p),
        Function::LogAddExp => Real(x).log_add_exp(Real(x * x - 0.5)).0,
        Function::GuardedLn => Node::from(0.01).compare(Compare::Lt, x).select(ln(x), x),
        Function::BareLn => ln(x + 0.9),
    }
}
