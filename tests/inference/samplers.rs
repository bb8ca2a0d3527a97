//! HMC and NUTS with each metric, and the settings that they share.

mod fisher;

use genjit::prelude::*;
use genjit::{ErrorKind, Sampler};
use ndarray::array;

use crate::common::{assert_close, assert_error, assert_moments, draws};

#[gen]
fn summed() {
    let a = sample!("a", Normal::new(0.0, 1.0));
    let b = sample!("b", Normal::new(0.0, 2.0));
    record!("product", (a - 4.0 / 7.0) * (b - 16.0 / 7.0));
    sample!("y", Normal::new(a + b, 0.5));
}

/// Given y = 3, the covariance is diag(1, 4) − (1, 4)·(1, 4)ᵀ / 5.25 and the mean is (1, 4)·3 / 5.25.
const COVARIANCE: [[f64; 2]; 2] = [[17.0 / 21.0, -16.0 / 21.0], [-16.0 / 21.0, 20.0 / 21.0]];

fn fit(sampler: impl Into<Sampler<'static>>, warmup: usize, draws: usize) -> Fit {
    infer!(summed(), given = { "y": 3.0 }, sampler = sampler, warmup = warmup, draws = draws, seed = 1).unwrap()
}

#[track_caller]
fn assert_posterior(fit: &Fit) {
    let (summary, [[aa, ab], [_, bb]]) = (fit.summary(), COVARIANCE);
    assert_moments(&summary, "a", (4.0 / 7.0, aa));
    assert_moments(&summary, "b", (16.0 / 7.0, bb));
    assert_moments(&summary, "product", (ab, aa * bb + ab * ab));
}

fn metrics() -> [Metric; 8] {
    let (diagonal, dense) = (Metric::from_inverse_diagonal(&[0.5, 2.0]), Metric::from_inverse(&COVARIANCE));
    let (fisher, uncorrected) = (Metric::fisher(), Metric::fisher_diagonal());
    [
        Metric::identity(),
        Metric::diagonal(),
        Metric::dense(),
        diagonal,
        dense.clone(),
        dense.adapted(),
        fisher,
        uncorrected,
    ]
}

#[test]
fn nuts_recovers_a_correlated_gaussian_with_each_metric() {
    metrics().into_iter().for_each(|metric| assert_posterior(&fit(Nuts::new().metric(metric), 1000, 4000)));
}

#[test]
fn hmc_recovers_a_correlated_gaussian_with_each_metric() {
    for metric in metrics() {
        assert_posterior(&fit(Hmc::trajectory_length(1.3).metric(metric), 1000, 4000));
    }
}

/// Without the Metropolis rule, these steps would make the variances 1 / (1 − ε²/4) = 2.3 times too large.
#[test]
fn long_steps_and_a_low_threshold_leave_hmc_exact() {
    let sampler = Hmc::steps(3).step_size(1.5).metric(Metric::from_inverse(&COVARIANCE)).max_energy_error(0.2);
    let fit = fit(sampler, 100, 8000);
    assert_posterior(&fit);
    assert!(fit.divergences() > 8000 && fit.max_depth_hits() + fit.max_steps_hits() == 0);
    assert_eq!(fit.leapfrogs(), 4 * 8100 * 3);
}

#[test]
fn a_dense_metric_learns_the_covariance_and_can_start_another_fit() {
    let [dense, diagonal] = [Metric::dense(), Metric::diagonal()].map(|it| fit(Nuts::new().metric(it), 4000, 100));
    // The last window has 2,300 draws. Even if a third are effective, an entry's error has an sd below 0.05.
    let learnt = dense.inverse_metric(2).unwrap().to_slice().unwrap();
    assert!(learnt.len() == 4 && learnt.iter().zip(COVARIANCE.as_flattened()).all(|(a, b)| (a - b).abs() < 0.2));
    assert!(dense.step_sizes()[2] > 1.5 * diagonal.step_sizes()[2]);
    for first in [dense, diagonal] {
        let step_size = first.step_sizes()[2];
        let second = fit(Nuts::new().metric(Metric::from_fit(&first, 2).unwrap()).step_size(step_size), 0, 4000);
        let (found, expected) = (
            second.inverse_metric(0).unwrap().to_slice().unwrap(),
            first.inverse_metric(2).unwrap().to_slice().unwrap(),
        );
        assert_eq!((found.len(), second.step_sizes()), (expected.len(), vec![step_size; 4]));
        found.iter().zip(expected).for_each(|(&found, &expected)| assert_close(found, expected));
        assert_posterior(&second);
    }
}

