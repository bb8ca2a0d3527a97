//! Observations with gaps, dropped or imputed.

use genjit::prelude::*;
use genjit::ErrorKind::{Data, Unsupported};

use crate::common::*;

const Y: [f64; 3] = [1.0, f64::NAN, 4.0];

#[gen]
fn readings(in_loop: bool) {
    let mu = sample!("mu", Flat::new());
    if in_loop {
        for _ in 0..3 {
            sample!("y", Normal::new(mu, 1.0));
        }
    } else {
        sample!("y", Normal::new(mu, 1.0).iid(3));
    }
}

#[test]
fn a_dropped_entry_adds_nothing() {
    for in_loop in [false, true] {
        for given in [
            choices! { "y": Missing::dropped(Y) },
            choices! { "y": Missing::dropped(vec![Some(1.0), None, Some(4.0)]) },
            choices! { "y[0]": 1.0, "y[1]": Missing::dropped(f64::NAN), "y[2]": 4.0 },
        ] {
            let (mut density, mut slope) = (readings(in_loop).log_density(&given).unwrap(), [0.0]);
            assert_close(density.evaluate(&[2.0], &mut slope).unwrap(), -4.33787706640935);
            assert_close(slope[0], 1.0);
        }
        let given = choices! { "mu": 2.0, "y": Missing::dropped(Y) };
        assert_close(readings(in_loop).compile().unwrap().generate(&given, &mut rng()).unwrap().1, -4.33787706640935);
    }
}

#[test]
fn an_unmarked_gap_is_an_error_that_names_it() {
    for given in [choices! { "y": Y }, choices! { "y": [Some(1), None, Some(4)] }] {
        let error = infer!(readings(false), given = given).unwrap_err();
        assert_error(error, Data, "y[1]", "1.0).iid(3)", &["NaN", "Missing::dropped", "Missing::imputed"]);
    }
    let error = infer!(readings(false), given = { "y": Y.map(Missing::imputed) }).unwrap_err();
    assert_error(error, Data, "y", "1.0).iid(3)", &["around the whole value"]);
    let error = infer!(readings(false), given = { "y": Missing::imputed([Some(i64::MAX), None, None]) }).unwrap_err();
    assert_error(error, Data, "y", "1.0).iid(3)", &["past 2⁵³"]);
}

#[test]
fn an_imputed_entry_has_the_predictive_distribution() {
    let fit = long_fit(readings(true), choices! { "y": Missing::imputed(Y) });
    assert_moments(&fit.summary(), "mu", (2.5, 0.5));
    assert_moments(&fit.summary(), "y[1]", (2.5, 1.5));
    assert!(draws(&fit, "y[0]").iter().all(|y| y.is_nan()));
}

#[gen]
fn autoregression() {
    let mut last = 0.0;
    for _ in 0..3 {
        last = sample!("y", Normal::new(last, 2.0));
    }
}

#[test]
fn an_entry_that_is_used_can_only_be_imputed() {
    assert_moments(&long_fit(autoregression(), choices! { "y": Missing::imputed(Y) }).summary(), "y[1]", (2.5, 2.0));
    let error = infer!(autoregression(), given = { "y": Missing::dropped(Y) }).unwrap_err();
    assert_error(error, Unsupported, "y[1]", "Normal::new(last", &["`y` at", "Missing::imputed"]);
}

#[gen]
fn flips() {
    let p = sample!("p", Beta::new(1.0, 1.0));
    sample!("heads", Bernoulli::new(p).iid(4));
}

#[test]
fn discrete_gaps() {
    let heads = [Some(true), None, Some(true), Some(false)];
    let error = infer!(flips(), given = { "heads": Missing::imputed(heads) }).unwrap_err();
    assert_error(error, Unsupported, "heads[1]", "Bernoulli::new(p)", &["discrete", "Gibbs", "Missing::dropped"]);

    let run = |given: Choices, sampler: Sampler| {
        infer!(flips(), given = given, sampler = sampler, draws = 2500, seed = 1, progress = false).unwrap()
    };
    for sampler in [Nuts::new().into(), RandomWalk::new(select!["p"]).into(), Nuts::new().on(select!["p"]).into()] {
        let fit = run(choices! { "heads": Missing::dropped(heads) }, sampler);
        assert_eq!(fit.addresses(), ["p"]);
        assert_moments(&fit.summary(), "p", beta(3.0, 2.0));
    }
    let fit = run(choices! { "heads": Missing::imputed(heads) }, Nuts::new().then(Gibbs::new(select!["heads"])));
    assert_moments(&fit.summary(), "p", beta(3.0, 2.0));
    assert_moments(&fit.summary(), "heads[1]", (0.6, 0.24));
}

#[test]
fn a_dropped_entry_puts_no_bound_on_the_latents() {
    #[gen]
    fn bounded() {
        let top = sample!("top", Flat::new());
        sample!("y", Uniform::new(Real::from([0.0, 2.0]), top + [0.0, 2.0]));
    }
    for (y, expected) in [([Some(0.5), None], -(0.75f64.ln())), ([None, None], 0.0)] {
        let mut density = bounded().log_density(&choices! { "y": Missing::dropped(y) }).unwrap();
        assert_close(density.evaluate(&[0.75], &mut [0.0]).unwrap(), expected);
    }
}

#[test]
fn a_vector_is_missing_whole_or_not_at_all() {
    #[gen]
    fn shares() {
        let a = sample!("a", Flat::new());
        sample!("p", Dirichlet::new(a * Real::ones(2)).iid(2));
    }
    let gap = f64::NAN;
    let mut density = shares().log_density(&choices! { "p": Missing::dropped([[gap, gap], [0.25, 0.75]]) }).unwrap();
    assert_close(density.evaluate(&[2.0], &mut [0.0]).unwrap(), (6.0f64 * 0.25 * 0.75).ln());
    let error = shares().log_density(&choices! { "p": Missing::imputed([[0.5, 0.5], [0.25, gap]]) }).unwrap_err();
    assert_error(error, Unsupported, "p[1,1]", "Dirichlet::new", &["shape [2]", "whole or not at all"]);
}
