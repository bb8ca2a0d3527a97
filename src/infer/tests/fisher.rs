//! The estimates from draws and gradients, on points whose answer is known, and the corrections that they give.

use ndarray::{array, Array1, Array2};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::{assert_close, call, compile, gaussian, vector};
use crate::backend::Compiled;
use crate::infer::fisher::{first_metric, Fisher, Reach};
use crate::infer::hamiltonian::{Correction, Factor, Place};
use crate::infer::metric::corrected_inverse;
use crate::ir::{repeat, Dtype, Node, Step, Tensor, Type};
use crate::lang::{nodes_of, with_nodes, Key};
use crate::{Bool, Real};

fn tensor(matrix: &Array2<f64>) -> Tensor {
    Tensor::of(matrix.shape(), matrix.iter().copied())
}

fn normals(shape: (usize, usize), rng: &mut StdRng) -> Array2<f64> {
    Array2::from_shape_simple_fn(shape, || rng.sample(StandardNormal))
}

/// Warm-up with windows of one length, on draws that the host makes.
struct Windows {
    /// `(state…, draws, gradients) -> (state…)`. A gradient of NaN marks a coordinate that does not exist.
    window: Compiled,
    /// The scale, the three parts of the correction, and the estimate.
    state: Vec<Tensor>,
}

impl Windows {
    fn new(fisher: Fisher, dimension: usize, len: usize) -> Windows {
        let first = || {
            let (estimate, correction) = fisher.initial(dimension);
            (Factor { scale: Real::full(dimension, 7.0) }, correction, estimate)
        };
        let state = compile(&[], |_| nodes_of(&first())).call(&[]).unwrap();
        let rows = Type::new(Dtype::F64, &[len, dimension]);
        let params: Vec<Type> = state.iter().map(|part| part.ty().clone()).chain([rows.clone(), rows]).collect();
        let window = compile(&params, |args| {
            let (metric, correction, estimate) = with_nodes(&first(), args);
            let looped = repeat((len as i64).into(), len, &nodes_of(&estimate), |k, carried| {
                let [position, gradient] = [2, 1].map(|back| Real(args[args.len() - back].gather(&[k])));
                let active: Option<Bool> = (fisher.reach == Reach::Diagonal).then(|| !gradient.is_nan());
                let place = Place { position, log_density: 0.0.into(), gradient };
                let next = fisher.observe(with_nodes(&estimate, carried), place, false.into(), active);
                Step::next(nodes_of(&next), vec![])
            });
            let key = Key::new(1i64.into(), 0i64.into());
            let (estimate, metric, correction) =
                fisher.update(with_nodes(&estimate, &looped.state), metric, correction, key);
            nodes_of(&(metric, correction, estimate))
        });
        Windows { window, state }
    }

    fn observe(&mut self, draws: &Array2<f64>, gradients: &Array2<f64>) {
        self.state = self.window.call(&[&self.state[..], &[tensor(draws), tensor(gradients)]].concat()).unwrap();
    }

    fn is_corrected(&self) -> bool {
        self.state[1].get(0).to_i64() != 0
    }

    fn part(&self, position: usize) -> Array2<f64> {
        let part = &self.state[position];
        Array2::from_shape_vec((part.shape()[0], part.shape()[1]), part.to_f64s()).unwrap()
    }
}

#[test]
fn the_first_inverse_metric_is_the_reciprocal_of_the_gradient_within_bounds() {
    let gradient = [4.0, -0.25, 0.0, f64::NAN, 1e-300, f64::INFINITY];
    let [scale] = call(&compile(&[], |_| vec![first_metric(gradient.into()).scale.ln().0]), &[]);
    assert_close(&scale, &[0.5, 2.0, 1.0, 1.0, 1e10, 1e-10].map(f64::ln));
}

