//! Pictures that tell the chains apart: traces, ranks and densities.

use plotters::style::{Color, RGBColor};

use super::canvas::{Canvas, Point, Side, Svg, BLUE, HEADING, INK, ORANGE, RED, WIDTH};
use super::distribution::{curve_panel, Bars, MAX_BARS};
use super::quantity::{divergent, names, Quantity, NO_FINITE_DRAWS};
use super::ranks;
use super::sample::{left_out, Sample};
use super::scale::Scale;
use crate::{Fit, Result};

const MAX_QUANTITIES: usize = 100;
const ROW_HEIGHT: f64 = 160.0;

const COLOURS: [RGBColor; 8] = [
    BLUE,
    ORANGE,
    RGBColor(0, 158, 115),
    RGBColor(170, 90, 180),
    RGBColor(86, 180, 233),
    RGBColor(140, 90, 50),
    RGBColor(150, 170, 40),
    RGBColor(70, 70, 80),
];

/// The draws of each chain in order, with a red mark under each divergence, for up to 100 quantities.
///
/// Chains that mix lie on top of each other. Where draws outnumber pixels, the least and the greatest of each stretch
/// are drawn, so no spike is lost.
///
/// # Errors
/// See [the module](super#errors).
pub fn trace(fit: &Fit, addresses: &[impl AsRef<str>]) -> Result<Svg> {
    grid(fit, &Quantity::all_at(fit, addresses, MAX_QUANTITIES, "a trace plot")?, &[View::Trace], 2, "Traces")
}

/// For each chain, a histogram of its draws' ranks among all draws, for up to 100 quantities.
///
/// Chains that agree have flat histograms, level with the thin line.
///
/// # Errors
/// See [the module](super#errors).
pub fn rank(fit: &Fit, addresses: &[impl AsRef<str>]) -> Result<Svg> {
    grid(fit, &Quantity::all_at(fit, addresses, MAX_QUANTITIES, "a rank plot")?, &[View::Rank], 3, "Ranks")
}

/// Each chain's smoothed density, for up to 100 quantities. One that takes 30 values or fewer gets bars instead.
///
/// # Errors
/// See [the module](super#errors).
pub fn density(fit: &Fit, addresses: &[impl AsRef<str>]) -> Result<Svg> {
    grid(fit, &Quantity::all_at(fit, addresses, MAX_QUANTITIES, "a density plot")?, &[View::Density], 3, "Densities")
}

/// A row for each quantity, with all three views.
pub(super) fn overview(fit: &Fit, quantities: &[Quantity]) -> Result<Svg> {
    grid(fit, quantities, &[View::Density, View::Trace, View::Rank], 1, "Densities, traces and ranks")
}

#[derive(Clone, Copy, PartialEq)]
enum View {
    Density,
    Trace,
    Rank,
}

impl View {
    /// Its width beside the others.
    fn weight(self) -> f64 {
        match self {
            View::Density => 3.0,
            View::Trace => 4.6,
            View::Rank => 2.0,
        }
    }
}

/// Cells in up to so many columns, each with the views of one quantity.
fn grid(fit: &Fit, quantities: &[Quantity], views: &[View], columns: usize, title: &str) -> Result<Svg> {
    let shown = ranks::least_typical(quantities, fit.chains(), COLOURS.len());
    let chains = Chains { shown: shown.into_iter().zip(COLOURS).collect(), divergent: divergent(fit)? };
    // The advice counts the chains of the run, some of which an incomplete fit may lack.
    let numbers = fit.run_numbers();
    let mut key: Vec<_> = chains
        .shown
        .iter()
        .map(|(chain, colour)| (colour.to_rgba(), format!("chain {}", numbers[*chain] + 1)))
        .collect();
    if views.contains(&View::Trace) && chains.divergent.contains(&true) {
        key.push((RED.into(), "divergent".to_owned()));
    }
    let is_partial = fit.chains() > COLOURS.len();
    let remark = if is_partial { format!("least typical of {}", fit.chains()) } else { String::new() };

    let columns = columns.min(quantities.len());
    let height = if quantities.len() == 1 { 1.6 * ROW_HEIGHT } else { ROW_HEIGHT };
    let (width, weights) = (WIDTH / columns as f64, views.iter().map(|view| view.weight()).sum::<f64>());
    let size = (WIDTH, HEADING + height * quantities.len().div_ceil(columns) as f64);
    Svg::draw(&format!("{title} of {}", names(quantities)), size, |canvas| {
        let canvas = canvas.keyed(&key, &remark)?;
        for (k, quantity) in quantities.iter().enumerate() {
            let cell = canvas.part((width * (k % columns) as f64, height * (k / columns) as f64), (width, height));
            let beyond = if views.contains(&View::Density) { beyond_density(&quantity.pooled) } else { 0 };
            let (cell, mut left) = (cell.headed(&quantity.name, &left_out(quantity.pooled.non_finite, beyond))?, 0.0);
            for &view in views {
                let own = width * view.weight() / weights;
                chains.draw(&cell.part((left, 0.0), (own, cell.size().1)), view, quantity)?;
                left += own;
            }
        }
        Ok(())
    })
}

/// How many draws lie off the axis of their density.
fn beyond_density(pooled: &Sample) -> usize {
    match (pooled.distinct(MAX_BARS), pooled.bulk()) {
        (None, Some((low, high))) => pooled.sorted.len() - pooled.count_between(low, high),
        _ => 0,
    }
}

