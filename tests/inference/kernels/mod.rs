//! Composed samplers, against posteriors that are known in closed form or by enumeration.

mod composition;
mod errors;
mod metropolis;
mod point_masses;
mod structure;
mod sweeps;
mod traces;

use genjit::prelude::*;
use genjit::Summary;

#[track_caller]
fn fit<'a, R>(model: &'a Model<impl Fn() -> R>, given: Choices, sampler: impl Into<Sampler<'a>>) -> Fit {
    Infer::new(model).given(given).sampler(sampler).draws(10_000).seed(1).progress(false).run().unwrap()
}

/// For a value whose standard deviation has no error that can be estimated, as when it is 0 or 1.
#[track_caller]
fn assert_mean(summary: &Summary, address: &str, mean: f64) {
    let row = summary.get(address).unwrap();
    assert!(row.ess_bulk() > 200.0 && row.r_hat() < 1.05, "{address} has not mixed:\n{summary}");
    assert!((row.mean() - mean).abs() < 5.0 * row.mcse_mean(), "{address} should have mean {mean}:\n{summary}");
}

/// The mean of each of `n` digits in a base, under an unnormalised log density.
fn enumerate(n: usize, base: usize, log_density: impl Fn(&[usize]) -> f64) -> Vec<f64> {
    let (mut sums, mut total) = (vec![0.0; n], 0.0);
    for number in 0..base.pow(n as u32) {
        let digits: Vec<usize> = (0..n).map(|k| number / base.pow(k as u32) % base).collect();
        let weight = log_density(&digits).exp();
        sums.iter_mut().zip(&digits).for_each(|(sum, &digit)| *sum += weight * digit as f64);
        total += weight;
    }
    sums.into_iter().map(|sum| sum / total).collect()
}

#[gen]
fn noisy() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(x, 1.0));
}

#[gen]
fn signal() {
    let present = sample!("present", Bernoulli::new(0.3));
    let mean = if present { sample!("level", Normal::new(2.0, 1.0)) } else { 0.0 };
    sample!("y", Normal::new(mean, 1.0));
}
