//! The address graph: which effects share an address, and the shape that they fill together.
//!
//! It is read from the finished function, because tracing may discard a region and trace it again.

use rustc_hash::FxHashMap;

use super::declaration::{Declaration, Distribution, Kind, Part, Turn};
use crate::ir::trace::MAX_ELEMENTS;
use crate::ir::{Block, Function, Inst, Location, Op, Type, Value};
use crate::lang::frames::Extent;
use crate::{Error, ErrorKind, Result};

/// The position of an address in order of first appearance.
pub(crate) type SiteId = usize;

/// All that lies at one address.
pub(crate) struct Site {
    pub path: String,
    pub kind: Kind,
    /// The loop axes, then the axes of one instance.
    pub ty: Type,
    /// How many trailing axes make one event.
    pub event_rank: usize,
    /// Where it first appears.
    pub location: Location,
    /// Positions in [`Graph::statements`], ascending: several for unrolled loops and for the arms of an `if`.
    pub statements: Vec<usize>,
    /// Whether every run reaches every entry.
    pub always_present: bool,
}

/// One effect of the function.
pub(crate) struct Statement {
    pub site: SiteId,
    pub inst: Inst,
    /// How many of the site's axes its loops index.
    pub depth: usize,
    /// The type of one instance.
    pub ty: Type,
    pub distribution: Option<Distribution>,
    /// What decides whether it runs, outermost first.
    pub(super) guards: Vec<Guard>,
}

#[derive(Clone, Copy)]
pub(super) struct Guard {
    pub value: Value,
    /// The value is a loop's count or its exit test, and not the condition of an `if`.
    pub of_loop: bool,
}

impl Statement {
    pub(crate) fn part(&self, part: Part) -> &Block {
        &self.inst.regions[part as usize]
    }

    /// Whether it is of a location-scale family, and a sampler moves its value and not a standard variate.
    pub(crate) fn is_centered(&self) -> bool {
        self.has(Part::Scale) && !self.has(Part::StandardDensity)
    }

    /// Whether it is a random choice with this part, which gives a value.
    pub(crate) fn has(&self, part: Part) -> bool {
        self.inst.regions.get(part as usize).is_some_and(|region| !region.results.is_empty())
    }

    /// The values that its distribution or its term is computed from, and those that decide whether it runs.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = Value> + '_ {
        self.inst.uses().skip(self.depth).chain(self.guards())
    }

    /// The values that decide whether it runs.
    pub(crate) fn guards(&self) -> impl Iterator<Item = Value> + '_ {
        self.guards.iter().map(|guard| guard.value)
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    pub sites: Vec<Site>,
    /// In program order.
    pub statements: Vec<Statement>,
    by_path: FxHashMap<String, SiteId>,
    by_effect: FxHashMap<usize, usize>,
}

impl Graph {
    pub(super) fn of(function: &Function, declarations: &[Declaration]) -> Result<Graph> {
        let mut walk = Walk { function, declarations, graph: Graph::default(), guards: vec![], last_turns: vec![] };
        let certain = walk.block(&function.body)?;
        let mut graph = walk.graph;
        graph.require_within_limits()?;
        for (id, site) in graph.sites.iter_mut().enumerate() {
            site.always_present = certain.get(&id).copied().unwrap_or(0) == site.ty.len();
        }
        graph.statements.iter().try_for_each(|statement| graph.require_fit(statement))?;
        Ok(graph)
    }

    pub(crate) fn find(&self, path: &str) -> Option<SiteId> {
        self.by_path.get(path).copied()
    }

    /// The position in [`Graph::statements`] of an effect.
    pub(super) fn position_of(&self, inst: &Inst) -> Option<usize> {
        let Op::Effect { id, .. } = inst.op else { return None };
        Some(self.by_effect[&id])
    }

    pub(crate) fn statements_of(&self, site: SiteId) -> impl Iterator<Item = &Statement> + Clone {
        self.sites[site].statements.iter().map(|&position| &self.statements[position])
    }

    /// All the sites together have the limit of one array, since a trace and a draw are each one.
    fn require_within_limits(&self) -> Result<()> {
        let mut total = 0;
        for site in &self.sites {
            site.ty.require_within_limits().map_err(|error| error.for_address(&site.path).at(site.location))?;
            total += site.ty.len();
            if total > MAX_ELEMENTS {
                let message = format!("with this one the sites have {total} elements, and the limit is {MAX_ELEMENTS}");
                return Err(site.error(ErrorKind::Limit, message));
            }
        }
        Ok(())
    }

    /// Loops may be ragged, but an instance must fill its part of the site.
    fn require_fit(&self, statement: &Statement) -> Result<()> {
        let site = &self.sites[statement.site];
        let shape = &site.ty.shape;
        let Some(axis) = (statement.depth..shape.len()).find(|&k| statement.ty.shape[k - statement.depth] != shape[k])
        else {
            return Ok(());
        };
        let longest = |other: &&Statement| axis < other.depth || other.ty.shape[axis - other.depth] == shape[axis];
        let other = self.statements_of(statement.site).find(longest).map_or(site.location, |it| it.inst.location);
        let own = [&shape[..statement.depth], &statement.ty.shape].concat();
        let message = format!("an address has one shape, but this one has {shape:?} at {other} and {own:?} here");
        Err(Error::new(ErrorKind::Shape, message).for_address(&site.path).at(statement.inst.location))
    }
}

