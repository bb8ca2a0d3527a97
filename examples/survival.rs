//! Weibull survival times in a trial of a treatment, where some patients leave before their event is seen.

use genjit::prelude::*;
use rand::{rngs::StdRng, RngExt, SeedableRng};

/// A patient who is flagged was still well at `time`; any other had the event then.
#[gen] // in edition 2024, where `gen` is reserved, write #[generative]
fn survival(treated: &[bool], is_censored: &[bool], time: &[f64]) {
    let shape = sample!("shape", Gamma::new(2.0, 1.0));
    let intercept = sample!("intercept", Normal::new(0.0, 5.0));
    let effect = sample!("effect", Normal::new(0.0, 1.0));
    record!("hazard_ratio", (-shape * effect).exp());
    let scale = (intercept + effect * treated).exp();
    sample!("time", Weibull::new(shape, scale).censor_right(is_censored, time));
}

fn main() -> genjit::Result<()> {
    let (patients, shape, intercept, effect) = (600, 1.5, 1.0, 0.4);
    let mut rng = StdRng::seed_from_u64(1);
    let treated: Vec<bool> = (0..patients).map(|patient| patient % 2 == 0).collect();
    let follow_up: Vec<f64> = (0..patients).map(|_| rng.random_range(1.0..6.0)).collect();

    // With everyone flagged, a draw is the time of the event or the end of follow-up, whichever comes first.
    let truth = choices! { "shape": shape, "intercept": intercept, "effect": effect };
    let (trial, _) = survival(&treated, &vec![true; patients], &follow_up).compile()?.generate(&truth, &mut rng)?;
    let time: Vec<f64> = trial.get("time")?.iter().copied().collect();
    let is_censored: Vec<bool> = time.iter().zip(&follow_up).map(|(time, end)| time == end).collect();

    let fit = infer!(survival(&treated, &is_censored, &time), given = { "time": &time }, seed = 1)?;
    println!("{} of {patients} times are censored", is_censored.iter().filter(|&&flag| flag).count());
    println!("true values: shape {shape}, intercept {intercept}, effect {effect}");
    println!("{}", fit.summary());
    Ok(())
}
