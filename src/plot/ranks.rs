//! Where each chain's draws rank among those of all chains (Vehtari et al. 2021, section 4.5).

use super::quantity::Quantity;

/// For each chain, a histogram of its ranks, scaled so that chains that agree have 1 in every bin.
///
/// Tied draws are spread evenly over the ranks that they share. Their mean rank would give a discrete quantity spikes
/// even when the chains agree.
pub(super) fn histograms(quantity: &Quantity) -> Vec<Vec<f64>> {
    let sorted = &quantity.pooled.sorted;
    let bins = (quantity.length / 10).clamp(2, 20);
    let per_rank = bins as f64 / sorted.len() as f64;
    let per_draw = per_rank * quantity.chains().len() as f64;
    let histogram = |chain: &[f64]| {
        let mut heights = vec![0.0; bins];
        for &draw in chain.iter().filter(|draw| draw.is_finite()) {
            let from = per_rank * sorted.partition_point(|&x| x < draw) as f64;
            let to = per_rank * sorted.partition_point(|&x| x <= draw) as f64;
            for (bin, height) in heights.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize) {
                *height += per_draw * (to.min(bin as f64 + 1.0) - from.max(bin as f64)) / (to - from);
            }
        }
        heights
    };
    quantity.chains().map(histogram).collect()
}

/// The `limit` chains whose ranks are furthest from uniform, in their own order.
pub(super) fn least_typical(quantities: &[Quantity], chains: usize, limit: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..chains).collect();
    if chains > limit {
        let mut distances = vec![0.0_f64; chains];
        for (chain, heights) in quantities.iter().flat_map(|quantity| histograms(quantity).into_iter().enumerate()) {
            distances[chain] += heights.iter().map(|height| (height - 1.0).powi(2)).sum::<f64>();
        }
        order.sort_by(|&a, &b| distances[b].total_cmp(&distances[a]));
        order.truncate(limit);
        order.sort_unstable();
    }
    order
}
