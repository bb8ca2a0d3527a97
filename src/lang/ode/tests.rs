//! Solutions and their derivatives against closed forms and SciPy, and what a failure does.

use crate::prelude::*;
use crate::{ad, Error, ErrorKind, Result};

/// The elements of `function` at `x`, from native code.
fn at(x: &[f64], function: impl Fn(Real) -> Real) -> Result<Vec<f64>> {
    Ok(ad::compile(function, &[&[x.len()]])?.call(x)?.slice(0)?.to_vec())
}

#[track_caller]
fn assert_close(found: Result<Vec<f64>>, expected: &[f64], tolerance: f64) {
    let found = found.unwrap();
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs().max(1.0);
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_close), "{found:?} is not {expected:?}");
}

fn tight() -> Rk45 {
    Rk45::new().tolerances(1e-11, 1e-11)
}

fn growth(p: Real) -> impl Fn(Real, Real) -> Real {
    move |_, z| Real::stack([(p[0] - p[1] * z[1]) * z[0], (p[3] * z[0] - p[2]) * z[1]])
}

#[test]
fn predators_and_prey_match_scipy_with_both_modes_of_derivative() {
    let fixture: std::collections::HashMap<String, Vec<f64>> =
        serde_json::from_str(include_str!("../../../tests/fixtures/ode.json")).unwrap();
    let [p, times, states, jacobian] = ["parameters", "times", "states", "jacobian"].map(|name| &fixture[name][..]);
    let weights: Vec<f64> = (1..=states.len()).map(|k| (k as f64).sin()).collect();
    let weighted = |k: usize| jacobian.chunks(p.len()).zip(&weights).map(|(row, weight)| row[k] * weight).sum();
    let gradient: Vec<f64> = (0..p.len()).map(weighted).collect();
    let solvers: [&dyn Fn(Real) -> Real; 2] = [&|p| tight().solve(growth(p), p.slice(4..), 0.0, times), &|p| {
        Rk4::new(4000).solve(growth(p), p.slice(4..), 0.0, times)
    }];
    for solve in solvers {
        assert_close(at(p, solve), states, 1e-8);
        assert_close(at(p, |p| ad::jacobian(solve, p)), jacobian, 1e-7);
        assert_close(at(p, |p| ad::gradient(|p| solve(p).reshape(weights.len()).dot(&weights), p)), &gradient, 1e-7);
    }
}

#[test]
fn the_error_follows_the_tolerance_between_steps_too() {
    let times: Vec<f64> = (0..=500).map(|k| f64::from(k) / 50.0).collect();
    let exact: Vec<f64> = times.iter().map(|t| (2.0 * t).cos()).collect();
    for tolerance in [1e-4, 1e-7, 1e-10] {
        let found = at(&[4.0], |p| {
            let spring = |_, [x, v]: [Real; 2]| [v, -p[0] * x];
            Rk45::new().tolerances(tolerance, tolerance).solve(spring, [1.0.into(), 0.0.into()], 0.0, &times)[0]
        });
        let worst = found.unwrap().iter().zip(&exact).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        assert!((tolerance / 10.0..30.0 * tolerance).contains(&worst), "{worst:e} for {tolerance:e}");
    }
}

#[test]
fn a_solution_of_degree_four_is_exact_everywhere() {
    let found = at(&[1.0], |y| Rk45::new().solve(|t, _| 4.0 * t.powi(3), y[0], 1.0, [1.3, 2.9, 5.0]));
    assert_close(found, &[1.3f64.powi(4), 2.9f64.powi(4), 625.0], 1e-13);
}

#[test]
fn rk4_multiplies_a_linear_state_by_the_taylor_polynomial_in_each_step() {
    let factor = |z: f64| 1.0 + z + z * z / 2.0 + z.powi(3) / 6.0 + z.powi(4) / 24.0;
    let found = at(&[-2.0], |p| Rk4::new(5).solve(|_, y: Real| p[0] * y, 1.0.into(), 0.0, [1.0, 1.0, 3.0]));
    let first = factor(-0.4).powi(5);
    assert_close(found, &[first, first, first * factor(-0.8).powi(5)], 1e-14);
}

