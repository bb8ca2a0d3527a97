//! Draws of whole events, where the table's test sees only their first entries.

use super::super::*;
use super::{factor, location, symmetric};
use crate::backend::Compiled;
use crate::dist::*;
use crate::optimize::{log_density_with_gradient, optimize};

const DRAWS: usize = 10_000;

fn native(body: impl FnOnce() -> Vec<Node>) -> Vec<Tensor> {
    Compiled::new(&optimize(&traced(&[], |_| body()).unwrap()).unwrap()).unwrap().call(&[]).unwrap()
}

/// The key's stream is an input, so that the draws are made by machine code and not while optimising.
fn drawn(build: fn() -> Batch, look: impl FnOnce(&Batch, Node) -> Vec<Node>) -> Vec<Tensor> {
    let stream = [Tensor::scalar(0i64)];
    let function = traced(&stream, |stream| {
        let site = erased(build().iid(DRAWS));
        look(&site, site.draw(Key::new(1i64.into(), stream[0].0)).unwrap())
    });
    Compiled::new(&optimize(&function.unwrap()).unwrap()).unwrap().call(&stream).unwrap()
}

#[track_caller]
fn assert_mean(terms: impl Iterator<Item = f64>, expected: f64, context: impl std::fmt::Debug) {
    let (sum, squares) = terms.fold((0.0, 0.0), |(sum, squares), x| (sum + x, squares + (x - expected).powi(2)));
    let (mean, error) = (sum / DRAWS as f64, squares.sqrt() / DRAWS as f64);
    assert!((mean - expected).abs() <= STANDARD_ERRORS * error, "{context:?}: {mean} ± {error} is not {expected}");
}

fn spread() -> Real {
    symmetric(2.0.into(), 0.5.into())
}

fn root() -> Real {
    factor(2.0.into(), 0.5.into())
}

/// Integrating by parts, draws u from a density p have E[∂ⱼ ln p] = 0 and E[uᵢ·∂ⱼ ln p] = −[i = j].
#[test]
fn draws_agree_with_the_slopes_of_their_density() {
    let builds: [fn() -> Batch; 13] = [
        || erased(MultiNormal::new(location(1.0.into()), spread())),
        || erased(MultiNormal::cholesky(location(1.0.into()), root())),
        || erased(MultiNormal::precision(location(1.0.into()), spread())),
        || erased(MultiStudentT::new(5.0, location(1.0.into()), spread())),
        || erased(MultiStudentT::cholesky(2.0, 1.0, root())),
        || erased(Wishart::new(4.5, spread())),
        || erased(Wishart::cholesky(2.5, root())),
        || erased(InvWishart::new(9.0, spread())),
        || erased(InvWishart::cholesky(9.0, root())),
        || erased(Lkj::new(4, 2.0)),
        || erased(Lkj::cholesky(4, 0.3)),
        || erased(GaussianRandomWalk::new(2.0, 4).drift(0.5).start(-1.0)),
        || erased(ZeroSumNormal::new(2.0, 4)),
    ];
    for (k, build) in builds.into_iter().enumerate() {
        let free = drawn(build, |site, x| vec![site.support().unconstrain(x)]);
        let density = traced(&free, |free| {
            let site = erased(build().iid(DRAWS));
            let (x, ln_jacobian) = site.support().constrain(free[0].0, &site.ty().shape);
            vec![(site.log_density(x) + ln_jacobian).sum()]
        });
        let gradient = Compiled::new(&log_density_with_gradient(&density.unwrap()).unwrap()).unwrap();
        let (len, u, slopes) = (free[0].shape()[1], free[0].to_f64s(), gradient.call(&free).unwrap()[1].to_f64s());
        for j in 0..len {
            assert_mean(slopes.chunks(len).map(|slope| slope[j]), 0.0, (k, j));
            for i in 0..len {
                let terms = u.chunks(len).zip(slopes.chunks(len)).map(|(u, slope)| u[i] * slope[j]);
                assert_mean(terms, if i == j { -1.0 } else { 0.0 }, (k, i, j));
            }
        }
    }
}

#[test]
fn each_tally_is_drawn_as_often_as_its_probability() {
    let builds: [fn() -> Batch; 3] = [
        || erased(Multinomial::new(2, [0.2, 0.0, 0.3, 0.5])),
        || erased(Multinomial::logit(2, [1.0, 0.0, 0.5, f64::NEG_INFINITY])),
        || erased(DirichletMultinomial::new(2, [2.0, 0.5, 1.0, 3.0])),
    ];
    let tally = |i: usize, j: usize| [0, 1, 2, 3].map(|k| f64::from(u8::from(k == i) + u8::from(k == j)));
    let tallies: Vec<[f64; 4]> = (0..4).flat_map(|i| (i..4).map(move |j| tally(i, j))).collect();
    for build in builds {
        let x = drawn(build, |_, x| vec![x])[0].to_f64s();
        let probabilities = native(|| vec![Real(observe(&erased(build().iid(10)), &tallies)).exp().0])[0].to_f64s();
        assert_close(&[probabilities.iter().sum()], &[1.0], 1e-12, "total");
        for (tally, probability) in tallies.iter().zip(probabilities) {
            assert_mean(x.chunks(4).map(|x| f64::from(x == tally)), probability, tally);
        }
    }
}

#[test]
fn directions_have_the_moments_of_a_sphere() {
    let x = drawn(|| erased(UniformSphere::new(4)), |_, x| vec![x])[0].to_f64s();
    for i in 0..4 {
        assert_mean(x.chunks(4).map(|x| x[i].powi(4)), 3.0 / 24.0, i);
        assert_mean(x.chunks(4).map(|x| x[i] * x[(i + 1) % 4]), 0.0, i);
    }
}

#[test]
fn draws_at_extreme_parameters_stay_in_the_support_with_a_finite_density() {
    let builds: [fn() -> Batch; 12] = [
        || erased(Lkj::new(6, 1e-300)),
        || erased(Lkj::cholesky(6, 1e-300)),
        || erased(Lkj::new(3, 1e300)),
        || erased(Lkj::cholesky(1, 1e-300)),
        || erased(Wishart::new(2.0001, spread())),
        || erased(Wishart::new(1e17, spread())),
        || erased(Wishart::cholesky(2.0001, root() * 1e-200)),
        || erased(InvWishart::new(2.0001, spread())),
        || erased(InvWishart::cholesky(2.0001, root() * 1e100)),
        || erased(MultiStudentT::new(1e-5, 0.0, spread())),
        || erased(DirichletMultinomial::new(1_000_000_000_000_000i64, [1e-300, 1e-3, 1e17])),
        || erased(ZeroSumNormal::new(1e-300, 2)),
    ];
    for (k, build) in builds.into_iter().enumerate() {
        let found = drawn(build, |site, x| vec![site.support().contains(x), site.log_density(x)]);
        assert!(!found[0].words().contains(&0), "{k} leaves its support");
        assert!(found[1].to_f64s().iter().all(|score| score.is_finite()), "{k} has no density");
    }
}

/// As η falls to 0, the one correlation is ±1 with equal probability.
#[test]
fn nearly_singular_correlations_keep_their_moments() {
    let x = drawn(|| erased(Lkj::new(2, 1e-3)), |_, x| vec![x])[0].to_f64s();
    assert_mean(x.chunks(4).map(|x| x[1]), 0.0, "mean");
    assert_mean(x.chunks(4).map(|x| x[1] * x[1]), 1.0 / 1.002, "variance");
}