impl Site {
    pub(crate) fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::new(kind, message).for_address(&self.path).at(self.location)
    }

    /// An error about the element at a row-major offset.
    pub(crate) fn error_at(&self, flat: usize, kind: ErrorKind, message: impl Into<String>) -> Error {
        let element = crate::address::element_name(&self.path, &self.ty.shape, flat);
        Error::new(kind, message).for_address(element).at(self.location)
    }

    /// The axes that count events.
    pub(crate) fn batch_shape(&self) -> &[usize] {
        &self.ty.shape[..self.ty.shape.len() - self.event_rank]
    }
}

/// For each site, how many elements every run of a block reaches. No run reaches one twice.
type Certain = FxHashMap<SiteId, usize>;

struct Walk<'f> {
    function: &'f Function,
    declarations: &'f [Declaration],
    graph: Graph,
    guards: Vec<Guard>,
    /// For each site, where its latest statement lies.
    last_turns: Vec<&'f [Turn]>,
}

impl<'f> Walk<'f> {
    fn block(&mut self, block: &'f Block) -> Result<Certain> {
        let mut certain = Certain::default();
        let mut add = |site, count: usize| {
            let total = certain.entry(site).or_default();
            *total = total.saturating_add(count);
        };
        for inst in self.function.insts(block).filter(|inst| inst.has_effects) {
            let outer_guards = self.guards.len();
            match inst.op {
                Op::Effect { id, .. } => add(self.statement(inst, id)?, self.declarations[id].ty.len()),
                Op::If => {
                    self.guards.push(Guard { value: inst.args[0], of_loop: false });
                    let (yes, no) = (self.block(&inst.regions[0])?, self.block(&inst.regions[1])?);
                    yes.iter().for_each(|(&site, &count)| add(site, count.min(no.get(&site).copied().unwrap_or(0))));
                }
                Op::Loop { .. } => {
                    let body = &inst.regions[0];
                    self.guards.extend([inst.args[0], body.results[0]].map(|value| Guard { value, of_loop: true }));
                    let trips = self.function.static_trips(inst).unwrap_or(0);
                    self.block(body)?.into_iter().for_each(|(site, count)| add(site, count.saturating_mul(trips)));
                }
                _ => {}
            }
            self.guards.truncate(outer_guards);
        }
        Ok(certain)
    }

    fn statement(&mut self, inst: &Inst, effect: usize) -> Result<SiteId> {
        let Declaration { path, kind, ty, extents, turns, distribution } = &self.declarations[effect];
        let Graph { sites, statements, by_path, by_effect } = &mut self.graph;
        let extents: Vec<usize> = extents.iter().map(Extent::get).collect();
        let whole = Type::new(ty.dtype, &[&extents[..], &ty.shape].concat());
        let id = *by_path.entry(path.clone()).or_insert(sites.len());
        if let Some(site) = sites.get_mut(id) {
            let earlier = statements[site.statements[site.statements.len() - 1]].inst.location;
            let clash = |kind, message: String| Err(Error::new(kind, message).for_address(path).at(inst.location));
            if site.kind != *kind {
                let (first, second) = (site.kind.noun(), kind.noun());
                return clash(
                    ErrorKind::Address,
                    format!("used twice: for {first} at {earlier}, and for {second} here"),
                );
            }
            if !exclusive(std::mem::replace(&mut self.last_turns[id], turns), turns) {
                return clash(ErrorKind::Address, format!("used twice: at {earlier} and here; give each its own name"));
            }
            if site.ty.dtype != whole.dtype || site.ty.shape.len() != whole.shape.len() {
                let message =
                    format!("an address has one type and shape, but {} at {earlier} and {whole} here", site.ty);
                return clash(ErrorKind::Shape, message);
            }
            site.ty.shape.iter_mut().zip(whole.shape).for_each(|(len, own)| *len = own.max(*len));
        } else {
            let (path, kind, location) = (path.clone(), *kind, inst.location);
            sites.push(Site {
                path,
                kind,
                ty: whole,
                event_rank: 0,
                location,
                statements: vec![],
                always_present: true,
            });
            self.last_turns.push(turns);
        }
        sites[id].event_rank = sites[id].event_rank.max(distribution.as_ref().map_or(0, |it| it.event_rank));
        sites[id].statements.push(statements.len());
        by_effect.insert(effect, statements.len());
        statements.push(Statement {
            site: id,
            inst: inst.clone(),
            depth: extents.len(),
            ty: ty.clone(),
            distribution: distribution.clone(),
            guards: self.guards.clone(),
        });
        Ok(id)
    }
}

/// Whether two statements part ways as the iterations of one loop or the arms of one `if`, and so never write the same
/// entry. Any two statements of a site part where some two consecutive ones do, so only those need comparing.
fn exclusive(first: &[Turn], second: &[Turn]) -> bool {
    first.iter().zip(second).find(|(a, b)| a != b).is_some_and(|(a, b)| a.frame == b.frame)
}
