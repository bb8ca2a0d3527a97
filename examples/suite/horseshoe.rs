//! Logistic regression on many more predictors than cases, with a regularised horseshoe prior.

use genjit::prelude::*;
use ndarray::ArrayView2;

use crate::{Data, Job};

#[derive(Clone, Copy)]
struct Prior {
    scale_icept: f64,
    scale_global: f64,
    nu_global: f64,
    nu_local: f64,
    slab_scale: f64,
    slab_df: f64,
}

#[gen]
fn horseshoe(x: ArrayView2<f64>, prior: Prior) {
    let beta0 = sample!("beta0", Normal::new(0.0, prior.scale_icept));
    let z = sample!("z", Normal::new(0.0, 1.0).iid(x.ncols()));
    let tau = sample!("tau", HalfStudentT::new(prior.nu_global, 2.0 * prior.scale_global));
    let lambda = sample!("lambda", HalfStudentT::new(prior.nu_local, 1.0).iid(x.ncols()));
    let caux = sample!("caux", InvGamma::new(prior.slab_df / 2.0, prior.slab_df / 2.0));
    let slab_variance = prior.slab_scale.powi(2) * caux;
    let scale = tau * lambda;
    let w = z * scale / (1.0 + scale.powi(2) / slab_variance).sqrt();
    sample!("y", Bernoulli::logit(beta0 + Real::from(x).dot(w)));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let prior = Prior {
        scale_icept: data.fields.number("scale_icept")?,
        scale_global: data.fields.number("scale_global")?,
        nu_global: data.fields.number("nu_global")?,
        nu_local: data.fields.number("nu_local")?,
        slab_scale: data.fields.number("slab_scale")?,
        slab_df: data.fields.number("slab_df")?,
    };
    let x = data.matrix("x", "n", "d")?;
    job.run(horseshoe(x.view(), prior), choices! { "y": data.vector("y", "n")? })
}
