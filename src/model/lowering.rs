//! The one pass that turns a model into a plain function.
//!
//! An [`Operation`] says how each site gets its value and what it accumulates. The pass copies the rest, and threads
//! through each loop and branch only the slots that are written inside it.

use rustc_hash::FxHashMap;

use super::declaration::{Kind, Part};
use super::flow::Marks;
use super::graph::{SiteId, Statement};
use super::visit::{Reporter, Visit};
use super::Program;
use crate::ir::{branch, trace, Binary, Block, Env, Inst, Node, Op, Replay, Severity, Step, Value};
use crate::lang::Key;

/// One piece of what a lowering accumulates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Slot {
    /// A sum of log densities.
    Score,
    /// The random key of a run.
    Key,
    /// Whether every check that is treated as a [`Treatment::Flag`] has held.
    Valid,
    /// Whether every check has held that is treated as [`Treatment::Blame`] and that no event could be blamed for.
    Blameless,
    /// An array with an entry for each instance of a site.
    Values(SiteId),
    /// Another, for which of the instances were reached.
    Reached(SiteId),
    /// Another, for their log densities. The elements of one event have equal shares of its log density.
    Terms(SiteId),
    /// Any other, by a number that the operation chooses.
    Scratch(SiteId, usize),
    /// One of the arrays that the model returns. The lowering itself sets it.
    Returned(usize),
}

impl Slot {
    pub(crate) fn site(self) -> Option<SiteId> {
        match self {
            Slot::Values(id) | Slot::Reached(id) | Slot::Terms(id) | Slot::Scratch(id, _) => Some(id),
            Slot::Score | Slot::Key | Slot::Valid | Slot::Blameless | Slot::Returned(_) => None,
        }
    }
}

/// An `if` that gives larger arrays stays a branch, since choosing between them would copy them.
const MAX_SELECTED: usize = 64;

pub(crate) type State = FxHashMap<Slot, Node>;

/// Flags for the entries of a site that a run has reached. They are the scalar `true` if every run reaches them all.
pub(crate) fn reached(run: &State, id: SiteId) -> Node {
    run.get(&Slot::Reached(id)).copied().unwrap_or_else(|| true.into())
}

/// What becomes of a check.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Treatment {
    /// It stays, and its error gains an address.
    Keep,
    /// The same, but it cannot fail once [`Slot::Valid`] is cleared.
    KeepWhileValid,
    /// Its failure only clears [`Slot::Valid`].
    Flag,
    /// The same, and it is also blamed on the events of its statement, or else clears [`Slot::Blameless`].
    Blame,
    Drop,
}

/// A check of the model.
pub(crate) struct Checked<'p> {
    pub severity: Severity,
    pub condition: Value,
    /// The region of a random choice in which it lies.
    pub within: Option<(&'p Statement, Part)>,
}

pub(crate) trait Operation {
    /// The slots that [`Operation::choice`] or [`Operation::term`] writes for this statement.
    fn writes(&self, statement: &Statement, kind: Kind) -> Vec<Slot>;

    /// Gives a random choice its value.
    fn choice(&self, visit: &mut Visit) -> Node;

    /// Gives a choice inside `untraced!` its value. Any draw serves an operation whose results it does not reach.
    fn untraced(&self, visit: &mut Visit) -> Node {
        visit.draw(Key::new(0i64.into(), 0i64.into())).unwrap_or_else(|| Node::zeros(&visit.statement.ty))
    }

    /// Takes the value of a record, or the log weight of a factor.
    fn term(&self, visit: &mut Visit, kind: Kind, value: Node);

    fn treat(&self, check: &Checked) -> Treatment;

    /// If given, only these values are computed, and an `if` on any other value runs both of its arms.
    fn slice(&self) -> Option<&Marks<()>> {
        None
    }

    /// Whether to run both arms of an `if`, each under a guard, and select their results. The operation must then write
    /// only by [`Visit::add_at`].
    fn flattens_branches(&self) -> bool {
        false
    }
}

/// Emits the model into the function being traced. `state` holds the first value of each slot; gives the last.
pub(crate) fn lower(
    program: &Program,
    operation: &dyn Operation,
    state: impl IntoIterator<Item = (Slot, Node)>,
) -> State {
    let (env, state) = (Env::new(&program.function), state.into_iter().collect());
    let mut lowering = Lowering {
        program,
        operation,
        env,
        state,
        within: None,
        only_where: None,
        flagged: vec![],
        is_nested: false,
        guard: None,
    };
    let returned = lowering.inline(&program.function.body, &[]);
    lowering.state.extend(returned.into_iter().enumerate().map(|(k, node)| (Slot::Returned(k), node)));
    lowering.state
}

