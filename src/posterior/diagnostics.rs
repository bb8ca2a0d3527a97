//! Estimates and convergence diagnostics of one scalar quantity.
//!
//! The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), "Rank-normalization, folding,
//! and localization: an improved R̂ for assessing convergence of MCMC". Each chain is split into halves, which leaves out
//! the middle draw of an odd length. The values are ArviZ's, except that what is undefined is NaN here with its reason,
//! and that no result depends on the scale of the draws.

use std::f64::consts::SQRT_2;
use std::fmt;

use statrs::function::erf::erfc_inv;
use statrs::function::gamma::checked_gamma_ur;

use super::ess::{is_constant, mean, variance, EssEstimator};

/// Each half of a chain needs two draws for its variance.
const MIN_DRAWS: usize = 4;
/// Chains that agree have an R-hat below this, but for chance.
pub(crate) const MAX_R_HAT: f64 = 1.01;

/// Why a diagnostic is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Undefined {
    /// The chains have fewer than 4 draws each. There is no R-hat, ESS or MCSE.
    TooFewDraws,
    /// Some draws are infinite or NaN. There is no R-hat, ESS or MCSE.
    NonFinite,
    /// Every draw of every chain has the same value. There is no R-hat, ESS or MCSE.
    Constant,
    /// The draws differ, but not within any half of any chain. There is no R-hat, ESS or MCSE.
    Stuck,
    /// There is only one chain, and so no R-hat.
    OneChain,
    /// So many draws are tied that there is no tail ESS, or no MCSE of the standard deviation.
    Ties,
    /// The model does not reach the entry in some draws. The estimates are of the others, and there is no R-hat, ESS or
    /// MCSE.
    Absent,
}

impl fmt::Display for Undefined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Undefined::TooFewDraws => write!(f, "too few draws (the minimum is {MIN_DRAWS} a chain)"),
            Undefined::NonFinite => f.write_str("non-finite values among the draws"),
            Undefined::Constant => f.write_str("constant in all draws"),
            Undefined::Stuck => f.write_str("the chains are stuck at different values"),
            Undefined::OneChain => f.write_str("only one chain"),
            Undefined::Ties => f.write_str("too many tied draws"),
            Undefined::Absent => f.write_str("absent from some draws, and estimated from the others"),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Estimates {
    pub mean: f64,
    pub sd: f64,
    pub q5: f64,
    pub median: f64,
    pub q95: f64,
    pub mcse_mean: f64,
    pub mcse_sd: f64,
    pub ess_bulk: f64,
    pub ess_tail: f64,
    pub r_hat: f64,
    /// If R-hat is above [`MAX_R_HAT`], a bound on the chance that chains which agree give one so high.
    pub r_hat_chance: f64,
    pub undefined: Vec<Undefined>,
}

impl Estimates {
    const UNKNOWN: Estimates = Estimates {
        mean: f64::NAN,
        sd: f64::NAN,
        q5: f64::NAN,
        median: f64::NAN,
        q95: f64::NAN,
        mcse_mean: f64::NAN,
        mcse_sd: f64::NAN,
        ess_bulk: f64::NAN,
        ess_tail: f64::NAN,
        r_hat: f64::NAN,
        r_hat_chance: f64::NAN,
        undefined: Vec::new(),
    };

    /// From the draws that are not NaN, which are no longer chains.
    pub(super) fn where_present(draws: &[f64]) -> Estimates {
        let present: Vec<f64> = draws.iter().copied().filter(|x| !x.is_nan()).collect();
        let mut out = if present.is_empty() { Estimates::UNKNOWN } else { Estimates::of_values(&present).0 };
        out.undefined.push(Undefined::Absent);
        out
    }

