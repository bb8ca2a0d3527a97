//! The map from K − 1 numbers to K that sum to 1, by breaking a stick.
//!
//! Entry k, from 0, takes the fraction sigmoid(uₖ − ln(K − 1 − k)) of what is left, so the origin maps to the centre.
//! Under a Dirichlet distribution the uₖ are independent, which suits a diagonal metric.

use crate::dist::last_axis::{self, cumulative_sum, filled, joined, part, reversed};
use crate::dist::site::lifted;
use crate::ir::{Dtype, Node};
use crate::lang::Real;

/// ln(K − 1 − k) for each of the K − 1 breaks along the last axis of `free`.
pub(super) fn offsets(free: Node) -> Node {
    let len = last_axis::len(free);
    lifted(Real((Node::from(len as i64) - Node::iota(len)).convert(Dtype::F64)).ln().0, free.rank())
}

/// The Jacobian is the product of all K entries, whose logarithms are computed first and never underflow.
pub(super) fn constrain(free: Node) -> (Node, Node) {
    let logits = Real(free - offsets(free));
    let zero = filled(free, 1, 0.0);
    let ln_sticks = joined(zero, cumulative_sum((-logits.softplus()).0));
    let ln_entries = ln_sticks + joined((-(-logits).softplus()).0, zero);
    (Real(ln_entries).exp().0, last_axis::sum(ln_entries))
}

pub(super) fn unconstrain(x: Node) -> Node {
    let len = last_axis::len(x);
    // Summing the later entries keeps the digits that 1 less the earlier ones would lose.
    let rest = reversed(cumulative_sum(reversed(part(x, 1..len))));
    (Real(part(x, 0..len.saturating_sub(1))).ln() - Real(rest).ln()).0 + offsets(rest)
}
