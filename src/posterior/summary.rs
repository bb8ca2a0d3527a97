//! The summary of a fit, as values that a program can read.

use std::fmt;

use super::advice::Verdict;
use super::diagnostics::{Estimates, Estimator, Undefined};
use super::fit::{Fit, Layout};
use super::{Engine, Rejection};
use crate::address::Address;
use crate::error::{Error, ErrorKind, Result};

/// Estimates and convergence diagnostics for every scalar quantity of a [`Fit`]. It prints as a table, followed by its
/// [advice](Self::advice). [`Fit`] has an example.
#[derive(Clone)]
pub struct Summary {
    rows: Vec<Row>,
    layout: Layout,
    /// In all chains together, before thinning.
    pub(super) draws: usize,
    pub(super) engines: Vec<Engine>,
    pub(super) acceptance_rates: Vec<(String, f64)>,
    divergences: usize,
    pub(super) rejections: Vec<Rejection>,
    max_depth_hits: usize,
    pub(super) max_steps_hits: usize,
    pub(crate) verdict: Verdict,
}

/// The summary of one scalar quantity, over all chains.
///
/// A diagnostic that is undefined is NaN, and [`Row::why_undefined`] gives the reason.
#[derive(Clone, Debug)]
pub struct Row {
    name: String,
    pub(crate) column: usize,
    pub(super) estimates: Estimates,
}

impl Summary {
    pub(super) fn new(fit: &Fit) -> Summary {
        let mut estimator = Estimator::new(fit.chains(), fit.draws_per_chain());
        let mut rows = Vec::new();
        for (variable, first) in fit.layout.variables() {
            for flat in (0..variable.size()).filter(|&flat| variable.is_present(flat)) {
                let column = first + flat;
                let draws = fit.column(column);
                let name = fit.element_name(variable, flat);
                let is_partial = variable.varies && draws.iter().any(|x| x.is_nan());
                let estimates = if is_partial { Estimates::where_present(&draws) } else { estimator.estimate(&draws) };
                rows.push(Row { name, column, estimates });
            }
        }
        Summary {
            verdict: Verdict::of(fit, &rows),
            rows,
            layout: fit.layout.clone(),
            draws: fit.transitions(),
            engines: fit.run.plans.iter().map(|plan| plan.engine).collect(),
            acceptance_rates: fit.acceptance_rates().into_iter().map(|(name, rate)| (name.to_owned(), rate)).collect(),
            divergences: fit.divergences(),
            rejections: fit.rejections(),
            max_depth_hits: fit.max_depth_hits(),
            max_steps_hits: fit.max_steps_hits(),
        }
    }

    /// A row for each entry of each sampled or recorded value, row-major, without entries that the model never reaches.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The row of one scalar: `"mu"`, `"theta[3]"`, `"m[1, 2]"` or, with [labels](Fit::label), `"alpha[Hennepin]"`.
    ///
    /// # Errors
    /// [`ErrorKind::Address`] if the address is malformed, unknown or never reached, [`ErrorKind::Index`] for an index
    /// out of range, and [`ErrorKind::Shape`] if the address names an array.
    pub fn get(&self, address: &str) -> Result<&Row> {
        let parsed = self.layout.parse(address)?;
        let (columns, shape) = self.layout.locate(&parsed)?;
        if !shape.is_empty() {
            let first = Address { indices: [parsed.indices, vec![0; shape.len()]].concat(), ..parsed };
            let message = format!("this has shape {shape:?}, and a row summarises one element, such as `{first}`");
            return Err(Error::new(ErrorKind::Shape, message).for_address(address));
        }
        match self.rows.binary_search_by_key(&columns.start, |row| row.column) {
            Ok(found) => Ok(&self.rows[found]),
            Err(_) => Err(Error::new(ErrorKind::Address, "the model never reaches this entry").for_address(address)),
        }
    }

    /// The number of divergent transitions after warm-up, in all chains.
    pub fn divergences(&self) -> usize {
        self.divergences
    }

    /// The number of transitions after warm-up that reached the maximum tree depth, in all chains.
    pub fn max_depth_hits(&self) -> usize {
        self.max_depth_hits
    }

