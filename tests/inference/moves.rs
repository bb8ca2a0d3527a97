//! Weights of `regenerate`, `update` and `project`, against values derived by hand.

use genjit::prelude::*;
use genjit::ErrorKind;

use crate::common::{assert_close, assert_error, labelled, ln_normal, rng, summands, switch};

fn vector(trace: &Trace, address: &str) -> Vec<f64> {
    trace.get(address).unwrap().into_iter().collect()
}

fn started<R>(model: Model<impl Fn() -> R>, given: Choices) -> (CompiledModel, Trace) {
    let model = model.compile().unwrap();
    let (trace, _) = model.generate(&given, &mut rng()).unwrap();
    (model, trace)
}

fn addresses(choices: &Choices) -> Vec<&str> {
    choices.addresses()
}

#[gen]
fn flat() {
    let mu = sample!("mu", Normal::new(0.0, 5.0));
    let z = sample!("z", Normal::new(mu, 1.0).iid(3));
    record!("total", z.sum());
    sample!("y", Normal::new(z, 2.0));
    factor!("tilt", 0.25 * mu);
}

const Z: [f64; 3] = [0.5, 1.5, -1.0];
const Y: [f64; 3] = [1.0, 2.0, 3.0];

fn flat_start() -> (CompiledModel, Trace) {
    started(flat(), choices! { "mu": 1.0, "z": Z, "y": Y })
}

fn ln_z(mu: f64) -> f64 {
    Z.iter().map(|&z| ln_normal(z, mu, 1.0)).sum()
}

#[test]
fn regenerating_a_flat_model() {
    let (model, old) = flat_start();
    let regenerate = |selection| model.regenerate(&old, &selection, &mut rng()).unwrap();
    let (new, weight) = regenerate(select!["mu"]);
    let mu = new.scalar("mu").unwrap();
    assert_ne!(mu, 1.0);
    assert_eq!(vector(&new, "z"), Z);
    assert_close(weight, ln_z(mu) - ln_z(1.0) + 0.25 * (mu - 1.0));
    assert_close(new.score(), model.assess(&new.choices()).unwrap());

    let (new, weight) = regenerate(select!["z[1]"]);
    let z = new.scalar("z[1]").unwrap();
    assert_eq!(vector(&new, "z"), [0.5, z, -1.0]);
    assert_close(new.scalar("total").unwrap(), z - 0.5);
    assert_close(weight, ln_normal(2.0, z, 2.0) - ln_normal(2.0, 1.5, 2.0));

    assert_close(regenerate(select![]).1, 0.0);
    let (new, weight) = regenerate(Selection::all());
    assert_close(weight, 0.25 * (new.scalar("mu").unwrap() - 1.0));
    assert_eq!(regenerate(select!["mu", "z"]).0.to_string(), regenerate(select!["z", "mu", "z[0]"]).0.to_string());
}

#[test]
fn updating_a_flat_model() {
    let (model, old) = flat_start();
    let (new, weight, discarded) = model.update(&old, &choices! { "mu": -2.0, "y[2]": 0.0 }, &mut rng()).unwrap();
    let prior = ln_normal(-2.0, 0.0, 5.0) - ln_normal(1.0, 0.0, 5.0);
    let expected = prior + ln_z(-2.0) - ln_z(1.0) + ln_normal(0.0, -1.0, 2.0) - ln_normal(3.0, -1.0, 2.0) - 0.75;
    assert_close(weight, expected);
    assert_close(new.score() - old.score(), expected);
    assert_eq!(addresses(&discarded), ["mu", "y"]);
    assert_eq!(discarded.get("y[2]").unwrap().sum(), 3.0);
    assert!(discarded.get("y").unwrap()[0].is_nan() && discarded.get("y[0]").is_err() && discarded.get("z").is_err());

    let (back, weight, _) = model.update(&new, &discarded, &mut rng()).unwrap();
    assert_close(weight, -expected);
    assert_eq!(vector(&back, "y"), Y);
}

