//! The functions that compiled code calls.
//!
//! # Safety
//!
//! For all of them: each pointer is aligned and valid for the stated number of elements, and nothing that is written
//! overlaps another argument. The emitter passes static shapes, and always writes to a buffer or tile of its own.
//!
//! Compiled code has no unwind tables, so a panic here aborts the process. The user's code is run under `catch_unwind`.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use genjit_kernels::Kernels;

use crate::ir::random::Stream;
use crate::ir::{decompositions, triangular, Binary, Custom, Law, Unary};

/// The address of a function of this module.
pub(super) type Address = *const ();

macro_rules! transcendentals {
    ($($op:ident $kernel:ident),*) => {
        /// `(x) -> f(x)` for one number, and `(kernels, len, x, out)` for many.
        pub(super) fn transcendental(op: Unary) -> (Address, Address) {
            match op {
                $(Unary::$op => {
                    extern "C" fn one(x: f64) -> f64 {
                        Unary::$op.eval(x.into()).to_f64()
                    }
                    unsafe extern "C" fn many(kernels: &Kernels, len: usize, x: *const f64, out: *mut f64) {
                        // SAFETY: see the module's documentation.
                        unsafe { kernels.$kernel(from_raw_parts(x, len), from_raw_parts_mut(out, len)) }
                    }
                    (one as Address, many as Address)
                })*
                _ => unreachable!("{op:?} is an instruction"),
            }
        }
    };
}

transcendentals!(
    Exp exp, ExpM1 exp_m1, Ln ln, Ln1p ln_1p, Tanh tanh, Softplus softplus, Sigmoid sigmoid, LnGamma ln_gamma,
    Digamma digamma, Erfc erfc, Sin sin, Cos cos, Atan atan
);

pub(super) extern "C" fn pow_one(x: f64, y: f64) -> f64 {
    Binary::Pow.eval(x.into(), y.into()).to_f64()
}

pub(super) extern "C" fn remainder(x: f64, y: f64) -> f64 {
    Binary::Rem.eval(x.into(), y.into()).to_f64()
}

pub(super) extern "C" fn floor(x: f64) -> f64 {
    x.floor()
}

pub(super) extern "C" fn trunc(x: f64) -> f64 {
    x.trunc()
}

pub(super) extern "C" fn child_key(key: u64, stream: u64) -> u64 {
    crate::ir::random::child_key(key, stream)
}

pub(super) unsafe extern "C" fn pow(kernels: &Kernels, len: usize, x: *const f64, y: *const f64, out: *mut f64) {
    // SAFETY: see the module's documentation.
    unsafe { kernels.pow(from_raw_parts(x, len), from_raw_parts(y, len), from_raw_parts_mut(out, len)) }
}

pub(super) unsafe extern "C" fn softplus_sigmoid(
    kernels: &Kernels,
    len: usize,
    x: *const f64,
    softplus: *mut f64,
    sigmoid: *mut f64,
) {
    // SAFETY: see the module's documentation.
    unsafe {
        kernels.softplus_sigmoid(
            from_raw_parts(x, len),
            from_raw_parts_mut(softplus, len),
            from_raw_parts_mut(sigmoid, len),
        )
    }
}

pub(super) unsafe extern "C" fn sum_ln(kernels: &Kernels, len: usize, x: *const f64) -> f64 {
    // SAFETY: see the module's documentation.
    kernels.sum_ln(unsafe { from_raw_parts(x, len) })
}

pub(super) unsafe extern "C" fn sum_ln_1p(kernels: &Kernels, len: usize, x: *const f64) -> f64 {
    // SAFETY: see the module's documentation.
    kernels.sum_ln_1p(unsafe { from_raw_parts(x, len) })
}

/// `states` has one more element than `terms`.
pub(super) unsafe extern "C" fn recurrence(
    kernels: &Kernels,
    factor: f64,
    len: usize,
    keeps_zero: usize,
    backwards: usize,
    terms: *const f64,
    states: *mut f64,
) {
    // SAFETY: see the module's documentation.
    let (terms, states) = unsafe { (from_raw_parts(terms, len), from_raw_parts_mut(states, len + 1)) };
    kernels.recurrence(factor, keeps_zero != 0, terms, backwards != 0, states);
}

/// The elements from the start of the first of `rows` rows of `len` to the end of the last.
fn span(rows: usize, stride: usize, len: usize) -> usize {
    rows.checked_sub(1).map_or(0, |last| last * stride + len)
}

pub(super) unsafe extern "C" fn combine_rows(
    kernels: &Kernels,
    len: usize,
    matrix: *const f64,
    rows: usize,
    stride: usize,
    weights: *const f64,
    out: *mut f64,
) {
    // SAFETY: see the module's documentation; `weights` has one element for each row.
    unsafe {
        let matrix = from_raw_parts(matrix, span(rows, stride, len));
        kernels.combine_rows(matrix, stride, from_raw_parts(weights, rows), from_raw_parts_mut(out, len));
    }
}

