//! The log density at the points of a reference file.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{ensure, Context, Result};
use genjit::prelude::*;
use genjit::LogDensity;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

const RANDOM_POINTS: usize = 10;

#[derive(Deserialize)]
pub struct Reference {
    points: Vec<Point>,
    points_tolerance: f64,
}

impl Reference {
    pub fn read(path: &Path) -> Result<Reference> {
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }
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

impl Point {
    fn added_to(&self, choices: Choices) -> Choices {
        self.values.iter().fold(choices, |choices, (address, parameter)| match parameter {
            Parameter::Scalar(x) => choices.with(address, *x),
            Parameter::Vector(x) => choices.with(address, x),
        })
    }
}

/// The reference may leave out constants, so only differences between its points are compared.
pub fn check(model: &CompiledModel, given: &Choices, reference: &Reference) -> Result<()> {
    let mut offsets = vec![];
    for point in &reference.points {
        offsets.push(model.assess(&point.added_to(given.clone()))? - point.log_density);
    }
    ensure!(offsets.len() > 1, "the reference needs at least two points");
    let tolerance = reference.points_tolerance;
    let errors: Vec<f64> = offsets.iter().map(|offset| offset - offsets[0]).collect();
    ensure!(
        errors.iter().all(|error| error.abs() < tolerance),
        "differences are off by {errors:?}, past {tolerance:e}"
    );
    println!("differences are off by {errors:?}, within {tolerance:e}");
    Ok(())
}

/// Writes the log density and its gradient at those points, and at random positions such as chains start from.
pub fn write_gradients(mut density: LogDensity, reference: &Reference, seed: u64, file: &Path) -> Result<()> {
    let (mut rng, mut positions) = (StdRng::seed_from_u64(seed), vec![]);
    for point in &reference.points {
        positions.push(density.unconstrain(&point.added_to(choices! {}))?);
    }
    for _ in 0..RANDOM_POINTS {
        positions.push((0..density.dimension()).map(|_| rng.random_range(-2.0..2.0)).collect());
    }
    let mut rows = vec![];
    for position in positions {
        let mut gradient = vec![0.0; position.len()];
        let log_density = density.evaluate(&position, &mut gradient)?;
        rows.push(serde_json::json!({ "position": position, "log_density": log_density, "gradient": gradient }));
    }
    Ok(std::fs::write(file, serde_json::to_string(&rows)?)?)
}
