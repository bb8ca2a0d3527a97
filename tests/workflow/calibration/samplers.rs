//! Every kind of inference, on models whose supports are plain.

use genjit::analysis::{Inferred, Simulation};
use genjit::ndarray::arr2;
use genjit::prelude::*;

use super::{assert_kernel_passes, assert_passes, chain, changing, noisy, rng, study, Size};

cases! {
    nuts: 200, 20;
    nuts_fisher_diagonal: 200;
    nuts_low_rank: 200;
    nuts_stan_diagonal: 200;
    nuts_stan_dense: 200;
    nuts_identity: 200;
    nuts_given_metric_and_step: 200;
    nuts_given_metric_adapted: 200;
    nuts_four_chains: 200;
    hmc_steps: 200;
    hmc_length: 200;
    random_walk: 200;
    resimulate: 200;
    propose: 200;
    gibbs_with_nuts: 200;
    changing_structure: 200;
    mixed_kernels: 400, 20;
    jumps_on_traces: 400, 20;
    mh_by_hand: 200, 20;
    importance: 400, 20;
    particle_filter: 200, 20;
    particle_filter_with_proposal: 200;
    laplace: 200, 20;
}

/// The intercept and the slope are correlated, and the scale is skewed.
#[gen]
fn line() {
    let (a, b) = (sample!("a", Normal::new(0.0, 2.0)), sample!("b", Normal::new(0.0, 1.0)));
    let sigma = sample!("sigma", Gamma::new(6.0, 6.0));
    sample!("y", Normal::new(a + b * Real::from(&[1.0, 1.5, 2.0, 2.5, 3.0][..]), sigma));
}

#[track_caller]
fn on_line<'s>(sampler: impl Into<Sampler<'s>>, size: Size) {
    assert_passes(study(&line(), select!["y"], size).sampler(sampler).warmup(400).run());
}

fn nuts(size: Size) {
    assert_passes(study(&line(), select!["y"], size).run());
}

fn nuts_fisher_diagonal(size: Size) {
    on_line(Nuts::new().metric(Metric::fisher_diagonal()), size);
}

/// Too many dimensions for a dense correction, and one direction far narrower than the rest.
#[gen]
fn needle() {
    let z = sample!("z", Normal::new(0.0, 1.0).iid(70));
    record!("squares", (z * z).sum());
    sample!("y", Normal::new(z.sum(), 0.2));
}

fn nuts_low_rank(size: Size) {
    let cost = |metric| {
        let fit = infer!(needle(), given = { "y": 1.0 }, sampler = Nuts::new().metric(metric), chains = 1, seed = 1);
        fit.unwrap().leapfrogs()
    };
    assert!(2 * cost(Metric::fisher()) < cost(Metric::fisher_diagonal()), "the correction is not used");
    assert_passes(study(&needle(), select!["y"], size).run());
}

fn nuts_stan_diagonal(size: Size) {
    on_line(Nuts::new().metric(Metric::diagonal()), size);
}

fn nuts_stan_dense(size: Size) {
    on_line(Nuts::new().metric(Metric::dense()), size);
}

fn nuts_identity(size: Size) {
    on_line(Nuts::new().metric(Metric::identity()).max_depth(3), size);
}

/// A fixed step diverges at once from a random start with large residuals and a small scale, and that chain never moves.
fn nuts_given_metric_and_step(size: Size) {
    let metric = Metric::from_inverse(&arr2(&[[1.0, -0.4, 0.0], [-0.4, 0.25, 0.0], [0.0, 0.0, 0.1]]));
    let (model, sampler) = (line(), Nuts::new().metric(metric).step_size(0.3));
    let start = choices! { "a": 0.0, "b": 0.0, "sigma": 3.0 };
    let infer = Infer::new(&model).sampler(sampler).start(start).chains(1).warmup(400).progress(false);
    let run = |it: &Simulation| infer.clone().given(it.given().clone()).draws(it.draws()).seed(it.seed()).run();
    assert_passes(study(&model, select!["y"], size).run_with(run));
}

fn nuts_given_metric_adapted(size: Size) {
    on_line(Nuts::new().metric(Metric::from_inverse_diagonal(&[1.0, 0.2, 0.1]).adapted()).windows(20, 30, 40), size);
}

fn nuts_four_chains(size: Size) {
    assert_passes(study(&line(), select!["y"], size).draws(200).run_with(|it| {
        infer!(
            line(),
            given = it.given(),
            warmup = 100,
            draws = it.draws(),
            seed = it.seed(),
            threads = 1,
            progress = false
        )
    }));
}

fn hmc_steps(size: Size) {
    on_line(Hmc::steps(3), size);
}

fn hmc_length(size: Size) {
    on_line(Hmc::trajectory_length(1.5).metric(Metric::dense()), size);
}

fn random_walk(size: Size) {
    on_line(RandomWalk::new(select!["a", "b"]).then(RandomWalk::new(select!["sigma"]).sweep()).repeat(30), size);
}

fn resimulate(size: Size) {
    on_line(Resimulate::new(select!["a", "b"]).then(Resimulate::new(select!["sigma"]).sweep()).repeat(100), size);
}

