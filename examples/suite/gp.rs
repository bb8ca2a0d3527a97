//! Poisson counts whose log rate is a Gaussian process, in its non-centred form.

use genjit::prelude::*;
use ndarray::ArrayView1;

use crate::{Data, Job};

#[gen]
fn gp(x: ArrayView1<f64>) {
    let rho = sample!("rho", Gamma::new(25.0, 4.0));
    let alpha = sample!("alpha", HalfNormal::new(2.0));
    let f_tilde = sample!("f_tilde", Normal::new(0.0, 1.0).iid(x.len()));
    let covariance = GpKernel::squared_exponential(alpha, rho).covariance(x) + 1e-10 * Real::identity(x.len());
    sample!("k", Poisson::log(covariance.cholesky().dot(f_tilde)));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let x = data.vector("x", "N")?;
    job.run(gp(x.view()), choices! { "k": data.fields.integers("k", x.len())? })
}
