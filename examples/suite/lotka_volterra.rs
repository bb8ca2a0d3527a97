//! Hares and lynxes, whose numbers follow the Lotka-Volterra equations.

use genjit::prelude::*;
use ndarray::ArrayView1;

use crate::{Data, Job};

#[gen]
fn lotka_volterra(times: ArrayView1<f64>) {
    let theta =
        sample!("theta", Normal::new([1.0, 0.05, 1.0, 0.05], [0.5, 0.05, 0.5, 0.05]).truncate(0.0, f64::INFINITY));
    let z_init = sample!("z_init", LogNormal::new(10f64.ln(), 1.0).iid(2));
    let sigma = sample!("sigma", LogNormal::new(-1.0, 1.0).iid(2));
    let growth = |_, z: Real| Real::stack([(theta[0] - theta[1] * z[1]) * z[0], (theta[3] * z[0] - theta[2]) * z[1]]);
    // The limit is for the whole solve, and keeps chains out of regions of fast oscillation.
    let z = Rk45::new().tolerances(1e-5, 1e-3).max_steps(500).solve(growth, z_init, 0.0, times);
    sample!("y_init", LogNormal::new(z_init.ln(), sigma));
    sample!("y", LogNormal::new(z.ln(), sigma.reshape([1, 2])));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let times = data.vector("ts", "N")?;
    let (y_init, y) = (data.fields.vector("y_init", 2)?, data.fields.matrix("y", times.len(), 2)?);
    // From wide random starts, some chains stay in false modes. This is near the median of the prior.
    let job = job.starting_at(choices! { "theta": [1.0, 0.05, 1.0, 0.05], "z_init": [10.0; 2], "sigma": [0.37; 2] });
    job.run(lotka_volterra(times.view()), choices! { "y_init": y_init, "y": y })
}
