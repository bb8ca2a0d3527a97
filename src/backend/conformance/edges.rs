//! The public operations where formulas tend to fail: in the tails, at zeros and ties, and on NaN, ∞ and empty arrays.

use std::f64::consts::LN_2;

use super::*;
use crate::ir::{repeat, Combine, Op, Step};
use crate::lang::SortOrder::{Ascending, Descending};
use crate::lang::{Int, Real, Sliding};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn awkward() -> Vec<f64> {
    let small = [0.0, 5e-324, 1e-310, 1e-200, 1e-9, 1e-5, 0.3, 1f64.next_down(), 1.0, 1f64.next_up(), 1.0001];
    let large = [2.5, 27.0, 355.0, 710.3, 711.0, 1.59e6, 1e22, 1e160, f64::MAX, INF, NAN];
    small.into_iter().chain(large).flat_map(|x| [x, -x]).collect()
}

#[track_caller]
fn assert_values(x: &[f64], body: impl FnOnce(Real) -> Real, expected: &[f64], tolerance: f64) {
    let args = [vector(x)];
    let function = traced(&args, |args| vec![body(Real(args[0])).0.flatten()]);
    assert_gives(&function, &args, &[vector(expected)], tolerance, f64::MIN_POSITIVE);
}

/// The gradient of the sum of the result.
#[track_caller]
fn assert_slopes(x: &[f64], body: impl FnOnce(Real) -> Real, expected: &[f64]) {
    let args = [vector(x)];
    let results = differentiated(&traced(&args, |args| vec![body(Real(args[0])).sum().0]), &args);
    assert_eq!(difference(&results[1..], &[vector(expected)], 1e-14, 0.0), None);
}

#[test]
fn elementary_functions_match_libm_everywhere() {
    type Pair = (fn(Real) -> Real, fn(f64) -> f64);
    let cases: [Pair; 17] = [
        (Real::sin, libm::sin),
        (Real::cos, libm::cos),
        (Real::tan, libm::tan),
        (Real::asin, libm::asin),
        (Real::acos, libm::acos),
        (Real::atan, libm::atan),
        (Real::sinh, libm::sinh),
        (Real::cosh, libm::cosh),
        (Real::asinh, libm::asinh),
        (Real::acosh, |x| if x < 1.0 { NAN } else { libm::acosh(x) }),
        (Real::atanh, libm::atanh),
        (Real::exp2, libm::exp2),
        (Real::log2, libm::log2),
        (Real::log10, libm::log10),
        (Real::cbrt, libm::cbrt),
        (Real::fract, f64::fract),
        (Real::relu, |x| if x < 0.0 { 0.0 } else { x }),
    ];
    let x = awkward();
    for (traced, plain) in cases {
        assert_values(&x, traced, &x.iter().copied().map(plain).collect::<Vec<_>>(), OPERATION);
    }
}

#[test]
fn elementary_functions_of_two_numbers_match_the_standard_library() {
    type Pair = (fn(Real, Real) -> Real, fn(f64, f64) -> f64);
    let cases: [Pair; 4] = [
        (|x, y| x.atan2(y), f64::atan2),
        (|x, y| x.hypot(y), f64::hypot),
        (|x, y| x.rem_euclid(y), f64::rem_euclid),
        (|x, y| x.copysign(y), |x, y| if y.is_nan() { x.abs() } else { x.copysign(y) }),
    ];
    let x = awkward();
    for (traced, plain) in cases {
        let expected: Vec<f64> = x.iter().flat_map(|&a| x.iter().map(move |&b| plain(a, b))).collect();
        assert_values(&x, |x| traced(x.insert_axis(1), x.insert_axis(0)), &expected, OPERATION);
    }
}

#[test]
fn logarithms_and_roots_of_powers_are_exact() {
    let each = |range: std::ops::Range<i32>, f: fn(i32) -> f64| range.map(f).collect::<Vec<_>>();
    assert_values(&each(-1074..1024, |k| libm::ldexp(1.0, k)), Real::log2, &each(-1074..1024, f64::from), 0.0);
    assert_values(&each(0..23, |k| 10f64.powi(k)), Real::log10, &each(0..23, f64::from), 0.0);
    assert_values(&each(-999..999, |k| f64::from(k * k * k)), Real::cbrt, &each(-999..999, f64::from), 0.0);
}

