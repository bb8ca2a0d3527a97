//! Bad models and bad data given to `infer!`: each error has its kind, and names the address, the value and the line.

use genjit::prelude::*;
use genjit::{Error, ErrorKind};
use ndarray::array;

use crate::common::{assert_error, line_of};

fn refused<R>(model: Model<impl Fn() -> R>, given: Choices) -> Error {
    infer!(model, given = given, seed = 1).unwrap_err()
}

#[gen]
fn heights(offsets: &[f64], scales: &[f64]) {
    let mu = sample!("mu", Normal::new(0.0, 1.0));
    let means = record!("means", mu + offsets);
    sample!("height", Normal::new(means, scales));
}

#[test]
fn every_given_address_must_be_used_once() {
    let model = || heights(&[1.0, 2.0, 3.0], &[1.0; 3]);
    let misspelt = infer!(model(), given = { "hieght": [1.0, 2.0, 3.0] }).unwrap_err();
    assert_error(misspelt, ErrorKind::Address, "hieght", "let misspelt", &["did you mean `height`?"]);
    let by_hand = model().log_density(&choices! { "hieght": [1.0, 2.0, 3.0] }).unwrap_err();
    assert_error(by_hand, ErrorKind::Address, "hieght", "let by_hand", &["did you mean `height`?"]);
    let unused = infer!(model(), given = { "height": [1.0, 2.0, 3.0], "weight/kg": 70.0 }).unwrap_err();
    assert_error(unused, ErrorKind::Address, "weight/kg", "let unused", &[]);
    let derived = refused(model(), choices! { "means": [1.0, 2.0, 3.0] });
    assert_error(derived, ErrorKind::Address, "means", "record!(\"means", &["not a random choice"]);
    let twice = refused(model(), choices! { "height": [1.0, 2.0, 3.0], "height[1]": 2.0 });
    assert_error(twice, ErrorKind::Address, "height[1]", "sample!(\"height", &["twice"]);
}

#[gen]
fn inner() {
    sample!("x", Normal::new(0.0, 1.0));
}

#[gen]
fn called_twice() {
    sample!("a", inner()); // once
    sample!("a", inner()); // again
}

#[test]
fn a_duplicate_address_names_both_lines() {
    let first = format!("bad_input.rs:{}:", line_of("// once"));
    assert_error(refused(called_twice(), choices! {}), ErrorKind::Address, "a", "// again", &["used twice", &first]);
}

#[test]
fn wrong_shapes() {
    let model = || heights(&[1.0, 2.0, 3.0], &[1.0; 3]);
    let column = refused(model(), choices! { "height": array![[1.0], [2.0], [3.0]] });
    assert_error(column, ErrorKind::Shape, "height", "sample!(\"height", &["[3, 1]", "[3]"]);
    let past_the_end = refused(model(), choices! { "height[3]": 1.0 });
    assert_error(past_the_end, ErrorKind::Index, "height[3]", "sample!(\"height", &["length 3"]);
    let parameters = refused(heights(&[1.0, 2.0, 3.0], &[1.0; 2]), choices! {});
    assert_error(parameters, ErrorKind::Shape, "height", "sample!(\"height", &["[3]", "[2]"]);
}

#[gen]
fn grouped(group: &[i64], case: usize) {
    let effect = sample!("effect", Normal::new(0.0, 1.0).iid(3));
    let mut level = 0.0;
    if case == 0 {
        sample!("y", Normal::new(effect[group], 1.0));
    } else if case == 1 {
        for i in 0..group.len() {
            sample!("y", Normal::new(effect[group[i]], 1.0));
        }
    } else {
        for t in 0..group.len() {
            level = level.tanh() + effect[group[t]];
            sample!("y", Normal::new(level, 1.0));
        }
    }
}

