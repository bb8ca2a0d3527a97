//! Passes from IR to IR. Each traces the function again through a builder that shares duplicates, hoists out of loops
//! and applies the rewrites of [`fold`], [`algebra`] and [`views`] as it goes.
//!
//! The passes may change rounding and the sign of a zero. A rewrite that assumes more says so.

mod algebra;
mod batch;
mod branches;
mod collapse;
mod explanation;
mod factors;
mod fold;
mod indexing;
pub(crate) mod journal;
mod rows;
mod simplify;
mod sums;
mod survey;
#[cfg(test)]
mod tests;
mod vectorize;
mod views;

pub use explanation::Explanation;

use crate::autodiff;
use crate::ir::{drop_dead_code, Function, Node, Op, Options};
use crate::model::Rewrite;
use crate::{ErrorKind, Result};

/// Each round turns one level of nested loops into array code.
const MAX_ROUNDS: usize = 8;

const SIMPLIFYING: Options = Options { share_and_hoist: true, rewrite: Some(rewrite), limited: false };
/// For code that will not be differentiated, and so needs no slopes.
const FINISHING: Options = Options { rewrite: Some(rewrite_without_slopes), ..SIMPLIFYING };

fn rewrite(op: &Op, args: &[Node]) -> Option<Node> {
    views::rewrite(op, args)
        .or_else(|| fold::rewrite(op, args))
        .or_else(|| rows::rewrite(op, args))
        .or_else(|| indexing::rewrite(op, args))
        .or_else(|| algebra::rewrite(op, args))
}

fn rewrite_without_slopes(op: &Op, args: &[Node]) -> Option<Node> {
    (*op == Op::WithSlopes).then(|| args[0]).or_else(|| rewrite(op, args))
}

fn finish(stage: &str, function: Function) -> Result<Function> {
    let pruned = drop_dead_code(&function)?;
    if cfg!(debug_assertions) {
        function.verify(stage)?;
        pruned.verify("dropping dead code")?;
    }
    Ok(pruned)
}

/// A faster function with the same meaning. Whatever depends on data alone is computed here, once, so a check that is
/// certain to fail usually gives its error now. Functions that it calls are left as they are.
///
/// The result is for running: it has lost the slopes that were written by hand.
pub(crate) fn optimize(function: &Function) -> Result<Function> {
    optimize_with(&drop_dead_code(function)?, FINISHING)
}

/// `function` has no dead code.
fn optimize_with(function: &Function, options: Options) -> Result<Function> {
    let mut function = finish("simplifying", simplify::simplify(function, options, false)?.0)?;
    for _ in 0..MAX_ROUNDS {
        let mut has_regions = false;
        function.walk(&function.body, &mut |inst| has_regions |= !inst.regions.is_empty());
        if !has_regions || !journal::is_on(Rewrite::Vectorize) {
            break;
        }
        if let Some(flat) = branches::flatten(&function, options)? {
            function = finish("flattening branches", flat)?;
        }
        let (next, restructured) = simplify::simplify(&function, options, true)?;
        function = finish("vectorising", next)?;
        if !restructured {
            break;
        }
    }
    Ok(function)
}

/// [`autodiff::value_and_gradient`] for a function whose first result is a log density, optimised before and after.
pub(crate) fn log_density_with_gradient(function: &Function) -> Result<Function> {
    let written = drop_dead_code(function)?;
    let simplified = optimize_with(&written, SIMPLIFYING)?;
    if journal::wants_notes() {
        survey::compare(&written, &simplified);
    }
    let simplified = match factors::factorize_once(&simplified)? {
        Some(rewritten) => finish("factorising once", rewritten)?,
        None => simplified,
    };
    let density = finish("distributing sums", sums::distribute(&simplified)?)?;
    optimize_with(&autodiff::value_and_gradient(&density, FINISHING)?, FINISHING)
}

/// What `differentiate` makes of the optimised `function`. It keeps its slopes, so it can be differentiated in its turn.
pub(crate) fn derivative(
    function: &Function,
    differentiate: impl FnOnce(&Function, Options) -> Result<Function>,
) -> Result<Function> {
    let pruned = drop_dead_code(function)?;
    // A check that is certain to fail is no error yet, since the derivative may lie in a branch that is never taken.
    let simplified = optimize_with(&pruned, SIMPLIFYING).or_else(|error| match error.kind() {
        ErrorKind::Internal => Err(error),
        _ => Ok(pruned),
    });
    differentiate(&simplified?, SIMPLIFYING)
}

/// The operands of `node`, if `op` gives it.
fn operands(node: Node, op: Op) -> Option<Vec<Node>> {
    Some(node.is_given_by(|found| *found == op).then(|| node.definition())??.1)
}

/// What `node` repeats, if it is a broadcast, and otherwise `node` itself.
fn core(node: Node) -> Node {
    let repeated = node.is_given_by(|op| matches!(op, Op::Broadcast(_))).then(|| node.definition()).flatten();
    repeated.map_or(node, |(_, args)| args[0])
}
