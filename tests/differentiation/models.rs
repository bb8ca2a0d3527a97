//! Derivatives, checkpoints and parallel loops inside models.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use genjit::prelude::*;
use genjit::CustomOp;

use super::*;

#[track_caller]
fn density_at(model: Model<impl Fn()>, position: &[f64]) -> Vec<f64> {
    let mut gradient = vec![0.0; position.len()];
    let value = model.log_density(&choices! {}).unwrap().evaluate(position, &mut gradient).unwrap();
    [vec![value], gradient].concat()
}

#[gen]
fn with_a_force() {
    let x = sample!("x", Flat::new().iid(2));
    let force = ad::gradient(|y| (y * x[0]).powi(3), x[1]);
    factor!("balance", force + ad::stop_gradient(x[0]));
}

#[test]
fn the_sampler_differentiates_a_derivative() {
    // 3·x₀³·x₁²
    assert_close(&density_at(with_a_force(), &[2.0, 0.5]), &[8.0, 9.0, 24.0]);
}

#[gen]
fn volatility(y: &[f64], is_checkpointed: bool) {
    let a = sample!("a", Uniform::new(0.0, 1.0));
    let mut v = 1.0;
    #[checkpoint(is_checkpointed)]
    for t in 0..y.len() {
        let shock = sample!("shock", Normal::new(y[t], v.sqrt()));
        v = 0.1 + a * v + 0.1 * shock * shock;
    }
}

#[test]
fn a_checkpointed_loop_may_hold_sites() {
    let (y, position) = (wobble(211), wobble(212));
    assert_close(&density_at(volatility(&y, true), &position), &density_at(volatility(&y, false), &position));
}

#[gen]
fn settling(is_checkpointed: bool) {
    let a = sample!("a", Flat::new().iid(8));
    let mut x = a;
    #[checkpoint(is_checkpointed)]
    for _ in 0..200_000 {
        x = (a * x + 0.5).tanh();
    }
    factor!("end", x);
}

#[test]
fn checkpoints_save_a_models_memory() {
    let [taped, checkpointed] = [false, true].map(|is_checkpointed| {
        allocation_counter::measure(|| _ = density_at(settling(is_checkpointed), &[0.5; 8])).bytes_max
    });
    assert!(checkpointed < taped / 4, "{checkpointed} and {taped}");
}

type Threads = Arc<Mutex<HashSet<ThreadId>>>;

/// The identity. It notes its thread, and gives way until another thread has come too.
fn noting(threads: &Threads, x: Real) -> Real {
    let threads = threads.clone();
    CustomOp::new(
        "noting",
        |shapes| Ok(shapes[0].clone()),
        move |inputs| {
            threads.lock().unwrap().insert(thread::current().id());
            if threads.lock().unwrap().len() < 2 {
                thread::sleep(Duration::from_millis(20));
            }
            Ok(inputs[0].to_owned())
        },
    )
    .vjp(|_, _, cotangent| Ok(vec![cotangent.to_owned()]))
    .call([x])
}

/// `clamp` rejects a point where its bounds cross, which is first at the last index.
#[gen]
fn watched(threads: &Threads) {
    let x = sample!("x", Flat::new());
    factor!("sum", parallel(0..256).sum(|i| noting(threads, x + i).clamp(x + i - 1.0, 256.0)));
}

#[test]
fn a_models_loop_runs_on_threads_and_any_item_can_reject_the_point() {
    let threads = Threads::default();
    rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap().install(|| {
        assert_eq!(density_at(watched(&threads), &[0.5]), [256.0 * 128.0, 256.0]);
        assert_eq!(threads.lock().unwrap().len(), 2);
        assert_eq!(density_at(watched(&threads), &[2.5])[0], f64::NEG_INFINITY);
    });
}

#[gen]
fn mean_of(y: &[f64]) {
    let mean = sample!("mean", Flat::new());
    factor!("y", parallel(0..y.len()).sum(|i| -0.5 * (y[i] - mean).powi(2)));
}

#[test]
fn chains_share_the_threads_of_a_parallel_loop() {
    let y = wobble(30_000);
    let fit = |threads| {
        infer!(mean_of(&y), chains = 3, threads = threads, warmup = 100, draws = 200, seed = 1, progress = false)
            .unwrap()
    };
    let (serial, threaded) = (fit(1), fit(3));
    assert_eq!(serial.draws("mean").unwrap(), threaded.draws("mean").unwrap());
    let summary = threaded.summary();
    let (row, mean) = (summary.get("mean").unwrap(), y.iter().sum::<f64>() / y.len() as f64);
    assert!((row.mean() - mean).abs() < 4.5 * row.mcse_mean(), "{summary}");
}

#[test]
fn a_trace_scores_a_parallel_loop() {
    let y = wobble(30_000);
    let (trace, _) = mean_of(&y).compile().unwrap().generate(&choices! { "mean": 0.25 }, &mut rand::rng()).unwrap();
    assert_close(&[trace.score()], &[y.iter().map(|y| -0.5 * (y - 0.25).powi(2)).sum()]);
}

#[gen]
fn sites_inside(is_parallel: bool) {
    let draw = |x: Real| sample!("x", Normal::new(x, 1.0));
    factor!("sum", if is_parallel { parallel(0..3).sum(|i| draw(i.into())) } else { ad::gradient(draw, 0.0.into()) });
}

#[test]
fn a_site_in_a_closure_is_refused() {
    for (is_parallel, words) in [(true, "a parallel loop cannot hold"), (false, "differentiated cannot hold")] {
        assert_error(sites_inside(is_parallel).compile().unwrap_err(), ErrorKind::Unsupported, words, "sample!");
    }
}
