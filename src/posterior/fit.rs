//! The draws of all chains, and how they were made.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use ndarray::{ArrayD, ArrayViewD};
use rustc_hash::FxHashMap;

use super::shortfall::Spare;
use super::{cmdstan, folder, Form, Labels, Rejection, Run, Summary};
use crate::address::{self, Address};
use crate::error::{Error, ErrorKind, Result};
use crate::ir::Tensor;
use crate::model::{AddressGraph, Variable};

/// The numbers in one draw: the [`STATISTICS`], and then the elements of each variable.
pub(crate) fn row_len(variables: &[Variable]) -> usize {
    STATISTICS.len() + variables.iter().map(Variable::size).sum::<usize>()
}

/// The sampler's columns, which open every draw, under CmdStan's names.
pub(crate) const STATISTICS: [&str; 7] =
    ["lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__"];

/// What one chain produced.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    /// Draw after draw: the [`STATISTICS`], then each variable.
    pub rows: Vec<f64>,
    /// Likewise, if they are kept.
    pub warmup_rows: Vec<f64>,
    /// These two are of the first gradient sampler, or are NaN and empty.
    pub step_size: f64,
    /// The diagonal, or all of a dense one.
    pub inverse_metric: Vec<f64>,
    /// The scale, the directions and the core of the metric's factor, if it has a correction of low rank.
    pub low_rank: Option<[Tensor; 3]>,
    /// Warm-up included.
    pub leapfrogs: u64,
    /// Of all iterations after warm-up, kept or not.
    pub divergences: usize,
    /// Likewise, the transitions that met the limit on the depth, and on the steps.
    pub depth_hits: usize,
    pub steps_hits: usize,
    /// Likewise, those that ended at a point with no density, by cause.
    pub rejections: Vec<Rejection>,
    /// One for each move of a composition.
    pub moves: Vec<MoveTally>,
    pub warmup_time: Duration,
    pub sampling_time: Duration,
}

/// Whether the totals that a file states for one chain could be those of a run. A chain takes years to count to 2⁴⁸, and
/// below that the sums over all chains cannot overflow.
pub(crate) fn are_possible_totals(counts: impl IntoIterator<Item = u64>) -> bool {
    counts.into_iter().fold(0, u64::saturating_add) < 1 << 48
}

/// How often a move ran after warm-up, and the sum of its probabilities of accepting.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MoveTally {
    pub runs: f64,
    pub acceptance: f64,
}

/// Where each variable lies in a draw.
#[derive(Clone)]
pub(super) struct Layout {
    /// Each variable with its first column.
    variables: Vec<(Variable, usize)>,
    by_address: FxHashMap<String, usize>,
    pub width: usize,
    pub labels: Labels,
}

impl Layout {
    fn new(variables: Vec<Variable>) -> Layout {
        let (by_address, labels) = Default::default();
        let mut layout = Layout { variables: Vec::new(), by_address, width: STATISTICS.len(), labels };
        for variable in variables {
            let first = layout.width;
            layout.width += variable.size();
            layout.by_address.insert(variable.address.clone(), layout.variables.len());
            layout.variables.push((variable, first));
        }
        layout
    }

    /// Each variable with its first column.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&Variable, usize)> {
        self.variables.iter().map(|(variable, first)| (variable, *first))
    }

    /// The columns and the shape of a variable or a part of one.
    pub(super) fn locate(&self, address: &Address) -> Result<(Range<usize>, Vec<usize>)> {
        let Some(&found) = self.by_address.get(&address.path) else {
            return Err(address::unknown(&address.path, self.variables().map(|(variable, _)| &*variable.address)));
        };
        let (variable, first) = &self.variables[found];
        let (range, shape) = address.locate(&variable.shape)?;
        Ok((first + range.start..first + range.end, shape))
    }
}

