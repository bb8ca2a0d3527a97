//! The gradient of a large logistic regression on one thread and on more: `cargo bench --bench parallel`.
//!
//! The repeats alternate, and a speed-up is a ratio of least times. Compare figures only within one run.

use std::time::Instant;

use genjit::ad;
use genjit::prelude::*;
use ndarray::{Array1, Array2, ArrayView2};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rayon::{ThreadPool, ThreadPoolBuilder};

const ROWS: usize = 1_000_000;
const COLUMNS: usize = 20;
const REPEATS: usize = 51;

#[traced]
fn likelihood(alpha: Real, beta: Real, x: ArrayView2<f64>, y: &[bool], is_parallel: bool) -> Real {
    let term = |eta: Real, y: Bool| y * eta - eta.softplus();
    if is_parallel {
        parallel(0..y.len()).sum(|i| term(alpha + x.row(i).dot(beta), y[i]))
    } else {
        term(alpha + Real::from(x).dot(beta), y.into()).sum()
    }
}

#[gen]
fn logistic(x: ArrayView2<f64>, y: &[bool], is_parallel: bool) {
    let alpha = sample!("alpha", Normal::new(0.0, 2.0));
    let beta = sample!("beta", Normal::new(0.0, 1.0).iid(x.ncols()));
    factor!("y", likelihood(alpha, beta, x, y, is_parallel));
}

/// Prints a row for each pool, of which the first has one thread.
fn report(name: &str, pools: &[ThreadPool], mut run: impl FnMut() -> genjit::Result<()> + Send) -> genjit::Result<()> {
    let mut times = vec![vec![]; pools.len()];
    for _ in 0..REPEATS {
        for (pool, times) in pools.iter().zip(&mut times) {
            let began = Instant::now();
            pool.install(&mut run)?;
            times.push(1e3 * began.elapsed().as_secs_f64());
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    for (pool, own) in pools.iter().zip(&times) {
        let (least, median, speed_up) = (own[0], own[REPEATS / 2], times[0][0] / own[0]);
        println!("{name:24} {:>8} {least:>9.2} {median:>9.2} {speed_up:>9.2}", pool.current_num_threads());
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut normal = move || rng.sample::<f64, _>(StandardNormal);
    let x = Array2::from_shape_simple_fn((ROWS, COLUMNS), &mut normal);
    let beta = Array1::from_shape_simple_fn(COLUMNS, || 0.3 * normal());
    let y: Vec<bool> = x.dot(&beta).iter().map(|logit| logit + 1.7 * normal() > 0.0).collect();
    let (position, mut gradient) = ([0.1; COLUMNS + 1], [0.0; COLUMNS + 1]);

    let compile = |is_parallel| logistic(x.view(), &y, is_parallel).log_density(&choices! {});
    let (mut by_arrays, mut by_loop) = (compile(false)?, compile(true)?);
    let slopes = |at: Real| ad::gradient(|at| likelihood(at[0], at[1..], x.view(), &y, true), at);
    let mut function = ad::compile(slopes, &[&[COLUMNS + 1]])?;

    let cores = std::thread::available_parallelism()?.get().max(2);
    let counts = std::iter::successors(Some(1), |&threads| (threads < cores).then(|| cores.min(2 * threads)));
    let pools = counts.map(|threads| ThreadPoolBuilder::new().num_threads(threads).build());
    let pools = pools.collect::<Result<Vec<_>, _>>()?;

    println!("logistic gradient, {ROWS} × {COLUMNS}");
    println!("{:24} {:>8} {:>9} {:>9} {:>9}", "", "threads", "least ms", "median ms", "speed-up");
    report("model, array code", &pools[..1], || by_arrays.evaluate(&position, &mut gradient).map(drop))?;
    report("model, parallel loop", &pools, || by_loop.evaluate(&position, &mut gradient).map(drop))?;
    report("function, parallel loop", &pools, || function.call(&position).map(drop))?;
    Ok(())
}
