//! The sets of values that distributions take, and the maps onto them from unconstrained space.
//!
//! A support includes its boundary, where a density may well be finite, unless it is [`Support::positive`].

mod bounds;
mod joint;
mod limits;
mod matrices;
mod membership;
mod ordered;
mod simplex;
mod vectors;

use bounds::Bounds;
pub(super) use joint::Joint;
pub(super) use matrices::ln_squaring;
use rustc_hash::FxHashSet;

use crate::ir::{Binary, Dtype, Node};
use crate::lang::Key;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Support {
    kind: Kind,
    /// Each element lies within one of these. Only a mixture has several.
    pieces: Vec<Bounds>,
    /// Or it lies within one of these, which censoring and extra zeros add. Real ones have a probability, not a density.
    atoms: Vec<Bounds>,
    /// How many axes before those of its kind also lie within one event.
    sequence_axes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Real,
    Ordered,
    Simplex,
    Joint(Joint),
    Integer,
    /// Vectors of counts that sum to the upper bound.
    Tally,
    Bool,
}

impl Support {
    fn new(kind: Kind, lower: Option<Node>, upper: Option<Node>) -> Support {
        Support { kind, pieces: vec![Bounds { lower, upper, excludes_lower: false }], atoms: vec![], sequence_axes: 0 }
    }

    /// The bounds are finite, and broadcast against the value.
    pub(super) fn bounded(lower: Option<Node>, upper: Option<Node>) -> Support {
        Support::new(Kind::Real, lower, upper)
    }

    pub(super) fn real() -> Support {
        Support::bounded(None, None)
    }

    pub(super) fn non_negative() -> Support {
        Support::bounded(Some(0.0.into()), None)
    }

    pub(super) fn positive() -> Support {
        Support {
            kind: Kind::Real,
            pieces: vec![Bounds { lower: Some(0.0.into()), upper: None, excludes_lower: true }],
            atoms: vec![],
            sequence_axes: 0,
        }
    }

    pub(super) fn between(lower: Node, upper: Node) -> Support {
        Support::bounded(Some(lower), Some(upper))
    }

    pub(super) fn simplex() -> Support {
        Support::new(Kind::Simplex, Some(0.0.into()), None)
    }

    pub(super) fn joint(set: Joint) -> Support {
        Support::new(Kind::Joint(set), None, None)
    }

    /// The last axis of `total`, if it has one, has length 1.
    pub(super) fn tallies(total: Node) -> Support {
        Support::new(Kind::Tally, Some(0i64.into()), Some(total))
    }

    pub(super) fn counts(upper: Option<Node>) -> Support {
        Support::integers(Some(0i64.into()), upper)
    }

    pub(super) fn integers(lower: Option<Node>, upper: Option<Node>) -> Support {
        Support::new(Kind::Integer, lower, upper)
    }

    pub(super) fn boolean() -> Support {
        Support::new(Kind::Bool, None, None)
    }

    /// The vectors of a real support that ascend along the last axis.
    pub(super) fn ordered(self) -> Support {
        Support { kind: Kind::Ordered, ..self }
    }

    /// Sequences of its events, each of which is one event.
    pub(super) fn sequences(self) -> Support {
        Support { sequence_axes: self.sequence_axes + 1, ..self }
    }

    /// Folds what `x` has for each element of a sequence.
    fn over_sequences(&self, x: Node, op: Binary) -> Node {
        x.reduce(op, &(x.rank().saturating_sub(self.sequence_axes)..x.rank()).collect::<Vec<_>>())
    }

    pub(super) fn joint_set(&self) -> Option<Joint> {
        match self.kind {
            Kind::Joint(set) => Some(set),
            _ => None,
        }
    }

    pub(super) fn is_same_kind(&self, other: &Support) -> bool {
        (self.kind, self.sequence_axes) == (other.kind, other.sequence_axes)
    }

    /// The union of one or more supports of the same kind.
    pub(super) fn union(parts: impl Iterator<Item = Support>) -> Support {
        let (mut union, mut seen) =
            (Support { kind: Kind::Real, pieces: vec![], atoms: vec![], sequence_axes: 0 }, FxHashSet::default());
        for part in parts {
            (union.kind, union.sequence_axes) = (part.kind, part.sequence_axes);
            union.atoms.extend(part.atoms);
            union.pieces.extend(part.pieces.into_iter().filter(|&piece| seen.insert(piece)));
        }
        if let Some(&everything) = union.pieces.iter().find(|piece| piece.is_unbounded()) {
            union.pieces = vec![everything];
        }
        union
    }

    pub(super) fn dtype(&self) -> Dtype {
        match self.kind {
            Kind::Real | Kind::Ordered | Kind::Simplex | Kind::Joint(_) => Dtype::F64,
            Kind::Integer | Kind::Tally => Dtype::I64,
            Kind::Bool => Dtype::Bool,
        }
    }

