//! Coaching effects in eight schools (Rubin 1981), with a non-centred hierarchy.

use genjit::prelude::*;

#[gen] // in edition 2024, where `gen` is reserved, write #[generative]
fn schools(sigma: &[f64]) -> Real {
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    let z = sample!("z", Normal::new(0.0, 1.0).iid(sigma.len()));
    let theta = record!("theta", mu + tau * z);
    sample!("y", Normal::new(theta, sigma));
    theta
}

fn main() -> genjit::Result<()> {
    let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let fit = infer!(schools(&sigma), given = { "y": y }, chains = 4, warmup = 1000, draws = 1000, seed = 1)?;
    println!("{}", fit.summary());
    Ok(())
}
