//! Ordered categories, cut from a latent number.

use std::panic::Location;

use super::parameter::Domain;
use super::site::{lifted, Batch, Family};
use super::univariate::common_shape;
use super::{last_axis, Density, Support};
use crate::ir::{trace, Binary, Compare, Dtype, Node, Severity};
use crate::lang::special::{ln_1m_exp, Tails};
use crate::lang::{Int, Key, Real};
use crate::{Error, ErrorKind};

macro_rules! ordinal {
    ($(#[$doc:meta])* $Name:ident, is_probit = $is_probit:literal) => {
        $(#[$doc])*
        ///
        /// The categories are numbered from 0, so K − 1 cut points give the values 0 to K − 1.
        #[derive(Clone, Copy, Debug)]
        pub struct $Name(Ordinal);

        impl $Name {
            /// The cut points ascend along their last axis. Any axes before it broadcast with `location`.
            #[track_caller]
            pub fn new(location: impl Into<Real>, cut_points: impl Into<Real>) -> $Name {
                let ordinal = Ordinal { location: location.into(), cuts: cut_points.into(), is_probit: $is_probit };
                trace::pinned(Location::caller(), || ordinal.own_shape());
                $Name(ordinal)
            }
        }

        impl Density for $Name {
            type Value = Int;

            fn batch(&self) -> Batch {
                Batch::new(self.0, self.0.own_shape())
            }
        }
    };
}

ordinal! {
    /// The number of cut points below a logistic variate: P(X ≤ k) = sigmoid(cₖ − η).
    OrderedLogistic, is_probit = false
}

ordinal! {
    /// The number of cut points below a normal variate: P(X ≤ k) = Φ(cₖ − η).
    OrderedProbit, is_probit = true
}

#[derive(Clone, Copy, Debug)]
struct Ordinal {
    location: Real,
    cuts: Real,
    is_probit: bool,
}

impl Ordinal {
    fn own_shape(&self) -> Vec<usize> {
        let (mut shape, name) = (self.cuts.0.shape(), self.name());
        if matches!(shape.last(), None | Some(0)) {
            let message = format!("the cut points of {name} must be a non-empty vector, but have shape {shape:?}");
            trace::fail(Error::new(ErrorKind::Shape, message));
        }
        shape.pop();
        common_shape(&format!("the location and the vectors of cut points of {name}"), [self.location.0.shape(), shape])
    }

    fn against(&self, batch: &[usize]) -> (Real, Node) {
        (Real(lifted(self.location.0, batch.len())), lifted(self.cuts.0, batch.len() + 1))
    }

    fn latent_tails(&self, z: Real) -> Tails {
        if self.is_probit {
            Tails::normal(z)
        } else {
            Tails::of_logit(z)
        }
    }
}

impl Family for Ordinal {
    fn name(&self) -> String {
        if self.is_probit { "OrderedProbit" } else { "OrderedLogistic" }.to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![]
    }

    fn is_homogeneous(&self) -> bool {
        self.own_shape().iter().all(|&len| len == 1)
    }

    fn support(&self, _: &[usize]) -> Support {
        Support::counts(Some((last_axis::len(self.cuts.0) as i64).into()))
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        let ((location, cuts), name) = (self.against(batch), self.name());
        Domain::Finite.check("location", &name, location.0, visible);
        Domain::Finite.check("cut point", &name, cuts, visible);
        let before = last_axis::previous(cuts, f64::NEG_INFINITY);
        before.compare(Compare::Le, cuts).check(Severity::Rejects, &[cuts, before], move |found| {
            let (cut, before) = (found.values[0], found.values[1]);
            Error::new(
                ErrorKind::Parameter,
                format!("the cut points of {name} must ascend, but {cut} follows {before}"),
            )
        });
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let (location, cuts) = self.against(batch);
        let end = |value| last_axis::filled(cuts, 1, value);
        let floors = last_axis::joined(end(f64::NEG_INFINITY), cuts);
        let ceilings = last_axis::joined(cuts, end(f64::INFINITY));
        let [from, to] = [floors, ceilings].map(|cuts| self.latent_tails(Real(last_axis::pick(cuts, x)) - location));
        if self.is_probit {
            return from.up_to(to).0;
        }
        // sigmoid(b) − sigmoid(a) = sigmoid(b)·sigmoid(−a)·(1 − exp(a − b)), whose last factor depends on the cuts alone.
        (to.lower + from.upper).0 + last_axis::pick(ln_1m_exp(Real(floors - ceilings)).0, x)
    }

    fn tails(&self, batch: &[usize], x: Real) -> Tails {
        let (location, cuts) = self.against(batch);
        let cut = Real(last_axis::pick(cuts, x.0.convert(Dtype::I64).broadcast(batch)));
        self.latent_tails(cut - location).clipped(x.lt(0.0), x.ge(last_axis::len(cuts)))
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let (location, cuts) = self.against(batch);
        let latent = location + if self.is_probit { key.normal(batch) } else { key.uniform(batch).logit() };
        let is_below = cuts.compare(Compare::Lt, last_axis::restored(latent.0));
        Some(last_axis::reduce(is_below.convert(Dtype::I64), Binary::Add))
    }
}
