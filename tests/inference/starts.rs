//! Starting points: found where a fixed box has none, and explained where there is none at all.

use genjit::prelude::*;
use genjit::ErrorKind;

use crate::common::{assert_error, assert_moments, draws, long_fit};

#[gen]
fn threshold() {
    let m = sample!("m", Normal::new(3e5, 5e4));
    sample!("passed", Bernoulli::new(((m - 2e5) / 1000.0).normal_cdf()));
}

#[test]
fn a_chain_starts_from_the_prior_where_the_density_underflows_near_zero() {
    let summary = long_fit(threshold(), choices! { "passed": true }).summary();
    assert_moments(&summary, "m", (302764.11, 47075.04f64.powi(2)));
}

#[gen]
fn confined(n: usize, lower: f64, upper: f64) {
    let x = sample!("x", Flat::new().iid(n));
    factor!("walls", ((x - lower) * (upper - x)).ln());
}

#[test]
fn without_a_prior_a_narrower_and_a_wider_box_are_tried() {
    for (n, lower, upper) in [(30, -0.2, 0.2), (1, 5.0, 25.0)] {
        let fit = infer!(confined(n, lower, upper), warmup = 0, draws = 1, seed = 1).unwrap();
        assert!(draws(&fit, "x").into_iter().all(|x| lower < x && x < upper));
    }
}

#[gen]
fn hopeless(case: usize) {
    let u = sample!("u", Uniform::new(0.0, 1.0).iid(2));
    if case == 0 {
        sample!("y", Uniform::new(0.0, u));
    } else if case == 1 {
        sample!("y", Normal::new(0.0, u.floor() - [0.0, 4.0] + 1.0));
    } else if case == 2 {
        sample!("y", Normal::new(u, 1e-200));
    } else {
        sample!("y", Normal::new(u, 1.0));
        factor!("kink", (u[1] - u[1].abs()).sqrt());
    }
}

#[test]
fn a_failed_start_names_the_site_the_value_and_the_reason() {
    let error = |case| infer!(hopeless(case), given = { "y": [0.5, 7.0] }, seed = 1).unwrap_err();
    let outside = infer!(hopeless(0), given = { "y": [0.0, 7.0] }, seed = 1).unwrap_err();
    assert_error(outside, ErrorKind::Start, "y[1]", "Uniform::new(0.0, u)", &["200 tries", "7.0 is outside"]);
    assert_error(error(1), ErrorKind::Start, "y[1]", "u.floor()", &["scale", "-3.0"]);
    assert_error(error(2), ErrorKind::Start, "y[0]", "1e-200", &["log density is -inf", "0.5"]);
    assert_error(error(3), ErrorKind::Start, "u[1]", "sample!(\"u\"", &["gradient is NaN"]);
}

#[test]
fn the_error_of_a_failed_start_does_not_depend_on_the_threads() {
    let error = |threads| infer!(hopeless(0), given = { "y": [7.0, 7.0] }, threads = threads, seed = 1).unwrap_err();
    assert_eq!(error(1), error(4));
}
