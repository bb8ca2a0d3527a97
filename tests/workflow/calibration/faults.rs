//! Inferences that are wrong on purpose, each beside the right one that differs from it in a term.

use genjit::analysis::{Calibration, Simulation};
use genjit::prelude::*;
use genjit::Result;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{assert_passes, chain, rng, study, Size};

cases! {
    a_jacobian_left_out_fails: 100, 20;
    a_jacobian_put_in_passes: 100;
    counting_the_prior_twice_fails: 200, 40;
    counting_the_prior_once_passes: 200;
    a_proposal_density_left_out_fails: 200, 40;
    a_proposal_density_put_in_passes: 200;
    ignoring_the_data_fails_by_the_log_likelihood_alone: 1000, 40;
}

#[track_caller]
fn assert_fails(calibration: Result<Calibration>, symptom: &str) {
    let calibration = calibration.unwrap();
    println!("{calibration}");
    assert!(!calibration.passed() && calibration.failures().len() == 0 && calibration.to_string().contains(symptom));
}

/// Each scale is a little off without its Jacobian, and the record adds that up.
const SCALES: usize = 20;

#[gen]
fn scales() {
    let sigma = sample!("sigma", Gamma::new(2.0, 2.0).iid(SCALES));
    record!("total", sigma.ln().sum());
    sample!("y", Normal::new(0.0, sigma));
}

#[gen]
fn log_scales(has_jacobian: bool) {
    let ln_sigma = sample!("ln_sigma", Flat::new().iid(SCALES));
    let sigma = record!("sigma", ln_sigma.exp());
    factor!("prior", Gamma::new(2.0, 2.0).log_prob(sigma));
    if has_jacobian {
        factor!("jacobian", ln_sigma);
    }
    record!("total", ln_sigma.sum());
    sample!("y", Normal::new(0.0, sigma));
}

fn on_the_log_scale(has_jacobian: bool, size: Size) -> Result<Calibration> {
    let (fitted, sampler) = (log_scales(has_jacobian), Nuts::new().metric(Metric::fisher_diagonal()));
    let infer = Infer::new(&fitted).sampler(sampler).chains(1).warmup(300).progress(false);
    let run = |it: &Simulation| infer.clone().given(it.given().clone()).draws(it.draws()).seed(it.seed()).run();
    study(&scales(), select!["y"], size).run_with(run)
}

fn a_jacobian_left_out_fails(size: Size) {
    assert_fails(on_the_log_scale(false, size), "`total`: the draws are too low");
}

fn a_jacobian_put_in_passes(size: Size) {
    assert_passes(on_the_log_scale(true, size));
}

#[gen]
fn vague(n: usize, noise: f64) {
    let x = sample!("x", Normal::new(0.0, 1.0).iid(n));
    record!("squares", (x * x).sum());
    sample!("y", Normal::new(x[0], noise));
}

/// Proposes from the prior, whose density is then not in the ratio.
fn from_the_prior(counts_twice: bool, size: Size) -> Result<Calibration> {
    let (model, selection) = (vague(8, 3.0).compile()?, select!["x"]);
    study(&vague(8, 3.0), select!["y"], size).max_draws(1000).run_with(|it| {
        chain(&model, it, |trace, rng| {
            let (proposed, weight) = model.regenerate(trace, &selection, rng)?;
            let ratio = if counts_twice { proposed.score() - trace.score() } else { weight };
            Ok(if rng.random::<f64>().ln() < ratio { proposed } else { trace.clone() })
        })
    })
}

fn counting_the_prior_twice_fails(size: Size) {
    assert_fails(from_the_prior(true, size), "`squares`: the draws are too low");
}

fn counting_the_prior_once_passes(size: Size) {
    assert_passes(from_the_prior(false, size));
}

/// Steps are N(1, 1), so the density of the step back over that of the step δ is exp(−2δ).
fn with_drift(has_density: bool, size: Size) -> Result<Calibration> {
    let model = vague(1, 3.0).compile()?;
    let draws = if has_density { 3000 } else { 500 };
    study(&vague(1, 3.0), select!["y"], size).draws(draws).max_draws(draws).run_with(|it| {
        chain(&model, it, |trace, rng| {
            let step = 1.0 + rng.sample::<f64, _>(StandardNormal);
            let (proposed, weight, _) = model.update(trace, &choices! { "x": [trace.scalar("x[0]")? + step] }, rng)?;
            let ratio = if has_density { weight - 2.0 * step } else { weight };
            Ok(if rng.random::<f64>().ln() < ratio { proposed } else { trace.clone() })
        })
    })
}

fn a_proposal_density_left_out_fails(size: Size) {
    assert_fails(with_drift(false, size), "`x[0]`: the draws are too high");
}

fn a_proposal_density_put_in_passes(size: Size) {
    assert_passes(with_drift(true, size));
}

fn ignoring_the_data_fails_by_the_log_likelihood_alone(size: Size) {
    let model = vague(2, 0.2).compile().unwrap();
    let prior = |it: &Simulation| model.simulate_many(it.draws(), &mut rng(it));
    let calibration = study(&vague(2, 0.2), select!["y"], size).draws(200).run_with(prior).unwrap();
    assert_eq!(calibration.suspects(), ["log_likelihood__"], "{calibration}");
    assert_fails(Ok(calibration), "as if some were ignored");
}
