//! The type rule of each operation. The builder and the verifier both use it.

use super::{element_count, Combine, Dtype, Op, Type, Window};

/// The types of a region's parameters and results.
pub(super) struct Signature {
    pub params: Vec<Type>,
    pub results: Vec<Type>,
}

/// A broken rule, in words that a user can act on.
type Typed<T> = Result<T, String>;

fn require(holds: bool, message: impl FnOnce() -> String) -> Typed<()> {
    if holds {
        Ok(())
    } else {
        Err(message())
    }
}

fn list<'a>(types: impl IntoIterator<Item = &'a Type>) -> String {
    types.into_iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}

impl Op {
    pub(super) fn result_types(&self, args: &[&Type], regions: &[Signature]) -> Typed<Vec<Type>> {
        let misfit = || format!("`{self}` cannot take ({})", list(args.iter().copied()));
        let fits = |holds: bool| require(holds, misfit);
        let one = |dtype, shape: &[usize]| Ok(vec![Type::new(dtype, shape)]);
        let is = |ty: &Type, dtype| ty.dtype == dtype && ty.is_scalar();
        let combines = |combine, ty: &Type| combine == Combine::Set || ty.dtype != Dtype::Bool;
        let is_square =
            |ty: &Type| ty.dtype == Dtype::F64 && matches!(ty.shape[..], [rows, columns] if rows == columns);
        match (self, args, regions) {
            (Op::Const(value), [], []) => one(value.dtype, &[]),
            (Op::Data(tensor), [], []) => Ok(vec![tensor.ty().clone()]),
            (Op::Iota(len), [], []) => one(Dtype::I64, &[*len]),
            (Op::Unary(op), [x], []) if op.accepts(x.dtype) => one(x.dtype, &x.shape),
            (Op::Binary(op), [x, y], []) if x == y && op.accepts(x.dtype) => one(x.dtype, &x.shape),
            (Op::Compare(op), [x, y], []) if x == y && op.accepts(x.dtype) => one(Dtype::Bool, &x.shape),
            (Op::Select, [c, x, y], []) if x == y && **c == Type::new(Dtype::Bool, &x.shape) => one(x.dtype, &x.shape),
            (Op::WithSlopes, [x, ..], [])
                if x.dtype == Dtype::F64 && args.len() % 2 == 1 && args.iter().all(|y| y == x) =>
            {
                one(x.dtype, &x.shape)
            }
            (Op::Convert(to), [x], []) if *to != Dtype::Bool && *to != x.dtype => one(*to, &x.shape),
            (Op::Reshape(shape), [x], []) => {
                let fills = element_count(shape) == x.len();
                require(fills, || format!("cannot reshape an array of shape {:?} to {shape:?}", x.shape))?;
                one(x.dtype, shape)
            }
            (Op::Broadcast(shape), [x], []) => {
                let stretches =
                    x.shape.len() == shape.len() && x.shape.iter().zip(shape).all(|(a, b)| a == b || *a == 1);
                require(x.is_scalar() || stretches, || format!("cannot broadcast shape {:?} to {shape:?}", x.shape))?;
                one(x.dtype, shape)
            }
            (Op::Transpose(axes), [x], []) => {
                let permutes = axes.len() == x.shape.len() && (0..axes.len()).all(|axis| axes.contains(&axis));
                require(permutes, || format!("{axes:?} is no order of the axes of shape {:?}", x.shape))?;
                one(x.dtype, &axes.iter().map(|&axis| x.shape[axis]).collect::<Vec<_>>())
            }
            (Op::Slice(window), [x], []) => one(x.dtype, &windowed(&x.shape, window)?),
            (Op::UpdateSlice(window, combine), [base, update], [])
                if combine.is_linear() && combines(*combine, base) =>
            {
                written(base, update, &windowed(&base.shape, window)?)
            }
            (Op::Concat { axis }, [first, ..], []) => {
                fits(args.iter().all(|x| x.dtype == first.dtype))?;
                one(first.dtype, &concatenated(args, *axis)?)
            }
            (Op::Reduce(op, axes), [x], []) if op.identity(x.dtype).is_some() && axes.is_sorted_by(|a, b| a < b) => {
                axes.iter().try_for_each(|&axis| has_axis(&x.shape, axis))?;
                let kept = (0..x.shape.len()).filter(|axis| !axes.contains(axis));
                one(x.dtype, &kept.map(|axis| x.shape[axis]).collect::<Vec<_>>())
            }
            (Op::Dot, [a, b], []) if a.dtype == Dtype::F64 && b.dtype == Dtype::F64 => {
                match (&a.shape[..], &b.shape[..]) {
                    (&[m, k], &[l]) | (&[k], &[l, m]) if k == l => one(Dtype::F64, &[m]),
                    (&[m, k], &[l, n]) if k == l => one(Dtype::F64, &[m, n]),
                    (a, b) => Err(format!("cannot take the matrix product of shapes {a:?} and {b:?}")),
                }
            }
            (Op::Cholesky, [a], []) if is_square(a) => one(Dtype::F64, &a.shape),
            (Op::Solve { .. }, [lower, b], []) if is_square(lower) && b.dtype == Dtype::F64 => {
                fits(matches!(b.shape[..], [rows] | [rows, _] if rows == lower.shape[0]))?;
                one(Dtype::F64, &b.shape)
            }
            (Op::Lu | Op::Eigen, [a], []) if is_square(a) => one(Dtype::F64, &[a.shape[0] + 1, a.shape[0]]),
            (Op::Gather, [x, indices @ ..], []) => one(x.dtype, &gathered(&x.shape, indices)?),
            (Op::Scatter(combine), [base, update, indices @ ..], []) if combines(*combine, base) => {
                written(base, update, &gathered(&base.shape, indices)?)
            }
            (Op::ArgSort, [x], []) if x.dtype != Dtype::Bool && !x.is_scalar() => one(Dtype::I64, &x.shape),
            (Op::Custom(custom), _, []) => {
                fits(
                    args.iter()
                        .map(|&arg| arg.clone())
                        .eq(custom.params.iter().map(|&len| Type::new(Dtype::F64, &[len]))),
                )?;
                one(Dtype::F64, &[custom.len])
            }
            (Op::Draw(law, shape), [key, stream, parameters @ ..], []) => {
                fits(is(key, Dtype::I64) && is(stream, Dtype::I64))?;
                fits(parameters.iter().map(|p| p.dtype).eq(law.parameters().iter().copied()))?;
                fits(parameters.iter().all(|p| p.shape == *shape))?;
                one(law.dtype(), shape)
            }
            (Op::Collective(collective), [x], []) => Ok(vec![collective.result_type(x)?]),
            (Op::Check(check), [holds, values @ ..], []) if holds.dtype == Dtype::Bool => {
                fits(check.rank <= holds.shape.len() && values.iter().all(|x| x.shape == holds.shape))?;
                Ok(vec![])
            }
            (Op::Loop { limit }, [count, state @ ..], [body]) if is(count, Dtype::I64) => {
                fits(body.params.iter().eq(args.iter().copied()))?;
                fits(body.results.len() >= args.len() && is(&body.results[0], Dtype::Bool))?;
                let (next, rows) = body.results[1..].split_at(state.len());
                require(next.iter().eq(state.iter().copied()), || {
                    format!("a loop's state changes from ({}) to ({})", list(state.iter().copied()), list(next))
                })?;
                Ok(body.params.iter().cloned().chain(rows.iter().map(|row| row.stacked(*limit))).collect())
            }
            (Op::If, [condition], [yes, no]) if yes.params.is_empty() && no.params.is_empty() => {
                require(is(condition, Dtype::Bool), || format!("a condition must be one bool, not {condition}"))?;
                require(yes.results == no.results, || {
                    format!("the arms of an `if` give ({}) and ({})", list(&yes.results), list(&no.results))
                })?;
                Ok(yes.results.clone())
            }
            (Op::Call(callee), _, []) => {
                fits(callee.body.params.iter().map(|&param| callee.ty(param)).eq(args.iter().copied()))?;
                Ok(callee.types(&callee.body.results))
            }
            (Op::Effect { results, .. }, _, _) => Ok(results.clone()),
            _ => Err(misfit()),
        }
    }
}

