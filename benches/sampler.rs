//! Sampler throughput on generated data, on one core: `cargo bench`.
//!
//! Each time is the median of several repeats. Compare figures only within one run.

use std::hint::black_box;
use std::time::{Duration, Instant};

use genjit::prelude::*;
use ndarray::{Array2, ArrayView2};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const REPEATS: u64 = 5;
const GRADIENT_TIME: Duration = Duration::from_millis(100);

#[gen]
fn tiny(sigma: &[f64]) {
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    let z = sample!("z", Normal::new(0.0, 1.0).iid(sigma.len()));
    sample!("y", Normal::new(mu + tau * z, sigma));
}

#[gen]
fn wide(x: ArrayView2<f64>) {
    let alpha = sample!("alpha", Normal::new(0.0, 2.0));
    let beta = sample!("beta", Normal::new(0.0, 1.0).iid(x.ncols()));
    sample!("y", Bernoulli::logit(alpha + Real::from(x).dot(beta)));
}

#[gen]
fn recurrent(steps: usize) {
    let mu = sample!("mu", Normal::new(0.0, 1.0));
    let a = sample!("a", Uniform::new(0.0, 1.0));
    let b = sample!("b", Uniform::new(0.0, 1.0 - a));
    let mut v = 1.0;
    for _ in 0..steps {
        let y = sample!("y", Normal::new(mu, v.sqrt()));
        v = 0.1 + a * (y - mu).powi(2) + b * v;
    }
}

fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<f64> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn seconds_per_gradient(density: &mut LogDensity) -> genjit::Result<f64> {
    let (position, mut gradient) = (vec![0.1; density.dimension()], vec![0.0; density.dimension()]);
    let (began, mut calls) = (Instant::now(), 0.0);
    while began.elapsed() < GRADIENT_TIME {
        for _ in 0..100 {
            black_box(density.evaluate(black_box(&position), &mut gradient)?);
        }
        calls += 100.0;
    }
    Ok(began.elapsed().as_secs_f64() / calls)
}

fn report<R>(name: &str, model: Model<impl Fn() -> R>, given: Choices) -> genjit::Result<()> {
    let mut density = model.log_density(&given)?;
    let gradients: Vec<f64> = (0..REPEATS).map(|_| seconds_per_gradient(&mut density)).collect::<Result<_, _>>()?;
    let fit = |seed| infer!(model, given = &given, chains = 2, threads = 1, seed = seed, progress = false);
    let fits: Vec<Fit> = (0..REPEATS).map(fit).collect::<Result<_, _>>()?;
    let per_second =
        |count: fn(&Fit) -> f64| median(fits.iter().map(|fit| count(fit) / fit.sampling_time().as_secs_f64()));
    let (gradient, leapfrogs) = (median(gradients.into_iter()), per_second(|fit| fit.leapfrogs() as f64));
    println!(
        "{name:34} {:>10.1} {:>11.3} {:>12.0} {:>19.2} {:>9.0}",
        1e3 * median(fits.iter().map(|fit| fit.compile_time().as_secs_f64())),
        1e6 * gradient,
        leapfrogs,
        1.0 / (leapfrogs * gradient),
        per_second(|fit| fit.summary().min_ess_bulk()),
    );
    Ok(())
}

fn main() -> genjit::Result<()> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut normal = move || rng.sample::<f64, _>(StandardNormal);
    let columns = ["compile ms", "gradient µs", "leapfrogs/s", "leapfrog / gradient", "ESS/s"];
    println!(
        "{:34} {:>10} {:>11} {:>12} {:>19} {:>9}",
        "model", columns[0], columns[1], columns[2], columns[3], columns[4]
    );

    let sigma: Vec<f64> = (0..8).map(|_| 12.0 + 2.0 * normal()).collect();
    let y: Vec<f64> = sigma.iter().map(|sigma| 4.0 + 3.0 * normal() + sigma * normal()).collect();
    report("tiny: 8 groups", tiny(&sigma), choices! { "y": y })?;

    let x = Array2::from_shape_simple_fn((1000, 100), &mut normal);
    let beta = ndarray::Array1::from_shape_simple_fn(100, || 0.1 * normal());
    let y: Vec<bool> = x.dot(&beta).iter().map(|logit| logit + 1.7 * normal() > 0.0).collect();
    report("wide: logistic, 1,000 × 100", wide(x.view()), choices! { "y": y })?;

    let step = |v: &mut f64, _| {
        let shock = v.sqrt() * normal();
        *v = 0.1 + 0.3 * shock * shock + 0.5 * *v;
        Some(0.2 + shock)
    };
    let y: Vec<f64> = (0..1000).scan(1.0, step).collect();
    report("recurrent: GARCH, 1,000 steps", recurrent(y.len()), choices! { "y": y })
}
