//! The metric as a user states it and reads it back.

use ndarray::{Array2, ArrayView2, AsArray, Ix1, Ix2};

use crate::ir::{triangular, Tensor};
use crate::posterior::Form;
use crate::{Error, ErrorKind, Fit, Result};

/// A dense metric of this order takes 128 MiB, and a chain keeps several copies.
const MAX_DENSE_DIMENSION: usize = 4096;
/// How far two mirrored entries may differ, as correlations.
const ASYMMETRY: f64 = 1e-8;

/// The metric, or mass matrix, of [`Nuts`](crate::Nuts) or [`Hmc`](crate::Hmc).
///
/// It is given by its inverse, which is best near the posterior covariance of the unconstrained vector.
///
/// ```
/// use genjit::prelude::*;
///
/// let learnt = Nuts::new().metric(Metric::dense());
/// let fixed = Nuts::new().metric(Metric::from_inverse(&[[1.0, 0.9], [0.9, 1.0]]));
/// let hinted = Nuts::new().metric(Metric::from_inverse_diagonal(&[1e4, 1.0]).adapted());
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Metric {
    pub(super) form: Form,
    pub(super) adaptation: Adaptation,
    /// Where it starts, if not at the identity.
    inverse: Option<Tensor>,
    /// The scale, the directions and the core of a factor with a correction of low rank. `inverse` is then the diagonal.
    pub(super) low_rank: Option<[Tensor; 3]>,
}

/// What warm-up does to a metric.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Adaptation {
    Fixed,
    Stan,
    Fisher { may_correct: bool },
}

impl Metric {
    /// The default. Warm-up estimates a diagonal metric from the draws and their gradients, by the Fisher divergence. It
    /// adds a dense or low-rank correction if that saves more leapfrog steps than it costs.
    pub fn fisher() -> Metric {
        Metric::of(Form::Diagonal, Adaptation::Fisher { may_correct: true })
    }

    /// [`Metric::fisher`] without a correction.
    pub fn fisher_diagonal() -> Metric {
        Metric::of(Form::Diagonal, Adaptation::Fisher { may_correct: false })
    }

    /// The identity, which warm-up leaves as it is.
    pub fn identity() -> Metric {
        Metric::of(Form::Identity, Adaptation::Fixed)
    }

    /// Stan's `diag_e`: a diagonal metric that warm-up estimates from the variances of the draws.
    pub fn diagonal() -> Metric {
        Metric::of(Form::Diagonal, Adaptation::Stan)
    }

    /// Stan's `dense_e`: a dense metric that warm-up estimates from the covariance of the draws, for at most 4,096
    /// dimensions.
    pub fn dense() -> Metric {
        Metric::of(Form::Dense, Adaptation::Stan)
    }

