//! A function sampled as a model, and a model as a function.

use genjit::prelude::*;
use genjit::ErrorKind;

use crate::common::{assert_close, assert_error, assert_moments, long_fit};

/// The first coordinate is the logarithm of a Gamma(2, 1) variable, and the others are a random walk from it.
#[traced]
fn walk(x: Real) -> Real {
    let mut total = 2.0 * x[0] - x[0].exp();
    for i in 1..x.len() {
        total -= 0.5 * (x[i] - x[i - 1]).powi(2);
    }
    total
}

#[test]
fn a_function_is_sampled() {
    let (digamma, trigamma) = (1.0 - 0.5772156649015329, std::f64::consts::PI.powi(2) / 6.0 - 1.0);
    let summary = long_fit(genjit::density(3, walk), choices! {}).summary();
    (0..3).for_each(|i| assert_moments(&summary, &format!("x[{i}]"), (digamma, trigamma + f64::from(i))));
}

#[test]
fn a_density_is_a_scalar() {
    let error = infer!(genjit::density(3, |x| -x * x), progress = false).unwrap_err();
    assert_error(error, ErrorKind::Shape, "density", "|x| -x * x", &["a scalar", "shape [3]"]);
}

#[gen]
fn mixed() {
    let scale = sample!("scale", Exponential::new(1.0));
    let inside = sample!("inside", Uniform::new(0.0, scale));
    sample!("p", Dirichlet::new([1.0, 2.0, 3.0]));
    sample!("y", Normal::new(inside, 1.0).iid(3));
    record!("gap", scale - inside);
}

fn density() -> LogDensity {
    mixed().log_density(&choices! { "y[1]": 0.5 }).unwrap()
}

#[test]
fn positions_and_choices_map_to_each_other() {
    let (density, position) = (density(), [2f64.ln(), 3f64.ln(), 0.4, -1.0, 7.0, 8.0]);
    assert_eq!(density.coordinates(), ["scale", "inside", "p.0", "p.1", "y[0]", "y[2]"]);
    let (latents, records) = (density.constrain(&position).unwrap(), density.records(&position).unwrap());
    assert_eq!(latents.addresses(), ["scale", "inside", "p", "y"]);
    for (address, sum) in [("scale", 2.0), ("inside", 1.5), ("p", 1.0), ("y[2]", 8.0)] {
        assert_close(latents.get(address).unwrap().sum(), sum);
    }
    assert!(latents.get("y[1]").is_err());
    assert_eq!(records.addresses(), ["gap"]);
    assert_close(records.get("gap").unwrap().sum(), 0.5);
    let again = density.unconstrain(&latents).unwrap();
    assert_eq!(again.len(), position.len());
    again.into_iter().zip(position).for_each(|(found, expected)| assert_close(found, expected));
}

#[test]
fn what_has_no_position_is_refused() {
    let density = density();
    let some = |inside: f64| choices! { "scale": 2.0, "inside": inside, "p": [0.2, 0.3, 0.5], "y[0]": 0.0 };
    let error = |choices: Choices| density.unconstrain(&choices).unwrap_err();
    assert_error(error(some(1.0)), ErrorKind::Address, "y[2]", "sample!(\"y", &["no value is given"]);
    assert_error(error(some(2.5).with("y[2]", 0.0)), ErrorKind::Data, "inside", "sample!(\"inside", &["2.5"]);
    assert_error(error(some(2.0).with("y[2]", 0.0)), ErrorKind::Data, "inside", "sample!(\"inside", &["strictly"]);
    let observed = some(1.0).with("y[2]", 0.0).with("y[1]", 0.5);
    assert_error(error(observed), ErrorKind::Address, "y[1]", "sample!(\"y", &["observed"]);
    assert_eq!(error(some(1.0).with("sacle", 1.0)).address(), Some("sacle"));
    let short = density.constrain(&[0.0]).unwrap_err();
    assert_error(short, ErrorKind::Shape, None, "constrain(&[0.0])", &["length 1", "dimension is 6"]);
    let undefined = density.records(&[0.0, f64::NAN, 0.0, 0.0, 0.0, 0.0]).unwrap_err();
    assert_error(undefined, ErrorKind::Data, "inside", "records(&[0.0", &["coordinate 1", "NaN"]);
}

#[test]
fn each_thread_evaluates_its_own_clone() {
    let density = genjit::density(2, |x| -(x * x).sum()).log_density(&choices! {}).unwrap();
    std::thread::scope(|scope| {
        for (x, mut own) in [1.0, 2.0].map(|x| (x, density.clone())) {
            scope.spawn(move || {
                let mut gradient = [0.0; 2];
                assert_eq!(own.evaluate(&[x, 3.0], &mut gradient).unwrap(), -x * x - 9.0);
                assert_eq!(gradient, [-2.0 * x, -6.0]);
            });
        }
    });
}
