//! Derivatives through branches, masks and loops.

use genjit::prelude::*;

use super::*;

#[traced]
fn by_branch(x: Real) -> Real {
    if x > 1.0 {
        (x - 1.0).sqrt()
    } else {
        3.0 * x
    }
}

#[traced]
fn by_select(x: Real) -> Real {
    (x > 1.0).select((x - 1.0).sqrt(), 3.0 * x)
}

#[test]
fn the_side_not_taken_adds_exactly_zero() {
    for f in [by_branch, by_select] {
        let (mut first, mut second) = (value_and_slope(f), value_and_slope(|x| ad::gradient(f, x)));
        assert_eq!([-2.0, 1.0, 5.0].map(&mut first), [[-6.0, 3.0], [3.0, 3.0], [2.0, 0.25]]);
        assert_eq!([-2.0, 1.0, 5.0].map(&mut second), [[3.0, 0.0], [3.0, 0.0], [0.25, -0.03125]]);
    }
    assert_eq!(at(&[-2.0, 1.0, 5.0], |x| ad::gradient(|x| by_select(x).sum(), x)), [3.0, 3.0, 0.25]);
    assert_eq!(at(&[-2.0, 5.0], |x| ad::jacobian(by_select, x)), [3.0, 0.0, 0.0, 0.25]);
}

#[traced]
fn past_ten(x: Real) -> Real {
    let mut y = x;
    while y < 10.0 {
        y = y * y + 1.0;
    }
    y
}

#[test]
fn one_compiled_while_follows_each_input() {
    assert_eq!([4.0, 2.0, 11.0].map(value_and_slope(past_ten)), [[17.0, 8.0], [26.0, 40.0], [11.0, 1.0]]);
    // At 2 it is (x² + 1)² + 1, whose second derivative is 12x² + 4.
    assert_eq!([4.0, 2.0].map(value_and_slope(|x| ad::gradient(past_ten, x))), [[8.0, 2.0], [40.0, 52.0]]);
}

/// The pairs that `power` visits.
fn pairs(from: i64, to: i64, step: usize) -> impl Iterator<Item = (i64, i64)> {
    (from..=to).step_by(step).flat_map(|i| (-2..i).rev().step_by(2).map(move |j| (i, j)))
}

#[traced]
fn power(x: Real, from: Int, to: Int, step: Int) -> Real {
    let mut y = 1.0;
    #[max(20)]
    for i in (from..=to).step_by(step) {
        #[max(20)]
        for j in (-2..i).rev().step_by(2) {
            if (i + j) % 3 != 0 {
                y *= x;
            }
        }
    }
    y
}

#[test]
fn nested_loops_with_any_bounds_and_step() {
    let derivatives = |x: Real, from: Int, to: Int, step: Int| {
        let f = |x| power(x, from, to, step);
        Real::from([ad::gradient(f, x), ad::jvp(f, x, 1.0.into()).1, ad::hessian(f, x)])
    };
    let mut derivatives = ad::compile(derivatives, &[&[], &[], &[], &[]]).unwrap();
    for (from, to, step) in [(-4, 6, 1), (1, 9, 3), (5, 4, 2), (3, 3, 7)] {
        let (x, n) = (1.1f64, pairs(from, to, step).filter(|(i, j)| (i + j) % 3 != 0).count() as f64);
        let expected = [n * x.powf(n - 1.0), n * x.powf(n - 1.0), n * (n - 1.0) * x.powf(n - 2.0)];
        assert_close(derivatives.call((x, from, to, step)).unwrap().slice(0).unwrap(), &expected);
    }
}
