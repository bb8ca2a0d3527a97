//! The effective sample size of a mean, from autocorrelations pooled over chains (Vehtari et al. 2021, section 3.2).

use std::sync::Arc;

use realfft::num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

/// Plans and buffers for chains of one length, shared by all quantities.
pub(super) struct EssEstimator {
    length: usize,
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn ComplexToReal<f64>>,
    signal: Vec<f64>,
    spectrum: Vec<Complex<f64>>,
    power: Vec<Complex<f64>>,
    scratch: Vec<Complex<f64>>,
}

impl EssEstimator {
    pub(super) fn new(length: usize) -> EssEstimator {
        // Padding to twice the length keeps the circular correlation from wrapping round.
        let padded = (2 * length).next_power_of_two().max(2);
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(padded), planner.plan_fft_inverse(padded));
        EssEstimator {
            length,
            signal: forward.make_input_vec(),
            spectrum: forward.make_output_vec(),
            power: forward.make_output_vec(),
            scratch: vec![Complex::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())],
            forward,
            inverse,
        }
    }

    /// The ESS of two or more chains of two or more finite draws, laid end to end. NaN if all draws are equal.
    pub(super) fn ess(&mut self, draws: &[f64]) -> f64 {
        if is_constant(draws) {
            return f64::NAN;
        }
        let means: Vec<f64> = draws.chunks_exact(self.length).map(mean).collect();
        let n = self.length as f64;
        let covariances = self.autocovariances(draws, &means);
        let within = covariances[0] * n / (n - 1.0);
        let pooled = covariances[0] + variance(&means);
        let correlation = |lag: usize| if lag == 0 { 1.0 } else { 1.0 - (within - covariances[lag]) / pooled };
        let time = autocorrelation_time(covariances.len(), correlation);
        // Antithetic chains can make the estimate of the time tiny or negative, so the ESS is capped at S·log₁₀ S.
        let size = draws.len() as f64;
        size / time.max(1.0 / size.log10())
    }

    /// The biased autocovariance at each lag, averaged over chains: the inverse transform of their mean power spectrum.
    fn autocovariances(&mut self, draws: &[f64], means: &[f64]) -> &[f64] {
        const SIZED: &str = "the buffers were made for these plans";
        let weight = 1.0 / (self.signal.len() as f64 * draws.len() as f64);
        self.power.fill(Complex::ZERO);
        for (chain, mean) in draws.chunks_exact(self.length).zip(means) {
            let (centred, padding) = self.signal.split_at_mut(self.length);
            centred.iter_mut().zip(chain).for_each(|(centred, x)| *centred = x - mean);
            padding.fill(0.0);
            self.forward.process_with_scratch(&mut self.signal, &mut self.spectrum, &mut self.scratch).expect(SIZED);
            self.power.iter_mut().zip(&self.spectrum).for_each(|(power, z)| power.re += weight * z.norm_sqr());
        }
        self.inverse.process_with_scratch(&mut self.power, &mut self.signal, &mut self.scratch).expect(SIZED);
        &self.signal[..self.length]
    }
}

/// τ = −1 + 2·Σ Pₖ over Geyer's initial positive, monotone sequence of Pₖ = ρ₂ₖ + ρ₂ₖ₊₁.
///
/// As in Stan and ArviZ, the even lag of the pair that ends the sum counts once, which steadies antithetic chains.
pub(crate) fn autocorrelation_time(lags: usize, correlation: impl Fn(usize) -> f64) -> f64 {
    let mut time = -1.0;
    let mut least_pair = f64::INFINITY;
    let mut lag = 0;
    loop {
        let even = correlation(lag);
        let pair = even + correlation(lag + 1);
        if pair <= 0.0 || lag + 4 >= lags {
            return time + if pair >= 0.0 { even } else { even.max(0.0) };
        }
        least_pair = least_pair.min(pair);
        time += 2.0 * least_pair;
        lag += 2;
    }
}

pub(super) fn is_constant(values: &[f64]) -> bool {
    values.iter().all(|&x| x == values[0])
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The unbiased sample variance.
pub(super) fn variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / (values.len() as f64 - 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An AR(1) process has ρₜ = φᵗ and τ = (1 + φ) / (1 − φ).
    #[test]
    fn the_autocorrelation_time_of_an_ar1_process() {
        for phi in [0.0_f64, 0.5, 0.95, -0.6] {
            let time = autocorrelation_time(2000, |lag| phi.powi(lag as i32));
            assert!((time - (1.0 + phi) / (1.0 - phi)).abs() < 1e-10, "{phi}: {time}");
        }
    }
}
