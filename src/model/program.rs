//! A traced model, with what is known about it before any operation is chosen.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};

use super::blame::{self, Blame};
use super::declaration::{Kind, Part};
use super::flow::{Flow, Marks};
use super::graph::{Graph, Site, SiteId, Statement};
use super::statement::{trace_model, ARGUMENT};
use super::{Model, Rewrites};
use crate::address::{self, Address};
use crate::ir::{Check, Function, Location, Node, Shared, Tensor};
use crate::{Choices, Error, ErrorKind, Result};

/// A vector of this many numbers takes 512 MiB, and a chain of NUTS keeps some dozens.
const MAX_LATENTS: usize = 1 << 26;

pub(crate) struct Program {
    pub function: Function,
    pub graph: Graph,
    pub switched_off: Rewrites,
    pub(super) flow: Flow,
    pub(super) blames: FxHashMap<Shared<Check>, Blame>,
    /// For each site with observations that are [dropped](Program::dropping), flags for the other elements.
    pub(super) kept: FxHashMap<SiteId, Tensor>,
}

/// For each value that depends on one of some random choices, the first such choice.
pub(crate) type Dependence = Marks<SiteId>;

impl Program {
    /// A program whose function returns nothing.
    pub(crate) fn of<F: Fn() -> R, R>(model: &Model<F>) -> Result<Program> {
        let program = Program::tracing(model.name, model.location, &|| {
            model.call();
            vec![]
        })?;
        Ok(Program { switched_off: model.switched_off, ..program })
    }

    /// A program whose function returns the arrays of the model's result.
    pub(crate) fn returning<F>(model: &Model<F>) -> Result<Program> {
        let program = Program::tracing(model.name, model.location, &|| (model.run)(&model.body).nodes)?;
        Ok(Program { switched_off: model.switched_off, ..program })
    }

    pub(crate) fn tracing(name: &str, location: Location, body: &dyn Fn() -> Vec<Node>) -> Result<Program> {
        let (function, declarations) = trace_model(name, location, body)?;
        let graph = Graph::of(&function, &declarations)?;
        let flow = Flow::of(&function, &graph);
        let blames = blame::assign(&function, &graph, &flow)?;
        Ok(Program { function, graph, switched_off: Rewrites::default(), flow, blames, kept: FxHashMap::default() })
    }

    pub(crate) fn sites(&self, kinds: &'static [Kind]) -> impl Iterator<Item = (SiteId, &Site)> + Clone {
        self.graph.sites.iter().enumerate().filter(|(_, site)| kinds.contains(&site.kind))
    }

    /// The site that a user names, which must be of one of these kinds.
    pub(crate) fn lookup(&self, path: &str, kinds: &'static [Kind]) -> Result<SiteId> {
        let known = self.sites(kinds).map(|(_, site)| site.path.as_str()).filter(|path| !path.starts_with(ARGUMENT));
        let found = self.graph.find(path).filter(|_| !path.starts_with(ARGUMENT));
        let Some(id) = found else { return Err(address::unknown(path, known)) };
        let (site, prefix) = (&self.graph.sites[id], format!("{path}/"));
        if kinds.contains(&site.kind) {
            return Ok(id);
        }
        let advice = known.into_iter().find(|known| known.starts_with(&prefix));
        let advice = advice.map_or(String::new(), |inner| format!("; name a site inside it, such as `{inner}`"));
        let message = format!("this is {}, not a random choice{advice}", site.kind.noun());
        Err(site.error(ErrorKind::Address, message))
    }

    /// The sites of these kinds of which nothing is given, by a search that is too quick to check `given`. If that names an
    /// unknown address there are none, so that its error comes before any that it causes.
    pub(crate) fn unobserved(&self, kinds: &'static [Kind], given: &Choices) -> impl Iterator<Item = &Site> {
        let find = |address| self.graph.find(&Address::parse(address).ok()?.path);
        let observed: Option<FxHashSet<SiteId>> = given.addresses().into_iter().map(find).collect();
        let is_unobserved = move |id| observed.as_ref().is_some_and(|observed| !observed.contains(&id));
        self.sites(kinds).filter(move |&(id, _)| is_unobserved(id)).map(|(_, site)| site)
    }