    /// The highest R-hat, passing over constant quantities.
    ///
    /// It is NaN if any other quantity has no R-hat, or if none has one, so that `max_r_hat() < 1.01` is then false.
    pub fn max_r_hat(&self) -> f64 {
        self.worst(Diagnostic::RHat).value()
    }

    /// The lowest bulk ESS, passing over constant quantities. It is NaN if any other has none, or if none has one.
    pub fn min_ess_bulk(&self) -> f64 {
        self.worst(Diagnostic::EssBulk).value()
    }

    /// The lowest tail ESS, passing over quantities that are constant or have too many ties for one. It is NaN if any
    /// other has none, or if none has one.
    pub fn min_ess_tail(&self) -> f64 {
        self.worst(Diagnostic::EssTail).value()
    }

    pub(super) fn worst(&self, diagnostic: Diagnostic) -> Worst<'_> {
        let is_excused = |row: &Row| match row.why_undefined() {
            [Undefined::Constant | Undefined::Absent] => true,
            reasons => diagnostic == Diagnostic::EssTail && reasons.contains(&Undefined::Ties),
        };
        let values = self.rows.iter().map(|row| (row, diagnostic.of(row)));
        let defined = values.clone().filter(|(_, value)| !value.is_nan());
        Worst {
            defined: match diagnostic {
                Diagnostic::RHat => defined.max_by(|a, b| a.1.total_cmp(&b.1)),
                Diagnostic::EssBulk | Diagnostic::EssTail => defined.min_by(|a, b| a.1.total_cmp(&b.1)),
            },
            unjudged: values.filter(|(row, value)| value.is_nan() && !is_excused(row)).map(|(row, _)| row).next(),
        }
    }
}

/// The same table as `Display`, which is shorter and clearer than the fields.
impl fmt::Debug for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Diagnostic {
    RHat,
    EssBulk,
    EssTail,
}

impl Diagnostic {
    fn of(self, row: &Row) -> f64 {
        match self {
            Diagnostic::RHat => row.r_hat(),
            Diagnostic::EssBulk => row.ess_bulk(),
            Diagnostic::EssTail => row.ess_tail(),
        }
    }
}

/// The worst case of one diagnostic.
pub(super) struct Worst<'a> {
    /// The worst of the rows that have a value.
    pub defined: Option<(&'a Row, f64)>,
    /// The first row whose lack of a value may hide a failure to converge.
    pub unjudged: Option<&'a Row>,
}

impl Worst<'_> {
    fn value(&self) -> f64 {
        match (self.defined, self.unjudged) {
            (Some((_, value)), None) => value,
            _ => f64::NAN,
        }
    }
}

impl Row {
    pub(super) fn of_log_density(fit: &Fit) -> Row {
        let estimates = Estimator::new(fit.chains(), fit.draws_per_chain()).estimate(&fit.column(0));
        Row { name: fit.column_name(0), column: 0, estimates }
    }

    /// The effective sample size of the mean.
    pub(crate) fn ess_mean(&self) -> f64 {
        (self.sd() / self.mcse_mean()).powi(2)
    }

    /// The quantity's name in the table: `"mu"`, `"theta[3]"`, `"m[1,2]"` or `"alpha[Hennepin]"`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The mean of the draws.
    pub fn mean(&self) -> f64 {
        self.estimates.mean
    }

    /// The standard deviation of the draws, with n − 1 in the denominator.
    pub fn sd(&self) -> f64 {
        self.estimates.sd
    }

    /// The 5% quantile.
    pub fn q5(&self) -> f64 {
        self.estimates.q5
    }

    /// The 50% quantile.
    pub fn median(&self) -> f64 {
        self.estimates.median
    }

    /// The 95% quantile.
    pub fn q95(&self) -> f64 {
        self.estimates.q95
    }

    /// The Monte Carlo standard error of [`Row::mean`].
    pub fn mcse_mean(&self) -> f64 {
        self.estimates.mcse_mean
    }

    /// The Monte Carlo standard error of [`Row::sd`].
    pub fn mcse_sd(&self) -> f64 {
        self.estimates.mcse_sd
    }

    /// The effective sample size of the rank-normalised draws.
    pub fn ess_bulk(&self) -> f64 {
        self.estimates.ess_bulk
    }

    /// The lesser of the effective sample sizes of the 5% and 95% quantiles.
    pub fn ess_tail(&self) -> f64 {
        self.estimates.ess_tail
    }

