//! The ends of a support, and what truncation and point masses do to it.

use super::{Bounds, Kind, Support};
use crate::ir::{Binary, Compare, Dtype, Node};
use crate::lang::{Bool, Real};

/// The tighter of two bounds, where `op` picks the tighter of two numbers. Constants stay recognisable.
fn tighter(old: Option<Node>, new: Option<Node>, op: Binary) -> Option<Node> {
    let (Some(old), Some(new)) = (old, new) else { return old.or(new) };
    Some(match (old.constant(), new.constant()) {
        (Some(a), Some(b)) if new.rank() == 0 && op.eval(a, b) == a => old,
        (Some(a), Some(b)) if old.rank() == 0 && op.eval(a, b) == b => new,
        _ => old.binary(op, new),
    })
}

impl Bounds {
    fn restricted(self, lower: Option<Node>, upper: Option<Node>) -> Bounds {
        let (lower, upper) = (tighter(self.lower, lower, Binary::Max), tighter(self.upper, upper, Binary::Min));
        if lower == self.lower || !self.excludes_lower {
            return Bounds { lower, upper, ..self };
        }
        // Only 0 is ever excluded.
        Bounds { lower: tighter(lower, Some(f64::MIN_POSITIVE.into()), Binary::Max), upper, excludes_lower: false }
    }
}

impl Support {
    /// The least and the greatest value, or an infinity where there is none.
    pub(in crate::dist) fn limits(&self) -> [Real; 2] {
        let Bounds { lower, upper, .. } = self.hull();
        let open = if self.kind == Kind::Bool { [0.0, 1.0] } else { [f64::NEG_INFINITY, f64::INFINITY] };
        let limit = |bound: Option<Node>, open: f64| bound.map_or(open.into(), |bound| Real(bound.convert(Dtype::F64)));
        [limit(lower, open[0]), limit(upper, open[1])]
    }

    /// Whether it is known to be 0, 1, 2 and so on, without end.
    pub(in crate::dist) fn is_all_counts(&self) -> bool {
        self.kind == Kind::Integer && self.atoms.is_empty() && self.pieces == Support::counts(None).pieces
    }

    /// The part of it between two bounds, which may hold infinities.
    pub(in crate::dist) fn restricted(mut self, lower: Option<Node>, upper: Option<Node>) -> Support {
        self.pieces.iter_mut().chain(&mut self.atoms).for_each(|piece| *piece = piece.restricted(lower, upper));
        self
    }

    /// Adds values that have a probability, and not a density.
    pub(in crate::dist) fn with_atom(mut self, lower: Node, upper: Node) -> Support {
        self.atoms.push(Bounds { lower: Some(lower), upper: Some(upper), excludes_lower: false });
        self
    }

    /// Whether it is real, but has point masses.
    pub(crate) fn has_atoms(&self) -> bool {
        self.dtype() == Dtype::F64 && !self.atoms.is_empty()
    }

    /// Which elements are point masses, if it [has any](Support::has_atoms).
    pub(in crate::dist) fn is_atom(&self, x: Node) -> Option<Bool> {
        self.has_atoms().then(|| self.atoms.iter().fold(false.into(), |any: Bool, atom| any | Bool(atom.holds(x))))
    }

    /// For each element: 2 at an end of an atom, where draws lie; 1 inside it, where only an observation may; and else 0.
    pub(crate) fn atom_kind(&self, x: Node) -> Node {
        let ends = self.atoms.iter().flat_map(|atom| [atom.lower, atom.upper]).flatten();
        let is_at_end = ends.fold(Node::from(false), |any, end| any | x.compare(Compare::Eq, end));
        let is_atom = self.is_atom(x).map_or(false.into(), |is_atom| is_atom.0);
        is_atom.convert(Dtype::I64) + (is_atom & is_at_end).convert(Dtype::I64)
    }
}
