//! Log CDFs, their complements and their gradients, against mpmath.

use super::table::{entries, Entry};
use super::*;
use crate::backend::Compiled;
use crate::optimize::log_density_with_gradient;

/// The entries whose events are single numbers, each with its rows: parameters, a value, and for each tail its value and
/// gradient.
fn univariate() -> impl Iterator<Item = (&'static Entry, Vec<Vec<Vec<f64>>>)> {
    let rows = |entry: &Entry| Entry { fixture: super::univariate::FIXTURE, ..*entry }.rows("tails");
    entries().filter(|entry| entry.cases()[0].x.len() == 1).map(move |entry| (entry, rows(entry)))
}

/// All the cases of an entry go through one array, as native code. A last input picks the tail.
#[test]
fn values_and_gradients_match() {
    let mut faults = vec![];
    for (entry, rows) in univariate() {
        let inputs = |row: &Vec<Vec<f64>>| row[..2].concat();
        let count = rows[0][0].len();
        let column = |k: usize| vector(&rows.iter().map(|row| inputs(row)[k]).collect::<Vec<_>>());
        let arguments = |side: usize| (0..=count).map(column).chain([Tensor::scalar(side as f64)]).collect::<Vec<_>>();
        let function = traced(&arguments(0), |p| {
            let tails = (entry.build)(&p[..count]).tails_at(p[count]);
            let tail = p[count + 1].eq(0.0).select(tails.lower, tails.upper);
            vec![tail.sum().0, tail.0]
        });
        let native = Compiled::new(&log_density_with_gradient(&function.unwrap()).unwrap()).unwrap();
        for side in 0..2 {
            let results = native.call(&arguments(side)).unwrap();
            for (at, row) in rows.iter().enumerate() {
                let (expected, inputs) = (&row[2 + side], inputs(row));
                for (k, &wanted) in expected.iter().enumerate().filter(|(_, wanted)| !wanted.is_nan()) {
                    // A derivative may also be off by what rounding moves the value, over a small change of its input.
                    let allowed = match k {
                        0 => VALUE_TOLERANCE * wanted.abs(),
                        _ => {
                            GRADIENT_TOLERANCE * wanted.abs()
                                + 1e-12 * (expected[0] / inputs[k - 1].abs().max(1.0)).abs()
                                + cancellation(&inputs, &expected[1..], k - 1)
                        }
                    };
                    let found = results[1 + k].get(at).to_f64();
                    if !(found == wanted || (wanted.is_finite() && (found - wanted).abs() <= allowed + 1e-300)) {
                        faults.push(format!(
                            "{} {inputs:?}, tail {side}, result {k}: {found:e} is not {wanted:e}",
                            entry.name
                        ));
                    }
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Bisection, which draws from a truncated distribution, may try any point.
#[test]
fn tails_are_monotone_and_complementary_over_all_numbers() {
    let sizes =
        [1e-305, 1e-150, 1e-20, 1e-3, 0.5, 1.0, 2.0, 2.5, 3.0, 5.0, 40.0, 1e4, 1e15, 1e77, 1e160, 1e305, f64::INFINITY];
    let points: Vec<f64> = sizes.iter().rev().map(|size| -size).chain([0.0]).chain(sizes).collect();
    let mut faults = vec![];
    for (entry, rows) in univariate() {
        let results = run(&scalars(&rows[0][0]), |p| {
            let tails = (entry.build)(p).tails_at(Real::from(&points));
            vec![tails.lower.0, tails.upper.0]
        });
        let [lower, upper] = results.unwrap().try_into().unwrap();
        let is_complementary = |k: usize| (lower[k].exp() + upper[k].exp() - 1.0).abs() < 1e-12;
        let follows = |k: usize| k == 0 || (lower[k - 1] <= lower[k] && upper[k - 1] >= upper[k]);
        let wrong = (0..points.len()).filter(|&k| !(is_complementary(k) && follows(k)));
        faults.extend(wrong.map(|k| format!("{} at {:e}: {:e} and {:e}", entry.name, points[k], lower[k], upper[k])));
        assert_eq!((lower[0], upper[points.len() - 1]), (f64::NEG_INFINITY, f64::NEG_INFINITY), "{}", entry.name);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
