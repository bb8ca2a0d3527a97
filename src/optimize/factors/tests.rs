//! The rewritten density against the one as written, and both against tests/fixtures/factors.py.

use std::panic::{catch_unwind, RefUnwindSafe};

use ndarray::Array2;

use crate::autodiff::value_and_gradient;
use crate::backend::Compiled;
use crate::ir::{Function, Op, Options, Tensor};
use crate::model::Target;
use crate::optimize::log_density_with_gradient;
use crate::prelude::*;

const N: usize = 20;
/// A singular matrix can have a Cholesky factor by rounding, and then gives a log density below this.
const NEGLIGIBLE: f64 = -1e12;

/// States the observation "y", from two scales and a mean.
type Likelihood = fn(Real, Real, Real);

fn matrix(entry: fn(f64, f64) -> f64) -> Real {
    Real::from(&Array2::from_shape_fn([N, N], |(i, j)| entry(i as f64, j as f64)))
}

/// Its condition number is about 10⁷.
fn smooth() -> Real {
    matrix(|i, j| 1.0 / (1.0 + (i - j) * (i - j) / 36.0))
}

/// Of rank 4.
fn groups() -> Real {
    matrix(|i, j| f64::from(i % 4.0 == j % 4.0))
}

fn weights() -> Real {
    matrix(|i, j| f64::from(i == j) * (1.0 + i / 4.0))
}

fn ring() -> Real {
    matrix(|i, j| f64::from([1.0, N as f64 - 1.0].contains(&(i - j).abs())))
}

fn unit() -> Real {
    Real::identity(N)
}

fn y() -> Vec<f64> {
    (0..N).map(|i| (i * i % 7) as f64 / 4.0 - 1.0).collect()
}

fn normal(mean: Real, covariance: Real) {
    sample!("y", MultiNormal::new(mean, covariance));
}

/// Observes "y" at no cost, and weighs by `term`.
fn by_hand(term: Real) {
    sample!("y", Flat::new().iid(N));
    factor!("term", term);
}

#[gen]
fn model(likelihood: Likelihood) {
    let x = sample!("x", Flat::new().iid(3));
    likelihood(x[0], x[1], x[2]);
}

/// The density and its gradient, as written and as a sampler has it.
struct Both([Compiled; 2]);

impl Both {
    /// Fails unless the sampler's one is free of factorisations exactly if the rewrite `fires`.
    #[track_caller]
    fn new(likelihood: Likelihood, fires: bool) -> Both {
        Both::given(likelihood, &choices! { "y": y() }, fires)
    }

    #[track_caller]
    fn given(likelihood: Likelihood, given: &Choices, fires: bool) -> Both {
        let density = Target::new(&model(likelihood), given).unwrap().log_density;
        let optimized = log_density_with_gradient(&density).unwrap();
        assert_eq!(!factorizes(&optimized), fires, "{optimized}");
        Both(
            [value_and_gradient(&density, Options::default()).unwrap(), optimized]
                .map(|it| Compiled::new(&it).unwrap()),
        )
    }

    /// The value and then the gradient, unless the point is rejected.
    fn at(&self, point: &[f64]) -> [Option<Vec<f64>>; 2] {
        self.0.each_ref().map(|compiled| {
            let results = compiled.call(&[Tensor::of(&[3], point.iter().copied())]).unwrap();
            let numbers = [results[0].to_f64s(), results[2].to_f64s()].concat();
            (results[1].to_f64s() == [1.0] && (NEGLIGIBLE..f64::INFINITY).contains(&numbers[0])).then_some(numbers)
        })
    }

    /// Gives the number of points that both accept.
    #[track_caller]
    fn agree(&self, points: &[[f64; 3]]) -> usize {
        let accepts = |point: &&[f64; 3]| match self.at(&point[..]) {
            [Some(written), Some(found)] if error(&found, &written) < 1e-7 => true,
            [None, None] => false,
            both => panic!("{both:?} at {point:?}"),
        };
        points.iter().filter(accepts).count()
    }
}

/// Whether a matrix that varies is factorised or solved with.
fn factorizes(function: &Function) -> bool {
    let mut found = false;
    function.walk(&function.body, &mut |inst| {
        let is_data = || matches!(function.definition(inst.args[0]).map(|it| &it.op), Some(Op::Data(_)));
        found |= matches!(inst.op, Op::Cholesky | Op::Lu | Op::Solve { .. }) && !is_data();
    });
    found
}

/// Goes on past a case that fails, and names them all.
#[track_caller]
fn for_all<T: Copy + RefUnwindSafe>(cases: &[T], check: fn(T)) {
    let failed: Vec<usize> = (0..cases.len()).filter(|&k| catch_unwind(|| check(cases[k])).is_err()).collect();
    assert!(failed.is_empty(), "cases {failed:?} failed");
}

