//! Radon in houses, with a non-centred intercept and slope for each county.

use genjit::prelude::*;
use ndarray::ArrayView1;

use crate::{Data, Job};

#[gen]
fn radon(counties: usize, county: &[usize], floor: ArrayView1<f64>) {
    let sigma_y = sample!("sigma_y", HalfNormal::new(1.0));
    let sigma_alpha = sample!("sigma_alpha", HalfNormal::new(1.0));
    let sigma_beta = sample!("sigma_beta", HalfNormal::new(1.0));
    let alpha_raw = sample!("alpha_raw", Normal::new(0.0, 1.0).iid(counties));
    let beta_raw = sample!("beta_raw", Normal::new(0.0, 1.0).iid(counties));
    let mu_alpha = sample!("mu_alpha", Normal::new(0.0, 10.0));
    let mu_beta = sample!("mu_beta", Normal::new(0.0, 10.0));
    let alpha = mu_alpha + sigma_alpha * alpha_raw;
    let beta = mu_beta + sigma_beta * beta_raw;
    sample!("log_radon", Normal::new(alpha[county] + floor * beta[county], sigma_y));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let (counties, floor) = (data.fields.count("J")?, data.vector("floor_measure", "N")?);
    let county = data.fields.indices("county_idx", floor.len(), counties)?;
    job.run(radon(counties, &county, floor.view()), choices! { "log_radon": data.vector("log_radon", "N")? })
}