/// No step is symmetric.
#[gen]
fn lopsided(current: Current) {
    let b = sample!("b", Normal::new(0.9 * current.real("b") + 0.1, 0.5));
    sample!("a", Normal::new(current.real("a") - 2.0 * (b - current.real("b")), 0.4));
    sample!("sigma", LogNormal::new(current.real("sigma").ln(), 0.3));
}

fn propose(size: Size) {
    on_line(Propose::new(lopsided).repeat(20), size);
}

#[gen]
fn clusters() {
    let means = sample!("means", Normal::new(0.0, 1.5).iid(2).ordered());
    for _ in 0..3 {
        let label = sample!("label", Categorical::new([0.4, 0.6]));
        sample!("y", Normal::new(means[label], 1.0));
    }
}

fn gibbs_with_nuts(size: Size) {
    let sampler = Nuts::new().then(Gibbs::new(select!["label"]));
    assert_passes(study(&clusters(), select!["y"], size).sampler(sampler).warmup(400).draws(3000).run());
}

fn changing_structure(size: Size) {
    let sampler = Resimulate::new(select!["present"]).then(RandomWalk::new(select!["count"])).then(Nuts::new());
    assert_passes(study(&changing(), select!["y"], size).sampler(sampler).warmup(400).draws(4000).run());
}

fn mixed_kernels(size: Size) {
    let (means, labels) = (|| select!["means"], || select!["label"]);
    let reals = [(0.7, Hmc::steps(4).on(means()).step_size(0.25).into()), (0.3, Resimulate::new(means()).into())];
    let discrete = [(2.0, Gibbs::new(labels()).into()), (1.0, RandomWalk::new(labels()).scale(1.0).sweep().into())];
    let sampler = Sampler::mixture(reals).then(Sampler::mixture(discrete)).repeat(20);
    assert_kernel_passes(clusters(), select!["y"], sampler, size);
}

/// Proposes the level itself, and not from its prior.
#[gen]
fn flip(current: Current) {
    if sample!("present", Bernoulli::new(if current.bool("present") { 0.3 } else { 0.9 })) {
        sample!("level", Exponential::new(0.4));
    }
}

fn jumps_on_traces(size: Size) {
    let terms = RandomWalk::new(select!["term"]).scale(1.0).sweep();
    let sampler = Propose::new(flip).then(Resimulate::new(select!["count"])).then(terms).repeat(20);
    assert_kernel_passes(changing(), select!["y"], sampler, size);
}

fn mh_by_hand(size: Size) {
    let model = changing().compile().unwrap();
    let (first, second) = (select!["present", "level"], select!["count", "term"]);
    let run = |it: &Simulation| {
        chain(&model, it, |trace, rng| Ok(model.mh(&model.mh(trace, &first, rng)?.0, &second, rng)?.0))
    };
    assert_passes(study(&changing(), select!["y"], size).draws(600).run_with(run));
}

fn importance(size: Size) {
    let model = changing().compile().unwrap();
    let run = |it: &Simulation| model.importance(it.given(), it.draws(), &mut rng(it));
    assert_passes(study(&changing(), select!["y"], size).run_with(run));
}

const STEPS: usize = 6;

#[gen]
fn first() -> Real {
    sample!("x", Normal::new(0.0, 1.0))
}

#[gen]
fn drift(previous: Real) -> Real {
    let x = sample!("x", Normal::new(0.8 * previous, 0.6));
    sample!("y", Normal::new(x, 0.8));
    x
}

#[gen]
fn series() {
    let mut x = sample!("start", first());
    for _ in 0..STEPS {
        x = sample!("step", drift(x));
    }
}

#[gen]
fn towards(previous: Real, y: Real) {
    sample!("x", Normal::new(0.4 * (previous + y), 0.8));
}

/// A filter holds only the last state, so the log-likelihood is not ranked.
fn filtered(size: Size, proposes: bool) {
    let run = |it: &Simulation| {
        let (rng, builder) =
            (&mut rng(it), ParticleFilter::builder(first(), |x, _: Real| drift(x)).particles(it.draws()));
        let builder =
            if proposes { builder.proposal(towards).rejuvenate(select!["x"], 2).resample_below(1.0) } else { builder };
        let mut filter = builder.start(&choices! {}, rng)?;
        filter.run(it.given().get("step/y")?.into_iter().map(|y| (y, choices! { "y": y })), rng)?;
        Inferred::weighted(filter.weights(), [(format!("step/x[{}]", STEPS - 1), filter.get("x")?)])
    };
    let calibration = study(&series(), select!["step/y"], size).run_with(run).unwrap();
    assert!(calibration.to_string().contains("does not give what they need: `start/x`, `step/x[0]`"), "{calibration}");
    assert_passes(Ok(calibration));
}

fn particle_filter(size: Size) {
    filtered(size, false);
}

fn particle_filter_with_proposal(size: Size) {
    filtered(size, true);
}

/// It is exact for this model.
fn laplace(size: Size) {
    let model = noisy();
    let run = |it: &Simulation| model.laplace(it.given()).draws(it.draws()).seed(it.seed()).run();
    assert_passes(study(&model, select!["y"], size).draws(200).run_with(run));
}
