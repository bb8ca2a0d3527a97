//! A model and its observations as a sampler sees them: a density over one unconstrained vector.

use std::sync::OnceLock;

use super::conditioned::Conditioned;
use super::coordinates::Coordinates;
use super::{Choices, Kind, Model, Part, Program};
use crate::ir::{interpret, Function, Location, Tensor};
use crate::{Error, Result};

/// The functions are not optimised.
pub(crate) struct Target {
    pub dimension: usize,
    /// `(position) -> (ln density, valid)`, with Jacobians and factors. Where `valid` is false the density is zero,
    /// whatever the first result says. A check that fails at every position stays a check, and so does a fatal one.
    /// That is how an observation outside its support is reported.
    pub log_density: Function,
    pub variables: Vec<Variable>,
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
    /// Whether some of those may be absent from a draw, and so NaN.
    pub varies: bool,
}

impl Variable {
    pub(crate) fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn is_present(&self, flat: usize) -> bool {
        self.present.as_ref().is_none_or(|present| present[flat])
    }
}

impl Target {
    pub(crate) fn new<F: Fn() -> R, R>(model: &Model<F>, given: &Choices) -> Result<Target> {
        Target::of(Program::of(model)?, given)
    }

    pub(crate) fn of(program: Program, given: &Choices) -> Result<Target> {
        for kinds in [&[Kind::Choice, Kind::Factor][..], &[Kind::Record]] {
            program.refuse_untraced(kinds, "a gradient-based sampler")?;
        }
        program.require_few_latents(given)?;
        let program = program.dropping(given)?;
        let coordinates = Coordinates::new(&program, given)?;
        let conditioned = Conditioned { program, coordinates };
        let variables = conditioned.variables().map(|id| {
            let (site, role) = (&conditioned.program.graph.sites[id], &conditioned.coordinates.roles[id]);
            Variable {
                address: site.path.clone(),
                shape: site.ty.shape.clone(),
                present: role.drawn.clone(),
                varies: role.varies,
            }
        });
        Ok(Target {
            dimension: conditioned.coordinates.dimension,
            log_density: conditioned.log_density(false, true)?,
            variables: variables.collect(),
            conditioned,
            strict: OnceLock::new(),
        })
    }

    /// The same, but `log_density` is that of the values, as the model writes it.
    pub(crate) fn without_jacobians(self) -> Result<Target> {
        Ok(Target { log_density: self.conditioned.log_density(false, false)?, ..self })
    }

    pub(crate) fn program(&self) -> &Program {
        &self.conditioned.program
    }

    /// As `log_density`, but it keeps every check, and checks that each term is finite.
    pub(crate) fn strict(&self) -> Result<Function> {
        self.conditioned.log_density(true, true)
    }

    /// Why the density is not finite here: the first check that fails, or the first term that is not finite.
    pub(crate) fn explain(&self, position: &[f64]) -> Option<Error> {
        match self.strict.get_or_init(|| self.strict()) {
            Ok(strict) => interpret(strict, vec![Tensor::of(&[position.len()], position.iter().copied())]).err(),
            Err(error) => Some(error.clone()),
        }
    }

    /// `(position) -> values`: the variables, flattened and joined, with NaN where one is absent. It checks nothing.
    pub(crate) fn outputs(&self) -> Result<Function> {
        self.conditioned.outputs()
    }

    /// `(key, stream) -> position`: a draw from the prior, given the observations. A site that cannot be drawn is
    /// uniform on (−2, 2) on the unconstrained scale. It checks nothing, so the position may hold NaN.
    pub(crate) fn prior_start(&self) -> Result<Function> {
        self.conditioned.prior_start()
    }

    /// For each coordinate, whether it is mapped to a value that has a bound. A non-centred site's is a standard variate.
    pub(crate) fn bounded_coordinates(&self) -> Vec<bool> {
        let Conditioned { program, coordinates } = &self.conditioned;
        let is_bounded = |id| {
            let mut centered = program.graph.statements_of(id).filter(|it| !it.has(Part::StandardDensity));
            centered.any(|it| it.distribution.as_ref().is_some_and(|distribution| distribution.is_bounded))
        };
        coordinates.latents().flat_map(|(id, it)| std::iter::repeat_n(is_bounded(id), it.range.len())).collect()
    }

    /// The element behind a coordinate of the position, and the line of its site.
    pub(crate) fn coordinate(&self, k: usize) -> (String, Location) {
        let Conditioned { program, coordinates } = &self.conditioned;
        let (id, latent) = coordinates.latents().find(|(_, it)| it.range.contains(&k)).expect("a coordinate");
        let site = &program.graph.sites[id];
        (latent.name(site, k), site.location)
    }
}
