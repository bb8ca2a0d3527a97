//! Where the elements of a view lie in the array behind it.

use super::{element_count, Op, Window};

/// Element `[i, j, …]` lies at `offset + i·strides[0] + j·strides[1] + …`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub offset: isize,
}

impl Layout {
    pub(crate) fn row_major(shape: &[usize]) -> Layout {
        let strides = (0..shape.len()).map(|axis| element_count(&shape[axis + 1..]) as isize).collect();
        Layout { shape: shape.to_vec(), strides, offset: 0 }
    }

    /// Whether the elements follow one another in row-major order.
    pub(crate) fn is_contiguous(&self) -> bool {
        let packed = Layout::row_major(&self.shape).strides;
        (0..self.shape.len()).all(|axis| self.shape[axis] <= 1 || self.strides[axis] == packed[axis])
    }

    /// The layout after a view operation, or `None` for a reshape that no strides express.
    pub(crate) fn view(&self, op: &Op) -> Option<Layout> {
        let with = |shape: Vec<usize>, strides| Some(Layout { shape, strides, offset: self.offset });
        match op {
            Op::Reshape(shape) => with(shape.clone(), self.reshaped_strides(shape)?),
            Op::Broadcast(shape) => {
                let stride = |axis| if self.shape.get(axis) == Some(&shape[axis]) { self.strides[axis] } else { 0 };
                with(shape.clone(), (0..shape.len()).map(stride).collect())
            }
            Op::Transpose(axes) => {
                with(axes.iter().map(|&k| self.shape[k]).collect(), axes.iter().map(|&k| self.strides[k]).collect())
            }
            Op::Slice(window) => Some(self.window(window)),
            _ => None,
        }
    }

    pub(crate) fn window(&self, window: &Window) -> Layout {
        let mut layout = self.clone();
        layout.shape[window.axis] = window.len;
        if window.len > 0 {
            layout.offset += window.start as isize * self.strides[window.axis];
        }
        if window.len > 1 {
            layout.strides[window.axis] *= window.step;
        }
        layout
    }

    /// Works from the last axis. Old axes that continue one another merge into a run, from which new axes are cut.
    fn reshaped_strides(&self, shape: &[usize]) -> Option<Vec<isize>> {
        let mut strides = vec![0; shape.len()];
        if shape.contains(&0) {
            return Some(strides);
        }
        let mut old = self.shape.iter().zip(&self.strides).filter(|(&len, _)| len > 1).rev();
        let (mut run, mut step) = (1, 0);
        for (stride, &len) in strides.iter_mut().zip(shape).filter(|(_, &len)| len > 1).rev() {
            while run % len != 0 {
                let (&next_len, &next_stride) = old.next()?;
                if run == 1 {
                    step = next_stride;
                } else if next_stride != step * run as isize {
                    return None;
                }
                run *= next_len;
            }
            *stride = step;
            (run, step) = (run / len, step * len as isize);
        }
        Some(strides)
    }

    /// Visits the position of each element, in row-major order.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(usize)) {
        fn sweep(shape: &[usize], strides: &[isize], at: isize, visit: &mut impl FnMut(usize)) {
            match shape {
                [] => visit(at as usize),
                [len] => (0..*len as isize).for_each(|i| visit((at + i * strides[0]) as usize)),
                [len, rest @ ..] => {
                    (0..*len as isize).for_each(|i| sweep(rest, &strides[1..], at + i * strides[0], visit))
                }
            }
        }
        if !self.shape.contains(&0) {
            sweep(&self.shape, &self.strides, self.offset, &mut visit);
        }
    }

    /// The layout that sends each element of an array to the element of its reduction over `axes`.
    pub(crate) fn reducing(shape: &[usize], axes: &[usize]) -> Layout {
        let kept: Vec<usize> =
            (0..shape.len()).map(|axis| if axes.contains(&axis) { 1 } else { shape[axis] }).collect();
        let mut layout = Layout::row_major(&kept);
        axes.iter().for_each(|&axis| layout.strides[axis] = 0);
        layout.shape = shape.to_vec();
        layout
    }
}