#[test]
fn the_diagonal_is_exact_for_a_normal_and_bounded_where_gradients_tell_nothing() {
    let (x, absent) = (array![1.0, 2.0, 6.0], f64::NAN);
    let columns = [
        // Normals with an sd of 3: near the mean, far out in a tail, and absent from the first draw.
        (x.clone(), -&x / 9.0),
        (&x + 1e6, -(&x + 1e6) / 9.0),
        (&x + 1e6, array![absent, -2.0 / 9.0, -6.0 / 9.0]),
        // The gradient is constant, the chain is stuck, and the squares overflow.
        (x.clone(), array![-1.0, -1.0, -1.0]),
        (array![2.0, 2.0, 2.0], array![1.0, 1.0, 1.0]),
        (&x * 1e200, x.clone()),
    ];
    let mut windows = Windows::new(Fisher::DIAGONAL, columns.len(), 3);
    windows.observe(
        &Array2::from_shape_fn((3, columns.len()), |(draw, k)| columns[k].0[draw]),
        &Array2::from_shape_fn((3, columns.len()), |(draw, k)| columns[k].1[draw]),
    );
    let bound = (14.0 / 3.0 * (2.0 + (100f64 / 3.0).powi(3))).sqrt();
    assert_close(&windows.state[0].to_f64s(), &[3.0, 3.0, 3.0, bound, 7.0, 7.0]);
}

/// A Gaussian with scales from 10⁻³ to 10³, after whose removal its sd is 1 but along two directions.
struct Spiked {
    /// It is `factor` times a standard normal, and `dual` is the inverse transpose of that.
    factor: Array2<f64>,
    dual: Array2<f64>,
}

impl Spiked {
    fn new(dimension: usize, sds: [f64; 2]) -> Spiked {
        let n = dimension as f64;
        let scales = Array2::from_diag(&Array1::logspace(10.0, -3.0, 3.0, dimension));
        let stretched = |sds: [f64; 2]| {
            Array2::from_shape_fn((dimension, dimension), |(i, j)| {
                let sign = if (i + j) % 2 == 0 { 1.0 } else { -1.0 };
                f64::from(i == j) + (sds[0] - 1.0) / n + sign * (sds[1] - 1.0) / n
            })
        };
        let inverse_scales = scales.mapv(|scale: f64| if scale > 0.0 { scale.recip() } else { 0.0 });
        Spiked { factor: scales.dot(&stretched(sds)), dual: inverse_scales.dot(&stretched(sds.map(f64::recip))) }
    }

    fn feed(&self, windows: &mut Windows, len: usize, count: usize) {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..count {
            let standard = normals((len, self.factor.nrows()), &mut rng);
            windows.observe(&standard.dot(&self.factor.t()), &-standard.dot(&self.dual.t()));
        }
    }

    /// The Frobenius distance from the identity of the precision in the coordinates of a metric's factor.
    fn misfit(&self, factor: &Array2<f64>) -> f64 {
        let root = self.dual.t().dot(factor);
        (root.t().dot(&root) - Array2::<f64>::eye(factor.nrows())).pow2().sum().sqrt()
    }
}

#[test]
fn a_dense_correction_converges_from_fewer_draws_than_dimensions_and_is_used_only_if_it_pays() {
    for (sds, gradient_work, pays) in [([100.0, 0.01], 0, true), ([1.0, 1.0], 1 << 12, false)] {
        let (target, mut windows) = (Spiked::new(12, sds), Windows::new(Fisher::corrected(12, gradient_work), 12, 10));
        target.feed(&mut windows, 10, 60);
        assert!(target.misfit(&windows.part(3)) < 1e-3, "{}", target.misfit(&windows.part(3)));
        assert_eq!(windows.is_corrected(), pays);
    }
}

