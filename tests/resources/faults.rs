//! Panics in users' code, handles that stray, and fits on many threads. None may spoil a result, or a later fit.

use std::panic::catch_unwind;
use std::sync::{mpsc, Mutex};
use std::time::Duration;

use genjit::dist::{Custom, Randomness, Values};
use genjit::ndarray::{ArrayD, Axis};
use genjit::prelude::*;
use genjit::{ad, ErrorKind, Phase, Progress, Result};
use rayon::prelude::*;

use crate::alone;

const STRAY: &str = "used outside the model or thread that made it";

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, words: &str) {
    let error = outcome.err().expect("it fails");
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(words), "{error}");
    assert_eq!(error.location().map(|at| at.file()), Some(file!()), "{error}");
}

/// A nested model in a loop, and an index: what is left over from an earlier trace would show in its addresses or draws.
#[gen]
fn healthy() {
    let mu = sample!("mu", Normal::new(0.0, 1.0).iid(2));
    for k in 0..2 {
        sample!("group", calling(&|x| x + mu[k]));
    }
}

type Hook<'a> = &'a (dyn Fn(Real) -> Real + Sync);

#[gen]
fn calling(hook: Hook<'_>) -> Real {
    record!("y", hook(sample!("x", Normal::new(0.0, 1.0))))
}

fn infer<F: Fn() -> R, R>(model: &Model<F>) -> Infer<'_, F> {
    Infer::new(model).chains(3).warmup(30).draws(20).seed(1).progress(false)
}

fn healthy_draws() -> ArrayD<f64> {
    infer(&healthy()).chains(1).run().unwrap().draws("group/y").unwrap()
}

fn broken(_: Real) -> Real {
    panic!("out of order")
}

#[gen]
fn enclosing(place: usize, hook: Hook<'_>) {
    let mut x = sample!("x", Normal::new(0.0, 1.0));
    match place {
        0 => x = hook(x),
        1 => {
            for _ in 0..3 {
                x = hook(x);
            }
        }
        2 => {
            while x < 1.0 {
                x = hook(x);
            }
        }
        3 => x = if x > 0.0 { x } else { hook(x) },
        4 => {
            for _ in unroll(0..2) {
                x = sample!("inner", calling(hook));
            }
        }
        5 => x = untraced!(calling(hook)),
        6 => x = ad::gradient(hook, x),
        7 => x = parallel(0..4).sum(|_| hook(x)),
        _ => x = Rk45::new().solve(|_, y| hook(y), x, 0.0, [1.0]),
    }
    record!("end", x);
}

