//! Intervals, cross-validation and the table of models, against ArviZ and a closed form.

use genjit::analysis::{compare, hdi, Loo};
use genjit::ndarray::{Array, ArrayD};
use serde_json::{from_value, Value};

use super::*;

/// The agreement with ArviZ, which is relative above 1.
pub const AGREEMENT: f64 = 1e-9;

pub fn fixture() -> Value {
    serde_json::from_str(include_str!("../../fixtures/comparison.json")).unwrap()
}

pub fn numbers(list: &Value) -> Vec<f64> {
    from_value(list.clone()).unwrap()
}

/// Each set of chains, with what ArviZ makes of it.
fn cases() -> Vec<(ArrayD<f64>, Value)> {
    let chains: Value = serde_json::from_str(include_str!("../../fixtures/diagnostics.json")).unwrap();
    let paired = |(case, expected): (&Value, &Value)| {
        let draws: Vec<Vec<f64>> = from_value(case["draws"].clone()).unwrap();
        assert_eq!(case["name"], expected["name"]);
        (ArrayD::from_shape_vec(vec![draws.len(), draws[0].len()], draws.concat()).unwrap(), expected.clone())
    };
    chains["cases"].as_array().unwrap().iter().zip(fixture()["cases"].as_array().unwrap()).map(paired).collect()
}

#[track_caller]
pub fn assert_as_arviz(loo: &Loo, expected: &Value) {
    let totals =
        [("elpd", loo.elpd()), ("elpd_se", loo.elpd_se()), ("p_loo", loo.p_loo()), ("limit", loo.pareto_k_limit())];
    totals.into_iter().for_each(|(name, found)| assert_near(found, expected[name].as_f64().unwrap(), AGREEMENT));
    assert_eq!(loo.pointwise().len(), numbers(&expected["pointwise"]).len());
    for (k, point) in loo.pointwise().iter().enumerate() {
        assert_near(point.elpd(), expected["pointwise"][k].as_f64().unwrap(), AGREEMENT);
        match expected["pareto_k"][k].as_f64() {
            Some(shape) => assert_near(point.pareto_k(), shape, AGREEMENT),
            // ArviZ's NaN passes its own test of the limit.
            None => assert_eq!(point.pareto_k(), f64::INFINITY),
        }
    }
}

#[test]
fn highest_density_intervals_are_those_of_arviz() {
    let probabilities = numbers(&fixture()["probabilities"]);
    for (draws, expected) in cases() {
        for (k, &probability) in probabilities.iter().enumerate() {
            assert_eq!(hdi(&draws, probability).unwrap().as_slice().unwrap(), numbers(&expected["hdi"][k]));
        }
    }
}

#[test]
fn intervals_pass_over_absent_draws_and_refuse_bad_requests() {
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    let columns = [[9.0, nan, 1.0, 2.0, 2.5], [nan; 5], [-inf, 0.0, 1.0, 3.0, inf]];
    let draws = Array::from_shape_fn([1, 5, 3], |(_, draw, k)| columns[k][draw]).into_dyn();
    let ends = hdi(&draws, 0.5).unwrap();
    assert_eq!(format!("{:?}", (ends.shape(), ends.as_slice().unwrap())), "([3, 2], [1.0, 2.5, NaN, NaN, 0.0, 3.0])");
    assert_eq!(hdi(&draws, 1.0).unwrap()[[0, 1]], 9.0);
    for probability in [0.0, 94.0, nan] {
        assert_refused(hdi(&draws, probability), ErrorKind::Setting, None, &["`probability`"]);
    }
    assert_refused(hdi(&ArrayD::zeros(vec![5]), 0.9), ErrorKind::Shape, None, &["[chain, draw, ...]"]);
}

#[test]
fn loo_and_pareto_k_are_those_of_arviz() {
    let (weights, efficiencies, mut count) = (numbers(&fixture()["weights"]), numbers(&fixture()["relative_ess"]), 0);
    for (x, expected) in cases() {
        let shape = [x.shape()[0], x.shape()[1], weights.len()];
        let terms = Array::from_shape_fn(shape, |(chain, draw, k)| -weights[k] * (x[[chain, draw]] - 1.0).powi(2));
        for (expected, &relative_ess) in expected["loo"].as_array().unwrap().iter().zip(&efficiencies) {
            assert_as_arviz(&Loo::new(&terms.clone().into_dyn(), relative_ess).unwrap(), expected);
            count += 1;
        }
    }
    assert_eq!(count, 48);
}

