//! The wide SIMD kernels that genjit's compiled code calls tile by tile. This is not a stable interface.
//!
//! ```
//! let kernels = genjit_kernels::Kernels::best();
//! let (mut softplus, mut sigmoid) = ([0.0; 2], [0.0; 2]);
//! kernels.softplus_sigmoid(&[0.0, 800.0], &mut softplus, &mut sigmoid);
//! assert_eq!((softplus[1], sigmoid), (800.0, [0.5, 1.0]));
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod circular;
#[doc(hidden)]
pub mod coefficients;
mod elementwise;
mod error_function;
mod exponential;
mod gamma;
#[doc(hidden)]
pub mod isa;
mod log_sums;
mod logarithm;
mod logistic;
mod matrix;
mod power;
mod recurrence;
pub mod scalar;
#[cfg(test)]
mod tests;
#[doc(hidden)]
pub mod wide;

use elementwise::Map;
use isa::{Job, Path};
use log_sums::{LogSum, Logarithm};
use matrix::{AddRowDots, CombineRows, Rows};
use recurrence::Recurrence;

/// The kernels of one instruction set that this CPU has.
///
/// Slices may have any length and any alignment. An elementwise kernel is accurate to a few ulp, gives an element the
/// same result wherever it stands, and panics unless its slices have equal lengths.
#[derive(Clone, Copy, Debug)]
pub struct Kernels(Path);

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident => $function:path,)*) => {$(
        $(#[$doc])*
        #[inline(never)]
        pub fn $name(self, x: &[f64], out: &mut [f64]) {
            self.0.run(Map::new($function, [x], [out]))
        }
    )*};
}

impl Kernels {
    /// The widest instruction set that this CPU has.
    pub fn best() -> Kernels {
        Kernels(Path::detect().next().unwrap_or(Path::Portable))
    }

    /// Every instruction set that this CPU has, widest first.
    pub fn available() -> Vec<Kernels> {
        Path::detect().map(Kernels).collect()
    }

    /// `"avx512"`, `"avx2"`, `"neon"` or `"portable"`.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// Runs a job of the caller's own.
    #[inline(always)]
    pub fn run(self, job: impl Job) {
        self.0.run(job)
    }

    unary! {
        /// eˣ.
        exp => exponential::Exp,
        /// eˣ − 1.
        exp_m1 => exponential::ExpM1,
        /// ln x.
        ln => logarithm::Ln,
        /// ln(1 + x).
        ln_1p => logarithm::Ln1p,
        /// tanh x.
        tanh => exponential::Tanh,
        /// ln(1 + eˣ).
        softplus => logistic::Softplus,
        /// 1 / (1 + e⁻ˣ).
        sigmoid => logistic::Sigmoid,
        /// ln |Γ(x)|, exactly 0 at 1 and 2. Negative arguments go one by one to [`scalar::ln_gamma`].
        ln_gamma => gamma::LnGamma,
        /// ψ(x). Negative arguments go one by one to [`scalar::digamma`], whose error bounds hold here too.
        digamma => gamma::Digamma,
        /// 1 − erf x.
        erfc => error_function::Erfc,
        /// sin x. Arguments beyond ±1.6·10⁶ go one by one to `libm`.
        sin => circular::Sin,
        /// cos x. Arguments beyond ±1.6·10⁶ go one by one to `libm`.
        cos => circular::Cos,
        /// atan x.
        atan => circular::Atan,
    }

    /// The results of [`Self::softplus`] and [`Self::sigmoid`], bit for bit, from one exponential.
    #[inline(never)]
    pub fn softplus_sigmoid(self, x: &[f64], softplus: &mut [f64], sigmoid: &mut [f64]) {
        self.0.run(Map::new(logistic::SoftplusSigmoid, [x], [softplus, sigmoid]))
    }

    /// Σ ln x. Each term adds an absolute error of about 10⁻¹⁶, as the rounding of its x does.
    #[inline(never)]
    pub fn sum_ln(self, x: &[f64]) -> f64 {
        self.sum_of(logarithm::Ln, Kernels::ln, x)
    }

    /// Σ ln(1 + x), as accurate as the sum of the rounded terms. It is fast where no x is negative.
    #[inline(never)]
    pub fn sum_ln_1p(self, x: &[f64]) -> f64 {
        self.sum_of(logarithm::Ln1p, Kernels::ln_1p, x)
    }

    #[inline(always)]
    fn sum_of(self, logarithm: impl Logarithm, each: fn(Kernels, &[f64], &mut [f64]), x: &[f64]) -> f64 {
        let mut total = None;
        self.0.run(LogSum { logarithm, x, total: &mut total });
        total.unwrap_or_else(|| self.sum_each(each, x))
    }

    #[inline(never)]
    fn sum_each(self, each: fn(Kernels, &[f64], &mut [f64]), x: &[f64]) -> f64 {
        let (mut terms, mut sums) = ([0.0; 128], [0.0; 8]);
        for x in x.chunks(terms.len()) {
            each(self, x, &mut terms[..x.len()]);
            terms[x.len()..].fill(0.0);
            for eight in terms.as_chunks::<8>().0 {
                sums.iter_mut().zip(eight).for_each(|(sum, term)| *sum += term);
            }
        }
        sums.iter().sum()
    }

    /// `states[t + 1] = factor * states[t] + terms[t]`, from the given `states[0]`. With `backwards`, the last term comes
    /// first. With `keeps_zero`, a state of 0 times any factor is 0. Panics unless there is one more state than terms.
    #[inline(never)]
    pub fn recurrence(self, factor: f64, keeps_zero: bool, terms: &[f64], backwards: bool, states: &mut [f64]) {
        assert_eq!(states.len(), terms.len() + 1);
        let (start, mut job) = (states[0], Recurrence { factor, terms, backwards, states });
        // Blocks need powers of the factor that neither underflow nor magnify errors, and finite terms.
        if (1e-30..=1.0).contains(&factor.abs()) {
            self.0.run(&mut job);
            if job.states[terms.len()].is_finite() {
                return;
            }
            job.states[0] = start;
        }
        if keeps_zero && !factor.is_finite() {
            job.step_from(0, |state| if state == 0.0 { 0.0 } else { factor * state })
        } else {
            job.step_from(0, |state| factor * state)
        }
    }

    /// xʸ, with the special cases of C's `pow`.
    #[inline(never)]
    pub fn pow(self, x: &[f64], y: &[f64], out: &mut [f64]) {
        self.0.run(Map::new(power::Pow, [x, y], [out]))
    }

    /// `out[t] = Σ weights[r] * m[r * stride + t]`, summed over r. Panics if `m` is too short.
    #[inline(never)]
    pub fn combine_rows(self, m: &[f64], stride: usize, weights: &[f64], out: &mut [f64]) {
        self.0.run(CombineRows { m: Rows { values: m, stride }, weights, out })
    }

    /// `sums[r] += Σ m[r * stride + t] * v[t]`, summed over t. Panics if `m` is too short.
    #[inline(never)]
    pub fn add_row_dots(self, m: &[f64], stride: usize, v: &[f64], sums: &mut [f64]) {
        self.0.run(AddRowDots { m: Rows { values: m, stride }, v, sums })
    }
}
