//! Observations with gaps.
//!
//! A missing entry is one that is not given, so by itself it is imputed. To drop it, a sampler gives it a stand-in value
//! and masks its term, which sums it out exactly so long as nothing reads that value.

use super::choices::{Append, Elements};
use super::graph::SiteId;
use super::{ChoiceValue, Choices, Constraints, Program};
use crate::ir::Tensor;
use crate::{ErrorKind, Result};

/// An observation in which NaN or `None` marks the entries that are missing.
///
/// ```
/// use genjit::prelude::*;
///
/// let given = choices! { "y": Missing::imputed([1.0, f64::NAN, 4.0]), "k": Missing::dropped([Some(3), None]) };
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Missing<T> {
    values: T,
    fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate {
    Dropped,
    Imputed,
}

impl<T: ChoiceValue> Missing<T> {
    /// The missing entries add nothing to the density, and have no draws. The model must not use the site's value.
    pub fn dropped(values: T) -> Missing<T> {
        Missing { values, fate: Fate::Dropped }
    }

    /// The missing entries are latent, and have draws under the site's address.
    pub fn imputed(values: T) -> Missing<T> {
        Missing { values, fate: Fate::Imputed }
    }
}

impl<T: Append> Append for Missing<T> {
    fn append_to(&self, elements: &mut Elements, axis: usize) {
        if elements.missing.replace(self.fate).is_some() || axis > 0 {
            elements.refuse("`Missing` goes once around the whole value");
        }
        self.values.append_to(elements, axis);
    }
}

impl Program {
    /// The same model, without the terms of the observations that are dropped.
    pub(crate) fn dropping(mut self, given: &Choices) -> Result<Program> {
        if given.entries.iter().all(|entry| entry.missing != Some(Fate::Dropped)) {
            return Ok(self);
        }
        let (constraints, sites) = (Constraints::new(&self, given)?, &self.graph.sites);
        let dropped = |id: SiteId| constraints.get(id).into_iter().flat_map(|it| it.dropped());
        let has_gaps: Vec<bool> = (0..sites.len()).map(|id| dropped(id).next().is_some()).collect();
        let gaps = self.dependence(|id| has_gaps[id]);
        for statement in &self.graph.statements {
            let Some(id) = statement.inputs().find_map(|value| gaps.get(value)) else { continue };
            let (path, line) = (&sites[statement.site].path, statement.inst.location);
            let message = format!(
                "this missing entry cannot be dropped, since `{path}` at {line} uses the site's value; use \
                 `Missing::imputed`"
            );
            return Err(sites[id].error_at(dropped(id).next().unwrap_or(0), ErrorKind::Unsupported, message));
        }
        let kept = (0..sites.len()).filter(|&id| has_gaps[id]).map(|id| {
            let mut flags = vec![true; sites[id].ty.len()];
            dropped(id).for_each(|flat| flags[flat] = false);
            (id, Tensor::of(&sites[id].ty.shape, flags))
        });
        self.kept = kept.collect();
        Ok(self)
    }
}
