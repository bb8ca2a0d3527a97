//! The model's sites and what depends on what, from left to right.

use maud::{html, Markup};
use rustc_hash::{FxHashMap, FxHashSet};
use unicode_width::UnicodeWidthStr;

use super::layers::Layers;
use crate::plot::canvas::{printable, shortened, Point};
use crate::{AddressGraph, Fit, SiteInfo, SiteKind};

const ROW: f64 = 58.0;
const BOX_HEIGHT: f64 = 44.0;
const MAX_TEXT: f64 = 190.0;
/// Of the page's font of fixed width, at 13 pixels.
const LETTER_WIDTH: f64 = 7.9;

struct Node<'a> {
    site: &'a SiteInfo,
    name: String,
    detail: String,
    is_observed: bool,
    /// Whether it depends on itself, or on a site that first appears after it. Only a loop can do that.
    recurs: bool,
}

impl<'a> Node<'a> {
    fn new(site: &'a SiteInfo, is_observed: bool, recurs: bool) -> Node<'a> {
        let name = match site.shape() {
            [] => site.address().to_owned(),
            shape => format!("{} {shape:?}", site.address()),
        };
        let detail = match site.kind() {
            SiteKind::Choice => site.distribution().unwrap_or_default(),
            SiteKind::Record => "recorded",
            SiteKind::Factor => "factor",
        };
        let [name, detail] = [&name[..], detail].map(|text| printable(&shortened(text, MAX_TEXT)));
        Node { site, name, detail: detail + if recurs { " ↻" } else { "" }, is_observed, recurs }
    }

    fn width(&self) -> f64 {
        (28.0 + LETTER_WIDTH * (self.name.width() as f64).max(0.8 * self.detail.width() as f64)).round()
    }

    fn draw(&self, (x, y): Point, width: f64, is_named_in_advice: bool) -> Markup {
        let radius = if self.site.kind() == SiteKind::Choice { 0.5 * BOX_HEIGHT } else { 3.0 };
        let parents: Vec<&str> = self.site.parents().collect();
        html! {
            g.site.observed[self.is_observed].optional[!self.site.is_always_present()].named[is_named_in_advice] {
                title {
                    (self.site.address()) ", at " (self.site.location())
                    @if !parents.is_empty() { ", depends on " (parents.join(", ")) }
                }
                rect x=(x - 0.5 * width) y=(y - 0.5 * BOX_HEIGHT) width=(width) height=(BOX_HEIGHT) rx=(radius) {}
                text x=(x) y=(y - 2.0) { (self.name) }
                text.detail x=(x) y=(y + 13.0) { (self.detail) }
            }
        }
    }
}

/// `named` has the addresses that the advice names.
pub(super) fn figure(fit: &Fit, graph: &AddressGraph, named: &FxHashSet<&str>) -> Markup {
    let numbers: FxHashMap<&str, usize> = graph.sites().iter().map(SiteInfo::address).zip(0..).collect();
    let dropped = fit.run.structure.dropped.iter().map(String::as_str);
    let latent: FxHashSet<&str> = fit.addresses().into_iter().chain(dropped).collect();
    let (mut nodes, mut edges) = (vec![], vec![]);
    for (to, site) in graph.sites().iter().enumerate() {
        let (earlier, later): (Vec<usize>, _) = site.parents().map(|it| numbers[it]).partition(|&from| from < to);
        edges.extend(earlier.into_iter().map(|from| (from, to)));
        let is_observed = site.kind() == SiteKind::Choice && !latent.contains(site.address());
        nodes.push(Node::new(site, is_observed, !later.is_empty()));
    }

    let layers = Layers::new(nodes.len(), &edges);
    let mut widths = vec![0.0_f64; layers.columns()];
    nodes
        .iter()
        .zip(&layers.slots)
        .for_each(|(node, slot)| widths[slot.column] = widths[slot.column].max(node.width()));
    let middle = ROW * layers.slots.iter().map(|slot| slot.offset.abs() + 0.5 * slot.height).fold(0.0, f64::max);
    // Arrows that climb far need more room to stay apart.
    let gap = 2.0 * (0.4 * middle).clamp(32.0, 100.0).round();
    let left = |column: usize| 2.0 + widths[..column].iter().map(|width| width + gap).sum::<f64>();
    let place = |slot: usize| {
        let slot = &layers.slots[slot];
        (left(slot.column), widths[slot.column], (middle + ROW * slot.offset).round())
    };
    let path = |route: &[usize]| {
        let steps = route.windows(2).map(|step| {
            let ((left, width, y0), (x1, _, y1)) = (place(step[0]), place(step[1]));
            let (x0, bend) = (left + width, left + width + 0.5 * gap);
            let pen = if step[0] == route[0] { 'M' } else { 'L' };
            format!("{pen}{x0} {y0}C{bend} {y0} {bend} {y1} {} {y1}H{x1}", x1 - 9.0)
        });
        steps.collect::<String>()
    };

    html! {
        div.scroll {
            svg.graph width=(left(widths.len()) - gap + 2.0) height=((2.0 * middle).ceil()) role="img"
                aria-label="The model's graph" {
                marker #arrow markerWidth="7" markerHeight="7" refX="7" refY="3.5" orient="auto" {
                    polygon points="0,0 7,3.5 0,7" {}
                }
                @for route in &layers.routes { path d=(path(route)) {} }
                @for (k, node) in nodes.iter().enumerate() {
                    @let (left, width, y) = place(k);
                    (node.draw((left + 0.5 * width, y), width, named.contains(node.site.address())))
                }
            }
        }
        p.note {
            "An arrow leads from a random choice to a site that depends on it."
            @if nodes.iter().any(|node| node.is_observed) { " Shaded sites are observed." }
            @if nodes.iter().any(|node| named.contains(node.site.address())) { " The advice names those in red." }
            @if nodes.iter().any(|node| !node.site.is_always_present()) { " Dashed sites may be absent." }
            @if nodes.iter().any(|node| node.recurs) { " ↻ marks a site that depends on an earlier turn of its loop." }
        }
    }
}
