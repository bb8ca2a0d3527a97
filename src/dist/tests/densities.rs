//! Log densities and their gradients, against mpmath.

use super::table::{entries, Case, Entry};
use super::*;
use crate::backend::conformance::xla;
use crate::backend::stablehlo::Precision;
use crate::backend::Compiled;
use crate::dist::{Bernoulli, Binomial, Flat, Mixture, Normal, Poisson};
use crate::ir::Op;
use crate::optimize::{log_density_with_gradient, optimize};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    AsWritten,
    AsSampled,
}

/// The optimised gradient of the mean over an array of copies, so that it passes through fused loops and wide kernels.
fn as_sampled(entry: &Entry, case: &Case) -> Function {
    const COPIES: usize = 4;
    let count = case.parameters.len();
    let copies = traced(&scalars(&case.inputs()), |inputs| {
        let site = erased((entry.build)(&inputs[..count]).iid(COPIES));
        vec![observe(&site, inputs[count..].repeat(COPIES).as_slice()).sum() / COPIES as f64]
    });
    log_density_with_gradient(&copies.unwrap()).unwrap()
}

/// For each case, the log density and then its derivative for each input: as it is written, and as a sampler has it.
fn scores(entry: &Entry, cases: &[Case]) -> Vec<[Vec<f64>; 2]> {
    let (inputs, count) = (scalars(&cases[0].inputs()), cases[0].parameters.len());
    let single = traced(&inputs, |inputs| vec![observe(&(entry.build)(&inputs[..count]), &inputs[count..])]);
    let single = value_and_gradient(&single.unwrap(), Options::default()).unwrap();
    let native = Compiled::new(&as_sampled(entry, &cases[0])).unwrap();
    let score = |case: &Case| {
        let inputs = scalars(&case.inputs());
        [interpret(&single, inputs.clone()), native.call(&inputs)].map(|results| {
            let results = results.unwrap_or_else(|error| panic!("{} {case:?}: {error}", entry.name));
            results.iter().flat_map(Tensor::to_f64s).collect()
        })
    };
    cases.iter().map(score).collect()
}

fn value_fault(case: &Case, way: Way, found: f64) -> Option<String> {
    let expected = case.log_density;
    let is_close = found == expected || (found / expected - 1.0).abs() < VALUE_TOLERANCE;
    // A sampler regroups the terms, which keeps absolute accuracy only.
    let is_zero = (expected == 0.0 || way == Way::AsSampled) && (found - expected).abs() < 1e-14;
    (!is_close && !is_zero).then(|| format!("found {found}"))
}

fn gradient_faults(entry: &Entry, case: &Case, mut found: Vec<f64>) -> Vec<String> {
    let inputs = case.inputs();
    if entry.name == "Dirichlet" {
        let last = found[5];
        found[3..].iter_mut().for_each(|slope| *slope -= last);
    }
    // The last term is a few ulp of 1 in the derivative with respect to a large input's logarithm.
    let rounding = |k: usize| 4.0 * case.slack[k] + 32.0 * f64::EPSILON / inputs[k].abs().max(1.0);
    let is_wrong = |&k: &usize| {
        let allowed =
            GRADIENT_TOLERANCE * case.gradient[k].abs() + rounding(k) + cancellation(&inputs, &case.gradient, k);
        case.gradient[k].is_finite() && (found[k].is_nan() || (found[k] - case.gradient[k]).abs() > allowed)
    };
    (0..inputs.len()).filter(is_wrong).map(|k| format!("derivative {k} is {:e}", found[k])).collect()
}

#[test]
fn values_and_gradients_match() {
    let mut all = vec![];
    for entry in entries() {
        let cases = entry.cases();
        for (case, scores) in cases.iter().zip(scores(entry, &cases)) {
            for (way, found) in [Way::AsWritten, Way::AsSampled].into_iter().zip(scores) {
                let faults = gradient_faults(entry, case, found[1..].to_vec());
                let faults = faults.into_iter().chain(value_fault(case, way, found[0]));
                all.extend(faults.map(|fault| format!("{way:?} {} {case:?}: {fault}", entry.name)));
            }
        }
    }
    assert!(all.is_empty(), "{}", all.join("\n"));
}

#[test]
#[ignore = "needs XLA, and takes minutes"]
fn values_and_gradients_match_on_xla() {
    let mut all = vec![];
    for entry in entries() {
        let cases = entry.cases();
        let run = xla::runner(&as_sampled(entry, &cases[0]), Precision::F64);
        for case in &cases {
            let faults = run(&scalars(&case.inputs())).map_or_else(
                |error| vec![error.to_string()],
                |results| {
                    let found: Vec<f64> = results.iter().flat_map(Tensor::to_f64s).collect();
                    let faults = gradient_faults(entry, case, found[1..].to_vec());
                    faults.into_iter().chain(value_fault(case, Way::AsSampled, found[0])).collect()
                },
            );
            all.extend(faults.iter().map(|fault| format!("{} {case:?}: {fault}", entry.name)));
        }
    }
    assert!(all.is_empty(), "{}", all.join("\n"));
}

