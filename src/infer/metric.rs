//! The metric as a user states it and reads it back.

use ndarray::{ArrayView2, AsArray, Ix1, Ix2};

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
    pub(super) adapts: bool,
    /// Where it starts, if not at the identity.
    inverse: Option<Tensor>,
}

impl Metric {
    /// The identity, which warm-up leaves as it is.
    pub fn identity() -> Metric {
        Metric { form: Form::Identity, adapts: false, inverse: None }
    }

    /// A diagonal metric that warm-up estimates.
    pub fn diagonal() -> Metric {
        Metric { form: Form::Diagonal, adapts: true, inverse: None }
    }

    /// A dense metric that warm-up estimates, for at most 4,096 dimensions.
    pub fn dense() -> Metric {
        Metric { form: Form::Dense, adapts: true, inverse: None }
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
    /// [`ErrorKind::Index`] if there is no such chain, and [`ErrorKind::Setting`] if the fit had no gradient sampler. Chains are counted from 0.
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
            Form::Diagonal => Metric::given(Form::Diagonal, &[inverse.len()], inverse.iter()),
            Form::Dense => Metric::given(Form::Dense, &[inverse.len().isqrt(); 2], inverse.iter()),
        })
    }

    /// Makes this only the metric with which warm-up starts. The identity becomes [`Metric::diagonal`].
    pub fn adapted(self) -> Metric {
        match self.form {
            Form::Identity => Metric::diagonal(),
            Form::Diagonal | Form::Dense => Metric { adapts: true, ..self },
        }
    }

    fn given<'a>(form: Form, shape: &[usize], entries: impl Iterator<Item = &'a f64>) -> Metric {
        Metric { form, adapts: false, inverse: Some(Tensor::of(shape, entries.copied())) }
    }

    /// The first [`Factor`](super::hamiltonian::Factor) of a chain.
    pub(super) fn factor(&self, n: usize) -> Result<Tensor> {
        let is_dense = self.form == Form::Dense;
        if is_dense && n > MAX_DENSE_DIMENSION {
            let message =
                format!("a dense metric has a limit of {MAX_DENSE_DIMENSION} dimensions, but the model has {n}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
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
            _ => diagonal_factor(&entries),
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

/// L·Lᵀ for a factor L: its diagonal, or all of it row after row.
pub(super) fn inverse_of(factor: &Tensor) -> Vec<f64> {
    let entries = factor.to_f64s();
    let &[n, _] = factor.shape() else { return entries.iter().map(|scale| scale * scale).collect() };
    let lower = ArrayView2::from_shape((n, n), &entries).expect("a dense factor is square");
    lower.dot(&lower.t()).into_iter().collect()
}
