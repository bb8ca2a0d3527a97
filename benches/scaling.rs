//! How cost grows with the job: `cargo bench --bench scaling [WORD]`, on Linux. `WORD` picks the jobs that have it in their name.
//!
//! Each job runs at three sizes, a factor of ten apart, and each size in a process of its own. Then 10,000 fits with data
//! of changing sizes run in one process.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{ensure, Context, Result};
use genjit::prelude::*;
use ndarray::{Array2, ArrayView2};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// Tells a child process its job and its size.
const CHILD: &str = "SCALING_CHILD";
const FITS: usize = 10_000;

#[gen]
fn logistic(x: ArrayView2<f64>) {
    let beta = sample!("beta", Normal::new(0.0, 1.0).iid(x.ncols()));
    sample!("y", Bernoulli::logit(Real::from(x).dot(beta)));
}

/// Its sum over the rows collapses.
#[gen]
fn linear(x: ArrayView2<f64>) {
    let beta = sample!("beta", Normal::new(0.0, 1.0).iid(x.ncols()));
    sample!("y", Normal::new(Real::from(x).dot(beta), sample!("noise", HalfNormal::new(1.0))));
}

#[gen]
fn hierarchical(x: &[f64], group: &[usize], groups: usize) {
    let (slope, spread) = (sample!("slope", Normal::new(0.0, 1.0)), sample!("spread", HalfNormal::new(1.0)));
    let effect = spread * sample!("z", Normal::new(0.0, 1.0).iid(groups));
    sample!("y", Bernoulli::logit(effect[group] + slope * x));
}

#[gen]
fn volatility(steps: usize) {
    let (mu, a) = (sample!("mu", Normal::new(0.0, 1.0)), sample!("a", Uniform::new(0.0, 1.0)));
    let (b, mut variance) = (sample!("b", Uniform::new(0.0, 1.0 - a)), 1.0);
    for _ in 0..steps {
        let y = sample!("y", Normal::new(mu, variance.sqrt()));
        variance = 0.1 + a * (y - mu).powi(2) + b * variance;
    }
}

#[gen]
fn latent_series(steps: usize) {
    let (weight, mut level) = (sample!("weight", Uniform::new(0.0, 1.0)), 0.0);
    for _ in 0..steps {
        level = weight * level.tanh() + sample!("shock", Normal::new(0.0, 1.0));
        sample!("y", Normal::new(level, 1.0));
    }
}

/// Each step adds its own operations to the model.
#[gen]
fn unrolled(steps: usize) {
    let mut level = 0.0;
    for _ in unroll(0..steps) {
        let shock = sample!("shock", Normal::new(0.0, 1.0));
        level = if level > 0.0 { 0.5 * level + shock } else { 0.25 * level - shock };
    }
    sample!("y", Normal::new(level, 1.0));
}

/// Processor time of the set-up, of a whole fit for each of its leapfrog steps, and of the summary; and the least time of
/// a gradient. All are in seconds.
type Times = [f64; 4];

/// Of this thread, in seconds.
fn processor_time() -> Result<f64> {
    // The kernel brings the count up to date when the thread gives way.
    std::thread::yield_now();
    let text = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(1e-9 * text.split(' ').next().context("an empty schedstat")?.parse::<f64>()?)
}

fn timed<T>(job: impl FnOnce() -> genjit::Result<T>) -> Result<(T, f64)> {
    let start = processor_time()?;
    Ok((job()?, processor_time()? - start))
}

/// A size of this process, in MB.
fn resident(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kilobytes = status.split_once(field).and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(1.024e-3 * kilobytes.context("no resident size")?.parse::<f64>()?)
}

/// The least of some bursts of about a millisecond, or of one call.
fn gradient_time(density: &mut LogDensity) -> Result<f64> {
    let (position, mut gradient) = (vec![0.1; density.dimension()], vec![0.0; density.dimension()]);
    let mut least = f64::INFINITY;
    for _ in 0..30 {
        let (calls, start) = ((1e-3 / least).max(1.0) as u32, Instant::now());
        let before = processor_time()?;
        for _ in 0..calls {
            black_box(density.evaluate(&position, &mut gradient)?);
        }
        least = least.min((processor_time()? - before).min(start.elapsed().as_secs_f64()) / f64::from(calls));
    }
    Ok(least)
}

/// The default sampler and its adaptation, with trajectories that are cut short so that every size takes as many steps.
fn measure(model: Model<impl Fn()>, given: Choices, draws: usize) -> Result<Times> {
    let (mut density, set_up) = timed(|| model.log_density(&given))?;
    let gradient = gradient_time(&mut density)?;
    drop(density);
    let began = std::sync::OnceLock::new();
    let infer = Infer::new(&model).given(&given).sampler(Nuts::new().max_depth(3)).chains(1).seed(1).progress(false);
    let fit = infer.warmup(150).draws(draws).on_progress(|_| _ = began.get_or_init(processor_time)).run()?;
    let step = (processor_time()? - began.into_inner().context("no chain began")??) / fit.leapfrogs() as f64;
    Ok([set_up, gradient, step, timed(|| Ok(fit.summary()))?.1])
}

