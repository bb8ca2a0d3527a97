//! Seeds, threads, warm-up and the sampler's settings: each changes only what it names.

use genjit::prelude::*;
use genjit::ErrorKind;
use ndarray::{s, Axis};

use crate::common::{assert_error, draws};

#[gen]
fn funnel() {
    let scale = sample!("scale", LogNormal::new(0.0, 0.5));
    sample!("x", Normal::new(0.0, scale).iid(3));
}

/// All that a fit holds of one chain, but for its times.
fn bits(fit: &Fit, chain: usize) -> Vec<u64> {
    let statistics = ["lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__"];
    let own = |address| fit.draws(address).unwrap().index_axis_move(Axis(0), chain);
    let values = fit.addresses().into_iter().chain(statistics).flat_map(own);
    values.chain(fit.inverse_metric(chain).unwrap().to_slice().unwrap().iter().copied()).map(f64::to_bits).collect()
}

#[test]
fn a_chain_depends_only_on_the_seed_and_its_number() {
    let model = funnel();
    let infer = || Infer::new(&model).warmup(200).draws(100).seed(7);
    let (alone, threaded) = (infer().threads(1).run().unwrap(), infer().threads(4));
    let (more, other_seed) = (infer().chains(6).threads(3), infer().seed(8).run().unwrap());
    for again in [threaded.clone().run().unwrap(), threaded.run().unwrap(), more.run().unwrap()] {
        assert!((0..4).all(|chain| bits(&again, chain) == bits(&alone, chain)));
    }
    let mut all = [draws(&alone, "scale"), draws(&other_seed, "scale")].concat();
    all.dedup();
    let moves = all.len();
    all.sort_by(f64::total_cmp);
    all.dedup();
    assert!(all.len() == moves && moves > 400, "two chains share a draw");
}

#[test]
fn a_fit_without_a_seed_gives_the_one_that_repeats_it() {
    let [first, second] = [(); 2].map(|()| infer!(funnel(), chains = 1, warmup = 30, draws = 10).unwrap());
    assert_ne!(first.seed(), second.seed());
    let again = infer!(funnel(), chains = 1, warmup = 30, draws = 10, seed = first.seed()).unwrap();
    assert_eq!(bits(&again, 0), bits(&first, 0));
}

#[test]
fn the_number_of_draws_changes_neither_the_warmup_nor_the_earlier_draws() {
    let [none, few, many] = [0, 10, 700].map(|draws| infer!(funnel(), warmup = 200, draws = draws, seed = 1).unwrap());
    assert_eq!(few.draws("x").unwrap(), many.draws("x").unwrap().slice(s![.., ..10, ..]).into_dyn());
    for fit in [none, few] {
        assert_eq!(fit.step_sizes(), many.step_sizes());
        assert_eq!(
            fit.inverse_metric(3).unwrap().to_slice().unwrap(),
            many.inverse_metric(3).unwrap().to_slice().unwrap()
        );
    }
}

#[gen]
fn scaled(sd: f64) {
    sample!("x", Normal::new(0.0, sd).iid(2));
}

#[test]
fn every_short_warmup_keeps_the_step_size_that_it_adapted() {
    let by_default = (0..=20).map(|warmup| (warmup, Metric::fisher()));
    for (warmup, metric) in by_default.chain([(20, Metric::diagonal())]) {
        let sampler = Nuts::new().metric(metric);
        let fit = infer!(scaled(1e-4), sampler = sampler, chains = 2, warmup = warmup, draws = 5, seed = 1).unwrap();
        for (chain, (used, step)) in draws(&fit, "stepsize__").chunks(5).zip(fit.step_sizes()).enumerate() {
            // Whether it is diagonal or dense, these are the variances.
            let metric = fit.inverse_metric(chain).unwrap().to_slice().map(|all| [all[0], all[all.len() - 1]]).unwrap();
            assert!(metric.iter().all(|&variance| variance > 0.0 && variance.is_finite()));
            assert_eq!(metric == [1.0, 1.0], warmup < 20);
            // A reset to 1 would be some thousand times the posterior's scale.
            let stride = step * metric[0].sqrt();
            assert!(stride > 0.0 && stride < 1e-2 && used == [step; 5], "{warmup}: {step}, {used:?}, {metric:?}");
        }
    }
}

#[test]
fn a_given_step_size_is_used_throughout() {
    for warmup in [0, 1, 200] {
        let fit =
            infer!(funnel(), sampler = Nuts::new().step_size(0.01), warmup = warmup, draws = 5, seed = 1).unwrap();
        assert_eq!((draws(&fit, "stepsize__"), fit.step_sizes()), (vec![0.01; 20], vec![0.01; 4]));
    }
}

