//! Every support. NUTS alone only maps onto it; a kernel on traces also maps back, at each step.

use genjit::prelude::*;
use genjit::Rewrite;
use rand::rngs::StdRng;
use rand::SeedableRng;

use super::{assert_kernel_passes, assert_passes, study, Size};

cases! {
    bounds_by_nuts: 200;
    bounds_by_kernel: 300, 20;
    vectors_by_nuts: 200;
    vectors_by_kernel: 300, 20;
    matrices_by_nuts: 200;
    matrices_by_hmc: 300, 20;
    non_centered_by_nuts: 200;
    non_centered_by_kernel: 300, 20;
    modified_data_by_nuts: 200;
    missing_data_imputed: 200;
    missing_data_dropped: 200;
    discrete_and_point_masses: 300, 20;
    walks_on_the_unconstrained_scale: 300;
    rewritten_data: 200;
}

const OPEN: f64 = f64::INFINITY;

#[track_caller]
fn by_nuts<R>(model: Model<impl Fn() -> R + Sync>, data: Selection, size: Size) {
    assert_passes(study(&model, data, size).warmup(400).run());
}

#[track_caller]
fn by_kernel<R>(model: Model<impl Fn() -> R>, data: Selection, size: Size) {
    let sampler = Nuts::new().on(!data.clone()).step_size(0.2).max_depth(5);
    assert_kernel_passes(model, data, sampler.into(), size);
}

#[gen]
fn bounds() {
    let positive = sample!("positive", Gamma::new(3.0, 2.0));
    let unit = sample!("unit", Beta::new(2.0, 1.5));
    let interval = sample!("interval", Uniform::new(-1.0, 2.0));
    let values = [
        positive,
        unit,
        interval,
        sample!("below", Normal::new(0.0, 1.0).truncate(-OPEN, 0.5)),
        sample!("truncated", Gamma::new(2.0, positive).truncate(0.5, 3.0)),
        sample!("moving_lower", Pareto::new(unit + 0.5, 4.0)),
        sample!("moving_upper", Logistic::new(0.0, 0.5).truncate(-OPEN, interval)),
        sample!("moving_both", Uniform::new(interval, 2.0 + positive)),
        sample!("angle", VonMises::new(0.5, 2.0)),
        sample!("mixed", Mixture::new([0.4, 0.6], (Exponential::new(2.0), LogNormal::new(0.0, 0.4)))),
    ];
    sample!("y", Normal::new(Real::stack(values), 1.0));
}

fn bounds_by_nuts(size: Size) {
    by_nuts(bounds(), select!["y"], size);
}

fn bounds_by_kernel(size: Size) {
    by_kernel(bounds(), select!["y"], size);
}

#[gen]
fn vectors() {
    let simplex = sample!("simplex", Dirichlet::new([2.0, 1.0, 3.0]));
    sample!("counts", Multinomial::new(4, simplex));
    let values = [
        sample!("ordered", Normal::new(0.0, 1.0).iid(3).ordered()),
        sample!("positive_ordered", Gamma::new(2.0, 2.0).iid(2).ordered()),
        sample!("ordered_below", Normal::new(0.0, 1.0).truncate(-OPEN, 1.0).iid(2).ordered()),
        sample!("ordered_between", Uniform::new(simplex[0], 2.0).iid(2).ordered()),
        sample!("sphere", UniformSphere::new(3)),
        sample!("zero_sum", ZeroSumNormal::new(0.5 + simplex[1], 3)),
    ];
    sample!("y", Normal::new(Real::concat(values), 1.0));
}

fn vectors_by_nuts(size: Size) {
    by_nuts(vectors(), select!["y", "counts"], size);
}

fn vectors_by_kernel(size: Size) {
    by_kernel(vectors(), select!["y", "counts"], size);
}

#[gen]
fn matrix_data(correlation: Real, factor: Real, precision: Real, covariance_factor: Real) {
    sample!("a", MultiNormal::new(0.0, correlation));
    sample!("b", MultiNormal::cholesky(0.0, factor));
    sample!("c", MultiNormal::precision(0.0, precision).iid(2));
    sample!("d", MultiStudentT::cholesky(6.0, 0.0, covariance_factor).iid(2));
}

