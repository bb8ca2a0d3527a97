//! Leave-one-out cross-validation by importance sampling (Vehtari, Gelman and Gabry 2017).
//!
//! Without observation i the posterior is the full one reweighted by 1/p(yᵢ | θ). Those weights are smoothed, and the
//! shape k of their tail says whether to trust them.

use std::fmt;

use ndarray::ArrayD;
use rayon::prelude::*;

use super::standard_error;
use crate::analysis::draws::Series;
use crate::analysis::hdi::require_chains;
use crate::analysis::listed;
use crate::analysis::psis::{self, log_sum_exp, MIN_DRAWS};
use crate::posterior::write_columns;
use crate::{Error, ErrorKind, Result};

/// An estimate of how well a model predicts new observations, from [`Model::loo`](crate::Model::loo). It prints with its
/// warnings.
#[derive(Clone)]
pub struct Loo {
    pub(super) points: Vec<LeftOut>,
    pub(super) draws: usize,
    /// The values of each observation, if they are known.
    pub(super) observed: Option<Vec<Vec<f64>>>,
    /// A site whose observations enter the terms of others.
    pub(super) feeds: Option<String>,
}

/// The estimates for one observation.
#[derive(Clone, Debug)]
pub struct LeftOut {
    address: String,
    elpd: f64,
    p_loo: f64,
    mcse: f64,
    pareto_k: f64,
}

impl Loo {
    /// From log-likelihoods shaped `[chain, draw, ...]`, such as a `record!` of them, or sums of them over groups. Entries
    /// that are NaN in every draw are left out. `relative_ess` is the effective sample size over the number of draws.
    ///
    /// # Errors
    ///
    /// If there are fewer than 30 draws, there is no observation, or a log-likelihood is not finite.
    pub fn new(log_likelihood: &ArrayD<f64>, relative_ess: f64) -> Result<Loo> {
        require_chains(log_likelihood)?;
        if !(relative_ess > 0.0 && relative_ess.is_finite()) {
            let message = format!("`relative_ess` must be positive and finite, but is {relative_ess:?}");
            return Err(Error::new(ErrorKind::Setting, message));
        }
        let draws = log_likelihood.shape()[..2].iter().product();
        Loo::of(&[Series::of("log_likelihood", log_likelihood)], draws, relative_ess)
    }

    pub(super) fn of(terms: &[Series], draws: usize, relative_ess: f64) -> Result<Loo> {
        if draws < MIN_DRAWS {
            let message = format!("cross-validation needs at least {MIN_DRAWS} draws, but there are {draws}");
            return Err(Error::new(ErrorKind::Setting, message));
        }
        let columns: Vec<(&Series, usize)> =
            terms.iter().flat_map(|it| (0..it.width()).map(move |k| (it, k))).collect();
        let points: Vec<Result<Option<LeftOut>>> =
            columns.par_iter().map(|&(it, flat)| LeftOut::new(it.name(flat), &it.column(flat), relative_ess)).collect();
        let points = points.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
        if points.is_empty() {
            return Err(Error::new(ErrorKind::Data, "there is no observation to leave out"));
        }
        Ok(Loo { points, draws, observed: None, feeds: None })
    }

    /// The expected log predictive density, summed over the observations. Higher is better.
    pub fn elpd(&self) -> f64 {
        self.points.iter().map(LeftOut::elpd).sum()
    }

    /// The standard error of [`elpd`](Self::elpd) that comes from having only these observations. It is NaN for one.
    pub fn elpd_se(&self) -> f64 {
        standard_error(self.points.iter().map(LeftOut::elpd), 1.0)
    }

    /// The effective number of parameters: how much better the model predicts the observations that it has seen.
    pub fn p_loo(&self) -> f64 {
        self.points.iter().map(LeftOut::p_loo).sum()
    }

    /// The standard error of [`p_loo`](Self::p_loo).
    pub fn p_loo_se(&self) -> f64 {
        standard_error(self.points.iter().map(LeftOut::p_loo), 1.0)
    }

    /// The Monte Carlo error of [`elpd`](Self::elpd), were the errors of the observations independent. It is NaN if one of
    /// them is [unreliable](Self::unreliable).
    pub fn mcse(&self) -> f64 {
        let variance: f64 = self.points.iter().map(|point| point.mcse.powi(2)).sum();
        if self.unreliable().is_empty() {
            variance.sqrt()
        } else {
            f64::NAN
        }
    }

    /// The estimates for each observation, with the sites in the order of their addresses.
    pub fn pointwise(&self) -> &[LeftOut] {
        &self.points
    }

