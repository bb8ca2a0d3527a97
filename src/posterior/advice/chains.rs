//! Advice on how the chains ran.

use super::{counted, listed, quoted, share_of_transitions, Advice, Concern};
use crate::posterior::ess::variance;
use crate::posterior::{significant, Chain, Engine, Fit, Stop, STATISTICS};

/// Betancourt (2016), "Diagnosing suboptimal cotangent disintegrations in Hamiltonian Monte Carlo", warns below this.
const MIN_E_BFMI: f64 = 0.3;
/// With fewer draws, a healthy chain's E-BFMI may be that low by chance.
const MIN_E_BFMI_DRAWS: usize = 50;
/// A chain is stuck if it repeats one draw this often, and for a tenth of its length, or if it never moves.
const MIN_STUCK_DRAWS: usize = 30;
/// A move that is accepted less often leaves its sites where they began, while the other moves go on.
const MIN_ACCEPTANCE: f64 = 1e-3;
/// A limit on trajectories is worth a word if more than this share of them meet it.
const MAX_LIMITED: f64 = 0.01;
const ENERGY: usize = 6;

impl Fit {
    /// Each chain's energy Bayesian fraction of missing information: Σ (Eₜ − Eₜ₋₁)² / Σ (Eₜ − Ē)². Below 0.3, fresh
    /// momenta change the energy too little for the chain to reach the tails. Thinning raises it.
    ///
    /// It is NaN for a composed sampler, and for fewer than two draws.
    pub fn e_bfmi(&self) -> Vec<f64> {
        let of_chain = |chain: &Chain| {
            let energies: Vec<f64> = chain.rows.chunks_exact(self.layout.width).map(|row| row[ENERGY]).collect();
            if self.run.composition.is_some() || energies.len() < 2 {
                return f64::NAN;
            }
            let jumps: f64 = energies.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
            jumps / (energies.len() - 1) as f64 / variance(&energies)
        };
        self.chains.iter().map(of_chain).collect()
    }
}

pub(super) fn failed(fit: &Fit) -> Option<Advice> {
    let shortfall = fit.run.shortfall.as_ref()?;
    let (first, error) = shortfall.failures.first()?;
    let chains: Vec<usize> = shortfall.failures.iter().map(|(chain, _)| *chain).collect();
    let text = format!(
        "{} of {} failed. A chain may fail in a part of the posterior that the others never saw, so do not trust this fit \
         before the cause is removed. Chain {} ended with: {error}",
        chains.len(),
        counted(shortfall.chains, "chain"),
        first + 1
    );
    Some(Advice { chains, ..Advice::new(Concern::FailedChain, text) })
}

pub(super) fn incomplete(fit: &Fit) -> Option<Advice> {
    let shortfall = fit.run.shortfall.as_ref()?;
    let cause = match shortfall.stop? {
        Stop::Cancelled => "The run was cancelled",
        Stop::TimeLimit => "The run reached its time limit",
        Stop::Storage => "The run could not be saved",
        Stop::Files => "The files are of a run that did not finish",
    };
    let size = |chains, draws| format!("{} of {}", counted(chains, "chain"), counted(draws, "draw"));
    let mut text = format!(
        "{cause}, so this fit is incomplete: it has {}, and {} were asked for.",
        size(fit.chains(), fit.draws_per_chain()),
        size(shortfall.chains, shortfall.draws.div_ceil(fit.run.thin))
    );
    if fit.chains() + shortfall.failures.len() < shortfall.chains {
        text += " The shortest chains are left out, and they may be slow because they found a harder part of the posterior.";
    }
    Some(Advice::new(Concern::Incomplete, text))
}

/// The most draws in a row that are the same point.
fn longest_stay(chain: &Chain, width: usize) -> usize {
    fn point(row: &[f64]) -> impl Iterator<Item = u64> + '_ {
        row[..1].iter().chain(&row[STATISTICS.len()..]).map(|x| x.to_bits())
    }
    let rows: Vec<&[f64]> = chain.rows.chunks_exact(width).collect();
    rows.chunk_by(|a, b| point(a).eq(point(b))).map(<[_]>::len).max().unwrap_or(0)
}

