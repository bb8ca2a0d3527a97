//! The default warm-up, which estimates the metric from draws and their gradients.

use genjit::prelude::*;

use crate::common::{assert_close, assert_moments, draws};

fn mean_leapfrogs(fit: &Fit) -> f64 {
    fit.draws("n_leapfrog__").unwrap().mean().unwrap()
}

#[gen]
fn independent(mean: &[f64], sd: &[f64]) {
    sample!("x", Normal::new(mean, sd));
}

#[test]
fn scales_that_differ_wildly_are_found_exactly_and_get_no_correction() {
    let sd = [1e-7, 1e-3, 1.0, 1e4, 1e9];
    let mean = sd.map(|sd| 1.0 + 30.0 * sd);
    let fit = infer!(independent(&mean, &sd), seed = 1).unwrap();
    let metric = fit.inverse_metric(3).unwrap().to_slice().unwrap();
    for (at, entry) in metric.iter().enumerate() {
        let (i, j) = (at / 5, at % 5);
        assert!(if i == j { (entry / (sd[i] * sd[i]) - 1.0).abs() < 1e-6 } else { *entry == 0.0 }, "{metric:?}");
    }
    assert!(fit.leapfrogs() < 4 * 2000 * 7, "{}", fit.leapfrogs());
    assert_moments(&fit.summary(), "x[0]", (mean[0], 1e-14));
    assert_moments(&fit.summary(), "x[4]", (mean[4], 1e18));
}

#[gen]
fn ridge(n: usize) {
    let x = sample!("x", Normal::new(0.0, 1.0).iid(n));
    record!("sum", x.sum());
    sample!("y", Normal::new(x.sum(), 0.1));
}

/// Given y = 0 the covariance is I − 1·1ᵀ / (n + 0.01). The first has a dense correction, and the second one of low rank.
#[test]
fn a_ridge_is_corrected_and_the_metric_can_start_another_fit() {
    for (n, metric_len) in [(10, 100), (100, 100)] {
        let model = ridge(n);
        let infer = |sampler: Nuts| Infer::new(&model).given(choices! { "y": 0.0 }).sampler(sampler).chains(2).seed(1);
        let fit = infer(Nuts::new()).run().unwrap();
        let plain = infer(Nuts::new().metric(Metric::fisher_diagonal())).draws(100).run().unwrap();
        let tuned = Nuts::new().metric(Metric::from_fit(&fit, 1).unwrap()).step_size(fit.step_sizes()[1]);
        let again = infer(tuned).warmup(100).run().unwrap();
        let (metric, share) = (fit.inverse_metric(1).unwrap().to_slice().unwrap(), 1.0 / (n as f64 + 0.01));
        assert!(metric.len() == metric_len && (metric[0] - (1.0 - share)).abs() < 0.1, "{metric:?}");
        again
            .inverse_metric(0)
            .unwrap()
            .to_slice()
            .unwrap()
            .iter()
            .zip(metric)
            .for_each(|(&found, &expected)| assert_close(found, expected));
        for fit in [fit, again] {
            let (summary, steps) = (fit.summary(), [&fit, &plain].map(mean_leapfrogs));
            assert!(steps[0] < 0.5 * steps[1], "{steps:?}");
            assert_moments(&summary, "x[7]", (0.0, 1.0 - share));
            assert_moments(&summary, "sum", (0.0, 0.01 * n as f64 * share));
        }
    }
}

#[gen]
fn plateau() {
    let x = sample!("x", Flat::new());
    sample!("far", Laplace::new(300.0, 10.0));
    factor!("walls", (x.abs() < 50.0).select(0.0, f64::NEG_INFINITY));
}

#[test]
fn a_gradient_that_is_zero_or_constant_leaves_the_scale_to_the_draws() {
    let fit = infer!(plateau(), draws = 2500, seed = 1).unwrap();
    assert_moments(&fit.summary(), "x", (0.0, 1e4 / 12.0));
    assert_moments(&fit.summary(), "far", (300.0, 200.0));
}

#[gen]
fn banana() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(0.5 * x * x, 1.0));
}

#[test]
fn only_a_posterior_that_is_not_normal_gets_shorter_steps_than_the_target_needs() {
    let normal = infer!(independent(&[0.0; 2], &[1.0; 2]), seed = 1).unwrap();
    let curved = infer!(banana(), draws = 2500, seed = 1).unwrap();
    let [usual, careful] = [&normal, &curved].map(|fit| fit.draws("accept_stat__").unwrap().mean().unwrap());
    assert!((0.76..0.86).contains(&usual) && (0.87..0.98).contains(&careful), "{usual}, {careful}");
    assert_moments(&curved.summary(), "x", (0.0, 1.0));
    assert_moments(&curved.summary(), "y", (0.5, 1.5));
    // Half a period takes at least π, and a point stands for one step.
    let (steps, sizes) = (draws(&curved, "n_leapfrog__"), draws(&curved, "stepsize__"));
    let is_cut = draws(&curved, "divergent__");
    assert!((0..steps.len()).all(|k| is_cut[k] == 1.0 || (steps[k] + 1.0) * sizes[k] >= std::f64::consts::PI));
}

/// The walls are so far out that the posterior is nearly normal, and they end a few in a hundred trajectories.
#[gen]
fn fenced() {
    let x = sample!("x", Normal::new(0.0, 1.0).iid(5));
    factor!("walls", (x.abs() < 3.0).all().select(0.0, f64::NEG_INFINITY));
}

