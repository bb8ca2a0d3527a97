//! Each elementwise operation against Rust's own, over a grid of awkward values, as scalars and as arrays.

use super::*;
use crate::ir::{repeat, Binary, Compare, Step, Unary};

const FLOATS: [f64; 17] = [
    f64::NAN,
    f64::NEG_INFINITY,
    -1e300,
    -745.0,
    -2.5,
    -1.0,
    -1e-310,
    -0.0,
    0.0,
    1e-200,
    0.5,
    1.0,
    2.0,
    30.25,
    709.0,
    1e19,
    f64::INFINITY,
];
const INTEGERS: [i64; 11] = [i64::MIN, -65, -7, -1, 0, 1, 2, 7, 64, (1 << 53) + 1, i64::MAX];

/// Runs `op` on whole arrays, and on one element at a time in a loop that cannot be vectorised.
#[track_caller]
fn assert_elementwise(args: Vec<Tensor>, op: impl Fn(&[Node]) -> Node, expected: Tensor) {
    let len = expected.words().len();
    let args = [args, vec![Tensor::scalar(len as i64)]].concat();
    let function = traced(&args, |args| {
        let (count, arrays) = args.split_last().unwrap();
        let element = |index| op(&arrays.iter().map(|array| array.gather(&[index])).collect::<Vec<_>>());
        vec![op(arrays), repeat(*count, len, &[], |index, _| Step::next(vec![], vec![element(index)])).stacks[0]]
    });
    assert_gives(&function, &args, &[expected.clone(), expected], OPERATION, f64::MIN_POSITIVE);
}

trait Element: Into<Scalar> + Default + Copy {}
impl<T: Into<Scalar> + Default + Copy> Element for T {}

#[track_caller]
fn unary<T: Element, U: Element>(grid: &[T], op: impl Fn(Node) -> Node, plain: impl Fn(T) -> U) {
    assert_elementwise(
        vec![vector(grid)],
        |args| op(args[0]),
        Tensor::of(&[grid.len()], grid.iter().map(|&x| plain(x))),
    );
}

/// All pairs, then each value as a constant on either side, which is what the rewrites look for.
#[track_caller]
fn binary<T: Element, U: Element>(grid: &[T], op: impl Fn(Node, Node) -> Node, plain: impl Fn(T, T) -> U) {
    let (left, right): (Vec<T>, Vec<T>) = grid.iter().flat_map(|&x| grid.iter().map(move |&y| (x, y))).unzip();
    let expected = Tensor::of(&[left.len()], left.iter().zip(&right).map(|(&x, &y)| plain(x, y)));
    assert_elementwise(vec![vector(&left), vector(&right)], |args| op(args[0], args[1]), expected);

    let args = [vector(grid)];
    let function = traced(&args, |args| {
        grid.iter().flat_map(|&c| [op(args[0], Node::from(c)), op(Node::from(c), args[0])]).collect()
    });
    let row = |f: &dyn Fn(T) -> U| Tensor::of(&[grid.len()], grid.iter().map(|&x| f(x)));
    let expected: Vec<Tensor> = grid.iter().flat_map(|&c| [row(&|x| plain(x, c)), row(&|x| plain(c, x))]).collect();
    assert_gives(&function, &args, &expected, OPERATION, f64::MIN_POSITIVE);
}

#[test]
fn unary_floats() {
    type Plain = fn(f64) -> f64;
    let cases: [(Unary, Plain); 17] = [
        (Unary::Neg, |x| -x),
        (Unary::Abs, f64::abs),
        (Unary::Sqrt, f64::sqrt),
        (Unary::Floor, f64::floor),
        (Unary::Trunc, f64::trunc),
        (Unary::Exp, f64::exp),
        (Unary::ExpM1, f64::exp_m1),
        (Unary::Ln, f64::ln),
        (Unary::Ln1p, f64::ln_1p),
        (Unary::Tanh, f64::tanh),
        (Unary::Softplus, |x| if x > 40.0 { x } else { x.exp().ln_1p() }),
        (Unary::Sigmoid, |x| if x > 0.0 { 1.0 / (1.0 + (-x).exp()) } else { x.exp() / (1.0 + x.exp()) }),
        (Unary::LnGamma, libm::lgamma),
        (Unary::Erfc, libm::erfc),
        (Unary::Sin, libm::sin),
        (Unary::Cos, libm::cos),
        (Unary::Atan, libm::atan),
    ];
    cases.into_iter().for_each(|(op, plain)| unary(&FLOATS, |x| x.unary(op), plain));
    // ψ(1) = −γ, ψ(1/2) = −γ − 2 ln 2 and ψ(3) = 3/2 − γ.
    let expected = [0.0, -2.0 * std::f64::consts::LN_2, 1.5].map(|x| x - std::f64::consts::EULER_GAMMA);
    assert_elementwise(vec![vector(&[1.0, 0.5, 3.0])], |args| args[0].unary(Unary::Digamma), vector(&expected));
}

