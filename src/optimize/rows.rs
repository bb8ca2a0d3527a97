//! Treats a long row of data, picked at run time, as data: what depends on it alone is computed once, for all rows. The
//! blocks of a parallel loop read their data so. All of this is exact.

use super::{core, fold, operands};
use crate::ir::rules::Rewritten;
use crate::ir::{Node, Op, Window, LONG_ROW};

/// The data and the index, if `node` is a long row of data.
pub(super) fn of_data(node: Node) -> Option<(Node, Node)> {
    let args = (node.len() >= LONG_ROW).then(|| operands(node, Op::Gather))??;
    let &[data, index] = &args[..] else { return None };
    (index.rank() == 0 && fold::is_known(data) && core(data) == data).then_some((data, index))
}

pub(super) fn rewrite(op: &Op, args: &[Node]) -> Option<Node> {
    if !op.is_elementwise() && !matches!(op, Op::Reshape(_) | Op::Transpose(_) | Op::Slice(_)) {
        return None;
    }
    let (data, index) = args.iter().find_map(|&arg| of_data(arg))?;
    let rows = data.shape()[0];
    let all_rows = match op {
        Op::Reshape(shape) => data.reshape(&[&[rows], &shape[..]].concat()).by("reshaped row of data"),
        Op::Transpose(axes) => data
            .transpose(&[0].into_iter().chain(axes.iter().map(|axis| axis + 1)).collect::<Vec<_>>())
            .by("transposed row of data"),
        Op::Slice(window) => data.slice(Window { axis: window.axis + 1, ..*window }).by("sliced row of data"),
        _ => {
            let stacked = |arg: Node| match of_data(arg) {
                Some((other, at)) => (at == index && other.shape() == data.shape()).then_some(other),
                None => Some(Node::from(arg.constant()?).broadcast(&data.shape())),
            };
            Node::apply(op.clone(), &args.iter().map(|&arg| stacked(arg)).collect::<Option<Vec<_>>>()?)
        }
    };
    // What was too large to fold would be computed for all rows in every run.
    fold::is_known(all_rows).then(|| all_rows.gather(&[index])).by("computed for all rows")
}
