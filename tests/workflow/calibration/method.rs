//! The calibration itself, mostly on draws from a posterior in closed form.

use std::sync::Mutex;

use genjit::analysis::{Calibration, Inferred, Simulation};
use genjit::ndarray::{Array1, ArrayD};
use genjit::prelude::*;
use genjit::{Cancel, ErrorKind, Result};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{assert_passes, changing, noisy, rng, study, Size};
use crate::pictures::reading::{Marks, BLUE, RED};

cases! {
    a_right_inference_fails_as_often_as_the_level_says: 400;
    thinning_leaves_too_little_correlation_to_show: 3000;
    larger_faults_are_caught_more_often: 100;
}

fn times(simulations: usize) -> Size {
    Size { simulations, seed: 1 }
}

fn observed(simulation: &Simulation) -> f64 {
    simulation.given().get("y").unwrap().sum()
}

/// A stationary AR(1) chain on the posterior of `noisy`, moved and stretched in units of its standard deviation.
fn series(simulation: &Simulation, correlation: f64, shift: f64, stretch: f64) -> ArrayD<f64> {
    let (mut rng, mean) = (rng(simulation), 0.5 * observed(simulation));
    let mut z: f64 = rng.sample(StandardNormal);
    let next = |_| {
        z = correlation * z + (1.0 - correlation * correlation).sqrt() * rng.sample::<f64, _>(StandardNormal);
        mean + 0.5f64.sqrt() * (shift + stretch * z)
    };
    Array1::from_iter((0..simulation.draws()).map(next)).into_dyn()
}

fn exact(simulation: &Simulation) -> Result<Inferred> {
    Inferred::chain([("x", series(simulation, 0.0, 0.0, 1.0))])
}

fn distorted(shift: f64, stretch: f64) -> Calibration {
    let run = |it: &Simulation| Inferred::chain([("x", series(it, 0.0, shift, stretch))]);
    study(&noisy(), select!["y"], times(80)).draws(200).run_with(run).unwrap()
}

fn a_right_inference_fails_as_often_as_the_level_says(size: Size) {
    let (model, level, trials) = (noisy(), 0.2, size.simulations);
    let run = |seed| study(&model, select!["y"], times(20)).draws(200).level(level).seed(seed).run_with(exact).unwrap();
    let rate = (0..trials as u64).filter(|&seed| !run(seed).passed()).count() as f64 / trials as f64;
    println!("{rate} of {trials} calibrations fail at the level {level}");
    // Of two tests at half the level, one fails at least as often as the first, and at most twice as often.
    let error = (level * (1.0 - level) / trials as f64).sqrt();
    assert!(0.5 * level - 3.0 * error < rate && rate < level + 3.0 * error);
}

/// The first fit has an effective size near the least that is accepted.
fn thinning_leaves_too_little_correlation_to_show(size: Size) {
    let run = |it: &Simulation| Inferred::chain([("x", series(it, 0.6, 0.0, 1.0))]);
    assert_passes(study(&noisy(), select!["y"], size).draws(400).run_with(run));
}

/// Prints the table of `docs/calibration.md`.
fn larger_faults_are_caught_more_often(size: Size) {
    let (model, trials) = (noisy(), size.simulations);
    let power = |(shift, stretch): (f64, f64)| {
        let run = |it: &Simulation| Inferred::chain([("x", series(it, 0.0, shift, stretch))]);
        let calibrate = |seed| study(&model, select!["y"], Size { simulations: 200, seed }).level(0.01).draws(200);
        let caught = (0..trials as u64).filter(|&seed| !calibrate(seed).run_with(run).unwrap().passed()).count();
        println!("moved by {shift} and stretched by {stretch}: {caught} of {trials} fail");
        caught as f64 / trials as f64
    };
    for faults in [[(0.1, 1.0), (0.25, 1.0), (0.5, 1.0)], [(0.0, 0.9), (0.0, 0.8), (0.0, 0.6)]] {
        let powers = faults.map(power);
        assert!(powers.is_sorted() && powers[2] > 0.9, "{powers:?}");
    }
}