/// A discrete chain may rightly stay long at a likely value, so this judges only those with a gradient sampler.
pub(super) fn stuck(fit: &Fit) -> Option<Advice> {
    let draws = fit.draws_per_chain();
    if fit.run.plans.is_empty() || draws < 10 {
        return None;
    }
    let stays = fit.run_numbers().into_iter().zip(fit.chains.iter().map(|chain| longest_stay(chain, fit.layout.width)));
    let stays: Vec<_> = stays.filter(|&(_, stay)| stay >= (draws / 10).max(MIN_STUCK_DRAWS).min(draws)).collect();
    let described = listed(stays.iter().map(|(chain, stay)| format!("chain {} for {stay}", chain + 1)));
    let text = format!(
        "The sampler got stuck at one point: {described} of {draws} draws in a row. That point counts too much in every \
         estimate. The steps are too long there, so use shorter ones or a longer warm-up, or reparameterise."
    );
    let chains: Vec<usize> = stays.into_iter().map(|(chain, _)| chain).collect();
    (!chains.is_empty()).then(|| Advice { chains, ..Advice::new(Concern::StuckChain, text) })
}

pub(super) fn idle_moves(fit: &Fit) -> Option<Advice> {
    let idle: Vec<_> = fit.acceptance_rates().into_iter().filter(|&(_, rate)| rate < MIN_ACCEPTANCE).collect();
    let text = format!(
        "Hardly any proposal of {} was accepted. Sites that no other kernel moves may be stuck where they began, whatever \
         their R-hat says. Use smaller or better proposals.",
        listed(idle.iter().map(|(name, _)| quoted(name)))
    );
    (!idle.is_empty()).then(|| Advice::new(Concern::StuckChain, text))
}

pub(super) fn energy(fit: &Fit) -> Option<Advice> {
    let low: Vec<_> =
        fit.run_numbers().into_iter().zip(fit.e_bfmi()).filter(|&(_, value)| value < MIN_E_BFMI).collect();
    if low.is_empty() || fit.draws_per_chain() < MIN_E_BFMI_DRAWS {
        return None;
    }
    let described =
        listed(low.iter().map(|&(chain, value)| format!("{} in chain {}", significant(value, 2), chain + 1)));
    let text = format!(
        "E-BFMI is {described}, and should be above {MIN_E_BFMI}. The sampler is slow to change its energy, and may miss the \
         tails. Look for a funnel to non-centre, or a heavy tail that a tighter prior would bound."
    );
    Some(Advice { chains: low.into_iter().map(|(chain, _)| chain).collect(), ..Advice::new(Concern::Energy, text) })
}

pub(super) fn tree_depth(fit: &Fit) -> Option<Advice> {
    let depth = |engine| if let Engine::Nuts { max_depth } = engine { Some(max_depth) } else { None };
    let depth = fit.run.plans.iter().filter_map(|plan| depth(plan.engine)).min()?;
    let limit = format!("reached the maximum tree depth of {depth}");
    limited(fit, Concern::TreeDepth, fit.max_depth_hits(), &limit, "max_depth")
}

pub(super) fn max_steps(fit: &Fit) -> Option<Advice> {
    limited(fit, Concern::MaxSteps, fit.max_steps_hits(), "took as many steps as allowed", "max_steps")
}

fn limited(fit: &Fit, concern: Concern, hits: usize, limit: &str, setting: &str) -> Option<Advice> {
    (hits as f64 > MAX_LIMITED * fit.transitions() as f64).then(|| {
        let text = format!(
            "{} {limit}. That costs efficiency, and does not bias the draws. Centre and scale the predictors, look for \
             parameters that the data cannot tell apart, or raise `{setting}`.",
            share_of_transitions(hits, fit)
        );
        Advice::new(concern, text)
    })
}
