//! Which values of a model are computed from which. A random choice starts afresh: nothing flows into it,
//! unless it is untraced.

use rustc_hash::FxHashSet;

use super::declaration::Kind;
use super::graph::Graph;
use crate::ir::{Function, Op, Value};

pub(super) struct Flow {
    users: Edges,
    operands: Edges,
}

/// Adjacency lists, linked through one vector.
struct Edges {
    first: Vec<Option<u32>>,
    links: Vec<(Value, Option<u32>)>,
}

/// A mark on some of the values.
pub(crate) struct Marks<T>(Vec<Option<T>>);

impl<T: Copy> Marks<T> {
    pub(crate) fn get(&self, value: Value) -> Option<T> {
        self.0[value.index()]
    }

    pub(crate) fn has(&self, value: Value) -> bool {
        self.get(value).is_some()
    }
}

impl Flow {
    pub(super) fn of(function: &Function, graph: &Graph) -> Flow {
        let edges = || Edges { first: vec![None; function.value_count()], links: vec![] };
        let mut flow = Flow { users: edges(), operands: edges() };
        function.walk(&function.body, &mut |inst| match inst.op {
            Op::Effect { .. } => {}
            Op::If => {
                flow.cross(&inst.args, &inst.results);
                inst.regions.iter().for_each(|arm| flow.pair(&arm.results, &inst.results));
            }
            Op::Loop { .. } => {
                let body = &inst.regions[0];
                flow.cross(&[inst.args[0], body.results[0]], &inst.results);
                flow.pair(&inst.args[1..], &body.params[1..]);
                flow.pair(&body.results[1..], &body.params[1..]);
                flow.pair(&body.params[1..], &inst.results[1..]);
                flow.pair(&body.results[1..], &inst.results[1..]);
            }
            _ => flow.cross(&inst.args, &inst.results),
        });
        for statement in graph.statements.iter().filter(|it| matches!(graph.sites[it.site].kind, Kind::Untraced(_))) {
            flow.cross(&statement.inst.uses().collect::<Vec<_>>(), &statement.inst.results);
        }
        flow
    }

    /// Marks all that is computed from the seeds, each value as the first seed that reaches it.
    pub(super) fn downstream<T: Copy>(&self, seeds: impl IntoIterator<Item = (Value, T)>) -> Marks<T> {
        self.users.spread(seeds)
    }

    /// Marks all that the seeds are computed from, each value as the first seed that it reaches.
    pub(super) fn upstream<T: Copy>(&self, seeds: impl IntoIterator<Item = (Value, T)>) -> Marks<T> {
        self.operands.spread(seeds)
    }

    /// The values that [`upstream`](Self::upstream) would mark, at a cost that follows their number and not the model's size.
    pub(super) fn sources(&self, mut pending: Vec<Value>) -> FxHashSet<Value> {
        let mut found = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if found.insert(value) {
                pending.extend(self.operands.targets(value));
            }
        }
        found
    }

    fn pair(&mut self, sources: &[Value], targets: &[Value]) {
        for (&source, &target) in sources.iter().zip(targets) {
            self.users.add(source, target);
            self.operands.add(target, source);
        }
    }

    fn cross(&mut self, sources: &[Value], targets: &[Value]) {
        for &source in sources {
            targets.iter().for_each(|&target| self.pair(&[source], &[target]));
        }
    }
}

impl Edges {
    fn add(&mut self, from: Value, to: Value) {
        let next = self.first[from.index()].replace(self.links.len() as u32);
        self.links.push((to, next));
    }

    fn targets(&self, value: Value) -> impl Iterator<Item = Value> + '_ {
        let follow = move |link: Option<u32>| link.map(|link| self.links[link as usize]);
        std::iter::successors(follow(self.first[value.index()]), move |&(_, next)| follow(next)).map(|(to, _)| to)
    }

    fn spread<T: Copy>(&self, seeds: impl IntoIterator<Item = (Value, T)>) -> Marks<T> {
        let (mut marks, mut pending) = (vec![None; self.first.len()], vec![]);
        for (seed, mark) in seeds {
            pending.push(seed);
            while let Some(value) = pending.pop() {
                if marks[value.index()].is_some() {
                    continue;
                }
                marks[value.index()] = Some(mark);
                pending.extend(self.targets(value));
            }
        }
        Marks(marks)
    }
}
