//! Cross-validation of a model from its fit.

use super::Loo;
use crate::address::Address;
use crate::analysis::likelihood::pointwise;
use crate::ir::{element_count, interpret, Tensor};
use crate::model::{Constraints, Kind, Part, Program, Target};
use crate::{Choices, Error, ErrorKind, Fit, Model, Result, Selection, Undefined};

/// How many draws are tried before a fit is taken to be of another posterior, and how near a log density must come.
const TRIED_DRAWS: usize = 5;
const TOLERANCE: f64 = 1e-4;

impl<F: Fn() -> R, R> Model<F> {
    /// Leave-one-out cross-validation by Pareto-smoothed importance sampling, from a fit of this model to these
    /// observations. Give the results of several models to [`compare`](super::compare).
    ///
    /// # Errors
    ///
    /// As for [`log_likelihood`](Self::log_likelihood) and [`Loo::new`], and if the fit is seen to be of another model or
    /// other data.
    #[track_caller]
    pub fn loo(&self, fit: &Fit, given: &Choices) -> Result<Loo> {
        self.loo_of(fit, given, &Selection::all())
    }

    /// As [`loo`](Self::loo), but of only the selected observations: an outcome, say, and not a covariate that the model
    /// also describes.
    ///
    /// # Errors
    ///
    /// As for `loo`.
    #[track_caller]
    pub fn loo_of(&self, fit: &Fit, given: &Choices, counted: &Selection) -> Result<Loo> {
        let location = std::panic::Location::caller();
        Program::of(self).and_then(|it| validate(it, fit, given, counted)).map_err(|error| error.at(location))
    }
}

fn validate(program: Program, fit: &Fit, given: &Choices, counted: &Selection) -> Result<Loo> {
    let mut terms = pointwise(&program, fit.into(), given, counted)?;
    terms.arrays.sort_by(|a, b| a.path.cmp(&b.path));
    let mut loo = Loo::of(&terms.arrays, element_count(&terms.size), relative_ess(fit))?;

    let (graph, constraints) = (&program.graph, Constraints::new(&program, given)?);
    let values = |address: &str| {
        let address = Address::parse(address)?;
        let id = program.lookup(&address.path, &[Kind::Choice])?;
        let (elements, _) = address.locate(&graph.sites[id].ty.shape)?;
        Ok(elements.filter_map(|flat| Some(constraints.get(id)?.values.get(flat).to_f64())).collect())
    };
    loo.observed = Some(loo.points.iter().map(|point| values(point.address())).collect::<Result<_>>()?);
    let addresses = terms.addresses();
    let is_scored: Vec<bool> = graph.sites.iter().map(|site| addresses.contains(&&*site.path)).collect();
    let scored = program.dependence(|id| is_scored[id]);
    let mut inputs = graph.statements.iter().filter(|it| is_scored[it.site]).flat_map(|it| it.inputs());
    loo.feeds = inputs.find_map(|value| scored.get(value)).map(|id| graph.sites[id].path.clone());
    drop(inputs);

    if is_of_another_posterior(program, fit, given) {
        let message = "the fit's `lp__` is not the log density of this model with these observations; give the model, \
                       the arguments and the observations that were fitted, or score new ones by `log_likelihood`";
        return Err(Error::new(ErrorKind::Data, message));
    }
    Ok(loo)
}

/// As in ArviZ: the ESS of the mean, averaged over the fit's quantities, for each draw. With one chain it is 1.
fn relative_ess(fit: &Fit) -> f64 {
    let (summary, draws) = (fit.summary(), (fit.chains() * fit.draws_per_chain()) as f64);
    let shares = summary.rows().iter().map(|row| match row.why_undefined() {
        [Undefined::Constant] => 1.0,
        _ => row.ess_mean() / draws,
    });
    let shares: Vec<f64> = shares.filter(|share| share.is_finite()).collect();
    if fit.chains() == 1 || shares.is_empty() {
        return 1.0;
    }
    shares.iter().sum::<f64>() / shares.len() as f64
}

/// Whether the log densities that a gradient sampler wrote down are not this posterior's. It is false wherever they cannot
/// be computed again: for a fit from elsewhere, or one whose draws do not determine their positions.
fn is_of_another_posterior(program: Program, fit: &Fit, given: &Choices) -> bool {
    let is_comparable = fit.run.lone_engine().is_some() && !fit.run.structure.is_foreign;
    if !is_comparable || program.graph.statements.iter().any(|it| it.has(Part::Preimage)) {
        return false;
    }
    let (Ok(target), Ok(written)) = (Target::of(program, given), fit.draws("lp__")) else { return false };
    let is_latent = |path: &str| target.program().lookup(path, &[Kind::Choice]).is_ok();
    let latents = target.variables.iter().filter(|variable| is_latent(&variable.address));
    let Ok(arrays) = latents.map(|it| Ok((it, fit.draws(&it.address)?))).collect::<Result<Vec<_>>>() else {
        return false;
    };
    let differs = |draw: usize| -> Option<bool> {
        let mut latents = Choices::new();
        for (variable, array) in &arrays {
            let values =
                array.as_slice().filter(|_| array.shape()[2..] == variable.shape)?.chunks(variable.size().max(1));
            let values = Tensor::of(&variable.shape, values.skip(draw).take(1).flatten().copied());
            let present = variable.present.as_ref().map(|flags| Tensor::of(&variable.shape, flags.iter().copied()));
            latents = latents.with_some(&variable.address, values, present);
        }
        let origin = vec![Tensor::full(&[target.dimension], 0.0)];
        let position = interpret(&target.starting_at(&latents).ok()?, origin).ok()?;
        let (found, written) =
            (interpret(&target.log_density, position).ok()?[0].get(0).to_f64(), written.as_slice()?[draw]);
        Some((found - written).abs() > TOLERANCE + 1e-9 * written.abs())
    };
    (0..TRIED_DRAWS).all(|k| differs(k * written.len() / TRIED_DRAWS) == Some(true))
}
