//! `.non_centered()` changes what a sampler moves, and nothing that the user reads.

use genjit::dist::{Gumbel, Logistic, SkewNormal};
use genjit::prelude::*;
use genjit::ErrorKind::Unsupported;

use crate::common::*;

const Y: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const SIGMA: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

#[gen]
fn schools(is_centered: bool) {
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    let law = Normal::new(mu, tau);
    let theta = if is_centered { sample!("theta", law.iid(8)) } else { sample!("theta", law.non_centered().iid(8)) };
    sample!("y", Normal::new(theta, SIGMA));
}

/// The moments of μ, τ and θ₀, by quadrature over τ. Given τ, the rest is jointly normal.
fn exact_schools() -> [Moments; 3] {
    let (mut total, mut sums) = (0.0, [(0.0, 0.0); 3]);
    for tau in (0..50_000).map(|k| (k as f64 + 0.5) * 0.01) {
        let variances = SIGMA.map(|sigma| sigma * sigma + tau * tau);
        let variance = 1.0 / variances.iter().fold(1.0 / 25.0, |sum, v| sum + 1.0 / v);
        let mean = variance * Y.iter().zip(variances).map(|(y, v)| y / v).sum::<f64>();
        let ln_likelihood: f64 = Y.iter().zip(variances).map(|(&y, v)| ln_normal(y, mean, v.sqrt())).sum();
        let weight = (ln_likelihood + ln_normal(mean, 0.0, 5.0)).exp() * variance.sqrt() / (25.0 + tau * tau);
        let pull = SIGMA[0].powi(2) / variances[0];
        let theta = (pull * mean + (1.0 - pull) * Y[0], pull * tau * tau + pull * pull * variance);
        for (sum, (mean, variance)) in sums.iter_mut().zip([(mean, variance), (tau, 0.0), theta]) {
            *sum = (sum.0 + weight * mean, sum.1 + weight * (variance + mean * mean));
        }
        total += weight;
    }
    sums.map(|(first, second)| (first / total, second / total - (first / total).powi(2)))
}

#[test]
fn eight_schools_loses_its_funnel() {
    let [centered, fit] = [true, false].map(|is_centered| long_fit(schools(is_centered), choices! { "y": Y }));
    for (address, moments) in ["mu", "tau", "theta[0]"].into_iter().zip(exact_schools()) {
        assert_moments(&fit.summary(), address, moments);
    }
    let divergences = (centered.divergences(), fit.divergences());
    assert!(divergences.0 > 50 && divergences.1 <= 15, "{divergences:?} of 10,000");
}

#[test]
fn traces_and_starts_are_of_the_value() {
    let [centered, model] = [true, false].map(|is_centered| schools(is_centered).compile().unwrap());
    let [expected, trace] = [&centered, &model].map(|model| model.simulate(&mut rng()).unwrap());
    assert_eq!((trace.get("theta").unwrap(), trace.score()), (expected.get("theta").unwrap(), expected.score()));

    let (still, start) = (Hmc::steps(1).step_size(1e-12), choices! { "theta": Y });
    let fit =
        infer!(schools(false), given = { "y": Y }, start = start, sampler = still, warmup = 0, draws = 1, seed = 1);
    assert!(draws(&fit.unwrap(), "theta").iter().zip(Y.iter().cycle()).all(|(found, y)| (found - y).abs() < 1e-8));
}

#[test]
fn the_graph_tells_which_sites_are_centred_and_on_what() {
    for is_centered in [true, false] {
        let graph = schools(is_centered).compile().unwrap().graph();
        let site = |address| graph.get(address).map(|it| (it.is_centered(), it.scale_parents().collect::<Vec<_>>()));
        assert_eq!(site("theta").unwrap(), (is_centered, vec!["tau"]));
        assert_eq!((site("tau").unwrap(), site("y").unwrap()), ((false, vec![]), (true, vec![])));
    }
}

#[gen]
fn placed<D: Density<Value = Real>>(family: &(dyn Fn(Real, Real) -> D + Sync), is_centered: bool) {
    let law = family(sample!("location", Flat::new()), sample!("scale", Flat::new()));
    if is_centered {
        sample!("x", law.iid(2));
    } else {
        sample!("x", law.iid(2).non_centered());
    }
}

