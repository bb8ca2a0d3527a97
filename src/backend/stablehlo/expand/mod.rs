//! Each operation in terms of those that StableHLO has, and only where its specification says what they give.
//!
//! What is traced here is not expanded again, so it must call these functions and not emit the operations they stand for.

mod decompositions;
mod elementwise;
mod indexing;
mod random;
mod special;

pub(super) use random::draw;

use super::Precision;
use crate::ir::{Dtype, Node, Op};

/// The one result of `op`, which is not empty.
pub(super) fn expand(op: &Op, args: &[Node], precision: Precision) -> Node {
    match op {
        Op::WithSlopes => args[0],
        Op::Unary(op) => elementwise::unary(*op, args[0]),
        Op::Binary(op) => elementwise::binary(*op, args[0], args[1]),
        Op::Convert(Dtype::I64) if args[0].dtype() == Dtype::F64 => elementwise::saturated(args[0]),
        Op::UpdateSlice(window, combine) => indexing::update_slice(args[0], *window, *combine, args[1]),
        Op::Gather => indexing::gather(args[0], &args[1..]),
        Op::Scatter(combine) => indexing::scatter(args[0], &args[2..], *combine, args[1]),
        Op::Cholesky => decompositions::cholesky(args[0]),
        Op::Solve { transposed } => decompositions::solve(args[0], *transposed, args[1]),
        Op::Lu => decompositions::lu(args[0]),
        Op::Eigen => decompositions::eigen(args[0], precision.epsilon()),
        Op::Draw(law, shape) => draw(*law, args, shape, precision),
        _ => Node::apply(op.clone(), args),
    }
}
