//! NUTS on each support of vectors and matrices, against known moments.

use genjit::dist::{Custom, Values};
use genjit::prelude::*;
use ndarray::{array, Array2};

use crate::common::{assert_close, assert_moments, beta, draws, long_fit};

#[gen]
fn correlations(size: usize) {
    let factor = sample!("factor", Lkj::cholesky(size, 2.0));
    record!("r", factor.dot(factor.t()));
}

#[test]
fn a_large_lkj_factor_gives_correlations_with_the_right_variance() {
    const K: usize = 12;
    let fit = infer!(correlations(K), chains = 2, seed = 1, progress = false).unwrap();
    assert_eq!(fit.divergences(), 0);
    // A triangular factor with a positive diagonal has a positive definite product.
    for (factor, r) in draws(&fit, "factor").chunks(K * K).zip(draws(&fit, "r").chunks(K * K)) {
        assert!((0..K).all(|i| factor[i * K + i] > 0.0 && factor[i * K + i + 1..(i + 1) * K].iter().all(|&x| x == 0.0)));
        (0..K).for_each(|i| assert_close(r[i * K + i], 1.0));
    }
    let summary = fit.summary();
    for (i, j) in (0..K).flat_map(|i| (0..i).map(move |j| (i, j))) {
        assert_moments(&summary, &format!("r[{i},{j}]"), (0.0, 1.0 / 15.0));
    }
}

const SCALE: [[f64; 2]; 2] = [[4.0, 1.0], [1.0, 1.25]];

#[gen]
fn matrices() {
    sample!("lkj", Lkj::new(3, 1.5).iid(2));
    sample!("flat", Flat::correlation(4));
    // Each row is uniform in a ball.
    sample!("rows", Flat::correlation_cholesky(3));
    sample!("wishart", Wishart::new(6.0, SCALE));
    let factor = sample!("factor", InvWishart::cholesky(16.0, Real::from(SCALE).cholesky()));
    record!("inverse", factor.dot(factor.t()));
    let x = sample!("x", Flat::covariance(2));
    factor!("is_wishart_3", -0.5 * x.trace());
    let l = sample!("l", Flat::covariance_cholesky(2));
    factor!("is_normal", -0.5 * l * l);
}

#[test]
fn matrices_have_their_prior_moments() {
    let summary = long_fit(matrices(), choices! {}).summary();
    assert_moments(&summary, "lkj[0,1,0]", (0.0, 0.2));
    assert_moments(&summary, "lkj[1,1,2]", (0.0, 0.2));
    assert_moments(&summary, "flat[3,2]", (0.0, 0.2));
    assert_moments(&summary, "flat[0,1]", (0.0, 0.2));
    assert_moments(&summary, "rows[1,0]", (0.0, 1.0 / 3.0));
    assert_moments(&summary, "rows[2,1]", (0.0, 0.25));
    for (i, j) in [(0, 0), (1, 0), (1, 1)] {
        let (s, both) = (SCALE[i][j], SCALE[i][i] * SCALE[j][j]);
        assert_moments(&summary, &format!("wishart[{i},{j}]"), (6.0 * s, 6.0 * (s * s + both)));
        let variance = (15.0 * s * s + 13.0 * both) / (14.0 * 169.0 * 11.0);
        assert_moments(&summary, &format!("inverse[{i},{j}]"), (s / 13.0, variance));
        assert_moments(&summary, &format!("x[{i},{j}]"), if i == j { (3.0, 6.0) } else { (0.0, 3.0) });
        let half = std::f64::consts::FRAC_2_PI;
        assert_moments(&summary, &format!("l[{i},{j}]"), if i == j { (half.sqrt(), 1.0 - half) } else { (0.0, 1.0) });
    }
}

/// Proportional to exp(κ·x₀) on the sphere.
#[derive(Clone)]
struct Fisher(f64);

impl Custom for Fisher {
    type Value = Real;

    fn shape(&self) -> Vec<usize> {
        vec![3]
    }

    fn support(&self) -> Values {
        Values::UnitVector
    }

