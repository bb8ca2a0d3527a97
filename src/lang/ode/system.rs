//! The user's right-hand side, as a function of the pieces in which a solver holds its state.

use crate::ir::{element_count, lift, trace, Dtype, Lifted, Location, Node, Type, Window};
use crate::lang::{nodes_of, with_nodes, Real, Traced};
use crate::{Error, ErrorKind};

/// A state of up to this many numbers is held as scalars, which stay in registers.
const MAX_SCALARS: usize = 8;

/// The pieces of a state are all its numbers as scalars, or else one vector of them.
pub(super) struct System {
    /// Takes the time and the arrays of the user's state.
    slope: Lifted<Node>,
    /// The shapes of those arrays.
    shapes: Vec<Vec<usize>>,
    /// The numbers in a state.
    pub len: usize,
    pub is_in_scalars: bool,
}

impl System {
    /// Traces `slope` once. Gives `None` once the trace has failed.
    pub(super) fn new<State: Traced>(
        location: Location,
        slope: impl FnOnce(Real, State) -> State,
        initial: &State,
    ) -> Option<System> {
        let types = |nodes: &[Node]| nodes.iter().map(|node| node.ty()).collect::<Vec<_>>();
        let list = |types: &[Type]| types.iter().map(|ty| format!("{:?}", ty.shape)).collect::<Vec<_>>().join(", ");
        let misfit = |message: String| trace::fail(Error::new(ErrorKind::Shape, message));
        let state = types(&nodes_of(initial));
        let len = state.iter().map(Type::len).sum();
        if len == 0 || state.iter().any(|ty| ty.dtype != Dtype::F64) {
            misfit("the state of an ODE must hold at least one number, and no `Int` or `Bool`".to_owned());
        }
        let params = [&[Type::scalar(Dtype::F64)], &state[..]].concat();
        let slope = lift("the right-hand side of an ODE", &params, |params| {
            let results = nodes_of(&slope(Real(params[0]), with_nodes(initial, &params[1..])));
            trace::locate(location);
            if types(&results) != state {
                let (found, wanted) = (list(&types(&results)), list(&state));
                misfit(format!("the right-hand side of an ODE gives shape {found}, but its state has shape {wanted}"));
            }
            results
        })?;
        let is_in_scalars = len <= MAX_SCALARS || state.iter().all(Type::is_scalar);
        Some(System { slope, shapes: state.into_iter().map(|ty| ty.shape).collect(), len, is_in_scalars })
    }

    /// The pieces of the state, or of the slope, whose arrays are `leaves`.
    pub(super) fn pieces(&self, leaves: &[Node]) -> Vec<Node> {
        if !self.is_in_scalars {
            return vec![Node::concat(&leaves.iter().map(|leaf| leaf.flatten()).collect::<Vec<_>>(), 0)];
        }
        let element = |leaf: Node, k: usize| leaf.flatten().slice(Window::range(0, k..k + 1)).reshape(&[]);
        let lens = self.shapes.iter().map(|shape| element_count(shape));
        leaves.iter().zip(lens).flat_map(|(&leaf, len)| (0..len).map(move |k| element(leaf, k))).collect()
    }

    /// Joins pieces along a last axis. Each has the axes `leading` before its own.
    pub(super) fn joined(&self, leading: &[usize], pieces: &[Node]) -> Node {
        let shape = [leading, &[if self.is_in_scalars { 1 } else { self.len }]].concat();
        Node::concat(&pieces.iter().map(|piece| piece.reshape(&shape)).collect::<Vec<_>>(), leading.len())
    }

    /// Cuts the last axis of `joined` into the arrays of the user's state.
    pub(super) fn paths(&self, joined: Node) -> Vec<Node> {
        let (mut leading, mut end) = (joined.shape(), 0);
        leading.pop();
        let leaf = |shape: &Vec<usize>| {
            let start = end;
            end += element_count(shape);
            joined.slice(Window::range(leading.len(), start..end)).reshape(&[&leading[..], shape].concat())
        };
        self.shapes.iter().map(leaf).collect()
    }

    /// f(t, y). Where f takes the numbers of a small state one by one, the optimiser leaves no array between them.
    pub(super) fn slope(&self, time: Node, state: &[Node]) -> Vec<Node> {
        let are_the_pieces = self.shapes.iter().all(Vec::is_empty);
        let leaves = if are_the_pieces { state.to_vec() } else { self.paths(self.joined(&[], state)) };
        self.pieces(&self.slope.function.inline(&[&[time], &leaves[..], &self.slope.captures].concat()))
    }
}
