//! Models: their sites, their address graph, and the lowering of both to plain functions.
//!
//! A model's closure is traced once, into a [`Program`] in which each `sample!`, `record!` and `factor!` is an effect.
//! Every operation on the model is a [`lower`]ing of that program, which replaces the effects.

mod blame;
mod choices;
mod conditioned;
mod constraints;
mod coordinates;
mod declaration;
mod density;
mod exporting;
mod flow;
mod graph;
mod inspect;
mod lowering;
mod macros;
mod missing;
mod point_masses;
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

pub(crate) use choices::{array_of, Unusable};
pub use choices::{ChoiceValue, Choices};
pub(crate) use conditioned::{joined, log_density_of, Scoring, Source};
pub(crate) use constraints::{fits, Constraints};
pub(crate) use coordinates::{free_shape, Latent};
pub(crate) use declaration::{Kind, Part};
pub use density::density;
pub(crate) use graph::{Site, SiteId, Statement};
pub use inspect::{AddressGraph, SiteInfo, SiteKind};
pub(crate) use lowering::{lower, reached, Checked, Operation, Slot, State, Treatment};
pub use missing::Missing;
pub(crate) use presence::{presence, Presence};
pub(crate) use program::{Dependence, Program};
pub use rewrites::Rewrite;
pub(crate) use rewrites::Rewrites;
pub use selection::Selection;
pub(crate) use starting::started;
pub(crate) use statement::argument;
pub use statement::{untraced, Named};
pub(crate) use target::{Target, Variable};
pub(crate) use visit::Visit;

use crate::ir::{trace, Location};
use crate::lang::hooks::{Leaves, Probe};
use crate::lang::Traced;

/// A `#[gen]` function applied to its arguments. Its body does not run until the model is compiled, given to `infer!`,
/// or sampled by another model.
///
/// Each function gives a type of its own. Take any of them as `&Model<impl Fn() -> R>`, and use [`boxed`](Self::boxed) where
/// several must have one type.
///
/// ```
/// use genjit::prelude::*;
/// use genjit::BoxedModel;
///
/// #[gen]
/// fn light_tails(n: usize) {
///     sample!("y", Normal::new(sample!("mu", Normal::new(0.0, 10.0)), 1.0).iid(n));
/// }
///
/// #[gen]
/// fn heavy_tails(n: usize) {
///     sample!("y", Cauchy::new(sample!("mu", Normal::new(0.0, 10.0)), 1.0).iid(n));
/// }
///
/// fn centre<R>(model: &Model<impl Fn() -> R>, given: &Choices) -> genjit::Result<f64> {
///     Ok(Infer::new(model).given(given).seed(1).run()?.summary().get("mu")?.mean())
/// }
///
/// let models: [BoxedModel; 2] = [light_tails(4).boxed(), heavy_tails(4).boxed()];
/// let given = choices! { "y": [0.1, -0.4, 0.3, 20.0] };
/// assert!(centre(&models[0], &given)? > 4.0 && centre(&models[1], &given)? < 1.0);
/// # Ok::<(), genjit::Error>(())
/// ```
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

/// Any model that gives an `R`, and borrows for `'a`. [`Model::boxed`] makes one.
pub type BoxedModel<'a, R = ()> = Model<Box<dyn Fn() -> R + Send + Sync + 'a>>;

/// What a `#[gen]` function returns.
#[track_caller]
pub fn model<F: Fn() -> R, R>(name: &'static str, body: F, run: fn(&F) -> Leaves) -> Model<F> {
    Model { name, location: std::panic::Location::caller(), body, run, switched_off: Rewrites::default() }
}

impl<F: Fn() -> R, R> Model<F> {
    /// The same model, under a type that can be written down and that other models share.
    pub fn boxed<'a>(self) -> BoxedModel<'a, R>
    where
        F: Send + Sync + 'a,
        R: Traced,
    {
        let Model { name, location, body, switched_off, .. } = self;
        Model {
            name,
            location,
            body: Box::new(body),
            run: |body| Probe::of_result(body).runner().run(body),
            switched_off,
        }
    }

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
