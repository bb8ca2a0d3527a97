//! Intervals, element by element.

use crate::ir::{epsilon, Binary, Compare, Node, Op};
use crate::lang::Real;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Bounds {
    pub lower: Option<Node>,
    pub upper: Option<Node>,
    pub excludes_lower: bool,
}

pub(super) fn is(bound: Node, value: f64) -> bool {
    bound.constant() == Some(value.into())
}

/// `bound + distance`. A zero bound is left out, so that the optimiser can cancel a density's ln against the map's exp.
pub(super) fn above(bound: Node, distance: Node) -> Node {
    if is(bound, 0.0) {
        distance
    } else {
        bound + distance
    }
}

/// Whether data, as seen through a few views and elementwise steps, puts an infinity in a bound, which opens that side.
fn may_be_open(bound: Node, depth: usize) -> bool {
    match bound.definition() {
        Some((Op::Const(_) | Op::Data(_), _)) => !bound.is_finite_data(),
        Some((op, args)) if op.is_view() || matches!(op, Op::Gather | Op::Select | Op::Unary(_) | Op::Binary(_)) => {
            depth > 0 && args.iter().any(|&arg| may_be_open(arg, depth - 1))
        }
        _ => false,
    }
}

impl Bounds {
    /// What `map` gives for each element with only those of its bounds that are finite.
    fn where_closed<const N: usize>(self, map: impl Fn(Bounds) -> [Node; N]) -> [Node; N] {
        let either = |bound: Option<Node>, map: &dyn Fn(Option<Node>) -> [Node; N]| match bound {
            Some(bound) if may_be_open(bound, 6) => {
                let (is_closed, closed, open) = (Real(bound).is_finite().0, map(Some(bound)), map(None));
                std::array::from_fn(|k| is_closed.select(closed[k], open[k]))
            }
            _ => map(bound),
        };
        either(self.lower, &|lower| either(self.upper, &|upper| map(Bounds { lower, upper, ..self })))
    }

    pub(super) fn constrain(self, free: Node) -> (Node, Node) {
        self.where_closed(|bounds| bounds.constrain_closed(free).into()).into()
    }

    pub(super) fn unconstrain(self, x: Node) -> Node {
        self.where_closed(|bounds| [bounds.unconstrain_closed(x)])[0]
    }

    pub(super) fn pull_inside(self, x: Node) -> Node {
        self.where_closed(|bounds| [bounds.pull_inside_closed(x)])[0]
    }

    pub(super) fn is_unbounded(&self) -> bool {
        self.lower.is_none() && self.upper.is_none()
    }

    /// With one bound the distance from it is exp(u), and with two the fraction of the way across is sigmoid(u).
    fn constrain_closed(self, free: Node) -> (Node, Node) {
        let u = Real(free);
        let (lower, upper) = match (self.lower, self.upper) {
            (None, None) => return (free, Node::zeros(&free.ty())),
            (Some(lower), None) => return (above(lower, u.exp().0), free),
            (None, Some(upper)) => return (upper - u.exp().0, free),
            (Some(lower), Some(upper)) => (lower, upper),
        };
        let ln_slope = u - 2.0 * u.softplus();
        if is(lower, 0.0) && is(upper, 1.0) {
            return (u.sigmoid().0, ln_slope.0);
        }
        if is(lower, 0.0) {
            return (upper * u.sigmoid().0, (ln_slope + Real(upper).ln()).0);
        }
        // Measuring from the nearer bound keeps the digits there, and rounding cannot pass the other.
        let (width, is_low) = (upper - lower, free.compare(Compare::Lt, 0.0));
        let distance = width * Real(is_low.select(free, -free)).sigmoid().0;
        (is_low.select(lower + distance, upper - distance), (ln_slope + Real(width).ln()).0)
    }

    fn unconstrain_closed(self, x: Node) -> Node {
        let ln = |distance| Real(distance).ln().0;
        match (self.lower, self.upper) {
            (None, None) => x,
            (Some(lower), None) => ln(x - lower),
            (None, Some(upper)) => ln(upper - x),
            (Some(lower), Some(upper)) => ln(x - lower) - ln(upper - x),
        }
    }

    fn pull_inside_closed(self, x: Node) -> Node {
        // Just over half the spacing of floats at the bound, so that adding it rounds to the next float.
        let spacing = |bound| Real(bound).abs() * (0.5 * epsilon() * (1.0 + epsilon())) + f64::MIN_POSITIVE;
        // A traced bound that turns out infinite stays so.
        let step = |bound| spacing(bound).0.binary(Binary::Min, f64::MAX);
        let least = self.lower.map_or(f64::MIN.into(), |lower| lower + step(lower));
        let greatest = self.upper.map_or(f64::MAX.into(), |upper| upper - step(upper));
        let inside = x.binary(Binary::Max, least).binary(Binary::Min, greatest);
        // An interval can be narrower than the step.
        self.lower.map_or(inside, |lower| inside.binary(Binary::Max, lower))
    }
}
