//! Coaching effects in eight schools, non-centred.

use genjit::prelude::*;

use crate::{Data, Job};

#[gen]
fn eight_schools(sigma: &[f64]) {
    let theta_trans = sample!("theta_trans", Normal::new(0.0, 1.0).iid(sigma.len()));
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    sample!("y", Normal::new(mu + tau * theta_trans, sigma));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let sigma = data.vector("sigma", "J")?.to_vec();
    job.run(eight_schools(&sigma), choices! { "y": data.vector("y", "J")? })
}
