//! Reductions over a sliding window, and convolution.

use super::matmul::matmul;
use super::sliding::Slide;
use super::{misfit, operation, Sliding};
use crate::ir::{element_count, trace, Binary, Compare, Dtype, Node, Scalar, Type, Window};
use crate::lang::{Int, IntoShape, Real};
use crate::Result;

/// With at most this many pairs of channels, mixing them costs less in a fused pass than as a matrix product.
const FEW_CHANNELS: usize = 16;

fn reduced(op: Binary, x: Node, window: &[usize], sliding: &Sliding) -> Result<Node> {
    let slide = Slide::new(&x.shape(), window, sliding, false)?;
    let identity = Node::from(op.identity(x.dtype()).unwrap_or(Scalar::from(1i64).convert(x.dtype())));
    let (prepared, shape) = (slide.prepared(x, identity)?, slide.patch_shape());
    let result = slide.fold(prepared, identity.broadcast(&shape), |total, _, patch| total.binary(op, patch));
    if x.dtype() != Dtype::F64 || !matches!(op, Binary::Min | Binary::Max) {
        return Ok(slide.finished(result));
    }
    // An extreme is differentiated as the mean of the elements that equal it. That shares ties equally, and keeps no tape.
    let over_ties = |term: &dyn Fn(Node) -> Node| {
        let add = |total, _, patch: Node| total + patch.compare(Compare::Eq, result).select(term(patch), 0.0);
        slide.fold(prepared, Node::from(0.0).broadcast(&shape), add)
    };
    let (sum, count) = (over_ties(&|patch| patch), over_ties(&|_| 1.0.into()));
    Ok(slide.finished(result.with_slopes(&[(sum, count.recip())])))
}

macro_rules! windowed {
    ($Kind:ident: $($(#[$doc:meta])* $method:ident $op:ident,)*) => {
        /// Reductions over a window that slides along the last axes, one for each of its own.
        impl $Kind {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $method(self, window: impl IntoShape, sliding: Sliding) -> $Kind {
                operation(|| reduced(Binary::$op, self.0, &window.into_shape(), &sliding))
            }
        )*}
    };
    ($($Kind:ident)*) => {$(
        windowed! { $Kind:
            /// The sum of each window.
            window_sum Add,
            /// The product of each window.
            window_product Mul,
            /// The least element of each window, or NaN if there is one. Elements that tie share the derivative equally.
            window_min Min,
            /// The greatest element of each window, or NaN if there is one. Elements that tie share the derivative equally.
            window_max Max,
        }
    )*};
}

windowed!(Real Int);

fn convolution(x: Node, kernel: Node, sliding: &Sliding) -> Result<Node> {
    let slide = Slide::new(&x.shape(), &kernel.shape(), sliding, true)?;
    let weights = kernel.flatten().slice(Window::reversed(0, kernel.len()));
    let (prepared, zeros) = (slide.prepared(x, 0.0.into())?, Node::from(0.0).broadcast(&slide.patch_shape()));
    Ok(slide.finished(slide.fold(prepared, zeros, |total, at, patch| total + patch * weights.gather(&[at]))))
}

fn channel_correlation(x: Node, kernel: Node, sliding: &Sliding) -> Result<Node> {
    let (shape, given) = (x.shape(), kernel.shape());
    let (outputs, inputs, window) = match &given[..] {
        [outputs, inputs, window @ ..] if shape.iter().rev().nth(window.len()) == Some(inputs) => {
            (*outputs, *inputs, window)
        }
        _ => {
            let forms = "they must be [outputs, inputs, window…] and […, inputs, positions…]";
            return misfit(format!("a kernel of shape {given:?} does not match shape {shape:?}: {forms}"));
        }
    };
    let slide = Slide::new(&shape, window, sliding, false)?;
    let weights = kernel.reshape(&[outputs, inputs, element_count(window)]).transpose(&[2, 1, 0]);
    // A patch ends in its channels.
    let mut sites = slide.patch_shape();
    sites.pop();
    let mixed = |patch: Node, weights: Node| {
        if inputs * outputs > FEW_CHANNELS && inputs.min(outputs) > 1 {
            return matmul(patch, weights).unwrap_or_else(trace::fail);
        }
        (patch.spread(&[], &[1]) * weights.spread(&vec![1; sites.len()], &[])).reduce(Binary::Add, &[sites.len()])
    };
    let zeros = Node::zeros(&Type::new(Dtype::F64, &[&sites[..], &[outputs]].concat()));
    let prepared = slide.prepared(x, 0.0.into())?;
    Ok(slide.finished(slide.fold(prepared, zeros, |total, at, patch| total + mixed(patch, weights.gather(&[at])))))
}

impl Real {
    /// The mean of each window, as for [`window_sum`](Real::window_sum). Padding does not count.
    #[track_caller]
    pub fn window_mean(self, window: impl IntoShape, sliding: Sliding) -> Real {
        operation(|| {
            let (window, mut shape) = (window.into_shape(), self.shape());
            let sums = reduced(Binary::Add, self.0, &window, &sliding)?;
            let batch = shape.len() - window.len();
            shape[..batch].fill(1);
            Ok(sums / reduced(Binary::Add, Node::from(1.0).broadcast(&shape), &window, &sliding)?)
        })
    }

    /// The convolution with a kernel that slides along the last axes, one for each of its own.
    ///
    /// The kernel is reversed, as in mathematics and NumPy: with [`Sliding::full`], element t is Σⱼ kernel\[j\]·x\[t − j\].
    #[track_caller]
    pub fn convolve(self, kernel: impl Into<Real>, sliding: Sliding) -> Real {
        operation(|| convolution(self.0, kernel.into().0, &sliding))
    }

    /// The convolution of a neural network, which mixes channels and does not reverse its kernel.
    ///
    /// An array `[…, inputs, positions…]` and a kernel `[outputs, inputs, window…]` give `[…, outputs, stops…]`.
    #[track_caller]
    pub fn conv(self, kernel: impl Into<Real>, sliding: Sliding) -> Real {
        operation(|| channel_correlation(self.0, kernel.into().0, &sliding))
    }
}
