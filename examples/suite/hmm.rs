//! A hidden Markov model with two states and normal emissions.

use genjit::prelude::*;

use crate::{Data, Job};

#[gen]
fn hmm(steps: usize) {
    let theta1 = sample!("theta1", Dirichlet::new([1.0; 2]));
    let theta2 = sample!("theta2", Dirichlet::new([1.0; 2]));
    let mu = sample!("mu", Flat::positive().iid(2).ordered());
    factor!("mu_prior", -0.5 * (mu - [3.0, 10.0]).powi(2).sum());
    let emissions = [Normal::new(mu[0], 1.0), Normal::new(mu[1], 1.0)];
    sample!("y", HiddenMarkov::new([0.5; 2], Real::stack([theta1, theta2]), emissions, steps));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    anyhow::ensure!(data.fields.count("K")? == 2, "this model has two states, so `K` must be 2");
    let y = data.vector("y", "N")?;
    job.run(hmm(y.len()), choices! { "y": y })
}
