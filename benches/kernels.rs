//! The generative operations and the MCMC kernels, on one core: `cargo bench --bench kernels`.
//!
//! Each time is the least of several repeats. Compare figures only within one run.

use std::hint::black_box;
use std::time::Instant;

use genjit::prelude::*;
use genjit::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const REPEATS: usize = 7;
const CALLS: usize = 20_000;
const Y: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const SIGMA: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

#[gen]
fn schools(sigma: &[f64]) {
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    let z = sample!("z", Normal::new(0.0, 1.0).iid(sigma.len()));
    sample!("y", Normal::new(mu + tau * z, sigma));
}

#[gen]
fn shift_mu(current: Current) {
    sample!("mu", Normal::new(current.real("mu"), 5.0));
}

#[gen]
fn labelled(means: &[f64], n: usize) {
    for _ in 0..n {
        let label = sample!("label", Categorical::new([0.2, 0.3, 0.5]));
        sample!("y", Normal::new(means[label], 1.0));
    }
}

fn least(mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..REPEATS).try_fold(f64::INFINITY, |least, _| Ok(least.min(measure()?)))
}

fn per_call<T>(mut call: impl FnMut() -> Result<T>) -> Result<f64> {
    least(|| {
        let began = Instant::now();
        (0..CALLS).try_for_each(|_| call().map(|result| drop(black_box(result))))?;
        Ok(began.elapsed().as_secs_f64() / CALLS as f64)
    })
}

fn chain<R>(model: &Model<impl Fn() -> R>, y: &[f64], sampler: &Sampler, draws: usize) -> Result<Fit> {
    let sampler = sampler.clone();
    infer!(*model, given = { "y": y }, sampler = sampler, chains = 1, warmup = 0, draws = draws, seed = 1, progress = false)
}

fn eight_schools(rng: &mut StdRng) -> Result<()> {
    let (model, given, all) = (schools(&SIGMA), choices! { "y": Y }, || !select!["y"]);
    let leapfrog = least(|| {
        let fit = infer!(model, given = &given, chains = 1, draws = 10_000, seed = 1, progress = false)?;
        Ok(fit.sampling_time().as_secs_f64() / fit.leapfrogs() as f64)
    })?;
    let report = |name: &str, seconds: f64| println!("{name:44} {:>8.0} {:>10.2}", 1e9 * seconds, seconds / leapfrog);
    println!("{:44} {:>8} {:>10}", "eight schools", "ns", "leapfrogs");
    report("a leapfrog of NUTS", leapfrog);

    let compiled = model.compile()?;
    let (trace, mu, moved) = (compiled.generate(&given, rng)?.0, select!["mu"], choices! { "mu": 1.0 });
    let all_choices = trace.choices();
    report("simulate", per_call(|| compiled.simulate(rng))?);
    report("simulate, in batches of 10", per_call(|| compiled.simulate_many(10, rng))? / 10.0);
    report("generate", per_call(|| compiled.generate(&given, rng))?);
    report("assess", per_call(|| compiled.assess(&all_choices))?);
    report("project", per_call(|| compiled.project(&trace, &mu))?);
    report("regenerate", per_call(|| compiled.regenerate(&trace, &mu, rng))?);
    report("update", per_call(|| compiled.update(&trace, &moved, rng))?);
    report("mh, from trace to trace", per_call(|| compiled.mh(&trace, &mu, rng))?);

    let others = || Resimulate::new(select!["tau", "z"]);
    for (name, steps, sampler) in [
        ("mh in a chain, on all latents", 1, Resimulate::new(all()).into()),
        ("mh in a chain, on one site at a time", 2, Resimulate::new(mu).then(others())),
        ("a random walk in a chain", 1, RandomWalk::new(all()).scale(0.5).into()),
        ("a proposal in a chain", 101, Propose::new(shift_mu).repeat(100).then(others())),
    ] {
        let seconds = least(|| Ok(chain(&model, &Y, &sampler, CALLS)?.sampling_time().as_secs_f64()))?;
        report(name, seconds / (CALLS * steps) as f64);
    }
    Ok(())
}

fn sweeps(rng: &mut StdRng) -> Result<()> {
    const SWEEPS: usize = 100;
    println!("\n{:44} {:>8} {:>10} {:>6}", "µs a sweep over mixture labels", "1,000", "10,000", "ratio");
    let y: Vec<f64> = (0..10_000).map(|_| rng.random_range(-3.0..3.0)).collect();
    let labels = || select!["label"];
    for (name, sampler) in [
        ("Gibbs", Gibbs::new(labels()).repeat(SWEEPS)),
        ("Resimulate", Resimulate::new(labels()).sweep().repeat(SWEEPS)),
    ] {
        let time = |n| {
            least(|| Ok(chain(&labelled(&[-2.0, 0.0, 2.0], n), &y[..n], &sampler, 2)?.sampling_time().as_secs_f64()))
        };
        let (few, many, unit) = (time(1000)?, time(10_000)?, 1e6 / (2 * SWEEPS) as f64);
        println!("{name:44} {:>8.1} {:>10.1} {:>6.1}", few * unit, many * unit, many / few);
    }
    Ok(())
}

fn main() -> Result<()> {
    let rng = &mut StdRng::seed_from_u64(1);
    eight_schools(rng)?;
    sweeps(rng)
}
