//! The function that is maximised, and a point to start from.

use std::ops::Range;

use crate::address::Address;
use crate::backend::Compiled;
use crate::infer::{first_start, Candidates};
use crate::ir::Tensor;
use crate::model::Target;
use crate::optimize::optimize;
use crate::{Choices, Error, ErrorKind, LogDensity, Result};

/// A position at which the log density and its gradient are finite.
#[derive(Clone)]
pub(super) struct Point {
    pub position: Vec<f64>,
    pub height: f64,
    pub gradient: Vec<f64>,
}

impl Point {
    fn at(density: &mut LogDensity, position: Vec<f64>) -> Result<Option<Point>> {
        let mut gradient = vec![0.0; position.len()];
        let height = density.evaluate(&position, &mut gradient)?;
        let is_finite = height.is_finite() && position.iter().chain(&gradient).all(|x| x.is_finite());
        Ok(is_finite.then_some(Point { position, height, gradient }))
    }

    /// A bound on the rounding error of the height.
    pub(super) fn noise(&self) -> f64 {
        1e-11 * (1.0 + self.height.abs())
    }
}

pub(super) struct Objective {
    pub density: LogDensity,
    pub has_jacobian: bool,
    /// For each coordinate.
    pub is_bounded: Vec<bool>,
    outputs: Compiled,
}

impl Objective {
    pub(super) fn new(target: Target, has_jacobian: bool) -> Result<Objective> {
        if target.dimension == 0 {
            let message = "there is nothing to optimise: the model has no site that is not observed";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let target = if has_jacobian { target } else { target.without_jacobians()? };
        let outputs = Compiled::new(&optimize(&target.outputs()?)?)?;
        Ok(Objective {
            is_bounded: target.bounded_coordinates(),
            density: LogDensity::new(target)?,
            has_jacobian,
            outputs,
        })
    }

    pub(super) fn target(&self) -> &Target {
        self.density.target()
    }

    /// A search tries wild points, so one at which the model fails only has no density. If the search ends beside such a
    /// point, its error says why.
    pub(super) fn at(&mut self, position: Vec<f64>) -> Option<Point> {
        Point::at(&mut self.density, position).ok().flatten()
    }

    /// The latents and the records, flattened and joined.
    pub(super) fn outputs(&self, position: &[f64]) -> Result<Vec<f64>> {
        Ok(self.outputs.call(&[Tensor::of(&[position.len()], position.iter().copied())])?[0].to_f64s())
    }

    /// The element or the event behind a coordinate, and its place among the outputs.
    pub(super) fn element(&self, coordinate: usize) -> (String, Range<usize>) {
        let (name, mut first) = (self.target().coordinate(coordinate).0, 0);
        let address = Address::parse(&name).expect("a coordinate has an address");
        for variable in &self.target().variables {
            if variable.address == address.path {
                let (part, _) = address.locate(&variable.shape).expect("a coordinate lies within its site");
                return (name, first + part.start..first + part.end);
            }
            first += variable.size();
        }
        unreachable!("a coordinate belongs to a variable")
    }

    /// The distinct elements behind coordinates.
    pub(super) fn names(&self, coordinates: &[usize]) -> Vec<String> {
        let mut names: Vec<String> = coordinates.iter().map(|&k| self.target().coordinate(k).0).collect();
        names.dedup();
        names
    }

    /// Why a position has no density.
    pub(super) fn explain(&self, position: &[f64]) -> Error {
        let otherwise = || Error::new(ErrorKind::Start, "the log density or its gradient is not finite");
        self.target().explain(position).unwrap_or_else(otherwise)
    }

    /// Searches as a sampler does.
    pub(super) fn start(&self, given: Option<&Choices>, key: u64) -> Result<Point> {
        let (candidates, mut density) = (Candidates::new(self.target(), given)?, self.density.clone());
        let attempt = |source, stream| {
            let examine = |candidate: Result<Tensor>| match candidate {
                Ok(position) => Ok(Point::at(&mut density, position.to_f64s())?.ok_or(Ok(position))),
                Err(error) => Ok(Err(Err(error))),
            };
            candidates.draw(self.target(), source, key, stream).map(examine).transpose()
        };
        first_start(given.is_some(), attempt, |flaw| flaw.map_or_else(|error| error, |it| self.explain(&it.to_f64s())))
    }
}
