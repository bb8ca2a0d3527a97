//! What it costs to start a fit: `cargo bench --bench startup [ROWS…]`.
//!
//! First the time to compile a model and its sampler, cold and then with new data. Then the time and the peak memory of a
//! logistic regression on 20 columns, for each number of rows in a process of its own.

use std::process::Command;
use std::time::Duration;

use anyhow::{ensure, Result};
use genjit::prelude::*;
use ndarray::{Array1, Array2, ArrayView2};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const REFITS: usize = 15;
const COLUMNS: usize = 20;
/// Tells a child process its number of rows.
const ROWS: &str = "STARTUP_ROWS";

#[gen]
fn groups(sigma: &[f64], spread: f64) {
    let mu = sample!("mu", Normal::new(0.0, spread));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    let z = sample!("z", Normal::new(0.0, 1.0).iid(sigma.len()));
    sample!("y", Normal::new(mu + tau * z, sigma));
}

#[gen]
fn logistic(x: ArrayView2<f64>) {
    let alpha = sample!("alpha", Normal::new(0.0, 2.0));
    let beta = sample!("beta", Normal::new(0.0, 1.0).iid(x.ncols()));
    sample!("y", Bernoulli::logit(alpha + Real::from(x).dot(beta)));
}

#[gen]
fn smoothed(steps: usize, first: f64) {
    let (weight, noise) = (sample!("weight", Uniform::new(0.0, 1.0)), sample!("noise", HalfNormal::new(1.0)));
    let mut level = first;
    for _ in 0..steps {
        level += weight * (sample!("y", Normal::new(level, noise)) - level);
    }
}

fn compile_time<R>(model: Model<impl Fn() -> R>, given: Choices, warmup: usize) -> Result<Duration> {
    let sampler = Nuts::new().max_depth(3);
    let fit = infer!(model, given = given, sampler = sampler, chains = 2, warmup = warmup, draws = 2, progress = false);
    Ok(fit?.compile_time())
}

fn uniforms(rng: &mut StdRng, len: usize) -> Vec<f64> {
    (0..len).map(|_| rng.random_range(0.5..1.5)).collect()
}

fn regression(rng: &mut StdRng, rows: usize, warmup: usize) -> Result<Duration> {
    let x = Array2::from_shape_simple_fn((rows, COLUMNS), || rng.random_range(-1.0..1.0));
    let y: Array1<bool> = x.column(0).mapv(|x| x > rng.random_range(-2.0..2.0));
    compile_time(logistic(x.view()), choices! { "y": y }, warmup)
}

fn compare(name: &str, mut fit: impl FnMut(&mut StdRng) -> Result<Duration>) -> Result<()> {
    let mut rng = StdRng::seed_from_u64(1);
    let cold = 1e3 * fit(&mut rng)?.as_secs_f64();
    let mut later: Vec<Duration> = (0..REFITS).map(|_| fit(&mut rng)).collect::<Result<_>>()?;
    later.sort();
    let later = 1e3 * later[REFITS / 2].as_secs_f64();
    println!("{name:24} {cold:>8.1} {later:>13.1} {:>6.1}", cold / later);
    Ok(())
}

/// In bytes, where the system tells it.
fn peak_resident_size() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(1024.0 * kilobytes)
}

fn measure_memory(rows: usize) -> Result<()> {
    let seconds = regression(&mut StdRng::seed_from_u64(1), rows, 0)?.as_secs_f64();
    let (data, peak) = ((rows * (8 * COLUMNS + 1)) as f64, peak_resident_size().unwrap_or(f64::NAN));
    println!("{rows:>10} {:>9.0} {:>13.2} {:>18.0}", data / 1e6, peak / data, 1e9 * seconds / rows as f64);
    Ok(())
}

fn main() -> Result<()> {
    if let Ok(rows) = std::env::var(ROWS) {
        return measure_memory(rows.parse()?);
    }
    println!("{:24} {:>8} {:>13} {:>6}", "model", "cold, ms", "new data, ms", "ratio");
    compare("8 groups", |rng| {
        compile_time(groups(&uniforms(rng, 8), rng.random_range(3.0..4.0)), choices! { "y": uniforms(rng, 8) }, 1000)
    })?;
    compare("logistic, 1,000 × 20", |rng| regression(rng, 1000, 1000))?;
    compare("recurrence, 200 steps", |rng| {
        compile_time(smoothed(200, rng.random()), choices! { "y": uniforms(rng, 200) }, 1000)
    })?;

    println!("\n{:>10} {:>9} {:>13} {:>18}", "rows", "data, MB", "peak ÷ data", "compile, ns a row");
    let asked: Vec<usize> = std::env::args().filter_map(|arg| arg.parse().ok()).collect();
    for rows in if asked.is_empty() { vec![100_000, 1_000_000] } else { asked } {
        let status = Command::new(std::env::current_exe()?).env(ROWS, rows.to_string()).status()?;
        ensure!(status.success(), "the fit of {rows} rows ended with {status}");
    }
    Ok(())
}
