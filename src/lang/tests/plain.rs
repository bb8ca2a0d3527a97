//! The same text, traced and on plain numbers.

use super::{count, eval, run, slope, traced};
use crate::ir::Op;

const POINTS: [f64; 9] = [-300.7, -2.0, -0.5, 0.0, 1.0, 1.5, 2.0, 4.0, 7.25];
const DATA: &[f64] = &[1.0, 2.0, 4.0, -3.0, 0.5];

/// Compiles each body twice. The traced one is traced once, and must agree with the plain one at every point.
macro_rules! side_by_side {
    ($($name:ident($x:ident) { $($body:tt)* })*) => {
        mod on_trace {
            use super::DATA;
            use crate::prelude::*;
            $(#[traced] pub fn $name($x: Real) -> Real { $($body)* })*
        }

        #[allow(clippy::needless_range_loop, clippy::manual_memcpy, clippy::reversed_empty_ranges)]
        mod on_host {
            use super::DATA;
            use crate::unroll;
            $(pub fn $name($x: f64) -> f64 { $($body)* })*
        }

        $(#[test]
        fn $name() {
            let function = traced(on_trace::$name).unwrap();
            for x in POINTS {
                assert_eq!(run(&function, x).unwrap(), [on_host::$name(x)], "at {x}");
            }
        })*
    };
}

side_by_side! {
    a_host_number_accumulates(x) {
        let mut s = 0.0;
        for i in 0..3 {
            s += DATA[i];
        }
        s + x
    }
    literal_arms(x) {
        if x > 1.0 { 1.0 } else if x == 0.0 { 0.5 } else { 0.0 }
    }
    a_copy_is_independent(x) {
        let mut y = x;
        for _ in 0..3 {
            y *= 2.0;
        }
        x + y
    }
    fibonacci(x) {
        let (mut a, mut b) = (0, 1);
        for _ in 0..10 {
            let t = a + b;
            a = b;
            b = t;
        }
        (100 * a + b) as f64 + x
    }
    simultaneous_assignment(x) {
        let (mut a, mut b) = (1.0, x);
        for _ in 0..4 {
            (a, b) = (b, a - b);
        }
        a * 3.0 + b
    }
    squares_until_ten(x) {
        let mut y = x;
        while y < 10.0 {
            y = y * y + 1.0;
        }
        y
    }
    a_root_in_one_arm(x) {
        if x > 1.0 { (x - 1.0).sqrt() } else { 3.0 * x }
    }
    traced_bounds_in_every_order(x) {
        let n = (x as i64).max(-3);
        let mut s = 0;
        for i in -1..n { s = 3 * s + i; }
        for i in (1..=n).rev() { s = 2 * s + i; }
        for i in (-2..n).step_by(3) { s = 2 * s + i; }
        for i in (0..=n).rev().step_by(2) { s = 2 * s + i; }
        for i in (0..n as i32 + 4).step_by(3).rev().step_by(2) { s = 2 * s + i as i64; }
        s as f64
    }
    triangle(x) {
        let mut s = x;
        for i in 0..DATA.len() {
            for j in (i + 1..DATA.len()).rev() {
                s = 0.5 * s + DATA[i] * DATA[j];
            }
        }
        s
    }
    empty_loops(x) {
        let (mut s, nothing) = (x, &DATA[..0]);
        for i in 0..nothing.len() { s += nothing[i]; }
        let no_rows: &[Vec<f64>] = &[];
        for i in 0..no_rows.len() { s += no_rows[i][1]; }
        for i in (5..2).rev() { s += DATA[i]; }
        s
    }
    short_circuits_guard_indices(x) {
        let mut s = 0.0;
        for i in 0..DATA.len() {
            if i > 0 && DATA[i - 1] > x { s += 1.0; }
            if !(i + 1 == DATA.len() || DATA[i + 1] <= x) { s += 10.0; }
        }
        s
    }
    an_unreached_index_is_not_an_error(x) {
        let k = x as usize;
        if k < DATA.len() { DATA[k] } else { -1.0 }
    }
    elements_are_assigned(x) {
        let mut v = vec![0.0; DATA.len()];
        v[0] = x;
        for i in 1..v.len() {
            v[i] = v[i - 1] + DATA[i];
            v[i / 2] += 1.0;
            v[i % 2] -= x;
            v[i] *= 2.0;
        }
        v[0] + 10.0 * v[1] + 100.0 * v[v.len() - 1]
    }
    matrices(x) {
        let data = ndarray::array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
        let (rows, view) = ([vec![7, 8, 9], vec![1, 0, 2]], data.t());
        let mut m = ndarray::Array2::<f64>::zeros((2, 3));
        for i in 0..2 {
            for j in 0..3 {
                m[[i, j]] = data[[i, j]] * x + view[[j, 0]] + rows[i][j] as f64;
                m[[0, j]] += m[[i, j]];
            }
        }
        m[[0, 1]] - m[[1, 2]] * m[[0, 2]]
    }
    data_of_integers_and_bools(x) {
        let (order, keep) = ([4usize, 0, 2], [true, false, true]);
        let mut s = x;
        for i in 0..3 {
            if keep[i] { s = 2.0 * s + DATA[order[i]]; }
        }
        s
    }
    casts(x) {
        let n = (x * 100.0) as i64;
        (x as u8) as f64 + (n as u8) as f64 * 1e3 + (n as i8) as f64 * 1e6 + ((x > 0.0) as i32) as f64 * 0.5
    }
    integer_operators(x) {
        let n = (x * 10.0) as i64;
        let bits = (n & 12) | (n ^ 5) << 2 | n >> 1;
        (bits + n / 3 - n % 4 + (2 * n).abs().min(9) + n.count_ones() as i64 + n.trailing_zeros() as i64) as f64
    }
    tuples_from_arms(x) {
        let (a, b, flag) = if x < 1.0 { (x, 2.0, true) } else { (0.5, x * x, x > 3.0) };
        if flag { a + b } else { a - b }
    }
    collatz(x) {
        let (mut n, mut steps, mut done) = (x.abs() as i64 + 1, 0, false);
        while !done && steps < 50 {
            n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
            steps += 1;
            done = n == 1;
        }
        steps as f64
    }
    host_loops_hold_traced_branches(x) {
        let mut s = 0.0;
        for (k, d) in DATA.iter().enumerate() {
            if k == 3 { continue; }
            if x > *d { s += d * x; }
        }
        for k in unroll(0..3) {
            s += if k == 0 { 1.0 } else { s };
        }
        s
    }
    a_host_condition_guards_its_arm(x) {
        let mut s = 0.0;
        for i in unroll(0..DATA.len()) {
            if i > 0 && DATA[i - 1] > x { s += DATA[i - 1]; }
            if x > 1.0 && i > 1 && x < 5.0 { s += 10.0 * DATA[i - 2]; }
            if i == 0 || x > 2.0 { s += 100.0; } else { s -= DATA[i - 1]; }
            if !(x > 0.0 || i == 4) { s += DATA[i + 1]; }
            while i > 0 && s > 150.0 { s -= DATA[i - 1].abs(); }
        }
        s
    }
    host_receivers_take_traced_arguments(x) {
        let (data, decay, n) = (ndarray::array![[1.0, 2.0], [4.0, 8.0]], 0.5f64, DATA.len());
        let mut s = decay.max(x) + DATA[2].min(x);
        for i in 0..2 {
            s += decay.powi(i as i32) * DATA[n.min(i + 4) - 1] + data.row(i)[1] * data.t().column(i)[0];
        }
        for (k, d) in DATA.iter().enumerate() {
            s += d.max(x) + d.max(decay) * k.min(n - 3) as f64 + data.row(k % 2).dot(&data.column(n % 2));
        }
        s
    }
    a_shadowed_name_is_not_state(x) {
        let mut s = x;
        for i in 0..3 {
            s += 1.0;
            let mut s = 0.0;
            s += DATA[i];
            let _ = s;
        }
        s
    }
}

#[test]
fn the_documented_values() {
    assert_eq!(eval(0.0, on_trace::a_host_number_accumulates), [7.0]);
    assert_eq!(eval(1.5, on_trace::a_copy_is_independent), [13.5]);
    assert_eq!(eval(0.0, on_trace::fibonacci), [5589.0]);
}

#[test]
fn gradients_follow_the_path_taken() {
    assert_eq!(slope(4.0, on_trace::squares_until_ten), [17.0, 8.0]);
    assert_eq!(slope(2.0, on_trace::squares_until_ten), [26.0, 40.0]);
    for (x, value) in [(-2.0, -6.0), (1.0, 3.0)] {
        assert_eq!(slope(x, on_trace::a_root_in_one_arm), [value, 3.0]);
        assert_eq!(slope(x, |x| x.gt(1.0).select((x - 1.0).sqrt(), 3.0 * x)), [value, 3.0]);
    }
}

#[test]
fn each_written_loop_is_one_loop_of_the_ir() {
    let loops = |function| count(&traced(function).unwrap(), |op| matches!(op, Op::Loop { .. }));
    assert_eq!(loops(on_trace::triangle as fn(_) -> _), 2);
    assert_eq!(loops(on_trace::traced_bounds_in_every_order), 5);
    assert_eq!(loops(on_trace::collatz), 1);
    assert_eq!(loops(on_trace::host_loops_hold_traced_branches), 0);
}
