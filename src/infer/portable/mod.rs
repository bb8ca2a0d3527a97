//! The traced chain, for a host that is not this library: it chooses the seed and the length of warm-up.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::chain::TracedChain;
use super::driver::Goal;
use super::gradient::Gradient;
use super::hamiltonian::Potential;
use super::kept::structure_of;
use super::sampler::Recipe;
use super::scheme::nothing_to_sample;
use super::settings::{Settings, MAX_ITERATIONS};
use super::tuner::{Schedule, Tuner, ROLES};
use super::{unusable, Infer};
use crate::ir::{trace, Binary, Compare, Dtype, Function, Node, Options, Shared, Tensor, Type};
use crate::lang::{nodes_of, Key};
use crate::model::{Program, Target};
use crate::optimize::optimize;
use crate::posterior::Run;
use crate::{Error, ErrorKind, Int, Result};

/// A gradient sampler on all the latents of a model.
pub(crate) struct Portable<'a> {
    pub target: Target,
    pub schedules: Schedules,
    sampler: &'a Gradient,
    settings: &'a Settings<'a>,
}

impl<'a> Portable<'a> {
    pub(crate) fn of<F: Fn() -> R, R>(infer: &'a Infer<F>) -> Result<Portable<'a>> {
        let settings = &infer.settings;
        settings.validate(Goal::Fit)?;
        if settings.keep.is_some() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "an exported sampler keeps every address; leave `keep` out",
            ));
        }
        let Recipe::Gradient(sampler @ Gradient { selection: None, .. }) = &settings.sampler.0 else {
            let message = format!("only `Nuts` or `Hmc` on all the latents is exported, not {}", settings.sampler.0);
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        let target = Target::of(Program::of(infer.model)?, &infer.given)?;
        if target.dimension == 0 {
            return Err(nothing_to_sample());
        }
        Ok(Portable { target, schedules: Schedules::like(sampler, settings.warmup), sampler, settings })
    }

    pub(crate) fn chains(&self) -> usize {
        self.settings.chains
    }

    fn tuner(&self, density: &Function) -> Result<Tuner> {
        self.sampler.tuner(density, false, self.settings.warmup)
    }

    /// What the files say of a run with the user's settings.
    pub(crate) fn run(&self, density: &Function) -> Result<Run> {
        let Settings { warmup, draws, thin, keeps_warmup, seed, .. } = *self.settings;
        Ok(Run {
            model: self.target.program().function.name.clone(),
            seed: seed.unwrap_or_else(|| rand::random::<u32>().into()),
            warmup,
            draws,
            thin,
            keeps_warmup,
            plans: vec![self.tuner(density)?.plan],
            composition: None,
            compile_time: Duration::ZERO,
            structure: structure_of(self.target.program(), &self.target.variables),
            shortfall: None,
        })
    }

    /// [`Target::starting_at`] the user's values, if there are any.
    pub(crate) fn starting(&self) -> Result<Option<Function>> {
        self.settings.start.as_ref().map(|start| self.target.starting_at(start)).transpose().map_err(unusable)
    }

    /// `(seed, chain, warmup) -> (state…, windows, key)`: a chain before its first iteration, at the origin, and a key for
    /// the search for its start. Both keys are those of a native chain.
    pub(crate) fn begin(&self, density: &Function) -> Result<Function> {
        let tuner = self.tuner(density)?;
        optimize(&trace::function("begin", &vec![Type::scalar(Dtype::I64); 3], Options::default(), |args| {
            let key = args[0].binary(Binary::ChildKey, args[1]);
            let rest = vec![self.schedules.windows(args[2]), key.binary(Binary::ChildKey, 1i64)];
            [nodes_of(&tuner.initial(Key::new(key, 0i64.into()))), rest].concat()
        })?)
    }

    /// The name of an array of the state. Only those that a host reads have a meaningful one.
    pub(crate) fn state_name(position: usize) -> String {
        ROLES.iter().find(|role| role.0 == position).map_or(format!("state_{position}"), |role| role.1.to_owned())
    }

    /// [`TracedChain::chunk`] with every row filled, as `(context…, state…, windows, warmup, count) -> …`. The `density`
    /// takes a position and then the context.
    pub(crate) fn chunk(&self, density: &Function, outputs: &Function, limit: usize) -> Result<Function> {
        let (potential, tuner) = (Potential::new(Shared::new(density.clone())), self.tuner(density)?);
        let mut chain = TracedChain { potential, outputs: outputs.clone(), tuner, location: self.settings.location };
        let (mut params, width) = (density.types(&density.body.params[1..]), self.schedules.width());
        let context = params.len();
        params.extend(chain.initial_state(0)?.iter().map(|part| part.ty().clone()));
        params.extend([Type::new(Dtype::I64, &[width]), Type::scalar(Dtype::I64), Type::scalar(Dtype::I64)]);
        optimize(&trace::function("chunk", &params, Options::default(), |args| {
            let (args, &[windows, warmup, count]) = args.split_last_chunk().expect("those are the last three");
            let windows = (0..width as i64).map(|k| Int(windows.gather(&[k.into()]))).collect();
            chain.tuner.open_schedule = Some(Schedule { warmup: Int(warmup), windows });
            chain.potential.context = args[..context].to_vec();
            trace::pinned(chain.location, || chain.iterate(&args[context..], count, limit, 0))
        })?)
    }
}

