//! Intervals of many quantities on one axis.

use plotters::style::{Color, WHITE};
use unicode_width::UnicodeWidthStr;

use super::canvas::{shortened, HPos, Side, Svg, BLUE, GREY, HEADING, INK, LETTER_WIDTH, WIDTH};
use super::quantity::{names, Quantity};
use super::sample::{left_out, Sample};
use super::scale::Scale;
use crate::{Fit, Result};

const MAX_QUANTITIES: usize = 500;
const ROW_HEIGHT: f64 = 19.0;

/// The median and the central 50% and 90% intervals of up to 500 quantities, over all chains and on one axis.
///
/// # Errors
/// See [the module](super#errors).
pub fn forest(fit: &Fit, addresses: &[impl AsRef<str>]) -> Result<Svg> {
    draw(&Quantity::all_at(fit, addresses, MAX_QUANTITIES, "a forest plot")?, 0, WIDTH)
}

/// The 5%, 25%, 50%, 75% and 95% quantiles.
pub(super) fn intervals(sample: &Sample) -> [f64; 5] {
    [0.05, 0.25, 0.5, 0.75, 0.95].map(|probability| sample.quantile(probability))
}

/// A row in the middle stands for the `skipped` quantities, if there are any.
pub(super) fn draw(quantities: &[Quantity], skipped: usize, width: f64) -> Result<Svg> {
    let rows: Vec<[f64; 5]> = quantities.iter().map(|quantity| intervals(&quantity.pooled)).collect();
    let (low, high) = Sample::new(rows.iter().flatten()).ends().unwrap_or((0.0, 0.0));
    let longest = quantities.iter().map(|quantity| quantity.name.width()).fold(10, usize::max);
    let margin = (LETTER_WIDTH * longest as f64).min(0.4 * width);
    let is_partial = quantities.iter().any(|quantity| quantity.pooled.non_finite > 0);
    let (count, remarks) = ((rows.len() + usize::from(skipped > 0)) as f64, if is_partial { 110.0 } else { 0.0 });

    let key = [(BLUE.mix(0.45), "90%".to_owned()), (BLUE.mix(1.0), "50%".to_owned())];
    let height = HEADING + 31.0 + ROW_HEIGHT * count;
    Svg::draw(&format!("Intervals of {}", names(quantities)), (width, height), |canvas| {
        let body =
            canvas.keyed(&key, "")?.part((margin + 4.0, 0.0), (width - margin - 4.0 - remarks, height - HEADING));
        let panel = body.panel(Scale::new(low, high).padded(0.03), Scale::new(0.0, count), Side::Bare)?;
        if low < 0.0 && high > 0.0 {
            panel.line(&[(0.0, 0.0), (0.0, count)], GREY.mix(0.7), 1.0)?;
        }
        if skipped > 0 {
            canvas.text(
                &format!("… {skipped} more"),
                (margin + 8.0, panel.depth_of(0.5 * count)),
                HPos::Right,
                GREY,
            )?;
        }
        for (k, (quantity, &[q5, q25, median, q75, q95])) in quantities.iter().zip(&rows).enumerate() {
            let y = count - 0.5 - (k + usize::from(skipped > 0 && 2 * k >= rows.len())) as f64;
            canvas.text(&shortened(&quantity.name, margin), (margin + 8.0, panel.depth_of(y)), HPos::Right, INK)?;
            if quantity.pooled.non_finite > 0 {
                let remark = left_out(quantity.pooled.non_finite, 0);
                canvas.text(&remark, (width - 12.0, panel.depth_of(y)), HPos::Right, GREY)?;
            }
            if !median.is_nan() {
                panel.line(&[(q5, y), (q95, y)], key[0].0, 2.5)?;
                panel.line(&[(q25, y), (q75, y)], BLUE, 5.0)?;
                panel.dot((median, y), INK, 4.0)?;
                panel.dot((median, y), WHITE, 2.75)?;
            }
        }
        Ok(())
    })
}
