//! How a window slides over an array.

use std::ops::Range;

use super::rearrange::padded;
use super::{laid_along, misfit};
use crate::ir::{element_count, repeat, unravel, Binary, Node, Step, Window};
use crate::lang::IntoShape;
use crate::Result;

/// A window of at most this many elements is written out, as slices that fuse into one pass.
const LARGEST_UNROLLED: usize = 16;
/// A larger one is a loop. A gather goes element by element, so each iteration shares one among this many slices.
const BLOCK: usize = 8;

/// How a window or a kernel slides: its stride, its dilation, and the padding of the array under it.
///
/// Each setting is one number for all the axes of the window, or one for each. Along an axis of length n, a window of
/// length k spans s = (k − 1)·dilation + 1 positions, and stops at ⌊(before + n + after − s) / stride⌋ + 1 of them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sliding {
    stride: Vec<usize>,
    dilation: Vec<usize>,
    padding: Padding,
}

#[derive(Clone, Debug)]
enum Padding {
    Given { before: Vec<usize>, after: Vec<usize> },
    Same,
    Full,
}

impl Default for Sliding {
    fn default() -> Sliding {
        Sliding::new()
    }
}

impl Sliding {
    /// The window stops at every position where it lies wholly inside the array.
    pub fn new() -> Sliding {
        Sliding { stride: vec![1], dilation: vec![1], padding: Padding::Given { before: vec![0], after: vec![0] } }
    }

    /// The distance from one stop to the next.
    pub fn stride(self, stride: impl IntoShape) -> Sliding {
        Sliding { stride: stride.into_shape(), ..self }
    }

    /// The distance between the elements of one window.
    pub fn dilation(self, dilation: impl IntoShape) -> Sliding {
        Sliding { dilation: dilation.into_shape(), ..self }
    }

    /// How far the window may reach before the first element and after the last. Positions out there count for nothing.
    pub fn padding(self, before: impl IntoShape, after: impl IntoShape) -> Sliding {
        Sliding { padding: Padding::Given { before: before.into_shape(), after: after.into_shape() }, ..self }
    }

    /// Pads both ends evenly, so that there are ⌈n / stride⌉ stops. An odd position goes after, as in XLA; for
    /// [`convolve`](crate::Real::convolve) it goes before, as in NumPy.
    pub fn same(self) -> Sliding {
        Sliding { padding: Padding::Same, ..self }
    }

    /// Pads so that the window stops wherever it overlaps the array.
    pub fn full(self) -> Sliding {
        Sliding { padding: Padding::Full, ..self }
    }
}

/// The way of a window along one axis.
struct Track {
    before: usize,
    after: usize,
    stride: usize,
    dilation: usize,
    stops: usize,
}

/// The way of a window over the last axes of a shape. Its work is done with those axes in front.
pub(super) struct Slide {
    window: Vec<usize>,
    tracks: Vec<Track>,
    /// The axes before those of the window.
    rest: Vec<usize>,
}

impl Slide {
    pub(super) fn new(shape: &[usize], window: &[usize], sliding: &Sliding, odd_goes_before: bool) -> Result<Slide> {
        let refusal =
            |reason: &str| format!("a window of shape {window:?} cannot slide over shape {shape:?}: {reason}");
        let Some(first) = shape.len().checked_sub(window.len()) else { return misfit(refusal("it has more axes")) };
        if window.is_empty() || window.contains(&0) {
            return misfit(refusal("it needs at least one axis, and one element along each"));
        }
        let track = |axis: usize| {
            let setting = |name: &str, values: &[usize], least: usize| match values {
                _ if values.len() != 1 && values.len() != window.len() => {
                    misfit(refusal(&format!("its {name} {values:?} needs one number, or one for each axis")))
                }
                _ if values.iter().any(|&value| value < least) => {
                    misfit(refusal(&format!("its {name} {values:?} holds a 0")))
                }
                _ => Ok(values[axis % values.len()]),
            };
            let (stride, dilation) =
                (setting("stride", &sliding.stride, 1)?, setting("dilation", &sliding.dilation, 1)?);
            let (len, reach) = (shape[first + axis], dilation.saturating_mul(window[axis] - 1));
            let (before, after) = match &sliding.padding {
                Padding::Given { before, after } => (setting("padding", before, 0)?, setting("padding", after, 0)?),
                Padding::Full => (reach, reach),
                Padding::Same => {
                    let total = reach.saturating_sub(len.saturating_sub(1) % stride);
                    let before = if odd_goes_before { total.div_ceil(2) } else { total / 2 };
                    (before, total - before)
                }
            };
            let padded = len.saturating_add(before).saturating_add(after);
            if padded <= reach {
                let span = reach.saturating_add(1);
                return misfit(refusal(&format!(
                    "it spans {span} positions of an axis that has {padded} with its padding"
                )));
            }
            let (stride, dilation) = (stride.min(padded), dilation.min(padded));
            Ok(Track { before, after, stride, dilation, stops: (padded - reach - 1) / stride + 1 })
        };
        let tracks = (0..window.len()).map(track).collect::<Result<_>>()?;
        Ok(Slide { window: window.to_vec(), tracks, rest: shape[..first].to_vec() })
    }

