//! Sorting, by a bitonic network in one rolled loop: O(n log² n) comparisons.

use super::last_axis;
use crate::ir::{repeat, Binary, Compare, Node, Step, Tensor};

/// `x`, ascending along its last axis.
pub(super) fn sorted(x: Node) -> Node {
    let len = last_axis::len(x);
    // In each round, position i meets position i XOR mask. Merging two sorted runs first compares mirrored positions,
    // and then positions at half the distance each time.
    let levels = len.next_power_of_two().trailing_zeros();
    let rounds = |level: u32| [(2i64 << level) - 1].into_iter().chain((0..level).rev().map(|bit| 1 << bit));
    let masks: Vec<i64> = (0..levels).flat_map(rounds).collect();
    let count = masks.len();
    let (masks, positions) = (Node::data(Tensor::of(&[count], masks)), Node::iota(len));

    let looped = repeat((count as i64).into(), count, &[last_axis::to_front(x)], |round, state| {
        let own = state[0];
        // The smaller always goes to the lower position, so padding with +∞ would never move, and can be left out.
        let partners = positions.binary(Binary::Xor, masks.gather(&[round]));
        let partners = partners.compare(Compare::Lt, len as i64).select(partners, positions);
        let other = own.gather(&[partners]);
        let is_lower = positions.compare(Compare::Lt, partners).spread(&[], own.shape().get(1..).unwrap_or(&[]));
        Step::next(vec![is_lower.select(own.binary(Binary::Min, other), own.binary(Binary::Max, other))], vec![])
    });
    last_axis::from_front(looped.state[0])
}