struct Chains {
    shown: Vec<(usize, RGBColor)>,
    divergent: Vec<bool>,
}

impl Chains {
    fn draw(&self, canvas: &Canvas, view: View, quantity: &Quantity) -> Result<()> {
        let pooled = &quantity.pooled;
        let (Some(ends), Some(bulk)) = (pooled.ends(), pooled.bulk()) else { return canvas.excuse(NO_FINITE_DRAWS) };
        match view {
            View::Trace => self.trace(canvas, quantity, ends),
            // These would be flat whatever the sampler did.
            View::Rank if quantity.chains().len() == 1 => canvas.excuse("ranks need two chains"),
            View::Rank if ends.0 == ends.1 => canvas.excuse("a constant has no ranks"),
            View::Rank => self.ranks(canvas, quantity),
            View::Density => match pooled.distinct(MAX_BARS) {
                Some(values) => self.bars(canvas, quantity, &values),
                None => self.curves(canvas, quantity, Scale::new(bulk.0, bulk.1)),
            },
        }
    }

    fn trace(&self, canvas: &Canvas, quantity: &Quantity, (low, high): (f64, f64)) -> Result<()> {
        let length = quantity.length;
        let values = Scale::new(low, high).padded(0.06).whole(quantity.pooled.is_whole());
        let panel = canvas.panel(Scale::new(0.0, length as f64).whole(true), values, Side::Numbered)?;
        let stretch = length.div_ceil((panel.size().0 / 1.5) as usize + 1);
        for &(chain, colour) in &self.shown {
            let lines = envelope(quantity.chain(chain), stretch);
            lines.iter().try_for_each(|line| panel.line(line, colour.mix(0.7), 0.75))?;
        }
        let divergences = self.divergent.iter().enumerate().filter(|(_, &diverged)| diverged);
        panel.rug(divergences.map(|(draw, _)| (draw % length) as f64), RED)
    }

    fn ranks(&self, canvas: &Canvas, quantity: &Quantity) -> Result<()> {
        let (histograms, rows) = (ranks::histograms(quantity), self.shown.len() as f64);
        let peak = self.shown.iter().flat_map(|&(chain, _)| &histograms[chain]).fold(1.8, |peak, &x| x.max(peak));
        let count = quantity.pooled.sorted.len() as f64;
        let panel = canvas.panel(Scale::new(0.0, count).whole(true), Scale::new(0.0, rows), Side::Bare)?;
        for (row, &(chain, colour)) in self.shown.iter().enumerate() {
            let (heights, floor) = (&histograms[chain], rows - 1.0 - row as f64);
            let level = |height: f64| floor + 0.95 * height / peak;
            let corner = |edge: usize, bin: usize| (count * edge as f64 / heights.len() as f64, level(heights[bin]));
            let steps: Vec<Point> =
                (0..heights.len()).flat_map(|bin| [corner(bin, bin), corner(bin + 1, bin)]).collect();
            panel.fill(&steps, floor, colour.mix(0.75))?;
            panel.line(&[(0.0, level(1.0)), (count, level(1.0))], INK.mix(0.7), 0.75)?;
        }
        Ok(())
    }

    fn samples(&self, quantity: &Quantity) -> Vec<Sample> {
        self.shown.iter().map(|&(chain, _)| Sample::new(quantity.chain(chain))).collect()
    }

    fn curves(&self, canvas: &Canvas, quantity: &Quantity, axis: Scale) -> Result<()> {
        let curves: Vec<_> = self.samples(quantity).iter().map(|sample| sample.density(&axis)).collect();
        let panel = curve_panel(canvas, axis, &curves)?;
        curves.iter().zip(COLOURS).try_for_each(|(curve, colour)| panel.line(curve, colour.mix(0.9), 1.5))
    }

    fn bars(&self, canvas: &Canvas, quantity: &Quantity, values: &[f64]) -> Result<()> {
        let samples = self.samples(quantity);
        let shares = samples.iter().flat_map(|sample| values.iter().map(|&value| sample.share_of(value)));
        let bars = Bars::new(canvas, values, shares.fold(0.0, f64::max))?;
        samples
            .iter()
            .enumerate()
            .try_for_each(|(k, sample)| bars.draw(sample, (k, samples.len()), COLOURS[k].mix(0.85)))
    }
}

/// Lines through the least and the greatest draw of each stretch, broken where a stretch has no finite draw.
fn envelope(draws: &[f64], stretch: usize) -> Vec<Vec<Point>> {
    let (mut lines, mut line) = (vec![], vec![]);
    for (k, part) in draws.chunks(stretch).enumerate() {
        let points = part.iter().zip(k * stretch..).filter(|(y, _)| y.is_finite()).map(|(&y, x)| (x as f64, y));
        let by_value = |a: &Point, b: &Point| a.1.total_cmp(&b.1);
        match points.clone().min_by(by_value).zip(points.max_by(by_value)) {
            Some((least, greatest)) if least == greatest => line.push(least),
            Some((least, greatest)) if least.0 < greatest.0 => line.extend([least, greatest]),
            Some((least, greatest)) => line.extend([greatest, least]),
            None => lines.push(std::mem::take(&mut line)),
        }
    }
    lines.push(line);
    lines
}
