//! Distributions over ascending vectors.

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use genjit_kernels::scalar::ln_gamma;

use super::site::{Batch, Family};
use super::{last_axis, Density, Support};
use crate::ir::{trace, Node, Severity};
use crate::lang::{Bool, Key, Real};
use crate::{Error, ErrorKind};

/// What [`Density::ordered`] gives.
#[derive(Clone, Debug)]
pub struct Ordered<D> {
    batch: Batch,
    base: PhantomData<D>,
}

impl<D: Density> Ordered<D> {
    #[track_caller]
    pub(super) fn new(base: &D) -> Ordered<D> {
        Ordered {
            batch: trace::pinned(Location::caller(), || ascending(base.batch().centered("`.ordered`"))),
            base: PhantomData,
        }
    }
}

impl<D: Density> Density for Ordered<D> {
    type Value = Real;

    fn batch(&self) -> Batch {
        self.batch.clone()
    }
}

fn ascending(base: Batch) -> Batch {
    let name = base.family.name();
    let message = match base.shape.split_last() {
        _ if !base.family.event_shape().is_empty() => format!("{name} cannot be ordered: its elements are dependent"),
        None => format!("`.ordered()` needs a vector, but this {name} is a scalar; write `.iid(n).ordered()`"),
        Some((&len, rest)) => {
            let is_order_statistics = base.family.is_homogeneous();
            return Batch::new(Ascending { base: base.family, len, is_order_statistics }, rest.to_vec());
        }
    };
    trace::fail(Error::new(ErrorKind::Shape, message));
    base
}

/// Σ ln m! over the runs of m equal point masses in a sorted vector, whose orders are all the same one.
fn ln_ties(x: Node, is_atom: Bool) -> Node {
    let is_tied = is_atom & Real(x).eq(Real(last_axis::previous(x, f64::NAN)));
    let [places] = last_axis::scan([0.0], [Real::from(is_tied).0], |[place], [is_tied]| [place * is_tied + 1.0]);
    last_axis::sum(Real(places).ln().0)
}

struct Ascending {
    base: Arc<dyn Family>,
    len: usize,
    is_order_statistics: bool,
}

impl Ascending {
    fn elements(&self, batch: &[usize]) -> Vec<usize> {
        [batch, &[self.len]].concat()
    }
}

impl Family for Ascending {
    fn name(&self) -> String {
        format!("ordered {}", self.base.name())
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![self.len]
    }

    fn is_homogeneous(&self) -> bool {
        self.is_order_statistics
    }

    fn support(&self, batch: &[usize]) -> Support {
        self.base.support(&self.elements(batch)).ordered()
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        self.base.check_parameters(&self.elements(batch), visible);
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let elements = self.elements(batch);
        let unordered = last_axis::sum(self.base.log_density(&elements, x).broadcast(&elements));
        if self.is_order_statistics {
            let ln_orders = unordered + ln_gamma(self.len as f64 + 1.0);
            self.base.support(&elements).is_atom(x).map_or(ln_orders, |is_atom| ln_orders - ln_ties(x, is_atom))
        } else {
            unordered
        }
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        self.is_order_statistics.then(|| self.base.draw(&self.elements(batch), key))?.map(|x| Real(x).sorted().0)
    }
}
