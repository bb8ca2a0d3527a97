//! What a vector or a matrix must satisfy, and what to say when it does not.

use super::matrix::{column, diagonal, leading, mask, order, row, transposed};
use crate::ir::{epsilon, Binary, Compare, Evidence, Node, Severity};
use crate::lang::Real;
use crate::{Error, ErrorKind};

/// How far apart mirrored entries may be, relative to their scale. A mistake is far larger, and the rounding in a
/// conditional covariance, which is a small difference, can come near it.
const ASYMMETRY: f64 = 1e-5;

pub(crate) struct Rule {
    /// Its leading axes are those of the stack that it judges.
    holds: Node,
    values: Vec<Node>,
    /// Completes "it must …".
    complaint: fn(&Evidence) -> String,
}

/// The position within its matrix of the entry at fault.
fn entry(found: &Evidence) -> [usize; 2] {
    found.element.last_chunk().copied().unwrap_or_default()
}

fn last_axes(x: Node, count: usize, op: Binary) -> Node {
    x.reduce(op, &(x.rank().saturating_sub(count)..x.rank()).collect::<Vec<_>>())
}

/// It is finite even if `size` is not, so that the rule fails at the entry that is not finite and not beside it.
fn root_of_tolerance(size: Node) -> Node {
    (ASYMMETRY * Real(size).is_finite().select(Real(size).abs(), f64::MAX)).sqrt().0
}

impl Rule {
    pub(crate) fn new(holds: Node, values: &[Node], complaint: fn(&Evidence) -> String) -> Rule {
        Rule { holds, values: values.to_vec(), complaint }
    }

    /// Finite, and symmetric to within `down`·`across`, which broadcast against `x`. Their product is not formed, so that
    /// the rule costs O(n) once the optimiser has found the difference to be 0.
    fn symmetric_at(x: Node, down: Node, across: Node) -> Rule {
        let holds = Real(Real(x - transposed(x)).abs().0.weigh(down.recip())).le(Real(across));
        Rule::new(holds.0, &[x, transposed(x)], |found| {
            let ([i, j], here, there) = (entry(found), found.values[0], found.values[1]);
            match (here.to_f64().is_finite(), there.to_f64().is_finite()) {
                (false, _) => format!("be finite, but has {here} at [{i}, {j}]"),
                (_, false) => format!("be finite, but has {there} at [{j}, {i}]"),
                _ => format!("be symmetric, but has {here} at [{i}, {j}] and {there} at [{j}, {i}]"),
            }
        })
    }

    /// Finite, and symmetric on the scale of its largest entry.
    pub(crate) fn symmetric(x: Node) -> Rule {
        let root = root_of_tolerance(last_axes(Real(x).abs().0, 2, Binary::Max)).spread(&[], &[1, 1]);
        Rule::symmetric_at(x, root, root)
    }

    /// Finite, symmetric on the scale of each row and column, and with a Cholesky `factor`.
    pub(crate) fn positive_definite(x: Node, factor: Node) -> [Rule; 2] {
        let roots = root_of_tolerance(diagonal(x));
        let has_factor = last_axes(Real(diagonal(factor)).gt(0.0).0, 1, Binary::And);
        let definite =
            Rule::new(has_factor, &[last_axes(diagonal(x), 1, Binary::Min)], |found| match found.values[0] {
                least if least.to_f64() <= 0.0 => format!("be positive definite, but has {least} on its diagonal"),
                _ => "be positive definite, but has an eigenvalue that is negative or rounds to 0".to_owned(),
            });
        [Rule::symmetric_at(x, column(roots), row(roots)), definite]
    }

    /// Finite and lower triangular, with a positive diagonal.
    pub(crate) fn cholesky_factor(x: Node) -> Rule {
        let (finite, positive, zero) = (Real(x).is_finite().0, Real(x).gt(0.0).0, Real(x).eq(0.0).0);
        let holds = finite & (mask(x, Compare::Lt) | mask(x, Compare::Eq).select(positive, zero));
        Rule::new(holds, &[x], |found| {
            let ([i, j], value) = (entry(found), found.values[0]);
            let requirement = match i.cmp(&j) {
                _ if !value.to_f64().is_finite() => "be finite",
                std::cmp::Ordering::Equal => "have a positive diagonal",
                _ => "be lower triangular",
            };
            format!("{requirement}, but has {value} at [{i}, {j}]")
        })
    }

    /// A triangular matrix that has an inverse.
    pub(super) fn nonzero_diagonal(x: Node) -> Rule {
        let entries = Real(diagonal(x));
        let holds = entries.is_finite() & entries.ne(0.0);
        let least = last_axes(holds.select(f64::INFINITY, entries).0, 1, Binary::Min);
        Rule::new(last_axes(holds.0, 1, Binary::And), &[least], |found| {
            format!("be finite and not singular, but has {} on its diagonal", found.values[0])
        })
    }

    /// Each pivot of the LU factors is more than the rounding error of the terms that were subtracted to give it.
    pub(super) fn invertible(factors: Node) -> Rule {
        let terms = mask(factors, Compare::Lt).select(Real(factors * transposed(factors)).abs().0, 0.0);
        let noise = last_axes(terms, 1, Binary::Add) * (order(factors) as f64 * epsilon());
        let holds = Real(diagonal(factors)).abs().gt(Real(noise));
        Rule::new(last_axes(holds.0, 1, Binary::And), &[], |_| {
            "have an inverse, but is singular to rounding error, or not finite".to_owned()
        })
    }

    /// Ties the rule to the matrix `x`, so that a failure outside any site is blamed on the site which `x` reaches.
    pub(super) fn about(self, x: Node) -> Rule {
        let whole = |node: Node| if node.shape() == leading(x, 2) { node.spread(&[], &[1, 1]) } else { node };
        let values = self.values.into_iter().map(whole).chain([x]).collect();
        Rule { holds: whole(self.holds), values, ..self }
    }

    /// Whether it holds throughout each position of the first `rank` axes.
    pub(crate) fn holds(&self, rank: usize) -> Node {
        last_axes(self.holds, self.holds.rank().saturating_sub(rank), Binary::And)
    }

    /// Where it fails, a sampler rejects the proposal.
    pub(crate) fn check(self, kind: ErrorKind, subject: &str) {
        let (subject, complaint) = (subject.to_owned(), self.complaint);
        let describe = move |found: &Evidence| Error::new(kind, format!("{subject} must {}", complaint(found)));
        self.holds.check(Severity::Rejects, &self.values, describe);
    }
}
