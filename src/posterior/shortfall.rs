//! The fit of a run that did not finish.
//!
//! Its chains differ in length, and a fit's may not. So the fit is the largest rectangle of chains and draws that they
//! hold, and the rest is kept beside it.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::{row_len, Chain, Fit, Run};
use crate::model::Variable;
use crate::{Error, ErrorKind, Result};

/// How a fit falls short of what was asked for. The CSV files hold it under these names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shortfall {
    /// `None` if the chains that did not fail ran to their end.
    pub stop: Option<Stop>,
    /// The chains, and the iterations of each after warm-up, that were asked for.
    pub chains: usize,
    pub draws: usize,
    /// The iterations after warm-up that the fit's totals count, in all its chains.
    pub transitions: usize,
    /// The number in the run of each chain that failed, and its error.
    pub failures: Vec<(usize, String)>,
}

/// Why chains stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stop {
    Cancelled,
    TimeLimit,
    /// A file of the run could not be written or resumed.
    Storage,
    /// The files that were read do not say.
    Files,
}

/// A chain as it was when it stopped.
pub(crate) struct Unfinished {
    pub chain: Chain,
    /// The iterations after warm-up that its totals count.
    pub transitions: usize,
    pub failure: Option<Error>,
}

/// What a fit has left out of one chain of its run.
#[derive(Clone)]
pub(super) struct Spare {
    transitions: usize,
    rest: Rest,
}

#[derive(Clone)]
enum Rest {
    /// What follows the rows of the fit's chain with this index.
    Tail {
        index: usize,
        warmup_rows: Vec<f64>,
        rows: Vec<f64>,
    },
    Whole(Box<Chain>),
}

/// The chains that make the largest rectangle, in order. Those that failed are a last resort.
fn rectangle(made: &[Unfinished]) -> Vec<usize> {
    let have_all_failed = made.iter().all(|it| it.failure.is_some());
    let mut order: Vec<usize> = (0..made.len()).filter(|&k| have_all_failed || made[k].failure.is_none()).collect();
    let lengths = |k: usize| (made[k].chain.rows.len(), made[k].chain.warmup_rows.len());
    order.sort_by_key(|&k| Reverse(lengths(k)));
    let area = |&count: &usize| {
        let (rows, warmup_rows) = lengths(order[count - 1]);
        (count * rows, count * warmup_rows, count)
    };
    order.truncate((1..=order.len()).max_by_key(area).unwrap_or(0));
    order.sort_unstable();
    order
}

impl Fit {
    /// `made` has each chain of the run, and `run` what was asked for.
    pub(crate) fn of_unfinished(run: Run, variables: Vec<Variable>, made: Vec<Unfinished>, stop: Option<Stop>) -> Fit {
        let (members, width) = (rectangle(&made), row_len(&variables));
        let least = |length: fn(&Unfinished) -> usize| members.iter().map(|&k| length(&made[k])).min().unwrap_or(0);
        let (rows, warmup_rows) = (least(|it| it.chain.rows.len()), least(|it| it.chain.warmup_rows.len()));
        let failures = made.iter().enumerate().filter_map(|(k, it)| Some((k, it.failure.as_ref()?.to_string())));
        let shortfall = Shortfall {
            stop,
            chains: made.len(),
            draws: run.draws,
            transitions: members.iter().map(|&k| made[k].transitions).sum(),
            failures: failures.collect(),
        };
        let draws = least(|it| it.transitions).min(rows / width * run.thin);

        let (mut chains, mut spare) = (vec![], vec![]);
        for (number, Unfinished { mut chain, transitions, .. }) in made.into_iter().enumerate() {
            let rest = match members.binary_search(&number) {
                Ok(index) => {
                    let (warmup_rows, rows) = (chain.warmup_rows.split_off(warmup_rows), chain.rows.split_off(rows));
                    chains.push(chain);
                    Rest::Tail { index, warmup_rows, rows }
                }
                Err(_) => Rest::Whole(Box::new(chain)),
            };
            spare.push(Spare { transitions, rest });
        }
        Fit { spare, ..Fit::new(Run { draws, shortfall: Some(shortfall), ..run }, variables, chains) }
    }

    /// Whether every chain made all the draws that were asked for. If not, the [summary](Self::summary) says why.
    ///
    /// The chains of a run that stopped early differ in length. The fit then has the longest few, each cut to the shortest
    /// of them: as many as give the most draws. [`chain`](Self::chain) has the rest.
    pub fn is_complete(&self) -> bool {
        self.run.shortfall.is_none()
    }

    /// One chain of the run as a fit of its own, with every draw that it made, even if an [incomplete](Self::is_complete)
    /// fit cuts it or leaves it out.
    ///
    /// # Errors
    /// [`ErrorKind::Index`] if the run had no such chain. Chains are counted from 0.
    pub fn chain(&self, number: usize) -> Result<Fit> {
        let count = self.chains().max(self.spare.len());
        if number >= count {
            let message = format!("chain {number} is out of range for {count} chains; indices start at 0");
            return Err(Error::new(ErrorKind::Index, message));
        }
        let (chain, transitions) = match self.spare.get(number) {
            None => (self.chains[number].clone(), self.run.draws),
            Some(Spare { transitions, rest: Rest::Whole(chain) }) => ((**chain).clone(), *transitions),
            Some(Spare { transitions, rest: Rest::Tail { index, warmup_rows, rows } }) => {
                let mut chain = self.chains[*index].clone();
                chain.warmup_rows.extend(warmup_rows);
                chain.rows.extend(rows);
                (chain, *transitions)
            }
        };
        let shortfall = self.run.shortfall.clone().map(|of_run| Shortfall { transitions, ..of_run });
        let draws = transitions.min(chain.rows.len() / self.layout.width * self.run.thin);
        let variables = self.layout.variables().map(|(variable, _)| variable.clone()).collect();
        let mut fit = Fit::new(Run { draws, shortfall, ..self.run.clone() }, variables, vec![chain]);
        fit.layout.labels.clone_from(&self.layout.labels);
        fit.graph.clone_from(&self.graph);
        Ok(fit)
    }

    /// The number in the run of each of the fit's chains. An incomplete fit may lack some.
    pub(crate) fn run_numbers(&self) -> Vec<usize> {
        if self.spare.is_empty() {
            return (0..self.chains()).collect();
        }
        (0..self.spare.len()).filter(|&number| matches!(self.spare[number].rest, Rest::Tail { .. })).collect()
    }

    /// The iterations after warm-up that the totals of divergences and of limits count, in all chains.
    pub(crate) fn transitions(&self) -> usize {
        self.run.shortfall.as_ref().map_or(self.chains() * self.run.draws, |it| it.transitions)
    }
}
