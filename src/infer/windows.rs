//! When warm-up estimates the metric.
//!
//! In Stan's schedule, the chain first finds the typical set. Then each of a series of doubling windows ends with a new metric. Last, the
//! step size settles for the final metric.
//!
//! Stan never stretches the first window, so a warm-up of 151 to 199 iterations gives it a second of as little as one
//! draw. Here the first takes those draws.
//!
//! An estimate that also uses gradients is good from a few draws, so its windows start at once and grow more slowly.

/// The iterations before the windows, in the first window, and after the windows.
const USUAL: [usize; 3] = [75, 25, 50];
const EARLY: [usize; 3] = [0, 4, 75];
/// A shorter warm-up adapts only the step size.
const MIN_WARMUP: usize = 20;

/// The iterations at which the windows begin and end: the first starts at `[0]`, and each runs up to the next entry.
pub(super) fn boundaries(warmup: usize) -> Vec<usize> {
    if warmup < MIN_WARMUP {
        return vec![];
    }
    if warmup < USUAL.iter().sum() {
        return vec![warmup * 15 / 100, warmup - warmup / 10];
    }
    doubling(warmup, USUAL)
}

/// The lengths for an estimate from gradients.
pub(super) fn early(warmup: usize) -> [usize; 3] {
    let [before, first, after] = EARLY;
    [before, if warmup < MIN_WARMUP { 0 } else { first }, after.min(warmup / 4)]
}

/// The [`boundaries`] for given lengths, which fit in `warmup`. A first window of no length leaves none.
pub(super) fn doubling(warmup: usize, lengths: [usize; 3]) -> Vec<usize> {
    growing(warmup, lengths, |len| 2 * len)
}

/// Likewise, with each window two fifths longer than the last.
pub(super) fn gradual(warmup: usize, lengths: [usize; 3]) -> Vec<usize> {
    growing(warmup, lengths, |len| len + (2 * len).div_ceil(5))
}

fn growing(warmup: usize, [before, mut len, after]: [usize; 3], next: fn(usize) -> usize) -> Vec<usize> {
    if len == 0 {
        return vec![];
    }
    let (mut boundaries, mut end, last) = (vec![before], before, warmup - after);
    while end < last {
        // A window that would leave too little for the next takes the rest.
        end = if end + len + next(len) > last { last } else { end + len };
        boundaries.push(end);
        len = next(len);
    }
    boundaries
}

#[cfg(test)]
mod tests {
    use super::{boundaries, doubling, early, gradual};

    #[test]
    fn windows_are_those_of_stans_manual() {
        assert_eq!(boundaries(1000), [75, 100, 150, 250, 450, 950]);
        assert_eq!(boundaries(200), [75, 100, 150]);
        assert_eq!(boundaries(150), [75, 100]);
        assert_eq!(boundaries(100), [15, 90]);
        assert_eq!(boundaries(19), [0; 0]);
    }

    #[test]
    fn early_windows_grow_by_two_fifths() {
        let windows = |warmup| gradual(warmup, early(warmup));
        assert_eq!(windows(1000), [0, 4, 10, 19, 32, 51, 78, 116, 170, 246, 353, 503, 925]);
        assert_eq!(windows(20), [0, 4, 15]);
        assert_eq!(windows(19), [0; 0]);
    }

    #[test]
    fn any_length_may_be_zero() {
        assert_eq!(doubling(70, [0, 10, 0]), [0, 10, 30, 70]);
        assert_eq!(doubling(1, [0, 1, 0]), [0, 1]);
        assert_eq!(doubling(70, [10, 0, 10]), [0; 0]);
    }

    #[test]
    fn every_window_has_enough_draws_and_ends_before_warmup_does() {
        for warmup in 20..3000 {
            let boundaries = boundaries(warmup);
            assert!(boundaries.windows(2).all(|window| window[0] + 15 <= window[1]), "{boundaries:?}");
            assert!(boundaries.len() >= 2 && boundaries[boundaries.len() - 1] < warmup, "{boundaries:?}");
        }
    }
}