#[test]
fn elementary_slopes_hold_at_zero_and_in_the_tails() {
    // 1 − x² for x = 1 − 2⁻⁴⁰, exactly.
    let (near_one, gap) = (1.0 - 2f64.powi(-40), 2f64.powi(-39) - 2f64.powi(-80));
    assert_slopes(&[0.0, near_one, 1.0], Real::asin, &[1.0, gap.sqrt().recip(), INF]);
    assert_slopes(&[0.0, -near_one], Real::acos, &[-1.0, -gap.sqrt().recip()]);
    assert_slopes(&[0.0, -near_one], Real::atanh, &[1.0, gap.recip()]);
    assert_slopes(&[0.0, 1e100], Real::atan, &[1.0, 1e-200]);
    assert_slopes(&[0.0, -700.0], Real::sinh, &[1.0, 700f64.cosh()]);
    assert_slopes(&[0.0, 1e-200, -3.0], Real::cosh, &[0.0, 1e-200, -3f64.sinh()]);
    assert_slopes(&[0.0, -1e200], Real::asinh, &[1.0, 1e-200]);
    assert_slopes(&[1.25, 1e200], Real::acosh, &[1.0 / 0.75, 1e-200]);
    assert_slopes(&[8.0], Real::log2, &[0.125 / LN_2]);
    assert_slopes(&[0.0, -8.0], Real::cbrt, &[INF, 1.0 / 12.0]);
    assert_slopes(&[-1.0, 0.0, 1.0], Real::relu, &[0.0, 0.0, 1.0]);
    assert_slopes(&[3e200, -4e200], |x| x[0].hypot(x[1]), &[0.6, -0.8]);
    assert_slopes(&[0.0, 0.0], |x| x[0].hypot(x[1]), &[0.0, 0.0]);
    assert_slopes(&[2e200, 0.0], |x| x[0].atan2(x[1]), &[0.0, -5e-201]);
    assert_slopes(&[1.0, 1.0], |x| x[0].atan2(x[1]), &[0.5, -0.5]);
}

#[test]
fn products_have_right_slopes_at_zeros() {
    type Product = fn(Real) -> Real;
    let products: [Product; 5] = [
        Real::product,
        |x| x.cumprod()[2],
        |x| x.window_product(3, Sliding::new()),
        |x| x[..1].scatter_mul(Int::from([0, 0]), x[1..]),
        |x| x[..1].pad(0, 0, 99, 0.0).scatter_mul(Int::from([0, 0]), x[1..]),
    ];
    for product in products {
        assert_slopes(&[2.0, 0.0, 5.0], product, &[0.0, 10.0, 0.0]);
        assert_slopes(&[0.0, 3.0, 5.0], product, &[15.0, 0.0, 0.0]);
        assert_slopes(&[2.0, 0.0, 0.0], product, &[0.0; 3]);
    }
}

#[test]
fn ties_share_the_slope_of_an_extreme() {
    let (x, third) = ([4.0, 1.0, 4.0, 4.0], 1.0 / 3.0);
    assert_slopes(&x, Real::max_element, &[third, 0.0, third, third]);
    assert_slopes(&x, |x| x[..1].scatter_max(Int::from([0, 0, 0]), x[1..]), &[third, 0.0, third, third]);
    assert_slopes(
        &x,
        |x| x[..1].pad(0, 99, 0, 0.0).scatter_max(Int::from([99; 3]), x[1..]),
        &[third, 0.0, third, third],
    );
    assert_slopes(&x, |x| (-x).segment_min([0, 0, 0, 1], 2), &[-0.5, 0.0, -0.5, -1.0]);
    assert_slopes(&x, |x| x.window_max(3, Sliding::new()), &[0.5, 0.0, 1.0, 0.5]);
    assert_slopes(&[2.0; 20], |x| x.window_min(20, Sliding::new()), &[0.05; 20]);
    assert_slopes(&x, Real::cummax, &[4.0, 0.0, 0.0, 0.0]);
    assert_slopes(&x, |x| x.sorted() * Int::iota(4), &[1.0, 0.0, 2.0, 3.0]);
}

