//! Products of stacks of matrices.

use super::{misfit, moved, operation};
use crate::ir::{element_count, repeat, Binary, Node, Step};
use crate::lang::Real;
use crate::Result;

/// A product with at most this many terms costs less fused with its neighbours in the stack than as a call.
const SMALL_PRODUCT: usize = 512;
/// The most terms that are written out as one array.
const MAX_TERMS: usize = 1 << 26;

impl Real {
    /// The matrix product over the last two axes, for each position of the axes before them. Those broadcast between
    /// arrays of equal rank. A single matrix or vector multiplies every matrix of a stack.
    ///
    /// On matrices and vectors it is [`dot`](Real::dot).
    #[track_caller]
    pub fn matmul(self, other: impl Into<Real>) -> Real {
        operation(|| matmul(self.0, other.into().0))
    }
}

pub(super) fn matmul(a: Node, b: Node) -> Result<Node> {
    let (left, right) = (a.shape(), b.shape());
    let refused =
        |reason: &str| misfit(format!("cannot take the matrix product of shapes {left:?} and {right:?}{reason}"));
    match (&left[..], &right[..]) {
        ([_] | [_, _], [_] | [_, _]) => Ok(a.dot(b)),
        // The rows of all the matrices make one tall matrix.
        ([rows @ .., inner], [same] | [same, _]) if inner == same => {
            Ok(a.reshape(&[element_count(rows), *inner]).dot(b).reshape(&[rows, &right[1..]].concat()))
        }
        // Likewise their columns, by A·B = (Bᵀ·Aᵀ)ᵀ.
        ([inner] | [_, inner], [batch @ .., same, _]) if inner == same => {
            let (b, is_vector) = (moved(b, batch.len(), batch.len() + 1), left.len() == 1);
            let product = matmul(b, if is_vector { a } else { moved(a, 0, 1) })?;
            Ok(if is_vector { product } else { moved(product, batch.len(), batch.len() + 1) })
        }
        ([own @ .., rows, inner], [other @ .., same, columns]) if inner == same => {
            match Node::common_shape([own.to_vec(), other.to_vec()]) {
                Ok(batch) => Ok(stacks(a, b, &batch, [*rows, *inner, *columns])),
                Err(_) => refused(": their leading axes do not broadcast"),
            }
        }
        _ => refused(""),
    }
}

fn stacks(a: Node, b: Node, batch: &[usize], [rows, inner, columns]: [usize; 3]) -> Node {
    let (count, terms) = (element_count(batch), element_count(&[rows, inner, columns]));
    let stacked = |matrix: &[usize]| [batch, matrix].concat();
    let (a, b) = (a.broadcast(&stacked(&[rows, inner])), b.broadcast(&stacked(&[inner, columns])));
    if terms <= SMALL_PRODUCT && count.saturating_mul(terms) <= MAX_TERMS {
        let terms = a.reshape(&stacked(&[rows, inner, 1])) * b.reshape(&stacked(&[1, inner, columns]));
        return terms.reduce(Binary::Add, &[batch.len() + 1]);
    }
    let (a, b) = (a.reshape(&[count, rows, inner]), b.reshape(&[count, inner, columns]));
    let looped = repeat((count as i64).into(), count, &[], |index, _| {
        Step::next(vec![], vec![a.gather(&[index]).dot(b.gather(&[index]))])
    });
    looped.stacks.first().map_or(Node::POISON, |products| products.reshape(&stacked(&[rows, columns])))
}