#[test]
fn the_verdict_and_the_picture_say_how_the_draws_are_off() {
    let right = distorted(0.0, 1.0);
    assert!(right.passed() && right.to_string().contains("Passed: the ranks of 80 simulations"), "{right}");
    let marks = Marks::of(right.plot().unwrap());
    assert!(marks.says("log_likelihood__") && marks.says("80 fits") && marks.coloured("polyline", RED).count() == 0);
    assert_eq!(marks.coloured("polygon", BLUE).count(), 2 * 10);

    for (shift, stretch, symptom) in [(1.0, 1.0, "too high"), (0.0, 0.3, "too narrow"), (0.0, 4.0, "too wide")] {
        let wrong = distorted(shift, stretch);
        assert!(wrong.suspects().contains(&"x") && wrong.p_value() < super::LEVEL, "{wrong}");
        assert!(wrong.to_string().contains(&format!("`x`: the draws are {symptom}")), "{wrong}");
        assert_eq!(Marks::of(wrong.plot().unwrap()).coloured("polyline", RED).count(), wrong.suspects().len());
    }
}

#[test]
fn a_rank_counts_the_draws_below_the_truth_whatever_the_threads() {
    // The truth is y, but for 10⁻⁹, and a quarter of the draws lie below it.
    let model = pinned();
    let run = |it: &Simulation| {
        let (mut rng, y) = (rng(it), observed(it));
        let draws =
            (0..it.draws()).map(|k| y + if k < it.draws() / 4 { -1.0 } else { 1.0 } * rng.random_range(1.0..2.0));
        Inferred::chain([("x", Array1::from_iter(draws))])
    };
    let calibration = study(&model, select!["y"], times(20)).max_draws(1000).run_with(run).unwrap();
    assert_eq!(calibration.ranks("x").unwrap(), [12; 20]);
    assert_eq!(calibration.ranks("log_likelihood__").unwrap(), [49; 20]);
    assert!(calibration.ranks("xx").unwrap_err().to_string().contains("did you mean `x`"));

    let ranks = |seed, threads| {
        study(&noisy(), select!["y"], times(20)).draws(200).seed(seed).threads(threads).run_with(exact)?.ranks("x")
    };
    assert_eq!(ranks(1, 1).unwrap(), ranks(1, 3).unwrap());
    assert_ne!(ranks(1, 1).unwrap(), ranks(2, 1).unwrap());
}

#[gen]
fn pinned() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(x, 1e-9));
}

#[test]
fn a_slow_chain_is_asked_for_more_draws_up_to_the_cap() {
    let (model, most) = (noisy(), Mutex::new(0));
    let run = |correlation, cap| {
        *most.lock().unwrap() = 0;
        let calibration = study(&model, select!["y"], times(40)).draws(200).max_draws(cap).run_with(|it| {
            let mut most = most.lock().unwrap();
            *most = it.draws().max(*most);
            Inferred::chain([("x", series(it, correlation, 0.0, 1.0))])
        });
        (calibration.unwrap(), *most.lock().unwrap())
    };
    // Its autocorrelation time is 19.
    let (enough, asked) = run(0.9, 100_000);
    assert!(enough.passed() && enough.unmixed_fits() == 0 && (1900..100_000).contains(&asked), "{asked}: {enough}");
    // A chain that never moves, and one that swings from side to side.
    for correlation in [1.0, -0.999] {
        let (capped, asked) = run(correlation, 300);
        assert_eq!((capped.unmixed_fits(), asked), (40, 300), "{capped}");
        assert!(capped.to_string().contains("40 of 40 fits had an effective size below 100"), "{capped}");
    }
}

#[gen]
fn rare() {
    let flag = sample!("flag", Bernoulli::new(0.1));
    let simplex = sample!("simplex", Dirichlet::new([1.0; 3]));
    record!("one", simplex.sum());
    if flag {
        sample!("extra", Normal::new(0.0, 1.0));
    }
    sample!("y", Normal::new(0.0, 1.0));
}

