//! Sums of logarithms and recurrences, against one term at a time.

use super::*;

type Sum = fn(Kernels, &[f64]) -> f64;
type Term = fn(f64) -> f64;
const SUMS: [(Sum, Term); 2] = [(Kernels::sum_ln, f64::ln), (Kernels::sum_ln_1p, f64::ln_1p)];

fn lengths() -> impl Iterator<Item = usize> {
    (0..=70).chain([127, 128, 129, 511, 512, 515, 1100])
}

#[track_caller]
fn assert_close(got: f64, expected: f64, tolerance: f64, case: impl std::fmt::Debug) {
    assert!(ulps(got, expected) == 0 || (got - expected).abs() / tolerance <= 1.0, "{got}, not {expected}: {case:?}");
}

#[test]
fn logarithms_of_any_size_are_summed() {
    let rng = &mut seeded();
    for (len, scale) in lengths().flat_map(|len| [1e-300, 1e-18, 1e-3, 1.0, 1e4, 1e18, 1e300].map(|it| (len, it))) {
        let x = uniform(rng, 0.2 * scale, 0.9 * scale, len);
        for ((sum, term), kernels) in SUMS.into_iter().flat_map(|it| every_path().into_iter().map(move |k| (it, k))) {
            let expected: f64 = x.iter().map(|&x| term(x)).sum();
            assert_close(sum(kernels, &x) + 0.0, expected + 0.0, 1e-14 * expected.abs(), (kernels, len, scale));
        }
    }
}

/// Two negative factors make a positive product, and a product can underflow and then recover.
#[test]
fn awkward_terms_give_what_they_do_alone() {
    for (a, b) in special_values().into_iter().flat_map(|a| special_values().into_iter().map(move |b| (a, b))) {
        let mut x = vec![1.5; 77];
        (x[3], x[35], x[67], x[76]) = (a, a, b, b);
        for ((sum, term), kernels) in SUMS.into_iter().flat_map(|it| every_path().into_iter().map(move |k| (it, k))) {
            assert_close(sum(kernels, &x), x.iter().map(|&x| term(x)).sum(), 1e-11, (kernels, a, b));
        }
    }
}

fn assert_recurs(factor: f64, start: f64, terms: &[f64]) {
    let reversed: Vec<f64> = terms.iter().rev().copied().collect();
    for (kernels, keeps_zero) in every_path().into_iter().flat_map(|kernels| [(kernels, false), (kernels, true)]) {
        for (given, backwards) in [(terms, false), (&reversed, true)] {
            let (mut states, mut expected) = (vec![start; terms.len() + 1], start);
            kernels.recurrence(factor, keeps_zero, given, backwards, &mut states);
            for (t, term) in terms.iter().enumerate() {
                expected = term + if keeps_zero && expected == 0.0 { 0.0 } else { factor * expected };
                assert_close(states[t + 1], expected, 1e-13 * expected.abs().max(1.0), (kernels, factor, t));
            }
        }
    }
}

#[test]
fn a_recurrence_gives_every_state() {
    let rng = &mut seeded();
    for (len, factor) in lengths().flat_map(|len| [0.0, 1e-40, 0.3, -0.9, 1.0, 1.01].map(|factor| (len, factor))) {
        assert_recurs(factor, 0.7, &uniform(rng, 0.0, 1.0, len));
    }
}

#[test]
fn a_term_that_is_not_finite_spoils_no_earlier_state() {
    for (special, at) in special_values().into_iter().flat_map(|special| (0..19).map(move |at| (special, at))) {
        let mut terms = vec![0.0; 19];
        terms[at] = special;
        assert_recurs(0.5, 1.0, &terms);
        terms[at] = 1.0;
        assert_recurs(special, 0.0, &terms);
    }
}
