//! Climbs to a mode, and makes sure that it is one.

use rand::RngExt;

use super::failure;
use super::lbfgs::Climb;
use super::objective::{Objective, Point};
use super::probe::Probe;
use super::{moved, spacing};
use crate::ir::random::Stream;
use crate::Result;

/// A point is level if along each coordinate the top is within this many widths. Only a rough density stops so far off.
pub(super) const LEVEL: f64 = 1e-2;
/// A rise in the log density that counts as progress.
const GAIN: f64 = 1e-4;
/// The iterations before the first probes. Each later leg is twice as long.
const FIRST_LEG: usize = 100;
const MAX_LEGS: usize = 50;
/// With more coordinates, only the steepest are probed, since each costs a few gradients.
const MAX_PROBED: usize = 512;
/// A random push is up to so many of a probe's steps.
const RANDOM_PUSH: f64 = 30.0;
/// A coordinate with a bound is on a plateau if it lies so far out, and the density is so wide along it.
const FAR_OUT: f64 = 5.0;
const PLATEAU_WIDTH: f64 = 300.0;
/// Together these tell a ridge from a mode whose curvatures differ by up to 10¹³.
const MAX_PUSHES: usize = 3;
const MAGNIFICATION: f64 = 1e3;

/// Where a climb ended.
pub(super) struct Stop {
    pub point: Point,
    pub probes: Vec<Probe>,
    pub is_level: bool,
    /// A position on the way there, at which the density was a little lower.
    earlier: Vec<f64>,
}

pub(super) struct Summit {
    pub stop: Stop,
    pub iterations: usize,
    /// The coordinates that can go on to infinity, which takes their values to an end of their support.
    pub on_boundary: Vec<usize>,
}

pub(super) fn summit(objective: &mut Objective, start: Point, max_iterations: usize, key: u64) -> Result<Summit> {
    let (dimension, origin) = (start.position.len(), start.position.clone());
    let mut search = Search { objective, variances: vec![1.0; dimension], left: max_iterations };
    let (mut stop, mut random) = (search.settle(start), Stream::new(key, 0));
    'checks: loop {
        if !stop.is_level {
            let limit = (search.left == 0).then_some(max_iterations);
            return Err(failure::not_level(search.objective, &stop, &origin, limit)?);
        }
        let mut on_boundary = search.plateaus(&stop);
        if let Some(higher) = search.leave(&stop, &on_boundary) {
            stop = higher;
            continue;
        }
        // Going on in the same direction shows a density that only levels off, and a random push shows a saddle or a ridge.
        let onward = moved(&stop.point.position, -1.0, &stop.earlier);
        let aside = stop.probes.iter().map(|it| it.step * random.random_range(-RANDOM_PUSH..RANDOM_PUSH)).collect();
        let mut least_drift = 0.1;
        for push in [onward, aside] {
            match search.check(&stop, push, &mut least_drift)? {
                Check::Higher(other) => {
                    stop = other;
                    continue 'checks;
                }
                Check::Holds(at_an_end) => on_boundary.extend(at_an_end),
            }
        }
        on_boundary.sort_unstable();
        on_boundary.dedup();
        return Ok(Summit { stop, iterations: max_iterations - search.left, on_boundary });
    }
}

struct Search<'a> {
    objective: &'a mut Objective,
    variances: Vec<f64>,
    /// How many iterations remain.
    left: usize,
}

/// What a climb from near a stop shows.
enum Check {
    Higher(Stop),
    /// With the coordinates whose values are at an end of their support.
    Holds(Vec<usize>),
}