pub(super) struct Lowering<'p> {
    pub program: &'p Program,
    operation: &'p dyn Operation,
    pub env: Env<'p>,
    pub state: State,
    /// The region of a random choice that is being replayed.
    pub within: Option<(&'p Statement, Part)>,
    /// The events to which its checks apply, if not to all.
    pub only_where: Option<Node>,
    /// The conditions of the checks that count against the events of the current statement.
    pub flagged: Vec<Node>,
    /// Whether a loop or a branch has been entered within that region, so that its values cannot be used after it.
    pub is_nested: bool,
    /// The conditions of the flattened branches around what is being replayed.
    pub guard: Option<Node>,
}

impl<'p> Replay<'p> for Lowering<'p> {
    fn env(&mut self) -> &mut Env<'p> {
        &mut self.env
    }

    fn inst(&mut self, inst: &'p Inst) {
        let mut slots = vec![];
        self.collect_writes(inst, self.within, &mut slots);
        slots.sort_unstable();
        slots.dedup();
        if self.operation.slice().is_some() && slots.is_empty() && !inst.results.iter().any(|&it| self.needs(it)) {
            return;
        }
        match inst.op {
            Op::Effect { .. } => self.statement(inst),
            Op::Check(_) => self.check(inst),
            Op::If => self.branch(inst, &slots),
            Op::Loop { limit } if self.program.function.runs_in_parallel(inst) => self.in_parallel(inst, limit, &slots),
            Op::Loop { limit } => self.repeat(inst, limit, &slots),
            _ => self.copy(inst),
        }
    }
}

impl<'p> Lowering<'p> {
    fn needs(&self, value: Value) -> bool {
        self.operation.slice().is_none_or(|needed| needed.has(value))
    }

    /// Those of `values` whose partner in `by` is needed.
    fn needed(&self, values: &[Value], by: &[Value]) -> Vec<Value> {
        values.iter().zip(by).filter(|&(_, &partner)| self.needs(partner)).map(|(&value, _)| value).collect()
    }

    fn treatment(&self, inst: &Inst, within: Option<(&Statement, Part)>) -> Option<Treatment> {
        let Op::Check(check) = &inst.op else { return None };
        Some(self.operation.treat(&Checked { severity: check.severity, condition: inst.args[0], within }))
    }

    fn collect_writes(&self, inst: &Inst, within: Option<(&Statement, Part)>, slots: &mut Vec<Slot>) {
        if !inst.has_effects {
            return;
        }
        let Program { function, graph, .. } = self.program;
        let statement = graph.position_of(inst).map(|position| &graph.statements[position]);
        if let Some(statement) = statement {
            slots.extend(self.operation.writes(statement, graph.sites[statement.site].kind));
        } else {
            slots.extend(match self.treatment(inst, within) {
                Some(Treatment::Flag) => &[Slot::Valid][..],
                Some(Treatment::Blame) => &[Slot::Valid, Slot::Blameless],
                _ => &[],
            });
        }
        for (region, part) in inst.regions.iter().zip(Part::ALL) {
            let within = statement.map(|statement| (statement, part)).or(within);
            function.insts(region).for_each(|inst| self.collect_writes(inst, within, slots));
        }
    }

    fn statement(&mut self, inst: &Inst) {
        let (graph, operation) = (&self.program.graph, self.operation);
        let statement = &graph.statements[graph.position_of(inst).expect("an effect is a statement")];
        let term = inst.args.get(statement.depth).map(|&value| self.env.get(value));
        let mut visit = Visit::new(self, statement);
        match (graph.sites[statement.site].kind, term) {
            (Kind::Choice, _) => {
                let value = operation.choice(&mut visit);
                self.env.set(inst.results[0], value);
            }
            (Kind::Untraced(_), _) => {
                let value = operation.untraced(&mut visit);
                self.env.set(inst.results[0], value);
            }
            (kind, Some(value)) => operation.term(&mut visit, kind, value),
            (_, None) => {}
        }
    }

    fn check(&mut self, inst: &'p Inst) {
        let treatment = self.treatment(inst, self.within).filter(|&treatment| treatment != Treatment::Drop);
        let (Op::Check(check), Some(treatment)) = (&inst.op, treatment) else { return };
        let args = self.env.all(&inst.args);
        let mut holds = match self.only_where {
            Some(events) => args[0] | !events.spread(&[], args[0].shape().get(events.rank()..).unwrap_or(&[])),
            None => args[0],
        };
        if let Some(guard) = self.guard {
            holds = holds | !guard;
        }
        if matches!(treatment, Treatment::Flag | Treatment::Blame) {
            return self.flag(holds, treatment == Treatment::Blame);
        }
        if treatment == Treatment::KeepWhileValid {
            holds = holds | !self.state[&Slot::Valid];
        }
        let graph = &self.program.graph;
        let reporter = match (self.within, self.program.blames.get(check)) {
            (Some((statement, _)), _) => Reporter::new(self, statement, statement.depth).with_elements(),
            (None, Some(blame)) => Reporter::new(self, &graph.statements[blame.statement], blame.depth),
            (None, None) => {
                trace::emit(inst.op.clone(), &[&[holds], &args[1..]].concat(), vec![]);
                return;
            }
        };
        let inner = check.clone();
        reporter.check(holds, check.severity, &args[1..], move |evidence| (inner.describe)(evidence));
    }