fn has_axis(shape: &[usize], axis: usize) -> Typed<()> {
    require(axis < shape.len(), || format!("an array of shape {shape:?} has no axis {axis}"))
}

fn windowed(shape: &[usize], window: &Window) -> Typed<Vec<usize>> {
    let Window { axis, start, step, len } = *window;
    has_axis(shape, axis)?;
    let last = start as i128 + step as i128 * (len as i128 - 1);
    let inside = start < shape[axis] && (0..shape[axis] as i128).contains(&last);
    require(step != 0 && (len == 0 || inside), || {
        format!("positions {start} to {last} do not lie within axis {axis} of shape {shape:?}")
    })?;
    let mut shape = shape.to_vec();
    shape[axis] = len;
    Ok(shape)
}

fn written(base: &Type, update: &Type, place: &[usize]) -> Typed<Vec<Type>> {
    let place = Type::new(base.dtype, place);
    require(*update == place, || format!("cannot write {update} to a place of type {place}"))?;
    Ok(vec![base.clone()])
}

fn concatenated(parts: &[&Type], axis: usize) -> Typed<Vec<usize>> {
    let first = &parts[0].shape;
    has_axis(first, axis)?;
    let mut shape = first.clone();
    for Type { shape: part, .. } in &parts[1..] {
        let matches = part.len() == first.len() && (0..first.len()).all(|k| k == axis || part[k] == first[k]);
        require(matches, || format!("cannot join shapes {first:?} and {part:?} along axis {axis}"))?;
        shape[axis] = shape[axis].saturating_add(part[axis]);
    }
    Ok(shape)
}

fn gathered(shape: &[usize], indices: &[&Type]) -> Typed<Vec<usize>> {
    let count = indices.len();
    require((1..=shape.len()).contains(&count), || format!("an array of shape {shape:?} cannot take {count} indices"))?;
    let alike = indices.iter().all(|index| index.dtype == Dtype::I64 && index.shape == indices[0].shape);
    require(alike, || format!("indices must be integers of one shape, not {}", list(indices.iter().copied())))?;
    require(!shape[..count].contains(&0), || format!("an array of shape {shape:?} has no element to index"))?;
    Ok([&indices[0].shape, &shape[count..]].concat())
}