    /// The greater of the rank-normalised split R-hat and its folded form. Chains that agree give less than 1.01.
    pub fn r_hat(&self) -> f64 {
        self.estimates.r_hat
    }

    /// Why any of R-hat, ESS and MCSE are NaN. It is empty when all are defined.
    pub fn why_undefined(&self) -> &[Undefined] {
        &self.estimates.undefined
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Variable;
    use crate::posterior::testing::{fit_of, normals, variable};

    /// `first` beside two quantities that mix well.
    fn beside_healthy(first: impl Fn(usize, usize) -> f64) -> Summary {
        let mut normal = normals(1);
        let value = |chain, draw, position| if position == 0 { first(chain, draw) } else { normal() };
        fit_of(vec![variable("first", &[]), variable("z", &[2])], 4, 100, value).summary()
    }

    fn worst_figures(summary: &Summary) -> [f64; 3] {
        [summary.max_r_hat(), summary.min_ess_bulk(), summary.min_ess_tail()]
    }

    #[test]
    fn rows_are_found_by_address_and_absent_ones_left_out() {
        let m = Variable { present: Some(vec![true, false, true, true]), ..variable("m", &[2, 2]) };
        let summary = fit_of(vec![variable("mu", &[]), m], 2, 5, |_, draw, at| (10 * at + draw) as f64).summary();
        let names: Vec<&str> = summary.rows().iter().map(Row::name).collect();
        assert_eq!(names, ["mu", "m[0,0]", "m[1,0]", "m[1,1]"]);
        let row = summary.get("m[1, 0]").unwrap();
        assert_eq!([row.q5(), row.median(), row.mean(), row.q95()], [30.0, 32.0, 32.0, 34.0]);
        for (address, kind, why) in [
            ("m[0,1]", ErrorKind::Address, "never reaches"),
            ("m[1]", ErrorKind::Shape, "such as `m[1,0]`"),
            ("m[2,0]", ErrorKind::Index, "out of range"),
            ("nu", ErrorKind::Address, "did you mean `mu`?"),
        ] {
            let error = summary.get(address).unwrap_err();
            assert!(error.kind() == kind && error.to_string().contains(why), "{error}");
        }
    }

    #[test]
    fn a_constant_leaves_the_worst_figures_of_the_rest() {
        let summary = beside_healthy(|_, _| 2.5);
        let [constant, a, b] = summary.rows() else { panic!("{summary}") };
        assert!(constant.r_hat().is_nan() && constant.why_undefined() == [Undefined::Constant]);
        let expected = [a.r_hat().max(b.r_hat()), a.ess_bulk().min(b.ess_bulk()), a.ess_tail().min(b.ess_tail())];
        assert_eq!(worst_figures(&summary), expected);
        assert!(summary.to_string().contains("No R-hat, ESS or MCSE for first: constant"), "{summary}");
    }

    #[test]
    fn ties_leave_the_worst_figures_of_the_rest() {
        let summary = beside_healthy(|_, draw| f64::from(draw != 17));
        assert_eq!(summary.rows()[0].why_undefined(), [Undefined::Ties]);
        assert!(worst_figures(&summary).iter().all(|x| x.is_finite()), "{summary}");
    }

    #[test]
    fn stuck_or_non_finite_quantities_spoil_the_worst_figures() {
        for summary in [beside_healthy(|chain, _| chain as f64), beside_healthy(|_, draw| (draw as f64).ln())] {
            assert!(worst_figures(&summary).iter().all(|x| x.is_nan()), "{summary}");
            assert!(summary.to_string().contains("NaN (first); of the rest, "), "{summary}");
        }
    }

    #[test]
    fn empty_fits_have_no_worst_figures() {
        let no_draws = fit_of(vec![variable("mu", &[])], 4, 0, |_, _, _| 0.0).summary();
        let no_quantities = fit_of(vec![], 4, 10, |_, _, _| 0.0).summary();
        assert!(no_draws.to_string().contains("mu: too few draws (the minimum is 4"), "{no_draws}");
        for summary in [no_draws, no_quantities] {
            assert!(worst_figures(&summary).iter().all(|x| x.is_nan()));
            assert!(summary.to_string().contains("Highest R-hat: NaN"), "{summary}");
        }
    }
}
