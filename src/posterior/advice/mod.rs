//! What the diagnostics of a fit mean, and what to do about it.

mod chains;
mod convergence;
mod divergences;

use std::fmt;

use rustc_hash::FxHashSet;

use super::{Fit, Row, Summary, Tier};
use crate::wording::quoted;

pub(crate) use convergence::MIN_ESS_A_CHAIN;

/// How many names a sentence lists.
const MAX_NAMED: usize = 3;

/// The chance with which one check may find a pattern in a fit that has none, however many quantities it looks at.
const FALSE_ALARM: f64 = 0.01;

/// One problem with a fit, from [`Summary::advice`]. It prints as a few sentences on what was seen and what to do.
#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    concern: Concern,
    text: String,
    quantities: Vec<String>,
    chains: Vec<usize>,
    site_to_non_center: Option<String>,
}

/// What a piece of [`Advice`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Concern {
    /// A chain ended with an error.
    FailedChain,
    /// The run stopped before it had made all its draws.
    Incomplete,
    /// A chain stayed at one point for a long time, or a move of a composed sampler was hardly ever accepted.
    StuckChain,
    /// Transitions diverged.
    Divergences,
    /// The chains disagree by more than chance explains.
    RHat,
    /// Diagnostics are undefined, so a failure to converge could go unseen.
    Unjudged,
    /// There are too few effective draws for the mean, the bulk or the tails of a quantity.
    LowEss,
    /// A chain's E-BFMI is low.
    Energy,
    /// NUTS often reached its maximum depth.
    TreeDepth,
    /// HMC was often cut short by its `max_steps`.
    MaxSteps,
}

impl Advice {
    fn new(concern: Concern, text: String) -> Advice {
        Advice { concern, text, quantities: vec![], chains: vec![], site_to_non_center: None }
    }

    /// Adds the advice to non-centre these sites, if there are any. `opening` ends where "write" may follow.
    fn non_centering(mut self, opening: &str, tiers: &[&Tier]) -> Advice {
        let Some(first) = tiers.first() else { return self };
        let scales = listed(first.scales.iter().map(quoted));
        self.text += &format!(" {opening} write `.non_centered()` on the distribution of `{}`", first.site);
        self.text += &format!(" (at {}), whose scale depends on {scales}", first.place);
        if tiers.len() > 1 {
            self.text += &format!("; likewise for {}", listed(tiers[1..].iter().map(|it| quoted(&it.site))));
        }
        self.text.push('.');
        Advice { site_to_non_center: Some(first.site.clone()), ..self }
    }

    /// What it is about.
    pub fn concern(&self) -> Concern {
        self.concern
    }

    /// The names of all the quantities concerned, the worst first. For divergences, those in which they cluster.
    pub fn quantities(&self) -> &[String] {
        &self.quantities
    }

    /// The chains concerned, if it is about some of them, by their numbers in the run, which [`Fit::chain`] takes. Those
    /// start at 0, and the sentences count from 1.
    pub fn chains(&self) -> &[usize] {
        &self.chains
    }

    /// The first site on which it advises [`non_centered`](crate::dist::Normal::non_centered), if any.
    pub fn site_to_non_center(&self) -> Option<&str> {
        self.site_to_non_center.as_deref()
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// All that the diagnostics have to say of a fit.
#[derive(Clone, Default)]
pub(crate) struct Verdict {
    advice: Vec<Advice>,
    /// What is said if there is no advice.
    all_clear: String,
}

impl Verdict {
    pub(super) fn of(fit: &Fit, rows: &[Row]) -> Verdict {
        // The log density is the only trace of the addresses that were not kept.
        let stand_in = (!fit.run.structure.dropped.is_empty()).then(|| Row::of_log_density(fit));
        let judged: Vec<&Row> = rows.iter().chain(&stand_in).collect();
        let mut advice: Vec<Advice> = [
            chains::failed(fit),
            chains::incomplete(fit),
            chains::stuck(fit).or_else(|| chains::idle_moves(fit)),
            divergences::advice(fit, rows),
            convergence::disagreement(fit, &judged),
            convergence::unjudged(fit, &judged),
            convergence::low_ess(fit, &judged),
            chains::energy(fit),
            chains::tree_depth(fit),
            chains::max_steps(fit),
        ]
        .into_iter()
        .flatten()
        .collect();

        // A funnel need not diverge: a chain may also keep out of its neck, or crawl along its scale.
        let is_slow = |it: &Advice| matches!(it.concern, Concern::RHat | Concern::LowEss);
        if advice.iter().all(|it| it.site_to_non_center.is_none()) {
            if let Some(slow) = advice.iter_mut().find(|it| is_slow(it)) {
                let tiers = tiers_scaled_by(fit, &slow.quantities[..slow.quantities.len().min(MAX_NAMED)]);
                *slow = slow.clone().non_centering("A scale mixes slowly in a funnel; if this is one,", &tiers);
            }
        }
        let scope = if stand_in.is_some() { " in the addresses that were kept" } else { "" };
        let all_clear = format!("The diagnostics found no problem{scope}.{}", convergence::chance_note(&judged));
        Verdict { advice, all_clear }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.advice.is_empty() {
            return f.write_str(&self.all_clear);
        }
        f.write_str("Advice:")?;
        self.advice.iter().try_for_each(|advice| write!(f, "\n- {advice}"))
    }
}

impl Fit {
    /// Tells the rows of latents from those of recorded values.
    pub(crate) fn is_sampled(&self) -> impl Fn(&Row) -> bool + '_ {
        let recorded: FxHashSet<&str> = self.run.structure.recorded.iter().map(String::as_str).collect();
        move |row| !recorded.contains(address_of(row.name()))
    }
}

impl Summary {
    /// The problems that the diagnostics found, the gravest first. It is empty for a healthy fit.
    pub fn advice(&self) -> &[Advice] {
        &self.verdict.advice
    }

