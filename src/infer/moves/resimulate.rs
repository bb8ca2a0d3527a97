//! Metropolis–Hastings that proposes from the model itself.

use super::metropolis::Candidate;
use super::passes::replay;
use super::sweep::Sweep;
use super::{Move, Now, Report, Sample, Scope, Space};
use crate::generative::run::Fixed;
use crate::ir::Node;
use crate::model::{Part, Slot};
use crate::{ErrorKind, Real, Result, Selection};

/// Metropolis–Hastings that redraws a selection from the model, as [`CompiledModel::mh`](crate::CompiledModel::mh) does.
/// It takes any site that can be drawn, and may change which sites exist.
///
/// ```
/// use genjit::prelude::*;
///
/// let sampler = Resimulate::new(select!["count"]).then(Resimulate::new(select!["level"]).sweep());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Resimulate {
    pub(in crate::infer) selection: Selection,
    pub(in crate::infer) sweeps: bool,
}

impl Resimulate {
    /// Redraws all of the selection at once, and accepts or rejects it whole.
    pub fn new(selection: Selection) -> Resimulate {
        Resimulate { selection, sweeps: false }
    }

    /// Gives each selected element its own proposal and its own decision. They must not decide which sites exist.
    pub fn sweep(self) -> Resimulate {
        Resimulate { sweeps: true, ..self }
    }

    pub(super) fn moves(&self, space: &Space) -> Result<Vec<Box<dyn Move>>> {
        let picked = space.select(&self.selection, "`Resimulate`")?;
        for statement in picked.iter().flat_map(|picked| space.program().graph.statements_of(picked.id)) {
            if statement.part(Part::Draw).results.is_empty() {
                let message = "it cannot be drawn from, so `Resimulate` cannot move it; use `Nuts` or `RandomWalk`";
                return Err(space.site(statement.site).error(ErrorKind::Unsupported, message));
            }
        }
        if !self.sweeps {
            return Ok(vec![Box::new(Jointly(Scope::new(space, picked)))]);
        }
        picked.into_iter().map(|picked| Ok(Box::new(OneByOne(Sweep::new(space, picked, "a sweep")?)) as _)).collect()
    }
}

struct Jointly(Scope);

impl Move for Jointly {
    fn scope(&self) -> &Scope {
        &self.0
    }

    fn apply(&self, space: &Space, sample: &mut Sample, _: &mut Vec<Node>, now: Now) -> Report {
        let freed = self.0.moved.iter().map(|picked| {
            let flags = space.present(sample, picked.id) & !picked.node();
            (picked.id, Fixed { values: space.values(sample, picked.id), flags })
        });
        let candidate = Candidate::new(space, &self.0, sample, freed, false, now.key.child(0));
        let weight = candidate.weight(sample, |_| None);
        Report::of_one(candidate.accept(weight, sample, now.key.child(1)))
    }
}

struct OneByOne(Sweep);

impl Move for OneByOne {
    fn scope(&self) -> &Scope {
        &self.0.scope
    }

    fn apply(&self, space: &Space, sample: &mut Sample, _: &mut Vec<Node>, now: Now) -> Report {
        let (sweep, slot) = (&self.0, Slot::Values(self.0.site));
        // An element's own density cancels against that of its proposal.
        let acceptance = sweep.metropolis(space, sample, now.key, false, |current, _, key| {
            let drawn = replay(space.program(), vec![(slot, current[&slot])], |visit| {
                if visit.statement.site == sweep.site {
                    let value = visit.draw(key).unwrap_or(Node::POISON);
                    visit.write(slot, value);
                }
                visit.read(space.values(current, visit.statement.site))
            });
            (drawn[&slot], Real::from(0.0))
        });
        acceptance.report()
    }
}
