//! The Wishart distribution and its inverse.
//!
//! With the scale S = C·Cᵀ and the value X = L·Lᵀ, the lower triangular B = C⁻¹·L of a Wishart matrix, and B = L⁻¹·C of an
//! inverse one, have independent entries. Densities go through B too, since the usual formulas cancel for large ν.

use std::f64::consts::LN_2;

use super::bartlett::{self, row_numbers};
use super::scale::{Form, Scale};
use super::{at_caller, batch_of, density, per_event, per_vector};
use crate::dist::normal::LN_SQRT_TAU;
use crate::dist::parameter::require;
use crate::dist::site::{lifted, Family};
use crate::dist::support::{ln_squaring, Joint};
use crate::dist::{last_axis, Support};
use crate::ir::{Node, Severity};
use crate::lang::linalg::matrix::{self, diagonal, map_columns, strictly_lower, transposed};
use crate::lang::special::saddle_point::gamma_term;
use crate::lang::{Key, Real};
use crate::ErrorKind;

#[derive(Clone, Copy, Debug)]
struct Wisharts {
    is_inverse: bool,
    nu: Real,
    scale: Scale,
    set: Joint,
}

macro_rules! wisharts {
    ($($(#[$doc:meta])* $Name:ident $is_inverse:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $Name(Wisharts);

        impl $Name {
            /// Over the matrix X itself, with `nu` > K − 1 degrees of freedom and a symmetric, positive definite `scale` S.
            #[track_caller]
            pub fn new(nu: impl Into<Real>, scale: impl Into<Real>) -> $Name {
                $Name(at_caller(|| Wisharts::of($is_inverse, nu.into(), Form::Matrix("scale"), scale.into())))
            }

            /// Over the Cholesky factor of X, given the Cholesky `factor` of S.
            #[track_caller]
            pub fn cholesky(nu: impl Into<Real>, factor: impl Into<Real>) -> $Name {
                $Name(at_caller(|| Wisharts::of($is_inverse, nu.into(), Form::Factor, factor.into())))
            }
        }

        impl crate::dist::Density for $Name {
            type Value = Real;

            fn batch(&self) -> crate::dist::site::Batch {
                self.0.batch()
            }
        }
    )*};
}

wisharts! {
    /// The Wishart distribution over K × K covariance matrices: proportional to det(X)^((ν − K − 1)/2)·exp(−tr(S⁻¹·X)/2).
    /// Its mean is ν·S.
    Wishart false;
    /// The inverse Wishart distribution over K × K covariance matrices: proportional to
    /// det(X)^(−(ν + K + 1)/2)·exp(−tr(S·X⁻¹)/2). Its mean is S/(ν − K − 1).
    InvWishart true;
}

fn name(is_inverse: bool) -> &'static str {
    if is_inverse {
        "InvWishart"
    } else {
        "Wishart"
    }
}

impl Wisharts {
    fn of(is_inverse: bool, nu: Real, form: Form, scale: Real) -> Wisharts {
        let set = if form == Form::Factor { Joint::CovarianceFactor } else { Joint::Covariance };
        Wisharts { is_inverse, nu, scale: Scale::new(name(is_inverse), form, scale), set }.validated()
    }

    fn own_shape(&self) -> Vec<usize> {
        batch_of(name(self.is_inverse), &[(self.nu.0, 0), (self.scale.factor, 2)])
    }

    /// Half the degrees of freedom of each χ on the diagonal of B.
    fn shapes(&self, batch: &[usize]) -> Real {
        let (k, rows) = (self.scale.size(), row_numbers(self.scale.size(), batch));
        0.5 * (per_vector(self.nu, batch) - if self.is_inverse { k as f64 - 1.0 - rows } else { rows })
    }

    /// C, for every event.
    fn scale_factors(&self, batch: &[usize]) -> Node {
        lifted(self.scale.factor, batch.len() + 2).broadcast(&[batch, &self.event_shape()].concat())
    }
}

density!(Wisharts, Real);

impl Family for Wisharts {
    fn name(&self) -> String {
        name(self.is_inverse).to_owned()
    }

    fn event_shape(&self) -> Vec<usize> {
        vec![self.scale.size(); 2]
    }

    fn is_homogeneous(&self) -> bool {
        self.has_one_law()
    }

    fn support(&self, _: &[usize]) -> Support {
        Support::joint(self.set)
    }

    fn check_parameters(&self, batch: &[usize], _: Severity) {
        let (nu, least) = (per_event(self.nu, batch), self.scale.size().saturating_sub(1));
        let rule = format!("the degrees of freedom of {} must be finite and above {least}", self.name());
        require(nu.gt(least as f64) & nu.lt(f64::INFINITY), nu.0, Severity::Rejects, ErrorKind::Parameter, rule);
        self.scale.check(batch);
    }

    fn log_density(&self, batch: &[usize], x: Node) -> Node {
        let (k, rows) = (self.scale.size() as f64, row_numbers(self.scale.size(), batch));
        let factor = if self.set == Joint::CovarianceFactor { x } else { matrix::cholesky(x) };
        let ln_diagonal = |x: Node| Real(lifted(diagonal(x), batch.len() + 1)).ln();
        let (ln_l, ln_c) = (ln_diagonal(factor), ln_diagonal(self.scale.factor));
        let solve = |lower: Node, b| lower.solve(false, b);
        // The last of these are the terms of ln |∂B/∂L|.
        let (b, ln_b, ln_slopes) = if self.is_inverse {
            (map_columns(factor, self.scale_factors(batch), solve), ln_c - ln_l, (k - rows) * ln_c - (k + 1.0) * ln_l)
        } else {
            (map_columns(self.scale.factor, factor, solve), ln_l - ln_c, -(rows + 1.0) * ln_c)
        };
        let chis = gamma_term(self.shapes(batch), 0.5.into(), Real(diagonal(b)).powi(2), 2.0 * ln_b) + (ln_b + LN_2);
        let normals = -0.5 * Real(last_axis::sum(strictly_lower(b * b))) - rows * LN_SQRT_TAU;
        let of_factor = last_axis::sum((chis + normals + ln_slopes).0);
        if self.set == Joint::CovarianceFactor {
            return of_factor;
        }
        of_factor - ln_squaring(ln_l.0)
    }

    fn draw(&self, batch: &[usize], key: Key) -> Option<Node> {
        let b = bartlett::draw(key, self.shapes(batch), batch);
        let factor = bartlett::pulled_inside(if self.is_inverse {
            transposed(map_columns(b, transposed(self.scale_factors(batch)), |b, c| b.solve(true, c)))
        } else {
            map_columns(self.scale.factor, b, Node::dot)
        });
        if self.set == Joint::CovarianceFactor {
            return Some(factor);
        }
        let x = matrix::times_transpose(factor);
        Some(matrix::with_diagonal(x, diagonal(x) * bartlett::margin(self.scale.size())))
    }
}