#[test]
fn an_index_in_the_data_is_out_of_range() {
    for (bad, says) in [(3, "index 3"), (-1, "index -1"), (i64::MAX, "index 9223372036854775807")] {
        let error = |case| refused(grouped(&[0, 1, 2, 0, bad, 1], case), choices! { "y": [0.0; 6] });
        assert_error(error(0), ErrorKind::Index, "y", "effect[group]", &[says, "position [4]", "length 3"]);
        assert_error(error(1), ErrorKind::Index, "y[4]", "effect[group[i]]", &[says, "length 3"]);
        assert_error(error(2), ErrorKind::Index, "y[4]", "effect[group[t]]", &[says, "length 3"]);
    }
}

#[gen]
fn binned(table: &[f64]) {
    let x = sample!("x", Uniform::new(0.0, 1.0));
    // Only the top hundredth is out of range, and no chain starts there.
    let bin = (x * 3.03) as i64;
    sample!("y", Normal::new(table[bin], 1.0));
}

#[test]
fn an_index_that_a_latent_drives_out_of_range_stops_the_fit() {
    let error = refused(binned(&[0.0; 3]), choices! { "y": 0.0 });
    assert_error(error, ErrorKind::Index, "y", "table[bin]", &["index 3", "length 3"]);
}

#[test]
fn nan_in_the_data() {
    let observed = refused(heights(&[0.0; 3], &[1.0; 3]), choices! { "height": [1.0, f64::NAN, 4.0] });
    assert_error(observed, ErrorKind::Data, "height[1]", "sample!(\"height", &["NaN"]);
    let covariate = refused(heights(&[0.0, 0.0, f64::NAN], &[1.0; 3]), choices! { "height": [0.0; 3] });
    assert_error(covariate, ErrorKind::Data, "means", "mu + offsets", &["NaN at position [2]"]);
}

#[gen]
fn waits(rolled: bool) {
    let rate = sample!("rate", Gamma::new(2.0, 1.0));
    if rolled {
        for _ in 0..5 {
            sample!("y", Exponential::new(rate));
        }
    } else {
        sample!("y", Exponential::new(rate).iid(5));
    }
}

#[gen]
fn of_every_kind() {
    let p = sample!("p", Beta::new(1.0, 1.0));
    sample!("heads", Binomial::new(10, p));
    sample!("flag", Bernoulli::new(p));
    sample!("shares", Dirichlet::new(p * [1.0; 3]));
    sample!("rising", Normal::new(p, 1.0).iid(3).ordered());
}

#[test]
fn an_observation_outside_its_support() {
    for (rolled, code) in [(true, "Exponential::new(rate))"), (false, "Exponential::new(rate).iid")] {
        let error = refused(waits(rolled), choices! { "y": [0.5, 2.0, -1.0, 1.0, -2.0] });
        assert_error(error, ErrorKind::Data, "y[2]", code, &["-1.0 is outside the support", "positive"]);
    }
    let error = |given| refused(of_every_kind(), given);
    let data = |given, address, code, says: &[&str]| assert_error(error(given), ErrorKind::Data, address, code, says);
    data(choices! { "heads": 11, "flag": 1 }, "heads", "Binomial::", &["11", "between 0 and 10"]);
    data(choices! { "heads": 2.5, "flag": 1 }, "heads", "Binomial::", &["2.5", "integer"]);
    data(choices! { "heads": 1, "flag": 2 }, "flag", "Bernoulli::", &["2", "0 or 1"]);
    data(choices! { "heads": 1, "flag": 1, "shares": [0.333333; 3] }, "shares", "Dirichlet::", &["0.99", "precision"]);
    data(choices! { "heads": 1, "flag": 1, "rising": [0, 2, 1] }, "rising[2]", ".ordered()", &["1.0", "follows 2.0"]);
    let infinite = choices! { "heads": 1, "flag": 1, "rising": [0.0, 1.0, f64::INFINITY] };
    data(infinite, "rising[2]", ".ordered()", &["inf", "finite"]);
}

