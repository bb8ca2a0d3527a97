//! Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry 2024). The constants are ArviZ's.

/// With fewer, the tail has no first quartile above its least value.
pub(super) const MIN_DRAWS: usize = 30;
const MIN_TAIL: usize = 6;
/// Log ratios that are this close together differ by rounding, and have no shape.
const LEVEL: f64 = 1e-6;

/// The greatest Pareto k at which so many draws give a reliable estimate.
pub(super) fn max_reliable_k(draws: usize) -> f64 {
    (1.0 - (draws as f64).log10().recip()).min(0.7)
}

pub(super) fn log_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    largest + terms.map(|term| (term - largest).exp()).sum::<f64>().ln()
}

/// Turns at least [`MIN_DRAWS`] finite log ratios into normalised log weights, in which the largest are replaced by the
/// quantiles of a generalised Pareto distribution. Gives its shape k: −∞ if the largest ratios are all equal, and +∞ if
/// no distribution fits them, as when a few outweigh the rest past the range of floats.
pub(super) fn smooth(ratios: &mut [f64], relative_ess: f64) -> f64 {
    let count = ratios.len() as f64;
    let largest = ratios.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    ratios.iter_mut().for_each(|ratio| *ratio -= largest);

    let len = (((count / 5.0).min(3.0 * (count / relative_ess).sqrt())) as usize).max(MIN_TAIL);
    let mut order: Vec<(f64, usize)> = ratios.iter().copied().zip(0..).collect();
    let (_, &mut (cutoff, _), tail) = order.select_nth_unstable_by(ratios.len() - len - 1, |a, b| a.0.total_cmp(&b.0));
    tail.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let cutoff = cutoff.exp();
    let excesses: Vec<f64> = tail.iter().map(|(ratio, _)| ratio.exp() - cutoff).collect();

    let shape = match fit_pareto(&excesses) {
        _ if tail[0].0 > -LEVEL => f64::NEG_INFINITY,
        None => f64::INFINITY,
        Some((shape, scale)) => {
            for (rank, &(_, draw)) in tail.iter().enumerate() {
                let exponential = -(-(rank as f64 + 0.5) / len as f64).ln_1p();
                let quantile = if shape == 0.0 { exponential } else { (shape * exponential).exp_m1() / shape };
                ratios[draw] = (cutoff + scale * quantile).ln().min(0.0);
            }
            shape
        }
    };
    let total = log_sum_exp(ratios.iter().copied());
    ratios.iter_mut().for_each(|ratio| *ratio -= total);
    shape
}

/// The shape and the scale for ascending values, by Zhang and Stephens (2009): the posterior mean of θ = −k/σ over a grid,
/// under the profile likelihood. The shape is then drawn towards ½ by a prior worth ten values.
fn fit_pareto(values: &[f64]) -> Option<(f64, f64)> {
    let (n, quartile, largest) = (values.len() as f64, values[(values.len() - 2) / 4], values[values.len() - 1]);
    if quartile <= values[0] {
        return None;
    }
    let shape_at = |theta: f64| values.iter().map(|x| (-theta * x).ln_1p()).sum::<f64>() / n;
    let points = 30 + values.len().isqrt();
    let grid = (0..points).map(|j| {
        let theta = largest.recip() + (1.0 - (points as f64 / (j as f64 + 0.5)).sqrt()) / (3.0 * quartile);
        let shape = shape_at(theta);
        (theta, n * ((-theta / shape).ln() - shape - 1.0))
    });
    let grid: Vec<(f64, f64)> = grid.collect();
    let total = log_sum_exp(grid.iter().map(|point| point.1));
    let theta: f64 = grid.iter().map(|(theta, profile)| theta * (profile - total).exp()).sum();
    let shape = shape_at(theta);
    Some(((n * shape + 5.0) / (n + 10.0), -shape / theta)).filter(|(shape, scale)| shape.is_finite() && *scale > 0.0)
}