/// Draws from a posterior, as [`infer!`](crate::infer) returns them.
///
/// Read the [`summary`](Self::summary) first: it says whether the draws can be trusted.
///
/// ```
/// # use genjit::prelude::*;
/// #[gen]
/// fn spread(n: usize) {
///     let scale = sample!("scale", Exponential::new(1.0));
///     sample!("y", Normal::new(0.0, scale).iid(n));
/// }
///
/// let fit = infer!(spread(4), given = { "y": [0.3, -1.2, 0.8, 2.0] }, seed = 1)?;
/// let summary = fit.summary();
/// summary.advice().iter().for_each(|advice| println!("{advice}"));
///
/// let scale = fit.draws("scale")?; // [chain, draw]
/// assert_eq!(scale.shape(), [4, 1000]);
/// assert!((scale.mean().unwrap() - summary.get("scale")?.mean()).abs() < 1e-12);
/// # Ok::<(), genjit::Error>(())
/// ```
#[derive(Clone)]
pub struct Fit {
    pub(crate) run: Run,
    pub(super) layout: Layout,
    pub(super) chains: Vec<Chain>,
    /// One for each chain of the run, if that did not finish.
    pub(super) spare: Vec<Spare>,
    /// For the report. Files do not hold it.
    pub(crate) graph: Option<AddressGraph>,
}

impl Fit {
    /// A larger graph is not kept: it cannot be read as a picture, and its cost grows with the square of the sites.
    pub(crate) const MAX_GRAPH_SITES: usize = 60;

    /// The chains must hold the same number of whole draws. Whatever they hold at absent entries becomes NaN.
    pub(crate) fn new(run: Run, variables: Vec<Variable>, mut chains: Vec<Chain>) -> Fit {
        let layout = Layout::new(variables);
        let absent: Vec<usize> = layout
            .variables()
            .flat_map(|(variable, first)| {
                (0..variable.size()).filter(|&flat| !variable.is_present(flat)).map(move |flat| first + flat)
            })
            .collect();
        let draws = chains.first().map_or(0, |chain| chain.rows.len() / layout.width);
        for chain in &mut chains {
            assert_eq!(chain.rows.len(), draws * layout.width, "chains must hold the same number of whole draws");
            for row in
                [&mut chain.warmup_rows, &mut chain.rows].into_iter().flat_map(|it| it.chunks_exact_mut(layout.width))
            {
                absent.iter().for_each(|&column| row[column] = f64::NAN);
            }
        }
        Fit { run, layout, chains, spare: vec![], graph: None }
    }

    /// The draws at an address, shaped `[chain, draw, ...]`.
    ///
    /// The address is a sampled or recorded value (`"theta"`, `"prior/mu"`), a part of one (`"theta[3]"`, or `"m[1]"`
    /// for a row), or a statistic of the sampler: `"lp__"`, `"accept_stat__"`, `"stepsize__"`, `"treedepth__"`,
    /// `"n_leapfrog__"`, `"divergent__"` or `"energy__"`. Entries that the model does not reach are NaN.
    ///
    /// # Errors
    /// [`ErrorKind::Address`] for a malformed or unknown address, and [`ErrorKind::Index`] for an index out of range.
    pub fn draws(&self, address: &str) -> Result<ArrayD<f64>> {
        self.select(address, |chain| &chain.rows)
    }

    /// As [`draws`](Self::draws), for the iterations of warm-up. They are not draws from the posterior.
    ///
    /// # Errors
    /// As for `draws`, and [`ErrorKind::Setting`] unless they were [kept](crate::Infer::keep_warmup).
    pub fn warmup_draws(&self, address: &str) -> Result<ArrayD<f64>> {
        if !self.run.keeps_warmup {
            return Err(Error::new(ErrorKind::Setting, "warm-up was not kept; sample with `keep_warmup = true`"));
        }
        self.select(address, |chain| &chain.warmup_rows)
    }

