//! A mixture of two normals.

use std::f64::consts::LN_2;

use genjit_kernels::isa::Isa;
use genjit_kernels::wide::Wide;
use genjit_kernels::Kernels;

use crate::parts::{sweep, unit_interval, Aligned, Sum, Tails, LINE, LN_SQRT_TAU};
use crate::{Density, Gradient};

pub struct Mixture(Aligned);

impl Mixture {
    /// The data must fill whole lines, and have at most 1,000 rows.
    pub fn gradient(y: &[f64]) -> Gradient {
        assert!(y.len().is_multiple_of(LINE) && y.len() <= 1000);
        Mixture(Aligned::new(y.len(), |at| y[at])).boxed()
    }
}

impl Density for Mixture {
    #[inline(always)]
    fn evaluate<S: Isa>(&mut self, simd: S, kernels: Kernels, position: &[f64], gradient: &mut [f64]) -> f64 {
        let (y, count) = (&*self.0, self.0.len() as f64);
        let [first, ln_gap, ln_sigma_0, ln_sigma_1, logit] = position[..] else { panic!("five parameters") };
        let (gap, sigma, (theta, ln_slope)) =
            (ln_gap.exp(), [ln_sigma_0.exp(), ln_sigma_1.exp()], unit_interval(logit));
        let (mu, inverse) = ([first, first + gap], [1.0 / sigma[0], 1.0 / sigma[1]]);
        let offset = [0.5 * (ln_slope + logit) - ln_sigma_0, 0.5 * (ln_slope - logit) - ln_sigma_1];

        let (mut peaks, mut shares, mut tails) = (Sum::new(simd), Sum::new(simd), Tails::new(simd));
        let (mut means, mut squares) = ([Sum::new(simd); 2], [Sum::new(simd); 2]);
        sweep!(y.len(), |at, N| {
            let y = Wide::<S, N>::load(simd, y, at);
            let z = [(y - mu[0]) * inverse[0], (y - mu[1]) * inverse[1]];
            let square = [z[0] * z[0], z[1] * z[1]];
            let term = [square[0].mul_add(-0.5, offset[0]), square[1].mul_add(-0.5, offset[1])];
            let lead = term[0] - term[1];
            peaks.add(lead.lt(0.0).select(term[1], term[0]));
            let share = tails.add(lead);
            shares.add(share);
            for (k, share) in [share, 1.0 - share].into_iter().enumerate() {
                means[k].add_product(share, z[k]);
                squares[k].add_product(share, square[k]);
            }
        });
        let shares = [shares.total(), count - shares.total()];
        let (means, squares) = ([means[0].total(), means[1].total()], [squares[0].total(), squares[1].total()]);
        let by_mu = [0, 1].map(|k| means[k] * inverse[k] - 0.25 * mu[k]);
        let by_sigma = [0, 1].map(|k| squares[k] - shares[k] - 0.25 * sigma[k] * sigma[k] + 1.0);
        let by_logit = shares[0] - count * theta + 5.0 - 10.0 * theta;
        gradient.copy_from_slice(&[by_mu[0] + by_mu[1], by_mu[1] * gap + 1.0, by_sigma[0], by_sigma[1], by_logit]);

        let sizes = mu[0] * mu[0] + mu[1] * mu[1] + sigma[0] * sigma[0] + sigma[1] * sigma[1];
        let constant = 630f64.ln() - LN_2 - (count + 4.0) * LN_SQRT_TAU;
        let prior = 5.0 * ln_slope - sizes / 8.0 + ln_gap + ln_sigma_0 + ln_sigma_1;
        constant + prior + peaks.total() + tails.total(kernels)
    }
}
