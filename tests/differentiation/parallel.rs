//! Parallel loops, against the same loops on the host. They are long enough to be cut into blocks.

use genjit::prelude::*;
use ndarray::{Array1, Array2};

use super::*;

/// A prime, so that some items are left after the last block.
const LEN: usize = 30_011;

/// Gives the elements of the first two results of `f`, which are the same to the bit on any number of threads.
#[track_caller]
fn on_any_threads<R: Traced>(x: &[f64], f: impl FnOnce(Real) -> (R, Real)) -> [Vec<f64>; 2] {
    let mut f = ad::compile(f, &[&[x.len()]]).unwrap();
    let [first, others @ ..] = [1, 2, 7, 2].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| f.call(x).map(|results| [0, 1].map(|k| results.slice(k).unwrap().to_vec())).unwrap())
    });
    assert!(others.iter().all(|other| *other == first));
    first
}

#[test]
fn a_logistic_likelihood_with_its_gradient_and_hessian() {
    let x = Array2::from_shape_vec((LEN, 3), wobble(3 * LEN)).unwrap();
    let y: Vec<bool> = (0..LEN).map(|i| i % 3 == 0).collect();
    #[traced]
    fn likelihood(beta: Real, x: &Array2<f64>, y: &[bool]) -> Real {
        parallel(0..y.len()).sum(|i| {
            let eta = x.row(i).dot(beta) + x[[i, 1]];
            y[i] * eta - eta.softplus()
        })
    }
    let beta = [0.3, -1.0, 2.0];
    let (eta, hits) =
        (x.dot(&Array1::from(beta.to_vec())) + x.column(1), Array1::from_iter(y.iter().map(|&y| f64::from(y))));
    let p = eta.mapv(|eta| 1.0 / (1.0 + (-eta).exp()));

    let f = |beta| likelihood(beta, &x, &y);
    let [value, gradient] = on_any_threads(&beta, |beta| ad::value_and_gradient(f, beta));
    assert_close(&value, &[(&hits * &eta - eta.mapv(|eta| eta.exp().ln_1p())).sum()]);
    assert_close(&gradient, &(&hits - &p).dot(&x).to_vec());

    let unit = || Real::from([1.0, 0.0, 0.0]);
    let both = |beta| (ad::hessian_vector_product(f, beta, unit()), ad::vjp(|b| ad::gradient(f, b), beta, unit()).1);
    for column in on_any_threads(&beta, both) {
        assert_close(&column, &(&p * (&p - 1.0) * x.column(0)).dot(&x).to_vec());
    }
}

#[test]
fn a_reducer_need_not_commute() {
    // The maps x ↦ a·x + b under composition.
    let b = wobble(LEN);
    let end = |a: Real| {
        let identity = (Real::from(1.0), Real::from(0.0));
        parallel(5..LEN).reduce(identity, |i| (a[0], b[i] + a[1]), |(a, b), (c, d)| (c * a, c * b + d)).1
    };
    let step = |[x, by_a, by_b]: [f64; 3], b: &f64| [0.9999 * x + b + 0.5, x + 0.9999 * by_a, 0.9999 * by_b + 1.0];
    let expected = b[5..].iter().fold([0.0; 3], step);
    assert_close(&on_any_threads(&[0.9999, 0.5], |a| ad::value_and_gradient(end, a)).concat(), &expected);
    let [_, slope] = on_any_threads(&[0.9999, 0.5], |a| ad::jvp(end, a, [1.0, 0.0].into()));
    assert_close(&slope, &expected[1..2]);
}

#[test]
fn each_item_may_have_its_own_parameter_and_read_its_neighbours() {
    let x = wobble(LEN);
    let roughness = |x: Real| parallel(1..LEN).sum(|i| (x[i] - x[i - 1]).powi(2) + x[i % 2].exp());
    let [_, gradient] = on_any_threads(&x, |x| ad::value_and_gradient(roughness, x));
    let mut expected = vec![0.0; LEN];
    for i in 1..LEN {
        expected[i] += 2.0 * (x[i] - x[i - 1]);
        expected[i - 1] -= 2.0 * (x[i] - x[i - 1]);
        expected[i % 2] += x[i % 2].exp();
    }
    assert_close(&gradient, &expected);
}

