//! NUTS as Stan defines it, by plain recursion on the host, for a Gaussian with independent coordinates.
//!
//! It shares nothing with the sampler: it keeps every point, in order of time, and its momenta are not whitened.
//! Instead of a draw it gives the probability of each point.

#[derive(Clone)]
pub struct Point {
    pub position: Vec<f64>,
    pub momentum: Vec<f64>,
}

/// Why a trajectory ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    Depth,
    Divergence,
    /// The checks that failed: of both trees, of the earlier with one more point, and of the later with one more.
    Turn {
        checks: [bool; 3],
        is_in_subtree: bool,
        is_forwards: bool,
    },
}

pub struct Outcome {
    pub end: End,
    pub depth: usize,
    /// For each step, the probability of accepting its point.
    pub acceptances: Vec<f64>,
    /// The points that may be drawn, in order of time, with their probabilities.
    pub candidates: Vec<(Point, f64)>,
}

pub struct Reference<'a> {
    pub precisions: &'a [f64],
    pub inverse_metric: &'a [f64],
    pub step_size: f64,
    /// Trees of fewer than 2^this points are joined unchecked.
    pub least_level: usize,
}

impl Reference<'_> {
    pub fn energy(&self, Point { position, momentum }: &Point) -> f64 {
        let term = |k: usize| self.precisions[k] * position[k].powi(2) + self.inverse_metric[k] * momentum[k].powi(2);
        0.5 * (0..position.len()).map(term).sum::<f64>()
    }

    fn leapfrog(&self, from: &Point, is_forwards: bool) -> Point {
        let step = if is_forwards { self.step_size } else { -self.step_size };
        let Point { mut position, mut momentum } = from.clone();
        for k in 0..position.len() {
            momentum[k] -= 0.5 * step * self.precisions[k] * position[k];
            position[k] += step * self.inverse_metric[k] * momentum[k];
            momentum[k] -= 0.5 * step * self.precisions[k] * position[k];
        }
        Point { position, momentum }
    }

    /// Whether the velocity at either end fails to point along the sum of the momenta.
    fn turns(&self, points: &[Point]) -> bool {
        let sum = |k: usize| points.iter().map(|point| point.momentum[k]).sum::<f64>();
        let along = |end: &Point| -> f64 {
            end.momentum.iter().enumerate().map(|(k, momentum)| self.inverse_metric[k] * momentum * sum(k)).sum()
        };
        along(&points[0]) <= 0.0 || along(&points[points.len() - 1]) <= 0.0
    }

    /// Checks two trees of equal size that lie side by side.
    fn check(&self, points: &[Point], is_in_subtree: bool, is_forwards: bool) -> Result<(), End> {
        let half = points.len() / 2;
        let checks = [points, &points[..=half], &points[half - 1..]].map(|stretch| self.turns(stretch));
        if half >> self.least_level > 0 && checks.contains(&true) {
            return Err(End::Turn { checks, is_in_subtree, is_forwards });
        }
        Ok(())
    }

    /// The 2^`depth` points beyond `edge`. `changes` gains the fall in energy of each point that is visited.
    fn build(
        &self,
        edge: &Point,
        depth: usize,
        is_forwards: bool,
        initial_energy: f64,
        changes: &mut Vec<f64>,
    ) -> Result<Vec<Point>, End> {
        if depth == 0 {
            let point = self.leapfrog(edge, is_forwards);
            let change = initial_energy - self.energy(&point);
            changes.push(change);
            return if change < -1000.0 { Err(End::Divergence) } else { Ok(vec![point]) };
        }
        let first = self.build(edge, depth - 1, is_forwards, initial_energy, changes)?;
        let second = self.build(tip(&first, is_forwards), depth - 1, is_forwards, initial_energy, changes)?;
        let points = extended(first, second, is_forwards);
        self.check(&points, true, is_forwards)?;
        Ok(points)
    }

    /// Doubles once for each direction, unless the trajectory ends first.
    pub fn transition(&self, start: Point, directions: &[bool]) -> Outcome {
        let initial_energy = self.energy(&start);
        let weight = |point: &Point| (initial_energy - self.energy(point)).exp();
        let (mut points, mut probabilities, mut changes) = (vec![start], vec![1.0], vec![]);
        let ended = directions.iter().enumerate().try_for_each(|(depth, &is_forwards)| {
            let new = self.build(tip(&points, is_forwards), depth, is_forwards, initial_energy, &mut changes)?;
            // The new half is taken with probability min(1, its weight over the old), and within it each point in
            // proportion to its weight.
            let [old_weight, new_weight] = [&points, &new].map(|half| half.iter().map(weight).sum::<f64>());
            let larger = old_weight.max(new_weight);
            let kept = probabilities.iter().map(|probability| probability * (1.0 - new_weight / larger)).collect();
            probabilities = extended(kept, new.iter().map(|point| weight(point) / larger).collect(), is_forwards);
            points = extended(std::mem::take(&mut points), new, is_forwards);
            self.check(&points, false, is_forwards)
        });
        Outcome {
            end: ended.err().unwrap_or(End::Depth),
            depth: points.len().ilog2() as usize,
            acceptances: changes.into_iter().map(|change| change.exp().min(1.0)).collect(),
            candidates: points.into_iter().zip(probabilities).collect(),
        }
    }
}

fn tip(points: &[Point], is_forwards: bool) -> &Point {
    &points[if is_forwards { points.len() - 1 } else { 0 }]
}

fn extended<T: Clone>(old: Vec<T>, new: Vec<T>, is_forwards: bool) -> Vec<T> {
    if is_forwards { [old, new] } else { [new, old] }.concat()
}