    /// The columns and the shape of a value, a part of one, or a statistic.
    fn locate(&self, address: &str) -> Result<(Range<usize>, Vec<usize>)> {
        let address = self.layout.parse(address)?;
        match STATISTICS.iter().position(|&name| name == address.path) {
            Some(column) => Ok((column..column + 1, address.locate(&[])?.1)),
            None if address.path.ends_with("__") => Err(address::unknown(&address.path, STATISTICS.into_iter())),
            None => self.layout.locate(&address),
        }
    }

    /// The columns at an address, without entries that the model never reaches.
    pub(crate) fn columns_at(&self, address: &str) -> Result<Vec<usize>> {
        let columns = self.locate(address)?.0;
        let owner = self.layout.variables().find(|(own, first)| (*first..first + own.size()).contains(&columns.start));
        Ok(columns.filter(|column| owner.is_none_or(|(own, first)| own.is_present(column - first))).collect())
    }

    /// The draws in one column, chain after chain.
    pub(crate) fn column(&self, column: usize) -> Vec<f64> {
        self.rows().map(|row| row[column]).collect()
    }

    fn select(&self, address: &str, phase: fn(&Chain) -> &[f64]) -> Result<ArrayD<f64>> {
        let (columns, shape) = self.locate(address)?;
        let draws = self.chains.first().map_or(0, |chain| phase(chain).len() / self.layout.width);
        let shape = [&[self.chains(), draws], &shape[..]].concat();
        ArrayD::from_shape_vec(shape, self.in_columns(columns, phase))
            .map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))
    }

    /// These columns of each row of a phase, chain after chain.
    pub(super) fn in_columns(&self, columns: Range<usize>, phase: fn(&Chain) -> &[f64]) -> Vec<f64> {
        let rows = self.chains.iter().flat_map(|chain| phase(chain).chunks_exact(self.layout.width));
        let mut values = Vec::with_capacity(rows.clone().count() * columns.len());
        rows.for_each(|row| values.extend_from_slice(&row[columns.clone()]));
        values
    }

    /// The addresses of the sampled and recorded values, in the order of the summary and the CSV columns.
    pub fn addresses(&self) -> Vec<&str> {
        self.layout.variables().map(|(variable, _)| &*variable.address).collect()
    }

    /// Computes estimates and convergence diagnostics for every scalar quantity.
    pub fn summary(&self) -> Summary {
        Summary::new(self)
    }

    /// The number of chains.
    pub fn chains(&self) -> usize {
        self.chains.len()
    }

    /// The number of draws that each chain kept after warm-up.
    pub fn draws_per_chain(&self) -> usize {
        self.chains.first().map_or(0, |chain| chain.rows.len() / self.layout.width)
    }

    /// The seed that reproduces these draws. It is 0 for a file of CmdStan's that names none.
    pub fn seed(&self) -> u64 {
        self.run.seed
    }

    /// The number of divergent transitions after warm-up, in all chains, whether or not thinning kept them.
    pub fn divergences(&self) -> usize {
        self.chains.iter().map(|chain| chain.divergences).sum()
    }

    /// The causes for which trajectories after warm-up ended at a point with no density, the most frequent first: a matrix
    /// that is not positive definite, a solve that fails, an impossible parameter. Each is also counted as a divergence.
    pub fn rejections(&self) -> Vec<Rejection> {
        let mut all = vec![];
        self.chains.iter().flat_map(|chain| &chain.rejections).for_each(|it| it.clone().add_to(&mut all));
        all.sort_by_key(|it| std::cmp::Reverse(it.count));
        all
    }

    /// The number of transitions after warm-up that reached the maximum tree depth, in all chains.
    pub fn max_depth_hits(&self) -> usize {
        self.chains.iter().map(|chain| chain.depth_hits).sum()
    }

    /// The number of transitions after warm-up that [`Hmc::max_steps`](crate::Hmc::max_steps) cut short, in all chains.
    pub fn max_steps_hits(&self) -> usize {
        self.chains.iter().map(|chain| chain.steps_hits).sum()
    }

    /// For each move of a [composed sampler](crate::Sampler), its name and its mean probability of accepting after warm-up.
    /// That is NaN for a move that never ran. A lone [`Nuts`](crate::Nuts) or [`Hmc`](crate::Hmc) gives none.
    pub fn acceptance_rates(&self) -> Vec<(&str, f64)> {
        let total =
            |k: usize, part: fn(&MoveTally) -> f64| self.chains.iter().map(|chain| part(&chain.moves[k])).sum::<f64>();
        let names = self.run.composition.iter().flat_map(|composition| &composition.moves);
        names
            .enumerate()
            .map(|(k, name)| (name.as_str(), total(k, |it| it.acceptance) / total(k, |it| it.runs)))
            .collect()
    }

    /// The number of leapfrog steps in all chains, warm-up included.
    pub fn leapfrogs(&self) -> u64 {
        self.chains.iter().map(|chain| chain.leapfrogs).sum()
    }

    /// The time taken before the first chain could start: tracing, compiling and preparing the data.
    pub fn compile_time(&self) -> Duration {
        self.run.compile_time
    }

    /// The time summed over chains, warm-up included. It exceeds the wall time when chains run side by side.
    pub fn sampling_time(&self) -> Duration {
        self.chains.iter().map(|chain| chain.warmup_time + chain.sampling_time).sum()
    }

    /// Each chain's step size after warm-up. Of a composed sampler it is that of the first gradient kernel, or NaN.
    pub fn step_sizes(&self) -> Vec<f64> {
        self.chains.iter().map(|chain| chain.step_size).collect()
    }

    /// A chain's inverse metric after warm-up: a vector with an entry for each unconstrained parameter, which is the diagonal,
    /// or the whole matrix if the metric is dense. Of a composed sampler it is that of the first gradient kernel, or empty.
    ///
    /// # Errors
    /// [`ErrorKind::Index`] if there is no such chain. Chains are counted from 0, as along the first axis of [`draws`](Self::draws).
    /// [`ErrorKind::Data`] if the chain's file held only a part of a dense metric.
    pub fn inverse_metric(&self, chain: usize) -> Result<ArrayViewD<'_, f64>> {
        let Some(Chain { inverse_metric: entries, .. }) = self.chains.get(chain) else {
            let message = format!("chain {chain} is out of range for {} chains; indices start at 0", self.chains());
            return Err(Error::new(ErrorKind::Index, message));
        };
        let is_dense = self.run.plans.first().is_some_and(|plan| plan.form == Form::Dense);
        let shape = if is_dense { vec![entries.len().isqrt(); 2] } else { vec![entries.len()] };
        if shape.iter().product::<usize>() != entries.len() {
            let message = format!("chain {chain} has only a part of its dense metric, of {} entries", entries.len());
            return Err(Error::new(ErrorKind::Data, message + "; its file is cut short or damaged"));
        }
        Ok(ArrayViewD::from_shape(shape, entries).expect("the entries fill the shape"))
    }

    pub(crate) fn low_rank(&self, chain: usize) -> Option<&[Tensor; 3]> {
        self.chains.get(chain)?.low_rank.as_ref()
    }

    /// Writes `chain-1.csv`, `chain-2.csv`, ... in CmdStan's format, making the folder if need be.
    ///
    /// The files of an earlier genjit fit in the folder are replaced, and its surplus chains removed, once all the new
    /// files are complete. No other file is touched.
    ///
    /// # Errors
    /// [`ErrorKind::Io`], naming the path, if writing fails or a file that genjit did not write has one of these names.
    pub fn write_csv(&self, dir: impl AsRef<Path>) -> Result<()> {
        folder::replace_chains(dir.as_ref(), self.chains(), |chain, file| cmdstan::write_chain(self, chain, file))
    }

    /// Every draw, chain after chain.
    pub(super) fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.chains.iter().flat_map(|chain| chain.rows.chunks_exact(self.layout.width))
    }
}

