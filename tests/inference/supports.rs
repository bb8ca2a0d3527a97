//! Posteriors with closed forms, on each kind of support.

mod modified;

use std::f64::consts::{E, PI, SQRT_2, TAU};

mod non_centered;

use genjit::prelude::*;

use crate::common::{assert_close, assert_moments, beta, draws, long_fit};

#[gen]
fn conjugate() {
    let mean = sample!("mean", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(mean, 1.0));
    let rate = sample!("rate", Gamma::new(2.0, 1.0));
    sample!("counts", Poisson::new(rate).iid(3));
    let variance = sample!("variance", InvGamma::new(10.0, 4.0));
    sample!("noise", Normal::new(0.0, variance.sqrt()).iid(4));
    let p = sample!("p", Beta::new(2.0, 0.5));
    sample!("heads", Binomial::new(10, p));
    sample!("flips", Bernoulli::logit(p.logit()).iid(3));
}

#[test]
fn conjugate_pairs() {
    let given = choices! {
        "y": 2.0, "counts": [4, 0, 3], "noise": [1.0, -2.0, 0.5, 1.5], "heads": 3, "flips": [true, false, false]
    };
    let summary = long_fit(conjugate(), given).summary();
    assert_moments(&summary, "mean", (1.0, 0.5));
    // Gamma(9, 4) and InvGamma(12, 7.75).
    assert_moments(&summary, "rate", (9.0 / 4.0, 9.0 / 16.0));
    assert_moments(&summary, "variance", (7.75 / 11.0, 7.75 * 7.75 / 1210.0));
    assert_moments(&summary, "p", beta(6.0, 9.5));
}

#[gen]
fn priors() {
    sample!("half_normal", HalfNormal::new(2.0));
    sample!("log_normal", LogNormal::new(1.0, 0.25));
    sample!("exponential", Exponential::new(4.0));
    sample!("laplace", Laplace::new(-1.0, 2.0));
    sample!("student", StudentT::new(12.0, 3.0, 2.0));
    sample!("spread", Normal::new([0.0, 1e4], [1e-2, 1e3]));
    // It has no moments of its own, but this function of it is Beta(½, ½).
    let half_cauchy = sample!("half_cauchy", HalfCauchy::new(5.0));
    record!("arcsine", 25.0 / (25.0 + half_cauchy * half_cauchy));
}

#[test]
fn with_no_observations_the_posterior_is_the_prior() {
    let fit = long_fit(priors(), choices! {});
    let summary = fit.summary();
    assert_moments(&summary, "half_normal", (2.0 * (2.0 / PI).sqrt(), 4.0 * (1.0 - 2.0 / PI)));
    assert_moments(&summary, "log_normal", (1.03125f64.exp(), 0.0625f64.exp_m1() * 2.0625f64.exp()));
    assert_moments(&summary, "exponential", (0.25, 0.0625));
    assert_moments(&summary, "laplace", (-1.0, 8.0));
    assert_moments(&summary, "student", (3.0, 4.8));
    assert_moments(&summary, "spread[0]", (0.0, 1e-4));
    assert_moments(&summary, "spread[1]", (1e4, 1e6));
    assert_moments(&summary, "arcsine", beta(0.5, 0.5));
    assert_eq!(fit.max_depth_hits(), 0, "the metric has not learnt the scales");
}

#[gen]
fn above(a: Real) {
    sample!("b", Uniform::new(a, 3.0));
}

#[gen]
fn interval(nested: bool) {
    let a = sample!("a", Uniform::new(0.0, 2.0));
    if nested {
        sample!("inner", above(a));
    } else {
        sample!("b", Uniform::new(a, 3.0));
    }
}

#[test]
fn a_bound_follows_its_parameter_also_into_a_nested_model() {
    for (nested, b) in [(false, "b"), (true, "inner/b")] {
        let fit = long_fit(interval(nested), choices! {});
        assert!(draws(&fit, "a").into_iter().zip(draws(&fit, b)).all(|(a, b)| 0.0 < a && a < b && b < 3.0));
        let summary = fit.summary();
        assert_moments(&summary, "a", (1.0, 1.0 / 3.0));
        assert_moments(&summary, b, (2.0, 4.0 / 9.0));
    }
}

#[gen]
fn flat_regions() {
    let x = sample!("x", Flat::between(0.0, 1.0));
    sample!("y", Flat::between(0.0, 1.0 - x));
    let centre = sample!("centre", Normal::new(0.0, 1.0));
    let over = sample!("over", Flat::between(centre, f64::INFINITY));
    let under = sample!("under", Flat::between(f64::NEG_INFINITY, centre));
    factor!("gaps", under - over);
}

#[test]
fn flat_sites_have_jacobians_but_no_normalising_constant() {
    let summary = long_fit(flat_regions(), choices! {}).summary();
    // Uniform on a triangle, and a normal with an exponential gap on each side.
    assert_moments(&summary, "x", beta(1.0, 2.0));
    assert_moments(&summary, "y", beta(1.0, 2.0));
    assert_moments(&summary, "over", (1.0, 2.0));
    assert_moments(&summary, "under", (-1.0, 2.0));
}

#[gen]
fn tallies(counts: &[f64]) {
    let p = sample!("p", Dirichlet::new([2.0, 1.0, 0.5]).iid(2));
    factor!("counts", p.row(0).ln() * counts);
}

