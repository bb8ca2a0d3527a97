//! One model of a filter, compiled to run over all the particles.
//!
//! ```text
//! extend      (key, key, states…, input…, constraints…)   -> (stacks…, log weights)
//! rejuvenate  (key, moves, stacks…, input…, constraints…) -> (states…)
//! ```
//!
//! The previous state and the input are the model's [arguments](crate::model::argument): its first choices, which are
//! always fixed. So a step is `generate`, and a move is `mh`, given the past.

use rustc_hash::FxHashMap;

use super::builder::MAX_MOVES;
use super::cloud::{rows, Cloud};
use crate::backend::{Compiled, Workspace};
use crate::generative::layout::Layout;
use crate::generative::method::Method;
use crate::generative::CompiledModel;
use crate::ir::trace::{self, MAX_ELEMENTS};
use crate::ir::{repeat, Binary, Dtype, Function, Node, Options, Severity, Step, Tensor, Type};
use crate::model::{reached, Constraints, Kind, Program, Site, SiteId, Slot, State};
use crate::optimize::journal::without;
use crate::optimize::optimize;
use crate::{Choices, Error, ErrorKind, Result, Selection};

pub(super) struct Stage {
    model: CompiledModel,
    pub input: Vec<Type>,
    arguments: usize,
    count: usize,
    kept: Vec<Slot>,
    extend: Workspace,
    rejuvenate: Option<Workspace>,
}

impl Stage {
    pub(super) fn new(
        step: Program,
        proposal: Option<Program>,
        selection: Option<&Selection>,
        [state, input]: [Vec<Type>; 2],
        count: usize,
    ) -> Result<Stage> {
        let (model, arguments) = (CompiledModel::new(step), state.len() + input.len());
        // A move needs the whole trace, less what all particles share. Otherwise, what a user can ask for is enough.
        let is_kept = |slot: Slot| match slot {
            Slot::Values(id) if id < arguments => selection.is_some() && id < state.len(),
            Slot::Values(_) | Slot::Reached(_) | Slot::Returned(_) => true,
            Slot::Terms(id) if id < arguments => false,
            _ => selection.is_some(),
        };
        let kept: Vec<_> = model.layout.arrays.iter().filter(|(slot, _)| is_kept(*slot)).cloned().collect();
        let most = MAX_ELEMENTS / (1 + kept.iter().map(|(_, ty)| ty.len()).sum::<usize>());
        if count > most {
            let message = format!("{count} particles pass the limit of 8 GiB; ask for at most {most}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let plan = Plan { layout: &model.layout, state: &state, input: &input, kept: &kept, count };
        let compile = |function: Result<Function>| {
            without(model.layout.program.switched_off, || Compiled::new(&optimize(&function?)?))?.workspace()
        };
        let proposal = proposal.map(|program| Proposal::new(program, &plan)).transpose()?;
        let rejuvenate = selection.map(|selection| compile(plan.rejuvenate(selection))).transpose()?;
        let extend = compile(plan.extend(proposal.as_ref()))?;
        let kept = kept.into_iter().map(|(slot, _)| slot).collect();
        Ok(Stage { model, input, arguments, count, kept, extend, rejuvenate })
    }

    /// Runs the model from each state. Gives the new particles, and the logarithm of the factor for each one's weight.
    pub(super) fn extend(
        &mut self,
        state: &[Tensor],
        input: Vec<Tensor>,
        choices: &Choices,
        keys: [u64; 2],
    ) -> Result<(Cloud, Vec<f64>)> {
        let layout = self.model.layout.clone();
        let constraints = Constraints::new(&layout.program, choices)?;
        let given = [input, self.model.operands(&constraints).split_off(2 * self.arguments)].concat();
        let mut stacks = self.extend.call(&[&keys.map(|key| Tensor::scalar(key as i64)), state, &given].concat())?;
        let log_weights = stacks.pop().expect("the weights come last").to_f64s();
        let stacks = self.kept.iter().copied().zip(stacks).collect();
        let cloud = Cloud { layout: layout.clone(), count: self.count, stacks, given };
        for (id, site) in layout.program.sites(&[Kind::Choice]) {
            if !site.always_present && constraints.get(id).is_some() {
                let has = cloud.presence(id);
                (0..self.count).try_for_each(|particle| constraints.check_reached(id, |flat| has(particle, flat)))?;
            }
        }
        Ok((cloud, log_weights))
    }

    /// The states of some particles of a cloud that this stage made, after moves that keep their target invariant.
    pub(super) fn rejuvenate(
        &mut self,
        cloud: &Cloud,
        ancestors: &[usize],
        moves: usize,
        key: u64,
    ) -> Result<Vec<Tensor>> {
        let own = [key as i64, moves as i64].map(Tensor::scalar).into_iter();
        let args = own.chain(cloud.stacks.iter().map(|(_, stack)| rows(stack, ancestors))).chain(cloud.given.clone());
        self.rejuvenate.as_mut().expect("the filter has a selection").call(&args.collect::<Vec<_>>())
    }
}

/// What the two functions are traced from.
struct Plan<'a> {
    layout: &'a Layout,
    state: &'a [Type],
    input: &'a [Type],
    kept: &'a [(Slot, Type)],
    count: usize,
}

/// Inlines a method, and gives its trace and its last result.
fn apply(method: &Function, layout: &Layout, args: &[Node]) -> (State, Node) {
    let results = method.inline(args);
    let result = |k: usize| results.get(k).copied().unwrap_or(Node::POISON);
    (layout.slots().zip((0..).map(result)).collect(), result(layout.arrays.len()))
}

/// Constraints that fix the arguments.
fn fixing(arguments: &[Node]) -> impl Iterator<Item = Node> + '_ {
    arguments.iter().flat_map(|&value| [value, Node::from(true).broadcast(&value.shape())])
}

