//! The builder of an export.

use std::panic::Location;
use std::path::PathBuf;

use super::density::Density;
use super::folder::{Entry, Folder};
use super::{generative, sampler, Rows};
use crate::ad::{traced_at, TracedFunction};
use crate::backend::stablehlo::Precision;
use crate::infer::Portable;
use crate::ir::PrecisionScope;
use crate::model::{Program, Target};
use crate::optimize::journal::without;
use crate::optimize::optimize;
use crate::{Choices, Error, ErrorKind, Infer, Model, Result, Traced};

/// Writes modules of StableHLO to a folder, with their data as `.npy` files and a manifest.
///
/// An earlier export in the folder is replaced, unless this one fails. Each method that writes fails if the folder cannot
/// be written, if tracing does, or if a [`CustomOp`](crate::CustomOp) that it needs has no StableHLO.
#[derive(Clone, Debug)]
#[must_use = "nothing is written until a method says what to export"]
pub struct Export {
    dir: PathBuf,
    precision: Precision,
    rows: Option<Rows>,
    location: crate::ir::Location,
}

impl Export {
    /// An export to this folder, in double precision and for one device.
    #[track_caller]
    pub fn to(dir: impl Into<PathBuf>) -> Export {
        Export { dir: dir.into(), precision: Precision::F64, rows: None, location: Location::caller() }
    }

    /// Holds and computes each `Real` as an `f32`. Data that is too large for one is an error.
    pub fn single_precision(self) -> Export {
        Export { precision: Precision::F32, ..self }
    }

    /// Splits the data of a [`sampler`](Self::sampler) or a [`log_density`](Self::log_density) across devices.
    pub fn rows(self, rows: Rows) -> Export {
        Export { rows: Some(rows), ..self }
    }

    /// Writes the chain that `infer` would run, with the modules of its [`log_density`](Self::log_density).
    ///
    /// The chains, warm-up, draws and seed are only defaults, which the runner may change. Settings about threads,
    /// progress and files play no part.
    ///
    /// # Errors
    ///
    /// Also if the sampler is not [`Nuts`](crate::Nuts) or [`Hmc`](crate::Hmc) on all the latents.
    pub fn sampler<F: Fn() -> R, R>(&self, infer: &Infer<F>) -> Result<()> {
        let _precision = self.precision_scope();
        let portable = Portable::of(infer).map_err(|error| error.at(self.location))?;
        self.write_model(portable.target.program(), |folder| {
            let density = Density::new(&portable.target, self.rows.as_ref())?;
            density.add_to(folder)?;
            sampler::add(folder, &portable, &density)
        })
    }

    /// Writes the modules `log_density`, which gives the log density and its gradient at an unconstrained position as
    /// [`LogDensity`](crate::LogDensity) does, and `variables`, which gives the latents and records there.
    ///
    /// # Errors
    ///
    /// Also if an observation does not fit the model, or the rows cannot be split.
    pub fn log_density<F: Fn() -> R, R>(&self, model: &Model<F>, given: &Choices) -> Result<()> {
        let _precision = self.precision_scope();
        let target = Target::new(model, given).map_err(|error| error.at(self.location))?;
        self.write_model(target.program(), |folder| Density::new(&target, self.rows.as_ref())?.add_to(folder))
    }

    /// Writes the module `simulate`, which draws a trace from an integer key.
    ///
    /// # Errors
    ///
    /// Also if a site cannot be drawn.
    pub fn simulate<F: Fn() -> R, R>(&self, model: &Model<F>) -> Result<()> {
        self.write_generative(model, None)
    }

    /// Writes the module `generate`, which fixes the `given` sites, draws the rest from an integer key, and gives the
    /// trace and its weight.
    ///
    /// # Errors
    ///
    /// Also if a choice does not fit the model, or another site cannot be drawn.
    pub fn generate<F: Fn() -> R, R>(&self, model: &Model<F>, given: &Choices) -> Result<()> {
        self.write_generative(model, Some(given))
    }

    /// Writes the module `function`, for shapes as in [`ad::compile`](crate::ad::compile). It runs on as many devices as
    /// its [`Replicas`](super::Replicas) count.
    ///
    /// # Errors
    ///
    /// Also if its collectives are among different numbers of replicas.
    #[track_caller]
    pub fn function<A: Traced>(&self, function: impl TracedFunction<A>, shapes: &[&[usize]]) -> Result<()> {
        self.refuse_rows()?;
        let _precision = self.precision_scope();
        let function = traced_at(function, shapes)?;
        self.write("function", |folder| {
            let numbered = |stem: &str, count: usize| (0..count).map(|k| format!("{stem}_{k}")).collect::<Vec<_>>();
            let entry = Entry::new(optimize(&function)?).on(function.replicas()?, &[]);
            let [parameters, results] = [function.body.params.len(), function.body.results.len()];
            folder.add("function", entry.named(numbered("argument", parameters), numbered("result", results)))
        })
    }

    fn write_generative<F: Fn() -> R, R>(&self, model: &Model<F>, given: Option<&Choices>) -> Result<()> {
        self.refuse_rows()?;
        let _precision = self.precision_scope();
        let model = model.compile()?;
        self.write_model(&model.layout.program, |folder| generative::add(folder, &model, given))
    }

    fn precision_scope(&self) -> PrecisionScope {
        PrecisionScope::new(self.precision == Precision::F32)
    }

    fn refuse_rows(&self) -> Result<()> {
        let message = "`rows` splits only a `sampler` or a `log_density`";
        self.rows.as_ref().map_or(Ok(()), |_| Err(Error::new(ErrorKind::Setting, message).at(self.location)))
    }

    fn write_model(&self, program: &Program, fill: impl FnOnce(&mut Folder) -> Result<()>) -> Result<()> {
        let written = without(program.switched_off, || self.write(&program.function.name, fill));
        written.map_err(|error| program.with_site(error))
    }

    fn write(&self, name: &str, fill: impl FnOnce(&mut Folder) -> Result<()>) -> Result<()> {
        let mut folder = Folder::new(name, self.precision);
        fill(&mut folder).and_then(|()| folder.write(&self.dir)).map_err(|error| error.at(self.location))
    }
}
