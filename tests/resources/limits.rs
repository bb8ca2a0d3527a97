//! Past a limit there is an error, and the thing is not allocated. Below one, a small stack is enough.

use allocation_counter::measure;
use genjit::ndarray::{arr1, ArrayView1};
use genjit::prelude::*;
use genjit::ErrorKind::{self, Limit, Setting};
use genjit::{ad, Result};

use crate::alone;

const GIB: usize = 1 << 30;

#[track_caller]
fn assert_refused_within<T>(bytes: u64, kind: ErrorKind, words: &str, attempt: impl FnOnce() -> Result<T>) {
    let mut error = None;
    let peak = measure(|| error = attempt().err()).bytes_max;
    let error = error.expect("it is refused");
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
    assert!(peak < bytes, "{peak} bytes for {error}");
}

#[track_caller]
fn assert_refused<T>(kind: ErrorKind, words: &str, attempt: impl FnOnce() -> Result<T>) {
    assert_refused_within(1 << 20, kind, words, attempt);
}

/// Runs a test on as little stack as Rust gives a new thread.
fn on_small_stack(test: impl FnOnce() + Send) {
    let small = std::thread::Builder::new().stack_size(2 << 20);
    alone(|| std::thread::scope(|scope| small.spawn_scoped(scope, test).unwrap().join().unwrap()));
}

#[gen]
fn weighing(weight: &(dyn Fn(Real) -> Real + Sync)) {
    factor!("weight", weight(sample!("x", Flat::new())));
}

fn density(weight: impl Fn(Real) -> Real + Sync) -> Result<LogDensity> {
    weighing(&weight).log_density(&choices! {})
}

#[track_caller]
fn assert_value_and_slope(weight: impl Fn(Real) -> Real + Sync, x: f64, expected: [f64; 2]) {
    let mut slope = [0.0];
    let found = [density(weight).unwrap().evaluate(&[x], &mut slope).unwrap(), slope[0]];
    assert!(found.iter().zip(expected).all(|(a, b)| (a / b - 1.0).abs() < 1e-10), "{found:?} is not {expected:?}");
}

#[gen]
fn standard(len: usize) {
    sample!("x", Normal::new(0.0, 1.0).iid(len));
}

#[gen]
fn step(last: Real) -> Real {
    sample!("x", Normal::new(last, 1.0))
}

#[gen]
fn first() -> Real {
    sample!("x", Normal::new(0.0, 1.0))
}

/// A long array that takes no memory.
fn repeated<T>(len: usize, job: impl FnOnce(ArrayView1<f64>) -> T) -> T {
    job(arr1(&[1.0]).broadcast(len).unwrap())
}

#[test]
fn arrays_and_sites() {
    #[gen]
    fn two(len: usize) {
        sample!("a", Flat::simplex(len));
        for _ in 0..len {
            sample!("b", Normal::new(0.0, 1.0));
        }
    }
    let too_large = "passes the limit of 1073741824 elements or 16 axes";
    for shape in [&[GIB + 1][..], &[usize::MAX], &[1 << 32, 1 << 32], &[GIB, GIB, GIB, 0], &[1; 17]] {
        assert_refused(Limit, too_large, || density(|x| Real::full(shape, x)));
        assert_refused(Limit, too_large, || density(|x| sample!("z", Normal::new(x, 1.0).iid(shape))));
        assert_refused(Limit, too_large, || ad::compile(|x: Real| x, &[shape]));
    }
    assert_refused(Limit, too_large, || repeated(1 << 40, |data| density(|x| x * data)));
    let given = |data: ArrayView1<f64>| standard(1).log_density(&choices! { "x": data });
    assert_refused(Limit, "passes the limit on the size", || repeated(1 << 40, given));
    assert_refused(Limit, "`b`: with this one the sites have 1073741826 elements", || two(GIB / 2 + 1).compile());
}

#[test]
fn latents_and_dense_matrices() {
    let (wide, none) = (standard((1 << 26) + 1), choices! {});
    let too_many = "`x`: with this site there are 67108865 latent numbers";
    assert_refused(Limit, too_many, || wide.log_density(&none));
    assert_refused(Limit, too_many, || wide.optimize(&none).run());
    for sampler in [Sampler::from(Nuts::new()), RandomWalk::new(select!["x"]).into()] {
        assert_refused(Limit, too_many, || infer!(wide, sampler = sampler, draws = 1));
    }
    for len in [4097, 1 << 26] {
        let dense = Nuts::new().metric(Metric::dense());
        assert_refused(Limit, "limit of 4096", || infer!(standard(len), sampler = dense, draws = 1));
    }
    for len in [5001, 1 << 26] {
        assert_refused(Limit, "limit of 5000", || standard(len).laplace(&none).run());
    }
}

