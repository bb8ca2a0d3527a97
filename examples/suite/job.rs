//! What is done with a model once its data is ready.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{ensure, Context, Result};
use genjit::prelude::*;
use genjit::xla::{Export, Rows};
use serde::Deserialize;

use crate::data::Data;
use crate::{Adapted, Options};

pub struct Job<'a> {
    options: &'a Options,
    /// Preparing the data counts as compiling.
    began: Instant,
    start: Option<Choices>,
}

#[derive(Deserialize)]
struct Point {
    log_density: f64,
    values: BTreeMap<String, Parameter>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Parameter {
    Scalar(f64),
    Vector(Vec<f64>),
}

impl<'a> Job<'a> {
    pub fn new(options: &'a Options) -> Job<'a> {
        Job { options, began: Instant::now(), start: None }
    }

    /// Starts every chain at these values, unless random starts are asked for.
    pub fn starting_at(self, start: Choices) -> Job<'a> {
        Job { start: (!self.options.random_starts).then_some(start), ..self }
    }

    pub fn run<R>(self, model: Model<impl Fn() -> R>, given: Choices) -> Result<()> {
        let Options { chains, threads, warmup, draws, seed, .. } = *self.options;
        if let Some(reference) = &self.options.points {
            return check_points(&model.compile()?, &given, reference);
        }
        let metric = match self.options.metric {
            Adapted::Fisher => Metric::fisher(),
            Adapted::FisherDiagonal => Metric::fisher_diagonal(),
            Adapted::Diagonal => Metric::diagonal(),
            Adapted::Dense => Metric::dense(),
        };
        let preparing = self.began.elapsed();
        let mut infer = Infer::new(&model).given(&given).sampler(Nuts::new().metric(metric));
        if let Some(start) = self.start {
            infer = infer.start(start);
        }
        let infer = infer.chains(chains).threads(threads).warmup(warmup).draws(draws).seed(seed);
        if let Some(dir) = &self.options.export {
            let mut export = Export::to(dir);
            if let Some(shards) = self.options.shards {
                // The predictors are split where they meet the observations.
                export = export.rows(given.addresses().fold(Rows::shards(shards), Rows::site));
            }
            return Ok(export.sampler(&infer)?);
        }
        let fit = infer.run()?;
        let out = self.options.out.as_ref().context("--out is needed")?;
        fit.write_csv(out)?;
        let timing = serde_json::json!({
            "compile_s": (preparing + fit.compile_time()).as_secs_f64(),
            "sampling_s": fit.sampling_time().as_secs_f64(),
            "leapfrogs": fit.leapfrogs(),
        });
        Ok(std::fs::write(out.join("timing.json"), timing.to_string())?)
    }
}

/// The reference may leave out constants, so only differences between its points are compared.
fn check_points(model: &CompiledModel, given: &Choices, reference: &Path) -> Result<()> {
    let reference = Data::read(reference)?;
    let mut offsets = vec![];
    for point in reference.get::<Vec<Point>>("points")? {
        let mut choices = given.clone();
        for (address, parameter) in &point.values {
            choices = match parameter {
                Parameter::Scalar(x) => choices.with(address, *x),
                Parameter::Vector(x) => choices.with(address, x),
            };
        }
        offsets.push(model.assess(&choices)? - point.log_density);
    }
    ensure!(offsets.len() > 1, "the reference needs at least two points");
    let tolerance: f64 = reference.get("points_tolerance")?;
    let errors: Vec<f64> = offsets.iter().map(|offset| offset - offsets[0]).collect();
    ensure!(
        errors.iter().all(|error| error.abs() < tolerance),
        "differences are off by {errors:?}, past {tolerance:e}"
    );
    println!("differences are off by {errors:?}, within {tolerance:e}");
    Ok(())
}
