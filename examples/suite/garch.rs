//! GARCH(1, 1) volatility, with a flat prior over the stationary region.

use genjit::prelude::*;

use crate::{Data, Job};

#[gen]
fn garch(steps: usize, sigma1: f64) {
    let mu = sample!("mu", Flat::new());
    let alpha0 = sample!("alpha0", Flat::positive());
    let alpha1 = sample!("alpha1", Flat::between(0.0, 1.0));
    let beta1 = sample!("beta1", Flat::between(0.0, 1.0 - alpha1));
    let mut v = sigma1 * sigma1;
    for _ in 0..steps {
        let y = sample!("y", Normal::new(mu, v.sqrt()));
        v = alpha0 + alpha1 * (y - mu).powi(2) + beta1 * v;
    }
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let y = data.vector("y", "T")?;
    job.run(garch(y.len(), data.fields.number("sigma1")?), choices! { "y": y })
}
