//! The reverse of each operation without regions.

use super::adjoint::Adjoint;
use super::reverse::Reverse;
use super::slopes::{self, only_where, repeated};
use super::{collectives, decompositions, scatter, triangular};
use crate::ir::rules::fired;
use crate::ir::{branch, Binary, Combine, Compare, Custom, Dtype, Inst, Node, Op, Type, Window};

impl Reverse<'_> {
    /// Adds to the adjoint of argument `k` of `inst` its share of `dy`, the adjoint of the result.
    pub(super) fn pull_back(&mut self, inst: &Inst, k: usize, dy: Adjoint) {
        let source = self.source;
        let target = inst.args[k];
        let shape = &source.ty(target).shape;
        // Fetching a value that a rule does not use only emits dead code.
        let args: Vec<Node> = inst.args.iter().map(|&arg| self.primals.get(arg)).collect();
        let y = self.primals.get(inst.results[0]);
        let zeros = |shape: &[usize]| Node::zeros(&Type::new(Dtype::F64, shape));
        let term = match &inst.op {
            Op::Unary(_) | Op::Binary(_) | Op::Select | Op::WithSlopes => slopes::elementwise(inst, k, &args, y, dy),
            Op::Reshape(_) => Some(dy.map(|dy| dy.reshape(shape))),
            Op::Broadcast(to) => {
                let repeated: Vec<usize> = (0..to.len()).filter(|&axis| shape.get(axis) != Some(&to[axis])).collect();
                let sum = |dy: Node| dy.reduce(Binary::Add, &repeated).reshape(shape);
                Some(if to.contains(&0) { dy.mask(sum) } else { dy.map(sum) })
            }
            Op::Transpose(axes) => {
                let mut inverse = axes.clone();
                axes.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
                Some(dy.map(|dy| dy.transpose(&inverse)))
            }
            Op::Slice(window) => return self.adjoints.add_to_slice(target, *window, dy.value()),
            Op::Gather => return self.adjoints.add_at(target, &args[1..], dy),
            Op::Scatter(combine @ (Combine::Mul | Combine::Min | Combine::Max)) => {
                let slope = scatter::slopes(*combine, &args, y)[k];
                let dy = if k == 0 { dy } else { dy.map(|dy| dy.gather(&args[2..])) };
                Some(if *combine == Combine::Mul { dy.times(slope) } else { dy.mask(|dy| slope.weigh(dy)) })
            }
            Op::UpdateSlice(_, Combine::Add) | Op::Scatter(Combine::Add) if k == 0 => Some(dy),
            Op::UpdateSlice(window, _) if k == 1 => Some(dy.map(|dy| dy.slice(*window))),
            Op::UpdateSlice(window, _) => {
                Some(dy.mask(|dy| dy.update_slice(*window, Combine::Set, zeros(&args[1].shape()))))
            }
            Op::Scatter(Combine::Set) if k == 0 => Some(dy.mask(|dy| dy.scatter(&args[2..], Combine::Set, 0.0.into()))),
            Op::Scatter(Combine::Set) if args[2].len() > 1 => {
                Some(only_where(last_writers(args[0], &args[2..]), true, dy.map(|dy| dy.gather(&args[2..]))))
            }
            Op::Scatter(_) => Some(dy.map(|dy| dy.gather(&args[2..]))),
            Op::Concat { .. } | Op::Custom(_) => unreachable!("all parts are pulled back at once"),
            Op::Reduce(op, axes) => Some(reduction(*op, axes, args[0], y, dy)),
            Op::Dot => Some(product(k == 0, args[0], args[1], dy)),
            Op::Cholesky => Some(triangular::cholesky(y, dy)),
            Op::Solve { transposed } => Some(triangular::solve(k == 0, args[0], *transposed, y, dy)),
            Op::Lu => Some(decompositions::lu(y, dy)),
            Op::Eigen => Some(decompositions::eigen(y, dy)),
            Op::Collective(collective) => Some(collectives::adjoint(collective, args[0], dy)),
            // A draw is held fixed, and a conversion starts or ends at an integer.
            Op::Draw(..)
            | Op::Convert(_)
            | Op::Compare(_)
            | Op::Const(_)
            | Op::Data(_)
            | Op::Iota(_)
            | Op::ArgSort
            | Op::Check(_) => None,
            Op::Loop { .. } | Op::If | Op::Call(_) | Op::Effect { .. } => {
                unreachable!("`{}` has no simple rule", inst.op)
            }
        };
        if let Some(term) = term {
            self.adjoints.add(target, term);
        }
    }

    pub(super) fn pull_back_custom(&mut self, inst: &Inst, custom: &Custom, dy: Adjoint) {
        let args: Vec<Node> = inst.args.iter().map(|&arg| self.primals.get(arg)).collect();
        let wanted: Vec<bool> = inst.args.iter().map(|&arg| self.varies(arg)).collect();
        let terms = custom.rules.pull_back(&args, self.primals.get(inst.results[0]), dy.value(), &wanted);
        for (&arg, term) in inst.args.iter().zip(terms) {
            if let Some(term) = term {
                self.adjoints.add(arg, Adjoint::masked(term));
            }
        }
    }

    pub(super) fn pull_back_concat(&mut self, inst: &Inst, axis: usize, dy: Adjoint) {
        let mut start = 0;
        for &part in &inst.args {
            let window = Window::range(axis, start..start + self.source.ty(part).shape[axis]);
            start += window.len;
            if self.varies(part) {
                self.adjoints.add(part, dy.map(|dy| dy.slice(window)));
            }
        }
    }
}

