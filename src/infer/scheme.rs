//! What the driver needs of a sampler that is bound to a model.

use super::running::Running;
use super::tuner::Tuner;
use crate::ir::{Function, Tensor};
use crate::model::{Kind, Program, Variable};
use crate::posterior::{row_len, Chain, STATISTICS};
use crate::{Error, ErrorKind, Result};

pub(super) trait Scheme: Sync {
    fn program(&self) -> &Program;

    /// What each row holds after its statistics.
    fn variables(&self) -> &[Variable];

    /// One for each gradient sampler.
    fn tuners(&self) -> Vec<&Tuner>;

    /// The names of the moves of a composition. A lone gradient sampler has none.
    fn moves(&self) -> Vec<String>;

    /// The state before the first iteration, without a starting point.
    fn initial_state(&self, key: u64) -> Result<Vec<Tensor>>;

    /// `(state…, count) -> (state…, rows, anything else)`, for a count of at most `limit`. Rows before the iteration
    /// `first_row` are not filled.
    fn chunk(&self, limit: usize, first_row: usize) -> Result<Function>;

    /// Puts a chain at a starting point.
    fn start(&self, key: u64, chain: &mut Running) -> Result<()>;

    /// What the model gives where a chain stands, beginning with the log density. Other data would change it.
    fn evidence(&self, chain: &Running) -> Result<Vec<f64>>;

    /// Its own values after an advance by one iteration, as `name=value` pairs.
    fn describe(&self, chain: &Running) -> String;

    /// Why trajectories of the last advance, which made this many iterations, ended at points with no density.
    fn rejections(&self, chain: &Running, iterations: usize) -> Vec<Error>;

    /// Which array of the state is the step size of the first gradient sampler, if there is one.
    fn step_size_at(&self) -> Result<Option<usize>>;

    /// Tells a chain what its final state has learnt and counted.
    fn finish(&self, state: &[Tensor], chain: &mut Chain) -> Result<()>;

    fn row_len(&self) -> usize {
        row_len(self.variables())
    }

    /// Refuses a row in which a latent has overflowed, which puts it outside its support.
    fn check_row(&self, row: &[f64]) -> Result<()> {
        let (graph, mut values) = (&self.program().graph, &row[STATISTICS.len()..]);
        for variable in self.variables() {
            let own;
            (own, values) = values.split_at(variable.size());
            let Some(flat) = own.iter().position(|x| x.is_infinite()) else { continue };
            if let Some(site) =
                graph.find(&variable.address).map(|id| &graph.sites[id]).filter(|it| it.kind == Kind::Choice)
            {
                let advice = "give this site a tighter prior, or data that bounds it";
                let message = format!("a draw is {}, so the posterior is improper or too wide; {advice}", own[flat]);
                return Err(site.error_at(flat, ErrorKind::Unsupported, message));
            }
        }
        Ok(())
    }
}

pub(super) fn nothing_to_sample() -> Error {
    Error::new(ErrorKind::Unsupported, "there is nothing to sample: the model has no site that is not observed")
}
