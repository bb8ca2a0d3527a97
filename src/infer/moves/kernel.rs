//! A sampler's iteration as a compiled step from one trace to the next.

use std::fmt;

use rand::Rng;

use super::composition::Composition;
use super::{Now, Space};
use crate::backend::Compiled;
use crate::generative::run::{run, Policy};
use crate::ir::{trace, Dtype, Function, Node, Options, Type};
use crate::lang::{nodes_of, Key};
use crate::model::{Slot, State};
use crate::optimize::journal::without;
use crate::optimize::optimize;
use crate::{Choices, CompiledModel, Result, Sampler, Trace};

/// One iteration of a [`Sampler`], compiled to act on traces. Whatever it does not select is held fixed.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn noisy() {
///     let x = sample!("x", Normal::new(0.0, 1.0));
///     sample!("y", Normal::new(x, 1.0));
/// }
///
/// let (model, mut rng) = (noisy().compile()?, genjit::rand::rng());
/// let kernel = model.kernel(Nuts::new().on(select!["x"]).step_size(0.5))?;
/// let (trace, _) = model.generate(&choices! { "y": 2.0 }, &mut rng)?;
/// let (trace, outcome) = kernel.apply(&trace, &mut rng)?;
/// assert!(trace.scalar("y")? == 2.0 && !outcome.diverged());
/// # Ok::<(), genjit::Error>(())
/// ```
pub struct Kernel<'m> {
    model: &'m CompiledModel,
    /// `(key, trace…) -> (trace…, acceptance, leapfrogs, diverged)`.
    compiled: Compiled,
}

/// What a [`Kernel`] did in one application.
#[derive(Clone, Copy, Debug)]
pub struct MoveOutcome {
    acceptance: f64,
    leapfrogs: u64,
    diverged: bool,
}

impl MoveOutcome {
    /// The mean over the moves of the probability of accepting.
    pub fn acceptance(&self) -> f64 {
        self.acceptance
    }

    /// The number of leapfrog steps.
    pub fn leapfrogs(&self) -> u64 {
        self.leapfrogs
    }

    /// Whether a trajectory diverged.
    pub fn diverged(&self) -> bool {
        self.diverged
    }
}

impl CompiledModel {
    /// Compiles a sampler's iteration for traces of this model.
    ///
    /// A trace does not know what was observed, and nothing is tuned here. So [`Nuts`](crate::Nuts) and
    /// [`Hmc`](crate::Hmc) need a selection and a step size, and [`RandomWalk`](crate::RandomWalk) needs a scale.
    ///
    /// # Errors
    ///
    /// If a setting is missing or out of range, an address is unknown, or a kernel cannot move what it selects.
    #[track_caller]
    pub fn kernel<'s>(&self, sampler: impl Into<Sampler<'s>>) -> Result<Kernel<'_>> {
        let (location, recipe) = (std::panic::Location::caller(), sampler.into().0);
        let compile = || {
            recipe.validate(None)?;
            let composition = Composition::new(Space::new(self.layout.clone(), &Choices::new())?, &recipe, 0)?;
            Compiled::new(&optimize(&step(&composition)?)?)
        };
        let compiled = without(self.layout.program.switched_off, compile);
        Ok(Kernel { model: self, compiled: compiled.map_err(|error| error.at(location))? })
    }
}

fn step(composition: &Composition) -> Result<Function> {
    let (space, layout) = (&composition.space, &composition.space.layout);
    let params: Vec<Type> =
        [Type::scalar(Dtype::I64)].into_iter().chain(layout.arrays.iter().map(|(_, ty)| ty.clone())).collect();
    trace::function("kernel", &params, Options::default(), |args| {
        let (key, old) =
            (Key::new(args[0], 0i64.into()), layout.slots().zip(args[1..].iter().copied()).collect::<State>());
        let mut carried = composition.first(space.unpack(&space.pack(&old)), key.child(0));
        let report = composition.iterate(&mut carried, Now { is_warmup: false.into(), key: key.child(1) });
        let new = run(layout, Policy::Kept, key.child(2).child(0).key, &space.held(&carried.sample));
        let outcome: Vec<Node> =
            nodes_of(&(report.acceptance / report.moves.max(1.0), report.leapfrogs, report.diverged));
        layout.slots().map(|slot: Slot| new[&slot]).chain(outcome).collect()
    })
}

impl Kernel<'_> {
    /// The next trace.
    ///
    /// # Errors
    ///
    /// If the trace is from another model or other data, or the model fails, as by an index out of range.
    pub fn apply(&self, trace: &Trace, rng: &mut (impl Rng + ?Sized)) -> Result<(Trace, MoveOutcome)> {
        let trace = self.model.own(trace)?;
        let (key, arrays) = ([rng.next_u64()], trace.layout.arrays.len());
        let args: Vec<&[u64]> = [&key[..]].into_iter().chain(trace.parts()).collect();
        self.compiled.with_workspace(|workspace| {
            workspace.run(&args)?;
            let [acceptance, leapfrogs, diverged] = [0, 1, 2].map(|k| workspace.number(arrays + k));
            let outcome = MoveOutcome { acceptance, leapfrogs: leapfrogs as u64, diverged: diverged != 0.0 };
            Ok((Trace::of(&trace.layout, |k| workspace.result(k)), outcome))
        })
    }
}

impl fmt::Debug for Kernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").finish_non_exhaustive()
    }
}