    fn flag(&mut self, holds: Node, blames: bool) {
        let all = holds.reduce_all(Binary::And);
        self.state.insert(Slot::Valid, self.state[&Slot::Valid] & all);
        match self.within {
            Some((_, part)) if !self.is_nested && (blames || part == Part::Support) => self.flagged.push(holds),
            _ if blames => _ = self.state.insert(Slot::Blameless, self.state[&Slot::Blameless] & all),
            _ => {}
        }
    }

    fn flatten_branch(&mut self, inst: &'p Inst) {
        let (condition, outer) = (self.env.get(inst.args[0]), self.guard);
        let [yes, no] = [(0, condition), (1, !condition)].map(|(side, taken)| {
            self.guard = Some(outer.map_or(taken, |outer| outer & taken));
            self.inline(&inst.regions[side], &[])
        });
        self.guard = outer;
        trace::locate(inst.location);
        let chosen: Vec<Node> = yes.into_iter().zip(no).map(|(yes, no)| condition.select(yes, no)).collect();
        self.env.set_all(&inst.results, &chosen);
    }

    fn branch(&mut self, inst: &'p Inst, slots: &[Slot]) {
        let is_small = |&result: &Value| self.program.function.ty(result).len() <= MAX_SELECTED;
        if self.operation.flattens_branches() && inst.results.iter().all(is_small) {
            return self.flatten_branch(inst);
        }
        if !self.needs(inst.args[0]) {
            return inst.regions.iter().for_each(|arm| _ = self.inline(arm, &[]));
        }
        let before = self.load(slots);
        let results = branch(self.env.get(inst.args[0]), |side| {
            let arm = &inst.regions[usize::from(!side)];
            self.store(slots, &before);
            self.run(inst, arm);
            [self.load(slots), self.env.all(&self.needed(&arm.results, &inst.results))].concat()
        });
        let own = self.store(slots, &results);
        self.env.set_all(&self.needed(&inst.results, &inst.results), own);
    }

    fn repeat(&mut self, inst: &'p Inst, limit: usize, slots: &[Slot]) {
        let body = &inst.regions[0];
        let (params, carried) = (&body.params[1..], inst.args.len());
        let stacks = &inst.results[carried..];
        let start = [self.load(slots), self.env.all(&self.needed(&inst.args[1..], params))].concat();
        let looped = body.strategy.repeat(self.env.get(inst.args[0]), limit, &start, |index, state| {
            let own = self.store(slots, state);
            self.env.set(body.params[0], index);
            self.env.set_all(&self.needed(params, params), own);
            self.run(inst, body);
            let state = [self.load(slots), self.env.all(&self.needed(&body.results[1..], params))].concat();
            let rows = self.env.all(&self.needed(&body.results[carried..], stacks));
            Step { again: self.env.get(body.results[0]), state, rows }
        });
        let own = self.store(slots, &looped.state);
        self.env.set(inst.results[0], looped.trips);
        self.env.set_all(&self.needed(&inst.results[1..], params), own);
        self.env.set_all(&self.needed(stacks, stacks), &looped.stacks);
    }

    /// A parallel loop holds no site, so its slots are flags. Carrying them would put its iterations in order, so each
    /// yields its own, and they are joined afterwards.
    fn in_parallel(&mut self, inst: &'p Inst, limit: usize, flags: &[Slot]) {
        let (body, stacks) = (&inst.regions[0], &inst.results[1..]);
        let mut looped = body.strategy.repeat(self.env.get(inst.args[0]), limit, &[], |index, _| {
            self.env.set(body.params[0], index);
            self.run(inst, body);
            Step::next(vec![], [self.load(flags), self.env.all(&self.needed(&body.results[1..], stacks))].concat())
        });
        looped.stacks.iter_mut().take(flags.len()).for_each(|flag| *flag = flag.reduce_all(Binary::And));
        let own = self.store(flags, &looped.stacks);
        self.env.set(inst.results[0], looped.trips);
        self.env.set_all(&self.needed(stacks, stacks), own);
    }

    /// Replays a region whose parameters are set, and returns to its owner's location.
    fn run(&mut self, owner: &Inst, region: &'p Block) {
        let was_nested = std::mem::replace(&mut self.is_nested, true);
        self.inline(region, &[]);
        self.is_nested = was_nested;
        trace::locate(owner.location);
    }

    fn load(&self, slots: &[Slot]) -> Vec<Node> {
        slots.iter().map(|slot| self.state[slot]).collect()
    }

    /// Sets the slots from the first of `nodes`, and gives the rest.
    fn store<'n>(&mut self, slots: &[Slot], nodes: &'n [Node]) -> &'n [Node] {
        self.state.extend(slots.iter().copied().zip(nodes.iter().copied()));
        nodes.get(slots.len()..).unwrap_or(&[])
    }
}
