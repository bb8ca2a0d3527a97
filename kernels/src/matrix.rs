//! Products of a vector with a matrix whose rows are long.
//!
//! Both kernels take a few rows at a time and sweep along them, so memory is read in a few ascending streams. The order
//! of the additions depends on the shape and the instruction set, never on addresses.

use crate::isa::{Isa, Job};
use crate::wide::Wide;

/// A matrix whose row r starts at `values[r * stride]`.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f64],
    pub stride: usize,
}

impl<'a> Rows<'a> {
    /// `R` rows of `len` numbers, from row `first` on.
    #[inline(always)]
    fn group<const R: usize>(self, first: usize, len: usize) -> [&'a [f64]; R] {
        let mut rows = [self.values; R];
        for (r, row) in rows.iter_mut().enumerate() {
            *row = &self.values[(first + r) * self.stride..][..len];
        }
        rows
    }
}

/// Calls `$job.$method::<S, R>(simd, first)` on groups of `R` rows that cover `0..$count` in order.
macro_rules! in_groups {
    ($job:ident.$method:ident($simd:ident), $count:expr) => {{
        let (count, mut first) = ($count, 0);
        while count - first >= 4 {
            $job.$method::<S, 4>($simd, first);
            first += 4;
        }
        match count - first {
            3 => $job.$method::<S, 3>($simd, first),
            2 => $job.$method::<S, 2>($simd, first),
            1 => $job.$method::<S, 1>($simd, first),
            _ => {}
        }
    }};
}

/// `out[t] = Σ weights[r]·m[r][t]`.
pub struct CombineRows<'a> {
    pub m: Rows<'a>,
    pub weights: &'a [f64],
    pub out: &'a mut [f64],
}

impl CombineRows<'_> {
    /// Adds `R` weighted rows to `out`; the first group overwrites it. Needs at least one vector of columns.
    #[inline(always)]
    fn add_group<S: Isa, const R: usize>(&mut self, simd: S, first: usize) {
        let (len, lanes) = (self.out.len(), S::F64_LANES);
        let rows = self.m.group::<R>(first, len);
        let mut weights = [0.0; R];
        weights.copy_from_slice(&self.weights[first..][..R]);
        // The last vector may overlap the one before, so it reads `out` before anything is written.
        let last = self.combined::<S, R, 1>(simd, rows, weights, first, len - lanes);
        let mut at = 0;
        while len - at > 2 * lanes {
            self.combined::<S, R, 2>(simd, rows, weights, first, at).store(self.out, at);
            at += 2 * lanes;
        }
        if len - at > lanes {
            self.combined::<S, R, 1>(simd, rows, weights, first, at).store(self.out, at);
        }
        last.store(self.out, len - lanes);
    }

    #[inline(always)]
    fn combined<S: Isa, const R: usize, const N: usize>(
        &self,
        simd: S,
        rows: [&[f64]; R],
        weights: [f64; R],
        first: usize,
        at: usize,
    ) -> Wide<S, N> {
        let mut sum = if first == 0 { Wide::splat(simd, 0.0) } else { Wide::load(simd, self.out, at) };
        for r in 0..R {
            sum = Wide::load(simd, rows[r], at).mul_add(weights[r], sum);
        }
        sum
    }
}

impl Job for CombineRows<'_> {
    #[inline(always)]
    fn run<S: Isa>(mut self, simd: S) {
        if self.out.len() >= S::F64_LANES && !self.weights.is_empty() {
            return in_groups!(self.add_group(simd), self.weights.len());
        }
        // Too few columns for a vector: four sums down each column keep the adder busy instead.
        let (fours, rest) = self.weights.as_chunks::<4>();
        for (t, out) in self.out.iter_mut().enumerate() {
            let (mut sums, mut at) = ([0.0; 4], t);
            let mut add_next = |sum: &mut f64, weight: f64| {
                *sum += weight * self.m.values[at];
                at += self.m.stride;
            };
            for weights in fours {
                sums.iter_mut().zip(weights).for_each(|(sum, &weight)| add_next(sum, weight));
            }
            rest.iter().for_each(|&weight| add_next(&mut sums[0], weight));
            *out = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        }
    }
}

/// `sums[r] += Σ m[r][t]·v[t]`.
pub struct AddRowDots<'a> {
    pub m: Rows<'a>,
    pub v: &'a [f64],
    pub sums: &'a mut [f64],
}

impl AddRowDots<'_> {
    /// Needs at least one vector of columns.
    #[inline(always)]
    fn add_group<S: Isa, const R: usize>(&mut self, simd: S, first: usize) {
        let (len, lanes) = (self.v.len(), S::F64_LANES);
        let rows = self.m.group::<R>(first, len);
        let mut pairs = [Wide::<S, 2>::splat(simd, 0.0); R];
        let mut at = 0;
        while len - at >= 2 * lanes {
            let v = Wide::load(simd, self.v, at);
            for r in 0..R {
                pairs[r] = Wide::load(simd, rows[r], at).mul_add(v, pairs[r]);
            }
            at += 2 * lanes;
        }
        let mut dots = [Wide::<S, 1>::splat(simd, 0.0); R];
        for r in 0..R {
            dots[r] = pairs[r].fold();
        }
        // The last vector ends at the last column, and leaves out the lanes that are counted already.
        while at < len {
            let (from, is_new) = Wide::last_or_next(simd, at, len);
            let v = Wide::load(simd, self.v, from);
            for r in 0..R {
                dots[r] = is_new.select(Wide::load(simd, rows[r], from).mul_add(v, dots[r]), dots[r]);
            }
            at += lanes;
        }
        for (sum, dot) in self.sums[first..][..R].iter_mut().zip(dots) {
            *sum += dot.sum();
        }
    }
}

impl Job for AddRowDots<'_> {
    #[inline(always)]
    fn run<S: Isa>(mut self, simd: S) {
        if self.v.len() >= S::F64_LANES {
            return in_groups!(self.add_group(simd), self.sums.len());
        }
        for (t, v) in self.v.iter().enumerate() {
            for (r, sum) in self.sums.iter_mut().enumerate() {
                *sum += v * self.m.values[r * self.m.stride + t];
            }
        }
    }
}
