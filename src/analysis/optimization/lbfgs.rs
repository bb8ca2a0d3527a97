//! L-BFGS (Nocedal and Wright 2006, section 7.2), from a diagonal that it learns.
//!
//! The diagonal copes with parameters of very different scales. The line search backs off from points without a density,
//! and goes on by slopes once heights no longer differ in floats.

use std::collections::VecDeque;

use super::objective::{Objective, Point};
use super::{dot, moved};

const HISTORY: usize = 20;
/// The climb ends when gᵀH⁻¹g, the squared distance to the top in standard deviations, is below this. It is far below
/// what matters, so that a direction whose width is underestimated is still climbed.
const ARRIVED: f64 = 1e-18;
/// It also ends after so many iterations that neither gain height nor seem nearer the top.
const PATIENCE: usize = 20;
const MAX_TRIALS: usize = 100;
/// The constants of the Wolfe conditions.
const SUFFICIENT_RISE: f64 = 1e-4;
const SUFFICIENT_BEND: f64 = 0.9;

/// A step s, the fall y of the gradient along it, and sᵀy, which is positive.
struct Pair {
    step: Vec<f64>,
    fall: Vec<f64>,
    product: f64,
}

/// One run, from an empty history.
pub(super) struct Climb<'a> {
    pub point: Point,
    /// The diagonal from which the inverse Hessian is built.
    variances: &'a mut [f64],
    history: VecDeque<Pair>,
    least_decrement: f64,
    idle: usize,
}

impl<'a> Climb<'a> {
    pub(super) fn new(point: Point, variances: &'a mut [f64]) -> Climb<'a> {
        Climb { point, variances, history: VecDeque::new(), least_decrement: f64::INFINITY, idle: 0 }
    }

    /// Takes one step, or gives false if it can get no further.
    pub(super) fn advance(&mut self, objective: &mut Objective) -> bool {
        let direction = self.direction();
        let decrement = dot(&direction, &self.point.gradient);
        if !(decrement > ARRIVED && decrement.is_finite()) || self.idle >= PATIENCE {
            return false;
        }
        let length = if self.history.is_empty() { decrement.sqrt().recip().min(1.0) } else { 1.0 };
        let Some(next) = line_search(objective, &self.point, &direction, length) else { return false };
        let progresses = next.height > self.point.height + self.point.noise() || decrement < self.least_decrement;
        self.idle = if progresses { 0 } else { self.idle + 1 };
        self.least_decrement = self.least_decrement.min(decrement);
        self.learn(
            moved(&next.position, -1.0, &self.point.position),
            moved(&self.point.gradient, -1.0, &next.gradient),
        );
        self.point = next;
        true
    }

    /// H⁻¹g, by the two-loop recursion.
    fn direction(&self) -> Vec<f64> {
        let (mut direction, mut weights) = (self.point.gradient.clone(), vec![]);
        for pair in self.history.iter().rev() {
            weights.push(dot(&pair.step, &direction) / pair.product);
            direction = moved(&direction, -weights[weights.len() - 1], &pair.fall);
        }
        direction.iter_mut().zip(&*self.variances).for_each(|(x, variance)| *x *= variance);
        for (pair, weight) in self.history.iter().zip(weights.into_iter().rev()) {
            direction = moved(&direction, weight - dot(&pair.fall, &direction) / pair.product, &pair.step);
        }
        direction
    }

    /// The diagonal takes that of the BFGS update of itself, after scaling (Gilbert and Lemaréchal 1989, equation 4.9).
    fn learn(&mut self, step: Vec<f64>, fall: Vec<f64>) {
        let product = dot(&step, &fall);
        if !(product > 0.0 && product.is_finite()) {
            return;
        }
        let scale = fall.iter().zip(&*self.variances).map(|(y, v)| y * y * v).sum::<f64>() / product;
        let length: f64 = step.iter().zip(&*self.variances).map(|(s, v)| s * s / v).sum();
        for ((variance, s), y) in self.variances.iter_mut().zip(&step).zip(&fall) {
            let updated = (scale / *variance * (1.0 - s * s / *variance / length) + y * y / product).recip();
            if updated > 0.0 && updated.is_finite() {
                *variance = updated;
            }
        }
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(Pair { step, fall, product });
    }
}

/// A point that meets the Wolfe conditions, or their approximate form of Hager and Zhang (2005). Failing that, as at the
/// edge of the density, the farthest point that was higher.
fn line_search(objective: &mut Objective, from: &Point, direction: &[f64], mut length: f64) -> Option<Point> {
    let first_slope = dot(&from.gradient, direction);
    let (mut short, mut long, mut best) = (0.0, f64::INFINITY, None);
    for _ in 0..MAX_TRIALS {
        let position = moved(&from.position, length, direction);
        if position == from.position && long.is_finite() {
            break;
        }
        let mut shrink = 0.1;
        if let Some(point) = objective.at(position) {
            let (rise, slope) = (point.height - from.height, dot(&point.gradient, direction));
            let is_level = rise.abs() <= from.noise() && slope >= -SUFFICIENT_BEND * first_slope;
            if is_level || rise > (SUFFICIENT_RISE * length * first_slope).max(from.noise()) {
                if slope <= SUFFICIENT_BEND * first_slope {
                    return Some(point);
                }
                (short, best) = (length, Some(point).filter(|_| rise > from.noise()));
            } else {
                // To the top of the parabola through the two heights.
                shrink = (0.5 / (1.0 - rise / (length * first_slope))).clamp(0.01, 0.5);
            }
        }
        if short < length {
            long = length;
        }
        length = match (short > 0.0, long.is_finite()) {
            (false, _) => shrink * long,
            (true, false) => 4.0 * short,
            (true, true) if long - short <= 1e-12 * long => break,
            (true, true) => 0.5 * (short + long),
        };
    }
    best
}
