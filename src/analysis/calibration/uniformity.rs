//! An exact test that ranks are uniform, by simultaneous bands around their ECDF (Säilynoja, Bürkner and Vehtari 2022).
//!
//! Of n uniform ranks in K bins, the number below edge i is Binomial(n, i/K). The statistic is the least tail probability
//! of that number, on either side of any edge, and its p-value is the chance that uniform ranks give one as small.

use std::ops::Range;

/// Tails that mirror each other are equal, but for this much rounding.
const ROUNDING: f64 = 1e-9;
/// A bin's counts are left out once they are this much rarer than the tail in question.
const NEGLIGIBLE: f64 = 1e-16;

pub(super) struct Uniformity {
    count: usize,
    ln_factorials: Vec<f64>,
    /// For each inner edge and each number of ranks below it, the lesser of its two tails.
    tails: Vec<Vec<f64>>,
}

impl Uniformity {
    /// For `count` ranks, at least one, in two or more bins.
    pub(super) fn new(count: usize, bins: usize) -> Uniformity {
        let ln_factorials: Vec<f64> = (0..=count).map(|k| libm::lgamma(k as f64 + 1.0)).collect();
        let tails_at = |edge: usize| {
            let [ln_below, ln_above] = [edge, bins - edge].map(|part| (part as f64 / bins as f64).ln());
            let mass = |k: usize| {
                let ln_ways = ln_factorials[count] - ln_factorials[k] - ln_factorials[count - k];
                (ln_ways + k as f64 * ln_below + (count - k) as f64 * ln_above).exp()
            };
            let (masses, mut tails, mut lower, mut upper) =
                ((0..=count).map(mass).collect::<Vec<_>>(), vec![], 0.0, 0.0);
            for mass in &masses {
                lower += mass;
                tails.push(lower);
            }
            for (tail, mass) in tails.iter_mut().zip(&masses).rev() {
                upper += mass;
                *tail = f64::min(*tail, upper);
            }
            tails
        };
        Uniformity { count, tails: (1..bins).map(tails_at).collect(), ln_factorials }
    }

    /// The statistic, from the number of ranks in each bin.
    pub(super) fn least_tail(&self, histogram: &[usize]) -> f64 {
        let (mut below, mut least) = (0, 1.0_f64);
        for (tails, own) in self.tails.iter().zip(histogram) {
            below += own;
            least = least.min(tails[below]);
        }
        least
    }

    /// The chance that uniform ranks have a tail of at most `tail`.
    ///
    /// The bins hold independent Poisson counts, given that their total is n. So each edge is one convolution of the paths
    /// that are still inside the band. Summing those that leave it keeps the digits of a small result.
    pub(super) fn chance(&self, tail: f64) -> f64 {
        let (n, bins) = (self.count, self.tails.len() + 1);
        let rate = n as f64 / bins as f64;
        let poisson = |k: usize, mean: f64| (k as f64 * mean.ln() - mean - self.ln_factorials[k]).exp();
        let counts = (0..=n).take_while(|&k| k as f64 <= rate || poisson(k, rate) > NEGLIGIBLE * tail);
        let steps: Vec<f64> = counts.map(|k| poisson(k, rate)).collect();
        let (mut inside, mut first, mut escaped) = (vec![1.0], 0, 0.0);
        for (band, bins_left) in self.band(tail).into_iter().zip((1..bins).rev()) {
            let mut next = vec![0.0; (inside.len() + steps.len() - 1).min(n + 1 - first)];
            for (k, mass) in inside.iter().enumerate() {
                next[k..].iter_mut().zip(&steps).for_each(|(sum, step)| *sum += mass * step);
            }
            let outside = next.iter().zip(first..).filter(|(_, below)| !band.contains(below));
            escaped += outside.map(|(mass, below)| mass * poisson(n - below, rate * bins_left as f64)).sum::<f64>();
            let kept = band.start.max(first)..band.end.min(first + next.len());
            if kept.is_empty() {
                break;
            }
            (inside, first) = (next[kept.start - first..kept.end - first].to_vec(), kept.start);
        }
        (escaped / poisson(n, n as f64)).min(1.0)
    }

