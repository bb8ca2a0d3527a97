//! The matrix Σ = C·Cᵀ that spreads an elliptical distribution, in any of the forms that users give it.

use super::misfit;
use crate::dist::last_axis;
use crate::dist::site::lifted;
use crate::ir::Node;
use crate::lang::linalg::matrix::{self, map_vectors, transposed};
use crate::lang::linalg::Rule;
use crate::lang::Real;
use crate::ErrorKind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// Σ, under this name.
    Matrix(&'static str),
    /// The lower triangular C.
    Factor,
    /// Σ⁻¹ = L·Lᵀ, so that C is L⁻ᵀ.
    Precision,
}

/// It is factorised when it is made, so its checks, its density and its draws share the factor.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    family: &'static str,
    form: Form,
    given: Node,
    pub factor: Node,
}

impl Form {
    fn name(self) -> &'static str {
        match self {
            Form::Matrix(name) => name,
            Form::Factor => "Cholesky factor",
            Form::Precision => "precision",
        }
    }
}

impl Scale {
    pub(super) fn new(family: &'static str, form: Form, given: Real) -> Scale {
        let given = match given.0.shape()[..] {
            [.., rows, columns] if rows == columns && rows > 0 => given.0,
            ref shape => misfit(format!(
                "the {} of {family} must be a non-empty square matrix, but has shape {shape:?}",
                form.name()
            )),
        };
        Scale { family, form, given, factor: if form == Form::Factor { given } else { matrix::cholesky(given) } }
    }

    pub(super) fn size(&self) -> usize {
        matrix::order(self.given)
    }

    /// `location`, if it is a scalar or has an entry for each row.
    pub(super) fn suited(&self, location: Real) -> Real {
        let (shape, own) = (location.0.shape(), self.given.shape());
        if shape.last().is_some_and(|&len| len != self.size()) {
            let (family, name) = (self.family, self.form.name());
            misfit(format!(
                "the location of {family} has shape {shape:?}, which does not suit a {name} of shape {own:?}"
            ));
        }
        location
    }

    pub(super) fn check(&self, batch: &[usize]) {
        let [given, factor] = [self.given, self.factor].map(|x| lifted(x, batch.len() + 2));
        let rules = match self.form {
            Form::Factor => vec![Rule::cholesky_factor(given)],
            Form::Matrix(_) | Form::Precision => Rule::positive_definite(given, factor).into(),
        };
        let subject = format!("the {} of {}", self.form.name(), self.family);
        rules.into_iter().for_each(|rule| rule.check(ErrorKind::Parameter, &subject));
    }

    /// ln det C, which broadcasts against `batch`.
    pub(super) fn ln_determinant(&self, batch: &[usize]) -> Real {
        let sum = Real(lifted(last_axis::sum(Real(matrix::diagonal(self.factor)).ln().0), batch.len()));
        if self.form == Form::Precision {
            -sum
        } else {
            sum
        }
    }

    /// C⁻¹·x, for each vector of a whole batch.
    pub(super) fn whitened(&self, x: Real) -> Real {
        let is_precision = self.form == Form::Precision;
        Real(map_vectors(self.factor, x.0, |l, x| if is_precision { transposed(l).dot(x) } else { l.solve(false, x) }))
    }

    /// C·z.
    pub(super) fn coloured(&self, z: Real) -> Real {
        let is_precision = self.form == Form::Precision;
        Real(map_vectors(self.factor, z.0, |l, z| if is_precision { l.solve(true, z) } else { l.dot(z) }))
    }
}