impl Plan<'_> {
    /// The random choices that are not arguments.
    fn choices<'p>(&self, program: &'p Program) -> impl Iterator<Item = (SiteId, &'p Site)> {
        program.sites(&[Kind::Choice]).skip(self.state.len() + self.input.len())
    }

    /// A function that stacks what `body` gives for each particle, from two words, the particle's index, its row of each
    /// stack, the input and the constraints.
    fn for_each_particle(
        &self,
        name: &str,
        rows: &[Type],
        body: impl FnOnce([Node; 3], Vec<Node>, &[Node], &[Node]) -> Vec<Node>,
    ) -> Result<Function> {
        let mut params = vec![Type::scalar(Dtype::I64); 2];
        params.extend(rows.iter().map(|ty| ty.stacked(self.count)).chain(self.input.iter().cloned()));
        for (_, site) in self.choices(&self.layout.program) {
            params.extend([site.ty.clone(), Type::new(Dtype::Bool, &site.ty.shape)]);
        }
        trace::function(name, &params, Options::default(), |args| {
            let (stacks, given) = args[2..].split_at(rows.len());
            let (input, constraints) = given.split_at(self.input.len());
            let each = |index, _: &[Node]| {
                let rows = stacks.iter().map(|stack| stack.gather(&[index])).collect();
                Step::next(vec![], body([args[0], args[1], index], rows, input, constraints))
            };
            repeat((self.count as i64).into(), self.count, &[], each).stacks
        })
    }

    /// The weight is p(proposed, observed | state) / q(proposed | state). What the step draws for itself cancels.
    fn extend(&self, proposal: Option<&Proposal>) -> Result<Function> {
        let generate = Method::Generate.function(self.layout)?;
        self.for_each_particle("extend", self.state, |[key, proposal_key, index], state, input, constraints| {
            let arguments: Vec<Node> = fixing(&[&state, input].concat()).collect();
            let proposed =
                proposal.map(|it| (it, it.draw(self, proposal_key.binary(Binary::ChildKey, index), &arguments)));
            let mut args = [vec![key.binary(Binary::ChildKey, index)], arguments].concat();
            for ((id, site), given) in self.choices(&self.layout.program).zip(constraints.chunks(2)) {
                args.extend(match proposed.as_ref().and_then(|(it, trace)| it.constraint(id, trace)) {
                    Some([values, flags]) => {
                        require(!(flags & given[1]), site, "it is both observed and proposed");
                        [given[1].select(given[0], values), given[1] | flags]
                    }
                    None => [given[0], given[1]],
                });
            }
            let (new, mut weight) = apply(&generate, self.layout, &args);
            if let Some((proposal, trace)) = &proposed {
                for (id, site) in self.choices(&self.layout.program) {
                    if let Some([_, flags]) = proposal.constraint(id, trace) {
                        require(!flags | reached(&new, id), site, "it is proposed, but the step does not reach it");
                    }
                }
                weight = weight - trace[&Slot::Score];
            }
            self.kept.iter().map(|(slot, _)| new[slot]).chain([weight]).collect()
        })
    }

    fn rejuvenate(&self, selection: &Selection) -> Result<Function> {
        let (layout, arguments) = (self.layout, self.state.len() + self.input.len());
        let (mh, selected) = (Method::Mh.function(layout)?, selection.masks(&layout.program)?);
        let types: Vec<Type> = self.kept.iter().map(|(_, ty)| ty.clone()).collect();
        self.for_each_particle("rejuvenate", &types, |[key, moves, index], rows, input, constraints| {
            let mut start: State = layout.arrays.iter().map(|(slot, ty)| (*slot, Node::zeros(ty))).collect();
            start.extend(self.kept.iter().map(|&(slot, _)| slot).zip(rows));
            start.extend((self.state.len()..).map(Slot::Values).zip(input.iter().copied()));
            let observed: Vec<Node> = constraints.chunks(2).map(|given| given[1]).collect();
            let masks = selected.iter().enumerate().map(|(k, mask)| match k.checked_sub(arguments) {
                Some(k) => Node::data(mask.clone()) & !observed[k],
                None => Node::from(false).broadcast(mask.shape()),
            });
            let (masks, key): (Vec<Node>, _) = (masks.collect(), key.binary(Binary::ChildKey, index));
            let start: Vec<Node> = layout.slots().map(|slot| start[&slot]).collect();
            let moved = repeat(moves, MAX_MOVES, &start, |turn, arrays| {
                let (new, _) = apply(&mh, layout, &[&[key.binary(Binary::ChildKey, turn)], arrays, &masks].concat());
                let old: State = layout.slots().zip(arrays.iter().copied()).collect();
                // A move that drops an observation, or draws one, leaves the target. Its reverse is refused as well.
                let optional =
                    self.choices(&layout.program).zip(&observed).filter(|((_, site), _)| !site.always_present);
                let stays = optional.fold(Node::from(true), |stays, ((id, _), &observed)| {
                    let (had, has) = (old[&Slot::Reached(id)], new[&Slot::Reached(id)]);
                    stays & (!observed | had.select(has, !has)).reduce_all(Binary::And)
                });
                Step::next(layout.slots().map(|slot| stays.select(new[&slot], old[&slot])).collect(), vec![])
            });
            moved.state[start.len() - self.state.len()..].to_vec()
        })
    }
}

