//! A shape, an axis or an index that does not fit is an error at the user's line.

use genjit::ndarray::Slice;
use genjit::prelude::*;
use genjit::ErrorKind::{Index, Limit, Shape};

use super::fails;

/// `k`, in a way that is not known until the model runs.
fn late(x: Real, k: i64) -> Int {
    x[[0, 0]].gt(0.0).select(k, 0)
}

#[test]
fn axes() {
    let missing = "an array of shape [2, 3] has no axis 2";
    fails(|x| x.sum_axis([0, 2]), Shape, missing);
    fails(|x| x.argmax_axis(KeepDims(2)), Shape, missing);
    fails(|x| x.softmax_axis(2), Shape, missing);
    fails(|x| x.cumsum_axis(2), Shape, missing);
    fails(|x| x.swapped_axes(2, 0), Shape, missing);
    fails(|x| x.remove_axis(2), Shape, missing);
    fails(|x| x.slice_axis(2, ..), Shape, missing);
    fails(|x| x.flip(2), Shape, missing);
    fails(|x| x.pad(2, 1, 1, 0.0), Shape, missing);
    fails(|x| x.pad_interior(2, 1, 0.0), Shape, missing);
    fails(|x| x.index_axis(2, 0), Shape, missing);
    fails(|x| x.take_along_axis(2, 0), Shape, missing);
    fails(|x| x.dynamic_slice(2, 0, 1), Shape, missing);
    fails(|x| x.dynamic_update_slice(2, 0, x), Shape, missing);
    fails(|x| x.sorted_axis(2, SortOrder::Descending), Shape, missing);
    fails(|x| Real::concat_axis(2, [x, x]), Shape, missing);
    fails(|x| x.sum().sorted(), Shape, "shape [] has no axis 0");
    fails(|x| x.product_axis([1, 1]), Shape, "axis 1 of shape [2, 3] is named twice");
    fails(|x| x.permuted_axes([1, 1]), Shape, "[1, 1] is no order of the axes of shape [2, 3]");
    fails(|x| x.insert_axis(3), Shape, "shape [2, 3] cannot be axis 3");
    fails(|x| Real::stack_axis(3, [x, x]), Shape, "shape [2, 3] cannot be axis 3");
    fails(|x| x.remove_axis(1), Shape, "its length is not 1");
}

#[test]
fn too_few_elements() {
    fails(|x| x[..0].argmin_axis(0), Shape, "axes [0] of shape [0, 3] hold 0 elements");
    fails(|_| Int::iota(0).max_element(), Shape, "hold 0 elements");
    fails(|x| x.var_axis(0, 2), Shape, "hold 2 elements, which is too few for a variance with ddof = 2");
    fails(|_| Real::concat_axis(0, [0.0; 0]), Shape, "no arrays to join");
}

#[test]
fn shapes() {
    fails(|x| Real::concat_axis(1, [x, x.t()]), Shape, "shapes [2, 3] and [3, 2]");
    fails(|x| x.atan2(x.t()), Shape, "shapes [2, 3] and [3, 2]");
    fails(|x| x.pad(0, 1, 1, x[0]), Shape, "must be a scalar, not an array of shape [3]");
    fails(|x| Real::linspace(x[0], 1.0, 3), Shape, "must be a scalar");
    fails(|x| x.matmul(x), Shape, "shapes [2, 3] and [2, 3]");
    fails(|x| x.insert_axis(0).matmul(x), Shape, "shapes [1, 2, 3] and [2, 3]");
    fails(|x| x.insert_axis(0).matmul(2.0), Shape, "shapes [1, 2, 3] and []");
    fails(|x| x.insert_axis(1).matmul(Real::ones([4, 3, 1])), Shape, "[2, 1, 3] and [4, 3, 1]: their leading axes");
    fails(|x| x.take_along_axis(1, [0, 1]), Shape, "shape [2] do not match shape [2, 3]");
    fails(|x| x.take_along_axis(1, Int::zeros([3, 1])), Shape, "shape [3, 1] do not match shape [2, 3]");
    fails(|x| x.dynamic_slice(1, 0, 4), Shape, "shape [2, 4] does not fit in shape [2, 3]");
    fails(|x| x.dynamic_slice(1, [0, 1], 2), Shape, "must be a scalar");
    fails(|x| x.dynamic_update_slice(1, 0, x.t()), Shape, "shape [3, 2] does not match shape [2, 3]");
    fails(|x| x.scatter_add(Int::from([0]), x), Shape, "shape [2, 3] do not match the places, which have shape [1, 3]");
    fails(|x| x.scatter_max([0, 0, 0], 1.0), Shape, "cannot take 3 indices");
    fails(|x| x.segment_sum([0, 0, 0], 1), Shape, "shape [3] do not match the leading axes of shape [2, 3]");
}

