//! Modes against closed forms, from several starts.

use genjit::analysis::Mode;

use super::*;

const SEEDS: u64 = 4;

/// The outcome from each of several random starts.
fn searches<R>(model: Model<impl Fn() -> R>, given: Choices, jacobian: bool) -> Vec<genjit::Result<Mode>> {
    (0..SEEDS).map(|seed| model.optimize(&given).jacobian(jacobian).seed(seed).run()).collect()
}

#[track_caller]
fn assert_modes(outcomes: Vec<genjit::Result<Mode>>, expected: &[(&str, f64)], tolerance: f64) {
    for mode in outcomes {
        let mode = mode.unwrap();
        let is_near = |&(address, value): &(&str, f64)| (mode.scalar(address).unwrap() / value - 1.0).abs() < tolerance;
        assert!(expected.iter().all(is_near) && mode.on_boundary().is_empty(), "{mode}\nnot {expected:?}");
    }
}

#[test]
fn the_jacobian_moves_the_modes_of_constrained_values() {
    #[gen]
    fn constrained() {
        let rate = sample!("rate", Gamma::new(5.0, 2.0));
        record!("wait", rate.recip());
        sample!("p", Beta::new(4.0, 2.0));
        sample!("w", Dirichlet::new([2.0, 3.0, 6.0]));
        sample!("s", LogNormal::new(1.0, 0.5).non_centered());
        sample!("seen", Normal::new(sample!("u", UniformSphere::new(2)), 1.0));
    }
    let search = |jacobian| searches(constrained(), choices! { "seen": [3.0, 4.0] }, jacobian);
    let plain = [("rate", 2.0), ("wait", 0.5), ("p", 0.75), ("w[2]", 5.0 / 8.0), ("s", 0.75f64.exp()), ("u[0]", 0.6)];
    assert_modes(search(false), &plain, 1e-7);
    let moved = [("rate", 2.5), ("p", 4.0 / 6.0), ("w[2]", 6.0 / 11.0), ("s", 1f64.exp()), ("u[0]", 0.6)];
    assert_modes(search(true), &moved, 1e-7);
}

#[gen]
pub fn least_squares(x: &[f64]) {
    let (a, b) = (sample!("a", Flat::new()), sample!("b", Flat::new()));
    sample!("y", Normal::new(a + b * x, sample!("sigma", Flat::positive())));
}

/// The intercept, the slope and the sum of squared residuals of `Y` on `X`.
pub fn ordinary_fit() -> [f64; 3] {
    let [x, y] = [X, Y].map(|values| values.iter().sum::<f64>() / 6.0);
    let b = (0..6).map(|i| (X[i] - x) * Y[i]).sum::<f64>() / X.iter().map(|own| (own - x).powi(2)).sum::<f64>();
    [y - b * x, b, (0..6).map(|i| (Y[i] - y - b * (X[i] - x)).powi(2)).sum()]
}

#[test]
fn flat_priors_give_the_maximum_likelihood_whatever_the_units_and_the_origin() {
    let [a, b, squares] = ordinary_fit();
    let sigma = (squares / 6.0).sqrt();
    for (x_unit, origin, y_unit) in [(1.0, 0.0, 1.0), (1e-8, 0.0, 1e7), (1e9, 0.0, 1e-6), (1.0, 1e5, 1e3)] {
        let (x, y) = (X.map(|x| (x + origin) * x_unit), Y.map(|y| y * y_unit));
        let expected = [("a", (a - b * origin) * y_unit), ("b", b * y_unit / x_unit), ("sigma", sigma * y_unit)];
        assert_modes(searches(least_squares(&x), choices! { "y": y }, false), &expected, 1e-5);
    }
    let mode = least_squares(&X).optimize(choices! { "y": Y }).run().unwrap();
    assert_near(mode.log_density(), (0..6).map(|i| ln_normal(Y[i], a + b * X[i], sigma)).sum(), 1e-12);
    assert!(infer!(least_squares(&X), given = { "y": Y }, start = mode.choices(), draws = 5, progress = false).is_ok());
}

#[test]
fn a_thousand_parameters_span_twelve_orders_of_magnitude() {
    #[gen]
    fn spread(scales: &[f64]) {
        sample!("x", StudentT::new(5.0, 3.0 * Real::from(scales), scales));
    }
    let scales: Vec<f64> = (0..1000).map(|k| 10f64.powf(f64::from(k) * 0.012 - 6.0)).collect();
    let found = spread(&scales).optimize(choices! {}).run().unwrap().get("x").unwrap();
    found.iter().zip(&scales).for_each(|(x, scale)| assert_near(x / scale, 3.0, 1e-4));
}

#[gen]
pub fn surface(height: &(dyn Fn(Real, Real) -> Real + Sync)) {
    factor!("height", height(sample!("x", Flat::new()), sample!("y", Flat::new())));
}

#[test]
fn curved_valleys_regions_without_density_and_corners_are_crossed() {
    let rosenbrock = |x: Real, y: Real| -1e4 * (y - x * x).powi(2) - (1.5 - x).powi(2);
    assert_modes(searches(surface(&rosenbrock), choices! {}, false), &[("x", 1.5), ("y", 2.25)], 1e-6);
    let fenced = |x: Real, y: Real| 1e-3 * (1.0 - x * x - y * y).ln() + 3.0 * x + 4.0 * y;
    let radius = (1.0f64 + 4e-8).sqrt() - 2e-4;
    assert_modes(searches(surface(&fenced), choices! {}, false), &[("x", 0.6 * radius), ("y", 0.8 * radius)], 1e-6);
    let lasso = |x: Real, y: Real| -3.0 * (x - 1.0).abs() - 0.5 * (x - 2.0).powi(2) - (y - x - 4.0).powi(2);
    assert_modes(searches(surface(&lasso), choices! {}, false), &[("x", 1.0), ("y", 5.0)], 2e-3);
}

