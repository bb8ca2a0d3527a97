//! A table that ranks models by their cross-validation.

use std::fmt;

use super::{standard_error, Loo};
use crate::posterior::write_columns;
use crate::{Error, ErrorKind, Result};

/// Below this a difference in elpd is small, and its standard error unreliable.
const SMALL_DIFFERENCE: f64 = 4.0;

/// Models in order of their expected log predictive density, from [`compare`]. It prints as a table with its warnings.
#[derive(Clone)]
pub struct Comparison {
    rows: Vec<Ranked>,
}

/// One model of a [`Comparison`].
#[derive(Clone, Debug)]
pub struct Ranked {
    name: String,
    loo: Loo,
    difference: f64,
    difference_se: f64,
}

/// Ranks named models, the best first.
///
/// # Errors
///
/// If there is no model, a name is used twice, or the models were not scored on the same observations in the same order.
/// For a result of [`Loo::new`] only their number can be checked.
pub fn compare<'a, N: Into<String>>(models: impl IntoIterator<Item = (N, &'a Loo)>) -> Result<Comparison> {
    let mut models: Vec<(String, &Loo)> = models.into_iter().map(|(name, loo)| (name.into(), loo)).collect();
    for (k, model) in models.iter().enumerate() {
        models[..k].iter().try_for_each(|earlier| require_comparable(earlier, model))?;
    }
    models.sort_by(|a, b| b.1.elpd().total_cmp(&a.1.elpd()));
    let best = models.first().ok_or_else(|| Error::new(ErrorKind::Setting, "there are no models to compare"))?.1;
    let rows = models.into_iter().map(|(name, loo)| {
        let differences = loo.points.iter().zip(&best.points).map(|(own, best)| own.elpd() - best.elpd());
        // ArviZ divides by n here, and by n − 1 for one model.
        let difference_se = standard_error(differences.clone(), 0.0);
        Ranked { name, loo: loo.clone(), difference: differences.sum(), difference_se }
    });
    Ok(Comparison { rows: rows.collect() })
}

fn require_comparable((a, first): &(String, &Loo), (b, second): &(String, &Loo)) -> Result<()> {
    let refused = |how: String| {
        let message = format!("models can be compared only on the same observations, but {how}");
        Error::new(ErrorKind::Data, message)
    };
    if a == b {
        return Err(Error::new(ErrorKind::Setting, format!("two models are named {a:?}")));
    }
    if first.points.len() != second.points.len() {
        return Err(refused(format!("{a:?} has {} and {b:?} has {}", first.points.len(), second.points.len())));
    }
    let (Some(here), Some(there)) = (&first.observed, &second.observed) else { return Ok(()) };
    let Some(k) = here.iter().zip(there).position(|(x, y)| x != y) else { return Ok(()) };
    let shown = |values: &[f64]| match values {
        [value] => value.to_string(),
        _ => format!("a draw of {} numbers", values.len()),
    };
    let (own, other) = (first.points[k].address(), second.points[k].address());
    let how =
        format!("this is {} in {a:?}, and differs from `{other}` in {b:?}, {}", shown(&here[k]), shown(&there[k]));
    Err(refused(how).for_address(own))
}

impl Comparison {
    /// The models, the best first.
    pub fn rows(&self) -> &[Ranked] {
        &self.rows
    }
}

impl Ranked {
    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its own estimates.
    pub fn loo(&self) -> &Loo {
        &self.loo
    }

    /// Its elpd less that of the best model.
    pub fn difference(&self) -> f64 {
        self.difference
    }

    /// The standard error of the [`difference`](Self::difference), from the differences at each observation.
    pub fn difference_se(&self) -> f64 {
        self.difference_se
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows.iter().map(|Ranked { name, loo, difference, difference_se }| {
            let figures = [*difference, *difference_se, loo.elpd(), loo.elpd_se(), loo.p_loo()];
            let [a, b, c, d, e] = figures.map(|x| format!("{x:.1}"));
            (name, [a, b, c, d, e, loo.unreliable().len().to_string()])
        });
        write_columns(f, ["difference", "difference_se", "elpd", "elpd_se", "p_loo", "high_k"], rows)?;
        let best = &self.rows[0].name;
        for Ranked { name, difference, difference_se, .. } in &self.rows[1..] {
            if -difference > SMALL_DIFFERENCE && -difference > 2.0 * difference_se {
                write!(
                    f,
                    "\n{best} predicts better than {name}, by {:.1} standard errors.",
                    -difference / difference_se
                )?;
            } else {
                write!(f, "\nThe data do not tell {best} from {name}.")?;
            }
        }
        for Ranked { name, loo, .. } in &self.rows {
            loo.warnings().iter().try_for_each(|warning| write!(f, "\n{name}: {warning}"))?;
        }
        Ok(())
    }
}

/// The same table as `Display`.
impl fmt::Debug for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
