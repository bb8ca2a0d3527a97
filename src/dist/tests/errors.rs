//! Impossible parameters, values outside the support, and shapes that do not fit.

use super::table::entries;
use super::*;
use crate::dist::*;
use crate::ir::{Dtype, Op, Severity};
use crate::{Error, ErrorKind};

const INF: f64 = f64::INFINITY;

fn severities(function: &Function) -> Vec<(Severity, Vec<usize>)> {
    let check = |inst: &crate::ir::Inst| match &inst.op {
        Op::Check(check) => Some((check.severity, function.ty(inst.args[0]).shape.clone())),
        _ => None,
    };
    function.insts(&function.body).filter_map(check).collect()
}

#[test]
fn impossible_parameters_are_named_with_their_values() {
    for entry in entries() {
        let case = &entry.cases()[0];
        assert_eq!(entry.impossible.len(), case.parameters.len());
        for (k, &(word, values)) in entry.impossible.iter().enumerate() {
            for &value in values {
                let mut parameters = case.parameters.clone();
                parameters[k] = value;
                let error = run(&scalars(&parameters), |p| vec![observe(&(entry.build)(p), &case.x)]).unwrap_err();
                let text = error.to_string();
                assert_eq!(error.kind(), ErrorKind::Parameter, "{text}");
                assert!(text.contains(word) && text.contains(&format!(" {value}")), "{}: {text}", entry.name);
            }
        }
    }
}

#[test]
fn a_check_that_the_sampler_skips_guards_only_what_the_density_shows() {
    let mut skipped = 0;
    // Truncation skips another kind of check, and has the next test.
    for entry in entries().filter(|entry| !entry.name.starts_with("truncated")) {
        for case in entry.cases() {
            let checks = traced(&scalars(&case.parameters), |p| {
                (entry.build)(p).check_parameters();
                vec![]
            });
            let checks = severities(&checks.unwrap());
            for (k, _) in checks.iter().enumerate().filter(|(_, check)| check.0 == Severity::Explains) {
                for &value in entry.impossible[k].1 {
                    let mut parameters = case.parameters.clone();
                    parameters[k] = value;
                    let found = run(&scalars(&parameters), |p| {
                        let site = (entry.build)(p);
                        vec![site.log_density(Real::from(&case.x).0.convert(site.ty().dtype).reshape(&site.ty().shape))]
                    });
                    let found = found.unwrap()[0][0];
                    assert!(found.is_nan() || found == -INF, "{} {parameters:?} at {:?}: {found}", entry.name, case.x);
                    skipped += 1;
                }
            }
        }
    }
    assert!(skipped > 0);
}

#[test]
fn truncation_skips_only_the_check_for_an_interval_of_no_probability_which_the_density_shows() {
    for entry in entries().filter(|entry| entry.name.starts_with("truncated")) {
        let checks = traced(&scalars(&entry.cases()[0].parameters), |p| {
            (entry.build)(p).check_parameters();
            vec![]
        });
        let skipped: Vec<_> = severities(&checks.unwrap()).iter().map(|it| it.0 == Severity::Explains).collect();
        assert_eq!(skipped.iter().position(|&is| is), Some(skipped.len() - 1), "{}", entry.name);
    }
    let empty: [(fn() -> Batch, f64); 3] = [
        (|| erased(Exponential::new(1.0).truncate(-1.0, 0.0)), 0.0),
        (|| erased(Poisson::new(0.0).truncate(1, INF)), 1.0),
        (|| erased(Binomial::new(4, 1.0).truncate(1, 3)), 2.0),
    ];
    for (build, x) in empty {
        assert_error(run(&[], |_| vec![observe(&build(), x)]), ErrorKind::Parameter, "no probability between");
        let found = run(&[], |_| vec![build().log_density(Node::from(x).convert(build().ty().dtype))]);
        assert!(found.unwrap()[0][0].is_nan());
    }
}

