//! Where divergences lie, and which site to change.
//!
//! If divergences had nothing to do with a quantity, the quantiles of their draws would be uniform, and the mean of k of
//! them would be near ½ with a variance of 1/(12k). A funnel shows as a scale that is far from that.

use std::f64::consts::SQRT_2;

use rustc_hash::FxHashSet;

use super::{address_of, listed, share_of_transitions, tiers_scaled_by, Advice, Concern, FALSE_ALARM, MAX_NAMED};
use crate::posterior::{significant, Fit, Row, Tier};

const DIVERGENT: usize = 5;
/// A chain that lingers diverges again and again at one place, which is no new evidence. So a divergent draw counts only
/// if this many draws have passed since the last that counted.
const GAP: usize = 10;
/// The most divergent draws, and the most of all draws, that are compared.
const MAX_COMPARED: usize = 500;
/// How far from ½ the mean quantile must be to be worth a word.
const MIN_SHIFT: f64 = 0.15;
/// As [`FALSE_ALARM`], for the scales of centred sites, which the model's graph already makes suspects.
const SUSPECT_ALARM: f64 = 0.1;

/// A scale mixes slowly if its bulk ESS is below this share of the draws.
const MAX_SLOW_ESS: f64 = 0.2;

/// How the divergent draws lie among all draws of one quantity.
struct Cluster<'a> {
    row: &'a Row,
    /// Their mean quantile, less ½.
    shift: f64,
    /// Of a shift at least this large.
    chance: f64,
    median: f64,
}

impl<'a> Cluster<'a> {
    fn of(row: &'a Row, divergent: &[&[f64]], all: &[&[f64]]) -> Option<Cluster<'a>> {
        let values = |draws: &[&[f64]]| -> Vec<f64> {
            draws.iter().map(|draw| draw[row.column]).filter(|x| !x.is_nan()).collect()
        };
        let (mut divergent, all) = (values(divergent), values(all));
        divergent.sort_unstable_by(f64::total_cmp);
        let median = *divergent.get(divergent.len() / 2)?;
        // Ties count for a half.
        let twice_below = |x: &f64| divergent.partition_point(|d| d < x) + divergent.partition_point(|d| d <= x);
        let (k, n) = (divergent.len() as f64, all.len() as f64);
        let shift = 0.5 - all.iter().map(twice_below).sum::<usize>() as f64 / (2.0 * k * n);
        // The variance is that of Mann and Whitney's statistic, since `all` is a sample too.
        let score = shift * (12.0 * k * n / (k + n)).sqrt();
        Some(Cluster { row, shift, chance: libm::erfc(score.abs() / SQRT_2), median })
    }

    fn described(&self) -> String {
        let [own, overall] = [self.median, self.row.median()].map(|median| significant(median, 3));
        let side = if self.shift < 0.0 { "low" } else { "high" };
        format!("`{}` is {side} (a median of {own}, against {overall} in all draws)", self.row.name())
    }
}

fn evenly(draws: Vec<&[f64]>) -> Vec<&[f64]> {
    let step = draws.len().div_ceil(MAX_COMPARED).max(1);
    draws.into_iter().step_by(step).collect()
}

/// The sampled quantities in which divergences cluster, the clearest first.
fn clusters<'a>(fit: &Fit, rows: &'a [Row]) -> Vec<Cluster<'a>> {
    let mut divergent = vec![];
    for chain in &fit.chains {
        let mut next = 0;
        for (at, draw) in chain.rows.chunks_exact(fit.layout.width).enumerate() {
            if draw[DIVERGENT] == 1.0 && at >= next {
                divergent.push(draw);
                next = at + GAP;
            }
        }
    }
    let (divergent, all, structure) = (evenly(divergent), evenly(fit.rows().collect()), &fit.run.structure);
    let is_sampled = fit.is_sampled();
    let scales: FxHashSet<&str> = structure.tiers.iter().flat_map(|tier| &tier.scales).map(String::as_str).collect();
    let sampled = rows.iter().filter(|row| is_sampled(row));
    let (suspects, others): (Vec<&Row>, _) = sampled.partition(|row| scales.contains(address_of(row.name())));

    let mut found = vec![];
    for (group, alarm) in [(suspects, SUSPECT_ALARM), (others, FALSE_ALARM)] {
        let is_clear = |it: &Cluster| it.shift.abs() >= MIN_SHIFT && it.chance * (group.len() as f64) < alarm;
        found.extend(group.iter().filter_map(|&row| Cluster::of(row, &divergent, &all)).filter(is_clear));
    }
    found.sort_by(|a, b| b.shift.abs().total_cmp(&a.shift.abs()));
    found
}

