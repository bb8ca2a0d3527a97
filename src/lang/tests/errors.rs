//! Each error names the line that is marked `// here`.

use super::{eval, run, traced};
use crate::prelude::*;
use crate::ErrorKind::{self, Data, Index, Limit, Parameter, Shape};

/// Tracing `body`, or running it at `x`, must fail in this way.
#[track_caller]
fn fails<T: Traced>(x: f64, body: impl FnOnce(Real) -> T, kind: ErrorKind, words: &str) {
    let error = traced(body).and_then(|function| run(&function, x)).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{:?}: {error}", error.kind());
    let location = error.location().unwrap();
    assert_eq!(location.file(), file!(), "{error}");
    let line = include_str!("errors.rs").lines().nth(location.line() as usize - 1).unwrap();
    assert!(line.ends_with("// here"), "{error} points at `{line}`");
}

#[test]
fn indices() {
    #[traced]
    fn shifted(x: Real) -> Real {
        let (data, mut total) = ([1.0, 2.0, 3.0], 0.0);
        for i in 0..3 {
            total += data[i + x as i64]; // here
        }
        total
    }
    fails(1.0, shifted, Index, "index 3 is outside an axis of length 3");
    fails(-1.0, shifted, Index, "index -1 is outside an axis of length 3");

    #[traced]
    fn written(x: Real) -> Real {
        let mut m = Real::zeros([2, 4]);
        m[1][x as usize] = 1.0; // here
        m[[x as usize, 0]] *= 2.0; // here
        m
    }
    fails(4.0, written, Index, "index 4 is outside an axis of length 4");
    fails(2.0, written, Index, "index 2 is outside an axis of length 2");

    let gathered = |x| Real::full(3, x)[&[1, 3, 2]]; // here
    fails(0.0, gathered, Index, "index 3, at position [1] of the indices, is outside an axis of length 3");
    fails(0.0, |x| Real::full(0, x)[0], Index, "length 0"); // here
    fails(0.0, |x| Real::full(3, x)[1..5], Index, "1..5"); // here
    fails(0.0, |x| x[0], Shape, "a scalar cannot be indexed"); // here
}

#[test]
fn operands() {
    fails(0.0, |x| x + usize::MAX, Data, "18446744073709551615 does not fit"); // here
    fails(0.0, |x| x * &vec![vec![1.0], vec![]], Shape, "rows of lengths 1 and 0"); // here
    fails(0.0, |x| Int::from(7) % x.gt(0.0), Parameter, "7 is divided by zero"); // here
    fails(0.0, |_| Int::from(1) << 64, Parameter, "a shift by 64"); // here
    fails(2.0, |x| x.clamp(x, 1.0), Parameter, "2.0 and 1.0"); // here
    fails(0.0, |_| Real::zeros(2).log_add_exp([1.0; 3]), Shape, "[2] and [3]"); // here
    fails(0.0, |x| x.cumsum().row(0).t().cumsum(), Shape, "needs an array"); // here
}

#[test]
fn rewritten_operators_keep_their_lines() {
    #[traced]
    fn misfit(case: usize) -> Real {
        let (two, three) = (Real::zeros(2), Int::zeros(3));
        match case {
            0 => (two < three) * 1.0,                        // here
            1 => three as f64 * two,                         // here
            2 => 2 * three * two,                            // here
            3 => three * if two[0] > 0 { two } else { 1.0 }, // here
            _ => 1 / three * 1.0,                            // here
        }
    }
    (0..4).for_each(|case| fails(0.0, |_| misfit(case), Shape, "do not match"));
    fails(0.0, |_| misfit(4), Parameter, "divided by zero");
}

#[test]
#[rustfmt::skip]
fn shapes_of_state() {
    #[traced]
    fn misfit(x: Real, case: usize) -> Vec<Real> {
        let (mut v, mut list) = (Real::zeros(2), vec![x]);
        match case {
            0 => for _ in 0..2 { v = Real::concat([v, x]) }, // here
            1 => if x > 0.0 { v = Real::zeros(3) }, // here
            2 => if v > 0.0 { v = x }, // here
            3 => for _ in 0..2 { list.insert(0, x); }, // here
            _ => while x > 0.0 { list.clear(); }, // here
        }
        [vec![v], list].concat()
    }
    fails(0.0, |x| misfit(x, 0), Shape, "`v` has both shape [2] and shape [3] in a traced loop");
    fails(0.0, |x| misfit(x, 1), Shape, "`v` has both shape [3] and shape [2] in a traced `if`");
    fails(0.0, |x| misfit(x, 2), Shape, "c.select(a, b)");
    fails(0.0, |x| misfit(x, 3), Shape, "`list` holds a `Vec` of length 1 and of length 2");
    fails(0.0, |x| misfit(x, 4), Shape, "`list` holds a `Vec` of length 1 and of length 0");
}

#[test]
#[rustfmt::skip]
fn maxima_and_caps() {
    #[traced]
    fn count(x: Real, case: usize) -> Int {
        let mut n = 0;
        match case {
            0 => { #[max(2 + 3)] for _ in 0..x as i64 { n += 1 } } // here
            1 => { #[max(5)] while n < x { n += 1 } } // here
            2 => for _ in 0..x as i64 { n += 1 }, // here
            3 => while n < x { n += 1 }, // here
            4 => for _ in 0..(x as i64).min(150_000) { n += 1 }, // here
            5 => for _ in -x as i64..=x as i64 { n += 1 }, // here
            6 => for _ in (0..5).step_by(x as usize) { n += 1 }, // here
            _ => { #[max(1)] for _ in [1, 2] { n += 1 } } // here
        }
        n
    }
    for case in [0, 1] {
        assert_eq!(eval(5.0, |x| count(x, case)), [5.0]);
        fails(6.0, |x| count(x, case), Limit, "raise the number in `#[max(5)]`");
    }
    for case in [2, 3] {
        assert_eq!(eval(1e5, |x| count(x, case)), [1e5]);
        fails(1e5 + 1.0, |x| count(x, case), Limit, "the default cap of 100000");
    }
    assert_eq!(eval(1e9, |x| count(x, 4)), [150_000.0]);
    fails(1e30, |x| count(x, 5), Limit, "the default cap");
    fails(0.0, |x| count(x, 6), Parameter, "a positive step, not 0");
    fails(0.0, |x| count(x, 7), Limit, "`#[max(1)]`");
}

#[test]
#[rustfmt::skip]
fn an_endless_host_loop_is_stopped_and_named() {
    #[traced]
    fn long(mut x: Real) -> Real {
        for _ in unroll(0..u64::MAX) { // here
            for _ in unroll(0..3) {
                x = x.exp();
            }
        }
        x
    }
    fails(0.0, long, Limit, "write `for i in 0..n`");
}

#[test]
#[rustfmt::skip]
fn endless_recursion_is_stopped() {
    #[traced]
    fn halve(x: Real) -> Real {
        if x > 1.0 { halve(x / 2.0) + halve(x / 3.0) } else { x } // here
    }
    fails(0.0, halve, Limit, "nest more than 64 deep");
}

#[test]
fn host_code_after_a_failure_still_finds_what_it_built() {
    #[traced]
    fn built(x: Real) -> Real {
        let mut items = vec![];
        for k in unroll(0..3) {
            items.push(x[k]); // here
        }
        items[2]
    }
    fails(0.0, built, Shape, "a scalar cannot be indexed");
}