#[gen]
fn measured(n: usize, sd: f64) {
    sample!("y", Normal::new(sample!("mu", Normal::new(0.0, 3.0)), sd).iid(n));
}

/// Given the others, yᵢ is normal with the posterior's mean, and its variance plus that of the noise.
#[test]
fn loo_is_the_exact_cross_validation_of_a_conjugate_model() {
    let y: Vec<f64> = (0..25).map(|i| 1.0 + 1.6 * f64::from(i * i).sin()).collect();
    let given = choices! { "y": y };
    let fit = infer!(measured(25, 1.0), given = &given, seed = 1, progress = false).unwrap();
    let (loo, precision) = (measured(25, 1.0).loo(&fit, &given).unwrap(), 24.0 + 1.0 / 9.0);
    let mut total = 0.0;
    for (point, &own) in loo.pointwise().iter().zip(&y) {
        let exact = ln_normal(own, (y.iter().sum::<f64>() - own) / precision, f64::sqrt(1.0 + 1.0 / precision));
        assert!(
            (point.elpd() - exact).abs() < TOLERANCE * point.mcse() && point.mcse() < 0.02,
            "{point:?}, not {exact}"
        );
        total += exact;
    }
    assert!((loo.elpd() - total).abs() < TOLERANCE * loo.mcse(), "{loo}\nnot {total}");
    assert!(loo.unreliable().is_empty() && loo.to_string().ends_with("Every Pareto k is below 0.70."), "{loo}");

    let (mean, sd) = (y.iter().sum::<f64>() / (precision + 1.0), f64::powf(precision + 1.0, -0.5));
    let ends = fit.hdi("mu", 0.9).unwrap();
    assert_near((ends[1] - ends[0]) / sd, 2.0 * 1.644_853_626_951_472, 0.08);
    assert!(ends[0] < mean && mean < ends[1]);
}

#[test]
fn only_fits_to_the_same_observations_are_compared() {
    let loo = |y: &[f64], sd| {
        let (model, given) = (measured(y.len(), sd), choices! { "y": y });
        model.loo(&fitted(measured(y.len(), sd), &given), &given).unwrap()
    };
    let mut other = Y;
    other[4] += 0.5;
    let (base, wider) = (loo(&Y, 3.0), loo(&Y, 3.5));
    let table = compare([("wider", &wider), ("base", &base)]).unwrap();
    assert!(table.to_string().ends_with("The data do not tell base from wider."), "{table}");
    assert_refused(compare([("a", &base), ("b", &loo(&Y[1..], 3.0))]), ErrorKind::Data, None, &["has 6", "has 5"]);
    assert_refused(compare([("a", &base), ("b", &loo(&other, 3.0))]), ErrorKind::Data, "y[4]", &["3.6", "4.1"]);
    assert_refused(compare([("a", &base), ("a", &wider)]), ErrorKind::Setting, None, &["two models"]);
    assert_refused(compare::<&str>([]), ErrorKind::Setting, None, &["no models"]);
}

#[test]
fn loo_refuses_a_fit_of_another_model_or_to_other_data() {
    let given = choices! { "y": Y };
    let fit = fitted(groups(&GROUP, 3), &given);
    assert!(groups(&GROUP, 3).loo(&fit, &given).is_ok());
    let mistakes = [
        measured(6, 1.0).loo(&fit, &given),
        groups(&[0, 1, 1, 1, 2, 2], 3).loo(&fit, &given),
        groups(&GROUP, 3).loo(&fit, &choices! { "y": X }),
    ];
    mistakes
        .into_iter()
        .for_each(|it| assert_refused(it, ErrorKind::Data, None, &["not the log density of this model"]));
}

#[test]
fn degenerate_terms_are_exact_or_refused() {
    let constant = Loo::new(&ArrayD::from_elem(vec![1, 100], -1.5), 1.0).unwrap();
    assert_near(constant.elpd(), -1.5, 1e-14);
    assert!(constant.unreliable().is_empty() && constant.elpd_se().is_nan());
    assert_refused(Loo::new(&ArrayD::zeros(vec![1, 29, 2]), 1.0), ErrorKind::Setting, None, &["30 draws"]);
    assert_refused(Loo::new(&ArrayD::zeros(vec![1, 50, 0]), 1.0), ErrorKind::Data, None, &["no observation"]);
    assert_refused(Loo::new(&ArrayD::zeros(vec![1, 50]), f64::NAN), ErrorKind::Setting, None, &["relative_ess"]);
}
