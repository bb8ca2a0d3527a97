//! A proposal at which the model has no density is a divergence, and leaves the posterior right.

use std::f64::consts::PI;

use genjit::prelude::*;
use genjit::ErrorKind;

use crate::common::{assert_error, assert_moments, beta, draws, long_fit, Moments};

/// The posterior of `x` lies above `lowest`, and the sampler has tried to leave it.
#[track_caller]
fn assert_walled<R>(model: Model<impl Fn() -> R>, given: Choices, lowest: f64, moments: Moments) {
    let fit = long_fit(model, given);
    assert!(fit.divergences() > 0);
    assert_eq!(draws(&fit, "divergent__").iter().sum::<f64>(), fit.divergences() as f64);
    assert!(draws(&fit, "x").into_iter().all(|x| x >= lowest));
    assert!(draws(&fit, "lp__").into_iter().chain(draws(&fit, "energy__")).all(f64::is_finite));
    assert_moments(&fit.summary(), "x", moments);
}

fn half_normal() -> Moments {
    ((2.0 / PI).sqrt(), 1.0 - 2.0 / PI)
}

#[gen]
fn loose_rate() {
    let x = sample!("x", Normal::new(1.0, 1.0));
    sample!("k", Poisson::new(x));
}

/// The formula e⁻ˣ is finite for a negative rate too, so only the check can reject it.
#[test]
fn a_negative_rate() {
    assert_walled(loose_rate(), choices! { "k": 0 }, 0.0, half_normal());
}

#[gen]
fn loose_scale() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(0.0, 1.0 / x).iid(2));
}

/// The likelihood is x², which would not show the sign. The posterior is Maxwell's distribution.
#[test]
fn a_negative_scale() {
    assert_walled(loose_scale(), choices! { "y": [0.0, 0.0] }, 0.0, ((8.0 / PI).sqrt(), 3.0 - 8.0 / PI));
}

#[gen]
fn loose_probability() {
    let x = sample!("x", Flat::new());
    for _ in 0..5 {
        sample!("flip", Bernoulli::new(x));
    }
}

#[test]
fn a_probability_above_one_in_a_loop() {
    assert_walled(loose_probability(), choices! { "flip": [true; 5] }, 0.0, beta(6.0, 1.0));
}

#[gen]
fn tanks() {
    let x = sample!("x", Flat::positive());
    sample!("serial", Uniform::new(0.0, x).iid(13));
}

/// The posterior is Pareto's, with scale 2 and shape 12.
#[test]
fn a_bound_that_passes_an_observation() {
    let serial: Vec<f64> = (0..13).map(|k| f64::from(k) / 6.0).collect();
    assert_walled(tanks(), choices! { "serial": serial }, 2.0, (24.0 / 11.0, 48.0 / 1210.0));
}

#[gen]
fn cliff(beyond: f64) {
    let x = sample!("x", Normal::new(0.0, 1.0));
    factor!("wall", if x > 0.0 { 0.0 } else { beyond });
}

#[test]
fn a_density_that_is_not_finite() {
    for beyond in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        assert_walled(cliff(beyond), choices! {}, 0.0, half_normal());
    }
}

#[gen]
fn ramp() {
    let x = sample!("x", Flat::new());
    factor!("slope", if x > 0.0 { -x } else { f64::NEG_INFINITY });
}

/// Every trajectory runs into the wall, however small its steps.
#[test]
fn a_slope_that_leads_to_a_wall() {
    assert_walled(ramp(), choices! {}, 0.0, (1.0, 1.0));
}

#[gen]
fn standard() {
    sample!("x", Normal::new(0.0, 1.0));
}

#[test]
fn a_step_that_is_far_too_long_never_moves_and_never_looks_healthy() {
    for step in [1e3, 1e300] {
        let fit = infer!(standard(), sampler = Nuts::new().step_size(step), warmup = 0, draws = 20, seed = 1).unwrap();
        assert_eq!((fit.divergences(), fit.leapfrogs()), (80, 80));
        assert!(draws(&fit, "x").chunks(20).all(|chain| chain.iter().all(|&x| x == chain[0] && x.abs() < 2.0)));
        assert!(fit.summary().max_r_hat().is_nan());
    }
}

#[gen]
fn improper(lower: f64) {
    sample!("x", Flat::between(lower, f64::INFINITY));
}

#[test]
fn an_improper_posterior_is_an_error() {
    let flat = infer!(improper(f64::NEG_INFINITY), seed = 1).unwrap_err();
    assert_error(flat, ErrorKind::Unsupported, None, "let flat", &["improper"]);
    let overflowing = infer!(improper(0.0), seed = 1).unwrap_err();
    assert_error(overflowing, ErrorKind::Unsupported, "x", "Flat::between(lower", &["a draw is inf", "improper"]);
}

#[gen]
fn with_infinite_record() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    record!("log", x.max(0.0).ln());
}

#[test]
fn a_record_may_be_infinite() {
    let fit = infer!(with_infinite_record(), draws = 100, seed = 1).unwrap();
    assert!(fit.divergences() == 0 && draws(&fit, "log").contains(&f64::NEG_INFINITY));
}

#[gen]
fn unidentified() {
    let a = sample!("a", Flat::new());
    let b = sample!("b", Flat::new());
    sample!("y", Normal::new(a + b, 1.0));
}

#[test]
fn a_posterior_that_is_improper_in_one_direction_ends_and_looks_unhealthy() {
    let summary = infer!(unidentified(), given = { "y": 1.0 }, seed = 1).unwrap().summary();
    assert!(summary.max_r_hat() > 1.1 && summary.min_ess_bulk() < 100.0, "{summary}");
}

#[test]
fn a_log_density_is_minus_infinity_where_a_parameter_is_impossible() {
    #[gen]
    fn any_scale() {
        let scale = sample!("scale", Flat::new());
        sample!("y", Normal::new(0.0, scale));
    }
    let mut density = any_scale().log_density(&choices! { "y": 0.0 }).unwrap();
    assert!((density.evaluate(&[1.0], &mut [0.0]).unwrap() + 0.5 * std::f64::consts::TAU.ln()).abs() < 1e-15);
    assert_eq!(density.evaluate(&[-1.0], &mut [0.0]).unwrap(), f64::NEG_INFINITY);
}
