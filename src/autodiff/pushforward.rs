//! The tangent of each operation without regions.

use super::adjoint::Adjoint;
use super::slopes::{self, finite_where_zero};
use super::{collectives, decompositions, scatter, triangular};
use crate::ir::{Binary, Combine, Inst, Node, Op};

/// The tangent of `y`, the result of `inst` on `args`, of which at least one has a tangent. `None` stands for 0.
///
/// Any element of a tangent may be 0 because its operand stands still, so all of them count as masked.
pub(super) fn push_forward(inst: &Inst, args: &[Node], y: Node, tangents: &[Option<Node>]) -> Option<Node> {
    let tangent = |k: usize| tangents[k].unwrap_or_else(|| Node::zeros(&args[k].ty()));
    let sum = |term: &dyn Fn(usize, Node) -> Option<Node>| {
        (0..args.len()).filter_map(|k| term(k, tangents[k]?)).reduce(|sum, term| sum + term)
    };
    let scaled = |k, dx| Some(slopes::elementwise(inst, k, args, y, Adjoint::masked(dx))?.value());
    // For an operation that is linear in its arguments at `positions`, taken together.
    let linear = |positions: std::ops::Range<usize>| {
        let args: Vec<Node> =
            (0..args.len()).map(|k| if positions.contains(&k) { tangent(k) } else { args[k] }).collect();
        Some(Node::apply(inst.op.clone(), &args))
    };
    match &inst.op {
        Op::Unary(_) | Op::Binary(_) => sum(&scaled),
        Op::WithSlopes => sum(&|k, dx| scaled(k, finite_where_zero(dx, *args.get(k + 1)?))),
        Op::Select => linear(1..3),
        Op::Reshape(_) | Op::Broadcast(_) | Op::Transpose(_) | Op::Slice(_) | Op::Gather => linear(0..1),
        Op::UpdateSlice(_, Combine::Add) | Op::Scatter(Combine::Add) if tangents[1].is_none() => tangents[0],
        Op::UpdateSlice(..) | Op::Scatter(Combine::Set | Combine::Add) => linear(0..2),
        Op::Scatter(combine @ (Combine::Mul | Combine::Min | Combine::Max)) => {
            let slopes = scatter::slopes(*combine, args, y);
            let [base, updates] = [0, 1].map(|k| finite_where_zero(tangent(k), slopes[k]).weigh(slopes[k]));
            Some(base.scatter(&args[2..], Combine::Add, updates))
        }
        Op::Concat { .. } => linear(0..args.len()),
        Op::Reduce(Binary::Add, _) => linear(0..1),
        Op::Reduce(op, axes) => {
            let (is_extreme, ties) = slopes::extremes(*op, axes, args[0], y);
            Some(is_extreme.select(tangent(0), 0.0).reduce(Binary::Add, axes) / ties)
        }
        Op::Dot => sum(&|k, _| linear(k..k + 1)),
        Op::Cholesky => Some(triangular::cholesky_tangent(y, tangent(0))),
        Op::Solve { transposed } => Some(triangular::solve_tangent(args[0], *transposed, y, tangents[0], tangent(1))),
        Op::Lu => Some(decompositions::lu_tangent(y, tangent(0))),
        Op::Eigen => Some(decompositions::eigen_tangent(y, tangent(0))),
        Op::Custom(custom) => Some(custom.rules.push_forward(args, y, tangents)),
        Op::Collective(collective) => Some(collectives::tangent(collective, args[0], tangent(0))),
        // A draw is held fixed, and the others start or end at an integer.
        Op::Draw(..)
        | Op::Convert(_)
        | Op::Compare(_)
        | Op::Const(_)
        | Op::Data(_)
        | Op::Iota(_)
        | Op::ArgSort
        | Op::Check(_) => None,
        Op::Loop { .. } | Op::If | Op::Call(_) | Op::Effect { .. } => unreachable!("`{}` has no simple rule", inst.op),
    }
}