#[test]
fn an_operand_that_loses_an_extreme_adds_exactly_zero() {
    let x = [0.0, 4.0];
    assert_slopes(&x, |x| x.sqrt().segment_max([0, 0], 1), &[0.0, 0.25]);
    assert_slopes(&x, |x| x.sqrt().window_max(2, Sliding::new()), &[0.0, 0.25]);
    assert_slopes(&x, |x| x.sqrt().sorted()[1], &[0.0, 0.25]);
}

#[test]
fn minus_infinity_is_a_weight_of_zero() {
    let x = [-INF, 1000.0, 1000.0, -INF, -INF, -INF];
    let rows = |x: Real| x.reshape([2, 3]);
    assert_values(&x, |x| rows(x).log_sum_exp_axis(1), &[1000.0 + LN_2, -INF], OPERATION);
    assert_values(&x, |x| x.segment_log_sum_exp([0, 0, 0, 2, 2, 2], 3), &[1000.0 + LN_2, -INF, -INF], OPERATION);
    assert_values(&x, |x| rows(x).softmax(), &[0.0, 0.5, 0.5, NAN, NAN, NAN], 0.0);
    assert_values(&x[..3], Real::log_softmax, &[-INF, -LN_2, -LN_2], OPERATION);
    assert_values(&[INF, 0.0, NAN, 0.0], |x| x.reshape([2, 2]).log_sum_exp_axis(1), &[INF, NAN], 0.0);

    let shares = [0.0, 0.5, 0.5, 0.0, 0.0, 0.0];
    assert_slopes(&x, |x| rows(x).log_sum_exp_axis(1).log_sum_exp(), &shares);
    assert_slopes(&x, |x| x.segment_log_sum_exp([0, 0, 0, 2, 2, 2], 3).log_sum_exp(), &shares);
    assert_slopes(&x[..3], |x| x.softmax()[1], &[0.0, 0.25, -0.25]);
    assert_slopes(&x[..3], |x| x.log_softmax()[1], &[0.0, 0.5, -0.5]);
}

#[test]
fn nan_is_the_extreme_and_sorts_last() {
    let x = [1.0, NAN, -0.0, INF, 0.0, -NAN, -INF, 1.0, -0.0];
    let assert_order = |order, expected: [u8; 9]| {
        assert_values(&x, |x| x.argsort_axis(0, order).into(), &expected.map(f64::from), 0.0);
        assert_values(&x, |x| x.sorted_axis(0, order), &expected.map(|k| x[usize::from(k)]), 0.0);
    };
    assert_order(Ascending, [6, 2, 4, 8, 0, 7, 3, 1, 5]);
    assert_order(Descending, [3, 0, 7, 2, 4, 8, 6, 1, 5]);
    assert_values(&x, |x| Real::stack([x.argmin(), x.argmax(), x[2..5].argmin()]), &[1.0, 1.0, 0.0], 0.0);
    assert_values(&x, |x| Real::stack([x.min_element(), x.max_element()]), &[NAN, NAN], 0.0);
    assert_values(&x[..4], |x| x.window_max(2, Sliding::new()), &[NAN, NAN, INF], 0.0);
    assert_values(&x[..4], |x| x.segment_min([0, 0, 1, 1], 3), &[NAN, 0.0, INF], 0.0);
    assert_values(&x[..4], Real::cummin, &[1.0, NAN, NAN, NAN], 0.0);

    let extremes = [vector(&[0, i64::MIN, i64::MAX, i64::MIN])];
    conforms(&extremes, |n| vec![Int(n[0]).argsort_axis(0, Descending).0], &[vector(&[2i64, 0, 1, 3])]);
}

