//! What each operation without regions means.

use super::random::Stream;
use super::{decompositions, element_count, triangular, Combine, Layout, Op, Scalar, Tensor, Type};

/// The one result of `op`, which has type `ty`. An update reuses the memory of a base that nothing else holds.
pub(crate) fn evaluate(op: &Op, mut args: Vec<Tensor>, ty: &Type) -> Tensor {
    let map =
        |element: &dyn Fn(usize) -> Scalar| Tensor::new(ty.clone(), (0..ty.len()).map(|k| element(k).bits).collect());
    match op {
        Op::Const(value) => Tensor::scalar(*value),
        Op::Data(tensor) => tensor.clone(),
        Op::Iota(len) => Tensor::of(&[*len], 0..*len as i64),
        Op::Unary(op) => map(&|k| op.eval(args[0].get(k))),
        Op::Binary(op) => map(&|k| op.eval(args[0].get(k), args[1].get(k))),
        Op::Compare(op) => map(&|k| op.eval(args[0].get(k), args[1].get(k)).into()),
        Op::Select => map(&|k| args[if args[0].words()[k] != 0 { 1 } else { 2 }].get(k)),
        Op::WithSlopes => args.swap_remove(0),
        Op::Convert(dtype) => args[0].converted(*dtype),
        Op::Reshape(shape) => args[0].reshaped(shape),
        Op::Transpose(axes) if let (&[1, 0], Some(stored)) = (&axes[..], args[0].stored_transpose()) => stored.clone(),
        Op::Broadcast(_) | Op::Transpose(_) | Op::Slice(_) => {
            let layout = Layout::row_major(args[0].shape()).view(op).expect("only a reshape can lack strides");
            let (source, mut words) = (args[0].words(), Vec::with_capacity(ty.len()));
            layout.for_each(|at| words.push(source[at]));
            Tensor::new(ty.clone(), words)
        }
        Op::UpdateSlice(window, combine) => {
            let mut base = args.remove(0);
            write(&mut base, &Layout::row_major(&ty.shape).window(window), &args[0], |old, new| combine.eval(old, new));
            base
        }
        Op::Concat { axis } => {
            let (mut joined, mut start) = (Tensor::zeros(ty), 0);
            for part in &args {
                let window = super::Window::range(*axis, start..start + part.shape()[*axis]);
                write(&mut joined, &Layout::row_major(&ty.shape).window(&window), part, |_, new| new);
                start += window.len;
            }
            joined
        }
        Op::Reduce(op, axes) => {
            let mut totals = Tensor::full(&ty.shape, op.identity(ty.dtype).expect("the type rule wants a reducer"));
            write(&mut totals, &Layout::reducing(args[0].shape(), axes), &args[0], |total, x| op.eval(total, x));
            totals
        }
        Op::Dot if ty.shape.len() == 2 => {
            let (sizes, mut product) = ([ty.shape[0], args[1].shape()[0], ty.shape[1]], Tensor::zeros(ty));
            let [left, right] = [0, 1].map(|k| bytemuck::cast_slice(args[k].words()));
            genjit_dense::multiply(sizes, left, right, bytemuck::cast_slice_mut(product.words_mut()));
            product
        }
        Op::Dot => {
            let (a, b) = (&args[0], &args[1]);
            let (inner, columns) = (b.shape()[0], element_count(&b.shape()[1..]));
            let term =
                |k: usize, l| a.get(k / columns * inner + l).to_f64() * b.get(l * columns + k % columns).to_f64();
            map(&|k| (0..inner).fold(0.0, |sum, l| sum + term(k, l)).into())
        }
        Op::Cholesky => factorized(triangular::cholesky, &args[0], ty),
        Op::Lu => factorized(decompositions::lu, &args[0], ty),
        Op::Eigen => factorized(decompositions::eigen, &args[0], ty),
        Op::Solve { transposed } => {
            let mut x = args.remove(1);
            let lower = bytemuck::cast_slice(args[0].words());
            triangular::solve(ty.shape[0], lower, *transposed, bytemuck::cast_slice_mut(x.words_mut()));
            x
        }
        Op::Gather => {
            let rows = indexed_rows(args[0].shape(), &args[1..]);
            Tensor::new(ty.clone(), rows.flatten().map(|at| args[0].words()[at]).collect())
        }
        Op::Scatter(combine) => {
            let mut base = args.remove(0);
            let words = base.words_mut();
            for (at, new) in indexed_rows(&ty.shape, &args[1..]).flatten().zip(args[0].elements()) {
                words[at] = combine.eval(Scalar { bits: words[at], ..new }, new).bits;
            }
            base
        }
        Op::ArgSort => {
            let (mut order, len) = (Tensor::zeros(ty), ty.shape[ty.shape.len() - 1]);
            super::argsort(len, args[0].ty().dtype == super::Dtype::F64, args[0].words(), order.words_mut());
            order
        }
        Op::Custom(custom) => {
            let args: Vec<&[f64]> = args.iter().map(|arg| bytemuck::cast_slice(arg.words())).collect();
            let mut result = Tensor::zeros(ty);
            custom.rules.run(&args, bytemuck::cast_slice_mut(result.words_mut()));
            result
        }
        Op::Draw(law, _) => {
            let mut stream = Stream::new(args[0].words()[0], args[1].words()[0]);
            let draws = (0..ty.len()).map(|k| law.draw(&mut stream, |parameter| args[2 + parameter].words()[k]).bits);
            Tensor::new(ty.clone(), draws.collect())
        }
        Op::Check(_) | Op::Collective(_) | Op::Loop { .. } | Op::If | Op::Call(_) | Op::Effect { .. } => {
            unreachable!("the interpreter itself runs `{op}`")
        }
    }
}

fn factorized(factorize: fn(usize, &[f64], &mut [f64]), matrix: &Tensor, ty: &Type) -> Tensor {
    let mut factors = Tensor::zeros(ty);
    factorize(ty.shape[1], bytemuck::cast_slice(matrix.words()), bytemuck::cast_slice_mut(factors.words_mut()));
    factors
}

impl Combine {
    fn eval(self, old: Scalar, new: Scalar) -> Scalar {
        self.merge().map_or(new, |op| op.eval(old, new))
    }
}

/// Merges each element of `source` into the element of `target` that `places` gives it.
fn write(target: &mut Tensor, places: &Layout, source: &Tensor, merge: impl Fn(Scalar, Scalar) -> Scalar) {
    let (words, mut next) = (target.words_mut(), 0);
    places.for_each(|at| {
        let new = source.get(next);
        words[at] = merge(Scalar { bits: words[at], ..new }, new).bits;
        next += 1;
    });
}

/// The row-major positions that each tuple of indices picks, after clamping.
fn indexed_rows<'a>(shape: &'a [usize], indices: &'a [Tensor]) -> impl Iterator<Item = std::ops::Range<usize>> + 'a {
    let row_len = element_count(&shape[indices.len()..]);
    (0..indices[0].words().len()).map(move |k| {
        let clamped = |index: &Tensor, len: usize| index.get(k).to_i64().clamp(0, len as i64 - 1) as usize;
        let row = indices.iter().zip(shape).fold(0, |row, (index, &len)| row * len + clamped(index, len));
        row * row_len..(row + 1) * row_len
    })
}
