//! Starting points: found where a fixed box has none, and explained where there is none at all.

use genjit::prelude::*;
use genjit::ErrorKind;

use crate::common::{assert_close, assert_error, assert_moments, draws, long_fit};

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

#[gen]
fn nested() {
    let width = sample!("width", Exponential::new(1.0));
    sample!("inside", Uniform::new(0.0, width).iid(2));
    sample!("p", Dirichlet::new([1.0; 3]));
    for _ in 0..3 {
        sample!("y", LogNormal::new(0.0, width));
    }
}

/// Four chains whose one step is too short to leave the start.
fn started(start: Choices) -> genjit::Result<Fit> {
    let (model, sampler) = (nested(), Hmc::steps(1).step_size(1e-14));
    Infer::new(&model).given(choices! { "y[1]": 2.0 }).start(start).sampler(sampler).warmup(0).draws(1).seed(1).run()
}

#[test]
fn chains_start_at_the_given_values_and_at_random_elsewhere() {
    let all = choices! { "width": 50.0, "inside": [1.0, 49.0], "p": [0.2, 0.3, 0.5], "y": [3.0, -7.0, 4.0] };
    let fit = started(all).unwrap();
    for (address, value) in [("width", 50.0), ("inside[1]", 49.0), ("p[0]", 0.2), ("p[2]", 0.5), ("y[2]", 4.0)] {
        draws(&fit, address).into_iter().for_each(|found| assert_close(found, value));
    }
    // Only some widths leave room for the given element.
    let fit = started(choices! { "inside[0]": 5.0, "y[0]": 0.1 }).unwrap();
    for (address, value) in [("inside[0]", 5.0), ("y[0]", 0.1)] {
        draws(&fit, address).into_iter().for_each(|found| assert_close(found, value));
    }
    for address in ["width", "inside[1]", "p[0]", "y[2]"] {
        assert!(draws(&fit, address).windows(2).all(|pair| (pair[0] - pair[1]).abs() > 1e-6), "{address}");
    }
}

#[test]
fn a_given_start_reaches_what_no_random_one_does() {
    let model = confined(1, 1000.0, 1001.0);
    assert_eq!(infer!(model, seed = 1).unwrap_err().kind(), ErrorKind::Start);
    assert_moments(&infer!(model, start = { "x": [1000.5] }, seed = 1).unwrap().summary(), "x[0]", (1000.5, 0.05));
    let outside = infer!(model, start = { "x": [999.0] }, seed = 1).unwrap_err();
    assert_error(outside, ErrorKind::Start, "walls", "(upper - x)", &["with the given starting values", "NaN"]);
}

#[test]
fn a_bad_starting_value_is_refused_by_its_address() {
    let (width, inside, y) = ("let width", "Uniform::new(0.0, width)", "LogNormal::new(0.0, width)");
    for (start, kind, address, code, says) in [
        (choices! { "width": -1.0 }, ErrorKind::Start, "width", width, "-1.0 is outside"),
        (choices! { "width": 0.0 }, ErrorKind::Start, "width", width, "0.0 is"),
        (choices! { "width": f64::NAN }, ErrorKind::Start, "width", width, "NaN"),
        (choices! { "width": 1.0, "inside[1]": 2.0 }, ErrorKind::Start, "inside[1]", inside, "2.0 is outside"),
        (choices! { "p": [0.5, 0.5, 0.5] }, ErrorKind::Start, "p", "Dirichlet", "1.5"),
        (choices! { "inside": 0.5 }, ErrorKind::Shape, "inside", inside, "shape [2]"),
        (choices! { "y[2]": -3.0 }, ErrorKind::Start, "y[2]", y, "-3.0 is outside"),
        (choices! { "y[1]": 3.0 }, ErrorKind::Address, "y[1]", y, "observed"),
    ] {
        assert_error(started(start).unwrap_err(), kind, address, code, &["starting value", says]);
    }
    let unknown = started(choices! { "widht": 1.0 }).unwrap_err();
    assert!(unknown.kind() == ErrorKind::Address && unknown.to_string().contains("did you mean `width`"), "{unknown}");
}
