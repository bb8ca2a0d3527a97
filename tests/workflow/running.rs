//! Watching a run, stopping it, choosing what it keeps, and what is left when a part of it fails.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use genjit::prelude::*;
use genjit::{Cancel, Concern, CustomError, CustomOp, ErrorKind, Phase, Progress};
use ndarray::{s, ArrayD, Axis, Slice};
use tempfile::tempdir;

#[gen]
fn prior() -> Real {
    sample!("scale", Gamma::new(5.0, 5.0));
    sample!("mean", Normal::new(0.0, 1.0))
}

#[gen]
fn nested() {
    let z = sample!("z", Normal::new(sample!("prior", prior()), 1.0).iid(3));
    record!("sum", z.sum());
    sample!("y", Normal::new(z, 1.0));
}

/// The chains run one after another.
fn infer<F: Fn()>(model: &Model<F>) -> Infer<'_, F> {
    Infer::new(model).given(choices! { "y": [0.5, 1.0, -1.0] }).warmup(300).draws(1000).threads(1).seed(1)
}

/// A listener that cancels once a chain has made this many iterations.
fn cancel_at(token: &Cancel, chain: usize, done: usize) -> impl Fn(&Progress) + Send + Sync + '_ {
    move |progress| {
        if progress.chain() == chain && progress.done() >= done {
            token.cancel();
        }
    }
}

/// `part` is how a chain of `whole` begins.
#[track_caller]
fn assert_begins(part: &ArrayD<f64>, whole: &ArrayD<f64>, chain: usize) {
    let whole = whole.slice_axis(Axis(0), Slice::from(chain..chain + 1));
    assert_eq!(*part, whole.slice_axis(Axis(1), Slice::from(..part.shape()[1])));
}

#[track_caller]
fn assert_says(fit: &Fit, concern: Concern, text: &str) {
    let summary = fit.summary();
    assert!(!fit.is_complete() && summary.advice()[0].concern() == concern, "{summary}");
    assert!(summary.to_string().contains(text), "{summary}");
}

#[test]
fn a_listener_sees_each_chain_from_start_to_end() {
    let model = nested();
    let rough = Nuts::new().target_accept(0.2).max_energy_error(5.0);
    let composed = RandomWalk::new(select!["z"]).then(rough.clone().on(select!["prior"]));
    for sampler in [rough.into(), composed] {
        let seen = Mutex::new(vec![]);
        let listener = |progress: &Progress| seen.lock().unwrap().push(progress.clone());
        let fit = infer(&model).sampler(sampler).threads(2).on_progress(listener).run().unwrap();
        let (seen, divergent) = (seen.into_inner().unwrap(), fit.draws("divergent__").unwrap());
        assert!(fit.is_complete() && fit.divergences() > 0);
        for chain in 0..4 {
            let own: Vec<&Progress> = seen.iter().filter(|it| it.chain() == chain).collect();
            let [first, between @ .., last] = &own[..] else { panic!("{own:?}") };
            assert_eq!(first.to_string(), format!("chain {} warm-up 0/1300", chain + 1));
            assert_eq!((last.phase(), last.done(), last.total()), (Phase::Finished, 1300, 1300));
            assert!(own.windows(2).all(|pair| (1..=256).contains(&(pair[1].done() - pair[0].done()))));
            for now in between {
                let draws = now.done().saturating_sub(300);
                assert_eq!(now.phase(), if now.done() < 300 { Phase::Warmup } else { Phase::Sampling });
                assert_eq!(now.divergences() as f64, divergent.slice(s![chain, ..draws]).sum());
                assert_eq!(now.step_size() == Some(fit.step_sizes()[chain]), now.done() >= 300, "{now}");
                assert!(now.time_left().is_some() && now.to_string().ends_with(" left"), "{now}");
            }
        }
    }
}

#[test]
fn a_cancel_while_sampling_keeps_every_real_draw() {
    let (model, token) = (nested(), Cancel::new());
    let whole = infer(&model).run().unwrap().draws("z").unwrap();
    let fit = infer(&model).cancel(&token).on_progress(cancel_at(&token, 2, 310)).run().unwrap();
    assert_says(
        &fit,
        Concern::Incomplete,
        "cancelled, so this fit is incomplete: it has 2 chains of 1000 draws, and 4",
    );
    assert_eq!(fit.draws("z").unwrap(), whole.slice_axis(Axis(0), Slice::from(..2)));
    let third = fit.chain(2).unwrap();
    assert!((10..266).contains(&third.draws_per_chain()));
    assert_begins(&third.draws("z").unwrap(), &whole, 2);
    assert_eq!(fit.chain(3).unwrap().draws("z").unwrap().shape(), [1, 0, 3]);
    assert_eq!(fit.chain(4).unwrap_err().kind(), ErrorKind::Index);
}

