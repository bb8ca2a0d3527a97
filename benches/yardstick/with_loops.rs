//! Three models of the suite, with plain loops in place of arrays.

use genjit::prelude::*;
use ndarray::ArrayView2;

#[gen]
pub fn wells(x: ArrayView2<f64>) {
    let alpha = sample!("alpha", Flat::new());
    let beta = sample!("beta", Flat::new().iid(x.ncols()));
    for i in 0..x.nrows() {
        let mut logit = alpha;
        for j in 0..x.ncols() {
            logit += x[[i, j]] * beta[j];
        }
        sample!("switched", Bernoulli::logit(logit));
    }
}

#[gen]
pub fn diamonds(x: ArrayView2<f64>) {
    let b = sample!("b", Normal::new(0.0, 1.0).iid(x.ncols()));
    let intercept = sample!("Intercept", StudentT::new(3.0, 8.0, 10.0));
    let sigma = sample!("sigma", HalfStudentT::new(3.0, 10.0));
    for i in 0..x.nrows() {
        let mut mean = intercept;
        for j in 0..x.ncols() {
            mean += x[[i, j]] * b[j];
        }
        sample!("Y", Normal::new(mean, sigma));
    }
}

#[gen]
pub fn radon(counties: usize, county: &[i64], floor: &[f64]) {
    let sigma_y = sample!("sigma_y", HalfNormal::new(1.0));
    let sigma_alpha = sample!("sigma_alpha", HalfNormal::new(1.0));
    let sigma_beta = sample!("sigma_beta", HalfNormal::new(1.0));
    let alpha_raw = sample!("alpha_raw", Normal::new(0.0, 1.0).iid(counties));
    let beta_raw = sample!("beta_raw", Normal::new(0.0, 1.0).iid(counties));
    let mu_alpha = sample!("mu_alpha", Normal::new(0.0, 10.0));
    let mu_beta = sample!("mu_beta", Normal::new(0.0, 10.0));
    for i in 0..county.len() {
        let alpha = mu_alpha + sigma_alpha * alpha_raw[county[i]];
        let beta = mu_beta + sigma_beta * beta_raw[county[i]];
        sample!("log_radon", Normal::new(alpha + floor[i] * beta, sigma_y));
    }
}
