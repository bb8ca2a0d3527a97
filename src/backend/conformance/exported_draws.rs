//! XLA's draws, against the distribution functions of `statrs`, and against the interpreter's where they are bad.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Gamma, Normal, Poisson};

use super::*;
use crate::backend::stablehlo::Precision;
use crate::ir::{Law, Op};

const DRAWS: usize = 20_000;

/// By the inequality of Dvoretzky, Kiefer and Wolfowitz, √n times the greatest gap between the distribution function
/// and the empirical one passes this with probability below 10⁻⁴.
const GAP: f64 = 2.23;

/// One call's draws.
fn draws(law: Law, parameters: &[Tensor], shape: &[usize], stream: i64, precision: Precision) -> Vec<f64> {
    let args = [&[Tensor::scalar(-77i64), Tensor::scalar(stream)], parameters].concat();
    let function = traced(&args, |a| vec![Node::draw(law, a[0], a[1], &a[2..], shape)]);
    xla::run(&function, &args, precision).unwrap()[0].to_f64s()
}

/// `cdf` is the probability of at most a value, and `spacing` is the distance to the value below: 1 or 0.
#[track_caller]
fn assert_law(name: &str, draws: &[f64], spacing: f64, cdf: impl Fn(f64) -> f64) {
    let (mut sorted, n) = (draws.to_vec(), draws.len() as f64);
    sorted.sort_by(f64::total_cmp);
    let (mut seen, mut gap) = (0.0, 0f64);
    for equal in sorted.chunk_by(|a, b| a == b) {
        assert!(equal[0].is_finite(), "{name}");
        gap = gap.max((cdf(equal[0] - spacing) - seen / n).abs());
        seen += equal.len() as f64;
        gap = gap.max((cdf(equal[0]) - seen / n).abs());
    }
    assert!(gap * n.sqrt() < GAP, "{name}: the distribution function is off by {gap}");

    let median = sorted[sorted.len() / 2];
    let above: Vec<f64> = draws.iter().map(|&x| f64::from(x > median) - (1.0 - cdf(median))).collect();
    for lag in [1, 2, draws.len() / 2] {
        let products: f64 = above.iter().zip(&above[lag..]).map(|(a, b)| a * b).sum();
        assert!(products.abs() < 4.5 * 0.25 * n.sqrt(), "{name}: draws {lag} apart are correlated");
    }
}

