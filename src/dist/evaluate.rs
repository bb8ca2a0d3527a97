//! A distribution as a function in traced code, with no site.

use super::mixture::Weight;
use super::site::{lifted, Batch};
use super::univariate::common_shape;
use super::Site;
use crate::ir::{trace, Binary, Dtype, Node, Severity};
use crate::lang::special::Tails;
use crate::lang::{Bool, Real};
use crate::{Error, ErrorKind};

impl Batch {
    /// The same distribution, filling the events of a value of this shape. Its parameters are checked.
    fn filling(mut self, shape: &[usize]) -> Batch {
        let (name, event) = (self.name(), self.family.event_shape());
        let events = shape.strip_suffix(&event[..]).unwrap_or_else(|| {
            let message = format!("a value of {name} ends in the axes {event:?}, but this has shape {shape:?}");
            trace::fail(Error::new(ErrorKind::Shape, message));
            &[]
        });
        self.shape = common_shape(&format!("{name} and its value"), [self.shape, events.to_vec()]);
        self.family.check_parameters(&self.shape, Severity::Rejects);
        self
    }

    /// The slope for a weight of 0 does not pass through its logarithm. A site leaves it out, because it costs an
    /// exponential for each term, and a sampler never has a weight on its boundary.
    fn with_slopes_for_zero_weights(&self, x: Node, density: Real) -> Real {
        let slope = |(weight, term): (Weight, Real)| {
            (weight.value.0, weight.value.eq(0.0).select((term - density).exp(), 0.0).0)
        };
        let slopes: Vec<_> = self.family.terms(&self.shape, x).into_iter().map(slope).collect();
        density + Real(Node::from(0.0).with_slopes(&slopes))
    }

    pub(super) fn log_prob(self, x: Node) -> Real {
        let site = self.filling(&x.shape());
        let shape = site.ty().shape;
        let x = lifted(x, shape.len()).broadcast(&shape);
        let density = site.with_slopes_for_zero_weights(x, Real(site.log_density(x)));
        let inside = Bool(site.support().contains(x)).select(density, f64::NEG_INFINITY);
        if x.dtype() != Dtype::F64 {
            return inside;
        }
        let event_axes: Vec<usize> = (site.shape.len()..x.rank()).collect();
        Bool(Real(x).is_nan().0.reduce(Binary::Or, &event_axes)).select(f64::NAN, inside)
    }

    pub(super) fn tails_at(self, x: Real) -> Tails {
        if !self.family.event_shape().is_empty() {
            return self.family.tails(&self.shape, x);
        }
        let site = self.filling(&x.shape());
        let Tails { lower, upper } = site.family.tails(&site.shape, x);
        let [lower, upper] = [lower, upper].map(|tail| x.is_nan().select(f64::NAN, tail).broadcast_to(&site.shape[..]));
        Tails { lower, upper }
    }
}