fn reduction(op: Binary, axes: &[usize], x: Node, y: Node, dy: Adjoint) -> Adjoint {
    if op == Binary::Add {
        return dy.map(|dy| repeated(dy, axes, x));
    }
    let (is_extreme, ties) = slopes::extremes(op, axes, x, y);
    only_where(is_extreme, true, dy.map(|dy| repeated(dy / ties, axes, x)))
}

/// Marks the updates of a scatter that no later one overwrites, with the shape of the updates.
fn last_writers(base: Node, indices: &[Node]) -> Node {
    let (shape, writers) = (base.shape(), indices[0].shape());
    let (indexed, rest) = shape.split_at(indices.len());
    let order = Node::iota(indices[0].len()).reshape(&writers);
    let last = Node::zeros(&Type::new(Dtype::I64, indexed)).scatter(indices, Combine::Set, order);
    last.gather(indices).compare(Compare::Eq, order).spread(&[], rest)
}

/// For y = a·b, the share of `a`, or else of `b`.
pub(super) fn product(first: bool, a: Node, b: Node, dy: Adjoint) -> Adjoint {
    /// From this many terms on, testing whether zeros need keeping costs less than keeping them.
    const WORTH_TESTING: usize = 256;
    let (own, other) = if first { (a, b) } else { (b, a) };
    let by_matrix = |dy: Node| match (first, own.rank()) {
        (true, 1) => b.dot(dy),
        (false, 1) => dy.dot(a),
        (true, _) => dy.dot(b.transpose(&[1, 0])),
        (false, _) => a.transpose(&[1, 0]).dot(dy),
    };
    if other.rank() == 2 && (!dy.masked || other.is_finite_data()) {
        return dy.map(by_matrix);
    }
    // Written out over the axes (rows, inner, columns): an outer product, or a sum whose zeros must be kept.
    let inner = b.shape().first().copied().unwrap_or(1);
    let rows = if a.rank() == 2 { a.shape()[0] } else { 1 };
    let columns = if b.rank() == 2 { b.shape()[1] } else { 1 };
    let written_out = |dy: Adjoint| {
        let other = if first { b.reshape(&[1, inner, columns]) } else { a.reshape(&[rows, inner, 1]) };
        let (axis, len) = if first { (2, columns) } else { (0, rows) };
        let terms = dy.map(|dy| dy.reshape(&[rows, 1, columns])).times(other);
        terms.map(|terms| if len == 1 { terms } else { terms.reduce(Binary::Add, &[axis]) }.reshape(&own.shape()))
    };
    if rows.min(inner).min(columns) < 4 || rows * inner * columns < WORTH_TESTING {
        return written_out(dy);
    }
    fired("product that tests for zeros");
    let is_finite = slopes::is_finite(other).reduce_all(Binary::And);
    dy.map(|dy| {
        let arm = |is_finite| vec![if is_finite { by_matrix(dy) } else { written_out(Adjoint::masked(dy)).value() }];
        branch(is_finite, arm).first().copied().unwrap_or(Node::POISON)
    })
}