    pub(crate) fn describe(&self) -> String {
        match self.kind {
            _ if self.has_atoms() => "real, with point masses".to_owned(),
            Kind::Real => self.range().to_owned(),
            Kind::Ordered if self.pieces[0].is_unbounded() => "ordered".to_owned(),
            Kind::Ordered => format!("{} and ordered", self.range()),
            Kind::Simplex => "a simplex".to_owned(),
            Kind::Joint(set) => set.describe().to_owned(),
            Kind::Tally => "a vector of counts".to_owned(),
            Kind::Integer if self.pieces.iter().any(|piece| piece.upper.is_none()) => "a count".to_owned(),
            Kind::Integer => "an integer between its bounds".to_owned(),
            Kind::Bool => "true or false".to_owned(),
        }
    }

    fn range(&self) -> &'static str {
        match self.pieces[..] {
            [Bounds { lower: None, upper: None, .. }] => "real",
            [Bounds { lower: Some(lower), upper: None, .. }] if bounds::is(lower, 0.0) => "positive",
            [Bounds { upper: None, .. }] => "above its bound",
            [Bounds { lower: None, .. }] => "below its bound",
            [_] => "between its bounds",
            _ => "in the range of a component",
        }
    }

    /// The least interval around all the pieces and atoms. The density is zero in any gaps between them.
    fn hull(&self) -> Bounds {
        let outer = |a: Option<Node>, b: Option<Node>, op| Some(if a == b { a? } else { a?.binary(op, b?) });
        self.pieces[1..].iter().chain(&self.atoms).fold(self.pieces[0], |a, b| Bounds {
            lower: outer(a.lower, b.lower, Binary::Min),
            upper: outer(a.upper, b.upper, Binary::Max),
            excludes_lower: false,
        })
    }

    /// The shape in unconstrained space of a value of this shape. `None` if the support is discrete, even in part.
    pub(crate) fn free_shape(&self, shape: &[usize]) -> Option<Vec<usize>> {
        if let Kind::Joint(set) = self.kind {
            return Some(set.free_shape(shape));
        }
        let mut free = shape.to_vec();
        if let (Kind::Simplex, Some(len)) = (self.kind, free.last_mut()) {
            *len = len.saturating_sub(1);
        }
        (self.dtype() == Dtype::F64 && !self.has_atoms()).then_some(free)
    }

    /// The value at a point of unconstrained space, and ln |Jacobian| for each event. Discrete values map to themselves.
    pub(crate) fn constrain(&self, free: Node, shape: &[usize]) -> (Node, Node) {
        let (x, ln_jacobian) = match self.kind {
            Kind::Real => self.hull().constrain(free),
            Kind::Ordered => ordered::constrain(self.hull(), free),
            Kind::Simplex => simplex::constrain(free),
            Kind::Joint(set) => set.constrain(free, shape.last().copied().unwrap_or(1)),
            Kind::Integer | Kind::Tally | Kind::Bool => (free, Node::from(0.0).broadcast(shape)),
        };
        (x, self.over_sequences(ln_jacobian, Binary::Add))
    }

    /// The inverse of [`Support::constrain`]. It is infinite on the boundary.
    pub(crate) fn unconstrain(&self, x: Node) -> Node {
        match self.kind {
            Kind::Real => self.hull().unconstrain(x),
            Kind::Ordered => ordered::unconstrain(self.hull(), x),
            Kind::Simplex => simplex::unconstrain(x),
            Kind::Joint(set) => set.unconstrain(x),
            Kind::Integer | Kind::Tally | Kind::Bool => x,
        }
    }

    /// Whether a free coordinate that grows without end takes the value to an edge.
    pub(crate) fn is_bounded(&self) -> bool {
        match self.kind {
            Kind::Real => self.pieces.iter().any(|piece| !piece.is_unbounded()),
            kind => !matches!(kind, Kind::Joint(Joint::Vector | Joint::SumToZero)),
        }
    }

    /// Whether [`Support::constrain`] takes many points to one value.
    pub(crate) fn is_many_to_one(&self) -> bool {
        self.kind == Kind::Joint(Joint::UnitVector)
    }

    /// For such a support, a draw of the unconstrained point given the value.
    pub(crate) fn random_preimage(&self, x: Node, key: Key) -> Node {
        vectors::random_free_direction(x, key)
    }

    /// The least and the greatest value as integers, if each element has finitely many, whatever the others are.
    pub(crate) fn finite_bounds(&self) -> Option<[Node; 2]> {
        match self.kind {
            Kind::Bool => Some([0i64.into(), 1i64.into()]),
            Kind::Integer => {
                let Bounds { lower, upper, .. } = self.hull();
                Some([lower?, upper?])
            }
            _ => None,
        }
    }

    /// Moves real draws that have rounded onto a bound, or overflowed, to the nearest normal number inside.
    pub(super) fn pull_inside(&self, x: Node) -> Node {
        if self.kind != Kind::Real {
            return x;
        }
        let inside = self.hull().pull_inside(x);
        self.is_atom(x).map_or(inside, |is_atom| is_atom.0.select(x, inside))
    }
}
