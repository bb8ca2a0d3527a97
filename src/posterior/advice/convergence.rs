//! Advice from R-hat, ESS and MCSE. The limits are those of Vehtari et al. (2021).

use super::{listed, quoted, Advice, Concern, FALSE_ALARM};
use crate::posterior::diagnostics::MAX_R_HAT;
use crate::posterior::{significant, Fit, Row, Undefined};

/// An R-hat above this is never put down to chance.
const MAX_CHANCE_R_HAT: f64 = 1.05;
/// Above this, more draws are unlikely to help.
const HOPELESS_R_HAT: f64 = 1.2;
pub(crate) const MIN_ESS_A_CHAIN: usize = 100;

/// The least ESS of a quantity, and what it is for. That of the mean is (sd / MCSE)².
fn least_ess(row: &Row) -> Option<(f64, &'static str)> {
    let all = [(row.ess_bulk(), "bulk"), (row.ess_tail(), "tails"), (row.ess_mean(), "mean")];
    all.into_iter().filter(|(ess, _)| !ess.is_nan()).min_by(|a, b| a.0.total_cmp(&b.0))
}

fn has_low_ess(fit: &Fit, row: &Row) -> bool {
    least_ess(row).is_some_and(|(ess, _)| ess < (MIN_ESS_A_CHAIN * fit.chains()) as f64)
}

/// The rows that are picked, with the highest `badness` first.
fn worst_first<'a>(rows: &[&'a Row], picks: impl Fn(&Row) -> bool, badness: impl Fn(&Row) -> f64) -> Vec<&'a Row> {
    let mut picked: Vec<&Row> = rows.iter().copied().filter(|row| picks(row)).collect();
    picked.sort_by(|a, b| badness(b).total_cmp(&badness(a)));
    picked
}

fn about(rows: &[&Row], concern: Concern, text: String) -> Advice {
    Advice { quantities: rows.iter().map(|row| row.name().to_owned()).collect(), ..Advice::new(concern, text) }
}

/// Among thousands of quantities that mix well, some R-hat passes 1.01 by chance. So it counts only if Bonferroni's bound
/// rules chance out, or if the ESS is too low for that test to be trusted.
pub(super) fn disagreement(fit: &Fit, rows: &[&Row]) -> Option<Advice> {
    let r_hat = |row: &Row| if row.why_undefined() == [Undefined::Stuck] { f64::INFINITY } else { row.r_hat() };
    let is_chance = |row: &Row| {
        let is_likely = row.estimates.r_hat_chance * rows.len() as f64 > FALSE_ALARM;
        is_likely && r_hat(row) <= MAX_CHANCE_R_HAT && !has_low_ess(fit, row)
    };
    let high = worst_first(rows, |row| r_hat(row) > MAX_R_HAT && !is_chance(row), r_hat);
    let remedy = if r_hat(high.first()?) > HOPELESS_R_HAT {
        "Do not use these estimates. If a longer run does not help, look for several modes, or for parameters that the \
         data and the priors leave free."
    } else {
        "Run a longer warm-up and more draws before you use these estimates."
    };
    let described = listed(high.iter().map(|row| match r_hat(row) {
        f64::INFINITY => format!("`{}` (stuck at different values)", row.name()),
        value => format!("`{}` ({})", row.name(), significant(value, 4)),
    }));
    let text = format!("The chains disagree: R-hat is above {MAX_R_HAT} for {described}. {remedy}");
    Some(about(&high, Concern::RHat, text))
}

/// A sentence for a fit with no advice, if it has an R-hat that would worry a reader.
pub(super) fn chance_note(rows: &[&Row]) -> String {
    match rows.iter().filter(|row| row.r_hat() > MAX_R_HAT).count() {
        0 => String::new(),
        high => format!(" R-hat is above {MAX_R_HAT} for {high} of {} quantities, which chance explains.", rows.len()),
    }
}

pub(super) fn unjudged(fit: &Fit, rows: &[&Row]) -> Option<Advice> {
    let with = |reason| rows.iter().copied().filter(|row| row.why_undefined().contains(&reason)).collect::<Vec<_>>();
    let [few, non_finite, constant] = [Undefined::TooFewDraws, Undefined::NonFinite, Undefined::Constant].map(with);
    let mut sentences = vec![];
    if !few.is_empty() {
        sentences.push("There are too few draws for any diagnostic. Make some hundreds in each chain.".to_owned());
    } else if fit.chains() == 1 {
        sentences.push("One chain cannot show that another would disagree, and has no R-hat. Run four.".to_owned());
    }
    if !rows.is_empty() && constant.len() == rows.len() {
        sentences.push("No quantity ever changes, so nothing shows that the sampler can move.".to_owned());
    }
    if !non_finite.is_empty() {
        let names = listed(non_finite.iter().map(|row| quoted(row.name())));
        sentences.push(format!(
            "Some draws of {names} are infinite or NaN, which leaves no diagnostics. Look for an overflow, a division by 0 \
             or the logarithm of 0."
        ));
    }
    let (mut absent, is_sampled) = (with(Undefined::Absent), fit.is_sampled());
    absent.retain(|row| is_sampled(row));
    if !absent.is_empty() {
        let names = listed(absent.iter().map(|row| quoted(row.name())));
        sentences.push(format!(
            "Some draws lack {names}, which leaves no R-hat or ESS to show whether the chains agree there. To have them, \
             `record!` a value that every draw has, such as the site or else 0."
        ));
    }
    (!sentences.is_empty()).then(|| about(&[non_finite, absent].concat(), Concern::Unjudged, sentences.join(" ")))
}

pub(super) fn low_ess(fit: &Fit, rows: &[&Row]) -> Option<Advice> {
    let ess = |row: &Row| least_ess(row).unwrap_or((f64::NAN, ""));
    let low = worst_first(rows, |row| has_low_ess(fit, row), |row| -ess(row).0);
    let (worst, wanted) = (low.first()?, MIN_ESS_A_CHAIN * fit.chains());
    let described =
        listed(low.iter().map(|row| format!("`{}` ({:.0} for its {})", row.name(), ess(row).0.floor(), ess(row).1)));
    let mut text = format!("The effective sample size is below {wanted} for {described}.");
    if worst.mcse_mean().is_finite() {
        let [error, sd] = [worst.mcse_mean(), worst.sd()].map(|value| significant(value, 2));
        text += &format!(" The mean of `{}` has a Monte Carlo error of {error}, beside an sd of {sd}.", worst.name());
    }
    // Where the chains disagree, the ESS measures that, and would not grow with the draws.
    if worst.r_hat().is_nan() || worst.r_hat() <= HOPELESS_R_HAT {
        // Half as many again, since so low an ESS is itself uncertain.
        let draws = (1.5 * fit.run.draws as f64 * wanted as f64 / ess(worst).0 / 100.0).ceil() * 100.0;
        text += &format!(" Try `draws = {draws}`.");
    }
    Some(about(&low, Concern::LowEss, text))
}