    /// The shape of a patch: the stops along each axis of the window, then the other axes.
    pub(super) fn patch_shape(&self) -> Vec<usize> {
        self.tracks.iter().map(|track| track.stops).chain(self.rest.iter().copied()).collect()
    }

    /// `x` padded with `filler`, with the axes of the window in front.
    pub(super) fn prepared(&self, x: Node, filler: Node) -> Result<Node> {
        let pad = |x, (axis, track): (usize, &Track)| padded(x, axis, track.before, track.after, filler);
        self.tracks.iter().enumerate().try_fold(self.rotated(x, self.rest.len()), pad)
    }

    /// A result with the axes of the window last again.
    pub(super) fn finished(&self, result: Node) -> Node {
        self.rotated(result, self.window.len())
    }

    fn rotated(&self, x: Node, by: usize) -> Node {
        x.transpose(&(by..self.rest.len() + self.window.len()).chain(0..by).collect::<Vec<_>>())
    }

    /// Goes through the elements of the window. `step` takes the total so far, the element's row-major position, and its
    /// patch: what it covers of `prepared` at all the stops. Neither code nor memory grows with the window.
    pub(super) fn fold(&self, prepared: Node, start: Node, step: impl Fn(Node, Node, Node) -> Node) -> Node {
        let size = element_count(&self.window);
        if size <= LARGEST_UNROLLED {
            return (0..size).fold(start, |total, at| step(total, (at as i64).into(), self.known_patch(prepared, at)));
        }
        let (len, track) = (self.window[self.last()], &self.tracks[self.last()]);
        let patches_overlap = track.stride == 1 && track.dilation <= track.stops / BLOCK;
        let width = if patches_overlap { BLOCK.min(len) } else { 1 };
        let whole = len - len % width;
        let parts = [(0..whole, width), (whole..len, len - whole)].into_iter().filter(|(part, _)| !part.is_empty());
        parts.fold(start, |total, (part, width)| self.fold_blocks(prepared, total, part, width, &step))
    }

    fn last(&self) -> usize {
        self.window.len() - 1
    }

    /// Goes through the elements that lie in `part` of the window's last axis, `width` of them in each iteration.
    fn fold_blocks(
        &self,
        prepared: Node,
        start: Node,
        part: Range<usize>,
        width: usize,
        step: impl Fn(Node, Node, Node) -> Node,
    ) -> Node {
        let (last, blocks) = (self.last(), part.len() / width);
        let count = element_count(&self.window[..last]).saturating_mul(blocks);
        let body = |iteration: Node, total: &[Node]| {
            let remainder = |x: Node, divisor: usize| x.binary(Binary::Rem, divisor as i64);
            let (row, column) =
                (iteration / blocks as i64, remainder(iteration, blocks) * width as i64 + part.start as i64);
            let index = |(axis, track): (usize, &Track)| {
                let (offset, len) = match self.window.get(axis + 1..last) {
                    Some(inner) => (remainder(row / element_count(inner) as i64, self.window[axis]), track.stops),
                    None => (column, track.stops + (width - 1) * track.dilation),
                };
                laid_along(Node::iota(len) * track.stride as i64, axis, last + 1) + offset * track.dilation as i64
            };
            let patches = prepared.gather(&self.tracks.iter().enumerate().map(index).collect::<Vec<_>>());
            let (first, Track { dilation, stops, .. }) = (row * self.window[last] as i64 + column, &self.tracks[last]);
            let patch = |k: usize| patches.slice(Window::range(last, k * dilation..k * dilation + stops));
            Step::next(vec![(0..width).fold(total[0], |total, k| step(total, first + k as i64, patch(k)))], vec![])
        };
        repeat((count as i64).into(), count, &[start], body).state[0]
    }

    fn known_patch(&self, prepared: Node, at: usize) -> Node {
        let offsets = self.tracks.iter().zip(unravel(at, &self.window));
        offsets.enumerate().fold(prepared, |x, (axis, (track, offset))| {
            x.slice(Window { axis, start: offset * track.dilation, step: track.stride as isize, len: track.stops })
        })
    }
}
