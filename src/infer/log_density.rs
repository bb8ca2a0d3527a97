//! A posterior density with its gradient, for callers that bring their own algorithm.

use std::fmt;
use std::sync::Arc;

use crate::backend::{Compiled, Lazy, Workspace};
use crate::ir::{interpret, Tensor};
use crate::model::{Constraints, Kind, Target};
use crate::optimize::journal::without;
use crate::optimize::log_density_with_gradient;
use crate::{Choices, Error, ErrorKind, Model, Result};

/// The compiled log density that NUTS samples: a function of one unconstrained vector, with the Jacobians of the supports
/// and every normalising constant of the distributions.
///
/// The latent sites lie in the vector in the order in which the model first samples them. Clones share the
/// machine code, so give one to each thread.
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
/// assert_eq!(density.unconstrain(&choices! { "x": 0.5 })?, [0.5]);
/// # Ok::<(), genjit::Error>(())
/// ```
pub struct LogDensity {
    shared: Arc<Shared>,
    /// A clone allocates its own when it is first evaluated.
    workspace: Option<Workspace>,
}

struct Shared {
    target: Target,
    gradient: Compiled,
    outputs: Lazy,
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
        Target::new(self, given).and_then(LogDensity::new).map_err(|error| error.at(location))
    }
}

impl LogDensity {
    pub(crate) fn new(target: Target) -> Result<LogDensity> {
        let gradient = without(target.program().switched_off, || log_density_with_gradient(&target.log_density))?;
        let gradient = Compiled::new(&gradient)?;
        let workspace = Some(gradient.workspace()?);
        Ok(LogDensity { shared: Arc::new(Shared { target, gradient, outputs: Lazy::default() }), workspace })
    }

    pub(crate) fn target(&self) -> &Target {
        &self.shared.target
    }

    /// The length of a position.
    pub fn dimension(&self) -> usize {
        self.shared.target.dimension
    }

    /// A name for each coordinate of a position: the element behind it, such as `"tau"` or `"z[3]"`. Where a draw has
    /// fewer coordinates than elements, as a simplex has, they are numbered: `"p.0"`, `"p.1"`.
    pub fn coordinates(&self) -> Vec<String> {
        let names: Vec<String> = (0..self.dimension()).map(|k| self.shared.target.coordinate(k).0).collect();
        let numbered = |run: &[String]| match run {
            [_] => run.to_vec(),
            _ => run.iter().enumerate().map(|(k, name)| format!("{name}.{k}")).collect(),
        };
        names.chunk_by(|a, b| a == b).flat_map(numbered).collect()
    }