    /// The estimates that need no order among the draws, of which there is at least one.
    fn of_values(draws: &[f64]) -> (Estimates, Vec<Placed>, Centred) {
        let mut out = Estimates::UNKNOWN;
        let mut sorted: Vec<Placed> = draws.iter().copied().zip(0..).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        if !draws.iter().any(|x| x.is_nan()) {
            [out.q5, out.median, out.q95] = [0.05, 0.5, 0.95].map(|probability| quantile(&sorted, probability));
        }
        let centred = Centred::new(draws);
        out.mean = centred.mean;
        out.sd = centred.unit * variance(&centred.deviations).sqrt();
        (out, sorted, centred)
    }
}

/// A draw's value and its position.
type Placed = (f64, usize);

/// What the quantities of one fit share, since it depends on the number and length of the chains alone.
pub(super) struct Estimator {
    chains: usize,
    length: usize,
    half: usize,
    /// The number S of draws in all the half chains.
    split_size: usize,
    /// Φ⁻¹((r − 3/8) / (S + 1/4)) for the ranks r = 1, 1.5, 2, ..., S. Tied draws share their mean rank.
    normal_scores: Vec<f64>,
    ess: EssEstimator,
}

impl Estimator {
    pub(super) fn new(chains: usize, length: usize) -> Estimator {
        let half = length / 2;
        let split_size = 2 * chains * half;
        let normal_scores = (2..=2 * split_size)
            .map(|twice_rank| (0.5 * twice_rank as f64 - 0.375) / (split_size as f64 + 0.25))
            .map(|probability| -SQRT_2 * erfc_inv(2.0 * probability))
            .collect();
        Estimator { chains, length, half, split_size, normal_scores, ess: EssEstimator::new(half) }
    }

    /// Summarises the draws of one quantity, given chain after chain.
    pub(super) fn estimate(&mut self, draws: &[f64]) -> Estimates {
        if draws.is_empty() {
            return Estimates { undefined: vec![Undefined::TooFewDraws], ..Estimates::UNKNOWN };
        }
        let draws = self.halves_first(draws);
        let (mut out, mut sorted, centred) = Estimates::of_values(&draws);
        if let Some(reason) = self.obstacle(&draws) {
            out.undefined.push(reason);
            return out;
        }

        sorted.retain(|&(_, position)| position < self.split_size);
        let scores = self.rank_normalise(&sorted);
        out.ess_bulk = self.ess.ess(&scores);
        out.ess_tail = self.ess_tail(&draws, out.q5, out.q95);
        out.mcse_mean = out.sd / self.ess.ess(&centred.deviations[..self.split_size]).sqrt();
        out.mcse_sd = centred.unit * self.mcse_sd(&centred.deviations);
        if self.chains > 1 {
            let folded = self.rank_normalise(&fold(sorted));
            // `max` passes over the NaN that folding gives when all draws are equally far from the median.
            out.r_hat = self.r_hat(&scores).max(self.r_hat(&folded));
            if out.r_hat > MAX_R_HAT {
                out.r_hat_chance = 2.0 * self.chance_of_means(&scores).min(self.chance_of_means(&folded));
            }
        } else {
            out.undefined.push(Undefined::OneChain);
        }
        if [out.ess_tail, out.mcse_mean, out.mcse_sd].iter().any(|x| x.is_nan()) {
            out.undefined.push(Undefined::Ties);
        }
        out
    }

    /// The half chains end to end, then the middle draws that splitting leaves out.
    fn halves_first(&self, draws: &[f64]) -> Vec<f64> {
        let middle = self.half..self.length - self.half;
        let mut reordered = Vec::with_capacity(draws.len());
        for chain in draws.chunks_exact(self.length) {
            reordered.extend_from_slice(&chain[..middle.start]);
            reordered.extend_from_slice(&chain[middle.end..]);
        }
        draws.chunks_exact(self.length).for_each(|chain| reordered.extend_from_slice(&chain[middle.clone()]));
        reordered
    }