#[gen]
fn matrices() {
    let correlation = sample!("correlation", Lkj::new(3, 3.0));
    let factor = sample!("factor", Lkj::cholesky(3, 3.0));
    let precision = sample!("precision", Wishart::new(6.0, 0.2 * Real::identity(2)));
    let covariance_factor = sample!("covariance_factor", InvWishart::cholesky(7.0, 2.0 * Real::identity(2)));
    sample!("y", matrix_data(correlation, factor, precision, covariance_factor));
}

fn matrices_by_nuts(size: Size) {
    by_nuts(matrices(), select!["y"], size);
}

fn matrices_by_hmc(size: Size) {
    let sampler = Hmc::steps(5).on(!select!["y"]).step_size(0.08).repeat(4);
    assert_kernel_passes(matrices(), select!["y"], sampler, size);
}

#[gen]
fn non_centered() {
    let (mu, tau) = (sample!("mu", Normal::new(0.0, 1.0)), sample!("tau", HalfNormal::new(0.6)));
    let values = [
        sample!("normal", Normal::new(mu, tau).iid(2).non_centered()),
        sample!("student", StudentT::new(8.0, mu, tau).iid(1).non_centered()),
        sample!("log_normal", LogNormal::new(0.2 * mu, 0.3 * tau).iid(1).non_centered()),
        sample!("multi", MultiNormal::new(mu, tau * tau * (Real::identity(2) + 0.5)).non_centered()),
        sample!("walk", GaussianRandomWalk::new(tau, 2).non_centered()),
        sample!("zero_sum", ZeroSumNormal::new(tau, 3).non_centered()),
    ];
    sample!("y", Normal::new(Real::concat(values), 2.0));
}

fn non_centered_by_nuts(size: Size) {
    by_nuts(non_centered(), select!["y"], size);
}

fn non_centered_by_kernel(size: Size) {
    by_kernel(non_centered(), select!["y"], size);
}

#[gen]
fn assorted() {
    let simplex = sample!("simplex", Dirichlet::new([2.0, 1.0, 3.0]));
    let values = [
        simplex[0],
        sample!("between", Uniform::new(simplex[1], 2.0)),
        sample!("circle", UniformSphere::new(2))[0],
        sample!("correlation", Lkj::new(2, 2.0))[[0, 1]],
        sample!("offset", Normal::new(0.0, simplex[2]).non_centered()),
    ];
    sample!("y", Normal::new(Real::stack(values), 0.7));
}

fn walks_on_the_unconstrained_scale(size: Size) {
    let jointly = RandomWalk::new(select!["simplex", "between", "offset"]).scale(0.9);
    let sampler = jointly.then(RandomWalk::new(select!["circle", "correlation"]).scale(2.0).sweep());
    assert_kernel_passes(assorted(), select!["y"], sampler.repeat(15), size);
}

#[gen]
fn modified(mu: Real, rate: Real, p: Real) {
    sample!("truncated", Normal::new(mu, 1.0).truncate(-0.5, 1.5).iid(2));
    sample!("censored", Normal::new(mu, 1.5).censor(-1.0, 0.5).iid(2));
    sample!("survival", Weibull::new(1.5, rate).censor_right(&[true, false, true][..], &[0.8, 1.0, 1.5][..]));
    sample!("binned", Logistic::new(mu, 1.0).censor_interval(true, -1.0, 1.0).iid(2));
    sample!("inflated", Poisson::new(2.0 * rate).zero_inflated(p).iid(2));
    sample!("hurdle", Exponential::new(rate).hurdle(p).iid(2));
    sample!("mixed", Mixture::new([p, 1.0 - p], [Normal::new(mu, 1.0), Normal::new(3.0, 1.0)]).iid(2));
}

#[gen]
fn modified_data() {
    let (mu, rate) = (sample!("mu", Normal::new(0.0, 1.0)), sample!("rate", Gamma::new(4.0, 4.0)));
    let p = sample!("p", Beta::new(2.0, 3.0));
    sample!("y", modified(mu, rate, p));
}

fn modified_data_by_nuts(size: Size) {
    by_nuts(modified_data(), select!["y"], size);
}

