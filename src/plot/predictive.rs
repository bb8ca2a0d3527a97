//! Observed values against those that a model predicts.

use ndarray::{ArrayBase, Data, Dimension};
use plotters::style::Color;

use super::canvas::{Canvas, Side, Svg, BLUE, HEADING, INK, ORANGE, WIDTH};
use super::distribution::{curve_panel, Bars, MAX_BARS};
use super::forest::intervals;
use super::sample::{left_out, Sample};
use super::scale::Scale;
use crate::{Error, ErrorKind, Result};

const SIZE: (f64, f64) = (WIDTH, 320.0);
/// How many replicates get a curve.
const MAX_CURVES: usize = 50;
/// How many observations get an interval.
const MAX_INTERVALS: usize = 300;

/// The distribution of the observed values over those of up to 50 data sets that the model made.
///
/// `replicated` holds prior or posterior predictive draws of the site called `name`, shaped `[chain, draw, ...]`.
/// Its last axes hold the values of `observed`, row-major. An observed NaN is missing, and that entry is
/// left out of every replicate too. If there are 30 different values or fewer, the picture has the observed share of each
/// as a bar, with the median and the 50% and 90% intervals of the replicated shares.
///
/// # Errors
/// [`ErrorKind::Shape`] if the shapes do not fit, and [`ErrorKind::Data`] if either array has no finite value.
pub fn predictive_check(
    name: &str,
    observed: &[f64],
    replicated: &ArrayBase<impl Data<Elem = f64>, impl Dimension>,
) -> Result<Svg> {
    Check::new(name, observed, replicated.shape(), replicated.iter().copied().collect())?.distributions()
}

/// Each observed value, in order, over the central 50% and 90% intervals of its predictions.
///
/// The arguments are those of [`predictive_check`]. Of more than 300 observations, 300 evenly spaced ones are drawn. The
/// count of those inside their 90% interval is over all of them.
///
/// # Errors
/// As for [`predictive_check`].
pub fn predictive_intervals(
    name: &str,
    observed: &[f64],
    replicated: &ArrayBase<impl Data<Elem = f64>, impl Dimension>,
) -> Result<Svg> {
    Check::new(name, observed, replicated.shape(), replicated.iter().copied().collect())?.intervals()
}

struct Check<'a> {
    name: &'a str,
    observed: &'a [f64],
    /// One data set after another.
    replicated: Vec<f64>,
}