/// A distribution whose method of this name panics.
#[derive(Clone)]
struct Brittle(&'static str);

impl Brittle {
    fn enter(&self, method: &str) {
        assert!(self.0 != method, "out of order");
    }
}

impl Custom for Brittle {
    type Value = Real;

    fn support(&self) -> Values {
        self.enter("support");
        Values::Positive
    }

    fn check(&self) {
        self.enter("check");
    }

    fn log_density(&self, x: Real) -> Real {
        self.enter("log_density");
        -x
    }

    fn draw(&self, _: Randomness) -> Option<Real> {
        self.enter("draw");
        None
    }
}

#[test]
fn a_panic_while_tracing_is_an_error_and_the_thread_goes_on() {
    #[gen]
    fn brittle(method: &'static str) {
        sample!("x", Brittle(method));
    }
    #[gen]
    fn proposal(current: Current) {
        sample!("x", Normal::new(broken(current.real("x")), 1.0));
    }
    alone(|| {
        let (before, panicked) = (healthy_draws(), "panicked on or after this line: out of order");
        let check = |outcome: Result<()>| {
            assert_fails(outcome, panicked);
            assert_eq!(healthy_draws(), before);
        };
        (0..9).for_each(|place| check(infer(&enclosing(place, &broken)).run().map(drop)));
        for method in ["support", "check", "log_density", "draw"] {
            check(infer(&brittle(method)).run().map(drop));
        }
        check(infer(&calling(&|x| x)).sampler(Propose::new(proposal)).run().map(drop));
        check(ad::compile(broken, &[&[]]).map(drop));

        let rng = &mut rand::rng();
        let filter = ParticleFilter::builder(calling(&|x| x), |_, ()| calling(&broken));
        check(filter.start(&choices! {}, rng).unwrap().step((), &choices! {}, rng));
    });
}

#[test]
fn a_panic_that_the_model_catches_leaves_no_half_made_region_and_no_prefix() {
    #[gen]
    fn careful(place: usize) {
        _ = catch_unwind(|| sample!("tried", enclosing(place, &broken)));
        sample!("after", Normal::new(0.0, 1.0));
    }
    let graph = careful(0).compile().unwrap().graph();
    assert_eq!(graph.sites().iter().map(|site| site.address()).collect::<Vec<_>>(), ["tried/x", "after"]);
    for place in [1, 2, 3, 6, 7] {
        assert_fails(careful(place).compile(), "half made");
    }
}

#[test]
fn a_listener_that_panics_fails_its_chain_and_loses_no_draw() {
    alone(|| {
        let model = healthy();
        let whole = infer(&model).run().unwrap().draws("mu").unwrap();
        for threads in [1, 3] {
            let listener = |now: &Progress| assert!(now.chain() != 1 || now.phase() == Phase::Warmup, "out of order");
            let error = infer(&model).threads(threads).on_progress(listener).run().unwrap_err();
            let words = "listener panicked: out of order; this ended chain 2, and 1 of 3 chains failed";
            assert!(error.kind() == ErrorKind::Custom && error.to_string().contains(words), "{error}");
            assert_eq!(error.partial_fit().unwrap().draws("mu").unwrap(), whole.select(Axis(0), &[0, 2]));
        }
        let at_the_end = |now: &Progress| assert_ne!(now.phase(), Phase::Finished);
        let error = infer(&model).on_progress(at_the_end).run().unwrap_err();
        assert_eq!(error.partial_fit().unwrap().draws("mu").unwrap(), whole);
    });
}

/// What `make` gave in a trace that has ended.
fn stale(make: impl Fn(Real) -> Real + Sync) -> Real {
    let kept = Mutex::new(None);
    calling(&|x| *kept.lock().unwrap().insert(make(x))).compile().unwrap();
    kept.into_inner().unwrap().unwrap()
}

#[test]
fn a_handle_of_an_earlier_trace_is_refused() {
    let old = stale(|x| Real::full(3, x));
    let uses: [Hook; 6] =
        [&|x| x + old, &|_| old, &|_| old[0], &|_| old.sum(), &|x| x * old.len(), &|x| Real::full(old.shape(), x)];
    uses.into_iter().for_each(|hook| assert_fails(calling(hook).compile(), STRAY));
    assert_fails(ad::compile(|x: Real| x + old, &[&[]]), STRAY);

    // Outside any trace, an operation gives a handle that no trace takes, and a length has no way to be an error.
    let outside = old + Real::from(1.0);
    assert_fails(calling(&|x| x + outside).compile(), STRAY);
    assert_fails(calling(&|x| x * outside.len()).compile(), STRAY);
    assert!(catch_unwind(|| old.len()).unwrap_err().downcast_ref::<String>().unwrap().contains(STRAY));
}

/// The names of indexed values recur, and the later traces here have a value of the same number.
#[test]
fn an_element_of_an_earlier_trace_is_refused_however_long_ago_that_was() {
    let old = stale(|x| Real::full(3, x)[1]);
    for _ in 0..300 {
        let hook = |x: Real| (0..30).fold(x, |x, _| x.exp()).broadcast_to(2)[0] + old;
        assert_fails(calling(&hook).compile(), STRAY);
    }
}

#[test]
fn a_handle_of_an_enclosing_trace_is_refused() {
    let hook = |outer: Real| {
        assert_fails(calling(&|x| x + outer).compile(), STRAY);
        outer
    };
    assert!(calling(&hook).compile().is_ok());
}

#[test]
fn a_handle_is_refused_outside_its_loop_or_branch() {
    #[gen]
    fn leaking(place: usize) {
        let kept = Mutex::new(None);
        sample!("inner", enclosing(place, &|x| *kept.lock().unwrap().insert(x.exp())));
        record!("leaked", kept.into_inner().unwrap().unwrap());
    }
    assert!(leaking(0).compile().is_ok());
    for place in [1, 2, 3, 6, 7, 8] {
        assert_fails(leaking(place).compile(), "outside the loop or branch that made it");
    }
}

#[test]
fn a_handle_is_refused_on_another_thread() {
    fn elsewhere<T: Send>(job: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| scope.spawn(job).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
    assert_fails(calling(&|x| elsewhere(|| x.exp())).compile(), STRAY);
    assert_fails(calling(&|x| x * elsewhere(|| x.len())).compile(), STRAY);
    let in_its_own_trace = |outer: Real| {
        elsewhere(|| assert_fails(calling(&|x| x + outer).compile(), STRAY));
        outer
    };
    assert!(calling(&in_its_own_trace).compile().is_ok());
}

#[gen]
fn summed(rows: usize) {
    let x = sample!("x", Normal::new(0.0, 1.0));
    factor!("rows", parallel(0..rows).sum(|row| -1e-4 * (x * row).sin().powi(2)));
}

/// Some of these fits share their code. Each has chains on threads, and a loop on rayon's.
fn numbered_fit(number: usize) -> ArrayD<f64> {
    let model = summed(2000 + 100 * (number % 3));
    infer(&model).sampler(Hmc::steps(2)).threads(3).seed(number as u64).run().unwrap().draws("x").unwrap()
}

#[test]
fn fits_at_once_are_those_made_one_at_a_time() {
    const FITS: usize = 6;
    // In a process of its own nothing is compiled yet, and rayon's global pool can be made small.
    crate::child::in_child("faults::fits_at_once_are_those_made_one_at_a_time", &[], |_| {
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            rayon::ThreadPoolBuilder::new().num_threads(2).build_global().unwrap();
            let threads: Vec<_> = (0..FITS).map(|number| std::thread::spawn(move || numbered_fit(number))).collect();
            let on_threads: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
            let in_pool = || (0..FITS).into_par_iter().map(numbered_fit).collect::<Vec<_>>();
            let lone_worker = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
            sender.send([on_threads, in_pool(), lone_worker.install(in_pool)]).unwrap();
        });
        // The wait only turns a deadlock into a failure.
        let all = receiver.recv_timeout(Duration::from_secs(300)).expect("the fits end");
        let one_at_a_time: Vec<_> = (0..FITS).map(numbered_fit).collect();
        assert!(all.iter().all(|fits| *fits == one_at_a_time) && one_at_a_time[0] != one_at_a_time[3]);
    });
}

