//! Memory follows what the user keeps. This is a binary of its own because it replaces the allocator.
//!
//! Allocations are counted for the measuring thread only, so the fits here run on one thread.

mod child;
mod faults;
mod limits;
mod reuse;
mod switches;

use std::sync::{Mutex, PoisonError};

use allocation_counter::measure;
use genjit::prelude::*;

/// Executable mappings belong to the whole process, so the tests take turns.
fn alone<T>(test: impl FnOnce() -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    test()
}

/// Has a gather, a matrix product, wide kernels, a recurrence, a branch and a `while`.
#[gen]
fn varied(x: ndarray::ArrayView2<f64>, group: &[i64]) {
    let beta = sample!("beta", Normal::new(0.0, 1.0).iid(x.ncols()));
    let shares = sample!("shares", Dirichlet::new([2.0; 3]));
    sample!("flag", Bernoulli::logit(Real::from(x).dot(beta) + shares[group]));
    let mut level = 2.0 + beta[0].exp();
    while level > 1.0 {
        level *= 0.5;
    }
    for _ in 0..group.len() {
        let y = sample!("y", Normal::new(level, 1.0));
        level = if y > level { level.tanh() } else { shares[1] * level + y };
    }
}

#[test]
fn a_gradient_allocates_nothing() {
    alone(|| {
        let x = ndarray::Array2::from_shape_fn((700, 5), |(i, j)| ((i * (j + 1)) as f64).sin());
        let group: Vec<i64> = (0..700).map(|i| i % 3).collect();
        let given = choices! { "flag": x.column(0).mapv(|x| x > 0.0), "y": x.column(1) };
        let mut density = varied(x.view(), &group).log_density(&given).unwrap();
        let mut gradient = [0.0; 7];
        let counted = measure(|| {
            for x in [-1.0, 0.25, 3.0] {
                assert!(density.evaluate(&[x; 7], &mut gradient).unwrap().is_finite());
                assert!(gradient.iter().all(|&slope| slope.is_finite() && slope != 0.0));
            }
        });
        assert_eq!(counted.count_total, 0);
        assert_eq!(measure(|| drop(std::hint::black_box(gradient.to_vec()))).count_total, 1);
    });
}

#[gen]
fn measured(scales: &[f64]) {
    let mu = sample!("mu", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(mu, scales));
}

fn fit(y: f64, sampler: Nuts, warmup: usize, draws: usize) -> Fit {
    let scales = [1.0, 2.0 + y.abs()];
    let model = measured(&scales);
    let infer = Infer::new(&model).given(choices! { "y": [y, 0.5] }).chains(2).threads(1).progress(false);
    infer.sampler(sampler).warmup(warmup).draws(draws).seed(1).run().unwrap()
}

#[test]
fn a_fit_allocates_nothing_for_a_leapfrog() {
    const DRAWS: usize = 50;
    let [short, long] = alone(|| {
        [0.7, 1e-5].map(|step| {
            let mut leapfrogs = 0;
            let counted = measure(|| leapfrogs = fit(1.0, Nuts::new().step_size(step), 0, DRAWS).leapfrogs());
            (leapfrogs, counted.count_total)
        })
    });
    assert!(long.0 > short.0 + 90_000, "{short:?}, {long:?}");
    // A chunk allocates once, and a slow chain may be cut into a chunk for each draw.
    assert!(long.1 <= short.1 + 2 * DRAWS as u64, "{short:?}, {long:?}");
}

#[test]
fn warmup_takes_no_more_memory_for_being_long() {
    let peak = |warmup| {
        // The first fit leaves its code in the cache, so that no measure depends on the tests before it.
        let run = || drop(fit(1.0, Nuts::new(), warmup, 10));
        run();
        measure(run).bytes_max
    };
    let [short, long] = alone(|| [1000, 50_000].map(peak));
    // Its rows would take 6 MB. Each further window adds a few instructions to compile.
    assert!(long < short + 500_000, "{short}, {long}");
}

#[test]
fn streaming_takes_no_more_memory_for_being_long() {
    let peak = |draws| {
        let (model, dir) = (measured(&[1.0, 2.0]), tempfile::tempdir().unwrap());
        let infer = Infer::new(&model).chains(1).progress(false).draws(draws).seed(1);
        let run = |name| drop(infer.clone().run_to_csv(dir.path().join(name)).unwrap());
        run("first");
        measure(|| run("second")).bytes_max
    };
    let [short, long] = alone(|| [2000, 40_000].map(peak));
    // Its rows would take 3 MB.
    assert!(long < short + 100_000, "{short}, {long}");
}

/// The addresses of machine code that no file backs, where the system tells them.
fn generated_code() -> Vec<std::ops::Range<u64>> {
    let pages = |line: &str| {
        let [range, permissions, _, _, _] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let (start, end) = range.split_once('-').unwrap();
        let address = |text| u64::from_str_radix(text, 16).unwrap();
        permissions.contains('x').then(|| address(start)..address(end))
    };
    std::fs::read_to_string("/proc/self/maps").unwrap_or_default().lines().filter_map(pages).collect()
}