#[test]
fn projecting_unions_and_complements() {
    let (model, trace) = flat_start();
    let project = |selection| model.project(&trace, &selection).unwrap();
    let (mu, z1) = (ln_normal(1.0, 0.0, 5.0), ln_normal(1.5, 1.0, 1.0));
    let y: f64 = (0..3).map(|j| ln_normal(Y[j], Z[j], 2.0)).sum();
    assert_eq!(project(select![]), 0.0);
    assert_close(project(Selection::all()), mu + ln_z(1.0) + y);
    assert_close(project(select!["mu"] | select!["z[1]", "mu"]), mu + z1);
    assert_close(project(!select!["y", "z[1]"]), mu + ln_z(1.0) - z1);
    let nested = select!["z[1]"] | !(select!["z"] | !select!["mu", "z"]);
    assert_eq!(format!("{nested:?}"), r#""z[1]" | !("z" | !("mu" | "z"))"#);
    assert_close(project(nested), z1 + mu);
}

#[gen]
fn step(mean: Real) -> Real {
    sample!("x", Normal::new(mean, 1.0))
}

#[gen]
fn two_steps(start: Real) -> Real {
    let a = sample!("a", step(start));
    sample!("ab", step(a))
}

#[gen]
fn nested() {
    let start = sample!("start", Normal::new(0.0, 1.0));
    let end = sample!("walk", two_steps(start));
    sample!("y", Normal::new(end, 2.0));
}

#[test]
fn a_nested_call_counts_whether_or_not_it_is_selected() {
    let (model, old) = started(nested(), choices! { "start": 0.5, "walk/a/x": 1.0, "walk/ab/x": 1.5, "y": 3.0 });
    let moved = |selection, address| {
        let (new, weight) = model.regenerate(&old, &selection, &mut rng()).unwrap();
        (new.scalar(address).unwrap(), weight)
    };
    let (start, weight) = moved(select!["start"], "start");
    assert_close(weight, ln_normal(1.0, start, 1.0) - ln_normal(1.0, 0.5, 1.0));
    let (a, weight) = moved(select!["walk/a"], "walk/a/x");
    assert_close(weight, ln_normal(1.5, a, 1.0) - ln_normal(1.5, 1.0, 1.0));
    let (end, weight) = moved(select!["walk"], "walk/ab/x");
    assert_close(weight, ln_normal(3.0, end, 2.0) - ln_normal(3.0, 1.5, 2.0));
    assert_close(model.project(&old, &select!["walk"]).unwrap(), 2.0 * ln_normal(0.5, 0.0, 1.0));
    let (_, weight, discarded) = model.update(&old, &choices! { "walk/a/x": 0.5 }, &mut rng()).unwrap();
    assert_close(weight, 0.25 - 0.5);
    assert_eq!(addresses(&discarded), ["walk/a/x"]);
}

#[gen]
fn walk(rolled: bool) {
    let mut x = 0.0;
    if rolled {
        for _ in 0..6 {
            x = sample!("t", step(x));
        }
    } else {
        for _ in unroll(0..6) {
            x = sample!("t", step(x));
        }
    }
}

#[test]
fn rolled_and_unrolled_loops() {
    for rolled in [true, false] {
        let (model, old) = started(walk(rolled), choices! { "t/x": [0.0, 1.0, 3.0, 6.0, 10.0, 15.0] });
        let (new, weight) = model.regenerate(&old, &select!["t[2]", "t/x[5]"], &mut rng()).unwrap();
        let x = vector(&new, "t/x");
        assert_eq!([x[0], x[1], x[3], x[4]], [0.0, 1.0, 6.0, 10.0]);
        assert!(x[2] != 3.0 && x[5] != 15.0);
        assert_close(weight, ln_normal(6.0, x[2], 1.0) - ln_normal(6.0, 3.0, 1.0));
        assert_close(model.update(&old, &choices! { "t/x[1]": 2.0 }, &mut rng()).unwrap().1, 0.0);
        assert_close(model.update(&old, &choices! { "t/x[1]": 3.0 }, &mut rng()).unwrap().1, 2.5 - 4.5);
        assert_close(model.project(&old, &select!["t[4]"]).unwrap(), ln_normal(4.0, 0.0, 1.0));
    }
}

/// The first regeneration that gives an address this value.
fn regenerated_to(model: &CompiledModel, old: &Trace, address: &str, value: f64) -> (Trace, f64) {
    let mut rng = rng();
    let mut moves = (0..500).map(|_| model.regenerate(old, &select![address], &mut rng).unwrap());
    moves.find(|(new, _)| new.scalar(address).unwrap() == value).unwrap()
}

#[test]
fn a_choice_that_comes_and_goes() {
    let (model, on) = started(switch(), choices! { "b": true, "m": 1.0, "y": 1.5 });
    let (off, weight) = regenerated_to(&model, &on, "b", 0.0);
    assert_close(weight, -1.0);
    assert_eq!(addresses(&off.choices()), ["b", "y"]);
    assert_eq!(model.project(&off, &select!["m"]).unwrap(), 0.0);
    let likelihood_ratio = |new: &Trace| ln_normal(1.5, new.scalar("m").unwrap(), 1.0) - ln_normal(1.5, 0.0, 1.0);
    let (again, weight) = regenerated_to(&model, &off, "b", 1.0);
    assert_close(weight, likelihood_ratio(&again));

    let odds = (0.3f64 / 0.7).ln();
    let (_, weight, discarded) = model.update(&on, &choices! { "b": false }, &mut rng()).unwrap();
    assert_close(weight, -odds - ln_normal(1.0, 2.0, 1.0) - 1.0);
    assert_eq!(addresses(&discarded), ["b", "m"]);
    assert_close(model.update(&off, &discarded, &mut rng()).unwrap().1, -weight);
    let (fresh, weight, discarded) = model.update(&off, &choices! { "b": true }, &mut rng()).unwrap();
    assert_close(weight, odds + likelihood_ratio(&fresh));
    assert_eq!(addresses(&discarded), ["b"]);
    let error = model.update(&off, &choices! { "m": 1.0 }, &mut rng()).unwrap_err();
    assert_eq!((error.kind(), error.address()), (ErrorKind::Address, Some("m")));
    assert!(error.location().is_some_and(|at| at.file().ends_with("common.rs")), "{error}");
    assert!(error.to_string().contains("does not reach"), "{error}");
}

#[test]
fn both_arms_share_an_address() {
    let (model, old) = started(labelled(4), choices! { "z": [1, 0, 1, 0], "y": [2.0, 0.5, -1.0, 1.0] });
    let to_exponential = 2f64.ln() - 4.0 - ln_normal(2.0, 3.0, 0.5) - 0.125;
    assert_close(regenerated_to(&model, &old, "z[0]", 0.0).1, to_exponential);
    let (_, weight, discarded) = model.update(&old, &choices! { "z[0]": false }, &mut rng()).unwrap();
    assert_close(weight, to_exponential + 3f64.ln());
    assert_eq!(addresses(&discarded), ["z"]);

    let (impossible, weight) = regenerated_to(&model, &old, "z[2]", 0.0);
    assert_eq!([weight, impossible.score()], [f64::NEG_INFINITY; 2]);
    assert_eq!(model.project(&impossible, &select!["y[2]"]).unwrap(), f64::NEG_INFINITY);
    assert_close(model.project(&impossible, &select!["y[1]"]).unwrap(), 2f64.ln() - 1.0);
    assert_eq!(regenerated_to(&model, &impossible, "z[2]", 1.0).1, f64::INFINITY);
    assert_eq!(regenerated_to(&model, &impossible, "z[2]", 0.0).1, f64::NEG_INFINITY);
}

#[test]
fn a_sampled_number_of_sites() {
    let (model, old) = started(summands(Real::from), choices! { "n": 2, "x[0]": 1.0, "x[1]": 2.5, "y": 3.0 });
    let shrunk = 0.5 + ln_normal(3.0, 1.0, 1.0) - ln_normal(3.0, 3.5, 1.0);
    assert_close(regenerated_to(&model, &old, "n", 1.0).1, shrunk);
    let (_, weight, discarded) = model.update(&old, &choices! { "n": 1 }, &mut rng()).unwrap();
    assert_close(weight, shrunk + (4.0f64 / 6.0).ln() - ln_normal(2.5, 2.0, 1.0));
    assert_eq!(discarded.get("x[1]").unwrap().sum(), 2.5);
    assert!(discarded.get("x[0]").is_err() && discarded.get("x[2]").is_err());

    let grown = |new: &Trace| -1.5 + ln_normal(3.0, 3.5 + new.scalar("x[2]").unwrap(), 1.0) - ln_normal(3.0, 3.5, 1.0);
    let (new, weight) = regenerated_to(&model, &old, "n", 3.0);
    assert_close(weight, grown(&new));
    let (new, weight, _) = model.update(&old, &choices! { "n": 3 }, &mut rng()).unwrap();
    assert_close(weight, grown(&new) + (4.0f64 / 6.0).ln());
}

#[gen]
fn shares() {
    let p = sample!("p", Dirichlet::new([2.0, 1.0, 1.0]).iid(2));
    sample!("heads", Bernoulli::new(p[[1, 0]]));
}

#[test]
fn an_event_is_selected_whole() {
    let (model, old) = started(shares(), choices! { "p": [[0.25, 0.25, 0.5], [0.5, 0.25, 0.25]], "heads": true });
    assert_close(model.project(&old, &select!["p[1]"]).unwrap(), 3f64.ln());
    let (new, weight) = model.regenerate(&old, &select!["p[1]"], &mut rng()).unwrap();
    assert_eq!(vector(&new, "p[0]"), [0.25, 0.25, 0.5]);
    assert_close(weight, (new.scalar("p[1, 0]").unwrap() / 0.5).ln());
    let error = model.project(&old, &select!["p[1, 0]"]).unwrap_err();
    assert_error(error, ErrorKind::Unsupported, "p[1,0]", "sample!(\"p\"", &["selected whole"]);
}

#[gen]
fn split_event() {
    if sample!("whole", Bernoulli::new(0.5)) {
        sample!("v", Normal::new(0.0, 1.0).iid(3).ordered());
    } else {
        for _ in 0..2 {
            sample!("v", Normal::new(0.0, 1.0));
        }
    }
}

#[test]
fn a_move_never_keeps_part_of_an_event() {
    let (model, old) = started(split_event(), choices! {});
    let error = model.mh(&old, &select!["whole"], &mut rng()).unwrap_err();
    assert_error(error, ErrorKind::Unsupported, "v", "sample!(\"v\"", &["its own name"]);
}

#[test]
fn every_entry_point_refuses_a_bad_address() {
    let (model, trace) = flat_start();
    for (address, kind, says) in [
        ("mu2", ErrorKind::Address, "did you mean `mu`"),
        ("total", ErrorKind::Address, "not a random choice"),
        ("tilt", ErrorKind::Address, "not a random choice"),
        ("z[3]", ErrorKind::Index, "out of range"),
        ("z[", ErrorKind::Address, "not closed"),
    ] {
        let (selection, given) = (select!["y"] | !select![address], choices! { address: 1.0 });
        for error in [
            model.regenerate(&trace, &selection, &mut rng()).unwrap_err(),
            model.mh(&trace, &selection, &mut rng()).unwrap_err(),
            model.project(&trace, &selection).unwrap_err(),
            model.update(&trace, &given, &mut rng()).unwrap_err(),
            model.generate_many(&given, 0, &mut rng()).unwrap_err(),
            model.importance(&given, 5, &mut rng()).unwrap_err(),
        ] {
            assert!(error.kind() == kind && error.to_string().contains(says), "{error}");
        }
    }
    let (model, trace) = started(nested(), choices! {});
    assert_error(
        model.project(&trace, &select!["walk[0]"]).unwrap_err(),
        ErrorKind::Index,
        "walk",
        "\"walk\"",
        &["loop"],
    );
}