/// At scale s, each of the n coordinates is stretched by s·`stretch`, in the geometric mean.
#[track_caller]
fn assert_standardized<D: Density<Value = Real>>(family: impl Fn(Real, Real) -> D + Sync, stretch: f64) {
    let [mut centered, mut density] = [true, false].map(|it| placed(&family, it).log_density(&choices! {}).unwrap());
    let n = density.dimension() - 2;
    let at = |location: f64, scale: f64| -> Vec<f64> {
        [location, scale].into_iter().chain((0..n).map(|k| (1.0 + k as f64).sin())).collect()
    };
    let (position, mut gradient) = (at(0.7, 1.3), vec![0.0; n + 2]);
    let values = density.constrain(&position).unwrap();
    density.unconstrain(&values).unwrap().iter().zip(&position).for_each(|(&found, &own)| assert_close(found, own));
    let expected = centered.evaluate(&centered.unconstrain(&values).unwrap(), &mut gradient).unwrap();
    let expected = expected + n as f64 * (1.3 * stretch).ln();
    // The second scale is lost in the rounding of the location.
    for position in [position, at(100.0, 1e-30)] {
        assert_close(density.evaluate(&position, &mut gradient).unwrap(), expected);
        assert_eq!(gradient[..2], [0.0, 0.0]);
    }
    assert_eq!(density.evaluate(&at(0.7, 0.0), &mut gradient).unwrap(), f64::NEG_INFINITY);
}

#[test]
fn univariate_families_keep_their_densities() {
    assert_standardized(|location, scale| Normal::new(location + [0.0, 1.0, 2.0], scale), 1.0);
    assert_standardized(|location, scale| StudentT::new(3.0, location, scale), 1.0);
    assert_standardized(|location, scale| SkewNormal::new(location, scale, 2.0), 1.0);
    assert_standardized(Cauchy::new, 1.0);
    assert_standardized(Laplace::new, 1.0);
    assert_standardized(Logistic::new, 1.0);
    assert_standardized(Gumbel::new, 1.0);
    assert_standardized(LogNormal::new, 1.0);
}

#[test]
fn vector_families_keep_their_densities() {
    // Its determinant is 16, so that of its Cholesky factor is 2².
    let matrix = || Real::from([4.0, 2.0, 2.0, 5.0]).reshape([2, 2]);
    assert_standardized(|location, scale| MultiNormal::new(location, scale * scale * matrix()), 2.0);
    assert_standardized(|location, scale| MultiNormal::cholesky(location, scale * matrix().cholesky()), 2.0);
    assert_standardized(|location, scale| MultiNormal::precision(location, matrix() / (scale * scale)), 0.5);
    assert_standardized(|location, scale| MultiStudentT::new(4.0, location, scale * scale * matrix()), 2.0);
    assert_standardized(|location, scale| GaussianRandomWalk::new(scale, 4).start(location).drift(0.2), 1.0);
    assert_standardized(|_, scale| ZeroSumNormal::new(scale, 4), 1.0);
}

#[gen]
fn step(from: Real) -> Real {
    sample!("x", Normal::new(from, 2.0).non_centered())
}

#[gen]
fn walk() {
    let mut last = sample!("start", Normal::new(0.0, 2.0));
    for _ in 0..3 {
        last = sample!("step", step(last));
    }
}

#[test]
fn in_loops_and_calls_with_an_entry_observed_and_under_every_kernel() {
    let (start, steps) = (|| select!["start"], || select!["step/x"]);
    let samplers: [Sampler; 4] = [
        Nuts::new().into(),
        Nuts::new().on(start()).then(Nuts::new().on(steps())),
        RandomWalk::new(select!["start", "step/x"]).repeat(5),
        RandomWalk::new(start()).then(RandomWalk::new(steps()).sweep()).repeat(3),
    ];
    for sampler in samplers {
        let fit =
            infer!(walk(), given = { "step/x[1]": 6.0 }, sampler = sampler, draws = 2500, seed = 1, progress = false);
        let summary = fit.unwrap().summary();
        // A Brownian bridge up to the observation, and a free step after it.
        assert_moments(&summary, "start", (2.0, 8.0 / 3.0));
        assert_moments(&summary, "step/x[0]", (4.0, 8.0 / 3.0));
        assert_moments(&summary, "step/x[2]", (6.0, 4.0));
    }
}

#[track_caller]
fn refuses<D: Density>(law: impl Fn() -> D + Sync, words: &str) {
    #[gen]
    fn drawing<D: Density>(law: &(dyn Fn() -> D + Sync)) {
        sample!("x", law());
    }
    let error = drawing(&law).compile().unwrap_err();
    let place = (error.kind(), error.address(), error.location().unwrap().line());
    assert_eq!(place, (Unsupported, Some("x"), std::panic::Location::caller().line()), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn it_is_refused_where_it_has_no_meaning() {
    let normal = || Normal::new(0.0, 1.0);
    refuses(|| Gamma::new(2.0, 1.0).iid(2).non_centered(), "which Gamma is not");
    refuses(|| normal().truncate(0.0, 1.0).iid(2).non_centered(), "needs a location-scale family");
    refuses(|| normal().non_centered().truncate(0.0, 1.0), "`.truncate` gives no location-scale family");
    refuses(|| normal().non_centered().iid(2).ordered(), "`.ordered` gives no location-scale family");
    refuses(|| Mixture::new([0.5, 0.5], (normal(), normal().non_centered())), "a Mixture gives no");
}
