//! Linear algebra. The last two axes of an array are a matrix, and any before them hold independent ones.

mod covariance;
mod factorizations;
pub(crate) mod matrix;
mod rule;
mod structure;

pub use covariance::GpKernel;
pub(crate) use factorizations::unpacked;
pub(crate) use rule::Rule;

use crate::ir::Node;
use crate::lang::misfit;

/// `x`, if it is a square matrix or a stack of them. Otherwise the trace fails, and says that `method` needs one.
fn square(x: Node, method: &str) -> Node {
    match x.shape()[..] {
        [.., rows, columns] if rows == columns => x,
        ref shape => misfit(format!("`{method}` needs a square matrix, not an array of shape {shape:?}")),
    }
}