#[gen]
fn constants(location: f64, scale: f64, shape: f64, upper: f64) {
    sample!("normal", Normal::new(location, scale));
    sample!("gamma", Gamma::new(shape, 1.0));
    sample!("uniform", Uniform::new(0.0, upper));
}

#[gen]
fn tracked(scales: &[f64], is_recurrent: bool) {
    let drift = sample!("drift", Normal::new(0.0, 1.0));
    let mut level = drift;
    for t in 0..scales.len() {
        sample!("y", Normal::new(level, scales[t]));
        if is_recurrent {
            level = level.tanh() + drift;
        }
    }
}

#[gen]
fn outer(scales: &[f64], is_recurrent: bool) {
    sample!("inner", tracked(scales, is_recurrent));
}

#[test]
fn an_impossible_constant_parameter() {
    let parameter = |error: Error, address, code, says: &[&str]| {
        assert!(!error.to_string().contains("starting point"), "{error}");
        assert_error(error, ErrorKind::Parameter, address, code, says);
    };
    let error = |a, b, c, d| refused(constants(a, b, c, d), choices! {});
    parameter(error(0.0, -1.0, 1.0, 1.0), "normal", "sample!(\"normal", &["scale", "-1.0"]);
    parameter(error(0.0, 0.0, 1.0, 1.0), "normal", "sample!(\"normal", &["scale", "0.0"]);
    parameter(error(f64::NAN, 1.0, 1.0, 1.0), "normal", "sample!(\"normal", &["location", "NaN"]);
    parameter(error(0.0, 1.0, -2.0, 1.0), "gamma", "sample!(\"gamma", &["shape", "-2.0"]);
    parameter(error(0.0, 1.0, 1.0, -3.0), "uniform", "sample!(\"uniform", &["bounds", "-3.0"]);

    let scales = [1.0, 2.0, 1.0, -4.0, 1.0];
    let beside_a_latent = refused(heights(&[0.0; 5], &scales), choices! { "height": [0.0; 5] });
    parameter(beside_a_latent, "height[3]", "sample!(\"height", &["scale", "-4.0"]);
    for is_recurrent in [false, true] {
        let in_a_loop = refused(outer(&scales, is_recurrent), choices! { "inner/y": [0.0; 5] });
        parameter(in_a_loop, "inner/y[3]", "scales[t]", &["scale", "-4.0"]);
    }
}

#[gen]
fn branching(lower: f64, upper: f64) {
    let x = sample!("x", Normal::new((lower + upper) / 2.0, upper - lower));
    if x > 0.0 {
        sample!("z", Normal::new(0.0, 1.0));
    }
}

#[test]
fn structure_that_depends_on_a_latent_is_refused_whichever_side_the_chain_would_start_on() {
    for (lower, upper) in [(-1.0, 1.0), (50.0, 51.0), (-51.0, -50.0)] {
        for given in [choices! {}, choices! { "z": 1.0 }] {
            let error = refused(branching(lower, upper), given);
            assert_error(error, ErrorKind::Unsupported, "z", "sample!(\"z", &["depends on the latent `x`"]);
        }
    }
}

#[test]
fn a_discrete_latent_is_refused() {
    let error = refused(of_every_kind(), choices! { "flag": true });
    assert_error(error, ErrorKind::Unsupported, "heads", "Binomial::", &["discrete", "not observed"]);
}

#[gen]
fn empty() {}

#[test]
fn with_no_free_parameter_there_is_nothing_to_sample() {
    for error in [refused(empty(), choices! {}), refused(inner(), choices! { "x": 1.0 })] {
        assert!(!error.to_string().contains("improper"), "{error}");
        assert_error(error, ErrorKind::Unsupported, None, "infer!(model, given = given", &["nothing to sample"]);
    }
}

#[test]
fn a_position_of_the_wrong_length() {
    let error = inner().log_density(&choices! {}).unwrap().evaluate(&[0.0; 2], &mut [0.0]).unwrap_err();
    assert_error(error, ErrorKind::Shape, None, ".evaluate(", &["position has length 2", "dimension is 1"]);
}
