//! What an operation can do at one statement of a model.

use super::declaration::Part;
use super::graph::{Site, Statement};
use super::lowering::{Lowering, Slot};
use crate::address::Address;
use crate::ir::{element_count, trace, Binary, Combine, Evidence, Node, Replay, Severity};
use crate::lang::{Int, Key};
use crate::Error;

/// A statement that is being lowered. In a loop it stands for the instance of the current iteration.
pub(crate) struct Visit<'v, 'p> {
    lowering: &'v mut Lowering<'p>,
    pub statement: &'p Statement,
    pub site: &'p Site,
    indices: Vec<Node>,
}

impl<'v, 'p> Visit<'v, 'p> {
    pub(super) fn new(lowering: &'v mut Lowering<'p>, statement: &'p Statement) -> Self {
        let indices = lowering.env.all(&statement.inst.args[..statement.depth]);
        lowering.flagged.clear();
        Visit { site: &lowering.program.graph.sites[statement.site], lowering, statement, indices }
    }

    /// This instance's part of an array that starts with the site's loop axes.
    pub(crate) fn read(&self, array: Node) -> Node {
        if self.indices.is_empty() {
            return array;
        }
        array.gather(&self.indices)
    }

    /// From flags with the site's shape, those of this instance for each of its events.
    pub(crate) fn read_events(&self, flags: Node) -> Node {
        let flags = self.read(flags);
        self.for_each_event(flags)
    }

    /// The axes of one event of this instance.
    pub(crate) fn event_shape(&self) -> &'p [usize] {
        let shape = &self.statement.ty.shape;
        &shape[shape.len() - self.statement.distribution.as_ref().map_or(0, |it| it.event_rank)..]
    }

    /// Whether all of the flags of each event are set. Flags that do not line up with the events count for all of them.
    fn for_each_event(&self, flags: Node) -> Node {
        let (shape, own) = (&self.statement.ty.shape, flags.shape());
        let batch = &shape[..shape.len() - self.event_shape().len()];
        let lines_up = own.len() >= batch.len() && batch.iter().zip(&own).all(|(len, own)| own == len || *own == 1);
        flags.reduce(Binary::And, &(if lines_up { batch.len() } else { 0 }..own.len()).collect::<Vec<_>>())
    }

    /// From a term for each event, an equal share of it for each element.
    pub(crate) fn shares(&self, terms: Node) -> Node {
        match self.event_shape() {
            [] => terms,
            event => (terms / element_count(event) as f64).spread(&[], event),
        }
    }

    /// The array in a slot, as it stands.
    pub(crate) fn current(&self, slot: Slot) -> Node {
        self.lowering.state[&slot]
    }

    /// Replaces all that is in a slot.
    pub(crate) fn set(&mut self, slot: Slot, value: Node) {
        self.lowering.state.insert(slot, value);
    }

    /// Writes this instance's part of the array in a slot. A scalar fills it.
    pub(crate) fn write(&mut self, slot: Slot, value: Node) {
        let array = self.current(slot);
        let written = match self.indices[..] {
            [] => value.broadcast(&array.shape()),
            _ => array.scatter(&self.indices, Combine::Set, value),
        };
        self.lowering.state.insert(slot, written);
    }

    /// Adds to this instance's part of the array in a slot, if the instance is reached.
    pub(crate) fn add_at(&mut self, slot: Slot, terms: Node) {
        let (array, terms) = (self.current(slot), self.lowering.guard.map_or(terms, |guard| guard.select(terms, 0.0)));
        self.set(
            slot,
            if self.indices.is_empty() { array + terms } else { array.scatter(&self.indices, Combine::Add, terms) },
        );
    }

    /// Clears [`Slot::Valid`] if the instance is reached and any of `holds` is false.
    pub(crate) fn invalidate_unless(&mut self, holds: Node) {
        let holds = self.lowering.guard.map_or(holds, |guard| holds | !guard);
        self.set(Slot::Valid, self.current(Slot::Valid) & holds.reduce_all(Binary::And));
    }

    /// Adds all of `terms` to the sum in a slot.
    pub(crate) fn add(&mut self, slot: Slot, terms: Node) {
        self.lowering.state.insert(slot, self.current(slot) + terms.sum());
    }

    /// The descendant of `root` that belongs to this instance alone.
    pub(crate) fn key(&self, root: Key) -> Key {
        self.indices.iter().fold(root.child(self.statement.site as i64), |key, &index| key.child(Int(index)))
    }

    pub(crate) fn check_parameters(&mut self) {
        self.part(Part::Parameters, &[]);
    }

    /// Checks the events that `only_where` picks, or all.
    pub(crate) fn check_support(&mut self, value: Node, only_where: Option<Node>) {
        self.lowering.only_where = only_where.into_iter().chain(self.kept()).reduce(|picked, kept| picked & kept);
        self.part(Part::Support, &[value]);
        self.lowering.only_where = None;
    }

    /// Which events have passed the checks that count against them: those of a support that are treated as flags, and
    /// all that are treated as blame.
    pub(crate) fn passed(&self) -> Node {
        self.lowering.flagged.iter().fold(true.into(), |all: Node, &holds| all & self.for_each_event(holds))
    }

    /// One term for each event.
    pub(crate) fn log_density(&mut self, value: Node) -> Node {
        let terms = self.part(Part::Density, &[value])[0];
        self.kept().map_or(terms, |kept| kept.select(terms, 0.0))
    }

    /// Flags for the events that are not dropped, if any of the site's is.
    fn kept(&self) -> Option<Node> {
        let flags = self.lowering.program.kept.get(&self.statement.site)?;
        Some(self.read_events(Node::data(flags.clone())))
    }

    /// `None` if the distribution cannot be drawn.
    pub(crate) fn draw(&mut self, root: Key) -> Option<Node> {
        let Key { key, stream } = self.key(root);
        self.part(Part::Draw, &[key, stream]).first().copied()
    }

    /// The value, and the ln Jacobian of each event. The site must be continuous.
    pub(crate) fn constrain(&mut self, free: Node) -> (Node, Node) {
        let results = self.part(Part::Constrain, &[free]);
        (results[0], results[1])
    }

    /// If the site is non-centred, the ln density of each event with its Jacobian, in a form in which nothing cancels.
    pub(crate) fn standard_log_density(&mut self, free: Node) -> Option<Node> {
        self.statement.has(Part::StandardDensity).then(|| self.part(Part::StandardDensity, &[free])[0])
    }

    pub(crate) fn unconstrain(&mut self, value: Node) -> Node {
        self.part(Part::Unconstrain, &[value])[0]
    }

    /// As [`unconstrain`](Self::unconstrain), but where many free points give the value, it draws one from their
    /// conditional distribution. A move that starts from a fixed one would not leave the posterior invariant.
    pub(crate) fn preimage(&mut self, value: Node, root: Key) -> Node {
        if self.statement.part(Part::Preimage).results.is_empty() {
            return self.unconstrain(value);
        }
        let Key { key, stream } = self.key(root);
        self.part(Part::Preimage, &[value, key, stream])[0]
    }

    /// An integer for each element, which is 0 unless it lies at a point mass.
    pub(crate) fn point_mass(&mut self, value: Node) -> Node {
        match self.statement.has(Part::PointMass) {
            true => self.part(Part::PointMass, &[value])[0],
            false => 0i64.into(),
        }
    }

    /// The least and the greatest value of a finite support, as integers that broadcast against the value.
    pub(crate) fn bounds(&mut self) -> (Node, Node) {
        let results = self.part(Part::Bounds, &[]);
        results.first_chunk().map_or((Node::POISON, Node::POISON), |&[lower, upper]| (lower, upper))
    }

    /// Ends the run unless `holds`, with an error that names the element at fault.
    pub(crate) fn require(
        &self,
        holds: Node,
        values: &[Node],
        describe: impl Fn(&Evidence) -> Error + Send + Sync + 'static,
    ) {
        let reporter = Reporter::new(self.lowering, self.statement, self.statement.depth).with_elements();
        reporter.check(holds, Severity::Fatal, values, describe);
    }

    fn part(&mut self, part: Part, args: &[Node]) -> Vec<Node> {
        self.lowering.within = Some((self.statement, part));
        let was_nested = std::mem::replace(&mut self.lowering.is_nested, false);
        let results = self.lowering.inline(self.statement.part(part), args);
        (self.lowering.within, self.lowering.is_nested) = (None, was_nested);
        trace::locate(self.statement.inst.location);
        results
    }
}