fn require(holds: Node, site: &Site, message: &'static str) {
    let error = site.error(ErrorKind::Address, message);
    holds.reduce_all(Binary::And).check(Severity::Fatal, &[], move |_| error.clone());
}

/// A model that draws some of the step's choices.
struct Proposal {
    layout: Layout,
    generate: Function,
    /// From a site of the step to the one at the same address.
    own: FxHashMap<SiteId, SiteId>,
}

impl Proposal {
    fn new(program: Program, plan: &Plan) -> Result<Proposal> {
        if let Some((_, site)) = program.sites(&[Kind::Factor]).next() {
            return Err(site.error(ErrorKind::Unsupported, "a proposal only draws, and cannot have a `factor!`"));
        }
        let (step, mut own) = (&plan.layout.program, FxHashMap::default());
        for (id, site) in plan.choices(&program) {
            let found = step.lookup(&site.path, &[Kind::Choice]).map_err(|error| {
                let reword = |message: &str| format!("the proposal draws it, but in the step: {message}");
                error.reworded(ErrorKind::Address, reword).at(site.location)
            })?;
            let wanted = &step.graph.sites[found];
            if site.ty != wanted.ty {
                let message = format!("the proposal draws {}, but the step has {}", site.ty, wanted.ty);
                return Err(site.error(ErrorKind::Shape, message));
            }
            program.require_point_masses_like(id, step, found)?;
            if site.event_rank < wanted.event_rank && !site.always_present {
                let message = "the step draws this at once, so the proposal cannot leave out parts of it";
                return Err(site.error(ErrorKind::Unsupported, message));
            }
            own.insert(found, id);
        }
        let layout = Layout::new(program);
        Ok(Proposal { generate: Method::Generate.function(&layout)?, layout, own })
    }

    /// A trace in which only the arguments are fixed, so that its score is the density of what it drew.
    fn draw(&self, plan: &Plan, key: Node, arguments: &[Node]) -> State {
        let mut args = [&[key], arguments].concat();
        for (_, site) in plan.choices(&self.layout.program) {
            args.extend([Node::zeros(&site.ty), Node::from(false).broadcast(&site.ty.shape)]);
        }
        apply(&self.generate, &self.layout, &args).0
    }

    /// The values and the flags that a trace of the proposal has for a site of the step.
    fn constraint(&self, site: SiteId, trace: &State) -> Option<[Node; 2]> {
        let id = *self.own.get(&site)?;
        Some([trace[&Slot::Values(id)], reached(trace, id).broadcast(&self.layout.program.graph.sites[id].ty.shape)])
    }
}
