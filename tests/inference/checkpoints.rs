//! Runs that are stopped or killed go on as if they had not been, and a wrong checkpoint is refused.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use genjit::prelude::*;
use genjit::{ErrorKind, Sampler};
use tempfile::{tempdir, TempDir};

use crate::common::{assert_close, draws};

#[gen]
fn measured(unit: f64) {
    let scale = sample!("scale", LogNormal::new(0.0, 1.0));
    let x = sample!("x", Normal::new(0.0, scale).iid(2));
    record!("total", unit * x.sum());
    sample!("y", Normal::new(x, 1.0));
}

/// Seven statistics and four values.
const ROW_BYTES: u64 = 88;

fn infer<F: Fn()>(model: &Model<F>) -> Infer<'_, F> {
    Infer::new(model).given(choices! { "y": [0.5, -1.0] }).chains(2).warmup(200).draws(500).seed(3)
}

/// All that a fit holds, but for its times.
fn bits(fit: &Fit) -> Vec<u64> {
    let statistics = ["lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__"];
    let mut values = fit.step_sizes();
    for address in fit.addresses().into_iter().chain(statistics) {
        values.extend(draws(fit, address).into_iter().chain(fit.warmup_draws(address).into_iter().flatten()));
    }
    values.extend((0..fit.chains()).flat_map(|chain| fit.inverse_metric(chain).unwrap().to_slice().unwrap()));
    let counts = [fit.divergences(), fit.max_depth_hits(), fit.max_steps_hits()].map(|count| count as u64);
    values.into_iter().map(f64::to_bits).chain(counts).chain([fit.leapfrogs(), fit.seed()]).collect()
}

#[test]
fn two_hundred_draws_and_three_hundred_more_are_one_run_of_five_hundred() {
    let (model, dir) = (measured(1.0), tempdir().unwrap());
    let first = infer(&model).draws(200).checkpoint(dir.path()).run().unwrap();
    assert!(bits(&first) == bits(&infer(&model).draws(200).run().unwrap()));
    // No start is needed, so an impossible one does no harm.
    let start = choices! { "scale": 1e-300, "x": [1e300, 1e300] };
    let resumed = infer(&model).start(start).resume(dir.path()).run().unwrap();
    assert!(bits(&resumed) == bits(&infer(&model).run().unwrap()) && resumed.sampling_time() > first.sampling_time());

    let unseeded = Infer::new(&model).given(choices! { "y": [0.5, -1.0] }).chains(3).warmup(200).draws(500);
    assert!(bits(&unseeded.resume(dir.path()).run().unwrap()) == bits(&infer(&model).chains(3).run().unwrap()));
}

#[test]
fn a_run_can_stop_anywhere() {
    let model = measured(1.0);
    let hmc = Hmc::trajectory_length(2.0).max_steps(4).metric(Metric::dense()).windows(75, 25, 0);
    for sampler in [Sampler::from(Nuts::new().max_depth(3)), hmc.into()] {
        let (dir, infer) = (tempdir().unwrap(), || infer(&model).sampler(sampler.clone()).thin(3).keep_warmup(true));
        infer().checkpoint(dir.path()).run_until(0).unwrap();
        for stop in [87, 100, 50, 200, 302] {
            infer().resume(dir.path()).checkpoint_every(64).run_until(stop).unwrap();
        }
        assert_eq!(fs::metadata(dir.path().join("chain-2.draws")).unwrap().len(), (67 + 34) * ROW_BYTES);
        assert!(bits(&infer().resume(dir.path()).run().unwrap()) == bits(&infer().run().unwrap()));
    }
}

const FOLDER: &str = "GENJIT_TEST_FOLDER";
const WARMUP: &str = "GENJIT_TEST_WARMUP";

