//! Children's test scores against their mothers' schooling and IQ, with an interaction.

use genjit::prelude::*;
use ndarray::ArrayView1;

use crate::{Data, Job};

#[gen]
fn kidiq(high_school: ArrayView1<f64>, iq: ArrayView1<f64>) {
    let beta = sample!("beta", Flat::new().iid(4));
    let sigma = sample!("sigma", HalfCauchy::new(2.5));
    let mean = beta[0] + beta[1] * high_school + beta[2] * iq + beta[3] * high_school * iq;
    sample!("kid_score", Normal::new(mean, sigma));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let (high_school, iq) = (data.vector("mom_hs", "N")?, data.vector("mom_iq", "N")?);
    job.run(kidiq(high_school.view(), iq.view()), choices! { "kid_score": data.vector("kid_score", "N")? })
}
