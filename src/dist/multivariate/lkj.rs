//! The LKJ distribution (Lewandowski, Kurowicka and Joe, 2009).

use std::f64::consts::PI;

use super::bartlett::{self, row_numbers};
use super::{at_caller, checked_size, density, ln_rising, per_event, per_vector};
use crate::dist::parameter::Domain;
use crate::dist::site::Family;
use crate::dist::support::Joint;
use crate::dist::{last_axis, Support};
use crate::ir::{Node, Severity};
use crate::lang::linalg::matrix::{self, diagonal, strictly_lower};
use crate::lang::{Key, Real};

const NAME: &str = "Lkj";

/// The LKJ distribution over K × K correlation matrices R: proportional to det(R)^(η − 1), and fully normalised.
///
/// η = 1 is uniform, and a larger η draws R towards the identity. Each correlation has variance 1/(2η + K − 1).
#[derive(Clone, Copy, Debug)]
pub struct Lkj {
    size: usize,
    eta: Real,
    set: Joint,
}

impl Lkj {
    /// Over the matrix R itself.
    #[track_caller]
    pub fn new(size: usize, eta: impl Into<Real>) -> Lkj {
        at_caller(|| Lkj::of(Joint::Correlation, size, eta.into()))
    }

    /// Over the lower triangular L with L·Lᵀ = R. This is faster, and stays accurate when R is nearly singular.
    #[track_caller]
    pub fn cholesky(size: usize, eta: impl Into<Real>) -> Lkj {
        at_caller(|| Lkj::of(Joint::CorrelationFactor, size, eta.into()))
    }

    fn of(set: Joint, size: usize, eta: Real) -> Lkj {
        Lkj { size: checked_size(NAME, set, size), eta, set }.validated()
    }

    fn own_shape(&self) -> Vec<usize> {
        self.eta.0.shape()
    }

    /// Row i of L is a normal vector of length i and a χ variate, scaled to length 1. This is half the degrees of
    /// freedom of each row's χ.
    fn shapes(&self, batch: &[usize]) -> Real {
        per_vector(self.eta, batch) + 0.5 * ((self.size - 1) as f64 - row_numbers(self.size, batch))
    }
}

density!(Lkj, Real);

impl Family for Lkj {
    fn name(&self) -> String {
        NAME.to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![self.size; 2]
    }

    fn is_homogeneous(&self) -> bool {
        self.has_one_law()
    }

    fn support(&self, _: &[usize]) -> Support {
        Support::joint(self.set)
    }

    fn check_parameters(&self, batch: &[usize], visible: Severity) {
        Domain::Positive.check("shape", NAME, per_event(self.eta, batch).0, visible);
    }

    /// The rows of L are independent, and one of shape a has density Γ(a + i/2)/(Γ(a)·π^(i/2))·Lᵢᵢ^(2a − 2).
    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let is_factor = self.set == Joint::CorrelationFactor;
        let factor = if is_factor { x } else { matrix::cholesky(x) };
        // Near 1, a diagonal entry has lost the digits that the rest of its row still holds.
        let rest = Real(last_axis::sum(strictly_lower(factor * factor)));
        let ln_diagonal = rest.lt(0.5).select(0.5 * (-rest).ln_1p(), Real(diagonal(factor)).ln());
        let (shapes, half_rows) = (self.shapes(batch), 0.5 * row_numbers(self.size, batch));
        let constants = ln_rising(shapes, half_rows) - half_rows * PI.ln();
        let powers = 2.0 * (if is_factor { shapes } else { per_vector(self.eta, batch) } - 1.0);
        last_axis::sum((powers * ln_diagonal).0) + last_axis::sum(constants.0)
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let rows = bartlett::draw(key, self.shapes(batch), batch);
        let factor = rows / matrix::column(Real(last_axis::sum(rows * rows)).sqrt().0);
        if self.set == Joint::CorrelationFactor {
            return Some(factor);
        }
        Some(matrix::with_diagonal(matrix::times_transpose(factor) / bartlett::margin(self.size), 1.0.into()))
    }
}