    fn log_density(&self, x: Real) -> Real {
        self.0 * x[0]
    }
}

#[gen]
fn vectors() {
    let scale = sample!("scale", Gamma::new(30.0, 20.0));
    sample!("effects", Normal::new(0.0, scale).iid(4).sum_to_zero());
    let contrast = sample!("contrast", Flat::sum_to_zero(3));
    sample!("y", Normal::new(contrast, 1.0));
    sample!("circle", UniformSphere::new(2));
    sample!("pole", Fisher(20.0).iid(2));
    let times = sample!("times", Flat::positive_ordered(2));
    factor!("decay", -times);
    let p = sample!("p", Flat::simplex(3));
    sample!("counts", Multinomial::new(6, p));
    sample!("walk", GaussianRandomWalk::new(0.5, 4).drift(1.0).start(-2.0));
}

#[test]
fn vectors_have_their_known_moments() {
    let fit = long_fit(vectors(), choices! { "y": [3.0, 0.0, 0.0], "counts": [4, 0, 2] });
    let summary = fit.summary();
    assert_eq!(fit.divergences(), 0);
    // The scale keeps its prior only if the conditional density is normalised.
    assert_moments(&summary, "scale", (1.5, 0.075));
    assert_moments(&summary, "effects[0]", (0.0, 0.75 * 2.325));
    assert_moments(&summary, "effects[3]", (0.0, 0.75 * 2.325));
    assert_moments(&summary, "contrast[0]", (2.0, 2.0 / 3.0));
    assert_moments(&summary, "contrast[2]", (-1.0, 2.0 / 3.0));
    assert_moments(&summary, "circle[1]", (0.0, 0.5));
    // 1 − x₀ is exponential, but for a tail of e⁻⁴⁰.
    assert_moments(&summary, "pole[1,0]", (0.95, 0.0025));
    assert_moments(&summary, "times[0]", (0.5, 0.25));
    assert_moments(&summary, "times[1]", (1.5, 1.25));
    assert_moments(&summary, "p[0]", beta(5.0, 4.0));
    assert_moments(&summary, "walk[3]", (2.0, 1.0));
}

#[gen]
fn conjugate(n: usize) {
    let mean = sample!("mean", MultiNormal::precision(0.0, Real::from(SCALE).inverse() * 2.0));
    sample!("y", MultiNormal::new(mean, SCALE).iid(n));
    let covariance = sample!("covariance", InvWishart::new(12.0, SCALE));
    for _ in 0..n {
        sample!("z", MultiNormal::new(0.0, covariance));
    }
}

#[test]
fn the_mean_and_the_covariance_of_normal_vectors() {
    let y: Array2<f64> = array![[1.0, 2.0], [3.0, -1.0], [0.0, 0.5], [2.0, 1.5]];
    let summary = long_fit(conjugate(4), choices! { "y": &y, "z": &y }).summary();
    assert_moments(&summary, "mean[0]", (1.0, 4.0 / 6.0));
    assert_moments(&summary, "mean[1]", (0.5, 1.25 / 6.0));
    // The posterior is InvWishart(16, S + yᵀy), with that matrix [[18, 3], [3, 8.75]].
    assert_moments(&summary, "covariance[0,0]", (18.0 / 13.0, 2.0 * 324.0 / (169.0 * 11.0)));
    assert_moments(&summary, "covariance[0,1]", (3.0 / 13.0, (15.0 * 9.0 + 13.0 * 157.5) / (14.0 * 169.0 * 11.0)));
}

#[gen]
fn correlation_by_rejection() {
    let r = sample!("r", Normal::new(0.0, 1.0));
    let one = Real::from(1.0);
    record!("factor", Real::from([[one, r], [r, one]]).cholesky());
}

#[test]
fn a_matrix_that_is_not_positive_definite_rejects_the_proposal() {
    let summary = long_fit(correlation_by_rejection(), choices! {}).summary();
    // The standard normal, truncated to (−1, 1).
    assert_moments(&summary, "r", (0.0, 0.291_125_094_772_793_2));
}
