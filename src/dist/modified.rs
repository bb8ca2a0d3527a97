//! What truncating, censoring and adding zeros have in common.

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use super::site::{Batch, Family, Outcome};
use super::univariate::common_shape;
use super::Density;
use crate::ir::{trace, Dtype};
use crate::{Error, ErrorKind};

/// What [`Density::truncate`], [`Density::censor`], [`Density::hurdle`] and their kin give.
#[derive(Clone, Debug)]
pub struct Modified<Value> {
    batch: Batch,
    value: PhantomData<Value>,
}

impl<Value: Outcome> Modified<Value> {
    /// Wraps the family of `base`, by a method whose arguments have these `shapes`.
    #[track_caller]
    pub(super) fn new<F: Family + 'static>(
        base: &impl Density,
        method: &str,
        shapes: impl IntoIterator<Item = Vec<usize>>,
        wrap: impl FnOnce(Arc<dyn Family>, &[usize]) -> F,
    ) -> Modified<Value> {
        let batch = trace::pinned(Location::caller(), || {
            let Batch { family, shape, .. } = base.batch().centered(&format!("`.{method}`"));
            let name = family.name();
            if !family.event_shape().is_empty() || family.support(&shape).dtype() == Dtype::Bool {
                let message = format!("`.{method}` needs a distribution over single numbers, which {name} is not");
                trace::fail(Error::new(ErrorKind::Shape, message));
            }
            let shape =
                common_shape(&format!("{name} and the arguments of `.{method}`"), [shape].into_iter().chain(shapes));
            Batch::new(wrap(family, &shape), shape)
        });
        Modified::of(batch)
    }

    pub(super) fn of(batch: Batch) -> Modified<Value> {
        Modified { batch, value: PhantomData }
    }
}

impl<Value: Outcome> Density for Modified<Value> {
    type Value = Value;

    fn batch(&self) -> Batch {
        self.batch.clone()
    }
}
