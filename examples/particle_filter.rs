//! Follows the volatility of a series of returns online, with a particle filter.

use genjit::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const PERSISTENCE: f64 = 0.95;
const SHOCK: f64 = 0.25;

/// The log volatility, from its stationary distribution.
#[gen]
fn stationary() -> Real {
    sample!("h", Normal::new(0.0, SHOCK / (1.0 - PERSISTENCE * PERSISTENCE).sqrt()))
}

#[gen]
fn day(yesterday: Real) -> Real {
    let h = sample!("h", Normal::new(PERSISTENCE * yesterday, SHOCK));
    let volatility = record!("volatility", h.exp());
    sample!("return", Normal::new(0.0, volatility));
    h
}

fn main() -> genjit::Result<()> {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut filter = ParticleFilter::builder(stationary(), |h, ()| day(h))
        .particles(2000)
        .rejuvenate(select!["h"], 2)
        .start(&choices! {}, rng)?;

    println!("{:>4} {:>11} {:>9} {:>10}", "day", "volatility", "filtered", "effective");
    let mut h = 0.0;
    for today in 1..=200 {
        h = PERSISTENCE * h + SHOCK * rng.sample::<f64, _>(StandardNormal);
        let observed = h.exp() * rng.sample::<f64, _>(StandardNormal);
        // Every seventh day has no return.
        let given = if today % 7 == 0 { choices!() } else { choices!("return": observed) };
        filter.step((), &given, rng)?;
        if today % 20 == 0 {
            let (filtered, effective) = (filter.mean("volatility")?, filter.effective_size());
            println!("{today:>4} {:>11.2} {filtered:>9.2} {effective:>10.0}", h.exp());
        }
    }
    println!("log marginal likelihood {:.1}", filter.log_marginal_likelihood());
    Ok(())
}
