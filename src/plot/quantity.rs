//! The draws of the scalars that a picture shows.

use std::slice::ChunksExact;

use super::sample::Sample;
use crate::wording::some_of;
use crate::{Error, ErrorKind, Fit, Result};

/// What stands in for the picture of a quantity without a finite draw.
pub(super) const NO_FINITE_DRAWS: &str = "no finite draws";

pub(super) struct Quantity {
    pub name: String,
    /// Chain after chain.
    pub draws: Vec<f64>,
    /// The number of draws in a chain, which is not 0.
    pub length: usize,
    pub pooled: Sample,
}

impl Quantity {
    /// Each element at these addresses: at least one, and at most `limit` for this `picture`.
    pub(super) fn all_at(
        fit: &Fit,
        addresses: &[impl AsRef<str>],
        limit: usize,
        picture: &str,
    ) -> Result<Vec<Quantity>> {
        let (addresses, mut columns): (Vec<&str>, _) = (addresses.iter().map(AsRef::as_ref).collect(), vec![]);
        for address in &addresses {
            columns.extend(fit.columns_at(address)?);
            if columns.len() > limit {
                let message = format!(
                    "{picture} shows at most {limit} quantities, and this brings them to {}; name some elements instead",
                    columns.len()
                );
                return Err(Error::new(ErrorKind::Limit, message).for_address(*address));
            }
        }
        if columns.is_empty() {
            return Err(Error::new(ErrorKind::Data, format!("{picture} needs a quantity, and {addresses:?} has none")));
        }
        columns.into_iter().map(|column| Quantity::in_column(fit, column)).collect()
    }

    pub(super) fn at(fit: &Fit, scalar: &str) -> Result<Quantity> {
        Ok(Quantity::all_at(fit, &[scalar], 1, "this picture")?.swap_remove(0))
    }

    pub(super) fn in_column(fit: &Fit, column: usize) -> Result<Quantity> {
        let draws = fit.column(column);
        if draws.is_empty() {
            return Err(Error::new(ErrorKind::Data, "the fit has no draws after warm-up, so there is nothing to draw"));
        }
        let pooled = Sample::new(&draws);
        Ok(Quantity { name: fit.column_name(column), draws, length: fit.draws_per_chain(), pooled })
    }

    pub(super) fn chain(&self, chain: usize) -> &[f64] {
        &self.draws[chain * self.length..][..self.length]
    }

    pub(super) fn chains(&self) -> ChunksExact<'_, f64> {
        self.draws.chunks_exact(self.length)
    }
}

/// Whether each draw, chain after chain, ended a divergent transition.
pub(super) fn divergent(fit: &Fit) -> Result<Vec<bool>> {
    Ok(fit.draws("divergent__")?.iter().map(|&flag| flag > 0.0).collect())
}

/// A few of the names, for the title of a picture.
pub(super) fn names(quantities: &[Quantity]) -> String {
    some_of(quantities.iter().map(|quantity| &quantity.name), 4)
}
