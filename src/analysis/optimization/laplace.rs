//! The normal distribution that matches the posterior's curvature at its mode, on the unconstrained scale.

use std::borrow::Cow;
use std::fmt;

use genjit_dense::multiply;
use ndarray::{Array2, ArrayD};
use rand_distr::{Distribution, StandardNormal};

use super::curvature::{self, not_definite, transposed};
use super::mode::reserved;
use super::objective::Objective;
use super::{dot, moved, Mode, Optimize};
use crate::analysis::{psis, Draws};
use crate::infer::check_count;
use crate::ir::random::{child_key, Stream};
use crate::{Choices, Error, ErrorKind, Model, Result};

/// The Hessian is dense, so memory grows with the square of this and time with its cube.
const MAX_DIMENSION: usize = 5000;
const MAX_DRAWS: usize = 1_000_000_000;
/// How many draws are made by one matrix product.
const BLOCK: usize = 64;
/// Below this efficiency the draws are said to differ from the posterior.
const MIN_EFFICIENCY: f64 = 0.8;

impl<F: Fn() -> R, R> Model<F> {
    /// Sets up a Laplace approximation: a normal distribution on the unconstrained scale, around the mode with
    /// [Jacobians](Optimize::jacobian).
    #[track_caller]
    pub fn laplace<'a>(&'a self, given: impl Into<Cow<'a, Choices>>) -> Approximate<'a, F> {
        Approximate { search: self.optimize(given).jacobian(true), draws: 4000 }
    }
}

/// The settings of a Laplace approximation, from [`Model::laplace`].
#[must_use = "nothing is approximated until `run` is called"]
pub struct Approximate<'a, F> {
    search: Optimize<'a, F>,
    draws: usize,
}

impl<'a, F: Fn() -> R, R> Approximate<'a, F> {
    /// The number of draws, which is at least 30; by default 4,000.
    pub fn draws(self, draws: usize) -> Self {
        Approximate { draws, ..self }
    }

    /// Picks the start and the draws; by default 0.
    pub fn seed(self, seed: u64) -> Self {
        Approximate { search: self.search.seed(seed), ..self }
    }

    /// As [`Optimize::start`].
    pub fn start(self, values: impl Into<Cow<'a, Choices>>) -> Self {
        Approximate { search: self.search.start(values), ..self }
    }

    /// As [`Optimize::max_iterations`].
    pub fn max_iterations(self, iterations: usize) -> Self {
        Approximate { search: self.search.max_iterations(iterations), ..self }
    }

    /// Finds the mode and the Hessian there, and draws.
    ///
    /// # Errors
    ///
    /// As for [`Optimize::run`]; [`ErrorKind::Unsupported`], naming the parameters, if the Hessian is not negative
    /// definite; and [`ErrorKind::Limit`] past 5,000 parameters.
    pub fn run(self) -> Result<Approximation> {
        self.approximate().map_err(|error| error.at(self.search.location))
    }

    fn approximate(&self) -> Result<Approximation> {
        check_count("draws", self.draws, psis::MIN_DRAWS, MAX_DRAWS)?;
        let target = self.search.target()?;
        let dimension = target.dimension;
        if dimension > MAX_DIMENSION {
            let message = format!("{dimension} parameters pass the limit of {MAX_DIMENSION} for a dense Hessian");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let mut objective = self.search.objective(target)?;
        let draws = reserved(&objective, self.draws)?;
        let summit = self.search.search(&mut objective)?;
        if !summit.on_boundary.is_empty() {
            return Err(not_definite(&objective, &summit.on_boundary));
        }
        let mut approximation = Approximation {
            mode: Mode::new(&objective, &summit)?,
            axes: curvature::axes(&mut objective, &summit.stop)?,
            coordinates: objective.density.coordinates(),
            draws,
            redrawn: 0,
            pareto_k: f64::NAN,
            efficiency: f64::NAN,
        };
        approximation.draw(&mut objective, &summit.stop.point.position, child_key(self.search.seed, 2))?;
        Ok(approximation)
    }
}

impl<F> fmt::Debug for Approximate<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Approximate").field("search", &self.search).field("draws", &self.draws).finish()
    }
}

/// A Laplace approximation with its draws. It prints as a summary, followed by a verdict on the approximation.
#[derive(Clone)]
pub struct Approximation {
    mode: Mode,
    /// The rows of a factor of the covariance.
    axes: Vec<f64>,
    coordinates: Vec<String>,
    pub(in crate::analysis) draws: Draws,
    /// How many draws fell where the posterior has no density, and were replaced.
    redrawn: usize,
    pareto_k: f64,
    efficiency: f64,
}

