//! The states between which moves go, and the part of a model that one move concerns.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::generative::layout::Layout;
use crate::generative::method::Method;
use crate::generative::run::Fixed;
use crate::ir::{Node, Tensor, Type};
use crate::model::{
    presence, reached, Constraints, Dependence, Kind, Presence, Program, Site, SiteId, Slot, State, Variable,
};
use crate::{Choices, Error, ErrorKind, Result, Selection};

/// The arrays of [`Space::slots`].
pub(super) type Sample = State;

/// A model with its observations.
pub(super) struct Space {
    pub layout: Arc<Layout>,
    /// One for each site.
    pub roles: Vec<Role>,
    /// The values of the latent sites, their presence where it varies, and the log densities of all choices and factors.
    /// With those kept, a move runs the model once, and not again at the state that it leaves.
    pub slots: Vec<(Slot, Type)>,
}

pub(super) struct Role {
    /// The given values, with the site's type.
    pub observed: Option<Tensor>,
    /// For a choice or a record, the elements that are part of some draw: those that are reached and not observed.
    pub drawn: Vec<bool>,
    /// Whether latents decide which of its elements are reached.
    pub varies: bool,
}

impl Space {
    pub(super) fn new(layout: Arc<Layout>, given: &Choices) -> Result<Space> {
        let program = &layout.program;
        program.refuse_untraced(&[Kind::Choice, Kind::Factor], "a sampler")?;
        Method::Mh.check_applies(&layout)?;
        let constraints = Constraints::new(program, given)?;
        let mut roles = vec![];
        for (id, (site, presence)) in program.graph.sites.iter().zip(presence(program, &constraints)?).enumerate() {
            let given = constraints.get(id);
            if let (Some(_), Presence::Varies { latent, .. }) = (given, &presence) {
                let message = format!(
                    "it is observed, but whether it is reached depends on the latent `{}`; sample it on every path",
                    program.graph.sites[*latent].path
                );
                return Err(site.error(ErrorKind::Unsupported, message));
            }
            constraints.check_reached(id, |flat| presence.has(flat))?;
            let len = if matches!(site.kind, Kind::Choice | Kind::Record) { site.ty.len() } else { 0 };
            roles.push(Role {
                observed: given.map(|given| given.values.clone()),
                drawn: (0..len).map(|flat| presence.has(flat) && !given.is_some_and(|it| it.gives(flat))).collect(),
                varies: matches!(presence, Presence::Varies { .. }),
            });
        }
        let mut space = Space { layout, roles, slots: vec![] };
        let is_kept = |slot: Slot| match slot {
            Slot::Values(id) => space.is_latent(id),
            Slot::Reached(id) => space.is_latent(id) && space.roles[id].varies,
            slot => matches!(slot, Slot::Terms(_)),
        };
        space.slots = space.layout.arrays.iter().filter(|(slot, _)| is_kept(*slot)).cloned().collect();
        Ok(space)
    }

    pub(super) fn program(&self) -> &Program {
        &self.layout.program
    }

    pub(super) fn site(&self, id: SiteId) -> &Site {
        &self.program().graph.sites[id]
    }

