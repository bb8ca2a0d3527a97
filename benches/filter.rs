//! The cost of a particle filter's step, early and late in a series, on one core: `cargo bench --bench filter`.
//!
//! Each time is the median of several repeats. Compare figures only within one run.

use std::time::Instant;

use genjit::prelude::*;
use rand::rngs::StdRng;
use rand::SeedableRng;

const PARTICLES: usize = 1000;
const EARLY: usize = 10;
const LATE: usize = 10_000;
const REPEATS: usize = 21;
/// The steps in one repeat.
const STEPS: usize = 10;

#[gen]
fn first() -> Real {
    sample!("x", Normal::new(0.0, 1.0))
}

#[gen]
fn drift(previous: Real, gap: Real) -> Real {
    let x = sample!("x", Normal::new(0.9 * previous, gap.sqrt()));
    sample!("y", Normal::new(x, 0.5));
    x
}

/// Seconds a step. The series has a period of `STEPS`, so that every repeat meets the same data.
fn advance(filter: &mut ParticleFilter<Real, Real>, steps: usize, rng: &mut StdRng) -> genjit::Result<f64> {
    let series = (0..steps).map(|t| (t % STEPS) as f64).map(|t| (0.5 + 0.1 * t, choices! { "y": t.sin() }));
    let began = Instant::now();
    filter.run(series, rng)?;
    Ok(began.elapsed().as_secs_f64() / steps as f64)
}

fn report(name: &str, moves: Option<usize>) -> genjit::Result<()> {
    let filter_at = |time, rng: &mut StdRng| {
        let mut builder = ParticleFilter::builder(first(), drift).particles(PARTICLES).resample_below(1.0);
        if let Some(moves) = moves {
            builder = builder.rejuvenate(select!["x"], moves);
        }
        let mut filter = builder.start(&choices! {}, rng)?;
        advance(&mut filter, time, rng).map(|_| filter)
    };
    let rng = &mut StdRng::seed_from_u64(1);
    let (mut old, mut times) = (filter_at(LATE, rng)?, [vec![], vec![]]);
    // The two alternate, so that a change in the machine's load falls on both.
    for _ in 0..REPEATS {
        times[0].push(advance(&mut filter_at(EARLY, rng)?, STEPS, rng)?);
        times[1].push(advance(&mut old, STEPS, rng)?);
    }
    let [early, late] = times.map(|mut times| *times.select_nth_unstable_by(REPEATS / 2, f64::total_cmp).1);
    let per_particle = 1e9 / PARTICLES as f64;
    println!("{name:26} {:>10.1} {:>14.1} {:>13.2}", early * per_particle, late * per_particle, late / early);
    Ok(())
}

fn main() -> genjit::Result<()> {
    println!("{:26} {:>10} {:>14} {:>13}", "ns a particle and step", "time 10", "time 10,000", "late / early");
    report("resampling", None)?;
    report("resampling and one move", Some(1))
}