#[test]
fn chains_are_cut_to_one_length_and_their_tails_kept() {
    let (model, token, dir) = (nested(), Cancel::new(), tempdir().unwrap());
    let whole = infer(&model).thin(3).run().unwrap().draws("sum").unwrap();
    let fit = infer(&model).thin(3).cancel(&token).on_progress(cancel_at(&token, 1, 900)).run().unwrap();
    let draws = fit.draws_per_chain();
    assert!(fit.chains() == 2 && (200..334).contains(&draws), "{fit:?}");
    assert_eq!(fit.draws("sum").unwrap(), whole.slice(s![..2, ..draws]).into_dyn());
    assert_eq!(fit.chain(0).unwrap().draws("sum").unwrap(), whole.slice(s![..1, ..]).into_dyn());
    fit.write_csv(&dir).unwrap();
    assert_eq!(rows(&dir.path().join("chain-1.csv")).len(), 1 + draws);
}

#[test]
fn a_cancel_in_warmup_gives_no_draws() {
    let (model, token) = (nested(), Cancel::new());
    let whole = infer(&model).keep_warmup(true).run().unwrap().warmup_draws("z").unwrap();
    let fit = infer(&model).keep_warmup(true).cancel(&token).on_progress(cancel_at(&token, 0, 20)).run().unwrap();
    assert_says(&fit, Concern::Incomplete, "1 chain of 0 draws");
    let warmup = fit.warmup_draws("z").unwrap();
    assert!((20..300).contains(&warmup.shape()[1]));
    assert_begins(&warmup, &whole, 0);
}

#[test]
fn a_time_limit_stops_a_run_that_would_not_end() {
    let model = nested();
    for limit in [Duration::ZERO, Duration::from_millis(300)] {
        let fit = infer(&model).warmup(1_000_000_000).threads(2).time_limit(limit).run().unwrap();
        assert_says(&fit, Concern::Incomplete, "reached its time limit");
        assert_eq!(fit.draws("z").unwrap().shape(), [4, 0, 3]);
    }
    assert!(infer(&model).time_limit(Duration::MAX).run().unwrap().is_complete());
}

type Hook = Arc<dyn Fn() -> Result<(), &'static str> + Send + Sync>;

/// Calls the hook at each gradient.
#[gen]
fn hooked(hook: Hook) {
    let hook = hook.clone();
    let function =
        move |inputs: &[ndarray::ArrayViewD<f64>]| hook().map(|()| inputs[0].to_owned()).map_err(CustomError::new);
    let identity = CustomOp::new("hook", |shapes| Ok(shapes[0].clone()), function);
    let z = sample!("z", Normal::new(0.0, 1.0).iid(3));
    sample!("y", Normal::new(identity.vjp(|_, _, cotangent| Ok(vec![cotangent.to_owned()])).call([z]), 1.0));
}

#[test]
fn a_cancel_does_not_wait_for_a_slow_iteration() {
    const STEPS: usize = 1 << 24;
    let slow = || Hmc::steps(STEPS).step_size(1e-3);
    let composed = RandomWalk::new(select!["z"]).then(slow());
    for sampler in [slow().into(), composed] {
        let (token, calls) = (Cancel::new(), Arc::new(AtomicUsize::new(0)));
        let (own_token, own_calls) = (token.clone(), calls.clone());
        let model = hooked(Arc::new(move || {
            if own_calls.fetch_add(1, SeqCst) == 1000 {
                own_token.cancel();
            }
            Ok(())
        }));
        let fit = infer(&model).sampler(sampler).warmup(0).cancel(&token).run().unwrap();
        assert!(fit.draws_per_chain() == 0 && calls.load(SeqCst) < STEPS, "{calls:?}");
        assert_says(&fit, Concern::Incomplete, "cancelled");
    }
}