#[test]
fn a_correction_of_low_rank_finds_a_wide_and_a_narrow_direction_or_is_dropped() {
    let fisher = Fisher::corrected(100, 0);
    assert!(matches!(fisher.reach, Reach::LowRank(_)));
    let (target, mut windows) = (Spiked::new(100, [5.0, 0.1]), Windows::new(fisher, 100, 200));
    target.feed(&mut windows, 200, 4);
    let (scale, directions) = (Array2::from_diag(&Array1::from(windows.state[0].to_f64s())), windows.part(2));
    let factor = scale.dot(&(Array2::<f64>::eye(100) + directions.t().dot(&windows.part(3)).dot(&directions)));
    // Without the correction, the narrow direction alone is about 100 from the identity.
    assert!(target.misfit(&scale) > 50.0 && target.misfit(&factor) < 3.0, "{}", target.misfit(&factor));
    assert!(windows.is_corrected());
    let reported = corrected_inverse(&windows.state[0], &windows.state[2], Some(&windows.state[3]));
    assert_close(&(Array1::from(reported) / factor.dot(&factor.t()).diag()).to_vec(), &[1.0; 100]);

    Spiked::new(100, [1.0, 1.0]).feed(&mut windows, 200, 1);
    assert!(!windows.is_corrected());
}

#[test]
fn the_kind_of_correction_follows_the_dimension_and_the_cost_of_a_gradient() {
    let reach = |dimension, gradient_work| Fisher::corrected(dimension, gradient_work).reach;
    assert_eq!([reach(1, 0), reach(50_001, 0)], [Reach::Diagonal; 2]);
    assert_eq!([reach(2, 0), reach(64, 0), reach(200, 1 << 20)], [Reach::Dense; 3]);
    assert_eq!([reach(200, 1 << 10), reach(257, usize::MAX), reach(1000, 1 << 20)], [Reach::LowRank(8); 3]);
    assert_eq!(reach(1000, 1 << 10), Reach::LowRank(4));
}

/// Two steps of the textbook integrator, with the whole factor written out.
#[test]
fn each_form_of_factor_moves_as_its_matrix_does() {
    let (mut rng, precisions, scale) = (StdRng::seed_from_u64(1), array![1.0, 2.0, 0.5], array![0.5, 2.0, 1.5]);
    let (directions, small, full) = (normals((2, 3), &mut rng), normals((2, 2), &mut rng), normals((3, 3), &mut rng));
    let diagonal = Array2::from_diag(&scale);
    let low_rank = diagonal.dot(&(Array2::<f64>::eye(3) + directions.t().dot(&small).dot(&directions)));
    for (directions, core, factor) in [(&directions, &small, low_rank), (&Array2::zeros((0, 3)), &full, full.clone())] {
        let (start, momentum, potential) = ([0.3, -1.0, 2.0], [1.0, 0.2, -0.7], gaussian(&precisions.to_vec()));
        let compiled = compile(&[Type::scalar(Dtype::Bool)], |args| {
            let [directions, core] = [directions, core].map(|part| Real(Node::data(tensor(part))));
            let metric = Factor { scale: Real(Node::data(vector(&scale.to_vec()))) };
            let hamiltonian = potential.under(metric, Correction { is_used: Bool(args[0]), directions, core });
            let (_, [_, backwards]) = hamiltonian.depart(potential.at(start.into()), momentum.into(), 0.1.into());
            let (_, _, next, ()) = hamiltonian.leapfrog(backwards, |_| ());
            let (place, _, _, momentum) = hamiltonian.leapfrog(next, |momentum| momentum);
            vec![place.position.0, momentum.0]
        });
        for (is_used, factor) in [(true, &factor), (false, &diagonal)] {
            let (mut x, mut p) = (Array1::from(start.to_vec()), Array1::from(momentum.to_vec()));
            for _ in 0..2 {
                p = p + factor.t().dot(&(&precisions * &x)) * 0.05;
                x = x - factor.dot(&p) * 0.1;
                p = p + factor.t().dot(&(&precisions * &x)) * 0.05;
            }
            let found: [Vec<f64>; 2] = call(&compiled, &[Tensor::scalar(is_used)]);
            assert_close(&found.concat(), &[x.to_vec(), p.to_vec()].concat());
        }
    }
}
