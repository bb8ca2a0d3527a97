//! Bad models and bad choices: each error names the address, the value and the line.

use genjit::prelude::*;
use genjit::ErrorKind;
use ndarray::array;

use crate::common::{assert_error, line_of, rng};

fn simulated<R>(model: Model<impl Fn() -> R>) -> genjit::Result<Trace> {
    model.compile()?.simulate(&mut rng())
}

#[gen]
fn three(means: &[f64]) {
    sample!("height", Normal::new(means, 1.0));
}

#[test]
fn an_observation_has_exactly_its_sites_shape() {
    let model = three(&[1.0, 2.0, 3.0]).compile().unwrap();
    let error = model.assess(&choices! { "height": array![[1.0], [2.0], [3.0]] }).unwrap_err();
    assert_error(error, ErrorKind::Shape, "height", "Normal::new(means", &["[3, 1]", "[3]"]);
    assert!((model.assess(&choices! { "height": [1, 2, 3] }).unwrap() + 2.75681559961402).abs() < 1e-10);

    let refused = |choices: Choices, kind, address, says| {
        assert_error(model.assess(&choices).unwrap_err(), kind, address, "Normal::new(means", &[says]);
    };
    refused(choices! { "height": 1.0 }, ErrorKind::Shape, "height", "shape []");
    refused(choices! { "height[3]": 1.0 }, ErrorKind::Index, "height[3]", "length 3");
    refused(choices! { "height": vec![vec![1.0], vec![]] }, ErrorKind::Data, "height", "differ in length");
    refused(choices! { "height": [1.0, f64::NAN, 4.0] }, ErrorKind::Data, "height[1]", "NaN");
    refused(choices! { "height": [1.0, 2.0, f64::INFINITY] }, ErrorKind::Data, "height[2]", "inf");
    refused(choices! { "height[0]": 1.0, "height[2]": 1.0 }, ErrorKind::Address, "height[1]", "no value");
    refused(choices! { "height[0]": 1.0, "height[0]": 1.0 }, ErrorKind::Address, "height[0]", "twice");
    refused(choices! { "height": [1, 2, 3], "height[1]": 1.0 }, ErrorKind::Address, "height[1]", "twice");
    refused(choices! { "height[1]": 1.0, "height": [1, 2, 3] }, ErrorKind::Address, "height", "twice");
}

#[test]
fn a_misspelt_address_is_refused_by_every_call() {
    let model = three(&[1.0]).compile().unwrap();
    let (given, trace) = (choices! { "hieght": [1.0] }, model.simulate(&mut rng()).unwrap());
    let generated = model.generate(&given, &mut rng());
    for error in [model.assess(&given).unwrap_err(), generated.unwrap_err(), trace.get("hieght").unwrap_err()] {
        assert_eq!((error.kind(), error.address()), (ErrorKind::Address, Some("hieght")));
        assert!(error.to_string().contains("did you mean `height`?"), "{error}");
    }
    assert!(model.assess(&choices! { "height[": 1.0 }).unwrap_err().to_string().contains("not closed"));
    assert_eq!(trace.scalar("height").unwrap_err().kind(), ErrorKind::Shape);
}

#[gen]
fn inner() -> Real {
    sample!("x", Normal::new(0.0, 1.0))
}

#[gen]
fn called_twice(first: &str, second: String) {
    let a = sample!(first, inner());
    let b = sample!(second, inner());
    record!("gap", a - b);
    factor!("near", -(a - b).abs());
}

#[test]
fn a_nested_model_needs_an_address_of_its_own() {
    let error = called_twice("a", "a".into()).compile().unwrap_err();
    let first = format!("generative_errors.rs:{}:", line_of("sample!(first"));
    assert_error(error, ErrorKind::Address, "a", "sample!(second", &["used twice", &first]);
    let trace = simulated(called_twice("a", "b".into())).unwrap();
    assert_ne!(trace.scalar("a/x").unwrap(), trace.scalar("b/x").unwrap());

    let error = called_twice("gap", "b".into()).compile().unwrap_err();
    assert_error(error, ErrorKind::Address, "gap", "record!(\"gap", &["nested model", &first]);
    let error = called_twice("a[0]", "b".into()).compile().unwrap_err();
    assert_eq!((error.kind(), error.location().unwrap().line()), (ErrorKind::Address, line_of("sample!(first")));
}

