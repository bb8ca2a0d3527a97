//! Models whose choices appear and vanish.

use genjit::prelude::*;
use genjit::Undefined;

use super::{assert_mean, fit, signal};
use crate::common::{assert_moments, ln_normal};

/// P(present | y = 1.5), from mpmath.
const PRESENT: f64 = 0.46720429071937;

/// Proposes the level itself, far from its prior.
#[gen]
fn flip(current: Current) {
    if sample!("present", Bernoulli::new(if current.bool("present") { 0.3 } else { 0.9 })) {
        sample!("level", Normal::new(1.0, 1.5));
    }
}

/// Leaves a new level to the model.
#[gen]
fn toss(current: Current) {
    sample!("present", Bernoulli::new(if current.has("level") { 0.3 } else { 0.9 }));
}

/// From a low level there is no way back to having none.
#[gen]
fn reluctant(current: Current) {
    if current.has("level") & (current.real("level") < 1.5) {
        sample!("level", Normal::new(1.0, 1.0));
    } else {
        sample!("present", Bernoulli::new(0.5));
    }
}

#[test]
fn a_choice_comes_and_goes_with_the_right_probability() {
    let (jump, level) = (|| Resimulate::new(select!["present"]), || select!["level"]);
    let samplers = [
        Resimulate::new(Selection::all()).into(),
        jump().then(Nuts::new()),
        jump().then(RandomWalk::new(level())),
        jump().then(Resimulate::new(level()).sweep()),
        Propose::new(flip).into(),
        Propose::new(reluctant).then(Nuts::new()),
        Propose::new(toss).then(RandomWalk::new(level()).sweep()),
    ];
    for sampler in samplers {
        let fit = fit(&signal(), choices! { "y": 1.5 }, sampler);
        let summary = fit.summary();
        assert_mean(&summary, "present", PRESENT);
        let (present, level) = (fit.draws("present").unwrap(), fit.draws("level").unwrap());
        assert!(present.iter().zip(&level).all(|(&present, level)| (present == 0.0) == level.is_nan()));

        // Given its presence the level is N(1.75, 1/2). Means of whole stretches of chain give the error.
        let means: Vec<f64> = level
            .as_slice()
            .unwrap()
            .chunks(1000)
            .map(|part| {
                let seen: Vec<f64> = part.iter().copied().filter(|x| !x.is_nan()).collect();
                seen.iter().sum::<f64>() / seen.len() as f64
            })
            .collect();
        let error = ndarray::aview1(&means).std(1.0) / (means.len() as f64).sqrt();
        let row = summary.get("level").unwrap();
        assert!(error < 0.02 && (row.mean() - 1.75).abs() < 5.0 * error, "{summary}");
        assert!(row.why_undefined() == [Undefined::Absent] && summary.max_r_hat() < 1.01, "{summary}");
    }
}

#[gen]
fn summands() {
    let count = sample!("count", DiscreteUniform::new(0, 5));
    let mut total = 0.0;
    #[max(5)]
    for _ in 0..count {
        total += sample!("x", Normal::new(1.0, 0.5));
    }
    record!("total", total);
    sample!("y", Normal::new(total, 1.0));
}

#[test]
fn the_number_of_choices_has_its_posterior() {
    // Given k, the total is N(k, k/4).
    let weight = |k: f64| ln_normal(2.2, k, (1.0 + k / 4.0).sqrt()).exp();
    let expect = |f: &dyn Fn(f64) -> f64| {
        (0..6).map(f64::from).map(|k| weight(k) * f(k)).sum::<f64>() / (0..6).map(f64::from).map(weight).sum::<f64>()
    };
    let (mean, variance) = (|k: f64| k + (2.2 - k) * k / (4.0 + k), |k: f64| k / (4.0 + k));
    let (count, total) = (expect(&|k| k), expect(&mean));
    let samplers = [
        Resimulate::new(select!["count"]).then(Nuts::new()),
        RandomWalk::new(select!["count"]).then(Hmc::steps(3).metric(Metric::dense())),
        Resimulate::new(select!["count"]).then(RandomWalk::new(select!["x"]).sweep()),
    ];
    for sampler in samplers {
        let summary = fit(&summands(), choices! { "y": 2.2 }, sampler).summary();
        assert_moments(&summary, "count", (count, expect(&|k| k * k) - count * count));
        assert_moments(&summary, "total", (total, expect(&|k| variance(k) + mean(k).powi(2)) - total * total));
    }
}

#[gen]
fn gated() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    record!("positive", x > 0.0);
    let mean = if x > 0.0 { sample!("z", Normal::new(0.0, 2.0)) } else { 0.0 };
    sample!("y", Normal::new(mean, 1.0));
}

#[test]
fn a_walk_may_cross_into_other_structure() {
    let (with, without) = (ln_normal(2.0, 0.0, 5f64.sqrt()).exp(), ln_normal(2.0, 0.0, 1.0).exp());
    let sampler = RandomWalk::new(select!["x"]).then(Nuts::new().on(select!["z"]));
    assert_mean(&fit(&gated(), choices! { "y": 2.0 }, sampler).summary(), "positive", with / (with + without));
}
