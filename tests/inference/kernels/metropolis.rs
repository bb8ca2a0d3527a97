//! Each kernel by itself, on fixed structure.

use genjit::prelude::*;

use super::{assert_mean, fit, noisy};
use crate::common::{assert_moments, beta};

/// It leans one way, so a wrong ratio shows.
#[gen]
fn drift(current: Current, lean: &[f64]) {
    sample!("x", Normal::new(0.5 * current.real("x") + lean[0] * current.real("y"), 0.9));
}

#[test]
fn every_kernel_counts_the_prior_once() {
    let (x, lean) = (|| select!["x"], vec![0.5]);
    let samplers: [Sampler; 8] = [
        Resimulate::new(x()).into(),
        Resimulate::new(x()).sweep().into(),
        RandomWalk::new(x()).into(),
        RandomWalk::new(x()).scale(0.8).sweep().into(),
        Propose::new(|current| drift(current, &lean)).into(),
        Nuts::new().on(x()).into(),
        Hmc::trajectory_length(1.2).on(Selection::all()).into(),
        Sampler::sequence([Nuts::new().into()]),
    ];
    for sampler in samplers {
        assert_moments(&fit(&noisy(), choices! { "y": 2.0 }, sampler).summary(), "x", (1.0, 0.5));
    }
}

#[gen]
fn bounded() {
    let a = sample!("a", Uniform::new(0.0, 2.0));
    sample!("b", Uniform::new(a, 3.0));
    sample!("g", Gamma::new(3.0, 2.0));
    sample!("p", Dirichlet::new([1.0, 2.0, 3.0]).iid(2));
}

#[test]
fn supports_and_their_jacobians_count_whether_moved_together_or_apart() {
    let others = || !select!["a"];
    let samplers = [
        RandomWalk::new(Selection::all()).repeat(10),
        RandomWalk::new(Selection::all()).sweep().into(),
        Resimulate::new(Selection::all()).sweep().into(),
        Nuts::new().on(select!["a"]).then(Nuts::new().on(others())),
        RandomWalk::new(select!["a", "p[0]"]).repeat(3).then(Nuts::new().on(!select!["a", "p[0]"])),
    ];
    for sampler in samplers {
        let summary = fit(&bounded(), choices! {}, sampler).summary();
        for (address, moments) in [("a", (1.0, 1.0 / 3.0)), ("b", (2.0, 4.0 / 9.0)), ("g", (1.5, 0.75))] {
            assert_moments(&summary, address, moments);
        }
        assert_moments(&summary, "p[0,0]", beta(1.0, 5.0));
        assert_moments(&summary, "p[1,2]", beta(3.0, 3.0));
    }
}

#[gen]
fn tilted(concentration: f64) {
    let direction = sample!("direction", UniformSphere::new(3));
    factor!("tilt", concentration * direction[0]);
}

#[test]
fn a_direction_gets_a_fresh_length_for_each_move() {
    // The first coordinate of a von Mises–Fisher variate in three dimensions.
    let (kappa, all) = (3.0f64, Selection::all);
    let mean = 1.0 / kappa.tanh() - 1.0 / kappa;
    for sampler in [Sampler::from(RandomWalk::new(all())), Hmc::steps(2).on(all()).into()] {
        let summary = fit(&tilted(kappa), choices! {}, sampler).summary();
        assert_moments(&summary, "direction[0]", (mean, 1.0 - 2.0 * mean / kappa - mean * mean));
    }
}

#[gen]
fn thinned() {
    let total = sample!("total", Poisson::new(20.0));
    sample!("seen", Binomial::new(total, 0.25));
}

#[test]
fn an_integer_walks_up_to_the_edge_of_what_is_possible() {
    for walk in [RandomWalk::new(select!["total"]), RandomWalk::new(select!["total"]).sweep()] {
        // Those that are not seen are Poisson with rate 15.
        assert_moments(&fit(&thinned(), choices! { "seen": 9 }, walk).summary(), "total", (24.0, 15.0));
    }
}

#[gen]
fn scales() {
    sample!("x", Normal::new(0.0, &[1e-3, 1.0, 1e3][..]));
    sample!("w", Normal::new(0.0, 50.0).iid(6));
}

#[test]
fn warm_up_tunes_a_walk_to_its_best_acceptance() {
    let fit = fit(&scales(), choices! {}, RandomWalk::new(select!["x"]).sweep().then(RandomWalk::new(select!["w"])));
    let [(swept, one), (joint, many)] = fit.acceptance_rates()[..] else { panic!("{:?}", fit.acceptance_rates()) };
    assert_eq!([swept, joint], ["RandomWalk on x", "RandomWalk on w"]);
    assert!((one - 0.44).abs() < 0.04 && (many - 0.234).abs() < 0.04, "{one} and {many}");
    assert_moments(&fit.summary(), "x[0]", (0.0, 1e-6));
    assert_moments(&fit.summary(), "x[2]", (0.0, 1e6));
}

#[gen]
fn overshoot(current: Current) {
    sample!("rate", Normal::new(current.real("rate"), 2.0));
}

#[gen]
fn waiting() {
    sample!("rate", Exponential::new(1.0));
}

#[test]
fn a_proposal_outside_the_support_is_rejected() {
    assert_moments(&fit(&waiting(), choices! {}, Propose::new(overshoot)).summary(), "rate", (1.0, 1.0));
}

#[gen]
fn chained(n: usize) {
    let mut previous = 0.0;
    for _ in 0..n {
        previous = sample!("x", Normal::new(previous, 1.0));
    }
    record!("above", previous > 3.0);
}

#[test]
fn observed_elements_of_a_moved_site_stay() {
    let all = Selection::all;
    for sampler in [
        Sampler::from(Resimulate::new(all()).sweep()),
        RandomWalk::new(all()).sweep().into(),
        Nuts::new().on(all()).into(),
    ] {
        // A Brownian bridge up to the observation, and a free walk after it.
        let summary = fit(&chained(12), choices! { "x[3]": 2.0, "x[9]": 3.0 }, sampler).summary();
        for (address, moments) in [("x[1]", (1.0, 1.0)), ("x[6]", (2.5, 1.5)), ("x[11]", (3.0, 2.0))] {
            assert_moments(&summary, address, moments);
        }
        assert_mean(&summary, "above", 0.5);
        assert!(summary.get("x[3]").is_err());
    }
}
