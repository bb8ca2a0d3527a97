//! The summary as text for people.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::diagnostics::Estimates;
use super::summary::Diagnostic;
use super::{Engine, Row, Summary, Undefined};
use crate::wording::some_of;

pub(crate) const HEADINGS: [&str; 9] = ["mean", "sd", "5%", "50%", "95%", "mcse", "ess_bulk", "ess_tail", "r_hat"];
pub(crate) const DESCRIBED: [&str; 5] = ["mean", "sd", "5%", "50%", "95%"];

/// How many quantities or causes a note names.
const MAX_NAMED: usize = 3;

/// This many significant digits tell any two `f64`s apart.
const MAX_DIGITS: i32 = 17;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_columns(f, HEADINGS, self.rows().iter().map(|row| (row.name(), cells(row))))?;
        if !self.engines.is_empty() {
            write!(f, "\nDivergences: {} of {} draws", self.divergences(), self.draws)?;
        }
        let (shown, rarer) = self.rejections.split_at(self.rejections.len().min(MAX_NAMED));
        shown.iter().try_for_each(|it| write!(f, "\n  {} at a rejected proposal, such as {it}", it.count()))?;
        if !rarer.is_empty() {
            write!(
                f,
                "\n  {} at proposals rejected for rarer causes",
                rarer.iter().map(|it| it.count()).sum::<usize>()
            )?;
        }
        let depth =
            self.engines
                .iter()
                .filter_map(|it| if let Engine::Nuts { max_depth } = it { Some(max_depth) } else { None });
        if let (Some(max_depth), hits @ 1..) = (depth.min(), self.max_depth_hits()) {
            write!(f, "\nAt the maximum tree depth of {max_depth}: {hits} of {} draws", self.draws)?;
        }
        let steps = self.engines.iter().filter_map(|it| {
            if let Engine::Length { max_steps, .. } = it {
                Some(max_steps)
            } else {
                None
            }
        });
        if let (Some(max_steps), hits @ 1..) = (steps.min(), self.max_steps_hits) {
            write!(f, "\nCut short at the maximum of {max_steps} steps: {hits} of {} draws", self.draws)?;
        }
        self.acceptance_rates.iter().try_for_each(|(name, rate)| write!(f, "\nAcceptance of {name}: {rate:.3}"))?;
        for (label, diagnostic, show) in [
            ("Highest R-hat", Diagnostic::RHat, r_hat as fn(f64) -> String),
            ("Lowest bulk ESS", Diagnostic::EssBulk, ess),
            ("Lowest tail ESS", Diagnostic::EssTail, ess),
        ] {
            let worst = self.worst(diagnostic);
            write!(f, "\n{label}: ")?;
            if let (Some(row), Some(_)) = (worst.unjudged, worst.defined) {
                write!(f, "NaN ({}); of the rest, ", row.name())?;
            }
            match worst.defined {
                Some((row, value)) => write!(f, "{} ({})", show(value), row.name())?,
                None => f.write_str("NaN")?,
            }
        }
        write_reasons(f, self.rows())?;
        write!(f, "\n\n{}", self.verdict)
    }
}

/// Names to the left, and numbers aligned on their decimal points.
pub(crate) fn write_columns<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    headings: [&str; N],
    rows: impl IntoIterator<Item = (impl AsRef<str>, [String; N])>,
) -> fmt::Result {
    let (names, cells): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let names = names.iter().map(|name| -> &str { name.as_ref() });
    let name_width = names.clone().map(|name| name.width()).max().unwrap_or(0);
    let mut lines = vec![" ".repeat(name_width)];
    lines.extend(names.map(|name| name.to_owned() + &" ".repeat(name_width - name.width())));
    for (column, heading) in headings.into_iter().enumerate() {
        let numbers = cells.iter().map(|cells| cells[column].as_str());
        let longest = numbers.clone().filter_map(fraction_length).max().unwrap_or(0);
        let pad = |number: &str| number.to_owned() + &" ".repeat(fraction_length(number).map_or(0, |n| longest - n));
        let texts: Vec<String> = [heading.to_owned()].into_iter().chain(numbers.map(pad)).collect();
        let width = texts.iter().map(String::len).max().unwrap_or(0);
        lines.iter_mut().zip(texts).for_each(|(line, text)| *line += &format!("  {text:>width$}"));
    }
    lines.iter().try_for_each(|line| writeln!(f, "{}", line.trim_end()))
}

/// The length of what follows the whole part, or `None` for NaN and the infinities.
fn fraction_length(number: &str) -> Option<usize> {
    let has_digits = number.ends_with(|c: char| c.is_ascii_digit());
    has_digits.then(|| number.find(['.', 'e']).map_or(0, |point| number.len() - point))
}

