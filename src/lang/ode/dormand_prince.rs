//! One step of Dormand and Prince's 5(4) pair, and the polynomial of order 4 that runs through it.

use super::{combined, scaled, System};
use crate::ir::Node;

/// For each stage after the first, how far into the step it lies, and the weights of the stages before it. The last is
/// the solution of order 5, so its slope is also the first of the next step.
const STAGES: [(f64, &[f64]); 6] = [
    (1.0 / 5.0, &[1.0 / 5.0]),
    (3.0 / 10.0, &[3.0 / 40.0, 9.0 / 40.0]),
    (4.0 / 5.0, &[44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0]),
    (8.0 / 9.0, &[19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0]),
    (1.0, &[9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0]),
    (1.0, &[35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0]),
];
/// The solution of order 5 less that of order 4.
const ERROR: [f64; 7] =
    [71.0 / 57600.0, 0.0, -71.0 / 16695.0, 71.0 / 1920.0, -17253.0 / 339200.0, 22.0 / 525.0, -1.0 / 40.0];
/// The factor of θ²(1 − θ)² that raises Hermite's cubic through the ends of a step to order 4.
const BULGE: [f64; 7] = [
    -12715105075.0 / 11282082432.0,
    0.0,
    87487479700.0 / 32700410799.0,
    -10690763975.0 / 1880347072.0,
    701980252875.0 / 199316789632.0,
    -1453857185.0 / 822651844.0,
    69997945.0 / 29380423.0,
];

pub(super) const TERMS: usize = 5;

/// A step that may yet be rejected. Each vector holds the pieces of a state.
pub(super) struct Trial {
    pub state: Vec<Node>,
    pub slope: Vec<Node>,
    pub error: Vec<Node>,
    /// The first state, its change, the size times the slope at each end, and the bulge.
    pub terms: [Vec<Node>; TERMS],
}

impl Trial {
    pub(super) fn new(system: &System, time: Node, size: Node, from: &[Node], slope: &[Node]) -> Trial {
        let (mut moves, mut state, mut slope) = (vec![scaled(slope, size)], vec![], vec![]);
        for (fraction, weights) in STAGES {
            state = combined(Some(from), weights, &moves);
            slope = system.slope(time + size * fraction, &state);
            moves.push(scaled(&slope, size));
        }
        let change = state.iter().zip(from).map(|(&to, &from)| to - from).collect();
        let terms = [from.to_vec(), change, moves[0].clone(), moves[6].clone(), combined(None, &BULGE, &moves)];
        Trial { state, slope, error: combined(None, &ERROR, &moves), terms }
    }
}

/// One piece of the state at the fraction θ of a step, from that piece of its [`Trial::terms`].
pub(super) fn interpolate([from, change, first, last, bulge]: [Node; TERMS], theta: Node) -> Node {
    let (rest, lead) = (-theta + 1.0, first - change);
    from + theta * (change + rest * (lead + theta * (change - last - lead + rest * bulge)))
}
