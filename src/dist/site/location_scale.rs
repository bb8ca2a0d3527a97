//! Families that shift and stretch a standard variate, which a sampler may move in place of the value.

use std::panic::Location;

use super::{Batch, Family};
use crate::dist::normal::ln_normal;
use crate::dist::univariate::Univariate;
use crate::dist::{self, last_axis, Density, Iid, Modified};
use crate::ir::{trace, Node};
use crate::lang::Real;
use crate::{Error, ErrorKind};

/// A one-to-one map to the value from a variate z whose distribution depends on neither the location nor the scale.
/// z has the shape of the value in unconstrained space.
pub(in crate::dist) trait LocationScale {
    fn scale(&self) -> Node;
    fn value(&self, batch: &[usize], z: Node) -> Node;
    fn standardized(&self, batch: &[usize], x: Node) -> Node;
    /// That of z. The result broadcasts to `batch`.
    fn standard_log_density(&self, batch: &[usize], z: Node) -> Node;
}

/// The location and the scale act on the unconstrained scale, so that a log-normal value is exp(μ + σ·z).
impl<U: Univariate> LocationScale for U {
    fn scale(&self) -> Node {
        parameter(*self, "scale")
    }

    fn value(&self, batch: &[usize], z: Node) -> Node {
        let [location, scale] = ["location", "scale"].map(|name| parameter(self.against(batch), name));
        Family::support(self, batch).constrain(location + scale * z, batch).0
    }

    fn standardized(&self, batch: &[usize], x: Node) -> Node {
        let [location, scale] = ["location", "scale"].map(|name| parameter(self.against(batch), name));
        (Family::support(self, batch).unconstrain(x) - location) / scale
    }

    fn standard_log_density(&self, batch: &[usize], z: Node) -> Node {
        let mut standard = *self;
        for (name, _, node) in standard.parameters() {
            match name {
                "location" => *node = 0.0.into(),
                "scale" => *node = 1.0.into(),
                _ => {}
            }
        }
        let (x, ln_jacobian) = Family::support(self, batch).constrain(z, batch);
        Family::log_density(&standard, batch, x) + ln_jacobian
    }
}

fn parameter(mut family: impl Univariate, name: &str) -> Node {
    let found = family.parameters().into_iter().find(|parameter| parameter.0 == name);
    *found.expect("a location-scale family has a location and a scale").2
}

/// The log density of vectors of independent standard normal variates.
pub(in crate::dist) fn ln_standard_normal(z: Node) -> Node {
    last_axis::sum(ln_normal(Real(z), 1.0.into(), 0.0).0)
}

macro_rules! non_centered {
    ($($Family:ident),*) => {$(
        impl dist::$Family {
            /// Makes a sampler move the standard variate z in place of the value, which is z stretched by the scale and
            /// shifted by the location. That removes the funnel of a hierarchy whose scale the data says little about.
            /// Draws, observations and scores stay those of the value.
            #[track_caller]
            pub fn non_centered(&self) -> Modified<Real> {
                non_centered(self)
            }
        }
    )*};
}

non_centered!(Normal, StudentT, Cauchy, Laplace, Logistic, Gumbel, SkewNormal, LogNormal);
non_centered!(MultiNormal, MultiStudentT, GaussianRandomWalk, ZeroSumNormal);

impl<D: Density<Value = Real>> Iid<D> {
    /// As [`Normal::non_centered`](dist::Normal::non_centered). It is an error unless the copies are of a location-scale
    /// family.
    #[track_caller]
    pub fn non_centered(&self) -> Modified<Real> {
        non_centered(self)
    }
}

#[track_caller]
fn non_centered(base: &impl Density) -> Modified<Real> {
    Modified::of(trace::pinned(Location::caller(), || {
        let batch = base.batch();
        if batch.family.location_scale().is_none() {
            let name = batch.family.name();
            refuse(format!("`.non_centered()` needs a location-scale family, such as Normal, which {name} is not"));
        }
        Batch { is_non_centered: true, ..batch }
    }))
}

fn refuse(message: String) {
    trace::fail(Error::new(ErrorKind::Unsupported, message));
}

impl Batch {
    /// The map from the variate that a sampler moves, if this is non-centred.
    pub(in crate::dist) fn standard_form(&self) -> Option<&dyn LocationScale> {
        self.family.location_scale().filter(|_| self.is_non_centered)
    }

    /// For `user` to make another family of, in which `.non_centered()` would be lost.
    pub(in crate::dist) fn centered(self, user: &str) -> Batch {
        if self.is_non_centered {
            let name = self.family.name();
            refuse(format!("{user} gives no location-scale family, so its {name} cannot be `.non_centered()`"));
        }
        self
    }
}
