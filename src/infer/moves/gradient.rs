//! NUTS or HMC on some of the choices, with the rest held fixed.

use super::space::Picked;
use super::{Move, Now, Report, Sample, Scope, Space};
use crate::infer::explainer::Explainer;
use crate::infer::gradient::Gradient;
use crate::infer::hamiltonian::{Place, Potential};
use crate::infer::tuner::{State, Tuner};
use crate::ir::{branch, trace, Dtype, Function, Node, Options, Shared, Type, Window};
use crate::lang::{nodes_of, with_nodes, Key};
use crate::model::{free_shape, joined, log_density_of, Latent, Scoring, SiteId, Slot, Source};
use crate::optimize::{log_density_with_gradient, optimize};
use crate::{Bool, Error, ErrorKind, Real, Result, Traced};

pub(super) struct Block {
    scope: Scope,
    /// The coordinates of each moved site.
    latents: Vec<Latent>,
    /// `(position, values of each latent) -> (ln density, valid, gradient)`.
    density: Shared<Function>,
    pub tuner: Tuner,
    pub explainer: Explainer,
    /// The length of [`Tuning::end`].
    end_len: usize,
}

#[derive(Clone, Copy, Traced)]
struct Tuning {
    state: State,
    /// Whether a trajectory of this iteration has ended at a point with no density.
    was_rejected: Bool,
    /// The arguments of the density at the last such point, flattened and joined as floats.
    end: Real,
}

fn context(space: &Space) -> impl Iterator<Item = SiteId> + '_ {
    space.choices().filter(|&id| space.is_latent(id))
}

impl Block {
    pub(super) fn new(space: &Space, settings: &Gradient, warmup: usize) -> Result<Block> {
        let kernel = format!("`{}`", settings.name());
        let is_continuous =
            |&id: &SiteId| space.site(id).ty.dtype == Dtype::F64 && !space.program().has_point_masses(id);
        let moved: Vec<Picked> = match &settings.selection {
            Some(selection) => space.select(selection, &kernel)?,
            None => context(space)
                .filter(is_continuous)
                .filter_map(|id| space.pick(id, space.roles[id].drawn.clone()))
                .collect(),
        };
        let (mut latents, mut dimension) = (vec![], 0);
        for picked in &moved {
            let site = space.site(picked.id);
            let (fault, movers) = match site.ty.dtype {
                Dtype::F64 => ("has point masses", "`Resimulate`"),
                _ => ("is discrete", "`Gibbs` or `Resimulate`"),
            };
            let message = format!("this choice {fault}, and {kernel} moves only continuous ones; move it by {movers}");
            let shape =
                free_shape(space.program(), picked.id)?.ok_or_else(|| site.error(ErrorKind::Unsupported, message))?;
            let latent = Latent::new(site, shape, (!picked.is_whole()).then_some(&picked.flags), dimension);
            dimension = latent.range.end;
            latents.push(latent);
        }
        if dimension == 0 {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("{kernel} has nothing to move: no latent choice is continuous"),
            ));
        }
        let scope = Scope::new(space, moved);
        scope.require_fixed_structure(space, &kernel)?;
        let density = Shared::new(conditional_density(space, &scope, &latents, dimension)?);
        let varies = scope.moved.iter().any(|picked| space.roles[picked.id].varies);
        let tuner = settings.tuner(&density, varies, warmup)?;
        let end_len = params(space, dimension).iter().map(Type::len).sum();
        Ok(Block { scope, latents, density, tuner, explainer: Explainer::default(), end_len })
    }

    /// The flag and the point that its [`Explainer`] takes, from its tuning after an iteration.
    pub(super) fn rejected(tuning: &[Node]) -> Vec<Node> {
        let Tuning { was_rejected, end, .. } = tuning_of(tuning);
        nodes_of(&(Real::from(was_rejected), end))
    }

    /// The density at a [`Tuning::end`], with all its checks.
    pub(super) fn strict(&self, space: &Space) -> Result<Function> {
        trace::function("strict", &[Type::new(Dtype::F64, &[self.end_len])], Options::default(), |end| {
            let mut taken = 0;
            let take = |ty: Type| {
                taken += ty.len();
                end[0].slice(Window::range(0, taken - ty.len()..taken)).reshape(&ty.shape).convert(ty.dtype)
            };
            let args: Vec<Node> = params(space, self.tuner.dimension()).into_iter().map(take).collect();
            conditional(space, &self.scope, &self.latents, &args, true)
        })
    }

    /// The density given the other choices, the sample's place in it, and whether a trajectory can start there.
    fn locate(&self, space: &Space, sample: &Sample, key: Key) -> (Potential, Place, Bool) {
        let sites: Vec<SiteId> = self.scope.moved.iter().map(|picked| picked.id).collect();
        let free = space.unconstrained(sample, &sites, key);
        let packed = |part: fn(&super::passes::Free) -> Node| {
            joined(self.latents.iter().zip(&free).map(|(it, free)| it.pack(part(free))).collect())
        };
        let active = sites.iter().any(|&id| space.roles[id].varies).then(|| Bool(packed(|free| free.reached)));
        let context = context(space).map(|id| sample[&Slot::Values(id)]).collect();
        let potential = Potential { function: self.density.clone(), context, varies: true, active };
        let place = potential.at(Real(packed(|free| free.coordinates)));
        let can_start = active.map_or(true.into(), Bool::any) & place.log_density.is_finite();
        (potential, place, can_start)
    }

    fn travel(
        &self,
        space: &Space,
        sample: &mut Sample,
        tuning: Tuning,
        potential: &Potential,
        from: Place,
        key: Key,
    ) -> (Tuning, Report) {
        let state = tuning.state;
        let (transition, _) = self.tuner.transition(state, potential, from, self.tuner.open_trees(), key);
        let position = transition.draw.place.position.0;
        let moved = self.scope.moved.iter().zip(&self.latents);
        let sites: Vec<_> = moved.map(|(picked, latent)| (picked.id, picked.node(), latent.unpack(position))).collect();
        let values = space.constrained(sample, &sites);
        space.settle(&self.scope, sample, sites.iter().zip(values).map(|(site, (values, _))| (site.0, values)));
        let report = Report {
            leapfrogs: transition.leapfrogs,
            diverged: transition.diverged,
            limited: self.tuner.is_limited(state, &transition),
            depth: transition.depth,
            step_size: state.step_size,
            energy: transition.draw.energy,
            ..Report::of_one(transition.acceptance)
        };
        let end = branch(transition.was_rejected().0, |was_rejected| {
            let args = std::iter::once(&transition.end.position.0).chain(&potential.context);
            let floats = args.map(|arg| arg.convert(Dtype::F64).flatten());
            vec![if was_rejected { joined(floats.collect()) } else { tuning.end.0 }]
        });
        let (state, was_rejected) =
            (self.tuner.learn(state, potential, &transition), tuning.was_rejected | transition.was_rejected());
        (Tuning { state, was_rejected, end: with_nodes(&tuning.end, &end) }, report)
    }
}