#[test]
fn stored_draws() {
    let (model, too_many) = (standard((1 << 22) - 7), "pass the limit of 4294967296 stored numbers");
    let infer = || Infer::new(&model).chains(4);
    assert_refused(Limit, "4 chains of 257 draws of 4194304 numbers", || infer().draws(257).run());
    assert_refused(Limit, "of 257 draws", || infer().draws(255).warmup(2).keep_warmup(true).run());
    assert_refused(Limit, "of 257 draws", || infer().draws(2561).thin(10).run());
    assert_refused(Limit, too_many, || infer().sampler(RandomWalk::new(select!["x"])).run());
    assert_refused(Limit, "of 7 numbers", || infer().keep([""; 0]).chains(10_000).draws(1_000_000_000).run());
    // What is really wrong is told first.
    assert_refused(ErrorKind::Address, "`xx`", || infer().given(choices! { "xx": 1.0 }).run());

    let too_many = "pass the limit of 8 GiB";
    let (small, none, rng) = (standard(3), choices! {}, &mut rand::rng());
    let compiled = small.compile().unwrap();
    assert_refused(Limit, too_many, || standard(GIB).prior_predictive(2).run());
    for count in [GIB / 2, usize::MAX] {
        assert_refused(Limit, too_many, || small.prior_predictive(count).run());
        assert_refused(Limit, too_many, || compiled.simulate_many(count, rng));
        assert_refused(Limit, too_many, || compiled.generate_many(&none, count, rng));
        assert_refused(Limit, too_many, || compiled.importance(&none, count, rng));
        let filter = ParticleFilter::builder(first(), |last, ()| step(last)).particles(count);
        assert_refused(Limit, too_many, || filter.start(&none, rng));
    }
    alone(|| assert_refused(Limit, too_many, || small.laplace(&none).draws(GIB / 2).run()));
}

#[test]
fn counts_of_zero_and_of_any_size() {
    let (model, none) = (standard(1), choices! {});
    let infer = || Infer::new(&model);
    for count in [0, usize::MAX] {
        assert_refused(Setting, "`chains` must be from 1 to 10000", || infer().chains(count).run());
        assert_refused(Setting, "`threads` must be from 1 to 10000", || infer().threads(count).run());
        assert_refused(Setting, "`thin`", || infer().thin(count).run());
        assert_refused(Setting, "`max_depth`", || infer().sampler(Nuts::new().max_depth(count)).run());
        assert_refused(Setting, "`steps`", || infer().sampler(Hmc::steps(count)).run());
        assert_refused(Setting, "`repeat`", || infer().sampler(Nuts::new().repeat(count)).run());
        assert_refused(Setting, "`draws`", || model.laplace(&none).draws(count).run());
        assert_refused(Setting, "`max_iterations`", || model.optimize(&none).max_iterations(count).run());
        assert_refused(Setting, "steps of Rk4", || density(|x| Rk4::new(count).solve(|_, y| y, x, 0.0, [1.0])));
        let solver = || Rk45::new().max_steps(count);
        assert_refused(Setting, "step limit", || density(|x| solver().solve(|_, y| y, x, 0.0, [1.0])));
    }
    assert_refused(Setting, "`warmup`", || infer().warmup(usize::MAX).run());
    assert_refused(Setting, "`draws`", || infer().draws(usize::MAX).run());
    alone(|| {
        assert_eq!(model.prior_predictive(0).run().unwrap().draws("x").unwrap().shape(), [1, 0, 1]);
        assert!(model.compile().unwrap().simulate_many(0, &mut rand::rng()).unwrap().is_empty());
    });
}

#[test]
fn loops_and_workspaces() {
    #[traced]
    fn long(mut x: Real, count: usize) -> Real {
        for _ in 0..count {
            x = x.sin();
        }
        x
    }
    let too_long = "1099511627777 iterations, which passes the limit";
    assert_refused(Limit, too_long, || density(|x| long(x, (1 << 40) + 1)));

    // The nine results take 8 GiB each.
    let powers = |x: Real| std::array::from_fn::<_, 9, _>(|k| x.powi(k as i32 + 2));
    alone(|| assert_refused_within(1 << 24, Limit, "more than 64 GiB", || ad::compile(powers, &[&[GIB]])));
}

#[test]
#[cfg(target_os = "linux")]
fn memory_that_the_machine_cannot_give_is_an_error() {
    crate::child::in_small_child("limits::memory_that_the_machine_cannot_give_is_an_error", || {
        let (small, none, rng) = (standard(3), choices! {}, &mut rand::rng());
        let filter = ParticleFilter::builder(first(), |last, ()| step(last)).particles(GIB / 4);
        let errors = [
            infer!(small, chains = 1, draws = GIB / 8).err(),
            small.prior_predictive(GIB / 4).run().err(),
            small.laplace(&none).draws(GIB / 4).run().err(),
            filter.start(&none, rng).err(),
            standard(GIB / 2).compile().unwrap().simulate(rng).err(),
            ad::compile(|x: Real| x.exp(), &[&[GIB / 2]]).err(),
            repeated(GIB / 2, |data| density(|x| x * data)).err(),
        ];
        for error in errors.map(Option::unwrap) {
            assert!(error.kind() == Limit && error.to_string().contains("allocate"), "{error}");
        }
        assert!(infer!(small, chains = 1).is_ok());
    });
}

