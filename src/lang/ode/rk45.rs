//! The adaptive solver: one loop over trial steps, and then one over the output times.
//!
//! The loop stacks nothing. A step leaves the terms of its polynomial in a table with a row for each output time, so
//! neither the solution nor its derivative does any work in proportion to the limit on steps.
//!
//! Time is counted from the start, and the steps have no derivative. The initial and output times still get theirs,
//! through the right-hand side and the polynomial.

use std::panic::Location;

use super::dormand_prince::{interpolate, Trial, TERMS};
use super::{require_steps, solve, Solution, System, Times};
use crate::ir::{repeat, trace, Combine, Node, Severity, Step};
use crate::lang::{at_caller, nodes_of, with_nodes, Bool, Int, Real};
use crate::{Error, ErrorKind, Traced};

/// Below this, rounding would decide which steps are accepted.
const LEAST_RELATIVE_TOLERANCE: f64 = 1e-14;
/// The next step is this fraction of the one whose error would just be accepted, within these factors of the last.
const SAFETY: f64 = 0.8;
const FACTORS: (f64, f64) = (0.2, 10.0);
/// How far to go if every output time is the initial one, so that there is a step to interpolate in.
const TOKEN_SPAN: f64 = 1e-100;

/// Solves an ordinary differential equation that is not stiff, by Dormand and Prince's adaptive 5(4) method.
///
/// ```
/// use genjit::prelude::*;
///
/// /// The angle and the angular velocity of a pendulum at each time.
/// fn swing(length: Real, angle: Real, times: &[f64]) -> [Real; 2] {
///     let slope = |_, [angle, velocity]: [Real; 2]| [velocity, -9.81 / length * angle.sin()];
///     Rk45::new().tolerances(1e-8, 1e-8).solve(slope, [angle, 0.0.into()], 0.0, times)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Rk45 {
    relative: f64,
    absolute: f64,
    max_steps: usize,
    longest_step: f64,
}

impl Default for Rk45 {
    fn default() -> Rk45 {
        Rk45::new()
    }
}

/// What the loop carries.
#[derive(Traced)]
struct Progress {
    elapsed: Real,
    /// The size of the next trial.
    size: Real,
    state: Vec<Real>,
    slope: Vec<Real>,
    /// How many output times have been passed.
    passed: Int,
    /// In the row of the first output time that a step passes, its terms. Each trial before it is written there too.
    table: Real,
    places: Places,
}

/// For each output time, the step that holds it.
#[derive(Traced)]
struct Places {
    rows: Int,
    starts: Real,
    sizes: Real,
}

impl Rk45 {
    /// With both tolerances at 10⁻⁶, and at most 10,000 steps.
    pub fn new() -> Rk45 {
        Rk45 { relative: 1e-6, absolute: 1e-6, max_steps: 10_000, longest_step: f64::INFINITY }
    }

    /// A step is accepted if the root mean square of its estimated errors is at most 1, each in units of
    /// `absolute` + `relative`·|y|. Both are positive, and `relative` is at least 10⁻¹⁴ and below 1.
    #[track_caller]
    pub fn tolerances(self, relative: f64, absolute: f64) -> Rk45 {
        let fits = (LEAST_RELATIVE_TOLERANCE..1.0).contains(&relative);
        require(fits, "relative tolerance", &format!("at least {LEAST_RELATIVE_TOLERANCE:e} and below 1"), relative);
        require(absolute > 0.0 && absolute.is_normal(), "absolute tolerance", "positive and finite", absolute);
        Rk45 { relative, absolute, ..self }
    }

    /// The most steps in a whole solve, rejected ones included. Only those that are taken cost time.
    #[track_caller]
    pub fn max_steps(self, max_steps: usize) -> Rk45 {
        at_caller(|| require_steps("the step limit of Rk45", max_steps));
        Rk45 { max_steps, ..self }
    }

    /// Takes no step longer than `size`. While the state is at rest, steps otherwise grow until they can miss a brief
    /// input, and until the derivatives of the solution are wrong.
    #[track_caller]
    pub fn longest_step(self, size: f64) -> Rk45 {
        require(size > 0.0, "longest step", "positive", size);
        Rk45 { longest_step: size, ..self }
    }

