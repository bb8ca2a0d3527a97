//! The one lowering behind every operation: a run of the model in which some choices are fixed and the rest are drawn.

use rustc_hash::FxHashMap;

use super::layout::Layout;
use crate::ir::{branch, Binary, Compare, Node, Severity};
use crate::lang::Key;
use crate::model::{
    lower, Checked, Dependence, Kind, Operation, Part, SiteId, Slot, State, Statement, Treatment, Visit,
};
use crate::{Error, ErrorKind};

/// Values for a site, and flags for the elements that are to take them.
#[derive(Clone, Copy)]
pub(crate) struct Fixed {
    pub values: Node,
    pub flags: Node,
}

/// What a run checks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Policy {
    /// The fixed values come from the user.
    Given,
    /// They come from the user, and nothing may be left to draw.
    Complete,
    /// They come from a trace, and so lie in every support that does not move.
    Kept,
    /// As `Kept`, but what makes the density zero or undefined only makes the score −∞.
    Proposal,
}

/// The sites that a move concerns, as a flag for each.
#[derive(Clone, Copy)]
pub(crate) struct Extent<'a> {
    /// The other choices keep their fixed values, and neither they nor the other factors write to the trace.
    pub rescored: &'a [bool],
    /// Their fixed values are new, and may lie outside any support.
    pub proposed: &'a [bool],
}

/// Emits a run, and gives the arrays of its trace. It uses stream 0 of `key`.
pub(crate) fn run(layout: &Layout, policy: Policy, key: Node, fixed: &FxHashMap<SiteId, Fixed>) -> State {
    let [rescored, proposed] = [true, false].map(|flag| vec![flag; layout.program.graph.sites.len()]);
    run_within(layout, policy, key, fixed, Extent { rescored: &rescored, proposed: &proposed })
}

pub(crate) fn run_within(
    layout: &Layout,
    policy: Policy,
    key: Node,
    fixed: &FxHashMap<SiteId, Fixed>,
    extent: Extent,
) -> State {
    let choices = layout.program.dependence(|_| true);
    let run = Run { layout, policy, key: Key::new(key, 0i64.into()), fixed, extent, choices };
    let empty = layout.arrays.iter().map(|(slot, ty)| (*slot, Node::zeros(ty)));
    let mut state = lower(&layout.program, &run, empty.chain([(Slot::Valid, true.into()), (Slot::Key, key)]));
    let terms = layout.slots().filter(|slot| matches!(slot, Slot::Terms(_)));
    let score = terms.fold(Node::from(0.0), |sum, slot| sum + state[&slot].sum());
    state.insert(Slot::Score, state[&Slot::Valid].select(score, f64::NEG_INFINITY));
    state
}

struct Run<'a> {
    layout: &'a Layout,
    policy: Policy,
    key: Key,
    fixed: &'a FxHashMap<SiteId, Fixed>,
    extent: Extent<'a>,
    choices: Dependence,
}

