//! The sampler's view of a model, against densities and Jacobians derived by hand.

use super::Target;
use crate::backend::Compiled;
use crate::ir::{interpret, Function, Op, Tensor};
use crate::optimize::{log_density_with_gradient, optimize};
use crate::prelude::*;
use crate::{Error, ErrorKind, Result};

fn ln_normal(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((x - mean) / sd).powi(2) - sd.ln() - 0.5 * std::f64::consts::TAU.ln()
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn run(function: &Function, args: Vec<Tensor>) -> Result<Vec<f64>> {
    function.verify("lowering")?;
    Ok(interpret(function, args)?.iter().flat_map(Tensor::to_f64s).collect())
}

fn at(position: &[f64]) -> Vec<Tensor> {
    vec![Tensor::of(&[position.len()], position.iter().copied())]
}

/// −∞ where the position is not valid. Optimised native code must agree with the interpreter.
fn density(target: &Target, position: &[f64]) -> Result<f64> {
    let masked = |results: Vec<f64>| if results[1] == 1.0 { results[0] } else { f64::NEG_INFINITY };
    let interpreted = run(&target.log_density, at(position)).map(masked);
    match (&interpreted, run_native(optimize(&target.log_density), position).map(masked)) {
        (Ok(expected), Ok(found)) => assert_close(&[found], &[*expected]),
        (expected, found) => assert_eq!(&found, expected),
    }
    interpreted
}

fn run_native(function: Result<Function>, position: &[f64]) -> Result<Vec<f64>> {
    Ok(Compiled::new(&function?)?.call(&at(position))?.iter().flat_map(Tensor::to_f64s).collect())
}

fn outputs(target: &Target, position: &[f64]) -> Vec<f64> {
    run(&target.outputs().unwrap(), at(position)).unwrap()
}

fn start(target: &Target, stream: i64) -> Vec<f64> {
    run(&target.prior_start().unwrap(), vec![Tensor::scalar(7i64), Tensor::scalar(stream)]).unwrap()
}

fn count(function: &Function, wanted: impl Fn(&Op) -> bool) -> usize {
    let mut count = 0;
    function.walk(&function.body, &mut |inst| count += usize::from(wanted(&inst.op)));
    count
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let close =
        |(a, b): (&f64, &f64)| a == b || (a - b).abs() / b.abs().max(1.0) <= 1e-10 || (a.is_nan() && b.is_nan());
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(close), "{found:?} is not {expected:?}");
}

#[track_caller]
fn assert_error(error: Option<Error>, kind: ErrorKind, address: &str, says: &str) {
    let error = error.expect("an error");
    assert_eq!((error.kind(), error.address()), (kind, Some(address)), "{error}");
    assert!(error.to_string().contains(says) && error.location().is_some_and(|at| at.file() == file!()), "{error}");
}

#[gen]
fn above(a: Real) -> Real {
    sample!("b", Uniform::new(a, 3.0))
}

#[gen]
fn bounded() {
    let a = sample!("a", Uniform::new(0.0, 2.0));
    let b = sample!("inner", above(a));
    record!("gap", b - a);
    factor!("tilt", -b);
}

#[test]
fn jacobians_follow_bounds_that_depend_on_parameters_at_nested_addresses() {
    let target = Target::new(&bounded(), &choices! {}).unwrap();
    let (s, t) = (sigmoid(0.3), sigmoid(-1.1));
    let (a, b) = (2.0 * s, 2.0 * s + (3.0 - 2.0 * s) * t);
    // Each width cancels between the density and the Jacobian.
    assert_close(&[density(&target, &[0.3, -1.1]).unwrap()], &[(s * (1.0 - s) * t * (1.0 - t)).ln() - b]);
    assert_close(&outputs(&target, &[0.3, -1.1]), &[a, b, b - a]);
    let addresses: Vec<&str> = target.variables.iter().map(|variable| variable.address.as_str()).collect();
    assert_eq!((addresses, target.program().function.name.as_str()), (vec!["a", "inner/b", "gap"], "bounded"));
    assert_eq!(target.coordinate(1).0, "inner/b");
    assert_eq!(target.explain(&[0.3, -1.1]), None);
}

