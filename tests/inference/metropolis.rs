//! `mh`, batches and importance sampling, against closed forms.

use genjit::prelude::*;
use genjit::ErrorKind;

use crate::common::{assert_close, assert_error, ln_normal, rng, summands, switch};

const BATCHES: usize = 50;
const BATCH_LEN: usize = 300;

/// The traces of a chain that moves each selection in turn.
fn chain<R>(model: Model<impl Fn() -> R>, start: Choices, selections: &[Selection]) -> Vec<Trace> {
    let (model, mut rng) = (model.compile().unwrap(), rng());
    let (mut trace, _) = model.generate(&start, &mut rng).unwrap();
    let sweep = |_| {
        selections.iter().for_each(|selection| trace = model.mh(&trace, selection, &mut rng).unwrap().0);
        trace.clone()
    };
    (0..(BATCHES + 1) * BATCH_LEN).map(sweep).collect::<Vec<_>>().split_off(BATCH_LEN)
}

/// The standard error comes from batch means.
#[track_caller]
fn assert_mean(chain: &[Trace], address: &str, of: impl Fn(f64) -> f64, expected: f64) {
    let mean =
        |batch: &[Trace]| batch.iter().map(|it| of(it.scalar(address).unwrap())).sum::<f64>() / batch.len() as f64;
    let found = mean(chain);
    let squares: f64 = chain.chunks(BATCH_LEN).map(|batch| (mean(batch) - found).powi(2)).sum();
    let error = (squares / (BATCHES * (BATCHES - 1)) as f64).sqrt();
    assert!(error < 0.03 && (found - expected).abs() < 4.0 * error, "{found} ± {error}, expected {expected}");
}

#[gen]
fn noisy() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(x, 1.0));
}

#[test]
fn the_prior_counts_once() {
    let chain = chain(noisy(), choices! { "y": 2.0 }, &[select!["x"]]);
    assert_mean(&chain, "x", |x| x, 1.0);
    assert_mean(&chain, "x", |x| (x - 1.0).powi(2), 0.5);
}

#[test]
fn a_rejected_proposal_leaves_the_trace_as_it_was() {
    let (model, mut rng) = (noisy().compile().unwrap(), rng());
    let (old, _) = model.generate(&choices! { "x": 1.0, "y": 2.0 }, &mut rng).unwrap();
    let steps: Vec<_> = (0..50).map(|_| model.mh(&old, &select!["x"], &mut rng).unwrap()).collect();
    assert!(steps.iter().any(|step| step.1) && steps.iter().any(|step| !step.1));
    for (new, accepted) in steps {
        assert_eq!(serde_json::to_string(&new).unwrap() != serde_json::to_string(&old).unwrap(), accepted);
        let x = new.scalar("x").unwrap();
        assert_close(new.score(), ln_normal(x, 0.0, 1.0) + ln_normal(2.0, x, 1.0));
    }
}

#[test]
fn a_choice_that_comes_and_goes() {
    assert_mean(&chain(switch(), choices! { "y": 1.5 }, &[select!["b"]]), "b", |b| b, 0.46720429071937);
}

/// Given n, y is normal with mean n and variance n + 1.
#[test]
fn a_sampled_number_of_sites() {
    let joint = [(0.0, 1.0), (1.0, 4.0), (2.0, 6.0), (3.0, 4.0), (4.0, 1.0f64)]
        .map(|(n, ways): (f64, f64)| (n, ways * ln_normal(4.0, n, (n + 1.0).sqrt()).exp()));
    let expected = joint.iter().map(|(n, p)| n * p).sum::<f64>() / joint.iter().map(|(_, p)| p).sum::<f64>();
    assert_mean(
        &chain(summands(|_| 1.0.into()), choices! { "y": 4.0 }, &[select!["n"], select!["x"]]),
        "n",
        |n| n,
        expected,
    );
}

#[gen]
fn above(a: Real) {
    sample!("b", Uniform::new(a, 3.0));
}

#[gen]
fn bounded() {
    let a = sample!("a", Uniform::new(0.0, 2.0));
    sample!("inner", above(a));
}

#[test]
fn a_nested_support_moves() {
    let chain = chain(bounded(), choices! {}, &[select!["inner"], select!["a"]]);
    assert!(chain.iter().all(|trace| trace.scalar("a").unwrap() < trace.scalar("inner/b").unwrap()));
    assert_mean(&chain, "a", |a| a, 1.0);
    assert_mean(&chain, "inner/b", |b| (b - 2.0).powi(2), 4.0 / 9.0);
}

#[gen]
fn positive_by(case: u8) {
    let s = sample!("s", Normal::new(0.0, 1.0));
    match case {
        0 => {
            sample!("scaled", Normal::new(0.0, s));
        }
        1 => factor!("root", s.sqrt() - s.abs().sqrt()),
        _ => {
            let k = sample!("k", Poisson::new(s));
            record!("picked", Real::zeros(100)[k]);
        }
    }
}

