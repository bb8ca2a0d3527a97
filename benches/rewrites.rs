//! The time of a gradient with each rewrite and without it, on generated data: `cargo bench --bench rewrites`.
//!
//! The two alternate, and each time is the least of several repeats.

use std::hint::black_box;
use std::time::{Duration, Instant};

use genjit::prelude::*;
use genjit::{Result, Rewrite};
use ndarray::{Array2, ArrayView2};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const REPEATS: usize = 15;
const REPEAT_TIME: Duration = Duration::from_millis(10);
const ROWS: usize = 5000;

#[gen]
fn regression(x: ArrayView2<f64>) {
    let beta = sample!("beta", Normal::new(0.0, 1.0).iid(x.ncols()));
    sample!("y", Normal::new(Real::from(x).dot(beta), sample!("sigma", HalfNormal::new(1.0))));
}

#[gen]
fn varying_slopes(groups: usize, group: &[usize], x: &[f64]) {
    let [a, b] = [sample!("a", Normal::new(0.0, 1.0).iid(groups)), sample!("b", Normal::new(0.0, 1.0).iid(groups))];
    sample!("y", Normal::new(a[group] + x * b[group], sample!("sigma", HalfNormal::new(1.0))));
}

#[gen]
fn waiting_times(n: usize) {
    sample!("y", Gamma::new(2.0, sample!("rate", HalfNormal::new(5.0))).iid(n));
}

#[gen]
fn logistic(x: ArrayView2<f64>) {
    sample!("y", Bernoulli::logit(Real::from(x).dot(sample!("beta", Normal::new(0.0, 1.0).iid(x.ncols())))));
}

#[gen]
fn logistic_by_rows(x: ArrayView2<f64>) {
    let beta = sample!("beta", Normal::new(0.0, 1.0).iid(x.ncols()));
    for i in 0..x.nrows() {
        sample!("y", Bernoulli::logit(Real::from(x).row(i).dot(beta)));
    }
}

#[gen]
fn process(x: &[f64]) {
    let (amplitude, noise) = (sample!("amplitude", HalfNormal::new(1.0)), sample!("noise", HalfNormal::new(1.0)));
    let covariance = GpKernel::squared_exponential(amplitude, 0.3).covariance(x) + noise * Real::identity(x.len());
    sample!("y", MultiNormal::new(Real::zeros(x.len()), covariance));
}

fn microseconds(density: &mut LogDensity) -> Result<f64> {
    let (position, mut gradient) = (vec![0.1; density.dimension()], vec![0.0; density.dimension()]);
    let (began, mut calls) = (Instant::now(), 0.0);
    while began.elapsed() < REPEAT_TIME {
        (0..20).try_for_each(|_| density.evaluate(black_box(&position), &mut gradient).map(drop))?;
        calls += 20.0;
    }
    Ok(1e6 * began.elapsed().as_secs_f64() / calls)
}

fn report<F: Fn()>(rewrite: Rewrite, name: &str, model: impl Fn() -> Model<F>, given: Choices) -> Result<()> {
    let mut densities = [model().without(rewrite).log_density(&given)?, model().log_density(&given)?];
    let mut least = [f64::INFINITY; 2];
    for k in (0..2).cycle().take(2 * REPEATS) {
        least[k] = least[k].min(microseconds(&mut densities[k])?);
    }
    let [without, with] = least;
    println!("{:15} {name:46} {without:>10.3} {with:>8.3} {:>7.1}", format!("{rewrite:?}"), without / with);
    Ok(())
}

fn main() -> Result<()> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut uniform = move || rng.random::<f64>();
    let x = Array2::from_shape_simple_fn((ROWS, 24), &mut uniform);
    let dummies = Array2::from_shape_simple_fn((ROWS, 6), || uniform().round());
    let [y, z] = [(); 2].map(|()| (0..ROWS).map(|_| uniform()).collect::<Vec<_>>());
    let group: Vec<usize> = (0..ROWS).map(|_| (100.0 * uniform()) as usize).collect();
    let (numbers, flags) =
        (|| choices! { "y": &y }, || choices! { "y": y.iter().map(|&y| y < 0.5).collect::<Vec<_>>() });

    println!(
        "{:15} {:46} {:>10} {:>8} {:>7}",
        "rewrite", "model, of 5,000 rows unless stated", "µs without", "µs with", "gain"
    );
    report(Rewrite::Vectorize, "logistic, 24 columns, as a loop", || logistic_by_rows(x.view()), flags())?;
    report(Rewrite::Sums, "gamma of known shape", || waiting_times(ROWS), numbers())?;
    report(Rewrite::Squares, "linear, 24 columns", || regression(x.view()), numbers())?;
    report(Rewrite::Squares, "intercepts and slopes of 100 groups", || varying_slopes(100, &group, &z), numbers())?;
    report(Rewrite::IdenticalRows, "logistic, 6 binary columns", || logistic(dummies.view()), flags())?;
    let name = "Gaussian process of fixed length, 100 rows";
    report(Rewrite::Factorizations, name, || process(&z[..100]), choices! { "y": y[..100] })
}
