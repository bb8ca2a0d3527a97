//! Compiling a function and calling it from Rust.

use genjit::prelude::*;
use ndarray::{array, s};

use super::*;

#[derive(Clone, Copy, Traced)]
struct Line {
    slope: Real,
    steps: Int,
}

#[traced]
fn walk(line: Line, start: Real, is_backwards: Bool) -> (Real, Int, Bool) {
    let mut position = start;
    for _ in 0..line.steps {
        position += if is_backwards { -line.slope } else { line.slope };
    }
    (position, line.steps * 2, position > 0.0)
}

#[test]
fn arguments_and_results_are_the_arrays_in_order() {
    let mut walk = ad::compile(walk, &[&[], &[], &[2], &[]]).unwrap();
    for (steps, is_backwards, end) in [(3, false, [2.5, 0.5]), (1usize, true, [0.5, -1.5])] {
        let results = walk.call((0.5, steps, &[1.0, -1.0], is_backwards)).unwrap();
        assert_eq!(results.slice(0).unwrap(), end);
        assert_eq!(results.integers(1).unwrap()[[]], 2 * steps as i64);
        assert_eq!(results.booleans(2).unwrap().as_slice().unwrap(), end.map(|x| x > 0.0));
    }
}

#[test]
fn arrays_may_have_any_layout() {
    let mut product = ad::compile(|a: Real, i: Int| a[i], &[&[2, 2], &[3]]).unwrap();
    let (a, rows) = (array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], vec![1, 0, 1]);
    let results = product.call((a.slice(s![.., ..;2]).t(), &rows)).unwrap();
    assert_eq!(results.array(0).unwrap(), array![[3.0, 6.0], [1.0, 4.0], [3.0, 6.0]].into_dyn());
    assert_eq!(ad::compile(|| Real::from(2.0).powi(3), &[]).unwrap().call(()).unwrap().scalar(0).unwrap(), 8.0);
}

#[test]
fn calls_after_the_first_allocate_nothing() {
    let f = |x: Real, rows: Int| ad::gradient(|x| x[rows].exp().sum(), x);
    let (mut gradient, x) = (ad::compile(f, &[&[3, 2], &[2]]).unwrap(), array![[0.0, 0.0, 0.0], [1.0, 1.0, 1.0]]);
    gradient.call((x.t(), &[0, 1])).unwrap();
    let counted = allocation_counter::measure(|| {
        assert_eq!(gradient.call((x.t(), &[2, 2])).unwrap().array(0).unwrap()[[2, 0]], 2.0);
    });
    assert_eq!(counted.count_total, 0);
}

#[test]
fn wrong_calls_are_errors_at_their_line() {
    let pick = |x: Real, i: Int| x[i];
    let error = ad::compile(pick, &[&[3]]).unwrap_err();
    assert_error(error, ErrorKind::Shape, "takes 2 arrays or numbers, but 1 shapes", "compile");
    let error = ad::compile(pick, &[&[usize::MAX, 2], &[]]).unwrap_err();
    assert_error(error, ErrorKind::Limit, "passes the limit", "compile");

    let (mut pick, x) = (ad::compile(pick, &[&[3], &[]]).unwrap(), [1.0, 2.0, 3.0]);
    assert_error(pick.call(&x).unwrap_err(), ErrorKind::Shape, "takes 2 arrays or numbers, but was given 1", "call");
    let words = "argument 0 is f64[2], but the function was compiled for f64[3]";
    assert_error(pick.call((&x[1..], 0)).unwrap_err(), ErrorKind::Shape, words, "call");
    assert_error(pick.call((&x, 0.0)).unwrap_err(), ErrorKind::Shape, "argument 1 is f64, but", "call");
    assert_error(pick.call((&x, u64::MAX)).unwrap_err(), ErrorKind::Data, "does not fit", "call");
    assert_error(pick.call((&x, 3)).unwrap_err(), ErrorKind::Index, "index 3 is outside", "x[i]");

    let results = pick.call((&x, 2)).unwrap();
    assert_eq!(results.scalar(0).unwrap(), 3.0);
    assert_error(results.scalar(1).unwrap_err(), ErrorKind::Index, "there is no result 1", "scalar");
    assert_error(results.integers(0).unwrap_err(), ErrorKind::Shape, "result 0 is f64, not i64", "integers");
}

#[test]
fn a_site_outside_a_model_is_an_error() {
    let noisy = |x: Real| sample!("noise", Normal::new(x, 1.0));
    assert_error(ad::compile(noisy, &[&[]]).unwrap_err(), ErrorKind::Unsupported, "not a model", "sample!");
}
