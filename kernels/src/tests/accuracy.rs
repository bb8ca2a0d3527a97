//! The kernels of one argument against mpmath, `std` and `libm`.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use super::*;

/// How far the scalar functions may themselves be from the rounded true value.
const SCALAR_ULPS: u64 = 3;

const SWEEP: usize = 20_000;

fn assert_close(what: &str, x: &[f64], got: &[f64], expected: &[f64], bound: u64) {
    for ((x, &got), &expected) in x.iter().zip(got).zip(expected) {
        assert!(ulps(got, expected) <= bound, "{what} at {x:e}: {got:e}, not {expected:e}");
    }
}

#[test]
fn kernels_and_scalar_functions_match_mpmath() {
    let lines: Vec<Vec<&str>> =
        include_str!("../../tests/fixtures/values.txt").lines().map(|line| line.split(' ').collect()).collect();
    for f in &UNARY {
        let column =
            |i: usize| lines.iter().filter(|line| line[0] == f.name).map(|line| line[i].parse().unwrap()).collect();
        let (x, expected): (Vec<f64>, Vec<f64>) = (column(1), column(2));
        assert!(x.len() > 20, "too few values of {}", f.name);
        for kernels in every_path() {
            assert_close(&format!("{} on {kernels:?}", f.name), &x, &f.apply(kernels, &x), &expected, f.ulps);
        }
        let scalar: Vec<f64> = x.iter().copied().map(f.scalar).collect();
        assert_close(&format!("scalar {}", f.name), &x, &scalar, &expected, SCALAR_ULPS);
    }
}

#[test]
fn dense_sweeps_match_the_scalar_functions() {
    let rng = &mut seeded();
    let mut x = [special_values(), any_bits(rng, SWEEP)].concat();
    for (lo, hi) in [(-1.0, 1.0), (0.0, 5.0), (-40.0, 40.0), (-760.0, 760.0), (-746.0, -707.0), (-1e-308, 1e-308)] {
        x.extend(uniform(rng, lo, hi, SWEEP));
    }
    for centre in [-1.0, 0.0, 1.0, 2.0] {
        let distances = uniform(rng, -60.0, 0.0, SWEEP / 8).into_iter().map(f64::exp2);
        x.extend(distances.flat_map(|distance| [centre - distance, centre + distance]));
    }
    for f in &UNARY {
        let expected: Vec<f64> = x.iter().copied().map(f.scalar).collect();
        for kernels in every_path() {
            let what = format!("{} on {kernels:?}", f.name);
            assert_close(&what, &x, &f.apply(kernels, &x), &expected, f.ulps + SCALAR_ULPS);
        }
    }
}

/// Beside a multiple of π/2 nearly all digits of the angle cancel.
#[test]
fn sine_and_cosine_keep_their_digits_at_their_zeros() {
    let x: Vec<f64> = (0..1 << 20).step_by(7).map(|k| f64::from(k) * FRAC_PI_2).collect();
    for f in UNARY.iter().filter(|f| ["sin", "cos"].contains(&f.name)) {
        let expected: Vec<f64> = x.iter().copied().map(f.scalar).collect();
        for kernels in every_path() {
            assert_close(&format!("{} on {kernels:?}", f.name), &x, &f.apply(kernels, &x), &expected, f.ulps + 1);
        }
    }
}

/// `scalar::digamma` shares the kernel's formula, so here is another: 16 steps of ψ(x) = ψ(x + 1) − 1/x, then the
/// asymptotic series. Its terms cancel, so it bounds the error only against their size.
#[test]
fn digamma_matches_the_asymptotic_series() {
    let rng = &mut seeded();
    let x = [uniform(rng, -4.0, 6.0, SWEEP), uniform(rng, 6.0, 1000.0, SWEEP)].concat();
    let mut out = vec![0.0; x.len()];
    for kernels in every_path() {
        kernels.digamma(&x, &mut out);
        for (x, got) in x.iter().zip(&out) {
            let z = x + 16.0;
            let bernoulli = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0];
            let series = (1..).zip(bernoulli).map(|(n, b)| b / f64::from(2 * n) / z.powi(2 * n));
            let steps = (0..16).rev().map(|i| 1.0 / (x + f64::from(i)));
            let terms: Vec<f64> = series.chain([0.5 / z]).chain(steps).chain([-z.ln()]).collect();
            let (expected, size) = (-terms.iter().sum::<f64>(), terms.iter().map(|term| term.abs()).sum::<f64>());
            assert!((got - expected).abs() <= 4.0 * f64::EPSILON * size, "{kernels:?} at {x}: {got}, not {expected}");
        }
    }
}

#[test]
fn limits_poles_and_zeros_are_exact() {
    const INF: f64 = f64::INFINITY;
    const NAN: f64 = f64::NAN;
    let exact: [&[(f64, f64)]; 13] = [
        &[(0.0, 1.0), (-INF, 0.0), (-746.0, 0.0), (709.79, INF), (INF, INF)],
        &[(0.0, 0.0), (-0.0, -0.0), (5e-324, 5e-324), (-INF, -1.0), (709.79, INF), (INF, INF)],
        &[(1.0, 0.0), (0.0, -INF), (-0.0, -INF), (-5e-324, NAN), (-1.0, NAN), (-INF, NAN), (INF, INF)],
        &[(0.0, 0.0), (-0.0, -0.0), (5e-324, 5e-324), (-1.0, -INF), (-1.5, NAN), (INF, INF)],
        &[(0.0, 0.0), (-0.0, -0.0), (5e-324, 5e-324), (20.0, 1.0), (-INF, -1.0), (INF, 1.0)],
        &[(-INF, 0.0), (-746.0, 0.0), (40.0, 40.0), (f64::MAX, f64::MAX), (INF, INF)],
        &[(0.0, 0.5), (-0.0, 0.5), (-INF, 0.0), (-746.0, 0.0), (40.0, 1.0), (INF, 1.0)],
        &[(1.0, 0.0), (2.0, 0.0), (0.0, INF), (-3.0, INF), (f64::MAX, INF), (-INF, INF), (INF, INF)],
        &[(0.0, -INF), (-0.0, INF), (5e-324, -INF), (-3.0, NAN), (-INF, NAN), (INF, INF)],
        &[(0.0, 1.0), (-0.0, 1.0), (-7.0, 2.0), (-INF, 2.0), (28.0, 0.0), (INF, 0.0)],
        &[(0.0, 0.0), (-0.0, -0.0), (5e-324, 5e-324), (FRAC_PI_2, 1.0), (-INF, NAN), (INF, NAN)],
        &[(0.0, 1.0), (-0.0, 1.0), (PI, -1.0), (-INF, NAN), (INF, NAN)],
        &[(0.0, 0.0), (-0.0, -0.0), (5e-324, 5e-324), (1.0, FRAC_PI_4), (-INF, -FRAC_PI_2), (INF, FRAC_PI_2)],
    ];
    for (f, cases) in UNARY.iter().zip(exact) {
        let (x, expected): (Vec<f64>, Vec<f64>) = cases.iter().copied().chain([(NAN, NAN)]).unzip();
        for kernels in every_path() {
            assert_close(&format!("{} on {kernels:?}", f.name), &x, &f.apply(kernels, &x), &expected, 0);
        }
        let scalar: Vec<f64> = x.iter().copied().map(f.scalar).collect();
        assert_close(&format!("scalar {}", f.name), &x, &scalar, &expected, 0);
    }
}
