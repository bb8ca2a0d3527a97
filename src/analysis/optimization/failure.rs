//! Says why a search found no mode.

use super::moved;
use super::objective::Objective;
use super::search::{Stop, LEVEL};
use crate::analysis::listed;
use crate::{Error, ErrorKind, Result};

/// A bounded value is within e⁻³⁰ of its bound, or past e³⁰, when its coordinate passes this.
const FAR_BOUNDED: f64 = 30.0;
const FAR_FREE: f64 = 1e30;
/// A width of this share of its coordinate is a spike that floats hardly resolve.
const SPIKE: f64 = 1e-9;

pub(super) fn about(objective: &Objective, coordinate: usize, kind: ErrorKind, message: String) -> Error {
    let (address, location) = objective.target().coordinate(coordinate);
    Error::new(kind, message).for_address(address).at(location)
}

/// The error for a search that stopped on a slope, having come from `origin`. `limit` is given if the iterations ran out.
pub(super) fn not_level(objective: &Objective, stop: &Stop, origin: &[f64], limit: Option<usize>) -> Result<Error> {
    let Stop { point, probes, .. } = stop;
    let (position, outputs) = (&point.position, objective.outputs(&point.position)?);
    let values = |k: usize| &outputs[objective.element(k).1];
    let is_bounded = |k: usize| objective.is_bounded[k];
    let distance = |k: usize| probes[k].distance(point.gradient[k]);
    let mut steep: Vec<usize> = (0..position.len()).filter(|&k| distance(k) >= LEVEL).collect();
    steep.sort_by(|&a, &b| distance(b).total_cmp(&distance(a)));

    let is_far = |&k: &usize| position[k].abs() > if is_bounded(k) { FAR_BOUNDED } else { FAR_FREE };
    let has_spike = (0..position.len()).any(|k| probes[k].width < SPIKE * position[k].abs());
    let travel = |k: &usize| (position[*k] - origin[*k]).abs();
    let shrunk = (0..position.len()).filter(|&k| has_spike && is_bounded(k) && position[k].abs() > 0.5 * FAR_BOUNDED);
    if let Some(k) =
        steep.iter().copied().find(is_far).or_else(|| shrunk.max_by(|a, b| travel(a).total_cmp(&travel(b))))
    {
        let reached = if let [value] = values(k) { format!("to {value:.1e}") } else { "to its edge".to_owned() };
        let advice = match objective.has_jacobian || !is_bounded(k) {
            true => "give it a prior that falls off there",
            false => "give it a prior that falls off there, set `jacobian(true)`",
        };
        let message = format!(
            "there is no mode: the density keeps rising as this goes {reached}, as at the neck of a funnel or under an \
             improper prior; {advice}, or sample with `infer!`"
        );
        return Ok(about(objective, k, ErrorKind::Unsupported, message));
    }
    if let Some((k, value)) = steep.iter().find_map(|&k| Some((k, probes[k].wall?))) {
        let mut beyond = position.clone();
        beyond[k] = value;
        let message = format!(
            "no mode was found: the density rises up to a value of this at which it ends ({}); make that limit a bound \
             of its prior",
            objective.explain(&beyond)
        );
        return Ok(about(objective, k, ErrorKind::Unsupported, message));
    }
    let rising = match objective.names(&steep) {
        names if names.is_empty() => String::new(),
        names => format!(", and the density still rises along {}", listed(names)),
    };
    Ok(match limit {
        Some(limit) => {
            let advice = "raise `max_iterations`, unless the density is unbounded";
            Error::new(ErrorKind::Limit, format!("no mode was found in {limit} iterations{rising}; {advice}"))
        }
        None => {
            let advice = "it may be unbounded, or have jumps or corners";
            Error::new(ErrorKind::Unsupported, format!("no mode was found: the search stalled{rising}; {advice}"))
        }
    })
}

/// Of the coordinates that drifted after a `push`, those whose values moved too. The others have converged to an end of
/// their support.
pub(super) fn loose(
    objective: &Objective,
    drifted: &[usize],
    here: &[f64],
    there: &[f64],
    push: &[f64],
) -> Result<Vec<usize>> {
    let at = objective.outputs(here)?;
    let [after, behind, ahead] =
        [there, &moved(here, -1.0, push), &moved(here, 1.0, push)].map(|position| objective.outputs(position));
    let (after, behind, ahead) = (after?, behind?, ahead?);
    let has_moved = |&k: &usize| {
        let change = |to: &[f64]| objective.element(k).1.map(|j| (to[j] - at[j]).abs()).fold(0.0, f64::max);
        change(&after) > 1e-3 * change(&behind).max(change(&ahead)).min(f64::MAX)
    };
    Ok(drifted.iter().copied().filter(has_moved).collect())
}

/// The error for a density that stays as high while these coordinates move.
pub(super) fn ridge(objective: &Objective, loose: &[usize]) -> Error {
    let message = format!(
        "there is no single mode: the density stays as high along a direction of {}, which the data and the priors do \
         not pin down; tighten a prior or remove a redundant parameter",
        listed(objective.names(loose))
    );
    about(objective, loose[0], ErrorKind::Unsupported, message)
}
