//! Whole fits whose arrays have awkward lengths. They are library tests so that they can run behind the back end's fences.

use ndarray::{Array2, ArrayView2};

use crate::prelude::*;
use crate::rand::{rngs::StdRng, SeedableRng};
use crate::CustomOp;

/// Simulates `y` with `truth` at 0.7, and finds that value again.
#[track_caller]
fn assert_recovers<'a>(model: &'a Model<impl Fn()>, sampler: impl Into<Sampler<'a>>) {
    let simulated = model.compile().unwrap().generate(&choices! { "truth": 0.7 }, &mut StdRng::seed_from_u64(1));
    let y = simulated.unwrap().0.get("y").unwrap();
    let infer = Infer::new(model).given(choices! { "y": y }).sampler(sampler).chains(1).warmup(150).draws(100);
    let summary = infer.seed(1).progress(false).run().unwrap().summary();
    let row = summary.get("truth").unwrap();
    assert!(row.sd() < 0.5 && (row.mean() - 0.7).abs() < 5.0 * row.sd(), "{summary}");
}

fn design(rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(i, j)| ((i * (j + 2) + i * i) as f64).sin())
}

#[gen]
fn logistic(x: ArrayView2<f64>, group: &[i64]) {
    let truth = sample!("truth", Normal::new(0.0, 1.0));
    let beta = sample!("beta", Normal::new(0.0, 0.3).iid(x.ncols()));
    let z = sample!("z", Normal::new(0.0, 0.2).iid(13));
    sample!("y", Bernoulli::logit(truth + Real::from(x).dot(beta) + z[group]));
}

fn fit_logistic(rows: usize, columns: usize) {
    let (x, group) = (design(rows, columns), (0..rows as i64).map(|i| i % 13).collect::<Vec<_>>());
    assert_recovers(&logistic(x.view(), &group), Nuts::new());
}

#[test]
fn a_logistic_regression() {
    fit_logistic(1031, 7);
}

#[test]
fn a_wide_regression_with_a_correction_of_low_rank() {
    fit_logistic(521, 67);
}

#[gen]
fn process(times: &[f64]) {
    let truth = sample!("truth", Normal::new(0.0, 1.0));
    let reach = sample!("reach", LogNormal::new(0.0, 0.2));
    let z = sample!("z", Normal::new(0.0, 1.0).iid(times.len()));
    let covariance = GpKernel::squared_exponential(0.3, reach).covariance(times) + 0.01 * Real::identity(times.len());
    sample!("y", Poisson::log(truth + covariance.cholesky().dot(z)));
}

#[test]
fn a_gaussian_process_with_a_dense_metric() {
    let times: Vec<f64> = (0..35).map(f64::from).collect();
    assert_recovers(&process(&times), Hmc::steps(6).metric(Metric::dense()));
}

#[gen]
fn volatility(steps: usize, identity: &CustomOp) {
    let truth = sample!("truth", Normal::new(0.0, 1.0));
    let memory = sample!("memory", Beta::new(2.0, 4.0));
    let mean = identity.call([truth]);
    let mut variance = 1.0;
    for _ in 0..steps {
        let y = sample!("y", Normal::new(mean, variance.sqrt()));
        variance = 0.2 + 0.1 * (y - mean).powi(2) + memory * variance;
    }
}

#[test]
fn a_recurrence_with_a_custom_operation() {
    let identity = CustomOp::new("identity", |shapes| Ok(shapes[0].clone()), |x| Ok(x[0].to_owned()));
    assert_recovers(&volatility(203, &identity.vjp(|_, _, dy| Ok(vec![dy.to_owned()]))), Nuts::new());
}

#[gen]
fn outliers(n: usize) {
    let truth = sample!("truth", Normal::new(0.0, 1.0));
    let scale = sample!("scale", LogNormal::new(0.0, 0.2));
    let share = sample!("share", Beta::new(2.0, 8.0));
    let is_far = sample!("is_far", Bernoulli::new(share).iid(n));
    sample!("y", Normal::new(truth, is_far.select(4.0, scale)));
}

#[test]
fn a_composition_of_kernels() {
    let continuous = Nuts::new().then(RandomWalk::new(select!["scale"])).then(Resimulate::new(select!["share"]));
    assert_recovers(&outliers(69), continuous.then(Gibbs::new(select!["is_far"])));
}