    /// The reason, if any, that leaves every diagnostic undefined.
    fn obstacle(&self, draws: &[f64]) -> Option<Undefined> {
        if self.length < MIN_DRAWS {
            Some(Undefined::TooFewDraws)
        } else if !draws.iter().all(|x| x.is_finite()) {
            Some(Undefined::NonFinite)
        } else if is_constant(draws) {
            Some(Undefined::Constant)
        } else if draws[..self.split_size].chunks_exact(self.half).all(is_constant) {
            Some(Undefined::Stuck)
        } else {
            None
        }
    }

    /// The normal score of each draw's rank, by position.
    fn rank_normalise(&self, sorted: &[Placed]) -> Vec<f64> {
        let mut scores = vec![0.0; sorted.len()];
        let mut below = 0;
        for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
            let score = self.normal_scores[2 * below + tied.len() - 1];
            tied.iter().for_each(|&(_, position)| scores[position] = score);
            below += tied.len();
        }
        scores
    }

    /// R̂² = (n − 1)/n + Var(means of the half chains) / mean(variances within them).
    fn r_hat(&self, draws: &[f64]) -> f64 {
        if is_constant(draws) {
            return f64::NAN;
        }
        let (means, variances): (Vec<f64>, Vec<f64>) =
            draws.chunks_exact(self.half).map(|half| (mean(half), variance(half))).unzip();
        let n = self.half as f64;
        ((n - 1.0) / n + variance(&means) / mean(&variances)).sqrt()
    }

    /// The chance that m half chains of one distribution have means this far apart. Each mean has the variance W·m/ESS, so
    /// (m − 1)·Var(means) over that is χ² with m − 1 degrees of freedom. The ESS is of the deviations within the halves,
    /// since the usual one falls as the means part, and would excuse them.
    fn chance_of_means(&mut self, draws: &[f64]) -> f64 {
        let means: Vec<f64> = draws.chunks_exact(self.half).map(mean).collect();
        let within: Vec<f64> = draws.iter().enumerate().map(|(at, x)| x - means[at / self.half]).collect();
        let halves = means.len() as f64;
        let statistic = (halves - 1.0) * variance(&means) * self.ess.ess(&within) / (halves * variance(&within));
        // The incomplete gamma function refuses 0, which means that agree exactly give.
        checked_gamma_ur(0.5 * (halves - 1.0), 0.5 * statistic).unwrap_or(1.0)
    }

    /// The lesser ESS of the indicators of x ≤ q5 and of x ≤ q95.
    fn ess_tail(&mut self, draws: &[f64], q5: f64, q95: f64) -> f64 {
        let [lower, upper] = [q5, q95].map(|bound| {
            let indicators: Vec<f64> = draws[..self.split_size].iter().map(|&x| f64::from(x <= bound)).collect();
            self.ess.ess(&indicators)
        });
        let least = lower.min(upper);
        // A discrete quantity may have no draw above q95. Like ArviZ, count that tail as S draws and judge by the other.
        if lower.is_nan() != upper.is_nan() {
            least.min(self.split_size as f64)
        } else {
            least
        }
    }

    /// By the delta method, Var(sd) = Var(mean of d²) / (4·mean of d²) for the deviations d.
    fn mcse_sd(&mut self, deviations: &[f64]) -> f64 {
        let squares: Vec<f64> = deviations.iter().map(|d| d * d).collect();
        let size = squares.len() as f64;
        let spread = variance(&squares) * (size - 1.0) / size;
        (spread / self.ess.ess(&squares[..self.split_size]) / (4.0 * mean(&squares))).sqrt()
    }
}

/// Draws as deviations from their mean, in a unit that keeps fourth powers from overflowing or underflowing.
struct Centred {
    mean: f64,
    /// A power of two, so that dividing by it is exact.
    unit: f64,
    deviations: Vec<f64>,
}

