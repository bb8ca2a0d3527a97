//! Independent copies of a distribution.

use std::marker::PhantomData;
use std::panic::Location;

use super::site::Batch;
use super::Density;
use crate::ir::trace;
use crate::lang::IntoShape;

/// What [`Density::iid`] gives.
#[derive(Clone, Debug)]
pub struct Iid<D> {
    batch: Batch,
    base: PhantomData<D>,
}

impl<D: Density> Iid<D> {
    #[track_caller]
    pub(super) fn new(base: &D, shape: impl IntoShape) -> Iid<D> {
        let (mut batch, leading) = trace::pinned(Location::caller(), || (base.batch(), shape.into_shape()));
        batch.shape.splice(0..0, leading);
        Iid { batch, base: PhantomData }
    }
}

impl<D: Density> Density for Iid<D> {
    type Value = D::Value;

    fn batch(&self) -> Batch {
        self.batch.clone()
    }
}
