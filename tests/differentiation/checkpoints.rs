//! What the reverse sweep stores.

use genjit::prelude::*;

use super::*;

const WORD: usize = 8;

/// A damped recurrence. With `a` near 1 the first steps still matter at the end.
#[traced]
fn by_for(a: Real, steps: Int, is_checkpointed: bool) -> Real {
    let mut x = a;
    #[checkpoint(is_checkpointed)]
    #[max(10_000)]
    for t in 0..steps {
        x = a * x + 0.01 * (x + t).tanh();
    }
    x.sum()
}

#[traced]
fn by_while(a: Real, steps: Int) -> Real {
    let (mut x, mut t) = (a, 0);
    #[checkpoint]
    #[max(10_000)]
    while t < steps {
        x = a * x + 0.01 * (x + t).tanh();
        t += 1;
    }
    x.sum()
}

/// The same on the host, with its derivative carried forward.
fn expected(a: f64, steps: i64) -> f64 {
    let step = |(x, slope): (f64, f64), t: i64| {
        let y = (x + t as f64).tanh();
        (a * x + 0.01 * y, x + (a + 0.01 * (1.0 - y * y)) * slope)
    };
    (0..steps).fold((a, 1.0), step).1
}

const A: [f64; 3] = [0.999, 1.0, -0.9995];

#[test]
fn checkpoints_change_the_memory_and_not_the_gradient() {
    let compile = |f: fn(Real, Int) -> Real| {
        ad::compile(|a: Real, steps: Int| ad::gradient(|a| f(a, steps), a), &[&[3], &[]]).unwrap()
    };
    let mut ways = [compile(|a, n| by_for(a, n, false)), compile(|a, n| by_for(a, n, true)), compile(by_while)];
    for steps in [0, 1, 2, 99, 100, 101, 7919, 10_000] {
        for way in &mut ways {
            assert_close(way.call((&A, steps)).unwrap().slice(0).unwrap(), &A.map(|a| expected(a, steps)));
        }
    }
    let [taped, by_for, by_while] = ways.map(|way| way.memory());
    assert!(taped > 10_000 * 3 * WORD && by_for.max(by_while) < taped / 15, "{taped}, {by_for}, {by_while}");
}

#[test]
fn a_known_length_may_be_anything() {
    for steps in [0, 1, 2, 7919] {
        let found = at(&A, |a| ad::gradient(|a| by_for(a, steps.into(), true), a));
        assert_close(&found, &A.map(|a| expected(a, steps)));
    }
}

/// Gives aⁿ⁺¹, where n is the product of the counts.
#[traced]
fn nested(a: Real, outer: usize, inner: usize) -> Real {
    let mut x = a;
    for _ in 0..outer {
        for _ in 0..inner {
            x *= a;
        }
    }
    x.sum()
}

#[test]
fn a_tape_past_the_budget_is_checkpointed_unasked() {
    // Each would tape 400 MB.
    for (outer, inner) in [(1, 100_003), (2, 50_001), (317, 317), (25_000, 4)] {
        let mut gradient = ad::compile(|a: Real| ad::gradient(|a| nested(a, outer, inner), a), &[&[512]]).unwrap();
        assert!(gradient.memory() < 32 << 20, "{outer} × {inner}: {}", gradient.memory());
        let (a, n) = (1.0 - 1e-6f64, (outer * inner) as f64);
        assert_within(1e-9, gradient.call(&[a; 512]).unwrap().slice(0).unwrap(), &[(n + 1.0) * a.powf(n); 512]);
    }
}

#[traced]
fn smoothed(a: Real, len: usize) -> Real {
    let mut x = Real::full(len, 1.0);
    #[checkpoint]
    for t in 1..len {
        x[t] = a * x[t - 1];
    }
    x[len - 1]
}

#[test]
fn a_state_that_is_larger_than_the_tape_is_not_checkpointed() {
    let mut gradient = ad::compile(|a: Real| ad::gradient(|a| smoothed(a, 10_000), a), &[&[]]).unwrap();
    assert!(gradient.memory() < 10 * 10_000 * WORD, "{}", gradient.memory());
    assert_eq!(gradient.call(1.0).unwrap().scalar(0).unwrap(), 9999.0);
}

#[traced]
fn squashed(a: Real) -> Real {
    let mut x = a;
    for _ in 0..2000 {
        x = (a * x + 0.5).tanh() * 0.9;
    }
    x.sum()
}

/// The reverse needs x and a·x + ½, of which the second is cheaper to compute than to store.
#[test]
fn cheap_arithmetic_is_not_taped() {
    let gradient = ad::compile(|a: Real| ad::gradient(squashed, a), &[&[2000]]).unwrap();
    assert_eq!(gradient.memory() / (2000 * 2000 * WORD), 1);
}
