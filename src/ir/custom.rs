//! An operation that the user wrote in plain Rust.

use super::{Node, Type};

/// A pure function from `f64` vectors to one `f64` vector.
pub(crate) struct Custom {
    pub name: String,
    /// The length of each argument.
    pub params: Vec<usize>,
    /// The length of the result.
    pub len: usize,
    pub rules: Box<dyn CustomRules>,
}

/// What a [`Custom`] operation means. Its derivatives are traced, and end the trace if it has none.
pub(crate) trait CustomRules: Send + Sync {
    /// Writes all of `result`. It must not panic, since compiled code calls it; a failure goes in the result, where a
    /// check can find it.
    fn run(&self, args: &[&[f64]], result: &mut [f64]);

    /// The adjoint of each argument that is `wanted`, given `dy`, the adjoint of the result `y`.
    fn pull_back(&self, args: &[Node], y: Node, dy: Node, wanted: &[bool]) -> Vec<Option<Node>>;

    /// The tangent of the result `y`, given that of each argument that has one.
    fn push_forward(&self, args: &[Node], y: Node, tangents: &[Option<Node>]) -> Node;

    /// Traces the result for an export, which cannot call Rust. It ends the trace if there is no fragment to run.
    fn export(&self, args: &[Node], run: &mut RunFragment) -> Node;
}

/// The body of a function, as StableHLO text.
pub(crate) struct Fragment {
    pub body: String,
    pub results: Vec<Type>,
}

/// Traces a call of a fragment, and gives each of its results.
pub(crate) type RunFragment<'a> = dyn FnMut(Fragment, &[Node]) -> Vec<Node> + 'a;