    /// The greatest Pareto k that can be trusted with S draws: the lesser of 0.7 and 1 − 1/log₁₀ S.
    pub fn pareto_k_limit(&self) -> f64 {
        psis::max_reliable_k(self.draws)
    }

    /// The observations whose Pareto k passes the [limit](Self::pareto_k_limit), the worst first.
    pub fn unreliable(&self) -> Vec<&LeftOut> {
        let limit = self.pareto_k_limit();
        let mut points: Vec<&LeftOut> = self.points.iter().filter(|point| point.pareto_k > limit).collect();
        points.sort_by(|a, b| b.pareto_k.total_cmp(&a.pareto_k));
        points
    }

    /// A sentence for each reason to doubt the estimate.
    pub(super) fn warnings(&self) -> Vec<String> {
        let (unreliable, mut warnings) = (self.unreliable(), vec![]);
        if let Some(worst) = unreliable.first() {
            let cure = match worst.pareto_k <= psis::max_reliable_k(usize::MAX) {
                true => "More draws raise that limit.",
                false => "Look for outliers, or refit without each and score it by `log_likelihood`.",
            };
            warnings.push(format!(
                "Pareto k is above {:.2}, up to {:.2}, for {} of {} observations: {}. The posterior leans on them, so the \
                 elpd is unreliable and likely too high. {cure}",
                self.pareto_k_limit(),
                worst.pareto_k,
                unreliable.len(),
                self.points.len(),
                listed(unreliable.iter().map(|point| &point.address)),
            ));
        }
        warnings.extend(self.feeds.iter().map(|site| {
            format!("Some terms depend on the observed `{site}`, which stays in them when its own term is left out.")
        }));
        warnings
    }
}

impl LeftOut {
    /// `None` for an entry that no draw has.
    fn new(address: String, terms: &[f64], relative_ess: f64) -> Result<Option<LeftOut>> {
        if terms.iter().all(|term| term.is_nan()) {
            return Ok(None);
        }
        if let Some(term) = terms.iter().find(|term| !term.is_finite()) {
            let message = format!("its log-likelihood is {term} in some draws, so the fit is not to this observation");
            return Err(Error::new(ErrorKind::Data, message).for_address(address));
        }
        let mut weights: Vec<f64> = terms.iter().map(|term| -term).collect();
        let pareto_k = psis::smooth(&mut weights, relative_ess);
        let pairs = weights.iter().zip(terms);
        let elpd = log_sum_exp(pairs.clone().map(|(weight, term)| weight + term));
        let seen = log_sum_exp(terms.iter().copied()) - (terms.len() as f64).ln();
        // The variance of the weighted mean E of the likelihood is Σ w²·(p − E)², and that of ln E is near ln(1 + Var/E²).
        let spread: f64 = pairs.map(|(weight, term)| ((weight + term - elpd).exp() - weight.exp()).powi(2)).sum();
        let mcse = (spread / relative_ess).ln_1p().sqrt();
        Ok(Some(LeftOut { address, elpd, p_loo: seen - elpd, mcse, pareto_k }))
    }

    /// Which observation it is, such as `"y[3]"`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Its log predictive density, given the others.
    pub fn elpd(&self) -> f64 {
        self.elpd
    }

    /// Its share of the effective number of parameters.
    pub fn p_loo(&self) -> f64 {
        self.p_loo
    }

    /// The Monte Carlo standard error of [`elpd`](Self::elpd), if its Pareto k is within the limit.
    pub fn mcse(&self) -> f64 {
        self.mcse
    }

    /// The shape of the tail of its importance weights. It is −∞ if the largest are all equal, and +∞ if they have too many
    /// ties or too wide a range for an estimate.
    pub fn pareto_k(&self) -> f64 {
        self.pareto_k
    }
}

impl fmt::Display for Loo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = [("elpd", [self.elpd(), self.elpd_se()]), ("p_loo", [self.p_loo(), self.p_loo_se()])];
        write_columns(f, ["estimate", "se"], rows.map(|(name, cells)| (name, cells.map(|x| format!("{x:.1}")))))?;
        write!(f, "\nObservations: {}. Draws: {}.", self.points.len(), self.draws)?;
        if self.unreliable().is_empty() {
            write!(f, " Every Pareto k is below {:.2}.", self.pareto_k_limit())?;
        }
        self.warnings().iter().try_for_each(|warning| write!(f, "\n{warning}"))
    }
}

/// The same text as `Display`.
impl fmt::Debug for Loo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