/// Each case leaves a half-normal.
#[test]
fn impossible_proposals_are_rejected() {
    for case in 0..3 {
        let chain = chain(positive_by(case), choices! { "s": 1.0 }, &[Selection::all()]);
        assert_mean(&chain, "s", |s| s, (2.0 / std::f64::consts::PI).sqrt());
    }
    let (model, mut rng) = (positive_by(0).compile().unwrap(), rng());
    let (trace, _) = model.generate(&choices! { "s": 1.0 }, &mut rng).unwrap();
    let error = (0..50).find_map(|_| model.regenerate(&trace, &select!["s"], &mut rng).err()).unwrap();
    assert_error(error, ErrorKind::Parameter, "scaled", "\"scaled\"", &["positive"]);
}

#[gen]
fn broken() {
    let count = sample!("count", Poisson::new(3.0));
    #[max(2)]
    for _ in 0..count {
        sample!("each", Normal::new(0.0, 1.0));
    }
    sample!("free", Flat::new());
}

#[test]
fn a_broken_model_is_still_an_error() {
    let (model, mut rng) = (broken().compile().unwrap(), rng());
    let (trace, _) = model.generate(&choices! { "count": 1, "free": 0.0 }, &mut rng).unwrap();
    let error = (0..50).find_map(|_| model.mh(&trace, &select!["count"], &mut rng).err()).unwrap();
    assert!(error.kind() == ErrorKind::Limit && error.to_string().contains("maximum"), "{error}");
    let error = model.mh(&trace, &select!["free"], &mut rng).unwrap_err();
    assert_error(error, ErrorKind::Unsupported, "free", "Flat::new", &["cannot be drawn"]);
}

#[test]
fn a_batch_is_what_single_calls_give() {
    let (model, given) = (summands(|_| 1.0.into()).compile().unwrap(), choices! { "y": 4.0 });
    // More than one call of the compiled code holds.
    for count in [0, 1, 4000] {
        let (mut one, mut many) = (rng(), rng());
        let (prior, weighted) = (model.simulate_many(count, &mut many), model.generate_many(&given, count, &mut many));
        let (prior, weighted) = (prior.unwrap(), weighted.unwrap());
        assert_eq!([prior.len(), weighted.len()], [count; 2]);
        for trace in prior {
            assert_close(trace.score(), model.simulate(&mut one).unwrap().score());
        }
        for (trace, weight) in weighted {
            assert_close(trace.score(), model.generate(&given, &mut one).unwrap().0.score());
            let sum = trace.get("x").map_or(0.0, |x| x.iter().filter(|x| !x.is_nan()).sum());
            assert_close(weight, ln_normal(4.0, sum, 1.0));
        }
    }
    assert_eq!(model.simulate_many(usize::MAX, &mut rng()).unwrap_err().kind(), ErrorKind::Limit);
    let error = switch().compile().unwrap().generate_many(&choices! { "m": 1.0 }, 50, &mut rng()).unwrap_err();
    assert_eq!(error.address(), Some("m"));
}

/// The weight w = N(2; x, 1) has E w = N(2; 0, √2) and E w² = N(2; 0, √1.5) / √(4π).
#[test]
fn importance_sampling_finds_the_evidence() {
    const N: usize = 20_000;
    let particles = noisy().compile().unwrap().importance(&choices! { "y": 2.0 }, N, &mut rng()).unwrap();
    let moment =
        |k: f64| ln_normal(2.0, 0.0, (1.0 + 1.0 / k).sqrt()).exp() / (k * std::f64::consts::TAU.powf(k - 1.0)).sqrt();
    let (ratio, n) = (moment(2.0) / moment(1.0).powi(2), N as f64);
    let evidence_error = ((ratio - 1.0) / n).sqrt();
    assert!((particles.log_marginal_likelihood() - moment(1.0).ln()).abs() < 4.0 * evidence_error, "{particles:?}");
    let square_error = ((moment(4.0) / moment(2.0).powi(2) - 1.0) / n).sqrt();
    let size_error = (particles.effective_size() * ratio / n).ln().abs();
    assert!(size_error < 4.0 * (2.0 * evidence_error + square_error), "{particles:?}");

    let weighted = particles.traces().iter().zip(particles.weights());
    let error = weighted.map(|(trace, w)| (w * (trace.scalar("x").unwrap() - 1.0)).powi(2)).sum::<f64>().sqrt();
    assert!((particles.mean("x").unwrap() - 1.0).abs() < 4.0 * error);
    assert_close(particles.weights().iter().sum(), 1.0);
}

#[test]
fn importance_sampling_at_extremes() {
    let model = noisy().compile().unwrap();
    let far = model.importance(&choices! { "x": 0.0, "y": 100.0 }, 7, &mut rng()).unwrap();
    assert_close(far.log_marginal_likelihood(), 2.0 * ln_normal(0.0, 0.0, 1.0) - 5000.0);
    assert_close(far.effective_size(), 7.0);
    assert_eq!(model.importance(&choices! {}, 0, &mut rng()).unwrap_err().kind(), ErrorKind::Setting);
    let error = bounded().compile().unwrap().importance(&choices! { "inner/b": -1.0 }, 9, &mut rng()).unwrap_err();
    assert!(error.to_string().contains("impossible in all 9"), "{error}");
}
