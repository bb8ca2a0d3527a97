//! Numbers of about 32 digits, each the sum of two doubles (Dekker 1971), as exact values to judge rounding by.

use std::ops::{Add, Mul};

#[derive(Clone, Copy)]
pub struct Twofold(f64, f64);

impl From<f64> for Twofold {
    fn from(x: f64) -> Twofold {
        Twofold(x, 0.0)
    }
}

fn exact_sum(a: f64, b: f64) -> Twofold {
    let sum = a + b;
    let taken = sum - a;
    Twofold(sum, (a - (sum - taken)) + (b - taken))
}

impl<T: Into<Twofold>> Add<T> for Twofold {
    type Output = Twofold;

    fn add(self, other: T) -> Twofold {
        let other = other.into();
        let Twofold(sum, error) = exact_sum(self.0, other.0);
        exact_sum(sum, error + self.1 + other.1)
    }
}

impl<T: Into<Twofold>> Mul<T> for Twofold {
    type Output = Twofold;

    fn mul(self, other: T) -> Twofold {
        let other = other.into();
        let product = self.0 * other.0;
        exact_sum(product, self.0.mul_add(other.0, -product) + self.0 * other.1 + self.1 * other.0)
    }
}

impl Twofold {
    /// From mpmath.
    pub const LN_SQRT_TAU: Twofold = Twofold(0.9189385332046728, -3.8782941580672414e-17);

    pub fn rounded(self) -> f64 {
        self.0
    }

    /// By a step of Newton's method, as is the logarithm.
    pub fn recip(self) -> Twofold {
        (self * -self.0.recip() + 2.0) * self.0.recip()
    }

    pub fn ln(self) -> Twofold {
        self * Twofold::from(-self.0.ln()).exp() + -1.0 + self.0.ln()
    }

    /// Taylor's series at a 1,024th of the argument, squared ten times.
    pub fn exp(self) -> Twofold {
        let small = self * (1.0 / 1024.0);
        let series =
            (1..14).rev().fold(Twofold::from(1.0), |sum, k| sum * small * Twofold::from(f64::from(k)).recip() + 1.0);
        (0..10).fold(series, |power, _| power * power)
    }
}

#[test]
fn twofold_numbers_agree_with_mpmath() {
    for (found, [high, low]) in [
        (Twofold::from(41.5).exp(), [1.0549235777020814e18, 10.450539171166149]),
        (Twofold::from(0.3).ln(), [-1.2039728043259361, 8.935521583403776e-17]),
        (Twofold::from(0.3).recip(), [3.3333333333333335, -2.467162276944792e-17]),
    ] {
        assert!(((found + -high + -low).0 / high).abs() < 1e-27);
    }
}
