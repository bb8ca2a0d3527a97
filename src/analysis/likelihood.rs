//! The log-likelihood of each observation at each draw.

use super::replay::{Replay, Role};
use super::supply::{Openings, Supply};
use super::{Draws, Posterior};
use crate::ir::element_count;
use crate::model::{presence, Constraints, Kind, Program, SiteId};
use crate::{Choices, Error, ErrorKind, Model, Result, Selection};

const ADVICE: &str = "give it if it is observed, and otherwise use a fit of this model";

impl<F: Fn() -> R, R> Model<F> {
    /// The log density of each given observation at each draw of a fit, as the model writes it. They may be new
    /// observations, with new arguments to the model.
    ///
    /// A site's array has the axes of its loops and of its batch, so one draw from a multivariate distribution is one
    /// observation. Entries that are missing or not reached are NaN.
    ///
    /// # Errors
    ///
    /// If nothing is given, an observation does not fit the model, or the fit lacks a latent that is needed.
    #[track_caller]
    pub fn log_likelihood<'a>(&self, fit: impl Into<Posterior<'a>>, given: &Choices) -> Result<Draws> {
        let location = std::panic::Location::caller();
        let terms = Program::of(self).and_then(|program| pointwise(&program, fit.into(), given, &Selection::all()));
        terms.map_err(|error| error.at(location))
    }
}

/// The terms of the observations that `counted` picks.
pub(super) fn pointwise(program: &Program, fit: Posterior, given: &Choices, counted: &Selection) -> Result<Draws> {
    program.refuse_untraced(&[Kind::Choice], "a log-likelihood")?;
    let (sites, given) = (&program.graph.sites, Constraints::new(program, given)?);
    let reached = presence(program, &given)?;
    let mut roles: Vec<Role> = sites.iter().map(|_| Role::default()).collect();
    for ((id, site), mask) in program.sites(&[Kind::Choice]).zip(counted.masks(program)?) {
        given.check_reached(id, |flat| reached[id].has(flat))?;
        let is_scored = |flat: usize| mask.words()[flat] != 0 && given.get(id).is_some_and(|it| it.gives(flat));
        roles[id].scored = Some((0..site.ty.len()).map(is_scored).collect::<Vec<_>>()).filter(|it| it.contains(&true));
    }
    if roles.iter().all(|role| role.scored.is_none()) {
        let message = "there is no observation to score; if the likelihood is a `factor!`, `record!` its terms too \
                       and give their draws to `Loo::new`";
        return Err(Error::new(ErrorKind::Setting, message));
    }
    let is_read = program.read_by(|id: SiteId| roles[id].scored.is_some());
    for (id, site) in program.sites(&[Kind::Choice]) {
        let supply = || Supply::given(program, id, &given);
        if is_read[id] {
            roles[id].supply = Some(supply().with_fit(site, fit, &Openings::none(site), ADVICE)?);
        } else if roles[id].scored.is_some() {
            let event_len = element_count(&site.ty.shape[site.batch_shape().len()..]);
            roles[id].supply = Some(supply().with_stand_ins(event_len));
        }
    }
    Replay { program, roles, advice: ADVICE }.run(fit.size(), 0)
}
