//! The Dirichlet distribution.

use std::panic::Location;

use super::parameter::{ln_gamma_draws, Domain};
use super::saddle_point::{gamma_peak, gamma_term, unless_large};
use super::site::{lifted, Batch, Family};
use super::{last_axis, Density, Support};
use crate::ir::{trace, Binary, Node, Severity};
use crate::lang::{Key, Real};
use crate::{Error, ErrorKind};

/// The Dirichlet distribution over vectors that sum to 1: Γ(Σα)·Π xᵢ^(αᵢ − 1)/Γ(αᵢ).
#[derive(Clone, Copy, Debug)]
pub struct Dirichlet {
    concentration: Real,
}

impl Dirichlet {
    /// The last axis of `concentration` holds one vector α, and any axes before it hold independent ones.
    #[track_caller]
    pub fn new(concentration: impl Into<Real>) -> Dirichlet {
        let concentration: Real = concentration.into();
        let shape = concentration.0.shape();
        if matches!(shape.last(), None | Some(0)) {
            let message = format!("the concentration of Dirichlet must be a non-empty vector, but has shape {shape:?}");
            trace::fail(Error::new(ErrorKind::Shape, message).at(Location::caller()));
        }
        Dirichlet { concentration }
    }

    fn against(&self, batch: &[usize]) -> Real {
        Real(lifted(self.concentration.0, batch.len() + 1))
    }
}

impl Density for Dirichlet {
    type Value = Real;

    fn batch(&self) -> Batch {
        let mut shape = self.concentration.0.shape();
        shape.pop();
        Batch::new(*self, shape)
    }
}

impl Family for Dirichlet {
    fn name(&self) -> String {
        "Dirichlet".to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![last_axis::len(self.concentration.0)]
    }

    fn is_homogeneous(&self) -> bool {
        self.concentration.0.len() == last_axis::len(self.concentration.0)
    }

    fn support(&self, _: &[usize]) -> Support {
        Support::simplex()
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        Domain::Positive.check("concentration", "Dirichlet", self.against(batch).0, visible);
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let sum = |terms: Real| Real(last_axis::sum(terms.0));
        let (alpha, x) = (self.against(batch), Real(x));
        let (total, ln_x) = (sum(alpha), x.ln());
        let usual = sum((alpha - 1.0).weigh(ln_x)) + (total.ln_gamma() - sum(alpha.ln_gamma()));
        let gammas = gamma_term(alpha, Real(last_axis::restored(total.0)), x, ln_x);
        unless_large(total, usual, sum(gammas) - gamma_peak(total)).0
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        // Gamma variates over their sum. With small shapes all of them can underflow, so the largest is scaled to 1.
        let ln_gammas = ln_gamma_draws(key, self.against(batch), &[batch, &self.event_shape()].concat()).0;
        let gammas = Real(ln_gammas - last_axis::restored(last_axis::reduce(ln_gammas, Binary::Max))).exp().0;
        Some((gammas / last_axis::restored(last_axis::sum(gammas))).binary(Binary::Max, f64::MIN_POSITIVE))
    }
}
