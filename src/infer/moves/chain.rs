//! A chain whose iteration is a composition of moves.

use std::sync::Arc;

use super::composition::{Carried, Composition};
use super::passes::replay;
use super::start::Starts;
use super::{Block, Now, Report, Sample, Space};
use crate::backend::Lazy;
use crate::generative::layout::Layout;
use crate::generative::run::{run, Policy};
use crate::infer::running::Running;
use crate::infer::scheme::Scheme;
use crate::infer::settings::Settings;
use crate::infer::tuner::{Tuner, STEP_SIZE};
use crate::ir::{branch, interpret, repeat, trace, Dtype, Function, Location, Node, Options, Step, Tensor, Type};
use crate::lang::{nodes_of, Key};
use crate::model::{joined, Kind, Program, SiteId, Slot, Variable};
use crate::posterior::{Chain, Engine, MoveTally, STATISTICS};
use crate::{Choices, Error, ErrorKind, Int, Real, Result};

/// Its state is what [`Composition::pack`] gives, then the iteration and the two words of a key. Checkpoints hold those
/// arrays, so a change here needs a new version of their format.
pub(in crate::infer) struct Composed {
    composition: Composition,
    sites: Vec<SiteId>,
    variables: Vec<Variable>,
    starts: Starts,
    warmup: usize,
    location: Location,
    /// `(sample…) -> outputs and terms`, computed afresh from the values.
    evidence: Lazy,
}

impl Composed {
    pub(in crate::infer) fn new(program: Program, given: &Choices, settings: &Settings) -> Result<Composed> {
        program.refuse_untraced(&[Kind::Record], "a sampler")?;
        program.require_few_latents(given)?;
        let space = Space::new(Arc::new(Layout::new(program.dropping(given)?)), given)?;
        if !space.choices().any(|id| space.roles[id].drawn.contains(&true)) {
            return Err(crate::infer::scheme::nothing_to_sample());
        }
        let starts = Starts::new(&space, settings.start.as_ref())?;
        let (sites, variables) = space.variables().unzip();
        let composition = Composition::new(space, &settings.sampler.0, settings.warmup)?;
        composition.require_all_moved()?;
        Ok(Composed {
            composition,
            sites,
            variables,
            starts,
            warmup: settings.warmup,
            location: settings.location,
            evidence: Lazy::default(),
        })
    }

    fn space(&self) -> &Space {
        &self.composition.space
    }

    fn empty(&self, key: Key) -> Carried {
        let zeros: Vec<Node> = self.space().slots.iter().map(|(_, ty)| Node::zeros(ty)).collect();
        self.composition.first(self.space().unpack(&zeros), key)
    }

    /// The variables, flattened and joined, with NaN where one is absent.
    fn outputs(&self, sample: &Sample) -> Node {
        let space = self.space();
        let records = self.sites.iter().filter(|&&id| !space.is_latent(id));
        let absent = records.map(|&id| (Slot::Values(id), Node::from(f64::NAN).broadcast(&space.site(id).ty.shape)));
        let records =
            replay(space.program(), absent.collect(), |visit| visit.read(space.values(sample, visit.statement.site)));
        let latent = |id| space.present(sample, id).select(space.values(sample, id).convert(Dtype::F64), f64::NAN);
        joined(
            self.sites
                .iter()
                .map(|&id| records.get(&Slot::Values(id)).copied().unwrap_or_else(|| latent(id)).flatten())
                .collect(),
        )
    }

    fn score(&self, sample: &Sample) -> Real {
        let terms = self.space().slots.iter().filter(|(slot, _)| matches!(slot, Slot::Terms(_)));
        Real(terms.fold(0.0.into(), |sum: Node, (slot, _)| sum + sample[slot].sum()))
    }

    fn row(&self, sample: &Sample, report: Report) -> Node {
        let Report { moves, acceptance, leapfrogs, diverged, depth, step_size, energy, .. } = report;
        let statistics: [Real; STATISTICS.len()] = [
            self.score(sample),
            acceptance / moves.max(1.0),
            step_size,
            depth.into(),
            leapfrogs.into(),
            diverged.into(),
            energy,
        ];
        Real::concat([statistics.into(), Real(self.outputs(sample))]).0
    }

    /// The tally and the tuning of each move, within a state.
    fn parts<'s>(&self, state: &'s [Tensor]) -> Result<Vec<(&'s [Tensor], &'s [Tensor])>> {
        let mut lens = vec![];
        trace::function("parts", &[], Options::default(), |_| {
            let carried = self.empty(Key::new(0i64.into(), 0i64.into()));
            lens = carried
                .tallies
                .iter()
                .zip(&carried.tunings)
                .map(|(tally, tuning)| (nodes_of(tally).len(), tuning.len()))
                .collect();
            vec![]
        })?;
        let (mut tallies, mut tunings) = state[self.space().slots.len()..].split_at(lens.iter().map(|len| len.0).sum());
        let parts = lens.into_iter().map(|(tally, tuning)| tallies.split_off(..tally).zip(tunings.split_off(..tuning)));
        parts.collect::<Option<_>>().ok_or_else(|| Error::new(ErrorKind::Internal, "a chain's state is too short"))
    }
}