#[test]
fn only_random_choices_take_values() {
    let model = called_twice("a", "b".into()).compile().unwrap();
    for (address, code, says) in
        [("gap", "record!(\"gap", "record"), ("near", "factor!(\"near", "factor"), ("a", "sample!(first", "`a/x`")]
    {
        let error = model.generate(&choices! { address: 1.0 }, &mut rng()).unwrap_err();
        assert_error(error, ErrorKind::Address, address, code, &[says]);
    }
}

#[gen]
fn clashing(case: usize) {
    let coin = sample!("coin", Bernoulli::new(0.5));
    if coin {
        sample!("w", Normal::new(0.0, 1.0).iid(2));
    } else if case == 0 {
        sample!("w", Normal::new(0.0, 1.0).iid(3));
    } else if case == 1 {
        sample!("w", Poisson::new(1.0).iid(2));
    }
    if case == 2 {
        sample!("w", Normal::new(2.0, 1.0).iid(2));
    }
    for _ in unroll(0..2) {
        sample!("v", Normal::new(0.0, 1.0));
        if case == 3 {
            sample!("v", Normal::new(3.0, 1.0));
        }
    }
}

#[test]
fn an_address_is_shared_only_by_arms_and_iterations_with_one_shape() {
    let error = |case| clashing(case).compile().unwrap_err();
    assert_error(error(0), ErrorKind::Shape, "w", "sample!(\"w\"", &["[2]", "[3]"]);
    assert_error(error(1), ErrorKind::Shape, "w", "Poisson::new(1.0)", &["f64[2]", "i64[2]"]);
    assert_error(error(2), ErrorKind::Address, "w", "Normal::new(2.0", &["used twice"]);
    assert_error(error(3), ErrorKind::Address, "v", "Normal::new(3.0", &["used twice"]);
    clashing(4).compile().unwrap();
}

#[gen]
fn grouped(group: &[i64], rolled: bool) {
    let effect = sample!("effect", Normal::new(0.0, 1.0).iid(3));
    if rolled {
        for i in 0..group.len() {
            sample!("first", Normal::new(effect[0], 1.0));
            let mean = effect[group[i]];
            sample!("each", Normal::new(mean, 1.0));
        }
    } else {
        sample!("all", Normal::new(effect[group], 1.0));
    }
}

#[test]
fn an_index_out_of_range_names_the_site_that_it_reaches() {
    for (group, says) in [([0, 1, 3], "index 3"), ([0, 1, -1], "index -1")] {
        let error = |rolled| simulated(grouped(&group, rolled)).unwrap_err();
        assert_error(error(true), ErrorKind::Index, "each[2]", "effect[group[i]]", &[says, "length 3"]);
        assert_error(error(false), ErrorKind::Index, "all", "effect[group]", &[says, "position [2]", "length 3"]);
    }
}

#[gen]
fn regression(x: &[f64], scale: &[f64]) {
    let slope = sample!("slope", Normal::new(0.0, 1.0));
    let mean = slope * x;
    sample!("response", Normal::new(mean, scale));
}

#[test]
fn faults_in_the_data_name_their_place() {
    let error = regression(&[1.0, f64::NAN], &[1.0, 1.0]).compile().unwrap_err();
    assert_error(error, ErrorKind::Data, "response", "slope * x", &["NaN at position [1]"]);
    let error = regression(&[1.0, 2.0], &[1.0, 1.0, 1.0]).compile().unwrap_err();
    assert_error(error, ErrorKind::Shape, "response", "Normal::new(mean, scale", &["[2]", "[3]"]);
    let error = simulated(regression(&[1.0, 2.0], &[1.0, -2.0])).unwrap_err();
    assert_error(error, ErrorKind::Parameter, "response[1]", "Normal::new(mean, scale", &["scale", "-2"]);
}

