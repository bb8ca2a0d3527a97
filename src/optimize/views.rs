//! Merges views, and moves broadcasts outwards so that an operation runs on the elements before they are repeated.
//! All of this is exact.

use super::{core, operands};
use crate::ir::rules::Rewritten;
use crate::ir::{element_count, Binary, Combine, Node, Op, Scalar, Window};

/// The most parts that are searched for a slice. More would make reading each element of a long join quadratic.
const MAX_PARTS: usize = 256;

pub(super) fn rewrite(op: &Op, args: &[Node]) -> Option<Node> {
    let x = *args.first()?;
    match op {
        _ if op.is_elementwise() => before_broadcast(op, args).by("operation before broadcast"),
        Op::Broadcast(shape) => (core(x) != x).then(|| core(x).broadcast(shape)).by("broadcast of broadcast"),
        Op::Reshape(shape) => reshape(x, shape),
        Op::Transpose(axes) => transpose(x, axes),
        Op::Slice(window) => slice(x, *window),
        Op::UpdateSlice(window, combine) => update_whole(x, *window, *combine, args[1]).by("update of whole axis"),
        Op::Concat { .. } if args.len() == 1 => Some(x).by("concat of one"),
        Op::Reduce(reducer, axes) => reduce(x, *reducer, axes),
        _ => None,
    }
}

fn before_broadcast(op: &Op, args: &[Node]) -> Option<Node> {
    if args.iter().any(|&arg| core(arg) == arg) {
        return None;
    }
    let shape = args[0].shape();
    let cores: Vec<Node> = args.iter().map(|&arg| core(arg)).collect();
    let common = Node::common_shape(cores.iter().map(|core| core.shape())).ok().filter(|common| *common != shape)?;
    Some(
        Node::apply(op.clone(), &cores.iter().map(|core| core.broadcast(&common)).collect::<Vec<_>>())
            .broadcast(&shape),
    )
}

fn reshape(x: Node, shape: &[usize]) -> Option<Node> {
    let (op, args) = x.definition()?;
    let inner = *args.first()?;
    match op {
        Op::Reshape(_) => Some(inner.reshape(shape).by("reshape of reshape")),
        Op::Broadcast(_) if inner.len() == 1 && element_count(shape) > 0 => {
            Some(inner.reshape(&[]).broadcast(shape).by("reshape of one number"))
        }
        // Adding or removing axes of length 1 commutes with a broadcast.
        Op::Broadcast(from)
            if inner.rank() > 0 && from.iter().filter(|&&len| len != 1).eq(shape.iter().filter(|&&len| len != 1)) =>
        {
            let mut lens = from.iter().zip(inner.shape()).filter(|(&len, _)| len != 1).map(|(_, own)| own);
            let own: Option<Vec<usize>> =
                shape.iter().map(|&len| if len == 1 { Some(1) } else { lens.next() }).collect();
            Some(inner.reshape(&own?).broadcast(shape).by("reshape of broadcast"))
        }
        _ => None,
    }
}

fn transpose(x: Node, axes: &[usize]) -> Option<Node> {
    let own = x.shape();
    let shape: Vec<usize> = axes.iter().map(|&axis| own[axis]).collect();
    if axes.iter().filter(|&&axis| own[axis] != 1).is_sorted() {
        return Some(x.reshape(&shape).by("transpose as reshape"));
    }
    match x.definition()? {
        (Op::Transpose(first), args) => Some(
            args[0].transpose(&axes.iter().map(|&axis| first[axis]).collect::<Vec<_>>()).by("transpose of transpose"),
        ),
        (Op::Broadcast(_), args) if args[0].rank() == 0 => {
            Some(args[0].broadcast(&shape)).by("transpose of one number")
        }
        (Op::Broadcast(_), args) => Some(args[0].transpose(axes).broadcast(&shape).by("transpose of broadcast")),
        _ => None,
    }
}

fn slice(x: Node, window: Window) -> Option<Node> {
    let Window { axis, start, step, len } = window;
    let mut shape = x.shape();
    if len == shape[axis] && (step == 1 || len <= 1) {
        return Some(x).by("slice of everything");
    }
    shape[axis] = len;
    match x.definition()? {
        (Op::Broadcast(_), args) if args[0].shape().get(axis).is_none_or(|&own| own == 1) => {
            Some(args[0].broadcast(&shape)).by("slice of repeats")
        }
        (Op::Broadcast(_), args) => Some(args[0].slice(window).broadcast(&shape).by("slice of broadcast")),
        (Op::Slice(first), args) if first.axis == axis && len > 1 => {
            let start = first.start.checked_add_signed(start as isize * first.step)?;
            Some(args[0].slice(Window { axis, start, step: step * first.step, len }).by("slice of slice"))
        }
        (Op::Concat { axis: joined }, parts) if joined == axis && step == 1 && len > 0 && parts.len() <= MAX_PARTS => {
            let mut start = start;
            for part in parts {
                let part_len = part.shape()[axis];
                if start < part_len {
                    return (start + len <= part_len)
                        .then(|| part.slice(Window { start, ..window }))
                        .by("slice of concat");
                }
                start -= part_len;
            }
            None
        }
        _ => None,
    }
}

fn update_whole(base: Node, window: Window, combine: Combine, update: Node) -> Option<Node> {
    if window.len != base.shape()[window.axis] {
        return None;
    }
    // A window over a whole axis is the identity or the reversal, and so is its own inverse.
    let update = update.slice(window);
    Some(combine.merge().map_or(update, |op| base.binary(op, update)))
}

fn reduce(x: Node, reducer: Binary, axes: &[usize]) -> Option<Node> {
    let shape = x.shape();
    let is_kept = |axis: &usize| !axes.contains(axis);
    let result: Vec<usize> = (0..shape.len()).filter(is_kept).map(|axis| shape[axis]).collect();
    let count: usize = axes.iter().map(|&axis| shape[axis]).product();
    if count == 0 {
        return Some(Node::from(reducer.identity(x.dtype())?).broadcast(&result).by("reduction of nothing"));
    } else if count == 1 {
        return Some(x.reshape(&result).by("reduction of one"));
    } else if let Some((Op::Reshape(_) | Op::Transpose(_), args)) = x.definition().filter(|_| result.is_empty()) {
        return Some(args[0].reduce_all(reducer).by("reduction of view"));
    }
    let inner = operands(x, Op::Broadcast(shape.clone()))?[0];
    let (reduced, own) = match inner.shape() {
        own if own.is_empty() => (inner, 1),
        own => (inner.reduce(reducer, axes), axes.iter().map(|&axis| own[axis]).product()),
    };
    let repeats = Scalar::from((count / own) as i64).convert(x.dtype());
    Some(
        if reducer == Binary::Add { reduced * repeats } else { reduced }
            .broadcast(&result)
            .by("reduction of broadcast"),
    )
}
