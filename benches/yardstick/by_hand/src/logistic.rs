//! Logistic regression with flat priors: wells.

use std::f64::consts::LN_2;

use genjit_kernels::isa::Isa;
use genjit_kernels::wide::Wide;
use genjit_kernels::Kernels;

use crate::parts::{Aligned, Sum, Tails, LINE};
use crate::{Density, Gradient};

const BLOCK: usize = 4 * LINE;

/// For 6 or 20 columns, which are compiled here so that they are optimised in any profile.
pub fn logistic(columns: usize, x: &dyn Fn(usize, usize) -> f64, y: &[f64]) -> Gradient {
    match columns {
        6 => Logistic::<7>::gradient(x, y),
        20 => Logistic::<21>::gradient(x, y),
        _ => panic!("no gradient is written for {columns} columns"),
    }
}

/// `K` counts the intercept. Each row is multiplied by 1 − 2y, and a block of rows lies together, column by column.
struct Logistic<const K: usize> {
    blocks: Aligned,
    /// The rows of zeros that fill the last block.
    padding: usize,
}

impl<const K: usize> Logistic<K> {
    fn gradient(x: &dyn Fn(usize, usize) -> f64, y: &[f64]) -> Gradient {
        let rows = y.len().next_multiple_of(BLOCK);
        let blocks = Aligned::new(rows * K, |at| {
            let (row, column) = (at / (BLOCK * K) * BLOCK + at % BLOCK, at / BLOCK % K);
            y.get(row).map_or(0.0, |y| (1.0 - 2.0 * y) * if column == 0 { 1.0 } else { x(row, column - 1) })
        });
        Logistic::<K> { blocks, padding: rows - y.len() }.boxed()
    }
}

impl<const K: usize> Logistic<K> {
    /// The four vectors of rows with this number. Their columns lie [`BLOCK`] apart.
    #[inline(always)]
    fn rows<S: Isa>(&self, step: usize) -> &[f64] {
        let first = step * 4 * S::F64_LANES;
        &self.blocks[first / BLOCK * BLOCK * K + first % BLOCK..][..(K - 1) * BLOCK + 4 * S::F64_LANES]
    }

    #[inline(always)]
    fn logits<S: Isa>(&self, simd: S, step: usize, position: &[f64]) -> Wide<S, 4> {
        let rows = self.rows::<S>(step);
        let mut z = Wide::load(simd, rows, 0) * position[0];
        for (k, &weight) in position[..K].iter().enumerate().skip(1) {
            z = Wide::load(simd, rows, k * BLOCK).mul_add(weight, z);
        }
        z
    }

    #[inline(always)]
    fn pull<S: Isa>(&self, simd: S, step: usize, miss: Wide<S, 4>, slopes: &mut [Sum<S>; K]) {
        let rows = self.rows::<S>(step);
        for (k, slope) in slopes.iter_mut().enumerate() {
            slope.add_product(miss, Wide::load(simd, rows, k * BLOCK));
        }
    }
}

impl<const K: usize> Density for Logistic<K> {
    /// The three stages of a pass work on different rows, so that none waits for another.
    #[inline(always)]
    fn evaluate<S: Isa>(&mut self, simd: S, kernels: Kernels, position: &[f64], gradient: &mut [f64]) -> f64 {
        const RUN: usize = 240;
        let (mut slopes, mut excess, mut tails) = ([Sum::new(simd); K], Sum::new(simd), Tails::new(simd));
        let steps = self.blocks.len() / (4 * S::F64_LANES * K);
        let (mut z, mut miss) = (self.logits(simd, 0, position), Wide::splat(simd, 0.0));
        for first in (0..steps).step_by(RUN) {
            tails.make_room(kernels, RUN * 4 * S::F64_LANES);
            for step in first..steps.min(first + RUN) {
                self.pull(simd, step.saturating_sub(1), miss, &mut slopes);
                excess.add(z.at_least(0.0));
                miss = tails.add(z);
                z = self.logits(simd, (step + 1).min(steps - 1), position);
            }
        }
        self.pull(simd, steps - 1, miss, &mut slopes);
        for (out, slope) in gradient.iter_mut().zip(slopes) {
            *out = -slope.total();
        }
        self.padding as f64 * LN_2 - excess.total() - tails.total(kernels)
    }
}