pub(super) unsafe extern "C" fn add_row_dots(
    kernels: &Kernels,
    len: usize,
    matrix: *const f64,
    rows: usize,
    stride: usize,
    vector: *const f64,
    sums: *mut f64,
) {
    // SAFETY: see the module's documentation; `sums` has one element for each row.
    unsafe {
        let matrix = from_raw_parts(matrix, span(rows, stride, len));
        kernels.add_row_dots(matrix, stride, from_raw_parts(vector, len), from_raw_parts_mut(sums, rows));
    }
}

/// The product of row-major matrices.
pub(super) unsafe extern "C" fn matrix_product(
    m: usize,
    k: usize,
    n: usize,
    a: *const f64,
    b: *const f64,
    out: *mut f64,
) {
    // SAFETY: see the module's documentation.
    let (a, b, out) = unsafe { (from_raw_parts(a, m * k), from_raw_parts(b, k * n), from_raw_parts_mut(out, m * n)) };
    genjit_dense::multiply([m, k, n], a, b, out);
}

pub(super) unsafe extern "C" fn lu(n: usize, matrix: *const f64, out: *mut f64) {
    // SAFETY: see the module's documentation; `out` has n + 1 rows.
    unsafe { decompositions::lu(n, from_raw_parts(matrix, n * n), from_raw_parts_mut(out, (n + 1) * n)) }
}

pub(super) unsafe extern "C" fn eigen(n: usize, matrix: *const f64, out: *mut f64) {
    // SAFETY: see the module's documentation; `out` has n + 1 rows.
    unsafe { decompositions::eigen(n, from_raw_parts(matrix, n * n), from_raw_parts_mut(out, (n + 1) * n)) }
}

pub(super) unsafe extern "C" fn cholesky(n: usize, matrix: *const f64, out: *mut f64) {
    // SAFETY: see the module's documentation.
    unsafe { triangular::cholesky(n, from_raw_parts(matrix, n * n), from_raw_parts_mut(out, n * n)) }
}

/// Solves in place for the `len` elements of `x`.
pub(super) unsafe extern "C" fn solve(n: usize, transposed: usize, len: usize, lower: *const f64, x: *mut f64) {
    // SAFETY: see the module's documentation.
    unsafe { triangular::solve(n, from_raw_parts(lower, n * n), transposed != 0, from_raw_parts_mut(x, len)) }
}

/// Sorts `total` keys in runs of `len`.
pub(super) unsafe extern "C" fn argsort(len: usize, are_floats: usize, total: usize, keys: *const u64, out: *mut u64) {
    // SAFETY: see the module's documentation.
    unsafe { crate::ir::argsort(len, are_floats != 0, from_raw_parts(keys, total), from_raw_parts_mut(out, total)) }
}

/// `args` holds the address of each argument.
pub(super) unsafe extern "C" fn custom(custom: &Custom, args: *const *const f64, out: *mut f64) {
    // SAFETY: see the module's documentation; the type rule has checked the lengths against those in `custom`.
    let (args, out): (Vec<&[f64]>, _) = unsafe {
        let args = from_raw_parts(args, custom.params.len()).iter().zip(&custom.params);
        (args.map(|(&arg, &len)| from_raw_parts(arg, len)).collect(), from_raw_parts_mut(out, custom.len))
    };
    custom.rules.run(&args, out);
}

/// The position of the first false element, or −1.
pub(super) unsafe extern "C" fn first_false(len: usize, holds: *const u64) -> i64 {
    // SAFETY: see the module's documentation.
    let holds = unsafe { from_raw_parts(holds, len) };
    holds.iter().position(|&word| word == 0).map_or(-1, |position| position as i64)
}

macro_rules! laws {
    ($($law:ident),*) => {
        /// `(key, stream, first, second) -> draw` for one number, and `(key, stream, first, second, len, out)` for many,
        /// where the parameters are pointers. Parameters that the law does not have are not read.
        pub(super) fn sampler(law: Law) -> (Address, Address) {
            match law {
                $(Law::$law => {
                    extern "C" fn one(key: u64, stream: u64, first: u64, second: u64) -> u64 {
                        Law::$law.draw(&mut Stream::new(key, stream), |k| [first, second][k]).bits
                    }
                    unsafe extern "C" fn many(key: u64, stream: u64, first: *const u64, second: *const u64, len: usize, out: *mut u64) {
                        let mut stream = Stream::new(key, stream);
                        for at in 0..len {
                            // SAFETY: see the module's documentation.
                            unsafe { *out.add(at) = Law::$law.draw(&mut stream, |k| *[first, second][k].add(at)).bits }
                        }
                    }
                    (one as Address, many as Address)
                })*
            }
        }
    };
}

laws!(Uniform, Normal, LnGamma, Poisson, Binomial);
