//! The generative function interface: a compiled model draws traces, weighs choices, and moves from trace to trace.

mod adopt;
mod batch;
mod filter;
mod importance;
pub(crate) mod layout;
pub(crate) mod method;
mod moves;
mod point_masses;
pub(crate) mod run;
mod saved;
#[cfg(test)]
mod tests;
mod trace;
mod weights;

use std::fmt;
use std::sync::Arc;

use rand::Rng;

use crate::backend::{Lazy, Workspace};
use crate::ir::Tensor;
use crate::model::{Constraints, Kind, Program};
use crate::{AddressGraph, Choices, Model, Result};
pub use filter::{ParticleFilter, ParticleFilterBuilder, StepInput};
pub use importance::Particles;
use layout::Layout;
use method::Method;
pub use saved::SavedTrace;
pub use trace::Trace;

impl<F: Fn() -> R, R> Model<F> {
    /// Traces the model, for [`simulate`](CompiledModel::simulate), [`generate`](CompiledModel::generate),
    /// [`mh`](CompiledModel::mh) and the like.
    ///
    /// # Errors
    ///
    /// If an address is used twice, shapes do not fit, or the data holds a NaN.
    pub fn compile(&self) -> Result<CompiledModel> {
        Program::returning(self).map(CompiledModel::new)
    }
}

/// A model that is ready to run. It borrows nothing, and threads can share it.
///
/// Each operation is compiled when it is first called, and then serves any choices and any selection. `{:?}` prints the
/// address graph.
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
/// let model = noisy().compile()?;
/// let (trace, weight) = model.generate(&choices! { "y": 2.0 }, &mut genjit::rand::rng())?;
/// let residual = 2.0 - trace.scalar("x")?;
/// assert!((weight + 0.5 * (residual * residual + std::f64::consts::TAU.ln())).abs() < 1e-12);
/// # Ok::<(), genjit::Error>(())
/// ```
pub struct CompiledModel {
    pub(crate) layout: Arc<Layout>,
    kernels: [Lazy; Method::COUNT],
    /// For `simulate` and `generate`.
    batch_kernels: [Lazy; 2],
}

impl CompiledModel {
    fn new(program: Program) -> CompiledModel {
        let layout = Arc::new(Layout::new(program));
        CompiledModel { layout, kernels: Default::default(), batch_kernels: Default::default() }
    }

    /// The sites, with their shapes, distributions, supports and parents.
    pub fn graph(&self) -> AddressGraph {
        AddressGraph::of(&self.layout.program)
    }

    /// Draws every site.
    ///
    /// # Errors
    ///
    /// If a site that is reached cannot be drawn or has an impossible parameter, or an index is out of range.
    pub fn simulate(&self, rng: &mut (impl Rng + ?Sized)) -> Result<Trace> {
        Ok(self.run(Method::Simulate, rng.next_u64(), None, vec![])?.0)
    }

    /// Fixes the sites in `choices` and draws the rest. The weight is the log density of the fixed sites, plus the
    /// factors.
    ///
    /// # Errors
    ///
    /// As for [`simulate`](Self::simulate), and if a choice does not fit the model. A value outside its support is an
    /// error, unless that support depends on other choices: then the weight is −∞.
    pub fn generate(&self, choices: &Choices, rng: &mut (impl Rng + ?Sized)) -> Result<(Trace, f64)> {
        self.run_given(Method::Generate, rng.next_u64(), None, &Constraints::new(&self.layout.program, choices)?)
    }

    /// The log density of a complete set of choices, with the factors.
    ///
    /// # Errors
    ///
    /// As for [`generate`](Self::generate), if a site that is reached has no value, and if the result of an `untraced!`
    /// reaches a density.
    pub fn assess(&self, choices: &Choices) -> Result<f64> {
        Ok(self.run_given(Method::Assess, 0, None, &Constraints::new(&self.layout.program, choices)?)?.1)
    }

    /// Runs a method, and gives what `read` makes of its results.
    fn call<T>(
        &self,
        method: Method,
        key: u64,
        old: Option<&Trace>,
        operands: &[Tensor],
        read: impl FnOnce(&Workspace) -> T,
    ) -> Result<T> {
        let kernel =
            self.kernels[method as usize].get(self.layout.program.switched_off, || method.function(&self.layout))?;
        let mut args = Vec::with_capacity(1 + self.layout.arrays.len() + operands.len());
        args.push(std::slice::from_ref(&key));
        args.extend(old.into_iter().flat_map(Trace::parts));
        args.extend(operands.iter().map(Tensor::words));
        kernel.with_workspace(|it| it.run(&args).map(|()| read(it)))
    }

    /// Gives the new trace, and the method's last result as a number.
    fn run(&self, method: Method, key: u64, old: Option<&Trace>, operands: Vec<Tensor>) -> Result<(Trace, f64)> {
        self.call(method, key, old, &operands, |done| {
            (Trace::of(&self.layout, |k| done.result(k)), done.number(self.layout.arrays.len()))
        })
    }

    fn run_given(&self, method: Method, key: u64, old: Option<&Trace>, given: &Constraints) -> Result<(Trace, f64)> {
        let (trace, weight) = self.run(method, key, old, self.operands(given))?;
        self.check_reached(given, &trace)?;
        Ok((trace, weight))
    }

    pub(crate) fn operands(&self, given: &Constraints) -> Vec<Tensor> {
        let pairs = self.layout.program.sites(&[Kind::Choice]).map(|(id, site)| {
            let flags = |all| Tensor::full(&site.ty.shape, all);
            match given.get(id) {
                Some(it) => [it.values.clone(), it.given.clone().unwrap_or_else(|| flags(true))],
                None => [Tensor::zeros(&site.ty), flags(false)],
            }
        });
        pairs.flatten().collect()
    }

    fn check_reached(&self, given: &Constraints, trace: &Trace) -> Result<()> {
        let mut optional = self.layout.program.sites(&[Kind::Choice]).filter(|(_, site)| !site.always_present);
        optional.try_for_each(|(id, _)| given.check_reached(id, trace.presence(id)))
    }
}

impl fmt::Debug for CompiledModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.layout.program.fmt(f)
    }
}