/// Those of [`Block::density`].
fn params(space: &Space, dimension: usize) -> Vec<Type> {
    [Type::new(Dtype::F64, &[dimension])]
        .into_iter()
        .chain(context(space).map(|id| space.site(id).ty.clone()))
        .collect()
}

/// Emits `(ln density, valid)`. Terms that the moved choices do not reach are left out.
fn conditional(space: &Space, scope: &Scope, latents: &[Latent], args: &[Node], strict: bool) -> Vec<Node> {
    let sample: Sample = context(space).map(Slot::Values).zip(args[1..].iter().copied()).collect();
    let source = |id: SiteId| {
        let scoring = if scope.rescored[id] { Scoring::Trusted } else { Scoring::Skipped };
        let held = Some(space.values(&sample, id));
        match scope.moved.iter().zip(latents).find(|(picked, _)| picked.id == id) {
            None => Source { observed: held, given: None, free: None, scoring },
            Some((picked, latent)) => {
                let (observed, given) = if picked.is_whole() { (None, None) } else { (held, Some(!picked.node())) };
                Source { observed, given, free: Some(latent.unpack(args[0])), scoring }
            }
        }
    };
    let varying = space.program().dependence(|id| space.is_latent(id));
    log_density_of(space.program(), (0..space.roles.len()).map(source).collect(), varying, strict)
}

/// See [`Block::density`].
fn conditional_density(space: &Space, scope: &Scope, latents: &[Latent], dimension: usize) -> Result<Function> {
    let (params, body) = (params(space, dimension), |args: &[Node]| conditional(space, scope, latents, args, false));
    let density = trace::function("conditional", &params, Options::default(), body)?;
    let with_all_gradients = log_density_with_gradient(&density)?;
    optimize(&trace::function("conditional", &params, Options::default(), |args| {
        with_all_gradients.inline(args)[..3].to_vec()
    })?)
}

fn tuning_of(nodes: &[Node]) -> Tuning {
    with_nodes(&Tuning::poisoned(), nodes)
}

impl Move for Block {
    fn scope(&self) -> &Scope {
        &self.scope
    }

    fn block(&self) -> Option<&Block> {
        Some(self)
    }

    fn first_tuning(&self, key: Key) -> Vec<Node> {
        nodes_of(&Tuning { state: self.tuner.initial(key), was_rejected: false.into(), end: Real::zeros(self.end_len) })
    }

    fn prepare(&self, space: &Space, sample: &Sample, tuning: &mut Vec<Node>, key: Key) {
        let Tuning { state, end, .. } = tuning_of(tuning);
        let state = self.tuner.prepare(state, &|| self.locate(space, sample, key));
        *tuning = nodes_of(&Tuning { state, was_rejected: false.into(), end });
    }

    fn apply(&self, space: &Space, sample: &mut Sample, tuning: &mut Vec<Node>, now: Now) -> Report {
        let (state, (potential, from, can_start)) = (tuning_of(tuning), self.locate(space, sample, now.key.child(0)));
        let results = branch(can_start.0, |starts| {
            let mut next = sample.clone();
            let outcome = match starts {
                true => self.travel(space, &mut next, state, &potential, from, now.key.child(1)),
                // A value that has rounded onto a bound has no coordinates.
                false => (state, Report { diverged: !from.log_density.is_finite(), ..Report::nothing() }),
            };
            [space.pack(&next), nodes_of(&outcome)].concat()
        });
        *sample = space.unpack(&results);
        let (state, report) = with_nodes(&(state, Report::nothing()), results.get(space.slots.len()..).unwrap_or(&[]));
        *tuning = nodes_of(&state);
        report
    }

    fn conclude(&self, tuning: &mut Vec<Node>) {
        let old = tuning_of(tuning);
        *tuning = nodes_of(&Tuning { state: self.tuner.conclude(old.state), ..old });
    }
}
