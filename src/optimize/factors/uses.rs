//! Finds the Cholesky factors L that could be any L·Q, for an orthogonal Q, without changing a result.
//!
//! Q turns L⁻¹·b and Lᵀ·b along one axis, and moves the entries of the diagonal. It leaves their inner products, L⁻ᵀ·L⁻¹·b
//! and the determinant as they are, and a Gaussian density needs no more. A non-centred L·z does change.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{element_count, Binary, Function, Inst, Op, Unary, Value, Window};

/// How a value depends on Q. Some name the axis along which it acts.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Factor,
    Transposed,
    /// The factor, flattened on the way to its diagonal.
    Entries,
    Turned(usize),
    /// All positive or all NaN, with a product that does not depend on Q.
    Diagonal(usize),
    /// Its sum does not depend on Q.
    Summand(usize),
    Invariant,
}

use Role::*;

pub(super) fn rotatable_factors(function: &Function) -> FxHashSet<Value> {
    let mut roles: FxHashMap<Value, (Value, Role)> = FxHashMap::default();
    let (mut factors, mut yielded) = (FxHashSet::default(), function.body.results.clone());
    function.walk(&function.body, &mut |inst| {
        yielded.extend(inst.regions.iter().flat_map(|region| &region.results));
        let sources: Vec<Value> = inst.args.iter().filter_map(|arg| Some(roles.get(arg)?.0)).collect();
        if let Some(&source) = sources.first() {
            let args: Vec<Role> = inst.args.iter().map(|arg| roles.get(arg).map_or(Invariant, |it| it.1)).collect();
            let order = function.ty(source).shape[0];
            match role(function, inst, &args, order).filter(|_| sources.iter().all(|&other| other == source)) {
                Some(Invariant) => {}
                Some(role) => _ = roles.insert(inst.results[0], (source, role)),
                None => sources.iter().for_each(|source| _ = factors.remove(source)),
            }
        }
        if inst.op == Op::Cholesky {
            roles.insert(inst.results[0], (inst.results[0], Factor));
            factors.insert(inst.results[0]);
        }
    });
    yielded.iter().filter_map(|value| roles.get(value)).for_each(|(source, _)| _ = factors.remove(source));
    factors
}

/// The role of the result of `inst`, unless Q changes it in some other way. The factor has order `n`.
fn role(function: &Function, inst: &Inst, args: &[Role], n: usize) -> Option<Role> {
    let shape = |k: usize| &function.ty(inst.args[k]).shape[..];
    let core = |k: usize| match function.definition(inst.args[k]) {
        Some(Inst { op: Op::Broadcast(_), args, .. }) => args[0],
        _ => inst.args[k],
    };
    let is_uniform = |k: usize, axis: usize| function.ty(core(k)).shape.get(axis).is_none_or(|&len| len == 1);
    let is_limit = |k: usize| function.constant(core(k)).is_some_and(|it| [0.0, f64::INFINITY].contains(&it.to_f64()));
    let last = |k: usize| shape(k).len() - 1;
    Some(match (&inst.op, args) {
        (Op::Transpose(_), [Factor]) => Transposed,
        (Op::Reshape(_), [Factor | Transposed | Entries]) => Entries,
        (&Op::Slice(Window { axis, start: 0, step, len }), [Entries]) if len == n && step == n as isize + 1 => {
            Diagonal(axis)
        }
        (Op::Solve { transposed: false }, [Factor, Invariant]) | (Op::Dot, [Transposed, Invariant]) => Turned(0),
        (Op::Dot, [Invariant, Factor]) => Turned(last(0)),
        (Op::Solve { transposed: true }, [Factor, Turned(0)]) => Invariant,
        (Op::Dot, &[Turned(axis), Turned(0)]) if axis == last(0) => Invariant,
        (Op::Binary(Binary::Mul), &[Turned(axis), Turned(other)]) if axis == other => Summand(axis),
        (Op::Binary(Binary::Add | Binary::Sub), &[a @ (Turned(_) | Summand(_)), b]) if a == b => a,
        (Op::Binary(Binary::Add | Binary::Sub), &[sum @ Summand(_), Invariant] | &[Invariant, sum @ Summand(_)]) => sum,
        (Op::Binary(Binary::Mul | Binary::Div), &[it @ (Turned(axis) | Summand(axis)), Invariant])
            if is_uniform(1, axis) =>
        {
            it
        }
        (Op::Binary(Binary::Mul), &[Invariant, it @ (Turned(axis) | Summand(axis))]) if is_uniform(0, axis) => it,
        (Op::Unary(Unary::Neg), &[it @ (Turned(_) | Summand(_))]) | (Op::Unary(Unary::Abs), &[it @ Diagonal(_)]) => it,
        (Op::Unary(Unary::Ln), &[Diagonal(axis)]) => Summand(axis),
        (Op::Compare(_), [Diagonal(_), Invariant]) if is_limit(1) => Invariant,
        (Op::Compare(_), [Invariant, Diagonal(_)]) if is_limit(0) => Invariant,
        (Op::Reduce(Binary::Add, axes), [Summand(axis)]) if axes.contains(axis) => Invariant,
        (op, &[Turned(axis)]) => Turned(moved(op, shape(0), axis)?),
        (op, &[Summand(axis)]) => Summand(moved(op, shape(0), axis)?),
        (op, &[Diagonal(axis)]) if op.is_view() => Diagonal(moved(op, shape(0), axis)?),
        _ => return None,
    })
}

/// Where `axis` of an array with this shape goes, under a view or a sum that keeps it whole.
fn moved(op: &Op, shape: &[usize], axis: usize) -> Option<usize> {
    match op {
        Op::Broadcast(_) => Some(axis),
        Op::Transpose(axes) => axes.iter().position(|&from| from == axis),
        Op::Slice(window) => (window.axis != axis).then_some(axis),
        Op::Reshape(to) => {
            (0..to.len()).find(|&k| to[k] == shape[axis] && element_count(&to[k..]) == element_count(&shape[axis..]))
        }
        Op::Reduce(Binary::Add, axes) if !axes.contains(&axis) => {
            Some(axis - axes.iter().filter(|&&gone| gone < axis).count())
        }
        _ => None,
    }
}
