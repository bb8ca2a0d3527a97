//! Draws a truth and its data from a model, and ranks that truth among the draws of an inference.

use rand::Rng;

use super::inferred::Picked;
use super::ranks::{effective_size, rank, Rank, PICKS};
use crate::address::{element_name, Address};
use crate::analysis::draws::Series;
use crate::backend::Compiled;
use crate::generative::run::{run_within, Extent, Fixed, Policy};
use crate::ir::{trace, Compare, Dtype, Function, Node, Options, Tensor, Type};
use crate::model::{Kind, Part, Program, SiteId, Slot};
use crate::optimize::optimize;
use crate::{Choices, CompiledModel, Error, ErrorKind, Result, Selection};

/// The name of the quantity that is ranked beside the model's own. No address ends in two underscores.
pub(super) const LOG_LIKELIHOOD: &str = "log_likelihood__";

const RANKED: &[Kind] = &[Kind::Choice, Kind::Record];

pub(super) struct Simulator {
    model: CompiledModel,
    /// For each element of each site, its place among the `quantities`, or `None` if it is data.
    places: Vec<Vec<Option<usize>>>,
    /// The latent and the recorded elements, by site and offset.
    quantities: Vec<(SiteId, usize)>,
    /// For each site, whether the density of some data depends on it.
    is_read: Vec<bool>,
    /// `(the values of each choice, as floats…) -> ln density of the data`.
    likelihood: Compiled,
}

/// The values of each site, with NaN where an entry is absent.
pub(super) struct Truth(Vec<Vec<f64>>);

pub(super) struct Ranking {
    /// For each quantity and then the log-likelihood, unless the inference did not give it.
    pub ranks: Vec<Option<Rank>>,
    /// The least of any quantity.
    pub effective_size: f64,
}

