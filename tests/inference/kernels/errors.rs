//! Samplers that cannot do what they are asked.

use genjit::prelude::*;
use genjit::{Error, ErrorKind};

use crate::common::assert_error;

#[gen]
fn varied(table: &[f64]) {
    let on = sample!("on", Bernoulli::new(0.5));
    let count = sample!("count", Poisson::new(2.0));
    let pick = sample!("pick", DiscreteUniform::new(0, 2));
    let x = sample!("x", Flat::between(-5.0, 5.0));
    if on & (x > 0.0) {
        sample!("extra", Normal::new(0.0, 1.0).iid(2));
    }
    sample!("y", Exponential::new(1.0 + table[pick] + count));
}

const TABLE: [f64; 3] = [0.0, 1.0, 2.0];

fn refusal<'a>(sampler: impl Into<Sampler<'a>>) -> Error {
    let outcome = infer!(varied(&TABLE), given = { "y": 1.0 }, sampler = sampler, seed = 1); // the fit
    outcome.unwrap_err()
}

fn rest() -> Sampler<'static> {
    Resimulate::new(!select!["x"]).then(RandomWalk::new(select!["x"]))
}

#[test]
fn a_kernel_names_what_it_cannot_move_and_the_kernel_that_can() {
    for (sampler, address, line, says) in [
        (Sampler::from(Nuts::new()), "on", "let on", "`Gibbs` or `Resimulate`"),
        (Nuts::new().on(select!["count"]).into(), "count", "let count", "`Gibbs` or `Resimulate`"),
        (Nuts::new().then(rest()), "extra", "sample!(\"extra\"", "move `x` by `Resimulate`"),
        (Gibbs::new(select!["on"]).into(), "extra", "sample!(\"extra\"", "move `on` by `Resimulate`"),
        (Resimulate::new(select!["on"]).sweep().into(), "extra", "sample!(\"extra\"", "without `sweep`"),
        (Gibbs::new(select!["count"]).into(), "count", "let count", "`RandomWalk` or `Resimulate`"),
        (Gibbs::new(select!["x"]).into(), "x", "let x", "`Nuts` for a continuous one"),
        (Resimulate::new(select!["x"]).into(), "x", "let x", "use `Nuts` or `RandomWalk`"),
        (RandomWalk::new(select!["on"]).into(), "on", "let on", "`Gibbs` or `Resimulate`"),
        (RandomWalk::new(select!["x", "extra"]).into(), "extra", "sample!(\"extra\"", "a kernel of its own"),
    ] {
        assert_error(refusal(sampler), ErrorKind::Unsupported, address, line, &[says]);
    }
}

#[test]
fn every_latent_must_be_moved_and_every_kernel_must_move_one() {
    let most = Resimulate::new(!select!["x", "extra[1]"]).then(RandomWalk::new(select!["x"]));
    assert_error(
        refusal(most),
        ErrorKind::Setting,
        "extra[1]",
        "sample!(\"extra\"",
        &["no kernel of the sampler moves"],
    );
    assert_error(
        refusal(rest().then(Gibbs::new(select!["y"]))),
        ErrorKind::Address,
        None,
        "// the fit",
        &["nothing to move"],
    );
    let error = refusal(rest().then(Gibbs::new(select!["pik"])));
    assert!(error.kind() == ErrorKind::Address && error.to_string().contains("did you mean `pick`"), "{error}");
}

#[test]
fn settings_out_of_range_are_refused() {
    for (sampler, says) in [
        (rest().repeat(0), "`repeat` must be from 1"),
        (Sampler::sequence([]), "at least one kernel"),
        (Sampler::mixture([]), "at least one kernel"),
        (Sampler::mixture([(1.0, rest()), (-1.0, rest())]), "`weight` must be positive"),
        (Sampler::mixture([(f64::MAX, rest()), (f64::MAX, rest())]), "`sum of the weights`"),
        (RandomWalk::new(select!["x"]).scale(f64::NAN).into(), "`scale` must be positive"),
        (rest().then(Nuts::new().max_depth(0)), "`max_depth`"),
        ((0..40).fold(rest(), |sampler, _| sampler.repeat(1)), "nested at most 32"),
        (Sampler::sequence((0..501).map(|_| rest())), "at most 1000 kernels"),
    ] {
        assert_error(refusal(sampler), ErrorKind::Setting, None, "// the fit", &[says]);
    }
}

#[gen]
fn faulty(current: Current, fault: usize) {
    match fault {
        0 => _ = sample!("cuont", Poisson::new(1.0)),
        1 => _ = sample!("count", Normal::new(0.0, 1.0)),
        2 => _ = sample!("y", Exponential::new(2.0)),
        3 => _ = sample!("x", Normal::new(current.real("ex"), 1.0)),
        4 => _ = sample!("count", Poisson::new(current.int("x"))),
        5 => _ = sample!("extra", Normal::new(0.0, 3.0).iid(2)),
        6 => _ = sample!("x", Normal::new(0.0, current.real("x") - 9.0)),
        7 => factor!("weight", current.real("x")),
        _ => {}
    }
}

#[test]
fn a_faulty_proposal_is_named_at_its_line() {
    let refusal = |fault| refusal(rest().then(Propose::new(move |current| faulty(current, fault)))); // the proposal
    assert_error(refusal(0), ErrorKind::Address, "cuont", "0 =>", &["did you mean `count`"]);
    assert_error(refusal(1), ErrorKind::Shape, "count", "1 =>", &["f64", "i64"]);
    assert_error(refusal(2), ErrorKind::Address, "y", "2 =>", &["observed"]);
    assert_error(refusal(3), ErrorKind::Address, "ex", "3 =>", &["did you mean `x`"]);
    assert_error(refusal(4), ErrorKind::Shape, "x", "4 =>", &["by `real`"]);
    assert_error(refusal(5), ErrorKind::Address, "extra[0]", "5 =>", &["does not then reach it"]);
    assert_error(refusal(6), ErrorKind::Parameter, "x", "6 =>", &["scale"]);
    assert_error(refusal(7), ErrorKind::Unsupported, "weight", "7 =>", &["`factor!`"]);
    assert_error(refusal(8), ErrorKind::Address, None, "// the proposal", &["samples nothing"]);
}

#[gen]
fn vast() {
    sample!("serial", DiscreteUniform::new(0, 1i64 << 40));
}

#[test]
fn faults_of_the_model_and_its_data_are_errors() {
    let gibbs =
        Gibbs::new(select!["pick"]).then(Resimulate::new(!select!["x", "pick"])).then(RandomWalk::new(select!["x"]));
    let run = |table: &[f64], given: Choices| {
        infer!(varied(table), given = given, sampler = gibbs.clone(), start = { "pick": 0 }, seed = 1).unwrap_err()
    };
    assert_error(
        run(&TABLE[..2], choices! { "y": 1.0 }),
        ErrorKind::Index,
        "y",
        "sample!(\"y\", Exponential::new(1.0",
        &["2"],
    );
    assert_error(
        run(&TABLE, choices! { "y": -1.0 }),
        ErrorKind::Data,
        "y",
        "sample!(\"y\", Exponential::new(1.0",
        &["-1"],
    );
    let given = choices! { "y": 1.0, "extra": [0.0, 0.0] };
    assert_error(run(&TABLE, given), ErrorKind::Unsupported, "extra", "sample!(\"extra\"", &["it is observed, but"]);
    let error = infer!(vast(), sampler = Gibbs::new(select!["serial"])).unwrap_err();
    assert_error(error, ErrorKind::Limit, "serial", "sample!(\"serial\"", &["at most 1048576 values"]);
}
