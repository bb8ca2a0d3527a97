//! Derivatives that are written by hand, on top of [`Node::with_slopes`]. A run without derivatives computes none of them.
//!
//! A second derivative differentiates the slopes, the surrogate or the Jacobian as they are written. Each must therefore
//! be the right function near the point, and not only at it: a `select` that guards one exact value loses its slope there.

use super::{Binary, Dtype, Node};

impl Node {
    /// The same value, whose derivative is 0.
    pub(crate) fn without_derivative(self) -> Node {
        if self.dtype() != Dtype::F64 {
            return self;
        }
        self.with_slopes(&[])
    }

    /// The same value, with the derivative of `surrogate`, whose own value does not matter.
    pub(crate) fn with_derivative_of(self, surrogate: Node) -> Node {
        self.with_slopes(&[(surrogate, 1.0.into())])
    }

    /// The same value, differentiated by pairs of an operand and a Jacobian. A Jacobian has the axes of the value, then
    /// those of its operand. If the operand has all of these too, each element of the value depends on its own part of it.
    pub(crate) fn with_jacobians(self, jacobians: &[(Node, Node)]) -> Node {
        let shape = self.shape();
        let linear = jacobians.iter().map(|&(operand, jacobian)| {
            let operand = if operand.shape() == jacobian.shape() { operand } else { operand.spread(&shape, &[]) };
            let terms = Node::from(0.0).with_slopes(&[(operand, jacobian)]);
            terms.reduce(Binary::Add, &(shape.len()..terms.rank()).collect::<Vec<_>>())
        });
        self.with_derivative_of(linear.reduce(|sum, term| sum + term).unwrap_or(0.0.into()))
    }
}