#[gen]
fn survey(counts: &[f64]) {
    sample!("poll", tallies(counts));
}

#[test]
fn simplices_in_a_nested_model() {
    let fit = long_fit(survey(&[3.0, 0.0, 5.0]), choices! {});
    assert!(draws(&fit, "poll/p").chunks(3).all(|p| (p.iter().sum::<f64>() - 1.0).abs() < 1e-14));
    let summary = fit.summary();
    for (row, concentration) in [[5.0, 1.0, 5.5], [2.0, 1.0, 0.5]].into_iter().enumerate() {
        for (k, a) in concentration.into_iter().enumerate() {
            assert_moments(&summary, &format!("poll/p[{row}, {k}]"), beta(a, concentration.iter().sum::<f64>() - a));
        }
    }
}

#[gen]
fn shares() {
    sample!("p", Dirichlet::new([1.0, 1.0, 2.0]));
}

#[test]
fn a_simplex_keeps_its_digits_far_out() {
    let mut gradient = [0.0; 2];
    let found = shares().log_density(&choices! {}).unwrap().evaluate(&[40.0, 40.0], &mut gradient).unwrap();
    assert_close(found, -118.61370563888 + (6.0 * 3.60970277569083e-35f64).ln());
    assert_close(gradient[0], -3.0);
    assert_close(gradient[1], -2.0);
}

#[gen]
fn sorted() {
    sample!("normal", Normal::new(0.0, 1.0).iid(2).ordered());
    sample!("exponential", Exponential::new(1.0).iid(3).ordered());
    sample!("uniform", Uniform::new(0.0, 1.0).iid(3).ordered());
    sample!("restricted", Normal::new([0.0, 1.0], 1.0).ordered());
}

#[test]
fn ordered_vectors() {
    let fit = long_fit(sorted(), choices! {});
    for (address, len) in [("normal", 2), ("exponential", 3), ("uniform", 3), ("restricted", 2)] {
        assert!(draws(&fit, address).chunks(len).all(<[f64]>::is_sorted), "{address}");
    }
    let summary = fit.summary();
    // The gap of the restricted pair is N(1, variance 2) cut at 0, and independent of its sum, which is N(1, variance 2).
    let hazard = (-0.25f64).exp() / TAU.sqrt() / (0.5 * libm::erfc(-0.5));
    let (gap, gap_variance) = (1.0 + SQRT_2 * hazard, 2.0 * (1.0 - hazard / SQRT_2 - hazard * hazard));
    for (k, sign) in [(0, -1.0), (1, 1.0)] {
        assert_moments(&summary, &format!("normal[{k}]"), (sign / PI.sqrt(), 1.0 - 1.0 / PI));
        assert_moments(&summary, &format!("restricted[{k}]"), ((1.0 + sign * gap) / 2.0, (2.0 + gap_variance) / 4.0));
    }
    // The gaps between exponential order statistics are independent, with rates 3, 2 and 1.
    let mut total = (0.0, 0.0);
    for k in 0..3 {
        let rate = 3.0 - f64::from(k);
        total = (total.0 + 1.0 / rate, total.1 + 1.0 / (rate * rate));
        assert_moments(&summary, &format!("exponential[{k}]"), total);
        assert_moments(&summary, &format!("uniform[{k}]"), beta(f64::from(k) + 1.0, rate));
    }
}

#[gen]
fn mixtures() {
    let x = sample!("x", Mixture::new([0.3, 0.7], [Normal::new(-1.0, 1.0), Normal::new(1.0, 1.0)]));
    sample!("y", Normal::new(x, 1.0));
    sample!("stepped", Mixture::new([0.5, 0.5], [Uniform::new(0.0, 1.0), Uniform::new(0.0, 2.0)]));
    let w = sample!("w", Beta::new(2.0, 2.0));
    sample!("apart", Mixture::new([w, 1.0 - w], [Uniform::new(0.0, 1.0), Uniform::new(2.0, 3.0)]).iid(4));
    let zero = sample!("zero", Uniform::new(0.0, 1.0));
    sample!("k", Mixture::new([zero, 1.0 - zero], (Poisson::new(0.0), Poisson::new(1.0))).iid(2));
}

#[test]
fn mixtures_as_priors_and_as_likelihoods() {
    let summary = long_fit(mixtures(), choices! { "y": 1.0, "apart": [0.5, 2.5, 0.1, 0.9], "k": [0, 2] }).summary();
    let mixed = |weight: f64, (a, a_variance): (f64, f64), (b, b_variance): (f64, f64)| {
        let within = weight * a_variance + (1.0 - weight) * b_variance;
        (weight * a + (1.0 - weight) * b, within + weight * (1.0 - weight) * (a - b).powi(2))
    };
    assert_moments(&summary, "x", mixed(0.3 / (0.3 + 0.7 * E), (0.0, 0.5), (1.0, 0.5)));
    assert_moments(&summary, "stepped", mixed(0.5, (0.5, 1.0 / 12.0), (1.0, 1.0 / 3.0)));
    assert_moments(&summary, "w", beta(5.0, 3.0));
    // The likelihood is z(1 − z) + (1 − z)²/e, whose terms have integrals 1/6 and 1/(3e).
    assert_moments(&summary, "zero", mixed(E / (E + 2.0), beta(2.0, 2.0), beta(1.0, 3.0)));
}