#[test]
fn warmup_leaves_a_fixed_metric_alone() {
    let kept = |metric| fit(Nuts::new().metric(metric), 200, 0).inverse_metric(1).unwrap().to_slice().unwrap().to_vec();
    assert_eq!(kept(Metric::identity()), [1.0, 1.0]);
    assert_eq!(kept(Metric::from_inverse_diagonal(&vec![4.0, 0.25])), [4.0, 0.25]);
    assert_eq!(kept(Metric::from_inverse(&array![[4.0, 2.0], [2.0, 10.0]])), [4.0, 2.0, 2.0, 10.0]);
    assert_ne!(kept(Metric::from_inverse_diagonal(&[4.0, 0.25]).adapted()), [4.0, 0.25]);
}

#[gen]
fn scaled(sd: f64, n: usize) {
    sample!("x", Normal::new(0.0, sd).iid(n));
}

#[test]
fn a_bad_metric_is_refused() {
    let error = |n, metric| infer!(scaled(1.0, n), sampler = Hmc::steps(1).metric(metric)).unwrap_err();
    for (metric, says) in [
        (Metric::from_inverse_diagonal(&[1.0; 3]), ["wrong size", "[3], but the model has 2"]),
        (Metric::from_inverse(&[[1.0; 4]]), ["wrong size", "[1, 4]"]),
        (Metric::from_inverse_diagonal(&[1.0, 0.0]), ["positive definite", "[1] is 0.0"]),
        (Metric::from_inverse(&[[1.0, f64::NAN], [0.0, 1.0]]), ["not finite", "[0, 1] is NaN"]),
        (Metric::from_inverse(&[[1.0, 0.5], [0.0, 1.0]]), ["not symmetric", "[0, 1] is 0.5"]),
        (Metric::from_inverse(&[[1.0, 2.0], [2.0, 1.0]]), ["inverse metric", "not positive definite"]),
    ] {
        assert_error(error(2, metric), ErrorKind::Setting, None, "let error = |n, metric|", &says);
    }
    assert_error(error(4097, Metric::dense()), ErrorKind::Limit, None, "let error = |n, metric|", &["4096", "4097"]);
}

/// The first windows have fewer draws than dimensions, and the shrinkage is lost in rounding.
#[test]
fn adaptation_survives_a_covariance_without_a_factor() {
    let sampler = Nuts::new().metric(Metric::dense()).windows(50, 5, 50);
    let fit = infer!(scaled(1e10, 12), sampler = sampler, seed = 1).unwrap();
    assert_moments(&fit.summary(), "x[11]", (0.0, 1e20));
}

#[test]
fn without_a_final_window_the_adapted_step_size_is_kept() {
    for (sd, metric) in [(1e-4, Metric::diagonal()), (1e4, Metric::diagonal()), (1e4, Metric::dense())] {
        for first in [25, 300] {
            let sampler = Nuts::new().metric(metric.clone()).windows(0, first, 0);
            let fit = infer!(scaled(sd, 3), sampler = sampler, warmup = 300, keep_warmup = true, seed = 1).unwrap();
            let (tried, used) = (fit.warmup_draws("stepsize__").unwrap(), fit.draws("stepsize__").unwrap());
            let (step_size, variance) = (fit.step_sizes()[0], fit.inverse_metric(0).unwrap().to_slice().unwrap()[0]);
            assert!(variance != 1.0 && step_size != 1.0 && tried[[0, 0]] != step_size);
            assert!(used[[0, 0]] == step_size && used[[0, 999]] == step_size);
            let acceptance = fit.draws("accept_stat__").unwrap().mean().unwrap();
            // A single window takes in the way from the start, so its metric is poor and the steps may be needlessly short.
            assert!(
                acceptance > 0.7 && (first == 300 || acceptance < 0.97),
                "{acceptance} for {sd}, {metric:?} and {first}"
            );
        }
    }
}

#[test]
fn the_shortest_windows_and_warmups_leave_finite_positive_values() {
    let windows = [[0, 0, 0], [0, 1, 0], [0, 2, 0], [1, 1, 1], [2, 0, 1]];
    for [before, first, after] in windows {
        let sampler = Hmc::trajectory_length(1.0).metric(Metric::dense()).windows(before, first, after);
        let fit = fit(sampler, before + first + after, 1);
        let metric = fit.inverse_metric(0).unwrap().to_slice().unwrap();
        assert!([fit.step_sizes()[0], metric[0], metric[3]].iter().all(|&x| x > 0.0 && x.is_finite()));
        assert_eq!(metric == [1.0, 0.0, 0.0, 1.0], first < 2);
    }
}

