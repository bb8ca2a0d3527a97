//! Emits loops and branches.

use super::{trace, Node, Op, Region, Type};

/// What one iteration of a loop gives.
pub(crate) struct Step {
    pub again: Node,
    pub state: Vec<Node>,
    pub rows: Vec<Node>,
}

impl Step {
    /// An iteration that never ends the loop early.
    pub(crate) fn next(state: Vec<Node>, rows: Vec<Node>) -> Step {
        Step { again: true.into(), state, rows }
    }
}

/// What a whole loop gives. Once the trace has failed, `state` is poison and `stacks` may be short.
pub(crate) struct Looped {
    pub trips: Node,
    pub state: Vec<Node>,
    pub stacks: Vec<Node>,
}

/// How a loop is to be run and differentiated. It never changes what the loop gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Strategy {
    /// The reverse sweep tapes it, or checkpoints it if the tape would be large.
    #[default]
    Plain,
    /// It is taped, however long.
    Taped,
    /// It is checkpointed, however short.
    Checkpointed,
    /// Only its state is taped, and the reverse sweep runs each iteration again. Checkpointing leaves such a loop of blocks.
    Recomputed,
    /// Its iterations may run on threads: see [`Function::runs_in_parallel`](super::Function::runs_in_parallel).
    Parallel,
}

impl Strategy {
    /// Whether the loop should stay one. Array code would hold all its iterations at once, and run on one thread.
    pub(crate) fn keeps_the_loop(self) -> bool {
        !matches!(self, Strategy::Plain | Strategy::Taped)
    }

    /// [`repeat`], with this strategy.
    pub(crate) fn repeat(
        self,
        count: Node,
        limit: usize,
        state: &[Node],
        body: impl FnOnce(Node, &[Node]) -> Step,
    ) -> Looped {
        let params: Vec<Type> = [count].iter().chain(state).map(|node| node.ty()).collect();
        let body = trace::region(&params, Some(limit), |params| {
            let Step { again, state, rows } = body(params[0], &params[1..]);
            [vec![again], state, rows].concat()
        });
        loop_over(count, limit, state, body.with_strategy(self))
    }
}

/// Emits an [`Op::Loop`]. `body` takes the index and the state.
pub(crate) fn repeat(count: Node, limit: usize, state: &[Node], body: impl FnOnce(Node, &[Node]) -> Step) -> Looped {
    Strategy::Plain.repeat(count, limit, state, body)
}

/// Emits an [`Op::Loop`] whose body is already traced.
pub(crate) fn loop_over(count: Node, limit: usize, state: &[Node], body: Region) -> Looped {
    let args = [&[count], state].concat();
    let poison = vec![Node::POISON; body.results().len().max(args.len())];
    let results = trace::emit(Op::Loop { limit }, &args, vec![body]).unwrap_or(poison);
    Looped { trips: results[0], state: results[1..args.len()].to_vec(), stacks: results[args.len()..].to_vec() }
}

/// Emits an [`Op::If`]. `arm(true)` traces the first arm and `arm(false)` the second.
pub(crate) fn branch(condition: Node, mut arm: impl FnMut(bool) -> Vec<Node>) -> Vec<Node> {
    let [yes, no] = [true, false].map(|side| trace::region(&[], None, |_| arm(side)));
    branch_on(condition, yes, no)
}

/// Emits an [`Op::If`] whose arms are already traced. Once the trace has failed, the results may be too few.
pub(crate) fn branch_on(condition: Node, yes: Region, no: Region) -> Vec<Node> {
    let poison = vec![Node::POISON; yes.results().len()];
    trace::emit(Op::If, &[condition], vec![yes, no]).unwrap_or(poison)
}