    /// The log density at `position`, whose gradient it writes to `gradient`. It allocates nothing, except
    /// in the first call on a clone.
    ///
    /// Where a parameter is impossible or the density is not finite, the result is −∞ and the gradient means nothing.
    ///
    /// # Errors
    ///
    /// If a length is not [`dimension`](Self::dimension), or the model fails, as by an index out of range.
    #[track_caller]
    pub fn evaluate(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64> {
        self.check_length("position", position)?;
        self.check_length("gradient", gradient)?;
        let workspace = match &mut self.workspace {
            Some(workspace) => workspace,
            none => none.insert(self.shared.gradient.workspace()?),
        };
        workspace.run(&[bytemuck::cast_slice(position)])?;
        gradient.copy_from_slice(bytemuck::cast_slice(workspace.result(2)));
        let (value, is_valid) = (f64::from_bits(workspace.result(0)[0]), workspace.result(1)[0] != 0);
        Ok(if is_valid && value.is_finite() { value } else { f64::NEG_INFINITY })
    }

    /// The values of the latent sites at a position. They mean nothing where the density is zero.
    ///
    /// # Errors
    ///
    /// If the length is not [`dimension`](Self::dimension), or a coordinate is not finite.
    #[track_caller]
    pub fn constrain(&self, position: &[f64]) -> Result<Choices> {
        self.outputs(position, Kind::Choice)
    }

    /// The values of the model's `record!`s at a position, which [`Choices::get`] reads.
    ///
    /// # Errors
    ///
    /// As for [`constrain`](Self::constrain).
    #[track_caller]
    pub fn records(&self, position: &[f64]) -> Result<Choices> {
        self.outputs(position, Kind::Record)
    }

    /// The position at which the latent sites have these values: the inverse of [`constrain`](Self::constrain).
    ///
    /// # Errors
    ///
    /// If a latent has no value, or one that is not strictly inside its support, or an address is not a latent's.
    pub fn unconstrain(&self, latents: &Choices) -> Result<Vec<f64>> {
        let (target, program) = (&self.shared.target, self.shared.target.program());
        let given = Constraints::new(program, latents)?;
        for variable in &target.variables {
            let id = program.graph.find(&variable.address).expect("a variable is a site");
            let site = &program.graph.sites[id];
            let is_drawn = |flat: usize| variable.present.as_ref().is_none_or(|present| present[flat]);
            let is_missing = |&flat: &usize| is_drawn(flat) && !given.get(id).is_some_and(|it| it.gives(flat));
            if let Some(flat) = (0..site.ty.len()).find(is_missing).filter(|_| site.kind == Kind::Choice) {
                let message = "no value is given, and a position needs one for each latent";
                return Err(site.error_at(flat, ErrorKind::Address, message));
            }
        }
        if target.dimension == 0 && latents.addresses().is_empty() {
            return Ok(vec![]);
        }
        let origin = vec![Tensor::full(&[target.dimension], 0.0)];
        let position = interpret(&target.starting_at(latents)?, origin).map_err(|error| match error.kind() {
            ErrorKind::Start => error.reworded(ErrorKind::Data, str::to_owned),
            _ => error,
        })?;
        Ok(position[0].to_f64s())
    }

    #[track_caller]
    fn check_length(&self, name: &str, vector: &[f64]) -> Result<()> {
        if vector.len() == self.dimension() {
            return Ok(());
        }
        let message = format!("the {name} has length {}, but the dimension is {}", vector.len(), self.dimension());
        Err(Error::new(ErrorKind::Shape, message).at(std::panic::Location::caller()))
    }

    #[track_caller]
    fn outputs(&self, position: &[f64], kind: Kind) -> Result<Choices> {
        self.check_length("position", position)?;
        let Shared { target, outputs, .. } = &*self.shared;
        if let Some(k) = position.iter().position(|x| !x.is_finite()) {
            let error = Error::new(ErrorKind::Data, format!("coordinate {k} of the position is {}", position[k]));
            return Err(error.for_address(target.coordinate(k).0).at(std::panic::Location::caller()));
        }
        let outputs = outputs.get(target.program().switched_off, || target.outputs())?;
        let position = Tensor::of(&[position.len()], position.iter().copied());
        let values = outputs.call(&[position])?[0].to_f64s();
        let (graph, mut values, mut choices) = (&target.program().graph, values.as_slice(), Choices::new());
        for variable in &target.variables {
            let own;
            (own, values) = values.split_at(variable.size());
            let is_reached = variable.present.as_ref().is_none_or(|present| present.contains(&true));
            if is_reached && graph.find(&variable.address).is_some_and(|id| graph.sites[id].kind == kind) {
                let present = variable.present.as_ref().map(|flags| Tensor::of(&variable.shape, flags.iter().copied()));
                choices =
                    choices.with_some(&variable.address, Tensor::of(&variable.shape, own.iter().copied()), present);
            }
        }
        Ok(choices)
    }
}

impl Clone for LogDensity {
    fn clone(&self) -> LogDensity {
        LogDensity { shared: self.shared.clone(), workspace: None }
    }
}

impl fmt::Debug for LogDensity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LogDensity").field("dimension", &self.dimension()).finish_non_exhaustive()
    }
}