#[gen]
fn waits(n: usize) {
    let rate = sample!("rate", Gamma::new(2.0, 1.0));
    for _ in 0..n {
        sample!("wait", Exponential::new(rate).iid(3));
    }
    sample!("count", Poisson::new(rate));
    sample!("flag", Bernoulli::new(0.5));
    sample!("shares", Dirichlet::new([1.0, 1.0]));
}

#[test]
fn a_value_must_suit_its_site() {
    let model = waits(2).compile().unwrap();
    let error = |choices: Choices| model.generate(&choices, &mut rng()).unwrap_err();
    let outside = error(choices! { "wait[1]": [0.5, 2.0, -1.0] });
    assert_error(outside, ErrorKind::Data, "wait[1,2]", "sample!(\"wait", &["-1", "support", "positive"]);
    assert_error(error(choices! { "count": 2.5 }), ErrorKind::Data, "count", "sample!(\"count", &["2.5", "integer"]);
    assert_error(error(choices! { "count": -1 }), ErrorKind::Data, "count", "sample!(\"count", &["-1", "support"]);
    assert_error(error(choices! { "count": u64::MAX }), ErrorKind::Data, "count", "sample!(\"count", &["i64"]);
    assert_error(error(choices! { "flag": 2 }), ErrorKind::Data, "flag", "sample!(\"flag", &["2", "0 or 1"]);
    let part = error(choices! { "shares[0]": 0.5 });
    assert_error(part, ErrorKind::Unsupported, "shares[0]", "sample!(\"shares", &["whole"]);
}

#[gen]
fn with_gaps(missing: &[bool]) {
    for i in 0..missing.len() {
        if !missing[i] {
            sample!("reading", Normal::new(2.0, 1.0));
        }
    }
}

#[test]
fn an_absent_entry_is_ignored_unless_it_is_named() {
    let given = choices! { "reading": [1.0, f64::NAN, 4.0] };
    let marked = with_gaps(&[false, true, false]).compile().unwrap();
    assert!((marked.assess(&given).unwrap() + 4.33787706640935).abs() < 1e-10);
    let error = marked.generate(&choices! { "reading[1]": 1.0 }, &mut rng()).unwrap_err();
    assert_error(error, ErrorKind::Address, "reading[1]", "sample!(\"reading", &["does not reach"]);
    let error = with_gaps(&[false; 3]).compile().unwrap().assess(&given).unwrap_err();
    assert_error(error, ErrorKind::Data, "reading[1]", "sample!(\"reading", &["NaN"]);
}

#[gen]
fn panicking(scale: Option<f64>, mismatch: bool) {
    let z = Real::zeros(2);
    if mismatch {
        record!("sum", z + Real::zeros(3));
    }
    sample!("wide", Normal::new(0.0, scale.expect("a scale is set")));
}

#[test]
fn a_panic_is_an_error_unless_one_came_before() {
    let error = panicking(None, false).compile().unwrap_err();
    assert_error(error, ErrorKind::Unsupported, "wide", "sample!(\"wide", &["panicked", "a scale is set"]);
    let error = panicking(None, true).compile().unwrap_err();
    assert_error(error, ErrorKind::Shape, "sum", "record!(\"sum", &["[2]", "[3]"]);
    assert!(simulated(panicking(Some(1.0), false)).unwrap().scalar("wide").is_ok());
}

#[gen]
fn endless(rows: usize) {
    for _ in 0..rows {
        for _ in 0..rows {
            sample!("entry", Normal::new(0.0, 1.0));
        }
    }
}

#[gen]
fn until_positive() {
    let mut x = -1.0;
    while x < 0.0 {
        x = sample!("attempt", Normal::new(0.0, 1.0));
    }
}

#[test]
fn a_site_has_a_bounded_size() {
    assert_error(endless(1 << 20).compile().unwrap_err(), ErrorKind::Limit, "entry", "sample!(\"entry", &["limit"]);
    let the_loop = format!("generative_errors.rs:{}:", line_of("while x < 0.0"));
    let error = until_positive().compile().unwrap_err();
    assert_error(error, ErrorKind::Limit, "attempt", "sample!(\"attempt", &["maximum", &the_loop]);
}
