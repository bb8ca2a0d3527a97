//! Distributions whose events are vectors or matrices. Axes before an event's own hold independent ones.

mod bartlett;
mod dirichlet_multinomial;
mod flat;
mod hidden_markov;
mod lkj;
mod multi_normal;
mod multi_student_t;
mod multinomial;
mod random_walk;
mod scale;
mod sphere;
mod spherical;
mod wishart;
mod zero_sum;

pub use dirichlet_multinomial::DirichletMultinomial;
pub use hidden_markov::HiddenMarkov;
pub use lkj::Lkj;
pub use multi_normal::MultiNormal;
pub use multi_student_t::MultiStudentT;
pub use multinomial::Multinomial;
pub use random_walk::GaussianRandomWalk;
pub use sphere::UniformSphere;
pub use wishart::{InvWishart, Wishart};
pub use zero_sum::ZeroSumNormal;

use super::site::lifted;
use super::support::Joint;
use super::univariate::common_shape;
use crate::ir::{element_count, trace, Node};
use crate::lang::linalg::matrix::leading;
use crate::lang::misfit;
use crate::lang::special::ln_rising;
use crate::lang::{at_caller, Real};
use crate::{Error, ErrorKind};

/// The batch that parameters fill. Each comes with the number of its axes that one event takes.
fn batch_of(family: &str, parameters: &[(Node, usize)]) -> Vec<usize> {
    let shapes = parameters.iter().map(|&(parameter, event_rank)| leading(parameter, event_rank));
    common_shape(&format!("the leading axes of the parameters of {family}"), shapes)
}

/// A parameter with one number for each event, in a shape that broadcasts against `batch`.
fn per_event(parameter: Real, batch: &[usize]) -> Real {
    Real(lifted(parameter.0, batch.len()))
}

/// The same, against the entries of vectors.
fn per_vector(parameter: Real, batch: &[usize]) -> Real {
    Real(lifted(parameter.0.spread(&[], &[1]), batch.len() + 1))
}

/// `size`, if the events of `set` can have it. Otherwise the trace fails, and this gives a stand-in.
fn checked_size(family: &str, set: Joint, size: usize) -> usize {
    let (least, most) = (set.least_size(), trace::MAX_ELEMENTS);
    if size < least {
        misfit(format!("the size of {family} must be at least {least}, but is {size}"));
    } else if element_count(&vec![size; set.event_rank()]) > most {
        let message = format!("{family} of size {size} passes the limit of {most} elements");
        trace::fail(Error::new(ErrorKind::Limit, message));
    } else {
        return size;
    }
    least
}

/// Implements [`Density`](super::Density) for a family with a method `own_shape`, and the method that ends its
/// constructors.
macro_rules! density {
    ($Family:ident, $Value:ident) => {
        impl crate::dist::Density for $Family {
            type Value = $Value;

            fn batch(&self) -> crate::dist::site::Batch {
                crate::dist::site::Batch::new(*self, self.own_shape())
            }
        }

        impl $Family {
            /// Fails the trace unless the parameters broadcast together.
            fn validated(self) -> $Family {
                self.own_shape();
                self
            }

            fn has_one_law(&self) -> bool {
                self.own_shape().iter().all(|&len| len == 1)
            }
        }
    };
}

use density;
