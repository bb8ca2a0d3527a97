//! The log price of diamonds against 24 centred, strongly correlated predictors.

use genjit::prelude::*;
use ndarray::{s, ArrayView2, Axis};

use crate::{Data, Job};

#[gen]
fn diamonds(x: ArrayView2<f64>) {
    let b = sample!("b", Normal::new(0.0, 1.0).iid(x.ncols()));
    let intercept = sample!("Intercept", StudentT::new(3.0, 8.0, 10.0));
    let sigma = sample!("sigma", HalfStudentT::new(3.0, 10.0));
    sample!("Y", Normal::new(intercept + Real::from(x).dot(b), sigma));
}

pub fn run(data: &Data, job: Job) -> anyhow::Result<()> {
    let x = data.matrix("X", "N", "K")?;
    anyhow::ensure!(!x.is_empty(), "`X` is empty");
    let predictors = x.slice(s![.., 1..]);
    let centred = &predictors - predictors.sum_axis(Axis(0)) / x.nrows() as f64;
    job.run(diamonds(centred.view()), choices! { "Y": data.vector("Y", "N")? })
}
