//! Truncation, censoring, extra zeros, and distributions as functions.

use std::f64::consts::{E, PI};

use genjit::dist::{Custom, Values};
use genjit::prelude::*;
use genjit::ErrorKind;

use crate::common::{assert_close, assert_error, assert_moments, beta, draws, long_fit, rng};

const INF: f64 = f64::INFINITY;

/// The log density of a model with one latent, and its slope.
fn evaluate<R>(model: Model<impl Fn() -> R>, given: Choices, at: f64) -> [f64; 2] {
    let mut slope = [0.0];
    let value = model.log_density(&given).unwrap().evaluate(&[at], &mut slope).unwrap();
    [value, slope[0]]
}

#[gen]
fn window(lower: f64, upper: f64) {
    let mean = sample!("mean", Flat::new());
    sample!("x", Normal::new(mean, 1.0).truncate(lower, upper));
}

#[gen]
fn beyond(bound: f64) {
    let mean = sample!("mean", Flat::new());
    factor!("tail", Normal::new(mean, 1.0).log_ccdf(bound));
}

#[test]
fn far_tails_keep_their_digits() {
    for (lower, upper, sign) in [(50.0, 51.0, 1.0), (-51.0, -50.0, -1.0)] {
        let [value, slope] = evaluate(window(lower, upper), choices! { "x": sign * 50.5 }, 0.0);
        assert_close(value, -21.2125773937848);
        assert_close(slope, sign * 0.48001596809436);
    }
    assert_close(evaluate(beyond(50.0), choices! {}, 0.0)[0], -1254.83136113942);
}

#[gen]
fn cut(lower: &[f64], upper: &[f64]) {
    sample!("sides", Normal::new(0.0, 1.0).truncate(lower, upper));
    let start = sample!("start", Uniform::new(0.0, 2.0));
    sample!("wait", Exponential::new(1.0).truncate(start, INF));
    sample!("pair", Exponential::new(1.0).truncate(1.0, INF).iid(2).ordered());
}

#[test]
fn truncated_latents_follow_open_and_moving_bounds() {
    let fit = long_fit(cut(&[0.0, -INF, -INF], &[INF, 0.0, INF]), choices! {});
    assert!(draws(&fit, "start").into_iter().zip(draws(&fit, "wait")).all(|(start, wait)| start < wait));
    let (summary, half) = (fit.summary(), (2.0 / PI).sqrt());
    assert_moments(&summary, "sides[0]", (half, 1.0 - 2.0 / PI));
    assert_moments(&summary, "sides[1]", (-half, 1.0 - 2.0 / PI));
    assert_moments(&summary, "sides[2]", (0.0, 1.0));
    // Without the normalising constant, the start would be drawn towards 0.
    assert_moments(&summary, "start", (1.0, 1.0 / 3.0));
    assert_moments(&summary, "wait", (2.0, 4.0 / 3.0));
    assert_moments(&summary, "pair[0]", (1.5, 0.25));
    assert_moments(&summary, "pair[1]", (2.5, 1.25));
}

#[gen]
fn standardised(lower: &[f64]) {
    let scale = sample!("scale", Uniform::new(1.0, 2.0));
    sample!("z", Normal::new(0.0, 1.0).truncate(Real::from(lower) / scale, INF));
}

#[test]
fn a_bound_stays_open_through_arithmetic() {
    let summary = long_fit(standardised(&[0.0, -INF]), choices! {}).summary();
    assert_moments(&summary, "scale", (1.5, 1.0 / 12.0));
    assert_moments(&summary, "z[0]", ((2.0 / PI).sqrt(), 1.0 - 2.0 / PI));
    assert_moments(&summary, "z[1]", (0.0, 1.0));
}

#[gen]
fn rare_counts() {
    let ln_rate = sample!("ln_rate", Flat::new());
    let either = Mixture::new([0.3, 0.7], [Poisson::log(ln_rate), Poisson::log(ln_rate - 0.3)]);
    sample!("y", either.truncate(1, INF));
}

#[test]
fn a_mixture_of_rare_counts_is_one_if_it_is_not_zero() {
    evaluate(rare_counts(), choices! { "y": 1 }, -36.0).into_iter().for_each(|found| assert_close(found, 0.0));
}

#[gen]
fn lifetimes(is_censored: &[bool], bounds: &[f64]) {
    let rate = sample!("rate", Gamma::new(2.0, 1.0));
    sample!("time", Weibull::new(1.0, 1.0 / rate).censor_right(is_censored, bounds));
    let dry = sample!("dry", Beta::new(1.0, 1.0));
    sample!("rain", LogNormal::new(0.0, 1.0).hurdle(dry).iid(3));
    let idle = sample!("idle", Beta::new(1.0, 1.0));
    sample!("catch", Poisson::new(1.0).zero_inflated(idle).iid(2));
}

#[test]
fn censored_times_and_extra_zeros_give_their_closed_forms() {
    let given = choices! { "time": [0.5, 2.0, 1.5, 3.0], "rain": [0.0, 1.2, 0.0], "catch": [0, 2] };
    // A bound that is not flagged is ignored.
    let summary = long_fit(lifetimes(&[false, true, false, true], &[0.1, 2.0, -1.0, 3.0]), given).summary();
    // Two events in a total time of 7 give Gamma(4, 8).
    assert_moments(&summary, "rate", (0.5, 4.0 / 64.0));
    assert_moments(&summary, "dry", beta(3.0, 2.0));
    // The likelihood z(1 − z) + (1 − z)²/e mixes Beta(2, 2) and Beta(1, 3).
    let weight = E / (E + 2.0);
    let (mean, square) = (0.5 * weight + 0.25 * (1.0 - weight), 0.3 * weight + 0.1 * (1.0 - weight));
    assert_moments(&summary, "idle", (mean, square - mean * mean));
}