impl Run<'_> {
    fn store(&self, visit: &mut Visit, value: Node) {
        visit.write(Slot::Values(visit.statement.site), value);
        if !visit.site.always_present {
            visit.write(Slot::Reached(visit.statement.site), true.into());
        }
    }

    /// Takes a log density for each event.
    fn store_terms(&self, visit: &mut Visit, terms: Node) {
        if self.policy == Policy::Proposal {
            let is_possible = Node::from(f64::NEG_INFINITY).compare(Compare::Lt, terms).reduce_all(Binary::And);
            visit.set(Slot::Valid, visit.current(Slot::Valid) & is_possible);
        }
        visit.write(Slot::Terms(visit.statement.site), visit.shares(terms));
    }

    /// A draw that is needed only for the events that are not `fixed`.
    fn draw(&self, visit: &mut Visit, fixed: Node) -> Node {
        visit.draw(self.key).unwrap_or_else(|| {
            let name = visit.statement.distribution.as_ref().map(|it| it.name.clone()).unwrap_or_default();
            let message = format!("{name} is not normalised and cannot be drawn from; give this site a value");
            visit.require(fixed, &[], move |_| Error::new(ErrorKind::Unsupported, message.clone()));
            Node::zeros(&visit.statement.ty)
        })
    }

    /// The value: fixed where the flags say so, and drawn elsewhere.
    fn fix(&self, visit: &mut Visit, fixed: Fixed) -> Node {
        let (values, events) = (visit.read(fixed.values), visit.read_events(fixed.flags));
        if self.policy == Policy::Complete {
            let message = "no value is given, and `assess` needs one for each site that the model reaches";
            visit.require(events, &[], move |_| Error::new(ErrorKind::Address, message));
            visit.check_support(values, None);
            return values;
        }
        visit.check_support(values, Some(events));
        let valid = visit.current(Slot::Valid);
        let results = branch(events.reduce_all(Binary::And), |is_whole| {
            if is_whole {
                return vec![values, true.into()];
            }
            visit.set(Slot::Valid, true.into());
            vec![visit.read(fixed.flags).select(values, self.draw(visit, events)), visit.current(Slot::Valid)]
        });
        let [value, is_drawable] = results[..] else { return Node::POISON };
        visit.set(Slot::Valid, if self.policy == Policy::Proposal { valid & is_drawable } else { valid });
        value
    }
}

impl Operation for Run<'_> {
    fn writes(&self, statement: &Statement, kind: Kind) -> Vec<Slot> {
        if !self.extent.rescored[statement.site] {
            return vec![];
        }
        let own = [Slot::Values, Slot::Terms, Slot::Reached].map(|slot| slot(statement.site));
        let may_reject = self.policy == Policy::Proposal && matches!(kind, Kind::Choice | Kind::Factor);
        let kept = own.into_iter().filter(|&slot| self.layout.position(slot).is_some());
        kept.chain(may_reject.then_some(Slot::Valid)).collect()
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        if !self.extent.rescored[visit.statement.site] {
            return visit.read(self.fixed[&visit.statement.site].values);
        }
        visit.check_parameters();
        let (value, is_inside) = match self.fixed.get(&visit.statement.site) {
            Some(&fixed) => (self.fix(visit, fixed), visit.passed()),
            None => (self.draw(visit, false.into()), true.into()),
        };
        let terms = is_inside.select(visit.log_density(value), f64::NEG_INFINITY);
        self.store_terms(visit, terms);
        self.store(visit, value);
        value
    }

    fn untraced(&self, visit: &mut Visit) -> Node {
        visit.check_parameters();
        self.draw(visit, false.into())
    }

    fn term(&self, visit: &mut Visit, kind: Kind, value: Node) {
        if !self.extent.rescored[visit.statement.site] {
            return;
        }
        if kind == Kind::Record {
            return self.store(visit, value);
        }
        if self.policy != Policy::Proposal {
            let is_number = value.compare(Compare::Eq, value);
            visit.require(is_number, &[], |_| Error::new(ErrorKind::Parameter, "its log weight is NaN"));
        }
        self.store_terms(visit, value);
    }

    fn treat(&self, check: &Checked) -> Treatment {
        match (check.within, self.policy) {
            (Some((statement, Part::Support)), _) if !self.fixed.contains_key(&statement.site) => Treatment::Drop,
            (Some((statement, Part::Support)), _) if self.choices.moves_support(statement) => Treatment::Flag,
            (Some((statement, Part::Support)), _) if self.extent.proposed[statement.site] => Treatment::Flag,
            (Some((_, Part::Support)), Policy::Kept | Policy::Proposal) => Treatment::Drop,
            (_, Policy::Proposal) if check.severity != Severity::Fatal => Treatment::Flag,
            // An impossible proposal can go on to compute anything, such as an index out of range.
            (_, Policy::Proposal) if self.choices.has(check.condition) => Treatment::KeepWhileValid,
            _ => Treatment::Keep,
        }
    }
}
