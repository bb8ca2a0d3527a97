//! Faults that must be found however a run begins.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use genjit::prelude::*;
use genjit::{ErrorKind, Progress};

use crate::common::{assert_error, rng};

#[gen]
fn readings() {
    let mu = sample!("mu", Normal::new(0.0, 1.0));
    sample!("y", Normal::new(mu, 1.0).iid(3));
}

#[test]
fn an_unmarked_gap_is_found_before_any_chain_begins() {
    let (model, reports) = (readings(), AtomicUsize::new(0));
    let run = |given: Choices| {
        let listener = |_: &Progress| {
            reports.fetch_add(1, SeqCst);
        };
        Infer::new(&model).given(given).chains(1).warmup(0).draws(1).seed(1).on_progress(listener).run()
    };
    let y = [1.0, f64::NAN, 4.0];
    assert_error(run(choices! { "y": y }).unwrap_err(), ErrorKind::Data, "y[1]", "sample!(\"y", &["NaN"]);
    assert_eq!(reports.load(SeqCst), 0);
    run(choices! { "y": Missing::dropped(y) }).unwrap();
    assert!(reports.load(SeqCst) > 0);
}

#[gen]
fn heights() -> Real {
    sample!("height", Normal::new(sample!("mu", Normal::new(0.0, 1.0)), 1.0))
}

#[test]
fn a_misspelt_address_is_refused_in_a_saved_run_a_series_a_start_and_a_selection() {
    let (model, given, misspelt) = (heights(), choices! { "height": 1.0 }, choices! { "hieght": 1.0 });
    let infer = || Infer::new(&model).chains(1).warmup(100).draws(100).seed(1);
    let [saved, empty] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let fit = infer().given(&given).checkpoint(saved.path()).run().unwrap();
    let mut filter = ParticleFilter::builder(heights(), |_, ()| heights()).start(&given, &mut rng()).unwrap();
    let errors = [
        infer().given(&misspelt).checkpoint(empty.path()).run_until(10).err(),
        infer().given(&misspelt).resume(saved.path()).run().err(),
        filter.run([((), &given), ((), &misspelt)], &mut rng()).err(),
        model.optimize(&given).start(&misspelt).run().err(),
        model.laplace(&given).start(&misspelt).run().err(),
        model.loo_of(&fit, &given, &select!["height", "hieght"]).err(),
    ];
    for error in errors.map(Option::unwrap) {
        assert_eq!((error.kind(), error.address()), (ErrorKind::Address, Some("hieght")), "{error}");
    }
}

#[gen]
fn one_sided() {
    let x = sample!("x", Normal::new(0.0, 1.0));
    if x > 0.0 {
        sample!("z", Normal::new(0.0, 1.0));
    }
}

#[test]
fn a_choice_on_one_side_only_is_refused_from_a_given_start_on_either_side() {
    for start in [choices! { "x": -1.0 }, choices! { "x": 1.0, "z": 0.0 }] {
        for sampler in [Sampler::from(Nuts::new()), Hmc::steps(1).into()] {
            let error = infer!(one_sided(), sampler = sampler, start = &start, seed = 1).unwrap_err();
            assert_error(error, ErrorKind::Unsupported, "z", "sample!(\"z", &["depends on the latent `x`"]);
        }
    }
}
