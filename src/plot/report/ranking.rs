//! Which quantities a reader should see first.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::posterior::address_of;
use crate::{Row, Summary, Undefined};

/// How many quantities of each piece of advice go to the front. Its sentences name as many.
pub(super) const NAMED: usize = 3;

/// The rows that the advice names, and then the rest from the least trustworthy to the most.
pub(super) fn worst_first(summary: &Summary) -> Vec<&Row> {
    let mut named = FxHashMap::default();
    for name in summary.advice().iter().flat_map(|advice| advice.quantities().iter().take(NAMED)) {
        let next = named.len();
        named.entry(name.as_str()).or_insert(next);
    }
    let key = |row| (named.get(Row::name(row)).copied().unwrap_or(usize::MAX), doubt(row), row);
    let mut rows: Vec<_> = summary.rows().iter().map(key).collect();
    rows.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    rows.into_iter().map(|(_, _, row)| row).collect()
}

/// How far the worst diagnostic is towards its usual limit, which counts as 1: an R-hat of 1.01, or an ESS of 400.
fn doubt(row: &Row) -> f64 {
    if row.why_undefined().iter().any(|reason| matches!(reason, Undefined::NonFinite | Undefined::Stuck)) {
        return f64::INFINITY;
    }
    // `max` passes over NaN, so a constant comes last.
    [(row.r_hat() - 1.0) / 0.01, 400.0 / row.ess_bulk(), 400.0 / row.ess_tail()].into_iter().fold(0.0, f64::max)
}

/// Up to `count` of the ranked rows, in that order. Half are the very worst. The others are the worst of addresses that
/// have none yet, so that one large array does not crowd out the rest of the model.
pub(super) fn leading<'a>(ranked: &[&'a Row], count: usize) -> Vec<&'a Row> {
    let mut seen = FxHashSet::default();
    let mut order: Vec<(bool, usize)> =
        ranked.iter().enumerate().map(|(k, row)| (!seen.insert(address_of(row.name())) && k >= count / 2, k)).collect();
    order.sort_unstable();
    order.truncate(count);
    order.sort_unstable_by_key(|&(_, k)| k);
    order.into_iter().map(|(_, k)| ranked[k]).collect()
}
