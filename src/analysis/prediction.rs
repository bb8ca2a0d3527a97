//! Draws from the prior and the posterior predictive distribution.

use std::borrow::Cow;
use std::fmt;

use super::replay::{Replay, Role};
use super::supply::{Openings, Supply};
use super::{Draws, Posterior};
use crate::ir::Location;
use crate::model::{presence, Constraints, Kind, Program, SiteId};
use crate::{Choices, Error, ErrorKind, Model, Result, Selection};

const ADVICE: &str = "name it in `fresh` to draw all of it, or in `extend` to draw only what is lacking, or fix it \
                      with `given`";

impl<F: Fn() -> R, R> Model<F> {
    /// Sets up draws of every site from the prior, as one chain.
    #[track_caller]
    pub fn prior_predictive(&self, draws: usize) -> Predict<'_, F> {
        Predict::new(self, None, [1, draws]).extend(Selection::all())
    }

    /// Sets up one run of this model for each draw of a fit. Name the sites to draw with [`fresh`](Predict::fresh). The
    /// others take the fit's values, and it is an error if the fit lacks one that is needed.
    ///
    /// The model may have other arguments than it was fitted with, or be another model with the same latents.
    ///
    /// ```
    /// use genjit::prelude::*;
    ///
    /// #[gen]
    /// fn line(x: &[f64]) {
    ///     let slope = sample!("slope", Normal::new(0.0, 10.0));
    ///     sample!("y", Normal::new(slope * x, 0.5));
    /// }
    ///
    /// let fit = infer!(line(&[1.0, 2.0, 3.0]), given = { "y": [2.1, 3.7, 6.4] }, seed = 1)?;
    /// let predicted = line(&[4.0, 5.0]).posterior_predictive(&fit).fresh(select!["y"]).seed(1).run()?;
    /// assert_eq!(predicted.draws("y")?.shape(), [4, 1000, 2]);
    /// # Ok::<(), genjit::Error>(())
    /// ```
    #[track_caller]
    pub fn posterior_predictive<'a>(&'a self, fit: impl Into<Posterior<'a>>) -> Predict<'a, F> {
        let fit = fit.into();
        Predict::new(self, Some(fit), fit.size())
    }
}

/// The settings of a prediction, from [`Model::prior_predictive`] or [`Model::posterior_predictive`].
#[must_use = "nothing is drawn until `run` is called"]
pub struct Predict<'a, F> {
    model: &'a Model<F>,
    fit: Option<Posterior<'a>>,
    size: [usize; 2],
    given: Cow<'a, Choices>,
    fresh: Selection,
    extended: Selection,
    ignores_factors: bool,
    seed: Option<u64>,
    location: Location,
}

impl<'a, F: Fn() -> R, R> Predict<'a, F> {
    #[track_caller]
    fn new(model: &'a Model<F>, fit: Option<Posterior<'a>>, size: [usize; 2]) -> Self {
        Predict {
            model,
            fit,
            size,
            given: Choices::new().into(),
            fresh: Selection::none(),
            extended: Selection::none(),
            ignores_factors: false,
            seed: None,
            location: std::panic::Location::caller(),
        }
    }

    /// Draws these sites anew, whatever the fit holds: the observations, and the effects of new groups.
    pub fn fresh(mut self, sites: Selection) -> Self {
        self.fresh = self.fresh | sites;
        self
    }

    /// Keeps the entries of these sites that are given or that the fit holds, and draws the others: added groups, or the
    /// later steps of a series. Such a site may be longer than it is in the fit.
    pub fn extend(mut self, sites: Selection) -> Self {
        self.extended = self.extended | sites;
        self
    }

    /// Fixes some sites, in place of what the fit holds. That changes the draws and the records that follow from them, and
    /// none of the fit's other values: it is an intervention, not an observation.
    pub fn given(mut self, values: impl Into<Cow<'a, Choices>>) -> Self {
        self.given = values.into();
        self
    }

    /// Whether to go ahead although a `factor!` weighs a site that is drawn; by default not. The draws ignore it, which
    /// is right if it stands for the likelihood and wrong if it is part of the prior.
    pub fn ignore_factors(mut self, ignore: bool) -> Self {
        self.ignores_factors = ignore;
        self
    }

    /// Makes the draws repeatable. By default the seed is random.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Compiles and runs the model. The result holds the sites that were drawn, and every `record!`, computed anew.
    ///
    /// # Errors
    ///
    /// If the fit lacks a site that is needed or has another shape for it, a site cannot be drawn, a draw meets an
    /// impossible parameter or index, or the result would pass 8 GiB.
    pub fn run(self) -> Result<Draws> {
        let predict = || {
            let program = Program::of(self.model)?;
            if self.fit.is_none() {
                let drawn = program.unobserved(&[Kind::Choice, Kind::Record], &self.given);
                Draws::require_room(self.size[1], drawn.map(|site| site.ty.len()).sum())?;
            }
            let replay = Replay { program: &program, roles: self.roles(&program)?, advice: ADVICE };
            replay.run(self.size, self.seed.unwrap_or_else(rand::random))
        };
        predict().map_err(|error| error.at(self.location))
    }

