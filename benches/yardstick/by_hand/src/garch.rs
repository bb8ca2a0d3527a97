//! GARCH(1, 1). The variances and their adjoints are linear recurrences, which go a vector at a time.

use genjit_kernels::isa::Isa;
use genjit_kernels::wide::Wide;
use genjit_kernels::Kernels;

use crate::parts::{sweep, unit_interval, Aligned, Sum, LINE, LN_SQRT_TAU};
use crate::{Density, Gradient};

pub struct Garch {
    y: Aligned,
    /// The last comes first, as in `adjoints`.
    y_reversed: Aligned,
    terms: Aligned,
    variances: Aligned,
    adjoints: Aligned,
}

impl Garch {
    /// The data must fill whole lines.
    pub fn gradient(y: &[f64], sigma1: f64) -> Gradient {
        let len = y.len();
        assert!(len.is_multiple_of(LINE));
        let (y, y_reversed) = (Aligned::new(len, |at| y[at]), Aligned::new(len, |at| y[len - 1 - at]));
        let variances = Aligned::new(len + 1, |_| sigma1 * sigma1);
        Garch { y, y_reversed, terms: Aligned::zeros(len), variances, adjoints: Aligned::zeros(len + 1) }.boxed()
    }
}

impl Density for Garch {
    #[inline(always)]
    fn evaluate<S: Isa>(&mut self, simd: S, kernels: Kernels, position: &[f64], gradient: &mut [f64]) -> f64 {
        let (y, y_reversed, terms) = (&*self.y, &*self.y_reversed, &mut *self.terms);
        let (variances, adjoints, len) = (&mut *self.variances, &mut *self.adjoints, y.len());
        let [mu, ln_alpha0, logit, share_logit] = position[..] else { panic!("four parameters") };
        let (alpha0, (alpha1, ln_slope)) = (ln_alpha0.exp(), unit_interval(logit));
        let (share, ln_share_slope) = unit_interval(share_logit);
        let beta = share * (1.0 - alpha1);

        sweep!(len, |at, N| {
            let shock = Wide::<S, N>::load(simd, y, at) - mu;
            (shock * shock).mul_add(alpha1, alpha0).store(terms, at);
        });
        kernels.recurrence(beta, false, terms, false, variances);
        let [mut by_mu, mut squares, mut by_alpha0, mut by_shock, mut by_alpha1, mut by_beta] = [Sum::new(simd); 6];
        sweep!(len, |at, N| {
            let (shock, precision) = (Wide::<S, N>::load(simd, y, at) - mu, 1.0 / Wide::load(simd, variances, at));
            let pull = shock * precision;
            by_mu.add(pull);
            squares.add_product(pull, shock);
            // Twice the slope in this variance.
            pull.mul_add(pull, -precision).store(terms, at);
        });
        kernels.recurrence(beta, false, terms, true, adjoints);
        sweep!(len, |at, N| {
            let (adjoint, shock) = (Wide::<S, N>::load(simd, adjoints, at), Wide::load(simd, y_reversed, at) - mu);
            let weighted = adjoint * shock;
            by_alpha0.add(adjoint);
            by_shock.add(weighted);
            by_alpha1.add_product(weighted, shock);
            by_beta.add_product(adjoint, Wide::load(simd, variances, len - at - N * S::F64_LANES).reversed());
        });
        let by_beta = 0.5 * by_beta.total();
        gradient.copy_from_slice(&[
            by_mu.total() - alpha1 * by_shock.total(),
            0.5 * by_alpha0.total() * alpha0 + 1.0,
            (0.5 * by_alpha1.total() - share * by_beta) * alpha1 * (1.0 - alpha1) + 1.0 - 3.0 * alpha1,
            by_beta * beta * (1.0 - share) + 1.0 - 2.0 * share,
        ]);
        let ln_jacobian = ln_alpha0 + ln_slope + 0.5 * (ln_slope - logit) + ln_share_slope;
        ln_jacobian - 0.5 * (squares.total() + kernels.sum_ln(&variances[..len])) - len as f64 * LN_SQRT_TAU
    }
}