#[test]
fn a_higher_target_takes_shorter_steps_that_are_accepted_more() {
    let [low, high] = [0.6, 0.95].map(|target| {
        let fit = infer!(scaled(3.0), sampler = Nuts::new().target_accept(target), seed = 1).unwrap();
        (fit.step_sizes(), fit.draws("accept_stat__").unwrap().mean().unwrap())
    });
    assert!(high.0.iter().all(|short| low.0.iter().all(|long| short < long)), "{low:?}, {high:?}");
    assert!((0.55..0.85).contains(&low.1) && (0.93..0.99).contains(&high.1), "{low:?}, {high:?}");
}

#[test]
fn trajectories_stop_at_the_maximum_depth() {
    for depth in [1, 5] {
        let sampler = Nuts::new().max_depth(depth).step_size(1e-6);
        let fit = infer!(scaled(1.0), sampler = sampler, warmup = 0, draws = 10, seed = 1).unwrap();
        assert_eq!(draws(&fit, "treedepth__"), [depth as f64; 40]);
        assert_eq!((fit.max_depth_hits(), fit.leapfrogs()), (40, 40 * ((1 << depth) - 1)));
    }
    let deepest = infer!(scaled(1.0), sampler = Nuts::new().max_depth(30), draws = 10, seed = 1).unwrap();
    assert_eq!(deepest.max_depth_hits(), 0);
}

#[test]
fn settings_out_of_range_are_refused() {
    let model = funnel();
    let infer = || Infer::new(&model); // the line that is named
    let nuts = |sampler: Nuts| infer().sampler(sampler);
    for (infer, says) in [
        (infer().chains(0), ["`chains`", "is 0"]),
        (infer().chains(10_001), ["`chains`", "is 10001"]),
        (infer().threads(0), ["`threads`", "is 0"]),
        (infer().warmup(usize::MAX), ["`warmup`", "1000000000"]),
        (infer().draws(1_000_000_001), ["`draws`", "is 1000000001"]),
        (nuts(Nuts::new().target_accept(1.0)), ["`target_accept`", "is 1.0"]),
        (nuts(Nuts::new().target_accept(f64::NAN)), ["`target_accept`", "is NaN"]),
        (nuts(Nuts::new().max_depth(0)), ["`max_depth`", "is 0"]),
        (nuts(Nuts::new().max_depth(31)), ["`max_depth`", "is 31"]),
        (infer().thin(0), ["`thin`", "is 0"]),
        (infer().checkpoint_every(0), ["`checkpoint_every`", "is 0"]),
        (infer().checkpoint_every(5), ["`checkpoint_every`", "needs a folder"]),
        (infer().checkpoint("a").resume("b"), ["`checkpoint` or `resume`", "not both"]),
        (infer().sampler(Hmc::steps(0)), ["`steps`", "is 0"]),
        (infer().sampler(Hmc::trajectory_length(f64::NAN)), ["`trajectory_length`", "is NaN"]),
        (infer().sampler(Hmc::trajectory_length(1.0).max_steps(0)), ["`max_steps`", "is 0"]),
        (infer().sampler(Hmc::steps(1).gamma(0.0)), ["`gamma`", "is 0.0"]),
        (nuts(Nuts::new().kappa(1.5)), ["`kappa`", "is 1.5"]),
        (nuts(Nuts::new().t0(-1.0)), ["`t0`", "is -1.0"]),
        (nuts(Nuts::new().max_energy_error(f64::INFINITY)), ["`max_energy_error`", "is inf"]),
        (nuts(Nuts::new().windows(500, 500, 1)), ["`warmup`, which is 1000", "is [500, 500, 1]"]),
        (nuts(Nuts::new().windows(usize::MAX, 1, 1)), ["`windows`", "`warmup`"]),
        (nuts(Nuts::new().step_size(0.0)), ["`step_size`", "is 0.0"]),
        (nuts(Nuts::new().step_size(f64::INFINITY)), ["`step_size`", "is inf"]),
    ] {
        assert_error(infer.run().unwrap_err(), ErrorKind::Setting, None, "// the line that is named", &says);
    }
    let too_much = infer().draws(1_000_000_000).run().unwrap_err();
    assert_error(too_much, ErrorKind::Limit, None, "// the line that is named", &["1000000000 draws", "limit"]);
}
