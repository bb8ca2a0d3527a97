//! The summary as tables of a page.

use maud::{html, Markup};
use rustc_hash::FxHashSet;

use super::ranking::{leading, NAMED};
use crate::posterior::{cells, HEADINGS, MAX_R_HAT, MIN_ESS_A_CHAIN};
use crate::{Concern, Row, Summary, Undefined};

/// Up to this many rows are shown at once, in the model's order.
const MAX_OPEN: usize = 30;
/// Of more, this many are.
const WORST: usize = 16;
/// The most rows in the folded table.
const MAX_FOLDED: usize = 10_000;

pub(super) fn tables(summary: &Summary, ranked: &[&Row], chains: usize) -> Markup {
    let (count, problems) = (ranked.len(), Problems::of(summary, chains));
    let in_order: Vec<&Row> = summary.rows().iter().collect();
    let is_excused = |row: &&Row| row.r_hat() > MAX_R_HAT && !problems.has(row, "r_hat");
    html! {
        @if count <= MAX_OPEN {
            (table(&in_order, &problems))
        } @else {
            p.note { (WORST) " of " (count) " quantities: the worst of all, and then the worst of other addresses." }
            (table(&leading(ranked, WORST), &problems))
            details {
                @if count <= MAX_FOLDED {
                    summary { "All " (count) " quantities, in the model's order" }
                    (table(&in_order, &problems))
                } @else {
                    summary { "The worst " (MAX_FOLDED) " of " (count) " quantities" }
                    (table(&ranked[..MAX_FOLDED], &problems))
                }
            }
        }
        @if ranked.iter().any(is_excused) { p.note { "An R-hat above " (MAX_R_HAT) " is not red where chance explains it." } }
        (reasons(&in_order))
    }
}

/// What the advice counts as a problem. Only that is red, so the table never disagrees with it.
struct Problems<'a> {
    disagreeing: FxHashSet<&'a str>,
    scarce: FxHashSet<&'a str>,
    min_ess: f64,
}

impl<'a> Problems<'a> {
    fn of(summary: &'a Summary, chains: usize) -> Problems<'a> {
        let [disagreeing, scarce] = [Concern::RHat, Concern::LowEss].map(|concern| {
            summary.advice_on(concern).into_iter().flat_map(|advice| advice.quantities()).map(String::as_str).collect()
        });
        Problems { disagreeing, scarce, min_ess: (MIN_ESS_A_CHAIN * chains) as f64 }
    }

    fn has(&self, row: &Row, heading: &str) -> bool {
        let ess = match heading {
            "r_hat" => return self.disagreeing.contains(row.name()),
            "ess_bulk" => row.ess_bulk(),
            "ess_tail" => row.ess_tail(),
            "mcse" => row.ess_mean(),
            _ => return false,
        };
        ess < self.min_ess && self.scarce.contains(row.name())
    }
}

fn table(rows: &[&Row], problems: &Problems) -> Markup {
    html! {
        div.scroll {
            table {
                thead { tr { td {} @for heading in HEADINGS { th { (heading) } } } }
                tbody {
                    @for &row in rows {
                        tr {
                            th { (row.name()) }
                            @for (heading, cell) in HEADINGS.into_iter().zip(cells(row)) {
                                @if problems.has(row, heading) { td.bad { (cell) } } @else { td { (cell) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// A line for each reason that diagnostics are undefined.
fn reasons(rows: &[&Row]) -> Markup {
    let mut seen = FxHashSet::<Undefined>::default();
    let all: Vec<Undefined> =
        rows.iter().flat_map(|row| row.why_undefined()).copied().filter(|&it| seen.insert(it)).collect();
    html! {
        @for reason in all {
            @let concerned = rows.iter().filter(|row| row.why_undefined().contains(&reason)).collect::<Vec<_>>();
            p.note {
                "Undefined diagnostics for "
                @for (k, row) in concerned.iter().take(NAMED).enumerate() { @if k > 0 { ", " } code { (row.name()) } }
                @if concerned.len() > NAMED { " and " (concerned.len() - NAMED) " more" }
                ": " (reason) "."
            }
        }
    }
}