#[test]
fn prior_starts_have_the_priors_moments() {
    const N: usize = 1000;
    let target = Target::new(&bounded(), &choices! {}).unwrap();
    let draws: Vec<Vec<f64>> = (0..N as i64).map(|stream| outputs(&target, &start(&target, stream))).collect();
    for (k, mean, variance) in [(0, 1.0, 1.0 / 3.0), (1, 2.0, 4.0 / 9.0)] {
        let found = draws.iter().map(|draw| draw[k]).sum::<f64>() / N as f64;
        assert!((found - mean).abs() < 4.0 * (variance / N as f64).sqrt(), "{found}");
    }
}

#[test]
fn a_support_that_moves_with_a_latent_rejects() {
    let target = Target::new(&bounded(), &choices! { "inner/b": 1.0 }).unwrap();
    let s = sigmoid(-1.0);
    assert_close(&[density(&target, &[-1.0]).unwrap()], &[(s * (1.0 - s) / (3.0 - 2.0 * s)).ln() - 1.0]);
    assert_eq!(density(&target, &[1.0]), Ok(f64::NEG_INFINITY));
    assert_error(target.explain(&[1.0]), ErrorKind::Data, "inner/b", "outside the support");
}

#[gen]
fn chain(n: usize, rolled: bool) {
    let mut rate = sample!("first", Flat::positive());
    if rolled {
        for _ in 0..n {
            rate = sample!("x", Exponential::new(rate));
        }
    } else {
        for _ in unroll(0..n) {
            rate = sample!("x", Exponential::new(rate));
        }
    }
}

#[test]
fn latents_in_loops_may_be_partly_observed() {
    let ln_exponential = |x: f64, rate: f64| rate.ln() - rate * x;
    for rolled in [true, false] {
        let target = Target::new(&chain(3, rolled), &choices! { "x[1]": 0.7 }).unwrap();
        let position = [0.1, -0.4, 0.9];
        let [first, x0, x2] = position.map(f64::exp);
        let terms = ln_exponential(x0, first) + ln_exponential(0.7, x0) + ln_exponential(x2, 0.7);
        assert_close(&[density(&target, &position).unwrap()], &[terms + 0.6]);
        assert_close(&outputs(&target, &position), &[first, x0, f64::NAN, x2]);
        assert_eq!(target.variables[1].present, Some(vec![true, false, true]));
        assert_eq!(target.coordinate(2).0, "x[2]");
        let starts: Vec<Vec<f64>> = (0..20).map(|stream| start(&target, stream)).collect();
        assert!(starts.iter().all(|start| start.len() == 3 && start[0].abs() < 2.0 && start[2].is_finite()));
        assert!(starts.iter().any(|start| start[0] < -1.0) && starts.iter().any(|start| start[0] > 1.0));
    }
}

#[test]
fn a_long_loop_stays_one_plain_loop() {
    let target = Target::new(&chain(1_000_000, true), &choices! {}).unwrap();
    assert_eq!(target.dimension, 1_000_001);
    assert_eq!(count(&target.log_density, |op| matches!(op, Op::Loop { .. })), 1);
    assert_eq!(count(&target.log_density, |op| matches!(op, Op::Select | Op::Scatter(_) | Op::Data(_) | Op::If)), 0);
}

#[gen]
fn waiting() {
    let rate = sample!("rate", Gamma::new(2.0, 1.0));
    sample!("y", Exponential::new(rate).iid(3));
}

#[test]
fn an_observation_outside_a_fixed_support_is_an_error() {
    for given in [choices! { "y": [0.5, 2.0, -1.0] }, choices! { "y[2]": -1.0 }] {
        let error = Target::new(&waiting(), &given).and_then(|target| density(&target, &vec![0.0; target.dimension]));
        assert_error(error.err(), ErrorKind::Data, "y[2]", "-1.0 is outside the support");
    }
    assert_error(Target::new(&chain(2, true), &choices! { "x": [1.0] }).err(), ErrorKind::Shape, "x", "[1]");
    assert_eq!(Target::new(&waiting(), &choices! { "Y": 1.0 }).err().unwrap().address(), Some("Y"));
}