    /// The solution of y′ = `slope`(t, y) with y(`start`) = `initial`, at `times`, which ascend from `start` and may
    /// repeat. Each array of the state gains a leading axis for the times.
    ///
    /// The state is a [`Real`] of any shape, or a tuple, array, vector or struct of them. Derivatives reach the
    /// initial state, the times, and all that `slope` captures. Where the solve fails, a sampler rejects its proposal,
    /// and any other run ends in an error.
    #[track_caller]
    pub fn solve<State: Traced>(
        self,
        slope: impl FnOnce(Real, State) -> State,
        initial: State,
        start: impl Into<Real>,
        times: impl Into<Real>,
    ) -> State {
        let times = at_caller(|| [start.into(), times.into()]);
        solve(Location::caller(), slope, initial, times, |system, initial, times, are_valid| {
            Run::new(self, system, times).solution(initial, are_valid)
        })
    }
}

#[track_caller]
fn require(holds: bool, setting: &str, requirement: &str, value: f64) {
    if !holds {
        let message = format!("the {setting} of Rk45 must be {requirement}, but is {value:?}");
        trace::fail(Error::new(ErrorKind::Setting, message).at(Location::caller()));
    }
}

fn reals(nodes: Vec<Node>) -> Vec<Real> {
    nodes.into_iter().map(Real).collect()
}

/// `x`, or `bound` if that is less. It keeps a NaN in `x`, and compiles to a branch that the processor can predict.
fn at_most(x: Real, bound: impl Into<Real>) -> Real {
    let bound: Real = bound.into();
    x.gt(bound).select(bound, x)
}

struct Run<'a> {
    settings: Rk45,
    system: &'a System,
    start: Node,
    /// The output times, from the start.
    offsets: Node,
    count: usize,
    span: Real,
}

