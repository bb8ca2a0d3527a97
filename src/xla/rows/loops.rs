//! Recognises a loop whose iterations are rows: each reads its own row, and only adds to what the loop carries.

use crate::ir::{Binary, Block, Dtype, Function, Inst, Op, Value};

/// The axis of `array` of which each iteration of the loop reads only the position of its own number.
pub(super) fn row_axis(function: &Function, the_loop: &Inst, array: Value) -> Option<usize> {
    let (trips, body) = (function.static_trips(the_loop)?, &the_loop.regions[0]);
    let is_index = |value: Value| {
        let repeated = |&value: &Value| {
            let inst = function.definition(value)?;
            matches!(inst.op, Op::Broadcast(_) | Op::Reshape(_)).then(|| inst.args[0])
        };
        std::iter::successors(Some(value), repeated).any(|value| value == body.params[0])
    };
    let (mut readers, mut is_yielded) = (vec![], body.results.contains(&array));
    function.walk(body, &mut |inst| {
        readers.extend(inst.args.contains(&array).then_some(inst));
        is_yielded |= inst.regions.iter().any(|region| region.results.contains(&array));
    });
    let reads_own = |inst: &Inst, axis: usize| {
        inst.op == Op::Gather
            && !inst.args[1..].contains(&array)
            && inst.args.get(1 + axis).is_some_and(|&it| is_index(it))
    };
    let shape = &function.ty(array).shape;
    (0..shape.len()).find(|&axis| !is_yielded && shape[axis] == trips && readers.iter().all(|it| reads_own(it, axis)))
}

/// Whether all that `block` does with `total` is to merge terms into it, by `+` or by `&`, and to yield it as result `k`.
/// Each step has one reader, so no term depends on it.
pub(super) fn accumulates(function: &Function, block: &Block, mut total: Value, k: usize) -> bool {
    for inst in function.insts(block) {
        if !inst.uses().any(|value| value == total) {
            continue;
        }
        let positions: Vec<usize> = (0..inst.args.len()).filter(|&at| inst.args[at] == total).collect();
        let carries = |at: usize| {
            let body = &inst.regions[0];
            at > 0 && !body.captures.contains(&total) && accumulates(function, body, body.params[at], at)
        };
        let next = match (&inst.op, function.ty(total).dtype, &positions[..]) {
            (Op::Binary(Binary::Add), Dtype::F64, [_])
            | (Op::Binary(Binary::Sub), Dtype::F64, [0])
            | (Op::Binary(Binary::And), Dtype::Bool, [_]) => Some(0),
            (Op::Loop { .. }, _, &[at]) => Some(at).filter(|&at| carries(at)),
            (Op::If, _, []) => {
                (0..inst.results.len()).find(|&at| inst.regions.iter().all(|arm| accumulates(function, arm, total, at)))
            }
            _ => None,
        };
        let readers = function.insts(block).filter(|other| other.uses().any(|value| value == total)).count();
        match next {
            Some(at) if readers == 1 && !block.results.contains(&total) => total = inst.results[at],
            _ => return false,
        }
    }
    (0..block.results.len()).all(|at| (block.results[at] == total) == (at == k))
}
