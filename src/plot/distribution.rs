//! The axes of a distribution: smooth curves, or bars where there are few values.

use plotters::style::RGBAColor;

use super::canvas::{Canvas, Panel, Point, Side};
use super::sample::Sample;
use super::scale::Scale;
use crate::Result;

/// With more different values than this, a distribution is smoothed.
pub(super) const MAX_BARS: usize = 30;

/// Axes that hold these curves. The height of a density says nothing that its shape does not, so it has no numbers.
pub(super) fn curve_panel<'a>(canvas: &Canvas<'a>, axis: Scale, curves: &[Vec<Point>]) -> Result<Panel<'a>> {
    let peak = curves.iter().flatten().map(|point| point.1).fold(f64::MIN_POSITIVE, f64::max);
    canvas.panel(axis, Scale::new(0.0, 1.03 * peak), Side::Bare)
}

/// Axes for the shares of a few values.
pub(super) struct Bars<'a> {
    pub panel: Panel<'a>,
    /// What the bars at one value take together, as a fraction of the axis.
    width: f64,
}

impl<'a> Bars<'a> {
    /// The values are in order, and there is at least one.
    pub(super) fn new(canvas: &Canvas<'a>, values: &[f64], peak: f64) -> Result<Bars<'a>> {
        let axis = Scale::new(values[0], values[values.len() - 1]).padded((0.6 / values.len() as f64).max(0.04));
        let axis = axis.whole(values.iter().all(|x| x.fract() == 0.0));
        let gaps = values.windows(2).map(|pair| axis.fraction(pair[1]) - axis.fraction(pair[0]));
        let width = (0.8 * gaps.fold(1.0, f64::min)).clamp(0.012, 0.16);
        Ok(Bars { panel: canvas.panel(axis, Scale::new(0.0, 1.05 * peak), Side::Numbered)?, width })
    }

    /// The share of a sample at each value, as bar number `place` of the `count` that stand there side by side.
    pub(super) fn draw(&self, sample: &Sample, (place, count): (usize, usize), colour: RGBAColor) -> Result<()> {
        let axis = &self.panel.x;
        sample.sorted.chunk_by(|a, b| a == b).try_for_each(|tied| {
            let edge = |k: usize| axis.at(axis.fraction(tied[0]) + self.width * (k as f64 / count as f64 - 0.5));
            let share = sample.share_of(tied[0]);
            self.panel.fill(&[(edge(place), share), (edge(place + 1), share)], 0.0, colour)
        })
    }
}
