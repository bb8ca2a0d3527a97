//! Logistic regression with a regularised horseshoe prior.

use std::f64::consts::LN_2;

use genjit_kernels::isa::Isa;
use genjit_kernels::scalar::ln_gamma;
use genjit_kernels::wide::Wide;
use genjit_kernels::Kernels;

use crate::parts::{exp, sweep, Aligned, HalfT, Sum, Tails, LINE, LN_SQRT_TAU};
use crate::{Density, Gradient};

/// The columns whose weights stay in the first-level cache while the matrix streams past.
const TILE: usize = 256;

#[derive(Clone, Copy)]
pub struct Prior {
    pub scale_icept: f64,
    pub scale_global: f64,
    pub nu_global: f64,
    pub nu_local: f64,
    pub slab_scale: f64,
    pub slab_df: f64,
}

pub struct Horseshoe {
    /// Tile by tile, each row times 1 − 2y.
    x: Aligned,
    signs: Vec<f64>,
    logits: Aligned,
    /// For each column: w/z, the derivative of ln w in ln λ, and the derivative of λ's prior.
    kept: [Aligned; 3],
    scratch: [Aligned; 2],
    prior: Prior,
    global: HalfT,
    constant: f64,
}

impl Horseshoe {
    /// The columns must fill whole tiles, and there are at most 1,000 rows.
    pub fn gradient(x: &[Vec<f64>], y: &[f64], prior: Prior) -> Gradient {
        let (rows, columns, shape) = (y.len(), x[0].len(), 0.5 * prior.slab_df);
        assert!(columns.is_multiple_of(TILE) && rows <= 1000);
        let signs: Vec<f64> = y.iter().map(|y| 1.0 - 2.0 * y).collect();
        let x = Aligned::new(rows * columns, |at| {
            let row = at / TILE % rows;
            signs[row] * x[row][at / (TILE * rows) * TILE + at % TILE]
        });
        let logits = Aligned::zeros(rows.next_multiple_of(LINE));
        let constant = columns as f64 * (HalfT::new(prior.nu_local, 1.0).ln_peak - LN_SQRT_TAU)
            + (shape * shape.ln() - ln_gamma(shape))
            - (prior.scale_icept.ln() + LN_SQRT_TAU)
            + (logits.len() - rows) as f64 * LN_2;
        let (kept, scratch) = ([columns; 3].map(Aligned::zeros), [TILE; 2].map(Aligned::zeros));
        let global = HalfT::new(prior.nu_global, 2.0 * prior.scale_global);
        Horseshoe { x, signs, logits, kept, scratch, prior, global, constant }.boxed()
    }
}

impl Density for Horseshoe {
    #[inline(always)]
    fn evaluate<S: Isa>(&mut self, simd: S, kernels: Kernels, position: &[f64], gradient: &mut [f64]) -> f64 {
        let ([scales, dampings, pulls], [w, ratios]) = (&mut self.kept, &mut self.scratch);
        let (scales, dampings, pulls, w, ratios) =
            (&mut **scales, &mut **dampings, &mut **pulls, &mut **w, &mut **ratios);
        let (logits, rows, columns, nu) = (&mut *self.logits, self.signs.len(), scales.len(), self.prior.nu_local);
        let (beta0, ln_caux, at_lambda) = (position[0], position[2 * columns + 2], columns + 2);
        let (tau, tau_prior, tau_slope) = self.global.at(position[columns + 1]);
        let (shape, caux_inverse) = (0.5 * self.prior.slab_df, (-ln_caux).exp());
        let slab = tau * tau * caux_inverse / (self.prior.slab_scale * self.prior.slab_scale);

        logits.fill(0.0);
        logits.iter_mut().zip(&self.signs).for_each(|(logit, sign)| *logit = sign * beta0);
        let ([mut squares, mut ln_lambdas, mut excess, mut by_tau, mut by_w], mut heavy) = ([Sum::new(simd); 5], 0.0);
        for (tile, x) in self.x.chunks_exact(TILE * rows).enumerate() {
            sweep!(TILE, |at, N| {
                let column = tile * TILE + at;
                let z = Wide::<S, N>::load(simd, position, 1 + column);
                let ln_lambda = Wide::load(simd, position, at_lambda + column);
                let lambda = exp(ln_lambda.at_least(-708.0).at_most(708.0));
                let (ratio, growth) = (lambda * lambda * nu.recip(), (lambda * lambda).mul_add(slab, 1.0));
                // One division serves both.
                let inverse = 1.0 / ratio.mul_add(growth, growth);
                let damping = ratio.mul_add(inverse, inverse);
                let scale = lambda * tau * damping.sqrt();
                squares.add_product(z, z);
                ln_lambdas.add(ln_lambda);
                ratio.store(ratios, at);
                (z * scale).store(w, at);
                scale.store(scales, column);
                damping.store(dampings, column);
                (ratio * growth * inverse).mul_add(-1.0 - nu, 1.0).store(pulls, column);
            });
            heavy += kernels.sum_ln_1p(ratios);
            kernels.add_row_dots(x, TILE, w, &mut logits[..rows]);
        }
        let mut tails = Tails::new(simd);
        sweep!(logits.len(), |at, N| {
            let z = Wide::<S, N>::load(simd, logits, at);
            excess.add(z.at_least(0.0));
            (-tails.add(z)).store(logits, at);
        });
        for (tile, x) in self.x.chunks_exact(TILE * rows).enumerate().rev() {
            kernels.combine_rows(x, TILE, &logits[..rows], w);
            sweep!(TILE, |at, N| {
                let column = tile * TILE + at;
                let z = Wide::<S, N>::load(simd, position, 1 + column);
                let by_z = Wide::load(simd, w, at) * Wide::load(simd, scales, column);
                let by_ln_scale = by_z * z * Wide::load(simd, dampings, column);
                by_w.add_product(by_z, z);
                by_tau.add(by_ln_scale);
                (by_z - z).store(gradient, 1 + column);
                (by_ln_scale + Wide::load(simd, pulls, column)).store(gradient, at_lambda + column);
            });
        }
        let pull = beta0 / (self.prior.scale_icept * self.prior.scale_icept);
        gradient[0] = logits.iter().zip(&self.signs).map(|(slope, sign)| slope * sign).sum::<f64>() - pull;
        gradient[columns + 1] = by_tau.total() + tau_slope;
        gradient[2 * columns + 2] = 0.5 * (by_w.total() - by_tau.total()) + shape * (caux_inverse - 1.0);
        let local = ln_lambdas.total() - 0.5 * (squares.total() + (nu + 1.0) * heavy);
        let global = tau_prior - 0.5 * pull * beta0 - shape * (ln_caux + caux_inverse);
        self.constant + local + global - excess.total() - tails.total(kernels)
    }
}
