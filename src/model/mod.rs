//! Models: their sites, their address graph, and the lowering of both to plain functions.
//!
//! A model's closure is traced once, into a [`Program`] in which each `sample!`, `record!` and `factor!` is an effect.
//! Every operation on the model is a [`lower`]ing of that program, which replaces the effects.

mod blame;
mod choices;
mod conditioned;
mod constraints;
mod coordinates;
mod density;
mod exporting;
mod flow;
mod graph;
mod inspect;
mod lowering;
mod macros;
mod missing;
mod presence;
mod program;
mod rewrites;
mod selection;
mod starting;
mod statement;
mod target;
#[cfg(test)]
mod tests;
mod visit;

use std::fmt;

pub(crate) use choices::array_of;
pub use choices::{ChoiceValue, Choices};
pub(crate) use conditioned::{joined, log_density_of, Scoring, Source};
pub(crate) use constraints::{fits, Constraints};
pub(crate) use coordinates::{free_shape, Latent};
pub use density::density;
pub(crate) use graph::{Site, SiteId, Statement};
pub use inspect::{AddressGraph, SiteInfo, SiteKind};
pub(crate) use lowering::{lower, Checked, Operation, Slot, State, Treatment};
pub use missing::Missing;
pub(crate) use presence::{presence, Presence};
pub(crate) use program::{Dependence, Program};
pub use rewrites::Rewrite;
pub(crate) use rewrites::Rewrites;
pub use selection::Selection;
pub(crate) use starting::started;
pub(crate) use statement::{argument, Kind, Part};
pub use statement::{untraced, Named};
pub(crate) use target::{Target, Variable};
pub(crate) use visit::Visit;

use crate::ir::{trace, Location};
use crate::lang::hooks::Leaves;

/// A `#[gen]` function applied to its arguments. Its body does not run until the model is compiled, given to `infer!`,
/// or sampled by another model.
#[derive(Clone, Copy)]
#[must_use = "a model does nothing until it is given to `infer!`, `sample!` or `compile`"]
pub struct Model<F> {
    name: &'static str,
    location: Location,
    body: F,
    /// Calls the body, and gives the arrays of its result if that is `Traced`.
    run: fn(&F) -> Leaves,
    switched_off: Rewrites,
}

/// What a `#[gen]` function returns.
#[track_caller]
pub fn model<F: Fn() -> R, R>(name: &'static str, body: F, run: fn(&F) -> Leaves) -> Model<F> {
    Model { name, location: std::panic::Location::caller(), body, run, switched_off: Rewrites::default() }
}

impl<F: Fn() -> R, R> Model<F> {
    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// Traces the body as part of the model that is being traced, under no address of its own.
    pub(crate) fn call(&self) -> R {
        trace::locate(self.location);
        (self.body)()
    }
}

impl<F> fmt::Debug for Model<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("name", &self.name).finish_non_exhaustive()
    }
}