impl Scheme for Composed {
    fn program(&self) -> &Program {
        self.space().program()
    }

    fn variables(&self) -> &[Variable] {
        &self.variables
    }

    fn tuners(&self) -> Vec<&Tuner> {
        self.composition.moves.iter().filter_map(|(_, it)| Some(&it.block()?.tuner)).collect()
    }

    fn moves(&self) -> Vec<String> {
        self.composition.moves.iter().map(|(name, _)| name.clone()).collect()
    }

    fn initial_state(&self, key: u64) -> Result<Vec<Tensor>> {
        let state = |_: &[Node]| {
            let key = Key::new((key as i64).into(), 0i64.into());
            [self.composition.pack(&self.empty(key.child(0))), nodes_of(&(Int::from(0), key.child(1)))].concat()
        };
        interpret(&trace::function("initial", &[], Options::default(), state)?, vec![])
    }

    fn chunk(&self, limit: usize, first_row: usize) -> Result<Function> {
        let mut params: Vec<Type> = self.initial_state(0)?.iter().map(|part| part.ty().clone()).collect();
        params.push(Type::scalar(Dtype::I64));
        let body = |args: &[Node]| {
            let [start @ .., key, stream, count] = args else { return vec![] };
            let (key, row_len) = (Key::new(*key, *stream), self.row_len());
            let mut carried = self.empty(key);
            let looped = repeat(*count, limit, start, |_, state| {
                let iteration = Int(self.composition.unpack(&mut carried, state)[0]);
                let now = Now { is_warmup: iteration.lt(self.warmup), key: key.child(iteration) };
                let report = self.composition.iterate(&mut carried, now);
                let row = branch(iteration.lt(first_row).0, |is_unused| {
                    vec![if is_unused { Real::zeros(row_len).0 } else { self.row(&carried.sample, report) }]
                });
                let moves = self.composition.moves.iter().zip(&carried.tunings);
                let ends = moves.filter(|((_, it), _)| it.block().is_some()).flat_map(|(_, it)| Block::rejected(it));
                let rows = row.into_iter().chain(ends).collect();
                Step::next([self.composition.pack(&carried), vec![(iteration + 1).0]].concat(), rows)
            });
            [looped.state, nodes_of(&key), looped.stacks].concat()
        };
        trace::function("chunk", &params, Options::default(), |args| {
            trace::locate(self.location);
            body(args)
        })
    }

    fn start(&self, key: u64, chain: &mut Running) -> Result<()> {
        let sample = self.starts.find(self.space(), key)?;
        chain.state.splice(..sample.len(), sample);
        Ok(())
    }

    fn evidence(&self, chain: &Running) -> Result<Vec<f64>> {
        let space = self.space();
        let compiled = self.evidence.get(space.program().switched_off, || {
            let params: Vec<Type> = space.slots.iter().map(|(_, ty)| ty.clone()).collect();
            trace::function("evidence", &params, Options::default(), |args| {
                let sample = space.unpack(args);
                let again = run(&space.layout, Policy::Proposal, 0i64.into(), &space.held(&sample));
                vec![again[&Slot::Score], self.outputs(&sample)]
            })
        })?;
        let results = compiled.call(&chain.state[..space.slots.len()])?;
        Ok(results.iter().flat_map(Tensor::to_f64s).collect())
    }

    fn describe(&self, chain: &Running) -> String {
        format!("values={:?}", &chain.rows()[STATISTICS.len()..self.row_len()])
    }

    fn rejections(&self, chain: &Running, iterations: usize) -> Vec<Error> {
        let blocks = self.composition.moves.iter().filter_map(|(_, it)| it.block()).zip((1..).step_by(2));
        blocks
            .flat_map(|(it, flags)| it.explainer.causes(chain, flags, iterations, || it.strict(self.space())))
            .collect()
    }

    fn step_size_at(&self) -> Result<Option<usize>> {
        let Some(first) = self.composition.moves.iter().position(|(_, it)| it.block().is_some()) else {
            return Ok(None);
        };
        let state = self.initial_state(0)?;
        let (tallies, tunings): (Vec<_>, Vec<_>) = self.parts(&state)?.into_iter().unzip();
        let before: usize = tallies.iter().chain(&tunings[..first]).map(|part| part.len()).sum();
        Ok(Some(self.space().slots.len() + before + STEP_SIZE))
    }

    fn finish(&self, state: &[Tensor], chain: &mut Chain) -> Result<()> {
        for ((_, it), (tally, tuning)) in self.composition.moves.iter().zip(self.parts(state)?).rev() {
            let [runs, acceptance, limit_hits] = [0, 1, 2].map(|k| tally[k].get(0).to_f64());
            chain.moves.insert(0, MoveTally { runs, acceptance });
            if let Some(Block { tuner, .. }) = it.block() {
                // Going backwards leaves the step size and the metric of the first.
                Tuner::finish(tuning, chain);
                let is_nuts = matches!(tuner.plan.engine, Engine::Nuts { .. });
                let hits = if is_nuts { &mut chain.depth_hits } else { &mut chain.steps_hits };
                *hits = hits.saturating_add(limit_hits as usize);
            }
        }
        Ok(())
    }
}
