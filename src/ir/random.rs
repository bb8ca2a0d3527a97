//! The counter-based generator, and the laws that are drawn from it directly.
//!
//! The generator is Philox2x64-10 (Salmon et al. 2011). A key has 2⁶⁴ streams; block `b` of stream `s` is the cipher of
//! the counter `(s, b)`, and the last block, which no draw reaches, is the key of the child `s`.

use std::convert::Infallible;

use rand::{RngExt, TryRng};
use rand_distr::{Binomial, Gamma, Open01, Poisson, StandardNormal};

use super::{Dtype, Scalar};

/// The largest Poisson rate or binomial count that is drawn. Every draw is then exact as an `f64`.
pub(crate) const MAX_COUNT: f64 = 1e15;

/// The smallest gamma shape that is drawn. Below it even the logarithm of a draw can overflow.
pub(crate) const MIN_SHAPE: f64 = 1e-300;

pub(crate) const ROUNDS: usize = 10;
pub(crate) const MULTIPLIER: u64 = 0xD2B7_4407_B1CE_6E93;
pub(crate) const KEY_STEP: u64 = 0x9E37_79B9_7F4A_7C15;

fn philox(mut key: u64, [mut left, mut right]: [u64; 2]) -> [u64; 2] {
    for _ in 0..ROUNDS {
        let product = u128::from(left) * u128::from(MULTIPLIER);
        (left, right) = ((product >> 64) as u64 ^ key ^ right, product as u64);
        key = key.wrapping_add(KEY_STEP);
    }
    [left, right]
}

pub(crate) fn child_key(key: u64, stream: u64) -> u64 {
    philox(key, [stream, u64::MAX])[0]
}

pub(crate) struct Stream {
    key: u64,
    counter: [u64; 2],
    spare: Option<u64>,
}

impl Stream {
    pub(crate) fn new(key: u64, stream: u64) -> Stream {
        Stream { key, counter: [stream, 0], spare: None }
    }
}

impl TryRng for Stream {
    type Error = Infallible;

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.spare.take().unwrap_or_else(|| {
            let [word, spare] = philox(self.key, self.counter);
            self.counter[1] += 1;
            self.spare = Some(spare);
            word
        }))
    }

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|word| word as u32)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand::rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}

/// The draws from which all others are built. A parameter outside its domain gives NaN, or −1 for a count;
/// distributions check their parameters before they draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Law {
    /// On the open interval (0, 1).
    Uniform,
    Normal,
    /// `(shape)`, from [`MIN_SHAPE`]: the logarithm of a Gamma(shape, 1) variate, which for a small shape would itself underflow.
    LnGamma,
    /// `(rate)`, up to [`MAX_COUNT`].
    Poisson,
    /// `(trials, probability)`, up to [`MAX_COUNT`] trials.
    Binomial,
}

impl Law {
    pub(crate) fn parameters(self) -> &'static [Dtype] {
        match self {
            Law::Uniform | Law::Normal => &[],
            Law::LnGamma | Law::Poisson => &[Dtype::F64],
            Law::Binomial => &[Dtype::I64, Dtype::F64],
        }
    }

    pub(crate) fn dtype(self) -> Dtype {
        match self {
            Law::Uniform | Law::Normal | Law::LnGamma => Dtype::F64,
            Law::Poisson | Law::Binomial => Dtype::I64,
        }
    }

    /// One draw. `parameter(k)` gives the bits of the k-th parameter.
    pub(crate) fn draw(self, stream: &mut Stream, parameter: impl Fn(usize) -> u64) -> Scalar {
        let real = |k| f64::from_bits(parameter(k));
        match self {
            Law::Uniform => stream.sample::<f64, _>(Open01).into(),
            Law::Normal => stream.sample::<f64, _>(StandardNormal).into(),
            Law::LnGamma => ln_gamma_variate(stream, real(0)).unwrap_or(f64::NAN).into(),
            Law::Poisson => poisson(stream, real(0)).unwrap_or(-1).into(),
            Law::Binomial => binomial(stream, parameter(0) as i64, real(1)).unwrap_or(-1).into(),
        }
    }
}

/// Gamma(a) is Gamma(a + 1)·U^(1/a), which on the log scale holds for the smallest shapes.
fn ln_gamma_variate(stream: &mut Stream, shape: f64) -> Option<f64> {
    let boosted = shape <= 1.0;
    let law = Gamma::new(if boosted { shape + 1.0 } else { shape }, 1.0).ok();
    let variate: f64 = stream.sample(law.filter(|_| shape >= MIN_SHAPE && shape.is_finite())?);
    Some(variate.ln() + if boosted { stream.sample::<f64, _>(Open01).ln() / shape } else { 0.0 })
}

fn poisson(stream: &mut Stream, rate: f64) -> Option<i64> {
    // `rand_distr` refuses a rate of 0.
    if rate == 0.0 {
        return Some(0);
    }
    Some(stream.sample(Poisson::new(rate).ok().filter(|_| rate <= MAX_COUNT)?) as i64)
}

/// The probabilities that `rand_distr` uses are off by about trials·ε, so many trials are first halved exactly: a
/// success is a uniform variate below p, and the median of the variates, which is beta distributed, settles half of them.
fn binomial(stream: &mut Stream, trials: i64, probability: f64) -> Option<i64> {
    if !(0.0..=MAX_COUNT).contains(&(trials as f64)) || !(0.0..=1.0).contains(&probability) {
        return None;
    }
    if probability > 0.5 {
        return Some(trials - binomial(stream, trials, 1.0 - probability)?);
    }
    if trials <= 1 << 24 {
        return Some(stream.sample(Binomial::new(trials as u64, probability).ok()?) as i64);
    }
    let rank = trials / 2;
    let [below, above] = [rank, trials + 1 - rank].map(|shape| Gamma::new(shape as f64, 1.0).ok());
    let (below, above) = (stream.sample(below?), stream.sample(above?));
    let median = below / (below + above);
    if probability < median {
        binomial(stream, rank - 1, probability / median)
    } else {
        Some(rank + binomial(stream, trials - rank, (probability - median) / (1.0 - median))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_gives_the_known_answers_of_random123() {
        assert_eq!(philox(0, [0, 0]), [0xca00a0459843d731, 0x66c24222c9a845b5]);
        assert_eq!(philox(!0, [!0, !0]), [0x65b021d60cd8310f, 0x4d02f3222f86df20]);
        let digits_of_pi = philox(0xa4093822299f31d0, [0x243f6a8885a308d3, 0x13198a2e03707344]);
        assert_eq!(digits_of_pi, [0x0a5e742c2997341c, 0xb0f883d38000de5d]);
    }
}