impl Centred {
    fn new(draws: &[f64]) -> Centred {
        let largest = draws.iter().fold(0.0_f64, |largest, x| largest.max(x.abs()));
        let unit = libm::scalbn(1.0, libm::ilogb(largest).clamp(f64::MIN_EXP, f64::MAX_EXP - 1));
        let mut deviations: Vec<f64> = draws.iter().map(|x| x / unit).collect();
        let rough = mean(&deviations);
        deviations.iter_mut().for_each(|d| *d -= rough);
        // The second pass recovers what the first sum rounded away, which matters when the sd is tiny beside the mean.
        let correction = if rough.is_finite() { mean(&deviations) } else { 0.0 };
        deviations.iter_mut().for_each(|d| *d -= correction);
        Centred { mean: unit * (rough + correction), unit, deviations }
    }
}

/// Linear interpolation between order statistics: Hyndman and Fan's type 7, the default of NumPy and R.
fn quantile(sorted: &[Placed], probability: f64) -> f64 {
    let position = (sorted.len() - 1) as f64 * probability;
    let (low, high) = (sorted[position.floor() as usize].0, sorted[position.ceil() as usize].0);
    let weight = position.fract();
    if low == high {
        low
    } else if (high - low).is_finite() {
        low + weight * (high - low)
    } else {
        (1.0 - weight) * low + weight * high
    }
}