fn uniforms(rng: &mut StdRng, len: usize) -> Vec<f64> {
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn regression(is_linear: bool, rows: usize, columns: usize, draws: usize) -> Result<Times> {
    let rng = &mut StdRng::seed_from_u64(1);
    let x = Array2::from_shape_vec((rows, columns), uniforms(rng, rows * columns))?;
    let y = x.column(0).mapv(|x| x + rng.random_range(-2.0..2.0));
    match is_linear {
        true => measure(linear(x.view()), choices! { "y": y }, draws),
        false => measure(logistic(x.view()), choices! { "y": y.mapv(|y| y > 0.0) }, draws),
    }
}

fn grouped_data(rng: &mut StdRng, rows: usize, groups: usize) -> (Vec<f64>, Vec<usize>, Choices) {
    let (x, group): (_, Vec<usize>) = (uniforms(rng, rows), (0..rows).map(|_| rng.random_range(0..groups)).collect());
    let y: Vec<bool> = (0..rows).map(|i| x[i] + (group[i] as f64).sin() > rng.random_range(-2.0..2.0)).collect();
    (x, group, choices! { "y": y })
}

fn grouped(rows: usize, groups: usize, draws: usize) -> Result<Times> {
    let (x, group, given) = grouped_data(&mut StdRng::seed_from_u64(1), rows, groups);
    measure(hierarchical(&x, &group, groups), given, draws)
}

fn series(steps: usize) -> Choices {
    choices! { "y": uniforms(&mut StdRng::seed_from_u64(1), steps) }
}

struct Job {
    name: &'static str,
    least: usize,
    run: fn(usize) -> Result<Times>,
}

const DRAWS: usize = 100;

const JOBS: [Job; 13] = [
    Job { name: "rows, logistic", least: 10_000, run: |n| regression(false, n, 10, DRAWS) },
    Job { name: "rows, linear", least: 10_000, run: |n| regression(true, n, 10, DRAWS) },
    Job { name: "rows, hierarchical", least: 10_000, run: |n| grouped(n, 100, DRAWS) },
    Job { name: "rows, recurrence", least: 10_000, run: |n| measure(volatility(n), series(n), DRAWS) },
    Job { name: "parameters, logistic", least: 10, run: |n| regression(false, 5000, n, DRAWS) },
    Job { name: "parameters, linear", least: 10, run: |n| regression(true, 5000, n, DRAWS) },
    Job { name: "parameters, hierarchical", least: 1000, run: |n| grouped(4 * n, n, DRAWS) },
    Job { name: "parameters, recurrence", least: 1000, run: |n| measure(latent_series(n), series(n), DRAWS) },
    Job { name: "parameters, unrolled", least: 30, run: |n| measure(unrolled(n), choices! { "y": 1.0 }, DRAWS) },
    Job { name: "draws, logistic", least: 10_000, run: |n| regression(false, 100, 5, n) },
    Job { name: "draws, linear", least: 10_000, run: |n| regression(true, 100, 5, n) },
    Job { name: "draws, hierarchical", least: 1000, run: |n| grouped(200, 50, n) },
    Job { name: "draws, recurrence", least: 10_000, run: |n| measure(volatility(50), series(50), n) },
];

/// Prints the peak memory and the times. A small job goes first, so that what any fit needs is not counted.
fn run_as_child(job: &Job, size: usize) -> Result<()> {
    grouped(300, 70, DRAWS)?;
    let before = resident("VmRSS:")?;
    let times = (job.run)(size)?;
    println!("{}", serde_json::to_string(&(resident("VmHWM:")? - before, times))?);
    Ok(())
}

fn compare_sizes(number: usize, job: &Job) -> Result<()> {
    let mut last = None::<[f64; 5]>;
    for size in [1, 10, 100].map(|factor| factor * job.least) {
        let mut child = Command::new(std::env::current_exe()?);
        let output = child.env(CHILD, format!("[{number}, {size}]")).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "{} of size {size} ended with {}", job.name, output.status);
        let (memory, [set_up, gradient, step, summary]): (f64, Times) = serde_json::from_slice(&output.stdout)?;
        let figures = [memory, 1e3 * set_up, 1e6 * gradient, 1e6 * step, 1e3 * summary];
        print!("{:26} {size:>8}", job.name);
        for (k, figure) in figures.iter().enumerate() {
            print!(" {figure:>10.2} {:7}", last.map_or(String::new(), |last| format!("×{:.1}", figure / last[k])));
        }
        println!();
        last = Some(figures);
    }
    Ok(())
}

/// Each fit has new rows, and every tenth a new number of parameters.
fn many_fits() -> Result<()> {
    let (mut rng, mut groups) = (StdRng::seed_from_u64(1), 0);
    print!("\nresident MB after each {} fits:", FITS / 10);
    for number in 0..FITS {
        if number % 10 == 0 {
            groups = rng.random_range(2..60);
        }
        let rows = rng.random_range(100..5000);
        let (x, group, given) = grouped_data(&mut rng, rows, groups);
        let (model, sampler) = (hierarchical(&x, &group, groups), Nuts::new().max_depth(2));
        let fit =
            infer!(model, given = given, sampler = sampler, chains = 2, warmup = 20, draws = 5, progress = false)?;
        black_box(fit.summary());
        if (number + 1) % (FITS / 10) == 0 {
            print!(" {:.1}", resident("VmRSS:")?);
        }
    }
    println!();
    Ok(())
}

fn main() -> Result<()> {
    if let Ok(order) = std::env::var(CHILD) {
        let [number, size]: [usize; 2] = serde_json::from_str(&order)?;
        return run_as_child(&JOBS[number], size);
    }
    let word = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    let headings = ["memory, MB", "set-up, ms", "gradient, µs", "leapfrog, µs", "summary, ms"];
    println!("{:26} {:>8}{}", "job", "size", headings.map(|heading| format!(" {heading:>18}")).concat());
    for (number, job) in JOBS.iter().enumerate().filter(|(_, job)| job.name.contains(&word)) {
        compare_sizes(number, job)?;
    }
    if "many fits".contains(&word) {
        many_fits()?;
    }
    Ok(())
}