#[test]
fn several_indices_run_in_row_major_order() {
    for (rows, columns) in [(2, 9001), (181, 101), (3, 4), (0, 4), (4, 0)] {
        let data = Array2::from_shape_vec((rows, columns + 1), wobble(rows * (columns + 1))).unwrap();
        #[traced]
        fn table(a: Real, data: &Array2<f64>) -> Real {
            parallel((0..data.nrows(), 1..data.ncols())).map(|(i, j)| (a[0] * data[[i, j]]).exp() + 2 * i + j)
        }
        let [items, slope] = on_any_threads(&[0.5], |a| {
            assert_eq!(table(a, &data).shape(), [rows, columns]);
            (table(a, &data), ad::gradient(|a| table(a, &data).sum(), a))
        });
        let cells = || data.indexed_iter().filter(|((_, j), _)| *j > 0);
        assert_close(&items, &cells().map(|((i, j), x)| (0.5 * x).exp() + (2 * i + j) as f64).collect::<Vec<_>>());
        assert_close(&slope, &[cells().map(|(_, x)| x * (0.5 * x).exp()).sum()]);
    }
}

#[traced]
fn roots(x: Real) -> Real {
    parallel(0..x.len()).sum(|i| {
        let mut root = x[i];
        while (root * root - x[i]).abs() > 1e-12 * x[i] {
            root = 0.5 * (root + x[i] / root);
        }
        root
    })
}

#[test]
fn items_may_loop_and_branch() {
    let x: Vec<f64> = (2..1002).map(f64::from).collect();
    let [_, gradient] = on_any_threads(&x, |x| ad::value_and_gradient(roots, x));
    assert_within(1e-9, &gradient, &x.iter().map(|x| 0.5 / x.sqrt()).collect::<Vec<_>>());
}

#[test]
fn the_error_is_that_of_the_first_index_that_fails() {
    let f = |x: Real, rows: Int| ad::gradient(|x| parallel(0..LEN).sum(|i| x[rows[i]].exp()), x);
    let mut f = ad::compile(f, &[&[2], &[LEN]]).unwrap();
    for first in [0, 17_000, LEN - 1] {
        let rows: Vec<usize> = (0..LEN).map(|i| if i < first { 1 } else { i + 2 }).collect();
        let words = format!("index {} is outside", first + 2);
        assert_error(f.call((&[0.0, 0.0], &rows)).unwrap_err(), ErrorKind::Index, &words, "x[rows[i]]");
    }
    assert_eq!(f.call((&[0.0, 0.0], &vec![1; LEN])).unwrap().slice(0).unwrap(), [0.0, LEN as f64]);
}

#[test]
fn later_gradients_allocate_nothing() {
    let data = wobble(LEN);
    let f = |a: Real| ad::gradient(|a| parallel(0..LEN).sum(|i| (a * data[i]).exp()), a);
    let mut f = ad::compile(f, &[&[]]).unwrap();
    rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(|| {
        f.call(0.1).unwrap();
        assert_eq!(allocation_counter::measure(|| (0..100).for_each(|_| _ = f.call(0.2))).count_total, 0);
    });
}

#[test]
fn what_does_not_fit_is_an_error_at_its_line() {
    let error = |f: fn(Real) -> Real| ad::compile(f, &[&[2]]).unwrap_err();
    let found = error(|x| parallel(0..4).reduce(Real::zeros(3), |_| x, |a, b| a + b));
    assert_error(found, ErrorKind::Shape, "the shapes [[2]], but its identity has [[3]]", "parallel");
    let found = error(|x| parallel(0..4).reduce(x, |_| x, |a, b| Real::from([a, b])));
    assert_error(found, ErrorKind::Shape, "but a combination of two has [[2, 2]]", "parallel");
    let found = error(|x| parallel((0..1 << 40, 0..1 << 40)).sum(|_| x));
    assert_error(found, ErrorKind::Limit, "too many", "parallel");
    let found = error(|x| parallel(0..1 << 40).map(|_| x));
    assert_error(found, ErrorKind::Limit, "passes the limit", "parallel");
}
