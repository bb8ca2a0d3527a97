//! Special functions, written in the traced language.
//!
//! Each works element by element, on the log scale, and every loop has a cap that does not grow with the parameters. A
//! loop sums its own derivatives beside its value and hands them to `with_slopes`, so a gradient needs no tape. Those
//! sums are ordinary traced code, which can be differentiated again.

mod bessel;
mod elementary;
mod gamma;
mod incomplete;
mod loops;
mod normal;
pub(crate) mod saddle_point;
mod tails;
#[cfg(test)]
mod tests;

pub(crate) use elementary::{ln_1m_exp, ln_1p_ratio, polynomial, Fraction};
pub(crate) use gamma::{beta_term, ln_rising};
pub(crate) use incomplete::{beta_tails, gamma_tails};
pub(crate) use loops::{integrate, iterate, DEPTH};
pub(crate) use normal::{ln_mills, ln_mills_drop, mills, normal_quantile, LN_SQRT_TAU};
pub(crate) use tails::Tails;