    pub(super) fn choices(&self) -> impl Iterator<Item = SiteId> + '_ {
        self.program().sites(&[Kind::Choice]).map(|(id, _)| id)
    }

    pub(super) fn is_latent(&self, id: SiteId) -> bool {
        let role = &self.roles[id];
        self.site(id).kind == Kind::Choice && (role.observed.is_none() || role.drawn.contains(&true))
    }

    /// The latents and the records, which a draw holds.
    pub(super) fn variables(&self) -> impl Iterator<Item = (SiteId, Variable)> + '_ {
        let sites = self.program().sites(&[Kind::Choice, Kind::Record]);
        sites.filter(|&(id, site)| site.kind == Kind::Record || self.is_latent(id)).map(|(id, site)| {
            let Role { drawn, varies, .. } = &self.roles[id];
            let present = drawn.contains(&false).then(|| drawn.clone());
            (id, Variable { address: site.path.clone(), shape: site.ty.shape.clone(), present, varies: *varies })
        })
    }

    pub(super) fn pack(&self, sample: &Sample) -> Vec<Node> {
        self.slots.iter().map(|(slot, _)| sample[slot]).collect()
    }

    /// Takes the first of `nodes`, which may be too few once the trace has failed.
    pub(super) fn unpack(&self, nodes: &[Node]) -> Sample {
        let nodes = nodes.iter().copied().chain(std::iter::repeat(Node::POISON));
        self.slots.iter().map(|&(slot, _)| slot).zip(nodes).collect()
    }

    /// The values of a random choice, latent or observed.
    pub(super) fn values(&self, sample: &Sample, id: SiteId) -> Node {
        let observed = || self.roles[id].observed.clone().map_or(Node::POISON, Node::data);
        sample.get(&Slot::Values(id)).copied().unwrap_or_else(observed)
    }

    /// Flags for the elements of a site that have a value.
    pub(super) fn present(&self, sample: &Sample, id: SiteId) -> Node {
        reached(sample, id).broadcast(&self.site(id).ty.shape)
    }

    /// What holds each choice where it is.
    pub(super) fn held(&self, sample: &Sample) -> FxHashMap<SiteId, Fixed> {
        self.choices()
            .map(|id| (id, Fixed { values: self.values(sample, id), flags: self.present(sample, id) }))
            .collect()
    }

    /// The latent elements of a selection, site by site. `kernel` names its user.
    pub(super) fn select(&self, selection: &Selection, kernel: &str) -> Result<Vec<Picked>> {
        let masks = self.choices().zip(selection.masks(self.program())?);
        let picked = masks.filter_map(|(id, mask)| {
            let flags = mask.words().iter().zip(&self.roles[id].drawn).map(|(&flag, &drawn)| drawn && flag != 0);
            self.pick(id, flags.collect())
        });
        match picked.collect::<Vec<_>>() {
            picked if picked.is_empty() => {
                let message =
                    format!("{kernel} has nothing to move: the selection {selection:?} holds no latent choice");
                Err(Error::new(ErrorKind::Address, message))
            }
            picked => Ok(picked),
        }
    }

    /// `None` if no flag is set.
    pub(super) fn pick(&self, id: SiteId, flags: Vec<bool>) -> Option<Picked> {
        flags.contains(&true).then(|| Picked { id, shape: self.site(id).ty.shape.clone(), flags })
    }
}

/// Some of the elements of one site.
#[derive(Clone)]
pub(super) struct Picked {
    pub id: SiteId,
    pub shape: Vec<usize>,
    pub flags: Vec<bool>,
}

impl Picked {
    pub(super) fn is_whole(&self) -> bool {
        !self.flags.contains(&false)
    }

    pub(super) fn node(&self) -> Node {
        if self.is_whole() {
            return Node::from(true).broadcast(&self.shape);
        }
        Node::data(Tensor::of(&self.shape, self.flags.iter().copied()))
    }
}

/// What a move can change. The vectors of flags have one for each site.
pub(super) struct Scope {
    pub moved: Vec<Picked>,
    pub is_moved: Vec<bool>,
    /// The choices whose elements may appear or vanish.
    pub changing: Vec<bool>,
    /// The choices and factors whose log density may change.
    pub rescored: Vec<bool>,
    /// What is computed from the moved and the changing choices.
    pub dependence: Dependence,
}

impl Scope {
    pub(super) fn new(space: &Space, moved: Vec<Picked>) -> Scope {
        let (program, count) = (space.program(), space.roles.len());
        let (mut is_moved, mut changing) = (vec![false; count], vec![false; count]);
        moved.iter().for_each(|picked| is_moved[picked.id] = true);
        // A choice that appears is drawn afresh, and so can make others appear in turn.
        let dependence = loop {
            let dependence = program.dependence(|id| is_moved[id] || changing[id]);
            let is_guarded =
                |id| program.graph.statements_of(id).flat_map(|it| it.guards()).any(|it| dependence.has(it));
            let found: Vec<SiteId> =
                space.choices().filter(|&id| space.roles[id].varies && !changing[id] && is_guarded(id)).collect();
            if found.is_empty() {
                break dependence;
            }
            found.into_iter().for_each(|id| changing[id] = true);
        };
        let mut rescored = is_moved.clone();
        for (id, _) in program.sites(&[Kind::Choice, Kind::Factor]) {
            rescored[id] |= program.graph.statements_of(id).flat_map(|it| it.inputs()).any(|it| dependence.has(it));
        }
        Scope { moved, is_moved, changing, rescored, dependence }
    }

    /// Refuses a move that changes which choices exist.
    pub(super) fn require_fixed_structure(&self, space: &Space, kernel: &str) -> Result<()> {
        let graph = &space.program().graph;
        let Some(id) = self.changing.iter().position(|&changes| changes) else { return Ok(()) };
        let cause = graph.statements_of(id).flat_map(|it| it.guards()).find_map(|it| self.dependence.get(it));
        let cause = &graph.sites[cause.unwrap_or(id)].path;
        let message = format!(
            "whether this site is reached depends on `{cause}`, but {kernel} needs the same sites in every run; move \
             `{cause}` by `Resimulate`, without `sweep`, or by `Propose`"
        );
        Err(graph.sites[id].error(ErrorKind::Unsupported, message))
    }
}
