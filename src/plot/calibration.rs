//! The ranks of a calibration, as histograms and as their ECDF within its band (Säilynoja, Bürkner and Vehtari 2022).

use std::ops::Range;

use plotters::style::{Color, RGBColor};

use super::canvas::{Canvas, Point, Side, Svg, BLUE, GREY, HEADING, INK, RED, WIDTH};
use super::scale::Scale;
use crate::posterior::significant;
use crate::Result;

const ROW_HEIGHT: f64 = 160.0;
/// The bins in one bar of a histogram.
const BAR: usize = 5;

/// The ranks of one quantity's true values among its draws.
pub(crate) struct TruthRanks<'a> {
    pub name: &'a str,
    /// How many ranks have each value.
    pub bins: Vec<usize>,
    pub p_value: f64,
    pub is_suspect: bool,
}

/// Draws one or more quantities. For each edge between bins, `band` has the numbers below it that raise no suspicion.
pub(crate) fn ranks_of_truths(quantities: &[TruthRanks], band: &[Range<usize>], remark: &str) -> Result<Svg> {
    let mut key = vec![(BLUE.to_rgba(), "ranks of the truth, and their ECDF less the uniform one".to_owned())];
    key.push((GREY.mix(0.2), "band of uniform ranks".to_owned()));
    if quantities.iter().any(|quantity| quantity.is_suspect) {
        key.push((RED.to_rgba(), "not uniform".to_owned()));
    }
    let columns = quantities.len().min(2);
    let (width, height) = (WIDTH / columns as f64, HEADING + ROW_HEIGHT * quantities.len().div_ceil(columns) as f64);
    Svg::draw("Ranks of the true values among the draws", (WIDTH, height), |canvas| {
        let canvas = canvas.keyed(&key, remark)?;
        for (k, quantity) in quantities.iter().enumerate() {
            let corner = (width * (k % columns) as f64, ROW_HEIGHT * (k / columns) as f64);
            let remark = format!("p = {}", significant(quantity.p_value, 2));
            let cell = canvas.part(corner, (width, ROW_HEIGHT)).headed(quantity.name, &remark)?;
            let [left, right] = [0.0, 0.5].map(|start| cell.part((start * width, 0.0), (0.5 * width, cell.size().1)));
            quantity.histogram(&left)?;
            quantity.ecdf(&right, band)?;
        }
        Ok(())
    })
}

impl TruthRanks<'_> {
    fn colour(&self) -> RGBColor {
        if self.is_suspect {
            RED
        } else {
            BLUE
        }
    }

    fn axis(&self) -> Scale {
        Scale::new(0.0, self.bins.len() as f64).whole(true)
    }

    fn histogram(&self, canvas: &Canvas) -> Result<()> {
        let bars: Vec<f64> = self.bins.chunks(BAR).map(total).collect();
        let level = total(&self.bins) / bars.len() as f64;
        let peak = bars.iter().copied().fold(1.8 * level, f64::max);
        let panel = canvas.panel(self.axis(), Scale::new(0.0, 1.05 * peak).whole(true), Side::Numbered)?;
        for (bar, height) in bars.into_iter().enumerate() {
            let (left, right) = ((BAR * bar) as f64 + 0.15, (BAR * (bar + 1)) as f64 - 0.15);
            panel.fill(&[(left, height), (right, height)], 0.0, self.colour().mix(0.75))?;
        }
        panel.line(&[(0.0, level), (self.bins.len() as f64, level)], INK.mix(0.7), 0.75)
    }

    fn ecdf(&self, canvas: &Canvas, band: &[Range<usize>]) -> Result<()> {
        let curve = self.difference(|edge| total(&self.bins[..edge]));
        // Half a rank beyond the last number that is inside, so that no curve lies on a side.
        let lower = self.difference(|edge| band[edge - 1].start as f64 - 0.5);
        let upper = self.difference(|edge| band[edge - 1].end as f64 - 0.5);
        let reach = [&curve, &lower, &upper].into_iter().flatten().map(|point| point.1.abs()).fold(0.0, f64::max);
        let panel = canvas.panel(self.axis(), Scale::new(-reach, reach).padded(0.04), Side::Numbered)?;
        [lower, upper].iter().try_for_each(|side| panel.fill(side, 0.0, GREY.mix(0.2)))?;
        panel.line(&curve, self.colour(), 1.5)
    }

    /// From the number of ranks below each inner edge, their share less that of uniform ranks.
    fn difference(&self, below: impl Fn(usize) -> f64) -> Vec<Point> {
        let (count, end) = (total(&self.bins), self.bins.len() as f64);
        let inner = (1..self.bins.len()).map(|edge| (edge as f64, below(edge) / count - edge as f64 / end));
        [(0.0, 0.0)].into_iter().chain(inner).chain([(end, 0.0)]).collect()
    }
}

fn total(bins: &[usize]) -> f64 {
    bins.iter().sum::<usize>() as f64
}