#[test]
fn a_scalar_parameter_is_checked_once() {
    let function = traced(&[], |_| {
        site(&Normal::new([0.0; 3], 1.0).iid(100)).check_parameters();
        vec![]
    });
    assert_eq!(severities(&function.unwrap()), [(Severity::Explains, vec![1, 3]), (Severity::Explains, vec![])]);
}

#[test]
fn values_outside_the_support_are_refused() {
    for entry in entries() {
        let case = &entry.cases()[0];
        let parameters = scalars(&case.parameters);
        let mut is_real = false;
        let mut contains = |x: &[f64]| {
            let found = run(&parameters, |p| {
                let site = (entry.build)(p);
                is_real = site.ty().dtype == Dtype::F64;
                vec![site.support().contains(Real::from(x).0.convert(site.ty().dtype).reshape(&site.ty().shape))]
            });
            (found.unwrap() == [[1.0]], is_real)
        };
        let (is_inside, is_real) = contains(&case.x);
        assert!(is_inside, "{}", entry.name);
        let not_finite = [f64::NAN, INF, -INF].map(|last| [&case.x[..case.x.len() - 1], &[last]].concat());
        for x in entry.outside.iter().map(|x| x.to_vec()).chain(not_finite.into_iter().filter(|_| is_real)) {
            assert!(!contains(&x).0, "{} contains {x:?}", entry.name);
            let error = run(&parameters, |p| vec![observe(&(entry.build)(p), &x)]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Data, "{error}");
        }
    }
}

#[track_caller]
pub(super) fn assert_error(result: Result<Vec<Vec<f64>>>, kind: ErrorKind, text: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{:?}: {error}", error.kind());
    error
}

#[test]
fn messages_name_the_value_and_what_it_should_be() {
    let observed = |build: fn() -> Batch, x: &[f64]| run(&[], |_| vec![observe(&build(), x)]);
    let data = |build, x: &[f64], text| assert_error(observed(build, x), ErrorKind::Data, text);
    data(
        || erased(Exponential::new(1.0).iid(3)),
        &[0.5, 2.0, -1.0],
        "value -1.0 is outside the support: it must be positive",
    );
    data(
        || erased(Uniform::new([0.0, 1.0], 3.0)),
        &[0.5, 0.5],
        "0.5 is outside the support: it must be between 1.0 and 3.0",
    );
    data(|| erased(Flat::between(-INF, 2.0)), &[2.5], "it must be at most 2.0");
    data(
        || erased(Binomial::new([4, 2], 0.5)),
        &[3.0, 3.0],
        "value 3 is outside the support: it must be between 0 and 2",
    );
    data(|| erased(Flat::new().iid(2).ordered()), &[3.0, 1.0], "value 1.0 is outside the support: it follows 3.0");
    data(
        || erased(Dirichlet::new([1.0; 3])),
        &[0.333333; 3],
        "sum to 0.999999; if they were rounded, give more precision",
    );
    let split = || erased(Mixture::new([0.5, 0.5], [Uniform::new(0.0, 1.0), Uniform::new(2.0, 3.0)]));
    data(split, &[1.5], "it must be between 0.0 and 1.0 or between 2.0 and 3.0");

    let parameter = |build, x: &[f64], text| assert_error(observed(build, x), ErrorKind::Parameter, text);
    parameter(
        || erased(Normal::new(0.0, -1.0)),
        &[0.0],
        "the scale of Normal must be positive and finite, but is -1.0",
    );
    parameter(|| erased(Uniform::new(-1e308, 1e308)), &[0.0], "a finite distance apart, but are -1e308 and 1e308");
    parameter(|| erased(Flat::between(2.0, 1.0)), &[0.0], "the bounds of Flat must be in ascending order");
    parameter(|| erased(Flat::between([0.0, -INF], 1.0)), &[0.5; 2], "lower bound of Flat must be finite, but is -inf");
    parameter(|| erased(Mixture::new([0.5, 0.75], [Poisson::new(1.0); 2])), &[0.0], "weights of Mixture must sum to 1");
}

