//! Posteriors with closed forms, of models with loops, branches and indices.

use std::f64::consts::PI;

use genjit::prelude::*;

use crate::common::{assert_close, assert_moments, draws, ln_normal, long_fit};

#[gen]
fn walk(steps: usize, rolled: bool) {
    let mut x = 0.0;
    if rolled {
        for _ in 0..steps {
            x = sample!("x", Normal::new(x, 1.0));
        }
    } else {
        for _ in unroll(0..steps) {
            x = sample!("x", Normal::new(x, 1.0));
        }
    }
}

#[test]
fn a_walk_whose_end_is_observed_is_a_bridge() {
    for rolled in [true, false] {
        let fit = long_fit(walk(6, rolled), choices! { "x[5]": 6.0 });
        assert!(draws(&fit, "x[5]").into_iter().all(f64::is_nan));
        let summary = fit.summary();
        for k in 0..5 {
            let time = f64::from(k + 1);
            assert_moments(&summary, &format!("x[{k}]"), (time, time * (6.0 - time) / 6.0));
        }
    }
}

#[gen]
fn smoothed(n: usize) {
    let slope = sample!("slope", Normal::new(0.0, 1.0));
    let mut mean = 0.0;
    for _ in 0..n {
        let y = sample!("y", Normal::new(mean, 2.0));
        mean = 0.5 * mean + slope * y;
    }
}

/// The mean is the slope times a smoothing of the earlier data, so this is a linear regression.
#[test]
fn a_recurrence_through_a_latent_and_the_observations() {
    let y: Vec<f64> = (0..300).map(|t| (0.7 * f64::from(t)).sin()).collect();
    let (mut x, mut precision, mut shift) = (0.0, 1.0, 0.0);
    for &y in &y {
        (precision, shift) = (precision + x * x / 4.0, shift + x * y / 4.0);
        x = 0.5 * x + y;
    }
    let summary = long_fit(smoothed(y.len()), choices! { "y": y }).summary();
    assert_moments(&summary, "slope", (shift / precision, 1.0 / precision));
}

#[derive(Clone, Copy)]
enum Spelling {
    Gathered,
    Rolled,
    Unrolled,
}

#[gen]
fn grouped(group: &[i64], spelling: Spelling) {
    let effect = sample!("effect", Normal::new(0.0, 1.0).iid(3));
    match spelling {
        Spelling::Gathered => {
            sample!("y", Normal::new(effect[group], 1.0));
        }
        Spelling::Rolled => {
            for i in 0..group.len() {
                sample!("y", Normal::new(effect[group[i]], 1.0));
            }
        }
        Spelling::Unrolled => {
            for &own in group.iter() {
                sample!("y", Normal::new(effect[own], 1.0));
            }
        }
    }
}

#[test]
fn groups_however_they_are_indexed() {
    for spelling in [Spelling::Gathered, Spelling::Rolled, Spelling::Unrolled] {
        let given = choices! { "y": [1.0, -3.0, 2.0, 5.0, -1.5] };
        let summary = long_fit(grouped(&[2, 0, 2, 2, 0], spelling), given).summary();
        assert_moments(&summary, "effect[0]", (-1.5, 1.0 / 3.0));
        assert_moments(&summary, "effect[1]", (0.0, 1.0));
        assert_moments(&summary, "effect[2]", (2.0, 0.25));
    }
}

#[gen]
fn unit(exposure: Real) {
    let rate = sample!("rate", Gamma::new(3.0, 1.0));
    sample!("k", Poisson::new(rate * exposure));
}

#[gen]
fn units(exposure: &[f64]) {
    for i in 0..exposure.len() {
        sample!("unit", unit(exposure[i]));
    }
}

#[test]
fn a_nested_model_in_a_loop_keeps_its_supports() {
    let (exposure, k) = ([1.0, 0.0, 4.0, 0.5, 9.0], [2.0, 0.0, 1.0, 7.0, 30.0]);
    let summary = long_fit(units(&exposure), choices! { "unit/k": k }).summary();
    for i in 0..5 {
        let (shape, rate) = (3.0 + k[i], 1.0 + exposure[i]);
        assert_moments(&summary, &format!("unit/rate[{i}]"), (shape / rate, shape / (rate * rate)));
    }
}

#[gen]
fn with_gaps(missing: &[bool], group: &[i64], scale: &[f64]) {
    let mu = sample!("mu", Flat::new().iid(1));
    for i in 0..missing.len() {
        if !missing[i] {
            sample!("y", Normal::new(mu[group[i]], scale[i]));
        }
    }
}

#[test]
fn an_entry_that_is_marked_missing_has_no_effect_however_bad_its_data() {
    let model = with_gaps(&[false, true, false], &[0, -1, 0], &[1.0, -1.0, 1.0]);
    let (given, mut gradient) = (choices! { "y": [1.0, f64::NAN, 4.0] }, [0.0]);
    assert_close(model.log_density(&given).unwrap().evaluate(&[2.0], &mut gradient).unwrap(), -4.33787706640935);
    assert_close(gradient[0], 1.0);
    assert_moments(&long_fit(model, given).summary(), "mu[0]", (2.5, 0.5));
}

#[gen]
fn two_piece() {
    let x = sample!("x", Flat::new());
    // Each root is NaN on the other side.
    let z = if x > 0.0 { x.sqrt().powi(2) / 2.0 } else { (-x).sqrt().powi(2) };
    factor!("branch", -0.5 * z * z);
    let v = sample!("v", Flat::new().iid(3));
    factor!("select", -0.5 * v.gt(0.0).select(v.sqrt().powi(4) / 4.0, (-v).sqrt().powi(4)));
}

/// The halves of two normals, with standard deviations 1 on the left and 2 on the right.
#[test]
fn the_side_that_is_not_taken_does_not_spoil_the_gradient() {
    let fit = long_fit(two_piece(), choices! {});
    assert_eq!(fit.divergences(), 0);
    let summary = fit.summary();
    for address in ["x", "v[0]", "v[2]"] {
        assert_moments(&summary, address, ((2.0 / PI).sqrt(), 3.0 - 2.0 / PI));
    }
}

#[gen]
fn squaring() {
    let mut y = sample!("x", Flat::new());
    while y < 10.0 {
        y = y * y + 1.0;
    }
    sample!("z", Normal::new(y, 1.0));
}

#[test]
fn one_compiled_density_follows_each_position_through_a_while() {
    let mut density = squaring().log_density(&choices! { "z": 20.0 }).unwrap();
    for (x, y, slope) in [(4.0, 17.0, 8.0), (2.0, 26.0, 40.0)] {
        let mut gradient = [0.0];
        assert_close(density.evaluate(&[x], &mut gradient).unwrap(), ln_normal(20.0, y, 1.0));
        assert_close(gradient[0], (20.0 - y) * slope);
    }
}