fn code_bytes() -> u64 {
    generated_code().iter().map(|pages| pages.end - pages.start).sum()
}

/// Each round has new data, and compiles a sampler, a density and a simulation.
fn assert_level(rounds: u32) {
    let round = |number: u32| {
        let y = 0.6 + 0.3 * f64::from(number) / f64::from(rounds);
        assert_eq!(fit(y, Nuts::new(), 20, 5).draws_per_chain(), 5);
        measured(&[1.0 + y]).log_density(&choices! { "y": [y] }).unwrap();
        measured(&[1.0 + y]).compile().unwrap().simulate(&mut rand::rng()).unwrap();
        infer!(measured(&[-1.0 - y]), threads = 1).unwrap_err();
    };
    // The first fills the cache of code, and what is set up once for a thread or a process.
    round(0);
    let before = code_bytes();
    assert_eq!(measure(|| (1..rounds).for_each(round)).bytes_current, 0);
    assert_eq!(code_bytes(), before);
}

#[test]
fn dropped_fits_leave_no_memory_and_no_code() {
    alone(|| assert_level(12));
}

#[test]
#[ignore = "takes minutes"]
fn ten_thousand_dropped_fits_leave_no_memory_and_no_code() {
    alone(|| assert_level(10_000));
}

#[gen]
fn standard(len: usize) {
    sample!("x", Normal::new(0.0, 1.0).iid(len));
}

#[test]
fn code_for_ever_new_shapes_levels_off() {
    const CACHED: usize = 64;
    // These lengths give functions of one size.
    let density = |number: usize| standard(1024 + 64 * number).log_density(&choices! {}).unwrap();
    alone(|| {
        let mut evicted = density(0);
        (1..=CACHED).for_each(|number| drop(density(number)));
        let before = code_bytes();
        assert_eq!(measure(|| (CACHED + 1..CACHED + 20).for_each(|number| drop(density(number)))).bytes_current, 0);
        assert_eq!(code_bytes(), before);

        let mut gradient = [0.0; 1024];
        evicted.evaluate(&[2.0; 1024], &mut gradient).unwrap();
        assert_eq!(gradient, [-2.0; 1024]);
        drop(evicted);
        assert!(code_bytes() < before || !cfg!(target_os = "linux"), "the last user of code frees it");
    });
}

#[gen]
fn linear(x: ndarray::ArrayView2<f64>) {
    let beta = sample!("beta", Flat::new().iid(x.ncols()));
    sample!("y", Bernoulli::logit(Real::from(x).dot(beta)));
}

#[test]
fn a_large_matrix_is_copied_once_and_not_kept() {
    let mut x = ndarray::Array2::from_shape_fn((26_301, 40), |(i, j)| ((i * (j + 1)) as f64).sin());
    let (y, beta) = (x.column(0).mapv(|x| x > 0.2), ndarray::Array1::linspace(-0.3, 0.4, 40));
    let (given, bytes, mut gradient) = (choices! { "y": &y }, 8 * x.len() as u64, [0.0; 40]);
    let counted = alone(|| {
        measure(|| {
            let mut density = linear(x.view()).log_density(&given).unwrap();
            density.evaluate(beta.as_slice().unwrap(), &mut gradient).unwrap();
        })
    });
    assert!(counted.bytes_max < bytes * 3 / 2 && counted.bytes_current < bytes as i64 / 40, "{counted:?}");
    let expected = (y.mapv(f64::from) - x.dot(&beta).mapv(|logit| 1.0 / (1.0 + (-logit).exp()))).dot(&x);
    assert!(expected.iter().zip(gradient).all(|(a, b)| (a - b).abs() < 1e-8), "{gradient:?}, not {expected}");

    x[[3, 17]] = f64::NAN;
    let error = linear(x.view()).log_density(&given).unwrap_err();
    assert!(error.to_string().contains("[3, 17]"), "{error}");
}

#[gen]
fn diffusion(x: &[f64], steps: usize) {
    let rate = sample!("rate", Normal::new(0.0, 1.0));
    let mut u = (rate * x).tanh();
    for _ in unroll(0..steps) {
        let len = u.len();
        u = u.slice(1..len - 1) + rate * (u.slice(2..) + u.slice(..len - 2));
    }
    factor!("u", -u.powi(2));
}

/// Each step triples the paths from a row to the data, and the search for linear terms must not follow them all.
#[test]
fn repeated_stencils_take_little_memory_to_compile() {
    alone(|| {
        let x: Vec<f64> = (0..4000).map(|i| f64::from(i).sin()).collect();
        let peak = measure(|| drop(diffusion(&x, 10).explain(&choices! {}).unwrap())).bytes_max;
        assert!(peak < 2000 * x.len() as u64, "{peak}");
    })
}
