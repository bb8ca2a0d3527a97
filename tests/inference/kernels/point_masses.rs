//! Real latents that are censored or have extra zeros.

use genjit::prelude::*;
use genjit::ErrorKind;

use super::{assert_mean, fit};
use crate::common::{assert_close, assert_error, assert_moments, rng};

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

#[gen]
fn binned() {
    let top = sample!("top", Uniform::new(1.0, 2.0));
    sample!("x", Normal::new(0.0, 1.0).censor_interval(true, 0.0, top).iid(2));
}

#[test]
fn a_move_by_hand_does_not_shift_them_under_a_kept_value() {
    let rng = &mut rng();
    let mut update = |model: &CompiledModel, from: Choices, to: Choices| {
        let (trace, _) = model.generate(&from, rng)?;
        model.update(&trace, &to, rng).map(|(_, weight, _)| weight)
    };
    let model = capped().compile().unwrap();
    let at = |x: f64| choices! { "top": 1.0, "x": x };
    for (x, top) in [(1.0, 1.5), (0.5, 0.5)] {
        let error = update(&model, at(x), choices! { "top": top }).unwrap_err();
        assert_error(error, ErrorKind::Unsupported, "x", ".censor(", &["keeps its value", "point masses"]);
    }
    // Away from the bound, beyond it, and moving with it.
    assert_eq!(update(&model, at(0.5), choices! { "top": 1.5 }).unwrap(), 0.0);
    assert_eq!(update(&model, at(1.0), choices! { "top": 0.5 }).unwrap(), f64::NEG_INFINITY);
    assert_close(update(&model, at(1.0), choices! { "top": 1.5, "x": 1.5 }).unwrap(), -0.5);

    let arms = either().compile().unwrap();
    let error = update(&arms, choices! { "sparse": true, "x": 0.0 }, choices! { "sparse": false }).unwrap_err();
    assert_error(error, ErrorKind::Unsupported, "x", "zero_inflated(0.9)", &["keeps its value 0"]);
    let weight = update(&arms, choices! { "sparse": true, "x": 1.0 }, choices! { "sparse": false });
    assert_close(weight.unwrap(), 10f64.ln());

    // An observation may lie anywhere in its interval, but a draw lies at the end.
    let bins = binned().compile().unwrap();
    assert!(update(&bins, choices! { "top": 1.2, "x": [-1.0, 0.5] }, choices! { "top": 1.5 }).unwrap() > 0.0);
    let error = update(&bins, choices! { "top": 1.2, "x": [-1.0, 1.2] }, choices! { "top": 1.5 }).unwrap_err();
    assert_error(error, ErrorKind::Unsupported, "x[1]", ".censor_interval(", &["keeps its value 1.2"]);

    // Almost every new bound is higher.
    let (trace, _) = model.generate(&choices! { "top": 1e-9, "x": 1e-9 }, rng).unwrap();
    let top = select!["top"];
    for error in [model.mh(&trace, &top, rng).unwrap_err(), model.regenerate(&trace, &top, rng).unwrap_err()] {
        assert_error(error, ErrorKind::Unsupported, "x", ".censor(", &["move this choice together"]);
    }
    assert!(model.mh(&trace, &select!["top", "x"], rng).unwrap().1);
}