/// Replaces an even number of sorted draws by their distances from the median, sorted.
fn fold(mut sorted: Vec<Placed>) -> Vec<Placed> {
    let middle = sorted.len() / 2;
    let median = sorted[middle - 1].0.midpoint(sorted[middle].0);
    sorted.iter_mut().for_each(|(x, _)| *x = (*x - median).abs());
    // This leaves two ascending runs, which the stable sort merges in linear time.
    sorted[..middle].reverse();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::posterior::testing::normals;

    fn estimate(chains: usize, length: usize, mut value: impl FnMut(usize, usize) -> f64) -> Estimates {
        let draws: Vec<f64> = (0..chains * length).map(|i| value(i / length, i % length)).collect();
        Estimator::new(chains, length).estimate(&draws)
    }

    fn diagnostics(e: &Estimates) -> [f64; 5] {
        [e.mcse_mean, e.mcse_sd, e.ess_bulk, e.ess_tail, e.r_hat]
    }

    #[track_caller]
    fn assert_all_undefined(e: &Estimates, reason: Undefined) {
        assert!(e.undefined == [reason] && diagnostics(e).iter().all(|x| x.is_nan()), "{e:?}");
    }

    #[test]
    fn agrees_with_arviz() {
        let fixture: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/fixtures/diagnostics.json")).unwrap();
        let cases = fixture["cases"].as_array().unwrap();
        assert!(cases.len() > 10);
        for case in cases {
            let draws: Vec<Vec<f64>> = serde_json::from_value(case["draws"].clone()).unwrap();
            let e = estimate(draws.len(), draws[0].len(), |chain, draw| draws[chain][draw]);
            let names = ["mean", "sd", "q5", "median", "q95", "mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "r_hat"];
            let values = [[e.mean, e.sd, e.q5, e.median, e.q95], diagnostics(&e)].concat();
            for (name, ours) in names.into_iter().zip(values) {
                let theirs = case["expected"].get(name).unwrap().as_f64();
                let agrees = theirs.map_or(ours.is_nan(), |theirs| (ours - theirs).abs() <= 1e-9 * theirs.abs());
                assert!(agrees, "{}, {name}: {ours} against {theirs:?}", case["name"]);
            }
        }
    }

    #[test]
    fn a_constant_has_its_exact_value_and_no_diagnostics() {
        for value in [2.5, 0.1, 0.0, -1e-320, f64::MAX] {
            let e = estimate(4, 100, |_, _| value);
            assert_all_undefined(&e, Undefined::Constant);
            assert_eq!([e.mean, e.sd, e.q5, e.median, e.q95], [value, 0.0, value, value, value]);
        }
    }

    #[test]
    fn four_draws_are_the_minimum() {
        let mut normal = normals(1);
        for length in 0..4 {
            assert_all_undefined(&estimate(4, length, |_, _| normal()), Undefined::TooFewDraws);
        }
        assert_all_undefined(&estimate(0, 0, |_, _| 0.0), Undefined::TooFewDraws);
        let single = estimate(1, 1, |_, _| 3.0);
        assert!(single.mean == 3.0 && single.q95 == 3.0 && single.sd.is_nan());
        assert!(diagnostics(&estimate(4, 4, |_, _| normal())).iter().all(|&x| x > 0.0));
    }

    #[test]
    fn stuck_chains_never_look_healthy() {
        assert_all_undefined(&estimate(4, 100, |chain, _| 0.1 * chain as f64), Undefined::Stuck);
        let mut normal = normals(2);
        let one_stuck_at_the_median = estimate(4, 100, |chain, _| if chain == 0 { 0.0 } else { normal() });
        assert!(one_stuck_at_the_median.r_hat > 1.2, "{one_stuck_at_the_median:?}");
    }

    #[test]
    fn non_finite_draws_leave_no_diagnostics() {
        let with = |bad: f64| estimate(1, 101, |_, draw| if draw == 100 { bad } else { draw as f64 });
        let (infinite, nan) = (with(f64::INFINITY), with(f64::NAN));
        assert_all_undefined(&infinite, Undefined::NonFinite);
        assert_all_undefined(&nan, Undefined::NonFinite);
        assert_eq!((infinite.mean, infinite.median), (f64::INFINITY, 50.0));
        assert!(infinite.sd.is_nan() && nan.mean.is_nan() && nan.median.is_nan());
    }

    #[test]
    fn one_chain_and_ties_leave_the_other_diagnostics() {
        let e = estimate(1, 100, |_, draw| f64::from(draw != 17));
        assert_eq!(e.undefined, [Undefined::OneChain, Undefined::Ties]);
        assert!(e.r_hat.is_nan() && e.ess_tail.is_nan() && e.ess_bulk > 0.0 && e.mcse_mean > 0.0, "{e:?}");
    }

    #[test]
    fn results_do_not_depend_on_scale_or_offset() {
        // Multiples of 2⁻¹⁰ stay exact under each of these maps.
        let mapped = |scale: f64, offset: f64| {
            let mut normal = normals(3);
            estimate(4, 100, |_, _| (1024.0 * normal()).round() / 1024.0 * scale + offset)
        };
        let plain = mapped(1.0, 0.0);
        for (scale, offset) in [(2f64.powi(1020), 0.0), (2f64.powi(-1000), 0.0), (1.0, 2f64.powi(40))] {
            let e = mapped(scale, offset);
            let ours = [e.sd / scale, e.mcse_mean / scale, e.mcse_sd / scale, e.ess_bulk, e.ess_tail, e.r_hat];
            let expected = [plain.sd, plain.mcse_mean, plain.mcse_sd, plain.ess_bulk, plain.ess_tail, plain.r_hat];
            assert!(ours.iter().zip(expected).all(|(a, b)| (a / b - 1.0).abs() < 1e-12), "{e:?} against {plain:?}");
        }
    }

    #[test]
    fn every_diagnostic_is_positive_or_has_a_reason() {
        let pool = [0.0, -0.0, 1.0, -1.0, 0.1, 5e-324, 1e-200, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
        let mut normal = normals(4);
        let mut pick = |count: usize| (1e6 * normal().abs()) as usize % count;
        for _ in 0..3000 {
            let values: Vec<f64> = (0..1 + pick(4)).map(|_| pool[pick(pool.len())]).collect();
            let e = estimate(1 + pick(3), pick(14), |_, _| values[pick(values.len())]);
            assert_eq!(diagnostics(&e).iter().any(|x| x.is_nan()), !e.undefined.is_empty(), "{values:?}: {e:?}");
            assert!(diagnostics(&e).iter().all(|&x| x.is_nan() || x >= 0.0), "{values:?}: {e:?}");
        }
    }
}
