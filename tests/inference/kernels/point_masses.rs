//! Real latents that are censored or have extra zeros.

use genjit::prelude::*;
use genjit::ErrorKind;

use super::{assert_mean, fit};
use crate::common::{assert_error, assert_moments};

#[gen]
fn spiked() {
    let rate = sample!("rate", Gamma::new(3.0, 2.0));
    let x = sample!("x", Exponential::new(rate).zero_inflated(0.4));
    record!("is_zero", x == 0.0);
}

#[gen]
fn with_zeros(current: Current) {
    sample!("x", Exponential::new(1.0 / (1.0 + current.real("x"))).zero_inflated(0.7));
}

#[gen]
fn without_zeros(current: Current) {
    sample!("x", Normal::new(current.real("x"), 1.0));
}

#[test]
fn resimulation_and_a_proposal_with_the_same_ones_land_on_them() {
    for sampler in [Sampler::from(Resimulate::new(select!["x"])), Propose::new(with_zeros).into()] {
        let summary = fit(&spiked(), choices! {}, Nuts::new().then(sampler)).summary();
        assert_mean(&summary, "is_zero", 0.4);
        assert_moments(&summary, "rate", (1.5, 0.75));
    }
}

#[test]
fn a_kernel_that_never_lands_on_them_is_refused() {
    for (sampler, line) in [
        (Sampler::from(RandomWalk::new(select!["x"])), "Exponential::new(rate)"),
        (Nuts::new().on(select!["x"]).into(), "Exponential::new(rate)"),
        (Propose::new(without_zeros).into(), "Normal::new(current"),
    ] {
        let error = infer!(spiked(), sampler = Nuts::new().on(select!["rate"]).then(sampler)).unwrap_err();
        assert_error(error, ErrorKind::Unsupported, "x", line, &["point masses", "`Resimulate`"]);
    }
}

#[gen]
fn capped() {
    let top = sample!("top", Uniform::new(0.0, 2.0));
    let x = sample!("x", Exponential::new(1.0).censor(f64::NEG_INFINITY, top));
    record!("is_capped", x == top);
}

#[gen]
fn either() {
    if sample!("sparse", Bernoulli::new(0.5)) {
        sample!("x", Normal::new(0.0, 2.0).zero_inflated(0.9));
    } else {
        sample!("x", Normal::new(0.0, 2.0));
    }
}

#[test]
fn what_places_them_moves_only_with_the_latent() {
    let all = || Resimulate::new(Selection::all());
    // The mean of e^−top.
    assert_mean(&fit(&capped(), choices! {}, all()).summary(), "is_capped", (1.0 - f64::exp(-2.0)) / 2.0);
    for sampler in
        [all().sweep().into(), all().then(Nuts::new().on(select!["top"])), all().then(RandomWalk::new(select!["top"]))]
    {
        let error = infer!(capped(), sampler = sampler).unwrap_err();
        assert_error(error, ErrorKind::Unsupported, "x", ".censor(", &["depends on `top`"]);
    }
    let error = infer!(either(), sampler = all().then(Gibbs::new(select!["sparse"]))).unwrap_err();
    assert_error(error, ErrorKind::Unsupported, "x", "zero_inflated(0.9)", &["depends on `sparse`"]);
}