#[test]
fn the_times_have_derivatives_and_there_are_second_ones() {
    // y′ = −2kty gives y₀·exp(−k(t² − t₀²)).
    let [k, y0, t0, t]: [f64; 4] = [0.7, 3.0, 0.5, 1.25];
    let (gap, y) = (t * t - t0 * t0, y0 * (-k * (t * t - t0 * t0)).exp());
    let decay = |p: Real| move |t: Real, y: Real| -2.0 * p[0] * t * y;
    let solvers: [&dyn Fn(Real) -> Real; 2] = [&|p| tight().solve(decay(p), p[1], p[2], p.slice(3..)).sum(), &|p| {
        Rk4::new(200).solve(decay(p), p[1], p[2], p.slice(3..)).sum()
    }];
    for solve in solvers {
        let gradient = [-gap * y, y / y0, 2.0 * k * t0 * y, -2.0 * k * t * y];
        assert_close(at(&[k, y0, t0, t], |p| ad::gradient(solve, p)), &gradient, 1e-8);
        let along_k = |p| ad::hessian_vector_product(solve, p, [1.0, 0.0, 0.0, 0.0].into()).slice(..2);
        assert_close(at(&[k, y0, t0, t], along_k), &[gap * gap * y, -gap * y / y0], 1e-8);
    }
}

#[test]
fn a_large_state_keeps_its_structure() {
    let rates: Vec<f64> = (1..=12).map(|k| f64::from(k) / 10.0).collect();
    let (times, matrix) = ([0.5, 2.0], || Real::from(&rates).reshape([3, 4]));
    let slope = |p: Real| move |_: Real, (y, _): (Real, Real)| (-p[0] * matrix() * y, y.sum());
    let start = || (Real::full([3, 4], 1.0), Real::from(0.0));
    let solvers: [&dyn Fn(Real) -> (Real, Real); 2] =
        [&|p| tight().solve(slope(p), start(), 0.0, times), &|p| Rk4::new(400).solve(slope(p), start(), 0.0, times)];
    for solve in solvers {
        let decayed: Vec<f64> = times.iter().flat_map(|t| rates.iter().map(move |rate| (-rate * t).exp())).collect();
        assert_close(at(&[1.0], |p| solve(p).0 + Real::zeros([2, 3, 4])), &decayed, 1e-9);
        let slope = rates.iter().map(|r| 2.0 * (-2.0 * r).exp() + (-2.0 * r).exp_m1() / r).sum();
        assert_close(at(&[1.0], |p| ad::gradient(|p| solve(p).1[1], p)), &[slope], 1e-8);
    }
}

#[test]
fn times_may_repeat_start_at_the_initial_one_or_be_none() {
    let decay = |times: &[f64]| at(&[2.0], |y| tight().solve(|_, y: Real| -y, y[0], 1.0, times));
    assert_close(decay(&[1.0, 1.0, 2.0, 2.0]), &[2.0, 2.0, 2.0 / 1f64.exp(), 2.0 / 1f64.exp()], 1e-10);
    assert_close(decay(&[1.0]), &[2.0], 0.0);
    assert_close(decay(&[]), &[], 0.0);
}

#[test]
fn a_trial_that_leaves_the_domain_is_rejected_and_adds_nothing_to_the_gradient() {
    // y′ = −k√y gives (1 − kt/2)², and a long step makes y negative.
    let drain =
        |p: Real| Rk45::new().tolerances(1e-4, 1e-9).solve(|_, y: Real| -p[0] * y.sqrt(), p[1], 0.0, [1.98]).sum();
    assert_close(at(&[1.0, 1.0], |p| ad::gradient(drain, p)), &[-0.0198, 0.01], 1e-3);
}

#[test]
fn a_longest_step_finds_a_brief_input() {
    let pulse = |t: Real, _| (-((t - 70.0) * 20.0).powi(2)).exp();
    let found = at(&[0.0], |y| tight().longest_step(0.1).solve(pulse, y[0], 0.0, [100.0]));
    assert_close(found, &[std::f64::consts::PI.sqrt() / 20.0], 1e-8);
}

