//! What is known of each statement that a model has traced.

use crate::ir::{Location, Type};
use crate::lang::frames::Extent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Choice,
    Record,
    Factor,
    /// The start of a nested model. It only claims its address.
    Call,
    /// A random choice inside the `untraced!` on this line. It is drawn afresh in every run, and no trace holds it.
    Untraced(Location),
}

impl Kind {
    pub(super) fn noun(self) -> &'static str {
        match self {
            Kind::Choice => "a random choice",
            Kind::Record => "a `record!`",
            Kind::Factor => "a `factor!`",
            Kind::Call => "a nested model",
            Kind::Untraced(_) => "inside `untraced!`",
        }
    }
}

/// The regions of a random choice, in order. One that the distribution lacks is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// `() -> ()`: checks the parameters.
    Parameters,
    /// `(value) -> ()`: checks that the value lies in the support.
    Support,
    /// `(value) -> ln density of each event`.
    Density,
    /// `(key, stream) -> value`.
    Draw,
    /// `(free) -> (value, ln Jacobian of each event)`.
    Constrain,
    /// `(value) -> free`.
    Unconstrain,
    /// `(value, key, stream) -> free`, if many free points give one value: a draw of one, given the value.
    Preimage,
    /// `() -> (least, greatest)`, as integers, if each element has finitely many values.
    Bounds,
    /// `() -> scale`, of a location-scale family.
    Scale,
    /// `(free) -> ln density of each event`, Jacobian included, if it is non-centred.
    StandardDensity,
    /// `(value) -> an integer for each element`, if it has point masses: 0 where the element has a density.
    PointMass,
}

impl Part {
    pub(super) const ALL: [Part; 11] = [
        Part::Parameters,
        Part::Support,
        Part::Density,
        Part::Draw,
        Part::Constrain,
        Part::Unconstrain,
        Part::Preimage,
        Part::Bounds,
        Part::Scale,
        Part::StandardDensity,
        Part::PointMass,
    ];
}

/// The distribution of a random choice.
#[derive(Clone, Debug)]
pub(crate) struct Distribution {
    pub name: String,
    pub support: String,
    pub is_bounded: bool,
    /// How many trailing axes make one event.
    pub event_rank: usize,
    /// The shape on the unconstrained scale; `None` if discrete.
    pub free_shape: Option<Vec<usize>>,
}

/// One iteration of an unrolled loop, one arm of an `if`, or the body of a rolled loop.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Turn {
    pub frame: u64,
    pub number: usize,
}

/// The entry of the side table for one effect.
pub(super) struct Declaration {
    pub path: String,
    pub kind: Kind,
    /// The type of one instance.
    pub ty: Type,
    /// The least length of each loop axis.
    pub extents: Vec<Extent>,
    pub turns: Vec<Turn>,
    pub distribution: Option<Distribution>,
}
