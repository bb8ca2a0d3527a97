//! The lowerings of a model whose observations are fixed: its density, its outputs and its starting points.

use super::coordinates::{Coordinates, Role};
use super::declaration::{Kind, Part};
use super::graph::{SiteId, Statement};
use super::lowering::{lower, Checked, Operation, Slot, Treatment};
use super::program::Dependence;
use super::{Program, Visit};
use crate::ir::{trace, Compare, Dtype, Function, Node, Options, Severity, Type, Unary};
use crate::lang::Key;
use crate::{Error, ErrorKind, Result};

pub(super) struct Conditioned {
    pub program: Program,
    pub coordinates: Coordinates,
}

impl Conditioned {
    pub(super) fn variables(&self) -> impl Iterator<Item = SiteId> + '_ {
        let sites = self.program.sites(&[Kind::Choice, Kind::Record]);
        sites
            .filter(|&(id, site)| site.kind == Kind::Record || self.coordinates.roles[id].latent.is_some())
            .map(|it| it.0)
    }

    fn of_position(&self, name: &str, body: impl FnOnce(Vec<Source>) -> Vec<Node>) -> Result<Function> {
        let position = Type::new(Dtype::F64, &[self.coordinates.dimension]);
        trace::function(name, &[position], Options::default(), |args| body(self.sources(Some(args[0]))))
    }

    fn sources(&self, position: Option<Node>) -> Vec<Source> {
        let source = |Role { observed, latent, .. }: &Role| Source {
            observed: observed.clone().map(Node::data),
            given: latent.as_ref().and_then(|latent| latent.given.clone()).map(Node::data),
            free: latent.as_ref().zip(position).map(|(latent, position)| latent.unpack(position)),
            scoring: Scoring::Checked,
        };
        self.coordinates.roles.iter().map(source).collect()
    }

    pub(super) fn log_density(&self, strict: bool, has_jacobians: bool) -> Result<Function> {
        let latents = self.program.dependence(|id| self.coordinates.roles[id].latent.is_some());
        self.of_position("log_density", |sources| {
            LogDensity { sources, latents, strict, has_jacobians }.lower(&self.program)
        })
    }

    pub(super) fn outputs(&self) -> Result<Function> {
        self.of_position("outputs", |sources| {
            let absent = |id: SiteId| Node::from(f64::NAN).broadcast(&self.program.graph.sites[id].ty.shape);
            let start = self.variables().map(|id| (Slot::Values(id), absent(id)));
            let state = lower(&self.program, &Outputs { sources }, start);
            vec![joined(self.variables().map(|id| state[&Slot::Values(id)].flatten()).collect())]
        })
    }

    pub(super) fn prior_start(&self) -> Result<Function> {
        let key = [Type::scalar(Dtype::I64), Type::scalar(Dtype::I64)];
        trace::function("prior_start", &key, Options::default(), |args| {
            let prior = Prior { sources: self.sources(None), key: Key { key: args[0], stream: args[1] } };
            let latents = || self.coordinates.latents();
            let start = latents().map(|(id, it)| (Slot::Values(id), Node::from(0.0).broadcast(&it.free_shape)));
            let state = lower(&self.program, &prior, start);
            vec![joined(latents().map(|(id, latent)| latent.pack(state[&Slot::Values(id)])).collect())]
        })
    }
}

pub(crate) fn joined(vectors: Vec<Node>) -> Node {
    match vectors[..] {
        [] => Node::from(0.0).broadcast(&[0]),
        [vector] => vector,
        _ => Node::concat(&vectors, 0),
    }
}

/// The arrays from which the instances of a site take their values.
pub(crate) struct Source {
    pub observed: Option<Node>,
    /// Which elements are observed, if the others are latent.
    pub given: Option<Node>,
    pub free: Option<Node>,
    pub scoring: Scoring,
}

/// How a site enters a log density.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scoring {
    Checked,
    /// What is observed of it is known to lie in any support that does not move.
    Trusted,
    /// Its term is a constant, and is left out.
    Skipped,
}

/// Emits `(ln density, valid)`. `latents` covers all that can differ from one call to the next. If `strict`, a point
/// without a density fails a check instead.
pub(crate) fn log_density_of(program: &Program, sources: Vec<Source>, latents: Dependence, strict: bool) -> Vec<Node> {
    LogDensity { sources, latents, strict, has_jacobians: true }.lower(program)
}

impl Source {
    fn is_latent(&self) -> bool {
        self.observed.is_none() || self.given.is_some()
    }

    /// The instance's value: what is observed of it, and `latent` for the rest.
    fn merged(&self, visit: &Visit, latent: Option<Node>) -> Node {
        match (self.observed.map(|observed| visit.read(observed)), self.given, latent) {
            (Some(observed), Some(given), Some(latent)) => visit.read(given).select(observed, latent),
            (observed, _, latent) => observed.or(latent).expect("a choice is observed or latent"),
        }
    }

    /// The latent value at the position, and the ln Jacobian of each event.
    fn constrained(&self, visit: &mut Visit) -> Option<(Node, Node)> {
        self.free.map(|free| visit.constrain(visit.read(free)))
    }
}

struct LogDensity {
    sources: Vec<Source>,
    latents: Dependence,
    /// Keep every check, and check that each term is finite.
    strict: bool,
    /// If not, it is the density of the values and not of the position.
    has_jacobians: bool,
}

impl LogDensity {
    fn lower(&self, program: &Program) -> Vec<Node> {
        let state = lower(program, self, [(Slot::Score, 0.0.into()), (Slot::Valid, true.into())]);
        vec![state[&Slot::Score], state[&Slot::Valid]]
    }

