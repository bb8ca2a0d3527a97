//! The operations that start from a trace.

use rand::Rng;

use super::method::Method;
use super::{CompiledModel, Trace};
use crate::ir::Tensor;
use crate::model::{Constraints, Kind, Slot};
use crate::{Choices, Result, Selection};

impl CompiledModel {
    /// Redraws the selected choices, and draws those that newly appear. The weight is new minus old log density, over the
    /// factors and the unselected choices that both traces hold.
    ///
    /// # Errors
    ///
    /// As for [`project`](Self::project) and [`simulate`](Self::simulate), and if the move shifts a point mass, such as a
    /// bound of censoring, onto or off a value that it keeps.
    pub fn regenerate(
        &self,
        trace: &Trace,
        selection: &Selection,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<(Trace, f64)> {
        let masks = selection.masks(&self.layout.program)?;
        self.run(Method::Regenerate, rng.next_u64(), Some(&*self.own(trace)?), masks)
    }

    /// One Metropolis–Hastings step: [`regenerate`](Self::regenerate), accepted with probability min(1, e^weight). Gives
    /// the next trace, and whether the proposal was accepted.
    ///
    /// A proposal with an impossible parameter or a weight of NaN is rejected.
    ///
    /// # Errors
    ///
    /// As for [`project`](Self::project), and if a proposal that is otherwise possible needs a draw from an improper
    /// distribution, has an index out of range, passes a loop's maximum, or shifts a point mass onto or off a value that
    /// it keeps.
    pub fn mh(&self, trace: &Trace, selection: &Selection, rng: &mut (impl Rng + ?Sized)) -> Result<(Trace, bool)> {
        let masks = selection.masks(&self.layout.program)?;
        let (next, accepted) = self.run(Method::Mh, rng.next_u64(), Some(&*self.own(trace)?), masks)?;
        Ok((next, accepted != 0.0))
    }

    /// Overwrites the given choices, and draws those that newly appear. Gives the new trace, the weight, and the old
    /// values of the choices that were overwritten or are no longer reached.
    ///
    /// The weight is the new score, minus the old score, minus the log density of the fresh draws.
    ///
    /// # Errors
    ///
    /// As for [`generate`](Self::generate), if the trace is from another model or other data, and if the move shifts a
    /// point mass onto or off a value that it keeps.
    pub fn update(
        &self,
        trace: &Trace,
        choices: &Choices,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<(Trace, f64, Choices)> {
        let (given, old) = (Constraints::new(&self.layout.program, choices)?, self.own(trace)?);
        let (new, weight) = self.run_given(Method::Update, rng.next_u64(), Some(&old), &given)?;
        let mut discarded = Choices::new();
        for (id, site) in self.layout.program.sites(&[Kind::Choice]) {
            let (had, has, given) = (old.presence(id), new.presence(id), given.get(id));
            let is_lost = |flat| had(flat) && (!has(flat) || given.is_some_and(|it| it.gives(flat)));
            if (0..site.ty.len()).any(is_lost) {
                let flags = Tensor::of(&site.ty.shape, (0..site.ty.len()).map(is_lost));
                discarded = discarded.with_some(&site.path, old.array(Slot::Values(id)), Some(flags));
            }
        }
        Ok((new, weight, discarded))
    }

    /// The log density of the selected choices of a trace. Factors do not count.
    ///
    /// # Errors
    ///
    /// If the selection has an address that the model lacks, or the trace is from another model or other data.
    pub fn project(&self, trace: &Trace, selection: &Selection) -> Result<f64> {
        let masks = selection.masks(&self.layout.program)?;
        self.call(Method::Project, 0, Some(&*self.own(trace)?), &masks, |done| done.number(0))
    }
}
