use ndarray::{Array2, ArrayView2};

use super::{assert_splits, reals, Case, Rows, N};
use crate::prelude::*;
use crate::Rewrite;

fn matrix(columns: usize, seed: u64) -> Array2<f64> {
    Array2::from_shape_vec((N, columns), reals(N * columns, seed)).unwrap()
}

fn labels(count: usize, seed: u64) -> Vec<i64> {
    reals(N, seed).iter().map(|x| (x.abs() * count as f64) as i64).collect()
}

#[test]
fn a_regression_splits_whether_or_not_its_input_is_named() {
    #[gen]
    fn logistic(x: ArrayView2<f64>) {
        let beta = sample!("beta", Normal::new(0.0, 1.0).iid(x.ncols()));
        sample!("y", Bernoulli::logit(Real::from(x).dot(beta)));
    }
    let (x, given) = (matrix(3, 1), choices! { "y": labels(2, 2) });
    assert_splits(logistic(x.view()), &given, |rows| rows.site("y").input("x", &x));
    assert_splits(logistic(x.view()), &given, |rows| rows.site("y"));
}

#[test]
fn data_is_centred_by_all_the_rows() {
    #[gen]
    fn centred(x: &[f64]) {
        let (slope, x) = (sample!("slope", Normal::new(0.0, 1.0)), Real::from(x));
        record!("intercept", -slope * x.mean());
        sample!("y", Normal::new(slope * (x - x.mean()) / x.std(1), 1.0));
    }
    let x = reals(N, 1);
    assert_splits(centred(&x), &choices! { "y": reals(N, 2) }, |rows| rows.site("y").input("x", &x));
}

#[test]
fn groups_and_latents_of_each_row_split() {
    #[gen]
    fn nested(group: &[i64], x: &[f64]) {
        let effect = sample!("effect", Normal::new(0.0, 1.0).iid(4));
        let own = sample!("own", Normal::new(effect[group] * x, 1.0));
        sample!("y", Poisson::log(own + 0.1 * Real::from(group)));
    }
    let (group, x) = (labels(4, 1), reals(N, 2));
    let name = |rows: Rows| rows.site("y").input("group", &group).input("x", &x);
    assert_splits(nested(&group, &x), &choices! { "y": labels(9, 3) }, name);
}

#[test]
fn loops_over_rows_split_as_array_code_and_as_loops() {
    #[gen]
    fn looped(x: ArrayView2<f64>) {
        let beta = sample!("beta", Normal::new(0.0, 1.0).iid(3));
        for i in 0..N {
            let mut mean = 0.0;
            for j in 0..3 {
                mean += x[[i, j]] * beta[j];
            }
            if mean > 0.0 {
                factor!("penalty", -mean.powi(2) * Real::from(i));
            }
            for _ in 0..4 {
                sample!("y", Normal::new(mean, 1.0));
            }
        }
        for j in 0..5 {
            sample!("late", Normal::new(beta[j % 3], 1.0));
        }
    }
    let (x, given) = (matrix(3, 1), choices! { "y": matrix(4, 2) });
    assert_splits(looped(x.view()), &given, |rows| rows.site("y").input("x", &x));
    assert_splits(looped(x.view()).without(Rewrite::Vectorize), &given, |rows| rows.site("y").input("x", &x));
    assert_splits(looped(x.view()).without(Rewrite::Vectorize), &given, |rows| rows.site("y"));
}

#[test]
fn each_row_may_have_a_recurrence_and_a_branch_of_its_own() {
    #[gen]
    fn growth(start: &[f64]) {
        let rate = sample!("rate", Normal::new(0.0, 1.0));
        let mut size = Real::from(start);
        for _ in 0..6 {
            size = (size * rate).sin() + 0.1;
            factor!("smallness", -size.powi(2).sum());
        }
        let mean = if rate > 0.0 { size } else { rate.broadcast_to(N) };
        sample!("y", Normal::new(mean, 1.0));
    }
    let start = reals(N, 1);
    assert_splits(growth(&start), &choices! { "y": reals(N, 2) }, |rows| rows.site("y").input("start", &start));
}

#[test]
fn rows_may_be_vectors_categories_and_mixtures() {
    #[gen]
    fn several(x: ArrayView2<f64>) {
        let w = sample!("w", Normal::new(0.0, 1.0).iid([3, 3]));
        let eta = Real::from(x).dot(w);
        sample!("class", Categorical::new(eta.softmax_axis(1)));
        sample!("vector", MultiNormal::new(eta, w.dot(w.t()) + Real::identity(3)));
        let components = [Normal::new(w[[0, 0]], 1.0), Normal::new(w[[0, 1]], 2.0)];
        sample!("mixed", Mixture::new([0.3, 0.7], components).iid(N + 6));
    }
    let x = matrix(3, 1);
    let given = choices! { "class": labels(3, 2), "vector": matrix(3, 3), "mixed": reals(N + 6, 4) };
    assert_splits(several(x.view()), &given, |rows| rows.site("class").site("vector").site("mixed").input("x", &x));
}

#[gen]
fn scaled(x: &[f64]) {
    let slope = sample!("slope", Normal::new(0.0, 1.0));
    let components = [Normal::new(0.0, 1.5 + slope * x), Normal::new(1.0, 1.0)];
    sample!("y", Mixture::new([0.5, 0.5], components));
}

#[test]
fn missing_rows_are_dropped_or_imputed() {
    let (x, mut y) = (reals(N, 1), reals(N, 2));
    (y[3], y[N - 1]) = (f64::NAN, f64::NAN);
    for y in [Missing::dropped(&y), Missing::imputed(&y)] {
        assert_splits(scaled(&x), &choices! { "y": y }, |rows| rows.site("y").input("x", &x));
    }
}

#[test]
fn one_impossible_row_makes_the_density_zero_on_every_device() {
    let mut x = vec![0.0; N];
    x[N - 2] = 1.0;
    let case = Case::new(&scaled(&x), &choices! { "y": reals(N, 2) }, &Rows::shards(4).site("y").input("x", &x));
    assert_eq!([-1.0, -2.0].map(|slope| case.as_ref().unwrap().assert_agrees_at(&[slope])), [true, false]);
}

#[test]
fn a_check_that_fails_on_one_device_reads_as_it_does_unsplit() {
    #[gen]
    fn lookup(x: &[f64]) {
        let shift = sample!("shift", Normal::new(0.0, 1.0).iid(2));
        sample!("y", Normal::new(shift[(shift[0] * x) as i64], 1.0));
    }
    let mut x = vec![0.0; N];
    x[N - 5] = 1.0;
    let case =
        Case::new(&lookup(&x), &choices! { "y": reals(N, 2) }, &Rows::shards(4).site("y").input("x", &x)).unwrap();
    assert_eq!(case.run(&[7.0, 0.0]).unwrap_err(), case.target.explain(&[7.0, 0.0]).unwrap());
}
