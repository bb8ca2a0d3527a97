//! Laplace approximations against Hessians in closed form.

use super::optimisation::{least_squares, ordinary_fit, surface};
use super::*;

/// With the Jacobian of ln σ, the mode has σ² = RSS/(n − 1), and the covariance is σ²(XᵀX)⁻¹ beside 1/(2(n − 1)).
#[test]
fn a_regression_has_the_classical_covariance_however_collinear() {
    let [_, slope, squares] = ordinary_fit();
    let (variance, mean) = (squares / 5.0, X.iter().sum::<f64>() / 6.0);
    let of_slope = variance / X.iter().map(|x| (x - mean).powi(2)).sum::<f64>();
    for (origin, unit) in [(0.0, 1.0), (1e5, 1e-6)] {
        let x = X.map(|x| (x + origin) * unit);
        let approximation = least_squares(&x).laplace(choices! { "y": Y }).run().unwrap();
        let (found, centre) = (approximation.covariance(), mean + origin);
        let expected =
            [variance / 6.0 + of_slope * centre * centre, -of_slope * centre / unit, of_slope / unit / unit, 0.1];
        for (entry, expected) in [[0, 0], [0, 1], [1, 1], [2, 2]].into_iter().zip(expected) {
            assert_near(found[entry] / expected, 1.0, 1e-4);
        }
        assert_eq!(approximation.coordinates(), ["a", "b", "sigma"]);

        let [a, b, sigma] = ["a", "b", "sigma"].map(|address| approximation.draws(address).unwrap());
        assert_standard(b.iter().map(|b| (b * unit - slope) / of_slope.sqrt()));
        assert_standard((a + b * unit * centre).iter().map(|y| (y - 7.0 / 6.0) / (variance / 6.0).sqrt()));
        assert_standard(sigma.iter().map(|sigma| (sigma / variance.sqrt()).ln() / 0.1f64.sqrt()));
    }
}

#[test]
fn the_summary_judges_the_approximation_and_its_draws_predict() {
    let exact = surface(&|x, y| -x * x - (y - x).powi(2)).laplace(choices! {}).run().unwrap();
    assert!(exact.to_string().ends_with("is 1.00: it is close to the posterior's density at them."), "{exact}");
    let heavy = surface(&|x, y| -1.1 * (x * x + y * y).ln_1p()).laplace(choices! {}).run().unwrap();
    assert!(heavy.pareto_k() > 0.7 && heavy.to_string().contains("far from the posterior"), "{heavy}");

    let approximate = |seed| line(&X).laplace(choices! { "y": Y }).draws(1000).seed(seed).run().unwrap();
    let approximation = approximate(1);
    assert!(approximation.to_string().lines().any(|line| line.starts_with("mean[5] ")), "{approximation}");
    assert_eq!(approximation.draws("a"), approximate(1).draws("a"));
    let y = line(&[0.0]).posterior_predictive(&approximation).fresh(select!["y"]).seed(1).run().unwrap().draws("y[0]");
    assert_standard((y.unwrap() - approximation.draws("a").unwrap()) / approximation.draws("sigma").unwrap());
}

/// The efficiency is (E w)²/E w² for the ratios w. Where w is 1 on a share p of the draws and 0 on the rest, that is p.
#[test]
fn an_approximation_that_is_too_wide_is_not_passed() {
    let quartic = surface(&|x, y| -x * x / 18.0 - x.powi(4) - y * y).laplace(choices! {}).run().unwrap();
    let cliff = |x: Real, y: Real| -0.5 * (x * x + y * y) + x.gt(0.5).select(-50.0 * x, 0.0);
    let cut = surface(&cliff).laplace(choices! {}).start(choices! { "x": -1.0 }).run().unwrap();
    let p = 0.691_462_461_274_013;
    assert!((cut.efficiency() - p).abs() < TOLERANCE * f64::sqrt(p * (1.0 - p) / 4000.0), "{cut}");
    for wide in [quartic, cut] {
        assert!(wide.pareto_k() < 0.7 && wide.to_string().contains("differs from the posterior"), "{wide}");
    }
}

#[test]
fn draws_stay_where_the_posterior_has_a_density() {
    let fenced = |x: Real, y: Real| x.gt(-1.0).select(-0.5 * (x * x + y * y), f64::NEG_INFINITY);
    let approximation = surface(&fenced).laplace(choices! {}).run().unwrap();
    assert!(approximation.draws("x").unwrap().iter().all(|&x| x > -1.0));
    assert!(approximation.to_string().ends_with("were left out."), "{approximation}");
}

#[test]
fn a_hessian_that_is_not_definite_is_an_error_that_names_the_parameters() {
    let refused = |height: &(dyn Fn(Real, Real) -> Real + Sync), address, names: &str| {
        for seed in 0..4 {
            let outcome = surface(height).laplace(choices! {}).seed(seed).run();
            assert_refused(outcome, ErrorKind::Unsupported, address, &[names]);
        }
    };
    refused(&|x, y| -(x - y).powi(2), "x", "`x`, `y`");
    refused(&|x, y| -(x * y - 2.0).powi(2), "x", "`x`, `y`");
    refused(&|x, _| -x * x, "y", "`y`");
    refused(&|x, y| -x * x - y.powi(4), "y", "not negative definite, or not defined, along `y`:");
    refused(&|x, y| -x.abs() - y * y, "x", "not negative definite, or not defined, along `x`:");
}

#[test]
fn too_many_parameters_and_too_few_draws_are_refused() {
    let large = groups(&GROUP, 5000).laplace(choices! { "y": Y }).run();
    assert_refused(large, ErrorKind::Limit, None, &["5002 parameters"]);
    assert_refused(line(&X).laplace(choices! { "y": Y }).draws(3).run(), ErrorKind::Setting, None, &["`draws`"]);
}

#[gen]
fn far_and_wide() {
    sample!("x", MultiNormal::new([1e3, -2e3], [[1e6, 0.0], [0.0, 4e6]]));
}

#[test]
fn a_vector_without_bounds_is_never_at_one() {
    let approximation = far_and_wide().laplace(choices! {}).run().unwrap();
    assert!(approximation.mode().on_boundary().is_empty());
    assert_near(approximation.covariance()[[1, 1]] / 4e6, 1.0, 1e-4);
}
