//! Sequences, repeats and mixtures, and the settings of a fit with them.

use genjit::prelude::*;
use genjit::ErrorKind;
use tempfile::tempdir;

use super::{fit, noisy, signal};
use crate::common::{assert_close, assert_moments, draws, ln_normal};

fn steps(count: usize) -> Hmc {
    Hmc::steps(count).step_size(0.2).metric(Metric::identity())
}

#[test]
fn each_part_runs_as_often_as_it_should() {
    let mixture = Sampler::mixture([(1.0, steps(1).into()), (2.0, steps(2).repeat(5)), (5.0, steps(3).into())]);
    let fit = fit(&noisy(), choices! { "y": 2.0 }, steps(20).repeat(2).then(mixture));
    let leapfrogs = draws(&fit, "n_leapfrog__");
    assert!(leapfrogs.iter().all(|count| [41.0, 50.0, 43.0].contains(count)));
    for (count, share) in [(41.0, 0.125), (50.0, 0.25), (43.0, 0.625f64)] {
        let (found, n) = (leapfrogs.iter().filter(|&&own| own == count).count() as f64, leapfrogs.len() as f64);
        assert!((found - n * share).abs() < 5.0 * (n * share * (1.0 - share)).sqrt(), "{found} of {n} took {count}");
    }
    assert_moments(&fit.summary(), "x", (1.0, 0.5));
}

#[gen]
fn two_scales() {
    sample!("narrow", Normal::new(0.0, 1e-3));
    sample!("wide", Normal::new(0.0, &[1.0, 1e3][..]));
}

#[test]
fn each_gradient_kernel_tunes_itself_even_if_it_seldom_runs() {
    let parts = [(1.0, Nuts::new().on(select!["wide"]).into()), (3.0, Nuts::new().on(select!["narrow"]).into())];
    let fit = fit(&two_scales(), choices! {}, Sampler::mixture(parts));
    let metric = fit.inverse_metric(0).unwrap().to_slice().unwrap();
    assert!(metric.len() == 4 && (metric[3] / metric[0] / 1e6).ln().abs() < 1.0, "{metric:?}");
    assert!(fit.acceptance_rates().iter().all(|(_, rate)| (0.7..0.97).contains(rate)), "{:?}", fit.acceptance_rates());
    assert_moments(&fit.summary(), "narrow", (0.0, 1e-6));
    assert_moments(&fit.summary(), "wide[1]", (0.0, 1e6));
}

#[test]
fn the_statistics_are_the_joint_density_and_the_acceptance() {
    let fit = fit(&noisy(), choices! { "y": 2.0 }, RandomWalk::new(select!["x"]).scale(1.5));
    for (x, lp) in draws(&fit, "x").into_iter().zip(draws(&fit, "lp__")) {
        assert_close(lp, ln_normal(x, 0.0, 1.0) + ln_normal(2.0, x, 1.0));
    }
    // A normal walk of scale s on a normal of sd σ accepts with probability (2/π) atan(2σ/s).
    let (rate, expected) =
        (fit.acceptance_rates()[0].1, (2.0 * 0.5f64.sqrt() / 1.5).atan() / std::f64::consts::FRAC_PI_2);
    assert_close(rate, fit.draws("accept_stat__").unwrap().mean().unwrap());
    assert!((rate - expected).abs() < 0.01, "{rate} is not {expected}");
    assert!(fit.summary().to_string().contains(&format!("Acceptance of RandomWalk on x: {rate:.3}")));
    assert!(fit.step_sizes()[0].is_nan() && Metric::from_fit(&fit, 0).is_err());
}

#[test]
fn limits_are_counted_for_the_kernel_that_met_them() {
    let cut_short = Hmc::trajectory_length(1.0).max_steps(2).step_size(0.01);
    let sampler = Nuts::new().max_depth(1).step_size(0.01).then(cut_short.repeat(2));
    let fit = infer!(noisy(), sampler = sampler, chains = 1, warmup = 10, draws = 50, seed = 1).unwrap();
    assert_eq!((fit.max_depth_hits(), fit.max_steps_hits(), fit.leapfrogs()), (50, 100, 300));
}

fn jumping<'a>() -> Sampler<'a> {
    let level = [(1.0, Nuts::new().into()), (1.0, RandomWalk::new(select!["level"]).into())];
    Resimulate::new(select!["present"]).then(Sampler::mixture(level))
}

