//! The derivatives of collectives. The replicas together compute one function, from all their arguments to all their
//! results, and each holds its own part of a tangent or an adjoint.
//!
//! A collective is a linear exchange after a slope, which is 1 unless it takes a product or an extreme.

use super::adjoint::Adjoint;
use super::slopes::finite_where_zero;
use crate::ir::{Binary, Collective, Compare, Dtype, Exchange, Node};

pub(super) fn tangent(collective: &Collective, x: Node, dx: Node) -> Node {
    let scaled = slope(collective, x).map_or(dx, |slope| weighted(collective, dx, slope));
    scaled.exchange(collective.exchange.reducing_by(Binary::Add), &collective.groups)
}

pub(super) fn adjoint(collective: &Collective, x: Node, dy: Adjoint) -> Adjoint {
    let transpose = match collective.exchange {
        Exchange::AllReduce(_) => Exchange::AllReduce(Binary::Add),
        Exchange::AllGather { axis } => Exchange::ReduceScatter { by: Binary::Add, axis },
        Exchange::ReduceScatter { axis, .. } => Exchange::AllGather { axis },
        Exchange::AllToAll { split, join } => Exchange::AllToAll { split: join, join: split },
    };
    // The scalar factor of an adjoint is this replica's own, so it is applied first.
    let returned = dy.value().exchange(transpose, &collective.groups);
    Adjoint::masked(slope(collective, x).map_or(returned, |slope| weighted(collective, returned, slope)))
}

/// The product, but 0 where `change` is, and where an operand is not the extreme.
fn weighted(collective: &Collective, change: Node, slope: Node) -> Node {
    match collective.exchange.reducer() {
        Some(Binary::Mul) => finite_where_zero(change, slope).weigh(slope),
        _ => slope.weigh(change),
    }
}

/// The slope of each merged element in this replica's element of `x`, unless it is 1.
fn slope(collective: &Collective, x: Node) -> Option<Node> {
    let merged = |terms: Node, by| terms.exchange(Exchange::AllReduce(by), &collective.groups);
    match collective.exchange.reducer()? {
        Binary::Add => None,
        // The product of the others. Zeros cannot be divided out, so they are counted apart, and a lone one stays a
        // factor, so that the second derivative sees it.
        Binary::Mul => {
            let others = |terms: Node| merged(terms, Binary::Add) - terms;
            let is_zero = x.compare(Compare::Eq, 0.0);
            let (factor, zeros) = (is_zero.select(1.0, x), others(is_zero.convert(Dtype::F64)));
            let rest = merged(factor, Binary::Mul) / factor;
            let with_zeros = zeros.compare(Compare::Eq, 1.0).select(others(is_zero.select(x, 0.0)) * rest, 0.0);
            Some(zeros.compare(Compare::Eq, 0.0).select(rest, with_zeros))
        }
        extreme => {
            let wins = x.compare(Compare::Eq, merged(x, extreme));
            Some(wins.select(merged(wins.convert(Dtype::F64), Binary::Add).recip(), 0.0))
        }
    }
}