/// Runs itself in another process, which saves after every iteration until it is killed.
#[test]
fn a_killed_run_resumes_as_the_unbroken_one() {
    let model = measured(1.0);
    let infer = |warmup| infer(&model).warmup(warmup).keep_warmup(true).threads(1);
    if let (Some(dir), Ok(warmup)) = (std::env::var_os(FOLDER), std::env::var(WARMUP)) {
        infer(warmup.parse().unwrap()).draws(50_000).checkpoint(dir).checkpoint_every(1).run().unwrap();
        return;
    }
    for (warmup, is_killed_in_warmup) in [(20_000, true), (30, false)] {
        let dir = tempdir().unwrap();
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "checkpoints::a_killed_run_resumes_as_the_unbroken_one"])
            .env(FOLDER, dir.path())
            .env(WARMUP, warmup.to_string())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let rows = || fs::metadata(dir.path().join("chain-1.draws")).map_or(0, |it| it.len() / ROW_BYTES) as usize;
        while rows() < 120 {
            assert!(child.try_wait().unwrap().is_none(), "the run ended by itself");
            std::thread::sleep(Duration::from_millis(2));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(rows() < warmup, is_killed_in_warmup);
        let draws = rows() + 50;
        let resumed = infer(warmup).draws(draws).resume(dir.path()).run().unwrap();
        assert!(bits(&resumed) == bits(&infer(warmup).draws(draws).run().unwrap()));
    }
}

/// A run that has stopped after 20 draws.
fn stopped() -> TempDir {
    let dir = tempdir().unwrap();
    infer(&measured(1.0)).checkpoint(dir.path()).run_until(220).unwrap();
    dir
}

#[track_caller]
fn assert_refused(outcome: genjit::Result<Fit>, path: &Path, says: &str) {
    let error = outcome.unwrap_err();
    let text = error.to_string();
    assert!(error.kind() == ErrorKind::Checkpoint && text.contains(says), "{text}");
    assert!(text.contains(path.to_str().unwrap()), "{text}");
}

#[test]
fn a_failed_save_leaves_the_earlier_checkpoint_whole() {
    let (model, dir) = (measured(1.0), stopped());
    let (state, obstacle) = (dir.path().join("chain-1.state"), dir.path().join("chain-1.state.new"));
    let before = fs::read(&state).unwrap();
    fs::create_dir(&obstacle).unwrap();
    let error = infer(&model).resume(dir.path()).run().unwrap_err();
    assert!(error.kind() == ErrorKind::Io && error.to_string().contains("chain-1.state"), "{error}");
    assert_eq!(fs::read(&state).unwrap(), before);
    fs::remove_dir(&obstacle).unwrap();
    assert!(bits(&infer(&model).resume(dir.path()).run().unwrap()) == bits(&infer(&model).run().unwrap()));
}

#[test]
fn a_damaged_checkpoint_is_refused() {
    let (model, dir) = (measured(1.0), stopped());
    let flip = |bytes: &mut Vec<u8>| bytes[600] ^= 1;
    type Damage = fn(&mut Vec<u8>);
    let cases: [(&str, Damage, &str); 7] = [
        ("state", |bytes| bytes.clear(), "cut short"),
        ("state", |bytes| bytes.truncate(300), "cut short"),
        ("state", flip, "corrupt"),
        ("state", |bytes| bytes[0] = b'#', "no checkpoint"),
        ("state", |bytes| bytes["genjit checkpoint ".len()] = b'2', "later version, 2"),
        ("draws", |bytes| _ = bytes.pop(), "cut short"),
        ("draws", flip, "corrupt"),
    ];
    for (extension, damage, says) in cases {
        let path = dir.path().join("chain-2").with_extension(extension);
        let whole = fs::read(&path).unwrap();
        let mut damaged = whole.clone();
        damage(&mut damaged);
        fs::write(&path, damaged).unwrap();
        assert_refused(infer(&model).resume(dir.path()).run(), &path, says);
        fs::write(&path, whole).unwrap();
    }
}

