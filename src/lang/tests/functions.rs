//! Conversions, and the methods of traced arrays.

use ndarray::{array, s};

use super::{eval, run, slope, traced};
use crate::lang::{Bool, Int, Real};

const INF: f64 = f64::INFINITY;

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    let close = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan()) || (a / b - 1.0).abs() < 1e-13;
    assert!(actual.len() == expected.len() && actual.iter().zip(expected).all(close), "{actual:?} is not {expected:?}");
}

#[test]
fn methods_mean_what_they_do_on_f64() {
    let below_half = 0.5f64.next_down();
    let points = [f64::NAN, -INF, -2.5, -0.5, -0.0, 0.0, below_half, 0.5, 1.0, 3.7, 4503599627370497.0, INF];
    macro_rules! agree {
        ($($method:ident($($argument:expr),*)),*) => {$(
            let function = traced(|x| Real::from(x.$method($($argument),*))).unwrap();
            for x in points {
                assert_close(&run(&function, x).unwrap(), &[f64::from(x.$method($($argument),*))]);
            }
        )*};
    }
    agree!(abs(), sqrt(), floor(), ceil(), round(), trunc(), signum(), recip(), exp(), exp_m1(), ln(), ln_1p(), tanh());
    agree!(powi(0), powi(1), powi(7), powi(-6), powi(41), powf(0.0), powf(2.0), powf(0.5), mul_add(2.0, 0.25));
    agree!(min(0.5), max(0.5), min(f64::NAN), max(f64::NAN), clamp(-1.0, 0.7), is_nan(), is_finite(), is_infinite());
}

#[test]
fn sums_of_exponentials_at_extremes() {
    assert_eq!(eval(-INF, |x| (x.log_add_exp(x), Real::from([x, x]).log_sum_exp(), x.log_sub_exp(x))), [-INF; 3]);
    assert_eq!(eval(INF, |x| (x.log_add_exp(x), Real::from([x, x]).log_sum_exp(), x.log_sub_exp(1.0))), [INF; 3]);
    assert_eq!(eval(2.0, |x| x.log_sub_exp(2.0)), [-INF]);
    assert_eq!(slope(2.0, |x| x.log_add_exp(-INF)), [2.0, 1.0]);
    assert_eq!(slope(2.0, |x| Real::from(-INF).log_add_exp(x)), [2.0, 1.0]);
    assert_eq!(slope(2.0, |x| Real::from([Real::from(-INF), x]).log_sum_exp()), [2.0, 1.0]);
    assert_eq!(slope(2.0, |x| x.log_sub_exp(-INF)), [2.0, 1.0]);
    assert_close(&slope(1e3, |x| x.log_add_exp(1e3)), &[1e3 + 2f64.ln(), 0.5]);
    assert_close(&slope(1e3, |x| Real::from([x, Real::from(1e3)]).log_sum_exp()), &[1e3 + 2f64.ln(), 0.5]);
    assert_close(&slope(-1e-20, |x| Real::from(0.0).log_sub_exp(x)), &[1e-20f64.ln(), -1e20]);
    assert_close(&eval(-50.0, |x| Real::from(0.0).log_sub_exp(x)), &[-(-50f64).exp()]);
    assert!(eval(f64::NAN, |x| (x.log_add_exp(-INF), Real::from(-INF).log_add_exp(x))).iter().all(|x| x.is_nan()));
}

#[test]
fn powers_at_zero() {
    for (p, expected) in [(2.0, 0.0), (1.0, 1.0), (0.0, 0.0), (0.5, INF)] {
        assert_eq!(slope(0.0, |x| x.powf(p))[1], expected);
        assert_eq!(slope(0.0, |x| x.powf(Real::from([p])[0]))[1], expected);
    }
    assert_eq!(slope(2.0, |p| Real::from(0.0).powf(p)), [0.0, 0.0]);
}

#[test]
fn links() {
    // Φ(−10), from scipy.special.ndtr.
    assert_close(&eval(-10.0, Real::normal_cdf), &[7.61985302416047e-24]);
    assert_close(&slope(0.2, Real::logit), &[0.25f64.ln(), 6.25]);
}

#[test]
fn host_values_mix_in_on_either_side() {
    let (slice, vector, counts): (&[f64], _, &[usize]) = (&[1.0, 2.0], vec![3.0, 4.0], &[5, 6]);
    let by_reference = &slice;
    assert_eq!(eval(2.0, |x| (slice - x, x - &vector, by_reference / x)), [-1.0, 0.0, -1.0, -2.0, 0.5, 1.0]);
    assert_eq!(eval(2.0, |x| (counts * x, (x + 1).recip(), 7 % x, true + x)), [10.0, 12.0, 1.0 / 3.0, 1.0, 3.0]);
    let (i, yes) = (|| Int::from(7), || Bool::from(true));
    assert_eq!(eval(0.0, |_| ((i() / 2).max(0), counts - i(), yes() + yes())), [3.0, -2.0, -1.0, 2.0]);
    assert_eq!(eval(0.0, |_| (i() / 2.0, slice * i(), 1.5 - yes(), i().lt(7.5))), [3.5, 7.0, 14.0, 0.5, 1.0]);
}

#[test]
fn ndarrays_of_any_layout_are_read_in_row_major_order() {
    let m = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    assert_eq!(eval(1.0, |x| x * m.t()), [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    assert_eq!(eval(1.0, |x| m.slice(s![..;-1, ..;2]) * x), [4.0, 6.0, 1.0, 3.0]);
    assert_eq!(eval(1.0, |x| (&m + x).sum_axis(1)), [9.0, 18.0]);
}

#[test]
fn arrays_are_rearranged() {
    let m = || Real::from([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_eq!(eval(0.0, |_| (m().row(1), m().column(2), m().t().slice(2..))), [4.0, 5.0, 6.0, 3.0, 6.0, 3.0, 6.0]);
    assert_eq!(eval(0.0, |_| (m().cumsum(), m().mean())), [1.0, 2.0, 3.0, 5.0, 7.0, 9.0, 3.5]);
    assert_eq!(eval(0.0, |_| (m().dot([1, 0, -1]), m().reshape(6)[4..].dot([1.0, 2.0]))), [-2.0, -2.0, 17.0]);
    assert_eq!(eval(9.0, |x| Real::concat([x, m()[0], Real::zeros(0), Real::full(1, 7)])), [9.0, 1.0, 2.0, 3.0, 7.0]);
    assert_eq!(eval(0.0, |_| Real::stack([m()[1], m()[0]])[[1, 2]]), [3.0]);
    assert_eq!(eval(2.0, |x| (m().gt(x).sum(), m().gt(x).all(), m().gt(x).any())), [4.0, 0.0, 1.0]);
    assert_eq!(eval(2.0, |x| [1.0, 2.0].iter().map(|d| d * x).sum::<Real>()), [6.0]);
}

#[test]
fn index_arrays_gather() {
    let county: &[usize] = &[2, 0, 2];
    let a = |x| Real::from([1.0, 2.0, 3.0]) * x;
    assert_eq!(eval(2.0, |x| (a(x)[county], a(x)[Int::from(county) / 2])), [6.0, 2.0, 6.0, 4.0, 2.0, 4.0]);
    assert_eq!(slope(2.0, |x| a(x)[county].sum()), [14.0, 7.0]);
    assert_eq!(eval(1.0, |x| a(x)[county][1]), [1.0]);
}