impl Approximation {
    fn draw(&mut self, objective: &mut Objective, centre: &[f64], key: u64) -> Result<()> {
        let (n, count, mut random) = (centre.len(), self.draws.size[1], Stream::new(key, 0));
        let (mut offsets, mut log_ratios) = (vec![0.0; BLOCK * n], Vec::with_capacity(count));
        while log_ratios.len() < count {
            let normals: Vec<f64> = StandardNormal.sample_iter(&mut random).take(BLOCK * n).collect();
            multiply([BLOCK, n, n], &normals, &self.axes, &mut offsets);
            for (normal, offset) in normals.chunks_exact(n).zip(offsets.chunks_exact(n)).take(count - log_ratios.len())
            {
                let position = moved(centre, 1.0, offset);
                if let Some(point) = objective.at(position.clone()) {
                    log_ratios.push(point.height + 0.5 * dot(normal, normal));
                    self.draws.push(&objective.outputs(&position)?);
                    continue;
                }
                self.redrawn += 1;
                if self.redrawn > count {
                    return Err(objective.explain(&position).reworded(ErrorKind::Unsupported, |cause| {
                        format!("most of the approximation lies where the posterior has no density, as where {cause}")
                    }));
                }
            }
        }
        self.pareto_k = psis::smooth(&mut log_ratios, 1.0);
        self.efficiency = (count as f64 * log_ratios.iter().map(|weight| (2.0 * weight).exp()).sum::<f64>()).recip();
        Ok(())
    }

    /// The draws of a latent or a record, shaped `[1, draw, ...]`.
    ///
    /// # Errors
    /// As for [`Draws::draws`].
    pub fn draws(&self, address: &str) -> Result<ArrayD<f64>> {
        self.draws.draws(address)
    }

    /// The highest-density interval of each element at an address.
    ///
    /// # Errors
    /// As for [`Draws::hdi`].
    pub fn hdi(&self, address: &str, probability: f64) -> Result<ArrayD<f64>> {
        self.draws.hdi(address, probability)
    }

    /// The centre.
    pub fn mode(&self) -> &Mode {
        &self.mode
    }

    /// The covariance on the unconstrained scale, in the order of the [`coordinates`](Self::coordinates).
    pub fn covariance(&self) -> Array2<f64> {
        let (n, mut covariance) = (self.coordinates.len(), vec![0.0; self.axes.len()]);
        multiply([n; 3], &transposed(n, &self.axes), &self.axes, &mut covariance);
        Array2::from_shape_vec([n, n], covariance).expect("the matrix is square")
    }

    /// As [`LogDensity::coordinates`](crate::LogDensity::coordinates).
    pub fn coordinates(&self) -> &[String] {
        &self.coordinates
    }

    /// The shape of the tail of the ratios of the posterior to the approximation. Above 0.7, the posterior has much mass
    /// that the approximation misses. It is −∞ if the largest ratios are equal.
    pub fn pareto_k(&self) -> f64 {
        self.pareto_k
    }

    /// The effective number of the draws, were they weighted by those ratios, over their number. It is 1 if the
    /// approximation is exact. Unlike Pareto k, it also falls when the approximation is too wide.
    pub fn efficiency(&self) -> f64 {
        self.efficiency
    }
}

impl fmt::Display for Approximation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, k) = (self.draws.size[1], self.pareto_k);
        write!(f, "{}\n{count} draws from a Laplace approximation. ", self.draws)?;
        write!(f, "Their efficiency is {:.2}", self.efficiency)?;
        match psis::max_reliable_k(count) {
            limit if k > limit => {
                write!(f, ", and Pareto k is {k:.2}, above {limit:.2}: it is far from the posterior, so use `infer!`.")?
            }
            _ if self.efficiency < MIN_EFFICIENCY => {
                write!(f, ", below {MIN_EFFICIENCY}: it differs from the posterior, so check it with `infer!`.")?
            }
            _ => write!(f, ": it is close to the posterior's density at them.")?,
        }
        if self.redrawn > 0 {
            write!(f, "\n{} more fell where the posterior has no density, and were left out.", self.redrawn)?;
        }
        Ok(())
    }
}

/// The same text as `Display`.
impl fmt::Debug for Approximation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
