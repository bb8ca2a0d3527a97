//! Keeps a move on traces from weighing a probability against a density.
//!
//! A real choice that is censored or has extra zeros has a probability at a point mass, and a density elsewhere. If a move
//! keeps its value but shifts the point mass onto or off it, the ratio of the two means nothing. A trace does not know what
//! was observed, so the graph cannot tell such a move from a sound one, and the values are checked instead.

use super::layout::Layout;
use crate::address::Address;
use crate::ir::{Compare, Dtype, Node, Severity, Type};
use crate::lang::Key;
use crate::model::{lower, Checked, Kind, Operation, Part, SiteId, Slot, State, Statement, Treatment, Visit};
use crate::{Error, ErrorKind};

/// Emits the check, for the elements of each site that `kept` flags. An impossible trace is weighed against nothing.
pub(super) fn require_point_masses_stay(layout: &Layout, [old, new]: [&State; 2], kept: impl Fn(SiteId) -> Node) {
    let (program, graph) = (&layout.program, &layout.program.graph);
    let choices = program.dependence(|_| true);
    let may_shift =
        |id: &SiteId| graph.statements_of(*id).any(|it| it.has(Part::PointMass) && choices.moves_support(it));
    let sites: Vec<SiteId> = (0..graph.sites.len()).filter(may_shift).collect();
    if sites.is_empty() {
        return;
    }
    let [before, after] = [old, new].map(|trace| {
        let none =
            |&id: &SiteId| (Slot::Scratch(id, 0), Node::zeros(&Type::new(Dtype::I64, &graph.sites[id].ty.shape)));
        lower(program, &Marking { trace, sites: &sites }, sites.iter().map(none))
    });
    let is_possible = |trace: &State| Node::from(f64::NEG_INFINITY).compare(Compare::Lt, trace[&Slot::Score]);
    for id in sites {
        let (slot, path, location) = (Slot::Scratch(id, 0), graph.sites[id].path.clone(), graph.sites[id].location);
        let is_weighed = kept(id) & is_possible(old) & is_possible(new);
        let stays = before[&slot].compare(Compare::Eq, after[&slot]) | !is_weighed;
        stays.check(Severity::Fatal, &[new[&Slot::Values(id)]], move |evidence| {
            let message = format!(
                "the move keeps its value {}, but shifts one of its point masses onto or off it, and a probability \
                 cannot be weighed against a density; move this choice together with what places them",
                evidence.values[0]
            );
            let address = Address { path: path.clone(), indices: evidence.element.clone() };
            Error::new(ErrorKind::Unsupported, message).for_address(address.to_string()).at(location)
        });
    }
}

/// Runs a trace again, and notes which elements of some sites lie at point masses.
struct Marking<'a> {
    trace: &'a State,
    /// Ascending.
    sites: &'a [SiteId],
}

impl Operation for Marking<'_> {
    fn writes(&self, statement: &Statement, _: Kind) -> Vec<Slot> {
        self.sites.binary_search(&statement.site).map(|_| Slot::Scratch(statement.site, 0)).into_iter().collect()
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        let value = visit.read(self.trace[&Slot::Values(visit.statement.site)]);
        for slot in self.writes(visit.statement, Kind::Choice) {
            let marks = visit.point_mass(value);
            visit.write(slot, marks);
        }
        value
    }

    fn untraced(&self, visit: &mut Visit) -> Node {
        visit.draw(Key::new(self.trace[&Slot::Key], 0i64.into())).unwrap_or_else(|| Node::zeros(&visit.statement.ty))
    }

    fn term(&self, _: &mut Visit, _: Kind, _: Node) {}

    fn treat(&self, _: &Checked) -> Treatment {
        Treatment::Drop
    }
}
