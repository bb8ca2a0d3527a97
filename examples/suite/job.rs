//! What is done with a model once its data is ready.

use std::time::Instant;

use anyhow::{Context, Result};
use genjit::prelude::*;
use genjit::xla::{Export, Rows};

use crate::{points, Adapted, Options};

pub struct Job<'a> {
    options: &'a Options,
    /// Preparing the data counts as compiling.
    began: Instant,
    start: Option<Choices>,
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
            let reference = points::Reference::read(reference)?;
            if let Some(file) = &self.options.gradients {
                points::write_gradients(model.log_density(&given)?, &reference, seed, file)?;
            }
            return points::check(&model.compile()?, &given, &reference);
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
                export = export.rows(given.addresses().into_iter().fold(Rows::shards(shards), Rows::site));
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
