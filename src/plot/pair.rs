//! Scatter plots of quantities against each other.

use plotters::style::Color;

use super::canvas::{shortened, Canvas, HPos, Side, Svg, BLUE, HEADING, INK, RED, WIDTH};
use super::quantity::{divergent, names, Quantity, NO_FINITE_DRAWS};
use super::sample::left_out;
use super::scale::Scale;
use crate::{Error, ErrorKind, Fit, Result};

const MAX_QUANTITIES: usize = 6;
/// How many of the draws that did not diverge a panel shows.
const MAX_DOTS: usize = 1000;

/// The draws of each pair among 2 to 6 quantities, with divergences in red.
///
/// Every divergent draw is marked, and about 1,000 of the others, evenly spaced. A positive quantity with a long upper
/// tail gets a logarithmic axis, on which the neck of a funnel can be seen.
///
/// # Errors
/// See [the module](super#errors).
pub fn pair(fit: &Fit, addresses: &[impl AsRef<str>]) -> Result<Svg> {
    let quantities = Quantity::all_at(fit, addresses, MAX_QUANTITIES, "a pair plot")?;
    if let [only] = &quantities[..] {
        return Err(Error::new(ErrorKind::Data, "a pair plot needs a second quantity").for_address(&only.name));
    }
    // The lower triangle of a matrix.
    let cells = (1..quantities.len()).flat_map(|y| (0..y).map(move |x| Cell { x, y, column: x, row: y - 1 }));
    draw(fit, &quantities, &cells.collect::<Vec<_>>())
}

/// The first of two or more quantities against each of the others, in one row.
pub(super) fn against_first(fit: &Fit, quantities: &[Quantity]) -> Result<Svg> {
    let cells = (1..quantities.len()).map(|x| Cell { x, y: 0, column: x - 1, row: 0 });
    draw(fit, quantities, &cells.collect::<Vec<_>>())
}

/// The quantities on the axes of a panel, and its place.
struct Cell {
    x: usize,
    y: usize,
    column: usize,
    row: usize,
}

fn draw(fit: &Fit, quantities: &[Quantity], cells: &[Cell]) -> Result<Svg> {
    let divergent = divergent(fit)?;
    let count = divergent.iter().filter(|&&diverged| diverged).count();
    let mut key = vec![(BLUE.mix(0.5), "draws".to_owned())];
    key.extend((count > 0).then(|| (RED.mix(1.0), format!("{count} divergent"))));
    let remark = match fit.divergences().saturating_sub(count) {
        0 => String::new(),
        dropped => format!("{dropped} more divergences are not among the draws"),
    };
    let (columns, rows) = cells.last().map_or((1.0, 1.0), |last| (last.column as f64 + 1.0, last.row as f64 + 1.0));
    let width = (WIDTH / columns).min(560.0);
    let height = (0.7 * width).max(170.0) + 66.0;
    Svg::draw(&format!("Pairs of {}", names(quantities)), (width * columns, HEADING + height * rows), |canvas| {
        let canvas = canvas.keyed(&key, &remark)?;
        cells.iter().try_for_each(|cell| {
            let part = canvas.part((width * cell.column as f64, height * cell.row as f64), (width, height));
            scatter(&part, &quantities[cell.x], &quantities[cell.y], &divergent)
        })
    })
}

fn scatter(canvas: &Canvas, x: &Quantity, y: &Quantity, divergent: &[bool]) -> Result<()> {
    let points = x.draws.iter().zip(&y.draws).zip(divergent).map(|((&x, &y), &diverged)| ((x, y), diverged));
    let points: Vec<_> = points.filter(|((x, y), _)| x.is_finite() && y.is_finite()).collect();
    let remark = left_out(divergent.len() - points.len(), 0);
    let (Some((x_axis, x_name)), Some((y_axis, y_name))) = (axis(x), axis(y)) else {
        return canvas.headed(&format!("{}, {}", y.name, x.name), "")?.excuse(NO_FINITE_DRAWS);
    };
    let body = canvas.headed(&y_name, &remark)?;
    let (width, height) = body.size();
    body.text(&shortened(&x_name, width - 60.0), (0.5 * width + 14.0, height - 14.0), HPos::Center, INK)?;
    let panel = body.part((0.0, 0.0), (width, height - 18.0)).panel(x_axis, y_axis, Side::Numbered)?;
    let those = |diverged: bool| points.iter().filter(move |point| point.1 == diverged).map(|point| point.0);
    panel.dots(those(false).step_by(points.len().div_ceil(MAX_DOTS).max(1)), BLUE.mix(0.35), 1.75)?;
    panel.dots(those(true), RED.mix(0.85), 2.25)
}

/// A quantity's axis and its title, if it has a finite draw.
fn axis(quantity: &Quantity) -> Option<(Scale, String)> {
    let (low, high) = quantity.pooled.ends()?;
    let [q5, median, q95] = [0.05, 0.5, 0.95].map(|probability| quantity.pooled.quantile(probability));
    let is_whole = quantity.pooled.is_whole();
    Some(if low > 0.0 && high > 10.0 * low && q95 - median > 1.5 * (median - q5) {
        (Scale::logarithmic(low, high).padded(0.04), format!("{} (log scale)", quantity.name))
    } else {
        (Scale::new(low, high).padded(0.04).whole(is_whole), quantity.name.clone())
    })
}
