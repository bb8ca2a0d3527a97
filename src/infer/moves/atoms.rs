//! Real choices with point masses, as censoring and extra zeros give.
//!
//! The log density of one is a probability at a point mass and a density elsewhere. A ratio of the two means nothing, so
//! a move must never weigh one value in both ways.

use super::{Scope, Space};
use crate::model::{Part, Statement};
use crate::{ErrorKind, Result};

/// Refuses a move that may shift the point masses of a latent whose value it keeps. A move that `redraws` keeps nothing
/// of what it selects.
pub(super) fn require_point_masses_stay(space: &Space, scope: &Scope, redraws: bool) -> Result<()> {
    let program = space.program();
    for id in space.choices().filter(|&id| space.is_latent(id) && program.has_point_masses(id)) {
        if redraws && scope.moved.iter().any(|it| it.id == id && it.is_whole()) {
            continue;
        }
        let statements = program.graph.statements_of(id);
        let support = |statement: &Statement| statement.distribution.as_ref().map(|it| it.support.clone());
        let first = statements.clone().next().and_then(support);
        let arms_differ = statements.clone().any(|it| support(it) != first);
        let mut inputs = statements
            .flat_map(|it| it.part(Part::Support).captures.iter().copied().chain(it.guards().filter(|_| arms_differ)));
        if let Some(cause) = inputs.find_map(|value| scope.dependence.get(value)) {
            let message = format!(
                "it has point masses, and its support depends on `{0}`, so `{0}` cannot move without it; select both in \
                 one `Resimulate`, without `sweep`",
                space.site(cause).path
            );
            return Err(space.site(id).error(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}