/// The quantity that mixes worst, if it mixes slowly.
fn slowest<'a>(fit: &Fit, rows: &'a [Row]) -> Option<&'a Row> {
    let slow = rows.iter().filter(|row| row.ess_bulk() < MAX_SLOW_ESS * (fit.chains() * fit.draws_per_chain()) as f64);
    let is_sampled = fit.is_sampled();
    slow.filter(|row| is_sampled(row)).min_by(|a, b| a.ess_bulk().total_cmp(&b.ess_bulk()))
}

/// How to take shorter steps, as a clause.
fn shorter_steps(fit: &Fit) -> String {
    let Some(plan) = fit.run.plans.first() else { return "take shorter steps".to_owned() };
    match [0.95, 0.99].into_iter().find(|&target| target > plan.averaging.target_accept) {
        _ if plan.step_size.is_some() => "lower `step_size`, or leave it to warm-up".to_owned(),
        Some(target) => format!("take shorter steps, with `target_accept({target})`"),
        None => "reparameterise or tighten the priors, since the steps are already short".to_owned(),
    }
}

pub(super) fn advice(fit: &Fit, rows: &[Row]) -> Option<Advice> {
    let (divergences, rejections) = (fit.divergences(), fit.rejections());
    if divergences == 0 {
        return None;
    }
    let rejected: usize = rejections.iter().map(|it| it.count()).sum();
    let (clusters, is_all_rejected) = (clusters(fit, rows), rejected >= divergences);
    let mut text = format!("{} diverged", share_of_transitions(divergences, fit));
    text += if is_all_rejected { "." } else { ", so the draws may miss part of the posterior." };
    if !clusters.is_empty() {
        text += &format!(" They cluster where {}.", listed(clusters.iter().map(Cluster::described)));
    }
    if let Some(commonest) = rejections.first() {
        let share = if is_all_rejected { "All".to_owned() } else { rejected.to_string() };
        let site = commonest.address().map_or(String::new(), |address| format!(", most often at `{address}`"));
        text += &format!(
            " {share} met a point with no density{site}. If such points are impossible, give the parameters supports that \
             exclude them; if rounding or a solver's limit rejects them, the draws miss them."
        );
    }
    let quantities: Vec<String> = clusters.iter().map(|it| it.row.name().to_owned()).collect();
    let mut funnels = tiers_scaled_by(fit, &quantities[..quantities.len().min(MAX_NAMED)]);
    let chains = fit.run_numbers().into_iter().zip(&fit.chains);
    let chains = chains.filter_map(|(number, chain)| (chain.divergences > 0).then_some(number)).collect();
    let mut advice = Advice { quantities, chains, ..Advice::new(Concern::Divergences, text) };
    if is_all_rejected {
        return Some(advice);
    }
    // A few divergences show no pattern. A funnel also slows its scale, and all the draws bear on that.
    if let Some(row) = slowest(fit, rows).filter(|_| funnels.is_empty()) {
        funnels = tiers_scaled_by(fit, &[row.name().to_owned()]);
        if !funnels.is_empty() {
            advice.text +=
                &format!(" The scale `{}` mixes worst, with a bulk ESS of {:.0}.", row.name(), row.ess_bulk());
        }
    }
    if funnels.is_empty() {
        advice.text += &format!(" To remove them, {}.", shorter_steps(fit));
        let centred: Vec<&Tier> = fit.run.structure.tiers.iter().collect();
        return Some(advice.non_centering("If some remain,", &centred));
    }
    advice = advice.non_centering("That is the sign of a funnel:", &funnels);
    advice.text += &format!(" If some remain, {}.", shorter_steps(fit));
    Some(advice)
}
