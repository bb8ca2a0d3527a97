//! The posterior mode as users ask for it and read it.

use std::borrow::Cow;
use std::fmt;

use ndarray::{ArrayD, Axis};

use super::objective::Objective;
use super::search::{summit, Summit};
use crate::address::scalar_at;
use crate::analysis::{listed, Draws};
use crate::infer::check_count;
use crate::ir::random::child_key;
use crate::ir::Location;
use crate::model::Target;
use crate::posterior::{significant, write_columns};
use crate::{Choices, Model, Result};

const MAX_ITERATIONS: usize = 1_000_000_000;

impl<F: Fn() -> R, R> Model<F> {
    /// Sets up a search for the posterior mode by L-BFGS.
    #[track_caller]
    pub fn optimize<'a>(&'a self, given: impl Into<Cow<'a, Choices>>) -> Optimize<'a, F> {
        let (given, location) = (given.into(), std::panic::Location::caller());
        Optimize { model: self, given, has_jacobian: false, start: None, seed: 0, max_iterations: 10_000, location }
    }
}

/// The settings of a search for the mode, from [`Model::optimize`].
#[must_use = "nothing is optimised until `run` is called"]
pub struct Optimize<'a, F> {
    model: &'a Model<F>,
    given: Cow<'a, Choices>,
    has_jacobian: bool,
    start: Option<Cow<'a, Choices>>,
    pub(super) seed: u64,
    max_iterations: usize,
    pub(super) location: Location,
}

impl<'a, F: Fn() -> R, R> Optimize<'a, F> {
    /// Whether to maximise the density of the unconstrained parameters, with the Jacobians of their maps. By default it is
    /// that of the values as the model writes them, which under flat priors gives the maximum likelihood.
    pub fn jacobian(mut self, include: bool) -> Self {
        self.has_jacobian = include;
        self
    }

    /// The values at which some or all of the latents start. The others start at random.
    pub fn start(mut self, values: impl Into<Cow<'a, Choices>>) -> Self {
        self.start = Some(values.into());
        self
    }

    /// Picks the random start; by default 0. Another may lead to another local mode.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// The most iterations, with those that check the result; by default 10,000.
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.max_iterations = iterations;
        self
    }

    /// Compiles the density, and climbs to a local mode.
    ///
    /// # Errors
    ///
    /// If the model or its observations are at fault, as for [`infer!`](crate::infer).
    /// [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) if the density is unbounded, has no single highest point,
    /// or rises up to where it ends; [`ErrorKind::Limit`](crate::ErrorKind::Limit) if the iterations run out.
    pub fn run(self) -> Result<Mode> {
        let find = || {
            let mut objective = self.objective(self.target()?)?;
            let summit = self.search(&mut objective)?;
            Mode::new(&objective, &summit)
        };
        find().map_err(|error| error.at(self.location))
    }

    pub(super) fn target(&self) -> Result<Target> {
        check_count("max_iterations", self.max_iterations, 1, MAX_ITERATIONS)?;
        Target::new(self.model, &self.given)
    }

    pub(super) fn objective(&self, target: Target) -> Result<Objective> {
        Objective::new(target, self.has_jacobian)
    }

    pub(super) fn search(&self, objective: &mut Objective) -> Result<Summit> {
        let start = objective.start(self.start.as_deref(), child_key(self.seed, 0))?;
        summit(objective, start, self.max_iterations, child_key(self.seed, 1))
    }
}

impl<F> fmt::Debug for Optimize<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Optimize");
        fields.field("model", self.model).field("jacobian", &self.has_jacobian).field("seed", &self.seed);
        fields.field("max_iterations", &self.max_iterations).finish_non_exhaustive()
    }
}

/// A local maximum of a posterior density. It prints as a table.
#[derive(Clone)]
pub struct Mode {
    /// One draw.
    values: Draws,
    choices: Choices,
    log_density: f64,
    iterations: usize,
    on_boundary: Vec<String>,
}

/// Room for draws of the latents and the records.
pub(super) fn reserved(objective: &Objective, draws: usize) -> Result<Draws> {
    let variables = objective.target().variables.iter();
    Draws::reserved([1, draws], variables.map(|it| (it.address.clone(), it.shape.clone())).collect())
}

impl Mode {
    pub(super) fn new(objective: &Objective, summit: &Summit) -> Result<Mode> {
        let (point, mut values) = (&summit.stop.point, reserved(objective, 1)?);
        values.push(&objective.outputs(&point.position)?);
        Ok(Mode {
            values,
            choices: objective.density.constrain(&point.position)?,
            log_density: point.height,
            iterations: summit.iterations,
            on_boundary: objective.names(&summit.on_boundary),
        })
    }

    /// The value of a latent or a record, or of a part of one.
    ///
    /// # Errors
    /// [`ErrorKind::Address`](crate::ErrorKind::Address) for a malformed or unknown address, and
    /// [`ErrorKind::Index`](crate::ErrorKind::Index) for an index out of range.
    pub fn get(&self, address: &str) -> Result<ArrayD<f64>> {
        Ok(self.values.draws(address)?.index_axis_move(Axis(0), 0).index_axis_move(Axis(0), 0))
    }

    /// The value of a scalar or of one element.
    ///
    /// # Errors
    /// As for [`get`](Self::get), and [`ErrorKind::Shape`](crate::ErrorKind::Shape) if the address names an array.
    pub fn scalar(&self, address: &str) -> Result<f64> {
        scalar_at(address, &self.get(address)?)
    }

    /// The values of the latents, as [`Infer::start`](crate::Infer::start) takes them.
    pub fn choices(&self) -> &Choices {
        &self.choices
    }

    /// The log density that was maximised, with every normalising constant of the distributions.
    pub fn log_density(&self) -> f64 {
        self.log_density
    }

    /// How many iterations it took to find and check.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// The latents that lie at an end of their support, such as a scale of 0, to within rounding.
    pub fn on_boundary(&self) -> &[String] {
        &self.on_boundary
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_columns(f, ["mode"], self.values.elements().map(|(name, value)| (name, [significant(value[0], 6)])))?;
        write!(f, "\nLog density: {}, after {} iterations", significant(self.log_density, 8), self.iterations)?;
        if !self.on_boundary.is_empty() {
            write!(f, "\nAt an end of the support: {}", listed(&self.on_boundary))?;
        }
        Ok(())
    }
}

/// The same table as `Display`.
impl fmt::Debug for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