#[test]
fn draws_past_a_limit_are_refused() {
    let drawn = |build: fn() -> Batch| run(&[], |_| vec![build().draw(key()).unwrap()]);
    let refused = |build, text| assert_error(drawn(build), ErrorKind::Limit, text);
    refused(|| erased(Poisson::new(1e307)), "the rate of Poisson must be at most 1e15 to draw from it, but is 1e307");
    refused(|| erased(Poisson::new(f64::NAN)), "but is NaN");
    refused(|| erased(Poisson::log(1000.0)), "but is inf");
    refused(|| erased(Binomial::new(i64::MAX, 0.5)), "number of trials of Binomial must be at most 1e15");
    refused(|| erased(Dirichlet::new([1e-310; 2])), "must be at least 1e-300 to draw with it, but is 1e-310");
}

#[test]
fn shapes_that_do_not_fit_fail_at_the_callers_line() {
    let normal = || Normal::new(0.0, 1.0);
    let simplex = |len: usize| Dirichlet::new(vec![1.0; len]);
    let misfits: [(&dyn Fn() -> Batch, u32, &str); 12] = [
        (&|| erased(Normal::new([0.0; 3], [1.0; 2])), line!(), "parameters of Normal, shapes [3] and [2]"),
        (&|| erased(Binomial::new([[1], [2]], [0.5; 2])), line!(), "ranks are never promoted"),
        (&|| erased(Dirichlet::new(1.0)), line!(), "must be a non-empty vector, but has shape []"),
        (&|| erased(Dirichlet::new([1.0; 0])), line!(), "but has shape [0]"),
        (&|| erased(normal().ordered().iid(3)), line!(), "needs a vector"),
        (&|| erased(simplex(2).iid(3).ordered()), line!(), "Dirichlet cannot be ordered"),
        (&|| erased(Mixture::new([1.0], [normal(); 2])), line!(), "but they have shape [1]"),
        (&|| erased(Mixture::new([Real::from(1.0)], [normal(); 2])), line!(), "2 components but 1 weights"),
        (&|| erased(Mixture::new([1.0; 0], Vec::<Normal>::new())), line!(), "at least one component"),
        (&|| erased(Mixture::new([0.5; 2], [simplex(2), simplex(3)])), line!(), "events of one kind"),
        (&|| erased(Mixture::new([0.5; 2], (simplex(2), normal().iid(2).ordered()))), line!(), "one kind"),
        (&|| erased(Mixture::new([0.5; 2], [normal().iid(2), normal().iid(3)])), line!(), "[2] and [3]"),
    ];
    for (build, line, text) in misfits {
        let error = assert_error(run(&[], |_| use_everything(&build())), ErrorKind::Shape, text);
        assert_eq!(error.location().map(|at| (at.file(), at.line())), Some((file!(), line)), "{error}");
    }
}

pub(super) fn use_everything(site: &Batch) -> Vec<Node> {
    let (support, ty) = (site.support(), site.ty());
    let free = Node::from(0.0).broadcast(&support.free_shape(&ty.shape).unwrap_or_default());
    let (x, ln_jacobian) = support.constrain(free, &ty.shape);
    site.check_parameters();
    support.check_contains(x);
    vec![ln_jacobian, support.unconstrain(x), support.contains(x), site.log_density(x), site.draw(key()).unwrap_or(x)]
}

#[test]
fn nothing_panics_once_the_trace_has_failed() {
    for (entry, fails_first) in entries().flat_map(|entry| [(entry, true), (entry, false)]) {
        let result = run(&scalars(&entry.cases()[0].parameters), |p| {
            let fail = || trace::fail(Error::new(ErrorKind::Index, "earlier"));
            let site =
                (entry.build)(&p.iter().map(|&p| if fails_first { Real(fail()) } else { p }).collect::<Vec<_>>());
            fail();
            use_everything(&erased(site.iid(2).ordered()));
            use_everything(&site)
        });
        assert_error(result, ErrorKind::Index, "earlier");
    }
}

#[test]
fn an_absurd_size_is_refused() {
    let result = run(&[], |_| use_everything(&erased(Uniform::new(0.0, 1.0).iid(usize::MAX).ordered())));
    assert_error(result, ErrorKind::Limit, "passes the limit");
}
