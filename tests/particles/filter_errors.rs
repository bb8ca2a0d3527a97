//! What a particle filter refuses, and that it goes on afterwards.

use genjit::prelude::*;
use genjit::{Error, ErrorKind};

use crate::common::{assert_error, rng};

#[gen]
fn first() -> Real {
    sample!("x", Uniform::new(0.0, 1.0))
}

#[gen]
fn step(previous: Real, (widths, which): (Real, Int)) -> Real {
    let x = sample!("x", Uniform::new(previous, previous + widths[which]));
    sample!("y", Uniform::new(0.0, x));
    x
}

#[track_caller]
fn assert_says(error: Error, kind: ErrorKind, says: &str) {
    assert!(error.kind() == kind && error.to_string().contains(says), "{:?}: {error}", error.kind());
    assert_eq!(error.location().map(|at| at.file()), Some(file!()), "{error}");
}

#[test]
fn a_step_that_fails_changes_nothing() {
    let start = || {
        let builder = ParticleFilter::builder(first(), step).resample_below(1.0).rejuvenate(select!["x"], 2);
        builder.start(&choices! {}, &mut rng()).unwrap()
    };
    let (mut filter, mut untouched, fine, input) = (start(), start(), choices! { "y": 0.75 }, ([1.0, 0.5], 0));
    // Only a step that succeeds fixes the shapes.
    filter.step(([1.0], 0), &choices! { "y": 9.0 }, &mut rng()).unwrap_err();
    for filter in [&mut filter, &mut untouched] {
        filter.step(input, &fine, &mut rng()).unwrap();
    }

    let mut given = |given: Choices| filter.step(input, &given, &mut rng()).unwrap_err();
    assert_says(given(choices! { "y": 9.0 }), ErrorKind::Start, "step 2, the given choices are impossible in all 1000");
    assert_says(given(choices! { "yy": 0.5 }), ErrorKind::Address, "The addresses are `x`, `y` (at");
    assert_says(given(choices! { "argument.0": 0.5 }), ErrorKind::Address, "no such address");
    assert_says(given(choices! { "y": [0.5] }), ErrorKind::Shape, "shape [1]");
    assert_says(given(choices! { "y": f64::NAN }), ErrorKind::Data, "missing");
    let mut with = |widths: &[f64], which: f64| filter.step((widths, which), &fine, &mut rng()).unwrap_err();
    assert_says(with(&[1.0], 0.0), ErrorKind::Shape, "(f64[1], i64), but the first step had (f64[2], i64)");
    assert_says(with(&[1.0, f64::NAN], 0.0), ErrorKind::Data, "NaN is not a number");
    assert_says(with(&[1.0, 1.0], 0.5), ErrorKind::Data, "0.5 is not an integer");
    assert_error(with(&[1.0, 1.0], 2.0), ErrorKind::Index, "x", "widths[which]", &["step 2", "index 2"]);
    assert_error(with(&[-1.0, 1.0], 0.0), ErrorKind::Parameter, "x", "widths[which]", &["step 2"]);
    assert_eq!(filter.mean("z").unwrap_err().kind(), ErrorKind::Address);

    for filter in [&mut filter, &mut untouched] {
        filter.step(input, &fine, &mut rng()).unwrap();
    }
    assert_eq!((filter.steps(), filter.states(), filter.weights()), (2, untouched.states(), untouched.weights()));
    assert_eq!(filter.log_marginal_likelihood(), untouched.log_marginal_likelihood());
}

#[gen]
fn shifted(x: Real, shift: Real) -> Real {
    x + shift
}

#[test]
fn the_state_keeps_its_shape() {
    let mut filter = ParticleFilter::builder(first(), shifted).start(&choices! {}, &mut rng()).unwrap();
    let error = filter.step([1.0, 2.0], &choices! {}, &mut rng()).unwrap_err();
    assert_error(error, ErrorKind::Shape, None, "x + shift", &["the state changes from f64 to f64[2]"]);
    let before = filter.states().remove(0);
    filter.step(1.0, &choices! {}, &mut rng()).unwrap();
    assert_eq!(filter.states()[0], before + 1.0);
}

#[test]
fn settings_are_checked() {
    let builder = || ParticleFilter::builder(first(), shifted);
    for (builder, kind, says) in [
        (builder().particles(0), ErrorKind::Setting, "at least 1 particle"),
        (builder().particles(usize::MAX), ErrorKind::Limit, "8 GiB"),
        (builder().resample_below(50.0), ErrorKind::Setting, "from 0 to 1, not 50"),
        (builder().resample_below(f64::NAN), ErrorKind::Setting, "not NaN"),
        (builder().rejuvenate(select![], 0), ErrorKind::Setting, "moves, not 0"),
    ] {
        assert_says(builder.start(&choices! {}, &mut rng()).unwrap_err(), kind, says);
    }
    let mut filter = builder().rejuvenate(select!["x"], 1).start(&choices! {}, &mut rng()).unwrap();
    assert_says(filter.step(1.0, &choices! {}, &mut rng()).unwrap_err(), ErrorKind::Address, "`x`: in step 1, no such");
}

#[gen]
fn sometimes(x: Real) -> Real {
    if sample!("on", Bernoulli::new(0.5)) {
        sample!("level", Normal::new(x, 1.0));
    }
    sample!("y", Normal::new(x, 1.0));
    x
}

#[gen]
fn guess(name: &str, len: Option<usize>, tilted: bool) {
    match len {
        Some(len) => sample!(name, Normal::new(0.0, 1.0).iid(len)),
        None => sample!(name, Normal::new(0.0, 1.0)),
    };
    if tilted {
        factor!("tilt", 1.0);
    }
}

#[test]
fn a_proposal_must_fit_the_step() {
    for (name, len, tilted, kind, says) in [
        ("levle", None, false, ErrorKind::Address, "did you mean `level`"),
        ("level", Some(2), false, ErrorKind::Shape, "draws f64[2], but the step has f64"),
        ("level", None, true, ErrorKind::Unsupported, "`factor!`"),
        ("level", None, false, ErrorKind::Address, "the step does not reach it"),
        ("y", None, false, ErrorKind::Address, "both observed and proposed"),
    ] {
        let builder = ParticleFilter::builder(first(), |x, ()| sometimes(x));
        let mut filter = builder.proposal(|_, ()| guess(name, len, tilted)).start(&choices! {}, &mut rng()).unwrap();
        assert_says(filter.step((), &choices! { "y": 0.0 }, &mut rng()).unwrap_err(), kind, says);
    }
}

#[gen]
fn clipped() {
    sample!("level", Normal::new(0.0, 1.0).censor(0.0, f64::INFINITY));
}

#[test]
fn a_proposal_with_point_masses_cannot_stand_for_a_density() {
    let builder = ParticleFilter::builder(first(), |x, ()| sometimes(x));
    let mut filter = builder.proposal(|_, ()| clipped()).start(&choices! {}, &mut rng()).unwrap();
    assert_says(filter.step((), &choices! {}, &mut rng()).unwrap_err(), ErrorKind::Unsupported, "point masses");
}

#[test]
fn every_particle_must_reach_an_observation() {
    let mut filter = ParticleFilter::builder(first(), |x, ()| sometimes(x)).start(&choices! {}, &mut rng()).unwrap();
    assert_says(filter.step((), &choices! { "level": 0.0 }, &mut rng()).unwrap_err(), ErrorKind::Address, "not reach");
}