#[gen]
fn in_parallel(y: &[f64]) {
    let mu = sample!("mu", Flat::new());
    factor!("y", parallel(0..y.len()).sum(|i| -(y[i] * mu).exp()));
}

#[test]
fn a_parallel_loop_runs_where_no_thread_can_start() {
    crate::child::in_child("faults::a_parallel_loop_runs_where_no_thread_can_start", &[], |_| {
        let refuse = |_| Err(std::io::ErrorKind::WouldBlock.into());
        rayon::ThreadPoolBuilder::new().spawn_handler(refuse).build_global().unwrap_err();
        let (y, mut slope) = (vec![2.0; 100_000], [0.0]);
        let value = in_parallel(&y).log_density(&choices! {}).unwrap().evaluate(&[0.0], &mut slope).unwrap();
        assert_eq!((value, slope), (-1e5, [-2e5]));
    });
}

#[test]
fn a_distribution_can_be_made_outside_a_model_but_not_brought_into_one() {
    let unit = [[1.0, 0.0], [0.0, 1.0]];
    let _ = (MultiStudentT::new(3.0, [0.0; 2], unit), Wishart::new(3.0, unit), InvWishart::cholesky(3.0, unit));
    let _ =
        (Multinomial::new(3, [0.5; 2]), DirichletMultinomial::new(3, [0.5; 2]), OrderedLogistic::new(0.0, [0.0, 1.0]));
    let _ =
        (Categorical::logit([0.0; 2]), Lkj::new(2, 1.0), ZeroSumNormal::new(1.0, 3), GaussianRandomWalk::new(1.0, 3));
    let _ = Mixture::new([0.5; 2], [Normal::new(0.0, 1.0), Normal::new(1.0, 1.0)]).iid(3);
    let _ = Normal::new([0.0; 2], 1.0).truncate(0.0, 1.0).ordered();
    let _ =
        (Poisson::new(1.0).zero_inflated(0.5), Poisson::new(1.0).hurdle(0.5), Normal::new(0.0, 1.0).censor(0.0, 1.0));
    let _ = HiddenMarkov::new([0.5; 2], unit, [Normal::new(0.0, 1.0), Normal::new(1.0, 1.0)], 5);

    #[gen]
    fn with(prior: &MultiNormal) {
        sample!("x", *prior);
    }
    alone(|| assert_fails(with(&MultiNormal::new([0.0; 2], unit)).compile(), "outside"));
}