#[test]
fn divergences_in_warmup_shorten_the_steps() {
    let fit = infer!(fenced(), draws = 0, keep_warmup = true, seed = 1).unwrap();
    let tried = fit.warmup_draws("stepsize__").unwrap().mapv(f64::ln);
    let share = fit.step_sizes().iter().map(|step| step.ln()).sum::<f64>() / 4.0
        - tried.slice(ndarray::s![.., 925..]).mean().unwrap();
    assert!((share.exp() - 0.75).abs() < 0.05, "{}", share.exp());
}

#[test]
fn early_trajectories_are_cut_short() {
    let sampler = Nuts::new().step_size(1e-6).max_depth(8);
    let fit = infer!(banana(), sampler = sampler, chains = 1, warmup = 200, draws = 0, keep_warmup = true, seed = 1);
    let steps = fit.unwrap().warmup_draws("n_leapfrog__").unwrap();
    assert_eq!([0, 15, 16, 59, 60].map(|iteration| steps[[0, iteration]]), [7.0, 7.0, 15.0, 31.0, 255.0]);
}

/// The mode at 0 has e⁻³⁰ of the mass, and the pass to the other lies 9.6 below it in the log density. An iteration at the
/// temperature T has about the chance e^(−9.6/T) of crossing: 0.15 at first when heated, and 7·10⁻⁵ when cold.
#[gen]
fn false_mode() {
    let x = sample!("x", Flat::new());
    factor!("modes", Real::stack([-30.0 - 0.5 * x * x, -0.5 * (x - 13.5).powi(2)]).log_sum_exp());
}

#[test]
fn chains_leave_a_false_mode_in_which_stans_warmup_stays() {
    let model = false_mode();
    let infer = || Infer::new(&model).start(choices! { "x": 0.0 }).chains(8).seed(1);
    assert_moments(&infer().run().unwrap().summary(), "x", (13.5, 1.0));
    let unheated = infer().sampler(Nuts::new().metric(Metric::diagonal())).run().unwrap();
    assert!(draws(&unheated, "x").iter().any(|&x| x < 3.0));
}

#[gen]
fn heavy_tails() {
    sample!("x", Cauchy::new(0.0, 1.0).iid(2));
}

/// Heated, this density is improper. A chain that ran off would begin its draws far out; 1 in 15,000 lies past 10⁴.
#[test]
fn heat_does_not_drive_a_chain_away_in_heavy_tails() {
    let fit = infer!(heavy_tails(), chains = 16, draws = 1, seed = 1).unwrap();
    assert!(draws(&fit, "x").iter().all(|x| x.abs() < 1e4), "{:?}", draws(&fit, "x"));
}

/// So near the mode the gradient is tiny, which makes the first metric 10⁴ times too wide.
#[test]
fn with_a_given_step_size_a_metric_that_is_far_too_wide_shrinks() {
    let sampler = Nuts::new().step_size(0.5);
    let fit = infer!(independent(&[0.0], &[1.0]), sampler = sampler, start = { "x": [1e-8] }, seed = 1).unwrap();
    assert_moments(&fit.summary(), "x[0]", (0.0, 1.0));
}

#[gen]
fn scaled(sd: f64) {
    sample!("x", Normal::new(0.0, sd).iid(3));
}

/// Dual averaging as in Hoffman and Gelman (2014), section 3.2, replayed from the acceptances of warm-up.
#[test]
fn without_a_final_window_the_default_metric_keeps_the_adapted_step_size() {
    const WARMUP: usize = 300;
    let (target, gamma, kappa, t0) = (0.9, 0.05, 0.75, 10.0);
    // After a first window of 4, the last search for a step size is at iteration 10, and the last window begins at 170.
    for (first, searched, last_window) in [(4, 10, 170), (WARMUP, 0, 0)] {
        for sd in [1e-4, 1e4] {
            let sampler = Nuts::new().windows(0, first, 0).target_accept(target).gamma(gamma).kappa(kappa).t0(t0);
            let model = scaled(sd);
            let infer = Infer::new(&model).sampler(sampler).chains(1).warmup(WARMUP).keep_warmup(true);
            let fit = infer.draws(5).seed(1).run().unwrap();
            let [steps, acceptances] = ["stepsize__", "accept_stat__"].map(|name| fit.warmup_draws(name).unwrap());

            let (anchor, mut shortfall, mut average) = ((10.0 * steps[[0, searched]]).ln(), 0.0, 0.0);
            for k in searched..WARMUP {
                let t = (k + 1 - searched) as f64;
                shortfall += target - acceptances[[0, k]];
                let log_step = anchor - t.sqrt() / gamma * shortfall / (t + t0);
                if k >= last_window {
                    average += ((k + 1 - last_window) as f64).powf(-kappa) * (log_step - average);
                }
            }
            // A margin of 0.75 is taken for divergences, and another unless a window has shown a normal posterior.
            let step_size = fit.step_sizes()[0];
            let share = step_size / f64::exp(average);
            let is_kept = (0..=2).any(|margins| (share - 0.75f64.powi(margins)).abs() < 1e-8);
            assert!(is_kept, "{share} of the adapted step size, for {sd} and {first}");
            assert_eq!(draws(&fit, "stepsize__"), [step_size; 5]);
        }
    }
}
