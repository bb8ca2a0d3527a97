//! The generative function interface: a compiled model draws traces, and weighs choices.

mod kernel;
mod trace;

use std::fmt;
use std::sync::{Arc, OnceLock};

use rand::Rng;

use crate::model::{Constraints, Kind, Program};
use crate::{Choices, Model, Result};
use kernel::{Kernel, Mode};
pub use trace::Trace;

impl<F: Fn() -> R, R> Model<F> {
    /// Traces the model, for [`simulate`](CompiledModel::simulate), [`generate`](CompiledModel::generate) and
    /// [`assess`](CompiledModel::assess).
    ///
    /// # Errors
    ///
    /// If an address is used twice, shapes do not fit, or the data holds a NaN.
    pub fn compile(&self) -> Result<CompiledModel> {
        Ok(CompiledModel { program: Arc::new(Program::of(self)?), kernels: Default::default() })
    }
}

/// A model that is ready to run. It borrows nothing, and threads can share it.
///
/// Each operation is compiled when it is first called, and then serves any choices. `{:?}` prints the address graph.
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
/// let (trace, weight) = model.generate(&choices! { "y": 2.0 }, &mut rand::rng())?;
/// let residual = 2.0 - trace.scalar("x")?;
/// assert!((weight + 0.5 * (residual * residual + std::f64::consts::TAU.ln())).abs() < 1e-12);
/// # Ok::<(), genjit::Error>(())
/// ```
pub struct CompiledModel {
    program: Arc<Program>,
    kernels: [OnceLock<Result<Kernel>>; 3],
}

impl CompiledModel {
    /// Draws every site.
    ///
    /// # Errors
    ///
    /// If a site that is reached cannot be drawn or has an impossible parameter, or an index is out of range.
    pub fn simulate(&self, rng: &mut (impl Rng + ?Sized)) -> Result<Trace> {
        Ok(self.run(Mode::Simulate, &Choices::new(), rng.next_u64())?.0)
    }

    /// Fixes the sites in `choices` and draws the rest. The weight is the log density of the fixed sites, plus the
    /// factors.
    ///
    /// # Errors
    ///
    /// As for [`simulate`](Self::simulate), and if a choice does not fit the model. A value outside its support is an
    /// error, unless that support depends on other choices: then the weight is −∞.
    pub fn generate(&self, choices: &Choices, rng: &mut (impl Rng + ?Sized)) -> Result<(Trace, f64)> {
        self.run(Mode::Generate, choices, rng.next_u64())
    }

    /// The log density of a complete set of choices, with the factors.
    ///
    /// # Errors
    ///
    /// As for [`generate`](Self::generate), and if a site that is reached has no value.
    pub fn assess(&self, choices: &Choices) -> Result<f64> {
        Ok(self.run(Mode::Assess, choices, 0)?.0.score())
    }

    fn run(&self, mode: Mode, choices: &Choices, key: u64) -> Result<(Trace, f64)> {
        let constraints = Constraints::new(&self.program, choices)?;
        let kernel = self.kernels[mode as usize].get_or_init(|| Kernel::new(&self.program, mode));
        let (trace, weight) = kernel.as_ref().map_err(Clone::clone)?.run(&self.program, &constraints, key)?;
        for (id, _) in self.program.sites(&[Kind::Choice]).filter(|(_, site)| !site.always_present) {
            constraints.check_reached(id, |flat| trace.has(id, flat))?;
        }
        Ok((trace, weight))
    }
}

impl fmt::Debug for CompiledModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.program.fmt(f)
    }
}