fn bits(fit: &Fit) -> Vec<u64> {
    ["present", "level", "lp__", "stepsize__"].iter().flat_map(|it| draws(fit, it)).map(f64::to_bits).collect()
}

#[test]
fn a_run_resumes_bit_for_bit_whatever_the_threads() {
    let (model, dir) = (signal(), tempdir().unwrap());
    let infer =
        |y: f64| Infer::new(&model).given(choices! { "y": y }).sampler(jumping()).warmup(200).draws(100).seed(1);
    let whole = infer(1.5).threads(1).run().unwrap();
    infer(1.5).checkpoint(dir.path()).run_until(120).unwrap();
    infer(1.5).resume(dir.path()).run_until(250).unwrap();
    for (other, says) in [
        (infer(1.6), "other data"),
        (infer(1.5).sampler(jumping().repeat(2)), "`sampler` was sequence"),
        (infer(1.5).sampler(Resimulate::new(Selection::all())), "other settings"),
    ] {
        let error = other.resume(dir.path()).run().unwrap_err();
        assert!(error.kind() == ErrorKind::Checkpoint && error.to_string().contains(says), "{error}");
    }
    let resumed = infer(1.5).resume(dir.path()).threads(4).run().unwrap();
    assert!(bits(&resumed) == bits(&whole) && resumed.acceptance_rates() == whole.acceptance_rates());
}

/// The fixture is what these settings saved with `.checkpoint(dir).run_until(30)`. It must stay readable, so do not make it again.
#[test]
fn a_saved_composition_of_format_1_resumes() {
    let (model, dir) = (signal(), tempdir().unwrap());
    let sampler = Resimulate::new(select!["present"]).then(RandomWalk::new(select!["level"]));
    let infer = Infer::new(&model).given(choices! { "y": 1.5 }).sampler(sampler).chains(1).warmup(50).draws(20).seed(1);
    let fixture = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/checkpoint-1/composed");
    for name in ["chain-1.state", "chain-1.draws"] {
        std::fs::copy(fixture.join(name), dir.path().join(name)).unwrap();
    }
    let (resumed, whole) = (infer.clone().resume(dir.path()).run().unwrap(), infer.run().unwrap());
    draws(&resumed, "lp__").into_iter().zip(draws(&whole, "lp__")).for_each(|(a, b)| assert_close(a, b));
}

#[gen]
fn unreachable_start() {
    let k = sample!("k", DiscreteUniform::new(0, 9));
    let scale = sample!("scale", Flat::positive());
    sample!("y", Binomial::new(k, 1.0 / (1.0 + scale)));
    factor!("prior", -scale);
}

#[test]
fn chains_start_where_they_are_told_or_where_it_is_possible() {
    let (model, still) = (unreachable_start(), || RandomWalk::new(Selection::all()).scale(1e-12));
    let infer = || Infer::new(&model).given(choices! { "y": 8 }).sampler(still()).warmup(0).draws(1).seed(1);
    assert!(draws(&infer().run().unwrap(), "k").iter().all(|&k| k >= 8.0));
    let told = infer().start(choices! { "k": 9, "scale": 7.0 }).run().unwrap();
    assert!(draws(&told, "k") == [9.0; 4] && draws(&told, "scale").iter().all(|scale| (scale - 7.0).abs() < 1e-9));
    for (start, says) in [(choices! { "k": 3 }, "`y`: no starting point"), (choices! { "k": 10 }, "`k`: ")] {
        let error = infer().start(start).run().unwrap_err();
        assert!(error.kind() == ErrorKind::Start && error.to_string().contains(says), "{error}");
    }
}

#[test]
fn kept_warmup_is_marked_off_in_a_csv_file_with_no_gradient_kernel() {
    let (sampler, dir) = (Resimulate::new(select!["x"]), tempdir().unwrap());
    let fit =
        infer!(noisy(), given = { "y": 2.0 }, sampler = sampler, warmup = 7, draws = 5, keep_warmup = true, seed = 1);
    fit.unwrap().write_csv(dir.path()).unwrap();
    let text = std::fs::read_to_string(dir.path().join("chain-1.csv")).unwrap();
    let (before, after) = text.split_once("# Adaptation terminated\n# Step size = 0\n").unwrap();
    let rows = |part: &str| part.lines().filter(|line| !line.starts_with(['#', 'l'])).count();
    assert_eq!((rows(before), rows(after)), (7, 5), "{text}");
    assert!(before.contains("algorithm = composition") && before.contains("max_depth = 10"), "{text}");
}
