//! Indices that other systems count from 1.

use crate::{Error, ErrorKind, Result};

/// Turns indices from 1 to `len`, as Stan and R write them, into indices from 0.
///
/// # Errors
/// [`ErrorKind::Index`], naming the entry, for one outside that range. So data that already counts from 0 is refused, as
/// long as it uses index 0.
pub fn from_one_based(indices: &[i64], len: usize) -> Result<Vec<usize>> {
    let convert = |(entry, &index): (usize, &i64)| {
        lowered(index, len).map_err(|why| Error::new(ErrorKind::Index, format!("at entry {entry}, {why}")))
    };
    indices.iter().enumerate().map(convert).collect()
}

pub(super) fn lowered(index: i64, len: usize) -> Result<usize, String> {
    match usize::try_from(index) {
        Ok(index @ 1..) if index <= len => Ok(index - 1),
        Ok(0) => Err(format!("0 is not an index from 1 to {len}; the data may already count from 0")),
        _ => Err(format!("{index} is not an index from 1 to {len}")),
    }
}

/// A float that is a whole number, and small enough that no other rounds to it.
pub(super) fn whole(x: f64) -> Option<i64> {
    (x.fract() == 0.0 && x.abs() < 2f64.powi(53)).then_some(x as i64)
}