#[test]
fn a_run_that_is_cancelled_within_an_iteration_resumes_exactly() {
    let (token, is_due, dir) = (Cancel::new(), Arc::new(AtomicBool::new(false)), tempdir().unwrap());
    let (own_token, own_is_due) = (token.clone(), is_due.clone());
    let model = hooked(Arc::new(move || {
        if own_is_due.swap(false, SeqCst) {
            own_token.cancel();
            // The flag of the compiled code is raised meanwhile.
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }));
    let infer = || infer(&model).sampler(Hmc::steps(8)).chains(2).warmup(50).draws(600);
    let listener = |now: &Progress| is_due.store(now.phase() == Phase::Sampling && now.done() > 50, SeqCst);
    let stopped = infer().checkpoint(dir.path()).cancel(&token).on_progress(listener).run().unwrap();
    let stopped = stopped.draws("z").unwrap();
    assert!((1..600).contains(&stopped.shape()[1]));
    assert_eq!(infer().resume(dir.path()).cancel(&token).run().unwrap().draws("z").unwrap(), stopped);
    let [resumed, whole] = [infer().resume(dir.path()), infer()].map(|infer| infer.run().unwrap().draws("z").unwrap());
    assert_eq!(resumed, whole);
    assert_begins(&stopped, &whole, 0);
}

#[test]
fn a_chain_that_fails_is_an_error_that_holds_the_others() {
    let is_broken = Arc::new(AtomicBool::new(false));
    let own = is_broken.clone();
    let model = hooked(Arc::new(move || if own.load(SeqCst) { Err("out of order") } else { Ok(()) }));
    let (infer, failed) = (|| infer(&model).warmup(100).draws(400), Mutex::new(vec![]));
    let whole = infer().run().unwrap().draws("z").unwrap();
    let listener = |now: &Progress| {
        is_broken.store(now.chain() == 1 && now.phase() == Phase::Sampling && now.done() > 100, SeqCst);
        failed.lock().unwrap().extend((now.phase() == Phase::Failed).then_some(now.chain()));
    };
    let error = infer().on_progress(listener).run().unwrap_err();
    assert_eq!((error.kind(), &failed.lock().unwrap()[..]), (ErrorKind::Custom, &[1][..]));
    for text in ["out of order", "ended chain 2, and 1 of 4 chains failed", "`partial_fit()`"] {
        assert!(error.to_string().contains(text), "{error}");
    }
    let fit = error.partial_fit().unwrap();
    assert_says(fit, Concern::FailedChain, "out of order");
    assert_eq!(fit.summary().advice()[0].chains(), [1]);
    assert_eq!(fit.draws("z").unwrap(), whole.select(Axis(0), &[0, 2, 3]));
    assert_begins(&fit.chain(1).unwrap().draws("z").unwrap(), &whole, 1);
    let traces = genjit::plot::trace(fit, &["z"]).unwrap().to_string();
    assert_eq!([1, 2, 3, 4].map(|number| traces.contains(&format!("chain {number}"))), [true, false, true, true]);

    // Advice on the others names them by their numbers in the run.
    let error = infer().sampler(Nuts::new().step_size(1e3)).on_progress(listener).run().unwrap_err();
    let summary = error.partial_fit().unwrap().summary();
    assert_eq!(summary.advice_on(Concern::StuckChain).unwrap().chains(), [0, 2, 3]);
}

#[test]
fn keeping_some_addresses_leaves_their_draws_as_they_were() {
    let model = nested();
    let (whole, fit) = (infer(&model).run().unwrap(), infer(&model).keep(["sum", "prior"]).run().unwrap());
    assert_eq!(fit.addresses(), ["prior/scale", "prior/mean", "sum"]);
    for address in ["lp__", "energy__", "prior/scale", "prior/mean", "sum"] {
        assert_eq!(fit.draws(address).unwrap(), whole.draws(address).unwrap());
    }
    assert!(fit.summary().to_string().contains("no problem in the addresses that were kept"), "{}", fit.summary());
    assert!(infer(&model).keep([""; 0]).run().unwrap().addresses().is_empty());
    for (address, says) in [("sun", "did you mean `sum`?"), ("y", "sampled and recorded"), ("z[1]", "whole values")] {
        let error = infer(&model).keep([address]).run().unwrap_err();
        assert!(error.address() == Some(address) && error.to_string().contains(says), "{error}");
    }
}

#[test]
fn a_resumed_run_must_keep_the_same_addresses() {
    let (model, dir) = (nested(), tempdir().unwrap());
    infer(&model).keep(["sum"]).checkpoint(dir.path()).run_until(400).unwrap();
    for other in [infer(&model), infer(&model).keep(["prior/mean"])] {
        let error = other.resume(dir.path()).run().unwrap_err();
        assert!(error.kind() == ErrorKind::Checkpoint && error.to_string().contains("`keep` was"), "{error}");
    }
    let resumed = infer(&model).keep(["sum"]).resume(dir.path()).run().unwrap();
    assert_eq!(resumed.draws("sum").unwrap(), infer(&model).run().unwrap().draws("sum").unwrap());
}

/// The header and the draws of a file, which must end with a whole line.
fn rows(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.ends_with('\n'));
    text.lines().filter(|line| !line.starts_with('#')).map(String::from).collect()
}

