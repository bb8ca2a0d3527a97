//! A model and its observations as a sampler sees them: a density over one unconstrained vector.

use std::sync::OnceLock;

use super::coordinates::{Coordinates, Role};
use super::graph::{SiteId, Statement};
use super::lowering::{lower, Checked, Operation, Slot, Treatment};
use super::program::Dependence;
use super::statement::{Kind, Part};
use super::{Choices, Model, Program, Visit};
use crate::ir::{interpret, trace, Compare, Dtype, Function, Location, Node, Options, Severity, Tensor, Type, Unary};
use crate::lang::Key;
use crate::{Error, ErrorKind, Result};

/// The functions are not optimised.
pub(crate) struct Target {
    pub name: String,
    pub dimension: usize,
    /// `(position) -> (ln density, valid)`, with Jacobians and factors. Where `valid` is false the density is zero,
    /// whatever the first result says. A check that fails at every position stays a check, and so does a fatal one.
    /// That is how an observation outside its support is reported.
    pub log_density: Function,
    /// `(position) -> values`: the variables, flattened and joined, with NaN where one is absent. It checks nothing.
    pub outputs: Function,
    pub variables: Vec<Variable>,
    /// `(key, stream) -> position`: a draw from the prior, given the observations. A site that cannot be drawn is
    /// uniform on (−2, 2) on the unconstrained scale. It checks nothing, so the position may hold NaN.
    pub prior_start: Function,
    conditioned: Conditioned,
    strict: OnceLock<Result<Function>>,
}

/// A latent or a record.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variable {
    pub address: String,
    pub shape: Vec<usize>,
    /// Which elements are drawn, unless all are. The others are never reached, or are observed.
    pub present: Option<Vec<bool>>,
}

impl Target {
    pub(crate) fn new<F: Fn() -> R, R>(model: &Model<F>, given: &Choices) -> Result<Target> {
        Target::of(Program::of(model)?, given)
    }

    fn of(program: Program, given: &Choices) -> Result<Target> {
        let coordinates = Coordinates::new(&program, given)?;
        let conditioned = Conditioned { program, coordinates };
        let variables = conditioned.variables().map(|id| {
            let (site, role) = (&conditioned.program.graph.sites[id], &conditioned.coordinates.roles[id]);
            Variable { address: site.path.clone(), shape: site.ty.shape.clone(), present: role.drawn.clone() }
        });
        Ok(Target {
            name: conditioned.program.function.name.clone(),
            dimension: conditioned.coordinates.dimension,
            log_density: conditioned.log_density(false)?,
            outputs: conditioned.outputs()?,
            variables: variables.collect(),
            prior_start: conditioned.prior_start()?,
            conditioned,
            strict: OnceLock::new(),
        })
    }

    /// Why the density is not finite here: the first check that fails, or the first term that is not finite.
    pub(crate) fn explain(&self, position: &[f64]) -> Option<Error> {
        match self.strict.get_or_init(|| self.conditioned.log_density(true)) {
            Ok(strict) => interpret(strict, vec![Tensor::of(&[position.len()], position.iter().copied())]).err(),
            Err(error) => Some(error.clone()),
        }
    }

    /// The element behind a coordinate of the position, and the line of its site.
    pub(crate) fn coordinate(&self, k: usize) -> (String, Location) {
        let Conditioned { program, coordinates } = &self.conditioned;
        let (id, latent) = coordinates.latents().find(|(_, it)| it.range.contains(&k)).expect("a coordinate");
        let site = &program.graph.sites[id];
        (latent.name(site, k), site.location)
    }
}

struct Conditioned {
    program: Program,
    coordinates: Coordinates,
}

impl Conditioned {
    fn variables(&self) -> impl Iterator<Item = SiteId> + '_ {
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
        };
        self.coordinates.roles.iter().map(source).collect()
    }

    fn log_density(&self, strict: bool) -> Result<Function> {
        let latents = self.program.dependence(|id| self.coordinates.roles[id].latent.is_some());
        self.of_position("log_density", |sources| {
            let start = [(Slot::Score, 0.0.into()), (Slot::Valid, true.into())];
            let state = lower(&self.program, &LogDensity { sources, latents, strict }, start);
            vec![state[&Slot::Score], state[&Slot::Valid]]
        })
    }

    fn outputs(&self) -> Result<Function> {
        self.of_position("outputs", |sources| {
            let absent = |id: SiteId| Node::from(f64::NAN).broadcast(&self.program.graph.sites[id].ty.shape);
            let start = self.variables().map(|id| (Slot::Values(id), absent(id)));
            let state = lower(&self.program, &Outputs { sources }, start);
            vec![joined(self.variables().map(|id| state[&Slot::Values(id)].flatten()).collect())]
        })
    }

    fn prior_start(&self) -> Result<Function> {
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

fn joined(vectors: Vec<Node>) -> Node {
    match vectors[..] {
        [] => Node::from(0.0).broadcast(&[0]),
        [vector] => vector,
        _ => Node::concat(&vectors, 0),
    }
}

/// The arrays from which the instances of a site take their values.
struct Source {
    observed: Option<Node>,
    /// Which elements are observed, if the others are latent.
    given: Option<Node>,
    free: Option<Node>,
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
}

impl LogDensity {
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
        visit.check_parameters();
        let given = source.given.map(|given| visit.read_events(given));
        let latent = source.constrained(visit);
        let value = source.merged(visit, latent.map(|(value, _)| value));
        if let Some(observed) = source.observed {
            visit.check_support(if given.is_some() { visit.read(observed) } else { value }, given);
        }
        let terms = visit.log_density(value);
        self.add(visit, "log density", terms, Some(value));
        if let Some((_, terms)) = latent {
            self.add(visit, "log Jacobian", given.map_or(terms, |given| given.select(0.0, terms)), Some(value));
        }
        value
    }

    fn term(&self, visit: &mut Visit, kind: Kind, value: Node) {
        if kind == Kind::Factor {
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
            Some((statement, Part::Support)) => self.latents.moves_support(statement),
            _ => match check.severity {
                Severity::Fatal => false,
                Severity::Rejects => self.latents.has(check.condition),
                Severity::Explains => return Treatment::Drop,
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