#[test]
fn binary_floats() {
    type Plain = fn(f64, f64) -> f64;
    let cases: [(Binary, Plain); 9] = [
        (Binary::Add, |x, y| x + y),
        (Binary::Sub, |x, y| x - y),
        (Binary::Mul, |x, y| x * y),
        (Binary::Div, |x, y| x / y),
        (Binary::Rem, |x, y| x % y),
        (Binary::Min, |x, y| if x.is_nan() || y.is_nan() { f64::NAN } else { x.min(y) }),
        (Binary::Max, |x, y| if x.is_nan() || y.is_nan() { f64::NAN } else { x.max(y) }),
        (Binary::Pow, f64::powf),
        (Binary::Weigh, |x, y| if x == 0.0 { 0.0 } else { x * y }),
    ];
    cases.into_iter().for_each(|(op, plain)| binary(&FLOATS, |x, y| x.binary(op, y), plain));
}

#[test]
fn integers() {
    unary(&INTEGERS, |x| -x, i64::wrapping_neg);
    unary(&INTEGERS, |x| !x, |x| !x);
    unary(&INTEGERS, |x| x.unary(Unary::Abs), i64::wrapping_abs);
    unary(&INTEGERS, |x| x.unary(Unary::CountOnes), |x| i64::from(x.count_ones()));
    unary(&INTEGERS, |x| x.unary(Unary::TrailingZeros), |x| i64::from(x.trailing_zeros()));
    type Plain = fn(i64, i64) -> i64;
    let cases: [(Binary, Plain); 13] = [
        (Binary::Add, i64::wrapping_add),
        (Binary::Sub, i64::wrapping_sub),
        (Binary::Mul, i64::wrapping_mul),
        (Binary::Div, |x, y| if y == 0 { 0 } else { x.wrapping_div(y) }),
        (Binary::Rem, |x, y| x.checked_rem(y).unwrap_or(0)),
        (Binary::Min, i64::min),
        (Binary::Max, i64::max),
        (Binary::And, |x, y| x & y),
        (Binary::Or, |x, y| x | y),
        (Binary::Xor, |x, y| x ^ y),
        (Binary::Shl, |x, y| x << (y & 63)),
        (Binary::Shr, |x, y| x >> (y & 63)),
        (Binary::ChildKey, |x, y| crate::ir::random::child_key(x as u64, y as u64) as i64),
    ];
    cases.into_iter().for_each(|(op, plain)| binary(&INTEGERS, |x, y| x.binary(op, y), plain));
}

#[test]
fn comparisons_and_selection() {
    fn all<T: Element + PartialOrd>(grid: &[T]) {
        binary(grid, |x, y| x.compare(Compare::Eq, y), |x, y| x == y);
        binary(grid, |x, y| x.compare(Compare::Ne, y), |x, y| x != y);
        binary(grid, |x, y| x.compare(Compare::Le, y), |x, y| x <= y);
        binary(grid, |x, y| x.compare(Compare::Lt, y).select(x, y), |x, y| if x < y { x } else { y });
    }
    all(&FLOATS);
    all(&INTEGERS);
}

#[test]
fn booleans() {
    let grid = [false, true, true];
    unary(&grid, |x| !x, |x| !x);
    binary(&grid, |x, y| x & y, |x, y| x & y);
    binary(&grid, |x, y| x | y, |x, y| x | y);
    binary(&grid, |x, y| x.binary(Binary::Xor, y), |x, y| x ^ y);
    binary(&grid, |x, y| x.compare(Compare::Eq, y), |x, y| x == y);
    binary(&grid, |x, y| (!x).select(y, x), |x, y| x | y);
}

#[test]
fn conversions() {
    unary(&FLOATS, |x| x.convert(Dtype::I64), |x| x as i64);
    unary(&FLOATS, |x| x.convert(Dtype::Bool), |x| x != 0.0);
    unary(&INTEGERS, |x| x.convert(Dtype::F64), |x| x as f64);
    unary(&[false, true, true], |x| x.convert(Dtype::F64), f64::from);
    unary(&[false, true, true], |x| x.convert(Dtype::I64), i64::from);
}

#[test]
fn a_difference_of_equal_products_is_exactly_zero() {
    let args = vec![vector(&[0.1, 0.7, 1.3]); 2];
    assert_elementwise(args, |args| args[0] * args[0] - args[1] * args[1], vector(&[0.0; 3]));
}