#[test]
fn a_saddle_and_a_plateau_are_left() {
    let saddle = |x: Real, y: Real| 3.0 * x * y - x * x - y * y - (x + y).powi(4) / 32.0;
    let mode = surface(&saddle).optimize(choices! {}).start(choices! { "x": 0.0, "y": 0.0 }).run().unwrap();
    assert_near(mode.scalar("x").unwrap() * mode.scalar("y").unwrap(), 1.0, 1e-7);

    let mode = shrunk().optimize(choices! { "y": 3.0 }).start(choices! { "tau": 1e-40 }).run().unwrap();
    assert_near(mode.scalar("tau").unwrap(), 3.0, 1e-7);
}

/// At the mode the effects are z = τy/(1 + τ²), and (1 + τ²)² = Σy².
#[test]
fn the_scale_of_many_effects_is_not_stranded_at_zero() {
    #[gen]
    fn effects(count: usize) {
        let tau = sample!("tau", HalfNormal::new(1.0));
        sample!("y", Normal::new(tau * sample!("z", Normal::new(0.0, 1.0).iid(count)), 1.0));
    }
    let y: Vec<f64> = (0..600).map(|k| f64::from(k).sin()).collect();
    let (model, start) = (effects(600), choices! { "tau": 1e-30, "z": vec![0.0; 600] });
    let outcomes = (0..SEEDS).map(|seed| model.optimize(choices! { "y": y }).start(&start).seed(seed).run()).collect();
    assert_modes(outcomes, &[("tau", (y.iter().map(|y| y * y).sum::<f64>().sqrt() - 1.0).sqrt())], 1e-6);
}

#[gen]
fn shrunk() {
    sample!("y", Normal::new(sample!("tau", Flat::positive()), 1.0));
}

#[test]
fn a_mode_at_an_end_of_the_support_is_marked() {
    for mode in searches(shrunk(), choices! { "y": -3.0 }, false) {
        let mode = mode.unwrap();
        assert!(mode.scalar("tau").unwrap() < 1e-9 && mode.on_boundary() == ["tau"], "{mode}");
    }
}

#[test]
fn a_funnel_has_no_mode() {
    #[gen]
    fn schools(sigma: &[f64], is_centered: bool) {
        let (mu, tau) = (sample!("mu", Normal::new(0.0, 5.0)), sample!("tau", HalfCauchy::new(5.0)));
        let effects = Normal::new(mu, tau).iid(8);
        let theta = if is_centered { sample!("theta", effects) } else { sample!("theta", effects.non_centered()) };
        sample!("y", Normal::new(theta, sigma));
    }
    let sigma = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let search = |is_centered, jacobian| {
        searches(
            schools(&sigma, is_centered),
            choices! { "y": [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0] },
            jacobian,
        )
    };
    for outcome in [search(true, false), search(true, true), search(false, false)].into_iter().flatten() {
        assert_refused(outcome, ErrorKind::Unsupported, "tau", &["there is no mode", "funnel"]);
    }
    assert!(search(false, true).iter().all(Result::is_ok));
}

#[test]
fn densities_that_never_fall_have_no_mode() {
    #[gen]
    fn separated() {
        let (b, other) = (sample!("b", Flat::new()), sample!("other", Normal::new(0.0, 1.0)));
        sample!("y", Bernoulli::logit(b * [-2.0, -1.0, 1.0, 3.0]));
        sample!("z", Normal::new(other, 1.0));
    }
    for outcome in searches(separated(), choices! { "y": [0, 0, 1, 1], "z": 1.0 }, false) {
        assert_refused(outcome, ErrorKind::Unsupported, "b", &["no single mode"]);
    }
    for outcome in searches(surface(&|x, y| y - x * x), choices! {}, false) {
        assert_refused(outcome, ErrorKind::Unsupported, "y", &["there is no mode"]);
    }
    for outcome in searches(surface(&|x, y| -(x + y - 1.0).powi(2)), choices! {}, false) {
        assert_refused(outcome, ErrorKind::Unsupported, "x", &["no single mode", "`x`, `y`"]);
    }
    for outcome in searches(least_squares(&X), choices! { "y": X }, false) {
        assert_refused(outcome, ErrorKind::Unsupported, "sigma", &["there is no mode"]);
    }
}

#[test]
fn an_edge_and_bad_requests_are_explained() {
    #[gen]
    fn tanks() {
        sample!("serial", Uniform::new(0.0, sample!("count", Flat::positive())).iid(2));
    }
    let outcome = tanks().optimize(choices! { "serial": [1.0, 3.0] }).run();
    assert_refused(outcome, ErrorKind::Unsupported, "count", &["at which it ends", "`serial[1]`"]);

    let model = least_squares(&X);
    let start = || model.optimize(choices! { "y": Y });
    assert_refused(start().max_iterations(2).run(), ErrorKind::Limit, None, &["in 2 iterations"]);
    assert_refused(start().max_iterations(0).run(), ErrorKind::Setting, None, &["max_iterations"]);
    assert_refused(start().start(choices! { "sigma": -1.0 }).run(), ErrorKind::Start, "sigma", &["-1"]);
    assert_refused(model.optimize(choices! { "why": Y }).run(), ErrorKind::Address, "why", &["no such address"]);
    let nothing = shrunk().optimize(choices! { "tau": 1.0, "y": 1.0 }).run();
    assert_refused(nothing, ErrorKind::Unsupported, None, &["nothing to optimise"]);
}
