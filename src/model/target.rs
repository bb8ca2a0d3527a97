//! A model and its observations as a sampler sees them: a density over one unconstrained vector.

use std::sync::OnceLock;

use super::conditioned::Conditioned;
use super::coordinates::Coordinates;
use super::{Choices, Kind, Model, Program};
use crate::ir::{interpret, Function, Location, Tensor};
use crate::{Error, ErrorKind, Result};

/// The functions are not optimised.
pub(crate) struct Target {
    pub name: String,
    pub dimension: usize,
    /// `(position) -> (ln density, valid)`, with Jacobians and factors. Where `valid` is false the density is zero,
    /// whatever the first result says. A check that fails at every position stays a check, and so does a fatal one.
    /// That is how an observation outside its support is reported.
    pub log_density: Function,
    /// `(position) -> values`: the variables, flattened and joined, with NaN where one is absent. It checks nothing.
    pub outputs: Function,
    pub variables: Vec<Variable>,
    /// `(key, stream) -> position`: a draw from the prior, given the observations. A site that cannot be drawn is
    /// uniform on (−2, 2) on the unconstrained scale. It checks nothing, so the position may hold NaN.
    pub prior_start: Function,
    pub(super) conditioned: Conditioned,
    strict: OnceLock<Result<Function>>,
}

/// A latent or a record.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variable {
    pub address: String,
    pub shape: Vec<usize>,
    /// Which elements are drawn, unless all are. The others are never reached, or are observed.
    pub present: Option<Vec<bool>>,
}

impl Target {
    pub(crate) fn new<F: Fn() -> R, R>(model: &Model<F>, given: &Choices) -> Result<Target> {
        Target::of(Program::of(model)?, given)
    }

    fn of(program: Program, given: &Choices) -> Result<Target> {
        for kinds in [&[Kind::Choice, Kind::Factor][..], &[Kind::Record]] {
            program.refuse_untraced(kinds, "a gradient-based sampler")?;
        }
        let coordinates = Coordinates::new(&program, given)?;
        let conditioned = Conditioned { program, coordinates };
        let variables = conditioned.variables().map(|id| {
            let (site, role) = (&conditioned.program.graph.sites[id], &conditioned.coordinates.roles[id]);
            Variable { address: site.path.clone(), shape: site.ty.shape.clone(), present: role.drawn.clone() }
        });
        Ok(Target {
            name: conditioned.program.function.name.clone(),
            dimension: conditioned.coordinates.dimension,
            log_density: conditioned.log_density(false)?,
            outputs: conditioned.outputs()?,
            variables: variables.collect(),
            prior_start: conditioned.prior_start()?,
            conditioned,
            strict: OnceLock::new(),
        })
    }

    pub(crate) fn program(&self) -> &Program {
        &self.conditioned.program
    }

    /// Why the density is not finite here: the first check that fails, or the first term that is not finite.
    pub(crate) fn explain(&self, position: &[f64]) -> Option<Error> {
        match self.strict.get_or_init(|| self.conditioned.log_density(true)) {
            Ok(strict) => interpret(strict, vec![Tensor::of(&[position.len()], position.iter().copied())]).err(),
            Err(error) => Some(error.clone()),
        }
    }

    /// Refuses [`outputs`](Self::outputs) in which a latent has overflowed, which puts it outside its support.
    pub(crate) fn check_draw(&self, mut outputs: &[f64]) -> Result<()> {
        for site in self.conditioned.variables().map(|id| &self.conditioned.program.graph.sites[id]) {
            let own;
            (own, outputs) = outputs.split_at(site.ty.len());
            if let Some(flat) = own.iter().position(|x| x.is_infinite()).filter(|_| site.kind == Kind::Choice) {
                let advice = "give this site a tighter prior, or data that bounds it";
                let message = format!("a draw is {}, so the posterior is improper or too wide; {advice}", own[flat]);
                return Err(site.error_at(flat, ErrorKind::Unsupported, message));
            }
        }
        Ok(())
    }

    /// The element behind a coordinate of the position, and the line of its site.
    pub(crate) fn coordinate(&self, k: usize) -> (String, Location) {
        let Conditioned { program, coordinates } = &self.conditioned;
        let (id, latent) = coordinates.latents().find(|(_, it)| it.range.contains(&k)).expect("a coordinate");
        let site = &program.graph.sites[id];
        (latent.name(site, k), site.location)
    }
}