#[test]
fn bad_input_and_failures_are_errors_at_the_line_of_the_call() {
    use ErrorKind::*;
    let square = |_: Real, y: Real| y * y;
    let rk45 = Rk45::new();
    #[rustfmt::skip]
    type Fault<'a> = (&'a dyn Fn(Real) -> Real, u32, ErrorKind, &'a str);
    let faults: [Fault; 16] = [
        (&|y| rk45.solve(square, y, 0.0, [0.5, 0.25]), line!(), Parameter, "0.25, at position 1, follows 0.5"),
        (&|y| rk45.solve(square, y, y[0], [0.5]), line!(), Parameter, "follows the initial time 1.0"),
        (&|y| rk45.solve(square, y, 0.0, [f64::INFINITY]), line!(), Parameter, "but inf, at position 0"),
        (&|y| rk45.solve(square, y, 0.0, 0.5), line!(), Shape, "they have shapes [] and []"),
        (&|y| rk45.solve(|_, y: Real| y.sum(), y, 0.0, [0.5]), line!(), Shape, "shape [], but its state has shape [1]"),
        (&|y| rk45.solve(square, y.slice(..0), 0.0, [0.5]), line!(), Shape, "at least one number"),
        (&|y| rk45.solve(square, y / 0.0, 0.0, [0.5]), line!(), Parameter, "must be finite, but has inf"),
        (&|y| rk45.tolerances(0.0, 1.0).solve(square, y, 0.0, [0.5]), line!(), Setting, "relative tolerance"),
        (&|y| rk45.tolerances(0.1, f64::NAN).solve(square, y, 0.0, [0.5]), line!(), Setting, "but is NaN"),
        (&|y| rk45.max_steps(0).solve(square, y, 0.0, [0.5]), line!(), Setting, "step limit"),
        (&|y| rk45.longest_step(-1.0).solve(square, y, 0.0, [0.5]), line!(), Setting, "but is -1.0"),
        (&|y| Rk4::new(usize::MAX).solve(square, y, 0.0, [0.5]), line!(), Setting, "number of steps"),
        (&|y| rk45.max_steps(3).solve(square, y, 0.0, [0.9]), line!(), Limit, "limit of 3 steps"),
        (&|y| rk45.solve(square, y, 0.0, [2.0]), line!(), Parameter, "cannot be solved past time"),
        (&|y| rk45.solve(|_, y: Real| (-y).ln(), y, 0.0, [2.0]), line!(), Parameter, "past time 0.0"),
        (&|y| Rk4::new(50).solve(square, y, 0.0, [0.5, 2.0]), line!(), Parameter, "has inf at time 2.0"),
    ];
    for (fault, line, kind, text) in faults {
        let error = at(&[1.0], fault).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(text), "{text}: {error}");
        assert_eq!(error.location().map(|at| (at.file(), at.line())), Some((file!(), line)), "{error}");
    }
}

/// y′ = y² from y₀ has a pole at time 1/y₀. The observation says nothing.
#[gen]
fn exploding(least: f64, is_latent: bool) {
    let start = sample!("start", Uniform::new(least, least + 2.0));
    let y = Rk45::new().solve(|_, y: Real| y * y, if is_latent { start } else { 3.0.into() }, 0.0, [1.0]);
    sample!("seen", Normal::new(y.min(0.0), 1.0));
}
const SOLVED_AT: u32 = line!() - 3;

#[test]
fn a_sampler_rejects_the_proposals_whose_solve_fails() {
    let fit = infer!(exploding(0.0, true), given = { "seen": [0.0] }, seed = 1, progress = false).unwrap();
    assert!(fit.draws("start").unwrap().iter().all(|&start| start < 1.0001));
    let summary = fit.summary();
    let row = summary.get("start").unwrap();
    assert!(row.ess_bulk() > 200.0 && (row.mean() - 0.5).abs() < 5.0 * row.mcse_mean(), "{summary}");
}

#[test]
fn a_solve_that_fails_on_data_or_at_every_start_names_the_site() {
    for is_latent in [false, true] {
        let error: Error = infer!(exploding(2.0, is_latent), given = { "seen": [0.0] }, progress = false).unwrap_err();
        assert!(error.to_string().contains("cannot be solved past time"), "{error}");
        assert_eq!((error.address(), error.location().map(|at| at.line())), (Some("seen"), Some(SOLVED_AT)), "{error}");
    }
}

#[gen]
fn subjects(doses: &[f64]) {
    let rate = sample!("rate", Normal::new(0.0, 1.0));
    for subject in 0..doses.len() {
        let level = Rk45::new().solve(|t: Real, _| rate * t.cos(), doses[subject], 0.0, [1.0, 2.0]);
        sample!("y", Normal::new(level, 1.0));
    }
}

#[test]
fn a_solve_for_each_subject_gives_the_conjugate_posterior() {
    let (doses, y) = ([1.0, 2.0, 4.0], ndarray::array![[2.0, 1.5], [2.5, 3.5], [5.0, 4.0]]);
    let sines = [1f64.sin(), 2f64.sin()];
    let precision = 1.0 + 3.0 * (sines[0].powi(2) + sines[1].powi(2));
    let mean = y.indexed_iter().map(|((i, j), y)| (y - doses[i]) * sines[j]).sum::<f64>() / precision;
    let summary = infer!(subjects(&doses), given = { "y": y }, seed = 1, progress = false).unwrap().summary();
    let row = summary.get("rate").unwrap();
    let errors = [(row.mean() - mean) / row.mcse_mean(), (row.sd() - precision.powf(-0.5)) / row.mcse_sd()];
    assert!(row.ess_bulk() > 200.0 && errors.iter().all(|error| error.abs() < 5.0), "{summary}");
}
