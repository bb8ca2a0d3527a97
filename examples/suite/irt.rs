//! A two-parameter item response model: each item has a difficulty and a discrimination.

use genjit::prelude::*;

use crate::{Data, Job};

#[gen]
fn irt(items: usize, people: usize) {
    let sigma_theta = sample!("sigma_theta", HalfCauchy::new(2.0));
    let theta = sample!("theta", Normal::new(0.0, sigma_theta).iid(people));
    let sigma_a = sample!("sigma_a", HalfCauchy::new(2.0));
    let a = sample!("a", LogNormal::new(0.0, sigma_a).iid(items));
    let mu_b = sample!("mu_b", Normal::new(0.0, 5.0));
    let sigma_b = sample!("sigma_b", HalfCauchy::new(2.0));
    let b = sample!("b", Normal::new(mu_b, sigma_b).iid(items));
    let logit = a.reshape([items, 1]) * (theta.reshape([1, people]) - b.reshape([items, 1]));
    sample!("y", Bernoulli::logit(logit));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let y = data.matrix("y", "I", "J")?;
    job.run(irt(y.nrows(), y.ncols()), choices! { "y": y })
}