impl fmt::Debug for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fit")
            .field("model", &self.run.model)
            .field("chains", &self.chains())
            .field("draws_per_chain", &self.draws_per_chain())
            .field("quantities", &(self.layout.width - STATISTICS.len()))
            .field("divergences", &self.divergences())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::posterior::testing::{fit_of, variable};

    /// Each value spells out its chain, draw and position.
    fn labelled(draws: usize) -> Fit {
        let variables = vec![variable("mu", &[]), variable("none", &[0, 3]), variable("prior/m", &[2, 3])];
        fit_of(variables, 2, draws, |chain, draw, position| (100 * chain + 10 * draw + position) as f64)
    }

    #[test]
    fn draws_are_shaped_chain_draw_value() {
        let fit = labelled(4);
        assert_eq!(fit.addresses(), ["mu", "none", "prior/m"]);
        for (address, shape, index, value) in [
            ("mu", &[2, 4][..], &[1, 3][..], 130.0),
            ("prior/m", &[2, 4, 2, 3], &[1, 2, 1, 0], 124.0),
            ("prior/m[1]", &[2, 4, 3], &[0, 3, 2], 36.0),
            ("prior/m[0, 2]", &[2, 4], &[1, 1], 113.0),
            ("n_leapfrog__", &[2, 4], &[1, 1], 7.0),
        ] {
            let draws = fit.draws(address).unwrap();
            assert_eq!((draws.shape(), draws[index]), (shape, value), "{address}");
        }
        assert_eq!(fit.draws("none").unwrap().shape(), [2, 4, 0, 3]);
        assert_eq!(labelled(0).draws("prior/m").unwrap().shape(), [2, 0, 2, 3]);
    }

    #[test]
    fn bad_requests_are_errors() {
        let fit = labelled(4);
        for (address, kind, why) in [
            ("m", ErrorKind::Address, "did you mean `prior/m`?"),
            ("divergence__", ErrorKind::Address, "did you mean `divergent__`?"),
            ("mu[", ErrorKind::Address, "not closed"),
            ("prior/m[2]", ErrorKind::Index, "index 2 is out of range for length 2"),
            ("lp__[0]", ErrorKind::Index, "scalar"),
        ] {
            let error = fit.draws(address).unwrap_err();
            assert!(error.kind() == kind && error.to_string().contains(why), "{error}");
        }
        assert_eq!(fit.inverse_metric(2).unwrap_err().kind(), ErrorKind::Index);
    }

    #[test]
    fn absent_entries_are_nan() {
        let x = Variable { present: Some(vec![true, false]), ..variable("x", &[2]) };
        let fit = fit_of(vec![x], 2, 3, |_, _, _| 1.0);
        assert!(fit.draws("x[0]").unwrap().iter().all(|&x| x == 1.0));
        assert!(fit.draws("x[1]").unwrap().iter().all(|x| x.is_nan()));
    }

    #[test]
    fn totals_cover_all_chains() {
        let mut fit = labelled(4);
        (fit.chains[0].divergences, fit.chains[1].divergences, fit.chains[1].depth_hits) = (1, 1, 1);
        assert_eq!((fit.divergences(), fit.max_depth_hits(), fit.leapfrogs()), (2, 1, 1000));
        assert_eq!(fit.sampling_time(), Duration::from_millis(3500));
        assert_eq!(fit.step_sizes(), [0.25, 0.25]);
        assert_eq!(fit.inverse_metric(1).unwrap(), ndarray::array![1.5, 2e-9].into_dyn());
        assert_eq!(
            format!("{fit:?}"),
            "Fit { model: \"example\", chains: 2, draws_per_chain: 4, quantities: 7, divergences: 2, .. }"
        );
    }
}
