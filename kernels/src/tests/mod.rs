//! Every test runs on each instruction set that the CPU has, and on emulations of the other vector widths.

mod accuracy;
mod matrix;
mod power;
mod slices;
mod sums;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::isa::Path;
use crate::{scalar, Kernels};

fn every_path() -> Vec<Kernels> {
    [Kernels::available(), vec![Kernels(Path::Emulated2), Kernels(Path::Emulated8)]].concat()
}

/// A kernel of one argument, its scalar counterpart, and the most ulps by which it may miss the rounded true value.
struct Unary {
    name: &'static str,
    kernel: fn(Kernels, &[f64], &mut [f64]),
    scalar: fn(f64) -> f64,
    ulps: u64,
}

impl Unary {
    fn apply(&self, kernels: Kernels, x: &[f64]) -> Vec<f64> {
        let mut out = vec![0.0; x.len()];
        (self.kernel)(kernels, x, &mut out);
        out
    }
}

const UNARY: [Unary; 13] = [
    Unary { name: "exp", kernel: Kernels::exp, scalar: f64::exp, ulps: 1 },
    Unary { name: "exp_m1", kernel: Kernels::exp_m1, scalar: f64::exp_m1, ulps: 2 },
    Unary { name: "ln", kernel: Kernels::ln, scalar: f64::ln, ulps: 1 },
    Unary { name: "ln_1p", kernel: Kernels::ln_1p, scalar: f64::ln_1p, ulps: 2 },
    Unary { name: "tanh", kernel: Kernels::tanh, scalar: f64::tanh, ulps: 3 },
    Unary { name: "softplus", kernel: Kernels::softplus, scalar: scalar::softplus, ulps: 4 },
    Unary { name: "sigmoid", kernel: Kernels::sigmoid, scalar: scalar::sigmoid, ulps: 4 },
    Unary { name: "ln_gamma", kernel: Kernels::ln_gamma, scalar: scalar::ln_gamma, ulps: 5 },
    Unary { name: "digamma", kernel: Kernels::digamma, scalar: scalar::digamma, ulps: 5 },
    Unary { name: "erfc", kernel: Kernels::erfc, scalar: scalar::erfc, ulps: 4 },
    Unary { name: "sin", kernel: Kernels::sin, scalar: f64::sin, ulps: 2 },
    Unary { name: "cos", kernel: Kernels::cos, scalar: f64::cos, ulps: 2 },
    Unary { name: "atan", kernel: Kernels::atan, scalar: f64::atan, ulps: 2 },
];

/// The steps from one float to the other. A wrong sign, even of zero, or a lone NaN or infinity is infinitely far.
fn ulps(a: f64, b: f64) -> u64 {
    if a.is_nan() && b.is_nan() {
        0
    } else if a != b && !(a.is_finite() && b.is_finite()) {
        u64::MAX
    } else {
        a.to_bits().abs_diff(b.to_bits())
    }
}

/// Both signs of zero, the extremes, and NaNs whose payloads would upset integer arithmetic.
fn special_values() -> Vec<f64> {
    let payloads = [0x7fff_ffff_ffff_ffff, 0x7ff8_0000_0000_0801].map(f64::from_bits);
    let numbers = [0.0, 5e-324, f64::MIN_POSITIVE, 0.5, 1.0, 2.0, 3.0, 800.0, 1e300, f64::MAX, f64::INFINITY, f64::NAN];
    numbers.into_iter().chain(payloads).flat_map(|x| [x, -x]).collect()
}

fn seeded() -> StdRng {
    StdRng::seed_from_u64(1)
}

fn uniform(rng: &mut StdRng, lo: f64, hi: f64, count: usize) -> Vec<f64> {
    (0..count).map(|_| rng.random_range(lo..hi)).collect()
}

/// Floats of every sign and exponent.
fn any_bits(rng: &mut StdRng, count: usize) -> Vec<f64> {
    (0..count).map(|_| f64::from_bits(rng.random())).collect()
}

#[test]
fn the_best_path_comes_first_and_the_portable_one_last() {
    let names: Vec<_> = Kernels::available().into_iter().map(Kernels::name).collect();
    assert_eq!((names[0], names[names.len() - 1]), (Kernels::best().name(), "portable"));
}