/// A line for each reason that diagnostics are undefined.
fn write_reasons(f: &mut fmt::Formatter<'_>, rows: &[Row]) -> fmt::Result {
    let mut groups: Vec<(Undefined, Vec<&str>)> = Vec::new();
    for row in rows {
        for &reason in row.why_undefined() {
            match groups.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, names)) => names.push(row.name()),
                None => groups.push((reason, vec![row.name()])),
            }
        }
    }
    for (reason, names) in groups {
        let missing = match reason {
            Undefined::OneChain => "R-hat",
            Undefined::Ties => "tail ESS or no MCSE of the sd",
            Undefined::TooFewDraws
            | Undefined::NonFinite
            | Undefined::Constant
            | Undefined::Stuck
            | Undefined::Absent => "R-hat, ESS or MCSE",
        };
        write!(f, "\nNo {missing} for {}: {reason}", some_of(names, MAX_NAMED))?;
    }
    Ok(())
}

pub(crate) fn cells(row: &Row) -> [String; HEADINGS.len()] {
    let [mean, sd, q5, median, q95] = estimates([row.mean(), row.sd(), row.q5(), row.median(), row.q95()]);
    let mcse = significant(row.mcse_mean(), 2);
    [mean, sd, q5, median, q95, mcse, ess(row.ess_bulk()), ess(row.ess_tail()), r_hat(row.r_hat())]
}

/// The [`DESCRIBED`] cells for draws that are no chains, of which those that are NaN are absent.
pub(crate) fn described(draws: &[f64]) -> [String; DESCRIBED.len()] {
    let Estimates { mean, sd, q5, median, q95, .. } = Estimates::where_present(draws);
    estimates([mean, sd, q5, median, q95])
}

fn estimates([mean, sd, q5, median, q95]: [f64; 5]) -> [String; 5] {
    // Heavy tails inflate the sd and ties empty the interval, so the spread is the lesser of the two that is positive.
    let spread = [sd, q95 - q5].into_iter().filter(|&x| x > 0.0 && x.is_finite()).reduce(f64::min);
    // A location is shown down to the third digit of the spread, however far from zero it lies.
    let location = |x: f64| match spread {
        Some(spread) => significant(x, (exponent(x) - exponent(spread) + 3).clamp(2, MAX_DIGITS)),
        None => significant(x, (1..6).find(|&digits| significant(x, digits).parse() == Ok(x)).unwrap_or(6)),
    };
    [location(mean), significant(sd, 3), location(q5), location(median), location(q95)]
}

fn ess(value: f64) -> String {
    format!("{value:.0}")
}

fn r_hat(value: f64) -> String {
    significant(value, if value < 1.0 { 3 } else { 4 })
}

/// At least this many significant digits, in scientific notation where fixed would be mostly zeros.
pub(crate) fn significant(x: f64, digits: i32) -> String {
    if x == 0.0 {
        return "0".to_owned();
    }
    let exponent = exponent(x);
    if (-4..digits.max(6)).contains(&exponent) {
        format!("{x:.0$}", (digits - 1 - exponent).max(0) as usize)
    } else {
        format!("{x:.0$e}", digits as usize - 1)
    }
}

/// The power of ten of the leading digit, or 0 if `x` has none.
fn exponent(x: f64) -> i32 {
    if x.is_finite() && x != 0.0 {
        x.abs().log10().floor() as i32
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::posterior::testing::{fit_of, variable};

    #[test]
    fn numbers_keep_their_digits_at_any_scale() {
        for (x, digits, text) in [
            (4.3912, 3, "4.39"),
            (-0.012345, 2, "-0.012"),
            (9.9996, 3, "10.00"),
            (123456.7, 3, "123457"),
            (1234567.0, 3, "1.23e6"),
            (1000000.00123, 11, "1000000.0012"),
            (1.5e-300, 3, "1.50e-300"),
            (-0.0, 3, "0"),
            (f64::NEG_INFINITY, 3, "-inf"),
            (f64::NAN, 3, "NaN"),
        ] {
            assert_eq!(significant(x, digits), text);
        }
    }

    #[test]
    fn the_table_is_aligned_and_followed_by_the_worst_figures() {
        let names = ["mu", "σ", "平均", "far", "tiny", "fixed"];
        let mut fit = fit_of(names.map(|name| variable(name, &[])).to_vec(), 2, 50, |chain, draw, position| {
            let x = ((50 * chain + draw + position).pow(2) * 37 % 101) as f64 / 25.0 - 2.0;
            [x, x.exp(), 3e12 * x, 1e6 + 0.01 * x, 1e-30 * x, 2.5][position]
        });
        fit.run.plans[0].engine = Engine::Nuts { max_depth: 3 };
        fit.chains.iter_mut().for_each(|chain| chain.depth_hits = 50);
        let text = fit.summary().to_string();
        assert_eq!(text.split_once("\n\nAdvice:\n- ").unwrap().0, include_str!("fixtures/summary.txt").trim_end());
    }

    #[test]
    fn a_note_names_a_few_quantities() {
        let text = fit_of(vec![variable("x", &[50])], 2, 10, |_, _, _| 0.1).summary().to_string();
        assert!(text.contains("for x[0], x[1], x[2] and 47 more: constant in all draws\n"), "{text}");
        assert!(!text.contains("tree depth"), "{text}");
    }
}
