//! A posterior density with its gradient, for callers that bring their own algorithm.

use std::fmt;

use crate::backend::{Compiled, Workspace};
use crate::model::Target;
use crate::optimize::log_density_with_gradient;
use crate::{Choices, Error, ErrorKind, Model, Result};

/// The compiled log density that NUTS samples: a function of one unconstrained vector, with the Jacobians of the supports
/// and every normalising constant of the distributions.
///
/// The latent sites lie in the vector in the order in which the model first samples them.
///
/// ```
/// use genjit::prelude::*;
///
/// #[gen]
/// fn measured() {
///     let x = sample!("x", Normal::new(0.0, 1.0));
///     sample!("y", Normal::new(x, 1.0));
/// }
///
/// let mut density = measured().log_density(&choices! { "y": 2.0 })?;
/// let mut gradient = vec![0.0; density.dimension()];
/// let value = density.evaluate(&[0.5], &mut gradient)?;
/// assert!((value + 1.25 + std::f64::consts::TAU.ln()).abs() < 1e-12);
/// assert_eq!(gradient, [1.0]);
/// # Ok::<(), genjit::Error>(())
/// ```
pub struct LogDensity {
    workspace: Workspace,
    dimension: usize,
}

impl<F: Fn() -> R, R> Model<F> {
    /// Compiles the density of the latent sites, given the observations.
    ///
    /// # Errors
    ///
    /// If the model or its observations are at fault, as for [`infer!`](crate::infer).
    #[track_caller]
    pub fn log_density(&self, given: &Choices) -> Result<LogDensity> {
        let location = std::panic::Location::caller();
        Target::new(self, given).and_then(|target| LogDensity::new(&target)).map_err(|error| error.at(location))
    }
}

impl LogDensity {
    fn new(target: &Target) -> Result<LogDensity> {
        let workspace = Compiled::new(&log_density_with_gradient(&target.log_density)?)?.workspace()?;
        Ok(LogDensity { workspace, dimension: target.dimension })
    }

    /// The length of a position.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The log density at `position`, whose gradient it writes to `gradient`. It allocates nothing.
    ///
    /// Where a parameter is impossible or the density is not finite, the result is −∞ and the gradient means nothing.
    ///
    /// # Errors
    ///
    /// If a length is not [`dimension`](Self::dimension), or the model fails, as by an index out of range.
    #[track_caller]
    pub fn evaluate(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64> {
        if position.len() != self.dimension || gradient.len() != self.dimension {
            let (found, dimension) = ([position.len(), gradient.len()], self.dimension);
            let message =
                format!("the position and the gradient have lengths {found:?}, but the dimension is {dimension}");
            return Err(Error::new(ErrorKind::Shape, message).at(std::panic::Location::caller()));
        }
        self.workspace.run(&[bytemuck::cast_slice(position)])?;
        gradient.copy_from_slice(bytemuck::cast_slice(self.workspace.result(2)));
        let (value, is_valid) = (f64::from_bits(self.workspace.result(0)[0]), self.workspace.result(1)[0] != 0);
        Ok(if is_valid && value.is_finite() { value } else { f64::NEG_INFINITY })
    }
}

impl fmt::Debug for LogDensity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LogDensity").field("dimension", &self.dimension).finish_non_exhaustive()
    }
}