    fn roles(&self, program: &Program) -> Result<Vec<Role>> {
        let (sites, given) = (&program.graph.sites, Constraints::new(program, &self.given)?);
        let reached = presence(program, &given)?;
        let openings = self.openings(program, &given)?;
        let is_empty = |id: SiteId| sites[id].kind == Kind::Choice && sites[id].ty.len() == 0;
        let is_drawn = |id: SiteId| openings[id].any.contains(&true) || is_empty(id);
        let is_result = |id: SiteId| is_drawn(id) || sites[id].kind == Kind::Record;
        let is_read = program.read_by(is_result);
        let role = |id: SiteId| {
            let (site, open) = (&sites[id], &openings[id]);
            let mut role = Role { is_recorded: site.kind == Kind::Record, ..Role::default() };
            if site.kind == Kind::Choice && (is_read[id] || is_drawn(id)) {
                given.check_reached(id, |flat| reached[id].has(flat))?;
                let supply = Supply::given(program, id, &given);
                role.supply = Some(match self.fit {
                    Some(fit) => supply.with_fit(site, fit, open, ADVICE)?,
                    None => supply,
                });
                role.drawn = is_drawn(id).then(|| open.any.clone());
            }
            Ok(role)
        };
        let roles = (0..sites.len()).map(role).collect::<Result<Vec<Role>>>()?;
        if !(0..sites.len()).any(is_result) {
            let message = "there is nothing to predict; name the sites to draw, as in `.fresh(select![\"y\"])`";
            return Err(Error::new(ErrorKind::Setting, message));
        }
        refuse_stale(program, &roles, &openings)?;
        if !self.ignores_factors {
            refuse_factors(program, &roles)?;
        }
        Ok(roles)
    }

    fn openings(&self, program: &Program, given: &Constraints) -> Result<Vec<Openings>> {
        let mut openings = vec![Openings::default(); program.graph.sites.len()];
        let masks = self.fresh.masks(program)?.into_iter().zip(self.extended.masks(program)?);
        for ((id, site), (fresh, extended)) in program.sites(&[Kind::Choice]).zip(masks) {
            let is_given = |flat| given.get(id).is_some_and(|it| it.gives(flat));
            let fresh: Vec<bool> = fresh.words().iter().map(|&flag| flag != 0).collect();
            if let Some(flat) = (0..fresh.len()).find(|&flat| fresh[flat] && is_given(flat)) {
                let message = "it is both `given` and `fresh`; leave it out of `given` to draw it, or name the site \
                               in `extend` to draw only what is not given";
                return Err(site.error_at(flat, ErrorKind::Setting, message));
            }
            let any = (0..fresh.len()).map(|k| fresh[k] || (extended.words()[k] != 0 && !is_given(k))).collect();
            openings[id] = Openings { fresh, any };
        }
        Ok(openings)
    }
}

/// A fit's draw of a site belongs with its draws of that site's parents, and with no others. Dependence is known only
/// between whole sites, so where both are fresh in part, the user is trusted to have named the parts that go together.
fn refuse_stale(program: &Program, roles: &[Role], openings: &[Openings]) -> Result<()> {
    let sites = &program.graph.sites;
    let in_part = program.dependence(|id| roles[id].supply.as_ref().is_some_and(|it| it.replaces));
    let wholly = program.dependence(|id| !openings[id].fresh.is_empty() && !openings[id].fresh.contains(&false));
    for statement in program.graph.statements.iter().filter(|it| roles[it.site].varies()) {
        let is_kept_whole = !openings[statement.site].fresh.contains(&true);
        let fresh_parent = |value| wholly.get(value).or(in_part.get(value).filter(|_| is_kept_whole));
        if let Some(parent) = statement.inputs().find_map(fresh_parent) {
            let message = format!(
                "the fit's draws of this site depend on those of `{}`, which is drawn afresh; name both in `fresh`",
                sites[parent].path
            );
            return Err(sites[statement.site].error(ErrorKind::Setting, message));
        }
    }
    Ok(())
}

fn refuse_factors(program: &Program, roles: &[Role]) -> Result<()> {
    let (sites, drawn) = (&program.graph.sites, program.dependence(|id| roles[id].drawn.is_some()));
    for statement in program.graph.statements.iter().filter(|it| sites[it.site].kind == Kind::Factor) {
        if let Some(weighed) = statement.inputs().find_map(|value| drawn.get(value)) {
            let message = format!(
                "this factor weighs `{}`, whose draws would ignore it; if it stands for the likelihood, set \
                 `ignore_factors(true)`, and if it is part of the prior, sample with `infer!` instead",
                sites[weighed].path
            );
            return Err(sites[statement.site].error(ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}

impl<F> fmt::Debug for Predict<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Predict");
        fields.field("model", self.model).field("fresh", &self.fresh).field("extend", &self.extended);
        fields.field("given", &self.given).field("seed", &self.seed).finish_non_exhaustive()
    }
}