impl<'a> Run<'a> {
    fn new(settings: Rk45, system: &'a System, times: &Times) -> Run<'a> {
        let (offsets, count) = (times.outputs - times.start, times.outputs.len());
        let span = Real(offsets.gather(&[(count as i64 - 1).into()]).without_derivative()).max(TOKEN_SPAN);
        Run { settings, system, start: times.start, offsets, count, span }
    }

    fn solution(&self, initial: Vec<Node>, times_are_valid: Node) -> Solution {
        let (first, limit) = (self.first(initial), self.settings.max_steps);
        let looped = repeat(times_are_valid.select(limit as i64, 0i64), limit, &nodes_of(&first), |_, progress| {
            let next = self.attempt(with_nodes(&first, progress));
            let again = next.passed.lt(self.count as i64) & next.can_move();
            Step { again: again.0, state: nodes_of(&next), rows: vec![] }
        });
        let last = with_nodes(&first, &looped.state);
        Solution { is_valid: self.check(&last), rows: self.outputs(&last) }
    }

    /// The state at each output time that has been passed. The other rows may hold anything.
    fn outputs(&self, last: &Progress) -> Node {
        let Places { rows, starts, sizes } = last.places;
        let fractions = (self.offsets - starts.0) / sizes.0;
        let looped = repeat(last.passed.0, self.count, &[], |output, _| {
            let (row, fraction) = (self.row(Int(rows.0.gather(&[output]))), fractions.gather(&[output]));
            let terms = |piece| std::array::from_fn(|term| last.table.0.gather(&self.cell(row, term, piece)));
            Step::next(vec![], (0..last.state.len()).map(|piece| interpolate(terms(piece), fraction)).collect())
        });
        self.system.joined(&[self.count], &looped.stacks)
    }

    /// `index`, proved once to be a row of the table, so that no access clamps it again.
    fn row(&self, index: Int) -> Int {
        index.max(0).min(self.count as i64 - 1)
    }

    /// The indices in the table of one piece of a term.
    fn cell(&self, row: Int, term: usize, piece: usize) -> Vec<Node> {
        let number = self.system.is_in_scalars.then(|| (piece as i64).into());
        [row.0, (term as i64).into()].into_iter().chain(number).collect()
    }

    /// The first trial would change the state by a tenth, or by a tenth of its tolerance if that is more, and covers at
    /// most a hundredth of the span.
    fn first(&self, state: Vec<Node>) -> Progress {
        let slope = self.system.slope(self.start, &state);
        let [magnitude, speed] = [&state, &slope].map(|x| self.mean_square(x, &state, &state));
        let size = 0.1 * (magnitude.max(1.0) / at_most(speed, f64::MAX)).sqrt();
        let per_output = Real::zeros(self.count);
        Progress {
            elapsed: 0.0.into(),
            size: at_most(size, 0.01 * self.span),
            state: reals(state),
            slope: reals(slope),
            passed: 0i64.into(),
            table: Real::zeros([self.count, TERMS, self.system.len]),
            places: Places { rows: Int::zeros(self.count), starts: per_output, sizes: per_output },
        }
    }

    /// The mean square of `x`, in units of the tolerance for a step `from` one state `to` another. It has no derivative.
    fn mean_square(&self, x: &[Node], from: &[Node], to: &[Node]) -> Real {
        let Rk45 { relative, absolute, .. } = self.settings;
        let squares = (0..x.len()).map(|k| {
            let (from, to) = (Real(from[k]).abs(), Real(to[k]).abs());
            // An infinite state would excuse any error, and so is made NaN.
            let unit = relative * from.gt(to).select(from, to + 0.0 * to) + absolute;
            (Real(x[k]) * unit.recip()).powi(2).sum()
        });
        let total = squares.reduce(|total, square| total + square).expect("a state has a piece");
        Real(total.0.without_derivative()) * (self.system.len as f64).recip()
    }

    fn attempt(&self, now: Progress) -> Progress {
        let (state, slope, longest) = (nodes_of(&now.state), nodes_of(&now.slope), self.settings.longest_step);
        let wanted = if longest.is_finite() { at_most(now.size, longest) } else { now.size };
        let left = self.span - now.elapsed;
        let size = at_most(wanted, left);
        let trial = Trial::new(self.system, self.start + now.elapsed.0, size.0, &state, &slope);

        let square = self.mean_square(&trial.error, &state, &trial.state);
        let is_accepted = square.le(1.0);
        // The error grows as the fifth power of the size. A NaN gives the least factor.
        let factor = SAFETY * square.powf(-0.1);
        let factor = factor.gt(FACTORS.0).select(at_most(factor, FACTORS.1), FACTORS.0);
        let chosen = |new: &[Node], old: &[Node]| {
            new.iter().zip(old).map(|(&new, &old)| Real(is_accepted.0.select(new, old))).collect()
        };

        let end = wanted.ge(left).select(self.span, now.elapsed + size);
        let row = self.row(now.passed);
        let (passed, places) = self.place_outputs(&now.places, is_accepted, row, [now.elapsed, size, end]);
        Progress {
            elapsed: is_accepted.select(end, now.elapsed),
            size: size * factor,
            state: chosen(&trial.state, &state),
            slope: chosen(&trial.slope, &slope),
            passed: row + passed,
            table: Real(self.with_terms(now.table.0, row, &trial)),
            places,
        }
    }

    fn with_terms(&self, mut table: Node, row: Int, trial: &Trial) -> Node {
        for (term, pieces) in trial.terms.iter().enumerate() {
            for (piece, &value) in pieces.iter().enumerate() {
                table = table.scatter(&self.cell(row, term, piece), Combine::Set, value);
            }
        }
        table
    }

    /// Notes the step in the place of each output time that it holds, from `row` on. Gives how many those are.
    fn place_outputs(&self, places: &Places, is_accepted: Bool, row: Int, step: [Real; 3]) -> (Int, Places) {
        let [start, size, end] = step;
        let holds = |output: Node| Real(self.offsets.gather(&[output])).le(end).0;
        let most = (is_accepted.0 & holds(row.0)).select(-row.0 + self.count as i64, 0i64);
        let looped = repeat(most, self.count, &nodes_of(places), |index, columns| {
            let output = row.0 + index;
            let noted = columns.iter().zip([row.0, start.0, size.0]);
            let state = noted.map(|(column, value)| column.scatter(&[output], Combine::Set, value)).collect();
            Step { again: holds(output + 1i64), state, rows: vec![] }
        });
        (Int(looped.trips), with_nodes(places, &looped.state))
    }

    /// Checks that the loop has passed every output time, and gives whether it has.
    fn check(&self, last: &Progress) -> Node {
        let (is_done, can_move, limit) = (last.passed.ge(self.count as i64), last.can_move(), self.settings.max_steps);
        let time = self.start + last.elapsed.0;
        let [has_not_stalled, is_within_limit] = [can_move, !can_move].map(|excuse| (is_done | excuse).0);
        has_not_stalled.check(Severity::Rejects, &[time], |found| {
            let cause = "its state or slope stops being finite there, or changes too fast for any step";
            Error::new(ErrorKind::Parameter, format!("an ODE cannot be solved past time {}: {cause}", found.values[0]))
        });
        is_within_limit.check(Severity::Rejects, &[time], move |found| {
            let advice = "raise `max_steps` or the tolerances, and check that it is not stiff";
            let message = format!("an ODE reaches only time {} in its limit of {limit} steps", found.values[0]);
            Error::new(ErrorKind::Limit, format!("{message}; {advice}"))
        });
        has_not_stalled & is_within_limit
    }
}

impl Progress {
    /// Whether the next trial is long enough to change the time.
    fn can_move(&self) -> Bool {
        (self.elapsed + self.size).gt(self.elapsed)
    }
}