#[test]
fn ties_and_absent_entries_have_uniform_ranks_and_constants_are_not_tested() {
    let model = rare().compile().unwrap();
    let prior = |it: &Simulation| model.simulate_many(it.draws(), &mut rng(it));
    let calibration = study(&rare(), select!["y"], times(60)).draws(200).run_with(prior).unwrap();
    assert!(calibration.passed() && calibration.to_string().contains("equals the truth: 2 of"), "{calibration}");
    assert!(calibration.ranks("extra").is_ok() && calibration.ranks("one").is_err());

    // A chain that never has the level is caught, although none of its values is wrong.
    let never = |it: &Simulation| Inferred::chain([("level", ArrayD::from_elem(vec![it.draws()], f64::NAN))]);
    assert_eq!(study(&changing(), select!["y"], times(60)).draws(100).run_with(never).unwrap().suspects(), ["level"]);
}

#[test]
fn a_fit_that_fails_or_diverges_is_reported() {
    let (model, cancelled) = (noisy(), Cancel::new());
    let some_fail =
        |it: &Simulation| if observed(it) > 1.0 { Inferred::chain([("x", ArrayD::zeros(vec![0]))]) } else { exact(it) };
    let calibration = study(&model, select!["y"], times(40)).draws(200).run_with(some_fail).unwrap();
    let failed = calibration.failures().len();
    assert!(
        failed > 0 && calibration.failures().all(|(it, error)| observed(it) > 1.0 && error.kind() == ErrorKind::Data)
    );
    assert!(!calibration.passed() && calibration.suspects().is_empty(), "{calibration}");
    assert!(calibration.to_string().contains(&format!("{failed} of 40 fits failed")), "{calibration}");
    assert_eq!(calibration.ranks("x").unwrap().len(), 40 - failed);

    let infer = Infer::new(&model).given(choices! { "y": 0.0 }).chains(1).seed(1).progress(false);
    let diverged = infer.clone().sampler(Nuts::new().max_energy_error(0.05)).run().unwrap();
    let calibration = study(&model, select!["y"], times(20)).run_with(|_| Ok(diverged.clone())).unwrap();
    assert_eq!((calibration.diverged_fits(), calibration.ranks("x").unwrap().len()), (20, 20));
    assert!(calibration.to_string().contains("20 of 20 fits diverged"), "{calibration}");

    cancelled.cancel();
    let stopped = infer.cancel(&cancelled).run().unwrap();
    let error = study(&model, select!["y"], times(20)).run_with(|_| Ok(stopped.clone())).unwrap_err();
    assert!(error.to_string().contains("every fit failed, the first because the fit stopped"), "{error}");
}

#[test]
fn a_pass_says_what_it_did_not_test() {
    let model = rare().compile().unwrap();
    let only = |address: &'static str| {
        study(&rare(), select!["y"], times(20)).draws(200).run_with(|it| {
            let traces = model.simulate_many(it.draws(), &mut rng(it))?;
            Inferred::chain([(address, Array1::from_iter(traces.iter().map(|it| it.scalar(address).unwrap())))])
        })
    };
    let partial = only("flag").unwrap();
    assert!(partial.untested().contains(&"extra") && partial.to_string().contains("Passed in part"), "{partial}");
    assert_refused(only("one"), ErrorKind::Address, None, "nothing can be ranked");
}

#[gen]
fn sometimes_seen() {
    if sample!("seen", Bernoulli::new(0.5)) {
        sample!("y", Normal::new(0.0, 1.0));
    }
}

/// The data sets without `y` can be fitted, and alone they would make a right sampler look wrong.
#[test]
fn data_that_the_sampler_does_not_support_ends_the_run() {
    let model = sometimes_seen();
    let outcome =
        study(&model, select!["y"], times(20)).sampler(Resimulate::new(select!["seen", "y"])).warmup(10).run();
    assert_refused(outcome, ErrorKind::Unsupported, Some("y"), "depends on the latent `seen`");
}

#[test]
fn many_draws_raise_the_default_cap() {
    let run = |it: &Simulation| {
        assert_eq!(it.draws(), 200_000);
        Inferred::chain([("x", Array1::from_elem(1, 0.0))])
    };
    assert_eq!(study(&noisy(), select!["y"], times(20)).draws(200_000).run_with(run).unwrap().unmixed_fits(), 20);
}

#[gen]
fn undrawable(kind: usize) {
    let x = match kind {
        0 => sample!("x", Flat::new().iid(2)),
        1 => sample!("x", Normal::new([0.0, 1.0], 1.0).ordered()),
        _ => sample!("x", Normal::new(0.0, 1.0).iid(2)),
    };
    if kind == 2 {
        factor!("penalty", -x * x);
    }
    sample!("y", Normal::new(0.0, x));
}