/// A series in which each term depends on the last, seen or not, and a positive covariate.
#[gen]
fn gappy() {
    let (slope, rate) = (sample!("slope", Uniform::new(-1.0, 1.0)), sample!("rate", Gamma::new(4.0, 4.0)));
    let x = sample!("x", Gamma::new(2.0, rate).iid(4));
    let mut last = 0.0;
    for i in 0..4 {
        last = sample!("y", Normal::new(slope * last + 0.5 * x[i], 1.0));
    }
}

fn missing_data_imputed(size: Size) {
    by_nuts(gappy(), select!["x[0]", "x[3]", "y[0]", "y[2]", "y[3]"], size);
}

#[gen]
fn counts() {
    let rate = sample!("rate", Gamma::new(2.0, 1.0));
    sample!("k", Poisson::new(rate).iid(4));
}

fn missing_data_dropped(size: Size) {
    assert_passes(study(&counts(), select!["k[1]", "k[3]"], size).run_with(|it| {
        let given = choices! { "k": Missing::dropped(it.given().get("k")?) };
        infer!(counts(), given = given, chains = 1, draws = it.draws(), seed = it.seed(), progress = false)
    }));
}

#[gen]
fn discrete() {
    let flag = sample!("flag", Bernoulli::new(0.3));
    let trials = sample!("trials", Poisson::new(3.0));
    let successes = sample!("successes", Binomial::new(trials, 0.4));
    let tally = sample!("tally", Multinomial::new(2, [0.2, 0.3, 0.5]));
    let top = sample!("top", Uniform::new(0.5, 2.0));
    let capped = sample!("capped", Exponential::new(1.0).censor(-OPEN, top));
    let spiked = sample!("spiked", Gamma::new(3.0, 2.0).zero_inflated(0.4));
    let values = [flag.into(), trials.into(), successes.into(), tally[0].into(), capped, spiked];
    sample!("y", Normal::new(Real::stack(values), 1.0));
}

fn discrete_and_point_masses(size: Size) {
    let sampler = Sampler::sequence([
        Gibbs::new(select!["flag", "successes"]).into(),
        RandomWalk::new(select!["trials"]).scale(1.5).into(),
        Resimulate::new(select!["top", "capped"]).into(),
        Resimulate::new(select!["tally", "spiked"]).sweep().into(),
    ]);
    assert_kernel_passes(discrete(), select!["y"], sampler.repeat(15), size);
}

#[gen]
fn rows(group: &[usize], x: &[f64], level: Real, slope: Real, sigma: Real) {
    for i in 0..x.len() {
        sample!("normal", Normal::new(level[group[i]] + slope * x[i], 4.0 * sigma));
    }
    sample!("flips", Bernoulli::logit(0.3 * level[group]));
    sample!("counts", Poisson::log(0.2 * slope * x));
    sample!("waits", Exponential::new(sigma).iid(x.len()));
    let near = Real::from(&x[..6]).outer(Real::from(&x[..6])) + 0.5;
    sample!("process", MultiNormal::new(0.0, sigma * near + (0.3 + slope * slope) * Real::identity(6)));
}

#[gen]
fn rewritten(group: &[usize], x: &[f64]) {
    let (level, slope) = (sample!("level", Normal::new(0.0, 1.0).iid(2)), sample!("slope", Normal::new(0.0, 1.0)));
    let sigma = sample!("sigma", LogNormal::new(0.0, 0.4));
    sample!("y", rows(group, x, level, slope, sigma));
}

fn rewritten_data(size: Size) {
    let (group, x): (Vec<usize>, Vec<f64>) = (0..96).map(|i| (i % 2, (i as f64).sin())).unzip();
    let model = rewritten(&group, &x);
    let trace = model.compile().unwrap().simulate(&mut StdRng::seed_from_u64(1)).unwrap();
    let data = ["y/normal", "y/flips", "y/counts", "y/waits", "y/process"];
    let given = data.iter().fold(Choices::new(), |given, address| given.with(address, trace.get(address).unwrap()));
    let explanation = model.explain(&given).unwrap();
    let all = [Rewrite::Vectorize, Rewrite::Sums, Rewrite::Squares, Rewrite::IdenticalRows, Rewrite::Factorizations];
    assert!(all.into_iter().all(|rewrite| explanation.applied(rewrite)), "{explanation}");
    by_nuts(model, select!["y"], size);
}
