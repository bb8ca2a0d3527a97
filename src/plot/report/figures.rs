//! The pictures that a report chooses for itself.

use maud::{html, Markup, PreEscaped};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ranking::leading;
use crate::plot::canvas::WIDTH;
use crate::plot::quantity::Quantity;
use crate::plot::{self, chains, forest, pair};
use crate::posterior::address_of;
use crate::{Concern, Fit, Result, Row, Summary};

/// How many quantities get a density, a trace and ranks.
const MAX_OVERVIEWED: usize = 10;
/// How many arrays get a forest plot, and how many elements of each.
const MAX_FORESTS: usize = 6;
const MAX_TREES: usize = 20;

fn quantities<'a>(fit: &Fit, rows: impl IntoIterator<Item = &'a Row>) -> Result<Vec<Quantity>> {
    rows.into_iter().map(|row| Quantity::in_column(fit, row.column)).collect()
}

/// The fit has draws.
pub(super) fn sections(fit: &Fit, summary: &Summary, ranked: &[&Row]) -> Result<Markup> {
    Ok(html! {
        (pairs(fit, summary, ranked)?)
        @if !ranked.is_empty() {
            h2 { "Chains" }
            p.note {
                "Density, trace and ranks"
                @if ranked.len() > MAX_OVERVIEWED { " of " (MAX_OVERVIEWED) " of " (ranked.len()) " quantities" }
                ", the worst first. Chains that agree have like densities, traces that overlap, and flat ranks."
            }
            (PreEscaped(chains::overview(fit, &quantities(fit, leading(ranked, MAX_OVERVIEWED))?)?.0))
        }
        (forests(fit, summary, ranked)?)
        // Some samplers have no energy.
        @if let Ok(energy) = plot::energy(fit) {
            h2 { "Energy" }
            p.note { "If the changes are much narrower than the energy itself, the sampler is slow to reach the tails." }
            (PreEscaped(energy.0))
        }
    })
}

/// The quantity in which divergences cluster most, or else the worst, against three others.
fn pairs(fit: &Fit, summary: &Summary, ranked: &[&Row]) -> Result<Markup> {
    let advice = summary.advice_on(Concern::Divergences);
    let clustered = advice.and_then(|advice| summary.get(advice.quantities().first()?).ok());
    // A funnel shows between a scale and what it scales.
    let scaled = advice.and_then(|advice| advice.site_to_non_center());
    let scaled = ranked.iter().copied().find(|row| Some(address_of(row.name())) == scaled);
    // A recorded value makes a ridge with what it is computed from, and that troubles no sampler.
    let is_sampled = fit.is_sampled();
    let is_moved = |row: &&Row| row.sd() > 0.0 && is_sampled(row);
    let varying: Vec<&Row> = ranked.iter().copied().filter(is_moved).collect();
    let mut seen = FxHashSet::default();
    let rows = clustered.into_iter().chain(scaled).chain(leading(&varying, 4)).filter(|row| seen.insert(row.column));
    let quantities = quantities(fit, rows.take(4))?;
    Ok(html! {
        @if quantities.len() > 1 {
            @if advice.is_some() {
                h2 { "Divergences" }
                p.note { "Red draws that gather in one region show where the sampler cannot follow the posterior." }
            } @else {
                h2 { "Pairs" }
                p.note { "The worst sampled quantity against the next. A narrow ridge or a funnel slows the sampler." }
            }
            (PreEscaped(pair::against_first(fit, &quantities)?.0))
        }
    })
}

/// A forest plot of each array, since the elements of one are likely to share a scale.
fn forests(fit: &Fit, summary: &Summary, ranked: &[&Row]) -> Result<Markup> {
    let runs = summary.rows().chunk_by(|a, b| address_of(a.name()) == address_of(b.name()));
    let all: FxHashMap<&str, &[Row]> =
        runs.filter(|rows| rows.len() > 1).map(|rows| (address_of(rows[0].name()), rows)).collect();
    let mut seen = FxHashSet::default();
    let addresses =
        ranked.iter().map(|row| address_of(row.name())).filter(|&it| all.contains_key(it) && seen.insert(it));
    let width = if all.len() > 1 { 0.5 * WIDTH } else { WIDTH };
    let mut figures = vec![];
    for address in addresses.take(MAX_FORESTS) {
        let mut rows: Vec<&Row> = all[address].iter().collect();
        let count = rows.len();
        if count > MAX_TREES {
            rows.sort_by(|a, b| b.median().total_cmp(&a.median()));
            rows.drain(MAX_TREES / 2..count - MAX_TREES / 2);
        }
        figures.push(html! {
            figure {
                figcaption {
                    code { (address) }
                    @if count > MAX_TREES { ": the " (MAX_TREES / 2) " highest and " (MAX_TREES / 2) " lowest of " (count) }
                }
                (PreEscaped(forest::draw(&quantities(fit, rows)?, count.saturating_sub(MAX_TREES), width)?.0))
            }
        });
    }
    Ok(html! {
        @if !figures.is_empty() {
            h2 { "Intervals" }
            p.note {
                "Medians and central intervals"
                @if all.len() > MAX_FORESTS { " of " (MAX_FORESTS) " of " (all.len()) " arrays" }
                "."
            }
            div.figures { @for figure in figures { (figure) } }
        }
    })
}