#[test]
fn windows() {
    let plain = Sliding::new;
    fails(|x| x.window_sum(4, plain()), Shape, "shape [4] cannot slide over shape [2, 3]: it spans 4 positions");
    fails(|x| x.window_sum(2, plain().dilation(usize::MAX)), Shape, "it spans");
    fails(|x| x.window_max([1, 1, 1], plain()), Shape, "it has more axes");
    fails(|x| x.window_mean(0, plain()), Shape, "one element along each");
    fails(|x| x.window_min(2, plain().stride(0)), Shape, "its stride [0] holds a 0");
    fails(|x| x.convolve(x[0], plain().stride([1, 1])), Shape, "its stride [1, 1] needs one number");
    fails(|x| x.conv(Real::ones([1, 3, 2]), plain()), Shape, "shape [1, 3, 2] does not match shape [2, 3]");
    fails(|x| x.conv(x[0], plain()), Shape, "shape [3] does not match shape [2, 3]");
}

#[test]
fn indices() {
    fails(|x| x.slice_axis(1, 1..5), Index, "the range 1..5 does not lie within axis 1 of shape [2, 3]");
    fails(|x| x.slice_axis(1, -4..), Index, "the range -4..3");
    fails(|x| x.slice_axis(1, Slice { start: 0, end: None, step: 0 }), Index, "cannot step by 0");
    fails(|x| x.index_axis(1, late(x, 3)), Index, "index 3 is outside an axis of length 3");
    fails(|x| x.take_along_axis(0, Int::full([1, 3], late(x, -1))), Index, "index -1");
    fails(|x| x.dynamic_slice(1, late(x, 2), 2), Index, "2 positions from 2 do not lie within axis 1 of shape [2, 3]");
    fails(|x| x.dynamic_slice(1, late(x, i64::MAX), 2), Index, "do not lie within");
    fails(|x| x.dynamic_update_slice(0, late(x, -1), x), Index, "2 positions from -1");
    fails(|x| x.scatter_mul(late(x, 2), 0.0), Index, "index 2 is outside an axis of length 2");
    fails(|x| x.segment_log_sum_exp([0, 4], 4), Index, "index 4, at position [1] of the indices,");
    fails(|x| x.segment_mean([0, 0], 0), Index, "outside an axis of length 0");
}

#[test]
fn sizes_past_the_limit() {
    let huge = usize::MAX;
    fails(|x| x.pad(1, huge, huge, 0.0), Limit, "passes the limit");
    fails(|x| x.pad_interior(1, huge, 0.0), Limit, "passes the limit");
    fails(|x| x.window_max(huge, Sliding::new().full()), Limit, "passes the limit");
    fails(|x| x.window_max([1 << 40, 1 << 40], Sliding::new().full()), Limit, "passes the limit");
    fails(|x| x.conv(Real::ones([9, 2, 20]), Sliding::new().padding(huge, 0)), Limit, "passes the limit");
    fails(|x| x.segment_mean([0, 1], huge), Limit, "passes the limit");
    fails(|_| Real::linspace(0.0, 1.0, huge), Limit, "passes the limit");
}