/// Changes the words of one section of a state file, and gives the file the lengths and the checksum that then fit.
fn rewrite(path: &Path, section: usize, change: fn(&mut Vec<u64>)) {
    let file = fs::read(path).unwrap();
    let (heading, mut rest) = (&file[..20], &file[28..file.len() - 4]);
    let mut sections = vec![];
    while let Some(length) = rest.split_off(..8) {
        sections.push(rest.split_off(..usize::from_le_bytes(length.try_into().unwrap())).unwrap().to_vec());
    }
    let mut words = sections[section].as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    change(&mut words);
    sections[section] = words.into_iter().flat_map(u64::to_le_bytes).collect();
    let sized = |bytes: &[u8]| [&bytes.len().to_le_bytes(), bytes].concat();
    let body: Vec<u8> = sections.iter().flat_map(|bytes| sized(bytes)).collect();
    fs::write(path, [heading, &sized(&body), &crc32fast::hash(&body).to_le_bytes()].concat()).unwrap();
}

#[test]
fn an_impossible_state_is_refused_though_its_checksum_matches() {
    let (model, dir) = (measured(1.0), stopped());
    let path = dir.path().join("chain-1.state");
    let whole = fs::read(&path).unwrap();
    type Change = fn(&mut Vec<u64>);
    let cases: [(usize, Change, &str); 3] = [
        (1, |counts| counts[1] = u64::MAX, "is corrupt"),
        (2, |state| state.fill(2), "neither true nor false"),
        (3, Vec::clear, "wrong length"),
    ];
    for (section, change, says) in cases {
        rewrite(&path, section, change);
        assert_refused(infer(&model).resume(dir.path()).run(), &path, says);
        fs::write(&path, &whole).unwrap();
    }
}

#[gen]
fn another() {
    sample!("y", Normal::new(sample!("x", Normal::new(0.0, 1.0).iid(2)), 1.0));
}

#[test]
fn the_checkpoint_of_another_run_is_refused() {
    let (model, dir) = (measured(1.0), stopped());
    let (path, resume) = (dir.path().join("chain-1.state"), || infer(&model).chains(3).resume(dir.path()));
    for (infer, says) in [
        (resume().given(choices! { "y": [0.5, -1.00001] }), "other data"),
        (resume().given(choices! { "y[0]": 0.5 }), "another model: `addresses`"),
        (resume().seed(4), "other settings: `seed` was 3, and is now 4"),
        (resume().warmup(201), "`warmup` was 200"),
        (resume().thin(2), "`thin` was 1"),
        (resume().draws(19), "has made 20 draws"),
        (resume().sampler(Hmc::steps(3)), "`sampler` was NUTS"),
        (resume().sampler(Nuts::new().metric(Metric::from_inverse_diagonal(&[2.0; 3]).adapted())), "`metric`"),
        (resume().sampler(Nuts::new().metric(Metric::fisher_diagonal())), "`metric` was dense"),
        (resume().sampler(Nuts::new().target_accept(0.9)), "`target_accept` was 0.8"),
        (infer(&model).checkpoint(dir.path()), "is there already"),
    ] {
        assert_refused(infer.run(), &path, says);
    }
    assert_refused(infer(&another()).resume(dir.path()).run(), &path, "another model: `model`");
    assert_refused(infer(&measured(2.0)).resume(dir.path()).run(), &path, "the model has been changed");
    assert!(!dir.path().join("chain-3.state").exists());

    let (nowhere, rows) = (dir.path().join("nowhere"), dir.path().join("chain-1.draws"));
    assert_refused(infer(&model).resume(&nowhere).run(), &nowhere, "holds no checkpoint");
    let in_use = fs::File::open(&rows).unwrap();
    in_use.lock().unwrap();
    assert_refused(resume().run(), &rows, "in use");
    fs::copy(dir.path().join("chain-2.state"), &path).unwrap();
    assert_refused(resume().run(), &path, "another chain");
    assert_eq!(infer(&model).run_until(5).unwrap_err().kind(), ErrorKind::Setting);
}