/// The second element has NaN for its value and every parameter, and the first has the gradient that it has alone.
#[test]
fn an_element_that_is_masked_out_adds_exactly_nothing_to_the_gradient() {
    for entry in entries().filter(|entry| entry.cases()[0].x.len() == 1) {
        let case = &entry.cases()[0];
        let inputs: Vec<Tensor> = case.inputs().into_iter().map(|input| vector(&[input, f64::NAN])).collect();
        let (value, gradient) = differentiate(&inputs, |inputs| {
            let (x, parameters) = inputs.split_last().unwrap();
            let site = (entry.build)(parameters);
            let density = Real(site.log_density(x.0.convert(site.ty().dtype)));
            x.is_nan().select(0.0, density).sum().0
        });
        assert!(gradient.iter().skip(1).step_by(2).all(|&slope| slope == 0.0), "{}: {gradient:?}", entry.name);
        let mut faults = gradient_faults(entry, case, gradient.into_iter().step_by(2).collect());
        faults.extend(value_fault(case, Way::AsWritten, value));
        assert!(faults.is_empty(), "{}: {faults:?}", entry.name);
    }
}

#[test]
fn vectors_of_parameters_score_each_element_with_its_own_and_repeat_under_iid() {
    for entry in entries().filter(|entry| !entry.name.starts_with("ordered")) {
        let cases = entry.cases();
        let column = |k: usize| vector(&cases.iter().map(|case| case.parameters[k]).collect::<Vec<_>>());
        let columns: Vec<_> = (0..cases[0].parameters.len()).map(column).collect();
        let x: Vec<f64> = cases.iter().flat_map(|case| case.x.clone()).collect();
        let found = run(&columns, |parameters| {
            let site = (entry.build)(parameters);
            let repeated = erased(site.iid(2).iid([1, 3]));
            assert_eq!(repeated.ty().shape, [&[1, 3, 2], &site.ty().shape[..]].concat());
            vec![observe(&site, &x), observe(&repeated, x.repeat(6))]
        });
        let (found, expected) = (found.unwrap(), cases.iter().map(|case| case.log_density).collect::<Vec<_>>());
        assert_close(&found[0], &expected, VALUE_TOLERANCE, entry.name);
        assert_close(&found[1], &expected.repeat(6), VALUE_TOLERANCE, entry.name);
    }
}

#[test]
fn scalar_parameters_repeat_under_iid_even_no_times() {
    for (entry, copies) in entries().flat_map(|entry| [(entry, 0), (entry, 4)]) {
        let case = &entry.cases()[0];
        let found = run(&scalars(&case.parameters), |parameters| {
            let site = erased((entry.build)(parameters).iid(copies));
            vec![observe(&site, case.x.repeat(copies)), site.draw(key()).unwrap()]
        });
        let found = found.unwrap();
        assert_close(&found[0], &vec![case.log_density; copies], VALUE_TOLERANCE, entry.name);
        assert_eq!(found[1].len(), copies * case.x.len());
    }
}

#[test]
fn flat_has_density_one_whatever_its_bounds() {
    let (value, gradient) = differentiate(&scalars(&[0.3]), |p| observe(&erased(Flat::between(0.0, 1.0 - p[0])), 0.5));
    assert_eq!((value, gradient), (0.0, vec![0.0]));
}

#[test]
fn a_component_of_weight_zero_has_no_effect() {
    let (value, gradient) = differentiate(&scalars(&[1.0]), |p| {
        observe(&erased(Mixture::new([0.0, 1.0], [Normal::new(p[0], 9.0), Normal::new(p[0], 1.0)])), 3.0)
    });
    assert_close(&[value, gradient[0]], &[-2.918938533204673, 2.0], VALUE_TOLERANCE, "Normal(1, 1) at 3");
}

/// Counts the transcendental operations on a varying array that the result needs when the counts are small.
#[test]
fn likelihoods_with_a_link_take_one_transcendental_an_element() {
    let builds: [fn(Real) -> Batch; 3] =
        [|eta| erased(Bernoulli::logit(eta)), |eta| erased(Binomial::logit(9, eta)), |eta| erased(Poisson::log(eta))];
    for build in builds {
        let function = traced(&[vector(&[0.1, 0.2])], |eta| vec![observe(&build(eta[0]), [0.0, 1.0])]).unwrap();
        let optimized = optimize(&function).unwrap();
        let calls =
            optimized.insts(&optimized.body).filter(|inst| matches!(inst.op, Op::Unary(op) if op.is_transcendental()));
        assert_eq!(calls.count(), 1, "{optimized}");
    }
}
