//! Lowerings that visit a sample's choices without weighing them.

use super::space::{Sample, Space};
use crate::ir::{Dtype, Node, Type};
use crate::lang::Key;
use crate::model::{
    free_shape, lower, Checked, Kind, Operation, Part, Program, SiteId, Slot, State, Statement, Treatment, Visit,
};

/// Runs the model with `choice` giving each random choice its value. It may write to those of `slots` that belong to its
/// site, and a record is written to its own slot of values. Only draws and supports are checked.
pub(super) fn replay(program: &Program, slots: Vec<(Slot, Node)>, choice: impl Fn(&mut Visit) -> Node) -> State {
    let mut writes = vec![vec![]; program.graph.sites.len()];
    slots.iter().for_each(|&(slot, _)| slot.site().into_iter().for_each(|id| writes[id].push(slot)));
    lower(program, &Replayed { writes, choice: &choice }, slots)
}

struct Replayed<'a> {
    writes: Vec<Vec<Slot>>,
    choice: &'a dyn Fn(&mut Visit) -> Node,
}

impl Operation for Replayed<'_> {
    fn writes(&self, statement: &Statement, _: Kind) -> Vec<Slot> {
        self.writes[statement.site].clone()
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        (self.choice)(visit)
    }

    fn untraced(&self, visit: &mut Visit) -> Node {
        Node::zeros(&visit.statement.ty)
    }

    fn term(&self, visit: &mut Visit, _: Kind, value: Node) {
        self.writes[visit.statement.site].iter().for_each(|&slot| visit.write(slot, value.convert(Dtype::F64)));
    }

    fn treat(&self, check: &Checked) -> Treatment {
        match check.within {
            Some((_, Part::Draw | Part::Support)) => Treatment::Keep,
            _ => Treatment::Drop,
        }
    }
}

/// A whole site on the unconstrained scale, where a discrete site is itself.
#[derive(Clone, Copy)]
pub(super) struct Free {
    pub coordinates: Node,
    /// Flags with their shape.
    pub reached: Node,
    /// With the site's shape: each element's share of the ln Jacobian of its event.
    pub ln_jacobian: Node,
}

fn no_terms(space: &Space, id: SiteId) -> (Slot, Node) {
    (Slot::Terms(id), Node::zeros(&Type::new(Dtype::F64, &space.site(id).ty.shape)))
}

impl Space {
    /// Each of `sites` on the unconstrained scale. Their supports must have been found to agree in dimension.
    pub(super) fn unconstrained(&self, sample: &Sample, sites: &[SiteId], key: Key) -> Vec<Free> {
        let slots = sites.iter().flat_map(|&id| {
            let shape = free_shape(self.program(), id).ok().flatten();
            let ty = shape.map_or(self.site(id).ty.clone(), |shape| Type::new(Dtype::F64, &shape));
            let unreached = Node::from(false).broadcast(&ty.shape);
            [(Slot::Scratch(id, 0), Node::zeros(&ty)), (Slot::Reached(id), unreached), no_terms(self, id)]
        });
        let state = replay(self.program(), slots.collect(), |visit| {
            let id = visit.statement.site;
            let value = visit.read(self.values(sample, id));
            if sites.contains(&id) {
                let is_continuous = value.dtype() == Dtype::F64;
                let free = if is_continuous { visit.preimage(value, key) } else { value };
                visit.write(Slot::Scratch(id, 0), free);
                visit.write(Slot::Reached(id), true.into());
                if is_continuous {
                    let terms = visit.constrain(free).1;
                    visit.write(Slot::Terms(id), visit.shares(terms));
                }
            }
            value
        });
        let free = |&id: &SiteId| Free {
            coordinates: state[&Slot::Scratch(id, 0)],
            reached: state[&Slot::Reached(id)],
            ln_jacobian: state[&Slot::Terms(id)],
        };
        sites.iter().map(free).collect()
    }

    /// For each `(site, flags, coordinates)`, its values with the flagged ones taken from the coordinates, and the shares
    /// of the ln Jacobians.
    pub(super) fn constrained(&self, sample: &Sample, sites: &[(SiteId, Node, Node)]) -> Vec<(Node, Node)> {
        let slots =
            sites.iter().flat_map(|&(id, ..)| [(Slot::Values(id), self.values(sample, id)), no_terms(self, id)]);
        let state = replay(self.program(), slots.collect(), |visit| {
            let held = visit.read(self.values(sample, visit.statement.site));
            let Some(&(id, flags, coordinates)) = sites.iter().find(|it| it.0 == visit.statement.site) else {
                return held;
            };
            let mut moved = visit.read(coordinates);
            if held.dtype() == Dtype::F64 {
                let terms;
                (moved, terms) = visit.constrain(moved);
                visit.write(Slot::Terms(id), visit.shares(terms));
            }
            let value = visit.read(flags).select(moved, held);
            visit.write(Slot::Values(id), value);
            value
        });
        sites.iter().map(|&(id, ..)| (state[&Slot::Values(id)], state[&Slot::Terms(id)])).collect()
    }
}
