//! Which operations treat the positions along an axis independently.

use crate::ir::{element_count, Function, Inst, Op, Value};

/// How some positions along an axis of a result depend on an operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Need {
    /// On the same positions along this axis of it.
    Along(usize),
    /// On all of it.
    Whole,
    /// It is an index that counts the positions along this axis, so for a part it counts from 0 again.
    Counter(usize),
}

/// What each position along `axis` of the result needs of each operand, or `None` if that is not so simple.
pub(super) fn needs(function: &Function, inst: &Inst, axis: usize) -> Option<Vec<Need>> {
    let shape = |k: usize| &function.ty(inst.args[k]).shape[..];
    let result = &function.ty(*inst.results.first().or(inst.args.first())?).shape;
    let alike = |axis| Some(vec![Need::Along(axis); inst.args.len()]);
    match &inst.op {
        op if op.is_elementwise() => alike(axis),
        Op::Check(_) => alike(axis),
        Op::Reshape(_) => {
            let before = |shape: &[usize], axis: usize| element_count(&shape[..axis]);
            let is_same = |&own: &usize| shape(0)[own] == result[axis] && before(shape(0), own) == before(result, axis);
            alike((0..shape(0).len()).find(is_same)?)
        }
        Op::Broadcast(_) if shape(0).get(axis) == Some(&result[axis]) => alike(axis),
        Op::Broadcast(_) => Some(vec![Need::Whole]),
        Op::Transpose(axes) => alike(axes[axis]),
        Op::Slice(window) | Op::UpdateSlice(window, _) if window.axis != axis => alike(axis),
        Op::Concat { axis: joined } if *joined != axis => alike(axis),
        Op::Reduce(_, axes) => alike((0..shape(0).len()).filter(|own| !axes.contains(own)).nth(axis)?),
        Op::ArgSort if axis + 1 < result.len() => alike(axis),
        Op::Dot if axis == 0 && shape(0).len() == 2 => Some(vec![Need::Along(0), Need::Whole]),
        Op::Dot => Some(vec![Need::Whole, Need::Along(1)]),
        Op::Solve { .. } if axis == 1 => Some(vec![Need::Whole, Need::Along(1)]),
        Op::Gather => {
            let (indices, rank) = (&inst.args[1..], shape(1).len());
            if let Some(rest) = axis.checked_sub(rank) {
                return Some([vec![Need::Along(indices.len() + rest)], vec![Need::Whole; indices.len()]].concat());
            }
            let is_diagonal =
                |&k: &usize| counts_along(function, indices[k]) == Some(axis) && shape(0)[k] == result[axis];
            let diagonal = (0..indices.len()).find(is_diagonal);
            Some([vec![diagonal.map_or(Need::Whole, Need::Along)], of_indices(indices, axis, diagonal)].concat())
        }
        Op::Scatter(_) => {
            let (indices, rank) = (&inst.args[2..], shape(2).len());
            let (updates, indices) = match axis.checked_sub(indices.len()) {
                Some(rest) => (rank + rest, vec![Need::Whole; indices.len()]),
                None => {
                    let along =
                        counts_along(function, indices[axis]).filter(|&along| shape(2)[along] == result[axis])?;
                    (along, of_indices(indices, along, Some(axis)))
                }
            };
            Some([vec![Need::Along(axis), Need::Along(updates)], indices].concat())
        }
        _ => None,
    }
}

fn of_indices(indices: &[Value], axis: usize, counter: Option<usize>) -> Vec<Need> {
    (0..indices.len()).map(|k| if counter == Some(k) { Need::Counter(axis) } else { Need::Along(axis) }).collect()
}

/// The axis along which `index` is 0, 1, 2, …, if it is the same along all others.
fn counts_along(function: &Function, index: Value) -> Option<usize> {
    let (inst, shape) = (function.definition(index)?, &function.ty(index).shape);
    let counts = match &inst.op {
        Op::Broadcast(_) => {
            return counts_along(function, inst.args[0])
                .filter(|&axis| function.ty(inst.args[0]).shape[axis] == shape[axis])
        }
        Op::Reshape(_) => matches!(function.definition(inst.args[0])?.op, Op::Iota(_)),
        Op::Data(tensor) => tensor.words().iter().copied().eq(0..element_count(shape) as u64),
        op => matches!(op, Op::Iota(_)),
    };
    shape.iter().position(|&len| counts && len == element_count(shape))
}
