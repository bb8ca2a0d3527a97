//! The maps to vectors and matrices whose entries are tied together.

use super::super::supports::{constrain, ln_abs_determinant, point, slopes};
use super::super::*;
use crate::dist::*;

/// The support's description, and a distribution that has it.
type Example = (&'static str, fn(Real) -> Batch);

const EXAMPLES: &[Example] = &[
    ("a real vector", |_| erased(GaussianRandomWalk::new(1.0, 3).iid(2))),
    ("positive and ordered", |_| erased(Flat::positive_ordered(3).iid(2))),
    ("a vector that sums to zero", |_| erased(Flat::sum_to_zero(1))),
    ("a vector that sums to zero", |_| erased(Flat::sum_to_zero(5).iid(2))),
    ("a correlation matrix", |_| erased(Flat::correlation(1))),
    ("a correlation matrix", |_| erased(Flat::correlation(5))),
    ("a correlation matrix", |_| erased(Flat::correlation(3).iid([2, 1]))),
    ("the Cholesky factor of a correlation matrix", |_| erased(Flat::correlation_cholesky(2))),
    ("the Cholesky factor of a correlation matrix", |_| erased(Flat::correlation_cholesky(4).iid(2))),
    ("a covariance matrix", |_| erased(Flat::covariance(1))),
    ("a covariance matrix", |_| erased(Flat::covariance(3).iid(2))),
    ("the Cholesky factor of a covariance matrix", |_| erased(Flat::covariance_cholesky(3).iid(2))),
];

/// The value and the total ln |Jacobian|.
fn mapped(build: fn(Real) -> Batch, free: &[f64]) -> (Vec<f64>, f64) {
    let results = run(&[vector(free)], |free| {
        let (x, ln_jacobian) = constrain(&build(free[0]), free[0]);
        vec![x, ln_jacobian.sum()]
    });
    let [x, ln_jacobian] = results.unwrap().try_into().unwrap();
    (x, ln_jacobian[0])
}

#[test]
fn maps_land_in_the_support_and_invert() {
    for (k, &(description, build)) in EXAMPLES.iter().enumerate() {
        let free = point(build);
        let found = run(&[vector(&free)], |free| {
            let site = build(free[0]);
            let (support, (x, ln_jacobian)) = (site.support(), constrain(&site, free[0]));
            assert_eq!((support.describe().as_str(), x.ty()), (description, site.ty()));
            assert_eq!([ln_jacobian.shape(), support.contains(x).shape()], [site.shape.clone(), site.shape.clone()]);
            support.check_contains(x);
            vec![support.unconstrain(x)]
        });
        assert_close(&found.unwrap()[0], &free, 1e-11, k);
    }
}

/// The volume that the tangents span, in the entries that a density is over.
#[test]
fn log_jacobians_match_numerical_volumes() {
    for (k, &(description, build)) in EXAMPLES.iter().enumerate() {
        let (free, mut size) = (point(build), 1);
        traced(&[], |_| {
            size = build(0.0.into()).ty().shape.pop().unwrap();
            vec![]
        })
        .unwrap();
        let counts = |at: usize| match (at / size % size, at % size) {
            (row, column) if description.contains("correlation") => column < row,
            (row, column) => column <= row || !description.contains("covariance"),
        };
        let tangents = slopes(&free, |free| mapped(build, free).0);
        let dot = |a: &[f64], b: &[f64]| (0..a.len()).filter(|&at| counts(at)).map(|at| a[at] * b[at]).sum();
        let gram = tangents.iter().map(|a| tangents.iter().map(|b| dot(a, b)).collect()).collect();
        assert_close(&[mapped(build, &free).1], &[0.5 * ln_abs_determinant(gram)], 1e-6, k);
    }
}

/// A unit of area on the sphere stands for r^(K − 1) at distance r, so that much of the weight must integrate to 1.
#[test]
fn the_weight_of_each_direction_integrates_to_one() {
    const STEP: f64 = 0.05;
    let radii: Vec<f64> = (1..300).map(|k| k as f64 * STEP).collect();
    let free: Vec<f64> = radii.iter().flat_map(|r| [0.6 * r, 0.0, -0.8 * r]).collect();
    let found = run(&[vector(&free)], |free| {
        let site = erased(Flat::unit_vector(3).iid(radii.len()));
        let (x, ln_weight) = constrain(&site, free[0]);
        vec![x, constrain(&site, Real(site.support().unconstrain(x))).0, ln_weight]
    });
    let [x, again, ln_weights] = found.unwrap().try_into().unwrap();
    assert_close(&[x, again].concat(), &[0.6, 0.0, -0.8].repeat(2 * radii.len()), 1e-15, "directions");
    let integral: f64 = radii.iter().zip(ln_weights).map(|(r, ln_weight)| r * r * ln_weight.exp() * STEP).sum();
    assert_close(&[integral], &[1.0], 1e-10, "integral");
}

#[test]
fn gradients_reach_the_free_values() {
    let sphere: Example = ("a unit vector", |_| erased(Flat::unit_vector(3).iid(2)));
    for (k, &(_, build)) in EXAMPLES.iter().chain([&sphere]).enumerate() {
        let evaluate = |at: &[f64]| {
            differentiate(&[vector(at)], |free| {
                let (x, ln_jacobian) = constrain(&build(free[0]), free[0]);
                (x * (x + 1.0)).sum() + ln_jacobian.sum()
            })
        };
        let at = point(build);
        assert_close(&evaluate(&at).1, &slopes(&at, |at| vec![evaluate(at).0]).concat(), 1e-6, k);
    }
}

#[test]
fn far_out_values_have_a_finite_jacobian() {
    for (k, &(_, build)) in EXAMPLES.iter().enumerate() {
        for far in [-1e5, -40.0, 40.0, 1e5] {
            let at = [vector(&vec![far; point(build).len()])];
            let (value, gradient) = differentiate(&at, |free| constrain(&build(free[0]), free[0]).1.sum());
            assert!(value.is_finite() && gradient.iter().all(|slope| slope.is_finite()), "{k} at {far}");
        }
    }
}

/// tanh 40 rounds to 1, and sech 40 is 2e⁻⁴⁰.
#[test]
fn a_correlation_that_rounds_to_one_keeps_its_digits_in_the_factor() {
    let found = run(&[vector(&[40.0, -40.0, 0.5])], |free| {
        let site = erased(Lkj::cholesky(3, 1.0));
        let (x, ln_jacobian) = constrain(&site, free[0]);
        vec![x * 40f64.exp(), site.support().unconstrain(x), observe(&site, Real(x)) + ln_jacobian]
    });
    let [x, free, ln_density] = found.unwrap().try_into().unwrap();
    assert_close(&[x[4], x[7], x[8]], &[2.0, 2.0 * 0.5f64.tanh(), 2.0 / 0.5f64.cosh()], 1e-12, "entries");
    assert_close(&free, &[40.0, -40.0, 0.5], 1e-12, "inverse");
    // The matrices fill a volume of π²/2.
    let expected = 6.0 * (2f64.ln() - 40.0) - 2.0 * 0.5f64.cosh().ln() - (std::f64::consts::PI.powi(2) / 2.0).ln();
    assert_close(&ln_density, &[expected], 1e-12, "density");
}