#[test]
fn streamed_files_are_those_of_the_fit() {
    let (model, streamed, written) = (nested(), tempdir().unwrap(), tempdir().unwrap());
    let infer = infer(&model).chains(2).keep_warmup(true).thin(7).keep(["z", "prior/mean"]);
    infer.clone().run().unwrap().write_csv(&written).unwrap();
    assert!(infer.clone().run_to_csv(&streamed).unwrap().iter().all(|chain| chain.phase() == Phase::Finished));
    for name in ["chain-1.csv", "chain-2.csv"] {
        let [streamed, written] = [&streamed, &written].map(|dir| fs::read_to_string(dir.path().join(name)).unwrap());
        let is_untimed = |line: &&str| !line.contains("seconds") && !line.contains("_time");
        assert!(streamed.lines().filter(is_untimed).eq(written.lines().filter(is_untimed)));
    }
    let error = infer.run_to_csv(&written).unwrap_err();
    assert!(error.kind() == ErrorKind::Io && error.to_string().contains("no earlier chains"), "{error}");
}

#[test]
fn a_cancelled_stream_ends_with_a_whole_row() {
    let (model, token, dir) = (nested(), Cancel::new(), tempdir().unwrap());
    let ends = infer(&model).cancel(&token).on_progress(cancel_at(&token, 1, 400)).run_to_csv(&dir).unwrap();
    let phases: Vec<Phase> = ends.iter().map(Progress::phase).collect();
    assert_eq!(phases, [Phase::Finished, Phase::Stopped, Phase::Stopped, Phase::Stopped]);
    assert_eq!(rows(&dir.path().join("chain-2.csv")).len(), 1 + ends[1].done() - 300);
}

#[test]
fn a_folder_that_cannot_be_written_is_found_before_sampling() {
    let (model, dir) = (nested(), tempdir().unwrap());
    fs::write(dir.path().join("file"), "").unwrap();
    let below_a_file = dir.path().join("file/out");
    let infer = infer(&model).on_progress(|progress| panic!("{progress}"));
    for error in [infer.clone().run_to_csv(&below_a_file).err(), infer.clone().checkpoint(&below_a_file).run().err()] {
        let error = error.unwrap();
        assert!(error.kind() == ErrorKind::Io && error.to_string().contains("file/out"), "{error}");
    }
    assert_eq!(infer.checkpoint(dir.path()).run_to_csv(&dir).unwrap_err().kind(), ErrorKind::Setting);
}

/// Runs a test again in a child whose files may grow to so many blocks. As on a full disk, the write that passes the limit
/// is made in part, and the next fails.
#[cfg(unix)]
fn with_room(name: &str, blocks: usize, test: impl FnOnce()) {
    const IN_CHILD: &str = "GENJIT_TEST_ROOM";
    if std::env::var_os(IN_CHILD).is_some() {
        return test();
    }
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" --exact running::{name}");
    let mut child = std::process::Command::new("sh");
    let output = child.args(["-c", &script]).arg(std::env::current_exe().unwrap()).env(IN_CHILD, "").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}{}", String::from_utf8_lossy(&output.stderr));
}

#[cfg(unix)]
#[test]
fn a_disk_with_no_room_is_found_before_sampling() {
    with_room("a_disk_with_no_room_is_found_before_sampling", 0, || {
        let (model, dir) = (nested(), tempdir().unwrap());
        let error = infer(&model).on_progress(|progress| panic!("{progress}")).run_to_csv(&dir).unwrap_err();
        assert!(error.kind() == ErrorKind::Io && error.to_string().contains("cannot write in"), "{error}");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
    });
}

#[cfg(unix)]
#[test]
fn a_disk_that_fills_loses_no_draw() {
    with_room("a_disk_that_fills_loses_no_draw", 300, || {
        let (model, dir) = (nested(), tempdir().unwrap());
        let infer = infer(&model).draws(5000).chains(2);
        let fit = infer.clone().run().unwrap();
        let whole = fit.draws("sum").unwrap();

        let error = infer.clone().run_to_csv(&dir).unwrap_err();
        assert!(error.kind() == ErrorKind::Io && error.to_string().contains("chain-1.csv"), "{error}");
        let written = rows(&dir.path().join("chain-1.csv"));
        let mut sums: Vec<f64> =
            written[1..].iter().map(|row| row.rsplit(',').next().unwrap().parse().unwrap()).collect();
        let unwritten = error.partial_fit().unwrap();
        assert!(!sums.is_empty() && unwritten.draws_per_chain() > 0);
        assert_says(unwritten, Concern::Incomplete, "could not be saved");
        sums.extend(unwritten.draws("sum").unwrap());
        assert_eq!(sums, whole.slice(s![0, ..sums.len()]).to_vec());

        let error = infer.checkpoint(dir.path().join("saved")).run().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io);
        assert_eq!(error.partial_fit().unwrap().draws("sum").unwrap(), whole.slice(s![..1, ..]).into_dyn());
        assert_eq!(fit.write_csv(dir.path().join("out")).unwrap_err().kind(), ErrorKind::Io);
    });
}
