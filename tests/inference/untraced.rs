//! Calls whose choices no trace holds.

use genjit::prelude::*;
use genjit::ErrorKind;

use crate::common::{assert_close, assert_error, assert_moments, ln_normal, long_fit, rng};

#[gen]
fn jitter(x: Real) -> Real {
    record!("inner", sample!("x", Normal::new(x, 1.0)))
}

#[gen]
fn blurred() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    let seen = untraced!(jitter(x));
    record!("seen", seen);
    sample!("y", Normal::new(seen, 1.0));
}

#[test]
fn weights_use_the_draw_of_each_run() {
    let (model, mut rng) = (blurred().compile().unwrap(), rng());
    let likelihood = |trace: &Trace| ln_normal(2.0, trace.scalar("seen").unwrap(), 1.0);
    let (old, weight) = model.generate(&choices! { "y": 2.0 }, &mut rng).unwrap();
    assert_eq!(old.choices().addresses(), ["x", "y"]);
    assert_close(weight, likelihood(&old));
    assert_close(old.score(), weight + ln_normal(old.scalar("x").unwrap(), 0.0, 1.0));
    let (new, weight) = model.regenerate(&old, &select![], &mut rng).unwrap();
    assert_ne!(new.scalar("seen"), old.scalar("seen"));
    assert_close(weight, likelihood(&new) - likelihood(&old));

    let saved = serde_json::from_str(&serde_json::to_string(&new).unwrap()).unwrap();
    assert_eq!(model.restore(&saved).unwrap().score(), new.score());
    let graph = model.graph();
    assert_eq!((graph.sites().len(), graph.get("y").unwrap().parents().collect()), (3, vec!["x"]));
}

#[gen]
fn elsewhere(case: u8) -> Real {
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(x, 1.0));
    let noise = untraced!(jitter(Real::from(0.0)));
    match case {
        0 => factor!("random", noise),
        1 => {
            if noise > 0.0 {
                sample!("maybe", Normal::new(0.0, 1.0));
            }
        }
        2 => {
            record!("kept", noise);
        }
        _ => {}
    }
    untraced!(jitter(x)) + noise
}

#[test]
fn a_random_density_is_refused() {
    let given = choices! { "x": 0.0, "y": 2.0 };
    let refusals =
        |model: CompiledModel, fit: genjit::Result<Fit>| [model.assess(&given).unwrap_err(), fit.unwrap_err()];
    for error in refusals(blurred().compile().unwrap(), infer!(blurred(), given = { "y": 2.0 })) {
        assert_error(error, ErrorKind::Unsupported, "y", "let seen =", &["density", "untraced!"]);
    }
    for (case, address) in [(0, "random"), (1, "maybe")] {
        for error in refusals(elsewhere(case).compile().unwrap(), infer!(elsewhere(case))) {
            assert_error(error, ErrorKind::Unsupported, address, "let noise =", &["density"]);
        }
    }
    assert_error(infer!(elsewhere(2)).unwrap_err(), ErrorKind::Unsupported, "kept", "let noise =", &["value"]);
    assert_close(elsewhere(2).compile().unwrap().assess(&given).unwrap(), 2.0 * ln_normal(0.0, 0.0, 1.0) - 2.0);
}

#[test]
fn a_result_that_reaches_no_site_is_harmless() {
    assert_moments(&long_fit(elsewhere(3), choices! { "y": 2.0 }).summary(), "x", (1.0, 0.5));
}

#[gen]
fn tails() -> Int {
    let mut count = 0;
    while sample!("tail", Bernoulli::new(0.5)) {
        count += 1;
    }
    count
}

#[gen]
fn differences(n: usize) {
    for _ in 0..n {
        record!("d", untraced!(tails()) - untraced!(tails()));
    }
}

/// Each count is geometric with variance 2 and fourth central moment 38, so d has E d² = 4 and E d⁴ = 100.
#[test]
fn calls_and_iterations_draw_independently_with_no_stated_maximum() {
    const N: usize = 10_000;
    let d = differences(N).compile().unwrap().simulate(&mut rng()).unwrap().get("d").unwrap();
    let square = d.iter().map(|d| d * d).sum::<f64>() / N as f64;
    assert!((square - 4.0).abs() < 4.0 * (84.0 / N as f64).sqrt(), "{square}");
    assert!(d.sum().abs() < 4.0 * (4.0 * N as f64).sqrt());
}

#[gen]
fn weighted() {
    factor!("lost", 1.0);
}

#[gen]
fn hiding() {
    untraced!(weighted());
}

#[test]
fn a_factor_cannot_be_untraced() {
    let error = hiding().compile().unwrap_err();
    assert!(error.to_string().contains("would lose this factor"), "{error}");
}
