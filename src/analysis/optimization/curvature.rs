//! The principal axes of the density at a mode, from central differences of its gradient.
//!
//! Differences lose the weakest curvatures beside the strongest. So they are taken in units of each coordinate's own width,
//! and again along the axes that result if some of those are weak.

use genjit_dense::{multiply, symmetric_eigen};

use super::failure::about;
use super::objective::{Objective, Point};
use super::probe::{Probe, STEP};
use super::search::Stop;
use super::{dot, moved};
use crate::analysis::listed;
use crate::{Error, ErrorKind, Result};

/// The least curvature that each pass trusts, where a coordinate alone has 1. Together they resolve 10⁻¹³.
const FLOORS: [f64; 2] = [1e-8, 1e-5];
/// If every curvature is above this, one pass is enough.
const STRONG: f64 = 1e-3;
/// A coordinate is named if it has this share of the largest part in a direction.
const NAMED_SHARE: f64 = 0.2;

/// The rows bᵢ of a square matrix, with Σ bᵢbᵢᵀ the inverse of the negated Hessian.
pub(super) fn axes(objective: &mut Objective, stop: &Stop) -> Result<Vec<f64>> {
    let (mode, n) = (&stop.point, stop.probes.len());
    let widths: Vec<f64> = (0..n).map(|k| Probe::new(objective, mode, k, stop.probes[k].width).width).collect();
    let straight: Vec<usize> = (0..n).filter(|&k| !widths[k].is_finite()).collect();
    if !straight.is_empty() {
        return Err(not_definite(objective, &straight));
    }
    let mut axes = vec![0.0; n * n];
    (0..n).for_each(|k| axes[k * n + k] = widths[k]);
    let mut is_sound = vec![true; n];
    for floor in FLOORS {
        let falls: Vec<Option<Vec<f64>>> = axes.chunks_exact(n).map(|axis| fall(objective, mode, axis, STEP)).collect();
        if falls.contains(&None) {
            is_sound = falls.iter().map(Option::is_some).collect();
            break;
        }
        let curvatures;
        (curvatures, axes) = principal(n, &axes, &falls.into_iter().flatten().flatten().collect::<Vec<_>>(), floor)?;
        is_sound = curvatures.iter().map(|&curvature| curvature > floor).collect();
        if curvatures[0] > STRONG {
            break;
        }
    }
    // At a corner, or on a curved ridge, what differences give depends on their step.
    let mut is_quadratic = |axis: &[f64], step| {
        fall(objective, mode, axis, step).is_some_and(|fall| (0.5..2.0).contains(&dot(&fall, axis)))
    };
    let mut is_named = vec![false; n];
    for (axis, &is_sound_axis) in axes.chunks_exact(n).zip(&is_sound) {
        let is_checked = !is_sound.contains(&false);
        if !is_sound_axis || (is_checked && !(is_quadratic(axis, STEP) && is_quadratic(axis, 10.0 * STEP))) {
            let part = |k: usize| axis[k].abs() / widths[k];
            let largest = (0..n).map(part).fold(0.0, f64::max);
            (0..n).for_each(|k| is_named[k] |= part(k) >= NAMED_SHARE * largest);
        }
    }
    match (0..n).filter(|&k| is_named[k]).collect::<Vec<_>>() {
        named if named.is_empty() => Ok(axes),
        named => Err(not_definite(objective, &named)),
    }
}

/// The negated Hessian times an axis.
fn fall(objective: &mut Objective, mode: &Point, axis: &[f64], step: f64) -> Option<Vec<f64>> {
    let behind = objective.at(moved(&mode.position, -step, axis))?;
    let ahead = objective.at(moved(&mode.position, step, axis))?;
    Some(behind.gradient.iter().zip(ahead.gradient).map(|(a, b)| (a - b) / (2.0 * step)).collect())
}

/// The ascending eigenvalues of the negated Hessian in the basis `axes`, and new axes in which it is the identity.
fn principal(n: usize, axes: &[f64], falls: &[f64], floor: f64) -> Result<(Vec<f64>, Vec<f64>)> {
    let mut product = vec![0.0; n * n];
    multiply([n; 3], falls, &transposed(n, axes), &mut product);
    let hessian: Vec<f64> = product.iter().zip(transposed(n, &product)).map(|(a, b)| 0.5 * (a + b)).collect();
    let (mut curvatures, mut vectors) = (vec![0.0; n], vec![0.0; n * n]);
    if !hessian.iter().all(|x| x.is_finite()) || !symmetric_eigen(n, &hessian, &mut curvatures, &mut vectors) {
        return Err(Error::new(ErrorKind::Unsupported, "the Hessian at the mode is not finite"));
    }
    multiply([n; 3], &transposed(n, &vectors), axes, &mut product);
    for (axis, curvature) in product.chunks_exact_mut(n).zip(&curvatures) {
        axis.iter_mut().for_each(|x| *x /= curvature.abs().max(floor).sqrt());
    }
    Ok((curvatures, product))
}

pub(super) fn transposed(n: usize, matrix: &[f64]) -> Vec<f64> {
    (0..n * n).map(|flat| matrix[flat % n * n + flat / n]).collect()
}

pub(super) fn not_definite(objective: &Objective, coordinates: &[usize]) -> Error {
    let message = format!(
        "the Hessian at the mode is not negative definite, or not defined, along {}: the density is flat there, or has a \
         corner or an edge; tighten a prior, remove a redundant parameter, or sample with `infer!`",
        listed(objective.names(coordinates))
    );
    about(objective, coordinates[0], ErrorKind::Unsupported, message)
}