/// Resumes a copy of what `infer.chains(1).keep_warmup(true).checkpoint(dir).run_until(120)` saved, in the middle of a
/// window. It must stay readable, so do not make it again. Another processor may round differently, so the rest of the run
/// is not pinned. Also gives the saved rows.
fn resumed_fixture<F: Fn()>(infer: Infer<'_, F>, folder: &str) -> (Fit, Vec<u8>) {
    let (fixture, dir) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(folder), tempdir().unwrap());
    let infer = infer.chains(1).keep_warmup(true);
    for name in ["chain-1.state", "chain-1.draws"] {
        fs::copy(fixture.join(name), dir.path().join(name)).unwrap();
    }
    (infer.resume(dir.path()).run().unwrap(), fs::read(fixture.join("chain-1.draws")).unwrap())
}

#[test]
fn a_checkpoint_of_format_1_resumes() {
    let model = measured(1.0);
    let (fit, rows) = resumed_fixture(infer(&model).sampler(Nuts::new().metric(Metric::diagonal())), "checkpoint-1");
    let warmup = fit.warmup_draws("x").unwrap();
    let saved = |row: usize, column: usize| f64::from_le_bytes(rows.as_chunks().0[11 * row + column]);
    assert!((0..120).all(|row| warmup[[0, row, 1]] == saved(row, 9)) && warmup.shape() == [1, 200, 2]);

    // The window of iterations 100 to 149 sets the metric, and the fixture holds the moments of its first 20.
    let variance = warmup.slice(ndarray::s![0, 100..150, 1]).var(1.0);
    assert_close(fit.inverse_metric(0).unwrap().to_slice().unwrap()[2], (50.0 * variance + 5e-3) / 55.0);

    // Dual averaging began again at iteration 100, and has taken in 20 shortfalls.
    let shortfall: f64 = (100..120).map(|row| 0.8 - saved(row, 1)).sum();
    let step_size = 10.0 * saved(100, 2) * (-20f64.sqrt() / 0.05 * shortfall / 30.0).exp();
    assert_close(fit.warmup_draws("stepsize__").unwrap()[[0, 120]], step_size);
}

#[gen]
fn ridge(n: usize) {
    let x = sample!("x", Normal::new(0.0, 1.0).iid(n));
    sample!("y", Normal::new(x.sum(), 0.1));
}

/// Only the last window follows the save, and it cannot find a correction unless the fixture holds one.
#[test]
fn checkpoints_of_format_1_resume_with_each_kind_of_correction() {
    for (n, folder) in [(2, "checkpoint-1/dense"), (65, "checkpoint-1/low-rank")] {
        let model = ridge(n);
        let infer = Infer::new(&model).given(choices! { "y": 0.0 }).warmup(200).draws(50).thin(60).seed(3);
        let (fit, _) = resumed_fixture(infer, folder);
        // Each variance is 1 − 1 / (n + 0.01). A diagonal metric alone would leave steps of about 0.3 and 0.1.
        let (metric, step_size) = (fit.inverse_metric(0).unwrap().to_slice().unwrap(), fit.step_sizes()[0]);
        assert!((metric[0] / (1.0 - 1.0 / (n as f64 + 0.01)) - 1.0).abs() < 0.2, "{metric:?}");
        assert!(step_size > if n == 2 { 0.7 } else { 0.25 }, "{step_size}");
    }
}

#[test]
fn a_run_with_a_correction_of_low_rank_can_stop_anywhere() {
    let (model, dir) = (ridge(65), tempdir().unwrap());
    let infer = || Infer::new(&model).given(choices! { "y": 0.0 }).chains(1).warmup(200).draws(20).seed(3);
    infer().checkpoint(dir.path()).run_until(4).unwrap();
    for stop in [99, 205] {
        infer().resume(dir.path()).run_until(stop).unwrap();
    }
    assert!(bits(&infer().resume(dir.path()).run().unwrap()) == bits(&infer().run().unwrap()));
}
