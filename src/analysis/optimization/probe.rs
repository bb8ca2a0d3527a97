//! Measures how wide the density is along a coordinate, whatever its scale.

use super::objective::{Objective, Point};
use super::spacing;

/// A probe looks for the step h at which h·|Δg| is near this. For a normal density that is 10⁻³ standard deviations.
const BEND: f64 = 1e-6;
pub(super) const STEP: f64 = 1e-3;
const MAX_TRIALS: usize = 100;
/// Squares of steps stay within the range of floats.
const SHORTEST: f64 = 1e-150;
const LONGEST: f64 = 1e100;

/// What is found on the two sides of a point.
#[derive(Clone)]
pub(super) struct Probe {
    /// The conditional standard deviation that the curvature implies, on the narrower side. Infinite if neither bends.
    pub width: f64,
    /// The step at which it was measured.
    pub step: f64,
    /// A value of the coordinate from which the density rises ever faster.
    pub way_up: Option<f64>,
    /// A value uphill at which there is no density, if one comes before any bend.
    pub wall: Option<f64>,
}

impl Probe {
    /// Stands for a probe that is not made.
    pub(super) fn assumed(width: f64) -> Probe {
        Probe { width, step: STEP * width, way_up: None, wall: None }
    }

    pub(super) fn new(objective: &mut Objective, at: &Point, k: usize, guessed_width: f64) -> Probe {
        let mut probe = Probe { step: 1.0 + at.position[k].abs(), ..Probe::assumed(f64::INFINITY) };
        for sign in [-1.0, 1.0] {
            match side(objective, at, k, sign, STEP * guessed_width) {
                Side::Bends { step, bend, is_rising } => {
                    let width = step / bend.abs().sqrt();
                    if width < probe.width {
                        (probe.width, probe.step) = (width, step);
                    }
                    if bend < 0.0 && is_rising {
                        probe.way_up = Some(at.position[k] + sign * step);
                    }
                }
                Side::Wall(step) if sign * at.gradient[k] > 0.0 => probe.wall = Some(at.position[k] + sign * step),
                Side::Wall(_) | Side::Straight => {}
            }
        }
        probe
    }

    /// How many widths away the top lies, given the slope here.
    pub(super) fn distance(&self, slope: f64) -> f64 {
        if slope == 0.0 {
            0.0
        } else {
            slope.abs() * self.width
        }
    }
}

enum Side {
    /// `bend` is the step times the fall of the slope over it, and is negative where the density is convex.
    Bends {
        step: f64,
        bend: f64,
        is_rising: bool,
    },
    Wall(f64),
    Straight,
}

/// Steps as for a parabola until the wanted step is bracketed, and then bisects its logarithm.
fn side(objective: &mut Objective, at: &Point, k: usize, sign: f64, guess: f64) -> Side {
    let least = spacing(at.position[k]).max(SHORTEST);
    let (mut short, mut long, mut found) = (0.0, f64::INFINITY, Side::Straight);
    let mut step = guess.min(LONGEST).max(least);
    for _ in 0..MAX_TRIALS {
        let mut position = at.position.clone();
        position[k] += sign * step;
        let mut factor = 1e-4;
        if let Some(point) = objective.at(position) {
            let bend = sign * step * (at.gradient[k] - point.gradient[k]);
            let is_rising = sign * point.gradient[k] > 0.0 && point.height >= at.height;
            factor = (BEND / bend.abs()).sqrt().clamp(1e-4, 1e4);
            if factor <= 2.0 {
                (long, found) = (step, Side::Bends { step, bend, is_rising });
            } else {
                short = step;
            }
            if (0.5..=2.0).contains(&factor) {
                break;
            }
        } else {
            (long, found) = (step, Side::Wall(step));
        }
        if long <= least.max(1.001 * short) || short >= LONGEST {
            break;
        }
        step = if short > 0.0 && long.is_finite() { (short * long).sqrt() } else { (factor * step).max(least) };
    }
    found
}