    /// For each inner edge, the numbers below it whose tails exceed `tail`.
    fn band(&self, tail: f64) -> Vec<Range<usize>> {
        let is_inside = |own: &f64| *own > tail * (1.0 + ROUNDING);
        let ends = |tails: &Vec<f64>| Some(tails.iter().position(is_inside)?..tails.iter().rposition(is_inside)? + 1);
        self.tails.iter().map(|tails| ends(tails).unwrap_or(0..0)).collect()
    }

    /// The band that ranks leave just when their p-value is at most `level`.
    pub(super) fn band_at(&self, level: f64) -> Vec<Range<usize>> {
        let mut tails = self.tails.concat();
        tails.sort_unstable_by(f64::total_cmp);
        let rejected = tails.partition_point(|&tail| self.chance(tail) <= level);
        self.band(rejected.checked_sub(1).map_or(0.0, |last| tails[last]))
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn p_value(histogram: &[usize]) -> f64 {
        let test = Uniformity::new(histogram.iter().sum(), histogram.len());
        test.chance(test.least_tail(histogram))
    }

    /// With two bins these are `scipy.stats.binomtest`. With more, they follow the binomial steps from edge to edge with
    /// `scipy.stats.binom`, which needs no Poisson counts.
    #[test]
    fn p_values_are_those_of_scipy() {
        let sloped = |base: usize, period: usize| (0..50).map(|bin| base + bin / period).collect::<Vec<_>>();
        for (histogram, expected) in [
            (vec![7, 13], 0.26317596435546875),
            (vec![130, 70], 2.6528755595268727e-05),
            (vec![4400, 5600], 3.371495873219484e-33),
            (sloped(3, 20), 0.18738876618276248),
            (sloped(1, 8), 6.687074443146409e-08),
            (sloped(18, 10), 0.4701742291376477),
        ] {
            let found = p_value(&histogram);
            assert!((found / expected - 1.0).abs() < 1e-8, "{found} for {expected}");
        }
        // All in the lowest bin, or all in the highest.
        let extreme = p_value(&[&[20][..], &[0; 49]].concat());
        assert!((extreme / (2.0 * 50f64.powi(-20)) - 1.0).abs() < 1e-8, "{extreme}");
    }

    #[test]
    fn a_p_value_is_the_share_of_all_outcomes_that_are_as_extreme() {
        let test = Uniformity::new(6, 4);
        let statistic = |outcome: usize| {
            let mut histogram = [0; 4];
            (0..6).for_each(|rank| histogram[(outcome >> (2 * rank)) & 3] += 1);
            test.least_tail(&histogram)
        };
        let all: Vec<f64> = (0..1 << 12).map(statistic).collect();
        for &tail in all.iter().step_by(37) {
            let share = all.iter().filter(|&&other| other < tail + 1e-12).count() as f64 / all.len() as f64;
            assert!((test.chance(tail) - share).abs() < 1e-12, "{} for {share}", test.chance(tail));
        }
    }

    #[test]
    fn uniform_ranks_leave_the_band_as_often_as_the_level_says() {
        let (test, trials, mut rng) = (Uniformity::new(100, 50), 10_000, StdRng::seed_from_u64(1));
        let draw = |_| {
            let mut histogram = [0; 50];
            (0..100).for_each(|_| histogram[rng.random_range(0..50)] += 1);
            histogram
        };
        let histograms: Vec<[usize; 50]> = (0..trials).map(draw).collect();
        for level in [0.2, 0.05, 0.01] {
            let band = test.band_at(level);
            let leaves = |histogram: &&[usize; 50]| {
                let mut below = 0;
                histogram.iter().zip(&band).any(|(own, band)| {
                    below += own;
                    !band.contains(&below)
                })
            };
            let rate = histograms.iter().filter(leaves).count() as f64 / trials as f64;
            println!("{rate} of {trials} at the level {level}");
            assert!((rate - level).abs() < 4.0 * (level * (1.0 - level) / trials as f64).sqrt(), "{rate} at {level}");
            let agrees = |histogram| leaves(&histogram) == (test.chance(test.least_tail(histogram)) <= level);
            assert!(histograms[..40].iter().all(agrees));
        }
    }
}
