//! The map to vectors that ascend along the last axis, within bounds.
//!
//! An element's floor is its predecessor, or its own lower bound if that is higher, and its ceiling is the least upper
//! bound from it onwards. With no ceiling it lies exp(u) above the floor; with one, it breaks what is left like a stick.

use super::bounds::{above, Bounds};
use super::simplex;
use crate::dist::last_axis::{self, cumulative_sum, joined, part, previous, reversed, scan};
use crate::ir::{Binary, Node};
use crate::lang::Real;

pub(super) fn constrain(bounds: Bounds, free: Node) -> (Node, Node) {
    let (len, shape) = (last_axis::len(free), free.shape());
    let is_shared = |bound| last_axis::len(bound) == 1;
    let exp = |u| Real(u).exp().0;
    match (bounds.lower, bounds.upper) {
        _ if len == 0 => (free, last_axis::sum(free)),
        (None, None) => {
            let ln_gaps = part(free, 1..len);
            (cumulative_sum(joined(part(free, 0..1), exp(ln_gaps))), last_axis::sum(ln_gaps))
        }
        (Some(lower), None) if is_shared(lower) => (above(lower, cumulative_sum(exp(free))), last_axis::sum(free)),
        (Some(lower), None) => {
            let step = |[last]: [Node; 1], [lower, gap]: [Node; 2]| [last.binary(Binary::Max, lower) + gap];
            (scan([f64::NEG_INFINITY], [lower.broadcast(&shape), exp(free)], step)[0], last_axis::sum(free))
        }
        (None, Some(upper)) => {
            let (x, ln_jacobian) = constrain(mirrored_below(upper), free);
            (mirrored(x), ln_jacobian)
        }
        (Some(lower), Some(upper)) if is_shared(lower) && is_shared(upper) => {
            let ((gaps, ln_jacobian), width) = (simplex::constrain(free), upper - lower);
            let x = above(lower, width * cumulative_sum(part(gaps, 0..len))).binary(Binary::Min, upper);
            (x, ln_jacobian + last_axis::sum(Real(width).ln().0.broadcast(&shape)))
        }
        (Some(lower), Some(upper)) => between_varying(lower, ceilings(upper.broadcast(&shape)), free),
    }
}

fn between_varying(lower: Node, ceilings: Node, free: Node) -> (Node, Node) {
    let logits = Real(free - simplex::offsets(free));
    let rises = ceilings - previous(ceilings, f64::NEG_INFINITY);
    let inputs = [lower.broadcast(&free.shape()), ceilings, rises, logits.sigmoid().0, (-logits).sigmoid().0];
    // The room above each element is carried along, because its ceiling less its rounded value could be 0.
    let [x, _, widths] = scan([f64::NEG_INFINITY, 0.0, 0.0], inputs, |[last, room, _], inputs| {
        let [lower, ceiling, rise, taken, left] = inputs;
        let width = (ceiling - lower).binary(Binary::Min, room + rise);
        [(last.binary(Binary::Max, lower) + width * taken).binary(Binary::Min, ceiling), width * left, width]
    });
    (x, last_axis::sum((Real(widths).ln() + (logits - 2.0 * logits.softplus())).0))
}

pub(super) fn unconstrain(bounds: Bounds, x: Node) -> Node {
    let (len, before) = (last_axis::len(x), previous(x, f64::NEG_INFINITY));
    let ln = |distance| Real(distance).ln().0;
    let ln_gaps = ln(x - bounds.lower.map_or(before, |lower| before.binary(Binary::Max, lower)));
    match (bounds.lower, bounds.upper) {
        _ if len == 0 => x,
        (None, None) => joined(part(x, 0..1), part(ln_gaps, 1..len)),
        (Some(_), None) => ln_gaps,
        (None, Some(upper)) => unconstrain(mirrored_below(upper), mirrored(x)),
        (Some(_), Some(upper)) => ln_gaps - ln(ceilings(upper.broadcast(&x.shape())) - x) + simplex::offsets(x),
    }
}

fn ceilings(upper: Node) -> Node {
    reversed(scan([f64::INFINITY], [reversed(upper)], |[least], [bound]| [least.binary(Binary::Min, bound)])[0])
}

/// Negating and reversing keeps a vector ascending, and turns an upper bound into a lower one.
fn mirrored(x: Node) -> Node {
    -if x.rank() == 0 { x } else { reversed(x) }
}

fn mirrored_below(upper: Node) -> Bounds {
    Bounds { lower: Some(mirrored(upper)), upper: None, excludes_lower: false }
}