#[gen]
fn simplices() {
    for _ in 0..2 {
        sample!("p", Dirichlet::new([1.0, 1.0, 1.0]).iid(2));
    }
}

#[test]
fn an_event_may_have_fewer_coordinates_than_elements() {
    let target = Target::new(&simplices(), &choices! { "p[0, 1]": [0.2, 0.3, 0.5] }).unwrap();
    assert_eq!((target.dimension, target.coordinate(3).0.as_str()), (6, "p[1,0]"));
    // The origin is the centre of each simplex, where the Jacobian is 1/27. Each density is 2.
    assert_close(&[density(&target, &[0.0; 6]).unwrap()], &[4.0 * 2f64.ln() - 3.0 * 27f64.ln()]);
    let expected: Vec<f64> = (0..12).map(|k| if k / 3 == 1 { f64::NAN } else { 1.0 / 3.0 }).collect();
    assert_close(&outputs(&target, &[0.0; 6]), &expected);
    assert_eq!(start(&target, 0).len(), 6);
}

#[gen]
fn with_gaps(n: usize) {
    let mu = sample!("mu", Flat::new());
    let mut level = mu;
    for _ in 0..n {
        level = level * 1.0;
        if sample!("seen", Bernoulli::new(0.5)) {
            sample!("y", Normal::new(level, 1.0));
        } else {
            record!("guess", sample!("noise", Normal::new(0.0, 1.0)) + level);
        }
    }
}

#[test]
fn presence_may_depend_on_observations() {
    let y = [1.0, f64::NAN, 4.0];
    let target = Target::new(&with_gaps(3), &choices! { "seen": [1, 0, 1], "y": y }).unwrap();
    let expected = -4.33787706640935 + 0.125f64.ln() + ln_normal(0.5, 0.0, 1.0);
    assert_close(&[density(&target, &[2.0, 0.5]).unwrap()], &[expected]);
    assert_close(&outputs(&target, &[2.0, 0.5]), &[2.0, f64::NAN, 0.5, f64::NAN, f64::NAN, 2.5, f64::NAN]);
    assert!(target.variables[1..].iter().all(|variable| variable.present == Some(vec![false, true, false])));
    assert_eq!(target.coordinate(1).0, "noise[1]");
    let with_gradient = run_native(log_density_with_gradient(&target.log_density), &[2.0, 0.5]).unwrap();
    assert_close(&with_gradient, &[expected, 1.0, 1.0, -0.5]);

    let error = |given: Choices| Target::new(&with_gaps(3), &given).err();
    assert_error(error(choices! { "seen": [true; 3], "y": y }), ErrorKind::Data, "y[1]", "NaN");
    assert_error(error(choices! { "seen": [1, 0, 1], "y[1]": 0.0 }), ErrorKind::Address, "y[1]", "does not reach");
    assert_error(error(choices! { "y": y }), ErrorKind::Unsupported, "seen", "discrete");
    assert_error(error(choices! { "seen[0]": true }), ErrorKind::Unsupported, "seen[1]", "discrete");
}

#[gen]
fn forked(left: &[bool], right: &[bool]) {
    let x = sample!("x", Normal::new(0.0, 1.0));
    for i in 0..left.len() {
        if x > 0.0 {
            record!("positive", x);
            if left[i] {
                sample!("z", Exponential::new(2.0));
            }
        } else if right[i] {
            sample!("z", Normal::new(x, 1.0));
        }
    }
}