#[test]
fn sorts_and_scatters_of_every_length() {
    for len in LENGTHS {
        let args = [integers(&[2, len], -9..9, 1).converted(Dtype::F64), integers(&[len], 0..3, 2)];
        let (x, ids) = (args[0].to_f64s(), args[1].words());
        let (mut order, mut greatest) = (vec![], vec![]);
        for row in [&x[..len], &x[len..]] {
            let mut positions: Vec<i64> = (0..len as i64).collect();
            positions.sort_by(|&a, &b| row[a as usize].total_cmp(&row[b as usize]));
            order.extend(positions);
            greatest.extend((0..3).map(|id| (0..len).filter(|&k| ids[k] == id).map(|k| row[k]).fold(-INF, f64::max)));
        }
        let body =
            |args: &[Node]| vec![Real(args[0]).argsort().0, Real(args[0]).t().segment_max(Int(args[1]), 3).t().0];
        conforms(&args, body, &[Tensor::of(&[2, len], order), Tensor::of(&[2, 3], greatest)]);
    }
}

/// The optimiser makes one scatter of them.
#[test]
fn a_loop_of_merging_scatters() {
    let args = [reals(&[3], 1), reals(&[20], 2), integers(&[20], 0..3, 3)];
    for combine in [Combine::Mul, Combine::Min, Combine::Max] {
        let function = traced(&args, |args| {
            let step = |i: Node, totals: &[Node]| {
                Step::next(
                    vec![totals[0].scatter(&[args[2].gather(&[i])], combine, args[1].gather(&[i]) * 2.0)],
                    vec![],
                )
            };
            vec![repeat(20i64.into(), 20, &args[..1], step).state[0].sum()]
        });
        assert_gradient(&function, &args);
    }
}

#[test]
fn empty_arrays() {
    let totals = |x: Real| Real::stack([x.sum(), x.product(), x.min_element(), x.max_element(), x.log_sum_exp()]);
    assert_values(&[], totals, &[0.0, 1.0, INF, -INF, -INF], 0.0);
    assert_values(&[], |x| x.pad_interior(0, 2, 9.0).pad(0, 1, 1, 7.0), &[7.0, 7.0], 0.0);
    assert_values(&[], |x| x.reshape([2, 1, 0]).matmul(x.reshape([2, 0, 1])), &[0.0, 0.0], 0.0);
    let nothing = |x: Real| {
        let (none, rows) = (Int::iota(0), x.reshape([0, 3]));
        let of_rows = [rows.index_axis(1, 2), rows.window_max(2, Sliding::new()), rows.product_axis(1), rows.sorted()];
        let own = [x.sorted(), x.cumsum(), x.softmax(), x.flip(0), x.dynamic_slice(0, 0, 0), x.scatter_mul(none, x)];
        Real::concat(own.into_iter().chain(of_rows).map(Real::flatten))
    };
    assert_values(&[], nothing, &[], 0.0);
    assert_slopes(&[], nothing, &[]);
}

#[test]
fn code_does_not_grow_with_the_data_or_the_window() {
    let size = |len: usize| {
        let params = [Type::new(Dtype::F64, &[2, len]), Type::new(Dtype::F64, &[2, 2, len / 10])];
        let function = trace::function("case", &params, Options::default(), |args| {
            let (x, kernel) = (Real(args[0]), Real(args[1]));
            let pooled = x.conv(kernel, Sliding::new().same()).window_max(len / 10, Sliding::new());
            vec![pooled.convolve(kernel[0], Sliding::new()).cumsum_axis(1).sorted().0]
        });
        let (function, mut count) = (function.unwrap(), 0);
        function.walk(&function.body, &mut |inst| {
            assert!(!matches!(inst.op, Op::Data(_)));
            count += 1;
        });
        count
    };
    assert_eq!(size(800), size(800_000));
}

#[test]
fn a_bool_that_counts_as_zero_does_not_hide_a_nan() {
    let masked = |a: &[Node]| {
        let mask = Node::from(0.0).compare(crate::ir::Compare::Lt, a[0]).convert(Dtype::F64);
        vec![mask * a[0].unary(crate::ir::Unary::Ln)]
    };
    conforms(&[vector(&[-1.0, 0.0, 1.0])], masked, &[vector(&[f64::NAN, f64::NAN, 0.0])]);
}