fn standard_normal(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

/// Counts so large that the normal law is within 10⁻⁴ of theirs.
fn nearly_normal(mean: f64, variance: f64) -> impl Fn(f64) -> f64 {
    move |k| standard_normal((k + 0.5 - mean) / variance.sqrt())
}

#[test]
#[ignore = "needs XLA"]
fn keys_and_uniform_draws_are_the_native_ones() {
    let args = [Tensor::scalar(-7i64), Tensor::scalar(i64::MIN + 3)];
    let function =
        traced(&args, |a| [&[][..], &[3, 67]].map(|shape| Node::draw(Law::Uniform, a[0], a[1], &[], shape)).to_vec());
    xla::assert_agrees(&function, &args, 0.0, 0.0);
}

/// NUTS takes the directions of its doublings from these bits, the lowest first.
#[test]
#[ignore = "needs XLA"]
fn the_bits_of_a_uniform_draw_survive_single_precision() {
    let function = traced(&[], |_| {
        vec![(Node::draw(Law::Uniform, 1i64.into(), 2i64.into(), &[], &[50]) * 2f64.powi(32)).convert(Dtype::I64)]
    });
    for function in [optimize(&function).unwrap(), function] {
        let found = xla::run(&function, &[], Precision::F32);
        assert_eq!(found, interpret(&function, vec![]));
    }
}

#[test]
#[ignore = "needs XLA"]
fn normal_draws() {
    for precision in [Precision::F64, Precision::F32] {
        let draws = draws(Law::Normal, &[], &[10, DRAWS], 1, precision);
        assert_law("normal", &draws, 0.0, standard_normal);
    }
}

#[test]
#[ignore = "needs XLA"]
fn gamma_draws() {
    let shapes = [1e-300, 1e-4, 0.3, 1.0, 1.2, 7.5, 1e3, 1e14];
    let parameters = [Tensor::of(&[shapes.len(), 1], shapes)];
    let draws = draws(Law::LnGamma, &parameters, &[shapes.len(), DRAWS], 2, Precision::F64);
    for (shape, draws) in shapes.into_iter().zip(draws.chunks(DRAWS)) {
        let cdf = |ln_x: f64| match shape {
            1e8.. => standard_normal((ln_x - shape.ln()) * shape.sqrt()).min(1.0),
            // The first term of the series, where x itself may underflow.
            _ if ln_x < -30.0 => (shape * ln_x - libm::lgamma(shape + 1.0)).exp(),
            _ => Gamma::new(shape, 1.0).unwrap().cdf(ln_x.exp()),
        };
        assert_law(&format!("gamma({shape})"), draws, 0.0, cdf);
    }
}

#[test]
#[ignore = "needs XLA"]
fn poisson_draws() {
    for (stream, rate) in (0..).zip([0.015625, 0.75, 9.0, 130.5, 4e4, 2f64.powi(49)]) {
        let precision = if stream % 2 == 0 { Precision::F32 } else { Precision::F64 };
        let draws = draws(Law::Poisson, &[Tensor::scalar(rate)], &[DRAWS], stream, precision);
        let cdf = |k: f64| match rate {
            1e8.. => nearly_normal(rate, rate)(k),
            _ if k < 0.0 => 0.0,
            _ => Poisson::new(rate).unwrap().cdf(k as u64),
        };
        assert_law(&format!("Poisson({rate})"), &draws, 1.0, cdf);
    }
}

#[test]
#[ignore = "needs XLA"]
fn binomial_draws() {
    const MOST: i64 = 1_000_000_000_000_000;
    for (stream, (trials, p)) in (0..).zip([(1, 0.3), (2, 0.5), (13, 0.9), (5000, 0.01), (MOST, 0.6), (MOST, 3e-15)]) {
        let parameters = [Tensor::scalar(trials), Tensor::scalar(p)];
        let draws = draws(Law::Binomial, &parameters, &[DRAWS], stream, Precision::F64);
        let mean = trials as f64 * p;
        let cdf = |k: f64| match trials {
            _ if k < 0.0 => 0.0,
            MOST if p < 1e-9 => Poisson::new(mean).unwrap().cdf(k as u64),
            MOST => nearly_normal(mean, mean * (1.0 - p))(k),
            _ => Binomial::new(p, trials as u64).unwrap().cdf(k as u64),
        };
        assert_law(&format!("binomial({trials}, {p})"), &draws, 1.0, cdf);
    }
}

#[test]
#[ignore = "needs XLA"]
fn certain_and_impossible_draws_are_the_native_ones() {
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    let args = [
        vector(&[0.0, -1.0, 1e-301, nan, inf]),
        vector(&[0.0, -1.0, 2e15, nan, inf]),
        vector(&[0, 9, 9, -1, i64::MAX, 9, 9, 9]),
        vector(&[0.3, 0.0, 1.0, 0.5, 0.5, -0.1, 1.1, nan]),
    ];
    let function = traced(&args, |a| {
        let draw =
            |law, of: &[Node]| Node::apply(Op::Draw(law, of[0].shape()), &[&[1i64.into(), 2i64.into()], of].concat());
        vec![draw(Law::LnGamma, &a[..1]), draw(Law::Poisson, &a[1..2]), draw(Law::Binomial, &a[2..])]
    });
    let found = xla::run(&function, &args, Precision::F64);
    assert_eq!(difference(&found.unwrap(), &interpret(&function, args.to_vec()).unwrap(), 0.0, 0.0), None);
}