#[test]
fn recursion_without_end_is_stopped() {
    #[gen]
    fn tower(levels: i64, is_traced: bool) -> Real {
        match levels {
            0 => sample!("x", Normal::new(0.0, 1.0)),
            _ if is_traced => sample!("up", tower(levels - 1, true)),
            _ => untraced!(tower(levels - 1, false)),
        }
    }
    #[traced]
    fn counted(x: Real, levels: i64) -> Real {
        if levels == 0 {
            x
        } else {
            counted(x, levels - 1) + x
        }
    }
    #[traced]
    fn returning(x: Real, levels: i64) -> Real {
        if levels == 0 {
            return x;
        }
        returning(x, levels - 1) + x
    }
    fn plain(x: Real, levels: i64) -> Real {
        if levels == 0 {
            x
        } else {
            plain(x + 1.0, levels - 1) + 1.0
        }
    }
    on_small_stack(|| {
        let too_deep = "models nest more than 256 deep";
        assert_refused(Limit, &format!("`up`: {too_deep}"), || tower(257, true).compile());
        assert_refused(Limit, too_deep, || tower(-1, false).compile());
        let trace = tower(256, true).compile().unwrap().simulate(&mut rand::rng()).unwrap();
        assert!(trace.scalar(&format!("{}x", "up/".repeat(256))).is_ok());

        for recursion in [counted, returning, plain] {
            assert_refused_within(1 << 25, Limit, "1 MiB of stack", || density(|x| recursion(x, -1)));
            assert_refused_within(1 << 25, Limit, "1 MiB of stack", || ad::compile(|x| recursion(x, -1), &[&[]]));
        }
        assert_value_and_slope(|x| counted(x, 500), 2.0, [1002.0, 501.0]);
    });
}

#[test]
fn a_loop_that_genjit_cannot_see_ends_at_the_limit_on_operations() {
    let endless = |x: Real| (0..u64::MAX).fold(x, |x, _| -x);
    assert_refused_within(1 << 27, Limit, "more than 200000 operations", || density(endless));
}

#[test]
fn regions_nest_up_to_their_limit() {
    /// xⁿ⁺¹, inside n branches and loops by turns.
    #[traced]
    fn power(x: Real, n: usize, trips: Int) -> Real {
        let mut y = x;
        if n % 8 == 1 {
            #[max(1)]
            for _ in 0..trips {
                y = y * power(x, n - 1, trips);
            }
        } else if n > 0 {
            y = if x > 0.0 { x * power(x, n - 1, trips) } else { x };
        }
        y
    }
    on_small_stack(|| {
        let nested = |n| move |x: Real| power(x, n, x.gt(0.0).into());
        assert_value_and_slope(nested(64), 1.25, [1.25f64.powi(65), 65.0 * 1.25f64.powi(64)]);
        assert_refused(Limit, "nest more than 64 deep", || density(nested(65)));
    });
}

#[traced]
fn sawtooth(start: Real, steps: usize) -> Real {
    let mut x = start;
    for _ in unroll(0..steps) {
        x = if x > 1.0 { x * 0.375 } else { x + start };
    }
    x
}

/// The function is homogeneous along each path, so its slope is its value over its argument.
fn assert_sawtooth(steps: usize) {
    let end = (0..steps).fold(0.3, |x, _| if x > 1.0 { x * 0.375 } else { x + 0.3 });
    assert_value_and_slope(|x| sawtooth(x, steps), 0.3, [end, end / 0.3]);
}

#[test]
fn long_chains_of_operations_need_no_deep_stack() {
    const STEPS: usize = 3000;
    on_small_stack(|| {
        assert_sawtooth(800);
        let rows = |x: Real| x * Real::linspace(0.0, 2.0, 300);
        let sum = |x: Real| (1..STEPS).fold(rows(x), |sum, _| sum + rows(x));
        assert_value_and_slope(sum, 0.5, [150.0 * STEPS as f64, 300.0 * STEPS as f64]);
    });
}

/// Its gradient keeps a number from each step.
fn sines(x: Real, steps: usize) -> Real {
    (0..steps).fold(x, |x, _| x.sin())
}

#[test]
#[ignore = "takes minutes"]
fn the_largest_models_need_no_deep_stack() {
    const STEPS: usize = 140_000;
    #[traced]
    fn in_an_arm(x: Real) -> Real {
        if x > 0.0 {
            sines(x, STEPS)
        } else {
            x
        }
    }
    on_small_stack(|| {
        let (value, slope) = (0..STEPS).fold((0.5f64, 1.0), |(x, slope), _| (x.sin(), slope * x.cos()));
        assert_value_and_slope(|x| sines(x, STEPS), 0.5, [value, slope]);
        assert_sawtooth(20_000);
        assert_refused_within(u64::MAX, Limit, "1 MiB of stack", || density(in_an_arm));
    });
}
