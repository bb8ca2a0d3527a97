//! The rewrites of a model's density, each of which can be switched off.

use super::Model;

/// A way in which the compiler makes a density cheaper. None changes more than rounding, and none touches what is drawn
/// or recorded. [`Model::explain`] says where each applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rewrite {
    /// A loop becomes array code, but for its recurrence.
    Vectorize,
    /// Constants and common factors leave a sum, and terms that are linear in the data become sums of the data.
    Sums,
    /// A sum of squared residuals that are linear in the parameters becomes a small triangular factor.
    Squares,
    /// Rows that give the same term are computed once, and weighted.
    IdenticalRows,
    /// Parameters move out of the factorisation of a matrix that is otherwise fixed.
    Factorizations,
}

/// A set of them, which by default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rewrites(u32);

impl Rewrites {
    pub(crate) fn with(self, rewrite: Rewrite) -> Rewrites {
        Rewrites(self.0 | 1 << rewrite as u32)
    }

    pub(crate) fn has(self, rewrite: Rewrite) -> bool {
        self.with(rewrite) == self
    }
}

impl<F> Model<F> {
    /// The same model, whose density is compiled without a rewrite. That serves to measure its gain, or to rule it out as
    /// the cause of a fault. It has no effect on a model that another one samples.
    pub fn without(self, rewrite: Rewrite) -> Model<F> {
        Model { switched_off: self.switched_off.with(rewrite), ..self }
    }
}
