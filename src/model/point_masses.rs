//! Real choices with point masses, as censoring and extra zeros give. Their log density is a probability at a point mass
//! and a density elsewhere, and a ratio of the two means nothing.

use super::{Program, SiteId};
use crate::ir::Dtype;
use crate::{ErrorKind, Result};

impl Program {
    pub(crate) fn has_point_masses(&self, id: SiteId) -> bool {
        let mut distributions = self.graph.statements_of(id).filter_map(|it| it.distribution.as_ref());
        self.graph.sites[id].ty.dtype == Dtype::F64 && distributions.any(|it| it.free_shape.is_none())
    }

    /// For a site of this proposal, and the one of the `model` that it stands for.
    pub(crate) fn require_point_masses_like(&self, own: SiteId, model: &Program, id: SiteId) -> Result<()> {
        if self.has_point_masses(own) == model.has_point_masses(id) {
            return Ok(());
        }
        let message = "it has point masses in only one of the proposal and the model; give both the same ones, or \
                       leave the model to draw it, as `Resimulate` does";
        Err(self.graph.sites[own].error(ErrorKind::Unsupported, message))
    }
}
