//! The two-parameter item response model.

use std::f64::consts::LN_2;

use genjit_kernels::isa::Isa;
use genjit_kernels::wide::Wide;
use genjit_kernels::Kernels;

use crate::parts::{sweep, Aligned, HalfT, Sum, Tails, LINE, LN_SQRT_TAU};
use crate::{Density, Gradient};

/// Each item's row holds 1 − 2y, then zeros up to a whole line.
pub struct Irt {
    people: usize,
    signs: Aligned,
    theta: Aligned,
    theta_slopes: Aligned,
    a: Aligned,
    scale_prior: HalfT,
}

impl Irt {
    pub fn gradient(y: &[Vec<f64>]) -> Gradient {
        let (people, width) = (y[0].len(), y[0].len().next_multiple_of(LINE));
        let signs = Aligned::new(y.len() * width, |at| y[at / width].get(at % width).map_or(0.0, |y| 1.0 - 2.0 * y));
        let [theta, theta_slopes, a] = [width, width, y.len()].map(Aligned::zeros);
        Irt { people, signs, theta, theta_slopes, a, scale_prior: HalfT::new(1.0, 2.0) }.boxed()
    }
}

impl Density for Irt {
    #[inline(always)]
    fn evaluate<S: Isa>(&mut self, simd: S, kernels: Kernels, position: &[f64], gradient: &mut [f64]) -> f64 {
        let (theta, theta_slopes, a) = (&mut *self.theta, &mut *self.theta_slopes, &mut *self.a);
        let (people, items, width) = (self.people, a.len(), theta.len());
        let (at_a, at_b) = (people + 2, people + items + 4);
        let (at_scales, mu_b) = ([0, at_a - 1, at_b - 1], position[at_b - 2]);
        let scales = at_scales.map(|at| self.scale_prior.at(position[at]));
        let precisions = scales.map(|(scale, ..)| 1.0 / (scale * scale));
        kernels.exp(&position[at_a..][..items], a);
        theta[..people].copy_from_slice(&position[1..][..people]);

        let (mut theta_squares, mut excess, mut tails) = (Sum::new(simd), Sum::new(simd), Tails::new(simd));
        sweep!(width, |at, N| {
            let theta = Wide::<S, N>::load(simd, theta, at);
            theta_squares.add_product(theta, theta);
            (theta * -precisions[0]).store(theta_slopes, at);
        });
        let (mut squares, mut gaps) = ([theta_squares.total(), 0.0, 0.0], 0.0);
        for (item, signs) in self.signs.chunks_exact(width).enumerate() {
            let (a, ln_a, b) = (a[item], position[at_a + item], position[at_b + item]);
            let (mut by_a, mut by_b) = (Sum::new(simd), Sum::new(simd));
            tails.make_room(kernels, width);
            sweep!(width, |at, N| {
                let slope = Wide::<S, N>::load(simd, signs, at) * a;
                let z = slope * (Wide::load(simd, theta, at) - b);
                excess.add(z.at_least(0.0));
                let miss = tails.add(z);
                by_a.add_product(miss, z);
                by_b.add_product(miss, slope);
                miss.neg_mul_add(slope, Wide::load(simd, theta_slopes, at)).store(theta_slopes, at);
            });
            let gap = b - mu_b;
            gradient[at_a + item] = -by_a.total() - ln_a * precisions[1];
            gradient[at_b + item] = by_b.total() - gap * precisions[2];
            (squares[1], squares[2], gaps) = (squares[1] + ln_a * ln_a, squares[2] + gap * gap, gaps + gap);
        }
        gradient[1..][..people].copy_from_slice(&theta_slopes[..people]);
        gradient[at_b - 2] = gaps * precisions[2] - mu_b / 25.0;

        let mut value = ((width - people) * items) as f64 * LN_2 - excess.total() - tails.total(kernels);
        for (k, count) in [people as f64, items as f64, items as f64].into_iter().enumerate() {
            let (at, (_, prior, slope), square) = (at_scales[k], scales[k], squares[k] * precisions[k]);
            value += prior - 0.5 * square - count * (position[at] + LN_SQRT_TAU);
            gradient[at] = slope + square - count;
        }
        value - mu_b * mu_b / 50.0 - (5f64.ln() + LN_SQRT_TAU)
    }
}