#[test]
fn both_arms_of_a_latent_branch_must_reach_the_same_entries() {
    let target = Target::new(&forked(&[false, true], &[false, true]), &choices! {}).unwrap();
    let positive = ln_normal(1.0, 0.0, 1.0) + 2f64.ln() - 2.0 * 0.5f64.exp() + 0.5;
    assert_close(&[density(&target, &[1.0, 0.5]).unwrap()], &[positive]);
    assert_close(&[density(&target, &[-1.0, 0.5]).unwrap()], &[ln_normal(-1.0, 0.0, 1.0) + ln_normal(0.5, -1.0, 1.0)]);
    assert_close(&outputs(&target, &[1.0, 0.0]), &[1.0, 1.0, 1.0, f64::NAN, 1.0]);
    assert_close(&outputs(&target, &[-1.0, 0.0]), &[-1.0, f64::NAN, f64::NAN, f64::NAN, 0.0]);

    let observed = Target::new(&forked(&[true], &[true]), &choices! { "z": [-1.0] }).unwrap();
    assert_eq!(density(&observed, &[1.0]), Ok(f64::NEG_INFINITY));
    assert_close(&[density(&observed, &[-1.0]).unwrap()], &[ln_normal(-1.0, 0.0, 1.0) + ln_normal(0.0, 0.0, 1.0)]);

    for given in [choices! {}, choices! { "z": [1.0, 1.0] }] {
        let error = Target::new(&forked(&[true, true], &[true, false]), &given).err();
        assert_error(error, ErrorKind::Unsupported, "z[1]", "depends on the latent `x`");
    }
}

#[gen]
fn only_if_positive(through_loop: bool) {
    let x = sample!("x", Normal::new(0.0, 1.0));
    let (mut early, mut late) = (0.0, 0.0);
    for _ in 0..2 {
        late = early;
        early = x;
    }
    if (if through_loop { late } else { x }) > 0.0 {
        sample!("z", Normal::new(0.0, 1.0));
    }
}

#[test]
fn a_site_whose_presence_depends_on_a_latent_is_refused() {
    for through_loop in [false, true] {
        let error = Target::new(&only_if_positive(through_loop), &choices! {}).err();
        assert_error(error, ErrorKind::Unsupported, "z", "depends on the latent `x`");
        let dimension = |x: f64| Target::new(&only_if_positive(through_loop), &choices! { "x": x }).unwrap().dimension;
        assert_eq!((dimension(1.0), dimension(-1.0)), (1, 0));
    }
}

#[gen]
fn unguarded(shape: f64) {
    let x = sample!("x", Flat::new().iid(2));
    for i in 0..2 {
        sample!("k", Poisson::new(x[i]));
    }
    sample!("g", Gamma::new(shape, 1.0));
    factor!("barrier", (5.0 - x[0]).ln());
}

#[test]
fn impossible_parameters_reject_only_if_they_depend_on_a_latent() {
    let given = choices! { "k": [1, 1], "g": 1.0 };
    let target = Target::new(&unguarded(1.0), &given).unwrap();
    assert_close(&[density(&target, &[1.0, 2.0]).unwrap()], &[-1.0 + (2f64.ln() - 2.0) - 1.0 + 4f64.ln()]);
    assert_eq!(density(&target, &[1.0, -2.0]), Ok(f64::NEG_INFINITY));
    assert_error(target.explain(&[1.0, -2.0]), ErrorKind::Parameter, "k[1]", "-2");
    assert_error(target.explain(&[1.0, 0.0]), ErrorKind::Start, "k[1]", "log density is -inf at the value 1");
    assert_error(target.explain(&[6.0, 1.0]), ErrorKind::Start, "barrier", "log weight is NaN");
    let broken = Target::new(&unguarded(-1.0), &given).unwrap();
    assert_error(density(&broken, &[1.0, 2.0]).err(), ErrorKind::Parameter, "g", "-1");
}

#[gen]
fn counted() {
    let x = sample!("x", Exponential::new(1.0));
    let mut total = 0.0;
    #[max(4)]
    while total < x {
        total += 1.0;
        sample!("step", Normal::new(total, 1.0));
    }
}

#[test]
fn a_while_loop_fills_as_many_entries_as_it_runs() {
    let target = Target::new(&counted(), &choices! { "x": 1.5 }).unwrap();
    assert_eq!(target.variables[0].present, Some(vec![true, true, false, false]));
    assert_close(&[density(&target, &[1.0, 3.0]).unwrap()], &[2.0 * ln_normal(0.0, 0.0, 1.0) - 0.5 - 1.5]);
    assert_error(Target::new(&counted(), &choices! {}).err(), ErrorKind::Unsupported, "step", "latent `x`");
    let too_long = Target::new(&counted(), &choices! { "x": 9.0 }).unwrap();
    assert_eq!(density(&too_long, &[0.0; 4]).unwrap_err().kind(), ErrorKind::Limit);
}
