//! The maps from unconstrained space.

use super::*;
use crate::dist::*;
use crate::ir::element_count;

const INF: f64 = f64::INFINITY;

/// The support's description, and a distribution that has it. Bounds may depend on the argument, which is 2.
type Example = (&'static str, fn(Real) -> Batch);

const EXAMPLES: &[Example] = &[
    ("real", |_| erased(Flat::between(-INF, INF))),
    ("positive", |_| erased(Flat::positive().iid(2))),
    ("above its bound", |b| erased(Flat::between(b * [1.0, -1.0], INF).iid(2))),
    ("below its bound", |b| erased(Flat::between(-INF, b))),
    ("between its bounds", |_| erased(Beta::new(1.0, 1.0).iid(2))),
    ("between its bounds", |b| erased(Uniform::new(0.0, b).iid(2))),
    ("between its bounds", |b| erased(Uniform::new([-1.0, 0.5], b).iid(2))),
    ("in the range of a component", |b| erased(Mixture::new([0.5; 2], (Uniform::new(-b, 1.0), HalfNormal::new(b))))),
    ("a simplex", |_| erased(Dirichlet::new([1.0]))),
    ("a simplex", |_| erased(Dirichlet::new([1.0; 2]))),
    ("a simplex", |_| erased(Dirichlet::new([1.0; 3]))),
    ("a simplex", |_| erased(Dirichlet::new([1.0; 5]).iid([2, 3]))),
    ("ordered", |_| erased(Flat::new().iid(0).ordered())),
    ("ordered", |_| erased(Flat::new().iid(1).ordered())),
    ("ordered", |_| erased(Flat::new().iid(2).ordered())),
    ("ordered", |_| erased(Flat::new().iid([2, 4]).ordered())),
    ("positive and ordered", |_| erased(Flat::positive().iid(3).ordered())),
    ("above its bound and ordered", |b| erased(Flat::between(b, INF).iid(3).ordered())),
    ("above its bound and ordered", |b| erased(Flat::between(b * [0.0, 3.0, -1.0], INF).iid(2).ordered())),
    ("below its bound and ordered", |b| erased(Flat::between(-INF, b).iid([2, 3]).ordered())),
    ("below its bound and ordered", |b| erased(Flat::between(-INF, b * [0.0, 3.0, 2.0]).ordered())),
    ("between its bounds and ordered", |b| erased(Uniform::new(-1.0, b).iid(1).ordered())),
    ("between its bounds and ordered", |b| erased(Uniform::new(-1.0, b).iid([2, 4]).ordered())),
    ("between its bounds and ordered", |b| erased(Uniform::new(Real::zeros([2, 3]), b).ordered())),
    ("between its bounds and ordered", |b| {
        erased(Uniform::new([0.0, -1.0, 2.5], b * [3.0, 1.0, 2.0]).iid(2).ordered())
    }),
];

pub(super) fn constrain(site: &Batch, free: Real) -> (Node, Node) {
    let (support, shape) = (site.support(), site.ty().shape);
    support.constrain(free.0.reshape(&support.free_shape(&shape).unwrap()), &shape)
}

/// A point of unconstrained space. Its first coordinate is 0, where a map may switch formula.
pub(super) fn point(build: fn(Real) -> Batch) -> Vec<f64> {
    let mut len = 0;
    traced(&scalars(&[2.0]), |b| {
        let site = build(b[0]);
        len = element_count(&site.support().free_shape(&site.ty().shape).unwrap());
        vec![]
    })
    .unwrap();
    (0..len).map(|k| 1.5 * (2.0 * k as f64).sin()).collect()
}

fn inputs(free: &[f64]) -> [Tensor; 2] {
    [vector(free), Tensor::scalar(2.0)]
}

#[test]
fn maps_land_in_the_support_and_invert() {
    for (k, &(description, build)) in EXAMPLES.iter().enumerate() {
        let free = point(build);
        let found = run(&inputs(&free), |inputs| {
            let site = build(inputs[1]);
            let (support, ty, (x, ln_jacobian)) = (site.support(), site.ty(), constrain(&site, inputs[0]));
            assert_eq!((support.describe().as_str(), x.ty()), (description, ty.clone()));
            assert_eq!(ln_jacobian.shape(), ty.shape[..ty.shape.len() - site.event_rank()]);
            assert_eq!(support.contains(x).shape(), ln_jacobian.shape());
            support.check_contains(x);
            vec![support.unconstrain(x)]
        });
        assert_close(&found.unwrap()[0], &free, 1e-12, k);
    }
}

pub(super) fn ln_abs_determinant(mut rows: Vec<Vec<f64>>) -> f64 {
    let mut total = 0.0;
    for column in 0..rows.len() {
        let best = (0..rows.len()).max_by(|&a, &b| rows[a][column].abs().total_cmp(&rows[b][column].abs())).unwrap();
        let pivot = rows.swap_remove(best);
        total += pivot[column].abs().ln();
        for row in &mut rows {
            let factor = row[column] / pivot[column];
            row.iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
    }
    total
}

/// The derivatives of `function` along each coordinate, by central differences.
pub(super) fn slopes(at: &[f64], function: impl Fn(&[f64]) -> Vec<f64>) -> Vec<Vec<f64>> {
    const STEP: f64 = 1e-5;
    let moved = |k: usize, step: f64| function(&[&at[..k], &[at[k] + step], &at[k + 1..]].concat());
    (0..at.len())
        .map(|k| moved(k, STEP).iter().zip(moved(k, -STEP)).map(|(a, b)| (a - b) / (2.0 * STEP)).collect())
        .collect()
}

#[test]
fn log_jacobians_match_numerical_determinants() {
    for (k, &(description, build)) in EXAMPLES.iter().enumerate() {
        let map = |free: &[f64]| {
            let results = run(&inputs(free), |inputs| {
                let (x, ln_jacobian) = constrain(&build(inputs[1]), inputs[0]);
                // A density on a simplex is over all its entries but the last.
                let x = if description == "a simplex" { last_axis::part(x, 0..last_axis::len(x) - 1) } else { x };
                vec![x, ln_jacobian.sum()]
            });
            results.unwrap()
        };
        let free = point(build);
        assert_close(&map(&free)[1], &[ln_abs_determinant(slopes(&free, |free| map(free).remove(0)))], 1e-7, k);
    }
}

#[test]
fn gradients_reach_the_free_values_and_the_bounds() {
    for (k, &(_, build)) in EXAMPLES.iter().enumerate() {
        let evaluate = |at: &[f64]| {
            let (bound, free) = at.split_last().unwrap();
            differentiate(&[vector(free), Tensor::scalar(*bound)], |inputs| {
                let (x, ln_jacobian) = constrain(&build(inputs[1]), inputs[0]);
                (x * (x + 1.0)).sum() + ln_jacobian.sum()
            })
        };
        let at = [point(build), vec![2.0]].concat();
        assert_close(&evaluate(&at).1, &slopes(&at, |at| vec![evaluate(at).0]).concat(), 1e-7, k);
    }
}

#[test]
fn far_out_values_stay_in_the_support_with_a_finite_jacobian() {
    for (k, &(_, build)) in EXAMPLES.iter().enumerate() {
        for far in [-40.0, 40.0] {
            let (value, gradient) = differentiate(&inputs(&vec![far; point(build).len()]), |inputs| {
                let site = build(inputs[1]);
                let (x, ln_jacobian) = constrain(&site, inputs[0]);
                site.support().check_contains(x);
                ln_jacobian.sum()
            });
            assert!(value.is_finite() && gradient.iter().all(|slope| slope.is_finite()), "{k} at {far}");
        }
    }
}

#[test]
fn extreme_points_keep_their_digits() {
    let mapped = |build: fn() -> Batch, free: &[f64]| {
        run(&[vector(free)], |free| <[Node; 2]>::from(constrain(&build(), free[0])).to_vec()).unwrap()
    };
    let simplex = mapped(|| erased(Dirichlet::new([1.0; 3])), &[40.0, 40.0]);
    assert_close(&[simplex[0][2] * 1e35, simplex[1][0]], &[3.60970277569083, -118.61370563888], 1e-12, "simplex");
    let interval = mapped(|| erased(Uniform::new(-1.0, 0.0).iid(2)), &[100.0, -1000.0]);
    assert_close(
        &[interval[0][0] * 100f64.exp(), interval[1][0], interval[1][1]],
        &[-1.0, -100.0, -1000.0],
        1e-12,
        "interval",
    );
}

#[test]
fn discrete_supports_have_no_free_values() {
    traced(&[], |_| {
        for site in [erased(Bernoulli::new(0.5)), erased(Binomial::new(3, 0.5)), erased(Poisson::new(1.0))] {
            assert_eq!(site.support().free_shape(&[]), None);
        }
        vec![]
    })
    .unwrap();
}

/// The sum is the trapezoidal rule over t, where u = sinh t reaches far into heavy tails. Its error is that of a jump.
#[test]
fn every_scalar_density_integrates_to_one_through_its_map_and_has_slopes_where_chains_start() {
    const STEP: f64 = 0.004;
    let t: Vec<f64> = (-3000..=3000).map(|k| f64::from(k) * STEP).collect();
    for entry in super::table::entries().filter(|entry| entry.cases()[0].x.len() == 1) {
        let parameters = scalars(&entry.cases()[0].parameters);
        let ln_density = |parameters: &[Real], u: Real| {
            let site = erased((entry.build)(parameters).iid(u.len()));
            site.support().free_shape(&u.shape())?;
            let (x, ln_jacobian) = constrain(&site, u);
            Some(site.log_density(x) + ln_jacobian)
        };
        let found = run(&parameters, |p| Vec::from_iter(ln_density(p, Real::from(&t).sinh()))).unwrap();
        let Some(heights) = found.first() else { continue };
        // Where the value has overflowed, or rounded onto a bound, NaN rejects it.
        let terms = heights.iter().zip(&t).filter(|(height, t)| !height.is_nan() || t.sinh().abs() < 30.0);
        let total: f64 = terms.map(|(height, t)| height.exp() * t.cosh() * STEP).sum();
        assert!((total - 1.0).abs() < 3e-3, "{}: {total}", entry.name);

        let inputs = [&[vector(&[-2.0, 0.0, 2.0])], &parameters[..]].concat();
        let (value, gradient) = differentiate(&inputs, |x| ln_density(&x[1..], x[0]).unwrap().sum());
        assert!(gradient.iter().chain([&value]).all(|x| x.is_finite()), "{}: {value}, {gradient:?}", entry.name);
    }
}
