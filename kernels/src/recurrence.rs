//! The states of s ← factor·s + term, a vector of them at a time.
//!
//! Within a block, state i is factorⁱ times the block's first state, plus Σ factor^(i−1−j)·termⱼ over j < i. Only the
//! first states form a chain, so there is one wait for a multiplication in each block, and not in each step.

use crate::isa::{Isa, Job};
use crate::wide::Wide;

const MAX_LANES: usize = 8;

/// `states[0]` is given, and there is one more state than there are terms.
pub struct Recurrence<'a> {
    pub factor: f64,
    pub terms: &'a [f64],
    /// Whether the last term comes first.
    pub backwards: bool,
    pub states: &'a mut [f64],
}

impl Recurrence<'_> {
    /// Sets the states after number `first`, one by one.
    #[inline(always)]
    pub fn step_from(&mut self, first: usize, scale: impl Fn(f64) -> f64) {
        let (len, mut state) = (self.terms.len(), self.states[first]);
        for t in first..len {
            state = scale(state) + self.terms[if self.backwards { len - 1 - t } else { t }];
            self.states[t + 1] = state;
        }
    }

    #[inline(always)]
    fn in_blocks<S: Isa, const BACKWARDS: bool>(&mut self, simd: S) {
        let (len, lanes, factor) = (self.terms.len(), S::F64_LANES, self.factor);
        // Zeros, then the powers from the 0th on.
        let mut powers = [0.0; 2 * MAX_LANES + 1];
        powers[MAX_LANES..][..2].copy_from_slice(&[1.0, factor]);
        for k in 2..=lanes {
            powers[MAX_LANES + k] = powers[MAX_LANES + k / 2] * powers[MAX_LANES + k - k / 2];
        }
        let mut delayed = [Wide::<S, 1>::splat(simd, 0.0); MAX_LANES];
        for (delay, vector) in delayed[..lanes].iter_mut().enumerate() {
            *vector = Wide::load(simd, &powers, MAX_LANES - delay);
        }
        let (mut state, mut at) = (self.states[0], 0);
        while len - at >= lanes {
            let block = &self.terms[if BACKWARDS { len - at - lanes } else { at }..][..lanes];
            let term = |j: usize| block[if BACKWARDS { lanes - 1 - j } else { j }];
            let mut own = Wide::splat(simd, 0.0);
            for (j, weights) in delayed[1..lanes].iter().enumerate() {
                own = weights.mul_add(term(j), own);
            }
            delayed[0].mul_add(state, own).store(self.states, at);
            state = powers[MAX_LANES + lanes] * state + (factor * own.last() + term(lanes - 1));
            at += lanes;
        }
        self.states[at] = state;
        self.step_from(at, |state| factor * state);
    }
}

impl Job for &mut Recurrence<'_> {
    #[inline(always)]
    fn run<S: Isa>(self, simd: S) {
        if self.backwards {
            self.in_blocks::<S, true>(simd)
        } else {
            self.in_blocks::<S, false>(simd)
        }
    }
}