fn error(found: &[f64], expected: &[f64]) -> f64 {
    let errors = found.iter().zip(expected).map(|(found, expected)| (found - expected).abs() / expected.abs().max(1.0));
    errors.max_by(f64::total_cmp).unwrap()
}

/// Scales of either sign, zero and not finite.
fn points() -> Vec<[f64; 3]> {
    let scales = [1.5, 0.04, 0.0, -0.003, -2.0, f64::INFINITY, f64::NAN];
    scales.iter().flat_map(|&s| scales.map(|t| [s, t, 0.25])).collect()
}

#[test]
fn the_worst_error_is_within_ten_times_that_of_the_model_as_written() {
    let cases: [(&str, Likelihood); 7] = [
        ("scaled", |s, _, mean| normal(mean, s * smooth())),
        ("scaled", |s, _, mean| {
            let (residual, covariance) = (&y() - mean, s * smooth());
            let constant = N as f64 * std::f64::consts::TAU.ln();
            by_hand(-0.5 * (residual.dot(covariance.solve(residual)) + covariance.ln_determinant() + constant));
        }),
        ("noisy", |s, t, mean| normal(mean, s * smooth() + t * unit())),
        ("groups", |s, t, mean| normal(mean, s * groups() + t * unit())),
        ("weighted", |s, t, mean| normal(mean, s * smooth() + t * weights())),
        ("graded", |s, t, mean| {
            normal(mean, s * (smooth() + unit()).quad_form_diag(0.5 + 0.5 * weights().diagonal()) + t * unit())
        }),
        ("ring", |s, t, mean| _ = sample!("y", MultiNormal::precision(mean, (2.0 * s + t) * unit() - s * ring()))),
    ];
    for_all(&cases, |(name, likelihood)| {
        let (both, mut worst, mut count) = (Both::new(likelihood, true), [[0f64; 2]; 2], 0);
        let fixture = include_str!("../../../tests/fixtures/factors.txt");
        for line in fixture.lines().filter_map(|line| line.strip_prefix(name)) {
            let numbers: Vec<f64> = line.split_whitespace().map(|word| word.parse().unwrap()).collect();
            for (found, [value, gradient]) in both.at(&numbers[..3]).map(Option::unwrap).iter().zip(&mut worst) {
                *value = value.max(error(&found[..1], &numbers[3..4]));
                *gradient = gradient.max(error(&found[1..], &numbers[4..]));
            }
            count += 1;
        }
        let [written, rewritten] = worst;
        println!("{name} {worst:?}");
        assert!(
            count == 100 && (0..2).all(|k| written[k] < 1e-6 && rewritten[k] <= 10.0 * written[k]),
            "{name}: {worst:?}"
        );
    });
}

#[test]
fn a_scale_leaves_factors_solves_and_determinants_and_rejects_as_before() {
    let cases: [(Likelihood, usize); 6] = [
        (|s, _, mean| normal(mean, (smooth() + 0.01 * unit()) / s), 14),
        (|s, t, mean| normal(mean, s * smooth() + smooth() * t), 12),
        (|s, _, mean| _ = sample!("y", MultiNormal::cholesky(mean, s * smooth().cholesky())), 14),
        (|s, _, mean| by_hand((s * smooth()).cholesky().dot(&y() - mean).sin().sum()), 14),
        (|s, _, mean| by_hand((s * (ring().tril() + weights().t())).solve(&y() - mean).sin().sum()), 28),
        (|s, _, _| by_hand((s * (ring() + 0.1 * weights())).ln_determinant()), 28),
    ];
    for_all(&cases, |(likelihood, accepted)| {
        assert_eq!(Both::new(likelihood, true).agree(&points()), accepted);
    });
}

#[traced]
fn noise_by_loop(s: Real, t: Real) -> Real {
    let mut covariance = Real::zeros([N, N]);
    for i in 0..N {
        for j in 0..N {
            covariance[[i, j]] = s * smooth()[[i, j]] + i.eq(j).select(t, 0.0);
        }
    }
    covariance
}

#[test]
fn noise_is_found_however_it_is_written_and_rejects_as_before() {
    let cases: [Likelihood; 9] = [
        |s, t, mean| normal(mean, s * groups() + t * unit()),
        |s, t, mean| normal(mean, s * ring() - t * weights()),
        |s, t, mean| normal(mean, noise_by_loop(s, t)),
        |_, t, mean| normal(mean, smooth() + t.broadcast_to(N).diag()),
        |s, t, mean| normal(mean, t * (s * smooth() + (1.0 - s) * unit())),
        |s, t, mean| normal(mean, (s * groups()).dot((s * groups()).t()) + t * unit() + 1e-3 * unit()),
        |s, t, mean| normal(mean, GpKernel::matern32(s, 2.0).covariance(weights().diagonal()) + t * unit()),
        |s, t, mean| _ = sample!("y", MultiStudentT::new(4.0, mean, s * smooth() + t * unit())),
        |s, t, mean| {
            let factor = (s * smooth() + t * weights()).cholesky();
            let (solved, many) = (factor.solve_lower(&y() - mean), factor.solve_lower(ring() * mean));
            let products = factor.t().solve_upper(solved).dot(y()) + many.t().dot(solved).dot(y());
            by_hand(products + ring().dot(factor).powi(2).sum() + factor.diagonal().ln().sum());
        },
    ];
    for_all(&cases, |likelihood| {
        let accepted = Both::new(likelihood, true).agree(&points());
        assert!((2..25).contains(&accepted), "{accepted}");
    });
}