    /// A fixed diagonal metric, from the diagonal of its inverse: a positive variance for each coordinate.
    pub fn from_inverse_diagonal<'a>(variances: impl AsArray<'a, f64, Ix1>) -> Metric {
        let variances = variances.into();
        Metric::given(Form::Diagonal, variances.shape(), variances.iter())
    }

    /// A fixed dense metric, from its inverse: a symmetric and positive definite matrix.
    pub fn from_inverse<'a>(covariance: impl AsArray<'a, f64, Ix2>) -> Metric {
        let covariance = covariance.into();
        Metric::given(Form::Dense, covariance.shape(), covariance.iter())
    }

    /// The metric with which a chain of an earlier fit sampled, fixed.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Index`] if there is no such chain, [`ErrorKind::Setting`] if the fit had no gradient sampler, and
    /// [`ErrorKind::Data`] if the chain's file held only a part of the metric. Chains are counted from 0.
    pub fn from_fit(fit: &Fit, chain: usize) -> Result<Metric> {
        let inverse = fit.inverse_metric(chain)?;
        let Some(plan) = fit.run.plans.first() else {
            return Err(Error::new(
                ErrorKind::Setting,
                "this fit has no metric, since it used neither `Nuts` nor `Hmc`",
            ));
        };
        Ok(match plan.form {
            Form::Identity => Metric::identity(),
            Form::Diagonal => Metric {
                low_rank: fit.low_rank(chain).cloned(),
                ..Metric::given(Form::Diagonal, inverse.shape(), inverse.iter())
            },
            Form::Dense => Metric::given(Form::Dense, inverse.shape(), inverse.iter()),
        })
    }

    /// Makes a fixed metric only the one with which Stan's scheme starts. The identity becomes [`Metric::diagonal`], and
    /// of a metric with a correction of low rank only the diagonal is kept.
    pub fn adapted(self) -> Metric {
        match (self.form, self.adaptation) {
            (Form::Identity, _) => Metric::diagonal(),
            (_, Adaptation::Fixed) => Metric { adaptation: Adaptation::Stan, low_rank: None, ..self },
            _ => self,
        }
    }

    fn of(form: Form, adaptation: Adaptation) -> Metric {
        Metric { form, adaptation, inverse: None, low_rank: None }
    }

    fn given<'a>(form: Form, shape: &[usize], entries: impl Iterator<Item = &'a f64>) -> Metric {
        Metric { inverse: Some(Tensor::of(shape, entries.copied())), ..Metric::of(form, Adaptation::Fixed) }
    }

    pub(super) fn require_within_limit(&self, n: usize) -> Result<()> {
        if self.form == Form::Dense && n > MAX_DENSE_DIMENSION {
            let message =
                format!("a dense metric has a limit of {MAX_DENSE_DIMENSION} dimensions, but the model has {n}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(())
    }

    /// The first [`Factor`](super::hamiltonian::Factor) of a chain.
    pub(super) fn factor(&self, n: usize) -> Result<Tensor> {
        self.require_within_limit(n)?;
        let is_dense = self.form == Form::Dense;
        let shape = vec![n; if is_dense { 2 } else { 1 }];
        let Some(inverse) = &self.inverse else {
            let len: usize = shape.iter().product();
            return Ok(Tensor::of(&shape, (0..len).map(|k| f64::from(!is_dense || k % (n + 1) == 0))));
        };
        let entries = inverse.to_f64s();
        let factor = match inverse.shape() {
            found if found != shape => Err(format!(
                "has the wrong size: its shape is {found:?}, but the model has {n} unconstrained coordinates"
            )),
            _ if is_dense => dense_factor(n, &entries),
            _ => self.low_rank.as_ref().map_or_else(|| diagonal_factor(&entries), |[scale, ..]| Ok(scale.to_f64s())),
        };
        factor
            .map(|factor| Tensor::of(&shape, factor))
            .map_err(|fault| Error::new(ErrorKind::Setting, format!("the given inverse metric {fault}")))
    }
}

fn diagonal_factor(variances: &[f64]) -> Result<Vec<f64>, String> {
    match variances.iter().position(|&variance| !(variance > 0.0 && variance.is_finite())) {
        Some(k) => Err(format!("is not finite and positive definite: entry [{k}] is {:?}", variances[k])),
        None => Ok(variances.iter().map(|variance| variance.sqrt()).collect()),
    }
}

fn dense_factor(n: usize, entries: &[f64]) -> Result<Vec<f64>, String> {
    if let Some(k) = entries.iter().position(|entry| !entry.is_finite()) {
        return Err(format!("is not finite: entry [{}, {}] is {:?}", k / n, k % n, entries[k]));
    }
    let at = |i: usize, j: usize| entries[i * n + j];
    let differs =
        |&(i, j): &(usize, usize)| (at(i, j) - at(j, i)).abs() > ASYMMETRY * at(i, i).sqrt() * at(j, j).sqrt();
    if let Some((i, j)) = (0..n).flat_map(|i| (0..i).map(move |j| (i, j))).find(differs) {
        return Err(format!("is not symmetric: entry [{i}, {j}] is {:?}, and [{j}, {i}] is {:?}", at(i, j), at(j, i)));
    }
    let mut factor = vec![0.0; n * n];
    triangular::cholesky(n, entries, &mut factor);
    if factor[0].is_nan() {
        return Err("is not positive definite".into());
    }
    Ok(factor)
}

fn matrix(tensor: &Tensor) -> ArrayView2<'_, f64> {
    let entries = bytemuck::cast_slice(tensor.words());
    ArrayView2::from_shape((tensor.shape()[0], tensor.shape()[1]), entries).expect("a tensor fills its shape")
}

/// L·Lᵀ for a factor L: its diagonal, or all of it row after row.
pub(super) fn inverse_of(factor: &Tensor) -> Vec<f64> {
    match factor.shape() {
        [_, _] => matrix(factor).dot(&matrix(factor).t()).into_iter().collect(),
        _ => factor.to_f64s().iter().map(|scale| scale * scale).collect(),
    }
}

/// Likewise under a [`Correction`](super::hamiltonian::Correction), which has a `core` if it is used. All of a dense one is
/// given even if it is not, so that all chains have one shape. Of one of low rank only the diagonal is.
pub(super) fn corrected_inverse(scale: &Tensor, directions: &Tensor, core: Option<&Tensor>) -> Vec<f64> {
    let variances = inverse_of(scale);
    match (directions.words().is_empty(), core) {
        (true, Some(core)) => inverse_of(core),
        (true, None) => Array2::from_diag(&ndarray::aview1(&variances)).into_iter().collect(),
        (false, None) => variances,
        (false, Some(core)) => {
            // (I + UᵀCU)(I + UᵀCU)ᵀ = I + Uᵀ(C + Cᵀ + C·U·Uᵀ·Cᵀ)U.
            let (u, c) = (matrix(directions), matrix(core));
            let inner = &c + &c.t() + c.dot(&u.dot(&u.t())).dot(&c.t());
            let added = (inner.dot(&u) * u).sum_axis(ndarray::Axis(0));
            variances.iter().zip(added).map(|(variance, added)| variance * (1.0 + added)).collect()
        }
    }
}
