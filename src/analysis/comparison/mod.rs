//! Comparing models by how well each predicts an observation that is left out.

mod loo;
mod model;
mod table;

pub use loo::{LeftOut, Loo};
pub use table::{compare, Comparison, Ranked};

/// The standard error of a sum of n independent terms, √(n·variance), with n − `lost` in the variance's denominator. One
/// term has none.
fn standard_error(terms: impl ExactSizeIterator<Item = f64> + Clone, lost: f64) -> f64 {
    let n = terms.len() as f64;
    let mean = terms.clone().sum::<f64>() / n;
    match terms.len() {
        0 | 1 => f64::NAN,
        _ => (terms.map(|term| (term - mean).powi(2)).sum::<f64>() * n / (n - lost)).sqrt(),
    }
}
