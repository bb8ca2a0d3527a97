//! Kernels that act on traces.

use genjit::prelude::*;
use genjit::ErrorKind;

use super::noisy;
use crate::common::{assert_close, rng};

#[gen]
fn shifted() -> Real {
    let k = sample!("k", Poisson::new(3.0));
    let x = sample!("x", Normal::new(k, 1.0).iid(2));
    sample!("y", Normal::new(x.sum(), 1.0));
    record!("twice", 2.0 * x[0])
}

#[test]
fn a_gradient_move_holds_the_rest_of_a_trace_fixed() {
    let (model, mut rng) = (shifted().compile().unwrap(), rng());
    let nuts = Nuts::new().on(select!["x[0]"]).step_size(0.4);
    for sampler in [Sampler::from(nuts), Hmc::steps(3).on(select!["x[0]"]).step_size(0.37).into()] {
        let kernel = model.kernel(sampler).unwrap();
        // One kernel serves any values. Given the others, x[0] is N((k + y − x[1]) / 2, 1/2).
        for (k, mean) in [(1, 2.0), (5, 4.0)] {
            let mut trace = model.generate(&choices! { "k": k, "x[1]": 0.5, "y": 3.5 }, &mut rng).unwrap().0;
            let mut sums = ndarray::Array2::zeros((40, 2));
            for step in 0..4000 {
                let outcome;
                (trace, outcome) = kernel.apply(&trace, &mut rng).unwrap();
                assert!(outcome.leapfrogs() > 0 && outcome.acceptance() > 0.0 && !outcome.diverged());
                let deviation = trace.scalar("x[0]").unwrap() - mean;
                sums[[step / 100, 0]] += deviation / 100.0;
                sums[[step / 100, 1]] += (deviation * deviation - 0.5) / 100.0;
            }
            for batches in sums.columns() {
                let error = batches.std(1.0) / 40f64.sqrt();
                assert!(error < 0.03 && batches.mean().unwrap().abs() < 5.0 * error, "{batches}");
            }
            assert_eq!(["k", "x[1]", "y"].map(|it| trace.scalar(it).unwrap()), [f64::from(k), 0.5, 3.5]);
            assert_close(trace.score(), model.assess(&trace.choices()).unwrap());
            assert_close(trace.scalar("twice").unwrap(), 2.0 * trace.scalar("x[0]").unwrap());
            assert_close(trace.return_value().unwrap()[0][[]], trace.scalar("twice").unwrap());
        }
    }
}

#[test]
fn nothing_is_left_to_tuning_and_the_trace_must_be_of_the_model() {
    let model = shifted().compile().unwrap();
    for (sampler, says) in [
        (Sampler::from(Nuts::new().step_size(0.1)), "`on` must be given"),
        (Nuts::new().on(select!["x"]).into(), "`step_size` must be given"),
        (RandomWalk::new(select!["x"]).into(), "`scale` must be given"),
    ] {
        let error = model.kernel(sampler).unwrap_err();
        assert!(error.kind() == ErrorKind::Setting && error.to_string().contains(says), "{error}");
    }
    let foreign = noisy().compile().unwrap().simulate(&mut rng()).unwrap();
    let error = model.kernel(Resimulate::new(select!["k"])).unwrap().apply(&foreign, &mut rng()).unwrap_err();
    assert!(error.to_string().contains("another model"), "{error}");
}

#[gen]
fn ceiling() {
    sample!("y", Uniform::new(0.0, sample!("top", Exponential::new(1.0))));
}

#[test]
fn a_kernel_leaves_an_impossible_trace_as_mh_does() {
    let (model, mut rng) = (ceiling().compile().unwrap(), rng());
    let (start, weight) = model.generate(&choices! { "top": 0.5, "y": 1.0 }, &mut rng).unwrap();
    assert_eq!(weight, f64::NEG_INFINITY);
    let (redraw, walk) = (Resimulate::new(select!["top"]), RandomWalk::new(select!["top"]).scale(1.0));
    for sampler in [Sampler::from(redraw.clone()), redraw.sweep().into(), walk.into()] {
        let (trace, _) = model.kernel(sampler.repeat(100)).unwrap().apply(&start, &mut rng).unwrap();
        assert!(trace.scalar("top").unwrap() > 1.0 && trace.score().is_finite(), "{trace}");
    }
}
