//! The Poisson distribution.

use super::parameter::{check_drawable_count, Domain};
use super::saddle_point::poisson_term;
use super::univariate::{density, Parameters, Univariate};
use super::Support;
use crate::ir::Law;
use crate::lang::special::{gamma_tails, Tails};
use crate::lang::{Int, Key, Real};

/// The Poisson distribution: λ^k·exp(−λ) / k!.
#[derive(Clone, Copy, Debug)]
pub struct Poisson {
    parameter: Real,
    is_log: bool,
}

impl Poisson {
    /// With mean `rate`, which may be 0.
    #[track_caller]
    pub fn new(rate: impl Into<Real>) -> Poisson {
        Poisson { parameter: rate.into(), is_log: false }
    }

    /// With mean exp(`log_rate`).
    #[track_caller]
    pub fn log(log_rate: impl Into<Real>) -> Poisson {
        Poisson { parameter: log_rate.into(), is_log: true }
    }

    fn rate(&self) -> Real {
        if self.is_log {
            self.parameter.exp()
        } else {
            self.parameter
        }
    }

    fn ln_rate(&self) -> Real {
        if self.is_log {
            self.parameter
        } else {
            self.parameter.ln()
        }
    }
}

density!(Poisson, Int);

impl Univariate for Poisson {
    type Value = Int;
    const NAME: &'static str = "Poisson";

    fn parameters(&mut self) -> Parameters<'_> {
        let (name, domain) = if self.is_log { ("log rate", Domain::LogRate) } else { ("rate", Domain::NonNegative) };
        vec![(name, domain, &mut self.parameter.0)]
    }

    fn support(&self) -> Support {
        Support::counts(None)
    }

    fn log_density(&self, x: Int) -> Real {
        let (k, rate, ln_rate) = (Real::from(x), self.rate(), self.ln_rate());
        poisson_term(k, rate, Real::from(0.0), (k.weigh(ln_rate) - rate) - (k + 1.0).ln_gamma())
    }

    fn tails(&self, x: Real) -> Tails {
        gamma_tails(x + 1.0, self.rate(), self.ln_rate()).mirrored()
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Int> {
        let rate = self.rate().0;
        check_drawable_count("rate", Self::NAME, rate);
        Some(Int(key.draw(Law::Poisson, &[rate], shape)))
    }
}