    fn add(&self, visit: &mut Visit, what: &'static str, terms: Node, at: Option<Node>) {
        if self.strict {
            let finite = terms.unary(Unary::Abs).compare(Compare::Lt, f64::INFINITY);
            let values: Vec<Node> = [terms].into_iter().chain(at.filter(|at| at.shape() == terms.shape())).collect();
            visit.require(finite, &values, move |evidence| {
                let at = evidence.values.get(1).map_or(String::new(), |value| format!(" at the value {value}"));
                Error::new(ErrorKind::Start, format!("its {what} is {}{at}", evidence.values[0]))
            });
        }
        visit.add(Slot::Score, terms);
    }
}

impl Operation for LogDensity {
    fn writes(&self, _: &Statement, kind: Kind) -> Vec<Slot> {
        matches!(kind, Kind::Choice | Kind::Factor).then_some(Slot::Score).into_iter().collect()
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        let source = &self.sources[visit.statement.site];
        if source.scoring == Scoring::Skipped {
            return source.merged(visit, None);
        }
        visit.check_parameters();
        let given = source.given.map(|given| visit.read_events(given));
        let latent = source.constrained(visit);
        let value = source.merged(visit, latent.map(|(value, _)| value));
        if let Some(observed) = source.observed {
            visit.check_support(if given.is_some() { visit.read(observed) } else { value }, given);
        }
        let terms = visit.log_density(value);
        // A map that takes many points to one value has, in place of a Jacobian, a density that picks among them.
        if !self.has_jacobians && !visit.statement.has(Part::Preimage) {
            self.add(visit, "log density", terms, Some(value));
            return value;
        }
        if let Some(standard) = source.free.and_then(|free| visit.standard_log_density(visit.read(free))) {
            self.add(visit, "log density", given.map_or(standard, |given| given.select(terms, standard)), Some(value));
            return value;
        }
        self.add(visit, "log density", terms, Some(value));
        if let Some((_, terms)) = latent {
            self.add(visit, "log Jacobian", given.map_or(terms, |given| given.select(0.0, terms)), Some(value));
        }
        value
    }

    fn term(&self, visit: &mut Visit, kind: Kind, value: Node) {
        if kind == Kind::Factor && self.sources[visit.statement.site].scoring != Scoring::Skipped {
            self.add(visit, "log weight", value, None);
        }
    }

    fn treat(&self, check: &Checked) -> Treatment {
        let varies = match check.within {
            _ if self.strict => false,
            Some((_, Part::Draw | Part::Unconstrain)) => return Treatment::Drop,
            Some((statement, Part::Support)) if self.sources[statement.site].observed.is_none() => {
                return Treatment::Drop
            }
            Some((statement, Part::Support)) if self.latents.moves_support(statement) => true,
            Some((statement, Part::Support)) => match self.sources[statement.site].scoring {
                Scoring::Checked => false,
                Scoring::Trusted | Scoring::Skipped => return Treatment::Drop,
            },
            _ => match check.severity {
                Severity::Fatal => false,
                Severity::Rejects => self.latents.has(check.condition),
                Severity::Explains if self.latents.has(check.condition) => return Treatment::Drop,
                Severity::Explains => false,
            },
        };
        if varies {
            Treatment::Flag
        } else {
            Treatment::Keep
        }
    }
}

struct Outputs {
    sources: Vec<Source>,
}

impl Operation for Outputs {
    fn writes(&self, statement: &Statement, kind: Kind) -> Vec<Slot> {
        let is_variable = kind == Kind::Record || self.sources[statement.site].free.is_some();
        is_variable.then_some(Slot::Values(statement.site)).into_iter().collect()
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        let source = &self.sources[visit.statement.site];
        let latent = source.constrained(visit).map(|(value, _)| value);
        if let Some(latent) = latent {
            let drawn = source.given.map_or(latent, |given| visit.read(given).select(f64::NAN, latent));
            visit.write(Slot::Values(visit.statement.site), drawn);
        }
        source.merged(visit, latent)
    }

    fn term(&self, visit: &mut Visit, kind: Kind, value: Node) {
        if kind == Kind::Record {
            visit.write(Slot::Values(visit.statement.site), value.convert(Dtype::F64));
        }
    }

    fn treat(&self, _: &Checked) -> Treatment {
        Treatment::Drop
    }
}

struct Prior {
    sources: Vec<Source>,
    key: Key,
}

impl Operation for Prior {
    fn writes(&self, statement: &Statement, kind: Kind) -> Vec<Slot> {
        let is_latent = kind == Kind::Choice && self.sources[statement.site].is_latent();
        is_latent.then_some(Slot::Values(statement.site)).into_iter().collect()
    }

    fn choice(&self, visit: &mut Visit) -> Node {
        let (source, slot) = (&self.sources[visit.statement.site], Slot::Values(visit.statement.site));
        if !source.is_latent() {
            return source.merged(visit, None);
        }
        let (value, free) = match visit.draw(self.key) {
            Some(value) => (value, visit.unconstrain(value)),
            None => {
                let shape = visit.current(slot).shape().split_off(visit.statement.depth);
                let free = visit.key(self.key).uniform(&shape).0 * 4.0 - 2.0;
                (visit.constrain(free).0, free)
            }
        };
        visit.write(slot, free);
        source.merged(visit, Some(value))
    }

    fn term(&self, _: &mut Visit, _: Kind, _: Node) {}

    fn treat(&self, _: &Checked) -> Treatment {
        Treatment::Drop
    }
}
