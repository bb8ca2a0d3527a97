//! A dense correction. Each window refines that of the last, so a window may have fewer draws than there are dimensions.

use super::matrices::{Covariances, Matrices};
use super::Estimate;
use crate::infer::hamiltonian::Correction;
use crate::Real;

pub(super) struct Update {
    pub correction: Correction,
    pub dual: Real,
    /// The total variance of the draws and of their gradients under the old correction.
    pub variances: Real,
    /// Under the old correction, or under the diagonal if that is less.
    pub width: Real,
}

/// The next correction is used if the `old` one, which has not seen this window's draws, suits them enough better than
/// their own diagonal `scale` does.
pub(super) fn update(estimate: Estimate, scale: Real, old: Correction) -> Update {
    let (matrices, count) = (Matrices::of_order(scale.len()), estimate.count());
    let (draws, gradients) = (estimate.draws.products / count, estimate.gradients.products / count);
    let units = scale.outer(scale);
    let plain = Covariances { draws: draws / units, gradients: gradients * units };
    let whitened = Covariances {
        draws: matrices.congruence(draws, estimate.dual),
        gradients: matrices.congruence(gradients, old.core),
    };
    let [without, with] = [plain, whitened].map(|found| matrices.difficulty(found));
    let balance = matrices.balance(whitened, count);
    let (core, dual) = (matrices.product(old.core, balance.factor), matrices.product(estimate.dual, balance.dual));
    let is_sound = (core * dual).sum().is_finite();
    let is_used = is_sound.select(without.leapfrogs().gt(with.leapfrogs() * estimate.price), old.is_used);
    Update {
        correction: Correction { is_used, core: is_sound.select(core, old.core), ..old },
        dual: is_sound.select(dual, estimate.dual),
        variances: (whitened.draws.diagonal() + whitened.gradients.diagonal()).sum(),
        width: with.width.min(without.width),
    }
}
