//! The chi-squared distribution, and the scaled inverse of it.

use super::parameter::Domain;
use super::univariate::{density, Parameters, Univariate};
use super::{Gamma, InvGamma, Support};
use crate::ir::Severity;
use crate::lang::special::Tails;
use crate::lang::{Key, Real};

/// The chi-squared distribution, which is `Gamma::new(nu / 2.0, 0.5)`.
#[derive(Clone, Copy, Debug)]
pub struct ChiSquared {
    nu: Real,
}

impl ChiSquared {
    /// With `nu` degrees of freedom.
    #[track_caller]
    pub fn new(nu: impl Into<Real>) -> ChiSquared {
        ChiSquared { nu: nu.into() }
    }

    fn gamma(&self) -> Gamma {
        Gamma::new(0.5 * self.nu, 0.5)
    }
}

density!(ChiSquared, Real);

impl Univariate for ChiSquared {
    type Value = Real;
    const NAME: &'static str = "ChiSquared";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("degrees of freedom", Domain::Positive, &mut self.nu.0)]
    }

    fn support(&self) -> Support {
        Support::non_negative()
    }

    fn log_density(&self, x: Real) -> Real {
        self.gamma().log_density(x)
    }

    fn tails(&self, x: Real) -> Tails {
        self.gamma().tails(x)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        self.gamma().draw(key, shape)
    }
}

/// The scaled inverse chi-squared distribution, which is `InvGamma::new(nu / 2.0, nu * scale * scale / 2.0)`.
#[derive(Clone, Copy, Debug)]
pub struct ScaledInvChiSquared {
    nu: Real,
    scale: Real,
}

impl ScaledInvChiSquared {
    /// A variance, given `nu` degrees of freedom with standard deviation `scale`.
    #[track_caller]
    pub fn new(nu: impl Into<Real>, scale: impl Into<Real>) -> ScaledInvChiSquared {
        ScaledInvChiSquared { nu: nu.into(), scale: scale.into() }.validated()
    }

    fn inv_gamma(&self) -> InvGamma {
        InvGamma::new(0.5 * self.nu, self.gamma_scale())
    }

    fn gamma_scale(&self) -> Real {
        0.5 * self.nu * self.scale * self.scale
    }
}

density!(ScaledInvChiSquared, Real);

impl Univariate for ScaledInvChiSquared {
    type Value = Real;
    const NAME: &'static str = "ScaledInvChiSquared";

    fn parameters(&mut self) -> Parameters<'_> {
        vec![("degrees of freedom", Domain::Positive, &mut self.nu.0), ("scale", Domain::Positive, &mut self.scale.0)]
    }

    fn check_jointly(&self) {
        Domain::Positive.check("product nu·scale²/2", Self::NAME, self.gamma_scale().0, Severity::Rejects);
    }

    fn support(&self) -> Support {
        Support::positive()
    }

    fn log_density(&self, x: Real) -> Real {
        self.inv_gamma().log_density(x)
    }

    fn tails(&self, x: Real) -> Tails {
        self.inv_gamma().tails(x)
    }

    fn draw(&self, key: Key, shape: &[usize]) -> Option<Real> {
        self.inv_gamma().draw(key, shape)
    }
}
