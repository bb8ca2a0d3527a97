//! The axes that a reduction folds away.

use super::{axis_len, misfit};
use crate::ir::{element_count, Binary, Node};
use crate::lang::IntoShape;
use crate::Result;

/// The axes of a reduction: `1`, `[0, 2]`, a slice of axes, or any of those in [`KeepDims`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name axes",
    note = "write a host `usize`, an array of them such as `[0, 2]`, or either in `KeepDims(..)`"
)]
pub trait IntoAxes: Sealed {}

pub trait Sealed {
    /// The axes, and whether the result keeps them.
    fn into_axes(self) -> (Vec<usize>, bool);
}

/// Axes that a reduction leaves in place with length 1, so that its result broadcasts against its operand.
///
/// `x - x.mean_axis(KeepDims(0))` centres the columns of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct KeepDims<A>(pub A);

impl<A: IntoShape> IntoAxes for A {}
impl<A: IntoShape> IntoAxes for KeepDims<A> {}

impl<A: IntoShape> Sealed for A {
    fn into_axes(self) -> (Vec<usize>, bool) {
        (self.into_shape(), false)
    }
}

impl<A: IntoShape> Sealed for KeepDims<A> {
    fn into_axes(self) -> (Vec<usize>, bool) {
        (self.0.into_shape(), true)
    }
}

pub(super) fn all_axes(x: Node) -> Vec<usize> {
    (0..x.rank()).collect()
}

/// Some axes of a shape, each of which exists and is named once.
pub(super) struct Axes {
    pub shape: Vec<usize>,
    /// They ascend.
    pub chosen: Vec<usize>,
    are_kept: bool,
}

impl Axes {
    pub(super) fn of(x: Node, axes: impl IntoAxes) -> Result<Axes> {
        let (shape, (mut chosen, are_kept)) = (x.shape(), axes.into_axes());
        chosen.sort_unstable();
        chosen.iter().try_for_each(|&axis| axis_len(&shape, axis).map(drop))?;
        match chosen.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => misfit(format!("axis {} of shape {shape:?} is named twice", pair[0])),
            None => Ok(Axes { shape, chosen, are_kept }),
        }
    }

    fn others(&self) -> Vec<usize> {
        (0..self.shape.len()).filter(|axis| !self.chosen.contains(axis)).collect()
    }

    fn lens(&self, axes: &[usize]) -> Vec<usize> {
        axes.iter().map(|&axis| self.shape[axis]).collect()
    }

    /// The shape with length 1 for the chosen axes, or else for the others.
    fn collapsed(&self, chosen: bool) -> Vec<usize> {
        let len = |axis| if self.chosen.contains(&axis) == chosen { 1 } else { self.shape[axis] };
        (0..self.shape.len()).map(len).collect()
    }

    /// The number of elements that go into each result.
    pub(super) fn count(&self) -> usize {
        element_count(&self.lens(&self.chosen))
    }

    /// The shape without the chosen axes.
    pub(super) fn remaining(&self) -> Vec<usize> {
        self.lens(&self.others())
    }

    pub(super) fn fold(&self, x: Node, op: Binary) -> Node {
        x.reduce(op, &self.chosen)
    }

    /// Something folded, made to broadcast against the shape again.
    pub(super) fn restored(&self, folded: Node) -> Node {
        if folded.rank() == 0 {
            return folded;
        }
        folded.reshape(&self.collapsed(true))
    }

    /// Something folded, in the shape that the user asked for.
    pub(super) fn result(&self, folded: Node) -> Node {
        if self.are_kept {
            return folded.reshape(&self.collapsed(true));
        }
        folded
    }

    /// The row-major position of each element within the chosen axes.
    pub(super) fn positions(&self) -> Node {
        Node::iota(self.count()).reshape(&self.collapsed(false))
    }

    /// `x` with the chosen axes merged into one, which comes first.
    pub(super) fn merged(&self, x: Node) -> Node {
        x.transpose(&[self.chosen.clone(), self.others()].concat())
            .reshape(&[vec![self.count()], self.remaining()].concat())
    }
}