#[gen]
fn mistaken(case: usize) {
    let mean = sample!("mean", Normal::new(0.0, 1.0));
    if case == 0 {
        sample!("y", Normal::new(mean, 1.0).truncate(0.0, 2.0).iid(2));
    } else if case == 1 {
        sample!("y", Normal::new(mean, 1.0).truncate(2.0, 1.0).iid(2));
    } else if case == 2 {
        sample!("y", Normal::new(mean, 1.0).censor_right([true, true], [1.0, 2.5]));
    } else if case == 3 {
        sample!("y", Exponential::new(1.0).truncate(-3.0, -1.0).iid(2));
    } else if case == 4 {
        sample!("y", Dirichlet::new([1.0; 2]).truncate(0.0, 0.5));
    } else {
        sample!("y", Normal::new([0.0; 2], 1.0).censor([0.0; 3], 9.0));
    }
}

#[test]
fn mistakes_name_the_site_and_the_line() {
    let error = |case| infer!(mistaken(case), given = { "y": [1.0, 3.0] }, seed = 1).unwrap_err();
    assert_error(error(0), ErrorKind::Data, "y[1]", "truncate(0.0, 2.0)", &["3.0", "between 0.0 and 2.0"]);
    assert_error(error(1), ErrorKind::Parameter, "y", "truncate(2.0, 1.0)", &["must ascend, but are 2.0 and 1.0"]);
    assert_error(error(2), ErrorKind::Data, "y[1]", "[true, true]", &["3.0", "at most 2.5"]);
    assert_error(error(3), ErrorKind::Parameter, "y", "truncate(-3.0, -1.0)", &["no probability between"]);
    assert_error(error(4), ErrorKind::Shape, "y", "Dirichlet::new", &["`.truncate` needs a distribution over single"]);
    assert_error(error(5), ErrorKind::Shape, "y", "censor([0.0; 3]", &["[2] and [3]"]);
}

#[gen]
fn rainfall() {
    sample!("amount", Gamma::new(2.0, 1.0).hurdle(0.25).iid(4000));
}

#[test]
fn a_latent_with_a_point_mass_is_simulated_but_refused_by_nuts() {
    let trace = rainfall().compile().unwrap().simulate(&mut rng()).unwrap();
    let zeros = trace.get("amount").unwrap().iter().filter(|&&amount| amount == 0.0).count() as f64;
    assert!((zeros - 1000.0).abs() < 5.0 * 750f64.sqrt(), "{zeros}");
    let error = infer!(rainfall(), seed = 1).unwrap_err();
    assert!(!error.to_string().contains("discrete"), "{error}");
    assert_error(error, ErrorKind::Unsupported, "amount", "hurdle(0.25)", &["point masses", "`Resimulate`"]);
}

/// P(X ≤ x) = x², from 0 to 1.
#[derive(Clone)]
struct Ramp {
    has_tails: bool,
}

impl Custom for Ramp {
    type Value = Real;

    fn support(&self) -> Values {
        Values::Between(0.0.into(), 1.0.into())
    }

    fn log_density(&self, x: Real) -> Real {
        (2.0 * x).ln()
    }

    fn log_tails(&self, x: Real) -> Option<(Real, Real)> {
        self.has_tails.then(|| (2.0 * x.ln(), (-x * x).ln_1p()))
    }
}

#[gen]
fn ramps(has_tails: bool) {
    let short = Ramp { has_tails }.truncate(-INF, 0.5);
    sample!("x", short.iid(4000));
    record!("cdf", short.cdf([-1.0, 0.25, 0.75]));
    record!("density", short.log_prob([0.25, 0.75]).exp());
}

#[test]
fn a_users_distribution_with_tails_can_be_truncated_and_drawn() {
    let trace = ramps(true).compile().unwrap().simulate(&mut rng()).unwrap();
    // It is half a Beta(2, 1) variate.
    assert!((trace.get("x").unwrap().mean().unwrap() - 1.0 / 3.0).abs() < 5.0 * (1.0 / 72.0 / 4000f64).sqrt());
    let found = [trace.get("cdf").unwrap(), trace.get("density").unwrap()];
    found.iter().flatten().zip([0.0, 0.25, 1.0, 2.0, 0.0]).for_each(|(&found, expected)| assert_close(found, expected));
    let error = ramps(false).compile().err().unwrap();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("Ramp has no CDF"), "{error}");
}

#[gen]
fn weighted() {
    let weight = sample!("weight", Flat::new());
    factor!("y", Mixture::new([weight, 1.0 - weight], [Uniform::new(0.0, 1.0), Uniform::new(0.0, 4.0)]).log_prob(0.5));
}

#[test]
fn a_density_as_a_function_has_the_slope_of_a_weight_of_zero() {
    // The density is w + (1 − w)/4.
    let [value, slope] = evaluate(weighted(), choices! {}, 0.0);
    assert_close(value, 0.25f64.ln());
    assert_close(slope, 3.0);
}
