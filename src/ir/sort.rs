//! What [`Op::ArgSort`](super::Op::ArgSort) means.

/// Writes to each run of `len` in `order` the positions that sort the same run of `keys`. It allocates nothing.
pub(crate) fn argsort(len: usize, are_floats: bool, keys: &[u64], order: &mut [u64]) {
    let rank = |word: u64| if are_floats { float_rank(f64::from_bits(word)) } else { word as i64 };
    for (keys, order) in keys.chunks_exact(len.max(1)).zip(order.chunks_exact_mut(len.max(1))) {
        order.iter_mut().zip(0..).for_each(|(slot, position)| *slot = position);
        order.sort_unstable_by_key(|&position| (rank(keys[position as usize]), position));
    }
}

/// An integer in the order of the floats, in which the zeros are equal and NaN is the greatest.
fn float_rank(x: f64) -> i64 {
    let magnitude = x.abs().to_bits() as i64;
    if x.is_nan() {
        i64::MAX
    } else if x < 0.0 {
        -magnitude
    } else {
        magnitude
    }
}