impl Search<'_> {
    /// The coordinates whose values are so near a bound that they no longer affect the density.
    fn plateaus(&self, stop: &Stop) -> Vec<usize> {
        let is_far = |k: usize| self.objective.is_bounded[k] && stop.point.position[k].abs() > FAR_OUT;
        (0..stop.probes.len()).filter(|&k| is_far(k) && stop.probes[k].width > PLATEAU_WIDTH).collect()
    }

    /// Climbs from the inner edge of the plateaus, and gives a higher stop if that finds one. The scale of non-centred effects
    /// can be stranded near 0, where neither it nor they gain by moving alone.
    fn leave(&mut self, stop: &Stop, plateaus: &[usize]) -> Option<Stop> {
        if plateaus.is_empty() {
            return None;
        }
        let (here, mut push) = (&stop.point.position, vec![0.0; stop.probes.len()]);
        for &k in plateaus {
            push[k] = -(stop.probes[k].step + 2.0).min(here[k].abs()).copysign(here[k]);
            self.variances[k] = 1.0;
        }
        let (_, from) = self.pushed(&stop.point, push)?;
        Some(self.settle(from)).filter(|other| other.point.height > stop.point.height + GAIN || self.left == 0)
    }

    /// Climbs again after a push. To end elsewhere at the same height shows a ridge, unless its slope was only too gentle to
    /// be felt so near the top. So that drift is magnified into another push, from which the climb must come back.
    fn check(&mut self, stop: &Stop, mut wanted: Vec<f64>, least_drift: &mut f64) -> Result<Check> {
        let (here, mut loose) = (&stop.point.position, Vec::<usize>::new());
        for _ in 0..MAX_PUSHES {
            let Some((push, from)) = self.pushed(&stop.point, wanted) else { break };
            let other = self.settle(from);
            if other.point.height > stop.point.height + GAIN || self.left == 0 {
                return Ok(Check::Higher(other));
            }
            if (other.point.height - stop.point.height).abs() > stop.point.noise() && loose.is_empty() {
                break;
            }
            // Lengths are in the probes' steps.
            let there = &other.point.position;
            let drift = |k: usize| ((there[k] - here[k]).abs() - 4.0 * spacing(here[k])) / stop.probes[k].step;
            let allowed = |k: usize| 0.05 * push[k].abs() / stop.probes[k].step;
            let floor = loose.iter().map(|&k| allowed(k)).fold(*least_drift, f64::max);
            let drifted: Vec<usize> = (0..here.len()).filter(|&k| drift(k) > allowed(k).max(floor)).collect();
            loose = failure::loose(self.objective, &drifted, here, there, &push)?;
            if loose.is_empty() {
                // What is left of the drift is the precision of a climb, which is low where parameters are collinear.
                *least_drift += 100.0 * (0..here.len()).map(drift).fold(0.0, f64::max);
                return Ok(Check::Holds(drifted));
            }
            wanted = there.iter().zip(here).map(|(there, here)| MAGNIFICATION * (there - here)).collect();
        }
        match loose[..] {
            [] => Ok(Check::Holds(vec![])),
            _ => Err(failure::ridge(self.objective, &loose)),
        }
    }

    /// Climbs in legs, each from the widths that were measured at the end of the last.
    fn settle(&mut self, mut point: Point) -> Stop {
        let mut marks = [point.clone(), point.clone()];
        let (mut probes, mut is_level) = (vec![], false);
        for leg in 0..MAX_LEGS {
            let (before, mut has_ended) = (point.height, false);
            let mut climb = Climb::new(point, &mut self.variances);
            for _ in 0..(FIRST_LEG << leg.min(10)).min(self.left) {
                self.left -= 1;
                has_ended = !climb.advance(self.objective);
                if has_ended {
                    break;
                }
                if climb.point.height > marks[1].height + 10.0 * GAIN {
                    marks.swap(0, 1);
                    marks[1] = climb.point.clone();
                }
            }
            point = climb.point;
            probes = self.probe(&point);
            if self.left == 0 {
                break;
            }
            if has_ended && leg > 0 && point.height < before + GAIN {
                if !probes.iter().zip(&point.gradient).all(|(probe, &slope)| probe.distance(slope) < LEVEL) {
                    break;
                }
                let Some(higher) = self.way_up(&point, &probes) else {
                    is_level = true;
                    break;
                };
                point = higher;
            }
        }
        let [earlier, _] = marks;
        Stop { point, probes, is_level, earlier: earlier.position }
    }

    /// Leaves a plateau or a trough, as where a scale has been driven so near 0 that its gradient vanishes.
    fn way_up(&mut self, point: &Point, probes: &[Probe]) -> Option<Point> {
        let (k, value) = probes.iter().enumerate().find_map(|(k, probe)| Some((k, probe.way_up?)))?;
        let mut position = point.position.clone();
        position[k] = value;
        self.objective.at(position)
    }

    fn probe(&mut self, point: &Point) -> Vec<Probe> {
        let mut probes: Vec<Probe> = self.variances.iter().map(|variance| Probe::assumed(variance.sqrt())).collect();
        // The steepest by the widths that were learnt, and by the sizes of the coordinates in case those widths are wrong.
        let steepest = |scale: &dyn Fn(usize) -> f64| {
            let (mut order, slope) = (Vec::from_iter(0..probes.len()), |k: usize| point.gradient[k].abs() * scale(k));
            order.sort_by(|&a, &b| slope(b).total_cmp(&slope(a)));
            order.truncate(if order.len() > MAX_PROBED { MAX_PROBED / 2 } else { MAX_PROBED });
            order
        };
        let size = |k: usize| point.position[k].abs();
        // A plateau has no slope to be picked by.
        let mut far: Vec<usize> =
            (0..probes.len()).filter(|&k| self.objective.is_bounded[k] && size(k) > FAR_OUT).collect();
        far.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
        far.truncate(MAX_PROBED / 2);
        let mut chosen = [steepest(&|k| probes[k].width), steepest(&|k| 1.0 + size(k)), far].concat();
        chosen.sort_unstable();
        chosen.dedup();
        for k in chosen {
            probes[k] = Probe::new(self.objective, point, k, probes[k].width);
            let variance = probes[k].width.powi(2);
            if variance > 0.0 && variance.is_finite() {
                self.variances[k] = variance;
            }
        }
        probes
    }

    /// The push, halved until it leads to a point that is not far lower, and that point.
    fn pushed(&mut self, from: &Point, mut push: Vec<f64>) -> Option<(Vec<f64>, Point)> {
        for _ in 0..30 {
            let point = self.objective.at(moved(&from.position, 1.0, &push));
            if let Some(point) = point.filter(|point| from.height - point.height < push.len() as f64) {
                return Some((push, point));
            }
            push.iter_mut().for_each(|x| *x /= 2.0);
        }
        None
    }
}