#[track_caller]
fn assert_refused(outcome: Result<Calibration>, kind: ErrorKind, address: Option<&str>, says: &str) {
    let error = outcome.unwrap_err();
    assert_eq!((error.kind(), error.address()), (kind, address), "{error}");
    assert!(
        error.location().is_some_and(|at| at.file().contains("workflow")) && error.to_string().contains(says),
        "{error}"
    );
}

#[test]
fn a_model_that_cannot_be_drawn_is_refused() {
    let run = |kind| study(&undrawable(kind), select!["y"], times(20)).run_with(exact);
    assert_refused(run(0), ErrorKind::Unsupported, Some("x"), "Flat cannot be drawn from");
    assert_refused(run(1), ErrorKind::Unsupported, Some("x"), "cannot be drawn from");
    assert_refused(run(2), ErrorKind::Unsupported, Some("penalty"), "a draw ignores this factor");
    let negative_scale = study(&undrawable(3), select!["y"], times(20))
        .draws(100)
        .run_with(|_| Inferred::chain([("x", ArrayD::ones(vec![100, 2]))]));
    let error = negative_scale.unwrap_err();
    assert!(error.kind() == ErrorKind::Parameter && error.to_string().contains("in a draw from the prior"), "{error}");
}

#[gen]
fn wide(n: usize) {
    let x = sample!("x", Normal::new(0.0, 1.0).iid(n));
    sample!("y", Normal::new(x.sum(), 1.0));
}

#[test]
fn bad_settings_and_bad_draws_are_refused() {
    let model = noisy();
    let plain = || study(&model, select!["y"], times(20));
    for (calibrate, says) in [
        (plain().simulations(19), "`simulations` must be from 20 to 10000, but is 19"),
        (plain().draws(99), "`draws` must be from 100"),
        (plain().max_draws(999), "`max_draws` must be from 1000"),
        (plain().threads(0), "`threads`"),
        (plain().level(f64::NAN), "`level`"),
        (plain().sampler(Nuts::new().target_accept(2.0)), "`target_accept`"),
        (study(&model, select![], times(20)), "holds no choice"),
        (study(&model, select!["x", "y"], times(20)), "leaves no choice"),
    ] {
        assert_refused(calibrate.run(), ErrorKind::Setting, None, says);
    }
    assert_refused(study(&model, select!["yy"], times(20)).run(), ErrorKind::Address, Some("yy"), "did you mean `y`");
    assert_refused(
        study(&wide(200_000), select!["y"], times(10_000)).run(),
        ErrorKind::Limit,
        None,
        "at a smaller size",
    );
    assert_refused(plain().warmup(10).run_with(exact), ErrorKind::Setting, None, "are for `run`");

    let with = |arrays: &[(&str, &[usize])]| {
        plain().run_with(|_| Inferred::chain(arrays.iter().map(|&(address, shape)| (address, ArrayD::zeros(shape)))))
    };
    assert_refused(with(&[("xx", &[5])]), ErrorKind::Address, Some("xx"), "did you mean `x`");
    assert_refused(with(&[("y", &[5])]), ErrorKind::Address, None, "nothing can be ranked");
    assert_refused(with(&[("x", &[5]), ("x", &[5])]), ErrorKind::Address, Some("x"), "given twice");
    assert_refused(with(&[("x", &[5, 2])]), ErrorKind::Shape, Some("x"), "a draw has shape [2]");
    assert_refused(with(&[("x", &[5]), ("y", &[4])]), ErrorKind::Shape, Some("y"), "must count 5 draws");
    assert_refused(with(&[("x", &[])]), ErrorKind::Shape, Some("x"), "the shape is []");
    assert_refused(with(&[]), ErrorKind::Data, None, "gave no draws");
    for weights in [[1.0, -1.0], [0.0, 0.0], [f64::NAN, 1.0]] {
        assert_eq!(Inferred::weighted(&weights, [("x", ArrayD::zeros(vec![2]))]).unwrap_err().kind(), ErrorKind::Data);
    }
}
