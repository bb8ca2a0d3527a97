//! The iterative tree against the [`recursive`](super::recursive) one, from the same momentum and directions.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rustc_hash::FxHashSet;

use super::recursive::{End, Point, Reference};
use super::{assert_close, call, compile, gaussian, is_close, vector, vector_type};
use crate::backend::Compiled;
use crate::infer::hamiltonian::{Correction, Factor};
use crate::infer::nuts::{coins, OpenTrees, Trajectory};
use crate::infer::transition::Transition;
use crate::ir::{Dtype, Tensor, Type};
use crate::lang::Key;
use crate::{Int, Real};

const MAX_DEPTH: usize = 7;

/// `(position, scale, step size, seed, least level) -> (momentum, coins, draw, statistics)`. The coins decide the directions.
fn transition(precisions: &[f64]) -> Compiled {
    let (potential, len) = (gaussian(precisions), precisions.len());
    let [real, int] = [Dtype::F64, Dtype::I64].map(Type::scalar);
    compile(&[vector_type(len), vector_type(len), real, int.clone(), int], |args| {
        let hamiltonian = potential.under(Factor { scale: Real(args[1]) }, Correction::none());
        let (budget, step_size) = (i64::MAX.into(), Real(args[2]));
        let (max_depth, least_level) = (MAX_DEPTH, Int(args[4]));
        let trajectory = Trajectory {
            hamiltonian,
            max_depth,
            least_level,
            budget,
            step_size,
            speed: 1.0.into(),
            max_energy_error: 1000.0,
        };
        let key = Key::new(args[3], args[3]);
        // Rows that earlier transitions left must not matter.
        let (_, used) =
            trajectory.transition(potential.at(Real(args[1])), OpenTrees::new(MAX_DEPTH, len), key.child(-1));
        let (Transition { draw, depth, leapfrogs, acceptance, diverged, .. }, _) =
            trajectory.transition(potential.at(Real(args[0])), used, key);
        let statistics = Real::from([depth.into(), leapfrogs.into(), diverged.into(), acceptance, draw.energy]);
        vec![key.child(0).normal(&[len]).0, Real::from(coins(key)).0, draw.place.position.0, statistics.0]
    })
}

/// The sum of independent deviations from their means, and its variance.
#[derive(Clone, Copy, Default)]
struct Deviation {
    sum: f64,
    variance: f64,
}

impl Deviation {
    fn add(&mut self, values: &[f64], probabilities: &[f64], drawn: usize) {
        let expect = |of: &dyn Fn(f64) -> f64| values.iter().zip(probabilities).map(|(&x, p)| of(x) * p).sum::<f64>();
        let mean = expect(&|x| x);
        self.sum += values[drawn] - mean;
        self.variance += expect(&|x| (x - mean).powi(2));
    }
}

#[test]
fn trajectories_end_where_the_recursion_does_and_draw_with_its_probabilities() {
    let mut rng = StdRng::seed_from_u64(1);
    let (mut ends, mut deviations) = (FxHashSet::default(), [Deviation::default(); 3]);
    for precisions in [&[1.0][..], &[1.0, 0.02], &[1.0, 0.3, 0.1, 0.004, 0.7], &[1.0; 12]] {
        let compiled = transition(precisions);
        for least_level in [0, 0, 0, 0, 1, 2, 3].repeat(300) {
            let position: Vec<f64> =
                precisions.iter().map(|p| rng.sample::<f64, _>(StandardNormal) / p.sqrt()).collect();
            let scale: Vec<f64> = precisions.iter().map(|_| rng.random_range(0.7..1.4)).collect();
            let (step_size, seed) = (rng.random_range(-3.0..0.8f64).exp(), rng.random::<i64>());
            let [seed, level] = [seed, least_level as i64].map(Tensor::scalar);
            let args = [vector(&position), vector(&scale), Tensor::scalar(step_size), seed, level];
            let [momentum, coins, draw, statistics] = call(&compiled, &args);

            let inverse_metric: Vec<f64> = scale.iter().map(|scale| scale * scale).collect();
            let reference = Reference { precisions, inverse_metric: &inverse_metric, step_size, least_level };
            let momentum = momentum.iter().zip(&scale).map(|(whitened, scale)| whitened / scale).collect();
            let directions = (0..MAX_DEPTH).scan(true, |is_forwards, doubling| {
                *is_forwards ^= coins[0] as u64 >> doubling & 1 == 1;
                Some(*is_forwards)
            });
            let start = Point { position: position.clone(), momentum };
            let outcome = reference.transition(start, &directions.collect::<Vec<_>>());

            let leapfrogs = outcome.acceptances.len() as f64;
            let counts = [outcome.depth as f64, leapfrogs, f64::from(outcome.end == End::Divergence)];
            assert_eq!(statistics[..3], counts, "{:?} with step size {step_size} on {precisions:?}", outcome.end);
            let (points, probabilities): (Vec<Point>, Vec<f64>) = outcome.candidates.into_iter().unzip();
            let index_of = |wanted| points.iter().position(|point| is_close(&point.position, wanted));
            let (first, drawn) = (index_of(&position).unwrap(), index_of(&draw).expect("the draw is a candidate"));
            let energies: Vec<f64> = points.iter().map(|point| reference.energy(point)).collect();
            assert_close(&statistics[3..], &[outcome.acceptances.iter().sum::<f64>() / leapfrogs, energies[drawn]]);
            assert!(probabilities[drawn] > 0.0);

            let times: Vec<f64> = (0..points.len()).map(|k| (k as f64 - first as f64) / points.len() as f64).collect();
            let distances = times.iter().map(|time| time.abs()).collect();
            for (deviation, values) in deviations.iter_mut().zip([times, distances, energies]) {
                deviation.add(&values, &probabilities, drawn);
            }
            ends.insert(outcome.end);
        }
    }
    let errors = deviations.map(|deviation| deviation.sum / deviation.variance.sqrt());
    assert!(errors.iter().all(|error| error.abs() < 4.0), "{errors:?}");

    // Each of the three checks has been the only one to stop a trajectory, in each place where it is made.
    assert!(ends.contains(&End::Depth) && ends.contains(&End::Divergence));
    for checks in [[true, false, false], [false, true, false], [false, false, true]] {
        for (is_in_subtree, is_forwards) in [(false, false), (false, true), (true, false), (true, true)] {
            let end = End::Turn { checks, is_in_subtree, is_forwards };
            assert!(ends.contains(&end), "no trajectory ended with {end:?}");
        }
    }
}