/// The windows of every warm-up for which a sampler has the same code, as a table. So their rules are written only once.
pub(crate) struct Schedules {
    pub warmups: RangeInclusive<usize>,
    /// The least warm-up of each pattern, ascending.
    patterns: Vec<(usize, Pattern)>,
}

/// Windows that differ only in where the last one ends.
#[derive(PartialEq)]
struct Pattern {
    /// All boundaries but the last.
    leading: Vec<usize>,
    /// The iterations after the last.
    after: usize,
}

impl Schedules {
    fn like(sampler: &Gradient, warmup: usize) -> Schedules {
        let adapts = |warmup: usize| {
            sampler.validate(warmup).ok()?;
            Some((warmup > 0 && sampler.step_size.is_none(), !sampler.boundaries(warmup).is_empty()))
        };
        let [least, most] = [0, MAX_ITERATIONS].map(|bound| furthest(warmup, bound, adapts));
        let pattern = |warmup: usize| {
            let mut leading = sampler.boundaries(warmup);
            Pattern { after: leading.pop().map_or(0, |last| warmup - last), leading }
        };
        let next = |&first: &usize| Some(furthest(first, most, pattern) + 1).filter(|&next| next <= most);
        let patterns = std::iter::successors(Some(least), next).map(|first| (first, pattern(first))).collect();
        Schedules { warmups: least..=most, patterns }
    }

    /// The most boundaries.
    fn width(&self) -> usize {
        let most = self.patterns.iter().map(|(_, pattern)| pattern.leading.len()).max().unwrap_or(0);
        most + usize::from(most > 0)
    }

    /// The boundaries for a warm-up, of which the last is repeated to fill the width.
    fn windows(&self, warmup: Node) -> Node {
        let (count, width) = (self.patterns.len(), self.width());
        let firsts = Tensor::of(&[count], self.patterns.iter().map(|&(first, _)| first as i64));
        let afters = Tensor::of(&[count], self.patterns.iter().map(|(_, pattern)| pattern.after as i64));
        let padded = self.patterns.iter().flat_map(|(_, pattern)| {
            pattern.leading.iter().map(|&it| it as i64).chain(std::iter::repeat(i64::MAX)).take(width)
        });
        let row = Node::data(firsts).compare(Compare::Le, warmup).convert(Dtype::I64).sum() - 1i64;
        let [leading, after] = [Tensor::of(&[count, width], padded), afters].map(|it| Node::data(it).gather(&[row]));
        leading.binary(Binary::Min, warmup - after)
    }
}

/// The number nearest to `bound` at which `kind` is what it is at `from`. The numbers of one kind must be consecutive.
fn furthest<T: PartialEq>(from: usize, mut bound: usize, kind: impl Fn(usize) -> T) -> usize {
    let (wanted, mut found) = (kind(from), from);
    if kind(bound) == wanted {
        return bound;
    }
    while found.abs_diff(bound) > 1 {
        let middle = found.midpoint(bound);
        *(if kind(middle) == wanted { &mut found } else { &mut bound }) = middle;
    }
    found
}

#[cfg(test)]
mod tests;
