//! Dual averaging, the running moments and the first step size, against values worked by hand.

use super::{assert_close, call, compile, gaussian};
use crate::infer::adaptation::{carried_over, search_step_size, DualAverage, Moments};
use crate::infer::hamiltonian::{Correction, Factor};
use crate::lang::Key;
use crate::posterior::Averaging;
use crate::Real;

fn evaluate(values: impl FnOnce() -> Real) -> Vec<f64> {
    let [values] = call(&compile(&[], |_| vec![values().0]), &[]);
    values
}

/// The current and the settled step size, from 0.5.
fn step_sizes(shortfalls: &[f64]) -> Vec<f64> {
    evaluate(|| {
        let start = DualAverage::starting_at(0.5.into());
        let average = shortfalls
            .iter()
            .fold(start, |average, &shortfall| average.update(shortfall.into(), &Averaging::default()));
        Real::from([average.current(), average.settled()])
    })
}

/// After t updates, ln ε = ln 5 − 20·√t·Σ shortfall / (t + 10), and the average gives it the weight t^−¾.
#[test]
fn dual_averaging() {
    let (first, second, third) = (-0.4, 2f64.sqrt() * 0.1 * 20.0 / -12.0, 3f64.sqrt() * 0.75 * 20.0 / -13.0);
    let after_two = first + (second - first) / 2f64.powf(0.75);
    let after_three = after_two + (third - after_two) / 3f64.powf(0.75);
    let steps = |logs: [f64; 2]| logs.map(|log| 5.0 * log.exp());
    assert_close(&step_sizes(&[]), &[0.5, 0.5]);
    assert_close(&step_sizes(&[0.22]), &steps([first, first]));
    assert_close(&step_sizes(&[0.22, -0.12]), &steps([second, after_two]));
    assert_close(&step_sizes(&[0.22, -0.12, 0.65]), &steps([third, after_three]));
}

#[test]
fn step_sizes_stay_finite_and_positive() {
    for shortfall in [-1e6, 1e6] {
        assert!(step_sizes(&[shortfall; 2]).into_iter().all(|step| (step * step).is_normal()));
    }
}

#[test]
fn the_metric_is_the_shrunk_variance_even_far_from_zero() {
    let variances = evaluate(|| {
        let draws = [1.0, 2.0, 4.0, 5.0, 8.0].map(|x| Real::from([x, 1e6 + x, 3.0, 1e200 * x]));
        let old = Factor { scale: Real::full(4, 7.0) };
        draws.into_iter().fold(Moments::empty(old), Moments::with).metric(old).scale.powi(2)
    });
    // The sample variance is 7.5, and five draws give it half the weight. The last coordinate overflows.
    assert_close(&variances, &[3.7505, 3.7505, 0.0005, 49.0]);
}

/// The inverse of the dense metric that follows 7·I.
fn covariance(draws: &[[f64; 2]]) -> Vec<f64> {
    evaluate(|| {
        let old = dense([[7.0, 0.0], [0.0, 7.0]]);
        let lower = draws.iter().map(|&x| Real::from(x)).fold(Moments::empty(old), Moments::with).metric(old).scale;
        lower.dot(lower.t())
    })
}

fn dense(lower: [[f64; 2]; 2]) -> Factor {
    Factor { scale: Real::stack(lower) }
}

#[test]
fn the_dense_metric_is_the_shrunk_covariance_or_else_what_is_left_of_it() {
    // The sample covariance is [[7.5, −2.25], [−2.25, 2]].
    let draws = [[1.0, 4.0], [2.0, 1.0], [4.0, 3.0], [5.0, 1.0], [8.0, 1.0]].map(|[x, y]| [x, 1e3 + y]);
    assert_close(&covariance(&draws), &[3.7505, -1.125, -1.125, 1.0005]);
    // The shrinkage is lost in rounding, so every entry is 2¹⁰⁰ and the matrix is singular.
    let collinear = [0.0, 0.0, 0.0, 3.0 * 2f64.powi(50)].map(|x| [x, x]);
    assert_close(&covariance(&collinear), &[2f64.powi(100), 0.0, 0.0, 2f64.powi(100)]);
    for draws in [&[[1.0, 2.0]][..], &[[1e200, 0.0], [-1e200, 1.0]]] {
        assert_close(&covariance(draws), &[49.0, 0.0, 0.0, 49.0]);
    }
}

#[test]
fn a_step_size_is_carried_into_the_units_of_a_new_metric() {
    let found = evaluate(|| {
        let diagonal = |scale: [f64; 2]| Factor { scale: scale.into() };
        let (sheared, halved) = (dense([[2.0, 0.0], [4.0, 6.0]]), dense([[1.0, 0.0], [2.0, 3.0]]));
        let pairs = [
            (diagonal([1.0, 1.0]), diagonal([4.0, 0.5])),
            (diagonal([1.0, 1.0]), diagonal([1e200, 1e200])),
            (sheared, sheared),
            (sheared, halved),
        ];
        Real::from(pairs.map(|(old, new)| carried_over(0.3.into(), old, new)))
    });
    assert_close(&found, &[0.075, 0.3, 0.3, 0.6]);
}

/// From the mode, one step raises the energy by |p|²h⁴/8 with h = ε/σ. With |p|² near 400 that passes −ln 0.8 at h = 0.26.
#[test]
fn the_search_stops_at_the_first_step_size_past_the_threshold() {
    for (sd, expected) in [(1400.0, [512.0, 10.0]), (1e-2, [1.0 / 512.0, 10.0]), (3e12, [2f64.powi(40), 41.0])] {
        let potential = gaussian(&[1.0 / (sd * sd); 400]);
        let found = evaluate(|| {
            let hamiltonian = potential.under(Factor { scale: Real::full(400, 1.0) }, Correction::none());
            let (from, key) = (potential.at(Real::zeros(400)), Key::new(1i64.into(), 0i64.into()));
            let (step_size, tries) = search_step_size(&hamiltonian, from, 1.0.into(), key);
            Real::from([step_size, tries.into()])
        });
        assert_eq!(found, expected);
    }
}
