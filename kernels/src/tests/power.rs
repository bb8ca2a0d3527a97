//! `pow` against the C library's.

use super::*;

fn assert_matches_std(pairs: impl Iterator<Item = (f64, f64)>, bound: impl Fn(f64) -> u64) {
    let (x, y): (Vec<f64>, Vec<f64>) = pairs.unzip();
    let mut out = vec![0.0; x.len()];
    for kernels in every_path() {
        kernels.pow(&x, &y, &mut out);
        for ((x, &y), &got) in x.iter().zip(&y).zip(&out) {
            let expected = x.powf(y);
            assert!(ulps(got, expected) <= bound(expected), "{kernels:?} at {x:e}, {y:e}: {got:e}, not {expected:e}");
        }
    }
}

#[test]
fn special_cases_are_those_of_c() {
    let mut values = special_values();
    let last_odd = 2f64.powi(53) - 1.0;
    for large in [2f64.powi(51) - 1.0, 2f64.powi(51) - 0.5, 2f64.powi(51) + 1.0, last_odd, 2f64.powi(53)] {
        values.extend([large, -large]);
    }
    let pairs = values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y)));
    assert_matches_std(pairs, |expected| u64::from(expected.is_normal() && expected.abs() != 1.0));
}

#[test]
fn results_that_a_float_can_hold_are_exact() {
    let integers = (-40..=40).flat_map(|x| (0..=9).map(move |y| (f64::from(x), f64::from(y))));
    let roots = (1..1000).map(|x| (f64::from(x * x), 0.5));
    let powers_of_two = (-1074..1024).map(|y| (2.0, f64::from(y)));
    let identities = any_bits(&mut seeded(), 20_000).into_iter().map(|x| (x, 1.0));
    assert_matches_std(integers.chain(roots).chain(powers_of_two).chain(identities), |_| 0);
}

/// The logarithm's error matters most where the result is nearly out of range.
#[test]
fn results_of_every_size_are_within_an_ulp() {
    let (rng, count) = (&mut seeded(), 30_000);
    let x = [uniform(rng, 0.0, 4.0, count), uniform(rng, 1.0 - 1e-9, 1.0 + 1e-9, count), any_bits(rng, count)].concat();
    let ln_results = uniform(rng, -760.0, 720.0, x.len());
    let pairs = x.into_iter().zip(ln_results).map(|(x, ln_result)| (x, ln_result / x.abs().ln()));
    assert_matches_std(pairs.flat_map(|(x, y)| [(x, y), (-x, y.round()), (x, y * 1e-3)]), |_| 1);
}
