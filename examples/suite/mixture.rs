//! A mixture of two normals, identified by the order of their means.

use genjit::prelude::*;

use crate::{Data, Job};

#[gen]
fn mixture(n: usize) {
    let mu = sample!("mu", Normal::new(0.0, 2.0).iid(2).ordered());
    let sigma = sample!("sigma", HalfNormal::new(2.0).iid(2));
    let theta = sample!("theta", Beta::new(5.0, 5.0));
    let components = [Normal::new(mu[0], sigma[0]), Normal::new(mu[1], sigma[1])];
    sample!("y", Mixture::new([theta, 1.0 - theta], components).iid(n));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let y = data.vector("y", "N")?;
    job.run(mixture(y.len()), choices! { "y": y })
}