#[test]
fn dual_averaging_follows_the_given_constants() {
    let (target, gamma, kappa, t0) = (0.7, 0.3, 0.6, 2.0);
    let sampler = Hmc::steps(2).metric(Metric::identity()).target_accept(target).gamma(gamma).kappa(kappa).t0(t0);
    let fit = infer!(scaled(1.0, 2), sampler = sampler, chains = 1, warmup = 30, keep_warmup = true, seed = 1).unwrap();
    let [steps, acceptances] = ["stepsize__", "accept_stat__"].map(|name| fit.warmup_draws(name).unwrap());
    let (anchor, mut shortfall, mut log_step, mut average) =
        ((10.0 * steps[[0, 0]]).ln(), 0.0, steps[[0, 0]].ln(), 0.0);
    for (t, (step, acceptance)) in (1..).map(f64::from).zip(steps.iter().zip(&acceptances)) {
        assert_close(step.ln(), log_step);
        shortfall += target - acceptance;
        log_step = anchor - t.sqrt() / gamma * shortfall / (t + t0);
        average += t.powf(-kappa) * (log_step - average);
    }
    assert_close(fit.step_sizes()[0].ln(), average);
}

#[test]
fn a_lower_threshold_makes_more_divergences() {
    let [usual, low] = [1000.0, 0.1].map(|limit| fit(Nuts::new().max_energy_error(limit), 200, 200).divergences());
    assert!(usual == 0 && low > 40, "{usual}, {low}");
}

#[test]
fn a_trajectory_length_sets_the_steps_up_to_their_cap() {
    for (length, steps, hits) in [(0.01, 1.0, 0), (0.56, 6.0, 0), (0.84, 8.0, 0), (0.86, 8.0, 20), (1e308, 8.0, 20)] {
        let fit = fit(Hmc::trajectory_length(length).max_steps(8).step_size(0.1), 0, 5);
        assert_eq!((draws(&fit, "n_leapfrog__"), fit.max_steps_hits()), (vec![steps; 20], hits));
    }
}

#[gen]
fn walled() {
    let x = sample!("x", Flat::new());
    factor!("density", (x > 0.0).select(-x, f64::NEG_INFINITY));
}

/// No step size is accepted often enough, since a trajectory of this length meets the wall however finely it is cut.
#[test]
fn a_wall_that_shrinks_the_step_size_ends_at_the_cap_and_is_reported_once() {
    let fit = infer!(walled(), sampler = Hmc::trajectory_length(10.0), draws = 200, seed = 1).unwrap();
    let text = fit.summary().to_string();
    assert!(fit.max_steps_hits() > 0 && text.matches("maximum of 1024 steps").count() == 1, "{text}");
    assert!(fit.leapfrogs() < 4 * 1200 * 1024 + 4 * 6 * 400 && fit.step_sizes().iter().all(|&step| step > 0.0));
    assert!(draws(&fit, "x").into_iter().all(|x| x > 0.0));
}

/// The lines of the first chain's file, without their indentation.
fn csv_lines(fit: &Fit) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    fit.write_csv(&folder).unwrap();
    let text = std::fs::read_to_string(folder.path().join("chain-1.csv")).unwrap();
    text.lines().map(|line| line.trim_start_matches(['#', ' ']).to_owned()).collect()
}

#[test]
fn the_csv_header_says_what_was_run() {
    let says = |fit: Fit, present: &str, absent: &[&str]| {
        let lines = csv_lines(&fit);
        assert!(present.split(';').all(|wanted| lines.iter().any(|line| line == wanted)), "{lines:#?}");
        assert!(!absent.iter().any(|key| lines.iter().any(|line| line.starts_with(key))), "{lines:#?}");
    };
    says(
        fit(Hmc::steps(7).step_size(0.25).metric(Metric::identity()), 100, 1),
        "engaged = 0;engine = static;num_steps = 7;max_depth = 10;metric = unit_e;stepsize = 0.25;No free parameters for unit metric",
        &["delta", "window", "int_time", "Diagonal"],
    );
    says(
        fit(Hmc::trajectory_length(1.5).metric(Metric::from_inverse(&[[4.0, 2.0], [2.0, 10.0]])).t0(3.0), 100, 1),
        "engaged = 1;t0 = 3;int_time = 1.5;max_steps = 1024;metric = dense_e;Elements of inverse mass matrix:;4, 2;2, 10",
        &["window", "stepsize ="],
    );
    says(
        fit(
            Nuts::new().max_depth(6).metric(Metric::fisher_diagonal()).windows(5, 10, 0).max_energy_error(50.0),
            100,
            1,
        ),
        "init_buffer = 5;window = 10;term_buffer = 0;engine = nuts;max_depth = 6;metric = diag_e;max_energy_error = 50",
        &["int_time"],
    );
    says(fit(Nuts::new(), 300, 1), "init_buffer = 0;window = 4;term_buffer = 75;metric = dense_e", &["Diagonal"]);
}