impl Simulator {
    /// Refuses a model with more than `most` numbers in a run.
    pub(super) fn new(model: CompiledModel, data: &Selection, most: usize) -> Result<Simulator> {
        let program = &model.layout.program;
        require_drawable(program)?;
        let size: usize = program.sites(RANKED).map(|(_, site)| site.ty.len()).sum();
        if size > most {
            let message = format!(
                "the model samples and records {size} numbers, but so many simulations allow {most}; calibrate it at a \
                 smaller size"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let (sites, mut masks) = (&program.graph.sites, data.masks(program)?.into_iter());
        let (mut places, mut quantities) = (vec![vec![]; sites.len()], vec![]);
        for (id, site) in program.sites(RANKED) {
            let mask = (site.kind == Kind::Choice).then(|| masks.next()).flatten();
            for flat in 0..site.ty.len() {
                let is_data = mask.as_ref().is_some_and(|mask| mask.words()[flat] != 0);
                places[id].push((!is_data).then_some(quantities.len()));
                quantities.extend((!is_data).then_some((id, flat)));
            }
        }
        let has_data: Vec<bool> = places.iter().map(|places| places.contains(&None)).collect();
        let has_latents = quantities.iter().any(|&(id, _)| sites[id].kind == Kind::Choice);
        if !has_latents || !has_data.contains(&true) {
            let fault = if has_latents { "holds no choice" } else { "leaves no choice to infer" };
            let message = format!("the selection {data:?} {fault}; name the data, as in `calibrate(select![\"y\"])`");
            return Err(Error::new(ErrorKind::Setting, message));
        }
        let likelihood = Compiled::new(&optimize(&log_likelihood(&model, &places, &has_data)?)?)?;
        let is_read = program.read_by(|id| has_data[id]);
        Ok(Simulator { model, places, quantities, is_read, likelihood })
    }

    fn program(&self) -> &Program {
        &self.model.layout.program
    }

    pub(super) fn name(&self, place: usize) -> String {
        self.quantities.get(place).map_or(LOG_LIKELIHOOD.to_owned(), |&(id, flat)| {
            let site = &self.program().graph.sites[id];
            element_name(&site.path, &site.ty.shape, flat)
        })
    }

    /// A run of the model, and its data.
    pub(super) fn draw(&self, rng: &mut impl Rng) -> Result<(Truth, Choices)> {
        let (trace, mut values, mut given) =
            (self.model.simulate(rng)?, vec![vec![]; self.places.len()], Choices::new());
        for (id, site) in self.program().sites(RANKED) {
            values[id] = (0..site.ty.len()).map(trace.numbers(id)).collect();
            let is_given = |(x, place): (&f64, &Option<usize>)| place.is_none() && !x.is_nan();
            let flags: Vec<bool> = values[id].iter().zip(&self.places[id]).map(is_given).collect();
            if flags.contains(&true) {
                // The inference must not see the truth, even behind a flag.
                let shown = values[id].iter().zip(&flags).map(|(&x, &is_given)| if is_given { x } else { 0.0 });
                let shown = Tensor::of(&site.ty.shape, shown).converted(site.ty.dtype);
                let flags = flags.contains(&false).then(|| Tensor::of(&site.ty.shape, flags));
                given = given.with_some(&site.path, shown, flags);
            }
        }
        Ok((Truth(values), given))
    }

    pub(super) fn rank(&self, truth: &Truth, picked: &Picked, rng: &mut impl Rng) -> Result<Ranking> {
        let sources = self.sources(picked)?;
        let (mut least, mut has_moved, mut has_reals) = (picked.effective_count, false, false);
        let mut add = |truth: f64, picks: &[f64]| {
            if let Some(size) = effective_size(picks) {
                (least, has_moved) = (least.min(size), true);
            }
            rank(truth, picks, rng)
        };
        let mut ranks = Vec::with_capacity(sources.len() + 1);
        for (&(id, flat), source) in self.quantities.iter().zip(&sources) {
            let (site, picks) = (&self.program().graph.sites[id], source.map(|(series, own)| series.column(own)));
            let is_real = site.kind == Kind::Choice && site.ty.dtype == Dtype::F64;
            has_reals |= is_real && picks.as_ref().is_some_and(|picks| !picks[0].is_nan());
            ranks.push(picks.map(|picks| add(truth.0[id][flat], &picks)));
        }
        ranks.push(self.log_likelihoods(truth, &sources)?.map(|(truth, picks)| add(truth, &picks)));
        // Discrete choices may be certain, but a chain whose real ones never move is stuck.
        Ok(Ranking { ranks, effective_size: if has_reals && !has_moved { 1.0 } else { least } })
    }

    /// For each quantity, the array that holds its draws and its offset there.
    fn sources<'p>(&self, picked: &'p Picked) -> Result<Vec<Option<(&'p Series, usize)>>> {
        let (program, mut sources) = (self.program(), vec![None; self.quantities.len()]);
        for series in &picked.arrays {
            let address = Address::parse(&series.path)?;
            let is_known = program.graph.find(&address.path).is_some_and(|id| !self.places[id].is_empty());
            if !is_known && !picked.is_named {
                continue;
            }
            let id = program.lookup(&address.path, RANKED)?;
            let site = &program.graph.sites[id];
            let (elements, shape) = address.locate(&site.ty.shape)?;
            let places = &self.places[id][elements];
            if shape != series.shape && places.iter().any(Option::is_some) {
                let message = format!("a draw has shape {:?}, but the simulated model has {shape:?}", series.shape);
                return Err(Error::new(ErrorKind::Shape, message).for_address(&series.path).at(site.location));
            }
            for (own, &place) in places.iter().enumerate() {
                if place.is_some_and(|place| sources[place].replace((series, own)).is_some()) {
                    return Err(Error::new(ErrorKind::Address, "its draws are given twice").for_address(&series.path));
                }
            }
        }
        if sources.iter().all(Option::is_none) {
            let message = "the inference gives no latent or record of the simulated model, so nothing can be ranked";
            return Err(Error::new(ErrorKind::Address, message));
        }
        Ok(sources)
    }

    /// At the truth and at each draw, unless the draws lack something that it depends on.
    fn log_likelihoods(&self, truth: &Truth, sources: &[Option<(&Series, usize)>]) -> Result<Option<(f64, Vec<f64>)>> {
        let read = self.quantities.iter().zip(sources).filter(|((id, _), _)| self.is_read[*id]);
        let copies = read.map(|(&element, source)| source.map(|(series, own)| (element, series.column(own))));
        let Some(copies) = copies.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let choices: Vec<SiteId> = self.program().sites(&[Kind::Choice]).map(|(id, _)| id).collect();
        self.likelihood.with_workspace(|workspace| {
            let mut at = |values: &[Vec<f64>]| {
                let args: Vec<&[u64]> = choices.iter().map(|&id| bytemuck::cast_slice(&values[id])).collect();
                workspace.run(&args).map(|()| workspace.number(0))
            };
            let (at_truth, mut values) = (at(&truth.0)?, truth.0.clone());
            let at_draw = |draw: usize| {
                copies.iter().for_each(|((id, flat), picks)| values[*id][*flat] = picks[draw]);
                at(&values)
            };
            Ok(Some((at_truth, (0..PICKS).map(at_draw).collect::<Result<_>>()?)))
        })
    }
}

fn require_drawable(program: &Program) -> Result<()> {
    if let Some((_, factor)) = program.sites(&[Kind::Factor]).next() {
        let message = "calibration draws from the model, and a draw ignores this factor; simulate from a model that \
                       says the same with `sample!`, and fit this one in `run_with`";
        return Err(factor.error(ErrorKind::Unsupported, message));
    }
    for statement in program.graph.statements.iter().filter(|statement| !statement.has(Part::Draw)) {
        if let Some(distribution) = &statement.distribution {
            let message = format!(
                "calibration draws from the prior, but {} cannot be drawn from; give this site a proper distribution \
                 that can",
                distribution.name
            );
            let path = &program.graph.sites[statement.site].path;
            return Err(Error::new(ErrorKind::Unsupported, message).for_address(path).at(statement.inst.location));
        }
    }
    Ok(())
}

/// See [`Simulator::likelihood`]. A draw from another model may be impossible in this one, which gives −∞.
fn log_likelihood(model: &CompiledModel, places: &[Vec<Option<usize>>], has_data: &[bool]) -> Result<Function> {
    let choices = model.layout.program.sites(&[Kind::Choice]);
    let params: Vec<Type> = choices.clone().map(|(_, site)| Type::new(Dtype::F64, &site.ty.shape)).collect();
    trace::function("log_likelihood", &params, Options::default(), |args| {
        let fixed = choices.clone().zip(args).map(|((id, site), &x)| {
            let values = x.compare(Compare::Eq, x).select(x, 0.0).convert(site.ty.dtype);
            (id, Fixed { values, flags: Node::from(true).broadcast(&site.ty.shape) })
        });
        let extent = Extent { rescored: has_data, proposed: has_data };
        let run = run_within(&model.layout, Policy::Proposal, 0i64.into(), &fixed.collect(), extent);
        let total = choices.clone().filter(|&(id, _)| has_data[id]).fold(Node::from(0.0), |total, (id, site)| {
            let is_data = Node::data(Tensor::of(&site.ty.shape, places[id].iter().map(Option::is_none)));
            total + is_data.select(run[&Slot::Terms(id)], 0.0).sum()
        });
        vec![run[&Slot::Valid].select(total, f64::NEG_INFINITY)]
    })
}