    /// Refuses a model that no sampler has room for, before any is allocated.
    pub(crate) fn require_few_latents(&self, given: &Choices) -> Result<()> {
        let mut total = 0;
        for site in self.unobserved(&[Kind::Choice], given) {
            total += site.ty.len();
            if total > MAX_LATENTS {
                let message =
                    format!("with this site there are {total} latent numbers, and the limit is {MAX_LATENTS}");
                return Err(site.error(ErrorKind::Limit, message));
            }
        }
        Ok(())
    }

    /// Finds what depends on the random choices that `varies` picks, inside their own regions too.
    pub(crate) fn dependence(&self, varies: impl Fn(SiteId) -> bool) -> Dependence {
        let statements = self.graph.statements.iter().filter(|statement| varies(statement.site));
        self.flow.downstream(statements.flat_map(|Statement { site, inst, .. }| {
            let params = inst.regions.iter().flat_map(|region| &region.params);
            inst.results.iter().chain(params).map(|&value| (value, *site))
        }))
    }

    /// Refuses a model in which the result of an `untraced!` reaches a site of one of these kinds, which `user` needs to
    /// be a function of the choices alone.
    pub(crate) fn refuse_untraced(&self, kinds: &[Kind], user: &str) -> Result<()> {
        let sites = &self.graph.sites;
        let untraced = self.dependence(|id| matches!(sites[id].kind, Kind::Untraced(_)));
        for statement in self.graph.statements.iter().filter(|it| kinds.contains(&sites[it.site].kind)) {
            let source = statement.inputs().find_map(|value| untraced.get(value));
            if let Some(Kind::Untraced(call)) = source.map(|id| sites[id].kind) {
                let site = &sites[statement.site];
                let what = if site.kind == Kind::Record { "value" } else { "density" };
                let message = format!(
                    "its {what} depends on the result of this `untraced!` and so is random, which {user} cannot \
                     handle; call that model by `sample!`"
                );
                return Err(Error::new(ErrorKind::Unsupported, message).for_address(&site.path).at(call));
            }
        }
        Ok(())
    }

    /// For each site, whether it is a random choice that one of the `readers` depends on directly.
    pub(crate) fn read_by(&self, readers: impl Fn(SiteId) -> bool) -> Vec<bool> {
        let inputs = self.graph.statements.iter().filter(|it| readers(it.site)).flat_map(Statement::inputs);
        let upstream = self.flow.upstream(inputs.map(|value| (value, ())));
        let is_read = |id| self.graph.statements_of(id).any(|choice| upstream.has(choice.inst.results[0]));
        self.graph.sites.iter().enumerate().map(|(id, site)| site.kind == Kind::Choice && is_read(id)).collect()
    }

    /// The random choices that a site depends on directly, for its parameters, its value or its presence.
    pub(super) fn parents(&self, site: SiteId) -> impl Iterator<Item = &Site> {
        let inputs = self.graph.statements_of(site).flat_map(Statement::inputs);
        let upstream = self.flow.upstream(inputs.map(|value| (value, ())));
        let is_parent = move |id| self.graph.statements_of(id).any(|choice| upstream.has(choice.inst.results[0]));
        self.sites(&[Kind::Choice]).filter(move |&(id, _)| is_parent(id)).map(|(_, parent)| parent)
    }
}

impl Dependence {
    /// Whether a value outside the statement's support may be fine for other values of the choices, which then move
    /// the support or decide whether the statement runs.
    pub(crate) fn moves_support(&self, statement: &Statement) -> bool {
        statement.part(Part::Support).captures.iter().any(|&value| self.has(value))
            || statement.guards.iter().any(|guard| self.has(guard.value))
    }
}

/// The address graph, one site a line.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "model {}", self.function.name)?;
        for (id, site) in self.sites(&[Kind::Choice, Kind::Record, Kind::Factor]) {
            write!(f, "\n  {}: {}", site.path, site.ty)?;
            match &self.graph.statements[site.statements[0]].distribution {
                Some(distribution) => write!(f, " ~ {} ({})", distribution.name, distribution.support)?,
                None => write!(f, ", {}", site.kind.noun())?,
            }
            let parents: Vec<&str> = self.parents(id).map(|parent| parent.path.as_str()).collect();
            write!(f, ", parents {parents:?} (at {})", site.location)?;
        }
        Ok(())
    }
}
