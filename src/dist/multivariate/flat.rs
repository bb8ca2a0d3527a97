//! Priors of density 1 over sets of vectors and matrices.

use super::{at_caller, checked_size};
use crate::dist::support::Joint;
use crate::dist::{self, Custom, Density, Values};
use crate::lang::Real;

/// Its name is the one that errors show.
#[derive(Clone, Copy)]
struct Flat {
    values: Values,
    size: usize,
    rank: usize,
}

impl Custom for Flat {
    type Value = Real;

    fn shape(&self) -> Vec<usize> {
        vec![self.size; self.rank]
    }

    fn support(&self) -> Values {
        self.values
    }

    fn log_density(&self, _: Real) -> Real {
        0.0.into()
    }
}

macro_rules! constructors {
    ($($(#[$doc:meta])* $name:ident: $values:ident, sized as $set:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(size: usize) -> impl Density<Value = Real> + Copy {
            let size = at_caller(|| checked_size(concat!("Flat::", stringify!($name)), Joint::$set, size));
            Flat { values: Values::$values, size, rank: Joint::$set.event_rank() }
        }
    )*};
}

/// Over vectors of length `size`, or matrices with that many rows and columns.
impl dist::Flat {
    constructors! {
        /// Over vectors that are not negative and sum to 1.
        simplex: Simplex, sized as SumToZero;
        /// Over positive vectors that ascend.
        positive_ordered: PositiveOrdered, sized as Vector;
        /// Over vectors that sum to 0.
        sum_to_zero: SumToZero, sized as SumToZero;
        /// Over vectors of length 1.
        unit_vector: UnitVector, sized as UnitVector;
        /// Over correlation matrices.
        correlation: Correlation, sized as Correlation;
        /// Over the Cholesky factors of correlation matrices. That is not flat over the matrices.
        correlation_cholesky: CorrelationCholesky, sized as CorrelationFactor;
        /// Over covariance matrices.
        covariance: Covariance, sized as Covariance;
        /// Over the Cholesky factors of covariance matrices. That is not flat over the matrices.
        covariance_cholesky: CovarianceCholesky, sized as CovarianceFactor;
    }
}
