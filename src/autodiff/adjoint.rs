//! The derivative of the result with respect to each value, as the reverse sweep adds it up. Forward mode holds a tangent
//! in an [`Adjoint`] too, while it scales it by a slope.

use rustc_hash::FxHashMap;

use crate::ir::{Combine, Function, Node, Type, Value, Window};

/// An array times a scalar. Scalar factors are gathered apart, to be applied after the array has been summed;
/// this assumes that their product does not overflow.
#[derive(Clone, Copy)]
pub(super) struct Adjoint {
    array: Node,
    factor: Option<Node>,
    /// Whether an element may be 0 because it never reaches the result: it was not selected, gathered or looped over.
    /// Such a zero must survive multiplication by a NaN or an infinity. That costs a comparison, so it is tracked.
    pub masked: bool,
}

impl Adjoint {
    pub(super) fn of_result() -> Adjoint {
        Adjoint { array: 1.0.into(), factor: None, masked: false }
    }

    pub(super) fn masked(array: Node) -> Adjoint {
        Adjoint { array, factor: None, masked: true }
    }

    pub(super) fn value(self) -> Node {
        self.factor.map_or(self.array, |factor| self.product(factor))
    }

    fn product(self, partial: Node) -> Node {
        if self.masked {
            self.array.weigh(partial)
        } else {
            self.array * partial
        }
    }

    fn without_factor(self) -> Adjoint {
        Adjoint { array: self.value(), factor: None, ..self }
    }

    /// Applies a linear map that keeps zeros as they are.
    pub(super) fn map(self, linear: impl FnOnce(Node) -> Node) -> Adjoint {
        let mapped = Adjoint { array: linear(self.array), ..self };
        if mapped.array.rank() == 0 {
            return mapped.without_factor();
        }
        mapped
    }

    /// Applies a linear map that leaves some elements unused.
    pub(super) fn mask(self, linear: impl FnOnce(Node) -> Node) -> Adjoint {
        Adjoint { masked: true, ..self }.map(linear)
    }

    pub(super) fn times(self, partial: impl Into<Node>) -> Adjoint {
        let both = Node::aligned(&[self.array, partial.into()]);
        let (array, scalar) = match (both[0].repeated_scalar(), both[1].repeated_scalar()) {
            (None, Some(scalar)) => (both[0], scalar),
            (Some(scalar), None) if !self.masked => (both[1], scalar),
            _ => return Adjoint { array: self.product(both[1]), ..self },
        };
        Adjoint { array, factor: Some(self.factor.map_or(scalar, |factor| factor * scalar)), ..self }
    }

    /// Combines the arrays of two adjoints by a sum of some kind.
    fn merge(self, other: Adjoint, add: impl FnOnce(Node, Node) -> Node) -> Adjoint {
        let (a, b) =
            if self.factor == other.factor { (self, other) } else { (self.without_factor(), other.without_factor()) };
        // Where one term is unmasked, every element reaches the result.
        Adjoint { array: add(a.array, b.array), factor: a.factor, masked: a.masked && b.masked }
    }
}

#[derive(Default)]
struct Contributions {
    whole: Option<Adjoint>,
    /// Kept apart, because disjoint slices can be joined without first clearing an array.
    slices: Vec<(Window, Node)>,
}

pub(super) struct Adjoints<'f> {
    source: &'f Function,
    values: FxHashMap<Value, Contributions>,
}

impl<'f> Adjoints<'f> {
    pub(super) fn new(source: &'f Function) -> Adjoints<'f> {
        Adjoints { source, values: FxHashMap::default() }
    }

    pub(super) fn add(&mut self, value: Value, term: Adjoint) {
        let whole = &mut self.values.entry(value).or_default().whole;
        *whole = Some(whole.map_or(term, |sum| sum.merge(term, |sum, term| sum + term)));
    }

    pub(super) fn add_to_slice(&mut self, value: Value, window: Window, term: Node) {
        self.values.entry(value).or_default().slices.push((window, term));
    }

    /// Updates the sum so far, so that a loop of gathers costs no more backwards than forwards.
    pub(super) fn add_at(&mut self, value: Value, indices: &[Node], term: Adjoint) {
        let (whole, term) = (&mut self.values.entry(value).or_default().whole, Adjoint { masked: true, ..term });
        let sum = whole.unwrap_or_else(|| Adjoint { array: Node::zeros(self.source.ty(value)), ..term });
        *whole = Some(sum.merge(term, |sum, term| sum.scatter(indices, Combine::Add, term)));
    }

    /// Removes and gives the sum for `value`, if anything was added to it.
    pub(super) fn take(&mut self, value: Value) -> Option<Adjoint> {
        let Contributions { whole, mut slices } = self.values.remove(&value)?;
        let ty = self.source.ty(value);
        if let Some(joined) = whole.is_none().then(|| joined(&mut slices, ty)).flatten() {
            return Some(Adjoint::masked(joined));
        }
        let sum = whole.unwrap_or_else(|| Adjoint::masked(Node::zeros(ty)));
        let sum = if slices.is_empty() { sum } else { sum.without_factor() };
        Some(
            sum.map(|sum| slices.iter().fold(sum, |sum, &(window, term)| sum.update_slice(window, Combine::Add, term))),
        )
    }

    pub(super) fn take_or_zeros(&mut self, value: Value) -> Node {
        self.take(value).map_or_else(|| Node::zeros(self.source.ty(value)), Adjoint::value)
    }
}

/// The slices side by side with zeros between them, if they are disjoint runs along one axis.
fn joined(slices: &mut [(Window, Node)], ty: &Type) -> Option<Node> {
    slices.sort_by_key(|(window, _)| window.start);
    let axis = slices.first()?.0.axis;
    let are_runs = slices.iter().all(|(window, _)| window.axis == axis && window.step == 1 && window.len > 0);
    if !are_runs || slices.windows(2).any(|pair| pair[0].0.start + pair[0].0.len > pair[1].0.start) {
        return None;
    }
    let gap = |from: usize, to: usize| (from < to).then(|| Node::zeros(ty).slice(Window::range(axis, from..to)));
    let (mut parts, mut end) = (vec![], 0);
    for &(window, term) in &*slices {
        parts.extend(gap(end, window.start).into_iter().chain([term]));
        end = window.start + window.len;
    }
    parts.extend(gap(end, ty.shape[axis]));
    Some(Node::concat(&parts, axis))
}