/// Emits checks whose errors name an address with its indices.
pub(super) struct Reporter<'p> {
    statement: &'p Statement,
    path: String,
    indices: Vec<Node>,
    names_elements: bool,
}

impl<'p> Reporter<'p> {
    /// Names the first `depth` of the statement's loop indices.
    pub(super) fn new(lowering: &Lowering<'p>, statement: &'p Statement, depth: usize) -> Reporter<'p> {
        let path = lowering.program.graph.sites[statement.site].path.clone();
        Reporter { statement, path, indices: lowering.env.all(&statement.inst.args[..depth]), names_elements: false }
    }

    /// Names the element too, where the condition's axes are the leading axes of the value.
    pub(super) fn with_elements(self) -> Reporter<'p> {
        Reporter { names_elements: true, ..self }
    }

    pub(super) fn check(
        self,
        holds: Node,
        severity: Severity,
        values: &[Node],
        describe: impl Fn(&Evidence) -> Error + Send + Sync + 'static,
    ) {
        let names_elements = self.names_elements && self.statement.ty.shape.starts_with(&holds.shape());
        let (path, own) = (self.path, values.len());
        holds.check(severity, &[values, &self.indices].concat(), move |Evidence { values, element }| {
            let (values, indices) = values.split_at(own);
            let mut indices: Vec<usize> = indices.iter().map(|index| index.to_i64() as usize).collect();
            indices.extend(element.iter().filter(|_| names_elements));
            let address = Address { path: path.clone(), indices };
            describe(&Evidence { values: values.to_vec(), element: element.clone() }).for_address(address.to_string())
        });
    }
}