impl<'a> Check<'a> {
    fn new(name: &'a str, observed: &'a [f64], shape: &[usize], replicated: Vec<f64>) -> Result<Check<'a>> {
        let fail = |kind, message: String| Err(Error::new(kind, message).for_address(name));
        if !observed.iter().any(|x| x.is_finite()) {
            return fail(ErrorKind::Data, "no observed value is finite".to_owned());
        }
        if shape.get(2..).is_none_or(|value| value.iter().product::<usize>() != observed.len()) {
            let count = observed.len();
            let message =
                format!("the replicates have shape {shape:?}, and {count} observed values need [chain, draw, {count}]");
            return fail(ErrorKind::Shape, message);
        }
        if !replicated.iter().zip(observed.iter().cycle()).any(|(x, seen)| x.is_finite() && !seen.is_nan()) {
            return fail(ErrorKind::Data, "no replicated value is finite".to_owned());
        }
        Ok(Check { name, observed, replicated })
    }

    /// Up to `limit` data sets, evenly spaced, without the entries that were not observed.
    fn replicates(&self, limit: usize) -> Vec<Sample> {
        let all = self.replicated.chunks_exact(self.observed.len());
        let chosen = all.clone().step_by(all.len().div_ceil(limit));
        chosen
            .map(|set| Sample::new(set.iter().zip(self.observed).filter(|it| !it.1.is_nan()).map(|it| it.0)))
            .collect()
    }

    fn distributions(&self) -> Result<Svg> {
        let (observed, replicates) = (Sample::new(self.observed), self.replicates(MAX_CURVES));
        let pooled = Sample::new(replicates.iter().chain([&observed]).flat_map(|sample| &sample.sorted));
        Svg::draw(&format!("Predictive check of {}", self.name), SIZE, |canvas| {
            if pooled.distinct(MAX_BARS).is_some() {
                let all = self.replicates(usize::MAX);
                let sets = all.iter().chain([&observed]);
                let values = Sample::new(sets.flat_map(|it| it.sorted.chunk_by(|a, b| a == b).map(|tied| &tied[0])));
                if let Some(values) = values.distinct(MAX_BARS) {
                    return self.bars(canvas, &observed, &all, &values);
                }
            }
            self.curves(canvas, &observed, &replicates, &pooled)
        })
    }

    fn curves(&self, canvas: &Canvas, observed: &Sample, replicates: &[Sample], pooled: &Sample) -> Result<()> {
        // Every observation is on the axis: those that the model does not expect are the point of the picture.
        let spans = [pooled.bulk(), observed.ends()].into_iter().flatten();
        let (low, high) = spans.fold((f64::MAX, f64::MIN), |all, own| (all.0.min(own.0), all.1.max(own.1)));
        let axis = Scale::new(low, high).whole(pooled.is_whole());
        let curves: Vec<_> = replicates.iter().chain([observed]).map(|sample| sample.density(&axis)).collect();

        let non_finite =
            replicates.iter().map(|sample| sample.non_finite).sum::<usize>() + self.infinite_observations();
        let remark = left_out(non_finite, pooled.sorted.len() - pooled.count_between(low, high));
        let key = [(INK.into(), "observed".to_owned()), (BLUE.mix(0.4), format!("{} replicates", replicates.len()))];
        let panel = curve_panel(&canvas.headed(self.name, &remark)?.keyed(&key, "")?, axis, &curves)?;
        curves[..replicates.len()].iter().try_for_each(|curve| panel.line(curve, BLUE.mix(0.25), 1.0))?;
        panel.line(&curves[replicates.len()], INK, 2.5)?;
        panel.rug(observed.sorted.iter().copied(), INK)
    }

    fn bars(&self, canvas: &Canvas, observed: &Sample, replicates: &[Sample], values: &[f64]) -> Result<()> {
        let shares = |&value: &f64| {
            let filled = replicates.iter().filter(|sample| !sample.sorted.is_empty());
            intervals(&Sample::new(&filled.map(|sample| sample.share_of(value)).collect::<Vec<_>>()))
        };
        let shares: Vec<[f64; 5]> = values.iter().map(shares).collect();
        let tops = values.iter().zip(&shares).map(|(&value, share)| observed.share_of(value).max(share[4]));

        let non_finite =
            replicates.iter().map(|sample| sample.non_finite).sum::<usize>() + self.infinite_observations();
        let key = [(INK.mix(0.25), "observed share".to_owned()), (BLUE.into(), "replicated, 50% and 90%".to_owned())];
        let body = canvas.headed(self.name, &left_out(non_finite, 0))?.keyed(&key, "")?;
        let bars = Bars::new(&body, values, tops.fold(0.0, f64::max))?;
        bars.draw(observed, (0, 1), key[0].0)?;
        values.iter().zip(shares).try_for_each(|(&x, [q5, q25, median, q75, q95])| {
            bars.panel.line(&[(x, q5), (x, q95)], BLUE.mix(0.6), 2.0)?;
            bars.panel.line(&[(x, q25), (x, q75)], BLUE, 5.0)?;
            bars.panel.dot((x, median), BLUE, 4.0)
        })
    }

    fn infinite_observations(&self) -> usize {
        self.observed.iter().filter(|x| x.is_infinite()).count()
    }

    fn intervals(&self) -> Result<Svg> {
        let (count, mut non_finite, mut rows) = (self.observed.len(), self.infinite_observations(), vec![]);
        for (k, &seen) in self.observed.iter().enumerate().filter(|(_, seen)| seen.is_finite()) {
            let predicted = Sample::new(self.replicated[k..].iter().step_by(count));
            non_finite += predicted.non_finite;
            rows.extend((!predicted.sorted.is_empty()).then(|| (k as f64, seen, intervals(&predicted))));
        }
        let is_inside = |seen: f64, quantiles: &[f64; 5]| (quantiles[0]..=quantiles[4]).contains(&seen);
        let inside = rows.iter().filter(|(_, seen, quantiles)| is_inside(*seen, quantiles)).count();
        let mut remark = format!("{inside} of {} inside their 90% interval", rows.len());
        if rows.len() > MAX_INTERVALS {
            rows = (0..MAX_INTERVALS).map(|k| rows[k * rows.len() / MAX_INTERVALS]).collect();
            remark += &format!("; {MAX_INTERVALS} are shown");
        }
        let values = rows.iter().flat_map(|(_, seen, quantiles)| quantiles.iter().chain([seen]));
        let (low, high) = Sample::new(values).ends().unwrap_or((0.0, 0.0));
        let key =
            [(INK.into(), "observed"), (ORANGE.into(), "outside"), (BLUE.mix(0.55), "50%"), (BLUE.mix(0.25), "90%")]
                .map(|(colour, meaning)| (colour, meaning.to_owned()));

        Svg::draw(&format!("Predictive intervals of {}", self.name), (SIZE.0, SIZE.1 + HEADING), |canvas| {
            let body = canvas.headed(self.name, &left_out(non_finite, 0))?.keyed(&key, &remark)?;
            let indices = Scale::new(-0.7, count as f64 - 0.3).padded(0.005).whole(true);
            let panel = body.panel(indices, Scale::new(low, high).padded(0.04), Side::Numbered)?;
            let width = (0.7 * panel.size().0 / rows.len() as f64).min(14.0);
            for &(x, _, [q5, q25, _, q75, q95]) in &rows {
                panel.line(&[(x, q5), (x, q95)], BLUE.mix(0.25), width)?;
                panel.line(&[(x, q25), (x, q75)], BLUE.mix(0.4), width)?;
            }
            rows.iter().try_for_each(|(x, seen, quantiles)| {
                let colour = if is_inside(*seen, quantiles) { INK } else { ORANGE };
                panel.dot((*x, *seen), colour, (0.5 * width).clamp(2.0, 3.5))
            })
        })
    }
}
