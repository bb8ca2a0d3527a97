//! What an export asks of a model.

use std::ops::Range;

use super::{Constraints, Kind, Part, Program, SiteId, Statement, Target};
use crate::ir::{Op, Tensor};
use crate::{Error, ErrorKind, Result};

impl Program {
    /// If `error` is about a custom operation, names the first site that is computed from that.
    pub(crate) fn with_site(&self, error: Error) -> Error {
        let mut results = vec![];
        self.function.walk(&self.function.body, &mut |inst| {
            if matches!(inst.op, Op::Custom(_)) && error.location() == Some(inst.location) {
                results.extend(inst.results.iter().map(|&result| (result, ())));
            }
        });
        let reached = self.flow.downstream(results);
        let is_reached = |statement: &&Statement| {
            let own = statement.inst.regions.iter().flat_map(|part| &part.results).copied();
            statement.inputs().chain(own).any(|value| reached.has(value))
        };
        match self.graph.statements.iter().find(is_reached) {
            Some(statement) => error.for_address(&self.graph.sites[statement.site].path),
            None => error,
        }
    }

    /// Refuses a site that has no traced draw and is not given whole, whether or not a run would reach it.
    pub(crate) fn refuse_undrawable(&self, given: &Constraints) -> Result<()> {
        for statement in self.graph.statements.iter().filter(|statement| !statement.has(Part::Draw)) {
            let (site, given) = (&self.graph.sites[statement.site], given.get(statement.site));
            let is_given = given.is_some_and(|it| (0..site.ty.len()).all(|flat| it.gives(flat)));
            if let (Kind::Choice | Kind::Untraced(_), Some(it), false) = (site.kind, &statement.distribution, is_given)
            {
                let message = format!("{} has no traced draw to export; give this site a value", it.name);
                return Err(site.error(ErrorKind::Unsupported, message));
            }
        }
        Ok(())
    }
}

impl Target {
    /// The values of a site of which any is observed, as its density holds them.
    pub(crate) fn observed(&self, site: SiteId) -> Option<&Tensor> {
        self.conditioned.coordinates.roles[site].observed.as_ref()
    }

    /// The part of a position that belongs to a latent.
    pub(crate) fn coordinates_of(&self, site: SiteId) -> Option<Range<usize>> {
        self.conditioned.coordinates.roles[site].latent.as_ref().map(|latent| latent.range.clone())
    }
}
