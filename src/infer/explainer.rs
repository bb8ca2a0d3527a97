//! Finds why a trajectory ended at a point that has no density.
//!
//! The compiled density says only that a point is impossible, and that ends a trajectory. So each iteration leaves a flag
//! and its last point, and the host runs a density that keeps all its checks at the flagged ones. That density is compiled
//! when it is first needed.

use super::running::Running;
use crate::backend::Lazy;
use crate::ir::{Function, Tensor};
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub(super) struct Explainer(Lazy);

impl Explainer {
    /// A cause for each flagged one of the last advance's iterations. The chain's extra result `flags` holds the flags as
    /// floats, and the next one the points, which `strict` takes.
    pub(super) fn causes(
        &self,
        chain: &Running,
        flags: usize,
        iterations: usize,
        strict: impl Fn() -> Result<Function>,
    ) -> Vec<Error> {
        let (flags, points) = (chain.extra(flags), chain.extra(flags + 1));
        let flagged =
            points.chunks_exact(points.len() / flags.len()).zip(&flags[..iterations]).filter(|it| *it.1 != 0.0);
        let explain = |point: &[f64]| {
            let compiled = self.0.get(Default::default(), &strict);
            let outcome = compiled.and_then(|it| it.call(&[Tensor::of(&[point.len()], point.iter().copied())]));
            outcome.err().unwrap_or_else(|| Error::new(ErrorKind::Parameter, "the log density is not finite"))
        };
        flagged.map(|(point, _)| explain(point)).collect()
    }
}