#[test]
fn vectors_that_share_a_covariance_share_its_spectrum() {
    #[traced]
    fn rows(s: Real, t: Real, mean: Real) {
        for i in 0..5 {
            let covariance = s * smooth() + t * unit();
            sample!("row", MultiNormal::new(mean * ring().row(i), covariance));
        }
        sample!("all", MultiNormal::new(mean, t * smooth() + s * unit()).iid([2, N]));
    }
    let given = choices! { "row": &Array2::<f64>::ones([5, N]), "all": &ndarray::Array3::<f64>::ones([2, N, N]) };
    assert_eq!(Both::given(rows, &given, true).agree(&points()[..2]), 2);
}

#[test]
fn a_fixed_part_that_does_not_suit_is_left_alone() {
    let never_accepted: [Likelihood; 6] = [
        |s, _, mean| normal(mean, s * matrix(|i, j| f64::from(i == j && i > 0.0))),
        |s, _, _| by_hand((s * groups()).ln_determinant()),
        |s, _, mean| normal(mean, s * (unit() + 0.1 * ring().tril())),
        |s, t, mean| normal(mean, (1.0 + s * s) * ring().tril() + t * unit()),
        |s, t, mean| normal(mean, s * matrix(|i, j| 1.0 / (i + j)) + t * unit()),
        |s, _, mean| normal(mean, s * matrix(|i, j| if j > i { f64::INFINITY } else { f64::from(i == j) })),
    ];
    for_all(&never_accepted, |likelihood| assert_eq!(Both::new(likelihood, false).agree(&points()), 0));
    let sometimes_accepted: [Likelihood; 5] = [
        |s, _, mean| normal(mean, s * -smooth()),
        |s, t, mean| normal(mean, s * groups() + t * (ring() + 3.0 * unit())),
        |s, t, mean| normal(mean, s * groups() + t * unit() + smooth()),
        |s, t, mean| normal(mean, s * smooth().quad_form_diag(weights().diagonal().powi(4)) + t * unit()),
        |s, t, mean| normal(mean, GpKernel::matern32(1.0, s).covariance(weights().diagonal()) + t * unit()),
    ];
    for_all(&sometimes_accepted, |likelihood| assert!(Both::new(likelihood, false).agree(&points()) > 0));
}

#[test]
fn a_factor_whose_entries_matter_stays_triangular() {
    fn factor(s: Real, t: Real) -> Real {
        (s * smooth() + t * unit()).cholesky()
    }
    let cases: [Likelihood; 8] = [
        |s, t, _| by_hand(factor(s, t).dot(y()).powi(2).sum()),
        |s, t, _| by_hand(factor(s, t).solve_lower(y()).sum()),
        |s, t, _| by_hand(factor(s, t).t().solve_upper(y()).powi(2).sum()),
        |s, t, _| by_hand((factor(s, t).solve_lower(y()).powi(2) * &y()).sum()),
        |s, t, _| by_hand(factor(s, t).solve_lower(y()).slice(1..).powi(2).sum()),
        |s, t, _| by_hand(factor(s, t).solve_lower(ring()).powi(2).sum_axis(1).ln().sum()),
        |s, t, _| by_hand(factor(s, t).trace()),
        |s, t, _| by_hand(factor(s, t).solve_lower(y()).dot(factor(t, s).solve_lower(y()))),
    ];
    for_all(&cases, |likelihood| assert_eq!(Both::new(likelihood, false).agree(&points()[..2]), 2));
}

#[test]
fn records_come_from_the_factor_as_written() {
    let likelihood: Likelihood = |s, t, mean| {
        let covariance = s * groups() + t * unit();
        record!("column", covariance.cholesky().column(0));
        normal(mean, covariance);
    };
    Both::new(likelihood, true);
    let density = model(likelihood).log_density(&choices! { "y": y() }).unwrap();
    let column = density.records(&[3.0, 1.0, 0.0]).unwrap().get("column").unwrap();
    assert_eq!(column.iter().take(5).copied().collect::<Vec<f64>>(), [2.0, 0.0, 0.0, 0.0, 1.5]);
}
