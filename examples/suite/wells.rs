//! Whether households switched wells, by logistic regression with interactions.

use genjit::prelude::*;
use ndarray::{stack, Array1, ArrayView2, Axis};

use crate::{Data, Job};

#[gen]
fn wells(x: ArrayView2<f64>) {
    let alpha = sample!("alpha", Flat::new());
    let beta = sample!("beta", Flat::new().iid(x.ncols()));
    sample!("switched", Bernoulli::logit(alpha + Real::from(x).dot(beta)));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let centred = |x: Array1<f64>| &x - x.sum() / x.len() as f64;
    let d = centred(data.vector("dist", "N")?) / 100.0;
    let a = centred(data.vector("arsenic", "N")?);
    let e = centred(data.vector("educ", "N")?) / 4.0;
    let x = stack![Axis(1), d, a, e, &d * &a, &d * &e, &a * &e];
    job.run(wells(x.view()), choices! { "switched": data.vector("switched", "N")? })
}
