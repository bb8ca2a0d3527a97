//! The algebra of small square matrices that both kinds of correction use.

use super::scale_for;
use crate::infer::control::Routine;
use crate::ir::{Compare, Node, Op};
use crate::lang::linalg::{matrix, unpacked};
use crate::{Bool, Real};

/// Correlations are shrunk as if this many more draws had shown none.
const PRIOR_DRAWS: f64 = 0.5;

/// The covariances of draws and of their gradients, in some coordinates.
#[derive(Clone, Copy)]
pub(super) struct Covariances {
    pub draws: Real,
    pub gradients: Real,
}

/// A factor F of the Σ for which Σ·Cov(∇)·Σ = Cov(x).
pub(super) struct Balance {
    pub factor: Real,
    /// F⁻ᵀ.
    pub dual: Real,
    /// In the coordinates F⁻¹·x, both covariances are diagonal, with these entries.
    pub variances: Real,
}

/// Operations on matrices of one order. Those that recur are calls.
pub(super) struct Matrices {
    product: Routine<2>,
    squared_norm: Routine<1>,
}

/// The eigenvectors as columns, and the eigenvalues. All are NaN unless the matrix is finite.
pub(super) fn eigen(symmetric: Real) -> (Real, Real) {
    let (vectors, values) = unpacked(Node::apply(Op::Eigen, &[symmetric.0]));
    (Real(vectors), Real(values))
}

/// A vector in the shape that scales the rows of a matrix, and in that which scales its columns.
pub(super) fn down(vector: Real) -> Real {
    vector.reshape([vector.len(), 1])
}

pub(super) fn across(vector: Real) -> Real {
    vector.reshape([1, vector.len()])
}

impl Matrices {
    pub(super) fn of_order(n: usize) -> Matrices {
        Matrices {
            product: Routine::new("product", [&[n, n]; 2], |[left, right]| left.dot(right)),
            squared_norm: Routine::new("squared_norm", [&[n, n]], |[x]| (x * x).sum()),
        }
    }

    pub(super) fn product(&self, left: Real, right: Real) -> Real {
        self.product.call([left, right])
    }

    /// Xᵀ·S·X.
    pub(super) fn congruence(&self, symmetric: Real, x: Real) -> Real {
        self.product(x.t(), self.product(symmetric, x))
    }

    /// Solves for covariances of `count` draws. The coordinates are first scaled to balance the diagonals, and then
    /// correlations are shrunk, so that where the draws tell nothing the given coordinates are kept.
    ///
    /// With Cov(∇) = R·Rᵀ and Rᵀ·Cov(x)·R = V·M·Vᵀ, the factor is R⁻ᵀ·V·M^¼.
    pub(super) fn balance(&self, found: Covariances, count: Real) -> Balance {
        let scale = scale_for(count * found.draws.diagonal(), count * found.gradients.diagonal(), count);
        let diagonal = found.draws.diagonal() / (scale * scale) * (1.0 + PRIOR_DRAWS / count);
        let on_diagonal = Bool(matrix::mask(found.draws.0, Compare::Eq));
        let shrunk = |covariance: Real| on_diagonal.select(across(diagonal), covariance);
        let units = scale.outer(scale);
        let (axes, stiffness) = eigen(shrunk(found.gradients * units));
        let root = axes * across(stiffness.sqrt());
        let (turn, squares) = eigen(self.congruence(shrunk(found.draws / units), root));
        let (variances, sds) = (squares.sqrt(), across(squares.sqrt().sqrt()));
        Balance {
            factor: self.product(root / across(stiffness) * down(scale), turn * sds),
            dual: self.product(root / down(scale), turn / sds),
            variances,
        }
    }

    /// The [`Difficulty`] in the coordinates of these covariances.
    pub(super) fn difficulty(&self, found: Covariances) -> Difficulty {
        let squared_norm = |x: Real| self.squared_norm.call([x]);
        Difficulty {
            stiffness: squared_norm(found.gradients),
            width: (squared_norm(self.product(found.draws, found.draws)) / squared_norm(found.draws)).sqrt(),
        }
    }
}

/// What decides the leapfrog steps that an independent draw takes (Langmore et al. 2019): steps are about
/// `stiffness`^−¼ long, and have to cross √`width`.
#[derive(Clone, Copy)]
pub(super) struct Difficulty {
    /// The sum of the fourth powers of the frequencies, whose squares are the eigenvalues of Cov(∇).
    pub stiffness: Real,
    /// A mean of the eigenvalues of Cov(x) that is close to the largest.
    pub width: Real,
}

impl Difficulty {
    pub(super) fn leapfrogs(self) -> Real {
        (self.stiffness.sqrt() * self.width).sqrt()
    }
}
