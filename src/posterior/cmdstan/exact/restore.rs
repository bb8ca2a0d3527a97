//! From the two comments back to a run and a chain. Whatever a later step indexes by is checked here.

use rustc_hash::FxHashSet;
use serde::de::DeserializeOwned;

use super::{Closing, Float, Opening, StoredEngine, StoredPlan, StoredRejection, StoredVariable, CLOSING, OPENING};
use crate::data::NamedAxis;
use crate::ir::Tensor;
use crate::model::Variable;
use crate::posterior::cmdstan::columns::checked_size;
use crate::posterior::cmdstan::foreign::Comments;
use crate::posterior::cmdstan::{settings, Description};
use crate::posterior::{Averaging, Chain, Composition, Engine, MoveTally, Plan, Rejection, Run, Shortfall, STATISTICS};

/// What a comment holds, if it has this key.
pub(in crate::posterior::cmdstan) fn value_of<T: DeserializeOwned>(
    key: &str,
    comment: &str,
) -> Option<Result<T, String>> {
    let json = comment.strip_prefix(key)?.trim_start().strip_prefix('=')?;
    Some(serde_json::from_str(json).map_err(|error| format!("{} ({error})", damaged(key))))
}

fn damaged(key: &str) -> String {
    format!("the comment `{key}` is damaged, as it is when a spreadsheet saves the file")
}

impl Opening {
    /// The header has this many `columns`.
    pub(in crate::posterior::cmdstan) fn describe(
        self,
        comments: &Comments,
        columns: usize,
    ) -> Result<Description, String> {
        let sizes: Option<Vec<usize>> = self.variables.iter().map(|variable| checked_size(&variable.shape)).collect();
        let expected = STATISTICS.len() + sizes.ok_or_else(|| damaged(OPENING))?.iter().sum::<usize>();
        if columns != expected {
            return Err(format!("the header has {columns} columns, where the comments have {expected}"));
        }
        let addresses: FxHashSet<&str> = self.variables.iter().map(|variable| &*variable.address).collect();
        let names_no_chain = |it: &Shortfall| it.failures.iter().any(|&(chain, _)| chain >= it.chains);
        if addresses.len() != self.variables.len() || self.shortfall.as_ref().is_some_and(names_no_chain) {
            return Err(damaged(OPENING));
        }
        let known = self.axes.into_iter().map(|axis| NamedAxis::new(axis.name, axis.labels));
        let known: Vec<NamedAxis> = known.collect::<crate::Result<_>>().map_err(|error| error.to_string())?;
        let (mut variables, mut axes) = (vec![], vec![]);
        for StoredVariable { address, shape, absent, varies, axes: own } in self.variables {
            for (axis, number) in own.into_iter().enumerate().filter_map(|(axis, number)| Some((axis, number?))) {
                axes.push((address.clone(), axis, known.get(number).ok_or_else(|| damaged(OPENING))?.clone()));
            }
            let mut present = vec![true; shape.iter().product()];
            for &flat in absent.iter().flatten() {
                *present.get_mut(flat).ok_or_else(|| damaged(OPENING))? = false;
            }
            variables.push(Variable { address, shape, present: absent.map(|_| present), varies });
        }

        let warmup = comments.count("num_warmup")?;
        let run = Run {
            model: self.model,
            seed: comments.required("seed")?,
            warmup,
            draws: comments.count("num_samples")?,
            thin: comments.required::<std::num::NonZeroU32>("thin")?.get() as usize,
            keeps_warmup: comments.is_on("save_warmup"),
            plans: self.plans.into_iter().map(|plan| plan.restore(warmup)).collect::<Result<_, _>>()?,
            composition: self.composition.map(|it| Composition { recipe: it.recipe, moves: it.moves }),
            compile_time: self.compile_time,
            structure: self.structure.unwrap_or_default(),
            shortfall: self.shortfall,
        };
        Ok(Description { run, variables, axes, chains: comments.count("num_chains")?, is_exact: true })
    }
}

impl StoredPlan {
    fn restore(self, warmup: usize) -> Result<Plan, String> {
        if !self.windows.iter().chain([&warmup]).is_sorted() {
            return Err(damaged(OPENING));
        }
        let [target_accept, gamma, kappa, t0] = self.averaging.map(|Float(x)| x);
        Ok(Plan {
            engine: match self.engine {
                StoredEngine::Nuts { max_depth } => Engine::Nuts { max_depth },
                StoredEngine::Steps { steps } => Engine::Steps { steps },
                StoredEngine::Length { length: Float(length), max_steps } => Engine::Length { length, max_steps },
            },
            form: settings::metric_form(&self.metric)?,
            windows: self.windows,
            step_size: self.step_size.map(|Float(x)| x),
            averaging: Averaging { target_accept, gamma, kappa, t0 },
            max_energy_error: self.max_energy_error.0,
        })
    }
}

impl Closing {
    /// Replaces what `chain` has from its rows and from CmdStan's comments with what is exact.
    pub(in crate::posterior::cmdstan) fn complete(self, chain: Chain) -> Result<Chain, String> {
        let floats = |numbers: Vec<Float>| numbers.into_iter().map(|Float(x)| x);
        let parts_fit =
            self.low_rank.iter().flatten().all(|(shape, numbers)| checked_size(shape) == Some(numbers.len()));
        let dimension = self.inverse_metric.as_ref().map_or(chain.inverse_metric.len(), Vec::len);
        let parts_agree = self.low_rank.iter().all(|[(scale, _), (directions, _), (core, _)]| {
            matches!(directions[..], [rank, n] if n == dimension && *scale == [n] && *core == [rank, rank])
        });
        if !parts_fit || !parts_agree || self.moves.len() != chain.moves.len() {
            return Err(damaged(CLOSING));
        }
        let rejection =
            |StoredRejection { cause, address, example, count }| Rejection { cause, address, example, count };
        Ok(Chain {
            rows: chain.rows,
            warmup_rows: chain.warmup_rows,
            step_size: self.step_size.0,
            inverse_metric: self.inverse_metric.map_or(chain.inverse_metric, |numbers| floats(numbers).collect()),
            low_rank: self.low_rank.map(|parts| parts.map(|(shape, numbers)| Tensor::of(&shape, floats(numbers)))),
            leapfrogs: self.leapfrogs,
            divergences: self.divergences,
            depth_hits: self.depth_hits,
            steps_hits: self.steps_hits,
            rejections: self.rejections.into_iter().map(rejection).collect(),
            moves: self
                .moves
                .into_iter()
                .map(|[Float(runs), Float(acceptance)]| MoveTally { runs, acceptance })
                .collect(),
            warmup_time: self.warmup_time,
            sampling_time: self.sampling_time,
        })
    }
}
