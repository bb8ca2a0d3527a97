//! One page that says whether a fit can be trusted, and what it found.

mod figures;
mod graph;
mod layers;
mod ranking;
mod table;

use std::path::Path;

use maud::{html, Markup, PreEscaped, DOCTYPE};

use super::Svg;
use crate::posterior::{address_of, significant};
use crate::{Advice, Fit, Result, Summary};

impl Fit {
    /// Writes one HTML page that needs no other file: the advice, the summary, the model's graph and plots.
    ///
    /// The worst quantities come first. [`plot::Report`](Report) can add pictures of your own choice.
    ///
    /// # Errors
    /// [`ErrorKind::Io`](crate::ErrorKind::Io), naming the path, if it cannot be written or its folder does not exist. An
    /// earlier file is then as it was.
    pub fn report(&self, path: impl AsRef<Path>) -> Result<()> {
        Report::new(self).save(path)
    }
}

/// The page that [`Fit::report`] writes, with room for more pictures.
#[derive(Clone, Debug)]
#[must_use = "nothing is written until `save` is called"]
pub struct Report<'a> {
    fit: &'a Fit,
    pictures: Vec<(String, Svg)>,
}

impl<'a> Report<'a> {
    /// The report of a fit.
    pub fn new(fit: &'a Fit) -> Report<'a> {
        Report { fit, pictures: vec![] }
    }

    /// Adds a picture under a heading, after the model's graph.
    pub fn picture(mut self, heading: impl Into<String>, picture: Svg) -> Report<'a> {
        self.pictures.push((heading.into(), picture));
        self
    }

    /// Writes the page.
    ///
    /// # Errors
    /// As for [`Fit::report`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        crate::files::replace(path.as_ref(), &self.page()?.into_string())
    }

    fn page(&self) -> Result<Markup> {
        let (fit, summary) = (self.fit, self.fit.summary());
        let ranked = ranking::worst_first(&summary);
        Ok(html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (fit.run.model) ": genjit report" }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    h1 { (fit.run.model) }
                    p.note { (settings(fit)) }
                    h2 { "Advice" }
                    @for advice in summary.advice() { p.advice { (sentences(advice)) } }
                    @if summary.advice().is_empty() { p.advice.clear { (summary.verdict) } }
                    h2 { "Summary" }
                    (worst_figures(fit, &summary))
                    (table::tables(&summary, &ranked, fit.chains()))
                    h2 { "Model" }
                    (model(fit, &summary))
                    @for (heading, picture) in &self.pictures {
                        h2 { (heading) }
                        (PreEscaped(&picture.0))
                    }
                    @if fit.draws_per_chain() > 0 {
                        (figures::sections(fit, &summary, &ranked)?)
                    } @else {
                        h2 { "Chains" }
                        p.note { "There are no draws after warm-up, and so no pictures." }
                    }
                }
            }
        })
    }
}

fn settings(fit: &Fit) -> String {
    let mut parts = vec![format!("chains {}", fit.chains()), format!("draws {} each", fit.draws_per_chain())];
    parts.extend((!fit.is_complete()).then(|| "incomplete".to_owned()));
    parts.extend((fit.run.thin > 1).then(|| format!("thinned by {}", fit.run.thin)));
    parts.extend([format!("warm-up {}", fit.run.warmup), format!("seed {}", fit.seed())]);
    parts.join(" · ")
}

/// With what lies between backticks as code, unless a name has a backtick of its own.
fn sentences(advice: &Advice) -> Markup {
    let text = advice.to_string();
    let has_own = text.matches('`').count() % 2 == 1 || advice.quantities().iter().any(|name| name.contains('`'));
    html! {
        @for (k, part) in text.split(|c| c == '`' && !has_own).enumerate() {
            @if k % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

fn worst_figures(fit: &Fit, summary: &Summary) -> Markup {
    let defined = |value: f64, text: String| if value.is_nan() { "undefined".to_owned() } else { text };
    let (r_hat, bulk, tail) = (summary.max_r_hat(), summary.min_ess_bulk(), summary.min_ess_tail());
    let mut figures = vec![
        ("highest R-hat", defined(r_hat, significant(r_hat, if r_hat < 1.0 { 3 } else { 4 }))),
        ("lowest bulk ESS", defined(bulk, format!("{bulk:.0}"))),
        ("lowest tail ESS", defined(tail, format!("{tail:.0}"))),
    ];
    if !fit.run.plans.is_empty() {
        figures.insert(0, ("divergences", fit.divergences().to_string()));
    }
    let rates = fit.acceptance_rates();
    html! {
        dl {
            @for (name, value) in figures { div { dt { (name) } dd { (value) } } }
            @for (name, rate) in rates { div { dt { "acceptance of " (name) } dd { (format!("{rate:.3}")) } } }
        }
    }
}

fn model(fit: &Fit, summary: &Summary) -> Markup {
    let named = summary.advice().iter().flat_map(|advice| {
        let quantities = advice.quantities().iter().take(ranking::NAMED).map(|name| address_of(name));
        quantities.chain(advice.site_to_non_center())
    });
    html! {
        @match &fit.graph {
            Some(graph) => { (graph::figure(fit, graph, &named.collect())) }
            None => p.note {
                "No graph is kept for a fit that was read from files, or for a model of more than "
                (Fit::MAX_GRAPH_SITES) " sites."
            }
        }
    }
}