    /// The advice on one concern, if there is any.
    pub fn advice_on(&self, concern: Concern) -> Option<&Advice> {
        self.advice().iter().find(|advice| advice.concern == concern)
    }
}

/// The address in the name of an element.
pub(crate) fn address_of(name: &str) -> &str {
    name.split_once('[').map_or(name, |(address, _)| address)
}

/// The centred sites whose scales depend on these quantities, in the order of the quantities.
fn tiers_scaled_by<'a>(fit: &'a Fit, names: &[String]) -> Vec<&'a Tier> {
    let rank = |tier: &Tier| names.iter().position(|name| tier.scales.iter().any(|it| it == address_of(name)));
    let mut ranked: Vec<_> = fit.run.structure.tiers.iter().filter_map(|tier| Some((rank(tier)?, tier))).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, tier)| tier).collect()
}

/// "a", "a and b", "a, b and c", or "a, b, c and 4 more".
fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MAX_NAMED);
    let items: Vec<String> = items.take(MAX_NAMED).chain((more > 0).then(|| format!("{more} more"))).collect();
    match &items[..] {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// "1 chain" or "2 chains".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "3 of 4000 transitions (0.075%)".
fn share_of_transitions(count: usize, fit: &Fit) -> String {
    let percent = super::significant(100.0 * count as f64 / fit.transitions() as f64, 2);
    format!("{count} of {} ({percent}%)", counted(fit.transitions(), "transition"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::posterior::testing::{fit_of, normals, variable};

    /// The values are those of `arviz.bfmi`, version 1.3.
    #[test]
    fn e_bfmi_agrees_with_arviz() {
        let mut fit = fit_of(vec![], 2, 60, |_, _, _| 0.0);
        for (chain, energy) in [|t: f64| (0.2 * t).sin() + 0.01 * t, |t: f64| (t * t).sin()].into_iter().enumerate() {
            fit.chains[chain].rows.chunks_exact_mut(7).zip(0..).for_each(|(row, t)| row[6] = energy(t.into()));
        }
        for (ours, theirs) in fit.e_bfmi().into_iter().zip([0.04118774556074317, 2.3271999689050014]) {
            assert!((ours / theirs - 1.0).abs() < 1e-12, "{ours}");
        }
        assert_eq!(fit.summary().advice_on(Concern::Energy).unwrap().chains(), [0]);
    }

    /// In `x[7]`, one chain is shifted or stretched so little that its R-hat is one that may be put down to chance.
    #[test]
    fn a_small_but_real_disagreement_is_found_among_many_quantities() {
        for (shift, stretch) in [(0.4, 1.0), (0.0, 1.5)] {
            let mut normal = normals(1);
            let value = |chain, _, at| if (chain, at) == (2, 7) { shift + stretch * normal() } else { normal() };
            let summary = fit_of(vec![variable("x", &[20])], 4, 1000, value).summary();
            assert!(summary.max_r_hat() < 1.05, "{summary}");
            assert_eq!(summary.advice_on(Concern::RHat).expect("it is found").quantities(), ["x[7]"]);
        }
    }

    #[test]
    fn a_chain_that_stays_for_a_tenth_of_its_draws_is_stuck() {
        let stuck_for = |stay: usize| {
            let mut normal = normals(2);
            let value = |chain, draw, _| if chain == 1 && (200..200 + stay).contains(&draw) { 0.5 } else { normal() };
            let summary = fit_of(vec![variable("x", &[])], 4, 500, value).summary();
            summary.advice_on(Concern::StuckChain).map(|advice| advice.chains().to_vec())
        };
        assert_eq!([stuck_for(49), stuck_for(50)], [None, Some(vec![1])]);
    }

    /// No draw is marked divergent, as when thinning has dropped the only one.
    #[test]
    fn a_scale_that_mixes_slowly_shows_a_funnel_where_divergences_cannot() {
        let text = |memory: f64| {
            let (mut normal, mut scale) = (normals(4), 0.0);
            let mut fit = fit_of(vec![variable("tau", &[])], 4, 500, |_, _, _| {
                scale = memory * scale + normal();
                scale
            });
            let tier = Tier { site: "theta".into(), scales: vec!["tau".into()], place: "model.rs:3:5".into() };
            (fit.run.structure.tiers, fit.chains[0].divergences) = (vec![tier], 1);
            fit.summary().advice_on(Concern::Divergences).unwrap().to_string()
        };
        assert!(text(0.95).contains("The scale `tau` mixes worst") && text(0.95).contains("a funnel: write"));
        assert!(text(0.0).contains("`target_accept(0.95)`. If some remain, write `.non_centered()`"));
    }

    #[test]
    fn divergences_that_fall_anywhere_cluster_nowhere() {
        let mut normal = normals(3);
        let mut fit = fit_of(vec![variable("x", &[100])], 2, 200, |_, _, _| normal());
        for chain in &mut fit.chains {
            chain.rows.chunks_exact_mut(107).step_by(20).for_each(|row| row[5] = 1.0);
            chain.divergences = 10;
        }
        let clusters = |fit: &Fit| fit.summary().advice_on(Concern::Divergences).unwrap().quantities().to_vec();
        assert_eq!(clusters(&fit), [""; 0]);
        fit.chains.iter_mut().flat_map(|it| it.rows.chunks_exact_mut(107).step_by(20)).for_each(|row| row[49] += 3.0);
        assert_eq!(clusters(&fit), ["x[42]"]);
    }
}
